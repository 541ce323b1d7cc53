"""The scale and zero point of each activation, from what was learned or from its statistics."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np

from tflower.dialects import tfl
from tflower.ir import Array, Module, Op, Value, dtypes
from tflower.ir.dtypes import QuantizedType
from tflower.quantize import kernels, learned
from tflower.quantize.calibration import Statistics

Extent = tuple[float, float]

_ACTIVATED = {"RELU": (0.0, math.inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0)}
# Past these, the op's result no longer changes by as much as int16 can tell.
_SATURATES: dict[object, Extent] = {
    tfl.logistic: (-11.0, 11.0), tfl.tanh: (-5.5, 5.5), tfl.hard_swish: (-3.0, math.inf), tfl.gelu: (-5.0, math.inf),
    tfl.elu: (-11.0, math.inf), tfl.relu_0_to_1: (0.0, 1.0),
    **{definition: _ACTIVATED[name] for definition, name in tfl.CLAMPS.items()},
}  # fmt: skip
_WITHIN_INPUT = frozenset([*kernels.AVERAGES, *tfl.CLAMPS, tfl.mean, tfl.leaky_relu])
SOFTMAX_DEPTH = 12.0  # a logit this far below the greatest gets no probability to speak of
FARTHEST = 32  # ops to look ahead from a value, which keeps a long chain of them from taking quadratic time
_UNBOUNDED = (-math.inf, math.inf)
_FEWEST_TO_FIT = 4  # samples, to tell how their peaks are spread
_SHOWN = 0.8  # of a range, which the kept samples must span for clipping to be judged on them
_NO_WIDTH = 1e-20  # a narrower range is taken for zeros, so that products of scales stay inside float32
_MOST_ROOM, _MOST_CLIPPED = 1.5, 0.5  # a bound, as a share of the greatest value that the samples gave


def spanning(low: float, high: float, bits: int, is_symmetric: bool = False) -> QuantizedType:
    """The finest type that holds both, and zero exactly. LiteRT's int16 is always symmetric."""
    low, high = min(low, 0.0), max(high, 0.0)
    if high - low < _NO_WIDTH:
        high = 1.0
    if bits == 16:
        return QuantizedType(dtypes.int16, max(high, -low) / 32767)
    if is_symmetric:
        return QuantizedType(dtypes.int8, max(high, -low) / 127)
    below = min(max(round(255 * -low / (high - low)), low < 0), 255 - (high > 0))
    return QuantizedType(dtypes.int8, max(-low / max(below, 1), high / max(255 - below, 1)), below - 128)


def extent_of(dtype: QuantizedType) -> Extent:
    limits, scale, zero_point = np.iinfo(dtype.numpy), float(dtype.scale[0]), int(dtype.zero_point[0])
    return (limits.min - zero_point) * scale, (limits.max - zero_point) * scale


def hull(extents: Iterable[Extent]) -> Extent:
    lows, highs = zip(*extents, strict=True)
    return min(lows), max(highs)


def fixed_type(op: Op, bits: int) -> QuantizedType:
    if bits == 16:
        return QuantizedType(dtypes.int16, 1 / 32768)
    return QuantizedType(dtypes.int8, *kernels.FIXED_SCALE[op.definition])


def sole_reader(value: Value) -> tuple[Value, Op | None]:
    """Follow a value while it is only rearranged. Returns where that ends, and the one op that takes it, if one."""
    for _ in range(FARTHEST):
        if not value.has_one_user:
            break
        user = next(iter(value.uses))
        is_clamped = user.attributes.get("fused_activation_function", "NONE") != "NONE"
        if kernels.moved(user) is not value or len(user.results) > 1 or not kernels.is_float(user.result) or is_clamped:
            return value, user
        value = user.result
    return value, None


