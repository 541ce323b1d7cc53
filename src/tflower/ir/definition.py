"""What an op is, and the registry of all ops.

A *primitive* has a type rule and a NumPy evaluator, and each target lowers it. A *composite* has a body
written in other ops, from which its type, value and lowering follow.

Type rules, evaluators, bodies and rewrite rules are all called alike: with the operands, then with whichever
attributes they name as keyword-only parameters. They may also name `op`, and evaluators `session`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableMapping, Sequence
from enum import IntEnum
from functools import cached_property
from importlib import import_module
from typing import Any, Generic, TypedDict, TypeVar, Unpack, overload

from tflower.errors import InvalidModel
from tflower.ir.core import Op, Value
from tflower.ir.schema import Schema, Segments, keywords
from tflower.ir.types import Type

Result = TypeVar("Result", covariant=True)
Values = Sequence[Value]
AnyFunction = Callable[..., Any]
F = TypeVar("F", bound=AnyFunction)


class Effect(IntEnum):
    PURE = 0
    READS = 1  # state or randomness: may be dropped when unused, but not merged, moved or folded
    WRITES = 2


class Traits(TypedDict, total=False):
    dialect: str  # "tf" unless given; "tflower" for ops that TensorFlow lacks
    name: str  # the function's name unless given
    outputs: Sequence[str]  # TensorFlow's names for the results, if it has several
    count: Callable[[Op], int]  # how many results there are, if that varies
    segments: Segments  # the lengths of the list operands, unless they are all equally long
    effect: Effect
    folds: bool  # False keeps the op even when all its operands are constant
    typed_by_root: bool  # built without `types`, it takes those of the op being rewritten: for a target's ops
    terminator: bool
    constant: bool  # its result is its `value` attribute, a Tensor
    infer: AnyFunction  # for a composite, a quicker way to its type than tracing its body
    evaluate: AnyFunction
    rearrange: AnyFunction  # for an op that only moves elements: its result as a Tensor, from constant operands
    # How to compute `Value.symbols`: True runs the evaluator on object arrays; a function gets the operands.
    symbolic: bool | AnyFunction


class Callback:
    """A function of an op's operands and of the attributes that it names."""

    __slots__ = ("function", "keywords")

    def __init__(self, function: AnyFunction) -> None:
        self.function = function
        self.keywords = keywords(function)

    def __call__(self, op: Op, operands: Sequence[Any], session: object = None) -> Any:
        schema, attributes = op.definition.schema, op.attributes
        if schema.variadic or len(operands) != len(schema.operands):
            operands = schema.group(operands, attributes)
        if not self.keywords:
            return self.function(*operands)
        named = {}
        for name in self.keywords:
            if name in attributes:
                named[name] = attributes[name]
            elif name in schema.defaults:
                named[name] = schema.defaults[name]
            elif name in ("op", "session"):
                named[name] = op if name == "op" else session
            elif name in schema.attributes:
                raise InvalidModel(f"it lacks the attribute {name!r}")
        return self.function(*operands, **named)


