"""Steps that pick or place elements by index."""

import numpy as np
import tensorflow as tf

from tests.random_programs.steps import NUMBERS, step


def positions(d, size, shape):
    """Indices below `size`: a constant, or an input."""
    return d.operand(shape, d.pick(tf.int32, tf.int64), values=d.rng.integers(0, max(size, 1), shape))


@step(ranks=range(1, 6), weight=2)
def look_up(d, x):
    axis = d.number(0, len(x.shape))
    batch = d.number(0, axis + 1)
    indices = positions(d, x.shape[axis], [*x.shape[:batch], *d.pick((), (3,), (2, 1))])
    return lambda a, at: tf.gather(a, at, axis=axis, batch_dims=batch), indices


@step(ranks=range(1, 6))
def look_up_points(d, x):
    depth = d.number(1, len(x.shape) + 1)
    return tf.gather_nd, positions(d, min(x.shape[:depth]), [*d.pick((), (3,), (2, 1)), depth])


@step(NUMBERS, ranks=range(1, 5), weight=2)
def scatter(d, x):
    count = d.number(0, x.shape[0] + 1)
    distinct = d.operand((count, 1), tf.int32, values=d.rng.permutation(x.shape[0])[:count, None])
    apply, indices = d.pick(
        (tf.tensor_scatter_nd_update, distinct),
        (d.pick(tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_max), positions(d, x.shape[0], (count, 1))),
        (lambda a, at, rows: tf.scatter_nd(at, rows, tf.shape(a, at.dtype)), positions(d, x.shape[0], (count, 1))),
    )
    return apply, indices, d.operand((count, *x.shape[1:]), x.dtype)


@step(NUMBERS, ranks=range(1, 5))
def segments(d, x):
    return d.pick(
        lambda a, ids: tf.math.unsorted_segment_sum(a, ids - 1, 3),
        lambda a, ids: tf.math.unsorted_segment_max(a, ids * 0, 1),
        lambda a, ids: tf.math.segment_sum(a, tf.sort(ids)),
        lambda a, ids: tf.boolean_mask(a, ids > 1),
        lambda a, ids: tf.repeat(a, ids, 0),
    ), positions(d, 4, x.shape[:1])


@step("i", ranks=range(5), weight=3)
def encode(d, x):
    depth, axis = d.number(1, 5), d.number(-1, len(x.shape) + 1)
    table = d.constant((depth, 3), tf.float32)
    return d.pick(
        lambda a: tf.one_hot(a, depth, axis=axis),
        lambda a: tf.sequence_mask(a, depth),
        lambda a: tf.gather(table, a % depth),
        lambda a: tf.where(a > 0),
    )


@step(ranks=range(1, 6))
def window(d, x):
    axis = d.number(0, len(x.shape))
    before, start = (slice(None),) * axis, positions(d, x.shape[axis], ())
    return d.pick(
        lambda a, at: a[(*before, at)],
        lambda a, at: a[(*before, slice(at, None))],
        lambda a, at: a[(*before, slice(None, at - 2))],
        lambda a, at: tf.slice(a, tf.one_hot(axis, len(a.shape), at, at * 0), np.full(len(a.shape), -1, at.dtype.name)),
        lambda a, at: tf.roll(a, at, axis),
    ), start


@step(NUMBERS, ranks=range(2, 6))
def matrices(d, x):
    lower, upper, lengths = d.number(-1, 2), d.number(-1, 2), d.rng.integers(0, x.shape[1] + 1, x.shape[0])
    amounts = d.rng.integers(0, 2, (len(x.shape), 2)).astype("int32")
    return d.pick(
        lambda a: tf.linalg.band_part(a, lower, upper),
        tf.linalg.diag_part,
        tf.linalg.diag,
        lambda a: tf.linalg.set_diag(a, tf.linalg.diag_part(a) * 2),
        lambda a: tf.reverse_sequence(a, lengths, 1, 0),
        lambda a: tf.pad(a, amounts, constant_values=3),
    )


@step(NUMBERS, ranks=range(1, 5), weight=4)
def sized_by_data(d, x):
    """Shapes that come from the values of an input, and so change between calls while the inputs' shapes stay."""
    sizes = d.operand([len(x.shape)], tf.int32, fed=True, values=d.rng.permutation(list(x.shape)))
    axis = d.axis(x)
    return d.pick(
        tf.reshape,
        lambda a, shape: tf.reshape(a + a, shape) * 2,
        lambda a, shape: tf.reduce_sum(tf.reshape(a * a, shape), axis),
        lambda a, shape: tf.reshape(tf.sign(a), [shape[0], -1]),
        lambda a, shape: tf.fill(shape, tf.reduce_sum(a)),
        lambda a, shape: tf.tile(a, shape % 2 + 1),
        lambda a, shape: tf.pad(a, tf.stack([shape % 2, shape // 3], 1)),
        lambda a, shape: tf.slice(a, shape * 0, tf.minimum(shape, tf.shape(a))),
        lambda a, shape: tf.cond(shape[0] > 2, lambda: tf.reshape(a + a, shape) - 1, lambda: a),
    ), sizes


@step(NUMBERS, ranks=range(1, 4), weight=2)
def place(d, x):
    sizes = [d.number(2, 5), d.number(2, 5)]
    at = d.operand((1, 2), tf.int64, values=d.rng.integers(0, min(sizes), (1, 2)))
    shape = d.operand([2], tf.int64, values=np.array(sizes))
    return d.pick(
        lambda a, at, shape: tf.sparse.to_dense(tf.SparseTensor(at, tf.reduce_sum(a)[None], shape)),
        lambda a, at, shape: tf.scatter_nd(at, tf.reduce_sum(a)[None], shape),
        lambda a, at, shape: tf.math.unsorted_segment_sum(tf.stack([a, a]), at[0], shape[0]),
    ), at, shape  # fmt: skip


@step("f", ranks=[2], exact=False)
def label(d, x):
    return lambda a, ids: tf.nn.sparse_softmax_cross_entropy_with_logits(ids, a), positions(d, x.shape[1], x.shape[:1])


@step(NUMBERS, ranks=range(1, 5))
def through_list(d, x):
    def rows(a):
        return tf.TensorArray(a.dtype, tf.shape(a)[0], clear_after_read=False).unstack(a)

    def running(a, at):
        return tf.while_loop(lambda i, _: i <= at, lambda i, total: (i + 1, total + a[i]), (0, a[0]))[1]

    if 0 in x.shape:
        return tf.identity
    at = d.operand((), tf.int32, values=d.rng.integers(0, x.shape[0], ()))
    return d.pick(lambda a, at: rows(a).read(at), lambda a, at: rows(a).write(at, a[0] * 2).stack(), running), at
