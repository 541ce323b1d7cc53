"""Layers, embedding tables and other ops with weights, in each precision."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from tflower.dialects import tfl
from tflower.ir import Array, ArrayTensor, Dim, Op, Tensor, Type, Value, const, dims, dtypes
from tflower.ir.dtypes import QuantizedType
from tflower.quantize import kernels, learned
from tflower.quantize.calibration import Statistics
from tflower.quantize.emitter import Emitter, constant, converted, no_finer_than, scale_of
from tflower.quantize.plan import Precision, is_lookup, weights_of
from tflower.quantize.weights import Narrow, WeightStore
from tflower.targets.tflite.fixes import READS_BIAS_LIKE_FILTER

_MOST_BIAS = {8: 2**30, 16: 2**38}  # in levels, by the activations' bits; the rest of the accumulator is for products


class Weighted:
    def __init__(self, store: WeightStore, statistics: Mapping[Value, Statistics], per_channel_dense: bool) -> None:
        # Those that the runtime takes only in a simpler form: with one scale, on a matrix, or widened whole.
        self.simplified: set[tuple[Op, Precision]] = set()
        self._store = store
        self._per_channel_dense = per_channel_dense
        self._statistics = statistics
        self._biases: dict[tuple[Op, Tensor], Array | None] = {}

    def narrow(self, op: Op, precision: Precision) -> Narrow:
        weights = weights_of(op)
        assert weights is not None
        if precision is Precision.HALF:
            return self._store.float16(weights)
        if precision is Precision.INT4:
            return self._store.int4(weights)
        return self._store.int8(weights, self._axis(op, precision))

    def _axis(self, op: Op, precision: Precision) -> int | None:
        """The one along which int8 weights have their scales."""
        if (op, precision) in self.simplified or (op.definition is tfl.fully_connected and not self._per_channel_dense):
            return None
        if op.definition in kernels.LAYERS:
            return kernels.LAYERS[op.definition][1]
        weights = weights_of(op)
        assert weights is not None
        is_by_column = op.definition in (tfl.batch_matmul, tfl.conv_3d)
        return 0 if is_lookup(op) else len(weights.shape) - 1 if is_by_column else None

    def emit(self, out: Emitter, op: Op, precision: Precision) -> None:
        if precision is Precision.INT16 and out.is_rough:
            self._imitate_int16(out, op)
        elif precision.bits:
            self._integer_layer(out, op, precision)
        else:
            self._with_float_activations(out, op, precision, {})

    def _imitate_int16(self, out: Emitter, op: Op) -> None:
        """The same roundings around float arithmetic, which is some forty times as fast as the int16 kernels."""
        x = kernels.layer_input(op)
        self._with_float_activations(out, op, Precision.INT16, {x: converted(out.integer(x, 16), dtypes.float32)})
        out.define(op.result, converted(out.native(op.result), out.result_type(op.result, 16)))

    def _with_float_activations(self, out: Emitter, op: Op, precision: Precision, given: dict[Value, Value]) -> None:
        narrow = self.narrow(op, precision)
        weights = constant(narrow.tensor, narrow.dtype)
        if op.definition is tfl.gather and not (precision is Precision.HALF and (op, precision) in self.simplified):
            _gather(out, op, weights)
            return
        is_dynamic = precision in (Precision.DYNAMIC, Precision.INT4)
        weights = weights if is_dynamic else converted(weights, dtypes.float32)
        given = given | {x: weights for x in op.operands if x.tensor is weights_of(op)}
        operands = [given[x] if x in given else out.plain(x) for x in op.operands]
        if kernels.is_layer(op) and (bias := self._bias(op, narrow)) is not None:
            is_half = precision is Precision.HALF and op.definition in READS_BIAS_LIKE_FILTER
            dtype = np.float16 if is_half and np.abs(bias).max() <= np.finfo(np.float16).max else np.float32
            operands[-1] = converted(const(bias.astype(dtype)), dtypes.float32)
        if is_dynamic and op.definition is tfl.fully_connected:
            out.like(op, operands, asymmetric_quantize_inputs=True)
        else:
            out.like(op, operands)

    def _integer_layer(self, out: Emitter, op: Op, precision: Precision) -> None:
        axis, bits = self._axis(op, precision), precision.bits
        x, dtype = out.integer(kernels.layer_input(op), bits), out.result_type(op.result, bits)
        weights, given = op.operands[1].tensor, op.operands[-1].tensor
        assert weights is not None
        # The bias must fit the accumulator, and the factor from that to the result must fit the kernels' multipliers.
        least = np.maximum(0 if given is None else np.abs(given.array()), dtype.scale) / scale_of(x) / _MOST_BIAS[bits]
        least = least.max(keepdims=True) if axis is None else least
        narrow = self._store.int8(weights, axis, least)
        assert isinstance(narrow.dtype, QuantizedType)
        steps = narrow.dtype.scale * np.float32(scale_of(x))
        bias = self._bias(op, narrow)
        storage = dtypes.int32 if bits == 8 else dtypes.int64
        levels = np.rint(np.zeros(weights.shape[axis or 0]) if bias is None else bias / steps).astype(storage.numpy)
        filters = constant(narrow.tensor, narrow.dtype)
        operands = [out.plain(op.operands[0]), filters, x] if op.definition is tfl.transpose_conv else [x, filters]
        operands.append(constant(ArrayTensor(levels), QuantizedType(storage, steps, axis=0)))
        dtype, sizes = no_finer_than(dtype, float(steps.max()) / kernels.MOST_GAIN), op.result.type.sizes
        if bits == 16 and (op, precision) in self.simplified and sizes is not None and len(sizes) != 2:
            matrix, attributes = Type(dtype, [_count(op.result), sizes[-1]]), op.attributes | {"keep_num_dims": False}
            _shape_rows(out, op, tfl.fully_connected(*operands, **attributes, types=[matrix]), x)
        else:
            out.like(op, operands, dtype)

    def _bias(self, op: Op, narrow: Narrow) -> Array | None:
        """The layer's bias, less the mean error that rounding its weights adds to each output channel."""
        key = (op, narrow.tensor)
        if key not in self._biases:
            given, drift = op.operands[-1].tensor, self._drift(op, narrow)
            bias = None if given is None else given.array().astype(np.float64).ravel()
            self._biases[key] = bias if drift is None else -drift if bias is None else bias - drift
        return self._biases[key]

    def _drift(self, op: Op, narrow: Narrow) -> Array | None:
        weights, found, dtype = op.operands[1].tensor, self._statistics.get(kernels.layer_input(op)), narrow.dtype
        assert weights is not None
        if found is None or not found.is_usable or not found.count or len(found.mean) != weights.shape[-1]:
            return None
        if not isinstance(dtype, QuantizedType) or op.definition is tfl.transpose_conv or learned.is_learned(weights):
            return None
        levels = narrow.tensor.array()
        if dtype.block_size:
            blocks = levels.reshape(*dtype.scale.shape, -1)
            mean = found.mean.astype(np.float32).reshape(blocks.shape[1:])
            rounded = (np.einsum("obi,bi->ob", blocks, mean) * dtype.scale).sum(1)
        else:
            rounded = kernels.response(op, levels, found.mean) * dtype.scale
        drift: Array = rounded - kernels.response(op, weights.array(), found.mean)
        return drift


