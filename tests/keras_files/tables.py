"""Turning a table of Keras expressions into one model, and comparing what tflower makes of its file.

A row is a Python expression over the inputs below. `2: ` or `3: ` in front keeps it to that generation of Keras.
"""

import functools
import warnings

import numpy as np

import tflower
from tests.oracle import assert_matches

BATCH = 2


def keras_of(generation):
    import keras
    import tf_keras

    return tf_keras if generation == 2 else keras


def example_inputs():
    random = np.random.default_rng(0)
    shapes = {"v": [5], "w": [5], "s": [6, 4], "t": [6, 4], "img": [7, 8, 4], "vol": [4, 5, 4, 2], "wave": [40]}
    feed = {name: random.normal(0, 1.5, [BATCH, *shape]).astype(np.float32) for name, shape in shapes.items()}
    feed["ids"] = np.array([[0, 3, 1, 0, 4, 0], [2, 2, 5, 1, 0, 0]], np.int32)
    feed["pos"] = random.uniform(0.1, 0.9, [BATCH, 6, 4]).astype(np.float32)
    feed["gaps"] = feed["s"] * (feed["ids"] != 0)[..., None]
    feed["holes"] = feed["t"] * np.array([[1, 1, 0, 0, 1, 1], [0, 1, 1, 1, 1, 0]], np.float32)[..., None]
    return feed


def randomize(model, seed=0):
    """Weights under which every one of them shows in the result."""
    random = np.random.default_rng(seed)
    for weight in model.weights:
        name = getattr(weight, "path", weight.name)
        if "float" in str(weight.dtype) and "_kernel" not in name.replace("recurrent_kernel", "").replace("wise_k", ""):
            values = random.normal(0, 0.4, weight.shape)
            weight.assign((abs(values) + 0.5 if "variance" in name else values).astype(np.float32))
    for layer in model._flatten_layers():
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()


def rows_of(table, generation):
    lines = [line.strip() for line in table.strip().splitlines()]
    return [line.removeprefix(f"{generation}: ") for line in lines if not line.startswith(f"{5 - generation}: ")]


def save(model, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model.save(str(path))
    return path


@functools.cache
def built(table, generation):
    """The model, its feed, and for each of its outputs the row, the layer's name and Keras's result."""
    import tensorflow as tf

    keras, feed = keras_of(generation), example_inputs()
    inputs = {name: keras.Input(array.shape[1:], dtype=array.dtype.name, name=name) for name, array in feed.items()}
    names = {"K": keras, "L": keras.layers, "np": np, "tf": tf, "ops": getattr(keras, "ops", None), **inputs}
    names |= {"m": keras.layers.Masking()(inputs["gaps"]), "n": keras.layers.Masking()(inputs["holes"])}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        outputs = [(row, y) for row in rows_of(table, generation) for y in tf.nest.flatten(_evaluated(row, names))]
        model = keras.Model(list(inputs.values()), [y for _, y in outputs])
        randomize(model)
        results = tf.nest.flatten(model([tf.constant(array) for array in feed.values()], training=False))
    return model, feed, [(row, np.asarray(result)) for (row, _), result in zip(outputs, results, strict=True)]


def _evaluated(row, names):
    try:
        return eval(row, names)
    except Exception as error:
        raise AssertionError(f"Keras rejects the row {row}") from error


def differences(results, expected, tolerance=None):
    found = []
    for actual, (row, wanted) in zip(results, expected, strict=True):
        try:
            assert_matches(actual, wanted, tolerance)
        except AssertionError as error:
            found.append(f"{row}: {actual.dtype}{actual.shape} {wanted.dtype}{wanted.shape} {str(error)[:300]}")
    return found


def check_table(table, generation, suffix, folder, tolerance=None, engine="numpy"):
    model, feed, expected = built(table, generation)
    path = save(model, folder / f"model.{suffix}")
    found = differences(tflower.run(path, feed, engine=engine).values(), expected, tolerance)
    assert not found, "\n".join(found)
