"""The steps of quantizing, in order."""

from __future__ import annotations

import math
from collections.abc import Iterator

from tflower import progress
from tflower.dialects import tfl
from tflower.errors import TflowerError, UsageError
from tflower.ir import Builder, Function, Module, Op, Value, const
from tflower.options import ConvertOptions
from tflower.quantize import balancing, fitting, kernels, masks, plan, records, search, trials
from tflower.quantize.calibration import Calibration, calibrate
from tflower.quantize.kernels import activations
from tflower.quantize.outcome import ATTRIBUTE, Outcome, Widening
from tflower.quantize.plan import Edges, Ladders, Precision, Wish
from tflower.quantize.ranges import Ranges, grid_type
from tflower.quantize.rewriting import Rewriter
from tflower.quantize.weighted_ops import Weighted
from tflower.quantize.weights import WeightStore
from tflower.targets.tflite import aliasing

# Where no op gets a fixed range, samples only serve for means and for the check, and a few dozen are as good as all.
_FEWEST_RUN = 32
_RUN_WORK = 10**11  # multiplications


def quantize(module: Module, options: ConvertOptions) -> Outcome:
    source = module.copy()
    is_trained = any(op.definition is tfl.fake_quant for op in source.walk())
    mode = "int8" if is_trained and options.quantize == "dynamic" else str(options.quantize)
    if mode in ("int8", "int16x8") and options.calibration is None and not is_trained:
        raise UsageError(
            f"--quantize {mode} needs --calibration, with samples of real inputs (for TFLiteConverter, a "
            "representative_dataset). --quantize dynamic needs none"
        )
    default = "float32" if not options.integer_only else "int8" if mode == "int8" else "int16"
    edges = Edges(options.input_type or default, options.output_type or default)

    job = _Job(options, Wish(mode, edges, options.integer_only, options.profile == "micro"))
    if options.calibration is None:
        rewriter, ladders = job.form(source, Calibration(0, {}, []))
        calibration, found, chosen = None, None, {op: ladder[0] for op, ladder in ladders.items()}
    else:
        _read_biases(source)
        hoped = job.hoped(source)
        most = _samples_to_run(source, hoped, edges)
        calibration = calibrate(source, options.calibration, _to_observe(source, hoped), most)
        masks.tame(hoped, calibration.statistics)
        forms = job.forms(source, calibration, may_balance=not is_trained)
        judge, first_errors = search.best_form(forms, options.max_error)
        found = search.within_budget(judge, first_errors, options.max_error)
        rewriter, chosen = judge.rewriter, found.plan
        job.widenings += _widenings(judge.first, found)
    widenings = [each for each in job.widenings if each.op in chosen]
    weight_errors = {op: error for op, error in job.weight_errors.items() if op in chosen}
    outcome = Outcome(mode, options.max_error, rewriter, edges, chosen, widenings, weight_errors, calibration, found)
    _install(module, outcome)
    if options.profile != "micro":  # tensors have new readers, and some ops now write in place
        aliasing.copy_endangered(module)
    return outcome


class _Job:
    """Prepares forms of the float model for rewriting. They share their rounded weights where they can."""

    def __init__(self, options: ConvertOptions, wish: Wish) -> None:
        self.widenings: list[Widening] = []
        self.weight_errors: dict[Op, float] = {}
        self._options, self._wish, self._edges = options, wish, wish.edges
        self._store = WeightStore()
        self._obstacle = fitting.obstacle_for(options)

    def hoped(self, module: Module) -> Ladders:
        """The precisions if every range turns out to be known."""
        return plan.choose(module, self._wish, lambda value: True)

    def form(self, module: Module, calibration: Calibration) -> tuple[Rewriter, Ladders]:
        ranges = _ranges(module, calibration, self._edges)
        ladders = plan.choose(module, self._wish, ranges.has)
        weighted = Weighted(self._store, calibration.statistics, self._options.per_channel_dense)
        rewriter = Rewriter(module, ranges, weighted, self._obstacle)
        if self._obstacle is not None:
            self.widenings += fitting.fit(ladders, rewriter)
        self._bound_weights(weighted, ladders, _checked_ops(module, calibration))
        return rewriter, ladders

    def forms(self, module: Module, calibration: Calibration, may_balance: bool) -> Iterator[search.Judge]:
        """With its channels balanced, then also with peaks clipped, then as it is."""
        balanced, copies = trials.copy_of(module)
        statistics = {copies[value]: found for value, found in calibration.statistics.items()}
        forms = [(module, calibration)]
        if may_balance and balancing.balance(balanced, self.hoped(balanced), statistics):
            forms.insert(0, (balanced, calibration._replace(statistics=statistics)))
        for index, (each, known) in enumerate(forms):
            rewriter, ladders = self.form(each, known)
            yield search.Judge(rewriter, ladders, self._edges, calibration.examples)
            if index == 0 and any(ladder[0] is Precision.INT8 for ladder in ladders.values()):
                clipped = _ranges(each, known, self._edges, clips=True)
                clipping = Rewriter(each, clipped, rewriter.weighted, self._obstacle)
                yield search.Judge(clipping, ladders, self._edges, calibration.examples)

    def _bound_weights(self, weighted: Weighted, ladders: Ladders, checked: set[Op]) -> None:
        """Drop the precisions that cannot hold an op's weights, or where no sample checks it, not within the budget."""
        ops = [op for op, ladder in ladders.items() if kernels.is_layer(op) or not ladder[0].bits]
        with progress.task("quantizing weights", len(ops)) as advance:
            for op in ops:
                self._bound(weighted, op, ladders[op], 1.0 if op in checked else self._options.max_error)
                advance(1)

    def _bound(self, weighted: Weighted, op: Op, ladder: list[Precision], bound: float) -> None:
        first = ladder[0]
        error = first_error = weighted.narrow(op, first).error
        while error > bound:
            del ladder[0]
            if not ladder:
                fault = f"have an error of {error:.2g} in int8" if error < math.inf else "are not finite"
                raise TflowerError(f"cannot make this model integer-only: the weights of {op.location} {fault}")
            error = 0.0 if ladder[0] is Precision.FLOAT else weighted.narrow(op, ladder[0]).error
        if ladder[0] is not first:
            reason = f"its weights would have an error of {first_error:.2g}"
            reason = reason if first_error < math.inf else "its weights are too large, or not finite"
            self.widenings.append(Widening(op, first, ladder[0], reason))
        self.weight_errors[op] = error


