"""A call leaves nothing behind that the next one sees: no shape, and no variable if it failed."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.bounds.rows import X
from tests.bounds.test_indices import source
from tests.devices.running import Micro
from tests.oracle import assert_matches
from tests.random_programs.compare import is_spoilt
from tflower import engines


def saved(build, folder, state=(), **specs):
    module = tf.Module()
    module.state = state
    signature = [tf.TensorSpec(*spec, name=name) for name, spec in specs.items()]
    tf.saved_model.save(module, str(folder), tf.function(lambda *x: {"y": build(*x)}, input_signature=signature))
    return folder


def row_sums(x, shape):
    return tf.reduce_sum(tf.reshape(x + x, shape), 1)


def in_a_loop(x, shape):
    def step(i, total):
        return i + 1, total + tf.reduce_max(row_sums(x, tf.roll(shape, i, 0)))

    return tf.while_loop(lambda i, _: i < 3, step, (0, x[0]))[1]


RESHAPES = {
    "floats": row_sums,
    "integers": lambda x, shape: row_sums(tf.cast(x, tf.int32), shape),
    "open size": lambda x, shape: row_sums(x, [shape[0], -1]),
    "in a branch": lambda x, shape: tf.cond(x[0] > 0, lambda: row_sums(x, shape), lambda: x),
    "in a loop": in_a_loop,
}


@pytest.mark.parametrize("name", RESHAPES)
def test_litert_follows_a_new_shape_with_as_many_elements(name, tmp_path):
    saved(RESHAPES[name], tmp_path, x=([12], tf.float32), shape=([2], tf.int32))
    tflower.convert(tmp_path, tmp_path / "m.tflite")
    run, x = Interpreter(str(tmp_path / "m.tflite")).get_signature_runner(), np.arange(1, 13, dtype="float32")
    for shape in np.int32([[2, 6], [6, 2], [3, 4], [3, 4], [12, 1], [2, 6]]):
        assert_matches(run(x=x, shape=shape)["y"], RESHAPES[name](tf.constant(x), tf.constant(shape)))


@pytest.mark.parametrize("name", ["subscript", "gather", "slice_begin", "scatter_add", "list_write", "search"])
def test_micro_stops_on_an_index_out_of_range(name, tmp_path):
    graph, outputs, calls = source(name, dynamic=False)
    (tmp_path / "m.pb").write_bytes(graph)
    tflower.convert(tmp_path / "m.pb", tmp_path / "m.tflite", profile="micro", inputs=["x", "i"], outputs=outputs)
    micro = Micro(tmp_path / "m.tflite")
    for index, expected in calls:
        if expected is None:
            with pytest.raises(RuntimeError):
                micro.run({"x": X, "i": index})
        else:
            assert_matches(micro.run({"x": X, "i": index})[0], expected[0])


@pytest.mark.parametrize("place", ["numpy", "litert", "onnxruntime", "xla", "stablehlo"])
def test_a_variable_keeps_its_value_through_a_bad_index(place, tmp_path):
    counts = tf.Variable(tf.zeros(3))
    saved(lambda i: counts.scatter_nd_add([[i]], [1.0]), tmp_path, [counts], i=([], tf.int32))
    if place == "stablehlo":
        tflower.convert(tmp_path, tmp_path / "m.mlirbc")
        engine = engines.opened("xla", str(tmp_path / "m.mlirbc"))
    else:
        engine = tflower.load(tmp_path, engine=place).engine

    def run(i):
        return engine.run("serving_default", {"i": np.array(i, "int32")})["y"]

    assert run(2).tolist() == [0, 0, 1]
    for bad in (3, -1):
        if place == "stablehlo":
            assert is_spoilt(run(bad))
        else:
            with pytest.raises(tflower.TflowerError):
                run(bad)
    assert run(0).tolist() == [1, 0, 1]
