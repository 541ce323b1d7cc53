"""What LiteRT's integer kernels can do, and which of them XNNPACK has."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tflower.dialects import tfl
from tflower.ir import Array, Op, OpDef, Value, dtypes

MOST_GAIN = 127.0  # how much finer the scale of a result may be than that of its operand, or of a product of two
_TYPICAL_SIZE = 64  # of a dynamic dimension that is not the batch
_LANES = 16  # the channels that a layer computes at once

# By layer: the operand that is its input, and the axis of its weights (operand 1) that holds the output channels.
LAYERS: dict[OpDef[Any], tuple[int, int]] = {
    tfl.conv_2d: (0, 0), tfl.depthwise_conv_2d: (0, 3), tfl.fully_connected: (0, 0), tfl.transpose_conv: (2, 0),
}  # fmt: skip

# These pass on, or only look at, elements of one operand. So they lose nothing, and run in whatever type that has.
MOVES: dict[OpDef[Any], int] = {
    **dict.fromkeys([
        tfl.reshape, tfl.squeeze, tfl.expand_dims, tfl.transpose, tfl.slice, tfl.strided_slice, tfl.split_v,
        tfl.unpack, tfl.gather, tfl.gather_nd, tfl.tile, tfl.reverse_v2, tfl.pad, tfl.mirror_pad, tfl.broadcast_to,
        tfl.depth_to_space, tfl.space_to_depth, tfl.space_to_batch_nd, tfl.batch_to_space_nd, tfl.max_pool_2d,
        tfl.resize_nearest_neighbor, tfl.reduce_max, tfl.reduce_min, tfl.topk_v2, tfl.arg_max, tfl.arg_min, tfl.shape,
    ], 0),
    tfl.split: 1,
    tfl.fill: 1,
}  # fmt: skip

# All of their float operands must have the scale of their result.
SAME_SCALE = frozenset([
    tfl.concatenation, tfl.pack, tfl.padv2, tfl.maximum, tfl.minimum, tfl.select, tfl.select_v2,
    tfl.dynamic_update_slice, tfl.one_hot,
])  # fmt: skip
AVERAGES = frozenset([tfl.average_pool_2d, tfl.resize_bilinear])  # their result has the scale of their input

# The scale and zero point that an int8 result must have. An int16 one runs from -1 to 1.
FIXED_SCALE: dict[OpDef[Any], tuple[float, int]] = {
    tfl.logistic: (1 / 256, -128), tfl.softmax: (1 / 256, -128), tfl.tanh: (1 / 128, 0),
    tfl.l2_normalization: (1 / 128, 0), tfl.log_softmax: (1 / 16, 127),
}  # fmt: skip
COMPARISONS = frozenset([tfl.equal, tfl.not_equal, tfl.less, tfl.less_equal, tfl.greater, tfl.greater_equal])
CARRIERS = frozenset([tfl.while_, tfl.if_, tfl.read_variable, tfl.assign_variable])

ON_XNNPACK = frozenset([
    *tfl.CLAMPS, tfl.add, tfl.sub, tfl.mul, tfl.mean, tfl.sum, tfl.logistic, tfl.tanh, tfl.leaky_relu, tfl.elu,
    tfl.concatenation, tfl.resize_bilinear,
])  # fmt: skip
# XNNPACK has these in float only. They are so light that the layers on either side still gain from being integer.
BRIDGES = frozenset([
    tfl.average_pool_2d, tfl.hard_swish, tfl.prelu, tfl.maximum, tfl.minimum, tfl.abs, tfl.neg, tfl.relu_0_to_1,
    tfl.pack, tfl.padv2, tfl.fake_quant, tfl.cast,
])  # fmt: skip

_INT8 = frozenset([
    *LAYERS, *MOVES, *SAME_SCALE, *AVERAGES, *FIXED_SCALE, *COMPARISONS, *CARRIERS, *ON_XNNPACK, *BRIDGES,
    tfl.batch_matmul, tfl.gelu, tfl.exp, tfl.log, tfl.sqrt, tfl.rsqrt, tfl.square, tfl.squared_difference, tfl.div,
    tfl.zeros_like,
])  # fmt: skip
_INT16 = _INT8 - {
    tfl.depth_to_space, tfl.space_to_depth, tfl.arg_max, tfl.arg_min, tfl.l2_normalization, tfl.log_softmax, tfl.elu,
    tfl.hard_swish, tfl.prelu, tfl.squared_difference, tfl.tile, tfl.unpack, tfl.one_hot,
}  # fmt: skip


def is_float(value: Value) -> bool:
    return value.type.dtype is dtypes.float32


def activations(values: list[Value]) -> list[Value]:
    """The floats that are computed when the model runs."""
    return [value for value in values if is_float(value) and value.tensor is None]


def is_layer(op: Op) -> bool:
    """A convolution or dense layer whose weights and bias are constant."""
    if op.definition not in LAYERS or not is_float(op.result):
        return False
    weights, bias = op.operands[1].tensor, op.operands[-1]
    return weights is not None and weights.size > 0 and (bias.tensor is not None or bias.definition is tfl.no_value)


def layer_input(op: Op) -> Value:
    return op.operands[LAYERS[op.definition][0]]


def response(op: Op, filters: Array, channels: Array) -> Array:
    """What a layer with these filters makes of an input that is the same at every position."""
    last = filters.ndim - 1
    kept = [LAYERS[op.definition][1]]
    summed: Array = np.einsum(filters, list(range(filters.ndim)), channels.astype(np.float32), [last], kept)
    return summed


def moved(op: Op) -> Value | None:
    """The operand whose elements `op` passes on, if that is all it does."""
    return op.operands[MOVES[op.definition]] if op.definition in MOVES else None


def has_integer_kernel(op: Op, bits: int) -> bool:
    definition = op.definition
    if definition in LAYERS and not is_layer(op):
        return False
    if definition is tfl.cast:
        return is_float(op.result) and op.operands[0].dtype.kind in ("int", "uint", "bool")
    if definition is tfl.prelu:
        return bits == 8 and op.operands[1].tensor is not None
    return definition in (_INT8 if bits == 8 else _INT16)


def variable_of(op: Op) -> str | None:
    """The name of the variable that it reads or assigns. Those that a region is handed all count as one."""
    if op.definition not in (tfl.read_variable, tfl.assign_variable):
        return None
    handle = op.operands[0].op
    return str(handle["shared_name"]) if handle is not None and handle.definition is tfl.var_handle else ""


def is_global_pool(op: Op) -> bool:
    if op.definition is not tfl.average_pool_2d or op["fused_activation_function"] != "NONE":
        return False
    window = op["filter_height"], op["filter_width"]
    return op["padding"] == "VALID" and (op.operands[0].type.shape or ())[1:3] == window


def elements(value: Value) -> int:
    """Roughly how many it has: a dynamic batch counts as 1, and any other dynamic dimension as a typical size."""
    sizes = value.type.sizes or ()
    return math.prod(size if size >= 0 else _TYPICAL_SIZE if axis else 1 for axis, size in enumerate(sizes))


def multiplications(op: Op) -> int:
    """Roughly the work of one run. Layers compute whole vectors of channels, and other ops wait on memory."""
    results = sum(map(elements, op.results)) if op.operands else 0
    if not is_layer(op):
        return results * _LANES
    weights = op.operands[1]
    channels = (weights.type.sizes or ())[LAYERS[op.definition][1]]
    return results * (elements(weights) // channels) * max(channels, _LANES) // channels


def work_of(root: Op) -> int:
    return sum(map(multiplications, root.walk()))
