"""MLIR's own `arith`, `scf`, `cf` and `tensor`."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.dialects.syntax.cf import passed
from tflower.dialects.verifiers.checks import (
    Context,
    named,
    need,
    need_count,
    need_matching,
    need_parent,
    need_regions,
    types_agree,
    verifier_for,
)
from tflower.ir import Op
from tflower.ir.text.attribute_printer import same_type, tensor_type, type_text
from tflower.ir.text.blocks import SUCCESSORS

arith, scf = verifier_for("arith"), verifier_for("scf")


@arith("constant")
def value_has_result_type(*, op: Op) -> None:
    type = tensor_type(op["value"])
    need(same_type(type, op.result.type), f"its result must have the type of its value, {type_text(type)}")


@arith("addf subf mulf divf remf maximumf minimumf addi subi muli divsi divui remsi remui andi ori xori")
def operands_have_result_type(*, op: Op) -> None:
    need_count(op.operands, 2, "operands")
    need_count(op.results, 1, "results")
    need_matching(named(op.operands, "operand"), named(op.results, "result") * 2, "", same_type)
    is_float = op.definition.short_name.endswith("f")
    need(op.result.dtype.is_float == is_float, f"its operands must be {'floats' if is_float else 'integers'}")


@verifier_for("tensor")("cast")
def cast_can_hold(*, op: Op) -> None:
    need_matching(named(op.operands, "operand"), named(op.results, "result"), "its operands and results", types_agree)


@scf("yield")
def yields_the_results(*, op: Op) -> None:
    parent = need_parent(op, "scf.if", "scf.for", "scf.while", "scf.execute_region", "scf.index_switch")
    if parent.definition.short_name != "while":
        results = named(parent.results, "result")
        need_matching(named(op.operands, "operand"), results, "its operands and its parent's results", same_type)


@scf("if")
def if_has_branches(*, op: Op) -> None:
    need_count(op.operands, 1, "operands")
    need_count(op.regions, 2, "regions")
    need(op.regions[0].first and (op.regions[1].first or not op.results), "it needs a block for each way it can go")


@scf("for")
def for_carries_its_results(*, op: Op) -> None:
    (body,) = need_regions(op, 1, "scf.yield")
    need_count(op.operands, 3, "operands", at_least=True)
    for values, what in ((op.operands[3:], "initial value"), (body.arguments[1:], "carried argument")):
        need_matching(named(values, what), named(op.results, "result"), f"its {what}s and results", same_type)


@verifier_for("cf")("cond_br")
def has_a_condition(*, op: Op, operandSegmentSizes: Sequence[int]) -> None:
    need(operandSegmentSizes[0] == 1, "it needs one condition")
    need_count(op.operands, sum(operandSegmentSizes), "operands", why="as its segment sizes say")


@verifier_for("cf")("br cond_br")
def passes_the_arguments(*, op: Op, context: Context) -> None:
    assert op.block is not None
    labels = context.labels(op.block)
    for label, values in zip(op[SUCCESSORS], passed(op), strict=True):
        arguments = named(labels[label].results, f"{label}'s argument")
        need_matching(named(values, "operand"), arguments, f"its operands and {label}'s arguments", same_type)
