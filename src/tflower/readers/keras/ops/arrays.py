"""NumPy's ways with dtypes, axes and subscripts, which `keras.ops` and TensorFlow's Python functions share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from tflower.dialects import tf
from tflower.dialects.tf.extents import i32, iota, sizes
from tflower.dialects.tf.operands import axis_index, static
from tflower.dialects.tf.shorthands import flat
from tflower.errors import Unsupported
from tflower.ir import Value, as_value, dtypes
from tflower.readers.keras.config import choice, dtype_named, few, flatten
from tflower.readers.keras.formulas import floating, lag, promoted, repeat, variance_of


def typed(x: Any, dtype: Any) -> Value:
    return as_value(x) if dtype is None else tf.cast(as_value(x), dtype_named(dtype))


def summable(x: Any) -> Value:
    """Booleans and narrow integers are added up in 32 bits."""
    value = as_value(x)
    if value.dtype.is_float or value.dtype.bits >= 32:
        return value
    return tf.cast(value, dtypes.uint32 if value.dtype.kind == "uint" else dtypes.int32)


def truth(x: Any) -> Value:
    return tf.cast(as_value(x), dtypes.bool_)


def indices(numbers: Any) -> Any:
    """A shape or the like, in which numbers and scalar values of any integer dtype may be mixed."""
    if isinstance(numbers, list | tuple):
        return [indices(each) for each in numbers]
    return i32(numbers) if isinstance(numbers, Value) else numbers


def axes_or_all(x: Value, axis: Any) -> Any:
    return list(range(x.rank)) if axis is None else indices(axis)


def reduction(op: Callable[..., Value], prepare: Callable[[Any], Value] = as_value) -> Callable[..., Value]:
    def reduced(x: Any, axis: Any = None, keepdims: bool | None = False) -> Value:
        value = prepare(x)
        return op(value, axes_or_all(value, axis), keep_dims=bool(keepdims))

    return reduced


def _logsumexp(x: Value, axes: Any, keep_dims: bool) -> Value:
    largest = tf.Max(x, axes, keep_dims=True)
    shift = tf.SelectV2(tf.IsFinite(largest), largest, 0)
    total = tf.Log(tf.Sum(tf.Exp(x - shift), axes, keep_dims=keep_dims))
    return total + tf.Reshape(shift, sizes(total))


logsumexp = reduction(_logsumexp, floating)
variance = reduction(variance_of, floating)
deviation = reduction(lambda x, axes, keep_dims: tf.Sqrt(variance_of(x, axes, keep_dims)), floating)


def moments(x: Value, axes: Any, keepdims: bool = False, synchronized: bool = False) -> list[Value]:
    return [reduction(tf.Mean)(x, axes, keepdims), variance(x, axes, keepdims)]


def norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool | None = False) -> Value:
    x = floating(x)
    axes, keep = flatten(axes_or_all(x, axis)), bool(keepdims)
    if ord in (None, "fro", "euclidean") or (ord == 2 and len(axes) == 1):
        return tf.Sqrt(tf.Sum(tf.Square(x), axes, keep_dims=keep))
    if len(axes) > 1:
        raise Unsupported(f"the matrix norm of order {ord!r} is not supported")
    if ord in (np.inf, -np.inf):
        return (tf.Max if ord > 0 else tf.Min)(abs(x), axes, keep_dims=keep)
    if ord == 0:
        return tf.Sum(tf.cast(tf.NotEqual(x, 0), x.dtype), axes, keep_dims=keep)
    if ord == 1:
        return tf.Sum(abs(x), axes, keep_dims=keep)
    return tf.Pow(tf.Sum(abs(x) ** ord, axes, keep_dims=keep), 1 / ord)


def subscript(x: Any, key: Any) -> Value:
    value, items = as_value(x), list(key) if isinstance(key, list | tuple) else [key]
    items = [slice(i["start"], i["stop"], i["step"]) if isinstance(i, dict) else i for i in items]
    if any(isinstance(i, list | np.ndarray) or (isinstance(i, Value) and i.rank) for i in items):
        raise Unsupported("it indexes with an array", "Use take or gather.")
    return value[tuple(indices(item) for item in items)]


def transpose(x: Value, axes: Any = None) -> Value:
    return tf.Transpose(x, list(range(x.rank))[::-1] if axes is None else [axis_index(a, x.rank) for a in axes])


def move_axes(x: Value, source: Any, destination: Any) -> Value:
    moved = {
        axis_index(d, x.rank): axis_index(s, x.rank) for s, d in zip(flatten(source), flatten(destination), strict=True)
    }
    rest = (axis for axis in range(x.rank) if axis not in moved.values())
    return transpose(x, [moved[axis] if axis in moved else next(rest) for axis in range(x.rank)])


def swap_axes(x: Value, axis1: int, axis2: int) -> Value:
    order = list(range(x.rank))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(x, order)


def expand_dims(x: Any, axis: Any) -> Value:
    value, axes = as_value(x), flatten(axis)
    for each in sorted(axis_index(each, value.rank + len(axes)) for each in axes):
        value = tf.ExpandDims(value, each)
    return value


def squeeze(x: Value, axis: Any = None) -> Value:
    return tf.Squeeze(x, squeeze_dims=[] if axis is None else flatten(axis))


def unstack(x: Value, num: int | None = None, axis: int = 0) -> Sequence[Value]:
    return tf.Unpack(x, num=few(num or static(x.shape[axis], "length")), axis=axis_index(axis, x.rank))


def repeat_elements(x: Value, repeats: Any, axis: int | None = None) -> Value:
    x, axis = (flat(x), 0) if axis is None else (x, axis_index(axis, x.rank))
    counts = flatten(repeats.tolist() if isinstance(repeats, np.ndarray) else indices(repeats))
    if len(counts) == 1:
        return repeat(x, counts[0], axis)
    ends = np.cumsum(counts, dtype=np.int32)
    return tf.GatherV2(x, tf.UpperBound(ends[None], tf.ExpandDims(iota(int(ends[-1])), 0))[0], axis)


def pad(x: Value, amounts: Any, mode: str = "constant", value: Any = None) -> Value:
    if mode.lower() == "constant":
        return tf.PadV2(x, indices(amounts), tf.cast(value, x.dtype) if isinstance(value, Value) else value or 0)
    mirror = choice("mode", mode.lower(), {"reflect": "REFLECT", "symmetric": "SYMMETRIC"})
    return tf.MirrorPad(x, indices(amounts), mode=mirror)


def band(x: Value, below: int | None, above: int | None) -> Value:
    """Keep the diagonals from `below` under the main one to `above` over it."""
    lags = lag(*sizes(x)[-2:])
    for kept in ([lags <= below] if below is not None else []) + ([lags >= -above] if above is not None else []):
        x = tf.SelectV2(kept, x, 0)
    return x


def einsum(equation: str, *operands: Any) -> Value:
    values, (given, arrow, result) = promoted(*operands), equation.replace(" ", "").partition("->")
    terms = given.split(",")
    if not arrow:
        result = "..." * ("..." in given) + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    while len(values) > 2:
        needed, joined = "".join(terms[2:]) + result, terms[0] + terms[1]
        partial = "..." * ("..." in joined) + "".join(c for c in dict.fromkeys(joined) if c.isalpha() and c in needed)
        values[:2], terms[:2] = [tf.Einsum(values[:2], equation=f"{terms[0]},{terms[1]}->{partial}")], [partial]
    return tf.Einsum(values, equation=f"{','.join(terms)}->{result}")


def tensordot(x1: Any, x2: Any, axes: Any = 2) -> Value:
    x, y = promoted(x1, x2)
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(flatten, axes)
    first, second = list(ascii_lowercase[: x.rank]), list(ascii_uppercase[: y.rank])
    for a, b in zip(left, right, strict=True):
        second[b] = first[a]
    kept = [label for label in first + second if (label in first) != (label in second)]
    return einsum(f"{''.join(first)},{''.join(second)}->{''.join(kept)}", x, y)


def argsort(x: Value, axis: int | None = -1, descending: bool = False, keys: bool = True) -> Value:
    """The stable order of the elements along an axis, or if not `keys`, the elements in that order."""
    x = flat(x) if axis is None else swap_axes(x, axis, -1)
    numbers = i32(x) if x.dtype is dtypes.bool_ else x
    if not descending:
        numbers = -numbers if x.dtype.is_float else tf.Invert(numbers)
    order = tf.TopKV2(numbers, sizes(x)[-1])[1]
    result = order if keys else tf.GatherV2(x, order, -1, batch_dims=x.rank - 1)
    return result if axis is None else swap_axes(result, axis, -1)
