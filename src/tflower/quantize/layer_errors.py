"""How the error grows from layer to layer, for the report."""

from __future__ import annotations

import numpy as np

from tflower.ir import Array, Op, Value
from tflower.ir.dtypes import QuantizedType
from tflower.quantize import errors, kernels, trials
from tflower.quantize.calibration import Example
from tflower.quantize.outcome import Outcome
from tflower.quantize.ranges import extent_of

_EXAMPLES = 4  # enough for the shape of the plot


def by_layer(outcome: Outcome, examples: list[Example]) -> dict[Op, float]:
    """The relative RMS error of each quantized op's result, in the signature of the first example.

    Values past a tensor's range are not counted there, since most are cut off on purpose, as ahead of a ReLU.
    Those that matter show in the next layer.
    """
    rewriter, key = outcome.rewriter, examples[0].key
    quantized = rewriter.build(outcome.plan, outcome.edges)
    ops = [
        op
        for op in rewriter.module.signatures[key].body
        if (op in outcome.plan or kernels.is_layer(op)) and op.results and _is_kept(rewriter.made.get(op.result))
    ]
    exact, copies = trials.copy_of(rewriter.module)
    if not ops:
        return {}
    for module, values in ((exact, copies), (quantized, rewriter.made)):
        trials.expose(module.signatures[key], {str(index): values[op.result] for index, op in enumerate(ops)})
    sums: dict[Op, Array] = {op: np.zeros(3) for op in ops}
    with trials.running(exact) as run_exact, trials.running(quantized) as run, np.errstate(all="ignore"):
        for example in [each for each in examples if each.key == key][:_EXAMPLES]:
            results = zip(ops, run(key, example.feed).values(), run_exact(key, example.feed).values(), strict=True)
            for op, got, want in results:
                dtype = rewriter.made[op.result].dtype
                held = np.clip(want, *extent_of(dtype)) if isinstance(dtype, QuantizedType) else want
                sums[op] += errors.squared_sums(got, held)[0]
    return {op: errors.relative(row) for op, row in sums.items()}


def _is_kept(value: Value | None) -> bool:
    return value is not None and value.op is not None and value.op.block is not None
