"""TF1's Switch and Merge, raised to branches and loops with regions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from tflower.errors import Unsupported
from tflower.ir import Value, const
from tflower.readers.graph.calls import branch, loop
from tflower.readers.graph.guards import ENTERS, EXITS, MERGES, NEXT_ITERATIONS, SWITCHES, Dataflow, Guard
from tflower.readers.graph.nodes import Node, Port
from tflower.readers.graph.scope import ROUTERS, Scope, handles

Steps = Iterator[Sequence[str]]


def _dataflow(scope: Scope) -> Dataflow:
    scope.dataflow = scope.dataflow or Dataflow(scope)
    return scope.dataflow


def _is_possible(guard: Guard, sides: dict[Port, int]) -> bool:
    return len(dict(guard)) == len(guard) and all(sides.get(predicate, side) == side for predicate, side in guard)


def _is_certain(guard: Iterable[tuple[Port, int]], sides: dict[Port, int]) -> bool:
    return all(sides.get(predicate) == side for predicate, side in guard)


def _settle(scope: Scope, predicate: Port, side_count: int) -> bool:
    """Note which side a constant predicate picks. Returns whether it is one."""
    item = scope.value(predicate).item
    if item is not None:
        scope.sides[predicate] = int(item) if 0 <= item < side_count else side_count - 1
    return item is not None


@handles(*ENTERS, *NEXT_ITERATIONS)
def _hand_on(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    return operands


@handles(*SWITCHES, table=ROUTERS)
def _switch(scope: Scope, node: Node) -> Steps:
    flow = _dataflow(scope)
    predicate, count = flow.predicate(node), len(node.form.dtypes or ())
    yield node.needs
    if predicate not in scope.sides:
        yield [predicate[0]]
        if not _settle(scope, predicate, count):
            raise Unsupported("it is needed outside the branch or loop that it starts", "Fetch the result of a Merge.")
    scope.values[node.name] = [scope.value(node.inputs[0])] * count


@handles(*MERGES, table=ROUTERS)
def _merge(scope: Scope, node: Node) -> Steps:
    flow = _dataflow(scope)
    if any(flow.op(name) in NEXT_ITERATIONS for name in node.needs):
        raise Unsupported("it is inside a loop, so it has no one value", "Fetch the result of an Exit.")
    while True:
        live = [port for port in node.inputs if _is_possible(flow.guard(port), scope.sides)]
        # The outermost undecided predicate is the one whose own guard is smallest.
        guards = [flow.guard(port) for port in live]
        undecided = sorted({(len(flow.guard(p)), p) for guard in guards for p, _ in guard if p not in scope.sides})
        if not undecided:
            break
        predicate = undecided[0][1]
        yield [predicate[0]]
        if not _settle(scope, predicate, flow.side_counts.get(predicate, 2)):
            yield from _raise_branches(scope, node, predicate)
            return
    if len(live) != 1:
        raise Unsupported(f"{len(live)} of its inputs arrive, where one must")
    yield [*[name for name in node.controls if _is_certain(flow.guards.get(name, ()), scope.sides)], live[0][0]]
    scope.locate(node)
    scope.define(node, [scope.tensor(live[0]), const(node.inputs.index(live[0]))])


def _interior(scope: Scope, merges: Iterable[Node]) -> list[str]:
    """The nodes ahead of some Merges that depend on a side which is not decided yet."""
    flow = _dataflow(scope)

    def is_undecided(name: str) -> bool:
        return name not in scope.values and not _is_certain(flow.guard((name, 0)), scope.sides)

    return flow.upstream([need for merge in merges for need in merge.needs], is_undecided)


def _siblings(scope: Scope, merge: Node) -> list[Node]:
    """The Merges that share work with this one. They make one op, so that the work and its effects happen once."""
    flow, merges = _dataflow(scope), {merge.name: merge}

    def is_inside(name: str) -> bool:
        return any(predicate not in scope.sides for predicate, _ in flow.guards.get(name, ()))

    def is_work(name: str) -> bool:
        """A copy of a switch's result only marks the way in, and unrelated branches may share it."""
        node = flow.nodes[name]
        return node.op != "Identity" or bool(node.controls) or is_inside(node.inputs[0][0])

    queue = [name for name in merge.needs if is_inside(name) and is_work(name)]
    seen = set(queue)
    for name in queue:
        neighbours = list(flow.nodes[name].needs)
        for reader in flow.readers.get(name, ()):
            if is_inside(reader.name):
                neighbours.append(reader.name)
            elif reader.name not in scope.values and reader.name not in merges:
                merges[reader.name] = reader
                neighbours += reader.needs
        for neighbour in neighbours:
            if neighbour not in seen and is_inside(neighbour) and is_work(neighbour):
                seen.add(neighbour)
                queue.append(neighbour)
    return list(merges.values())


def _raise_branches(scope: Scope, node: Node, predicate: Port) -> Steps:
    flow, merges = _dataflow(scope), _siblings(scope, node)
    interior = dict.fromkeys(_interior(scope, merges))
    needs = [need for each in [*merges, *[flow.nodes[name] for name in interior]] for need in each.needs]
    outer = [need for need in dict.fromkeys(needs) if need not in interior]
    yield outer
    # Which input arrived is a Merge's second result, which few graphs use.
    counts = [2 if (each.name, 1) in flow.read or each.name in scope.roots else 1 for each in merges]

    def side(index: int) -> list[Value]:
        inner = scope.nested({name: scope.values[name] for name in outer}, {predicate: index})
        inner.run(each.name for each in merges)
        return [value for each, count in zip(merges, counts, strict=True) for value in inner.values[each.name][:count]]

    scope.locate(node)
    sides = [partial(side, index) for index in range(flow.side_counts.get(predicate, 2))]
    results = iter(branch(scope.tensor(predicate), sides))
    for each, count in zip(merges, counts, strict=True):
        scope.define(each, [next(results) for _ in range(count)])


@handles(*EXITS, table=ROUTERS)
def _exit(scope: Scope, node: Node) -> Steps:
    flow = _dataflow(scope)
    test, by_merge = flow.loop_of(node)
    variables, enters = list(by_merge.values()), flow.entries(node)
    switches = [each for each in flow.readers[test] if each.op in SWITCHES]
    yield enters

    def iteration(values: Sequence[Value]) -> Scope:
        known = {name: scope.values[name] for name in enters}
        known.update({variable.merge: [value] for variable, value in zip(variables, values, strict=True)})
        known.update({switch.name: [*known[switch.inputs[0][0]]] * 2 for switch in switches})
        return scope.nested(known, {})

    def condition(values: list[Value]) -> Value:
        inner = iteration(values)
        inner.run([test])
        return inner.tensor((test, 0))

    def step(values: list[Value]) -> list[Value]:
        inner = iteration(values)
        inner.run(variable.next[0] for variable in variables)
        return [inner.tensor(variable.next) for variable in variables]

    scope.locate(node)
    passed = {(switch.name, 1): switch.inputs[0][0] for switch in switches}
    unchanged = [passed.get(scope.body.origin(variable.next)) == variable.merge for variable in variables]
    results = loop(condition, step, [scope.tensor((variable.enter, 0)) for variable in variables], unchanged)
    final = dict(zip(by_merge, results, strict=True))
    for switch in switches:
        for reader in flow.readers.get(switch.name, ()):
            if reader.op in EXITS:
                scope.define(reader, [final[switch.inputs[0][0]]])
