"""A model whose files are saved over after it was loaded gives the old answer or an error."""

import os
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

import tflower
from tests.ops.table import noise
from tests.oracle import assert_matches

X = noise(1, 768)


def dense(seed):
    """Over 2 MB, from which a GraphDef's weights stay in the file."""
    model = keras.Sequential([keras.Input([768], batch_size=1), keras.layers.Dense(768)])
    model.set_weights([noise(768, 768, seed=seed), noise(768, seed=seed)])
    return model


def save(model, path):
    if path.suffix in (".keras", ".h5"):
        model.save(path)
    elif path.suffix:
        model.save(source := path.with_name("source.keras"))
        tflower.convert(source, path)
    else:
        module = tf.Module()
        module.kernel, module.bias = map(tf.Variable, model.get_weights())
        predict = tf.function(lambda x: x @ module.kernel + module.bias, input_signature=[tf.TensorSpec(X.shape)])
        tf.saved_model.save(module, str(path), signatures=predict)


def answer(model):
    (y,) = model.signature()(X).values()
    return y


@pytest.mark.parametrize("suffix", ["", ".keras", ".h5", ".tflite", ".pb", ".mlirbc", ".mlir"])
def test_new_weights_never_reach_the_old_graph(suffix, tmp_path):
    path, new = tmp_path / f"model{suffix}", dense(2)
    save(dense(1), path)
    stale = tflower.load(path)
    save(new, path)
    with pytest.raises(tflower.TflowerError, match="has changed since the model was loaded"):
        answer(stale)
    with pytest.raises(tflower.TflowerError, match="has changed since the model was loaded"):
        tflower.convert(stale, tmp_path / "converted.tflite")
    assert_matches(answer(tflower.load(path, engine="litert")), np.asarray(new(X)))


def test_a_copy_with_the_same_size_and_time_is_noticed(tmp_path):
    path, other = tmp_path / "model.h5", tmp_path / "other.h5"
    for seed, each in enumerate([path, other]):
        save(dense(seed), each)
        os.utime(each, (0, 0))
    stale = tflower.load(path)
    shutil.copy2(other, path)
    with pytest.raises(tflower.TflowerError, match="has changed"):
        answer(stale)


def test_a_checkpoint_saved_again_with_the_same_weights_still_serves(tmp_path):
    save(model := dense(1), tmp_path / "model")
    loaded = tflower.load(tmp_path / "model")
    save(model, tmp_path / "model")
    assert_matches(answer(loaded), np.asarray(model(X)))


def test_custom_gradients_are_not_read_from_a_newer_model(tmp_path):
    def save_scaling(factor):
        scale = tf.custom_gradient(lambda x: (x * factor, lambda g: g * factor))
        predict = tf.function(lambda x: scale(x), input_signature=[tf.TensorSpec(X.shape)])
        tf.saved_model.save(tf.Module(), str(tmp_path), signatures=predict)

    save_scaling(2)
    stale = tflower.load(tmp_path)
    save_scaling(3)
    with pytest.raises(tflower.TflowerError, match="has changed"):
        tflower.grad(stale)
