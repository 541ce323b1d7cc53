"""Measuring how far a quantized module's outputs are from the float ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tflower.engines import Feed
from tflower.errors import TflowerError
from tflower.ir import Array, Module
from tflower.quantize import loops, trials
from tflower.quantize.calibration import Example

_MASKED = -1e8  # entries below this are masks, whose size would excuse any error in the rest
_FEWEST_TO_STOP = 6  # examples, to tell how the error varies between them
_STANDARD_ERRORS = 3  # by which the remaining examples are unlikely to move it
_UNLIKE = 4  # a part has a budget of its own if it is this many times smaller than the whole output


class Outlet(NamedTuple):
    """An output, or with `part` one of the tensors that it joins, counted from 1."""

    key: str
    name: str
    part: int = 0

    def __str__(self) -> str:
        return f"{f'part {self.part} of ' * bool(self.part)}output {self.name!r}"


class Errors(NamedTuple):
    """RMS errors relative to the float outputs. For integers and text, the share of elements that differ."""

    by_outlet: dict[Outlet, float]
    sample_count: int
    typical: Feed  # the example whose error is the median
    failure: str = ""  # why the model did not run, if it did not; its errors are then infinite

    @property
    def worst(self) -> float:
        return max(self.by_outlet.values(), default=0.0)

    @property
    def worst_outlet(self) -> Outlet:
        return max(self.by_outlet, key=self.by_outlet.__getitem__)


Enough = Callable[[float, float], bool]  # given the least and the most that the error is likely to end at


def measure(module: Module, examples: Sequence[Example], is_enough: Enough | None = None) -> Errors:
    """Runs every example, or stops once that `is_enough`. The module is spent."""
    sums: dict[Outlet, Array] = {}
    by_example: list[float] = []
    exact = {Outlet(each.key, name) for each in examples for name, array in each.outputs.items() if _is_exact(array)}
    loops.limit_steps(module, max(example.steps for example in examples))
    with trials.running(module) as run, np.errstate(all="ignore"):
        for example in examples:
            try:
                found = _example_sums(example, run(example.key, example.feed))
            except TflowerError as error:
                failed = {Outlet(example.key, next(iter(example.outputs), "")): math.inf}
                return Errors(failed, len(examples), example.feed, str(error))
            sums |= {outlet: sums.get(outlet, 0) + row for outlet, row in found.items()}
            by_example.append(max(_by_outlet(found, exact).values(), default=0.0))
            if is_enough and len(by_example) >= _FEWEST_TO_STOP and example.key == examples[-1].key:
                worst = max(_by_outlet(sums, exact).values(), default=0.0)
                doubt = _STANDARD_ERRORS * float(np.std(by_example, ddof=1)) / math.sqrt(len(by_example))
                if is_enough(worst - doubt, worst + doubt):
                    break
    median = np.argsort(by_example, kind="stable")[(len(by_example) - 1) // 2]
    return Errors(_by_outlet(sums, exact), len(by_example), examples[median].feed)


def _example_sums(example: Example, outputs: Feed) -> dict[Outlet, Array]:
    return {
        Outlet(example.key, name, part): row
        for name, got in outputs.items()
        for part, row in enumerate(squared_sums(got, example.outputs[name], example.parts.get(name)))
    }


def _by_outlet(sums: dict[Outlet, Array], exact: set[Outlet]) -> dict[Outlet, float]:
    return {
        outlet: relative(row) ** (2 if outlet in exact else 1)
        for outlet, row in sums.items()
        if not outlet.part or 0 < _mean_square(row) * _UNLIKE**2 < _mean_square(sums[outlet._replace(part=0)])
    }


def _is_exact(array: Array) -> bool:
    return array.dtype.kind in "iubO"


def relative(sums: Array) -> float:
    error = math.sqrt(sums[0] / (sums[1] or max(sums[2], 1)))
    return error if math.isfinite(error) else math.inf


def _mean_square(sums: Array) -> float:
    return float(sums[1] / max(sums[2], 1))


def squared_sums(got: Array, want: Array, parts: Array | None = None) -> Array:
    """The squared error, the squared size and the count: a row for the whole, then one for each part."""
    if _is_exact(want):
        wrong = np.count_nonzero(got != want) if got.shape == want.shape else max(want.size, 1)
        return np.array([[wrong, want.size, want.size]], float)
    size = np.abs(want).astype(np.float64).ravel()
    error = np.abs(got - want).astype(np.float64).ravel() if got.shape == want.shape else size.copy()
    is_counted = np.isfinite(size)
    if want.dtype.kind == "f" and (is_unmasked := is_counted & (want.ravel() > _MASKED)).any():
        is_counted = is_unmasked
    error[~is_counted] = size[~is_counted] = 0
    rows = [(np.einsum("i,i", error, error), np.einsum("i,i", size, size), size.size)]
    if parts is not None:
        rows += zip(*[np.bincount(parts.ravel(), weights) for weights in (error**2, size**2, None)], strict=True)
    return np.array(rows, float)
