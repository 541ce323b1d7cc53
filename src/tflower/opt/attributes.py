"""Reading the attributes that a pass needs and no verifier has checked."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from google.protobuf.message import DecodeError

from tflower.errors import InvalidModel
from tflower.ir import Op
from tflower.ir.attributes import as_bytes


def required(op: Op, name: str, kind: type, items: type | None = None) -> Any:
    value = op.attributes.get(name)
    if not isinstance(value, kind) or (items and not all(isinstance(item, items) for item in op[name])):
        wanted = {int: "integer", str: "string", bool: "boolean"}
        what = f"a list of {wanted[items]}s" if items else f"one {wanted[kind]}"
        raise InvalidModel(f"it needs {what} as its attribute {name!r}")
    return value


def parsed(parse: Callable[[bytes], Any], text: str | bytes, what: str) -> Any:
    """The protobuf message in a string attribute."""
    try:
        return parse(as_bytes(text))
    except DecodeError:
        raise InvalidModel(f"its {what} cannot be decoded") from None