class Ranges:
    """With `clips`, large tensors give up their rare peaks. Those may matter, so the result must be measured."""

    def __init__(self, module: Module, statistics: Mapping[Value, Statistics], clips: bool = False) -> None:
        self.statistics = statistics
        self._clips = clips
        self.exact: dict[Value, QuantizedType] = {}  # the int8 types that are not ours to choose
        self.variable_users: dict[str, list[Op]] = {}
        self.held: dict[Op, Value] = {}  # for each of those, the one value that stands for its variable
        self._implied: dict[Value, Extent] = {}
        self._shared: dict[Value, list[Value]] = {}
        self._types: dict[tuple[Value, int, bool], QuantizedType] = {}
        variables: dict[str, list[Value]] = {}
        ops = module.walk()
        for op in ops:
            if op.definition is tfl.fake_quant and op["num_bits"] == 8:
                self._learn(op)
            elif op.definition is tfl.while_:
                test, body = op.regions
                for group in zip(op.operands, test.arguments, body.arguments, body.results, op.results, strict=True):
                    self._share(list(group))
            elif (name := kernels.variable_of(op)) is not None:
                held = op.result if op.definition is tfl.read_variable else op.operands[1]
                if kernels.is_float(held):
                    variables.setdefault(name, []).append(held)
                    self.variable_users.setdefault(name, []).append(op)
        if "" in variables:  # which may be any of the others
            variables = {"": [value for values in variables.values() for value in values]}
            self.variable_users = {"": [op for users in self.variable_users.values() for op in users]}
        for name, values in variables.items():
            self._share(values)
            self.held |= dict.fromkeys(self.variable_users[name], min(values, key=lambda x: x.tensor is not None))
        if self.exact:
            for op in ops:
                self._imply(op)

    def _learn(self, marker: Op) -> None:
        value = marker.operands[0]
        self.exact[marker.result] = dtype = learned.marked_type(marker)
        while value.has_one_user and value.tensor is None and value not in self.exact:
            self.exact[value] = dtype
            if value.definition in kernels.SAME_SCALE:
                self._implied |= {part: extent_of(dtype) for part in kernels.activations(value.operands)}
            if value.op is None or len(value.op.results) > 1 or (source := kernels.moved(value.op)) is None:
                break
            value = source

    def _imply(self, op: Op) -> None:
        """Training leaves out the ranges that follow from others."""
        extent = None
        if op.definition in kernels.FIXED_SCALE:
            extent = extent_of(fixed_type(op, 8))
        elif op.definition in (*kernels.MOVES, *kernels.SAME_SCALE, *_WITHIN_INPUT):
            inputs = [self.known(value) for value in op.operands if kernels.is_float(value)]
            if inputs and None not in inputs:
                extent = hull(filter(None, inputs))
        if extent is not None:
            self._implied |= {result: extent for result in op.results if result not in self._implied}

    def _share(self, values: list[Value]) -> None:
        if values and kernels.is_float(values[0]):
            group = list(dict.fromkeys(member for value in values for member in self._shared.get(value, [value])))
            self._shared |= {value: group for value in group if value.tensor is None}

    def has(self, value: Value) -> bool:
        return any(self.known(member) is not None for member in self._shared.get(value, [value]))

    def type_of(self, value: Value, bits: int, is_symmetric: bool = False) -> QuantizedType:
        if value in self.exact and bits == 8 and not is_symmetric and value not in self._shared:
            return self.exact[value]
        key = (value, bits, is_symmetric)
        if key not in self._types:
            self._types[key] = spanning(*self._extent(value, bits), bits, is_symmetric)
        return self._types[key]

    def is_shared(self, value: Value) -> bool:
        return value in self._shared

    def known(self, value: Value) -> Extent | None:
        """The least and greatest that it was trained for, holds, or was seen to hold."""
        if value in self.exact:
            return extent_of(self.exact[value])
        if value.tensor is not None:
            array = value.tensor.array()
            finite = array[np.isfinite(array)]
            return float(finite.min(initial=0)), float(finite.max(initial=0))
        found = self.statistics.get(value)
        if found is not None and found.is_usable:
            return found.extent
        return self._implied.get(value)

    def _extent(self, value: Value, bits: int) -> Extent:
        low, high = hull(filter(None, map(self.known, self._shared.get(value, [value]))))
        found = self.statistics.get(value)
        if value in self._shared or value in self.exact or found is None or not found.is_usable:
            return low, high
        end, _ = sole_reader(value)
        floor, ceiling = self._needed(value, end)
        if end in self.statistics and self.statistics[end].is_usable:  # what a pool or slice drops does not count
            found = self.statistics[end]
            low, high = found.extent
        low, high = min(max(low, floor), 0), max(min(high, ceiling), 0)
        if len(found.extremes) >= _FEWEST_TO_FIT:
            extremes, elements = np.array(found.extremes), max(kernels.elements(end), 1)
            is_shown = extremes[:, 1].max() - extremes[:, 0].min() > _SHOWN * (high - low)
            clips = self._clips and is_shown and value.op is not None and bits == 8
            slope = 2 * (high - low) / 12 / 4**bits * elements  # of a sample's squared rounding error, by the range
            low = max(-_best_bound(-extremes[:, 0].min(1), -low, slope, clips), floor)
            high = min(_best_bound(extremes[:, 1].max(1), high, slope, clips), ceiling)
        return low, high

    def _told_apart(self, x: Value, user: Op) -> Extent:
        found = self.statistics.get(x)
        others = [other for other in user.operands if other is not x]
        if user.definition is tfl.softmax and found and found.extremes and len(found.low) > 1 and user["beta"] > 0:
            least_peak = min(float(low.max()) for low, _ in found.extremes)
            return min(least_peak, 0) - SOFTMAX_DEPTH / user["beta"], math.inf
        if user.definition is tfl.mul and others and others[0].definition is tfl.logistic and x in others[0].operands:
            return _SATURATES[tfl.logistic][0], math.inf
        if user.definition is tfl.add and others and user["fused_activation_function"] in ("RELU", "RELU6"):
            other = self.known(others[0])  # a term that the other cannot make up for gives zero
            return _UNBOUNDED if other is None else (-max(other[1], 0) * _MOST_ROOM, math.inf)
        return _SATURATES.get(user.definition, _UNBOUNDED)

    def _needed(self, value: Value, end: Value) -> Extent:
        """The values that can occur, and that the users of `end`, which they become, can tell apart."""
        floor, ceiling = hull([self._told_apart(end, user) for user in end.uses] or [_UNBOUNDED])
        if value.op is not None:
            name = tfl.CLAMPS.get(value.op.definition, value.op.attributes.get("fused_activation_function", ""))
            least, most = _ACTIVATED.get(name, _UNBOUNDED)
            floor, ceiling = max(floor, least), min(ceiling, most)
        return floor, ceiling


