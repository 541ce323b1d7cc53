"""The outputs of a graph that does not say what they are."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tflower.readers.graph.input_types import PLACEHOLDERS
from tflower.readers.graph.model import Model
from tflower.readers.graph.nodes import port_of
from tflower.readers.graph.own_files import own_init_op

# What saves, restores, initialises, trains or logs is no output, and a tensor that only such ops read may be one.
_CHORES = (
    "NoOp|Assert|Save|Restore|MergeV2Checkpoints|Assign|(Resource)?(Sparse)?Apply|(Resource)?Scatter[^N]|"
    "InitializeTable|LookupTableImport|Queue(Enq|Close|Size)|.*Summary|(Var)?Is(Variable)?Initialized|PrintV2|IteratorTo|MakeIt"
)
_CHORE_SCOPES = r"(.*/)?(gradients(_\d+)?|Initializer|assert_\w+)/|save(_\d+)?/"  # their ops are ordinary ones
_SOURCES = ("Const", "Variable", "VariableV2", "VarHandleOp", "PlaceholderWithDefault", *PLACEHOLDERS)
_COPIED_UNASKED = ("Switch", "RefSwitch", "Variable", "VariableV2")
_ONE_RESULT = ("Merge", "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")  # the others are bookkeeping


def loose_ends(model: Model, inputs: Sequence[str]) -> list[str]:
    """The tensors that nothing reads, but for chores. Only those that depend on an input, if there are any."""
    ops = {name: proto.op for name, proto in model.protos.items()}
    readers: dict[str, list[str]] = {}
    for name, proto in model.protos.items():
        for text in proto.input:
            readers.setdefault(port_of(text.removeprefix("^"))[0], []).append(name)
    is_chore, is_in_chore = re.compile(_CHORES).match, re.compile(_CHORE_SCOPES).match
    chores = {name for name, op in ops.items() if is_chore(op) or is_in_chore(name)}
    queue = [port_of(each)[0] for each in inputs] or [name for name, op in ops.items() if op in PLACEHOLDERS]
    reached = set(queue)
    for name in queue:
        for reader in readers.get(name, ()):
            if reader not in reached and reader not in chores:
                reached.add(reader)
                queue.append(reader)
    body = model.graph

    def is_end(name: str) -> bool:
        if name in chores or ops[name] in (*_SOURCES, "Exit", "Switch") or not chores.issuperset(readers.get(name, ())):
            return False
        return ops[name] != "Identity" or ops.get(body.node(name).inputs[0][0]) not in _COPIED_UNASKED

    ends = list(filter(is_end, ops))
    is_own = own_init_op(model) is not None  # its outputs may depend on its variables alone
    ends = [name for name in ends if name in reached and not is_own] or [name for name in ends if name not in readers]
    ends = ends or [name for name, op in ops.items() if op == "Exit"] or [n for n in ops if n not in chores][-1:]
    counts = [1 if ops[name] in _ONE_RESULT else len(body.node(name).form.dtypes or [None]) for name in ends]
    return [f"{name}:{i}" if i else name for name, count in zip(ends, counts, strict=True) for i in range(count)]
