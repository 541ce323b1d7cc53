"""Drop the private functions that nothing refers to."""

from __future__ import annotations

from tflower.ir import Function, Module
from tflower.ir.symbols import references


def run(module: Module) -> None:
    unused = {name: f for name, f in module.functions.items() if f.attributes.get("sym_visibility") == "private"}
    reached = [op for op in module.body if not (isinstance(op, Function) and op.name in unused)]
    for top in reached:
        named = [reference.name for op in (top, *top.walk()) for reference in references(op.attributes)]
        reached += [unused.pop(name) for name in named if name in unused]
    for function in unused.values():
        function.erase()
