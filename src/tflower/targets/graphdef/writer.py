"""A graph as a file. Its weights are streamed from where they lie."""

from __future__ import annotations

import numpy as np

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
_ESCAPED_AT_ONCE = 1 << 20  # bytes


def write_binary(graph: Graph, path: str) -> None:
    pieces: list[wire.Piece] = [_message(graph).SerializeToString(deterministic=True)]
    for tensor, name in graph.weights.items():
        pieces += _streamed_constant(name, tensor)
    _check_size(wire.size_of(pieces))
    write_pieces(path, pieces)


def write_text(graph: Graph, path: str) -> None:
    from google.protobuf import text_encoding, text_format

    _check_size(wire.size_of(graph.weights))
    escapes = np.array([text_encoding.CEscape(bytes([byte]), as_utf8=False) for byte in range(256)], "S4")
    with open(path, "wb") as file:
        for tensor, name in graph.weights.items():
            outline = pb.GraphDef(node=[_constant(name, tensor)])
            outline.node[0].attr["value"].tensor.CopyFrom(_header(tensor, content=b"\0"))
            before, after = text_format.MessageToBytes(outline, as_utf8=False).split(escapes[0])
            file.write(before)
            for block in tensor.blocks():
                data = block.reshape(-1).view(np.uint8)
                for start in range(0, data.size, _ESCAPED_AT_ONCE):
                    file.write(escapes[data[start : start + _ESCAPED_AT_ONCE]].tobytes().translate(None, b"\0"))
            file.write(after)
        file.write(text_format.MessageToBytes(_message(graph), as_utf8=False))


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


def _header(tensor: Tensor, content: bytes = b"") -> pb.TensorProto:
    return pb.TensorProto(
        dtype=write_dtype(tensor.dtype), tensor_shape=write_shape(tensor.shape), tensor_content=content
    )


def _streamed_constant(name: str, tensor: Tensor) -> list[wire.Piece]:
    proto = [_header(tensor).SerializeToString(), *wire.enclosed(pb.TensorProto.TENSOR_CONTENT_FIELD_NUMBER, [tensor])]
    entry = [wire.text(1, "value"), *wire.enclosed(2, wire.enclosed(pb.AttrValue.TENSOR_FIELD_NUMBER, proto))]
    fields = _constant(name, tensor).SerializeToString(deterministic=True)
    return wire.enclosed(pb.GraphDef.NODE_FIELD_NUMBER, [fields, *wire.enclosed(pb.NodeDef.ATTR_FIELD_NUMBER, entry)])
