"""Normalisation, which Keras computes in at least 32 bits, and the fixed scalings of preprocessing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflower.dialects import tf
from tflower.dialects.tf.extents import product, sizes
from tflower.dialects.tf.operands import axis_index, static
from tflower.errors import Unsupported
from tflower.ir import Value, const
from tflower.readers.keras.config import flatten, require
from tflower.readers.keras.formulas import EPSILON, unit_length, variance_of, widened
from tflower.readers.keras.layer import Layer
from tflower.readers.keras.registry import built_in


def axes_of(x: Value, axis: Any) -> tuple[int, ...]:
    return tuple(sorted(axis_index(each, x.rank) for each in flatten(axis)))


def spread(weight: Value, x: Value, axes: Sequence[int]) -> Value:
    """A weight with the sizes of some axes of `x`, shaped to broadcast against it."""
    if weight.rank != len(axes) or not axes or axes[0] == x.rank - len(axes):
        return weight
    lengths = dict(zip(axes, sizes(weight), strict=True))
    return tf.Reshape(weight, [lengths.get(axis, 1) for axis in range(axes[0], x.rank)])


def unit_mean_square(x: Value, axes: Sequence[int], epsilon: float) -> Value:
    return x * tf.Rsqrt(tf.Mean(tf.Square(x), axes, keep_dims=True) + epsilon)


def _affine(layer: Layer, y: Value, axes: Sequence[int], scale: bool, center: bool) -> Value:
    shape = [y.shape[axis] for axis in axes]
    y = y * spread(layer.weight("gamma", shape, dtype=y.dtype), y, axes) if scale else y
    y = y + spread(layer.weight("beta", shape, dtype=y.dtype), y, axes) if center else y
    return tf.cast(y, layer.float_dtype)


@built_in(
    "BatchNormalization", "BatchNormalizationV1", "BatchNormalizationV2", "SyncBatchNormalization", keeps_mask=True
)
def batch_normalization(
    layer: Layer, x: Value, *, axis: Any = -1, epsilon: float = 1e-3, center: bool = True, scale: bool = True,
    momentum: float = 0.99, synchronized: bool = False, fused: Any = None, renorm: bool = False,
    renorm_clipping: Any = None, renorm_momentum: float = 0.99, virtual_batch_size: int | None = None,
) -> Value:  # fmt: skip
    require(virtual_batch_size=(virtual_batch_size, None))
    x, axes = widened(x), axes_of(x, axis)
    shape = [x.shape[axes[0]]] if len(axes) == 1 else [n if a in axes else 1 for a, n in enumerate(x.shape)]

    def weight(name: str, trainable: bool = True) -> Value:
        return layer.weight(name, shape, trainable=trainable, dtype=x.dtype)

    gamma, beta = weight("gamma") if scale else None, weight("beta") if center else None
    mean, variance = weight("moving_mean", False), weight("moving_variance", False)
    for name in ("moving_stddev", "renorm_mean", "renorm_stddev") if renorm else ():
        weight(name, False)
    if layer.trainable and layer.is_training:
        if renorm or layer.mask is not None:
            raise Unsupported("the model calls it with training=True, together with a mask or renorm")
        x = tf.Standardize(x, axes=tuple(a for a in range(x.rank) if a not in axes), epsilon=epsilon)
        mean, variance, epsilon = tf.ZerosLike(mean), tf.OnesLike(variance), 0
    factor = tf.Rsqrt(variance + epsilon) if gamma is None else gamma * tf.Rsqrt(variance + epsilon)
    shift = -(mean * factor) if beta is None else beta - mean * factor
    return tf.cast(x * spread(factor, x, axes) + spread(shift, x, axes), layer.float_dtype)


@built_in("LayerNormalization", keeps_mask=True, autocast=False)
def layer_normalization(
    layer: Layer, x: Value, *, axis: Any, epsilon: float, center: bool, scale: bool, rms_scaling: bool = False
) -> Value:
    """No option has a default, because an .h5 file does not tell this class from the many of its name."""
    x, axes = widened(x), axes_of(x, axis)
    if rms_scaling:  # despite its name it divides by the standard deviation
        return _affine(layer, x * tf.Rsqrt(variance_of(x, axes) + epsilon), axes, True, False)
    return _affine(layer, tf.Standardize(x, axes=axes, epsilon=epsilon), axes, scale, center)


@built_in("RMSNormalization")
def rms_normalization(layer: Layer, x: Value, *, axis: Any, epsilon: float) -> Value:
    x, axes = widened(x), axes_of(x, axis)
    scale = layer.weight("scale", [x.shape[axis] for axis in axes], dtype=x.dtype)
    return tf.cast(unit_mean_square(x, axes, epsilon) * scale, layer.float_dtype)


@built_in("GroupNormalization", keeps_mask=True, autocast=False)
def group_normalization(
    layer: Layer, x: Value, *, groups: int, axis: int, epsilon: float, center: bool, scale: bool
) -> Value:
    if layer.generation == 2 and layer.mask is not None:
        raise Unsupported("its statistics are masked")
    x, shape, axis = widened(x), sizes(x), axis_index(axis, x.rank)
    channels = static(x.shape[axis], "channel count")
    groups = channels if groups == -1 else groups
    before, after = ([product(part)] if part else [] for part in (shape[1:axis], shape[axis + 1 :]))
    grouped = tf.Reshape(x, [shape[0], *before, groups, channels // groups, *after])
    axes = tuple(each for each in range(1, grouped.rank) if each != 1 + len(before))
    return _affine(layer, tf.Reshape(tf.Standardize(grouped, axes=axes, epsilon=epsilon), shape), [axis], scale, center)


@built_in("UnitNormalization", keeps_mask=True)
def unit_normalization(layer: Layer, x: Value, *, axis: Any = -1) -> Value:
    y = unit_length(widened(x), axes_of(x, axis), 1e-12 if layer.generation == 2 else 1e-24)
    return tf.cast(y, layer.float_dtype)


@built_in("Normalization")
def normalization(
    layer: Layer, x: Value, *, axis: Any = -1, mean: Any = None, variance: Any = None, invert: bool = False
) -> Value:
    x, axes = tf.cast(x, layer.float_dtype), axes_of(x, [] if axis is None else axis)
    if mean is None:
        shape = [x.shape[axis] for axis in axes]
        center, spreads = (layer.weight(name, shape, trainable=False) for name in ("mean", "variance"))
        layer.unused_weight("count")
    else:
        center, spreads = (const(np.asarray(given), x.dtype) for given in (mean, variance))
    center, spreads = (spread(each, x, axes[len(axes) - each.rank :]) for each in (center, spreads))
    deviation = tf.Maximum(tf.Sqrt(spreads), EPSILON)
    y = center + x * deviation if invert else (x - center) / deviation
    return layer.masked(y, layer.mask if layer.generation == 3 else None)


@built_in("Rescaling")
def rescaling(layer: Layer, x: Value, *, scale: Any, offset: Any = 0.0) -> Value:
    y = tf.cast(x, layer.float_dtype) * scale + offset
    return layer.masked(y, layer.mask if layer.generation == 3 else None)
