"""Race `--engine xla` against tf.function(jit_compile=True): from process start to first result, then call by call.

usage: python benchmarks/xla_race.py FOLDER [MODEL...] [--rounds N]

FOLDER holds SavedModels. Results are compared with those of TensorFlow's own kernels.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measure import (
    TFLOWER,
    chosen_models,
    feed_for,
    latencies,
    print_header,
    print_row,
    race,
    race_parser,
    relative_error,
)

import tflower

PEER = """
import sys, numpy as np, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
results = tf.function(model.signatures["serving_default"], jit_compile=True)(**np.load(sys.argv[2]))
np.savez(sys.argv[3], **results)
"""


def first_results(model, feed, scratch, rounds):
    np.savez(scratch / "in.npz", **feed)
    ours = [TFLOWER, "run", model, "--engine", "xla", "--feed", scratch / "in.npz", "--save", scratch / "ours.npz"]
    return race([ours, [sys.executable, "-c", PEER, model, scratch / "in.npz", scratch / "theirs.npz"]], rounds)


def later_calls(model, feed):
    """The latency of each, from arrays to arrays, and our largest error relative to the largest output."""
    import tensorflow as tf

    loaded = tf.saved_model.load(str(model))
    plain = loaded.signatures["serving_default"]
    compiled, ours = tf.function(plain, jit_compile=True), tflower.load(model, engine="xla").signature()
    error = relative_error(ours(**feed), plain(**feed))
    return latencies([partial(ours, **feed), lambda: [each.numpy() for each in compiled(**feed).values()]]), error


def main():
    arguments = race_parser(__doc__).parse_args()
    print("Each pair is tflower / TensorFlow.\n")
    print_header("model", "first result s", "sooner", "peak MB", "call ms", "error")
    with tempfile.TemporaryDirectory() as scratch:
        for model in chosen_models(arguments):
            feed = feed_for(model, 1)
            ours, theirs = first_results(model, feed, Path(scratch), arguments.rounds)
            calls, error = later_calls(model, feed)
            print_row(
                model.name,
                f"{ours.seconds:.1f} / {theirs.seconds:.1f}",
                f"{theirs.seconds / ours.seconds:.1f}x",
                f"{ours.megabytes:.0f} / {theirs.megabytes:.0f}",
                "{:.3g} / {:.3g}".format(*calls),
                f"{error:.0e}",
            )


if __name__ == "__main__":
    main()
