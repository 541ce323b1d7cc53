"""Comparing an engine with the evaluator, and finding where they part."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tflower.engines import Engine, Feed
from tflower.engines.feeds import BadFeed, trial_feeds
from tflower.engines.numpy import NumpyEngine
from tflower.errors import TflowerError
from tflower.ir import Array, Effect, Function, Module, Value, dtypes
from tflower.ir.dtypes import QuantizedType
from tflower.ir.evaluator import EvaluationError

_TOLERANCES = {dtypes.float16: 1e-2, dtypes.bfloat16: 5e-2}
_FLOAT32_TOLERANCE = 1e-3
_QUANTIZED_ERROR = 0.1  # integer kernels round in their own ways, which the evaluator does not copy


class Mismatch(TflowerError):
    """The converted model computes something else. `node` is the first source node that differs, if known."""

    def __init__(self, message: str, node: str | None = None) -> None:
        super().__init__(message)
        self.node = node


def compare(source: Module, key: str, start: Callable[[], Engine], feed: Feed | None, max_error: float | None) -> float:
    """Run signature `key` from its initial state on both sides. Returns the largest relative error."""
    function = source.signatures[key]
    feed, expected = _reference(source, key, feed)
    actual = start().run(key, feed)
    if actual.keys() != expected.keys():
        raise Mismatch(f"signature {key!r} should give the outputs {list(expected)}, but gives {list(actual)}")
    if any(isinstance(value.dtype, QuantizedType) for op in function.walk() for value in op.operands):
        max_error = _QUANTIZED_ERROR if max_error is None else max_error
        actual, expected = _as_real(function, actual), _as_real(function, expected)
    # An output is only as exact as the narrowest floats that the source computes in.
    in_use = {result.dtype for op in function.walk() for result in op.results} & _TOLERANCES.keys()
    tolerance = max([_FLOAT32_TOLERANCE, *(_TOLERANCES[dtype] for dtype in in_use)])
    random = random_values(function)
    compared = [name for name, value in function.outputs.items() if value not in random]

    def differs(got: Array, want: Array) -> str | None:
        return _difference(got, want, tolerance, max_error)

    for name in compared:
        if (fault := differs(actual[name], expected[name])) is not None:
            message = f"the converted model differs from its source\n  output {name!r} of {key!r}: {fault}"
            raise _located(message, function, start().trace(key, feed), NumpyEngine(source).trace(key, feed), differs)
    return max([_relative_error(actual[name], expected[name], max_error is not None) for name in compared], default=0)


def _as_real(function: Function, outputs: Feed) -> dict[str, Array]:
    from tflower.dialects.tfl.meaning.real_numbers import real_values

    types = {name: value.dtype for name, value in function.outputs.items()}
    return {
        name: real_values(types[name], array) if isinstance(types[name], QuantizedType) else array
        for name, array in outputs.items()
    }


def _reference(source: Module, key: str, feed: Feed | None) -> tuple[Feed, dict[str, Array]]:
    """Inputs and the source's outputs. Made-up inputs that give empty outputs would prove nothing."""
    if feed is not None:
        return feed, NumpyEngine(source).run(key, feed)
    rng, statically_empty = np.random.default_rng(0), {v.type.size for v in source.signatures[key].body.results} <= {0}
    partly_empty, failure = [], "its outputs are empty"
    for trial in trial_feeds(source.signatures[key]):
        for name, value in source.signatures[key].inputs.items():
            if isinstance(value.dtype, QuantizedType):  # its scale says that every level occurs
                limits = np.iinfo(value.dtype.numpy)
                trial[name] = rng.integers(limits.min, limits.max, trial[name].shape, value.dtype.numpy, endpoint=True)
        try:
            expected = NumpyEngine(source).run(key, trial)
        except EvaluationError as error:
            failure = str(error)
            continue
        if statically_empty or all(array.size for array in expected.values()):
            return trial, expected
        if any(array.size for array in expected.values()):
            partly_empty.append((trial, expected))
    if partly_empty:
        return partly_empty[0]
    raise BadFeed(f"the source model does not run on made-up inputs ({failure}). Give real ones with --feed IN.npz")


def _located(
    message: str, function: Function, actual: Feed, expected: Feed, differs: Callable[[Array, Array], str | None]
) -> Mismatch:
    random = random_values(function)
    for op in function.body:
        for value in op.results:
            name = value.name
            if name is None or name not in actual or name not in expected or value in random:
                continue
            got, want = actual[name], expected[name]
            if got.size == want.size and (fault := differs(got.reshape(want.shape).astype(want.dtype), want)):
                place = f"the first node that differs is {op.location} ({op.location.kind})"
                return Mismatch(f"{message}\n  {place}: {fault}", op.location.name)
    return Mismatch(message)


def random_values(function: Function) -> set[Value]:
    """What depends on a random op, and so differs from run to run."""
    random: set[Value] = set()
    for op in function.body:
        ops = [op, *op.walk()]
        draws = any(
            each.definition.effect is not Effect.PURE
            and each.definition.name != "tfl.state_tensor"
            and not any(v.dtype.is_handle for v in each.operands + each.results)
            for each in ops
        )
        if draws or any(operand in random for each in ops for operand in each.operands):
            random.update(op.results)
    return random


def _difference(got: Array, want: Array, tolerance: float, max_error: float | None) -> str | None:
    if got.shape != want.shape or got.dtype != want.dtype:
        return f"it is {got.dtype}{list(got.shape)} instead of {want.dtype}{list(want.shape)}"
    if want.dtype.kind in "iubO":
        wrong = np.asarray(got != want)
        if max_error is not None and wrong.sum() <= max_error * wrong.size:
            return None
    elif max_error is not None:
        error = _relative_error(got, want, rms=True)
        return None if error <= max_error else f"its relative RMS error is {error:.3g}, above {max_error:g}"
    else:
        got, want = _wide(got), _wide(want)
        wrong = ~np.isclose(got, want, tolerance, tolerance / 10 * _scale(want), equal_nan=True)
    if not wrong.any():
        return None
    at = tuple(np.argwhere(wrong)[0].tolist())
    return f"{wrong.sum()} of {wrong.size} elements differ; at {list(at)} it is {got[at]!s} instead of {want[at]!s}"


def _wide(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _scale(array: Array) -> float:
    """The largest magnitude, unless a few huge entries, such as a mask's, would excuse all the others."""
    magnitudes = np.abs(array[np.isfinite(array) & (array != 0)])
    return max(0.01, min(magnitudes.max(), 1000 * np.percentile(magnitudes, 25))) if magnitudes.size else 0.01


def _relative_error(got: Array, want: Array, rms: bool) -> float:
    if want.dtype.kind in "iubO" or not want.size:
        return 0.0
    finite = np.isfinite(want := _wide(want))
    error, size = np.abs(_wide(got)[finite] - want[finite]), np.abs(want[finite])
    if rms:
        return float(np.linalg.norm(error) / (np.linalg.norm(size) or 1))
    return float(error.max(initial=0) / (size.max(initial=0) or 1))
