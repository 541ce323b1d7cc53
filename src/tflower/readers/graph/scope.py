"""Turning nodes into ops: on demand, each after those it needs, and without recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError

from tflower.errors import MALFORMED, InvalidModel, Unsupported
from tflower.formats.tensorflow.op_table import signature_of
from tflower.ir import Builder, Location, Problem, Type, Value, const, dtypes, lookup
from tflower.ir.definition import F
from tflower.ir.types import UNKNOWN
from tflower.readers.graph.library import Body
from tflower.readers.graph.nodes import UNDECLARED_RESULTS, Form, Node, NodeError, Port

if TYPE_CHECKING:
    from tflower.readers.graph.guards import Dataflow
    from tflower.readers.graph.model import Model

MAX_NESTING = 50  # of calls, branches and loops

# A handler builds what stands for a node, from its operands.
Handler = Callable[["Scope", Node, list[Value]], Sequence[Value]]
HANDLERS: dict[str, Handler] = {}
CALL_BY_NAME = "(a function's name)"

# A router decides for itself what a node needs. It yields lists of names, and sets the node's values in the end.
Router = Callable[["Scope", Node], Iterator[Sequence[str]]]
ROUTERS: dict[str, Router] = {}


def handles(*ops: str, table: dict[str, Any] = HANDLERS) -> Callable[[F], F]:
    def register(function: F) -> F:
        table.update(dict.fromkeys(ops, function))
        return function

    return register


class Scope:
    """One run of a graph, of a function, or of the part of either that is a branch or a loop's body.

    values: the results of the nodes that are done, and of the arguments.
    roots:  the nodes that the run is for.
    caller: the scope that calls this one's function.
    sides:  which way each TF1 switch is known to go here, by its predicate.
    """

    def __init__(self, model: Model, body: Body, roots: Sequence[str], prefix: str = "", depth: int = 0) -> None:
        if depth > MAX_NESTING:
            raise InvalidModel(
                f"calls, branches and loops nest more than {MAX_NESTING} deep, or a function calls itself"
            )
        self.model = model
        self.body = body
        self.roots = roots
        self.prefix = prefix
        self.depth = depth
        self.builder = Builder.current()
        self.values: dict[str, Sequence[Value]] = {}
        self.caller: Scope | None = None
        self.sides: dict[Port, int] = {}
        self.dataflow: Dataflow | None = None

    def run(self, names: Iterable[str]) -> None:
        values, node_named = self.values, self.body.node
        stack = list(names)[::-1]
        waiting: dict[str, Iterator[Sequence[str]] | None] = {}  # the nodes on the path to the current one
        while stack:
            name = stack[-1]
            if name in values:
                stack.pop()
                continue
            node = node_named(name)
            try:
                if node.op in ROUTERS:
                    steps = waiting[name] = waiting.get(name) or ROUTERS[node.op](self, node)
                    missing = [need for need in next(steps, ()) if need not in values]
                else:
                    missing = [] if name in waiting else [need for need in node.needs if need not in values]
                    if not missing:
                        self._import(node)
                        continue
                    waiting.setdefault(name)
                if not waiting.keys().isdisjoint(missing):
                    raise InvalidModel("it is part of a cycle")
                stack += reversed(missing)
            except Unsupported as refusal:
                self.refuse(node, refusal)
            except NodeError:
                raise
            except (InvalidModel, DecodeError) as cause:
                raise NodeError(self.prefix + name, node.op, cause) from cause
            except MALFORMED as cause:
                raise NodeError(self.prefix + name, node.op, "its inputs and attributes do not fit together") from cause

    def _import(self, node: Node) -> None:
        form, model = node.form, self.model
        model.count_node()
        self.locate(node)
        if form.refusal is not None:
            raise form.refusal
        try:
            operands = [self.values[name][index] for name, index in node.inputs]
        except IndexError:
            operands = [self.value(port) for port in node.inputs]
        if model.references:
            operands = model.dereferenced(node, operands)
        handler = HANDLERS.get(CALL_BY_NAME if node.op in model.library.functions else node.op)
        self.define(node, handler(self, node, operands) if handler else self.build(form, operands, node))
        if form.gradient:
            from tflower.readers.graph.custom_gradients import attach

            attach(self, node, operands)

    def locate(self, node: Node) -> None:
        self.builder.location = Location(self.prefix + node.name, node.op)

    def define(self, node: Node, results: Sequence[Value]) -> None:
        name = self.prefix + node.name
        for index, result in enumerate(results):
            if result.name is None:
                result.name = f"{name}:{index}" if index else name
        if self.model.watched:
            results = self.model.watch(name, results, self)
        self.values[node.name] = results

    def value(self, port: Port) -> Value:
        name, index = port
        results = self.values[name]
        if index < len(results):
            return results[index]
        op = results[0].op if results else None
        if op is None or op.definition.known or self.body.node(name).form.signature or index >= UNDECLARED_RESULTS:
            raise InvalidModel(f"it reads output {index} of {name!r}, which has {len(results)}")
        op.results += [Value(UNKNOWN, op) for _ in range(index + 1 - len(op.results))]
        self.define(self.body.node(name), op.results)
        return op.results[index]

    def tensor(self, port: Port) -> Value:
        """Like `value`, but a TF1 reference is read."""
        return self.model.read(self.value(port))

    def nested(self, values: dict[str, Sequence[Value]], sides: dict[Port, int]) -> Scope:
        """For a part of the same nodes, in the region that is being built."""
        inner = Scope(self.model, self.body, self.roots, self.prefix, self.depth + 1)
        inner.values, inner.sides, inner.dataflow = values, {**self.sides, **sides}, self.dataflow
        return inner

    def build(self, form: Form, operands: Sequence[Value], node: Node) -> Sequence[Value]:
        definition = form.definition
        if not definition.known:
            return self.builder.create(definition, operands, dict(form.kept), types=self.declared(form, node)).results
        results = self.builder.create(definition, operands, dict(form.kept)).results
        if not results or results[0].type.shape is None:
            self._add_declared_types(form, node, results)
        return results

    def build_as(
        self, op: str, node: Node, operands: Sequence[Value], attributes: Mapping[str, Any] | None = None
    ) -> Sequence[Value]:
        """Import `node` as another op, with its own attributes unless others are given."""
        form = Form(op, dict(node.form.attributes if attributes is None else attributes), signature_of(op))
        return self.build(form, operands, node)

    def declared(self, form: Form, node: Node) -> list[Type]:
        shapes = node.recorded_shapes()
        declared = [dtypes.unknown] * (len(shapes) or 1) if form.dtypes is None else form.dtypes
        if len(shapes) != len(declared):
            return [Type(dtype) for dtype in declared]
        if self.model.is_reshaped:  # only the ranks still hold
            shapes = [shape and (-1,) * len(shape) for shape in shapes]
        return [Type.of(dtype, shape) for dtype, shape in zip(declared, shapes, strict=True)]

    def _add_declared_types(self, form: Form, node: Node, results: Sequence[Value]) -> None:
        """Where inference gave up, TensorFlow's may not have."""
        if results and results[0].dtype is not dtypes.unknown and not self.model.is_reshaped:
            for result, declared in zip(results, self.declared(form, node), strict=False):
                if result.type.shape is None:
                    result.type = Type(result.dtype, declared.shape)

    def refuse(self, node: Node, refusal: Unsupported) -> None:
        """Stand an op in for the node, so that it is reported with the others, and only if it is needed."""
        self.locate(node)
        operands = [self.values[name][i] for name, i in node.inputs if i < len(self.values.get(name, ()))]
        count = 1 if node.form.dtypes is None else len(node.form.dtypes)
        op = self.builder.create(lookup("tflower.Refused"), operands, {}, types=[UNKNOWN] * count)
        self.model.refusals[op] = Problem(op.location, refusal.reason, refusal.advice, op)
        self.define(node, op.results)


@handles("Const", "HostConst")
def _constant(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    return [const(node.form["value"])]


@handles("Identity", "IdentityN", "RefIdentity", "PlaceholderWithDefault", "LoopCond", "_Retval", "_DeviceRetval")
def _same(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    return operands


@handles("NoOp", "ControlTrigger", "DisableCopyOnRead")
def _nothing(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    return ()


@handles("Assert", "CheckNumerics", "CheckNumericsV2")
def _assertion(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    """XLA ignores them in a function with `jit_compile=True`."""
    outer: Scope | None = scope
    while outer is not None and not outer.body.is_compiled:
        outer = outer.caller
    return scope.build(node.form, operands, node) if outer is None else operands[: node.op != "Assert"]


@handles("Placeholder", "PlaceholderV2", "_Arg", "_DeviceArg")
def _placeholder(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    if scope.prefix:
        raise InvalidModel("nothing can feed a placeholder inside a function")
    return [scope.model.unfed(node)]
