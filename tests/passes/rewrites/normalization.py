from tests.passes.table import GRID, layer_norm, moments
from tests.programs import weights
from tflower.dialects import tf


def plain_norm(x, axis=-1):
    mean, variance = moments(x, axis)
    return (x - mean) / tf.Sqrt(variance + 1e-3)


def scaled_norm(x, axis=-1):
    mean, variance = moments(x, axis)
    return (x - mean) * (tf.Rsqrt(variance + 1e-3) * weights(4))


ROWS = {
    "centre_first": (GRID, layer_norm, "AddV2 Mul Standardize", lambda x: layer_norm(x, axis=1)),
    "standardize/gain": (GRID, scaled_norm, "Mul Standardize", lambda x: scaled_norm(x, axis=1)),
    "standardize": (GRID, plain_norm, "Standardize", lambda x: plain_norm(x, axis=1)),
}
