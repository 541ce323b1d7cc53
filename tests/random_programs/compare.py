"""Running one random program on one target. This needs no TensorFlow, so that a worker starts quickly."""

from functools import partial
from typing import NamedTuple

import numpy as np

import tflower
from tests import runtimes
from tflower import TflowerError, UnsupportedModel

TARGETS = [*runtimes.TARGETS, "graphdef", "mlir"]


class Call(NamedTuple):
    """TensorFlow fails on an invalid one. `expected` is then for a valid index, for a model that does not use it."""

    feed: dict
    expected: dict
    tolerance: float  # how far a right float may be from the expected one
    has_empty_tensor: bool = False
    is_invalid: bool = False


class Program(NamedTuple):
    graph_def: bytes
    calls: list[Call]

    @property
    def feed(self):
        return self.calls[0].feed

    @property
    def expected(self):
        return self.calls[0].expected


class StoppedOnEmpty(Exception):
    """A runtime may answer with an error where a tensor turns out to be empty, as its page in the manual says."""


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
    stop = None
    for number, call in enumerate(program.calls):
        try:
            results = run(call.feed)
        except Exception as error:
            if not isinstance(error, TflowerError) and not type(error).__module__.startswith("tensorflow"):
                raise
            if not call.is_invalid and not (call.has_empty_tensor and "cannot run this model" in str(error)):
                raise
            stop = stop if call.is_invalid else error
        else:
            if not (call.is_invalid and target == "stablehlo" and all(map(is_spoilt, results.values()))):
                _compare(results, call, f"in {'invalid ' * call.is_invalid}call {number}")
    if stop is not None:
        raise StoppedOnEmpty(stop)


def is_spoilt(result):
    """What a StableHLO file gives for an index out of range."""
    if result.dtype.kind in "iu":
        return (result == (np.iinfo(result.dtype).min or np.iinfo(result.dtype).max)).all()
    return not result.any() if result.dtype == bool else np.isnan(result).all()


def _compare(results, call, where):
    for name, expected in call.expected.items():
        actual = results[name]
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
            f"{where}: {actual.dtype}{actual.shape} for {expected.dtype}{expected.shape}"
        )
        if expected.dtype.kind in "iub":
            assert np.array_equal(actual, expected), where
        else:
            assert np.allclose(actual.astype(complex), expected.astype(complex), 0, call.tolerance), where


def outcome_of(program, target, folder):
    kinds = {UnsupportedModel: "refused", AssertionError: "wrong", StoppedOnEmpty: "stopped on an empty tensor"}
    try:
        check(program, target, folder)
    except Exception as error:
        return kinds.get(type(error), "failed"), " ".join(f"{type(error).__name__}: {error}".split())[:300]
    return "right", ""
