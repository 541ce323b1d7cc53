"""Where LiteRT's kernels stop: dtypes, ranks, empty tensors, and the bounds that XNNPACK reads differently."""

import numpy as np

from tests.ops.table import case, fed, noise, program, x

BIG = [2**63 - 1, -(2**63) + 5, 2**53 + 1, -(2**40) - 3, 7, -7, 0]
DIVISORS = [3, 7, -(2**20) - 1, 2**33, -2, 2**62, 5]
UNSIGNED = np.array([2**64 - 1, 2**63, 5, 0], "uint64")
EXACT = np.array([[1 + 2**-50, -1e300, 3e-310], [np.inf, -0.0, 1 / 3]])
WORDS = np.array([[b"a", b"", b"ccc"], [b"dd", b"e\0e", b"f"]], object)


def moved(tf, a):
    turned = tf.transpose(tf.reverse(tf.tile(a, [2, 1]), [1]))
    return turned[1:, ::2], tf.gather(a, [2, 0], axis=1), tf.gather_nd(a, [[1, 0]]), tf.broadcast_to(a, [2, 2, 3])


def joined(tf, a):
    chosen = tf.where([True, False, True], a, a[::-1])
    return tf.concat([a, chosen], 1), tf.stack([a, a], 1), *tf.unstack(a, axis=1), *tf.split(a, [1, 2], 1)


def arithmetic(tf, a, b):
    return (
        a + b,
        a - b,
        a * b,
        tf.maximum(a, b),
        a < b,
        a >= b,
        tf.equal(a, b),
        tf.reduce_max(a, 0),
        tf.reduce_sum(a, 1),
    )


def broadcasting(tf, a, b):
    return a + b, a - b, a / b, tf.minimum(a, b), a > b, tf.math.squared_difference(a, b), tf.where(a > 0, a, b)


def after_filter(build):
    """Applies `build` to a batch that only turns out to be empty when it is run."""
    return lambda tf, a: build(tf, tf.boolean_mask(a, tf.reduce_max(tf.reshape(a, [tf.shape(a)[0], -1]), 1) > 9))


def layers(tf, a):
    features = tf.nn.max_pool(tf.nn.relu(tf.nn.conv2d(a, noise(3, 3, 2, 4), 1, "SAME") + 1), 2, 2, "VALID")
    return tf.nn.softmax(tf.reduce_mean(features, [1, 2]) @ noise(4, 3))


def rearranged(tf, a):
    return a[:, 1:], a[::-1], tf.transpose(a), tf.pad(a, [[1, 0], [0, 1]]), tf.concat([a, a], 1), *tf.unstack(a, axis=1)


def depthwise(tf, a, size, multiplier=1, stride=1, padding="SAME", dilations=None):
    filter = noise(*size, a.shape[-1], multiplier)
    convolved = tf.nn.depthwise_conv2d(a, filter, [1, stride, stride, 1], padding, dilations=dilations)
    return tf.nn.relu(convolved + noise(a.shape[-1] * multiplier))


def two_stages(tf, a, size, padding="SAME"):
    """The end of one ResNet stage and the start of the next."""
    inner = tf.nn.relu(tf.nn.conv2d(a, noise(size, size, 3, 2), 1, padding) + noise(2))
    block = tf.nn.conv2d(inner, noise(1, 1, 2, 3), 1, "VALID") * tf.reduce_mean(a, [1, 2], keepdims=True)
    block = tf.nn.relu(block + a if padding == "SAME" else block)
    return [tf.nn.conv2d(block, noise(1, 1, 3, count), 2, "SAME") for count in (2, 4)]


def upsampled(tf, a, size, stride, image, padding):
    shape = tf.stack([tf.shape(a)[0], *image, 2])
    return tf.nn.conv2d_transpose(a, noise(*size, 2, 3), shape, stride, padding)


def rank_seven(tf, a):
    joined = tf.concat([tf.expand_dims(a, 2), tf.expand_dims(a * a, 2)], -2)
    reduced = tf.reduce_mean(joined, [1, -1]), tf.reduce_max(joined, 3, keepdims=True)
    return joined, *reduced, tf.nn.softmax(joined), joined @ noise(3, 2), *tf.split(joined, 2, 1)


