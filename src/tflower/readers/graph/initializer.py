"""The first values of variables and tables: what a saver restores, and then what the init op does."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

import numpy as np

from tflower.dialects import tf
from tflower.errors import InvalidModel, Unsupported
from tflower.formats.files import is_beside
from tflower.formats.tensorflow import tensorflow_pb2 as pb
from tflower.formats.tensorflow.checkpoint import Checkpoint
from tflower.ir import ArrayTensor, Builder, Op, Value, const
from tflower.readers.graph.library import Body
from tflower.readers.graph.model import Model
from tflower.readers.graph.nodes import Node, Port, fed_name, port_of
from tflower.readers.graph.own_files import own_init_op
from tflower.readers.graph.restore import assign_stored, places_by_name, places_in_saver, places_of_objects
from tflower.readers.graph.scope import Scope
from tflower.readers.graph.state import assigned_variables, check_initialized, keep_only, resource_handles

INIT_OP_KEY = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_DEFAULT_RESTORE_OP = "save/restore_all"


def import_initializer(model: Model, meta: pb.MetaGraphView, is_saved_model: bool) -> None:
    """Only what the signatures use is initialised. That is known once the init op is imported, so it comes first."""
    ops = model.module.walk()
    handles = resource_handles(ops)
    feeds: dict[Port, bytes] = dict(_asset_paths(model, meta)) if is_saved_model else {}
    body = model.module.initializing().block
    if handles:
        with Builder(body, body.terminator, lenient=True):
            _run(model, init_ops(model, meta, is_saved_model), feeds)
        keep_only(body, set(handles))
    if handles and model.checkpoint is not None:
        with Builder(body, body.first, lenient=True):
            _restore(model, model.checkpoint, meta, resource_handles(body.walk()) | handles, feeds)
    check_initialized(model, body, handles, ops, is_saved_model)
    if model.checkpoint is not None:
        model.checkpoint.check_unused([op.attributes["value"] for op in body if op.definition.is_constant])
    if body.first is body.last and body.parent is not None:
        body.parent.erase()


def _run(model: Model, targets: Sequence[str], feeds: Mapping[Port, bytes]) -> None:
    def unfed(node: Node) -> Value:
        raise Unsupported("the model's initialisation needs this placeholder, which nothing feeds")

    roots = [port_of(target)[0] for target in targets]
    scope = Scope(model, Body(model.library, model.protos, feeds), roots)
    model.unfed, model.is_reshaped = unfed, False
    scope.values.update({fed_name(port): [_string(text)] for port, text in feeds.items()})
    scope.run(roots)


def _string(text: bytes) -> Value:
    array = np.empty((), object)
    array[()] = text  # which keeps an AssetPath's class
    return const(ArrayTensor(array))


def _restore(
    model: Model, checkpoint: Checkpoint, meta: pb.MetaGraphView, handles: dict[str, Op], feeds: dict[Port, bytes]
) -> None:
    saver, block = meta.saver_def, Builder.current().block
    restore_op = saver.restore_op_name or _DEFAULT_RESTORE_OP
    if not saver.restore_op_name and restore_op not in model.protos:
        places = places_by_name(checkpoint, handles.values())
    elif (found := places_in_saver(model, restore_op)) is not None:
        places = found
    else:
        _run(model, [restore_op], {**feeds, port_of(saver.filename_tensor_name): b""})
        keep_only(block, set(handles))
        places = {}
    unset = {name for name, op in handles.items() if name not in places and op.definition is tf.VarHandleOp}
    if unset and meta.object_graph_def and (unset := unset - assigned_variables(block.walk())):
        objects = places_of_objects(model, checkpoint, meta.object_graph_def)
        places |= {name: place for name, place in objects.items() if name in unset}
    assign_stored(checkpoint, handles.values(), places)


def init_ops(model: Model, meta: pb.MetaGraphView, is_saved_model: bool) -> list[str]:
    if INIT_OP_KEY in meta.signature_def:
        outputs = meta.signature_def[INIT_OP_KEY].outputs
        return [outputs[key].name for key in sorted(outputs)]
    collections = meta.collection_def
    for key in _INIT_COLLECTIONS:
        if key in collections:
            return list(collections[key].node_list.value)
    if model.checkpoint is None and (own := own_init_op(model)) is not None:
        return [own]
    # Otherwise it is left to the program that loads the graph, and every such program does the same.
    tables = [name for name, proto in model.protos.items() if _fills_table(model, proto)]
    if is_saved_model or "local_variables" not in collections:
        return tables
    local = map(pb.VariableDef.FromString, collections["local_variables"].bytes_list.value)
    return [*[variable.initializer_name for variable in local], *tables]


def _fills_table(model: Model, proto: pb.NodeView) -> bool:
    """A saver imports tables too, from what it restores."""
    if not proto.op.startswith(("InitializeTable", "LookupTableImport")):
        return False
    sources = [model.protos.get(port_of(text)[0]) for text in proto.input]
    return not any(source is not None and source.op.startswith("Restore") for source in sources)


def _asset_paths(model: Model, meta: pb.MetaGraphView) -> list[tuple[Port, bytes]]:
    """Each asset's tensor, and its path. These are the only files that a model can have us read."""
    assets = list(meta.asset_file_def)
    if not assets and "saved_model_assets" in meta.collection_def:
        packed = meta.collection_def["saved_model_assets"].any_list.value
        assets = [pb.AssetFileDef.FromString(each.value) for each in packed]
    paths: list[tuple[Port, bytes]] = []
    for asset in assets:
        path = os.path.abspath(os.path.join(os.path.dirname(model.library.path), "assets", asset.filename))
        if not is_beside(path, model.library.path):
            raise InvalidModel(f"the asset {asset.filename!r} is outside the model's folder")
        paths.append((port_of(asset.tensor_info.name), tf.AssetPath(os.fsencode(path))))
    return paths
