"""NumPy drops the zero bytes that end a fixed-width string."""

import numpy as np
import tensorflow as tf


def test_a_string_that_would_be_shortened_is_not_saved(cli, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.gather([b"a\0b", b"c\0"], tf.compat.v1.placeholder("int32", [1], "x"), name="y")
    model, feed, saved = (tmp_path / name for name in ("graph.pb", "in.npz", "out.npz"))
    model.write_bytes(graph.as_graph_def().SerializeToString())
    np.savez(feed, x=[1])
    status, printed = cli("run", model, "--feed", feed, "--save", saved)
    assert status == 1 and "ends in a zero byte" in printed and not saved.exists()
    np.savez(feed, x=[0])
    assert cli("run", model, "--feed", feed, "--save", saved)[0] == 0
    assert np.load(saved)["y"].tolist() == [b"a\0b"]
