"""The source model on the evaluator, with a hook on every value, and the hooks that disturb a run."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tflower.dialects import tf
from tflower.engines import Feed
from tflower.engines.numpy import NumpyEngine
from tflower.errors import TflowerError
from tflower.ir import Array, DType, Effect, Function, Module, Op, Session, Value

# Gets a value, its array and all live arrays. Returns the array with which the run goes on.
Hook = Callable[[Value, Any, Mapping[Value, Any]], Any]
Ranges = Mapping[str, Mapping[str, tuple[float, float]]]  # by signature and tensor

_OP_COST = 10_000  # evaluating any op takes about as long as computing this many elements
_DRAW_COST = 100  # times that, for an op that is written in terms of TensorFlow's generator
_PRODUCTS = re.compile("MatMul|Conv|Einsum|Gather|Lstm|LSTM|Gru|GRU")  # whose weights get quantized
_SIZED = re.compile("Fill|Range|Tile|BroadcastTo|Resize|Random")
_BOUNDED = (tf.Sigmoid, tf.Tanh, tf.Erf)  # kernels approximate these to an absolute error
_NEAR_ONE = (tf.Elu, tf.Selu, tf.Expm1, tf.Log1p, tf.Softplus, tf.LogSoftmax)  # and add or subtract 1 inside these


class Reference(NumpyEngine):
    """`work` is the cost of all runs, in elements, and `last_work` the part of the last that its inputs decided."""

    def __init__(self, module: Module) -> None:
        super().__init__(_with_quick_draws(module))
        self.work = self.last_work = 0
        self._initial = self.state()
        ops = [op for function in self.signatures.values() for op in function.walk()]
        composites = [op for op in ops if op.definition.body is not None and op.definition.name != tf.Multinomial.name]
        self._slow_draws = set(filter(tf.draws, composites))

    def state(self) -> dict[str, Any]:
        return _copied(self._resources)

    def restore(self, state: dict[str, Any] | None = None) -> None:
        """Go back to an earlier `state`, by default the first."""
        self._resources = _copied(self._initial if state is None else state)

    def call(self, key: str, feed: Feed, hook: Hook, most_work: float = math.inf) -> dict[str, Array]:
        function, self.last_work = self.signatures[key], 0

        def counted(value: Value, array: Any, arrays: Mapping[Value, Any]) -> Any:
            cost = (_OP_COST + getattr(array, "size", 0)) * (_DRAW_COST if value.op in self._slow_draws else 1)
            self.work += cost
            # A static size outside any loop is one that real inputs need too.
            if value.type.size is None or (value.op is not None and value.op.parent is not function):
                self.last_work += cost
            if self.last_work + _asked_for(value, array) > most_work:
                raise TflowerError("it takes too long")
            return hook(value, array, arrays)

        with np.errstate(all="ignore"):
            inputs = [hook(value, feed[name], {}) for name, value in function.inputs.items()]
        results = _Hooked(self._resources, counted).run(function.body, inputs)
        return dict(zip(function.outputs, results, strict=True))


class _Hooked(Session):
    def __init__(self, resources: dict[str, Any], hook: Hook) -> None:
        def observe(value: Value, array: Any) -> None:
            self._values[value] = hook(value, array, self._values)

        super().__init__(resources, observe)


def _asked_for(value: Value, array: Any) -> float:
    """The work that a computed shape is about to cause, which must be known before the memory is taken."""
    is_shape = value.constant is None and value.dtype.is_integer and array.size <= 8
    if is_shape and any(_SIZED.match(user.definition.short_name) for user in value.uses):
        return 16 * float(np.abs(array, dtype=float).prod())
    return 0


def _with_quick_draws(module: Module) -> Module:
    """The evaluator's generator is TensorFlow's, and slow. No runtime has its numbers, so NumPy's will do."""
    rng = np.random.default_rng(0)

    def classes(logits: Array, num_samples: Array, *, output_dtype: DType) -> Any:
        noise = rng.gumbel(size=(len(logits), int(num_samples), logits.shape[1]))
        return (np.where(np.isfinite(logits), logits, -np.inf)[:, None] + noise).argmax(-1).astype(output_dtype.numpy)

    samplers: dict[object, Any] = {
        tf.RandomUniform: _drawing(rng.random),
        tf.RandomStandardNormal: _drawing(rng.standard_normal),
        tf.Multinomial: classes,
    }
    if not any(op.definition in samplers for op in module.walk()):
        return module
    for op in (module := module.copy()).walk():
        if (sampler := samplers.get(op.definition)) is not None:
            op.definition = copy.copy(op.definition)
            op.definition.evaluator(sampler)
    return module


def _drawing(sampler: Callable[..., Any]) -> Callable[[Array], Any]:
    return lambda shape: sampler(shape.tolist(), np.float32)


def _copied(resources: dict[str, Any]) -> dict[str, Any]:
    copies = {name: copy.copy(resource) for name, resource in resources.items()}
    for table in copies.values():
        if getattr(table, "is_mutable", False):
            table.entries = dict(table.entries)
    return copies


