"""One graph on its way to a module: what all the scopes that import it share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from tflower.dialects import tf
from tflower.errors import TflowerError
from tflower.formats.tensorflow import tensorflow_pb2 as pb
from tflower.ir import Module, Op, Problem, UnsupportedModel, Value
from tflower.ir.rewrite import unknown_op
from tflower.readers.graph.library import Body, Library, by_name
from tflower.readers.graph.nodes import Node

if TYPE_CHECKING:
    from tflower.formats.tensorflow.checkpoint import Checkpoint
    from tflower.readers.graph.scope import Scope

_FREE_NODES = 500_000  # inlining may import this many nodes, and `_EXPANSION` more for each that the file has
_EXPANSION = 10
_QUICK_NODES = 10_000
_KEEP_REFERENCES = ("Identity", "RefIdentity", "Switch", "RefSwitch", "Enter", "RefEnter")


class Model:
    """The module so far, and what its graph's nodes cannot say for themselves.

    references:  the handles that stand for TF1 ref variables, which most ops read without saying so.
    refusals:    the ops that stand in for nodes which cannot be imported.
    watched:     for tensors that are cut or fetched inside functions, by name, what to do when one is built.
    unfed:       gives the value of a placeholder that nothing feeds.
    objects:     the saved Python objects, if custom gradients are to be imported.
    is_reshaped: whether the user gave inputs other shapes than those TensorFlow inferred from.
    """

    unfed: Callable[[Node], Value]

    def __init__(self, graph: pb.GraphView, path: str, declared: Iterable[pb.OpDef]) -> None:
        self.library = Library(graph, path, declared)
        self.protos = by_name(graph.node)
        self.graph = Body(self.library, self.protos)  # uncut
        self.module = Module()
        self.references: set[Value] = set()
        self.refusals: dict[Op, Problem] = {}
        self.watched: Mapping[str, Callable[[Sequence[Value], Scope], Sequence[Value]]] = {}
        self.objects: pb.SavedObjectGraph | None = None
        self.is_reshaped = False
        self.checkpoint: Checkpoint | None = None
        self._resource_names: dict[tuple[str, str, str], str] = {}
        self._taken_names: set[str] = set()
        self._imported = 0
        self._allowance = _QUICK_NODES

    def count_node(self, count: int = 1) -> None:
        """Once inlining outgrows the file, look how far it would go, rather than find out the slow way."""
        self._imported += count
        if self._imported > self._allowance + self.library.node_count:
            expansion = self.library.largest_expansion()
            self._allowance = limit = _FREE_NODES + _EXPANSION * self.library.node_count
            if max(self._imported, expansion) > limit:
                raise TflowerError(f"inlining the model's functions and loops takes more than {limit:,} nodes")

    def watch(self, name: str, results: Sequence[Value], scope: Scope) -> Sequence[Value]:
        return self.watched[name](results, scope) if name in self.watched else results

    def read(self, value: Value) -> Value:
        if value not in self.references:
            return value
        held = tf.held_type(value)
        assert held is not None
        return tf.ReadVariableOp(value, dtype=held.dtype)

    def dereferenced(self, node: Node, operands: list[Value]) -> list[Value]:
        """As in TensorFlow, a copy of a reference is an alias, which is read when its reader runs."""
        if node.op in _KEEP_REFERENCES or self.references.isdisjoint(operands):
            return operands
        arguments = node.form.signature.inputs if node.form.signature else []
        kept = {index for index, argument in enumerate(arguments) if argument.is_reference}
        return [operand if index in kept else self.read(operand) for index, operand in enumerate(operands)]

    def resource_name(self, kind: str, container: str, name: str) -> str:
        """A name that no resource of another kind or container has."""
        key = kind, container, name
        if key not in self._resource_names:
            while name in self._taken_names:
                name += "_"
            self._taken_names.add(name)
            self._resource_names[key] = name
        return self._resource_names[key]

    def finish(self) -> Module:
        if self.refusals:
            unknown = [op for op in self.module.walk() if not op.definition.known]
            if any(op in self.refusals for op in unknown):
                raise UnsupportedModel("read this model", [self.refusals.get(op) or unknown_op(op) for op in unknown])
        return self.module
