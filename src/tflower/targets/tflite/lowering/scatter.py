"""Scatters, segments and other rearrangements."""

from __future__ import annotations

from tflower.dialects import tf, tfl
from tflower.dialects.tf.extents import clamp, extent, i32, iota, length, sizes
from tflower.dialects.tf.operands import axis_index
from tflower.dialects.tf.shorthands import collapsed, flat, take, trailing
from tflower.ir import DType, Op, Rules, Value, const, dtypes
from tflower.targets.tflite.lowering.kernels import reinterpreted, wider_integer

RULES = Rules()
_SEGMENT_KERNELS = {
    tf.UnsortedSegmentSum: tfl.unsorted_segment_sum,
    tf.UnsortedSegmentProd: tfl.unsorted_segment_prod,
    tf.UnsortedSegmentMax: tfl.unsorted_segment_max,
    tf.UnsortedSegmentMin: tfl.unsorted_segment_min,
}
_COMMON = (dtypes.float32, dtypes.uint8, dtypes.int32, dtypes.int64)


@RULES.on(tf.ScatterNd)
def scatter_nd(indices: Value, updates: Value, shape: Value) -> Value | None:
    if updates.dtype in (*_COMMON, dtypes.int8, dtypes.bool_):
        return tfl.scatter_nd(i32(indices), updates, i32(shape))
    if updates.dtype is dtypes.uint64:
        return reinterpreted(tf.ScatterNd(indices, reinterpreted(updates, dtypes.int64), shape), dtypes.uint64)
    wide = wider_integer(updates.dtype)
    return None if wide is None else tf.cast(tf.ScatterNd(indices, tf.cast(updates, wide), shape), updates.dtype)


@RULES.on(*_SEGMENT_KERNELS)
def segments(data: Value, segment_ids: Value, num_segments: Value, *, op: Op) -> Value | None:
    if data.dtype in (dtypes.float32, dtypes.int32):
        if segment_ids.type.shape == ():  # which early kernels refuse
            data, segment_ids = tf.ExpandDims(data, 0), flat(segment_ids)
        return _SEGMENT_KERNELS[op.definition](data, i32(segment_ids), i32(extent(num_segments)))
    if (wider := wider_integer(data.dtype)) is None:
        return None
    wide: Value = op.definition(tf.cast(data, wider), segment_ids, num_segments)
    if op.definition in (tf.UnsortedSegmentMax, tf.UnsortedSegmentMin):  # an empty segment holds the wider limit
        wide = tf.ClipByValue(wide, tf.extreme(data.dtype, highest=False), tf.extreme(data.dtype, highest=True))
    return tf.cast(wide, data.dtype)


@RULES.on(tf.UnsortedSegmentMax, tf.UnsortedSegmentMin)
def wide_extremes(data: Value, segment_ids: Value, num_segments: Value, *, op: Op) -> Value | None:
    """The kernels have no int64, so they get each element's place in the sorted data."""
    if data.dtype is not dtypes.int64:
        return None
    values, is_max = flat(data), op.definition is tf.UnsortedSegmentMax
    descending, order = tf.TopKV2(values, length(values))
    places = tf.Reshape(tf.InvertPermutation(order) + 1, sizes(data))
    best = (tf.UnsortedSegmentMin if is_max else tf.UnsortedSegmentMax)(places, segment_ids, num_segments)
    padded = tf.PadV2(descending, [(1, 1)], tf.extreme(data.dtype, highest=not is_max))
    return take(padded, clamp(best, 0, length(values) + 1))


@RULES.on(tf.UnsortedSegmentProd)
def wide_products(data: Value, segment_ids: Value, num_segments: Value) -> Value | None:
    if data.dtype is not dtypes.int64:
        return None
    rows, ids, count = collapsed(data, segment_ids.rank), flat(i32(segment_ids)), extent(num_segments)
    numbers = trailing(iota(count), rows.rank - 1)

    def multiply(row: Value, products: Value) -> list[Value]:
        return [row + 1, products * tf.SelectV2(tf.Equal(numbers, take(ids, row)), take(rows, row), 1)]

    ones = tf.Fill([count, *sizes(rows)[1:]], const(1, data.dtype))
    return tf.while_loop(lambda row, _: row < length(rows), multiply, [0, ones])[1]


@RULES.on(tf.ReverseSequence)
def reverse_sequence(input: Value, seq_lengths: Value, *, seq_dim: int, batch_dim: int) -> Value | None:
    """The kernel crashes on an empty batch, which a dynamic one may turn out to be."""
    if input.dtype not in (*_COMMON, dtypes.int16) or not seq_lengths.type.size:
        return None
    return tfl.reverse_sequence(
        input, seq_lengths, seq_dim=axis_index(seq_dim, input.rank), batch_dim=axis_index(batch_dim, input.rank)
    )


@RULES.on(tf.Unique)
def unique(x: Value, *, out_idx: DType) -> list[Value] | None:
    return list(tfl.unique(x, idx_out_type=out_idx)) if x.dtype in (*_COMMON, dtypes.int8, dtypes.int16) else None
