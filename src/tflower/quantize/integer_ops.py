"""Ops other than layers, with integer operands and results, as LiteRT's quantization specification has them."""

from __future__ import annotations

import numpy as np

from tflower.dialects import tfl
from tflower.ir import Op, Value, const, dtypes
from tflower.ir.dtypes import QuantizedType
from tflower.quantize import kernels
from tflower.quantize.emitter import Emitter, converted, no_finer_than, rounded, scale_of
from tflower.quantize.kernels import MOST_GAIN
from tflower.quantize.ranges import extent_of, fixed_type, hull, spanning

# The kernels rescale with multipliers of limited range. Past these limits they overflow, or abort the process.
_MOST_INT16_SUM_GAIN = 8192.0
_MOST_SQUARED_GAIN = 4000.0  # of a squared difference, over the square of its coarser operand
_FINEST_LOGIT = 2.0**-25  # the scale of what a softmax, logistic or tanh takes
_COARSEST_INT16_LOGIT = 4.9
_DIVIDEND_FACTOR = {8: 2**22, 16: 2**15}  # by bits; a level times this fits in int32
_LEAST_DIVISOR = 1e-9  # whose inverse still makes an ordinary scale
_COMPARED_EXACTLY = (1 / 256, 1.0)  # the scales at which the comparisons tell all levels apart


def emit(out: Emitter, op: Op, bits: int) -> None:
    definition = op.definition
    if definition in kernels.SAME_SCALE:
        dtype = out.result_type(op.result, bits)
        out.like(op, [out.as_type(x, dtype) if kernels.is_float(x) else out.plain(x) for x in op.operands], dtype)
    elif definition is tfl.cast:
        _cast(out, op, bits)
    elif definition in kernels.COMPARISONS:
        _compare(out, op, bits)
    elif definition is tfl.batch_matmul:  # XNNPACK takes no zero point on the right
        operands = [out.integer(op.operands[0], bits), out.integer(op.operands[1], bits, is_symmetric=True)]
        least = scale_of(operands[0]) * scale_of(operands[1]) / MOST_GAIN
        out.like(op, operands, no_finer_than(out.result_type(op.result, bits), least))
    elif definition in kernels.FIXED_SCALE:
        _normalize(out, op, out.integer(op.operands[0], bits), bits)
    elif (
        definition is tfl.div
        and (divisor := op.operands[1].item)
        and _LEAST_DIVISOR < abs(divisor) < 1 / _LEAST_DIVISOR
    ):
        _scale(out, op, out.integer(op.operands[0], bits), 1 / divisor, bits)
    else:
        _compute(out, op, [out.integer(x, bits) for x in op.operands], bits)


def _normalize(out: Emitter, op: Op, x: Value, bits: int) -> None:
    """At either limit of the scale, the result is already flat or saturated."""
    assert isinstance(x.dtype, QuantizedType)
    dtype = fixed_type(op, bits)
    if op.definition is not tfl.l2_normalization:
        x = converted(x, no_finer_than(x.dtype, _FINEST_LOGIT))
    if bits == 8:
        out.like(op, [x], dtype)
    elif op.definition is tfl.softmax:
        out.like(op, [x], dtype, beta=min(op["beta"], _COARSEST_INT16_LOGIT / scale_of(x)))
    else:
        out.like(op, [converted(x, QuantizedType(dtypes.int16, min(scale_of(x), _COARSEST_INT16_LOGIT)))], dtype)


def _compute(out: Emitter, op: Op, operands: list[Value], bits: int) -> None:
    definition, x = op.definition, operands[0]
    dtype = out.result_type(op.result, bits)
    if definition in (tfl.mul, tfl.square):
        factors = [x, operands[-1]]
        dtype = no_finer_than(dtype, scale_of(x) * scale_of(factors[1]) / MOST_GAIN)
        out.like(op, factors, dtype, tfl.mul, **op.attributes)
    elif definition in (tfl.add, tfl.sub):
        _sum(out, op, operands, dtype, op["fused_activation_function"])
    elif definition in tfl.CLAMPS:  # XNNPACK has these in int8 only as part of another op
        _sum(out, op, [x, _zero(x)], dtype, tfl.CLAMPS[definition])
    elif definition is tfl.neg:
        _sum(out, op, [_zero(x), x], dtype, "NONE")
    elif definition is tfl.zeros_like:
        out.like(op, [x, _zero(x)], x.dtype, tfl.mul)
    elif kernels.is_global_pool(op):  # unlike the pool, a mean is on XNNPACK, and may have a finer result
        out.like(op, [x, const([1, 2])], no_finer_than(dtype, scale_of(x) / MOST_GAIN), tfl.mean, keep_dims=True)
    elif definition in kernels.AVERAGES:
        out.like(op, operands, x.dtype)
    elif definition is tfl.squared_difference:
        out.like(op, operands, no_finer_than(dtype, max(map(scale_of, operands)) ** 2 / _MOST_SQUARED_GAIN))
    elif definition in kernels.ON_XNNPACK or definition is tfl.hard_swish:
        out.like(op, operands, no_finer_than(dtype, scale_of(x) / MOST_GAIN))
    elif definition is tfl.div:
        _divide(out, op, x, operands[1], dtype)
    elif definition in (tfl.rsqrt, tfl.log):  # rounding may take a small variance to zero or below, where these fail
        out.like(op, [tfl.maximum(x, _levels(1, x), types=[x.type])], dtype)
    elif definition is tfl.sqrt:
        out.like(op, [tfl.maximum(x, _zero(x), types=[x.type])], dtype)
    else:
        out.like(op, operands, dtype)


