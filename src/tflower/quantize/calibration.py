"""Running the float model on the samples. What is kept of them does not grow with their number."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from tflower import progress
from tflower.dialects import tfl
from tflower.engines import Feed
from tflower.errors import TflowerError
from tflower.ir import Array, Function, Module, Value
from tflower.options import Samples
from tflower.quantize import loops, probes, samples, trials

# Of each signature's samples, a few are kept with their outputs to check the error on.
_MOST_KEPT = 64
_FEWEST_KEPT = 4
_KEPT_BYTES = 128 << 20


class Statistics:
    """Of one activation, by channel. Inside a loop or branch there is one channel, and only its extremes."""

    def __init__(self, channels: int) -> None:
        self.low: Array = np.full(channels, np.inf)
        self.high: Array = np.full(channels, -np.inf)
        self.mean: Array = np.zeros(channels)
        self.square: Array = np.zeros(channels)
        self.count = 0  # of the samples in `mean` and `square`
        self.extremes: list[Array] = []  # of the samples that are kept, each as [2, channel]

    def widen(self, low: Array, high: Array) -> None:
        self.low, self.high = np.minimum(self.low, low), np.maximum(self.high, high)

    def add(self, summary: Array, slot: int | None) -> None:
        low, high, mean, square = summary
        if (low > high).all():  # it was empty
            return
        self.widen(low, high)
        self.count += 1
        self.mean += (mean - self.mean) / self.count
        self.square += (square - self.square) / self.count
        if slot is not None:
            self.extremes[slot : slot + 1] = [summary[:2].copy()]

    def transform(self, shift: Array | float, factors: Array) -> Statistics:
        """The statistics of `(x - shift) * factors`, for positive factors."""
        new = Statistics(len(self.low))
        new.low, new.high, new.mean = ((each - shift) * factors for each in (self.low, self.high, self.mean))
        new.square = np.maximum(self.square - 2 * shift * self.mean + shift**2, 0) * factors**2
        new.count, new.extremes = self.count, [(each - shift) * factors for each in self.extremes]
        return new

    @property
    def extent(self) -> tuple[float, float]:
        """Over all channels."""
        return float(self.low.min()), float(self.high.max())

    @property
    def is_usable(self) -> bool:
        return bool(np.isfinite(self.low).all() and np.isfinite(self.high).all() and not np.isnan(self.mean).any())


class Example(NamedTuple):
    """A sample with the float model's outputs. `parts` numbers the elements of those that join several tensors."""

    key: str
    feed: Feed
    outputs: Feed
    parts: Feed
    steps: float  # of its longest loop


class Calibration(NamedTuple):
    sample_count: int
    statistics: dict[Value, Statistics]
    examples: list[Example]  # an even draw from the samples, or the first ones if the model has state


