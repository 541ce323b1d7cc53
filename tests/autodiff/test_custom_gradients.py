"""Gradients that a model defines for itself are used, or refused where the file lacks them."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tensorflow.python.framework.function import Defun

import tflower
from tests.ops.table import noise
from tests.oracle import assert_matches

X, SPEC = noise(4, 3), tf.TensorSpec([None, 3], name="x")


@tf.custom_gradient
def reversed_slope(x):
    return tf.identity(x), lambda g: -2 * g


@tf.custom_gradient
def binarized(x):
    is_inside = abs(x) < 1  # which only the gradient needs
    return tf.cast(x > 0, x.dtype), lambda g: tf.where(is_inside, g, 0.0)


@tf.custom_gradient
def swapped(x, y, count):
    return (x * y, x + y), lambda g, h: (g * tf.cast(count, g.dtype) + h * y, None, None)


def in_loop(x):
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], lambda i, y: (i + 1, tf.sin(reversed_slope(y))), (0, x))[1]


def straight_through(x):
    with tf.compat.v1.get_default_graph().gradient_override_map({"Round": "Identity"}):
        return tf.round(x) * x


class Functions(tf.Module):
    def __init__(self):
        self.scale = tf.Variable([1.0, 2.0, 3.0], name="scale")

    def weighted(self, x):
        @tf.custom_gradient
        def scaled(x):
            return x * self.scale, lambda g, variables: (g / self.scale, [tf.reduce_sum(g, 0) * 10])

        return scaled(x)

    def signatures(self):
        functions = {
            "reversed": lambda x: reversed_slope(x * x) + x,
            "binarized": lambda x: binarized(x) * 3,
            "several": lambda x: tf.multiply(*swapped(x, tf.tanh(x), tf.shape(x)[0])),
            "loop": in_loop,
            "branch": lambda x: tf.cond(x[0, 0] < 99, lambda: binarized(x * 2), lambda: x),
            "variable": self.weighted,
            "override": straight_through,
            "swish": tf.nn.silu,
            "recomputed": lambda x: tf.recompute_grad(tf.sin)(x * 2),
        }
        return {key: tf.function(f, autograph=False).get_concrete_function(SPEC) for key, f in functions.items()}


def slope(function):
    with tf.GradientTape() as tape:
        tape.watch(x := tf.constant(X))
        y = function(x)
    return tape.gradient(y, x).numpy()


def only(results):
    (result,) = results.values()
    return result


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, root = tmp_path_factory.mktemp("custom"), Functions()
    tf.saved_model.save(root, str(folder), signatures := root.signatures())
    return folder, signatures, root


@pytest.mark.parametrize(
    "key", ["reversed", "binarized", "several", "loop", "branch", "variable", "override", "swish", "recomputed"]
)
def test_a_saved_gradient_is_used(key, saved, tmp_path):
    folder, signatures, _ = saved
    gradient = tflower.grad(tflower.load(folder, signatures=key))
    tflower.convert(gradient, tmp_path / "gradient.tflite")
    for model in (gradient, tflower.load(tmp_path / "gradient.tflite", engine="litert")):
        assert_matches(only(model.signature()(X)), slope(signatures[key]))


def test_a_variable_trains_by_its_custom_gradient(saved, tmp_path):
    tflower.convert(saved[0], tmp_path / "model.tflite", signatures="variable", train=True, loss="mae", learning_rate=1)
    interpreter = Interpreter(str(tmp_path / "model.tflite"))
    interpreter.get_signature_runner("train")(x=X, labels=np.full_like(X, 100))
    assert_matches(only(interpreter.get_signature_runner("get_weights")()), np.float32([1, 2, 3]) + 10 / 3)


def graph_file(function, folder):
    with tf.Graph().as_default() as graph:
        tf.identity(function(tf.compat.v1.placeholder(tf.float32, SPEC.shape, "x")), "y")
    (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return folder / "graph.pb"


@pytest.mark.parametrize("function", [tf.nn.silu, straight_through])
def test_well_known_gradients_need_not_be_saved(function, tmp_path):
    gradient = tflower.grad(graph_file(function, tmp_path), outputs="y")
    assert_matches(only(gradient.signature()(X)), slope(tf.function(function)))


def test_the_gradient_of_a_defun_is_used(tmp_path):
    backward = Defun(tf.float32, tf.float32, func_name="backward")(lambda x, g: g * x * 7)
    forward = Defun(tf.float32, func_name="forward", grad_func=backward)(lambda x: x * x)
    gradient = tflower.grad(graph_file(forward, tmp_path), outputs="y")
    assert_matches(only(gradient.signature()(X)), X * 7)


def test_a_gradient_that_the_file_lacks_is_refused(tmp_path):
    path = graph_file(binarized, tmp_path)
    with pytest.raises(tflower.UnsupportedModel, match="custom gradient is not in the file"):
        tflower.grad(path, outputs="y")


@pytest.mark.parametrize("suffix", [".mlir", ".tflite", ".pb", ".mlirbc"])
def test_a_converted_file_that_lost_a_gradient_is_refused(suffix, tmp_path):
    source, converted = graph_file(binarized, tmp_path), tmp_path / f"converted{suffix}"
    tflower.convert(source, converted, outputs="y", verify=suffix in (".tflite", ".mlirbc"))
    assert_matches(only(tflower.load(converted).signature()(X)), binarized(tf.constant(X)))
    with pytest.raises(tflower.TflowerError, match="custom gradient"):
        tflower.grad(converted)
