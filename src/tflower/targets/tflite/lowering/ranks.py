"""Reading the ranks of operands, and ways round the ranks that a kernel lacks."""

from __future__ import annotations

from collections.abc import Callable

from tflower.dialects import tf
from tflower.dialects.tf.extents import i32, product, sizes
from tflower.ir import Value

XNNPACK_RANK = 6


def vector(x: Value) -> Value:
    """An operand that TensorFlow lets be a scalar or a vector of any integers, as an int32 vector."""
    return i32(tf.Reshape(x, [-1]) if x.type.shape == () else x)


def rank_of(*values: Value) -> int:
    """The highest rank that is known."""
    return max(len(value.type.shape or ()) for value in values)


def along_axis(x: Value, axis: int, change: Callable[[Value], Value]) -> Value:
    """Apply `change` to the middle axis of a view of rank 3: the way round any kernel's limit on rank."""
    shape = sizes(x)
    before, after = shape[:axis], shape[axis + 1 :]
    changed = change(tf.Reshape(x, [product(before), shape[axis], product(after)]))
    return tf.Reshape(changed, [*before, sizes(changed)[1], *after])
