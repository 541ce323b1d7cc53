"""Attribute values, from TensorFlow's messages and back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tflower.errors import InvalidModel
from tflower.formats.tensorflow import tensorflow_pb2 as pb
from tflower.formats.tensorflow.op_table import Argument, Signature
from tflower.formats.tensorflow.tensors import (
    read_dtype,
    read_shape,
    read_tensor,
    write_dtype,
    write_shape,
    write_tensor,
)
from tflower.ir import PartialShape, SymbolRef, Tensor
from tflower.ir.attributes import as_bytes

# The field of AttrValue that holds each kind of attribute that an OpDef can declare.
FIELDS = {
    "string": "s", "int": "i", "float": "f", "bool": "b", "type": "type", "shape": "shape", "tensor": "tensor",
    "func": "func",
}  # fmt: skip


def read_attribute(value: pb.AttrValue, bindings: Mapping[str, Any] = {}, path: str = "") -> Any:
    """`bindings` are the attributes of the enclosing function. Bytes that are not UTF-8 become surrogates."""
    field = value.WhichOneof("value")
    if field == "tensor":
        return read_tensor(value.tensor, path)
    if field == "placeholder":
        if value.placeholder not in bindings:
            raise InvalidModel(f"no value is given for the function's attribute {value.placeholder!r}")
        return bindings[value.placeholder]
    if field is None:  # how early producers wrote an empty list
        return ()
    if field == "list":
        if len(lists := value.list.ListFields()) > 1:
            raise InvalidModel("an attribute lists values of several kinds")
        return tuple([_read(field.name, item, bindings) for field, items in lists for item in items])
    return _read(field, getattr(value, field), bindings)


def _read(field: str, item: Any, bindings: Mapping[str, Any]) -> Any:
    if field == "func":
        return SymbolRef(
            item.name, tuple([(key, read_attribute(item.attr[key], bindings)) for key in sorted(item.attr)])
        )
    return _READERS[field](item) if field in _READERS else item


def read_signature(op: pb.OpDef) -> Signature:
    """Of a function, or of a custom op that a MetaGraph describes."""

    def argument(arg: pb.OpDef.ArgDef) -> Argument:
        dtype = read_dtype(arg.type) if arg.type else None
        return Argument(arg.name, dtype, arg.type_attr or arg.type_list_attr, arg.number_attr, arg.is_ref)

    return Signature(
        [argument(arg) for arg in op.input_arg],
        [argument(arg) for arg in op.output_arg],
        {attr.name: attr.type for attr in op.attr},
        {attr.name: read_attribute(attr.default_value) for attr in op.attr if attr.HasField("default_value")},
        {},
        op.is_stateful,
    )


_READERS: dict[str, Callable[[Any], Any]] = {
    "s": lambda text: text.decode(errors="surrogateescape"),
    "type": read_dtype,
    "shape": lambda shape: PartialShape(read_shape(shape)),
    "tensor": read_tensor,
}
_WRITERS: dict[str, Callable[[Any], Any]] = {
    "s": as_bytes,
    "i": int,
    "f": float,
    "b": bool,
    "type": write_dtype,
    "shape": lambda shape: write_shape(shape.sizes),
    "tensor": write_tensor,
    "func": lambda ref: pb.NameAttrList(name=ref.name, attr={k: write_attribute(v) for k, v in ref.attributes}),
}
_KINDS = {"str": "string", "bytes": "string", "int": "int", "float": "float", "bool": "bool"}


def kind_of(value: Any) -> str:
    """The kind that an OpDef would declare for this value, such as `list(int)`. An empty list is `list`."""
    if isinstance(value, PartialShape | SymbolRef):
        return "shape" if isinstance(value, PartialShape) else "func"
    if isinstance(value, tuple | list):
        return f"list({kind_of(value[0])})" if value else "list"
    return _KINDS.get(type(value).__name__) or ("tensor" if isinstance(value, Tensor) else "type")


def write_attribute(value: Any, kind: str | None = None) -> pb.AttrValue:
    """Without `kind`, it follows from the value's Python type."""
    kind = kind or kind_of(value)
    if not kind.startswith("list"):
        return pb.AttrValue(**{FIELDS[kind]: _WRITERS[FIELDS[kind]](value)})
    field = FIELDS[kind[5:-1]] if len(value) else "i"
    return pb.AttrValue(list=pb.AttrValue.ListValue(**{field: [_WRITERS[field](item) for item in value]}))
