"""A module as nodes and a library of functions.

Regions become functions, which take what they captured as further arguments. Control edges keep effects in order.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from tflower.dialects import tf
from tflower.formats.tensorflow import tensorflow_pb2 as pb
from tflower.formats.tensorflow.tensors import write_dtype
from tflower.ir import Block, Effect, Function, Module, Op, PartialShape, SymbolRef, Tensor, Value, dtypes, effect_of
from tflower.ir.module import DEFAULT_KEY, SKIPPED_GRADIENTS
from tflower.targets.graphdef.nodes import LEGACY_CALL, node, node_of, output_shapes, result_ports, shapes_of
from tflower.targets.names import Names

FUNCTIONAL_FORMS = {tf.IfRegion: "If", tf.CaseRegion: "Case", tf.WhileRegion: "While"}
_SMALL_BYTES = 1024


def is_weights(value: Value) -> bool:
    """Whether it is a constant too large to repeat in each function that uses it."""
    tensor = value.tensor
    return tensor is not None and tensor.nbytes > _SMALL_BYTES and tensor.dtype is not dtypes.string


def _node_name(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_./-]", "_", text.removesuffix(":0"))
    return name if name[:1].isalnum() else f"n{name}"


class Graph:
    """`weights` are Const nodes that have no message yet, so that their elements need not be in memory."""

    def __init__(self, module: Module) -> None:
        self.weights: dict[Tensor, str] = {}
        self.functions: list[pb.FunctionDef] = []
        self.notes: list[str] = []
        self.lacks_gradients = SKIPPED_GRADIENTS in module.attributes
        self._undefined = module.functions  # each is defined when an op first names it
        self._function_names = Names(self._undefined)
        main = _Scope(self, is_function=False)
        self.nodes = main.nodes
        keys = {function: key for key, function in reversed(module.signatures.items())}
        default = module.signatures.get(DEFAULT_KEY) if len(keys) > 1 else next(iter(keys), None)
        prefixes = {f: "" if f is default else f"{key}/" for f, key in sorted(keys.items(), key=lambda item: item[1])}
        self.ends = {  # the names of each signature's input nodes and output nodes
            function: [self._claim(main, prefix, names) for names in (function.inputs, function.outputs)]
            for function, prefix in prefixes.items()
        }
        self.start = start = main.names.claim("init") if module.initializer else ""
        for function, (inputs, outputs) in self.ends.items():
            main.add_signature(function, inputs, outputs)
        if module.initializer is not None:
            self.nodes.append(node("NoOp", start, main.add_block(module.initializer.body), {}))
            self.notes.append(f"It has variables or tables. Run the node {start!r} once, before any other.")
        if others := [prefix for prefix in prefixes.values() if prefix]:
            self.notes.append(f"The inputs and outputs of further signatures are under {', '.join(others)}.")

    def _claim(self, scope: _Scope, prefix: str, wanted: Iterable[str]) -> list[str]:
        names = {name: scope.names.claim(_node_name(prefix + name)) for name in wanted}
        for name, claimed in names.items():
            if claimed != prefix + name.removesuffix(":0"):
                self.notes.append(f"No node can be called {prefix + name!r} here, so that tensor is {claimed}:0.")
        return list(names.values())

    def define(self, name: str, block: Block, captures: Sequence[Value] = (), returned: Sequence[Value] = ()) -> None:
        """Add a function of the block's arguments and `captures`, which gives its results and `returned`."""
        scope = _Scope(self, is_function=True)
        function = pb.FunctionDef(signature=pb.OpDef(name=name))
        for value in (*block.arguments, *captures):
            scope.tensors[value] = scope.names.claim("arg")
            function.signature.input_arg.add(name=scope.tensors[value], type=write_dtype(value.dtype))
        results = [(scope.names.claim("result"), value) for value in (*block.results, *returned)]
        for control in scope.add_block(block):
            function.signature.is_stateful = True
            function.signature.control_output.append("effects")
            function.control_ret["effects"] = control.removeprefix("^")
        for result, value in results:
            function.signature.output_arg.add(name=result, type=write_dtype(value.dtype))
            function.ret[result] = scope.tensor(value)
        function.node_def.extend(scope.nodes)
        self.functions.append(function)

    def outline(self, role: str, block: Block, captures: Sequence[Value], returned: Sequence[Value] = ()) -> SymbolRef:
        name = self._function_names.claim(f"tflower_{role}")
        self.define(name, block, captures, returned)
        return SymbolRef(name)

    def include_callees(self, op: Op) -> None:
        for value in op.attributes.values():
            for reference in value if type(value) is tuple else [value]:
                if isinstance(reference, SymbolRef) and reference.name in self._undefined:
                    self.define(reference.name, self._undefined.pop(reference.name).body)

    def ports(self, op: Op) -> list[str]:
        """What follows a node's name, in a function, for each result."""
        if op.definition.name == LEGACY_CALL:
            callee = next(each for each in self.functions if each.signature.name == op["f"].name)
            return [f":{output.name}:0" for output in callee.signature.output_arg]
        return [f":output:{at}" for at in range(len(op.results))] if op.regions else result_ports(op)