def _checked_ops(module: Module, calibration: Calibration) -> set[Op]:
    return {op for key in {example.key for example in calibration.examples} for op in module.signatures[key].walk()}


def _read_biases(module: Module) -> None:
    """Each trial needs them, and one that a normalisation was folded into is computed from the layer's weights."""
    for op in filter(kernels.is_layer, module.walk()):
        if (bias := op.operands[-1].tensor) is not None:
            with Builder.ahead_of(op):
                op.set_operand(-1, const(bias.array()))


def _samples_to_run(module: Module, ladders: Ladders, edges: Edges) -> int | None:
    """None is all."""
    if edges != Edges() or any(ladder[0].bits for ladder in ladders.values()):
        return None
    return max(_RUN_WORK // (kernels.work_of(module) + 1), _FEWEST_RUN)


def _to_observe(module: Module, ladders: Ladders) -> list[Value]:
    """Integer ops need the ranges of all they touch. Other layers gain from knowing their input."""
    wanted = [value for each in module.signatures.values() for value in (*each.body.arguments, *each.body.results)]
    for op, ladder in ladders.items():
        if ladder[0].bits:
            wanted += [*op.operands, *op.results, *[value for block in op.regions for value in block.arguments]]
        elif kernels.is_layer(op) and ladder[0] is not Precision.HALF and isinstance(op.parent, Function):
            wanted.append(kernels.layer_input(op))
    return list(dict.fromkeys(activations(wanted)))


def _ranges(module: Module, calibration: Calibration, edges: Edges, clips: bool = False) -> Ranges:
    ranges = Ranges(module, calibration.statistics, clips)
    for key, function in module.signatures.items():
        feeds = [example.feed for example in calibration.examples if example.key == trials.key_of(function)]
        for name, value in function.inputs.items():
            if feeds and kernels.is_float(value) and (grid := grid_type([feed[name] for feed in feeds])) is not None:
                ranges.exact.setdefault(value, grid)
        for wanted, values in zip(edges, (function.inputs, function.outputs), strict=True):
            for name, value in values.items():
                if wanted != "float32" and kernels.is_float(value) and value.uses and not ranges.has(value):
                    raise TflowerError(
                        f"{name!r} of {key!r} cannot be {wanted}, since its range is not known. "
                        "Give --calibration samples for that signature, on which it is finite and not empty"
                    )
    return ranges


def _widenings(first: plan.Plan, found: search.Found) -> list[Widening]:
    ops = sorted((op for op in first if found.plan[op] is not first[op]), key=lambda op: -found.blame.get(op, 0))
    reason = "it alone adds an output error of about {:.2g}"
    return [Widening(op, first[op], found.plan[op], reason.format(found.blame.get(op, 0))) for op in ops]


def _install(module: Module, outcome: Outcome) -> None:
    built = outcome.rewriter.build(outcome.plan, outcome.edges)
    module.body.clear()
    for function in built.functions.values():
        function.detach()
        module.add(function)
    record = records.Record(outcome.mode, outcome.max_error, records.interface(module), _spreads(outcome))
    module.attributes[tfl.METADATA] = {**module.attributes.get(tfl.METADATA, {}), records.NAME: record.encoded()}
    module.attributes[ATTRIBUTE] = outcome


def _spreads(outcome: Outcome) -> records.Spreads:
    spreads: records.Spreads = {}
    for key, function in outcome.rewriter.module.signatures.items():
        for name, value in function.inputs.items():
            found = outcome.rewriter.ranges.statistics.get(value)
            if found is not None and found.is_usable:
                mean = float(found.mean.mean())
                deviation = math.sqrt(max(found.square.mean() - mean**2, 0))
                spreads.setdefault(key, {})[name] = mean, deviation, *found.extent
    return spreads
