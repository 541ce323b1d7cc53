"""Giving variables and tables the values that a checkpoint holds for them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tflower.dialects import tf
from tflower.errors import InvalidModel, Unsupported
from tflower.formats.tensorflow import tensorflow_pb2 as pb
from tflower.formats.tensorflow.checkpoint import Checkpoint
from tflower.formats.tensorflow.op_table import MAX_LIST_LENGTH
from tflower.ir import Builder, Location, Op, Tensor, Value, const
from tflower.readers.graph.calls import CALLS
from tflower.readers.graph.model import Model
from tflower.readers.graph.nodes import Node, port_of
from tflower.readers.graph.resources import variable_name
from tflower.readers.graph.scope import Scope, handles

_OBJECTS_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"

Places = dict[str, tuple[str, str]]  # for each variable, by shared name, its key in the checkpoint and its slice


def assign_stored(checkpoint: Checkpoint, handles: Iterable[Op], places: Places) -> None:
    builder = Builder.current()
    for op in handles:
        if (place := places.get(op.attributes["shared_name"])) is not None and op.definition is tf.VarHandleOp:
            builder.location = Location(op.location.name, "RestoreV2")
            handle = builder.create(tf.VarHandleOp, (), dict(op.attributes), types=[op.result.type]).result
            builder.create(tf.AssignVariableOp, [handle, const(checkpoint.tensor(*place))], {}, types=())


def places_by_name(checkpoint: Checkpoint, handles: Iterable[Op]) -> Places:
    """Without a saver, a variable's name is its key, as it would be in a default one."""
    return {
        op["shared_name"]: (key, "")
        for op in handles
        for key in (op["shared_name"], op.location.name)
        if key in checkpoint
    }


def places_in_saver(model: Model, restore_op: str) -> Places | None:
    """What a TF2 saver does, if that is only to assign stored tensors. Importing it takes three times as long."""
    call = model.graph.node(port_of(restore_op)[0])
    if call.op not in CALLS or call.controls or "f" not in call.form.attributes:
        return None
    body = model.library.function(call.form["f"])
    stored: dict[str, tuple[str, str]] = {}  # by the text that refers to each tensor
    variables = dict(zip(body.arguments, call.inputs, strict=False))
    places = {}
    for name, proto in body.protos.items():
        op = proto.op
        if op == "Identity" and len(inputs := proto.input[:1]) == 1 and inputs[0] in stored:
            stored[f"{name}:output:0"] = stored[inputs[0]]
        elif op == "AssignVariableOp":
            inputs = proto.input[:2]
            if len(inputs) < 2 or inputs[0] not in variables or inputs[1] not in stored:
                return None
            handle = model.graph.node(variables[inputs[0]][0])
            if handle.op != "VarHandleOp":
                return None
            places[variable_name(model, handle)] = stored[inputs[1]]
        elif op == "RestoreV2":
            lists = [
                body.node(source).form.attributes.get("value")
                for source, _ in body.node(name).inputs[1:]
                if source in body.protos
            ]
            if len(lists) != 2 or not all(isinstance(each, Tensor) for each in lists):
                return None
            pairs = zip(*map(_texts, lists), strict=False)
            stored.update({f"{name}:tensors:{index}": (key, part) for index, (key, part) in enumerate(pairs)})
        elif op not in ("Const", "NoOp", "Identity"):
            return None
    return places


def places_of_objects(model: Model, checkpoint: Checkpoint, object_graph: bytes) -> Places:
    """For the variables that calls capture, as TensorFlow's Python loader finds them.

    The saver may know nothing of these: `tf.saved_model.save` has it restore copies of a Keras 3 model's weights.
    """
    objects = pb.SavedObjectGraph.FromString(object_graph)
    keys, places = keys_of_objects(objects, checkpoint), {}
    for name in [name for name, proto in model.protos.items() if proto.op in CALLS]:
        call = model.graph.node(name)
        if "f" in call.form.attributes and (function := call.form["f"].name) in objects.concrete_functions:
            captured = objects.concrete_functions[function].bound_inputs
            for (source, _), number in zip(reversed(call.inputs), reversed(captured), strict=False):
                if number in keys and (handle := model.graph.node(source)).op == "VarHandleOp":
                    places[variable_name(model, handle)] = keys[number], ""
    return places


def keys_of_objects(objects: pb.SavedObjectGraph, checkpoint: Checkpoint) -> dict[int, str]:
    """The checkpoint has its own graph of the objects, which matches the model's by the names of children."""
    stored = checkpoint.tensor(_OBJECTS_KEY) if _OBJECTS_KEY in checkpoint else None
    if stored is None or stored.dtype.kind != "string" or stored.shape:
        return {}
    nodes = dict(enumerate(pb.TrackableObjectGraph.FromString(stored.array().item()).nodes))
    matches, queue, keys = {0: 0}, [0], {}
    for number in queue:
        if (match := nodes.get(matches[number])) is None or not 0 <= number < len(objects.nodes):
            continue
        for attribute in match.attributes:
            if attribute.name == "VARIABLE_VALUE":
                keys[number] = attribute.checkpoint_key
        children = {child.local_name: child.node_id for child in objects.nodes[number].children}
        for child in match.children:
            if (found := children.get(child.local_name)) is not None and found not in matches:
                matches[found] = child.node_id
                queue.append(found)
    return keys


@handles("RestoreV2", "Restore", "RestoreSlice")
def _restored_tensors(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    """Whatever file the graph names, the tensors come from the model's checkpoint."""
    checkpoint = scope.model.checkpoint
    if checkpoint is None or scope.model.module.initializer is None:
        raise Unsupported("it reads a checkpoint while the model runs")
    keys, parts = _texts(operands[1].tensor), _texts(operands[2].tensor) if len(operands) > 2 else [""]
    dtypes = node.form.dtypes or ()
    if not len(keys) == len(parts) == len(dtypes):
        raise InvalidModel(f"it has {len(keys)} names, {len(parts)} slices and {len(dtypes)} types")
    return [const(checkpoint.deferred(*each)) for each in zip(keys, parts, dtypes, strict=True)]


def _texts(tensor: Tensor | None) -> list[str]:
    if tensor is None or tensor.dtype.kind != "string" or tensor.size > MAX_LIST_LENGTH:
        raise InvalidModel("the names of the tensors that a saver restores must be a constant list of strings")
    return [text.decode(errors="surrogateescape") for text in tensor.array().flat]
