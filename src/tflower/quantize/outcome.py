"""What quantizing did, for the user's notes and for the report."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from tflower.ir import Module, Op
from tflower.ir.diagnostics import first_few
from tflower.quantize.calibration import Calibration
from tflower.quantize.plan import Edges, Plan, Precision
from tflower.quantize.rewriting import Rewriter
from tflower.quantize.search import Found

ATTRIBUTE = "tflower.quantization"


class Widening(NamedTuple):
    op: Op
    first: Precision
    kept: Precision
    reason: str
    is_for_runtime: bool = False  # rather than for the error budget


class Outcome(NamedTuple):
    """Its ops are those of the float module, `rewriter.module`. Without samples the last two are None."""

    mode: str
    max_error: float
    rewriter: Rewriter
    edges: Edges
    plan: Plan
    widenings: list[Widening]
    weight_errors: dict[Op, float]
    calibration: Calibration | None
    found: Found | None

    def notes(self) -> list[str]:
        counts = Counter(self.plan.values())
        forms = [f"{_ops(counts[each])} in {each.value}" for each in Precision if counts[each]]
        notes = [f"Quantized: {', '.join(forms) or 'nothing, since it has no weights large enough to gain'}."]
        for is_for_runtime, purpose in (True, "for lack of a kernel"), (False, "to hold the error budget"):
            if places := [each.op.location for each in self.widenings if each.is_for_runtime == is_for_runtime]:
                notes.append(f"Kept {_ops(len(places))} wider {purpose}: {first_few(places)}.")
        if not forms:
            return notes
        if self.found is None or self.calibration is None:
            worst = max(self.weight_errors.values(), default=0)
            notes.append(
                f"The outputs were not checked, for lack of --calibration. No weight's error passes {worst:.2g}."
            )
            return notes
        errors = self.found.errors
        if errors.by_outlet:
            notes.append(
                f"The largest relative error is {errors.worst:.2g}, in {errors.worst_outlet}, against a budget of "
                f"{self.max_error:g}; checked on {errors.sample_count} of {self.calibration.sample_count} samples."
            )
        reached = {self.rewriter.module.signatures[example.key] for example in self.calibration.examples}
        if others := [key for key, function in self.rewriter.module.signatures.items() if function not in reached]:
            notes.append(f"No sample fits {', '.join(map(repr, others))}, whose outputs were not checked.")
        return notes


def _ops(count: int) -> str:
    return f"{count} op{'s' * (count != 1)}"


def outcome_of(module: Module) -> Outcome | None:
    found: Outcome | None = module.attributes.get(ATTRIBUTE)
    return found
