"""Time every verb, reader, target and quantization mode: as a whole process, and as a call in a warm Python.

usage: python benchmarks/verbs.py SAVED_MODEL [SAVED_MODEL...] [--only PATTERN]

Each model gets a column. The files of other formats that are read are those that the rows above have written.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import TFLOWER, feed_for, print_header, print_row, process

import tflower

_SAMPLES = 16


def jobs(model, folder):
    """Each is a title, a verb, its positional arguments and its keywords."""
    feed, samples = folder / "feed.npz", folder / "samples.npz"
    np.savez(feed, **feed_for(model, 1))
    feeds = [feed_for(model, 1, seed) for seed in range(_SAMPLES)]
    np.savez(samples, **{name: np.stack([each[name] for each in feeds]) for name in feeds[0]})
    for suffix in (".tflite", ".onnx", ".mlirbc", ".pb", ".mlir"):
        yield f"convert to `{suffix}`", "convert", [model], {"output": folder / f"model{suffix}"}
    output = {"output": folder / "other.tflite"}
    for suffix in (".tflite", ".mlirbc", ".pb", ".mlir"):
        yield f"convert from `{suffix}`", "convert", [folder / f"model{suffix}"], output
    for mode in ("float16", "dynamic", "int4", "int8", "int16x8"):
        calibration = {"calibration": samples, "max_error": 100} if mode in ("int8", "int16x8") else {}
        yield f"`--quantize {mode}`", "convert", [model], {**output, "quantize": mode, **calibration}
    yield "`--report`", "convert", [model], {**output, "report": folder / "report.html"}
    yield "inspect", "inspect", [model], {}
    yield "verify", "verify", [model, folder / "model.tflite"], {"feed": feed}
    for engine in ("numpy", "litert", "onnxruntime", "xla"):
        yield f"run on {engine}", "run", [model], {"feed": feed, "engine": engine}


def timed(verb, arguments, keywords):
    flags = [(f"--{name}".replace("_", "-").replace("--output", "-o"), str(value)) for name, value in keywords.items()]
    costs = [process(TFLOWER, verb, *arguments, *[word for flag in flags for word in flag]) for _ in range(2)]
    if None in costs:
        return "fails"
    calls = []
    for _ in range(2):
        start = time.perf_counter()
        getattr(tflower, verb)(*arguments, **keywords)
        calls.append(time.perf_counter() - start)
    return f"{min(costs).seconds:.2f} / {min(calls):.3f} / {min(costs).megabytes:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the rows' titles")
    arguments = parser.parse_args()
    print("Seconds as a process / seconds as a call / the process's peak MB.\n")
    print_header("", *(model.name for model in arguments.models))
    with tempfile.TemporaryDirectory() as scratch:
        columns = [jobs(model, Path(tempfile.mkdtemp(dir=scratch))) for model in arguments.models]
        for row in zip(*columns, strict=True):
            if re.search(arguments.only, row[0][0]):
                print_row(row[0][0], *(timed(*job[1:]) for job in row))


if __name__ == "__main__":
    main()
