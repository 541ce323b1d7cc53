"""Ops that name functions. Calls are inlined, and branches and loops get regions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from tflower.dialects import tf
from tflower.errors import InvalidModel
from tflower.formats.tensorflow.tensors import read_dtype
from tflower.ir import Effect, SymbolRef, Type, Value, dtypes, lookup, region
from tflower.readers.graph.library import FunctionBody
from tflower.readers.graph.nodes import Node
from tflower.readers.graph.scope import CALL_BY_NAME, Scope, handles

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_STATEFUL_CONTROL = ("StatefulPartitionedCall", "If", "While", "Case")


def inline(scope: Scope, function: SymbolRef, path: str, arguments: Sequence[Value]) -> list[Value]:
    body = scope.body.library.function(function)
    if len(arguments) != sum(body.arguments.values()):
        raise InvalidModel(f"it passes {len(arguments)} arguments to {body.name!r}, which takes another number")
    # TensorFlow runs a function's stateful ops even when it lists none as a control output, as TF1's do not.
    roots = [*[name for name, _ in body.results], *(body.targets or writers(body))]
    inner = Scope(scope.model, body, roots, f"{scope.prefix}{path}/", scope.depth + 1)
    inner.caller, start = scope, 0
    for name, count in body.arguments.items():
        inner.values[name] = arguments[start : start + count]
        start += count
    scope.model.count_node(len(arguments))
    inner.run(roots)
    return [inner.tensor(port) for port in body.results]


def writers(body: FunctionBody) -> list[str]:
    """The nodes that may change a variable or a table."""

    def may_write(op: str) -> bool:
        return op in _STATEFUL_CONTROL or op in body.library.functions or lookup(f"tf.{op}").effect is Effect.WRITES

    return [name for name, proto in body.protos.items() if may_write(proto.op)] if body.is_stateful else []


@handles(*CALLS, "BatchFunction")
def _call(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    return _marked_call(scope, node, node.form["f"], operands)


def _marked_call(scope: Scope, node: Node, function: SymbolRef, operands: list[Value]) -> Sequence[Value]:
    """A function that `_implements` something stays recognisable, as an IdentityN of its results and arguments."""
    results, body = inline(scope, function, node.name, operands), scope.body.library.function(function)
    if body.implements is None or len(results) != len(body.result_args):
        return results
    types = [result.type for result in results]
    for index, (declared, recorded) in enumerate(zip(body.result_args, scope.declared(node.form, node), strict=False)):
        if types[index].shape is None:  # its body may hold ops that only the kernel's library knows
            types[index] = Type(read_dtype(declared.type), recorded.shape) if declared.type else types[index]
    scope.locate(node)
    scope.model.module.attributes["tflower.implements"] = True  # so that other models need no search
    attributes = {"_implements": body.implements, "_results": len(results)}
    types += [operand.type for operand in operands]
    return scope.builder.create(tf.IdentityN, [*results, *operands], attributes, types=types).results[: len(results)]


@handles("TPUPartitionedCall")
def _call_on_tpu(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    return inline(scope, node.form["f"], node.name, operands[:-1])


@handles(CALL_BY_NAME)
def _call_by_name(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    return _marked_call(scope, node, SymbolRef(node.op, tuple(node.form.attributes.items())), operands)


def _truth(condition: Value) -> Value:
    """tf.cond makes its predicate a scalar, so one of unknown rank is taken to be."""
    is_plain = condition.dtype in (dtypes.bool_, dtypes.unknown) and not condition.type.shape
    return condition if is_plain else tf.ToBool(condition)


def branch(selector: Value, branches: Sequence[Callable[[], Sequence[Value]]]) -> Sequence[Value]:
    """Build the branch that `selector` picks: by its index, where false is 0 and the last is the default."""
    if selector.item is not None:
        return branches[int(selector.item) if 0 <= selector.item < len(branches) else -1]()
    if selector.dtype is dtypes.int32 or len(branches) != 2:
        return tf.CaseRegion(selector, regions=[region([], build, tf.Yield) for build in branches])
    return tf.cond(selector, branches[1], branches[0])


@handles("If", "StatelessIf")
def _if(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    condition, *arguments = operands
    sides = [partial(inline, scope, node.form[f"{s}_branch"], f"{node.name}/{s}", arguments) for s in ("else", "then")]
    return branch(_truth(condition), sides)


@handles("Case", "StatelessCase")
def _case(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    index, *arguments = operands
    functions = enumerate(node.form["branches"])
    return branch(index, [partial(inline, scope, function, f"{node.name}/{n}", arguments) for n, function in functions])


@handles("While", "StatelessWhile")
def _while(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    body = scope.body.library.function(node.form["body"])
    if len(body.results) != len(operands):
        raise InvalidModel(f"its body gives {len(body.results)} results for {len(operands)} inputs")
    arguments = [(name, index) for name, count in body.arguments.items() for index in range(count)]
    unchanged = [body.origin(result) == argument for result, argument in zip(body.results, arguments, strict=True)]

    def condition(values: list[Value]) -> Value:
        (result,) = inline(scope, node.form["cond"], f"{node.name}/cond", values)
        return _truth(result)

    return loop(condition, partial(inline, scope, node.form["body"], f"{node.name}/body"), operands, unchanged)


def loop(
    condition: Callable[[list[Value]], Value],
    step: Callable[[list[Value]], list[Value]],
    starts: Sequence[Value],
    unchanged: Sequence[bool],
) -> list[Value]:
    """Not carrying what the body hands on lets it see those values' constants from the first trace on."""
    carried = [index for index, stays in enumerate(unchanged) if not stays]

    def merged(values: Sequence[Value]) -> list[Value]:
        changing = dict(zip(carried, values, strict=True))
        return [changing.get(index, start) for index, start in enumerate(starts)]

    def carried_step(*values: Value) -> list[Value]:
        results = step(merged(values))
        return [results[index] for index in carried]

    return merged(tf.while_loop(lambda *values: condition(merged(values)), carried_step, [starts[i] for i in carried]))
