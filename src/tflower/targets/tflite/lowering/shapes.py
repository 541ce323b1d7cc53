"""Shapes, reshapes, transposes, and tensors that are made from a shape."""

from __future__ import annotations

from functools import partial

from tflower.dialects import tf, tfl
from tflower.dialects.tf.extents import i32, product, scalar, sizes
from tflower.ir import Array, DType, Op, Value, dtypes
from tflower.targets.formulas import float_range
from tflower.targets.tflite.lowering.kernels import FLOAT, MOVABLE, NUMBERS, Kernels, named
from tflower.targets.tflite.lowering.ranks import along_axis, rank_of, vector

RULES = Kernels()
_TRANSPOSE_RANK, _SQUEEZE_RANK, _BROADCAST_RANK = 6, 8, 8


@RULES.on(tf.Shape)
def shape(input: Value, *, out_type: DType) -> Value | None:
    return None if input.dtype.is_handle else tfl.shape(input, out_type=out_type)


@RULES.on(tf.Reshape)
def reshape(tensor: Value, shape: Value) -> Value | None:
    return None if tensor.dtype.is_handle else tfl.reshape(tensor, vector(shape))


@RULES.on(tf.ExpandDims)
def expand_dims(input: Value, dim: Value) -> Value | None:
    if input.dtype.is_handle or input.dtype is dtypes.string:
        return None
    if dim.item is not None and input.type.shape is not None:  # XNNPACK reads the axis as unsigned
        return tfl.expand_dims(input, dim.item % (input.rank + 1))
    return tfl.expand_dims(input, i32(dim))


@RULES.on(tf.Squeeze)
def squeeze(input: Value, *, squeeze_dims: tuple[int, ...]) -> Value | None:
    fits = rank_of(input) <= _SQUEEZE_RANK and not input.dtype.is_handle
    return tfl.squeeze(input, squeeze_dims=squeeze_dims) if fits else None


@RULES.moves(tf.Transpose, takes=MOVABLE | named("bool"))
def transpose(x: Value, perm: Value) -> Value:
    if perm.constant is None or perm.constant.size <= _TRANSPOSE_RANK:
        return tfl.transpose(x, i32(perm))
    return transposed_in_rank(x, perm.constant, _TRANSPOSE_RANK)


def transposed_in_rank(x: Value, perm: Array, highest_rank: int) -> Value:
    """Through transposes of no more than that rank, which is 4 or more."""
    x = tf.with_rank(x, perm.size)
    shape, order = sizes(x), (perm % x.rank).tolist()
    long_axes = [axis for axis in range(x.rank) if x.shape[axis] != 1]
    runs: list[list[int]] = []  # of axes that stay neighbours, in the result's order
    for axis in filter(long_axes.__contains__, order):
        if runs and long_axes.index(axis) == long_axes.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    lengths = {run[0]: product([shape[axis] for axis in run]) for run in runs}
    wanted, current = list(lengths), sorted(lengths)
    if len(runs) <= highest_rank:
        x = tf.Transpose(tf.Reshape(x, [lengths[run] for run in current]), [current.index(run) for run in wanted])
    else:
        for place, run in enumerate(wanted):  # bring one run at a time to its place
            at = current.index(run)
            groups = [current[:place], current[place:at], [run], current[at + 1 :]]
            x = tf.Transpose(tf.Reshape(x, [product([lengths[each] for each in g]) for g in groups]), [0, 2, 1, 3])
            current.insert(place, current.pop(at))
    return tf.Reshape(x, [shape[axis] for axis in order])


@RULES.on(tf.BroadcastTo)
def fill(input: Value, shape: Value) -> Value | None:
    fits = input.type.shape == () and input.dtype in NUMBERS | named("bool string")
    return tfl.fill(vector(shape), input) if fits else None


@RULES.moves(tf.BroadcastTo, takes=MOVABLE | named("bool complex64"))
def broadcast_to(input: Value, shape: Value, *, op: Op) -> Value:
    if rank_of(op.result) <= _BROADCAST_RANK or input.type.shape is None:
        return tfl.broadcast_to(input, vector(shape))

    def stretched(length: Value, view: Value) -> Value:
        before, _, after = sizes(view)
        return tf.BroadcastTo(view, [before, length, after])

    x = tf.Reshape(input, [*[1] * (op.result.rank - input.rank), *sizes(input)])
    for axis, length in enumerate(op.result.shape):
        if length != x.shape[axis]:
            x = along_axis(x, axis, partial(stretched, i32(shape)[axis]))
    return x


RULES.on(tf.Range)(float_range)


@RULES.computes(tf.Range, takes=named("int32 int64"))
def range_(start: Value, limit: Value, delta: Value) -> Value:
    return tfl.range(scalar(start), scalar(limit), scalar(delta))


@RULES.moves(tf.SpaceToDepth, tf.DepthToSpace, takes=NUMBERS | named("int8 uint8"))
def depth_blocks(input: Value, *, block_size: int, data_format: str, op: Op) -> Value | None:
    kernel = tfl.space_to_depth if op.definition is tf.SpaceToDepth else tfl.depth_to_space
    return kernel(input, block_size=block_size) if data_format == "NHWC" else None


@RULES.moves(tf.SpaceToBatchND, tf.BatchToSpaceND, takes=FLOAT)
def batch_blocks(input: Value, block_shape: Value, edges: Value, *, op: Op) -> Value | None:
    if input.rank not in (3, 4) or block_shape.type.size != input.rank - 2:
        return None
    kernel = tfl.space_to_batch_nd if op.definition is tf.SpaceToBatchND else tfl.batch_to_space_nd
    return kernel(input, i32(block_shape), i32(edges))
