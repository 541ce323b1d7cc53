"""A call leaves nothing behind that the next one sees: no shape, and no variable if it failed."""

from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests import runtimes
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


@pytest.mark.parametrize("engine", ["numpy", "litert", "onnxruntime"])
def test_a_file_that_is_read_back_still_checks_a_constant_index(engine, tmp_path):
    saved(lambda x: x[:, 3] + x[:, -3], tmp_path, x=([None, None], tf.float32))
    tflower.convert(tmp_path, tmp_path / "m.tflite")
    run = tflower.load(tmp_path / "m.tflite", engine=engine).signature()
    assert run(x=X[0])["y"].tolist() == [6, 14, 22]
    with pytest.raises(tflower.TflowerError):
        run(x=X[0, :, :3])


def test_training_stops_on_a_label_out_of_range(tmp_path):
    weights = tf.Variable(X[0])
    saved(lambda x: tf.nn.softmax(x @ weights), tmp_path, [weights], x=([1, 3], tf.float32))
    tflower.convert(tmp_path, tmp_path / "m.tflite", train=True)
    train = Interpreter(str(tmp_path / "m.tflite")).get_signature_runner("train")
    assert train(x=X[0, :1, :3], labels=np.int32([0]))["loss"] > 0
    for label in (4, -1):
        with pytest.raises(RuntimeError):
            train(x=X[0, :1, :3], labels=np.int32([label]))


def test_keras_3_counts_a_negative_id_from_the_end(tmp_path):
    model = keras.Sequential([keras.Input((2,), dtype="int32"), keras.layers.Embedding(3, 2)])
    model.save(tmp_path / "m.keras")
    run, ids = tflower.load(tmp_path / "m.keras").signature(), np.int32([[-1, 1]])
    assert_matches(*run(ids).values(), model(ids))
    with pytest.raises(tflower.TflowerError):
        run(ids * 4)


def test_litert_stops_on_an_order_that_lacks_an_axis(tmp_path):
    saved(tf.transpose, tmp_path, x=(X.shape, tf.float32), order=([3], tf.int32))
    run = tflower.load(tmp_path, engine="litert").signature()
    assert_matches(run(X, [2, 0, 1])["y"], tf.transpose(X, [2, 0, 1]))
    with pytest.raises(tflower.TflowerError):
        run(X, [0, 0, 1])


def test_any_index_into_an_empty_batch_leaves_stablehlos_results_alone(tmp_path):
    def model(x, i):
        return tf.reduce_sum(tf.gather(x, i, axis=1)) + 1

    saved(model, tmp_path, x=([None, 3], tf.float32), i=([], tf.int32))
    run = partial(runtimes.engine_for(tflower.load(tmp_path).module, "stablehlo", tmp_path).run, "serving_default")
    empty, full, index = np.ones((0, 3), "float32"), np.ones((2, 3), "float32"), np.array(7, "int32")
    assert run({"x": empty, "i": index})["y"] == model(empty, index) == 1
    assert np.isnan(run({"x": full, "i": index})["y"])
