"""The bounds checks that LiteRT's kernels leave out.

STRIDED_SLICE leaves its result unwritten for an index past the end, and SLICE reads outside its operand. In most
releases the kernels that take several coordinates only look at the flat position.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflower.dialects import tf, tfl
from tflower.ir import Dim, Op
from tflower.options import ConvertOptions
from tflower.passes import bounds

_GATHER_CHECKS_SINCE = (2, 10, 0)


def guards(options: ConvertOptions) -> bounds.Guards:
    if options.profile == "gpu":
        return {}  # the delegate has no op that fails
    found = {**bounds.GUARDS, **dict.fromkeys([tf.Slice, tf.StridedSlice, tf.MirrorPad], _unless_sizes_decide)}
    if options.profile == "default" and (options.release or _GATHER_CHECKS_SINCE) >= _GATHER_CHECKS_SINCE:
        found[tf.GatherV2] = _batched_gather
    return found


def _batched_gather(op: Op) -> None:
    if op["batch_dims"]:
        bounds.gather(op)


def _unless_sizes_decide(op: Op) -> None:
    """Constant bounds stay constants, for XNNPACK. `small_inputs` checks the sizes that they need."""
    input, *others = op.operands
    if input.type.shape is None or input.type.size is not None or any(each.constant is None for each in others):
        bounds.GUARDS[op.definition](op)


def least_sizes(op: Op) -> Iterator[tuple[Dim, int]]:
    """For a SLICE or STRIDED_SLICE: the size that each axis needs for its result to have the type that it has."""
    input, begin, *_ = op.operands
    is_strided = op.definition is tfl.strided_slice
    if begin.constant is None or (is_strided and (op["ellipsis_mask"] or op["new_axis_mask"])):
        return
    lengths = iter(op.result.shape)
    for axis, (dim, start) in enumerate(zip(input.shape, begin.constant.tolist(), strict=False)):
        length = 1 if is_strided and op["shrink_axis_mask"] >> axis & 1 else next(lengths)
        if isinstance(length, int) and length:
            yield dim, start + length if start >= 0 else -start
        elif length == dim - start:
            yield dim, start
