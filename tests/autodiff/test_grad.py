"""`tflower.grad` on what the op table does not cover."""

import numpy as np
import pytest

import tflower
from tests.ops.table import noise
from tests.oracle import assert_matches
from tests.programs import module_of
from tflower.dialects import tf
from tflower.ir import PartialShape, dtypes


def grad(build, *shapes, **how):
    return tflower.grad(tflower.Model(module_of(build, *shapes)), **how).signature()


def test_chosen_outputs_and_inputs_with_a_vector():
    gradient = grad(lambda x, y: [x * y, x + y], (3,), (3,), of="out0", wrt="in1", weighted=True)
    x, y, vector = (noise(3, seed=seed) for seed in range(3))
    assert list(gradient.inputs) == ["in0", "in1", "d_out0"] and list(gradient.outputs) == ["d_in1"]
    assert_matches(gradient(x, y, vector)["d_in1"], x * vector)


@pytest.mark.parametrize(("left", "right"), [(1, 4), (4, 1), (4, 4), (0, 0)])
def test_sizes_that_only_broadcast_at_run_time(left, right):
    found = grad(lambda x, y: x + y, (None, 2), (None, 2))(noise(left, 2), noise(right, 2))
    assert_matches(found["d_in0"], np.full((left, 2), 4 if left < right else 1, "f"))
    assert_matches(found["d_in1"], np.full((right, 2), 4 if right < left else 1, "f"))


def test_stop_gradient_outlasts_the_optimiser():
    gradient = grad(lambda x: x + tf.StopGradient(tf.Round(x) - x), (3,))
    assert_matches(gradient(noise(3))["d_in0"], np.ones(3, "f"))


def test_a_gradient_has_a_gradient():
    first = tflower.grad(tflower.Model(module_of(lambda x: tf.Tanh(x), (3,))))
    x = noise(3)
    assert_matches(tflower.grad(first).signature()(x)["d_in0"], -2 * np.tanh(x) / np.cosh(x) ** 2)


def test_a_loop_that_runs_until_a_value_is_reached():
    gradient = grad(lambda x, y: tf.while_loop(lambda z: z < 100, lambda z: [z * y], [x]), (), ())
    assert [each.item() for each in gradient(2.0, 3.0).values()] == [3**4, 2 * 4 * 3**3]
    assert [each.item() for each in gradient(200.0, 3.0).values()] == [1, 0]


def test_the_spectrum_of_silence_has_no_slope():
    gradient = grad(lambda x: abs(tf.RFFT(x, [8])), (2, 8))
    assert_matches(gradient(np.zeros((2, 8), "f"))["d_in0"], np.zeros((2, 8), "f"))


def test_all_that_has_no_gradient_is_reported():
    def build(x):
        def noisy():
            return x * tf.RandomUniform([3], dtype=dtypes.float32)

        return tf.PreventGradient(x) + tf.cond(x[0] > 0, noisy, lambda: x)[0]

    with pytest.raises(tflower.UnsupportedModel) as refusal:
        grad(build, (3,))
    assert "PreventGradient" in str(refusal.value) and "random" in str(refusal.value)


def test_names_are_checked():
    with pytest.raises(tflower.UsageError, match="float inputs: in0"):
        grad(tf.Tanh, (3,), wrt="x")


def test_stop_gradient_holds_in_a_second_gradient():
    first = tflower.grad(tflower.Model(module_of(lambda x: x * tf.StopGradient(x), (3,))))
    assert_matches(tflower.grad(first).signature()(noise(3))["d_in0"], np.zeros(3, "f"))


def test_no_gradient_passes_through_a_variable():
    def build(x):
        variable = tf.VarHandleOp(dtype=x.dtype, shape=PartialShape((3,)), shared_name="v")
        tf.AssignVariableOp(variable, x)
        return x * tf.ReadVariableOp(variable, dtype=x.dtype)

    assert_matches(grad(build, (3,))(noise(3))["d_in0"], noise(3))
