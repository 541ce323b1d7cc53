"""Each rule fires on one program, leaves a near miss alone, and changes the values of neither."""

import math
from importlib import import_module

import numpy as np
import pytest

from tests.oracle import assert_matches
from tests.programs import evaluate, module_of, op_names, weights
from tflower import pipeline
from tflower.dialects import tf
from tflower.ir import Rules, const, dtypes

PASSES = [
    "activations",
    "affine",
    "arithmetic",
    "canonicalize",
    "convolutions",
    "layout",
    "matmuls",
    "normalization",
    "reshapes",
]
ROW, GRID, IMAGE = (None, 4), (None, 3, 4), (None, 6, 6, 4)


def conv(x, filter=None, padding="SAME", stride=1):
    filter = weights(3, 3, 4, 4) if filter is None else filter
    return tf.Conv2D(x, filter, strides=[1, stride, stride, 1], padding=padding)


def first(x):
    return tf.Transpose(x, [0, 3, 1, 2])


def last(x):
    return tf.Transpose(x, [0, 2, 3, 1])


def moments(x, axis=-1):
    mean = tf.Mean(x, -1, keep_dims=True)
    return mean, tf.Mean(tf.SquaredDifference(x, mean), axis, keep_dims=True)


def layer_norm(x, axis=-1):
    mean, variance = moments(x, axis)
    scale = tf.Rsqrt(variance + 1e-3) * weights(4, seed=1)
    return x * scale + (weights(4, seed=2) - mean * scale)


def plain_norm(x, axis=-1):
    mean, variance = moments(x, axis)
    return (x - mean) / tf.Sqrt(variance + 1e-3)


def scaled_norm(x, axis=-1):
    mean, variance = moments(x, axis)
    return (x - mean) * (tf.Rsqrt(variance + 1e-3) * weights(4))


def atrous(x, crop=0):
    batched = tf.SpaceToBatchND(x, [2, 2], [[2, 2], [2, 2]])
    return tf.BatchToSpaceND(conv(batched, padding="VALID"), [2, 2], [[0, crop], [0, 0]])


def tensordot(x, width=4):
    return tf.Reshape(tf.Reshape(x, [-1, width]) @ weights(width, width) + weights(width), [-1, 3, 4])


def attention(x, weight):
    return (tf.Transpose(tf.Reshape(x @ weight, [-1, 2, 2]), [1, 0, 2]) @ tf.Reshape(x, [2, 2, -1])) / 3.0


def shared(x, second_scale):
    filter = weights(3, 3, 4, 4)
    return conv(x, filter) * weights(4), conv(tf.Tanh(x), filter) * weights(4, seed=second_scale)


def tanh_gelu(x, cubic):
    return 0.5 * x * (1 + tf.Tanh(0.7978845608 * (x + cubic * x**3)))


def wide(x):
    return tf.cast(tf.cast(x, dtypes.int32), dtypes.float64)


def axis_of(x):
    return tf.cast(x[0, 0] > 0, dtypes.int32)


