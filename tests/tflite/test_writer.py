import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.ops.table import noise
from tests.programs import module_of, weights
from tests.tflite.files import converted, written
from tflower.dialects import tf, tfl
from tflower.errors import InvalidModel, TflowerError
from tflower.ir import ArrayTensor, Builder, FileTensor, Function, Type, const, dtypes
from tflower.ir.dtypes import QuantizedType, float32, int4, int8
from tflower.targets.tflite import buffers


def dense(x, matrix, **attributes):
    result = Type(float32, [x.shape[0], matrix.shape[0]])
    return tfl.fully_connected(x, matrix, tfl.no_value(), types=[result], **attributes)


def test_signature_keeps_names_order_and_dynamic_dimensions(tmp_path):
    module = module_of(lambda a, b: [(total := a + b), b, total, const([b"x", b""])], [None, 2], [2])
    module.signatures["main"].export("main", ["zebra", "ant"], ["sum", "same", "again", "words"])
    file = converted(module, tmp_path)
    (signature,), graph = file.model.signatureDefs, file.graph()
    assert [entry.name for entry in signature.inputs] == [b"zebra", b"ant"]
    assert [entry.tensorIndex for entry in signature.outputs] == list(graph.outputs)
    first = graph.tensors[graph.inputs[0]]
    assert (first.name, list(first.shape), list(first.shapeSignature)) == (b"zebra", [1, 2], [-1, 2])
    a, b = noise(3, 2), noise(2)
    assert [r.tolist() for r in file.run(a, b)] == [(a + b).tolist(), b.tolist(), (a + b).tolist(), [b"x", b""]]


def test_unranked_input(tmp_path):
    file = converted(module_of(lambda x: tf.Sum(tf.SelectV2(x > 0, x, 0), -1), None), tmp_path)
    assert not file.graph().tensors[0].hasRank
    for x in (noise(2, 3, 4), noise(1, 1)):
        np.testing.assert_allclose(file.run(x)[0], np.maximum(x, 0).sum(-1), 1e-6, strict=True)


def test_tensor_names_are_unique(tmp_path):
    def build(x):
        for _ in range(3):
            x = tfl.neg(x, types=[x.type])
            x.name = "layer"
        return x

    names = [tensor.name for tensor in written(module_of(build, [1]), tmp_path).graph().tensors]
    assert sorted(names) == [b"in0", b"layer", b"layer#1", b"out0"]


def test_weights_are_inline_aligned_and_stored_once(tmp_path):
    large = ArrayTensor(noise(100, 63))
    module = module_of(lambda x: dense(x, const(large)) + weights(100), [1, 63])
    second = module.add(Function("second", [Type(float32, [2, 63])]))
    with Builder(second.body):
        second.finish([dense(second.body.arguments[0], const(large)) * const(noise(100).copy())])
    second.export("serving_default", ["x"], ["y"])
    file = converted(module, tmp_path)
    assert file.graph(0).name == b"serving_default"
    for data in (large.array().tobytes(), noise(100).tobytes()):
        assert file.data.count(data) == 1
        assert file.data.index(data) % 16 == 0
        assert data in [bytes(buffer.data) for buffer in file.model.buffers if buffer.data is not None]
    expected = noise(2, 63) @ large.array().T * noise(100)
    np.testing.assert_allclose(file.run(noise(2, 63), signature="serving_default")[0], expected, atol=1e-4)


def test_weights_past_the_limit_are_external(tmp_path, monkeypatch):
    monkeypatch.setattr(buffers, "LARGEST_FLATBUFFER", 200_000)
    file = written(module_of(lambda x: dense(dense(x, weights(301, 200)), weights(99, 301)), [1, 200]), tmp_path)
    assert sorted(buffer.size for buffer in file.model.buffers if buffer.offset) == [99 * 301 * 4, 301 * 200 * 4]
    expected = noise(1, 200) @ noise(301, 200).T @ noise(99, 301).T
    np.testing.assert_allclose(file.run(noise(1, 200))[0], expected, atol=0.01)


