"""TensorFlow 1's `dynamic_rnn`, with a length for each sequence."""

import numpy as np
import pytest
import tensorflow as tf
from tf_keras.src.layers.rnn import legacy_cells as cells

from tests.loops.tracing import check, loop_counts, optimized
from tests.ops.cases.control_flow import switches_and_merges
from tests.ops.table import noise

v1 = tf.compat.v1

CELLS = {
    "lstm": (lambda: cells.BasicLSTMCell(3), {"Lstm": 1}),
    "gru": (lambda: cells.GRUCell(3), {"Gru": 1}),
    "peepholes": (lambda: cells.LSTMCell(3, use_peepholes=True), {"Scan": 1}),
    "projected": (lambda: cells.LSTMCell(3, num_proj=2, cell_clip=0.5), {"Scan": 1}),
    "stacked": (lambda: cells.MultiRNNCell([cells.GRUCell(3), cells.BasicRNNCell(2)]), {"Scan": 1}),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", CELLS)
def test_cell_matches(name, tmp_path):
    make, loops = CELLS[name]
    feeds = [
        {"x": noise(3, 7, 4), "lengths": np.array([5, 0, 2], "int32")},
        {"x": noise(1, 80, 4), "lengths": np.array([80], "int32")},
    ]
    with tf.Graph().as_default(), switches_and_merges(tf), v1.Session() as session:
        v1.set_random_seed(0)
        x, lengths = v1.placeholder(tf.float32, [None, None, 4], "x"), v1.placeholder(tf.int32, [None], "lengths")
        results = tf.nest.flatten(v1.nn.dynamic_rnn(make(), x, lengths, dtype=tf.float32))
        session.run(v1.global_variables_initializer())
        calls = [(feed, session.run(results, {x: feed["x"], lengths: feed["lengths"]})) for feed in feeds]
        v1.train.Saver().save(session, str(tmp_path / "model"))
    module = optimized(
        tmp_path / "model.meta",
        checkpoint=str(tmp_path / "model"),
        inputs={"x": None, "lengths": None},
        outputs=[result.name for result in results],
    )
    assert loop_counts(module) == loops
    check(module, "serving_default", calls)
