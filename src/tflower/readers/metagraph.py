"""MetaGraphs, as `tf.train.Saver` writes them beside its checkpoints."""

from __future__ import annotations

from tflower.formats.tensorflow import tensorflow_pb2 as pb
from tflower.formats.tensorflow.messages import read_message
from tflower.ir import Module
from tflower.options import ReadOptions
from tflower.readers.graph.meta_graph import import_meta_graph


def read(path: str, options: ReadOptions) -> Module:
    meta = read_message(path, pb.MetaGraphDef, pb.MetaGraphView)
    prefix = path.removesuffix(".meta")
    return import_meta_graph(meta, meta.graph_def, path, options, prefix if prefix != path else None)
