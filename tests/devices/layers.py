"""A small program for each kind of layer, and each way to quantize one. None in a shape is a dynamic dimension."""

import numpy as np

import tflower
from tests.devices.running import model_of
from tests.quantize.small_models import normal
from tflower.dialects import tf
from tflower.ir import const, dtypes

MODES = {
    "float32": {},
    "float16": {"quantize": "float16"},
    "dynamic": {"quantize": "dynamic"},
    "int4": {"quantize": "int4"},
    "int8": {"quantize": "int8"},
    "int16x8": {"quantize": "int16x8"},
    "int8-only": {"quantize": "int8", "integer_only": True},
    "int8-only-uint8": {"quantize": "int8", "integer_only": True, "input_type": "uint8", "output_type": "uint8"},
    "int8-only-int16": {"quantize": "int8", "integer_only": True, "input_type": "int16", "output_type": "int16"},
    "int8-only-float32": {"quantize": "int8", "integer_only": True, "input_type": "float32", "output_type": "float32"},
    "int16x8-only": {"quantize": "int16x8", "integer_only": True},
    "int16x8-only-int8": {"quantize": "int16x8", "integer_only": True, "input_type": "int8", "output_type": "int8"},
}
BUDGET = 0.4
IMAGE, ROWS, SEQUENCE = [None, 6, 6, 32], [None, 64], [None, 5, 32]


def uneven(*shape, axis=-1, seed=0):
    """Weights whose channels differ in size, so that a kernel which reads only the first scale is plainly wrong."""
    gains = np.geomspace(0.2, 2, shape[axis], dtype=np.float32).reshape(-1, *[1] * (-1 - axis))
    return const(normal(*shape, scale=(np.prod(shape) / shape[axis]) ** -0.5, seed=seed) * gains)


def dense(x, units=32, seed=0):
    return x @ uneven(x.shape[-1], units, seed=seed) + normal(units, scale=0.1)


