"""Other ways to write the primitives that have no body to fall back on. They apply when the direct kernel is refused.

No chain of these leads back to where it started.
"""

from __future__ import annotations

import math
from functools import partial, reduce

import numpy as np

from tflower.dialects import tf, tfl
from tflower.dialects.tf.extents import clamp, f32, i32, iota, sizes
from tflower.dialects.tf.operands import axis_index, distinct_axes, ints, static
from tflower.ir import Array, Def, DType, Op, Rules, Type, Value, const, dtypes
from tflower.ir.dtypes import bool_, float32, int32
from tflower.targets.tflite.lowering.kernels import redone
from tflower.targets.tflite.lowering.matmul import swapped
from tflower.targets.tflite.lowering.ranks import along_axis
from tflower.targets.tflite.profiles.micro import MOST_JOINED

RULES = Rules()
_MOST_PARTS = 256  # ops that one op may become
_MOST_FACTORS = 16
_HALF_COUNTS_TO = 2048  # a GPU may compute in float16
_MOVES = (
    tf.Transpose, tf.Slice, tf.StridedSlice, tf.GatherV2, tf.GatherNd, tf.ConcatV2, tf.PadV2, tf.MirrorPad,
    tf.ReverseV2, tf.XlaDynamicUpdateSlice,
)  # fmt: skip


@RULES.on(tf.Neg)
def negate(x: Value) -> Value:
    return x * -1


@RULES.on(tf.Abs)
def magnitude(x: Value) -> Value:
    return tf.Maximum(x, -x)


@RULES.on(tf.Sign)
def sign(x: Value) -> Value:
    return tf.cast(x > 0, x.dtype) - tf.cast(x < 0, x.dtype)


@RULES.on(tf.Ceil)
def ceiling(x: Value) -> Value:
    return -tf.Floor(-x)


@RULES.on(tf.Round)
def round_to_even(x: Value) -> Value:
    low = tf.Floor(x)
    is_odd = f32(2 * tf.Floor(low * 0.5) < low)
    return low + f32(x - low > 0.5) + f32(tf.Equal(x - low, 0.5)) * is_odd


@RULES.on(tf.Pow)
def power_by_other_ops(x: Value, y: Value) -> Value:
    if y.item in range(-_MOST_FACTORS, _MOST_FACTORS + 1):
        product = reduce(tf.Mul, [x] * abs(int(y.item))) if y.item else tf.OnesLike(x)
        return tf.BroadcastTo(1 / product if y.item < 0 else product, tf.BroadcastArgs(tf.Shape(x), tf.Shape(y)))
    if (x.constant is not None and (x.constant > 0).all()) or (y.item is not None and y.item % 1):
        return tf.Exp(y * tf.Log(x))
    size = tf.SelectV2(tf.Equal(y, 0), 1.0, tf.Exp(y * tf.Log(abs(x))))
    signed = tf.SelectV2(tf.Equal(tf.Floor(y), y), size * (1 - 2 * (y - 2 * tf.Floor(y * 0.5))), np.nan)
    return tf.SelectV2(x < 0, signed, size)


@RULES.on(tf.FloorDiv)
def floor_truncated_quotient(x: Value, y: Value) -> Value | None:
    if x.dtype is not int32:
        return None
    quotient = x / y  # which rounds towards zero
    return quotient - tf.cast(tf.NotEqual(quotient * y, x) & tf.NotEqual(x < 0, y < 0), int32)


@RULES.on(tf.FloorMod)
def remainder(x: Value, y: Value) -> Value | None:
    return x - x // y * y if x.dtype is int32 else None


@RULES.on(tf.LogicalNot)
def logical_not(x: Value) -> Value:
    return f32(x) < 0.5


@RULES.on(tf.LogicalOr)
def logical_or(x: Value, y: Value) -> Value:
    return f32(x) + f32(y) > 0.5


@RULES.on(tf.Equal, tf.NotEqual)
def compare_truths(x: Value, y: Value, *, op: Op) -> Value | None:
    return redone(op, f32) if x.dtype is bool_ else None


@RULES.on(tf.SelectV2)
def select_integers(condition: Value, t: Value, e: Value) -> Value | None:
    """Exact, because sums wrap round."""
    if t.dtype is bool_:
        return (condition & t) | (~condition & e)
    return tf.cast(condition, int32) * (t - e) + e if t.dtype is int32 else None


