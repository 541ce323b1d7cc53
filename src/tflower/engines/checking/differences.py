"""How far an array is from the expected one, and whether rounding explains that."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tflower.ir import Array

_MARGIN = 4  # a file may be off by this many times what other rounding does to the source
_MOST_EXCUSED = 0.25  # of the elements, in a tensor that still counts as evidence
_FALSE_ALARMS = 1e-6  # how often samples of one distribution may be told apart


class Comparison(NamedTuple):
    """`fault` says what is wrong, if anything. A difference may be excused, and yet too large to be `evidence`."""

    fault: str | None = None
    error: float = 0.0
    evidence: bool = True
    excused: bool = False


def is_exact(array: Array) -> bool:
    return array.dtype.kind in "iubO"


def other_type(got: Array, want: Array) -> str | None:
    if got.shape == want.shape and got.dtype == want.dtype:
        return None
    return f"it is {got.dtype}{list(got.shape)} instead of {want.dtype}{list(want.shape)}"


def differing(got: Array, want: Array, tolerance: float) -> Array:
    """Which elements are further off than `tolerance` times their size, and a tenth of that of the tensor's scale."""
    if is_exact(want):
        return np.asarray(got != want)
    got, want = _wide(got), _wide(want)
    return np.asarray(~np.isclose(got, want, tolerance, tolerance / 10 * _scale(want), equal_nan=True))


def by_elements(got: Array, want: Array, tolerance: float, variants: Iterable[Array]) -> Comparison:
    """`variants` are what the source gives when it rounds otherwise. They are only asked for if needed."""
    fault = other_type(got, want)
    wrong = np.ones(want.shape, bool) if fault else differing(got, want, tolerance)
    if not fault and not wrong.any():
        return Comparison(error=_largest_error(got, want))
    spread, defined = np.zeros(want.shape), np.ones(want.shape, bool) if is_exact(want) else np.isfinite(want)
    for variant in variants:
        if variant.shape != want.shape:
            return Comparison(evidence=False, excused=True)
        if fault:
            continue
        spread = np.maximum(spread, _distance(variant, want))
        # A near-tie moves whole rows, and the file may not have met the very ties that a variant did.
        jumped = spread > (0 if is_exact(want) else 0.1 * np.where(np.isfinite(got), _scale(_wide(want)), np.abs(want)))
        if np.sum(wrong & ~jumped & (_distance(got, want) > _MARGIN * spread)) <= np.sum(jumped & defined) // 4:
            error = wrong.mean() if is_exact(want) else _largest_error(got[~wrong], want[~wrong])
            return Comparison(None, float(error), bool(np.sum(wrong & defined) < _MOST_EXCUSED * defined.sum()), True)
    return Comparison(fault or _first_wrong(got, want, wrong))


def by_budget(
    got: Array, want: Array, limit: float, most: float, unrelated: Iterable[Array], variants: Iterable[Array]
) -> Comparison:
    """The relative RMS error, or the share of wrong integers, must keep to `limit`, unless `variants` do not either.

    Then it is evidence up to `most`. Elements that are the same in `unrelated` do not count towards the size.
    """
    if fault := other_type(got, want):
        unsteady = got.dtype == want.dtype and any(variant.shape != want.shape for variant in variants)
        return Comparison(evidence=False, excused=True) if unsteady else Comparison(fault)
    wrong = _distance(got, want) > 0
    if not wrong.any():
        return Comparison()
    counted = _telling(want, unrelated) | (wrong & is_exact(want))
    error = _mean_error(got, want, counted)
    if error <= limit:
        return Comparison(error=error)
    steady = wrong
    for variant in variants:
        if variant.shape != want.shape:
            return Comparison(evidence=False, excused=True)
        if is_exact(want):
            is_excused = (steady := steady & (variant == want)).sum() <= limit * counted.sum()
        else:
            own = _mean_error(variant, want, counted)
            is_excused = error <= _MARGIN * own or (error == math.inf and own > limit)  # an overflow has no size
        if is_excused:
            return Comparison(None, error, error <= most, excused=True)
    if is_exact(want):
        return Comparison(f"{_first_wrong(got, want, wrong)}; without padding that is {error:.3g}, above {limit:g}")
    return Comparison(f"its relative RMS error is {error:.3g}, above {limit:g}")


