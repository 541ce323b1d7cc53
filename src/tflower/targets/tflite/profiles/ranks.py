"""Doing an op on views of its operands, of a rank that any kernel takes. Neighbouring reshapes merge afterwards.

Each rule applies only to what is not in its form yet, so none repeats itself.
"""

from __future__ import annotations

import math
from itertools import groupby

from tflower.dialects import tf
from tflower.dialects.tf.extents import i32
from tflower.dialects.tf.operands import axis_index, distinct_axes, ints
from tflower.ir import Op, Rules, Value
from tflower.targets.tflite.lowering.joining import padded_axis_by_axis
from tflower.targets.tflite.lowering.kernels import redone
from tflower.targets.tflite.lowering.shapes import transposed_in_rank
from tflower.targets.tflite.lowering.slicing import sliced_axis_by_axis
from tflower.targets.tflite.profiles.profile import is_constant

RULES = Rules()
_RANK = 4
_UNARY = (
    tf.Abs, tf.Neg, tf.Sign, tf.Floor, tf.Exp, tf.Log, tf.Sqrt, tf.Rsqrt, tf.Sin, tf.Cos, tf.Tanh, tf.Sigmoid,
    tf.Square, tf.Relu, tf.Relu6, tf.Elu, tf.HardSwish, tf.Gelu, tf.LeakyRelu, tf.Softmax, tf.Cast,
)  # fmt: skip
_BROADCASTING = (
    tf.AddV2, tf.Sub, tf.Mul, tf.RealDiv, tf.FloorMod, tf.Pow, tf.Maximum, tf.Minimum, tf.SquaredDifference,
    tf.LogicalAnd, tf.LogicalOr, tf.Equal, tf.NotEqual, tf.Less, tf.LessEqual, tf.Greater, tf.GreaterEqual,
    tf.SelectV2,
)  # fmt: skip


def _sizes(x: Value) -> list[int]:
    return list(x.type.sizes or ())


def _is_static(op: Op) -> bool:
    return all(value.type.size for value in (*op.operands, *op.results))


def _view(x: Value, shape: list[int]) -> Value:
    return x if _sizes(x) == shape else tf.Reshape(x, shape)


def _around(x: Value, axis: int) -> Value:
    shape = _sizes(x)
    return _view(x, [math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])])


@RULES.on(*_UNARY)
def on_rows(x: Value, *, op: Op) -> Value | None:
    if not _is_static(op) or x.rank <= _RANK:
        return None
    return _view(redone(op, lambda x: tf.Reshape(x, [1, -1, x.shape[-1]])), _sizes(x))


@RULES.on(*_BROADCASTING)
def in_one_rank(*operands: Value, op: Op) -> Value | None:
    """All operands get the same rank. Past the highest, neighbouring axes that broadcast alike become one."""
    if not _is_static(op):
        return None
    whole = _sizes(op.result)
    shapes = [[1] * (len(whole) - x.rank) + _sizes(x) for x in operands]
    if len(whole) > _RANK:
        long_axes = [axis for axis, size in enumerate(whole) if size != 1]
        runs = [list(run) for _, run in groupby(long_axes, lambda axis: [shape[axis] == 1 for shape in shapes])]
        if len(runs) > _RANK:
            return _view(op.definition(*[tf.Reshape(tf.BroadcastTo(x, whole), [-1]) for x in operands]), whole)
        shapes = [[math.prod(shape[axis] for axis in run) for run in runs] for shape in shapes]
    views = [
        x if is_constant(x) and not x.rank else _view(x, shape or [1])
        for x, shape in zip(operands, shapes, strict=True)
    ]
    return None if views == list(operands) else _view(op.definition(*views, **op.attributes), whole)


@RULES.on(*_BROADCASTING)
def at_full_size(*operands: Value, op: Op) -> Value | None:
    if not _is_static(op):
        return None
    whole = _sizes(op.result)
    narrow = [x for x in operands if _sizes(x) != whole and not is_constant(x)]
    if op.definition is tf.SelectV2:
        narrow = [x for x in operands if _sizes(x) != whole and (x.rank or not is_constant(x))]
        if len(whole) == 2 and not narrow:
            return _view(tf.SelectV2(*[tf.ExpandDims(x, 1) if x.rank else x for x in operands]), whole)
    if not narrow:
        return None
    result: Value = op.definition(*[tf.BroadcastTo(x, whole) if x is narrow[0] else x for x in operands])
    return result


@RULES.on(tf.Transpose)
def transpose_in_few_axes(x: Value, perm: Value) -> Value | None:
    order = perm.constant
    return transposed_in_rank(x, order, _RANK) if order is not None and order.size > _RANK else None


