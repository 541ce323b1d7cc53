"""Steps that are the layers of networks."""

import numpy as np
import tensorflow as tf

from tests.random_programs.steps import FLOATS, step


@step(FLOATS, ranks=range(1, 8), exact=False, weight=2)
def normalize(d, x):
    axis, other = d.axis(x), d.pick(-1, -1, -1, d.axis(x))
    gain, offset = (d.constant(x.shape[-1:], x.dtype) for _ in range(2))

    def layer_norm(a):
        mean, variance = tf.nn.moments(a, [other], keepdims=True)
        return tf.nn.batch_normalization(a, mean, variance, offset, gain, 0.1)

    return d.pick(
        layer_norm, layer_norm, lambda a: tf.nn.softmax(a, axis), lambda a: tf.reduce_mean(a, axis), tf.nn.log_softmax
    )


@step(FLOATS, ranks=range(2, 6), weight=5)
def dense(d, x):
    units, swap = d.number(1, 5), d.pick(True, False)
    matrix, bias = d.constant((x.shape[-1], units), x.dtype), d.constant((units,), x.dtype)
    return d.pick(
        lambda a: tf.matmul(a, matrix.T if swap else matrix, transpose_b=swap),
        lambda a: tf.nn.bias_add(tf.tensordot(a, matrix, 1), bias),
        lambda a: tf.einsum("...i,ij->...j", a, matrix) + bias,
        lambda a: tf.matmul(a, a, transpose_a=swap, transpose_b=not swap),
        lambda a: tf.matmul(a, tf.linalg.matrix_transpose(a)) * 0.5,
    )


@step(FLOATS, ranks=[3, 4], weight=8)
def convolve(d, x):
    spatial, channels = len(x.shape) - 2, x.shape[-1]
    window = [d.number(1, 4) for _ in range(spatial)]
    stride, dilation = d.pick((1, 1), (1, 1), (2, 1), (1, 2))
    padding, filter = d.pick("SAME", "VALID"), d.constant((*window, channels, d.number(1, 4)), x.dtype)
    amounts = [[0, 0], *d.rng.integers(0, 2, (spatial, 2)).tolist(), [0, 0]]
    gain, offset = (d.constant(filter.shape[-1:], x.dtype) for _ in range(2))
    return d.pick(
        lambda a: tf.nn.convolution(a, filter, stride, padding, dilations=dilation),
        lambda a: (tf.nn.convolution(tf.pad(a, amounts), filter, stride, "VALID") + offset) * gain,
        lambda a: tf.nn.depthwise_conv2d(a, filter, [1, stride, stride, 1], padding, dilations=[dilation] * 2),
        lambda a: tf.nn.atrous_conv2d(a, filter, 2, padding),
        lambda a: tf.nn.conv2d_transpose(
            a, np.swapaxes(filter, 2, 3), tf.concat([tf.shape(a)[:3] * [1, 2, 2], filter.shape[3:]], 0), 2
        ),
        lambda a: tf.nn.max_pool(a, window, stride, padding),
    )


@step(FLOATS, ranks=[4], exact=False, weight=2)
def image(d, x):
    window, padding, method = d.number(1, 4), d.pick("SAME", "VALID"), d.pick("bilinear", "nearest")
    return d.pick(
        lambda a: tf.nn.avg_pool2d(a, window, 2, padding),
        lambda a: tf.image.resize(a, [window + 1, 4], method),
        lambda a: tf.nn.space_to_depth(a, 2),
        lambda a: tf.nn.depth_to_space(a, 2),
    )


