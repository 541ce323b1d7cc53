"""What passes share that edit the text's ops by hand, with the types given and not inferred."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from google.protobuf.message import DecodeError

from tflower.errors import InvalidModel, Unsupported
from tflower.ir import Builder, Function, Module, Op, Type, Value, lookup
from tflower.ir.symbols import references
from tflower.ir.text import TextError
from tflower.ir.text.dialect import dialect_named


def make(name: str, operands: Sequence[Value] = (), types: Sequence[Type] = (), /, **attributes: Any) -> Op:
    """Insert an op of any dialect. `regions` is no attribute."""
    dialect, regions = dialect_named(name.partition(".")[0]), attributes.pop("regions", ())
    op = Builder.current().create(lookup(name), operands, attributes, regions, types)
    dialect.adopt(op)
    return op


def replace(op: Op, values: Sequence[Value]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_uses(value)
    op.erase()


def erase_unused(op: Op) -> None:
    """Erase a pure op if nothing uses it, along with the constants that only it used."""
    if not any(result.uses for result in op.results):
        op.erase()
        for operand in op.operands:
            if operand.op is not None and operand.tensor is not None and not operand.uses:
                operand.op.erase()


def ops_named(root: Op, *names: str) -> list[Op]:
    return [op for op in root.walk() if op.definition.name in names]


def is_from(value: Value, name: str) -> bool:
    return value.op is not None and value.op.definition.name == name


def ancestors(op: Op) -> Iterator[Op]:
    while op.block is not None and op.block.parent is not None:
        op = op.block.parent
        yield op


def enclosing(op: Op, name: str) -> Op | None:
    return next((each for each in ancestors(op) if each.definition.name == name), None)


def module_of(op: Op) -> Module:
    return next(each for each in ancestors(op) if isinstance(each, Module))


def reachable(functions: dict[str, Function], roots: Sequence[Op]) -> list[Function]:
    """The functions that these ops, or those in them, name, at any remove."""
    found: dict[str, Function] = {}
    stack = list(roots)
    while stack:
        top = stack.pop()
        if isinstance(top, Function) and top not in roots:
            if top.name in found:
                continue
            found[top.name] = top
        names = [each.name for op in (top, *top.walk()) for each in references(op.attributes)]
        stack += [functions[name] for name in names if name in functions]
    return list(found.values())


def as_bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")


def required(op: Op, name: str, kind: type, items: type | None = None) -> Any:
    value = op.attributes.get(name)
    if not isinstance(value, kind) or (items and not all(isinstance(item, items) for item in op[name])):
        wanted = {int: "integer", str: "string", bool: "boolean"}
        what = f"a list of {wanted[items]}s" if items else f"one {wanted[kind]}"
        raise InvalidModel(f"it needs {what} as its attribute {name!r}")
    return value


def parsed(parse: Callable[[bytes], Any], text: str | bytes, what: str) -> Any:
    """The protobuf message in a string attribute."""
    try:
        return parse(as_bytes(text))
    except DecodeError:
        raise InvalidModel(f"its {what} cannot be decoded") from None


@contextmanager
def working_on(op: Op) -> Iterator[Builder]:
    """Inside, ops are built ahead of `op`, and an error is reported at it."""
    try:
        with Builder.ahead_of(op) as builder:
            yield builder
    except TextError:
        raise
    except (InvalidModel, Unsupported) as error:
        raise failure(op, str(error)) from None
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
        # As in the verifiers, a pass takes for granted whatever it is not about, such as that an axis is a number.
        raise failure(op, "its operands, attributes or regions are malformed") from error


def failure(op: Op, message: str) -> TextError:
    return TextError(op.location, f"{op.definition.name}: {message}")
