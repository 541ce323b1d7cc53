"""Replacing an op by the constants it computes. Work on weights is only recorded, to be done when they are written."""

from __future__ import annotations

from functools import partial

import numpy as np

from tflower.errors import TflowerError
from tflower.ir import dtypes
from tflower.ir.attributes import frozen
from tflower.ir.builder import const
from tflower.ir.core import Op, Value
from tflower.ir.definition import Effect
from tflower.ir.dtypes import Array
from tflower.ir.evaluator import compute
from tflower.ir.tensors import Tensor, has_long_text, pending

FREE_ELEMENTS = 16384  # a folded result may be this large, or as large as its operands together


def fold(op: Op) -> list[Value] | None:
    definition = op.definition
    if definition.is_constant or not definition.folds or not op.results:
        return None
    if op.results[0].constant is not None and definition.effect is not Effect.WRITES:
        known = [const(r.constant, r.dtype) for r in op.results if r.constant is not None]
        if len(known) == len(op.results):
            return known
    sources = []
    for operand in op.operands:
        if (tensor := operand.tensor) is None:
            return None
        sources.append(tensor)
    if definition.effect is not Effect.PURE or op.regions or not (definition.evaluate or definition.body):
        return None
    if any(result.dtype.is_handle or result.dtype is dtypes.unknown for result in op.results):
        return None
    if definition.rearrange is not None and (view := definition.rearrange(op, op.operands)) is not None:
        return [const(view)]
    budget = max(FREE_ELEMENTS, sum(source.size for source in set(sources)))
    sizes = [result.type.size for result in op.results]
    if sum(filter(None, sizes)) > budget:
        return None
    if None in sizes or not all(source.size for source in sources):  # on nothing it may fail, in a loop without steps
        return _fold_now(op, sources) if budget == FREE_ELEMENTS else None
    if any(result.dtype is dtypes.string for result in op.results) and has_long_text(s.array() for s in sources):
        return None
    recipe = (definition, frozen(op.attributes))
    return [
        const(pending(result.dtype, result.type.sizes or (), partial(_result, op, index), sources, (recipe, index)))
        for index, result in enumerate(op.results)
    ]


def _result(op: Op, index: int, *arrays: Array) -> Array:
    result: Array = compute(op, arrays, [result.type for result in op.results])[index]
    return result


def _fold_now(op: Op, sources: list[Tensor]) -> list[Value] | None:
    """Fold an op whose result shapes depend on the data."""
    operands = [source.array() for source in sources]
    if has_long_text(operands):
        return None
    try:
        with np.errstate(all="ignore"):
            arrays = compute(op, operands, [result.type for result in op.results])
    except TflowerError:
        return None  # it may be in a branch that never runs
    if sum(array.size for array in arrays) > FREE_ELEMENTS:
        return None
    return [const(array, result.dtype) for array, result in zip(arrays, op.results, strict=True)]
