"""Recurrent layers of Keras 2 and 3, exported as SavedModels with a dynamic batch and length."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from tests.loops.tracing import check, loop_counts, only_loop, ops_in, optimized
from tests.ops.table import noise

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

_BIASED = {"bias_initializer": "random_normal"}


def _hard_sigmoid(x):
    return tf_keras.backend.hard_sigmoid(x)


def _masked(layers, layer):
    masking = layers.Masking()
    return lambda x: layer(x, mask=masking.compute_mask(x))


def _from_state(layer):
    return lambda x: layer(x, initial_state=[x[:, 0, :3] + 1, x[:, 0, 1:]])


def _on_images(layer):
    return lambda x: layer(tf.reshape(tf.tile(x, [1, 1, 3]), [tf.shape(x)[0], tf.shape(x)[1], 3, 2, 2]))


# By name: how to make the layer, and the loops that it must come to.
LAYERS = {
    "lstm": (lambda layers: layers.LSTM(3, return_sequences=True, return_state=True, **_BIASED), {"Lstm": 1}),
    "lstm_relu": (lambda layers: layers.LSTM(3, "relu", go_backwards=True, use_bias=False), {"Lstm": 1}),
    "lstm_from_state": (lambda layers: _from_state(layers.LSTM(3, **_BIASED)), {"Lstm": 1}),
    "lstm_hard": (lambda layers: layers.LSTM(3, recurrent_activation=_hard_sigmoid, **_BIASED), {"Lstm": 1}),
    "gru": (lambda layers: layers.GRU(3, **_BIASED), {"Gru": 1}),
    "gru_reset_before": (lambda layers: layers.GRU(3, reset_after=False, return_sequences=True, **_BIASED), {"Gru": 1}),
    "masked_gru": (lambda layers: _masked(layers, layers.GRU(3, return_sequences=True, **_BIASED)), {"Gru": 1}),
    "masked_bidirectional": (
        lambda layers: _masked(layers, layers.Bidirectional(layers.LSTM(3, return_sequences=True, **_BIASED))),
        {"Lstm": 2},
    ),
    "simple": (lambda layers: layers.SimpleRNN(3, return_sequences=True, **_BIASED), {"Scan": 1}),
    "convolutional": (lambda layers: _on_images(layers.ConvLSTM2D(2, 2, padding="same")), {"Scan": 1}),
}


def sequences(batch, steps):
    """With steps of zeros, which Masking leaves out, at the start, inside and at the end."""
    x = noise(batch, steps, 4)
    x[0, :1] = x[-1, 2:3] = x[-1, -1:] = 0
    return x


@pytest.fixture(scope="module", params=[keras, tf_keras], ids=["keras3", "keras2"])
def library(request):
    request.param.utils.set_random_seed(0)
    return request.param


def export(functions, shape, folder):
    """One SavedModel with a signature for each function. Tracking only variables keeps Keras's own saving out."""
    root, spec = tf.Module(), tf.TensorSpec(shape, name="x")

    def trace(function):
        return tf.function(lambda x: tf.nest.flatten(function(x)), autograph=False).get_concrete_function(spec)

    signatures = {name: trace(function) for name, function in functions.items()}
    root.weights = [variable for function in signatures.values() for variable in function.variables]
    tf.saved_model.save(root, str(folder), signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=False))
    return signatures


@pytest.fixture(scope="module")
def exported(library, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    functions = {name: make(library.layers) for name, (make, _) in LAYERS.items()}
    return folder, export(functions, [None, None, 4], folder)


@pytest.mark.parametrize("name", LAYERS)
def test_layer_matches_at_any_batch_and_length(name, exported):
    folder, signatures = exported
    module = optimized(folder, signatures=[name])
    assert loop_counts(module) == LAYERS[name][1]
    inputs = [sequences(1, 5), sequences(3, 131), sequences(2, 1)]
    check(module, name, [({"x": x}, signatures[name](x)) for x in inputs])


@pytest.mark.parametrize(
    ("name", "product", "left"), [("simple", "BatchMatMulV2", 1), ("convolutional", "Convolve", 4)]
)
def test_only_recurrent_products_stay_in_the_loop(name, product, left, exported):
    assert ops_in(only_loop(optimized(exported[0], signatures=[name])))[product] == left


def test_state_lasts_from_call_to_call(library, tmp_path):
    lstm, gru = library.layers.LSTM(3, stateful=True, return_sequences=True), library.layers.GRU(2, stateful=True)
    model = library.Sequential([library.Input(batch_shape=(2, 9, 4)), lstm, gru])
    run = export({"run": model}, [2, 9, 4], tmp_path)["run"]
    module = optimized(tmp_path)
    assert loop_counts(module) == {"Lstm": 1, "Gru": 1}
    x = noise(2, 9, 4)
    calls = [({"x": x}, run(x)) for _ in range(3)]
    assert not np.allclose(calls[0][1], calls[1][1], atol=1e-4)
    check(module, "run", calls)
