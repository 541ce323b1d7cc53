"""Mixed precision: widening the fewest, cheapest ops that bring every output inside the budget.

Rounding errors are nearly independent, so their squares add up. An op's share is measured by quantizing it alone.
That takes a run of the model for each, so ops are tried in groups, and only the groups that matter are split.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tflower import progress
from tflower.errors import TflowerError
from tflower.ir import Op
from tflower.quantize import kernels
from tflower.quantize.calibration import Example
from tflower.quantize.errors import Enough, Errors, measure
from tflower.quantize.plan import Edges, Ladders, Plan, Precision, weights_of
from tflower.quantize.rewriting import Rewriter

_MARGIN = 0.85  # of the budget is aimed for, since other inputs fare a little worse than those that set the ranges
_WORK = 1e11  # the multiplications to spend on one measurement
_ROUGH, _ROUGHEST = 0.1, 0.01  # the shares of that for a try at a plan, and for a try at some ops alone
_INT16_SLOWDOWN = 100  # of a layer, which then runs on LiteRT's reference kernels
_LOADING = 1000  # multiplications that take as long as writing and loading a weight
_FEWEST_TRIALS, _MOST_TRIALS = 10, 64  # in the search for the ops to blame
_LARGE = 10_000_000  # weights
_CLEARLY = 0.9  # a smaller gain than this ratio may be chance
_BLAMED = 5  # ops that an error names
_ROOM_PRICE = 4  # a share of the size counts as much as so many shares of the time
_STEP_PRICE = 0.1  # of widening every op, even where that takes neither time nor room
# The share of an int8 op's squared error that is typically left in each precision.
_LEFT = {
    Precision.INT4: 100.0, Precision.INT8: 1.0, Precision.DYNAMIC: 0.4, Precision.INT16: 0.15, Precision.STORED: 0.15,
    Precision.HALF: 1e-3, Precision.FLOAT: 0.0,
}  # fmt: skip
_TIME = {Precision.INT4: 1.5, Precision.INT8: 1.0, Precision.DYNAMIC: 1.3}  # relative to int8
_FLOAT_TIME = 4.0


class Found(NamedTuple):
    plan: Plan
    errors: Errors
    first_errors: Errors  # before anything was widened
    blame: dict[Op, float]  # the error that each op causes alone, at its first precision


class _Step(NamedTuple):
    op: Op
    precision: Precision
    worth: float


class Judge:
    """Measures plans for one form of the float model."""

    def __init__(self, rewriter: Rewriter, ladders: Ladders, edges: Edges, examples: Sequence[Example]) -> None:
        self.rewriter, self.ladders, self.edges, self._examples = rewriter, ladders, edges, examples
        self.first = {op: ladder[0] for op, ladder in ladders.items()}
        self.work = {op: kernels.multiplications(op) for op in rewriter.module.walk()}
        self.weights = sum(map(_size, ladders))

    def errors(
        self, plan: Plan, effort: float = 1, edges: Edges | None = None, is_enough: Enough | None = None
    ) -> Errors:
        """Less `effort` is a rougher measurement, on fewer examples."""
        is_rough, cost = effort < 1, sum(self.work.values()) + 1
        if not is_rough:
            slow = [op for op, precision in plan.items() if precision is Precision.INT16 and kernels.is_layer(op)]
            cost += _INT16_SLOWDOWN * sum(self.work[op] for op in slow)
        examples = _some(self._examples, max(2 if is_rough else 4, int(effort * _WORK / cost)))
        return measure(self.rewriter.build(plan, edges or self.edges, is_rough), examples, is_enough)


def best_form(forms: Iterator[Judge], max_error: float) -> tuple[Judge, Errors]:
    """The first, unless another measures clearly better. A large model is slow to try, so it stops once one holds."""
    with progress.task("checking the error"):
        best = next(forms)
        least = best.errors(best.first)
        while not (best.weights > _LARGE and least.worst <= max_error * _MARGIN):
            if (other := next(forms, None)) is None:
                break
            if (errors := _if_below(other, least.worst * _CLEARLY)) is not None:
                best, least = other, errors
    return best, least


def _if_below(judge: Judge, bar: float) -> Errors | None:
    errors = judge.errors(judge.first, is_enough=lambda low, high: low > bar)
    return errors if errors.worst < bar else None


def within_budget(judge: Judge, first_errors: Errors, max_error: float) -> Found:
    first, target = judge.first, max_error * _MARGIN
    if first_errors.worst <= target:
        return Found(first, first_errors, first_errors, {})
    blame = _blame(judge)
    with progress.task("widening sensitive ops"):
        steps, count = _likely_enough(judge, _steps(judge.ladders, blame, judge.work), target)
        tried = {0: first_errors}
        while True:
            if count not in tried:
                tried[count] = judge.errors(_widened(first, steps[:count]))
            if tried[count].worst <= (target + max_error) / 2 or count == len(steps):
                break
            count = min(count + count // 4 + 1, len(steps))
    if tried[count].worst > target:  # the margin is out of reach, so widen only as far as it clearly helps
        enough = min(tried[count].worst / _CLEARLY, max_error)
        count = min((each for each in tried if tried[each].worst <= enough), default=count)
    if tried[count].worst > max_error:
        raise TflowerError(_explanation(tried[count], max_error, blame, judge.edges))
    return Found(_widened(first, steps[:count]), tried[count], first_errors, blame)


def _widened(plan: Plan, steps: list[_Step]) -> Plan:
    return plan | {step.op: step.precision for step in steps}


def _likely_enough(judge: Judge, steps: list[_Step], target: float) -> tuple[list[_Step], int]:
    """The steps in the order to take them, and how many seem to be needed, by rough measurements."""

    def holds(taken: list[_Step]) -> bool:
        plan = _widened(judge.first, taken)
        return judge.errors(plan, _ROUGH, is_enough=lambda low, high: not low <= target <= high).worst <= target

    count = _fewest(len(steps), lambda count: holds(steps[:count]))
    # The gain of a second step for an op is only a guess, so see which of those are needed.
    near = [step for step in steps[:count] if step.precision is judge.ladders[step.op][1]]
    far = [step for step in steps[:count] if step.precision is not judge.ladders[step.op][1]]
    if not far or count == len(steps):
        return steps, count
    needed = 0 if holds(near) else _fewest(len(far), lambda count: holds(near + far[:count]))
    return near + far + steps[count:], len(near) + needed


def _some(examples: Sequence[Example], count: int) -> list[Example]:
    """The first ones of each signature."""
    seen: dict[str, list[Example]] = {}
    for example in examples:
        seen.setdefault(example.key, []).append(example)
    return [example for group in seen.values() for example in group[:count]]


def _size(op: Op) -> int:
    weights = weights_of(op)
    return 0 if weights is None else weights.size


def _blame(judge: Judge) -> dict[Op, float]:
    def alone(group: list[Op]) -> float:
        return judge.errors({op: judge.first[op] for op in group}, _ROUGHEST, Edges()).worst

    cost = _LOADING * judge.weights + 4 * sum(judge.work.values())
    trials = min(max(int(_WORK / (cost + 1)), _FEWEST_TRIALS), _MOST_TRIALS)
    ops = [op for op in judge.first if kernels.moved(op) is None or weights_of(op) is not None]
    groups = [(math.inf, ops)]
    with progress.task("finding sensitive ops", trials) as advance:
        for _ in range(trials // 2):
            divisible = [group for group in groups if len(group[1]) > 1]
            if not divisible:
                break
            groups.remove(worst := max(divisible, key=lambda group: group[0]))
            middle = len(worst[1]) // 2
            groups += [(alone(half), half) for half in (worst[1][:middle], worst[1][middle:])]
            advance(2)
    if len(ops) == 1:
        groups = [(alone(ops), ops)]
    return {op: min(error, 1e6) / math.sqrt(len(group)) for error, group in groups for op in group}


def _steps(ladders: Ladders, blame: dict[Op, float], work: dict[Op, int]) -> list[_Step]:
    """Each way to widen an op by one rung, those that remove the most error for their time and size first."""
    all_work, all_weights = sum(work[op] for op in ladders) + 1, sum(map(_size, ladders)) + 1
    steps = []
    for op, ladder in ladders.items():
        worth = math.inf
        for narrow, wide in pairwise(ladder):
            gain = blame.get(op, 0.0) ** 2 * (_LEFT[narrow] - _LEFT[wide]) / _LEFT[ladder[0]]
            time = max(_TIME.get(wide, _FLOAT_TIME) - _TIME.get(narrow, _FLOAT_TIME), 0) * work[op] / all_work
            room = (wide.weight_bits - narrow.weight_bits) / ladder[0].weight_bits * _size(op) / all_weights
            worth = min(worth, gain / (time + _ROOM_PRICE * room + _STEP_PRICE / len(ladders)))
            steps.append(_Step(op, wide, worth))
    steps.sort(key=lambda step: -step.worth)
    # A model is no longer quantized once most of its weights are not.
    allowed, spare, given_up = [], all_weights / 2, set()
    for step in steps:
        if step.precision.weight_bits > max(ladders[step.op][0].weight_bits, 8) and step.op not in given_up:
            if _size(step.op) > spare:
                continue
            spare -= _size(step.op)
            given_up.add(step.op)
        allowed.append(step)
    return allowed


def _fewest(most: int, holds: Callable[[int], bool]) -> int:
    """The least count that holds, to within an eighth, or else `most`. A small one is likely, so grow from there."""
    failing, count = 0, min(4, most)
    while not holds(count):
        if count == most:
            return most
        failing, count = count, min(4 * count, most)
    while count - failing > max(1, count // 8):
        middle = (failing + count) // 2
        failing, count = (failing, middle) if holds(middle) else (middle, count)
    return count


def _explanation(best: Errors, max_error: float, blame: dict[Op, float], edges: Edges) -> str:
    outlet = best.worst_outlet
    fault = f"{outlet} of {outlet.key!r} keeps a relative error of {best.worst:.3g}"
    if best.failure:
        fault = f"rounding makes {outlet.key!r} fail, or keeps a loop in it from ending ({best.failure})"
    lines = [
        f"cannot quantize this model within --max-error {max_error:g}: {fault}, even with its sensitive ops widened.",
        "The ops to blame, with about the error that each adds alone:",
    ]
    for op in sorted(blame, key=lambda op: -blame[op])[:_BLAMED]:
        lines.append(f"  {op.definition.short_name} at {op.location}: {blame[op]:.2g}")
    if outlet.part and edges.output_type != "float32":
        lines.append(
            f"That output joins parts of unlike range, which one {edges.output_type} scale cannot hold. "
            "Return them as separate outputs, or pass --output-type float32 or int16."
        )
    elif best.failure:
        lines.append("Choose a wider mode, or leave out --integer-only.")
    else:
        lines.append("Raise --max-error, or choose a wider mode or output type.")
    return "\n".join(lines)
