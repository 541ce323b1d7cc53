"""Race `tflower convert` against tf.lite.TFLiteConverter, as whole processes taking turns.

usage: python benchmarks/tflite_race.py FOLDER [MODEL...]

FOLDER holds SavedModels. Missing ones are exported by the script given as --zoo, which needs `transformers`.
Each result is also compared with TensorFlow's, at batch 1 and, where the batch is dynamic, at batch 3.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import TFLOWER, feed_for, geometric_mean, latencies, litert, partitions, print_header, print_row, race

HERE = Path(__file__).resolve().parent
# The least that any converter in Python must do: start, import NumPy, and copy as many bytes as it writes.
FLOOR = "import numpy, shutil, sys; shutil.copyfile(*sys.argv[1:])"


def error(model, converted):
    """The largest difference from TensorFlow, relative to TensorFlow's largest output."""
    import tensorflow as tf

    loaded, worst = tf.saved_model.load(str(model)), 0.0
    for batch in (1, 3):
        feed = feed_for(model, batch)
        _, actual = litert(converted, feed)
        for name, expected in loaded.signatures["serving_default"](**feed).items():
            worst = max(worst, np.abs(actual[name] - expected.numpy()).max() / np.abs(expected).max())
    return worst


def measure(model, scratch, rounds):
    ours, theirs = scratch / "ours.tflite", scratch / "theirs.tflite"
    our_cost, floor, their_cost = race(
        [
            [TFLOWER, "convert", model, "-o", ours],
            [sys.executable, "-c", FLOOR, ours, scratch / "copy"],
            [sys.executable, HERE / "peer_convert.py", model, theirs],
        ],
        rounds,
    )
    files = [ours, theirs] if their_cost else [ours]
    interpreters = [litert(path, feed_for(model, 1))[0] for path in files]

    def both(values, form):
        return " / ".join([*(format(value, form) for value in values), "fails"][:2])

    costs = list(filter(None, [our_cost, their_cost]))
    speedup = their_cost and their_cost.seconds / our_cost.seconds
    print_row(
        model.name,
        both([cost.seconds for cost in costs], ".2f"),
        f"{speedup:.0f}x" if speedup else "",
        f"{floor.seconds:.2f}",
        both([cost.megabytes for cost in costs], ".0f"),
        both([path.stat().st_size / 1e6 for path in files], ".4g"),
        both(latencies([interpreter.invoke for interpreter in interpreters]), ".3g"),
        both(map(partitions, interpreters), "d"),
        f"{error(model, ours):.0e}",
    )
    return speedup


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--zoo", type=Path, default=HERE.parents[1] / "shared" / "tools" / "zoo.py")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.zoo.exists():
        subprocess.run([sys.executable, arguments.zoo, arguments.folder, *arguments.models], check=True)
    names = arguments.models or sorted(path.parent.name for path in arguments.folder.glob("*/saved_model.pb"))
    print("Each pair is tflower / TFLiteConverter.\n")
    print_header("model", "seconds", "faster", "floor", "peak MB", "file MB", "latency ms", "partitions", "error")
    with tempfile.TemporaryDirectory() as scratch:
        speedups = [measure(arguments.folder / name, Path(scratch), arguments.rounds) for name in names]
    print(f"\nGeometric mean: {geometric_mean(list(filter(None, speedups))):.1f}x")


if __name__ == "__main__":
    main()
