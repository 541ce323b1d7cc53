"""Reductions."""

from __future__ import annotations

from tflower.dialects import tf, tfl
from tflower.dialects.tf.extents import i32, scalar
from tflower.dialects.tf.operands import distinct_axes
from tflower.ir import DType, Op, Value, dtypes
from tflower.targets.tflite.lowering.kernels import NUMBERS, Kernels, named, wider_integer
from tflower.targets.tflite.lowering.ranks import vector

RULES = Kernels()
_KERNELS = {
    tf.Sum: tfl.sum, tf.Mean: tfl.mean, tf.Prod: tfl.reduce_prod, tf.Max: tfl.reduce_max, tf.Min: tfl.reduce_min,
    tf.All: tfl.reduce_all, tf.Any_: tfl.reduce_any,
}  # fmt: skip


@RULES.on(tf.Max, tf.Min)
def narrow_extreme(input: Value, axes: Value, *, op: Op) -> Value | None:
    """The extreme of no elements is the last number of the operand's dtype, not of the wider one."""
    if (wider := wider_integer(input.dtype)) is None:
        return None
    wide = op.definition(tf.cast(input, wider), axes, **op.attributes)
    is_min = op.definition is tf.Min
    return tf.cast((tf.Minimum if is_min else tf.Maximum)(wide, tf.extreme(input.dtype, highest=is_min)), input.dtype)


@RULES.computes(*_KERNELS, takes=NUMBERS | named("bool"))
def reduce(input: Value, axes: Value, *, keep_dims: bool, op: Op) -> Value:
    if axes.type.size == 0 or input.type.shape == ():
        return input
    if axes.constant is None or input.type.shape is None:
        return _KERNELS[op.definition](input, vector(axes), keep_dims=keep_dims)
    along = distinct_axes(axes, input.rank)
    return _KERNELS[op.definition](input, along, keep_dims=keep_dims)


@RULES.on(tf.ArgMax, tf.ArgMin)
def position_of_wide_integer(input: Value, dimension: Value, *, output_type: DType, op: Op) -> Value | None:
    if not input.dtype.is_integer or input.dtype.bits + (input.dtype.kind == "uint") <= 32:
        return None
    best = (tf.Max if op.definition is tf.ArgMax else tf.Min)(input, dimension, keep_dims=True)
    return tf.ArgMax(i32(tf.Equal(input, best)), dimension, output_type=output_type)


@RULES.computes(tf.ArgMax, tf.ArgMin, takes=named("float32 int32"))
def position(input: Value, dimension: Value, *, output_type: DType, op: Op) -> Value:
    if output_type not in (dtypes.int32, dtypes.int64):
        return tf.cast(op.definition(input, dimension, output_type=dtypes.int32), output_type)
    kernel = tfl.arg_max if op.definition is tf.ArgMax else tfl.arg_min
    return kernel(input, i32(scalar(dimension)), output_type=output_type)
