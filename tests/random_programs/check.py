"""Compare targets with TensorFlow on many random programs.

usage: python -m tests.random_programs.check FIRST_SEED COUNT [TARGET...]

A target is numpy, optimized, tflite, onnx, stablehlo, graphdef or mlir, or `peer` for TFLiteConverter. mlir is read
back and run on NumPy, and the others in their own runtimes.
"""

import multiprocessing
import sys
import tempfile
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

import tests.environment  # noqa: F401
from tests.random_programs.compare import TARGETS, outcome_of


def main(first, count, *targets):
    """Models run in a second process, so that a runtime's crash is only a result."""
    from tests.random_programs.generator import random_program

    outcomes, worker = Counter(), None
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(first), int(first) + int(count)):
            program = random_program(seed)
            for target in targets or TARGETS:
                worker = worker or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
                try:
                    kind, detail = worker.submit(outcome_of, program, target, Path(folder)).result()
                except BrokenProcessPool:
                    kind, detail, worker = "crashed", "", None
                outcomes[target, kind] += 1
                if kind != "right":
                    print(seed, target, kind, detail, flush=True)
    print(*(f"{target} {outcome}: {number}" for (target, outcome), number in sorted(outcomes.items())), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
