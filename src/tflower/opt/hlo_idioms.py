"""Groups of MHLO ops that one of TensorFlow's stands for: roundings as JAX expands them, and searches for a peak."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tflower.dialects import tf
from tflower.ir import Array, Op, Value, const, dtypes
from tflower.opt.adapter import is_foreign
from tflower.readers.stablehlo.raising import name_of
from tflower.readers.stablehlo.regions import formulas

# A pattern is a name that binds a value, a number, or an op and its operands. A list holds alternatives.
Pattern = Any
Bound = dict[str, Value]

_FLOOR, _REST = ("floor", "x"), ("remainder", "x", "y")
_FRACTION, _IS_INEXACT = ("subtract", "x", _FLOOR), ("NE", _REST, 0)
_IS_ODD = ("EQ", ("subtract", _FLOOR, ("multiply", ("floor", ("multiply", "x", 0.5)), 2)), 1)
_GOES_UP = ("or", ("GT", _FRACTION, 0.5), ("and", ("EQ", _FRACTION, 0.5), _IS_ODD))
_WRAPS = ("and", _IS_INEXACT, ("NE", ("LT", _REST, 0), ("LT", "y", 0)))
_MULTIPLE = ("subtract", "x", _REST)
_QUOTIENT = [("divide", _MULTIPLE, "y"), ("multiply", _MULTIPLE, ("reciprocal", "y"))]
_IS_TOO_HIGH = ("and", _IS_INEXACT, ("NE", ("sign", _REST), ("sign", "y")))
_FLOORED = ("select", _IS_TOO_HIGH, [("add", _QUOTIENT, -1), ("subtract", _QUOTIENT, 1)], _QUOTIENT)
_IDIOMS: list[tuple[Pattern, Callable[..., Value]]] = [
    (("select", _GOES_UP, ("add", _FLOOR, 1), _FLOOR), tf.Round),
    (("select", _WRAPS, ("add", _REST, "y"), _REST), tf.FloorMod),
    (("round_nearest_afz", _FLOORED), tf.FloorDiv),
]
_COMMUTATIVE = ("add", "multiply", "and", "or", "EQ", "NE")
_FOLDED: dict[str, Callable[..., Any]] = {"sign": np.sign, "reciprocal": np.reciprocal, "LT": np.less}


def recognized(op: Op) -> Sequence[Value] | None:
    """Builds what replaces `op`, if it is the last of such a group."""
    if any(is_foreign(value) or value.type.shape is None for value in (*op.operands, *op.results)):
        return None
    if name_of(op) == "reduce":
        return _peak(op)
    for pattern, build in _IDIOMS if len(op.results) == 1 and op.result.dtype.kind in ("float", "int") else ():
        for bound in _matches(pattern, op.result, {}):
            return [build(*[bound[name] for name in sorted(bound)])]
    return None


def _elements(value: Value) -> Array | None:
    if value.op is not None and name_of(value.op) == "broadcast_in_dim":
        source = _elements(value.operands[0])
        return source if source is not None and source.size == 1 else None
    tensor = value.op["value"] if value.op is not None and name_of(value.op) == "constant" else value.tensor
    return None if tensor is None or is_foreign(value) else tensor.array()


def _folded(pattern: Pattern, bound: Bound) -> Any:
    """What a part of a pattern comes to, if it has only constants in it."""
    if isinstance(pattern, str):
        return _elements(bound[pattern]) if pattern in bound else None
    if not isinstance(pattern, tuple):
        return pattern if isinstance(pattern, int | float) else None
    operands = [_folded(each, bound) for each in pattern[1:]] if pattern[0] in _FOLDED else [None]
    with np.errstate(all="ignore"):
        return None if any(each is None for each in operands) else _FOLDED[pattern[0]](*operands)


def _matches(pattern: Pattern, value: Value, bound: Bound) -> Iterator[Bound]:
    if isinstance(pattern, list):
        for alternative in pattern:
            yield from _matches(alternative, value, bound)
    elif isinstance(pattern, str):
        if bound.get(pattern, value) is value:
            yield bound | {pattern: value}
    elif (elements := _elements(value)) is not None:
        if (wanted := _folded(pattern, bound)) is not None and (elements == wanted).all():
            yield bound
    elif isinstance(pattern, tuple) and _kind(value) == (pattern[0], len(pattern) - 1):
        for operands in [value.operands, value.operands[::-1]][: 1 + (pattern[0] in _COMMUTATIVE)]:
            yield from _all_match(pattern[1:], operands, bound)


def _kind(value: Value) -> tuple[str, int] | None:
    """The name of its op, or the direction of a comparison, and the number of operands."""
    op = value.op
    return None if op is None else (op.attributes.get("comparison_direction") or name_of(op), len(op.operands))


def _all_match(patterns: Sequence[Pattern], values: Sequence[Value], bound: Bound) -> Iterator[Bound]:
    if not patterns:
        yield bound
        return
    for more in _matches(patterns[0], values[0], bound):
        yield from _all_match(patterns[1:], values[1:], more)


def _peak_reducers(direction: str) -> Iterator[list[str]]:
    """JAX's for floats, its for integers, and PyTorch's. In each, the first of equal elements wins."""
    for wins in (f"or({direction}T(0,2),NE(0,0))", f"{direction}T(0,2)"):
        yield [f"select({wins},0,2)", f"select(or({wins},and(EQ(0,2),LT(1,3))),1,3)"]
    yield [f"select({direction}E(0,2),0,2)", f"select(EQ(0,2),minimum(1,3),select({direction}E(0,2),1,3))"]


def _peak(op: Op) -> Sequence[Value] | None:
    axes = _ints(op["dimensions"])
    if len(op.results) != 2 or len(axes) != 1:
        return None
    x, places, start, first = op.operands
    is_boolean, reducer = x.dtype is dtypes.bool_, formulas(op.regions[0])
    for direction, best, position in (
        ("G", tf.Any_ if is_boolean else tf.Max, tf.ArgMax),
        ("L", tf.All if is_boolean else tf.Min, tf.ArgMin),
    ):
        worst = direction == "L" if is_boolean else tf.extreme(x.dtype, highest=direction == "L")
        is_neutral = _elements(start) == worst and _elements(first) == 0
        if reducer in _peak_reducers(direction) and is_neutral and _counts_along(places, axes[0]):
            axis = const(axes[0], dtypes.int32)
            found = position(tf.cast(x, dtypes.int32) if is_boolean else x, axis, output_type=dtypes.int32)
            return [best(x, axis), tf.cast(found, places.dtype)]
    return None


def _ints(attribute: Any) -> list[int]:
    return [int(item) for item in (attribute if isinstance(attribute, tuple) else attribute.array().flat)]


def _counts_along(places: Value, axis: int) -> bool:
    """Whether each element is its own index along the axis."""
    op, length = places.op, places.shape[axis]
    if op is None:
        return False
    if name_of(op) == "iota":
        return bool(op["iota_dimension"] == axis)
    if name_of(op) == "broadcast_in_dim" and axis in (axes := _ints(op["broadcast_dimensions"])):
        return op.operands[0].shape[axes.index(axis)] == length and _counts_along(op.operands[0], axes.index(axis))
    if name_of(op) == "reshape":
        return op.operands[0].type.shape == (length,) and _counts_along(op.operands[0], 0)
    elements = _elements(places)
    if elements is None or elements.shape != places.shape:
        return False
    return bool((np.moveaxis(elements, axis, -1) == np.arange(elements.shape[axis])).all())
