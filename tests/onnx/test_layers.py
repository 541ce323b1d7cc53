"""Networks come out in ONNX's own layers, with no transposes between them."""

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

from tests.exports.comparing import check_module, check_onnx, operators
from tests.ops.table import noise
from tests.programs import module_of, weights
from tflower.dialects import tf as dialect


def conv(x, filters=8, size=3, stride=1):
    kernel = noise(*[size] * (x.shape.rank - 2), x.shape[-1], filters, low=-0.3, high=0.3)
    return tf.nn.convolution(x, kernel, stride, "SAME") + noise(filters)


def squeeze_and_excite(x):
    return x * tf.sigmoid(conv(tf.nn.silu(conv(tf.reduce_mean(x, [1, 2], keepdims=True), 2, 1)), 8, 1))


def shuffled(x):
    left, right = tf.split(x, 2, -1)
    return tf.concat([conv(right, 4), tf.nn.relu6(left)], -1)


def upsampled(x):
    return tf.image.resize(tf.nn.max_pool2d(x, 2, 2, "SAME"), tf.shape(x)[1:3], "nearest") + x


BLOCKS = {
    "swish": tf.nn.silu,
    "mish": lambda x: x * tf.tanh(tf.nn.softplus(x)),
    "residual": lambda x: tf.nn.relu(conv(tf.nn.relu(x)) + x),
    "squeeze_and_excite": squeeze_and_excite,
    "shuffled": shuffled,
    "upsampled": upsampled,
    "bilinear": lambda x: tf.image.resize(x, [9, 5]),
    "cropped": lambda x: tf.pad(x[:, 1:, :-1], [[0, 0], [2, 0], [0, 1], [0, 0]], "SYMMETRIC"),
    "pixel_shuffle": lambda x: tf.nn.depth_to_space(x, 2),
    "prelu": lambda x: tf.nn.relu(x) + tf.nn.relu(-x) * noise(8),
    "select": lambda x: tf.where(x > 0, x, tf.exp(x) - 1),
    "response": tf.nn.local_response_normalization,
    "instance_norm": lambda x: tf.nn.batch_normalization(x, *tf.nn.moments(x, [1, 2], keepdims=True), 0, None, 1e-3),
}


@pytest.mark.parametrize("shape", [[2, 6, 6, 3], [None, None, None, 3]])
@pytest.mark.parametrize("block", BLOCKS)
def test_one_transpose_at_each_end(tmp_path, block, shape):
    used = check_onnx(tmp_path, lambda x: conv(BLOCKS[block](conv(x))), noise(2, 6, 6, 3), shapes=[shape])
    assert used["Transpose"] == 2


@pytest.mark.parametrize("shape", [[2, 9, 3], [None, None, 3]])
def test_one_dimensional_convolutions(tmp_path, shape):
    def build(x):
        x = tf.nn.max_pool1d(tf.nn.relu(conv(x)), 2, 2, "VALID")
        return conv(conv(x) + x)

    assert check_onnx(tmp_path, build, noise(2, 9, 3), shapes=[shape])["Transpose"] == 2


def test_bias_and_bounds_join_the_convolution(tmp_path):
    used = check_onnx(tmp_path, lambda x: tf.reduce_mean(tf.clip_by_value(conv(x), -1, 1), [1, 2]), noise(1, 4, 4, 3))
    assert used == {"Transpose": 1, "Conv": 1, "Clip": 1, "GlobalAveragePool": 1, "Reshape": 1}


def test_layer_normalization_with_its_weights(tmp_path):
    def build(x):
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        return tf.nn.gelu(tf.nn.batch_normalization(x, mean, variance, noise(8), noise(8, seed=1), 1e-5))

    assert check_onnx(tmp_path, build, noise(2, 3, 8), shapes=[[None, None, 8]]) == {"LayerNormalization": 1, "Gelu": 1}


def test_heads_are_split_without_reading_shapes(tmp_path):
    def build(x):
        return tf.reshape(x, [tf.shape(x)[0], tf.shape(x)[1], 2, 4])

    assert check_onnx(tmp_path, build, noise(2, 3, 8), shapes=[[None, None, 8]]) == {"Reshape": 1}


def test_a_vocabulary_of_strings(tmp_path):
    def build(words):
        keys = [f"word{number}" for number in range(100)]
        table = tf.compat.v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, np.arange(100) * 3), -1)
        with tf.control_dependencies([table.initializer]):
            return table.lookup(words)

    assert check_onnx(tmp_path, build, np.array([[b"word7", b"other"]], object))["LabelEncoder"] == 1


@pytest.mark.parametrize("mask", [None, [[0, 1, 0], [1, 0, 0], [1, 1, 0]]])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("activations", [("tanh", "sigmoid"), ("relu", "hard_sigmoid_5"), ("linear", "hard_sigmoid_6")])
@pytest.mark.parametrize("layer", ["LSTM", "GRU", "GRU reset first"])
def test_recurrent_layers(tmp_path, layer, activations, reverse, mask):
    """Against the layers' bodies, which the tests of the loop passes hold to Keras."""
    how = {"activation": activations[0], "recurrent_activation": activations[1], "reverse": reverse}

    def build(x, h):
        masks = [] if mask is None else [np.array(mask, bool)]
        width = 16 if layer == "LSTM" else 12
        parameters = [weights(*shape, low=-0.5, high=0.5) for shape in [(5, width), (4, width), (width,)]]
        if layer == "LSTM":
            return dialect.Lstm(x, *parameters, h, weights(1, 4), masks, **how)
        return dialect.Gru(x, *parameters, weights(width), h, masks, reset_after=layer == "GRU", **how)

    module = module_of(build, [None, None, 5], [None, 4])
    used = operators(check_module("onnx", tmp_path, module, noise(3, 3, 5), noise(3, 4)))
    assert (used[layer.split()[0]], used["Loop"]) == (1, 0)


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("shape", [(0, 2, 5), (3, 0, 5)])
def test_recurrent_layers_without_steps_or_a_batch(tmp_path, shape, is_dynamic):
    def build(x):
        state = weights(1, 4)
        return [
            *dialect.Lstm(x, weights(5, 16), weights(4, 16), weights(16), state, state, []),
            *dialect.Gru(x, weights(5, 12), weights(4, 12), weights(12), weights(12), state, []),
        ]

    check_module("onnx", tmp_path, module_of(build, [None, None, 5] if is_dynamic else shape), noise(*shape))


@pytest.mark.parametrize(
    "profile, axes, is_fused", [("default", [2], False), ("gpu", [2], True), ("gpu", [1, 2], False)]
)
def test_a_residual_fuses_with_its_normalization_only_where_that_pays(tmp_path, profile, axes, is_fused):
    def build(x):
        x += tf.tanh(x)
        return tf.nn.batch_normalization(x, *tf.nn.moments(x, axes, keepdims=True), None, None, 1e-5)

    check_onnx(tmp_path, build, noise(2, 3, 8), shapes=[[None, 3, 8]], profile=profile)
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(tmp_path / "model.onnx", options)
    assert ("SkipLayerNormalization" in operators(tmp_path / "fused.onnx")) == is_fused


def test_tied_weights_are_stored_once(tmp_path):
    def build(ids):
        table = tf.constant(noise(300, 64))
        return tf.matmul(tf.gather(table, ids), table, transpose_b=True)

    check_onnx(tmp_path, build, noise(2, 5, low=0, high=300, dtype="int32"), shapes=[[None, None]])
    assert (tmp_path / "model.onnx").stat().st_size < 1.1 * 300 * 64 * 4
