"""Ops that take an index `i` at run time: first a valid one, then others, of which TensorFlow refuses most."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

raw = tf.raw_ops
X = np.arange(24, dtype="float32").reshape(2, 3, 4) + 1
WRAPS = 2**32  # added to a valid index, it gives one that is the same as an int32


class Row(NamedTuple):
    build: Callable  # of `x`, which is X, and `i`
    indices: list
    dtype: str = "int32"


def array(x, **options):
    return tf.TensorArray(x.dtype, 3, clear_after_read=False, **options).unstack(tf.transpose(x, [1, 0, 2]))


def written(x, steps, until=lambda state: True, **options):
    def step(t, state, rows):
        return t + 1, state + 1, rows.write(t, state)

    start = 0, x[0], tf.TensorArray(x.dtype, tf.shape(x)[1], **options)
    return tf.while_loop(lambda t, state, _: (t < steps) & until(state), step, start)[2].stack()


def summed(x, steps):
    return tf.while_loop(lambda t, _: t < steps, lambda t, total: (t + 1, total + x[:, t]), (0, x[:, 0]))[1]


def searched(x, wanted):
    return tf.while_loop(lambda t: tf.not_equal(x[0, 0, t], tf.cast(wanted, x.dtype)), lambda t: [t + 1], [0])


def sparse(i):
    return tf.SparseTensor(i, tf.ones(tf.shape(i)[:1]), [2, 3])


def flat(x):
    return tf.reshape(x, [-1])


ONE = [1, 3, -1, -3, -4, 2**31 - 1, -(2**31)]  # along an axis of 3
IDS = [[0, 2], [0, 3], [-1, 0], [0, 4], [-2, 0], [2**31 - 1, 0]]
WIDE_IDS = [[0, 2], [0, 3], [-1, 0], [0, WRAPS + 1], [-WRAPS, 0]]
POINTS = [[[0, 2], [1, 0]], [[0, 3], [1, 0]], [[0, 1], [1, -1]], [[0, 0], [2, 0]], [[-1, 0], [1, 0]]]
WIDE_POINTS = [*POINTS, [[0, 0], [1, WRAPS]]]
BOXES = [[0.0, 0.0, 1.0, 1.0], [0.2, 0.2, 0.8, 0.6]]

# fmt: off
ROWS = {
    "subscript": Row(lambda x, i: x[:, i], ONE),
    "subscript_int64": Row(lambda x, i: x[:, i], [1, 3, -1, WRAPS + 1, -WRAPS], "int64"),
    "subscript_of_constant": Row(lambda x, i: tf.constant(X[0])[i] + x[0, 0], ONE),
    "subscript_of_integers": Row(lambda x, i: tf.cast(x, tf.int32)[1, i, 2:], ONE),
    "subscript_of_unit_axis": Row(lambda x, i: tf.reduce_sum(x, 0, keepdims=True)[i], [0, 1, -1, -2]),
    "subscript_with_ellipsis": Row(lambda x, i: x[..., i, None, i:], ONE),
    "subscript_of_high_rank": Row(lambda x, i: x[None, None, None][:, :, :, :, i], ONE),
    "two_subscripts": Row(lambda x, i: x[i - 1, i], [1, 2, 3, -2, -1]),
    "subscript_and_range": Row(lambda x, i: x[1:, i], ONE),
    "subscript_of_shape": Row(lambda x, i: tf.shape(x)[i], ONE),
    "constant_subscript": Row(lambda x, i: x[:, :i][:, 1], [2, 1, 0, 3]),
    "constant_subscript_from_end": Row(lambda x, i: x[:, :i][:, -2] @ tf.ones((4, 4)), [2, 1, 0, 3]),
    "constant_subscript_of_integers": Row(lambda x, i: tf.cast(x, tf.int32)[:, :i][0, 1], [2, 1, 0, 3]),
    "constant_gather": Row(lambda x, i: tf.gather(x[:, :i], 1, axis=1), [2, 1, 3]),
    "constant_slice": Row(lambda x, i: tf.slice(x[:, :i], [0, 1, 0], [2, 1, 4]), [2, 1, 0, 3]),
    "constant_slice_of_integers": Row(
        lambda x, i: tf.slice(tf.cast(x, tf.int32)[:, :i], [0, 1, 0], [2, 1, 4]), [2, 1, 3]),
    "constant_open_slice": Row(lambda x, i: tf.slice(x[:, :i], [0, 2, 0], [-1, -1, -1]), [3, 1, 0]),
    "constant_mirror_pad": Row(lambda x, i: tf.pad(x[:, :i], [[0, 0], [2, 0], [0, 0]], "REFLECT"), [3, 2, 1]),
    "constant_symmetric_pad": Row(lambda x, i: tf.pad(x[:, :i], [[0, 0], [0, 2], [0, 0]], "SYMMETRIC"), [2, 1, 3]),
    "inner_size": Row(lambda x, i: x[0, :2, :i] @ np.ones((2, 3), "float32"), [2, 4, 3]),
    "constant_top_k": Row(lambda x, i: tf.math.top_k(x[:, :, :i], 2)[0], [3, 1]),
    "slice_begin": Row(lambda x, i: tf.slice(x, [0, i, 0], [2, 2, 4]), [1, 2, 0, -1, 4, 2**31 - 1]),
    "slice_begin_int64": Row(lambda x, i: tf.slice(x, [0, i, 0], np.int64([2, 2, 4])), [1, 2, WRAPS], "int64"),
    "open_slice": Row(lambda x, i: tf.slice(x, [0, i, 0], [-1, -1, -1]), [1, 4, -1, 2]),
    "whole_slice": Row(lambda x, i: tf.slice(x, [0, i, 0], [2, 3, 4]), [0, 1, -1]),
    "slice_size": Row(lambda x, i: tf.slice(x, [0, 1, 0], [2, i, 4]), [1, 3, -1, -2, 2]),
    "split": Row(lambda x, i: tf.split(x, i, 1, 2), [[1, 2], [2, 2], [1, 1], [-1, 2], [4, -1], [-2, 5]]),
    "pad": Row(lambda x, i: tf.pad(x, [[0, 0], [i, 0], [0, 0]]), [1, -1, 2]),
    "mirror_pad": Row(lambda x, i: tf.pad(x, [[0, 0], [i, 0], [0, 0]], "REFLECT"), [1, 3, -1, 2]),
    "pad_to_length": Row(lambda x, i: tf.pad(x[:, :i], [[0, 0], [2 - tf.shape(x[:, :i])[1], 0], [0, 0]]), [1, 3, 2]),
    "slice_to_length": Row(lambda x, i: tf.slice(x, [0, 0, 0], [2, tf.shape(x[:, :i])[1] - 3, 4]), [2, 1]),
    "tile": Row(lambda x, i: tf.tile(x, [1, i, 1]), [2, -1, 1]),
    "roll": Row(lambda x, i: tf.roll(x, i, 1), [1, -4, WRAPS + 1], "int64"),
    "top_k": Row(lambda x, i: tf.math.top_k(x, i)[0], [2, 5, -1, 4]),
    "nth_element": Row(lambda x, i: raw.NthElement(input=x, n=i), [2, 4, -1]),
    "gather": Row(lambda x, i: tf.gather(x, i, axis=1), IDS),
    "gather_int64": Row(lambda x, i: tf.gather(x, i, axis=1), WIDE_IDS, "int64"),
    "gather_one": Row(lambda x, i: tf.gather(x, i, axis=1), ONE),
    "gather_shifted": Row(lambda x, i: tf.gather(x, tf.argmin(x[0, 0], output_type=tf.int32) + i, axis=1), ONE[:4]),
    "gather_narrowed": Row(
        lambda x, i: tf.gather(x, tf.minimum(tf.cast(tf.maximum(i, 0), tf.int32), 1)), [1, WRAPS - 1], "int64"),
    "gather_in_batches": Row(lambda x, i: tf.gather(x, i, axis=1, batch_dims=1), IDS),
    "gather_elements": Row(lambda x, i: tf.gather(x[..., 0], i[:, None], axis=1, batch_dims=1), WIDE_IDS, "int64"),
    "gather_nd": Row(tf.gather_nd, WIDE_POINTS, "int64"),
    "embedding_bag": Row(lambda x, i: tf.sparse.segment_mean(x[0], i, [0, 0]), WIDE_IDS, "int64"),
    "one_hot": Row(lambda x, i: tf.one_hot(i, 3), WIDE_IDS, "int64"),
    "in_top_k": Row(lambda x, i: tf.math.in_top_k(i, x[..., 0], 1), WIDE_IDS, "int64"),
    "labels": Row(lambda x, i: tf.nn.sparse_softmax_cross_entropy_with_logits(i, x[..., 0]), WIDE_IDS, "int64"),
    "scatter_nd": Row(lambda x, i: tf.scatter_nd(i, x[:, 0], tf.shape(x, tf.int64)), WIDE_POINTS, "int64"),
    "scatter_update": Row(lambda x, i: tf.tensor_scatter_nd_update(x, i, -x[:, 0]), WIDE_POINTS, "int64"),
    "scatter_one_update": Row(lambda x, i: tf.tensor_scatter_nd_update(x[0], [[i]], -x[:1, 0]), ONE),
    "scatter_add": Row(lambda x, i: tf.tensor_scatter_nd_add(x, i, x[:, 0]), POINTS),
    "scatter_max": Row(lambda x, i: tf.tensor_scatter_nd_max(x, i, x[:, 0] * 9), POINTS),
    "slice_update": Row(lambda x, i: raw.TensorStridedSliceUpdate(
        input=x[0], begin=[i], end=[i + 1], strides=[1], value=-x[0, 0], shrink_axis_mask=1), ONE[:5]),
    "range_update": Row(lambda x, i: raw.TensorStridedSliceUpdate(
        input=x[0], begin=[i], end=[i + 2], strides=[1], value=-x[0, :2]), [1, 2, 0]),
    "slice_gradient": Row(lambda x, i: raw.StridedSliceGrad(
        shape=[3, 4], begin=[i], end=[i + 1], strides=[1], dy=x[0, 0], shrink_axis_mask=1), ONE[:5]),
    "segment_sum": Row(lambda x, i: tf.math.unsorted_segment_sum(x, i, 3), WIDE_IDS, "int64"),
    "segment_max": Row(lambda x, i: tf.math.unsorted_segment_max(x, i, 3), IDS),
    "segment_product": Row(lambda x, i: tf.math.unsorted_segment_prod(tf.cast(x, tf.int64), i, 3), IDS),
    "sorted_segments": Row(tf.math.segment_mean, [[0, 2], [-1, 0], [1, 0], [0, 0]]),
    "counted_segments": Row(lambda x, i: tf.sparse.segment_sum(x[0], [0, 1], i, num_segments=3), IDS[:4]),
    "partition": Row(lambda x, i: tf.dynamic_partition(x, i, 3)[0], IDS),
    "stitch": Row(lambda x, i: tf.dynamic_stitch([i], [x]), [[1, 0], [-1, 0]]),
    "bincount": Row(
        lambda x, i: raw.DenseBincount(input=i, size=np.int64(3), weights=np.float32([])), WIDE_IDS, "int64"),
    "reverse_sequence": Row(lambda x, i: tf.reverse_sequence(x, i, 1, 0), [*WIDE_IDS, [4, 0]], "int64"),
    "unravel": Row(lambda x, i: tf.unravel_index(i, [1, 3]), [[0, 2], [0, 3]]),
    "permutation": Row(lambda x, i: tf.math.invert_permutation(i), [[1, 0], [0, 2], [-1, 0]]),
    "to_dense": Row(lambda x, i: tf.sparse.to_dense(sparse(i), validate_indices=False), WIDE_POINTS, "int64"),
    "sparse_product": Row(lambda x, i: tf.sparse.sparse_dense_matmul(sparse(i), x[0]), POINTS, "int64"),
    "sparse_sum": Row(lambda x, i: tf.sparse.add(sparse(i), x[..., 0]), POINTS, "int64"),
    "fill_rows": Row(
        lambda x, i: tf.sparse.fill_empty_rows(sparse(i), 0.0)[0].values, [POINTS[0], *POINTS[3:]], "int64"),
    "ragged_gather": Row(lambda x, i: tf.gather(
        tf.RaggedTensor.from_row_splits(flat(x), [0, 4, 5, 24], validate=False), i).values, WIDE_IDS, "int64"),
    "crops": Row(
        lambda x, i: tf.image.crop_and_resize(x[..., None], BOXES, i, [2, 2]), [[0, 1], [0, 2], [-1, 0], [2**30, 0]]),
    "decoded": Row(lambda x, i: tf.nn.ctc_greedy_decoder(tf.transpose(x, [1, 0, 2]), i)[1], [[3, 2], [4, 2]]),
    "list_read": Row(lambda x, i: array(x).read(i), ONE),
    "list_gather": Row(lambda x, i: array(x).gather(i), IDS),
    "list_write": Row(lambda x, i: array(x).write(i, -x[:, 0]).stack(), ONE),
    "list_of_one": Row(lambda x, i: tf.TensorArray(x.dtype, 1).write(i, x).stack(), [0, 1, -1]),
    "growing_list": Row(lambda x, i: array(x, dynamic_size=True).write(i, -x[:, 0]).stack(), [1, 3]),
    "unlike_elements": Row(
        lambda x, i: tf.TensorArray(x.dtype, 2, infer_shape=False).write(i * 0, x[:, :2]).write(1, x[:, :i]).stack(),
        [2, 3, 1]),
    "counted_writes": Row(written, [3, 4, 2]),
    "open_ended_writes": Row(lambda x, i: written(x, i, lambda state: tf.reduce_max(state) < 99), [3, 4, 2]),
    "counted_reads": Row(summed, [3, 4, 2]),
    "search": Row(searched, [3, 9, 1]),
    "branch": Row(lambda x, i: tf.cond(i < 5, lambda: x[:, i], lambda: x[:, 0]), [1, 3, 7]),
}
# fmt: on
