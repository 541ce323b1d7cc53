"""GraphDefs, binary or text, frozen or with a checkpoint."""

from __future__ import annotations

from tflower.formats.tensorflow import tensorflow_pb2 as pb
from tflower.formats.tensorflow.messages import read_message
from tflower.ir import Module
from tflower.options import ReadOptions
from tflower.readers.graph.meta_graph import import_meta_graph


def read(path: str, options: ReadOptions) -> Module:
    return import_meta_graph(pb.MetaGraphView(), read_message(path, pb.GraphDef, pb.GraphView), path, options)
