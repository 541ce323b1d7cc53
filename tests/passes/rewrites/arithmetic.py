import numpy as np

from tests.passes.table import ROW
from tests.programs import weights
from tflower.dialects import tf
from tflower.ir import const

ROWS = {
    "broadcast_last": (
        ROW,
        lambda x: (1 - tf.Tile(x[:, None], [1, 4, 1])) * 3 + x[:, :, None],
        "AddV2 Mul Reshape Reshape Sub",
        lambda x: 1 - tf.Tile(x, [1, 2]),
    ),
    "constant_to_the_right": (ROW, lambda x: 2 + x, "AddV2", lambda x: 2 - x),
    "drop_zero": (
        ROW,
        lambda x: tf.Sin(x + np.zeros(4, "float32")),
        "Sin",
        lambda x: x + np.zeros((2, 1, 4), "float32"),
    ),
    "drop_one": (ROW, lambda x: tf.Sin(x * 1), "Sin", lambda x: 1 / x),
    "subtract_by_adding": (ROW, lambda x: x - 2, "AddV2", lambda x: x - tf.Sin(x)),
    "add_negation": (ROW, lambda x: x + -tf.Sin(x), "Sin Sub", lambda x: [y := -x, tf.Sin(x) + y]),
    "divide_by_multiplying": (ROW, lambda x: x / 4, "Mul", lambda x: tf.Floor(x / 3)),
    "merge_scales": (ROW, lambda x: x * 3 * 2, "Mul", lambda x: x * 2.0**100 * 2.0**-100),
    "drop_softmax_shift": (ROW, lambda x: tf.Softmax(x + 1e-9), "Softmax", lambda x: tf.Softmax(x + weights(4))),
    "subtract_by_adding/sole": (ROW, lambda x: tf.Sin(x - 1) - 1, "AddV2 AddV2 Sin", lambda x: 1 - x),
    "small_power": (ROW, lambda x: x**2, "Square", lambda x: abs(x) ** 2.5),
    "broadcast_implicitly": (
        ROW,
        lambda x: x + tf.Fill(tf.Shape(x), const(2.0)),
        "AddV2",
        lambda x: x[0] + tf.Fill(tf.Shape(x), const(2.0)),
    ),
    "compare_same_size": (
        ROW,
        lambda x: tf.Equal(tf.Shape(x), tf.Shape(-x)),
        "",
        lambda x: tf.Equal(tf.Shape(x), tf.Shape(x[1:])),
    ),
}
