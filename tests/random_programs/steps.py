"""The steps that random programs are made of, biased toward the patterns that rewrites match.

A step gets a `Draft` and an operand that fits it, and returns a function of tensors, then any more operands.
An *exact* step keeps values on a coarse grid, where every runtime agrees to the bit. A *brittle* one, such as
Floor, would turn a rounding error into a different result, so it only gets exact operands.
"""

import math

import numpy as np
import tensorflow as tf

STEPS = []
FLOATS, NUMBERS, ANY = "f", "fiu", "fiubc"


def step(kinds=ANY, ranks=range(8), exact=True, brittle=False, weight=1):
    def add(make):
        make.kinds, make.ranks, make.exact, make.brittle = kinds, ranks, exact, brittle
        STEPS.extend([make] * weight)
        return make

    return add


@step(NUMBERS, weight=2)
def exact_unary(d, x):
    return d.pick(tf.abs, tf.negative, tf.square, tf.nn.relu, tf.nn.relu6, tf.zeros_like, tf.ones_like, tf.identity)


@step(FLOATS, exact=False, weight=2)
def smooth_unary(d, x):
    return d.pick(
        tf.tanh, tf.sigmoid, tf.sin, tf.cos, tf.nn.elu, tf.nn.selu, tf.nn.softplus, tf.nn.softsign, tf.nn.leaky_relu,
        tf.nn.silu, tf.math.erf, tf.atan, lambda a: tf.exp(-abs(a)), lambda a: tf.math.log(abs(a) + 0.5),
        lambda a: tf.math.rsqrt(abs(a) + 0.5), lambda a: a / (abs(a) + 1), lambda a: a**3,
    )  # fmt: skip


@step(FLOATS, exact=False)
def activation(d, x):
    three, slope, alpha = d.pick(3, 3, 2), d.pick(0.25, 1.5, -0.5), d.constant(d.broadcastable(x.shape), x.dtype)
    return d.pick(
        tf.nn.gelu, lambda a: tf.nn.gelu(a, approximate=True), lambda a: a * 0.5 * (1 + tf.math.erf(a * slope)),
        lambda a: a * tf.nn.relu6(a + three) / 6, lambda a: tf.maximum(a * slope, a),
        lambda a: tf.clip_by_value(a, 0, three * 2), lambda a: tf.nn.relu(a) + alpha * tf.nn.relu(-a),
    )  # fmt: skip


@step(FLOATS, brittle=True)
def rounding(d, x):
    return d.pick(tf.floor, tf.math.ceil, tf.round, tf.sign)


@step(NUMBERS, weight=6)
def binary(d, x):
    apply = d.pick(
        tf.add, tf.add, tf.subtract, tf.multiply, tf.multiply, tf.maximum, tf.minimum, tf.math.squared_difference
    )
    return d.pick(apply, lambda a, b: apply(b, a)), d.partner(x)


@step(NUMBERS, brittle=True)
def integer_division(d, x):
    apply, divisor = d.pick(tf.math.floordiv, tf.math.floormod), d.pick(2, 4, -2, 1) if not x.dtype.is_unsigned else 2
    return lambda a: apply(a, tf.constant(divisor, a.dtype))


@step(FLOATS, exact=False)
def scale(d, x):
    divisor = d.pick(3.0, 8.0, -0.7, 1.0)
    return lambda a: a / divisor


@step(NUMBERS, brittle=True, weight=2)
def compare(d, x):
    return d.pick(tf.less, tf.greater_equal, tf.equal, tf.not_equal), d.partner(x, exact=True)


@step("b")
def logic(d, x):
    return d.pick(tf.logical_and, tf.logical_or, tf.math.logical_xor, lambda a, b: ~a & b), d.partner(x)


@step("b", weight=2)
def select(d, x):
    chosen = d.operand(d.broadcastable(x.shape), d.pick(tf.float32, tf.int32))
    return tf.where, chosen, d.operand(d.broadcastable(x.shape), chosen.dtype)


