"""Run the op table, or whole models, on an early release of TensorFlow Lite or on TFLite Micro.

    python -m tests.devices.sweep --python OLD/bin/python [--min-runtime 2.7] [MODEL...]
    python -m tests.devices.sweep --micro [MODEL...]

OLD is an environment with tflite-runtime or TensorFlow. A file is `too new` if it names a later release.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import tflower
from tests.devices.running import feed_for
from tests.devices.runtime import Runtime, release
from tests.ops.graphs import record
from tests.ops.table import all_cases
from tests.oracle import assert_matches
from tests.tflite.files import File
from tflower import readers
from tflower.api.model import Model

UNPASSABLE = ("bfloat16", "uint16")  # to the early Python bindings
WHOLE_MODEL = "within a thousandth of the largest output"  # rounding adds up over many layers


def rows(folder, shapes):
    for name, row in all_cases().items():
        for kind in shapes:
            truth = record(row, dynamic=kind == "dynamic")
            if not any(np.asarray(x).dtype.name in UNPASSABLE for x in (*truth.feed.values(), *truth.expected)):
                (folder / "graph.pb").write_bytes(truth.graph_def)
                model = Model(readers.read(folder / "graph.pb", truth.options))
                yield f"{name}-{kind}", model, truth.feed, truth.expected, row.tolerance


def models(paths):
    for path in paths:
        model = tflower.load(path)
        feed = feed_for(model.signature())
        yield path, model, feed, list(tflower.run(model, feed).values()), WHOLE_MODEL


def outcome(runtime, version, folder, options, model, feed, expected, tolerance):
    try:
        done = tflower.convert(model, folder / "model.tflite", narrow_float64=True, **options)
    except tflower.UnsupportedModel:
        return "refused", ""
    needed = File(folder / "model.tflite").metadata["min_runtime_version"].rstrip(b"\0").decode()
    try:
        results = runtime.run(folder, feed.values())
    except RuntimeError as error:
        is_too_new = version and release(needed) > version and "not loaded" in str(error)
        return ("too new", "") if is_too_new else ("failed", str(error))
    pairs = list(zip(results, map(np.asarray, expected), strict=True))
    if any("now int32" in note for note in done.notes):
        pairs = [(found.astype(np.int64) if wanted.dtype == np.int64 else found, wanted) for found, wanted in pairs]
    if not difference(pairs, tolerance):
        return "right", ""
    found = difference([(with_infinities(*pair), pair[1]) for pair in pairs], tolerance)
    return ("wrong", found) if found else ("right but for infinities", "")


def with_infinities(found, wanted):
    """Without XNNPACK, arithmetic gives the largest finite number in their place."""
    return (
        np.where(np.isinf(wanted), wanted, found) if wanted.dtype.kind == "f" and found.shape == wanted.shape else found
    )


def difference(pairs, tolerance):
    try:
        for found, wanted in pairs:
            if tolerance is WHOLE_MODEL:
                np.testing.assert_allclose(found, wanted, atol=np.abs(wanted).max() / 1000, strict=True)
            else:
                assert_matches(found, wanted, tolerance)
    except AssertionError as error:
        return " ".join(repr(error).split())
    return ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    runtimes = parser.add_mutually_exclusive_group(required=True)
    runtimes.add_argument("--python")
    runtimes.add_argument("--micro", action="store_true")
    parser.add_argument("--min-runtime")
    parser.add_argument("models", nargs="*")
    given = parser.parse_args()
    runtime = Runtime(sys.executable, "micro") if given.micro else Runtime(given.python)
    version = None if given.micro else runtime.release
    options = {"profile": "micro" if given.micro else "default", "min_runtime": given.min_runtime}
    counts = Counter()
    with runtime, tempfile.TemporaryDirectory() as name:
        folder, shapes = Path(name), ["static"] if given.micro else ["static", "dynamic"]
        for title, *case in models(given.models) if given.models else rows(folder, shapes):
            kind, detail = outcome(runtime, version, folder, options, *case)
            counts[kind] += 1
            if kind in ("wrong", "failed"):
                print(title, kind, detail[:240], flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
