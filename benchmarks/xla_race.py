"""Race `--engine xla` against tf.function(jit_compile=True): from process start to first result, then call by call.

usage: python benchmarks/xla_race.py FOLDER [MODEL...] [--rounds N]

FOLDER holds SavedModels. Results are compared with those of TensorFlow's own kernels.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measure import TFLOWER, feed_for, latencies, print_header, print_row, race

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
    actual = ours(**feed)
    error = max(
        np.abs(actual[name] - truth.numpy()).max() / np.abs(truth).max() for name, truth in plain(**feed).items()
    )
    return latencies([partial(ours, **feed), lambda: [each.numpy() for each in compiled(**feed).values()]]), error


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    names = arguments.models or sorted(path.parent.name for path in arguments.folder.glob("*/saved_model.pb"))
    print("Each pair is tflower / TensorFlow.\n")
    print_header("model", "first result s", "sooner", "peak MB", "call ms", "error")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            model = arguments.folder / name
            feed = feed_for(model, 1)
            ours, theirs = first_results(model, feed, Path(scratch), arguments.rounds)
            calls, error = later_calls(model, feed)
            print_row(
                name,
                f"{ours.seconds:.1f} / {theirs.seconds:.1f}",
                f"{theirs.seconds / ours.seconds:.1f}x",
                f"{ours.megabytes:.0f} / {theirs.megabytes:.0f}",
                "{:.3g} / {:.3g}".format(*calls),
                f"{error:.0e}",
            )


if __name__ == "__main__":
    main()