@RULES.on(tf.Cast)
def cast_another_way(x: Value, *, DstT: DType) -> Value | None:
    if (narrow := as_int32(x)) is not None:
        return tf.cast(narrow, DstT)
    if DstT is bool_:
        return tf.NotEqual(x if x.dtype.bits >= 32 else f32(x), 0)
    if x.dtype is bool_ and DstT is int32:  # as `tf` ops, the two would be merged again
        return tfl.cast(tfl.cast(x, types=[x.type.with_dtype(float32)]))
    return None


def as_int32(x: Value) -> Value | None:
    """The int32 tensor that an int64 one equals, if there is one at hand."""
    if x.dtype is not dtypes.int64:
        return None
    if x.tensor is not None:
        array = x.tensor.array()
        return const(array.astype(np.int32)) if (array.astype(np.int32) == array).all() else None
    match x:
        case Def(tf.Cast | tfl.cast, [source]) if source.dtype in (int32, bool_):
            return tf.cast(source, int32)
        case Def(tfl.reshape | tf.ExpandDims | tf.Squeeze, [source, *_]) if (narrow := as_int32(source)) is not None:
            return tf.Reshape(narrow, sizes(x))
    return None


@RULES.on(tf.GatherV2, tf.GatherNd)
def narrow_indices(params: Value, indices: Value, *axis: Value, op: Op) -> Value | None:
    narrow = as_int32(indices)
    return None if narrow is None else op.definition(params, narrow, *axis, **op.attributes)


@RULES.on(tf.ArgMax, tf.ArgMin)
def position_by_counting(input: Value, dimension: Value, *, output_type: DType, op: Op) -> Value | None:
    if output_type is not int32:
        return tf.cast(op.definition(input, dimension, output_type=int32), output_type)
    axis = axis_index(ints(dimension, "axis")[0], input.rank)
    if input.dtype is not float32 or not isinstance(count := input.shape[axis], int) or count > _HALF_COUNTS_TO:
        return None
    best = (tf.Max if op.definition is tf.ArgMax else tf.Min)(input, [axis], keep_dims=True)
    countdown = np.arange(count, 0, -1, dtype=np.float32).reshape(-1, *[1] * (input.rank - 1 - axis))
    return tf.cast(count - tf.Max(f32(tf.Equal(input, best)) * countdown, [axis]), int32)


@RULES.on(tf.All, tf.Any_)
def reduce_truths(input: Value, axes: Value, *, keep_dims: bool, op: Op) -> Value:
    return (tf.Min if op.definition is tf.All else tf.Max)(f32(input), axes, keep_dims=keep_dims) > 0.5