def unchanged(value: Value, array: Any, arrays: Mapping[Value, Any]) -> Any:
    return array


def rounded_otherwise(rng: np.random.Generator, grain: float, with_undefined: bool) -> Hook:
    """Computes as another runtime might. What then changes in an output cannot be held against a converted file.

    `grain` is the relative error of quantized products. `with_undefined` also varies what runtimes disagree on: what
    becomes of a NaN, an overflow, and a float that is too large for an integer.
    """

    def hook(value: Value, array: Any, arrays: Mapping[Value, Any]) -> Any:
        op = value.op
        if with_undefined and op is not None and op.definition is tf.Cast and value.dtype.is_integer:
            source = arrays[op.operands[0]]
            return np.where(np.abs(source - array) < 1, array, ~array) if source.dtype.kind == "f" else array
        if value.dtype.kind not in ("float", "complex") or not array.size or value.tensor is not None:
            return array
        if op is not None and op.definition.rearrange is not None:
            return array
        noise = rng.random(array.shape, np.float32) * 2 - np.float32(1)
        ulp = {"float16": 1e-3, "bfloat16": 8e-3}.get(value.dtype.name, 3e-7 if op is None else 6e-6)
        if value.dtype.kind == "complex":
            return np.asarray(array + noise * ulp * np.abs(array).max(), array.dtype)
        # Whole numbers are mostly exact: counts, masks and the bounds of a clip.
        error = np.where(array == np.trunc(array), 0, array * ulp)
        if value.definition in _BOUNDED or (grain and value.definition is tf.Softmax):
            error = error + max(ulp / 20, grain / 2)
        elif value.definition in _NEAR_ONE:
            error = np.abs(error) + ulp / 20
        elif is_product(op):
            error = error + root_mean_square(array) * max(ulp / 6, 2 * grain)
        varied = np.where(np.abs(array) < 1e-37, 0, array) + noise * error
        if with_undefined:
            varied = np.where(np.abs(array) > 3.4e38, np.nan, varied) if array.itemsize == 8 else varied  # if narrowed
            huge = 6e4 if array.itemsize == 2 else 1e38
            varied = np.where(np.isinf(array), np.sign(array) * huge, varied)
            if not tests_for_nan(value):
                varied = np.where(np.isnan(array), noise, varied)
            if value.definition is tf.Softplus:  # which overflows as log(exp(x) + 1)
                varied = np.where(array > 80, np.inf, varied)
            elif value.definition in (tf.Mean, tf.Sum) or is_product(op):  # as a partial sum may
                varied = np.where(np.abs(array) > 1e35, array * np.inf, varied)
        return np.asarray(varied, array.dtype)

    return hook


def with_other_weights(rng: np.random.Generator) -> Hook:
    """Drowns every product in noise. What then stays in an output, such as padding, owes nothing to the weights."""

    def hook(value: Value, array: Any, arrays: Mapping[Value, Any]) -> Any:
        if not (value.dtype.is_float and is_product(value.op)):
            return array
        return np.asarray((rng.random(array.shape, np.float32) - 0.5) * 8 * root_mean_square(array), array.dtype)

    return hook


def kept_within(ranges: Mapping[str, tuple[float, float]], function: Function) -> Hook:
    """Clips tensors to the ranges of a calibrated file, which noise may well leave."""
    ends = {value: name for name, value in (function.inputs | function.outputs).items()}

    def hook(value: Value, array: Any, arrays: Mapping[Value, Any]) -> Any:
        limits = ranges.get(ends.get(value, "")) or ranges.get(value.name or "")
        if limits is None or not value.dtype.is_float:
            return array
        inside = np.asarray(np.clip(array, *limits))
        # A range that holds next to nothing is a fault, and not to be copied.
        return inside if np.sum(inside != array) < 0.9 * array.size else array

    return hook


def tests_for_nan(value: Value) -> bool:
    return any(user.definition is tf.IsNan for user in value.uses)


def is_product(op: Op | None) -> bool:
    return op is not None and _PRODUCTS.search(op.definition.short_name) is not None


def root_mean_square(array: Array) -> float:
    """Of the finite elements."""
    finite = np.abs(array[np.isfinite(array)]).astype(np.float64)
    return math.sqrt(finite @ finite / max(finite.size, 1))


def random_values(function: Function) -> set[Value]:
    """What depends on a random op, and so differs from run to run. That may be a variable."""
    random: set[Value] = set()
    for op in function.body:
        ops = [op, *op.walk()]
        if tf.draws(op) or any(operand in random for each in ops for operand in each.operands):
            random.update(op.results, [each.operands[0] for each in ops if _is_write(each)])
    return random


def writes(function: Function) -> list[Op]:
    """The ops that change a variable or a table."""
    return [op for op in function.walk() if _is_write(op)]


def _is_write(op: Op) -> bool:
    return op.definition.effect is Effect.WRITES and has_resource(op)


def has_resource(op: Op) -> bool:
    return any(operand.dtype.kind == "resource" for operand in op.operands)
