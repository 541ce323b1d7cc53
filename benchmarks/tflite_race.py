"""Race `tflower convert` against tf.lite.TFLiteConverter, as whole processes taking turns.

usage: python benchmarks/tflite_race.py FOLDER [MODEL...]

FOLDER holds SavedModels. Missing ones are exported by the script given as --zoo, which needs `transformers`.
Each result is also compared with TensorFlow's, at batch 1 and, where the batch is dynamic, at batch 3.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from measure import (
    TFLOWER,
    chosen_models,
    error_against_tensorflow,
    feed_for,
    geometric_mean,
    latencies,
    litert,
    partitions,
    print_header,
    print_row,
    race,
    race_parser,
    side_by_side,
)

HERE = Path(__file__).resolve().parent
# The least that any converter in Python must do: start, import NumPy, and copy as many bytes as it writes.
FLOOR = "import numpy, shutil, sys; shutil.copyfile(*sys.argv[1:])"


def measure(model, scratch, rounds):
    ours, theirs = scratch / "ours.tflite", scratch / "theirs.tflite"
    for path in filter(Path.is_file, model.rglob("*")):
        path.read_bytes()  # or whichever converter ran first would wait for the disk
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
    costs = list(filter(None, [our_cost, their_cost]))
    speedup = their_cost and their_cost.seconds / our_cost.seconds
    print_row(
        model.name,
        side_by_side([cost.seconds for cost in costs], ".2f"),
        f"{speedup:.0f}x" if speedup else "",
        f"{floor.seconds:.2f}",
        side_by_side([cost.megabytes for cost in costs], ".0f"),
        side_by_side([path.stat().st_size / 1e6 for path in files], ".4g"),
        side_by_side(latencies([interpreter.invoke for interpreter in interpreters]), ".3g"),
        side_by_side(map(partitions, interpreters), "d"),
        f"{error_against_tensorflow(model, lambda feed: litert(ours, feed)[1]):.0e}",
    )
    return speedup


def main():
    parser = race_parser(__doc__)
    parser.add_argument("--zoo", type=Path, default=HERE.parents[1] / "shared" / "tools" / "zoo.py")
    arguments = parser.parse_args()
    if arguments.zoo.exists():
        subprocess.run([sys.executable, arguments.zoo, arguments.folder, *arguments.models], check=True)
    print("Each pair is tflower / TFLiteConverter.\n")
    print_header("model", "seconds", "faster", "floor", "peak MB", "file MB", "latency ms", "partitions", "error")
    with tempfile.TemporaryDirectory() as scratch:
        speedups = [measure(model, Path(scratch), arguments.rounds) for model in chosen_models(arguments)]
    print(f"\nGeometric mean: {geometric_mean(list(filter(None, speedups))):.1f}x")


if __name__ == "__main__":
    main()
