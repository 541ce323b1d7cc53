"""Running one random program on one target. This needs no TensorFlow, so that a worker starts quickly."""

from typing import NamedTuple

import numpy as np

from tests.runtimes import engine_for
from tflower import TflowerError, UnsupportedModel, readers
from tflower.options import ReadOptions


class Program(NamedTuple):
    graph_def: bytes
    feed: dict
    expected: dict
    tolerance: float  # how far a right float may be from the expected one
    has_empty_tensor: bool = False


def engine_of(program, target, folder):
    if target == "peer":
        from tests.random_programs.peer import peer_engine

        return peer_engine(program, folder)
    (folder / "graph.pb").write_bytes(program.graph_def)
    options = ReadOptions(inputs=dict.fromkeys(program.feed), outputs=list(program.expected))
    return engine_for(readers.read(folder / "graph.pb", options), target, folder)


def check(program, target, folder):
    """Raises UnsupportedModel for a refusal, and AssertionError for a wrong result."""
    engine = engine_of(program, target, folder)
    for _ in range(2):  # a runtime may keep something from the first call
        results = engine.run("serving_default", program.feed)
        for name, expected in program.expected.items():
            actual = results[name]
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
                f"{actual.dtype}{actual.shape} for {expected.dtype}{expected.shape}"
            )
            if expected.dtype.kind in "iub":
                np.testing.assert_array_equal(actual, expected)
            else:
                np.testing.assert_allclose(actual.astype(complex), expected.astype(complex), 0, program.tolerance)


def outcome_of(program, target, folder):
    """A runtime may answer with an error where a tensor turns out to be empty, as its page in the manual says."""
    try:
        check(program, target, folder)
    except Exception as error:
        kind = {UnsupportedModel: "refused", AssertionError: "wrong"}.get(type(error), "failed")
        if program.has_empty_tensor and type(error) is TflowerError and "cannot run this model" in str(error):
            kind = "stopped on an empty tensor"
        return kind, " ".join(f"{type(error).__name__}: {error}".split())[:300]
    return "right", ""
