"""`run` on NumPy and `serve` fail where TensorFlow does on a model's own checks. Converted files drop them."""

import numpy as np
import pytest
import tensorflow as tf

import tflower
from tests.ops.table import noise
from tests.oracle import assert_matches
from tflower.serve.loading import load
from tflower.serve.settings import Settings

W = noise(4, 4)
GOOD = noise(3, 4, low=0.5, high=1)
FEEDS = [GOOD, -GOOD, GOOD * np.float32([[1], [1], [-1]]), GOOD[:2], GOOD * 9, GOOD]


def positive(x):
    tf.debugging.assert_positive(x, "it is not positive")
    return x @ W


def raw(x):
    tf.Assert(tf.reduce_all(x > 0), ["it is not positive", x])
    return x @ W


def unused_numerics(x):
    tf.debugging.check_numerics(tf.math.log(x), "unused")
    return x @ W


def of_the_mean(x):
    tf.debugging.assert_positive(tf.reduce_mean(x))
    return x @ W


def of_the_size(x):
    tf.debugging.assert_equal(tf.shape(x)[0], 3)
    return x @ W


def of_equal_sizes(x):
    tf.debugging.assert_equal(tf.shape(x), tf.shape(y := x @ W))
    return y


def in_a_loop(x):
    """It would never end on a negative number."""
    return tf.while_loop(lambda y: tf.reduce_min(y) < 9, lambda y: [y * 2 + positive(y) * 0], [x])[0]


def in_a_test(x):
    return tf.while_loop(lambda y: tf.reduce_sum(positive(y)) * 0 + tf.reduce_min(y) < 9, lambda y: [y * 2], [x])[0]


# With each, whether the server may batch its calls.
MODELS = {
    "on an input": (positive, True),
    "raw": (raw, True),
    "numerics": (lambda x: tf.debugging.check_numerics(tf.sqrt(x @ abs(W)), "roots") @ W, True),
    "unused numerics": (unused_numerics, True),
    "of equal sizes": (of_equal_sizes, True),
    "of the mean": (of_the_mean, False),
    "of the size": (of_the_size, False),
    "in a loop": (in_a_loop, False),
    "in a test": (in_a_test, False),
    "in a map": (lambda x: tf.map_fn(lambda row: positive(row[None])[0], x), False),
    "in a branch": (lambda x: tf.cond(x[0, 0] > 0, lambda: positive(x), lambda: x @ W), False),
}


def saved(build, folder):
    function = tf.function(lambda x: {"y": build(x)}, input_signature=[tf.TensorSpec([None, 4], name="x")])
    tf.saved_model.save(tf.Module(), str(folder), function)
    return tf.saved_model.load(str(folder)).signatures["serving_default"]


@pytest.mark.parametrize("name", MODELS)
def test_a_check_fails_where_it_does_in_tensorflow(name, tmp_path):
    build, is_batched = MODELS[name]
    source = saved(build, tmp_path)
    served = load(str(tmp_path), Settings()).signatures["serving_default"]
    assert (served.has_independent_rows, served.is_stateful) == (is_batched, False)
    assert "litert" in served.runs_on
    failures = 0
    for run in (tflower.load(tmp_path).signature().run, served.run):
        for x in FEEDS:
            try:
                expected = source(x=x)["y"]
            except tf.errors.InvalidArgumentError:
                failures += 1
                with pytest.raises(tflower.TflowerError, match="assertion failed"):
                    run({"x": x})
            else:
                assert_matches(run({"x": x})["y"], expected)
    assert failures or name == "of equal sizes"


def test_the_message_is_the_models(tmp_path):
    saved(raw, tmp_path)
    with pytest.raises(tflower.TflowerError, match=r"\[it is not positive\] \[-1.0 -1.0 -1.0...\]"):
        tflower.run(tmp_path, {"x": -np.ones((1, 4))})


def test_a_converted_file_has_no_trace_of_a_check(tmp_path):
    saved(positive, tmp_path / "m")
    assert tflower.convert(tmp_path / "m", tmp_path / "m.tflite", verify=True).ops == {"fully_connected": 1}


@pytest.mark.parametrize("needs", ["an input", "an op"])
def test_a_check_alone_does_not_make_a_graph_need_more(needs, tmp_path):
    with tf.Graph().as_default() as graph:
        x, limit = (tf.compat.v1.placeholder(tf.float32, [], name) for name in ("x", "limit"))
        other = limit if needs == "an input" else tf.reshape(tf.numpy_function(abs, [x], tf.float32), [])
        with tf.control_dependencies([tf.debugging.assert_less(x, other), tf.Assert(x > 0, [other])]):
            tf.identity(x * 2, "y")
    (tmp_path / "m.pb").write_bytes(graph.as_graph_def().SerializeToString())
    signature = tflower.load(tmp_path / "m.pb", outputs="y").signature()
    assert signature(x=3)["y"] == 6
    with pytest.raises(tflower.TflowerError, match="assertion failed"):
        signature(x=-3)


def test_xla_ignores_a_check(tmp_path):
    source = saved(tf.function(positive, jit_compile=True), tmp_path)
    assert_matches(tflower.run(tmp_path, {"x": -GOOD})["y"], source(x=-GOOD)["y"])