@step(FLOATS, ranks=[4, 5], weight=2)
def volume(d, x):
    spatial, channels = len(x.shape) - 2, x.shape[-1]
    groups = d.pick(*[count for count in (1, 2, 3) if channels % count == 0]) if spatial == 2 else 1
    window, strides = ([d.number(1, high) for _ in range(spatial)] for high in (4, 3))
    filter, padding = d.constant((*window, channels // groups, 2 * groups), x.dtype), d.pick("SAME", "VALID")
    return d.pick(
        lambda a: tf.nn.relu(tf.nn.convolution(a, filter, strides, padding)),
        lambda a: tf.nn.max_pool(a, window, strides, padding),
    )


@step(FLOATS, ranks=[4], exact=False, weight=2)
def channel_norm(d, x):
    gain, offset, mean, spread = (d.constant(x.shape[-1:], x.dtype) for _ in range(4))
    return d.pick(
        lambda a: tf.compat.v1.nn.fused_batch_norm(a, gain, offset, mean, abs(spread) + 1, is_training=False)[0],
        lambda a: tf.compat.v1.nn.fused_batch_norm(a, gain, offset, epsilon=0.1)[0],
        lambda a: tf.nn.local_response_normalization(a, 1),
        lambda a: tf.math.l2_normalize(a, -1, 0.1),
        lambda a: a * tf.sigmoid(tf.reduce_mean(a, [1, 2], keepdims=True)),
    )


@step(FLOATS, ranks=[4], exact=False)
def patches(d, x):
    size, padding, corners = [d.number(1, 7), d.number(1, 7)], d.pick("SAME", "VALID"), d.pick(True, False)
    return d.pick(
        lambda a: tf.image.extract_patches(a, [1, 2, 2, 1], [1, 1, 2, 1], [1, 1, 1, 1], padding),
        lambda a: tf.compat.v1.image.resize_bilinear(a, size, corners),
        lambda a: tf.compat.v1.image.resize_nearest_neighbor(a, size, corners),
        lambda a: tf.image.resize(a, tf.shape(a)[1:3] * 2, "nearest"),
        lambda a: tf.space_to_batch(a, [2, 1], [[0, tf.shape(a)[1] % 2], [0, 0]]),
    )


@step(FLOATS, ranks=[3], exact=False, weight=3)
def attention(d, x):
    heads, width = d.number(1, 3), d.number(1, 4)
    projections = [d.constant((x.shape[-1], heads * width), x.dtype) / 4 for _ in range(3)]
    is_causal = d.pick(True, False)

    def attend(a):
        batch, length = tf.shape(a)[0], tf.shape(a)[1]
        query, key, value = (
            tf.transpose(tf.reshape(tf.tensordot(a, matrix, 1), [batch, length, heads, width]), [0, 2, 1, 3])
            for matrix in projections
        )
        scores = tf.matmul(query, key, transpose_b=True) / 8
        if is_causal:
            scores += (1 - tf.linalg.band_part(tf.ones([length, length], a.dtype), -1, 0)) * -1e4
        return tf.reshape(tf.einsum("bhqk,bhkd->bqhd", tf.nn.softmax(scores), value), [batch, length, heads * width])

    return attend


@step("fi", ranks=range(1, 5), weight=2)
def contract(d, x):
    letters = "abcd"[: len(x.shape)]
    shared = [axis for axis in d.rng.permutation(len(x.shape)) if d.rng.random() < 0.6]
    right = "".join(letters[axis] for axis in shared) + "z"
    kept = "".join(letter for letter in d.rng.permutation([*letters, "z"]) if d.rng.random() < 0.7)
    other = d.operand([x.shape[axis] for axis in shared] + [d.size()], x.dtype)
    return lambda a, b: tf.einsum(f"{letters},{right}->{kept}", a, b), other


@step(FLOATS, ranks=range(1, 5), exact=False)
def spectrum(d, x):
    length = d.pick(2, 4, 6, 8)
    return d.pick(
        lambda a: abs(tf.signal.rfft(a, [length])),
        lambda a: tf.signal.irfft(tf.signal.rfft(a, [length]) * 0.5, [length]),
        lambda a: tf.signal.frame(a, 2, 1, pad_end=True),
    )
