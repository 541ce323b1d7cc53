"""Bounds checks in StableHLO, which clamps indices and has no op that fails.

The checks of a function come down to one flag. If it is false, a file's variables keep their values, and its other
results are NaN throughout, or the least integer. The engine takes the flag as one more result instead, and raises.
"""

from __future__ import annotations

import numpy as np

from tflower.dialects import tf
from tflower.ir import Builder, Function, Module, Rules, Value, const, dtypes, rewrite
from tflower.passes import bounds
from tflower.passes.assertions import hoist_assertions
from tflower.passes.state import state_of

FLAGGED = "tflower.flagged"  # a function's attribute: its last result is whether every index was in range
_AS_ASSERTIONS = Rules()


@_AS_ASSERTIONS.on(tf.CheckBounds)
def assert_bounds(indices: Value, start: Value, limit: Value) -> Value:
    tf.assert_all((indices >= start) & (indices < limit), "")
    return indices


def check_indices(module: Module, lowerings: Rules, flagged: bool) -> None:
    bounds.check_indices(module, bounds.GUARDS, lowerings)
    if not any(op.definition is tf.CheckBounds for op in module.walk()):
        return
    rewrite(module, _AS_ASSERTIONS)
    hoist_assertions(module)
    for function in module.functions.values():
        if assertions := [op for op in function.body if op.definition is tf.Assert]:
            with Builder(function.body, function.body.terminator, assertions[0].location):
                _finish(function, tf.All(tf.Pack([op.operands[0] for op in assertions]), 0), flagged)
    for op in module.walk():
        if op.definition is tf.Assert:
            op.erase()


def _finish(function: Function, in_range: Value, flagged: bool) -> None:
    body, state = function.body, len(state_of(function))
    if flagged:
        function.attributes[FLAGGED] = True
        body.terminator.set_operands([*body.results, in_range])
        return
    own, held = len(body.results) - state, len(body.arguments) - state
    results = [tf.SelectV2(in_range, each, _spoilt(each)) for each in body.results[:own]]
    for old, new in zip(body.arguments[held:], body.results[own:], strict=True):
        results.append(tf.SelectV2(in_range, new, old) if old.type == new.type else new)
    body.terminator.set_operands(results)


def _spoilt(result: Value) -> Value:
    dtype = result.dtype
    if dtype.is_integer:
        return const(tf.extreme(dtype, highest=dtype.kind == "uint"), dtype)
    return const(False if dtype is dtypes.bool_ else np.nan, dtype)