def conv(x, filters=32, window=(3, 3), groups=1, stride=1, dilation=1, seed=0):
    weights = uneven(*window, x.shape[-1] // groups, filters, seed=seed)
    steps = {"strides": (stride,) * len(window), "dilations": (dilation,) * len(window)}
    return tf.Convolve(x, weights, groups=groups, padding="SAME", **steps) + normal(filters, scale=0.1)


def transposed(x, size=3, stride=2, dilation=1):
    shape = tf.Pack([tf.Shape(x)[0], x.shape[1] * stride, x.shape[2] * stride, 32])
    weights = uneven(size, size, 32, x.shape[-1], axis=-2)
    steps = {"strides": (1, stride, stride, 1), "dilations": (1, dilation, dilation, 1)}
    return tf.Conv2DBackpropInput(shape, weights, x, padding="SAME", **steps)


def embedding(ids):
    return tf.GatherV2(uneven(50, 64, axis=-2), ids, 0)


def attention(x):
    query, key, value = (
        tf.Transpose(tf.Reshape(dense(x, seed=seed), [-1, 5, 2, 16]), [0, 2, 1, 3]) for seed in range(3)
    )
    mixed = tf.Softmax(tf.BatchMatMulV2(query, key, adj_y=True) * 0.2) @ value
    return dense(tf.Reshape(tf.Transpose(mixed, [0, 2, 1, 3]), [-1, 5, 32]), seed=3)


def lstm(x):
    def step(states, rows):
        i, f, g, o = tf.Split(1, dense(rows[0], 128) + states[0] @ uneven(32, 128, seed=1), num_split=4)
        cell = tf.Sigmoid(f) * states[1] + tf.Sigmoid(i) * tf.Tanh(g)
        hidden = tf.Sigmoid(o) * tf.Tanh(cell)
        return [hidden, cell], [hidden]

    zeros = tf.Fill(tf.Pack([tf.Shape(x)[0], 32]), 0.0)
    return tf.Transpose(tf.scan(step, [zeros, zeros], [tf.Transpose(x, [1, 0, 2])])[1][0], [1, 0, 2])


def layer_norm(x):
    centred = x - tf.Mean(x, [-1], keep_dims=True)
    return centred * tf.Rsqrt(tf.Mean(tf.Square(centred), [-1], keep_dims=True) + 1e-3)


def pooled(pool, padding="VALID"):
    return lambda x: pool(x, ksize=(1, 3, 3, 1), strides=(1, 2, 2, 1), padding=padding)


def between_layers(middle):
    """There `int8` gives it integers too."""
    return lambda x: conv(middle(conv(x, window=(1, 1))), window=(1, 1), seed=1), IMAGE


WEIGHTED = {
    "dense": (dense, ROWS),
    "dense without bias": (lambda x: x @ uneven(64, 32), ROWS),
    "dense on sequences": (dense, SEQUENCE),
    "dense on any length": (dense, [None, None, 32]),
    "dense with odd units": (lambda x: dense(x, 35), ROWS),
    "perceptron": (lambda x: dense(tf.Relu(dense(tf.Relu(dense(x, 128)), 128)), 10), ROWS),
    "conv": (conv, IMAGE),
    "conv 1d": (lambda x: conv(x, window=(3,)), SEQUENCE),
    "conv 3d": (lambda x: conv(x, window=(2, 2, 2)), [None, 3, 4, 4, 16]),
    "convs": (lambda x: conv(tf.Relu6(conv(tf.Relu(conv(x, stride=2)), window=(1, 1))), seed=1), IMAGE),
    "dilated conv": (lambda x: conv(x, dilation=2), IMAGE),
    "grouped conv": (lambda x: conv(conv(x), groups=2), IMAGE),
    "depthwise": (lambda x: conv(x, 128, groups=32), IMAGE),
    "separable": (lambda x: conv(tf.Relu(conv(conv(x), window=(6, 6), groups=32)), window=(1, 1)), IMAGE),
    "transposed conv": (transposed, IMAGE),
    "transposed conv without overlap": (lambda x: transposed(x, 2), IMAGE),
    "transposed conv with relu": (lambda x: conv(tf.Relu(transposed(conv(x), 4) + normal(32))), IMAGE),
    "transposed conv with gaps": (lambda x: transposed(x, 2, 3) + normal(32), IMAGE),
    "dilated transposed conv": (lambda x: transposed(x, stride=1, dilation=2), IMAGE),
    "embedding": (embedding, [None, 5]),
    "embedding and dense": (lambda ids: dense(embedding(ids)), [None, 5]),
    "gathered columns": (lambda ids: tf.GatherV2(uneven(64, 50), ids[0], 1), [1, 5]),
    "attention": (attention, SEQUENCE),
    "batch matmul": (lambda x: tf.BatchMatMulV2(x, x, adj_y=True), SEQUENCE),
    "batch matmul with weights": (lambda x: x @ uneven(6, 32, 16), IMAGE),
    "weights on the left": (lambda x: uneven(256, 5) @ x, SEQUENCE),
    "lstm": (lstm, SEQUENCE),
    "position table": (lambda x: conv(x + uneven(1, 6, 6, 32)), IMAGE),
    "gain table": (lambda x: conv(x * uneven(1, 6, 6, 32)), IMAGE),
    "class token": (lambda x: conv(tf.ConcatV2([uneven(1, 6, 6, 32), x], 1)), [1, *IMAGE[1:]]),
}
BETWEEN = {
    "relu": lambda x: x + tf.Relu(x), "relu6": lambda x: x + tf.Relu6(x * 4), "leaky relu": tf.LeakyRelu,
    "prelu": lambda x: tf.Relu(x) - normal(32) * tf.Relu(-x), "elu": tf.Elu, "gelu": tf.Gelu, "tanh": tf.Tanh,
    "sigmoid": tf.Sigmoid, "swish": lambda x: x * tf.Sigmoid(x), "hard swish": tf.HardSwish,
    "rescale": lambda x: tf.Tanh(x) / -3,
    "softmax": tf.Softmax, "log softmax": tf.LogSoftmax, "layer norm": layer_norm,
    "l2 norm": lambda x: x * tf.Rsqrt(tf.Maximum(tf.Sum(tf.Square(x), [-1], keep_dims=True), 1e-12)),
    "abs": tf.Abs, "neg": lambda x: tf.Maximum(-x, x * 0.5), "exp": lambda x: tf.Exp(tf.Tanh(x)),
    "log": lambda x: tf.Log(abs(x) + 1), "sqrt": lambda x: tf.Sqrt(abs(x) + 1), "square": tf.Square,
    "div": lambda x: x / (tf.Sigmoid(x) + 1), "sub": lambda x: x - tf.Tanh(x), "min": lambda x: tf.Minimum(x, 0.3),
    "squared difference": lambda x: tf.SquaredDifference(x, tf.Tanh(x)),
    "select": lambda x: tf.SelectV2(x > 0, x, tf.Tanh(x)),
    "max pool": pooled(tf.MaxPool), "average pool": pooled(tf.AvgPool, "SAME"),
    "mean": lambda x: tf.Mean(x, [1, 2], keep_dims=True), "sum": lambda x: tf.Sum(x, [1], keep_dims=True),
    "max": lambda x: tf.Max(x, [1, 2], keep_dims=True),
    "squeeze and excite": lambda x: x * tf.Sigmoid(tf.Mean(x, [1, 2], keep_dims=True)),
    "bilinear": lambda x: tf.ResizeBilinear(x, [9, 12], half_pixel_centers=True),
    "nearest": lambda x: tf.ResizeNearestNeighbor(x, [12, 12], half_pixel_centers=True),
    "pad": lambda x: tf.Pad(x, [[0, 0], [2, 0], [0, 1], [0, 0]]),
    "pad with ones": lambda x: tf.PadV2(x, [[0, 0], [2, 0], [0, 1], [0, 0]], 1.0),
    "mirror pad": lambda x: tf.MirrorPad(x, [[0, 0], [2, 0], [0, 1], [0, 0]], mode="REFLECT"),
    "crop": lambda x: x[:, 1:, :-2], "stride": lambda x: x[:, 1::2, ::3], "reverse": lambda x: tf.ReverseV2(x, [1]),
    "concat": lambda x: tf.ConcatV2([x, tf.Tanh(x)], -1), "split": lambda x: tf.Mul(*tf.Split(3, x, num_split=2)),
    "stack": lambda x: tf.Pack(tf.Unpack(x, num=6, axis=1)[::-2], axis=2),
    "tile": lambda x: tf.Tile(x, [1, 2, 1, 1]), "transpose": lambda x: tf.Transpose(x, [0, 3, 1, 2]),
    "gather": lambda x: tf.GatherV2(x, [4, 0, 1], 2),
    "depth to space": lambda x: tf.DepthToSpace(x, block_size=2),
    "space to depth": lambda x: tf.SpaceToDepth(x, block_size=2),
}  # fmt: skip
LAYERS = WEIGHTED | {name: between_layers(middle) for name, middle in BETWEEN.items()}
ON_TOKENS = ("embedding", "embedding and dense", "gathered columns")


def model(name):
    return model_of(*LAYERS[name], dtype=dtypes.int32 if name in ON_TOKENS else dtypes.float32)


def cases():
    """Each layer with the modes that make a difference to it."""
    for name in LAYERS:
        for mode in MODES:
            if name in BETWEEN and mode not in ("float32", "int8", "int16x8", "int8-only", "int16x8-only"):
                continue
            if "-only-" not in mode or name in ("dense", "conv", "embedding and dense", "lstm"):
                yield name, mode


def feed(name, seed, batch=1):
    shape = [batch if size is None else size for size in LAYERS[name][1]]
    rng = np.random.default_rng(seed)
    return {"in0": rng.integers(0, 50, shape, np.int32) if name in ON_TOKENS else rng.uniform(-2, 2, shape).astype("f")}


def convert(name, mode, path, **options):
    """With a budget so wide that no op leaves its mode."""
    if MODES[mode]:
        options = {"calibration": [feed(name, seed) for seed in range(24)], "max_error": BUDGET} | options
    return tflower.convert(model(name), path, **MODES[mode], **options)
