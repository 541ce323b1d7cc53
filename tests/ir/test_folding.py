import google_crc32c
import numpy as np
import pytest

from tests.ops.table import noise
from tests.programs import evaluate, module_of, op_names, weights
from tflower import InvalidModel, pipeline
from tflower.dialects import tf
from tflower.ir import ArrayTensor, Builder, FileTensor, Rules, const, dtypes, rewrite
from tflower.options import ConvertOptions


def stored(folder, array):
    path = folder / "weights"
    path.write_bytes(b"head" + array.tobytes())
    return FileTensor(dtypes.float32, array.shape, str(path), 4, "kernel", google_crc32c.value(array.tobytes()))


def test_folding_weights_does_not_read_them(tmp_path):
    array = np.arange(700 * 500, dtype="float32").reshape(700, 500)
    tensor = stored(tmp_path, array)
    (tmp_path / "weights").rename(tmp_path / "away")
    module = module_of(lambda: tf.Transpose(const(tensor) * 2, [1, 0]))
    pipeline.optimize(module)
    assert op_names(module) == []
    (tmp_path / "away").rename(tmp_path / "weights")
    blocks = module.signatures["main"].body.results[0].tensor.blocks()
    assert b"".join(block.tobytes() for block in blocks) == (array * 2).T.tobytes()


@pytest.mark.parametrize(
    ("damage", "message"), [(lambda b: b[:-1], "truncated"), (lambda b: b[:-1] + b"!", "checksum")]
)
def test_damaged_weights_are_named(tmp_path, damage, message):
    whole = stored(tmp_path, np.ones(100, "float32"))
    (tmp_path / "weights").write_bytes(damage((tmp_path / "weights").read_bytes()))
    tensor = FileTensor(whole.dtype, whole.shape, whole.path, whole.offset, whole.name, whole.crc32c)
    with pytest.raises(InvalidModel, match=f"(?=.*{message}).*'kernel'"):
        tensor.array()


def test_folding_never_inflates():
    module = module_of(lambda: tf.Fill([1000, 1000], const(1.0)))
    pipeline.optimize(module)
    assert op_names(module) == ["BroadcastTo"]


def test_a_long_chain_of_pending_steps_does_not_recurse():
    def chain():
        value = weights(100)
        for _ in range(3000):
            value = tf.Maximum(value, value)
        return value

    module = module_of(chain)
    rewrite(module, Rules())
    assert op_names(module) == []
    np.testing.assert_array_equal(evaluate(module)[0], evaluate(module_of(lambda: weights(100)))[0])


def test_the_driver_refuses_a_replacement_of_another_type():
    rules = Rules()
    rules.on(tf.Neg)(lambda x: x[0])
    with pytest.raises(InvalidModel, match="rank"):
        rewrite(module_of(lambda x: -x, (2, 3)), rules)


def test_tied_weights_stay_one_tensor(tmp_path):
    tensor = stored(tmp_path, np.ones((30, 20), "float32"))

    def there_and_back():
        turned = tf.Transpose(tf.Reshape(tf.Pack([const(tensor)]), [30, 20]), [1, 0])
        return tf.Transpose(turned, [1, 0])

    module = module_of(there_and_back)
    pipeline.optimize(module)
    assert module.signatures["main"].body.results[0].tensor == tensor


@pytest.mark.parametrize("dtype", ["float32", "int8", "float64"])
@pytest.mark.parametrize("shape", [(3, 3, 37, 50), (1, 2, 1024, 300), (5, 1, 4, 4096)])
@pytest.mark.parametrize("axes", [(3, 0, 1, 2), (2, 0, 1, 3), (0, 1, 3, 2)])
def test_blocks_of_a_transpose(dtype, shape, axes):
    array = noise(*shape, low=-99, high=99, dtype=dtype).transpose(axes)
    assert b"".join(block.tobytes() for block in ArrayTensor(array).blocks()) == array.tobytes()


def test_what_a_type_rule_refused_is_still_refused_when_lowering():
    def build(x):
        Builder.current().lenient = True
        return tf.Cast(x, DstT=dtypes.float16, Truncate=True)

    (problem,) = pipeline.lower(module_of(build, (2,)), ConvertOptions())
    assert "Truncate" in problem.reason


@pytest.mark.parametrize("value", [{"a": 1}, [None], ["a", 1]])
def test_a_constant_holds_only_numbers_or_strings(value):
    with pytest.raises(InvalidModel, match="numbers or strings"):
        module_of(lambda: const(value))
