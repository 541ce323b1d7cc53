"""SavedModels that reduce a dataset, or that were exported for a TPU, are ordinary computations."""

import numpy as np
import pytest
import tensorflow as tf

import tflower
from tflower.errors import TflowerError

Dataset = tf.data.Dataset
slices = Dataset.from_tensor_slices
X = np.arange(14, dtype=np.float32).reshape(7, 2) / 4


def exported(function, folder, module=None):
    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
    def traced(x):
        return {"y": function(x)}

    tf.saved_model.save(module or tf.Module(), str(folder), signatures=traced)
    return traced


def decayed(dataset):
    return dataset.reduce(tf.zeros([2]), lambda total, each: total * 0.5 + each)


def looped(x):
    total = tf.zeros([2])
    for row in slices(x):
        total = total * 0.5 + row
    return total


def batched(x, drops):
    batches = slices(x).batch(3, drop_remainder=drops)
    return decayed(batches.map(lambda rows: tf.reduce_max(rows, 0), num_parallel_calls=2))


PROGRAMS = {
    "slices": lambda x: decayed(slices(x).prefetch(2)),
    "range": lambda x: decayed(Dataset.range(tf.shape(x, tf.int64)[0] - 1, -1, -2).map(lambda i: x[i])),
    "zip": lambda x: decayed(Dataset.zip(slices(x).skip(2), Dataset.range(9, output_type=tf.float32)).map(tf.multiply)),
    "repeat": lambda x: decayed(slices(x).repeat().take(9)) + decayed(Dataset.from_tensors(x[0]).repeat(2)),
    "batches": lambda x: batched(x, False),
    "whole batches": lambda x: batched(x, True),
    "scan": lambda x: decayed(slices(x).scan(x[0], lambda last, row: (row, row - 2 * last))),
    "enumerate": lambda x: decayed(slices(x).enumerate().map(lambda i, row: row * tf.cast(i, tf.float32))),
    "endless batches": lambda x: decayed(slices(x).repeat().repeat().batch(3).take(4).map(lambda rows: rows[1])),
    "skipped map": lambda x: decayed(slices(x).map(tf.square).skip(2)),
    "for": tf.autograph.to_graph(looped),
}  # fmt: skip


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_reduction_becomes_a_loop(name, tmp_path):
    traced = exported(PROGRAMS[name], tmp_path)
    tflower.convert(tmp_path, tmp_path / "model.tflite")
    for x in (X, X[:1]):
        np.testing.assert_allclose(tflower.run(tmp_path / "model.tflite", {"x": x})["y"], traced(x)["y"], rtol=1e-6)


def test_skipped_elements_still_have_their_effects(tmp_path):
    module = tf.Module()
    module.count = tf.Variable(0.0)
    numbered = lambda x: slices(x).map(lambda row: row * 0 + module.count.assign_add(1))  # noqa: E731
    traced = exported(lambda x: decayed(numbered(x).skip(6)), tmp_path, module)
    assert traced(X)["y"].numpy().tolist() == [7, 7]
    with pytest.raises(TflowerError, match="Skip before mapping"):
        tflower.load(tmp_path)


def test_other_datasets_are_refused(tmp_path):
    exported(lambda x: decayed(slices(x).filter(lambda row: row[0] > 1)), tmp_path)
    with pytest.raises(TflowerError, match="Only range, from_tensor_slices"):
        tflower.convert(tmp_path, tmp_path / "model.tflite")


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_a_tpu_cluster(tmp_path, is_partitioned):
    """Exporting needs no TPU. TensorFlow's inference converter puts the cluster behind a TPUPartitionedCall."""
    module = tf.Module()
    module.weights = tf.Variable([[1.0, -2.0], [0.5, 3.0]])

    def layer(x):
        return tf.nn.relu(x @ module.weights)

    def on_tpu(x):
        return tf.compat.v1.tpu.rewrite(layer, [x])[0]

    def called(x):
        inner = tf.function(on_tpu).get_concrete_function(tf.TensorSpec([None, 2]))
        ordinal = tf.raw_ops.TPUOrdinalSelector()
        return tf.raw_ops.TPUPartitionedCall(
            args=[x, *inner.captured_inputs], device_ordinal=ordinal, Tout=[tf.float32], f=inner
        )[0]

    exported(called if is_partitioned else on_tpu, tmp_path, module)
    assert b"TPUReplicateMetadata" in (tmp_path / "saved_model.pb").read_bytes()
    tflower.convert(tmp_path, tmp_path / "model.tflite")
    np.testing.assert_allclose(tflower.run(tmp_path / "model.tflite", {"x": X})["y"], layer(X), rtol=1e-6)
