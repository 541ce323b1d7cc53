"""Race `tflower convert` against tf2onnx as whole processes, then the two files in ONNX Runtime.

usage: python benchmarks/onnx_race.py FOLDER [MODEL...] [--peer PYTHON]

FOLDER holds SavedModels. PYTHON is an interpreter that has tf2onnx; without it only tflower is measured.
Each result is also checked by onnx.checker, and compared with TensorFlow's at batch 1 and, if dynamic, at batch 3.
"""

import tempfile
from functools import partial
from pathlib import Path

import onnx
import onnxruntime
from measure import (
    TFLOWER,
    chosen_models,
    error_against_tensorflow,
    feed_for,
    latencies,
    print_header,
    print_row,
    race,
    race_parser,
    side_by_side,
)
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph

PEER_OPSET = "18"  # the newest that tf2onnx writes


def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(path, options)
    except InvalidGraph:  # tf2onnx leaves in the ops that it cannot convert
        return None


def outputs_of(session, feed):
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, feed), strict=True))


def measure(model, scratch, peer, rounds):
    commands = [[TFLOWER, "convert", model, "-o", scratch / "ours.onnx"]]
    if peer:
        words = ["-m", "tf2onnx.convert", "--opset", PEER_OPSET, "--saved-model", model, "--output"]
        commands.append([peer, *words, scratch / "theirs.onnx"])
    costs = list(filter(None, race(commands, rounds)))
    files = [command[-1] for command in commands[: len(costs)]]
    onnx.checker.check_model(files[0], full_check=True)
    sessions, feed = list(filter(None, map(session, files))), feed_for(model, 1)
    both = partial(side_by_side, count=len(commands))
    print_row(
        model.name,
        both([cost.seconds for cost in costs], ".2f"),
        f"{costs[1].seconds / costs[0].seconds:.0f}x" if len(costs) > 1 else "",
        both([cost.megabytes for cost in costs], ".0f"),
        both([path.stat().st_size / 1e6 for path in files], ".4g"),
        both(latencies([partial(each.run, None, feed) for each in sessions]), ".3g"),
        f"{error_against_tensorflow(model, partial(outputs_of, sessions[0])):.0e}",
    )


def main():
    parser = race_parser(__doc__)
    parser.add_argument("--peer", type=Path)
    arguments = parser.parse_args()
    print("Each pair is tflower / tf2onnx.\n")
    print_header("model", "seconds", "faster", "peak MB", "file MB", "latency ms", "error")
    with tempfile.TemporaryDirectory() as scratch:
        for model in chosen_models(arguments):
            measure(model, Path(scratch), arguments.peer, arguments.rounds)


if __name__ == "__main__":
    main()
