"""Attribute values that Python has no type for.

The others are plain: bool, int, float, str, bytes, DType, Type, Tensor, and tuples and dicts of these.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple


class PartialShape(NamedTuple):
    """TensorFlow's shape attribute: -1 is a dynamic dimension, and None an unknown rank."""

    sizes: tuple[int, ...] | None


class SymbolRef(NamedTuple):
    """The name of a function in the module, with the attributes that TensorFlow lets a reference carry."""

    name: str
    attributes: tuple[tuple[str, Any], ...] = ()


def as_bytes(text: str | bytes) -> bytes:
    """A string attribute as the bytes that it was read from."""
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")


def frozen(value: Any) -> Hashable:
    """A hashable form of an attribute value, or of a whole attribute dictionary."""
    if isinstance(value, Mapping):
        return tuple([(name, frozen(value[name])) for name in sorted(value)])
    if isinstance(value, list | tuple):
        return tuple([frozen(item) for item in value])
    return value.hex() if isinstance(value, float) else value  # hex tells -0.0 from 0.0
