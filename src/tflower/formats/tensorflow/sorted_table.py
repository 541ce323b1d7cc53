"""LevelDB's sorted table, which holds a V2 checkpoint's index and the whole of a V1 checkpoint."""

from __future__ import annotations

from collections.abc import Iterator

import google_crc32c

from tflower.errors import InvalidModel
from tflower.formats.wire import read_varint, read_varints

MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_MAX_EXPANSION = 64  # Snappy cannot reach this; nor do keys that share prefixes, as every 16th is whole


def unmasked(checksum: int) -> int:
    """The CRC-32C that a stored checksum stands for."""
    rotated = (checksum - 0xA282EAD8) & 0xFFFFFFFF
    return (rotated >> 17 | rotated << 15) & 0xFFFFFFFF


def read_table(data: bytes, path: str) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_BYTES or not data.endswith(MAGIC):
        raise InvalidModel(f"{path} is truncated, or is not a checkpoint")
    try:
        (*unused, offset, size), _ = read_varints(data, 4, len(data) - _FOOTER_BYTES)
        _block(data, *unused)  # LevelDB's index of filters, which is read only to check it
        table, end = dict[bytes, bytes](), 0
        for _, handle in _entries(_block(data, offset, size)):
            (offset, size), _ = read_varints(handle, 2)
            if offset < end:
                raise InvalidModel("its blocks overlap")
            table.update(_entries(_block(data, offset, size)))
            end = offset + size
    except InvalidModel as error:
        raise InvalidModel(f"{path} is corrupt: {error}") from error
    return table


def _block(data: bytes, offset: int, size: int) -> bytes:
    """A block is followed by a byte that says how it is compressed, and by the checksum of both."""
    end = offset + size
    stored = int.from_bytes(data[end + 1 : end + 5], "little")
    if end + 5 > len(data) or google_crc32c.value(data[offset : end + 1]) != unmasked(stored):
        raise InvalidModel("a block fails its checksum")
    block = data[offset:end]
    if data[end] == 0:
        return block
    import cramjam

    if data[end] != 1 or read_varint(block, 0)[0] > _MAX_EXPANSION * size:
        raise InvalidModel("a block is compressed in an unknown way")
    try:
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError as error:
        raise InvalidModel("a block cannot be decompressed") from error


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each key is stored as what it adds to a prefix of the one before. The block ends with a seek index."""
    end = len(block) - 4 - 4 * int.from_bytes(block[-4:], "little")
    key, position, budget = b"", 0, _MAX_EXPANSION * len(block)
    while position < end:
        shared, added, size = block[position : position + 3]
        if (shared | added | size) < 0x80:
            position += 3
        else:
            (shared, added, size), position = read_varints(block, 3, position)
        start, budget = position + added, budget - shared
        if shared > len(key) or start + size > end or budget < 0:
            raise InvalidModel("an entry overruns its block")
        key = key[:shared] + block[position:start]
        position = start + size
        yield key, block[start:position]
