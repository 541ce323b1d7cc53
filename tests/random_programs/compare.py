"""Running one random program on one target. This needs no TensorFlow, so that a worker starts quickly."""

from functools import partial
from typing import NamedTuple

import numpy as np

import tflower
from tests import runtimes
from tflower import TflowerError, UnsupportedModel

TARGETS = [*runtimes.TARGETS, "graphdef", "mlir"]


class Program(NamedTuple):
    graph_def: bytes
    feed: dict
    expected: dict
    tolerance: float  # how far a right float may be from the expected one
    has_empty_tensor: bool = False


def runner(program, target, folder):
    """A function from a feed to the results by name."""
    if target == "peer":
        from tests.random_programs.peer import peer_engine

        return partial(peer_engine(program, folder).run, "serving_default")
    (folder / "graph.pb").write_bytes(program.graph_def)
    model = tflower.load(folder / "graph.pb", inputs=list(program.feed), outputs=list(program.expected))
    if target == "graphdef":
        from tests.exports.comparing import runner

        tflower.convert(model, folder / "model.pb")
        run = runner(target, folder / "model.pb", program.expected)
        return lambda feed: dict(zip(program.expected, map(np.asarray, run(feed)), strict=True))
    if target == "mlir":
        tflower.convert(model, folder / "tf.mlir")
        return tflower.load(folder / "tf.mlir").signature().run
    return partial(runtimes.engine_for(model.module, target, folder).run, "serving_default")


def check(program, target, folder):
    """Raises UnsupportedModel for a refusal, and AssertionError for a wrong result."""
    run = runner(program, target, folder)
    for _ in range(2):  # a runtime may keep something from the first call
        results = run(program.feed)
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
