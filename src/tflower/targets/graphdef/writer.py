"""A graph as a file. In the binary form, weights come last, streamed from where they lie."""

from __future__ import annotations

from tflower.errors import TflowerError
from tflower.formats import wire
from tflower.formats.tensorflow import tensorflow_pb2 as pb
from tflower.formats.tensorflow.tensors import write_dtype, write_shape
from tflower.ir import PartialShape, Tensor
from tflower.targets.graphdef.graph import Graph
from tflower.targets.graphdef.nodes import node
from tflower.targets.streaming import write_pieces

# The producer is TensorFlow 2.17. Version 12 is the first that knows such functions.
_VERSIONS = pb.VersionDef(producer=1882, min_consumer=12)


def write_binary(graph: Graph, path: str) -> None:
    pieces: list[wire.Piece] = [_message(graph).SerializeToString(deterministic=True)]
    for tensor, name in graph.weights.items():
        pieces += _streamed_constant(name, tensor)
    _check_size(wire.size_of(pieces))
    write_pieces(path, pieces)


def write_text(graph: Graph, path: str) -> None:
    from google.protobuf import text_format

    _check_size(wire.size_of(graph.weights))
    with open(path, "w", encoding="ascii") as file:
        for tensor, name in graph.weights.items():
            alone = pb.GraphDef(node=[_constant(name, tensor, value=tensor)])
            file.write(text_format.MessageToString(alone, as_utf8=False))
        file.write(text_format.MessageToString(_message(graph), as_utf8=False))


def whole_message(graph: Graph) -> pb.GraphDef:
    """With its weights in memory."""
    message = _message(graph)
    message.node.extend([_constant(name, tensor, value=tensor) for tensor, name in graph.weights.items()])
    return message


def _check_size(size: int) -> None:
    if size > wire.LARGEST_MESSAGE:
        raise TflowerError("the model takes over 2 GB, which is the limit of a GraphDef; ONNX and TFLite can hold it")


def _message(graph: Graph) -> pb.GraphDef:
    library = pb.FunctionDefLibrary(function=graph.functions)
    return pb.GraphDef(node=graph.nodes, library=library, versions=_VERSIONS)


def _constant(name: str, tensor: Tensor, **attributes: Tensor) -> pb.NodeDef:
    shapes = (PartialShape(tensor.shape),)
    return node("Const", name, [], {"dtype": tensor.dtype, "_output_shapes": shapes, **attributes})


def _streamed_constant(name: str, tensor: Tensor) -> list[wire.Piece]:
    header = pb.TensorProto(dtype=write_dtype(tensor.dtype), tensor_shape=write_shape(tensor.shape))
    proto = [header.SerializeToString(), *wire.enclosed(pb.TensorProto.TENSOR_CONTENT_FIELD_NUMBER, [tensor])]
    entry = [wire.text(1, "value"), *wire.enclosed(2, wire.enclosed(pb.AttrValue.TENSOR_FIELD_NUMBER, proto))]
    fields = _constant(name, tensor).SerializeToString(deterministic=True)
    return wire.enclosed(pb.GraphDef.NODE_FIELD_NUMBER, [fields, *wire.enclosed(pb.NodeDef.ATTR_FIELD_NUMBER, entry)])
