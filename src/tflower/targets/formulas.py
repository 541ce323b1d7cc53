"""Ops in terms of others, for the cases that the kernels of several targets lack or get wrong.

The functions that take an op's operands and attributes are rules, which a target adds under its own conditions.
"""

from __future__ import annotations

from collections.abc import Sequence

from tflower.dialects import tf
from tflower.dialects.tf.extents import i32, iota, scalar, sizes
from tflower.dialects.tf.formulas import FRACTION_BITS
from tflower.dialects.tf.shorthands import collapsed
from tflower.ir import DType, Value


def as_rows(x: Value, axes: Sequence[int]) -> Value:
    """`x` with these axes as one, in front."""
    return collapsed(tf.Transpose(x, [*axes, *[axis for axis in range(x.rank) if axis not in axes]]), len(axes))


def without_open_size(tensor: Value, shape: Value) -> Value:
    """A Reshape's vector of sizes, with any -1 worked out. If another is 0, TensorFlow leaves all zeros out of that."""
    shape, given = i32(shape), tf.Shape(tensor)
    counted = tf.SelectV2(tf.Any_(tf.Equal(shape, 0), 0), tf.Maximum(given, 1), given)
    return tf.SelectV2(shape < 0, tf.Prod(counted, 0) / tf.Prod(tf.Maximum(shape, 1), 0), shape)


def float_range(start: Value, limit: Value, delta: Value) -> Value | None:
    """By multiplying. A kernel that adds step after step drifts."""
    if start.dtype.is_integer:
        return None
    start, limit, delta = map(scalar, (start, limit, delta))
    return tf.cast(iota(i32(tf.Ceil((limit - start) / delta))), start.dtype) * delta + start


def integer_power(x: Value, y: Value) -> Value | None:
    """By repeated squaring, which wraps round as TensorFlow's kernel does."""
    if not x.dtype.is_integer:
        return None
    if y.constant is not None:
        bits = int(y.constant.max(initial=0)).bit_length()
    else:
        bits = y.dtype.bits - (y.dtype.kind == "int")
    result = tf.SelectV2(tf.Equal(y % 2, 1), x, 1)
    for bit in range(1, bits):
        x = x * x
        result = result * tf.SelectV2(tf.Equal(y / (1 << bit) % 2, 1), x, 1)
    return result


def gather_whole(params: Value, indices: Value) -> Value | None:
    """A GatherNd whose indices have no coordinates, so that each picks all of `params`."""
    if not indices.type.shape or indices.shape[-1] != 0:
        return None
    return tf.BroadcastTo(params, [*sizes(indices)[:-1], *sizes(params)])


def narrowed_uniform(samples: Value, dtype: DType) -> Value:
    """Draws from [0, 1) in `dtype`. Rounding to the nearest 16-bit float could reach 1, so they are rounded down."""
    if dtype.bits == 16:
        steps = 1 << FRACTION_BITS[dtype.name]
        samples = tf.Floor(samples * steps) / steps
    return tf.cast(samples, dtype)
