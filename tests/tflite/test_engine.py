import flatbuffers
import numpy as np
import pytest

from tests.ops.table import noise
from tests.programs import module_of
from tests.tflite.files import converted, written
from tflower.dialects import tf, tfl
from tflower.engines.litert import open_file
from tflower.errors import TflowerError
from tflower.ir import Builder, PartialShape, Type, const, dtypes
from tflower.ir.dtypes import QuantizedType


def test_shapes_change_from_call_to_call_without_log_noise(tmp_path, capfd):
    engine = open_file(converted(module_of(lambda x: x * x, [None, 2]), tmp_path).path)
    for rows in (3, 0, 1, 1, 40):
        np.testing.assert_array_equal(
            engine.run("main", {"in0": noise(rows, 2)})["out0"], noise(rows, 2) ** 2, strict=True
        )
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("words", [b"\0a\0", b"", [], [[b"", b"\xff\0"]]])
def test_strings_come_back_whole(words, tmp_path):
    words = np.array(words, object)
    file = converted(module_of(lambda x: tf.ExpandDims(x, 0), words.shape, dtype=dtypes.string), tmp_path)
    np.testing.assert_array_equal(file.run(words)[0], words[None], strict=True)


def test_bfloat16_goes_in_and_out(tmp_path):
    x = np.array([1.5, -3], dtypes.bfloat16.numpy)
    file = converted(module_of(lambda x: x + x, [2], dtype=dtypes.bfloat16), tmp_path)
    np.testing.assert_array_equal(file.run(x)[0], x + x, strict=True)


def test_a_file_without_signatures(tmp_path):
    file = converted(module_of(lambda a, b: a - b, [1], [1]), tmp_path)
    file.model.signatureDefs = None
    builder = flatbuffers.Builder()
    builder.Finish(file.model.Pack(builder), b"TFL3")
    (tmp_path / "bare.tflite").write_bytes(builder.Output())
    feed = {"in0": np.float32([5]), "in1": np.float32([3])}
    assert open_file(str(tmp_path / "bare.tflite")).run("serving_default", feed) == {"out0": 2}


def test_trace_gives_quantized_tensors_as_floats(tmp_path):
    def build(x):
        coarse = tfl.quantize(x, types=[Type(QuantizedType(dtypes.int8, 0.5, 3), x.shape)])
        coarse.name = "coarse"
        return tfl.dequantize(coarse, types=[x.type])

    engine = open_file(written(module_of(build, [2]), tmp_path).path)
    assert engine.trace("main", {"in0": np.float32([1.1, -2.4])})["coarse"].tolist() == [1, -2.5]


def test_a_failed_run_is_reported_and_the_next_one_works(tmp_path):
    engine = open_file(
        converted(module_of(lambda i: tf.GatherV2([4, 5], i, 0), [1], dtype=dtypes.int32), tmp_path).path
    )
    with pytest.raises(TflowerError, match=r"LiteRT cannot run.*out of bounds"):
        engine.run("main", {"in0": np.int32([2])})
    assert engine.run("main", {"in0": np.int32([1])})["out0"] == 5


@pytest.mark.parametrize("kept", [0, 6, 200])
def test_a_truncated_file(kept, tmp_path):
    (tmp_path / "cut.tflite").write_bytes(converted(module_of(tf.Tanh, [1]), tmp_path).data[:kept])
    with pytest.raises(TflowerError, match=r"cut\.tflite"):
        open_file(str(tmp_path / "cut.tflite"))


def counter(build, *shapes, dtype=dtypes.float32):
    """A module of `build(handle, *inputs)`, where `handle` is a variable that starts at 0."""

    def handle():
        return tf.VarHandleOp(dtype=dtypes.float32, shape=PartialShape(()), shared_name="total")

    module = module_of(lambda *inputs: build(handle(), *inputs), *shapes, dtype=dtype)
    initializer = module.add_initializer()
    with Builder(initializer.body):
        tf.AssignVariableOp(handle(), const(0.0))
    initializer.finish([])
    return module


def test_trace_leaves_out_handles(tmp_path):
    def build(total, x):
        total.name = "handle"
        new = tf.ReadVariableOp(total, dtype=dtypes.float32) + x
        new.name = "new"
        tf.AssignVariableOp(total, new)
        return -new

    traced = open_file(converted(counter(build, []), tmp_path).path).trace("main", {"in0": np.array(2, "f")})
    assert traced["new"] == 2 and all(array.dtype == np.float32 for array in traced.values())
