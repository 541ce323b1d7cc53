"""Protobuf's wire format, for messages that hold weights: the library would need them all in memory at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from mmap import mmap

import numpy as np

from tflower.errors import InvalidModel
from tflower.ir import Tensor

LARGEST_MESSAGE = 2**31 - 1
VARINT, _FIXED64, DELIMITED, _FIXED32 = 0, 1, 2, 5  # the kinds of field, in the low three bits of a tag
_FIXED_SIZES = {_FIXED64: 8, _FIXED32: 4}
_LONGEST_VARINT = 10

Bytes = bytes | memoryview | mmap
Piece = bytes | Tensor  # a tensor stands for its elements' bytes, which are not read until they are written

_ONE_BYTE = [bytes([value]) for value in range(128)]


def varint(value: int) -> bytes:
    if 0 <= value < 128:
        return _ONE_BYTE[value]
    value &= 2**64 - 1
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def integer(field: int, value: int) -> bytes:
    return varint(field << 3) + varint(value)


def real(field: int, value: float) -> bytes:
    with np.errstate(over="ignore"):  # what is too large for 32 bits is infinite, as in protobuf
        return varint(field << 3 | _FIXED32) + np.array(value, "<f4").tobytes()


def delimited(field: int, data: bytes) -> bytes:
    """A field of bytes, or a message that is already encoded."""
    return varint(field << 3 | DELIMITED) + varint(len(data)) + data


def text(field: int, value: str | bytes) -> bytes:
    return delimited(field, value if isinstance(value, bytes) else value.encode(errors="replace"))


def size_of(pieces: Iterable[Piece]) -> int:
    return sum([len(piece) if isinstance(piece, bytes) else piece.nbytes for piece in pieces])


def enclosed(field: int, pieces: Sequence[Piece]) -> list[Piece]:
    """Like `delimited`, for data that is still in pieces."""
    return [varint(field << 3 | DELIMITED) + varint(size_of(pieces)), *pieces]


def read_varint(data: Bytes, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it."""
    number = 0
    for count, byte in enumerate(data[position : position + _LONGEST_VARINT]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, position + count + 1
    raise InvalidModel("a number is cut short")


def read_varints(data: Bytes, count: int, position: int = 0) -> tuple[list[int], int]:
    numbers = []
    for _ in range(count):
        number, position = read_varint(data, position)
        numbers.append(number)
    return numbers, position


def read_field(data: Bytes, position: int) -> tuple[int, int, int]:
    """The tag of the field at `position`, and where its value starts and ends."""
    tag, inside = read_varint(data, position)
    if tag & 7 in _FIXED_SIZES:
        return tag, inside, inside + _FIXED_SIZES[tag & 7]
    if tag & 7 not in (VARINT, DELIMITED) or tag >> 3 == 0:
        raise InvalidModel("a field is of no known kind")
    number, after = read_varint(data, inside)
    return (tag, after, after + number) if tag & 7 == DELIMITED else (tag, inside, after)


def delimited_fields(message: memoryview, field: int) -> Iterator[memoryview]:
    """Each occurrence of a field, without a copy."""
    end = 0
    while end < len(message):
        tag, start, end = read_field(message, end)
        if tag == field << 3 | DELIMITED:
            yield message[start:end]
