"""Operations on bits. ONNX cannot reinterpret a number, so Bitcast takes it apart and puts it together again."""

from __future__ import annotations

import math

import numpy as np

from tflower.dialects import tf
from tflower.dialects.tf.formulas import FRACTION_BITS
from tflower.errors import Unsupported
from tflower.ir import DType, Op, Rules, Value, const
from tflower.ir.dtypes import float64, int64, uint32, uint64
from tflower.targets.onnx import ops

RULES = Rules()

_BITWISE = {tf.BitwiseAnd: ops.BitwiseAnd, tf.BitwiseOr: ops.BitwiseOr, tf.BitwiseXor: ops.BitwiseXor}


@RULES.on(*_BITWISE)
def bitwise(x: Value, y: Value, *, op: Op) -> Value:
    return _BITWISE[op.definition](x, y)


@RULES.on(tf.Invert)
def invert(x: Value) -> Value:
    return const(np.array(-1), x.dtype) - x


@RULES.on(tf.LeftShift, tf.RightShift)
def shift(x: Value, y: Value, *, op: Op) -> Value:
    """Only unsigned numbers can be shifted. To the right, a negative one is inverted before and after."""
    word = uint64 if x.dtype.bits == 64 else uint32
    is_left = op.definition is tf.LeftShift

    def shifted(number: Value) -> Value:
        operands = tf.cast(number, word), tf.cast(tf.shift_distance(y), word)
        types = [op.result.type.with_dtype(word)]
        return tf.cast(ops.BitShift(*operands, direction="LEFT" if is_left else "RIGHT", types=types), x.dtype)

    if is_left or x.dtype.kind == "uint":
        return shifted(x)
    negative = x < 0
    result = shifted(tf.SelectV2(negative, -1 - x, x))
    return tf.SelectV2(negative, -1 - result, result)


@RULES.on(tf.Bitcast)
def bitcast(input: Value, *, type: DType) -> Value:
    source = input.dtype
    if not all(dtype.is_float or dtype.is_integer for dtype in (source, type)):
        raise Unsupported(f"ONNX cannot read {source} as {type}")
    if source is type:
        return input
    if source.bits == type.bits and source.is_integer and type.is_integer:
        return tf.cast(input, type)
    bits = _bits_of_float(input) if source.is_float else tf.cast(input, int64)
    narrow, wide = sorted([source.bits, type.bits])
    places = np.arange(0, wide, narrow)
    if source.bits > type.bits:
        bits = tf.RightShift(tf.ExpandDims(bits, -1), const(places, int64))
    elif source.bits < type.bits:
        parts = tf.LeftShift(bits % (1 << narrow), const(places, int64))
        bits = tf.AddN(tf.Unpack(parts, num=len(places), axis=-1))
    return _float_of_bits(bits, type) if type.is_float else tf.cast(bits, type)


def _layout(dtype: DType) -> tuple[int, int]:
    """The number of fraction bits, and the exponent's bias."""
    fraction = FRACTION_BITS[dtype.name]
    return fraction, (1 << (dtype.bits - fraction - 2)) - 1


def _float_of_bits(bits: Value, dtype: DType) -> Value:
    """From the low bits of an int64."""
    width, bias = _layout(dtype)
    fraction = tf.cast(bits % (1 << width), float64) * 2.0**-width
    exponent = tf.cast(tf.RightShift(bits, width) % (2 * bias + 2), float64)
    size = (fraction + tf.Minimum(exponent, 1)) * 2.0 ** (tf.Maximum(exponent, 1) - bias)
    size = tf.SelectV2(exponent > 2 * bias, tf.SelectV2(fraction > 0, const(math.nan, float64), math.inf), size)
    return tf.cast(size * tf.cast(1 - 2 * (tf.RightShift(bits, dtype.bits - 1) % 2), float64), dtype)


def _bits_of_float(x: Value) -> Value:
    """As an int64. Every NaN gives the bits of the usual quiet one."""
    width, bias = _layout(x.dtype)
    wide = tf.cast(x, float64)
    is_finite = abs(wide) < math.inf
    size = tf.SelectV2(is_finite, abs(wide), 0)
    exponent = tf.ClipByValue(tf.Round(tf.Log(size) / math.log(2)), 1 - bias, bias)
    exponent = tf.Maximum(exponent - tf.cast(2.0**exponent > size, float64), 1 - bias)
    bits = tf.cast(size / 2.0**exponent * 2.0**width, int64) + tf.cast(exponent + (bias - 1), int64) * (1 << width)
    special = tf.cast(tf.IsNan(wide), int64) * (1 << (width - 1)) + ((2 * bias + 1) << width)
    negative = (wide < 0) | (1 / wide < 0)
    return tf.SelectV2(is_finite, bits, special) + tf.cast(negative, int64) * -(1 << (x.dtype.bits - 1))