class OpDef(Generic[Result]):
    """Calling it builds the op at the current insertion point and returns the result, or a list of them.

    Two keywords are not attributes: `regions`, and `types`, which overrides inference.
    """

    build: Callable[..., Any]  # set by the builder, which this module cannot import

    def __init__(self, signature: AnyFunction, *, known: bool = True, **traits: Unpack[Traits]) -> None:
        self.signature = signature
        self.known = known
        self.dialect = traits.get("dialect", "tf")
        self.short_name = traits.get("name", signature.__name__)
        self.name = f"{self.dialect}.{self.short_name}"
        self.outputs = traits.get("outputs", ())
        self.count = traits.get("count")
        self.effect = traits.get("effect", Effect.PURE)
        self.folds = traits.get("folds", True)
        self.typed_by_root = traits.get("typed_by_root", False)
        self.is_terminator = traits.get("terminator", False)
        self.is_constant = traits.get("constant", False)
        self.infer = Callback(traits["infer"]) if "infer" in traits else None
        self.evaluate = Callback(traits["evaluate"]) if "evaluate" in traits else None
        self.rearrange = Callback(traits["rearrange"]) if "rearrange" in traits else None
        self.body: Callback | None = None
        symbolic = traits.get("symbolic", False)
        self.symbolic = symbolic if isinstance(symbolic, bool) else Callback(symbolic)
        self._segments = traits.get("segments")
        if known:
            REGISTRY[self.name] = self

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.signature, self._segments)

    def __call__(self, *operands: Any, **attributes: Any) -> Result:
        result: Result = self.build(operands, attributes)
        return result

    def evaluator(self, function: F) -> F:
        """Decorate the function that computes this op on NumPy arrays."""
        self.evaluate = Callback(function)
        return function

    def expansion(self, function: F) -> F:
        """Decorate a body for an op that was declared without one."""
        self.body = Callback(function)
        return function

    def __repr__(self) -> str:
        return self.name


class Registry(MutableMapping[str, OpDef[Any]]):
    """Ops by name. The modules in `deferred` define more, and load once a name is missing or all are wanted."""

    def __init__(self) -> None:
        self.deferred: list[str] = []
        self._ops: dict[str, OpDef[Any]] = {}

    def _complete(self) -> dict[str, OpDef[Any]]:
        for module in self.deferred:
            import_module(module)
        return self._ops

    def __getitem__(self, name: str) -> OpDef[Any]:
        return self._ops.get(name) or self._complete()[name]

    def __setitem__(self, name: str, definition: OpDef[Any]) -> None:
        self._ops[name] = definition

    def __delitem__(self, name: str) -> None:
        del self._ops[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._complete())

    def __len__(self) -> int:
        return len(self._complete())


REGISTRY = Registry()
_UNKNOWN_OPS: dict[str, OpDef[Any]] = {}


def lookup(name: str) -> OpDef[Any]:
    """The op called `dialect.name`. One that nobody defined gets a definition with `known` false."""
    found = REGISTRY.get(name) or _UNKNOWN_OPS.get(name)
    if found is None:
        dialect, _, short_name = name.partition(".")
        found = OpDef(_any_operands, known=False, dialect=dialect, name=short_name, effect=Effect.READS)
        _UNKNOWN_OPS[name] = found
    return found


def _any_operands(operands: list[Value]) -> list[Type]:
    raise NotImplementedError


class _Definer:
    """`@primitive` or `@composite`, bare or with traits."""

    def __init__(self, role: str, traits: Traits) -> None:
        self._role = role
        self._traits = traits

    @overload
    def __call__(self, function: Callable[..., Value | Type], /) -> OpDef[Value]: ...
    @overload
    def __call__(self, function: Callable[..., Sequence[Value | Type] | None], /) -> OpDef[Values]: ...
    @overload
    def __call__(self, /, **traits: Unpack[Traits]) -> _Definer: ...
    def __call__(self, function: AnyFunction | None = None, /, **traits: Unpack[Traits]) -> OpDef[Any] | _Definer:
        if function is None:
            return _Definer(self._role, self._traits | traits)
        definition: OpDef[Any] = OpDef(function, **self._traits)
        setattr(definition, self._role, Callback(function))
        return definition


primitive = _Definer("infer", {})  # decorates the type rule
composite = _Definer("body", {})  # decorates the body


def effect_of(op: Op) -> Effect:
    definition = op.definition
    effect = definition.effect
    if not definition.known and (not op.results or any(v.dtype.kind == "resource" for v in op.operands)):
        return Effect.WRITES
    if effect is not Effect.WRITES:
        for region in op.regions:
            effect = max([effect, *map(effect_of, region)])
    return effect


def as_list(results: Any) -> list[Any]:
    """What a type rule, evaluator or body returned, with one item for each result."""
    return list(results) if isinstance(results, list | tuple) else [] if results is None else [results]
