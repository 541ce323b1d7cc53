from tests.passes.table import IMAGE, conv
from tests.programs import weights
from tflower import pipeline
from tflower.dialects import tf
from tflower.passes.strides import hoist_strides


def apply(module):
    pipeline.optimize(module)
    hoist_strides(module)


def skipping(x, stride=2):
    return conv(x, weights(1, 1, 4, 2), stride=stride)


def block(x, bias=(4,)):
    return tf.Relu(conv(x) + weights(*bias) + x)


ROWS = {
    "hoist_stride": (
        IMAGE,
        lambda x: skipping(block(x)),
        "AddV2 AddV2 Convolve Convolve PoolMax Relu",
        lambda x: [skipping(y := block(x)), y],
        apply,
    ),
    "hoist_stride/odd_size": (
        (None, None, 5, 4),
        lambda x: skipping(block(x), 3),
        None,
        lambda x: [skipping(y := block(x)), skipping(y, 3)],
        apply,
    ),
    "hoist_stride/bias_by_pixel": (
        IMAGE,
        lambda x: skipping(conv(x)),
        None,
        lambda x: skipping(block(x, (6, 4))),
        apply,
    ),
}