@pytest.mark.parametrize("broken", range(3))
def test_a_bad_weight_is_reported_from_any_thread(broken, tmp_path):
    (tmp_path / "weights").write_bytes(bytes(3 * 40_000))

    def build(x):
        for index in range(3):
            offset = 10**6 if index == broken else index * 40_000
            x = dense(x, const(FileTensor(float32, [100, 100], str(tmp_path / "weights"), offset, f"w{index}")))
        return x

    with pytest.raises(InvalidModel, match=f"w{broken}"):
        written(module_of(build, [1, 100]), tmp_path)


@pytest.mark.parametrize(
    ("dtype", "version"),
    [
        (QuantizedType(int8, 0.25), 3),
        (QuantizedType(int8, np.arange(1, 7) / 8, axis=0), 12),
        (QuantizedType(int4, np.arange(1, 7) / 8, axis=0), 12),
        (QuantizedType(int4, np.arange(1, 13).reshape(6, 2) / 8, block_size=32), 12),
    ],
)
def test_quantized_weights(dtype, version, tmp_path):
    stored, x = noise(6, 64, low=-7, high=8, dtype="int8"), noise(2, 64)
    file = written(module_of(lambda x: dense(x, const(ArrayTensor(stored, dtype))), [2, 64]), tmp_path)
    scales = dtype.scale.repeat(32, 1) if dtype.block_size else dtype.scale[:, None]
    expected = x @ (stored * scales).T
    np.testing.assert_allclose(file.run(x)[0], expected, atol=0.02 * abs(expected).max())
    assert file.versions["fully_connected"] == version


def test_an_odd_number_of_nibbles(tmp_path):
    tensor = ArrayTensor(np.array([-8, 7, -1], np.int8), QuantizedType(int4, 0.5))
    file = written(module_of(lambda: tfl.dequantize(const(tensor), types=[Type(float32, [3])])), tmp_path)
    assert file.run(fast_kernels=False)[0].tolist() == [-4, 3.5, -0.5]


@pytest.mark.parametrize(
    ("build", "dtype", "versions", "runtime"),
    [
        (lambda x: x + x, float32, {"add": 1}, "1.5.0"),
        (lambda x: x + x, dtypes.int64, {"add": 4}, "2.6.0"),
        (lambda x: tf.Transpose(x, [3, 2, 1, 0]), dtypes.bool_, {"transpose": 3}, "1.15.0"),
        (lambda x: x @ weights(4, 2), float32, {"fully_connected": 5}, "2.0.0"),
        (lambda x: tf.BroadcastTo(x, [2, 1, 2, 3, 4]), float32, {"broadcast_to": 2}, "2.5.0"),
        (
            lambda x: tf.Conv2D(x, weights(1, 1, 2, 6), strides=[1] * 4, padding="SAME"),
            float32, {"conv_2d": 6}, "2.9.0",
        ),
    ],
)  # fmt: skip
def test_lowest_versions(build, dtype, versions, runtime, tmp_path):
    file = converted(module_of(build, [1, 2, 3, 4], dtype=dtype), tmp_path)
    assert file.versions == versions
    assert file.metadata["min_runtime_version"] == runtime.encode().ljust(16, b"\0")


def test_metadata_and_wide_operator_codes(tmp_path):
    module = module_of(tf.Gelu, [2])
    module.attributes[tfl.METADATA] = {"labels": b"cat\ndog"}
    file = converted(module, tmp_path)
    assert file.metadata["labels"] == b"cat\ndog"
    (code,) = file.model.operatorCodes
    assert (code.deprecatedBuiltinCode, code.builtinCode) == (127, schema.BuiltinOperator.GELU)


def test_a_dimension_past_32_bits(tmp_path):
    with pytest.raises(TflowerError, match="too large for TFLite"):
        converted(module_of(tf.Tanh, [2**31]), tmp_path)
