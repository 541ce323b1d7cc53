"""Which of a node's attributes its op keeps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tflower.errors import InvalidModel, Unsupported
from tflower.formats.tensorflow.attributes import kind_of
from tflower.formats.tensorflow.op_table import IGNORED_ATTRIBUTES, Signature
from tflower.ir import OpDef
from tflower.ir.attributes import as_bytes


def check_attribute(name: str, value: Any, signature: Signature) -> None:
    """Reject what TensorFlow would, so that type rules only meet values of the kinds that they expect."""
    declared, found = signature.kinds.get(name), kind_of(value)
    if declared is not None and declared != found and not (found == "list" and declared.startswith("list")):
        raise InvalidModel(f"its attribute {name!r} must be of kind {declared}, not {found}")
    if (rule := signature.rules.get(name)) is None:
        return
    if found == "string" and rule.allowed and value not in rule.allowed:
        raise InvalidModel(f"its attribute {name!r} is {value!r}, not one of {', '.join(rule.allowed)}")
    if found == "int" and rule.minimum is not None and value < rule.minimum and name != "N":
        raise InvalidModel(f"its attribute {name!r} is {value}, but must be at least {rule.minimum}")


def kept_attributes(definition: OpDef[Any], given: Mapping[str, Any], signature: Signature | None) -> dict[str, Any]:
    """An unknown op keeps all, for whoever links it. A known one drops those that its operands imply."""
    if not definition.known:
        return dict(given)
    schema, kept = definition.schema, {}
    inputs = signature.inputs if signature else []
    implied = {name for argument in inputs for name in (argument.type, argument.length)}
    for name, value in given.items():
        if name in schema.attributes:
            kept[name] = _as_bytes(value) if "bytes" in str(definition.signature.__annotations__.get(name)) else value
        elif name not in implied and name not in IGNORED_ATTRIBUTES and not (signature is None and _types(value)):
            raise Unsupported(f"its attribute {name!r} is not supported")
    for name in schema.attributes:
        if name not in kept and name not in schema.defaults:
            if signature is None or name not in signature.defaults:
                raise InvalidModel(f"it lacks the attribute {name!r}")
            kept[name] = signature.defaults[name]
    return kept


def _types(value: Any) -> bool:
    return kind_of(value) in ("type", "list(type)")


def _as_bytes(value: Any) -> Any:
    return as_bytes(value) if isinstance(value, str) else tuple(map(_as_bytes, value))
