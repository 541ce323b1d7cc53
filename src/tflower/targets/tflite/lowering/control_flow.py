"""Branches and loops."""

from __future__ import annotations

import math

from tflower.dialects import tf, tfl
from tflower.dialects.tf.extents import extent
from tflower.dialects.tf.row_buffers import first_rows
from tflower.dialects.tf.support import Extent
from tflower.ir import Block, Builder, Dims, Module, Op, Rules, Type, Value, const, dtypes
from tflower.ir.dims import SymbolicDim
from tflower.ir.folding import FREE_ELEMENTS

RULES = Rules()

_LEAST_CHUNK = 64  # steps
_MOST_COPIED_BYTES = 64 << 10  # in each step, before chunks pay
_LEAST_FILLED = 256  # elements
_MOST_TRACED = 32  # values behind a condition


@RULES.on(tf.IfRegion)
def if_(cond: Value, *, op: Op) -> list[Value]:
    return list(tfl.if_(cond, [], regions=op.regions))


@RULES.on(tf.CaseRegion)
def case(branch_index: Value, *, op: Op) -> list[Value]:
    """A search by halves. An index that is out of range ends at the last branch."""

    def among(branches: list[Block], first: int) -> list[Value]:
        if len(branches) == 1:
            return tf.inlined(branches[0])
        half = len(branches) // 2
        below = index < first + half
        return list(tf.cond(below, lambda: among(branches[:half], first), lambda: among(branches[half:], first + half)))

    index = tf.SelectV2(branch_index < 0, len(op.regions), branch_index)
    return among(list(op.regions), 0)


@RULES.on(tf.WhileRegion)
def while_(input: list[Value], *, op: Op) -> list[Value]:
    return list(tfl.while_(input, regions=op.regions))


@RULES.on(tf.Scan)
def scan_in_chunks(length: Value, input: list[Value], *, states: int, op: Op) -> list[Value] | None:
    """WHILE copies what it carries in every step, so filling one long tensor takes time in the square of its length.

    Here an inner loop fills a chunk of about the root of that length, and an outer one collects the chunks.
    """
    outputs = tf.Outputs(op)
    sizes = [output.type.size for output in outputs.used]
    is_small = None not in sizes and 4 * sum(filter(None, sizes)) <= _MOST_COPIED_BYTES
    if is_small or (length.item is not None and length.item <= _LEAST_CHUNK):
        return None
    steps = extent(length)
    room = steps if isinstance(steps, int) else tf.Maximum(steps, 1)  # LiteRT checks the body even if it never runs
    chunk = _chunk_length(room)
    padded = (room + chunk - 1) // chunk * chunk
    blank_chunks = outputs.unfilled(chunk)

    def fill_chunk(start: Value, *carried: Value) -> list[Value]:
        def step(offset: Value, *inner: Value) -> list[Value]:
            results = tf.scan_step(op, start + offset, inner[:states])
            return [offset + 1, *results[:states], *outputs.with_step(inner[states:], offset, results)]

        count = tf.Minimum(steps - start, chunk)
        _, *inner = tf.while_loop(lambda offset, *_: offset < count, step, [0, *carried[:states], *blank_chunks])
        return [start + chunk, *inner[:states], *outputs.with_rows(carried[states:], start, inner[states:])]

    initial = [0, *input[:states], *outputs.unfilled(padded)]
    _, *finals = tf.while_loop(lambda start, *_: start < steps, fill_chunk, initial)
    return [*finals[:states], *outputs.results([first_rows(buffer, steps) for buffer in finals[states:]])]


