"""Gathering evidence on one signature: from its outputs, from inner tensors, and from how random outputs spread."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from tflower.dialects import tf
from tflower.engines import Feed
from tflower.engines.checking import differences
from tflower.engines.checking.comparing import Budget, Comparator, Pair
from tflower.engines.checking.differences import Comparison
from tflower.engines.checking.evidence import VARIES, Branch, Evidence, Flow
from tflower.engines.checking.reference import has_resource, random_values, unchanged, writes
from tflower.engines.checking.steering import Run, Steering
from tflower.engines.checking.trials import Trial, Trials
from tflower.errors import InvalidModel, TflowerError
from tflower.ir import Array, Function, Value

_SCALE_MATTERS = (tf.Softmax, tf.LogSoftmax, tf.Sigmoid, tf.Tanh, tf.Relu6, tf.Exp, tf.ArgMax, tf.ArgMin, tf.TopKV2)
_MOST_REFUSALS = 12
_FEW_CLASSES, _POOL, _MOST_DOUBTS = 8, 20, 0.2  # so few integers are pooled over trials, of which this share may differ
_WORK_A_SECOND = 2e7  # at least, for composite ops, whose own work is not counted
_GIVEN = "the given inputs"
_LEAST_WORK, _MOST_WORK = 2e8, 4e9  # after which made-up inputs are given up, since they may never end a loop


class Mismatch(TflowerError):
    """The converted model computes something else. `node` is the first source node that differs, if known."""

    def __init__(self, message: str, node: str | None = None) -> None:
        super().__init__(message)
        self.node = node


@dataclass
class _Output:
    """What is known of one output. It is `alive` once it has had an element that is a number."""

    behind: int = 0
    is_alive: bool = False
    has_moved: bool = False
    unsteady: int = 0  # trials in which it differed too much for evidence, though no more than rounding explains
    first: Array | None = None
    errors: list[float] = field(default_factory=list)
    excused_errors: list[float] = field(default_factory=list)


class SignatureCheck:
    """`calls` counts the trials that both sides ran, and `work` is what they have cost the source."""

    def __init__(
        self, pair: Pair, evidence: Evidence, key: str, declared: Function, budget: Budget, words: Sequence[bytes]
    ) -> None:
        self.key = key
        self.function = function = pair.reference.signatures[key]
        self.attempts = self.made_up = self.calls = 0
        self.work = self._sampling_work = 0.0
        self.failure: str | None = None  # why the source last refused made-up inputs
        self.refusal: str | None = None  # why the file last did
        self.has_sampled = self._is_fed = False
        self.steering = Steering(function, np.random.default_rng(0))
        self.trials = Trials(declared, self.steering, words, budget.spreads.get(key, {}))
        self.comparator = Comparator(pair, key, declared, budget)
        self.uses_state = any(map(has_resource, function.walk()))
        self.random = random_values(function)
        self.writes = bool(writes(function))
        self.writes_draws = any(value.dtype.kind == "resource" for value in self.random)
        self._is_calibrated = budget.is_calibrated
        self._is_budgeted = bool(budget.max_error)
        self._doubts: list[tuple[str, Trial] | None] = []  # for each pooled trial, how it differed
        self._pair = pair
        self._evidence = evidence
        self._next_trials = iter(self.trials)
        self._outputs = {value: _Output() for value in function.body.results}
        self._shapes: set[Hashable] = set()  # of the inputs that the file has taken
        self._refusals: list[Hashable] = []  # and of those that it has not
        self._branches: set[Branch] = set()
        self._taken: set[Branch] = set()
        self._unsampled: list[Trial] = []
        self._untraced: list[tuple[float, int, Trial]] = []  # each with its work, and the weights that it shows inside
        self._most_work: float = _LEAST_WORK
        if any(value.dtype.is_handle for value in self._outputs):
            raise InvalidModel(f"signature {key!r} returns a resource or a list, which is not a tensor")

    @property
    def error(self) -> float:
        """The largest. Trials that needed an excuse only count for an output that has no others."""
        return max([max(each.errors or each.excused_errors or [0]) for each in self._outputs.values()], default=0)

    @property
    def has_excused(self) -> bool:
        return any(each.excused_errors and not each.errors for each in self._outputs.values())

    @property
    def unseen_weights(self) -> list[str]:
        return self._evidence.unseen(self._behind_outputs)

    @property
    def _behind_outputs(self) -> int:
        return reduce(or_, [output.behind for output in self._outputs.values()], 0)

    @property
    def untaken_branches(self) -> list[str]:
        return sorted(f"branch {index} of {op.location}" for op, index in self._branches - self._taken)

    @property
    def has_gaps(self) -> bool:
        still = any(output.behind == VARIES and not output.has_moved for output in self._outputs.values())
        return bool(still or self.unseen_weights or self._branches - self._taken)

    @property
    def is_in_doubt(self) -> bool:
        """Whether more trials must tell if a difference was chance."""
        return any(self._doubts) and len(self._doubts) < _POOL and self.work < _MOST_WORK

    @property
    def _differs_often(self) -> bool:
        return sum(map(bool, self._doubts)) > _MOST_DOUBTS * len(self._doubts)

    def settle_doubts(self) -> None:
        if self._is_calibrated and not self.trials.stays_plain:
            return  # then they are only a lack of evidence
        if self._differs_often:
            raise self._mismatch(*next(filter(None, self._doubts)))
        self._doubts.clear()

    def lack(self) -> str | None:
        """Why the trials so far prove nothing, if so."""
        if self._differs_often:
            return "only inputs outside the calibrated range move its outputs, and on those the file often differs"
        if not self.calls and self.refusal is not None:
            return self.refusal
        if not self.calls:
            return f"the source model does not run on made-up inputs ({self.failure})"
        may_live = [output for value, output in self._outputs.items() if value.type.size != 0]
        if may_live and not any(output.is_alive for output in may_live):
            return "its outputs are empty, not numbers, or too unsteady to compare on all inputs that were tried"
        for name, value in self.function.outputs.items():
            output = self._outputs[value]
            is_still = output.behind & VARIES and not output.has_moved and value.type.size != 0
            if is_still and self._evidence.unseen(output.behind):
                return f"no inputs that were tried move output {name!r}, so a file with other weights would pass too"
            weights = (output.behind & ~VARIES).bit_count()
            if len(self._evidence.unseen(output.behind)) == weights > 0 and 2 * output.unsteady > self.calls:
                return f"output {name!r} is mostly lost in rounding, so a file with other weights would pass too"
        return None

    def call(self, given: Feed | None, from_start: bool = False) -> None:
        """One trial, on made-up inputs unless some are given."""
        if from_start and self._pair.history:
            self._restart()
        started, before = time.thread_time(), self.work
        self._call(given)
        self.work = max(self.work, before + (time.thread_time() - started) * _WORK_A_SECOND)

    def _call(self, given: Feed | None) -> None:
        trial = next(self._next_trials) if given is None else Trial(given, _GIVEN)
        self.attempts += 1
        self.made_up += given is None
        self._is_fed |= given is not None
        flow = Flow(self._evidence, self.function, not all(each.has_moved for each in self._outputs.values()))
        if (expected := self._source_outputs(trial, flow)) is None:
            return
        work = self._pair.reference.last_work
        if (actual := self._file_outputs(trial, flow)) is None:
            return
        names = [name for name, value in self.function.outputs.items() if value not in self.random]
        tensors = [(self.function.outputs[name], actual[name], expected[name]) for name in names]
        comparisons = self.comparator.compare(trial.feed, tensors, given is not None, self._is_strict)
        is_steady = not self.writes_draws
        is_far, doubt = self._is_calibrated and not self.trials.stays_plain, None
        for name, (value, got, want), comparison in zip(names, tensors, comparisons, strict=True):
            if comparison.fault is not None:
                fault = f"output {name!r} of {self.key!r}: {comparison.fault}"
                # Quantizing flips a class now and then, and outside its ranges a calibrated file may give anything.
                may_differ = is_far or (differences.is_exact(want) and want.size <= _FEW_CLASSES)
                if given is not None or not self._is_budgeted or not may_differ or differences.other_type(got, want):
                    raise self._mismatch(fault, trial)
                doubt, comparison = (fault, trial), Comparison(evidence=False)
            # Classes may agree only once the source is clipped like the file, and then the file's must move.
            self._count(value, got if is_far and differences.is_exact(want) else want, comparison, flow)
            is_steady &= comparison.evidence
        if doubt is not None or self._doubts or is_far:
            self._doubts.append(doubt)
        for value, output in self._outputs.items():
            output.behind |= flow.of(value).behind
        self._branches |= flow.branches()
        self._taken |= flow.taken
        self._unsampled.append(trial)
        if not is_far:
            self._untraced.append((work, flow.shown_inside, trial))
        self.calls += 1
        if self.writes:
            flow.store()
            self._pair.history.append((self.key, trial.feed))
            if not is_steady:
                self._restart()

    def _source_outputs(self, trial: Trial, flow: Flow) -> dict[str, Array] | None:
        reference, outputs = self._pair.reference, None
        run: Run = {}

        def watch(value: Value, array: Any, arrays: Mapping[Value, Any]) -> Any:
            self.steering.keep(run, value, array)
            return flow(value, array, arrays)

        state, before = reference.state() if self.writes else None, reference.work
        try:
            outputs = reference.call(self.key, trial.feed, watch, math.inf if trial.kind == _GIVEN else self._most_work)
        except (TflowerError, MemoryError) as error:
            if trial.kind == _GIVEN or isinstance(error.__cause__ or error, OSError):
                raise
            self.failure = str(error)
            if state is not None:
                reference.restore(state)
        self.work += (reference.work - before) / (4 if outputs is None else 1)
        if not self.calls and outputs is not None:
            self._most_work = _LEAST_WORK + 16 * reference.last_work
        elif not self.calls and reference.last_work > self._most_work:
            self._most_work = min(3 * self._most_work, _MOST_WORK)
        self.steering.learn(run, flow.blocked)
        if trial.kind != _GIVEN:
            self.trials.report(run, outputs)
        return outputs

    def _file_outputs(self, trial: Trial, flow: Flow) -> dict[str, Array] | None:
        shapes = tuple(array.shape for array in trial.feed.values())
        try:
            actual = self._pair.engine.run(self.key, trial.feed)
        except TflowerError as error:
            if trial.kind == _GIVEN:
                raise
            if self.comparator.is_regular(trial.feed):
                self._refusals.append(shapes)
                # A runtime may refuse values that the evaluator lets through, but not a shape or a branch as such.
                is_new_shape = self._shapes and self._shapes.isdisjoint(self._refusals) and len(self._refusals) > 1
                if is_new_shape or (self.calls and flow.taken - self._taken and len(self._refusals) > 1):
                    fault = f"signature {self.key!r} fails where the source does not: {error}"
                    raise self._mismatch(fault, trial) from None
                if not self.calls and len(self._refusals) > _MOST_REFUSALS:
                    raise
                self.refusal = str(error)
            self.failure = str(error)
            self.trials.report_failure()
            self._restart()
            return None
        self._shapes.add(shapes)
        if actual.keys() != self.function.outputs.keys():
            expected = list(self.function.outputs)
            raise Mismatch(f"signature {self.key!r} should give the outputs {expected}, but gives {list(actual)}")
        return actual

    def _restart(self) -> None:
        self._pair.restart()
        self._evidence.stored.clear()

    def _is_strict(self, value: Value) -> bool:
        """A budget holds for the given inputs, or else the first that move an output. Others look for plain faults."""
        if value not in self._outputs or self._pair.history or (self._is_fed and self.calls):
            return False
        return not self._outputs[value].has_moved

    def _count(self, value: Value, want: Array, comparison: Comparison, flow: Flow) -> None:
        if not comparison.evidence:
            if value in self._outputs and value.dtype.is_float:
                self._outputs[value].unsteady += 1
            return
        shows = flow.of(value).shows
        self._evidence.see(shows)
        if (output := self._outputs.get(value)) is None:
            return
        if self.comparator.max_error is None or self._is_strict(value):
            (output.excused_errors if comparison.excused else output.errors).append(comparison.error)
        if not (want.size and (differences.is_exact(want) or np.isfinite(want).any())):
            return
        output.is_alive = True
        if output.first is None:
            output.first = want.ravel()[:4096]
        count = min(want.size, output.first.size)
        change = max(10 * self.comparator.tolerance, 5 * comparison.error)  # the file has followed it so far
        has_changed = differences.differing(want.ravel()[:count], output.first[:count], change).any()
        shows_most = 2 * (shows & flow.followed).bit_count() > flow.of(value).behind.bit_count() > 2
        output.has_moved |= bool(shows & VARIES or shows_most or has_changed)

    def compare_inner_tensors(self, most_work: float) -> None:
        """For the weights that no output shows. Draws are taken from the file, so that what follows them compares."""
        limit = self._pair.reference.work + most_work
        untraced, self._untraced = sorted(self._untraced, key=lambda each: each[0] // _LEAST_WORK), []
        for count, (_, inside, trial) in enumerate(untraced):
            wanted = self._evidence.unseen(inside & self._behind_outputs) or (self.random and count < 3)
            if wanted and not (self._compare_inner(trial) and self._pair.reference.work <= limit):
                return
            if self.random and self.writes and count < 3:  # an initial state of zeros hides what multiplies it
                self._compare_inner(trial, is_second_call=True)

    def _compare_inner(self, trial: Trial, is_second_call: bool = False) -> bool:
        """Returns whether the file has inner tensors to show."""
        if not (traced := self._trace(trial.feed, is_second_call)):
            return False
        # State that holds draws is taken from the file too.
        handles = [value for value in self.random if is_second_call and value.dtype.kind == "resource"]
        users = {user for handle in handles for user in handle.uses if user.definition is not tf.AssignVariableOp}
        if not all(user.definition is tf.ReadVariableOp for user in users):
            return True
        reads = {user.result for user in users} - self.random
        if not all(read in traced for read in reads):
            return True
        flow, shown = Flow(self._evidence, self.function, bool(self.random)), self._evidence.seen | VARIES
        tensors: list[tuple[Value, Array, Array]] = []
        pinned: dict[Value, Array] = {}
        loose: set[Value] = set()

        def watch(value: Value, array: Any, arrays: Mapping[Value, Any]) -> Any:
            nonlocal shown
            flow(value, array, arrays)
            if (op := value.op) is None or op.parent is not self.function or value.tensor is not None:
                return array
            got = _conformed(traced.get(value), array)
            if value in reads:
                if got is None:
                    raise TflowerError("the file keeps this state in another form")
                return pinned.setdefault(value, got)
            if value in self.random and (tf.draws(op) or not loose.isdisjoint(op.all_operands())):
                if got is None:
                    loose.add(value)
                    return array
                flow.weights[value] = flow.of(value)._replace(shows=0)
                return pinned.setdefault(value, got)
            if self._is_calibrated and not _keeps_its_scale(value):
                return array
            behind, shows = flow.of(value)
            if got is not None and behind & VARIES and (shows & ~shown or value in self._outputs.keys() & self.random):
                tensors.append((value, got, array))
                shown |= shows
            return array

        try:
            self._pair.reference.call(self.key, trial.feed, watch, 2 * self._most_work)
        except TflowerError:
            return True  # it ran in another state
        comparisons = self.comparator.compare(trial.feed, tensors, False, lambda value: False, pinned)
        for (value, _, want), comparison in zip(tensors, comparisons, strict=True):
            if comparison.fault is not None:
                raise self._mismatch(f"in {self.key!r}, {_place(value)}: {comparison.fault}", trial, value)
            self._count(value, want, comparison, flow)
        return True

    def compare_changes(self) -> None:
        """A calibrated file's inner tensors are too coarse to compare beside an offset, but they follow the inputs."""
        rows: defaultdict[Value, list[tuple[Array, Array]]] = defaultdict(list)
        flow = Flow(self._evidence, self.function, follows_inputs=False)

        def watch(value: Value, array: Any, arrays: Mapping[Value, Any]) -> Any:
            if value.dtype.is_float and array.size and (got := _conformed(traced.get(value), array)) is not None:
                rows[value].append((got.ravel()[:: 1 + got.size // 256], array.ravel()[:: 1 + got.size // 256]))
            return flow(value, array, arrays)

        for trial in self._unsampled:
            traced = self._trace(trial.feed)
            with suppress(TflowerError):
                self._pair.reference.call(self.key, trial.feed, watch, 2 * self._most_work)
        for value, pairs in rows.items():
            alike = [pair for pair in pairs if pair[0].size == pairs[-1][0].size]
            if differences.move_together(*np.array(alike, float).swapaxes(0, 1)):
                self._evidence.see(flow.of(value).behind)

    def _trace(self, feed: Feed, is_second_call: bool = False) -> dict[Value, Array]:
        """The file's tensors, from its initial state, by the source's values. The signature's own names come first."""
        if self._pair.history or self.writes:
            self._restart()
        try:
            if is_second_call:  # an engine traces either with a state of its own, or with that of its runs
                self._pair.history.append((self.key, feed))
                self._pair.reference.call(self.key, feed, unchanged, 2 * self._most_work)
                self._pair.engine.trace(self.key, feed)
                self._pair.engine.run(self.key, feed)
            traced = self._pair.engine.trace(self.key, feed)
        except TflowerError:
            return {}
        ends = self.function.inputs | self.function.outputs
        named = [(value.name, value) for op in self.function.body for value in op.results if value.name not in ends]
        return {value: traced[name] for name, value in [*named, *ends.items()] if name and name in traced}

    def compare_distributions(self, runs: int, trials: int, most_work: float) -> None:
        """Run both sides many times on the same inputs. This needs no inner tensors, and sees the draws themselves."""
        names = [name for name, value in self.function.outputs.items() if value in self.random]
        if not names or self.writes_draws:
            return
        self.has_sampled = True
        chosen, self._unsampled = self._unsampled[:trials], self._unsampled[trials:]
        for trial in chosen:
            if self._sampling_work > most_work * (4 if self.lack() else 1):
                return
            started = time.thread_time()
            if self._pair.history or self.writes:
                self._restart()
            # A change must now stand out from the draws.
            flow = Flow(self._evidence, self.function, follows_inputs=True, least_gain=0.5)
            with suppress(_Unsuited):
                for name, got, want in self._samples(trial, names, flow, runs):
                    tolerance = max(10 * self.comparator.tolerance, 3 * (self.comparator.max_error or 0))
                    if (comparison := differences.by_distribution(got, want, tolerance)).fault is not None:
                        raise self._mismatch(f"output {name!r} of {self.key!r}: {comparison.fault}", trial)
                    self._count(self.function.outputs[name], want[0], comparison, flow)
            self._sampling_work += (time.thread_time() - started) * _WORK_A_SECOND

    def _samples(self, trial: Trial, names: list[str], flow: Flow, runs: int) -> Iterator[tuple[str, Array, Array]]:
        rows: dict[str, tuple[list[Array], list[Array]]] = {name: ([], []) for name in names}
        for run in range(runs):
            try:
                expected = self._pair.reference.call(self.key, trial.feed, unchanged if run else flow)
            except TflowerError:
                raise _Unsuited from None
            actual = self._pair.engine.run(self.key, trial.feed)
            for name in names:
                got, want = actual[name], expected[name]
                if self.function.outputs[name].type.size is not None and (fault := differences.other_type(got, want)):
                    raise self._mismatch(f"output {name!r} of {self.key!r}: {fault}", trial)
                for side, array in zip(rows[name], (got, want), strict=True):
                    side.append(_summary(array))
        if not self.comparator.is_regular(trial.feed):
            raise _Unsuited
        for name, (gots, wants) in rows.items():
            count = min(map(len, gots + wants))
            yield name, np.stack([row[:count] for row in gots]), np.stack([row[:count] for row in wants])

    def _mismatch(self, fault: str, trial: Trial, value: Value | None = None) -> Mismatch:
        lines = ["the converted model differs from its source", fault]
        earlier = [key for key, _ in self._pair.history]
        if value is None and not earlier and (found := self._first_to_differ(trial.feed)) is not None:
            value = found[0]
            lines.append(f"{_place(value)}: {found[1]}")
        if earlier:
            lines.append(f"this was after calls to {', '.join(map(repr, earlier[-8:]))}")
        if trial.kind != _GIVEN and self.comparator.max_error is not None:
            lines.append(
                "This was on noise, and a quantized model is made for real inputs: give one with --feed IN.npz."
            )
        elif trial.kind != _GIVEN and trial.feed:
            shapes = ", ".join(f"{name}{list(array.shape)}" for name, array in list(trial.feed.items())[:4])
            lines.append(f"this was on {trial.kind}: {shapes}")
        return Mismatch("\n  ".join(lines), value.op.location.name if value is not None and value.op else None)

    def _first_to_differ(self, feed: Feed) -> tuple[Value, str] | None:
        traced = self._trace(feed)
        found: list[tuple[Value, str]] = []

        def watch(value: Value, array: Any, arrays: Mapping[Value, Any]) -> Any:
            got = None if found or value in self.random else _conformed(traced.get(value), array)
            if got is not None and value.op is not None and (fault := self.comparator.fault(got, array)) is not None:
                found.append((value, fault))
            return array

        with suppress(TflowerError):
            self._pair.reference.call(self.key, feed, watch, 2 * self._most_work)
        return found[0] if found else None


class _Unsuited(Exception):
    """These inputs cannot be used to compare distributions."""


def _keeps_its_scale(value: Value) -> bool:
    """Quantizing may rescale the channels of a tensor that only linear layers and rectifiers read."""
    return any(user.definition in _SCALE_MATTERS or user.definition.is_terminator for user in value.uses)


def _place(value: Value) -> str:
    assert value.op is not None
    return f"the first node that differs is {value.op.location} ({value.op.location.kind})"


def _conformed(got: Array | None, want: Any) -> Array | None:
    """A file's tensor in the form of the source's, if it can stand for it."""
    if got is None or not isinstance(want, np.ndarray) or got.size != want.size:
        return None
    return (
        got.reshape(want.shape).astype(want.dtype) if differences.is_exact(got) == differences.is_exact(want) else None
    )


def _summary(array: Array) -> Array:
    """The size, the deviation and some of the elements of a random output."""
    numbers = np.array([hash(each) for each in array.flat]) if array.dtype == object else array.ravel().real
    numbers = numbers.astype(np.float64)
    return np.concatenate([[array.size, numbers.std() if array.size else 0], numbers[:: 1 + array.size // 4096]])
