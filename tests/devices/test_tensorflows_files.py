"""Files from TensorFlow's own converter, which uses operators and conventions that ours does not."""

import numpy as np
import pytest
import tensorflow as tf

import tflower
from tests.devices.running import feed_for
from tests.devices.test_reader import ENGINES, check
from tests.ops.table import noise
from tests.tflite.files import File
from tflower.engines.litert import LiteRtEngine


class Network(tf.Module):
    def __init__(self):
        self.filter = tf.constant(noise(3, 3, 4, 32, low=-0.2, high=0.2))
        self.matrix = tf.constant(noise(32, 40, low=-0.3, high=0.3) * np.repeat(noise(8, 40) > 1, 4, 0))

    @tf.function(input_signature=[tf.TensorSpec([None, 6, 6, 4])])
    def __call__(self, x):
        x = tf.nn.relu6(tf.nn.conv2d(x, self.filter, 2, "SAME") + 0.1)
        return tf.tanh(tf.reduce_mean(x, [1, 2]) @ self.matrix)


class Counter(tf.Module):
    def __init__(self):
        self.total = tf.Variable([1.0, 2.0])

    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def __call__(self, x):
        for index in tf.range(tf.shape(x)[0]):
            x = x * 0.5 + tf.cast(index, tf.float32)
        return self.total.assign_add(tf.reduce_sum(x, 0))


def made(module, path, **settings):
    converter = tf.lite.TFLiteConverter.from_concrete_functions([module.__call__.get_concrete_function()], module)
    for name, value in settings.items():
        setattr(converter.target_spec if name.startswith("supported") else converter, name, value)
    path.write_bytes(converter.convert())
    return path


def samples():
    return ([noise(1, 6, 6, 4, seed=seed)] for seed in range(9))


SMALLER = {"optimizations": [tf.lite.Optimize.DEFAULT]}
INT16 = [tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8]
RECIPES = {
    "float16": SMALLER | {"supported_types": [tf.float16]},
    "sparse": {"optimizations": [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]},
    "dynamic": SMALLER,
    "uint8": SMALLER | {"representative_dataset": samples, "inference_input_type": tf.uint8},
    "int16": SMALLER | {"representative_dataset": samples, "supported_ops": INT16},
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_compressed_networks(recipe, tmp_path):
    path, again = made(Network(), tmp_path / "theirs.tflite", **RECIPES[recipe]), tmp_path / "ours.tflite"
    feed = feed_for(tflower.load(path).signature())
    (wanted,) = LiteRtEngine(str(path)).run("serving_default", feed).values()
    for engine in ENGINES:
        (found,) = tflower.run(path, feed, engine=engine).values()
        assert np.abs(found - wanted).max() < (1e-5 if recipe in ("float16", "sparse") else 0.04)
    tflower.convert(path, again, verify=True)
    if recipe != "sparse":
        assert File(again).operators() == File(path).operators()


def test_loop_and_variable(tmp_path):
    path = made(Counter(), tmp_path / "theirs.tflite")
    for engine in ENGINES:
        check(path, engine)
