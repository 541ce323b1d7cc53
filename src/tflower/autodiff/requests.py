"""The op that asks for gradients, and replacing it by their computation."""

from __future__ import annotations

from itertools import takewhile

from tflower.autodiff.overrides import hold
from tflower.autodiff.reverse import backward, filled
from tflower.dialects import tf
from tflower.ir import Builder, Module, Op, Type, Value, primitive


@primitive(dialect="tflower", count=lambda op: len(op.operands) - 1)
def Gradients(y: Value, sources: list[Value]) -> list[Type]:
    """Of the sum of `y`. The sources are arguments or readings of variables, which optimising leaves in place."""
    return [source.type for source in sources]


def prepare(module: Module) -> None:
    """Keep what matters only to gradients through the optimiser."""
    hold(module)
    for op in module.walk():
        if op.definition in (tf.Abs, tf.ComplexAbs) and op.operands[0].dtype.kind == "complex":
            _guard_magnitude(op)


def _guard_magnitude(op: Op) -> None:
    """It is differentiated as a square root, whose slope at zero is infinite, but the spectrum of silence is zero."""
    (z,) = op.operands
    with Builder.ahead_of(op):
        is_zero = tf.Equal(z, 0)
        op.result.replace_uses(tf.SelectV2(is_zero, 0, tf.Abs(tf.SelectV2(is_zero, 1, z))))


def answer_requests(module: Module) -> None:
    for op in module.walk():
        if op.definition is Gradients:
            _answer(op)


def _answer(request: Op) -> None:
    assert request.block is not None
    y, *sources = request.operands
    forward = list(takewhile(lambda op: op is not request, request.block))
    with Builder.ahead_of(request):
        found = filled(backward(forward, [y], [tf.OnesLike(y)], sources), sources)
    request.replace_with(found)
