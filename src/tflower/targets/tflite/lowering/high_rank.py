"""Ops whose kernels take any rank, but which XNNPACK takes over even past its own limit, and then fails on."""

from __future__ import annotations

from tflower.dialects import tf
from tflower.dialects.tf.extents import product, sizes
from tflower.dialects.tf.operands import axis_index, distinct_axes
from tflower.ir import Op, Rules, Value, Values, dtypes
from tflower.targets.tflite.lowering.ranks import XNNPACK_RANK, along_axis, rank_of

RULES = Rules()


def _is_past_limit(x: Value) -> bool:
    return x.dtype is dtypes.float32 and rank_of(x) > XNNPACK_RANK


@RULES.on(tf.ExpandDims, tf.Split)
def as_reshape_or_slices(*operands: Value, op: Op) -> Value | Values | None:
    body = op.definition.body
    return body(op, operands) if body and _is_past_limit(op.result) else None


@RULES.on(tf.ConcatV2)
def concatenate_matrices(values: list[Value], axis: Value, *, op: Op) -> Value | None:
    if not _is_past_limit(op.result) or axis.item is None:
        return None
    along = axis_index(axis.item, op.result.rank)
    shapes = [sizes(value) for value in values]
    rows = [tf.Reshape(x, [product(s[:along]), product(s[along:])]) for x, s in zip(values, shapes, strict=True)]
    shape = [sum(each[along] for each in shapes) if at == along else size for at, size in enumerate(shapes[0])]
    return tf.Reshape(tf.ConcatV2(rows, 1), shape)


@RULES.on(tf.Sum, tf.Mean, tf.Max, tf.Min)
def reduce_axis_by_axis(input: Value, axes: Value, *, keep_dims: bool, op: Op) -> Value | None:
    if not _is_past_limit(input) or axes.constant is None:
        return None
    gone = distinct_axes(axes, input.rank)
    for axis in gone:
        input = along_axis(input, axis, lambda view: op.definition(view, 1, keep_dims=True))
    return tf.Reshape(input, [size for axis, size in enumerate(sizes(input)) if keep_dims or axis not in gone])


@RULES.on(tf.Softmax, tf.BatchMatMulV2)
def row_by_row(x: Value, *matrix: Value, op: Op) -> Value | None:
    if not _is_past_limit(x) or op.attributes.get("adj_x") or any(each.rank != 2 for each in matrix):
        return None
    *leading, depth = sizes(x)
    rows = op.definition(tf.Reshape(x, [product(leading), depth]), *matrix, **op.attributes)
    return tf.Reshape(rows, [*leading, sizes(rows)[1]])