# rule: (input shape, a program that it rewrites, the ops that are left unless they are many, a near miss)
RULES = {
    "rectifier": (ROW, lambda x: tf.Maximum(tf.Minimum(x * 4, 6), 0), "Mul Relu6", lambda x: tf.Maximum(x, 0.1)),
    "rectifier/leaky": (ROW, lambda x: tf.Maximum(x * 0.1, x), "LeakyRelu", lambda x: tf.Maximum(x * 1.5, x)),
    "capped_rectifier": (ROW, lambda x: tf.Minimum(tf.Relu(x), 6), "Relu6", lambda x: tf.Minimum(tf.Relu(x), 1)),
    "parametric_rectifier": (
        ROW,
        lambda x: tf.Relu(x) + weights(4) * tf.Relu(-x),
        "Prelu",
        lambda x: tf.Relu(x) + weights(4) * tf.Relu(-tf.Sin(x)),
    ),
    "parametric_rectifier/abs": (
        ROW,
        lambda x: tf.Relu(x) + weights(4) * (x - abs(x)) * 0.5,
        "Prelu",
        lambda x: tf.Relu(x) + weights(4) * (abs(x) - x * x),
    ),
    "parametric_rectifier/minimum": (
        ROW,
        lambda x: tf.Maximum(0.0, x) - weights(4) * tf.Minimum(0.0, x),
        "Prelu",
        lambda x: tf.Relu(x) + weights(2, 1, 4) * tf.Minimum(x, 0),
    ),
    "broadcast_last": (
        ROW,
        lambda x: (1 - tf.Tile(x[:, None], [1, 4, 1])) * 3 + x[:, :, None],
        "AddV2 Mul Reshape Reshape Sub",
        lambda x: 1 - tf.Tile(x, [1, 2]),
    ),
    "divide_integers": (
        ROW,
        lambda x: tf.cast(wide(x) / 3, x.dtype),
        "Cast Cast RealDiv",
        lambda x: tf.cast(wide(x) * 0.7, dtypes.int32),
    ),
    "keep_heap_order": (
        (None, 3),
        lambda x: tf.TopKV2(x, 2, sorted=False),
        None,
        lambda x: tf.TopKV2(x, 3, sorted=False),
    ),
    "join_along_run_time_axis": (
        ROW,
        lambda x: tf.ConcatV2([x, -x], axis_of(x)),
        None,
        lambda x: tf.ConcatV2([x, -x], 1),
    ),
    "gather_along_run_time_axis": (
        ROW,
        lambda x: tf.GatherV2(x, [1], axis_of(x)),
        None,
        lambda x: tf.GatherV2(x, [1], 1),
    ),
    "gated_unit/erf": (
        ROW,
        lambda x: x * (0.5 * (1 + tf.Erf(x / math.sqrt(2)))),
        "Gelu",
        lambda x: x * (2 + tf.Erf(x)),
    ),
    "gated_unit/erfc": (ROW, lambda x: 0.5 * x * tf.Erfc(-x * math.sqrt(0.5)), "Gelu", lambda x: x * tf.Erfc(x + 1)),
    "gated_unit/scaled": (ROW, lambda x: x * (1 + tf.Erf(x)), "Gelu Mul Mul", lambda x: x * (1 + tf.Erf(tf.Sin(x)))),
    "gated_unit/tanh": (ROW, lambda x: tanh_gelu(x, 0.044715), "Gelu", lambda x: tanh_gelu(x, 0.05)),
    "gated_unit/swish": (ROW, lambda x: x * (tf.Relu6(x + 3) / 6), "HardSwish", lambda x: x * tf.Relu6(x + 2) / 6),
    "merge_biases": (
        IMAGE,
        lambda x: conv(x) + weights(4) + weights(1, 1, 4),
        "AddV2 Convolve",
        lambda x: conv(x) + weights(4) + weights(6, 4),
    ),
    "scale_output": (
        IMAGE,
        lambda x: (conv(x) + weights(4)) * weights(4, seed=1),
        "AddV2 Convolve",
        lambda x: conv(x) * weights(6, 1),
    ),
    "scale_output/adjoint": (
        ROW,
        lambda x: tf.MatMul(x, weights(5, 4), transpose_b=True) / weights(5),
        "BatchMatMulV2",
        lambda x: [y := x @ weights(4, 4), y * 3],
    ),
    "scale_output/attention": (
        ROW,
        lambda x: attention(x, weights(4, 4)),
        "BatchMatMulV2 BatchMatMulV2 Reshape Reshape Transpose",
        lambda x: attention(x, tf.Transpose(x, [1, 0]) @ x),
    ),
    "scale_output/shared": (IMAGE, lambda x: shared(x, 0), "Convolve Convolve Tanh", lambda x: shared(x, 1)),
    "absorb_normalization_weights": (
        GRID,
        lambda x: layer_norm(x) @ weights(4, 5),
        "AddV2 BatchMatMulV2 Standardize",
        lambda x: (y := layer_norm(x)) @ weights(4, 4) + y,
    ),
    "absorb_normalization_weights/conv": (
        IMAGE,
        lambda x: conv(layer_norm(x), padding="VALID"),
        "AddV2 Convolve Standardize",
        lambda x: conv(layer_norm(x)),
    ),
    "constant_to_the_right": (ROW, lambda x: 2 + x, "AddV2", lambda x: 2 - x),
    "drop_zero": (
        ROW,
        lambda x: tf.Sin(x + np.zeros(4, "float32")),
        "Sin",
        lambda x: x + np.zeros((2, 1, 4), "float32"),
    ),
    "drop_one": (ROW, lambda x: tf.Sin(x * 1), "Sin", lambda x: 1 / x),
    "subtract_by_adding": (ROW, lambda x: x - 2, "AddV2", lambda x: x - tf.Sin(x)),
    "add_negation": (ROW, lambda x: x + -tf.Sin(x), "Sin Sub", lambda x: [y := -x, tf.Sin(x) + y]),
    "divide_by_multiplying": (ROW, lambda x: x / 4, "Mul", lambda x: tf.Floor(x / 3)),
    "merge_scales": (ROW, lambda x: x * 3 * 2, "Mul", lambda x: x * 2.0**100 * 2.0**-100),
    "drop_softmax_shift": (ROW, lambda x: tf.Softmax(x + 1e-9), "Softmax", lambda x: tf.Softmax(x + weights(4))),
    "subtract_by_adding/sole": (ROW, lambda x: tf.Sin(x - 1) - 1, "AddV2 AddV2 Sin", lambda x: 1 - x),
    "small_power": (ROW, lambda x: x**2, "Square", lambda x: abs(x) ** 2.5),
    "broadcast_implicitly": (
        ROW,
        lambda x: x + tf.Fill(tf.Shape(x), const(2.0)),
        "AddV2",
        lambda x: x[0] + tf.Fill(tf.Shape(x), const(2.0)),
    ),
    "compare_same_size": (
        ROW,
        lambda x: tf.Equal(tf.Shape(x), tf.Shape(-x)),
        "",
        lambda x: tf.Equal(tf.Shape(x), tf.Shape(x[1:])),
    ),
    "drop_identity": (ROW, lambda x: tf.Sin(tf.Identity(x)), "Sin", tf.Sin),
    "shorten_cast": (
        ROW,
        lambda x: -tf.cast(tf.cast(x, dtypes.float64), x.dtype),
        "Neg",
        lambda x: tf.cast(tf.cast(x, dtypes.float16), x.dtype),
    ),
    "select_known_side": (ROW, lambda x: tf.SelectV2(False, x, -x), "Neg", lambda x: tf.SelectV2(True, 1.0, x)),
    "drop_empty_parts": (ROW, lambda x: tf.ConcatV2([-x, x[:, :0]], 1), "Neg", lambda x: tf.ConcatV2([x, x[:, :1]], 1)),
    "undo_unpack": (
        GRID,
        lambda x: -tf.Pack(tf.Unpack(x, num=3, axis=1), axis=1),
        "Neg",
        lambda x: tf.Pack(tf.Unpack(x, num=3, axis=1)[::-1], axis=1),
    ),
    "undo_pack": (
        ROW,
        lambda x: tf.Unpack(tf.Pack([x, -x]), num=2),
        "Neg",
        lambda x: tf.Unpack(tf.Pack([x, -x]), num=4, axis=2),
    ),
    "drop_empty_padding": (ROW, lambda x: -tf.Pad(x, [[0, 0], [0, 0]]), "Neg", lambda x: tf.Pad(x, [[0, 0], [0, 1]])),
    "drop_single_tile": (ROW, lambda x: -tf.Tile(x, [1, 1]), "Neg", lambda x: tf.Tile(x, [1, 2])),
    "absorb_padding": (
        IMAGE,
        lambda x: conv(tf.Pad(x, [[0, 0], [2, 0], [1, 1], [0, 0]]), padding="VALID"),
        "Convolve",
        lambda x: conv(tf.PadV2(x, [[0, 0], [1, 1], [1, 1], [0, 0]], 1), padding="VALID"),
    ),
    "name_padding": (
        IMAGE,
        lambda x: conv(tf.Pad(x, [[0, 0], [0, 1], [0, 1], [0, 0]]), None, "VALID", 2),
        "Convolve",
        lambda x: conv(tf.Pad(x, [[0, 0], [1, 0], [1, 0], [0, 0]]), None, "VALID", 2),
    ),
    "window_that_never_fits": (
        IMAGE,
        lambda x: conv(x, weights(7, 1, 4, 2), "VALID"),
        "BroadcastTo Pack Shape StridedSlice",
        lambda x: conv(x, weights(6, 1, 4, 2), "VALID"),
    ),
    "dilate": (IMAGE, atrous, "Convolve", lambda x: atrous(x, crop=3)),
    "sink_through_elementwise": (
        IMAGE,
        lambda x: last(tf.Relu(first(x)) * weights(4, 1, 1)),
        "Mul Relu",
        lambda x: [y := tf.Transpose(x, [0, 2, 1, 3]), tf.Relu(y)],
    ),
    "sink_through_concat": (
        IMAGE,
        lambda x: last(tf.ConcatV2([first(x), first(-x)], 1)),
        "ConcatV2 Neg",
        lambda x: tf.ConcatV2([first(x), tf.Transpose(x, [0, 3, 2, 1])], 1),
    ),
    "sink_through_pad": (
        IMAGE,
        lambda x: last(tf.Pad(first(x), [[0, 0], [0, 1], [2, 0], [0, 3]])),
        "PadV2",
        lambda x: [y := tf.Transpose(x, [0, 2, 1, 3]), tf.Pad(y, [[0, 1]] * 4)],
    ),
    "unshare": (IMAGE, lambda x: last((y := first(x)) * tf.Sigmoid(y)), "Mul Sigmoid", lambda x: tf.Relu(first(x))),
    "shape_of_source": (IMAGE, lambda x: tf.Shape(first(x)), "GatherV2 Shape", lambda x: tf.Shape(x)),
    "sink_through_regrouping": (
        IMAGE,
        lambda x: tf.Transpose(tf.Reshape(first(x), [-1, 4, 36]), [0, 2, 1]),
        "Reshape",
        lambda x: tf.Reshape(first(x), [-1, 24, 6]),
    ),
    "sink_through_slice": (
        IMAGE,
        lambda x: last(tf.Slice(first(x), [0, 1, 0, 2], [-1, 2, 3, -1])),
        "Slice",
        lambda x: tf.Slice(tf.Transpose(x, [0, 2, 1, 3]), [0, 1, 0, 2], [-1, 2, 3, -1]),
    ),
    "sink_through_ranges": (IMAGE, lambda x: last(first(x)[..., 1:]), "StridedSlice", lambda x: first(x)[:, 1]),
    "sink_through_gather": (
        IMAGE,
        lambda x: last(tf.GatherV2(first(x), [2, 0], 1)),
        "GatherV2",
        lambda x: tf.GatherV2(first(x), [[2, 0]], 1),
    ),
    "sink_through_split": (
        IMAGE,
        lambda x: [last(part) for part in tf.Split(1, first(x), num_split=2)],
        "Split",
        lambda x: tf.Split(1, tf.Transpose(x, [0, 2, 1, 3]), num_split=2),
    ),
    "sink_through_reduction": (IMAGE, lambda x: tf.Mean(first(x), [2, 3]), "Mean", lambda x: tf.Mean(x, [1, 2])),
    "sink_through_standardize": (
        IMAGE,
        lambda x: last(tf.Standardize(first(x), axes=(1,), epsilon=0.1)),
        "Standardize",
        lambda x: tf.Standardize(first(x), axes=(3,), epsilon=0.1),
    ),
    "absorb_transpose": (
        GRID,
        lambda x: x @ tf.Transpose(x, [0, 2, 1]),
        "BatchMatMulV2",
        lambda x: tf.Transpose(x, [0, 2, 1]) @ x,
    ),
    "keep_leading_axes": (GRID, tensordot, "AddV2 BatchMatMulV2", lambda x: tensordot(x, width=6)),
    "centre_first": (GRID, layer_norm, "AddV2 Mul Standardize", lambda x: layer_norm(x, axis=1)),
    "standardize/gain": (GRID, scaled_norm, "Mul Standardize", lambda x: scaled_norm(x, axis=1)),
    "standardize": (GRID, plain_norm, "Standardize", lambda x: plain_norm(x, axis=1)),
    "simplify_reshape": (
        GRID,
        lambda x: tf.Reshape(x, [tf.Shape(x)[0], tf.Prod(tf.Shape(x)[1:], 0)]),
        "Reshape",
        lambda x: tf.Reshape(x, [-1, 12]),
    ),
    "unit_axes_to_reshape": (
        ROW,
        lambda x: tf.ExpandDims(x, 1),
        "Reshape",
        lambda x: tf.ExpandDims(x @ tf.Transpose(x, [1, 0]), 1),
    ),
    "single_pack_to_reshape": (ROW, lambda x: tf.Pack([x]), "Reshape", lambda x: tf.Pack([x, x])),
    "whole_to_reshape": ((None, 1, 4), lambda x: tf.Sum(x, 1), "Reshape", lambda x: tf.Sum(x, 0)),
    "whole_subscript_to_reshape": (ROW, lambda x: x[:, None], "Reshape", lambda x: x[:, None, ::-1]),
    "simplify_transpose": (
        (None, 1, 4),
        lambda x: tf.Transpose(x, [0, 2, 1]),
        "Reshape",
        lambda x: tf.Transpose(x, [2, 1, 0]),
    ),
}


def optimized(build, shape):
    module = module_of(build, shape)
    before = evaluate(module)
    pipeline.optimize(module)
    for actual, expected in zip(evaluate(module), before, strict=True):
        assert_matches(actual, expected)
    return module


@pytest.mark.parametrize("name", RULES)
def test_rule_fires(name, fired):
    shape, build, left, _ = RULES[name]
    names = op_names(optimized(build, shape))
    assert left is None or names == left.split()
    assert name.partition("/")[0] in fired


@pytest.mark.parametrize("name", RULES)
def test_near_miss_is_left_alone(name, fired):
    shape, _, _, build = RULES[name]
    optimized(build, shape)
    assert name.partition("/")[0] not in fired


def test_every_rule_has_a_row():
    modules = [import_module(f"tflower.passes.{name}") for name in PASSES]
    rules = [rule.function for each in Rules(*[m.RULES for m in modules]).by_root.values() for rule in each]
    names = {rule.__name__ for rule in rules if rule.__module__.startswith("tflower.passes")}
    assert names == {name.partition("/")[0] for name in RULES}