CASES = [
    program("rank_seven", rank_seven, a=x(2, 2, 1, 3, 2, 3)),
    program("empty", lambda tf, a: (a[:, 2:1] @ noise(0, 4) + 1, a @ noise(3, 0)), a=x(2, 3)),
    program("empty", lambda tf, a: tf.transpose(a[2:1]) @ noise(0, 4) + 1, a=x(2, 3)),
    program("empty", lambda tf, a: (tf.reduce_max(a, 0), tf.reduce_min(a, 0)), a=x(0, 2, dtype="int8")),
    *[
        program("upsampled", upsampled, a=x(2, 3, 4, 3), size=size, stride=stride, image=image, padding=padding)
        for size, stride, image, padding in [
            ((2, 2), 2, (6, 8), "SAME"),
            ((3, 4), 2, (5, 8), "SAME"),
            ((1, 5), 3, (9, 10), "SAME"),
            ((4, 5), 3, (7, 12), "SAME"),
            ((6, 4), 2, (6, 7), "SAME"),
            ((3, 2), 1, (3, 4), "SAME"),
            ((3, 2), 2, (8, 9), "VALID"),
            ((3, 3), 2, (6, 7), [[0, 0], [2, 0], [0, 2], [0, 0]]),
        ]
    ],
    program("depthwise", depthwise, a=x(2, 9, 8, 8), size=(7, 7)),
    program("depthwise", depthwise, a=x(2, 9, 8, 8), size=(6, 5), stride=2),
    program("depthwise", depthwise, a=x(1, 3, 40, 8), size=(1, 31), padding="VALID"),
    program("depthwise", depthwise, a=x(1, 9, 9, 8), size=(7, 4), dilations=[1, 2], multiplier=2),
    program("depthwise", depthwise, a=x(2, 5, 4, 8), size=(3, 3), multiplier=3, stride=2),
    *[program("two_stages", two_stages, a=x(2, 7, 6, 3), size=size) for size in (1, 2, 3)],
    program("two_stages", two_stages, a=x(2, 7, 6, 3), size=3, padding="VALID"),
    case("MaxPool", input=x(2, 5, 4, 3), ksize=[1, 1, 1, 1], strides=[1, 2, 2, 1], padding="SAME"),
    case("UnsortedSegmentMax", data=x(3, dtype="float16"), segment_ids=fed([0, 2, 0]), num_segments=4),
    case(
        "Conv2D",
        input=x(1, 5, 5, 8, dtype="float16"),
        filter=noise(3, 3, 8, 8, dtype="float16"),
        strides=[1] * 4,
        padding="SAME",
    ),
    case("GatherV2", params=noise(300, 2, dtype="float16"), indices=fed([7, 299]), axis=0),
    *[program("moved", moved, a=x(2, 3, low=0, high=100, dtype=d)) for d in ("int16", "uint32", "bool", "complex64")],
    *[program("joined", joined, a=x(2, 3, low=0, high=100, dtype=d)) for d in ("uint16", "uint64", "bool", "float16")],
    program("moved", moved, a=fed(WORDS)),
    program("moved", moved, a=fed(EXACT), tolerance=1e-16),
    program("joined", joined, a=fed(EXACT), tolerance=1e-16),
    *[
        program("arithmetic", arithmetic, a=x(3, 4, low=low, high=high, dtype=d), b=x(4, low=low, high=high, dtype=d))
        for d, low, high in [("int8", -128, 128), ("uint8", 0, 256), ("int16", -30000, 30000), ("uint32", 0, 2**32)]
    ],
    program("arithmetic", arithmetic, a=fed(np.stack([UNSIGNED, UNSIGNED[::-1]])), b=fed(UNSIGNED[[1, 1, 3, 0]])),
    program("arithmetic", arithmetic, a=x(3, 4, dtype="float16"), b=x(4, dtype="float16")),
    case("FloorDiv", x=fed(BIG, "int64"), y=fed(DIVISORS, "int64")),
    case("FloorDiv", x=fed(BIG, "int64"), y=np.int64(1)),
    case("FloorDiv", x=x(200, low=-(2**62), high=2**62, dtype="int64"), y=x(200, low=1, high=999, dtype="int64")),
    case("Div", x=fed(BIG, "int64"), y=fed(DIVISORS, "int64")),
    case("Pow", x=fed([3, -2, -1, 0, 1, 10], "int64"), y=fed([39, 61, 1001, 0, 99, 18], "int64")),
    program("signs", lambda tf, a: (tf.abs(a), tf.sign(a), tf.argmax(a), tf.argmin(a)), a=fed(BIG, "int64")),
    *[case("Cast", x=fed(UNSIGNED), DstT=dtype) for dtype in ("float32", "int32", "bool")],
    case("Cast", x=fed([0.0, 3.5, 1.5e19]), DstT="uint64"),
    program(
        "complex",
        lambda tf, a, b: (a + b, -a, a / b, tf.exp(a), tf.sign(a), tf.reduce_sum(a, -1), tf.equal(a, b)),
        a=x(2, 3, dtype="complex64"),
        b=x(3, dtype="complex64"),
    ),
    case("BatchMatMulV2", x=x(2, 3, 4, dtype="complex64"), y=x(2, 3, 2, dtype="complex64"), adj_x=True),
    case("BatchMatMulV2", x=x(2, 1, 3, 2, 2, 4), y=x(2, 1, 2, 4, 3)),
    case("BatchMatMulV2", x=x(2, 4, 3), y=noise(1, 4, 5), adj_x=True),
    program("broadcasting", broadcasting, a=x(2, 3, 2, 2, 3), b=x(2, 1, 1, 2, 3, low=1)),
    program("alternating", lambda tf, a, b: (a < b, a % b), a=x(2, 1, 2, 1, 2), b=x(3, 1, 3, 1, low=1)),
    case("Transpose", x=x(2, 3, 2, 1, 2, 3, 2), perm=[5, 6, 3, 0, 1, 2, 4]),
    case("Transpose", x=x(2, 3, 2, 2, 2, 3, 2), perm=[6, 4, 2, 0, 5, 3, 1]),
    case("Slice", input=x(2, 3, 2, 2, 2, 3), begin=[0, 1, 0, 0, 1, 0], size=[-1, 2, 2, 1, 1, -1]),
    program("subscript", lambda tf, a: a[1:, -1, None, ..., ::-2, 0], a=x(2, 3, 2, 2, 3, 3)),
    case("Pad", input=x(2, 1, 2, 2, 1, 2), paddings=[[1, 0], [0, 0], [0, 2], [0, 0], [1, 1], [0, 0]]),
    program("beyond", lambda tf, a: (a[:9] + 1, a[-9:] + 1, a[1:-1] + 1, a[-1] + 1, a[-2:9] + 1), a=x(3, 4)),
    program("nothing", lambda tf, a: (a[:0] + 1, a[5:] + 1, a[2:1] + 1, a[:-7] + 1, a[3:] + 1), a=x(3, 4)),
    program("far", lambda tf, a: tf.strided_slice(a, np.int64([1]), np.int64([2**40]), np.int64([1])), a=x(3, 4)),
    program("empty", lambda tf, a: (tf.reduce_sum(a, 1), tf.reduce_prod(a, 1), a @ noise(0, 2), a[:, ::-1]), a=x(3, 0)),
    program("empty", lambda tf, a: (tf.nn.softmax(a), tf.pad(a, [[0, 0], [1, 1]]), tf.reduce_max(a, 1)), a=x(3, 0)),
    program("emptied", after_filter(layers), a=x(2, 4, 4, 2)),
    program("emptied", after_filter(rearranged), a=x(2, 3)),
    program(
        "emptied", after_filter(lambda tf, a: (tf.reduce_sum(a, 0), tf.argmax(a, 1), tf.tile(a, [2, 2]))), a=x(2, 3)
    ),
    program("no_rows", layers, a=x(0, 4, 4, 2)),
    program("no_rows", rearranged, a=x(0, 3)),
    case("Range", start=fed(0.0), limit=fed(3000.0), delta=fed(0.1), tolerance=1e-3),
    case(
        "Conv2D",
        input=x(1, 5, 5, 2, dtype="int32"),
        filter=noise(2, 3, 2, 3, dtype="int32"),
        strides=[1, 2, 1, 1],
        padding="SAME",
    ),
    case(
        "MaxPool",
        input=x(1, 5, 5, 2, low=2**30, high=2**31, dtype="int32"),
        ksize=[1, 2, 3, 1],
        strides=[1, 2, 2, 1],
        padding="SAME",
    ),
    program("fused", lambda tf, a: tf.nn.relu6(tf.nn.conv1d(a, noise(3, 2, 4), 2, "SAME") + noise(4)), a=x(2, 9, 2)),
    program("fused", lambda tf, a: tf.clip_by_value(a @ noise(3, 4) + 0.5, -1, 1), a=x(2, 5, 3)),
    program("unfused", lambda tf, a: tf.reshape(a @ noise(3, 4), [-1, 2]) + noise(2), a=x(2, 3)),
    program("equal_outputs", lambda tf, a: (a[:, :0], a[:0], a[:, 3:], a[2:]), a=x(2, 3, batch=False)),
    program("stepped", lambda tf, a: (a[:, 1::2, ::3], a[..., 1::2], tf.repeat(a, 2, 1)), a=x(2, 4, 6, 2)),
    program("stepped", lambda tf, a: a[1::2, ::2], a=x(4, 4)),
]


