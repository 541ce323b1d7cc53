"""Steps that spell out the longer patterns which rewrites match, each with variations that must not be rewritten."""

import numpy as np
import tensorflow as tf

from tests.random_programs.steps import FLOATS, NUMBERS, step


def _matrix(d, x, rows, columns):
    """Small enough that a recurrent layer does not magnify rounding errors."""
    return (d.rng.integers(-2, 3, (rows, columns)) / 8).astype(x.dtype.as_numpy_dtype)


@step(FLOATS, exact=False, weight=2)
def spelt_activation(d, x):
    top, zero, alpha = d.pick(6, 6, 5), d.pick(0, 0, 0.5), d.constant(d.broadcastable(x.shape), x.dtype)
    gain = d.pick(1.0, 0.5, -2.0)
    return d.pick(
        lambda a: tf.minimum(tf.nn.relu(a * 4), top),
        lambda a: tf.maximum(tf.minimum(a * 4, top), zero),
        lambda a: tf.nn.relu(a) + alpha * (a - abs(a)) * 0.5,
        lambda a: tf.maximum(a, zero) - alpha * tf.minimum(a, zero),
        lambda a: a * gain * tf.math.erfc(a * -gain + zero),
        lambda a: a * (tf.nn.relu6(a * gain + top / 2) / 6),
    )


@step(FLOATS, ranks=range(1, 6), exact=False, weight=2)
def spelt_normalization(d, x):
    axes = d.pick([-1], [d.axis(x)], sorted({d.axis(x) % len(x.shape) for _ in range(2)}))
    other_axes, shift = d.pick(axes, axes, axes, [0]), d.pick(1e-9, -1.0, 3.0)
    gain, offset = (d.constant(d.pick(x.shape[-1:], d.broadcastable(x.shape)), x.dtype) for _ in range(2))
    matrix = d.constant((x.shape[-1], d.number(1, 4)), x.dtype)

    def parts(a):
        centred = a - tf.reduce_mean(a, axes, True)
        return centred, tf.reduce_mean(tf.square(centred), other_axes, True) + 0.1

    def divided(a):
        centred, variance = parts(a)
        return centred / tf.sqrt(variance)

    def multiplied(a):
        centred, variance = parts(a)
        return centred * (tf.math.rsqrt(variance) * gain) + offset

    return d.pick(
        divided, multiplied, lambda a: tf.tensordot(multiplied(a), matrix, 1), lambda a: tf.nn.softmax(a + shift)
    )


@step(NUMBERS, weight=2)
def constant_arithmetic(d, x):
    first, second = (d.constant(d.pick((), d.broadcastable(x.shape)), x.dtype) for _ in range(2))
    return d.pick(
        lambda a: a * 2 * first,
        lambda a: a * first * second,
        lambda a: first + -a,
        lambda a: a + -(a * first),
        lambda a: a * first - -a,
        lambda a: a**2,
        lambda a: (tf.broadcast_to(a, tf.concat([[2], tf.shape(a)], 0)) - 1) * 2,
        lambda a: tf.tile(a[None], [3] + [1] * len(a.shape)) + a,
        lambda a: tf.where(~(a > first), a, second),
    )


