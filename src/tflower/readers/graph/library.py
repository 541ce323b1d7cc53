"""A graph's nodes and functions, each decoded when it is first needed."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

from google.protobuf.message import DecodeError

from tflower.errors import InvalidModel, Unsupported
from tflower.formats.tensorflow import tensorflow_pb2 as pb
from tflower.formats.tensorflow.attributes import read_attribute, read_signature
from tflower.formats.tensorflow.messages import whole_function
from tflower.formats.tensorflow.op_table import Signature, signature_of
from tflower.ir import SymbolRef
from tflower.ir.attributes import frozen
from tflower.readers.graph.attributes import check_attribute
from tflower.readers.graph.nodes import UNDECLARED_RESULTS, Form, Node, NodeError, Port, fed_name, port_of

_Entries = dict[bytes, tuple[str, Any]]  # attributes, by their bytes
_NEEDED_INPUTS = {"PrintV2": 0, "Print": 1}  # messages are dropped
_IMPLEMENTS = b"\n\x0b_implements"  # how the attribute's entry starts: the tag and length of its key, and the key
_MUST_COMPILE = b"\n\x0f_XlaMustCompile\x12\x02(\x01"  # a whole entry, whose value is true
_GRADIENT = b"\n\x11_gradient_op_type"
_CALL_GRADIENTS = ("PartitionedCall", "StatefulPartitionedCall")  # how the names of those that TensorFlow derives start
_LARGEST_KEY = 4096  # bytes of a constant that is worth looking up


class Library:
    """What the graph and the functions of one GraphDef share."""

    def __init__(self, graph: pb.GraphView, path: str, declared: Iterable[pb.OpDef]) -> None:
        self.path = path
        self.producer = graph.versions.producer or graph.version
        self.functions = {function.signature.name: function for function in graph.library.function}
        # The functions that compute gradients, by the name of a gradient or of the function that has it.
        self.gradients = {each.function_name: each.gradient_func for each in graph.library.gradient}
        self.gradients |= {each.registered_op_type: each.gradient_func for each in graph.library.registered_gradients}
        self.node_count = len(graph.node)  # and those of the functions that have been needed
        self._declared = {op.name: op for op in declared}
        self._forms: dict[Hashable, Form] = {}
        self._values: dict[str, _Entries] = {}
        self._whole: dict[str, pb.FunctionView] = {}
        self._bodies: dict[Hashable, FunctionBody] = {}

    def form(self, proto: pb.NodeView, bindings: Mapping[str, Any]) -> Form:
        op, entries = proto.op, proto.attr[:]
        if bindings or (op == "Const" and sum(map(len, entries)) > _LARGEST_KEY):
            return self._new_form(op, entries, bindings, {})
        # An entry starts with the tag and length of its key, so its third byte is the key's first.
        entries = sorted([entry for entry in entries if entry[2:3] != b"_" or entry.startswith(_GRADIENT)])
        key = (op, *entries)
        form = self._forms.get(key)
        if form is None:
            form = self._forms[key] = self._new_form(op, entries, bindings, self._values.setdefault(op, {}))
        return form

    def _new_form(self, op: str, entries: Iterable[bytes], bindings: Mapping[str, Any], seen: _Entries) -> Form:
        form = Form(op, {}, self.signature(op))
        form.gradient = op if op in self.gradients and op in self.functions else ""
        for entry in sorted(entries):
            if entry not in seen:
                parsed = pb.AttrEntry.FromString(entry)
                if (name := parsed.key).startswith("_"):
                    if name == "_gradient_op_type":
                        gradient = parsed.value.s.decode(errors="replace")
                        form.gradient = form.gradient if gradient.startswith(_CALL_GRADIENTS) else gradient
                    continue
                try:
                    seen[entry] = name, read_attribute(parsed.value, bindings, self.path)
                except Unsupported as refusal:
                    form.refusal = refusal
                    continue
                if form.signature is not None:
                    check_attribute(*seen[entry], form.signature)
            name, value = seen[entry]
            form.attributes[name] = value
        return form

    def signature(self, op: str) -> Signature | None:
        if op in self.functions:
            return read_signature(self.functions[op].signature)
        return signature_of(op) or (read_signature(self._declared[op]) if op in self._declared else None)

    def largest_expansion(self) -> int:
        """How many nodes the largest function has once its calls are inlined, not counting recursive ones."""
        callees = {name: self._callees(self._whole_function(name)) for name in self.functions}
        sizes: dict[str, int] = {}
        stack = list(callees)
        while stack:
            name = stack[-1]
            if name not in sizes:
                sizes[name] = 0
                stack += [callee for callee in callees[name] if callee not in sizes]
            else:
                sizes[stack.pop()] = len(self._whole[name].node_def) + sum(sizes[each] for each in callees[name])
        return max(sizes.values(), default=0)

    def _callees(self, function: pb.FunctionView) -> list[str]:
        names = []
        for proto in function.node_def:
            names.append(proto.op)
            if (known := signature_of(proto.op)) is not None and any("func" in kind for kind in known.kinds.values()):
                values = [pb.AttrEntry.FromString(entry).value for entry in proto.attr]
                names += [each.name for value in values for each in (value.func, *value.list.func)]
        return [name for name in names if name in self.functions]

    def _whole_function(self, name: str) -> pb.FunctionView:
        if name not in self._whole:
            self._whole[name] = whole_function(self.path, self.functions[name])
            self.node_count += len(self._whole[name].node_def)
        return self._whole[name]

    def function(self, reference: SymbolRef) -> FunctionBody:
        if reference.name not in self.functions:
            raise InvalidModel(f"it calls the function {reference.name!r}, which the file lacks")
        proto = self._whole_function(reference.name)
        bindings = dict(reference.attributes) if proto.signature.attr else {}
        key = reference.name, frozen(bindings)
        if key not in self._bodies:
            self._bodies[key] = FunctionBody(self, proto, bindings)
        return self._bodies[key]


def _implements(entry: bytes) -> SymbolRef | None:
    """The well-known computation that a function says it is, with the attributes that it gives that."""
    try:
        value = read_attribute(pb.AttrEntry.FromString(entry).value)
    except Unsupported:
        return None
    return value if isinstance(value, SymbolRef) else SymbolRef(value) if isinstance(value, str) else None


def by_name(nodes: Collection[pb.NodeView]) -> dict[str, pb.NodeView]:
    protos = {node.name: node for node in nodes}
    if len(protos) != len(nodes):
        repeated = next(node.name for node in nodes if protos.pop(node.name, None) is None)
        raise InvalidModel(f"two nodes are named {repeated!r}")
    return protos


class Body:
    """The nodes of a graph. Those that read a tensor in `cuts` read its `fed_name` instead."""

    name = ""  # these three are a function's
    is_compiled = False
    arguments: Mapping[str, int] = {}

    def __init__(self, library: Library, protos: dict[str, pb.NodeView], cuts: Collection[Port] = ()) -> None:
        self.library = library
        self.protos = protos
        self._cuts = cuts
        self._cut_nodes = {name for name, _ in cuts}
        self._bindings: Mapping[str, Any] = {}
        self._nodes: dict[str, Node] = {}

    def node(self, name: str) -> Node:
        node = self._nodes.get(name)
        if node is None:
            proto = self.protos.get(name)
            if proto is None:
                raise InvalidModel(f"the graph refers to the node {name!r}, which it lacks")
            inputs: list[Port] = []
            controls = []
            try:
                form = self.library.form(proto, self._bindings)
                for text in proto.input[:]:
                    if text[:1] != "^":
                        inputs += self.ports(text)
                    elif text[1:] not in self._cut_nodes:
                        controls.append(text[1:])
                if len(inputs) not in form.input_counts:
                    raise InvalidModel(f"it has {len(inputs)} inputs, but takes {form.input_counts[0]}")
            except (InvalidModel, DecodeError) as cause:
                raise NodeError(name, proto.op, cause) from cause
            if form.op in _NEEDED_INPUTS:
                del inputs[_NEEDED_INPUTS[form.op] :]
            node = self._nodes[name] = Node(name, proto, form, inputs, controls)
        return node

    def origin(self, port: Port) -> Port:
        """The tensor that `port` is a copy of."""
        for _ in self.protos:  # bounded, as the graph may have a cycle
            if port[0] not in self.protos or (node := self.node(port[0])).op not in ("Identity", "NextIteration"):
                break
            port = node.inputs[0]
        return port

    def ports(self, text: str) -> list[Port]:
        port = port_of(text) if ":" in text else (text, 0)
        return [(fed_name(port), 0) if port in self._cuts else port]


class FunctionBody(Body):
    """The nodes of a function, which name their inputs `argument` or `node:output:index`."""

    def __init__(self, library: Library, proto: pb.FunctionView, bindings: dict[str, Any]) -> None:
        super().__init__(library, by_name(proto.node_def))
        self.name = proto.signature.name
        self.arguments = {argument.name: 1 for argument in proto.signature.input_arg}  # how many tensors each is
        if proto.signature.attr:
            signature = read_signature(proto.signature)
            self._bindings = {**signature.defaults, **bindings}
            self.arguments = {each.name: len(signature.dtypes_of(each, self._bindings)) for each in signature.inputs}
        self.results = [
            port for output in proto.signature.output_arg for port in self.ports(proto.ret.get(output.name, ""))
        ]
        self._control_outputs = proto.control_ret
        self.is_stateful = proto.signature.is_stateful
        self.is_compiled = _MUST_COMPILE in proto.attr
        self.result_args = proto.signature.output_arg
        self.implements = next((_implements(entry) for entry in proto.attr if entry.startswith(_IMPLEMENTS)), None)

    @cached_property
    def targets(self) -> list[str]:
        """The nodes that must run even if no result needs them."""
        return sorted(self._control_outputs.values())

    def ports(self, text: str) -> list[Port]:
        if self.arguments.get(text) == 1:
            return [(text, 0)]
        name, *rest = text.split(":")
        if len(rest) < 2 and name in self.arguments:
            return [port_of(text)] if rest else [(name, index) for index in range(self.arguments[name])]
        proto = self.protos.get(name)
        if proto is None or not rest:
            raise InvalidModel(f"function {self.name!r} refers to the tensor {text!r}, which it lacks")
        index = 0 if rest[-1] == "0" else port_of(text)[1]
        known = signature_of(proto.op)
        if known is not None and len(rest) == 2 and known.outputs and known.outputs[0].name == rest[0]:
            return [(name, index)]
        positions = self._positions(proto, rest[0])
        return [(name, position) for position in (positions[index : index + 1] if rest[1:] else positions)]

    def _positions(self, proto: pb.NodeView, output: str) -> range:
        form, start = self.library.form(proto, self._bindings), 0
        if form.signature is None:
            names = form.definition.outputs
            return range(names.index(output), len(names)) if output in names else self._guessed_position(proto, output)
        for argument in form.signature.outputs:
            count = len(form.signature.dtypes_of(argument, form.attributes))
            if argument.name == output:
                return range(start, start + count)
            start += count
        raise InvalidModel(f"{proto.op} has no output {output!r}")

    def _guessed_position(self, proto: pb.NodeView, output: str) -> range:
        """Nothing declares this op, so the order of its outputs is only known if the function uses just one."""
        texts = [text for node in self.protos.values() for text in node.input if text.startswith(f"{proto.name}:")]
        if {text.split(":")[1] for text in texts} - {output}:
            raise InvalidModel(f"the file does not declare the op {proto.op}, so the order of its outputs is not known")
        return range(min(max([port_of(text)[1] + 1 for text in texts], default=1), UNDECLARED_RESULTS))
