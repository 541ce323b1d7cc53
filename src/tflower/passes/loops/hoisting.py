"""Work that is the same in every step moves ahead of the loop.

A loop may run no step at all, so an op that can fail moves only if the loop is known to be entered.
"""

from __future__ import annotations

from tflower.dialects import tf
from tflower.ir import Block, Builder, Effect, Op, effect_of
from tflower.passes.arithmetic import BINARY, UNARY
from tflower.passes.loops.branches import first_test
from tflower.passes.loops.editing import is_local, is_pure

_ALWAYS_SAFE = {tf.Const, tf.Shape, tf.TensorListLength, tf.VarHandleOp, tf.ReadVariableOp, *UNARY}
_DIVISIONS = {tf.RealDiv, tf.FloorDiv, tf.FloorMod, tf.Pow}


def hoist_invariants(loop: Op) -> bool:
    assert loop.block is not None
    changed, is_entered = False, _is_entered(loop)
    writes_nothing = effect_of(loop) is not Effect.WRITES
    for region in loop.regions:
        always_runs = is_entered or region is not loop.regions[-1]
        for op in region:
            is_steady = op.definition.effect is Effect.PURE or (op.definition is tf.ReadVariableOp and writes_nothing)
            if op.regions or op.definition.is_terminator or not is_steady:
                continue
            if not any(is_local(operand, region) for operand in op.operands) and (always_runs or _cannot_fail(op)):
                op.detach()
                loop.block.insert(op, loop)
                changed = True
    return changed


def _is_entered(loop: Op) -> bool:
    if loop.definition is tf.Scan:
        return bool((loop.operands[0].item or 0) > 0)
    scratch = Block()
    with Builder(scratch):
        is_entered = is_pure(loop.regions[0]) and first_test(loop).item is True
    scratch.clear()
    return is_entered


def _cannot_fail(op: Op) -> bool:
    if op.definition in _ALWAYS_SAFE:
        return True
    if op.definition in BINARY:
        x, y = op.operands
        counts = x.type.size, y.type.size
        fits = (x.type.shape is not None and x.type == y.type) or 1 in counts or None not in counts
        return fits and (x.dtype.is_float or op.definition not in _DIVISIONS or (y.item or 0) > 0)
    if op.definition is tf.Transpose:
        return op.operands[1].constant is not None
    if all(result.symbols is not None and None not in result.symbols for result in op.results):
        return True
    # Static shapes have been checked already. That leaves indices and sizes which are computed.
    return op.definition not in (tf.GatherV2, tf.GatherNd, tf.CheckBounds) and all(
        operand.type.size is not None and (operand.dtype.is_float or operand.constant is not None)
        for operand in op.operands
    )
