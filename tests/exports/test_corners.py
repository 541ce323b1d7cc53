"""Corners in which both ONNX Runtime and XLA could part from TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

from tests.exports.comparing import check
from tests.ops.table import noise

pytestmark = pytest.mark.parametrize("target", ["onnx", "stablehlo"])

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_an_extreme_keeps_a_nan(target, dtype, tmp_path):
    rows = np.array([[NAN, 1, 2], [1, NAN, 0], [1, 2, NAN], [-INF] * 3, [INF, 1, -INF], [-6e4] * 3, [0, -1, 2]], dtype)
    reductions = (tf.reduce_max, tf.reduce_min)
    check(target, tmp_path, lambda x: [reduce(x, axis) for reduce in reductions for axis in (0, 1, None)], rows)


@pytest.mark.parametrize("dtype", ["int8", "int16", "uint16", "uint32", "uint64", "float64"])
def test_the_extremes_of_nothing(target, dtype, tmp_path):
    nothing = np.zeros((0, 3), dtype)
    check(target, tmp_path, lambda x: [tf.reduce_max(x, 0), tf.reduce_min(x, 0)], nothing, shapes=[[None, 3]])


def test_an_open_size_beside_a_zero(target, tmp_path):
    def build(x):
        return [tf.reshape(x, [tf.shape(x)[0], -1]), tf.reshape(x, [-1, 1, tf.shape(x)[0]]), tf.reshape(x, [-1, 2])]

    check(target, tmp_path, build, noise(0, 3, 4), shapes=[[None, None, 4]], others=[[noise(2, 3, 4)]])


@pytest.mark.parametrize("huge", [np.int32(2**31 - 1), np.int64(2**40), np.int64(-(2**40))])
def test_bounds_and_steps_far_beyond_any_size(target, huge, tmp_path):
    def build(x, fed):
        return [
            cut for far in (fed, tf.constant(huge)) for cut in (x[far:], x[:far], x[far::-1], x[::far], x[1:far:far])
        ]

    check(target, tmp_path, build, noise(5, 2), huge, shapes=[[None, 2], []])


def test_a_mean_of_uint64_past_the_sign_bit(target, tmp_path):
    check(target, tmp_path, lambda x: tf.reduce_mean(x, 1), np.uint64([[2**63, 2**63 - 4], [1, 4]]))


def test_the_integer_mean_of_nothing(target, tmp_path):
    check(target, tmp_path, lambda x: tf.reduce_mean(x, 1), np.zeros((3, 0), "int32"), shapes=[[3, None]])


@pytest.mark.parametrize("shape", [(0, 4, 4, 2), (1, 4, 4, 0), (1, 0, 4, 2)])
def test_pools_of_nothing(target, shape, tmp_path):
    check(
        target,
        tmp_path,
        lambda x: [pool(x, 2, 2, "SAME") for pool in (tf.nn.max_pool2d, tf.nn.avg_pool2d)],
        noise(*shape),
    )


def test_the_top_none(target, tmp_path):
    check(target, tmp_path, lambda x: tf.math.top_k(x, 0), noise(2, 3), shapes=[[None, 3]])


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_integer_convolutions(target, padding, tmp_path):
    def build(x):
        filter = noise(3, 2, 4, 6, low=-9, high=9, dtype="int32")
        return [tf.nn.conv2d(x, filter, 2, padding), tf.nn.conv2d(x, filter, 1, padding, dilations=2)]

    check(target, tmp_path, build, noise(2, 7, 6, 4, low=-9, high=9, dtype="int32"), shapes=[[None, None, None, 4]])


def test_a_loop_that_grows_a_tensor_whose_size_alone_is_used(target, tmp_path):
    def build(x, steps):
        invariants = [tf.TensorShape([]), tf.TensorShape([None])]
        _, grown = tf.while_loop(lambda i, _: i < steps, lambda i, y: [i + 1, tf.concat([y, x], 0)], [0, x], invariants)
        return tf.shape(grown)

    check(target, tmp_path, build, noise(2), np.int32(3), others=[[noise(2), np.int32(0)]])
