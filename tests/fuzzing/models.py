"""Seeds with what single ops lack: variables, checkpoints, tables, functions, layers and quantization."""

import contextlib
import warnings

import numpy as np
import tensorflow as tf

import tflower
from tests.keras_files import tables

v1 = tf.compat.v1
VECTOR = tf.TensorSpec([None, 2])


def graphs():
    """TF1's branches and loops."""
    v1.disable_control_flow_v2()
    try:
        for build in (
            lambda x: tf.cond(x[0, 0] > 0, lambda: x + 1, lambda: -x),
            lambda x: tf.while_loop(lambda y: y[0, 0] < 5, lambda y: y * 2, [x]),
            lambda x: tf.switch_case(tf.size(x), [lambda: x, lambda: -x, lambda: x * x]),
            lambda x: tf.map_fn(lambda row: tf.cond(row[0] > 0, lambda: row, lambda: -row), x),
        ):
            with tf.Graph().as_default() as graph:
                tf.identity(build(v1.placeholder(tf.float32, [None, 2], "x")), "y")
            yield graph.as_graph_def()
    finally:
        v1.enable_control_flow_v2()


def saved(compute, has_signature=True):
    def save(folder):
        module = tf.Module()
        module.weight = tf.Variable([1.0, 2.0])
        module.__call__ = tf.function(lambda x: {"y": compute(module.weight, x)}, input_signature=[VECTOR])
        tf.saved_model.save(module, str(folder), module.__call__ if has_signature else {})

    return save


def _dataset(weight, x):
    return tf.data.Dataset.from_tensor_slices(x).map(lambda row: -row).take(2).reduce(weight + 0, tf.add)


def _vocabulary(folder):
    (words := folder / "words.txt").write_text("a\nb\n")
    with tf.Graph().as_default(), v1.Session() as session:
        table = v1.lookup.StaticHashTable(v1.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1), -1)
        x, scale = v1.placeholder(tf.string, [None], "x"), v1.get_variable("scale", initializer=np.int64(2))
        session.run(scale.initializer)
        v1.saved_model.simple_save(
            session, str(folder / "saved"), {"x": x}, {"y": table.lookup(x) * scale}, v1.tables_initializer()
        )
    words.unlink()
    for path in list((folder / "saved").iterdir()):
        path.rename(folder / path.name)


def checkpointed(version, parts=None):
    def save(folder):
        with tf.Graph().as_default(), v1.Session() as session:
            partitioner = parts and v1.fixed_size_partitioner(parts)
            weight = v1.get_variable("w", [4, 2], initializer=tf.ones_initializer(), partitioner=partitioner)
            v1.get_variable("label", initializer=["a", "bc"], use_resource=False)
            tf.matmul(v1.placeholder(tf.float32, [None, 4], "x"), weight, name="y")
            session.run(v1.global_variables_initializer())
            v1.train.Saver(write_version=version).save(session, str(folder / "model"), write_state=False)

    return save


def _layers():
    keras = tables.keras_of(2)
    return keras.Sequential([
        keras.Input([4, 4, 2], batch_size=1), keras.layers.Conv2D(2, 2, activation="relu"), keras.layers.MaxPool2D(),
        keras.layers.Flatten(), keras.layers.Dense(2, activation="softmax"),
    ])  # fmt: skip


def quantized(**options):
    def save(folder):
        if options["quantize"].startswith("int"):
            options["calibration"] = [[np.ones([1, 4, 4, 2], np.float32)]]
        tflower.convert(tables.save(_layers(), folder / "model.h5"), folder / "model.tflite", **options)
        (folder / "model.h5").unlink()

    return save


def from_tensorflows_converter(build, is_sparse=False):
    def save(folder):
        converter = tf.lite.TFLiteConverter.from_keras_model(build())
        converter.optimizations = [tf.lite.Optimize.EXPERIMENTAL_SPARSITY] * is_sparse
        (folder / "model.tflite").write_bytes(converter.convert())

    return save


def _mostly_zeros():
    keras = tables.keras_of(2)
    return keras.Sequential([keras.Input([16]), keras.layers.Dense(16, kernel_initializer="identity")])


def _lstm():
    keras = tables.keras_of(2)
    return keras.Sequential([keras.Input([3, 2], batch_size=1), keras.layers.LSTM(2, return_sequences=True)])


# The format, the file to load, and the functions that each fill a folder with one model.
FOLDERS = [
    ("saved_model", "saved_model.pb", [
        saved(lambda weight, x: x * weight),
        saved(lambda weight, x: tf.cond(x[0, 0] > 0, lambda: x, lambda: x * weight)),
        saved(lambda weight, x: x + weight, has_signature=False),
        saved(lambda weight, x: weight.assign_add(x[0])),
        _vocabulary,
        saved(lambda weight, x: tf.while_loop(lambda y: y[0, 0] < 5, lambda y: [y * weight], [x])[0]),
        saved(_dataset),
    ]),
    ("metagraph", "model.meta", [checkpointed(2, parts=2), checkpointed(2), checkpointed(1, parts=2)]),
    ("tflite", "model.tflite", [
        quantized(quantize="int8", description="with metadata"),
        from_tensorflows_converter(_mostly_zeros, is_sparse=True),
        quantized(quantize="float16"),
        from_tensorflows_converter(_lstm),
        quantized(quantize="int16x8"),
    ]),
]  # fmt: skip


def keras_files(row, generation, path):
    """Save a model for each of the first results of a row, unless this generation or this suffix cannot."""
    keras = tables.keras_of(generation)
    feed = tables.example_inputs()
    inputs = {name: keras.Input(array.shape[1:], dtype=array.dtype.name, name=name) for name, array in feed.items()}
    names = {"K": keras, "L": keras.layers, "np": np, "tf": tf, "ops": getattr(keras, "ops", None), **inputs}
    names |= {"m": keras.layers.Masking()(inputs["gaps"]), "n": keras.layers.Masking()(inputs["holes"])}
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
        for result in tf.nest.flatten(eval(row, names))[:2]:
            yield tables.save(keras.Model(_sources(result, inputs), result), path)


def _sources(result, inputs):
    layers, found = [result._keras_history[0]], set()
    for layer in layers:
        found.add(layer.name)
        for node in layer._inbound_nodes:
            earlier = [each._keras_history[0] for each in tf.nest.flatten(node.input_tensors)]
            layers += [each for each in earlier if each not in layers]
    return [tensor for name, tensor in inputs.items() if name in found]
