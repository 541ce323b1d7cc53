"""Keeping to the precisions that a profile or an early release has kernels for."""

from __future__ import annotations

from tflower.dialects import tfl
from tflower.ir import Op
from tflower.options import ConvertOptions
from tflower.quantize import kernels
from tflower.quantize.outcome import Widening
from tflower.quantize.plan import Ladders, Precision
from tflower.quantize.rewriting import Obstacle, Rewriter


def obstacle_for(options: ConvertOptions) -> Obstacle | None:
    if options.profile == "default" and options.min_runtime is None:
        return None
    from tflower.targets.tflite.profiles import Limits

    return Limits(options).obstacle


def fit(ladders: Ladders, rewriter: Rewriter) -> list[Widening]:
    """An op that would have only float32 left keeps its ladder: the target widens or refuses it, and says why."""
    widenings = []
    for op, ladder in ladders.items():
        obstacles = {precision: _obstacle(op, precision, rewriter) for precision in ladder}
        kept = [precision for precision in ladder if not obstacles[precision]]
        reason = obstacles[ladder[0]]
        if reason and _may_narrow(op, ladder) and not _obstacle(op, Precision.INT8, rewriter):
            kept.insert(0, Precision.INT8)
        if kept and kept[0] is not Precision.FLOAT:
            if reason and kept[0] is not Precision.INT8:
                widenings.append(Widening(op, ladder[0], kept[0], reason, is_for_runtime=True))
            ladders[op] = kept
    return widenings


def _may_narrow(op: Op, ladder: list[Precision]) -> bool:
    """From int16 to int8, if floats are not allowed or would make a table four times as large."""
    is_worth_it = Precision.FLOAT not in ladder or op.definition is tfl.gather
    return ladder[0] is Precision.INT16 and is_worth_it and kernels.has_integer_kernel(op, 8)


def _obstacle(op: Op, precision: Precision, rewriter: Rewriter) -> str | None:
    """Where the usual form of a dense layer or a table has one, the simpler form is taken."""
    if precision is Precision.FLOAT or (precision is Precision.HALF and kernels.is_layer(op)):
        return None  # every runtime that is offered these has them, and trying would round the weights once more
    found = rewriter.obstacle(op, precision)
    if found and op.definition in (tfl.fully_connected, tfl.gather):
        rewriter.weighted.simplified.add((op, precision))
        return rewriter.obstacle(op, precision)
    return found