class _Draw:
    """Reservoir sampling: each item has the same chance to be kept, or with `in_order` the first ones are."""

    def __init__(self, in_order: bool) -> None:
        self._in_order, self._seen, self._rng = in_order, 0, random.Random(0)

    def slot(self, arrays: Iterable[Array], most: int = _MOST_KEPT) -> int | None:
        """Where to keep the next item, which holds these arrays, if anywhere."""
        room = min(max(_KEPT_BYTES // (sum(array.nbytes for array in arrays) + 1), _FEWEST_KEPT), _MOST_KEPT, most)
        slot = self._seen if self._seen < room or self._in_order else self._rng.randrange(self._seen + 1)
        self._seen += 1
        return slot if slot < room else None


class _Probe:
    """Makes a copy of a signature also return summaries of the wanted values."""

    def __init__(self, function: Function, originals: dict[Value, Value], draw: _Draw) -> None:
        self.key = trials.key_of(function)
        self.examples: list[Example] = []
        self._draw = draw
        self._names = list(function.outputs)
        self._summarised: list[Value] = []
        self._nested: list[list[Value]] = []
        self._counters = set(loops.count_steps(function))
        originals = originals | {counter: counter for counter in self._counters}
        body, ops = function.body, list(function.body)
        exposed = {f"output {name}": value for name, value in function.outputs.items()}
        for name, value in function.outputs.items():
            if (numbers := probes.part_numbers(value, body)) is not None:
                exposed[f"parts {name}"] = numbers
        for value in (*body.arguments, *[result for op in ops for result in op.results]):
            if value in originals:
                exposed[f"summary {len(self._summarised)}"] = probes.summary(value, body)
                self._summarised.append(originals[value])
        for op in ops:
            inside, extremes = probes.nested_extremes(op, originals)
            if extremes is not None:
                exposed[f"nested {len(self._nested)}"] = extremes
                self._nested.append([originals[value] for value in inside])
        trials.expose(function, exposed)

    def record(self, feed: Feed, found: Feed, statistics: dict[Value, Statistics]) -> None:
        outputs = {name: found[f"output {name}"] for name in self._names}
        slot, steps = self._draw.slot((*feed.values(), *outputs.values())), 0.0
        for index, value in enumerate(self._summarised):
            summary = found[f"summary {index}"]
            if value not in statistics:
                statistics[value] = Statistics(summary.shape[1])
            statistics[value].add(summary, slot)
        for index, values in enumerate(self._nested):
            for value, (low, high) in zip(values, found[f"nested {index}"].reshape(-1, 2, 1), strict=True):
                if value in self._counters:
                    steps = max(steps, high.item())
                else:
                    statistics.setdefault(value, Statistics(1)).widen(-low, high)
        if slot is not None:
            numbered = [name for name in self._names if f"parts {name}" in found]
            parts = {name: found[f"parts {name}"].astype(np.uint16) for name in numbered}
            self.examples[slot : slot + 1] = [Example(self.key, _copied(feed), outputs, parts, steps)]


def calibrate(module: Module, source: Samples, wanted: Collection[Value], most: int | None) -> Calibration:
    """Gather statistics on the `wanted` values. Those that no sample reaches get none.

    Ranges need every sample. Means do not, so with `most`, only a draw of so many for each signature is run.
    """
    probed, copies = trials.copy_of(module)
    originals = {copies[value]: value for value in wanted}
    in_order, functions = _has_state(module), probed.functions
    by_function = {
        function: _Probe(functions[function.name], originals, _Draw(in_order))
        for function in dict.fromkeys(module.signatures.values())
    }
    statistics: dict[Value, Statistics] = {}
    reader = samples.Reader(source, module)
    chosen: Iterable[samples.Sample] = reader
    total = samples.count(source)
    if most is not None:
        chosen = _drawn(reader, most, in_order)
        total = len({sample.number for sample in chosen})
    with progress.task("calibrating", total) as advance, trials.running(probed) as run:
        last = None
        for number, function, feed in chosen:
            probe = by_function[function]
            try:
                found = run(probe.key, feed)
            except TflowerError as error:
                raise TflowerError(f"the float model fails on calibration sample {number}: {error}") from error
            with np.errstate(all="ignore"):
                probe.record(feed, found, statistics)
            advance(number != last)
            last = number
    return Calibration(reader.count, statistics, [each for probe in by_function.values() for each in probe.examples])


def _has_state(module: Module) -> bool:
    changing = (tfl.assign_variable, tfl.state_tensor)
    return any(op.definition in changing for function in module.signatures.values() for op in function.walk())


def _drawn(given: Iterable[samples.Sample], most: int, in_order: bool) -> list[samples.Sample]:
    draws: dict[Function, _Draw] = defaultdict(lambda: _Draw(in_order))
    kept: dict[tuple[Function, int], samples.Sample] = {}
    for sample in given:
        if (slot := draws[sample.function].slot(sample.feed.values(), most)) is not None:
            kept[sample.function, slot] = sample._replace(feed=_copied(sample.feed))
    return sorted(kept.values(), key=lambda sample: sample.number)


def _copied(feed: Feed) -> Feed:
    """A generator may refill its arrays."""
    return {name: array.copy() for name, array in feed.items()}
