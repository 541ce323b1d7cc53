"""Reading long JSON arrays of numbers without making an object of each, which takes longer than running most models.

Such an array is cut out of the text before the rest is parsed. Its brackets and commas give its shape, and simdjson
its elements.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import simdjson

from tflower.ir import Array, DType
from tflower.ir.types import MAX_RANK

_SHORTEST = 1024  # bytes; a shorter array is as quickly read as a list
_SPACES = b" \t\r\n"
_NUMERALS = b"0123456789+-.eE"
_MEMBER = re.compile(rb"[ \t\r\n]*:[ \t\r\n]*(?=\[)")
_MARK = "\0"  # starts the string that stands in for an array; JSON can only write it with a backslash
_READ_AS: dict[str, tuple[Literal["d", "i", "u"], str]] = {
    "float": ("d", "float64"), "int": ("i", "int64"), "uint": ("u", "uint64"),
}  # fmt: skip


class Numbers(NamedTuple):
    """The text of lists that nest evenly and hold only numerals. It is not yet known to be valid JSON."""

    text: bytes
    shape: list[int]

    def read(self, dtype: DType) -> Array | None:
        """None if something is wrong with an element, which reading them one by one will name."""
        if dtype.kind not in _READ_AS:
            return None
        code, wide = _READ_AS[dtype.kind]
        try:
            parsed: Any = simdjson.Parser().parse(self.text)
            exact = np.frombuffer(parsed.as_buffer(of_type=code), wide).reshape(self.shape)
        except (ValueError, TypeError, RuntimeError):
            return None
        with np.errstate(over="ignore"):
            array = exact.astype(dtype.numpy)
        return array if dtype.is_float or np.array_equal(array, exact) else None


def cut_out(body: bytes) -> tuple[bytes, dict[str, Numbers]]:
    """The text with a string in place of each long array that is an object's member, and those arrays by string."""
    if len(body) < _SHORTEST or b"\\" in body:  # with escapes, a quote need not end a string
        return body, {}
    pieces, found, done = list[bytes](), dict[str, Numbers](), 0
    for start, stop in _long_gaps(body):
        if member := _MEMBER.match(body, start, stop):
            brace = body.find(b"}", start, stop)
            end = body.rfind(b"]", start, stop if brace < 0 else brace) + 1
            text = body[member.end() : end]
            if shape := _shape_of(text):
                pieces += body[done : member.end()], b'"\\u0000%d"' % len(found)
                found[f"{_MARK}{len(found)}"], done = Numbers(text, shape), end
    return b"".join([*pieces, body[done:]]), found


def _long_gaps(body: bytes) -> Iterator[tuple[int, int]]:
    """Between one string and the next. A body that is mostly short strings is not looked through to its end."""
    start = 0
    for _ in range(len(body) // _SHORTEST + 16):
        opening = body.find(b'"', start)
        stop = len(body) if opening < 0 else opening
        if stop - start >= _SHORTEST:
            yield start, stop
        if opening < 0 or not (start := body.find(b'"', opening + 1) + 1):
            return


def _shape_of(text: bytes) -> list[int] | None:
    """The first list at each depth gives a size, and must repeat the brackets and commas of its first item."""
    skeleton = text.translate(None, _NUMERALS + _SPACES)
    rank = len(skeleton) - len(skeleton.lstrip(b"["))
    if not 0 < rank < MAX_RANK:  # a column of instances has one more axis
        return None
    shape, start, end = list[int](), rank, rank  # of the first item at this depth
    for depth in range(1, rank + 1):
        closing = skeleton.find(b"]" * depth, end - depth + 1) + depth - 1
        others, rest = divmod(closing - end, end - start + 1)
        if others < 0 or rest or (others and skeleton[end:closing] != (b"," + skeleton[start:end]) * others):
            return None
        shape.insert(0, others + 1)
        start, end = start - 1, closing + 1
    is_empty = shape[-1] == 1 and b"[]" in text.translate(None, _SPACES)  # which has the skeleton of one number
    return shape if end == len(skeleton) and not is_empty else None