@RULES.on(tf.ConcatV2)
def concatenate_in_three_axes(values: list[Value], axis: Value, *, op: Op) -> Value | None:
    if not _is_static(op) or op.result.rank <= _RANK:
        return None
    along = axis_index(ints(axis, "axis")[0], op.result.rank)
    return _view(tf.ConcatV2([_around(x, along) for x in values], 1), _sizes(op.result))


@RULES.on(tf.Sum, tf.Mean, tf.Prod, tf.Max, tf.Min)
def reduce_in_three_axes(input: Value, axes: Value, *, op: Op) -> Value | None:
    if not input.type.size or axes.constant is None or (input.rank <= _RANK and op.result.rank):
        return None
    along = distinct_axes(axes, input.rank)
    for is_reduced, group in groupby(range(input.rank), along.__contains__):
        run, shape = list(group), _sizes(input)
        if is_reduced:
            before, after = shape[: run[0]], shape[run[-1] + 1 :]
            view = _view(input, [math.prod(before), math.prod(shape[run[0] : run[-1] + 1]), math.prod(after)])
            input = _view(op.definition(view, [1], keep_dims=True), before + [1] * len(run) + after)
    return _view(input, _sizes(op.result))


@RULES.on(tf.Slice)
def slice_in_three_axes(input: Value, begin: Value, size: Value, *, op: Op) -> Value | None:
    if not _is_static(op) or input.rank in (3, _RANK):
        return None
    return sliced_axis_by_axis(input, begin, size, op.result)


@RULES.on(tf.StridedSlice)
def subscript_in_three_axes(input: Value, begin: Value, end: Value, strides: Value, *, op: Op) -> Value | None:
    """An axis at a time: as a plain slice, a forward one with steps, or a gather."""
    if not _is_static(op) or strides.constant is None:
        return None
    steps = [step for step in tf.slice_steps(op, input.rank, _sizes(begin)[0]) if step.kind != "new"]
    is_plain = input.rank == 3 and [step.kind for step in steps] == ["range"] * 3 and op.result.rank == 3
    if is_plain and (strides.constant > 0).all():
        return None
    for axis, (kind, at, has_begin, has_end) in enumerate(steps):
        view, size = _around(input, axis), _sizes(input)[axis]
        if kind == "index":
            index = i32(begin)[at] if has_begin else 0
            view = tf.Slice(view, [0, (index + size) % size, 0], [-1, 1, -1])
        elif kind == "range":
            start = ints(begin, "start")[at] if has_begin else None
            taken = range(size)[start : ints(end, "end")[at] if has_end else None : int(strides.constant[at])]
            view = (
                view[:, taken.start : taken.stop : taken.step, :]
                if taken.step > 0
                else tf.GatherV2(view, list(taken), 1)
            )
        input = _view(view, [*_sizes(input)[:axis], _sizes(view)[1], *_sizes(input)[axis + 1 :]])
    return _view(input, _sizes(op.result))


@RULES.on(tf.PadV2, tf.MirrorPad)
def pad_in_three_axes(input: Value, *_: Value, op: Op) -> Value | None:
    return padded_axis_by_axis(op) if _is_static(op) and input.rank not in (3, _RANK) else None


@RULES.on(tf.GatherV2)
def gather_in_three_axes(params: Value, indices: Value, axis: Value, *, batch_dims: int, op: Op) -> Value | None:
    if not _is_static(op) or batch_dims or (indices.rank == 1 and params.rank <= _RANK):
        return None
    along = axis_index(ints(axis, "axis")[0], params.rank)
    return _view(tf.GatherV2(_around(params, along), tf.Reshape(indices, [-1]), 1), _sizes(op.result))


@RULES.on(tf.BatchMatMulV2)
def matmul_in_few_axes(x: Value, y: Value, *, op: Op) -> Value | None:
    if not _is_static(op):
        return None
    if y.rank == 2 and x.rank > 2 and not op["adj_x"]:
        return _view(tf.BatchMatMulV2(tf.Reshape(x, [-1, x.shape[-1]]), y, **op.attributes), _sizes(op.result))
    if op.result.rank <= _RANK:
        return None
    batch = _sizes(op.result)[:-2]
    stacks = [tf.Reshape(tf.BroadcastTo(m, batch + _sizes(m)[-2:]), [-1, *m.shape[-2:]]) for m in (x, y)]
    return _view(tf.BatchMatMulV2(*stacks, **op.attributes), _sizes(op.result))
