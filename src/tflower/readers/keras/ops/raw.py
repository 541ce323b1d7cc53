"""TensorFlow's ops themselves, called with a function's arguments or with a node's attributes."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Callable
from typing import Any

from tflower.errors import Unsupported
from tflower.ir import REGISTRY, Effect, OpDef, PartialShape
from tflower.readers.keras.config import dtype_named, few, flatten

ADVICE = "Export a SavedModel and convert that."
_DTYPES = {"FLOAT": "float32", "DOUBLE": "float64", "HALF": "float16"}
# Attributes that say what the operands already do, or how to schedule the op.
_REDUNDANT = ("N", "Index", "use_cudnn_on_gpu", "grad_a", "grad_b", "grad_x", "grad_y", "U")


def op_named(name: str) -> OpDef[Any]:
    definition = REGISTRY.get(f"tf.{name}")
    if definition is None or definition.effect is not Effect.PURE:
        raise Unsupported(f"the op {name} is not supported here", ADVICE)
    return definition


def with_arguments(definition: OpDef[Any], first: Any, **given: Any) -> Any:
    schema = definition.schema
    if "axis" in schema.operands and definition.short_name.startswith("Cum"):
        given.setdefault("axis", 0)
    attributes = {key: given.pop(key) for key in schema.attributes if key in given}
    rest = schema.operands[1:]
    if len(rest) == len(given) == 1:  # a function may call its second operand otherwise than its op does
        return definition(first, *given.values(), **attributes)
    if set(rest) != set(given):
        raise Unsupported(f"its arguments {sorted(given)} are not known", ADVICE)
    return definition(first, *[given[key] for key in rest], **attributes)


def with_node(definition: OpDef[Any], config: dict[str, Any], inputs: Any) -> Any:
    operands, attributes = flatten(inputs), {}
    for index, value in sorted((int(key), value) for key, value in (config.get("constants") or {}).items()):
        operands.insert(index, value)
    for key, value in config["node_def"].get("attr", {}).items():
        if key in definition.schema.attributes:
            attributes[key] = _attribute(value)
        elif not ("type" in value or key in _REDUNDANT or key.startswith("_")):
            raise Unsupported(f"its attribute {key!r} is not known")
    for count in ("num", "num_split"):
        few(attributes.get(count, 0))
    results = definition(*definition.schema.group(operands, attributes), **attributes)
    return results[0] if isinstance(results, list) and len(results) == 1 else results


def _attribute(value: dict[str, Any]) -> Any:
    """From the JSON form of an AttrValue."""
    ((kind, content),) = value.items()
    if kind == "list":
        return tuple(_attribute({kind: item}) for kind, items in content.items() for item in items)
    if kind == "type":
        name = content.removeprefix("DT_")
        return dtype_named(_DTYPES.get(name, name.lower()))
    if kind == "shape":
        sizes = tuple(int(dim.get("size", 0)) for dim in content.get("dim", ()))
        return PartialShape(None if content.get("unknownRank") else sizes)
    readers: dict[str, Callable[[Any], Any]] = {
        "i": int,
        "f": float,
        "b": bool,
        "s": lambda text: b64decode(text).decode(),
    }
    return readers[kind](content)
