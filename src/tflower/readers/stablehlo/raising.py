"""Walking StableHLO and building the `tf` ops that compute the same. Calls are inlined on the way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tflower.dialects import tf
from tflower.dialects.tf.extents import Extent, extent, i32
from tflower.dialects.tf.operands import static
from tflower.dialects.tf.shorthands import flat, zeros
from tflower.errors import MALFORMED, InvalidModel, Unsupported
from tflower.ir import Block, Builder, DType, Location, Module, Op, Problem, Tensor, Type, Value, dtypes, lookup
from tflower.ir.definition import F, as_list
from tflower.ir.inference import learn
from tflower.ir.text import TextError
from tflower.ir.text.attribute_printer import type_text
from tflower.ir.text.types import INDEX
from tflower.ir.types import MAX_RANK
from tflower.passes.inline import MOST_INLINED_OPS

MAX_DEPTH = 64  # of calls and regions
_MOST_ENTRIES = 2 * MAX_RANK  # in a list of axes, sizes or amounts of padding
_WINDOWED = ("convolution", "reduce_window")  # a window that does not fit gives nothing, which `tf` ops refuse
_ADVICE = "Export the function without it."

RAISERS: dict[str, Callable[..., Any]] = {}
ELEMENTWISE = {"constant", "func.call"}  # the ops that a region on scalars may hold


def raises(names: str) -> Callable[[F], F]:
    """Decorates a function of a `Site` and the op's operands, already raised."""

    def register(function: F) -> F:
        RAISERS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def name_of(op: Op) -> str:
    """Without a dialect, for those that spell alike."""
    definition = op.definition
    return definition.short_name if definition.dialect in ("stablehlo", "mhlo") else definition.name


def element_type(type: Type) -> DType:
    dtype = dtypes.int64 if type.dtype is INDEX else type.dtype
    is_plain = dtypes.BY_NAME.get(dtype.name) is dtype and dtype.bits >= 8
    if not is_plain or dtype.kind not in ("float", "int", "uint", "bool", "complex") or type.shape is None:
        raise Unsupported(f"a model cannot hold a {type_text(type)}")
    return dtype


class Raiser:
    def __init__(self, module: Module) -> None:
        self.functions = module.functions
        self.problems: dict[Op, Problem] = {}
        self._values: dict[Value, Value] = {}
        self._depth = self._count = 0

    def body_of(self, name: str) -> Block:
        function = self.functions.get(name)
        if function is None or function.body.last is None:
            raise Unsupported(f"the function {name!r} has no body")
        return function.body

    def block(self, block: Block, arguments: Sequence[Value] = (), typed: bool = True) -> list[Value]:
        """Without `typed`, a region on scalars is applied to whole tensors, element by element."""
        if self._depth >= MAX_DEPTH:
            raise InvalidModel(f"its calls and regions are recursive, or nest more than {MAX_DEPTH} deep")
        if len(arguments) != len(block.arguments):
            raise InvalidModel(f"a function or region takes {len(block.arguments)} values, but gets {len(arguments)}")
        self._values.update(zip(block.arguments, arguments, strict=True))
        self._depth += 1
        try:
            for op in block:
                if op is not block.last:
                    self._values.update(zip(op.results, self._op(op, typed), strict=True))
        finally:
            self._depth -= 1
        return [self._values[value] for value in block.results]

    def _op(self, op: Op, typed: bool) -> Sequence[Value]:
        self._count += 1
        if self._count > MOST_INLINED_OPS:
            raise InvalidModel(f"its calls expand to more than {MOST_INLINED_OPS:,} ops")
        here, name = Builder.current(), name_of(op)
        location = Location(op.location.name, op.definition.name, *op.location[2:])
        with Builder(here.block, here.before, location) as builder:
            try:
                declared = [Type.of(element_type(result.type), result.type.sizes) for result in op.results]
                if name not in RAISERS or not (typed or name in ELEMENTWISE):
                    raise Unsupported("tflower cannot read this op" + " in a reducer or comparator" * (not typed))
                if any(region.last is None for region in op.regions):
                    raise InvalidModel("one of its regions is empty")
                if name in _WINDOWED and all(type.size == 0 for type in declared):
                    return [zeros(type.sizes or (), type.dtype) for type in declared]
                results = as_list(RAISERS[name](Site(self, op, typed), *[self._values[x] for x in op.operands]))
                for result, type in zip(results, declared, strict=True) if typed else ():
                    learn(result, Value(type))
                return results
            except Unsupported as refusal:
                self.problems.setdefault(op, Problem(location, refusal.reason, refusal.advice or _ADVICE))
                types = [Type.of(result.dtype, result.type.sizes) for result in op.results]
                return builder.create(lookup("tflower.Unread"), (), {}, types=types).results
            except TextError:
                raise
            except InvalidModel as error:
                raise TextError(location, f"{location.kind}: {error}") from None
            except MALFORMED as error:
                if self.problems:  # it met a stand-in for something unsupported
                    return builder.create(lookup("tflower.Unread"), (), {}, types=[r.type for r in op.results]).results
                raise TextError(location, f"{location.kind}: its operands or attributes are malformed") from error


class Site:
    """One op that is being raised."""

    def __init__(self, raiser: Raiser, op: Op, typed: bool) -> None:
        self.raiser = raiser
        self.op = op
        self.typed = typed
        self.name = name_of(op)

    def __getitem__(self, attribute: str) -> Any:
        return self.op.attributes[attribute]

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.op.attributes.get(attribute, default)

    def ints(self, attribute: str, default: Sequence[int] = ()) -> list[int]:
        """A list that is absent or empty has its default."""
        value = self.get(attribute, ())
        if isinstance(value, Tensor):  # as MHLO has them
            _check_count(value.size)
            value = value.array().flat
        return [int(item) for item in value] or list(default)

    @property
    def dtype(self) -> DType:
        return element_type(self.op.results[0].type)

    @property
    def sizes(self) -> list[int]:
        """Of a result whose shape must be static."""
        return [static(dim, "shape") for dim in self.op.result.shape]


def entries(vector: Value) -> list[Extent]:
    if vector.constant is not None:
        return [int(item) for item in vector.constant.flat]
    vector = flat(vector)
    _check_count(count := static(vector.shape[0], "rank"))
    return [extent(i32(vector[index])) for index in range(count)]


def _check_count(count: int) -> None:
    if count > _MOST_ENTRIES:
        raise InvalidModel(f"it lists {count:,} numbers for the axes of a tensor")


def dim_of(size: Extent) -> object:
    """The dimension that a size is known to equal, else None."""
    return size if isinstance(size, int) else None if size.symbols is None else size.symbols.item()


def permuted(x: Value, order: Sequence[int]) -> Value:
    return x if list(order) == list(range(x.rank)) else tf.Transpose(x, list(order))