def _scale(out: Emitter, op: Op, x: Value, factor: float, bits: int) -> None:
    """A product in place of a division by one number, since every device has that in integers."""
    levels = rounded(np.full(op.operands[1].shape, factor), spanning(min(factor, 0), max(factor, 0), bits))
    dtype = no_finer_than(out.result_type(op.result, bits), scale_of(x) * scale_of(levels) / MOST_GAIN)
    out.like(op, [x, levels], dtype, tfl.mul, **op.attributes)


def _levels(count: int, x: Value) -> Value:
    """The constant that is so many levels from zero, in the type of `x`."""
    assert isinstance(x.dtype, QuantizedType)
    return rounded(np.asarray(count * x.dtype.scale[0]), x.dtype)


def _zero(x: Value) -> Value:
    return _levels(0, x)


def _sum(out: Emitter, op: Op, operands: list[Value], dtype: QuantizedType, activation: str) -> None:
    gain = MOST_GAIN if dtype.bits == 8 else _MOST_INT16_SUM_GAIN
    dtype = no_finer_than(dtype, max(map(scale_of, operands)) / gain)
    definition = tfl.sub if op.definition in (tfl.sub, tfl.neg) else tfl.add
    out.like(op, operands, dtype, definition, fused_activation_function=activation, pot_scale_int16=dtype.bits != 16)


def _as_int32(x: Value) -> Value:
    """A cast takes no notice of scale and zero point."""
    return x if x.dtype is dtypes.int32 else tfl.cast(x, types=[x.type.with_dtype(dtypes.int32)])


def _from_zero(x: Value) -> Value:
    """Its levels, counted from its zero point."""
    assert isinstance(x.dtype, QuantizedType)
    if x.tensor is not None:
        return const(x.tensor.array() - x.dtype.zero_point[0], dtypes.int32)
    levels, zero_point = _as_int32(x), int(x.dtype.zero_point[0])
    return tfl.sub(levels, zero_point, types=[levels.type]) if zero_point else levels


def _divide(out: Emitter, op: Op, x: Value, y: Value, dtype: QuantizedType) -> None:
    """In int32, because the quantized DIV shifts by more than 31 bits, and so gives noise, for a quotient near zero."""
    factor = _DIVIDEND_FACTOR[dtype.bits]
    dividend, divisor = _from_zero(x), _from_zero(y)
    dividend = tfl.mul(dividend, factor, types=[dividend.type])
    # A divisor that has been rounded to zero would fail the whole run, so it moves a level toward the others.
    low, high = out.ranges.known(op.operands[1]) or (0, 0)
    is_zero = _as_int32(tfl.equal(divisor, 0, types=[divisor.type.with_dtype(dtypes.bool_)]))
    divisor = (tfl.add if high >= -low else tfl.sub)(divisor, is_zero, types=[divisor.type])
    wide = QuantizedType(dtypes.int32, scale_of(x) / scale_of(y) / factor)
    quotient = tfl.div(dividend, divisor, types=[op.result.type.with_dtype(wide)])
    narrow = no_finer_than(dtype, scale_of(quotient))
    quotient = tfl.quantize(quotient, types=[quotient.type.with_dtype(narrow)])
    if (activation := op["fused_activation_function"]) == "NONE":
        out.define(op.result, quotient)
    else:
        _sum(out, op, [quotient, _zero(quotient)], narrow, activation)


def _compare(out: Emitter, op: Op, bits: int) -> None:
    """On one scale the levels compare as their values do."""
    dtype = spanning(*hull(extent_of(out.ranges.type_of(x, bits)) for x in op.operands), bits)
    operands = [out.as_type(x, dtype) for x in op.operands]
    is_exact = bits == 8 and _COMPARED_EXACTLY[0] < dtype.scale[0] < _COMPARED_EXACTLY[1]
    out.like(op, operands if is_exact else [_as_int32(x) for x in operands])


def _cast(out: Emitter, op: Op, bits: int) -> None:
    """Small integers are their own levels."""
    x = out.plain(op.operands[0])
    is_byte = x.dtype.bits == 8
    low, high = out.ranges.known(op.result) or (-np.inf, np.inf)
    if x.dtype is dtypes.uint8 and bits == 8:
        wide = _as_int32(x)
        x, dtype = tfl.sub(wide, 128, types=[wide.type]), QuantizedType(dtypes.int8, 1.0, -128)
    else:
        is_small = x.dtype is dtypes.bool_ or x.dtype is dtypes.int8 or (low >= -1 and high <= 1)
        dtype = QuantizedType(dtypes.int8 if is_small and bits == 8 else dtypes.int16, 1.0)
        if not is_byte:  # a cast would wrap round
            limits = np.iinfo(dtype.numpy)
            x = x if x.dtype is dtypes.int64 else _as_int32(x)
            x = tfl.maximum(tfl.minimum(x, limits.max, types=[x.type]), limits.min, types=[x.type])
    levels = tfl.cast(x, types=[x.type.with_dtype(dtype)])
    out.define(op.result, levels if dtype.bits == bits else converted(levels, out.result_type(op.result, bits)))