@step("fiub", brittle=True, weight=2)
def cast(d, x):
    dtype = d.pick(tf.float32, tf.float32, tf.int32, tf.int64, tf.bool, tf.int16, tf.float64, tf.int8)
    is_in_range = x.dtype.is_integer or (np.abs(x.numpy()) < 128).all()  # else C leaves the result undefined
    return lambda a: tf.cast(a, dtype if is_in_range else tf.float32)


@step(weight=4)
def transpose(d, x):
    perm = d.rng.permutation(len(x.shape)).astype("int32")
    return lambda a: tf.transpose(a, perm)


@step(weight=3)
def reshape(d, x):
    shape, rest = [], math.prod(x.shape)
    for _ in range(d.number(0, 4)):
        shape.append(d.pick(*[size for size in (1, 2, 3, 4, 6) if rest % size == 0]))
        rest //= shape[-1]
    shape.insert(d.number(0, len(shape) + 1), d.pick(-1, rest))
    return lambda a: tf.reshape(a, shape)


@step(ranks=range(1, 8), weight=2)
def reshape_by_shape(d, x):
    cut = d.number(0, len(x.shape) + 1)
    return d.pick(
        lambda a: tf.reshape(a, [tf.reduce_prod(tf.shape(a)[:cut]), tf.reduce_prod(tf.shape(a)[cut:])]),
        lambda a: tf.reshape(a, tf.concat([tf.shape(a)[:cut], [-1]], 0)),
        lambda a: tf.reshape(a, tf.reverse(tf.shape(a), [0])),
        lambda a: tf.reshape(a, [tf.shape(a)[-1], 1, -1]),
        lambda a: tf.fill(tf.shape(a)[cut:] + 1, tf.cast(tf.size(a) // 2, tf.float32)),
        lambda a: tf.range(tf.shape(a)[0] * 2 - 1),
    )


@step(ranks=range(6))
def unit_axis(d, x):
    axis = d.number(-len(x.shape) - 1, len(x.shape) + 1)
    return d.pick(lambda a: tf.expand_dims(a, axis), lambda a: tf.squeeze(a, axis), lambda a: tf.stack([a], axis))


@step(ranks=range(1, 8), weight=3)
def subscript(d, x):
    def bound():
        return d.pick(None, None, d.number(-4, 5))

    items = [
        d.pick(slice(None), slice(bound(), bound(), d.pick(1, 1, 1, 2, -1, -2)), d.number(-size, max(size, 1)), None)
        for size in x.shape[: d.number(1, len(x.shape) + 1)]
    ]
    items = d.pick(items, [..., items[0]])
    return lambda a: a[tuple(items)]


@step(ranks=range(1, 6), weight=2)
def join(d, x):
    axis = d.axis(x)
    other = d.operand(x.shape, x.dtype)
    return d.pick(lambda a, b: tf.concat([a, b, a], axis), lambda a, b: tf.stack([b, a], axis)), other


@step(ranks=range(1, 8))
def split(d, x):
    axis, other = d.axis(x), d.axis(x)
    count, turn = x.shape[axis], d.pick(1, 1, -1)
    return d.pick(
        lambda a: tf.split(a, 2, axis)[turn],
        lambda a: tf.concat(tf.split(a, [1, -1], axis)[::turn], axis),
        lambda a: tf.stack(tf.unstack(a, count, axis)[::turn], other),
    )


@step(ranks=range(1, 6), weight=2)
def grow(d, x):
    amounts, counts = d.rng.integers(0, 2, (len(x.shape), 2)), d.rng.integers(1, 3, len(x.shape))
    mode, axis = d.pick("CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC"), d.axis(x)
    return d.pick(
        lambda a: tf.pad(a, amounts.astype("int32"), mode),
        lambda a: tf.tile(a, counts),
        lambda a: tf.broadcast_to(a, tf.concat([[2], tf.shape(a)], 0)),
        lambda a: tf.reverse(a, [axis]),
        lambda a: tf.roll(a, 2, axis),
    )


@step(ranks=range(1, 6))
def gather(d, x):
    axis = d.axis(x)
    indices = d.rng.integers(0, max(x.shape[axis], 1), d.pick((), (3,), (2, 1)) if x.shape[axis] else (0,))
    return lambda a: tf.gather(a, indices, axis=axis)


@step(NUMBERS, ranks=range(1, 8), weight=3)
def reduce(d, x):
    apply, keep = d.pick(tf.reduce_sum, tf.reduce_max, tf.reduce_min), d.pick(True, False)
    axes = d.pick(None, d.axis(x), sorted({d.axis(x) % len(x.shape) for _ in range(2)}))
    return lambda a: apply(a, axes, keep)


@step(NUMBERS, ranks=range(1, 7), brittle=True)
def rank_along(d, x):
    axis, exclusive, reverse = d.axis(x), d.pick(True, False), d.pick(True, False)
    return d.pick(
        lambda a: tf.argmax(a, axis), lambda a: tf.cumsum(a, axis, exclusive, reverse), lambda a: tf.sort(a, axis)
    )


@step(NUMBERS, ranks=range(1, 7), brittle=True)
def order(d, x):
    axis, count, edges = d.axis(x), d.number(0, x.shape[-1] + 1), np.sort(d.constant((4,), x.dtype))
    side = d.pick("left", "right")
    return d.pick(
        lambda a: tf.argmin(a, axis, tf.int32),
        lambda a: tf.math.top_k(a, count).values,
        lambda a: tf.math.top_k(a, count).indices,
        lambda a: tf.argsort(a, axis, stable=True),
        lambda a: tf.searchsorted(edges, tf.reshape(a, [-1]), side),
        lambda a: tf.unique(tf.reshape(a + 0, [-1])).idx,
    )


@step(NUMBERS, ranks=range(1, 7), brittle=True)
def accumulate(d, x):
    axis, keep = d.axis(x), d.pick(True, False)
    return d.pick(
        lambda a: tf.reduce_prod(tf.sign(a), axis, keep),
        lambda a: tf.math.cumprod(tf.sign(a), axis, keep),
        lambda a: tf.math.count_nonzero(a, axis, keep),
        lambda a: tf.reduce_any(a > 0, axis, keep),
        lambda a: tf.reduce_all(a >= 0, axis, keep),
    )


@step("iu")
def integer_arithmetic(d, x):
    mask, shift, divisor = (tf.constant(value, x.dtype).numpy() for value in (5, d.number(0, 3), d.pick(1, 2, 3)))
    axis = d.pick(None, -1)
    return d.pick(
        lambda a: tf.bitwise.bitwise_and(a, mask), lambda a: tf.bitwise.bitwise_or(a, mask), tf.bitwise.invert, tf.sign,
        lambda a: tf.bitwise.bitwise_xor(a, mask), lambda a: tf.bitwise.left_shift(a, shift),
        lambda a: tf.bitwise.right_shift(a, shift), lambda a: tf.truncatediv(a, divisor),
        lambda a: tf.truncatemod(a, divisor), lambda a: tf.math.floordiv(a, divisor), lambda a: tf.pow(a, shift),
        lambda a: tf.reduce_mean(a, axis) if 0 not in a.shape else a,
    )  # fmt: skip


@step(FLOATS, exact=False, brittle=True)
def guarded(d, x):
    """Each has a branch that is infinite or not a number where it is not taken."""
    return d.pick(
        lambda a, b: tf.math.divide_no_nan(a, b),
        lambda a, b: tf.where(b > 0, a / b, a),
        lambda a, b: tf.where(a > 0, tf.math.log(a), b),
        lambda a, b: tf.math.xlogy(tf.nn.relu(a), a) + b,
        lambda a, b: tf.math.is_finite(a / b),
        lambda a, b: tf.math.is_nan(tf.sqrt(a) * b),
    ), d.partner(x, exact=True)


@step("c", weight=12)
def complex_input(d, x):
    return d.pick(
        tf.add, tf.subtract, tf.multiply, lambda a, b: tf.math.conj(a) * b, lambda a, b: tf.math.real(a - b),
        lambda a, b: tf.math.imag(a * b),
    ), d.partner(x)  # fmt: skip
