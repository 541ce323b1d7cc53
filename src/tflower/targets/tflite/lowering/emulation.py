"""Integer arithmetic that LiteRT lacks, mostly for 64 bits, done exactly with what it has."""

from __future__ import annotations

from tflower.dialects import tf, tfl
from tflower.dialects.tf.extents import clamp, i32
from tflower.ir import DType, Op, Rules, Value, dtypes
from tflower.ir.dtypes import float32, float64, int64, uint64
from tflower.targets.formulas import integer_power
from tflower.targets.tflite.lowering.kernels import redone, reinterpreted

RULES = Rules()
_SIGN_BIT = -(2**63)
_PICKS = (tfl.strided_slice, tfl.slice, tfl.gather, tfl.reshape)
_LARGEST_EVEN_INT32 = 2**31 - 2


@RULES.on(tf.Abs)
def magnitude_of_integer(x: Value) -> Value | None:
    return x if x.dtype.kind == "uint" else tf.Maximum(x, -x) if x.dtype is int64 else None


@RULES.on(tf.Sign)
def sign_of_integer(x: Value) -> Value | None:
    return clamp(x, -1 if x.dtype.kind == "int" else 0, 1) if x.dtype.is_integer else None


@RULES.on(tf.FloorDiv)
def floor_divide_wide(x: Value, y: Value) -> Value | None:
    """Each float32 division finds 21 more bits of the quotient. The last has a small whole answer, so it is exact."""
    if x.dtype is dtypes.uint32:
        return tf.cast(tf.cast(x, int64) // tf.cast(y, int64), x.dtype)
    if x.dtype is not int64:
        return None
    if _holds_sizes(x) and _holds_sizes(y):
        return tf.cast(i32(x) // i32(y), int64)
    divisor = tf.cast(y, float32)

    def estimate(dividend: Value) -> Value:
        return tf.cast(tf.Round(tf.cast(dividend, float32) / divisor), int64)

    first = estimate(x)
    rest = x - first * y
    second = estimate(rest)
    rest -= second * y
    return first + second + estimate(rest - rest % y)


def _holds_sizes(x: Value) -> bool:
    """Whether it surely fits an int32. What is computed from a size need not."""
    if x.constant is not None:
        return bool((x.constant.astype("int32") == x.constant).all())
    return x.definition is tfl.shape or (x.definition in _PICKS and _holds_sizes(x.operands[0]))


@RULES.on(tf.RealDiv)
def divide_wide(x: Value, y: Value) -> Value | None:
    if x.dtype is int64:
        rounded_down = tf.NotEqual(x % y, 0) & tf.NotEqual(x < 0, y < 0)
        return x // y + tf.cast(rounded_down, int64)
    return x // y if x.dtype is dtypes.uint32 else None


@RULES.on(tf.Pow)
def power_of_integer(x: Value, y: Value) -> Value | None:
    """The int32 kernel does not wrap round. An exponent that is computed, and past 2**31, only keeps its parity."""
    if x.dtype is int64 and y.constant is None:
        y = i32(tf.Minimum(y, _LARGEST_EVEN_INT32 + y % 2))
    return integer_power(x, y)


@RULES.on(tf.AddV2, tf.Sub, tf.Mul, tf.Neg, tf.Sum, tf.Prod, tf.Equal, tf.NotEqual)
def whatever_the_sign(x: Value, *others: Value, op: Op) -> Value | None:
    if x.dtype is not uint64:
        return None
    result = redone(op, lambda operand: reinterpreted(operand, int64))
    return reinterpreted(result, uint64) if result.dtype is int64 else result


@RULES.on(tf.Less, tf.LessEqual, tf.Greater, tf.GreaterEqual, tf.Maximum, tf.Minimum, tf.Max, tf.Min)
def in_signed_order(x: Value, *others: Value, op: Op) -> Value | None:
    if x.dtype is not uint64:
        return None
    result = redone(op, lambda operand: reinterpreted(operand, int64) + _SIGN_BIT)
    return reinterpreted(result + _SIGN_BIT, uint64) if result.dtype is int64 else result


@RULES.on(tf.Cast)
def cast_uint64(x: Value, *, DstT: DType) -> Value | None:
    if DstT is uint64 and x.dtype.kind in ("int", "uint", "bool"):
        return reinterpreted(tf.cast(x, int64), uint64)
    if DstT is uint64 and x.dtype is float32:
        is_high = x >= 2.0**63
        return reinterpreted(tf.cast(tf.SelectV2(is_high, x - 2.0**64, x), int64), uint64)
    if x.dtype is uint64 and (DstT is float32 or not DstT.is_float):
        signed = tf.cast(reinterpreted(x, int64), DstT)
        return tf.SelectV2(signed < 0, signed + 2.0**64, signed) if DstT is float32 else signed
    if x.dtype is uint64 and DstT is float64:
        words = tf.cast(reinterpreted(x, dtypes.uint32), float64)
        return words[..., 1] * 2.0**32 + words[..., 0]
    if uint64 in (x.dtype, DstT) and (x.dtype if DstT is uint64 else DstT).bits == 16:
        return tf.cast(tf.cast(x, float32), DstT)
    return None