def by_distribution(got: Array, want: Array, tolerance: float) -> Comparison:
    """Each row is one run. This is the two-sample Kolmogorov-Smirnov test on each column."""
    runs, columns = want.shape
    got, want = np.sort(_wide(got).real, 0), np.sort(_wide(want).real, 0)
    gap = min(runs, math.ceil(math.sqrt(runs * math.log(2 * max(columns, 1) / _FALSE_ALARMS))))
    slack = tolerance * (np.abs(want).max(0) + _scale(want) / 10)
    below, above = (a[gap - 1 :] + slack < b[: runs - gap + 1] for a, b in ((got, want), (want, got)))
    wrong = (below | above).any(0) | (np.isnan(got[0]) & ~np.isnan(want[-1]))
    if not wrong.any():
        return Comparison()
    found, expected = (f"{each[:, wrong][:, 0].mean():.4g} ± {each[:, wrong][:, 0].std():.2g}" for each in (got, want))
    return Comparison(
        f"over {runs} runs, {wrong.sum()} elements are drawn otherwise; one is {found} instead of {expected}"
    )


def move_together(got: Array, want: Array) -> bool:
    """Each row is one trial. Unrelated tensors may do so over a few."""
    got, want = got - got[0], want - want[0]
    got, want = got - got.mean(0), want - want.mean(0)
    return len(want) >= 8 and bool(np.linalg.norm(got - want) < 0.4 * np.linalg.norm(want))


def _telling(want: Array, unrelated: Iterable[Array]) -> Array:
    """The elements that are neither constant nor padding."""
    telling = np.zeros(want.shape, bool)
    for other in unrelated:
        telling |= other.shape != want.shape or _distance(other, want) > 0
    if not telling.any() or (is_exact(want) and telling.mean() > 0.5):  # few classes agree by chance
        telling[...] = True
    if is_exact(want):
        values, counts = np.unique(want, return_counts=True)
        if want.size > counts.max() > want.size / 2:
            telling &= want != values[counts.argmax()]
    return telling


def _first_wrong(got: Array, want: Array, wrong: Array) -> str:
    at = tuple(np.argwhere(wrong)[0].tolist())
    return f"{wrong.sum()} of {wrong.size} elements differ; at {list(at)} it is {got[at]!s} instead of {want[at]!s}"


def _wide(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _distance(a: Array, b: Array) -> Array:
    """For integers and text it is 0 or 1. Equal infinities, and two NaNs, are not apart."""
    if is_exact(b):
        return np.asarray(a != b, float)
    a, b = _wide(a), _wide(b)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))


def _scale(array: Array) -> float:
    """The largest magnitude, unless a few huge entries, such as a mask's, would excuse all the others."""
    magnitudes = np.abs(array[np.isfinite(array) & (array != 0)])
    return float(min(magnitudes.max(), max(0.01, 1000 * np.percentile(magnitudes, 25)))) if magnitudes.size else 0.01


def _largest_error(got: Array, want: Array) -> float:
    if is_exact(want):
        return 0.0
    size = np.abs(_wide(want))
    return float(_distance(got, want).max(initial=0) / (size[np.isfinite(size)].max(initial=0) or 1))


def _mean_error(got: Array, want: Array, counted: Array) -> float:
    distance = _distance(got, want)
    if is_exact(want):
        return float(distance.sum() / max(counted.sum(), 1))
    finite = np.isfinite(want := _wide(want))
    return float(np.linalg.norm(distance[finite]) / (np.linalg.norm(want[finite & counted]) or 1))
