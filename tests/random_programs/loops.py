"""Steps with loops and branches."""

import tensorflow as tf

from tests.random_programs.steps import NUMBERS, step


@step(NUMBERS, brittle=True, weight=2)
def control_flow(d, x):
    count = d.number(0, 4)
    return d.pick(
        lambda a: tf.cond(tf.reduce_sum(a) > 0, lambda: a + a, lambda: a * a),
        lambda a: tf.switch_case(tf.size(a) % 4, [lambda: a, lambda: a + 1, lambda: a * 2]),
        lambda a: tf.while_loop(lambda i, b: i < count, lambda i, b: (i + 1, b + a), (0, a))[1],
        lambda a: tf.while_loop(lambda b: tf.reduce_max(b) < 3, lambda b: [b + 1], [a], maximum_iterations=9)[0],
        lambda a: tf.boolean_mask(tf.reshape(a, [-1]), tf.reshape(a, [-1]) > 0),
    )


@step(NUMBERS, ranks=range(1, 6), brittle=True, weight=2)
def over_rows(d, x):
    backward, start = d.pick(True, False), d.number(0, 2)
    if not x.shape[0]:
        return tf.identity  # eagerly, a loop over no rows loses their shape, which a graph keeps

    def collect(a):
        rows = tf.TensorArray(a.dtype, 0, dynamic_size=True).write(0, a[0])
        body = lambda i, rows: (i + 1, rows.write(rows.size(), a[i] + a[0]))  # noqa: E731
        return tf.while_loop(lambda i, _: i < tf.shape(a)[0], body, (start, rows))[1].stack()

    def lengthen(a):
        shapes = tf.TensorShape([]), tf.TensorShape([None, *a.shape[1:]])
        return tf.while_loop(lambda i, _: i < 2, lambda i, b: (i + 1, tf.concat([b, a[:1]], 0)), (start, a), shapes)[1]

    return d.pick(
        lambda a: tf.map_fn(lambda row: row * row, a),
        lambda a: tf.scan(lambda total, row: tf.maximum(total, row), a, reverse=backward),
        lambda a: tf.foldl(lambda total, row: row - total, a),
        collect,
        lengthen,
    )
