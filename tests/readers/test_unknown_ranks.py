"""A scalar and a tensor of unknown rank both have an empty shape in a .tflite file, yet each comes back as itself."""

import flatbuffers
import numpy as np
import pytest
import tensorflow as tf

import tflower
from tests.exports.comparing import saved
from tests.oracle import assert_matches
from tests.tflite.files import File


def exported(folder, shape):
    function = tf.function(lambda x: {"y": tf.nn.relu(-x)}).get_concrete_function(tf.TensorSpec(shape, name="x"))
    return saved(folder, tf.Module(), serving_default=function), function


def by_tensorflow(source, path):
    path.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(source)).convert())


@pytest.mark.parametrize("shape", [None, ()])
@pytest.mark.parametrize(
    ("convert", "suffix"),
    [(tflower.convert, "tflite"), (tflower.convert, "pb"), (tflower.convert, "mlir"), (by_tensorflow, "tflite")],
)
def test_round_trip(convert, suffix, shape, tmp_path):
    source, function = exported(tmp_path, shape)
    convert(source, path := tmp_path / f"model.{suffix}")
    for engine in ("numpy", "litert"):
        signature = tflower.load(path, engine=engine).signature()
        assert signature.inputs["x"].sizes == signature.outputs["y"].sizes == shape
        x = np.full((2, 3) if shape is None else shape, -2, "f")
        assert_matches(signature.run({"x": x})["y"], function(tf.constant(x))["y"].numpy())


@pytest.mark.parametrize("record", [b"2.9.10", b"", b"damaged"])
def test_a_scalar_in_a_file_from_before_ranks_were_marked(record, tmp_path):
    by_tensorflow(exported(tmp_path, ())[0], path := tmp_path / "model.tflite")
    model = File(path).model
    for tensor in model.subgraphs[0].tensors:
        tensor.hasRank = False
    buffer = next(model.buffers[each.buffer] for each in model.metadata if each.name == b"CONVERSION_METADATA")
    is_release = record[:1].isdigit()
    buffer.data = list(bytes(buffer.data).replace(tf.__version__.encode(), record) if is_release else record)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    assert tflower.load(path).signature().inputs["x"].sizes == ()
