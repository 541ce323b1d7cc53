"""Branches and loops, both as functions and as TensorFlow 1's Switch and Merge."""

import contextlib

import numpy as np

from tests.ops.table import case, fed, noise, program, x


@contextlib.contextmanager
def switches_and_merges(tf):
    tf.compat.v1.disable_control_flow_v2()
    try:
        yield
    finally:
        tf.compat.v1.enable_control_flow_v2()


def old(build, **arguments):
    """A row built with TensorFlow 1's control flow and tensor arrays."""

    def build_old(tf, **given):
        with switches_and_merges(tf):
            return build(tf, **given)

    return program(f"{build.__name__}_v1", build_old, **arguments)


def new(build, **arguments):
    return program(build.__name__, build, **arguments)


def both(build, **arguments):
    return [new(build, **arguments), old(build, **arguments)]


def branch(tf, a, limit):
    return tf.cond(tf.reduce_sum(a) < limit, lambda: a * 2, lambda: tf.tanh(a))


def branch_results_alias(tf, a, b, flag):
    return tf.cond(flag, lambda: (b, a, a, tf.constant(1.0)), lambda: (a + b, a + b, b, tf.constant(2.0)))


def branch_shapes_differ(tf, a, flag):
    return tf.cond(flag, lambda: tf.concat([a, a], 0), lambda: a[:1]) + 1


def known_branch(tf, a):
    return tf.cond(tf.shape(a)[1] > 2, lambda: a + 1, lambda: a[:, :1])


def guarded_reshape(tf, a, count):
    """The branch that is not taken would fail on this shape."""
    rows = tf.tile(a, [count, 1])
    return tf.cond(tf.size(rows) > 6, lambda: tf.reshape(rows, [9]), lambda: tf.reshape(rows, [-1]) * 2)


def switch(tf, a, index):
    return tf.switch_case(index, [lambda n=n: a * n + n for n in range(5)])


def until_small(tf, a):
    return tf.while_loop(lambda n, a: tf.reduce_max(a) > 0.1, lambda n, a: (n + 1, a / 2), [0, a])


def rotate(tf, a, b, c, count):
    return tf.while_loop(lambda n, *_: n < count, lambda n, a, b, c: (n + 1, c, a, b), [0, a, b, c])


def second_counters(tf, count):
    def body(i, same, faster, later):
        return i + 1, same + 1, faster + 2, later + 1

    return tf.while_loop(lambda i, *_: i < count, body, [0, 0, 0, 1])


def equal_at_first(tf, a, count):
    """p and q differ from the second step on, and r from the third."""

    def body(i, p, q, r, s):
        return i + 1, p + 1, q * 2, r + p, s + q

    return tf.while_loop(lambda i, *_: i < count, body, [0, a, a, a, a])


def gradient_of_branch(tf, a, flag):
    y = tf.cond(flag, lambda: tf.tanh(a) * tf.reduce_sum(a * a), lambda: tf.sin(a[0] * 2) * a)
    return tf.gradients(y * y, a)


def grow(tf, a, count):
    shapes = [tf.TensorShape([]), tf.TensorShape([None, 3])]
    body = lambda n, rows: (n + 1, tf.concat([rows, a[:1] * tf.cast(n, tf.float32)], 0))  # noqa: E731
    return tf.while_loop(lambda n, _: n < count, body, [0, tf.zeros([0, 3])], shapes)[1]


def nested(tf, a, count):
    def outer(i, total):
        def inner(j, total):
            return j + 1, tf.cond(j % 2 > 0, lambda: total * 0.5, lambda: total + a)

        return i + 1, tf.while_loop(lambda j, _: j < i, inner, [0, total])[1]

    return tf.while_loop(lambda i, _: i < count, outer, [0, a])[1]


def strided_count(tf, a, count):
    return tf.while_loop(lambda i, _: i < count, lambda i, total: (i + 3, total + a[:, i]), [1, a[:, 0]])


def count_down(tf, a):
    last = tf.shape(a)[0] - 2
    return tf.while_loop(lambda i, _: i >= 0, lambda i, total: (i - 2, total * 0.5 + a[i]), [last, a[0]])


def count_inclusive(tf, a):
    return tf.while_loop(lambda i, _: i <= tf.shape(a)[0], lambda i, total: (i + 1, total + a[:, i]), [1, a[:, 0]])


def guarded_read(tf, a, at, count):
    """The read is the same in every step, and out of range if there is none."""
    return tf.while_loop(lambda i, _: i < count, lambda i, total: (i + 1, total + tf.gather(a, at)), [0, a[0]])[1]


def short(tf, a):
    return tf.while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, a * a + tf.cast(i, tf.float32)), [0, a])


def capped(tf, a):
    return tf.while_loop(lambda a: tf.reduce_sum(a) < 1e3, lambda a: [tf.abs(a) * 2], [a], maximum_iterations=4)


def asserted(tf, a):
    with tf.control_dependencies([tf.raw_ops.Assert(condition=tf.reduce_max(a) < 9, data=[a]), tf.no_op()]):
        return -a


CASES = [
    *both(branch, a=x(2, 3), limit=fed(100.0)),
    new(branch, a=x(2, 3), limit=fed(-100.0)),
    *both(branch_results_alias, a=x(2), b=x(2, seed=1), flag=fed(True)),
    new(branch_results_alias, a=x(2), b=x(2, seed=1), flag=fed(False)),
    new(branch_shapes_differ, a=x(2, 3), flag=fed(True)),
    new(branch_shapes_differ, a=x(2, 3), flag=fed(False)),
    new(guarded_reshape, a=x(2, 3), count=fed(1)),
    new(guarded_reshape, a=x(3, 3), count=fed(1)),
    *both(known_branch, a=x(2, 3)),
    *[new(switch, a=x(2), index=fed(index)) for index in (-1, 0, 3, 7)],
    *both(until_small, a=x(2, 3)),
    new(rotate, a=x(2), b=x(2, seed=1), c=x(2, seed=2), count=fed(4)),
    new(second_counters, count=fed(5)),
    new(equal_at_first, a=fed(np.ones(2, "float32")), count=fed(4)),
    *[new(gradient_of_branch, a=x(2, 3), flag=fed(flag)) for flag in (True, False)],
    *both(grow, a=x(2, 3), count=fed(3)),
    *both(nested, a=x(2, 3), count=fed(4)),
    *[new(strided_count, a=x(2, 9), count=fed(count)) for count in (8, 7, -2)],
    *[new(count_down, a=x(rows, 3)) for rows in (1, 6, 7)],
    new(count_inclusive, a=x(3, 5)),
    new(guarded_read, a=x(2, 3), at=fed(5), count=fed(0)),
    new(guarded_read, a=noise(2, 3), at=fed(1), count=fed(2)),
    *both(short, a=x(2, 3)),
    *both(capped, a=x(2, 3)),
    new(asserted, a=x(2, 3)),
    *[case("ToBool", input=value) for value in (fed(0.0), fed(-2), x(2, 3), x(0, 3))],
]
