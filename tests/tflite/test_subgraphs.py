"""A branch's result that a kernel computes while it is prepared still reaches the caller, in every call."""

import numpy as np
import pytest
import tensorflow as tf

from tests.loops.tracing import check, traced

BRANCHES = {
    "shape": (tf.shape, lambda x: tf.shape(x)[::-1]),
    "size": (tf.size, lambda x: tf.shape(x)[0] * 5),
    "range": (lambda x: tf.range(tf.shape(x)[0]), lambda x: tf.range(tf.shape(x)[0]) + 7),
    "bytes": (lambda x: np.arange(24, dtype="uint8"), lambda x: np.ones(24, "uint8")),
}


@pytest.mark.parametrize("name", BRANCHES)
def test_a_branch_that_needs_no_data(name, tmp_path):
    def model(choice, x):
        first, second = BRANCHES[name]
        return tf.reshape(tf.cond(choice, lambda: tf.identity(first(x)), lambda: tf.identity(second(x))), [1, -1])

    turns = [(True, 2), (True, 2), (False, 2), (True, 5), (False, 5), (False, 1), (True, 9)]
    inputs = [(np.array(choice), np.ones((rows, 3), "float32")) for choice, rows in turns]
    calls = [({"in0": choice, "in1": x}, [model(choice, x)]) for choice, x in inputs]
    check(traced(model, inputs[0], tmp_path), "serving_default", calls)
