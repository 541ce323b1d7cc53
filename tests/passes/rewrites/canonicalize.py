from functools import partial

from tests.passes.table import GRID, ROW
from tflower import pipeline
from tflower.dialects import tf
from tflower.ir import const, dtypes


def axis_of(x):
    return tf.cast(x[0, 0] > 0, dtypes.int32)


def asserting(x, condition):
    tf.Assert(condition, [x])
    return x * 2


def checking(x, index):
    return x * tf.cast(tf.CheckBounds(index, 0, 4), x.dtype)


ROWS = {
    "drop_settled_assertion": (
        ROW,
        lambda x: asserting(x, tf.Shape(x)[1] > 3),
        "Mul",
        lambda x: asserting(x, tf.Shape(x)[0] > 0),
        partial(pipeline.optimize, keep_assertions=True),
    ),
    "drop_settled_check": (
        ROW,
        lambda x: checking(x, const(3)),
        "Mul",
        lambda x: checking(x, tf.cast(tf.Abs(tf.Sin(x[0, 0])) * 3, dtypes.int32)),
    ),
    "keep_heap_order": (
        (None, 3),
        lambda x: tf.TopKV2(x, 2, sorted=False),
        None,
        lambda x: tf.TopKV2(x, 3, sorted=False),
    ),
    "join_along_run_time_axis": (
        ROW,
        lambda x: tf.ConcatV2([x, -x], axis_of(x)),
        None,
        lambda x: tf.ConcatV2([x, -x], 1),
    ),
    "gather_along_run_time_axis": (
        ROW,
        lambda x: tf.GatherV2(x, [1], axis_of(x)),
        None,
        lambda x: tf.GatherV2(x, [1], 1),
    ),
    "drop_identity": (ROW, lambda x: tf.Sin(tf.Identity(x)), "Sin", tf.Sin),
    "shorten_cast": (
        ROW,
        lambda x: -tf.cast(tf.cast(x, dtypes.float64), x.dtype),
        "Neg",
        lambda x: tf.cast(tf.cast(x, dtypes.float16), x.dtype),
    ),
    "select_known_side": (ROW, lambda x: tf.SelectV2(False, x, -x), "Neg", lambda x: tf.SelectV2(True, 1.0, x)),
    "drop_empty_parts": (ROW, lambda x: tf.ConcatV2([-x, x[:, :0]], 1), "Neg", lambda x: tf.ConcatV2([x, x[:, :1]], 1)),
    "undo_unpack": (
        GRID,
        lambda x: -tf.Pack(tf.Unpack(x, num=3, axis=1), axis=1),
        "Neg",
        lambda x: tf.Pack(tf.Unpack(x, num=3, axis=1)[::-1], axis=1),
    ),
    "undo_pack": (
        ROW,
        lambda x: tf.Unpack(tf.Pack([x, -x]), num=2),
        "Neg",
        lambda x: tf.Unpack(tf.Pack([x, -x]), num=4, axis=2),
    ),
    "drop_empty_padding": (ROW, lambda x: -tf.Pad(x, [[0, 0], [0, 0]]), "Neg", lambda x: tf.Pad(x, [[0, 0], [0, 1]])),
    "drop_single_tile": (ROW, lambda x: -tf.Tile(x, [1, 1]), "Neg", lambda x: tf.Tile(x, [1, 2])),
}
