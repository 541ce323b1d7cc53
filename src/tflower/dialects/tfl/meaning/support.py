"""What the bodies share: going between stored and real numbers, and fused activations."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tflower.dialects import tf, tfl
from tflower.dialects.tf.formulas import round_half_away
from tflower.errors import InvalidModel, Unsupported
from tflower.ir import Array, Block, Builder, DType, Op, OpDef, Type, Value, const, dtypes, primitive
from tflower.ir.definition import Callback, F, as_list
from tflower.ir.dtypes import QuantizedType
from tflower.ir.tensors import pending

ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "NONE": lambda x: x,
    "RELU": lambda x: tf.Relu(x),
    "RELU6": lambda x: tf.Relu6(x),
    "RELU_N1_TO_1": lambda x: tf.Minimum(tf.Maximum(x, -1), 1),
    "TANH": lambda x: tf.Tanh(x),
    "SIGN_BIT": lambda x: tf.cast(x < 0, x.dtype),
}


@primitive(dialect="tflower", evaluate=lambda x: x)
def Retag(x: Value, *, dtype: DType) -> Type:
    """The same integers, with or without the scale that says what they stand for."""
    return x.type.with_dtype(dtype)


def storage(dtype: DType) -> DType:
    held = dtype.storage if isinstance(dtype, QuantizedType) else dtype
    return dtypes.int8 if held is dtypes.int4 else held


def retagged(x: Value, dtype: DType) -> Value:
    return x if x.dtype == dtype else Retag(x, dtype=dtype)


def stored(x: Value) -> Value:
    return retagged(x, storage(x.dtype))


def _grid(dtype: QuantizedType, rank: int) -> tuple[Array, Array]:
    """The scale and zero point, shaped to broadcast."""
    shape = [-1, *[1] * (rank - 1 - (dtype.axis or 0))] if dtype.scale.size > 1 else []
    return dtype.scale.reshape(shape), dtype.zero_point.reshape(shape).astype(np.float32)


def real_values(dtype: DType, array: Array) -> Array:
    """What the elements of a quantized or float16 tensor stand for, as float32."""
    values = array.astype(np.float32)
    if not isinstance(dtype, QuantizedType):
        return values
    if dtype.block_size:
        return (values.reshape(-1, dtype.block_size) * dtype.scale.reshape(-1, 1)).reshape(array.shape)
    scale, zero_point = _grid(dtype, array.ndim)
    return np.asarray((values - zero_point) * scale)


def real(x: Value) -> Value:
    dtype = x.dtype
    if not isinstance(dtype, QuantizedType):
        return x
    if (tensor := x.tensor) is not None:
        return const(pending(dtypes.float32, tensor.shape, partial(real_values, dtype), [tensor], dtype))
    scale, zero_point = _grid(dtype, x.rank if dtype.scale.size > 1 else 0)
    return (tf.cast(stored(x), dtypes.float32) - zero_point) * scale


def rounded(x: Value, dtype: DType) -> Value:
    """The inverse of `real`."""
    if not isinstance(dtype, QuantizedType):
        return tf.cast(x, dtype)
    scale, zero_point = _grid(dtype, x.rank if dtype.scale.size > 1 else 0)
    levels = round_half_away(tf.cast(x, dtypes.float32) / scale) + zero_point
    lowest = 0 if dtype.storage.kind == "uint" else -(2 ** (dtype.bits - 1))
    highest = np.floor(np.nextafter(np.float32(lowest + 2**dtype.bits), np.float32(0)))
    return Retag(tf.cast(tf.Minimum(tf.Maximum(levels, float(lowest)), highest), storage(dtype)), dtype=dtype)


def is_given(x: Value) -> bool:
    return x.dtype is not dtypes.none


def real_operands(op: Op, operands: Sequence[Value]) -> list[Value]:
    kinds = op.definition.schema.kinds
    are_data = [op.definition.schema.variadic or kinds[at] == "Value" for at in range(len(operands))]
    return [real(x) if is_data else stored(x) for x, is_data in zip(operands, are_data, strict=True)]


class _Body(Callback):
    def __init__(self, function: Callable[..., Any], on_stored: bool, prepare: Callable[..., list[Value]]) -> None:
        super().__init__(function)
        self._on_stored = on_stored
        self._prepare = prepare

    def __call__(self, op: Op, operands: Sequence[Any], session: object = None) -> list[Value]:
        if not op.results:
            raise InvalidModel("it has no outputs")
        results = as_list(
            super().__call__(op, list(map(stored, operands)) if self._on_stored else self._prepare(op, operands))
        )
        if len(results) != len(op.results):
            raise InvalidModel(f"it has {len(op.results)} outputs, but gives {len(results)}")
        if not op.definition.schema.variadic or op.definition is tfl.concatenation:  # recurrent layers apply their own
            results = [ACTIVATIONS[op.attributes.get("fused_activation_function", "NONE")](x) for x in results]
        wanted = [value.dtype for value in op.results]
        if self._on_stored:
            return [retagged(tf.cast(x, storage(dtype)), dtype) for x, dtype in zip(results, wanted, strict=True)]
        return [rounded(x, dtype) for x, dtype in zip(results, wanted, strict=True)]


def means(
    *definitions: OpDef[Any], on_stored: bool = False, prepare: Callable[..., list[Value]] = real_operands
) -> Callable[[F], F]:
    """Decorate a body for real numbers, or with `on_stored` for the integers as they are. The activation is added."""

    def add(function: F) -> F:
        for definition in definitions:
            definition.body = _Body(function, on_stored, prepare)
        return function

    return add


def infer_shapes(op: Op) -> None:
    """Give the results the shapes that follow from the operands, as the runtime does. Those in a file may be stale."""
    if op.definition.body is None:
        return
    trace = Block()
    try:
        with Builder(trace, location=op.location):
            traced = op.definition.body(op, op.operands)
    except Unsupported:
        return
    finally:
        trace.clear()
    for result, value in zip(op.results, traced, strict=True):
        result.type = Type(result.dtype, value.type.shape)
        if result.dtype.is_integer:
            result.constant, result.symbols = value.constant, value.symbols