@RULES.on(tf.Sum, tf.Prod, tf.Max, tf.Min)
def reduce_by_halves(input: Value, axes: Value, *, op: Op) -> Value:
    merge = {tf.Sum: tf.AddV2, tf.Prod: tf.Mul, tf.Max: tf.Maximum, tf.Min: tf.Minimum}[op.definition]

    def halved(view: Value) -> Value:
        odd = []
        while (count := static(view.shape[1], "size")) > 1:
            odd += [view[:, -1:]] * (count % 2)
            view = merge(view[:, : count // 2], view[:, count // 2 : count // 2 * 2])
        return reduce(merge, odd, view)

    for axis in distinct_axes(axes, input.rank):
        input = along_axis(input, axis, halved)
    return tf.Reshape(input, [static(size, "size") for size in op.result.shape])


@RULES.on(*_MOVES)
def move_as_floats(*_: Value, op: Op) -> Value | None:
    dtype = op.result.dtype
    if dtype is bool_:
        return redone(op, f32) > 0.5
    return tf.cast(redone(op, f32), dtype) if dtype.is_integer and dtype.bits <= 16 else None


@RULES.on(tf.Transpose, tf.GatherV2, tf.GatherNd, tf.MirrorPad)
def move_in_halves(x: Value, *others: Value, op: Op) -> Value | None:
    """A float32 holds 16 bits exactly."""
    if x.dtype is not int32:
        return None
    high = x / 65536
    parts = [tf.cast(op.definition(f32(part), *others, **op.attributes), int32) for part in (high, x - high * 65536)]
    return parts[0] * 65536 + parts[1]


@RULES.on(tf.ConcatV2)
def concatenate_in_groups(values: list[Value], axis: Value) -> Value | None:
    if len(values) <= MOST_JOINED:
        return None
    return tf.ConcatV2(
        [tf.ConcatV2(values[at : at + MOST_JOINED], axis) for at in range(0, len(values), MOST_JOINED)], axis
    )


@RULES.on(tf.BroadcastTo)
def broadcast_by_tiling(input: Value, shape: Value, *, op: Op) -> Value | None:
    if input.type.shape is None or op.result.type.shape is None:
        return None
    view = tf.Reshape(input, [*[1] * (op.result.rank - input.rank), *sizes(input)])
    if view.type.size is not None and op.result.type.size is not None:
        return tf.Tile(
            view, [wanted if size == 1 else 1 for size, wanted in zip(view.shape, op.result.shape, strict=True)]
        )
    return tf.Tile(view, i32(shape) // tf.Maximum(tf.Shape(view), 1))


@RULES.on(tf.Tile)
def tile_by_doubling(input: Value, multiples: Value) -> Value:
    def repeated(count: int, x: Value) -> Value:
        if count <= MOST_JOINED:
            return tf.ConcatV2([x] * count, 1) if count else x[:, :0]
        return tf.ConcatV2([repeated(count // 2, x)] * 2 + [x] * (count % 2), 1)

    for axis, count in enumerate(ints(multiples, "multiples")):
        if count != 1:
            input = along_axis(input, axis, partial(repeated, count))
    return input


def _places(x: Value, axis: int) -> Array:
    return np.arange(static(x.shape[axis], "size"), dtype=np.int32)


@RULES.on(tf.ReverseV2)
def reverse_by_gathering(tensor: Value, axis: Value) -> Value:
    for each in ints(axis, "axes"):
        tensor = tf.GatherV2(tensor, _places(tensor, each)[::-1], each)
    return tensor


@RULES.on(tf.MirrorPad)
def mirror_by_gathering(input: Value, paddings: Value, *, mode: str) -> Value:
    for axis, amounts in enumerate(paddings.require_constant("paddings").tolist()):
        if any(amounts):
            sources = np.pad(_places(input, axis), amounts, "reflect" if mode == "REFLECT" else "symmetric")
            input = tf.GatherV2(input, sources, axis)
    return input


@RULES.on(tf.GatherNd)
def gather_by_offsets(params: Value, indices: Value) -> Value | None:
    if params.type.size is None or indices.dtype is not int32 or not isinstance(depth := indices.shape[-1], int):
        return None
    shape = params.type.sizes or ()
    steps = [math.prod(shape[axis + 1 : depth]) for axis in range(depth)]
    return tf.GatherV2(tf.Reshape(params, [-1, *shape[depth:]]), tf.Sum(indices * steps, -1), 0)


@RULES.on(tf.XlaDynamicUpdateSlice)
def update_by_joining(input: Value, update: Value, indices: Value) -> Value | None:
    """For an update that spans every axis but one."""
    partial = [axis for axis in range(input.rank) if input.shape[axis] != update.shape[axis]]
    if len(partial) != 1:
        return None if partial else update
    (axis,) = partial
    size, length = sizes(input)[axis], sizes(update)[axis]
    start, places = clamp(i32(indices)[axis], 0, size - length), iota(size)
    is_new = tf.cast((places >= start) & (places < start + length), int32)
    return tf.GatherV2(tf.ConcatV2([input, update], axis), places + is_new * (size - start), axis)


@RULES.on(tf.Convolve)
def convolve_each_group(x: Value, filter: Value, *, groups: int, op: Op) -> Value | None:
    if not 1 < groups <= _MOST_PARTS:
        return None
    pairs = zip(tf.Split(-1, x, num_split=groups), tf.Split(-1, filter, num_split=groups), strict=True)
    return tf.ConcatV2([tf.Convolve(*pair, **op.attributes | {"groups": 1}) for pair in pairs], -1)


@RULES.on(tf.BatchMatMulV2)
def multiply_each_matrix(x: Value, y: Value, *, adj_x: bool, adj_y: bool, op: Op) -> Value:
    x, y, result = swapped(x, adj_x), swapped(y, not adj_y), op.result.type
    if y.rank == 2 and isinstance(units := y.shape[0], int):
        rows = tf.Reshape(x, [-1, sizes(x)[-1]])
        dense = tfl.fully_connected(rows, y, np.zeros(units, "f"), types=[Type(float32, [rows.shape[0], units])])
        return tf.Reshape(dense, [*sizes(x)[:-1], units])
    batch = (result.sizes or ())[:-2]
    if result.size is None or not 0 < math.prod(batch) <= _MOST_PARTS:
        return tf.Sum(tf.ExpandDims(x, -2) * tf.ExpandDims(y, -3), -1)
    xs, ys = (tf.Reshape(tf.BroadcastTo(m, [*batch, *sizes(m)[-2:]]), [-1, *sizes(m)[-2:]]) for m in (x, y))
    products = [tf.BatchMatMulV2(xs[at], ys[at], adj_y=True) for at in range(math.prod(batch))]
    return tf.Reshape(tf.ConcatV2(products, 0), result.shape)
