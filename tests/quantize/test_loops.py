"""Loops, branches, variables and several signatures."""

import numpy as np
import pytest
import tensorflow as tf

import tflower
from tests.quantize.small_models import Quantized, normal

W, U = normal(32, 64, scale=0.2), normal(64, 64, scale=0.04)


def saved(folder, root, **functions):
    tf.saved_model.save(root, folder / "saved", {key: f.get_concrete_function() for key, f in functions.items()})
    return tflower.load(folder / "saved").module


def traced(*shapes):
    return tf.function(input_signature=[tf.TensorSpec(shape, name=f"in{n}") for n, shape in enumerate(shapes)])


def feeds(shape, seeds):
    return [[normal(*shape, seed=seed)] for seed in seeds]


@pytest.fixture(scope="module")
def recurrent(tmp_path_factory):
    @traced([None, 2, 32])
    def main(x):
        return tf.scan(lambda h, step: tf.tanh(step @ W + h @ U) * 3, x, tf.zeros([2, 64]))

    return saved(tmp_path_factory.mktemp("recurrent"), tf.Module(), main=main)


@pytest.mark.parametrize(
    ("mode", "integer_only", "inner"),
    [("dynamic", False, "float32"), ("int8", False, "float32"), ("int8", True, "int8"), ("int16x8", True, "int16")],
)
def test_recurrent(tmp_path, recurrent, mode, integer_only, inner):
    options = {"calibration": feeds((40, 2, 32), range(8)), "integer_only": integer_only}
    done = Quantized(recurrent, tmp_path, mode, **options)
    assert done.ops["WHILE"]
    assert done.operand_types("FULLY_CONNECTED")[-1][:2] == [inner, "int8"]
    assert ("float32" in done.types) != integer_only
    assert done.error(feeds((100, 2, 32), range(8, 12))) < 0.1


def test_arithmetic_on_sizes_stays_exact(tmp_path):
    @traced([None, 32])
    def main(x):
        return (x @ W)[: tf.cast(tf.cast(tf.shape(x)[0], tf.float32) * 0.5, tf.int32)]

    done = Quantized(saved(tmp_path, tf.Module(), main=main), tmp_path, "int16x8", calibration=feeds((8, 32), range(8)))
    assert done.error(feeds((50, 32), [9])) < 0.05


def test_branches_and_tests_on_floats(tmp_path):
    @traced([2, 64])
    def main(x):
        x = tf.cond(x[0, 0] > 0, lambda: tf.nn.relu(x @ U) * 4, lambda: tf.tanh(x))
        return tf.while_loop(lambda y: tf.reduce_max(y) < 50, lambda y: [y * 100], [x])[0]

    source, given = saved(tmp_path, tf.Module(), main=main), feeds((2, 64), range(16))
    done = Quantized(source, tmp_path, "int16x8", calibration=given, integer_only=True)
    assert done.ops["IF"] and done.ops["WHILE"] and "float32" not in done.types
    assert done.error(given) < 0.03
    with pytest.raises(tflower.TflowerError, match="samples that reach it"):
        Quantized(source, tmp_path, "int8", calibration=[[np.abs(x)] for (x,) in given], integer_only=True)


@pytest.mark.parametrize("integer_only", [False, True])
def test_state_is_kept_from_call_to_call(tmp_path, integer_only):
    root = tf.Module()
    root.window = tf.Variable(np.full((3, 64), 0.5, np.float32))

    @traced([1, 32])
    def main(x):
        before = root.window.read_value()
        root.window.assign(tf.concat([before[1:], x @ W], 0))
        return before @ U

    source = saved(tmp_path, root, main=main)
    done = Quantized(source, tmp_path, "int8", calibration=feeds((1, 32), range(100)), integer_only=integer_only)
    assert done.ops["ASSIGN_VARIABLE"] and ("float32" in done.types) != integer_only
    assert done.error(feeds((1, 32), range(100, 108))) < 0.04


def test_a_signature_without_samples_keeps_float_activations(tmp_path):
    main, other = traced([2, 32])(lambda x: x @ W), traced([2, 64])(lambda x: x @ U)
    source = saved(tmp_path, tf.Module(), main=main, other=other)
    done = Quantized(source, tmp_path, "int8", calibration=feeds((2, 32), range(8)))
    assert [types[:2] for types in done.operand_types("FULLY_CONNECTED")] == [["int8", "int8"], ["float32", "int8"]]
    assert "No sample fits 'other'" in done.notes


def test_a_signature_without_samples_has_its_weights_bounded(tmp_path):
    main, other = traced([2, 32])(lambda x: x @ W), traced([2, 64])(lambda x: x @ U)
    source = saved(tmp_path, tf.Module(), main=main, other=other)
    done = Quantized(source, tmp_path, "int4", calibration=feeds((2, 32), range(8)), max_error=0.03)
    assert "int4" not in done.types


@pytest.mark.parametrize(("step", "is_held"), [(0.01, True), (1e-5, False)])
def test_a_loop_that_rounding_keeps_from_ending(tmp_path, step, is_held):
    @traced([2])
    def main(x):
        return tf.while_loop(lambda y: y[0] < 1, lambda y: [y + step], [x])[0]

    source, given = saved(tmp_path, tf.Module(), main=main), [[np.float32([1 - 20.5 * step, 50])]]
    if is_held:
        assert Quantized(source, tmp_path, "int8", calibration=given, integer_only=True).error(given) < 0.01
    else:
        with pytest.raises(tflower.TflowerError, match="keeps a loop in it from ending"):
            Quantized(source, tmp_path, "int8", calibration=given, integer_only=True)
