"""What numeric bodies share: polynomial fits, loops, and the handling of small floats."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from tflower.dialects import tf
from tflower.dialects.tf.extents import Extent
from tflower.dialects.tf.type_rules import broadcast_type
from tflower.errors import Unsupported
from tflower.ir import Array, Block, Builder, Op, OpDef, Session, Type, Value, as_value, dtypes
from tflower.ir.module import Return

Formula = Callable[..., Value]
Curve = Callable[[float], float]
FRACTION_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}
_MOST_UNROLLED = 4  # steps; a loop costs about as much as that many copies of its body


def real_function(evaluate: Callable[..., Any] | None = None) -> Callable[[Formula], OpDef[Value]]:
    """Define an elementwise composite whose formula holds for real numbers and needs float32's range."""

    def define(formula: Formula) -> OpDef[Value]:
        def body(*operands: Value) -> Value:
            require_real(operands[0])
            return tf.cast(formula(*map(at_least_float32, operands)), operands[0].dtype)

        definition: OpDef[Value] = OpDef(formula, infer=_broadcast_all)
        definition.expansion(body)
        if evaluate is not None:
            definition.evaluator(lambda *arrays: evaluate(*map(widened, arrays)))
        return definition

    return define


def _broadcast_all(*operands: Value) -> Type:
    return reduce(lambda type, operand: broadcast_type(Value(type), operand), operands[1:], operands[0].type)


def widened(array: Array) -> Array:
    """Half floats as float32, for an evaluator to compute in. NumPy's kind for bfloat16 is V."""
    return array.astype(np.float32) if array.dtype.kind in "fV" and array.itemsize == 2 else array


def at_least_float32(x: Value) -> Value:
    return tf.cast(x, dtypes.float32) if x.dtype.is_float and x.dtype.bits < 32 else x


def require_real(x: Value) -> None:
    if x.dtype.kind == "complex":
        raise Unsupported("it is only converted for real numbers", "Compute on the real and imaginary parts.")


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The coefficients start with the constant term."""
    result = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        result = result * x + coefficient
    return result


@cache
def fitted(curve: Curve, low: float, high: float, degree: int, weight: Curve | None = None) -> Sequence[float]:
    """The polynomial closest to `curve` at Chebyshev nodes, which is nearly the best over the whole interval."""
    count = 4 * degree
    nodes = (low + (high - low) * (1 + np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2).tolist()
    weights = None if weight is None else [weight(node) for node in nodes]
    coefficients: list[float] = np.polyfit(nodes, [curve(node) for node in nodes], degree, w=weights)[::-1].tolist()
    return coefficients


def piecewise(*pieces: tuple[Value, Value | float], otherwise: Value) -> Value:
    """The value of the first piece whose condition holds."""
    for condition, value in reversed(pieces):
        otherwise = tf.SelectV2(condition, value, otherwise)
    return otherwise


def round_half_away(x: Value) -> Value:
    return tf.Sign(x) * tf.Floor(abs(x) + 0.5)


def is_whole(x: Value) -> Value:
    return tf.Equal(tf.Floor(x), x)


def anywhere(condition: Value) -> Value:
    return tf.Any_(tf.Reshape(condition, [-1]), 0)


def repeat(count: Extent, step: Callable[..., Sequence[Value]], state: Sequence[Value]) -> Sequence[Value]:
    """`state = step(index, *state)` for each index below `count`."""
    if isinstance(count, int) and count <= _MOST_UNROLLED:
        for index in range(count):
            state = step(as_value(index), *state)
        return state
    return tf.while_loop(lambda i, *_: i < count, lambda i, *values: [i + 1, *step(i, *values)], [0, *state])[1:]


def computed(build: Callable[[], Sequence[Value]]) -> Sequence[Array]:
    """What `build`, which must start from constants, comes to."""
    with Builder(block := Block()):
        block.insert(Op(Return, list(build())))
    return Session().run(block)