def _gather(out: Emitter, op: Op, table: Value) -> None:
    """Only the rows that are taken become floats."""
    indices = out.plain(op.operands[1])
    if not is_lookup(op) or table.dtype is dtypes.float16:
        out.like(op, [table, indices], table.dtype)
        return
    if indices.dtype is not dtypes.int32:
        indices = tfl.cast(indices, types=[indices.type.with_dtype(dtypes.int32)])
    if indices.rank == 1:
        out.like(op, [indices, table], definition=tfl.embedding_lookup)
        return
    count = _count(op.result)
    flat = tfl.reshape(indices, [-1], types=[Type(dtypes.int32, [count])])
    rows = tfl.embedding_lookup(flat, table, types=[Type(dtypes.float32, [count, table.shape[1]])])
    _shape_rows(out, op, rows, indices)


def _count(value: Value) -> Dim:
    """Of its rows."""
    sizes = (value.type.sizes or ())[:-1]
    return dims.fresh() if -1 in sizes else math.prod(sizes)


def _shape_rows(out: Emitter, op: Op, rows: Value, source: Value) -> None:
    """Give `op`'s result as the rows of a matrix, in the leading dimensions of `source`."""
    sizes = op.result.type.sizes
    assert sizes is not None
    if sizes.count(-1) <= 1:
        shape = const(list(sizes))
    else:
        leading = tfl.shape(source, out_type=dtypes.int32, types=[Type(dtypes.int32, [source.rank])])
        if source.rank == len(sizes):
            leading = tfl.slice(leading, [0], [len(sizes) - 1], types=[Type(dtypes.int32, [len(sizes) - 1])])
        shape = tfl.concatenation([leading, [sizes[-1]]], axis=0, types=[Type(dtypes.int32, [len(sizes)])])
    out.like(op, [rows, shape], rows.dtype, tfl.reshape)
