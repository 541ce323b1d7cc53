"""NaN, infinity, huge numbers and empty tensors give TensorFlow's answers, and a network does not pay for that."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tflower
from tests.ops.table import noise
from tests.tflite.files import File

NAN, INF = np.nan, np.inf
ROWS = np.float32([[NAN, 1, 2, 3], [1, NAN, 0.5, 3], [4, 2, 1, NAN], [NAN] * 4, [1, 3, 2, 0.25], [2, 0, 5, 1]])
KERNEL = noise(4, 4)
ENGINES = ["litert", "builtin kernels", "onnxruntime"]


def graph_file(build, shape, folder):
    with tf.Graph().as_default() as graph:
        tf.identity(build(tf.compat.v1.placeholder("float32", shape, "x")), "y")
    (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return folder / "graph.pb"


def converted(build, shape, folder, **options):
    tflower.convert(graph_file(build, shape, folder), folder / "model.tflite", outputs="y", **options)
    return File(folder / "model.tflite")


def check(build, x, engine, folder, shape=...):
    shape = x.shape if shape is ... else shape
    if engine == "builtin kernels":
        kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = Interpreter(converted(build, shape, folder).path, experimental_op_resolver_type=kernels)
        actual = interpreter.get_signature_runner()(x=x)["y"]
    else:
        actual = tflower.run(graph_file(build, shape, folder), {"x": x}, outputs="y", engine=engine)["y"]
    np.testing.assert_allclose(actual, np.asarray(build(tf.constant(x))), rtol=1e-4, atol=1e-36, strict=True)


def filled(x):
    return tf.where(tf.math.is_nan(x), -1.0, x)


def max_pool(x):
    return tf.nn.max_pool1d(x[..., None], 2, 2, "VALID")


def in_a_loop(x):
    return tf.while_loop(lambda i, y: i < tf.cast(x[4, 1], "int32"), lambda i, y: (i + 1, tf.exp(-y)), [0, x])[1]


MISSING_VALUES = {
    "exp": tf.exp,
    "log": tf.math.log,
    "log1p": tf.math.log1p,
    "xlogy": lambda x: tf.math.xlogy(np.float32([0, 1, 2, 3]), x + 1),
    "maximum": lambda x: tf.maximum(x, x[::-1]),
    "minimum with a vector": lambda x: tf.minimum(x, [1.0, 2, 3, 4]),
    "max": lambda x: tf.reduce_max(x, 1),
    "min": lambda x: tf.reduce_min(x[:3], 0, keepdims=True),
    "argmax": lambda x: tf.argmax(x, 1),
    "argmin": lambda x: tf.argmin(x, 1),
    "max pool": max_pool,
    "average pool": lambda x: tf.nn.avg_pool1d(x[..., None], 2, 2, "VALID"),
    "loop": in_a_loop,
    "clipped, then tested": lambda x: filled(tf.clip_by_value(x, 0.5, 2)),
    "tested before a layer": lambda x: filled(tf.math.log1p(x)) @ KERNEL,
    "tested after a layer": lambda x: filled(tf.exp(x @ KERNEL)),
    "written after a layer": lambda x: tf.reduce_max(tf.where(x > 0, filled(x) @ KERNEL, NAN), 1),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", MISSING_VALUES)
def test_missing_values(name, engine, tmp_path):
    check(MISSING_VALUES[name], ROWS, engine, tmp_path)


def test_xla_pools_past_a_nan(tmp_path):
    check(max_pool, ROWS, "xla", tmp_path)


@pytest.mark.parametrize("engine", ["numpy", "litert", "onnxruntime"])
def test_a_nan_wins_in_a_function_from_jax(engine, tmp_path):
    def peaks(x):
        return jnp.argmax(x, 1), jnp.argmin(x, 1), jax.lax.reduce_window(x, -INF, jax.lax.max, (1, 2), (1, 2), "VALID")

    (tmp_path / "peaks.mlir").write_text(jax.jit(peaks).lower(ROWS).as_text())
    results = tflower.run(tmp_path / "peaks.mlir", {"input_0": ROWS}, engine=engine)
    for actual, expected in zip(results.values(), peaks(ROWS), strict=True):
        np.testing.assert_array_equal(actual, expected)


EXTREMES = {
    "log of infinity": (tf.math.log, [INF, 0, 2]),
    "division by zero, tested": (lambda x: tf.where(tf.math.is_finite(1 / x), 1 / x, 7.0), [0, 2, NAN, INF]),
    "overflow, tested": (lambda x: tf.math.is_inf(x * 4), [3e38, -3e38, 1e37, NAN]),
    "timestamps": (lambda x: tf.stack([tf.sin(x), tf.cos(x)]), [1, 9e7, 1.7e9, 1.7e12, 3e30]),
    "masked sigmoid": (tf.sigmoid, [-1e30, 1e30, -3.4e38, -INF, INF, NAN, 0.3]),
    "small probabilities": (tf.sigmoid, [-80, -30, -18, -12]),
    "their products": (lambda x: tf.sigmoid(x) * tf.sigmoid(x + 1), [-30, -18, -12]),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", EXTREMES)
def test_extreme_numbers(name, engine, tmp_path):
    build, x = EXTREMES[name]
    check(build, np.float32(x), engine, tmp_path)


def test_a_mask_does_not_reach_the_sigmoid_kernel(tmp_path):
    """Only some processors have the kernel that it would overflow."""
    file = converted(lambda x: tf.sigmoid(tf.where(x > 0, x @ KERNEL, -1e30)), [6, 4], tmp_path)
    interpreter = Interpreter(file.path, experimental_preserve_all_tensors=True)
    interpreter.get_signature_runner()(x=noise(6, 4))
    sigmoid = file.graph().operators[file.operators().index("logistic")]
    assert -1e3 < interpreter.get_tensor(sigmoid.inputs[0]).min() < -100


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("reduce", [tf.reduce_max, tf.reduce_min, tf.nn.softmax])
@pytest.mark.parametrize("threshold", [0, 99])
def test_what_a_filter_leaves(reduce, threshold, engine, tmp_path):
    check(lambda x: reduce(tf.boolean_mask(x @ KERNEL, x > threshold)), noise(3, 4), engine, tmp_path)


def test_the_minimum_of_nothing_of_unknown_rank(tmp_path):
    check(tf.reduce_min, noise(3, 0, 4), "litert", tmp_path, shape=None)


def test_a_network_has_no_remedies(tmp_path):
    def network(x):
        features = tf.math.log(x) @ KERNEL
        return tf.reduce_logsumexp(tf.maximum(tf.sin(features), tf.sigmoid(features)), 1)

    operators = converted(network, [None, 4], tmp_path).operators()
    assert operators[:6] == ["log", "fully_connected", "sin", "logistic", "maximum", "reduce_max"]
    assert "not_equal" not in operators


@pytest.mark.parametrize("options", [{"profile": "gpu"}, {"quantize": "int8", "calibration": {"x": noise(8, 6, 4)}}])
def test_devices_and_integers_have_no_remedies(options, tmp_path):
    operators = converted(lambda x: tf.sigmoid(tf.exp(x)), [6, 4], tmp_path, **options).operators()
    assert set(operators) - {"quantize", "dequantize"} == {"exp", "logistic"}