class _Scope:
    """The nodes of the main graph or of one function."""

    def __init__(self, graph: Graph, is_function: bool) -> None:
        self.nodes: list[pb.NodeDef] = []
        self.names = Names()
        self.tensors: dict[Value, str] = {}
        self._graph = graph
        self._is_function = is_function

    def add_signature(self, function: Function, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        for name, value in zip(inputs, function.body.arguments, strict=True):
            self.tensors[value] = name
            attributes = {"dtype": value.dtype, "shape": PartialShape(value.type.sizes), **output_shapes([value])}
            self.nodes.append(node("Placeholder", name, [], attributes))
        controls = self.add_block(function.body)
        for name, value in zip(outputs, function.body.results, strict=True):
            attributes = {"T": value.dtype, **output_shapes([value])}
            self.nodes.append(node("Identity", name, [self.tensor(value), *controls], attributes))
            if self._graph.lacks_gradients:  # no gradient has this name, so TensorFlow refuses to differentiate too
                self.nodes[-1].attr["_gradient_op_type"].s = SKIPPED_GRADIENTS.encode()

    def add_block(self, block: Block) -> list[str]:
        """Returns the control input that waits for all of the block's effects, if it has any."""
        latest: list[str] = []
        for op in block:
            if not (op.definition.is_terminator or op.definition.is_constant):
                is_pure = effect_of(op) is Effect.PURE
                name = self._add(op, [] if is_pure else latest)
                latest = latest if is_pure else [f"^{name}"]
        return latest

    def tensor(self, value: Value) -> str:
        """A constant gets its node when it is first used."""
        if value not in self.tensors:
            assert value.op is not None and value.tensor is not None
            if self._is_function or not is_weights(value):
                self._add(value.op, [])
            else:
                if value.tensor not in self._graph.weights:
                    self._graph.weights[value.tensor] = self._name(value.op)
                self.tensors[value] = self._graph.weights[value.tensor]
        return self.tensors[value]

    def _name(self, op: Op) -> str:
        """That of the source's tensor, if this node gives the same one."""
        same = op.result.name if op.results else None
        return self.names.claim(_node_name(same or f"{op.location.name}/{op.definition.short_name}".lstrip("/")))

    def _add(self, op: Op, controls: list[str]) -> str:
        name, inputs = self._name(op), [self.tensor(operand) for operand in op.operands]
        if op.regions:
            captures = [value for value in op.captures() if value.tensor is None or is_weights(value)]
            kind = "Stateless" * (effect_of(op) is Effect.PURE) + FUNCTIONAL_FORMS[op.definition]
            inputs += map(self.tensor, captures)
            self.nodes.append(node(kind, name, inputs + controls, self._functional_attributes(op, captures)))
        else:
            self._graph.include_callees(op)
            self.nodes.append(node_of(op, name, inputs + controls))
        ports = self._graph.ports(op) if self._is_function else [f":{at}" * bool(at) for at in range(len(op.results))]
        self.tensors.update({result: name + port for result, port in zip(op.results, ports, strict=True)})
        return name

    def _functional_attributes(self, op: Op, captures: list[Value]) -> dict[str, Any]:
        outline = self._graph.outline
        if op.definition is tf.WhileRegion:  # which carries what it captures, unchanged
            test, body = op.regions
            carried = [*body.arguments, *captures]
            functions = {"cond": outline("cond", test, captures), "body": outline("body", body, captures, captures)}
            return {"T": _dtypes(carried), "output_shapes": shapes_of(carried), **functions}
        branches = [outline("branch", region, captures) for region in op.regions]
        attributes = {"Tin": _dtypes(captures), "Tout": _dtypes(op.results), "output_shapes": shapes_of(op.results)}
        if op.definition is tf.CaseRegion:
            return {**attributes, "branches": branches}
        return {**attributes, "Tcond": op.operands[0].dtype, "then_branch": branches[0], "else_branch": branches[1]}


def _dtypes(values: Sequence[Value]) -> tuple[Any, ...]:
    return tuple([value.dtype for value in values])
