"""XlaDynamicUpdateSlice as a scatter, for targets that lack it."""

from __future__ import annotations

from tflower.dialects import tf
from tflower.dialects.tf.extents import clamp, i32, iota, sizes
from tflower.dialects.tf.shorthands import trailing
from tflower.ir import OpDef, Value


def update_by_scatter(
    input: Value, update: Value, indices: Value, scatter: OpDef[Value] = tf.TensorScatterUpdate
) -> Value:
    """Only the leading axes, up to the last that `update` does not span, need coordinates."""
    if 0 in update.shape:
        return input
    depth = max([axis + 1 for axis in range(input.rank) if input.shape[axis] != update.shape[axis]], default=0)
    if not depth:
        return update
    box, whole = sizes(update)[:depth], sizes(input)
    starts = indices.operands if indices.definition is tf.Pack else [indices[axis] for axis in range(depth)]
    coordinates = []
    for axis, length in enumerate(box):
        start = clamp(i32(starts[axis]), 0, whole[axis] - length)
        coordinates.append(tf.BroadcastTo(trailing(iota(length) + start, depth - axis), [*box, 1]))
    return scatter(input, tf.ConcatV2(coordinates, depth), update)
