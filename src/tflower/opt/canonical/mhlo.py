"""Conversions that change nothing."""

from __future__ import annotations

from tflower.ir import Op, Rules, Value, lookup
from tflower.ir.text.attribute_printer import same_type

RULES = Rules()


@RULES.on(lookup("mhlo.convert"))
def drop_conversion(operands: list[Value], *, op: Op) -> Value | None:
    is_same = len(operands) == len(op.results) == 1 and same_type(operands[0].type, op.result.type)
    return operands[0] if is_same else None
