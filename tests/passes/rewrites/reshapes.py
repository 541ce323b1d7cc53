from tests.passes.table import GRID, ROW
from tflower.dialects import tf
from tflower.ir import dtypes

ROWS = {
    "simplify_reshape": (
        GRID,
        lambda x: tf.Reshape(x, [tf.Shape(x)[0], tf.Prod(tf.Shape(x)[1:], 0)]),
        "Reshape",
        lambda x: tf.Reshape(x, [-1, 12]),
    ),
    "unit_axes_to_reshape": (
        ROW,
        lambda x: tf.ExpandDims(x, 1),
        "Reshape",
        lambda x: tf.ExpandDims(x @ tf.Transpose(x, [1, 0]), 1),
    ),
    "single_pack_to_reshape": (ROW, lambda x: tf.Pack([x]), "Reshape", lambda x: tf.Pack([x, x])),
    "whole_to_reshape": ((None, 1, 4), lambda x: tf.Sum(x, 1), "Reshape", lambda x: tf.Sum(x, 0)),
    "drop_whole_slice": (
        ROW,
        lambda x: tf.Slice(x, [0, 0], [-1, 4]) * 2,
        "Mul",
        lambda x: tf.Slice(x, [0, tf.cast(x[0, 0] > 9, dtypes.int32)], [-1, 4]),
    ),
    "whole_subscript_to_reshape": (ROW, lambda x: x[:, None], "Reshape", lambda x: x[:, None, ::-1]),
    "simplify_transpose": (
        (None, 1, 4),
        lambda x: tf.Transpose(x, [0, 2, 1]),
        "Reshape",
        lambda x: tf.Transpose(x, [2, 1, 0]),
    ),
}
