"""What serving signatures do around a network, with sizes that change from run to run, under default options."""

import keras
import pytest
import tensorflow as tf

from tests.models.converting import assert_converts
from tests.ops.table import noise

IMAGES = [{"x": noise(1, 20, 30, 3)}, {"x": noise(3, 42, 24, 3)}]


def halved(x):
    return tf.image.resize(
        x, [tf.cast(tf.shape(x)[1] / 2, "int32"), tf.cast(tf.math.ceil(tf.shape(x)[2] / 4), "int32")]
    )


def fitted(x):
    return tf.image.per_image_standardization(tf.image.resize_with_pad(x, 16, 16))


def cropped(x):
    return tf.image.central_crop(x, 0.875)


@pytest.mark.parametrize("prepare", [halved, fitted, cropped])
def test_image_preprocessing(prepare, tmp_path):
    assert_converts(lambda x: {"y": prepare(x)}, IMAGES, [], tmp_path)


def test_u_net(tmp_path):
    keras.utils.set_random_seed(0)
    image = keras.Input((None, None, 3))
    fine = keras.layers.Conv2D(4, 3, padding="same", activation="relu")(image)
    coarse = keras.layers.SeparableConv2D(4, 3, padding="same", dilation_rate=2)(keras.layers.MaxPool2D()(fine))
    risen = [keras.layers.UpSampling2D()(coarse), keras.layers.Conv2DTranspose(4, 3, 2, "same")(coarse)]
    model = keras.Model(image, keras.layers.Conv2D(2, 1)(keras.layers.Concatenate()([*risen, fine])))
    assert_converts(lambda x: {"y": model(x)}, IMAGES, [weight.value for weight in model.weights], tmp_path)
