"""A node, decoded."""

from __future__ import annotations

import sys
from functools import cached_property
from typing import Any

from tflower.errors import InvalidModel, Unsupported
from tflower.formats.tensorflow import tensorflow_pb2 as pb
from tflower.formats.tensorflow.attributes import read_attribute
from tflower.formats.tensorflow.op_table import Argument, Signature
from tflower.ir import DType, OpDef, lookup
from tflower.readers.graph.attributes import kept_attributes

UNDECLARED_RESULTS = 256  # the most that an op which nothing declares is believed to have

Port = tuple[str, int]  # a node's name, and the index of one of its results


class NodeError(InvalidModel):
    """An error that already says where it is."""

    def __init__(self, name: str, op: str, cause: object) -> None:
        super().__init__(f"{op} at {name!r}: {cause}")


def port_of(tensor: str) -> Port:
    name, colon, index = tensor.rpartition(":")
    return (name, int(index)) if colon and index.isdecimal() and len(index) < 10 else (tensor, 0)


def fed_name(port: Port) -> str:
    """What stands for a tensor where the graph is cut. No node has such a name."""
    return f"{port[0]}:{port[1]}"


class Form:
    """An op with its attributes, which all the nodes that have these share.

    refusal:  why the attributes cannot be read, if they cannot.
    gradient: the name of the gradient that replaces the op's own, if one does.
    """

    def __init__(self, op: str, attributes: dict[str, Any], signature: Signature | None) -> None:
        self.op = op
        self.attributes = attributes
        self.signature = signature
        self.refusal: Unsupported | None = None
        self.gradient = ""

    def __getitem__(self, attribute: str) -> Any:
        if attribute not in self.attributes:
            raise InvalidModel(f"it lacks the attribute {attribute!r}")
        return self.attributes[attribute]

    @cached_property
    def definition(self) -> OpDef[Any]:
        return lookup(f"tf.{self.op}")

    @cached_property
    def kept(self) -> dict[str, Any]:
        return kept_attributes(self.definition, self.attributes, self.signature)

    @cached_property
    def dtypes(self) -> list[DType] | None:
        """Of the results, if TensorFlow or the model declares the op."""
        return None if self.signature is None else self.signature.output_dtypes(self.attributes)

    @cached_property
    def input_counts(self) -> range:
        """How many inputs it may have. A list whose length no attribute gives may have any."""
        signature, attributes = self.signature, self.attributes
        if signature is None:
            return range(sys.maxsize)

        def is_counted(argument: Argument) -> bool:
            is_list = argument.length or signature.kinds.get(argument.type) == "list(type)"
            return not is_list or (argument.length or argument.type) in attributes

        counts = [len(signature.dtypes_of(each, attributes)) for each in signature.inputs if is_counted(each)]
        return range(sum(counts), sum(counts) + 1 if len(counts) == len(signature.inputs) else sys.maxsize)


class Node:
    """`needs` names the nodes that run before this one: its control inputs, then those of its operands."""

    __slots__ = ("controls", "form", "inputs", "name", "needs", "op", "proto")

    def __init__(self, name: str, proto: pb.NodeView, form: Form, inputs: list[Port], controls: list[str]) -> None:
        self.name = name
        self.proto = proto
        self.op = form.op
        self.form = form
        self.inputs = inputs
        self.controls = controls
        self.needs = controls + [name for name, _ in inputs]

    def annotation(self, name: str) -> Any:
        """An attribute whose name starts with an underscore, or None."""
        entries = (pb.AttrEntry.FromString(entry) for entry in self.proto.attr if name.encode() in entry[:80])
        return next((read_attribute(entry.value) for entry in entries if entry.key == name), None)

    def recorded_shapes(self) -> list[tuple[int, ...] | None]:
        """The shapes that TensorFlow inferred for the results, as far as it wrote them down."""
        shapes = self.annotation("_output_shapes") or self.form.attributes.get("output_shapes")
        return [getattr(shape, "sizes", None) for shape in shapes] if type(shapes) is tuple else []