def _chunk_length(steps: Extent) -> Extent:
    if isinstance(steps, int):
        return max(_LEAST_CHUNK, math.isqrt(steps))
    guess = (256 + steps // 256) // 2  # two of Newton's steps towards the root, so that no floats are needed
    return tf.Minimum(steps, tf.Maximum((guess + steps // guess) // 2, _LEAST_CHUNK))


def finish(module: Module) -> None:
    """Make each region a subgraph that LiteRT runs rightly. This comes after every rewrite."""
    for op in reversed(module.walk()):  # inner ones first
        if op.definition in (tfl.if_, tfl.while_):
            if op.definition is tfl.while_ and _may_grow_unseen(op):
                _make_dynamic(op)
            if op.definition is tfl.if_ and (_tests_a_shape(op) or _follows_a_branch(op)):
                _check_only_when_taken(op)
            if op.definition is tfl.while_:
                _fill_zeros(op)
            _pass_captures(op)
            for block in op.regions:
                _separate_results(block, in_place=op.definition is tfl.while_ and block is op.regions[1])


def _carry(loop: Op, start: Value) -> list[Value]:
    """Add an operand to an IF or WHILE. Returns the argument that it is in each region."""
    loop.set_operands([*loop.operands, start])
    arguments = [Value(start.type) for _ in loop.regions]
    for block, argument in zip(loop.regions, arguments, strict=True):
        block.arguments.append(argument)
    if loop.definition is tfl.while_:
        loop.results.append(Value(start.type, loop))
        loop.regions[1].terminator.set_operands([*loop.regions[1].results, arguments[1]])
    return arguments


def _pass_captures(op: Op) -> None:
    """Constants need no operand, and a handle is made again where it is used. WHILE does not copy the others."""
    for value in op.captures():
        source = value.op
        if source is not None and (source.definition.is_constant or source.definition is tfl.no_value):
            continue
        is_handle = value.dtype.is_handle and source is not None and not source.operands and not source.regions
        if source is not None and is_handle:
            copies = [source.clone({}) for _ in op.regions]
            for block, copy in zip(op.regions, copies, strict=True):
                block.insert(copy, block.first)
            stand_ins = [copy.result for copy in copies]
        else:
            stand_ins = _carry(op, value)
        for block, stand_in in zip(op.regions, stand_ins, strict=True):
            for user in [user for user in value.uses if user.block is block]:
                user.set_operands([stand_in if operand is value else operand for operand in user.operands])
            if stand_in.op is not None and not stand_in.uses:
                stand_in.op.erase()


def _separate_results(block: Block, in_place: bool) -> None:
    """Give each result a tensor of its own, made by an op of the block.

    LiteRT points a subgraph's inputs and outputs at its caller's tensors, so a result that is also an argument
    or another result would be overwritten, or never written. A loop's body may hand an argument on `in_place`.
    """
    results: list[Value] = []
    with Builder.ahead_of(block.terminator):
        for position, result in enumerate(block.results):
            is_own = result.op is not None and result.op.block is block and result.tensor is None
            is_handed_on = in_place and result is block.arguments[position]
            is_fine = (is_own and result not in results) or is_handed_on or result.dtype.is_handle
            results.append(result if is_fine else _copy(result))
    block.terminator.set_operands(results)


def _copy(x: Value) -> Value:
    if x.type.size is not None:
        return tfl.reshape(x, const(x.shape, dtypes.int32), types=[x.type])
    shape_type = Type.of(dtypes.int32, [None if x.type.shape is None else x.rank])
    return tfl.reshape(x, tfl.shape(x, out_type=dtypes.int32, types=[shape_type]), types=[x.type])


def _may_grow_unseen(loop: Op) -> bool:
    """WHILE takes a shape as steady if its first size goes from 0 to 1 or back in the first step."""
    body = loop.regions[1]
    for start, argument, step in zip(loop.operands, body.arguments, body.results, strict=True):
        before, after = argument.type.shape, step.type.shape
        if not _has_same_first_size(before, after) and (start.type.sizes or (-1,))[0] <= 1:
            return True
    return False


def _has_same_first_size(before: Dims | None, after: Dims | None) -> bool:
    if before is None or after is None or len(before) != len(after):
        return False
    return before[:1] == after[:1] or (isinstance(after[0], SymbolicDim) and before[0] in (after[0].broadcast_of or ()))


def _make_dynamic(loop: Op) -> None:
    """A body with a tensor whose shape depends on data has its shapes looked at in every step."""
    with Builder.ahead_of(loop):
        _, one = _carry(loop, const([1]))
    body = loop.regions[1]
    with Builder.ahead_of(body.terminator):
        body.terminator.set_operands([*body.results[:-1], tfl.reshape(one, one, types=[one.type])])


def _tests_a_shape(branch: Op) -> bool:
    """Whether the condition follows from shapes, so that it may be there to keep an op from shapes it rejects."""
    values = [branch.operands[0]]
    seen: set[Value] = set()
    while values and len(seen) < _MOST_TRACED:
        value = values.pop()
        if value.definition is tfl.shape:
            return True
        if value not in seen and not value.dtype.is_float:
            seen.add(value)
            values += value.operands
    return False


def _follows_a_branch(branch: Op) -> bool:
    """Whether it uses a tensor whose shape an earlier branch decides, as that one's gradient does."""
    return any(value.definition is tfl.if_ and value.type.size is None for value in branch.captures())


def _check_only_when_taken(branch: Op) -> None:
    """IF checks the shapes in both branches before it runs, but only up to a tensor whose shape depends on data."""
    with Builder.ahead_of(branch):
        arguments = _carry(branch, const([1]))
    for block, one in zip(branch.regions, arguments, strict=True):
        with Builder(block, block.first, branch.location):
            tfl.reshape(one, one, types=[one.type])


def _fill_zeros(loop: Op) -> None:
    """Folding has made the blank outputs constants, which would take room in the file."""
    starts = []
    with Builder.ahead_of(loop):
        for start in loop.operands:
            tensor = start.tensor
            is_large = (
                tensor is not None and tensor.dtype is dtypes.float32 and _LEAST_FILLED < tensor.size <= FREE_ELEMENTS
            )
            if tensor is not None and is_large and not tensor.array().view("u4").any():
                start = tfl.fill(const(tensor.shape), const(0.0), types=[start.type])
            starts.append(start)
    replaced = loop.operands
    loop.set_operands(starts)
    for start in replaced:
        if start.op is not None and not start.uses and start.tensor is not None:
            start.op.erase()
