"""Race `tflower convert` against tf2onnx as whole processes, then the two files in ONNX Runtime.

usage: python benchmarks/onnx_race.py FOLDER [MODEL...] [--peer PYTHON]

FOLDER holds SavedModels. PYTHON is an interpreter that has tf2onnx; without it only tflower is measured.
Each result is also checked by onnx.checker, and compared with TensorFlow's at batch 1 and, if dynamic, at batch 3.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from measure import TFLOWER, feed_for, latencies, print_header, print_row, race
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph

PEER_OPSET = "18"  # the newest that tf2onnx writes


def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(path, options)
    except InvalidGraph:  # tf2onnx leaves in the ops that it cannot convert
        return None


def error(model, ours):
    """The largest difference from TensorFlow, relative to TensorFlow's largest output."""
    import tensorflow as tf

    loaded, worst = tf.saved_model.load(str(model)), 0.0
    for batch in (1, 3):
        feed = feed_for(model, batch)
        for name, expected in loaded.signatures["serving_default"](**feed).items():
            (actual,) = ours.run([name], feed)
            worst = max(worst, np.abs(actual - expected.numpy()).max() / np.abs(expected).max())
    return worst


def measure(model, scratch, peer, rounds):
    commands = [[TFLOWER, "convert", model, "-o", scratch / "ours.onnx"]]
    if peer:
        words = ["-m", "tf2onnx.convert", "--opset", PEER_OPSET, "--saved-model", model, "--output"]
        commands.append([peer, *words, scratch / "theirs.onnx"])
    costs = list(filter(None, race(commands, rounds)))
    files = [command[-1] for command in commands[: len(costs)]]
    onnx.checker.check_model(files[0], full_check=True)
    sessions, feed = list(filter(None, map(session, files))), feed_for(model, 1)

    def both(values, form):
        return " / ".join([*(format(value, form) for value in values), "fails"][: len(commands)])

    print_row(
        model.name,
        both([cost.seconds for cost in costs], ".2f"),
        f"{costs[1].seconds / costs[0].seconds:.0f}x" if len(costs) > 1 else "",
        both([cost.megabytes for cost in costs], ".0f"),
        both([path.stat().st_size / 1e6 for path in files], ".4g"),
        both(latencies([partial(each.run, None, feed) for each in sessions]), ".3g"),
        f"{error(model, sessions[0]):.0e}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    names = arguments.models or sorted(path.parent.name for path in arguments.folder.glob("*/saved_model.pb"))
    print("Each pair is tflower / tf2onnx.\n")
    print_header("model", "seconds", "faster", "peak MB", "file MB", "latency ms", "error")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            measure(arguments.folder / name, Path(scratch), arguments.peer, arguments.rounds)


if __name__ == "__main__":
    main()
