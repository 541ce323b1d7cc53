"""Putting weights into StableHLO's bytecode, which jaxlib could only do with several copies of them in memory.

jaxlib writes each large constant as a stand-in: a splat whose one element tells it from the others of its shape.
Only two sections then need changing: the encoded attributes and types, and the table of their sizes.
"""

from __future__ import annotations

from collections.abc import Mapping

from tflower.formats.wire import Piece, size_of
from tflower.ir import Tensor

StandIn = tuple[tuple[int, ...], bytes]  # a splat's shape and element

MAGIC = b"ML\xefR"
_ENTRIES, _ENTRY_SIZES = 2, 3  # section ids
_TENSOR_ATTRIBUTE, _TENSOR_TYPE = 15, 20  # in the VHLO dialect's encoding


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.at = 0

    @property
    def is_done(self) -> bool:
        return self.at >= len(self._data)

    def take(self, count: int) -> bytes:
        self.at += count
        return self._data[self.at - count : self.at]

    def number(self) -> int:
        """The trailing zeros of the first byte count the bytes that follow."""
        first = self._data[self.at]
        if not first:
            return int.from_bytes(self.take(9)[1:], "little")
        length = (first & -first).bit_length()
        return int.from_bytes(self.take(length), "little") >> length


def _number(value: int) -> bytes:
    length = max(1, -(-value.bit_length() // 7))
    return ((value << 1 | 1) << length - 1).to_bytes(length, "little")


def with_weights(bytecode: bytes, weights: Mapping[StandIn, Tensor]) -> list[Piece]:
    """The same module, with these tensors' elements in place of their stand-ins."""
    file = _Reader(bytecode)
    header = file.take(bytecode.index(b"\0", len(MAGIC)) + 1)  # which ends with the producer's name
    sections: dict[int, bytes] = {}
    while not file.is_done:
        (section,) = file.take(1)
        sections[section] = file.take(file.number())
    sizes, entries = _filled(_Reader(sections[_ENTRY_SIZES]), _Reader(sections[_ENTRIES]), weights)
    changed: dict[int, list[Piece]] = {_ENTRY_SIZES: [sizes], _ENTRIES: entries}
    pieces: list[Piece] = [header]
    for section, data in sections.items():
        content = changed.get(section, [data])
        pieces += [bytes([section]) + _number(size_of(content)), *content]
    return pieces


def _filled(sizes: _Reader, entries: _Reader, weights: Mapping[StandIn, Tensor]) -> tuple[bytes, list[Piece]]:
    """Attributes come first, then types. Their sizes are grouped by dialect, and each has a flag for its low bit."""
    attribute_count, type_count = sizes.number(), sizes.number()
    groups = []
    while not sizes.is_done:
        dialect, count = sizes.number(), sizes.number()
        flagged = [sizes.number() for _ in range(count)]
        groups.append((dialect, [(entries.take(size >> 1), size & 1) for size in flagged]))
    every = [entry for _, group in groups for entry, _ in group]
    types, table, pieces = every[attribute_count:], [attribute_count, type_count], list[Piece]()
    remaining = dict(weights)
    for dialect, group in groups:
        table += [dialect, len(group)]
        for entry, flag in group:
            filled = _with_elements(entry, types, remaining) if remaining else [entry]
            table.append(size_of(filled) << 1 | flag)
            pieces += filled
    assert not remaining, "jaxlib did not write the version of the bytecode that it was asked for"
    return b"".join(map(_number, table)), pieces


def _with_elements(entry: bytes, types: list[bytes], weights: dict[StandIn, Tensor]) -> list[Piece]:
    """A tensor attribute is its code, its type's number and its bytes. The tensor that fills it leaves `weights`."""
    attribute = _Reader(entry)
    if attribute.number() != _TENSOR_ATTRIBUTE or attribute.is_done:  # alone, the code is MLIR's unknown location
        return [entry]
    type, head = _Reader(types[attribute.number()]), entry[: attribute.at]
    if type.number() != _TENSOR_TYPE:
        return [entry]
    shape = tuple(type.number() >> 1 for _ in range(type.number()))  # the low bit is the sign
    tensor = weights.pop((shape, attribute.take(attribute.number())), None)
    return [entry] if tensor is None else [head + _number(tensor.nbytes), tensor]