def _best_bound(peaks: Array, greatest: float, slope: float, clips: bool) -> float:
    """Where one more step of range adds as much rounding error as it saves clipping error, on inputs yet unseen.

    The samples' peaks are taken to follow a Gumbel distribution, as maxima do. So a large tensor gives up its rare
    peaks, and a small one, of which the samples show little, gets room to spare.
    """
    spread = float(peaks.std()) * math.sqrt(6) / math.pi
    if greatest <= 0 or spread <= 0 or slope <= 0:
        return greatest
    bound = float(peaks.mean()) + spread * (math.log(2 * spread / slope) - np.euler_gamma)
    is_limit = np.count_nonzero(peaks >= greatest * 0.999) > 1
    return min(max(bound, greatest * (_MOST_CLIPPED if clips else 1)), greatest * (1 if is_limit else _MOST_ROOM))


def grid_type(arrays: list[Array]) -> QuantizedType | None:
    """The int8 type that holds an input exactly, if its samples are 8-bit data such as pixels."""
    some = [array.ravel()[:: array.size // 4096 | 1] for array in arrays]  # an odd step meets all of 2 or 4 channels
    levels = np.unique(np.concatenate(some)).astype(float)
    if not 64 <= len(levels) <= 256:  # fewer may lie on a grid by chance
        return None
    low, high = min(0, *(array.min(initial=0) for array in arrays)), max(array.max(initial=0) for array in arrays)
    step = (levels[-1] - levels[0]) / round((levels[-1] - levels[0]) / np.diff(levels).min())
    if np.abs(levels / step - np.rint(levels / step)).max() > 0.01 or (high - low) / step > 255.5:
        return None
    spare = (255 - round((high - low) / step)) // 2 if low < 0 else 0
    return QuantizedType(dtypes.int8, step, round(-low / step) + spare - 128)
