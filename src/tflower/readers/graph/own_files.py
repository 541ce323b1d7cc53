"""Recognising a stateful GraphDef that tflower wrote."""

from __future__ import annotations

import re

from tflower.readers.graph.model import Model
from tflower.readers.graph.nodes import port_of

_INIT = re.compile(r"init(__\d+)?")


def own_init_op(model: Model) -> str | None:
    """The node that gives the variables and tables the values that the model was converted with.

    TensorFlow's own `init` would give untrained weights. It goes through the very nodes that the model reads its
    variables from, whereas tflower's has handles of its own.
    """
    protos = model.protos
    name = next((name for name, proto in protos.items() if proto.op == "NoOp" and _INIT.fullmatch(name)), None)
    if name is None:
        return None
    queue, needed = [name], {name}
    for each in queue:
        sources = {source for source in _sources(model, each) if source in protos and source not in needed}
        needed |= sources
        queue += sources
    handles = {each for each in needed if protos[each].op.startswith(("Var", "HashTable", "Mutable"))}
    is_apart = all(handles.isdisjoint(_sources(model, each)) for each in protos.keys() - needed)
    return name if handles and is_apart else None


def _sources(model: Model, name: str) -> set[str]:
    return {port_of(text.removeprefix("^"))[0] for text in model.protos[name].input}