@step(ranks=range(1, 6), weight=2)
def size_arithmetic(d, x):
    axis, other, divisor, less = d.axis(x), d.axis(x), d.pick(2, 3, -2, 0.5), d.number(0, 6)
    rounding, dtype = d.pick(tf.identity, tf.floor, tf.math.ceil), d.pick(tf.int32, tf.int64)
    return d.pick(
        lambda a: tf.cast(rounding(tf.cast(tf.shape(a)[axis] - less, tf.float64) / divisor), dtype),
        lambda a: tf.cast(tf.shape(a) / 4, tf.float32),
        lambda a: tf.shape(a)[axis] >= tf.shape(tf.reverse(a, [0]))[other],
        lambda a: tf.maximum((tf.shape(a)[axis] - less) // 2, 0),
    )


@step(ranks=range(1, 5))
def regrouping(d, x):
    axis, other = d.axis(x), d.axis(x)

    def late(a):
        """`axis`, but only known at run time."""
        return axis + tf.cast(tf.reduce_sum(tf.cast(a, tf.float32)) > 1e9, tf.int32)

    return d.pick(
        lambda a: tf.unstack(tf.stack([a, tf.reverse(a, [0])], axis), axis=other, num=2)[1],
        lambda a: tf.concat([a[:0], a, a[:0]], 0),
        lambda a: tf.concat([a, a], late(a)),
        lambda a: tf.gather(a, [0, 0], axis=late(a)),
    )


@step(FLOATS, ranks=[3, 4, 5], weight=4)
def channels_first(d, x):
    rank, axis, keep = len(x.shape), d.axis(x), d.pick(True, False)
    to_first, to_last = [0, rank - 1, *range(1, rank - 1)], [0, *range(2, rank), 1]
    there, back = d.pick((to_first, to_last), (to_last, to_first))
    moved = [x.shape[each] for each in there]
    bias, amounts = d.constant(d.broadcastable(moved), x.dtype), d.rng.integers(0, 2, (rank, 2)).astype("int32")
    begin, mode = d.rng.integers(0, 2, rank).astype("int32"), d.pick("CONSTANT", "SYMMETRIC")
    between = d.pick(
        lambda a: tf.nn.relu(a + bias) * a,
        lambda a: a - tf.reduce_max(a, list(range(2, rank)), True),
        lambda a: tf.concat([a, -a], axis),
        lambda a: tf.pad(a, amounts, mode),
        lambda a: tf.slice(a, begin, [-1] * rank),
        lambda a: a[..., ::-1, 1:],
        lambda a: tf.gather(a, [0, 0], axis=axis),
        lambda a: tf.subtract(*tf.split(a, 2, axis)),
        lambda a: tf.split(a, [1, -1], axis)[1],
        lambda a: tf.squeeze(-tf.expand_dims(a, axis), axis),
        lambda a: tf.reshape(-tf.reshape(a, [tf.shape(a)[0], tf.shape(a)[1], -1]), tf.shape(a)),
    )
    return d.pick(
        lambda a: tf.transpose(between(tf.transpose(a, there)), back),
        lambda a: between(tf.transpose(a, there)),
        lambda a: tf.reduce_sum(between(tf.transpose(a, there)), axis, keep),
    )


@step(FLOATS, ranks=[4], exact=False)
def normalized_channels(d, x):
    axis = d.pick(1, 1, 2)

    def normalized(a):
        mean, variance = tf.nn.moments(a, [axis], keepdims=True)
        return (a - mean) * tf.math.rsqrt(variance + 0.1)

    return lambda a: normalized(tf.transpose(a, [0, 3, 1, 2]))


@step(FLOATS, ranks=[4], weight=2)
def strided_block(d, x):
    """The end of one ResNet stage and the start of the next."""
    channels, window, dilation = x.shape[-1], d.number(1, 4), d.pick(1, 1, 2)
    inner, outer = d.constant((window, window, channels, channels), x.dtype), d.constant((1, 1, channels, 2), x.dtype)
    padding, strides = d.pick("SAME", "SAME", "VALID"), d.pick(2, 2, [3, 1])
    bias, has_shortcut = d.constant(d.broadcastable(x.shape), x.dtype), d.pick(True, False)

    def block(a):
        y = tf.nn.conv2d(a, inner / 4, 1, padding, dilations=dilation) + bias
        return tf.nn.conv2d(tf.nn.relu(y + a if has_shortcut else y), outer, strides, "VALID")

    return block if 0 not in x.shape else tf.identity


@step(FLOATS, exact=False, weight=2)
def complex_arithmetic(d, x):
    apply = d.pick(
        lambda z: z * z + tf.math.conj(z), lambda z: z / (z * z * 0.01 + 9), lambda z: tf.exp(z * 0.01), lambda z: -z,
        lambda z: tf.matmul(z, z, adjoint_b=True), lambda z: tf.reshape(tf.reverse(z, [0]), tf.shape(z)[::-1]),
        lambda z: z * tf.cast(tf.math.real(z), z.dtype), lambda z: tf.cast(tf.equal(z, tf.math.conj(z)), z.dtype),
    )  # fmt: skip
    part = d.pick(tf.math.real, tf.math.imag, tf.abs)
    return (lambda a, b: part(apply(tf.complex(a, b)))), d.operand(d.broadcastable(x.shape), x.dtype)


@step(NUMBERS, ranks=range(1, 5), weight=3)
def counted_loop(d, x):
    """Counters that rise or fall, by any stride, to bounds that may leave no step at all."""
    less, stride, first, fixed = d.number(0, 7), d.pick(1, 1, 2, 3), d.pick(0, 0, 1, -2), d.pick(0, 2, 40)
    bound = d.pick(lambda n: n, lambda n: n - less, lambda n: (n - less) // 2, lambda n: less - n, lambda n: fixed)
    rises, is_strict = d.pick(True, True, False), d.pick(True, True, False)
    ordered, result = (tf.less if is_strict else tf.less_equal), d.number(0, 4)

    def loop(a):
        size = tf.shape(a)[0]
        last = bound(size)

        def body(i, total, twin, array):
            row = tf.gather(tf.concat([a, a[:1] * 0], 0), i % tf.maximum(size, 1))
            written = array.write(array.size(), row + tf.cast(i % 2, a.dtype))
            return i + stride if rises else i - stride, tf.maximum(total, row), tf.maximum(twin, row), written

        row = tf.reduce_sum(a * 0, 0)
        array = tf.TensorArray(a.dtype, 0, dynamic_size=True, clear_after_read=False).write(0, row)
        test = (lambda i, *_: ordered(i, last)) if rises else (lambda i, *_: ordered(first, i))
        i, total, twin, array = tf.while_loop(test, body, (first if rises else last, row, row, array))
        return [tf.convert_to_tensor(i), total + twin, array.stack(), array.size()][result]

    return loop


@step(NUMBERS, ranks=range(1, 5), brittle=True, weight=3)
def filled_array(d, x):
    axis, limit = d.axis(x), d.number(-2, 3)

    def by_rows(a):
        size = tf.shape(a)[axis]

        def body(i, array):
            return i + 1, array.write(i, a[(slice(None),) * (axis % len(a.shape)) + (i,)] * 2)

        return tf.while_loop(lambda i, _: i < size, body, (0, tf.TensorArray(a.dtype, size)))[1].stack()

    def until_large(a):
        def body(i, peak, array):
            return i + 1, tf.cast(tf.reduce_max(a[i]), tf.float32), array.write(i, a[i] + a[0])

        start = (0, -9.0, tf.TensorArray(a.dtype, 0, dynamic_size=True))
        return tf.while_loop(lambda i, peak, _: (i < tf.shape(a)[0]) & (peak < limit), body, start)[2].stack()

    def without_loop(a):
        array = tf.TensorArray(a.dtype, 3, clear_after_read=False).write(0, a).write(2, a * a).write(1, a + a)
        return array.stack() + array.read(2) + array.gather([1, 1, 0])

    def unstacked(a):
        array = tf.TensorArray(a.dtype, tf.shape(a)[0], clear_after_read=False).unstack(a)
        return array.gather(tf.range(tf.maximum(array.size() - 1, 1))) + array.read(0) + array.stack()[-1]

    def branches(a):
        sides = [lambda: a + a, lambda: a * a, lambda: tf.cond(tf.shape(a)[axis] > 2, lambda: a, lambda: a * 2)]
        return tf.switch_case(tf.shape(a)[0] - 1, sides)

    return d.pick(by_rows, until_large, without_loop, unstacked, branches) if 0 not in x.shape else tf.identity


@step(FLOATS, ranks=[3], exact=False, weight=3)
def recurrent(d, x):
    units, (_, batch, width) = d.number(1, 4), x.shape
    kernel, memory, bias = (_matrix(d, x, rows, 4 * units) for rows in (width, units, 1))
    gate, rest, is_masked = d.pick(tf.sigmoid, tf.sigmoid, tf.tanh), d.pick(1, 1, 1, 0.5), d.pick(True, False)
    mask = d.rng.random((x.shape[0], batch, 1)) < 0.7

    def lstm(h, c, row):
        i, f, g, o = tf.split(tf.concat([row, h], 1) @ np.concatenate([kernel, memory]) + bias[0], 4, 1)
        c = gate(f) * c + tf.sigmoid(i) * tf.tanh(g)
        return tf.sigmoid(o) * tf.tanh(c), c

    def gru(h, c, row):
        given, recalled = tf.split(row @ kernel + bias, 4, 1), tf.split(h @ memory, 4, 1)
        z, r = tf.sigmoid(given[0] + recalled[0]), gate(given[1] + recalled[1])
        return z * h + (rest - z) * tf.tanh(given[2] + r * recalled[2]), c

    def simple(h, c, row):
        return tf.tanh(row @ kernel[:, :units] + h @ memory[:, :units] + bias[0, :units]), c

    cell = d.pick(lstm, gru, simple)

    def masked(states, rows):
        new = cell(*states, rows[0])
        pairs = zip(new, states, strict=True)
        return tuple(tf.where(tf.tile(rows[1], [1, units]), *pair) for pair in pairs) if is_masked else new

    def layer(a):
        start = tf.ones([tf.shape(a)[1], units], a.dtype)
        return tf.scan(masked, (a, tf.constant(mask)), (start, start * 0))[0]

    return layer if x.shape[0] else tf.identity  # a graph cannot stack no rows of unknown shape
