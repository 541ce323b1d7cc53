"""Draws that TensorFlow makes independently stay independent."""

import numpy as np
import pytest
import tensorflow as tf

import tflower
from tests.loops.tracing import optimized
from tflower import pipeline


def saved(function, folder):
    module = tf.Module()
    module.draw = tf.function(function, input_signature=[tf.TensorSpec([], name="x")])
    tf.saved_model.save(module, folder, module.draw)
    return folder


@pytest.mark.parametrize("engine", ["numpy", "litert", "onnxruntime", "xla"])
def test_a_seeded_draw_in_a_short_loop_goes_on_in_each_step_and_call(engine, tmp_path):
    def model(x):
        def step(index, rows):
            return index + 1, rows.write(index, tf.random.uniform([], seed=1) + x)

        return tf.while_loop(lambda index, _: index < 4, step, (0, tf.TensorArray(tf.float32, 4)))[1].stack()

    running = pipeline.start_engine(optimized(saved(model, tmp_path)), engine)
    calls = [running.run("serving_default", {"x": np.zeros((), "float32")})["output_0"] for _ in range(2)]
    assert len(np.unique(calls)) == 8


def test_the_first_draws_of_onnx_nodes_are_unrelated(tmp_path):
    source = saved(lambda x: tf.stack([tf.random.uniform([]) + x for _ in range(16)]), tmp_path / "model")
    tflower.convert(source, tmp_path / "model.onnx")
    assert tflower.run(tmp_path / "model.onnx", feed={"x": np.zeros((), "float32")})["output_0"].std() > 0.05
