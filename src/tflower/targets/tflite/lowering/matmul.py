"""Matrix products."""

from __future__ import annotations

from tflower.dialects import tf, tfl
from tflower.dialects.tf.extents import product, sizes
from tflower.dialects.tf.shorthands import swap_last_axes
from tflower.ir import Op, Value
from tflower.targets.tflite.lowering.kernels import FLOAT, Kernels
from tflower.targets.tflite.lowering.ranks import XNNPACK_RANK, rank_of

RULES = Kernels()
_RANK = 5


def swapped(x: Value, is_wanted: bool = True) -> Value:
    return swap_last_axes(x) if is_wanted else x


def as_fully_connected(x: Value, matrix: Value, adj_x: bool, adj_y: bool, keep_num_dims: bool) -> Value:
    weights, no_bias = swapped(matrix, not adj_y), tfl.no_value()
    return tfl.fully_connected(swapped(x, adj_x), weights, no_bias, keep_num_dims=keep_num_dims)


@RULES.on(tf.BatchMatMulV2)
def integer_product(x: Value, y: Value, *, adj_x: bool, adj_y: bool) -> Value | None:
    """The kernels take integers only as quantized numbers."""
    if not x.dtype.is_integer:
        return None
    return tf.Sum(tf.ExpandDims(swapped(x, adj_x), -2) * tf.ExpandDims(swapped(y, not adj_y), -3), -1)


@RULES.computes(tf.BatchMatMulV2, takes=FLOAT)
def matmul(x: Value, y: Value, *, adj_x: bool, adj_y: bool, op: Op) -> Value:
    is_one_matrix = y.tensor is not None and set(y.shape[:-2]) <= {1}
    if is_one_matrix and y.rank <= max(rank_of(x), 2) <= XNNPACK_RANK and not (adj_x and x.type.shape is None):
        matrix = y if y.rank == 2 else tf.Reshape(y, y.shape[-2:])
        # Without `keep_num_dims`, the kernel regroups rows of the wrong length instead of failing.
        is_plain = rank_of(x) == 2 and isinstance(x.shape[0 if adj_x else 1], int)
        return as_fully_connected(x, matrix, adj_x, adj_y, keep_num_dims=not is_plain)
    if rank_of(x, y) <= _RANK:
        return tfl.batch_matmul(x, y, adj_x=adj_x, adj_y=adj_y)
    batch = sizes(x if x.shape[:-2] == op.result.shape[:-2] else x[..., :1, :1] + y[..., :1, :1])[:-2]

    def stacked(matrices: Value) -> Value:
        if matrices.rank == 2:
            return matrices
        matrix = sizes(matrices)[-2:]
        return tf.Reshape(tf.BroadcastTo(matrices, [*batch, *matrix]), [product(batch), *matrix])

    result = tf.BatchMatMulV2(stacked(x), stacked(y), **op.attributes)
    return tf.Reshape(result, [*batch, *sizes(result)[-2:]])