def _overwritten_through_a_view(tf, a):
    shared = -a - 1
    return abs(5 - tf.reshape(shared, [-1, 2])), shared * shared


CASES += [
    program("shared_memory", _overwritten_through_a_view, a=x(2, 4, dtype=t)) for t in ("int32", "int64", "float32")
]


def _zeros_then_broadcast(zeros):
    return lambda tf, a: tf.reduce_sum(tf.minimum(zeros(tf.tanh(a)), noise(1, 1, 4, high=-1)))


CASES += [
    program("zeros_keep_their_shape", _zeros_then_broadcast(zeros), a=x(2, 3, 4))
    for zeros in (lambda a: a * 0.0, lambda a: 0.0 / a)
]

CASES += [
    program("size_arithmetic", lambda tf, a: tf.shape(a, tf.int64)[0] * 10**10 // 7, a=x(3, 2)),
    *[case("Pow", x=fed([31, -3, 2], d), y=fed([9, 70, 65], d)) for d in ("int32", "int64")],
    case("Pow", x=fed([31, -3, 2]), y=np.int32(70)),
    case("Rsqrt", x=fed([0.0, 4.0, np.inf])),
    case("LogSoftmax", logits=fed([[0.0, -np.inf, 3.0], [-1e30, 80.0, -80.0]])),
    program(
        "clamped",
        lambda tf, a, b: [tf.nn.relu6(y) for y in (a * a, b + -a, -a * -b, 0 - b, a - -b)],
        a=x(2, 9, low=-4, high=4),
        b=x(2, 9, low=-4, high=4, seed=1),
    ),
]

CASES += [
    case("Mul", x=x(2, 1, 2, 1, 2, dtype=dtype), y=x(3, 1, 3, 1, dtype=dtype)) for dtype in ("float32", "int64")
] + [
    program("scaled", lambda tf, a: (a * noise(3), a * 0.3, a * a[:, :1, :1, :1]), a=x(2, 2, 3, 2, 3)),
    case("AddV2", x=x(4, 0, 1, 2), y=x(2, 2, 4, 0, 1, 2)),
    case("Less", x=x(2, 1, 2, 0, 2, 1), y=x(3, 1, 0, 1, 2)),
    case("ScatterNd", indices=fed([[1], [1]]), updates=fed([2**31, 2**31 - 1], "uint32"), shape=[3]),
    case("Mean", input=x(2, 3, low=-128, high=128, dtype="int8"), axis=[0, 1]),
]

CASES += [program("empty_rows", lambda tf, a: tf.transpose(a + a, [0, 2, 1]), a=x(2, 0, 1, dtype="uint64"))]
