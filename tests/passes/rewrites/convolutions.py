from tests.passes.table import IMAGE, conv
from tests.programs import weights
from tflower.dialects import tf


def atrous(x, crop=0):
    batched = tf.SpaceToBatchND(x, [2, 2], [[2, 2], [2, 2]])
    return tf.BatchToSpaceND(conv(batched, padding="VALID"), [2, 2], [[0, crop], [0, 0]])


ROWS = {
    "absorb_padding": (
        IMAGE,
        lambda x: conv(tf.Pad(x, [[0, 0], [2, 0], [1, 1], [0, 0]]), padding="VALID"),
        "Convolve",
        lambda x: conv(tf.PadV2(x, [[0, 0], [1, 1], [1, 1], [0, 0]], 1), padding="VALID"),
    ),
    "name_padding": (
        IMAGE,
        lambda x: conv(tf.Pad(x, [[0, 0], [0, 1], [0, 1], [0, 0]]), None, "VALID", 2),
        "Convolve",
        lambda x: conv(tf.Pad(x, [[0, 0], [1, 0], [1, 0], [0, 0]]), None, "VALID", 2),
    ),
    "window_that_never_fits": (
        IMAGE,
        lambda x: conv(x, weights(7, 1, 4, 2), "VALID"),
        "BroadcastTo Pack Shape StridedSlice",
        lambda x: conv(x, weights(6, 1, 4, 2), "VALID"),
    ),
    "dilate": (IMAGE, atrous, "Convolve", lambda x: atrous(x, crop=3)),
}
