"""The order of the loop passes."""

from __future__ import annotations

from collections.abc import Callable

from tflower.ir import Module, Op, Rules, rewrite
from tflower.passes.cse import merge_duplicates
from tflower.passes.loops import branches, lists, unrolling
from tflower.passes.loops.batching import batch_products, batch_rows
from tflower.passes.loops.cells import thread_cells
from tflower.passes.loops.counted import raise_counted_loop
from tflower.passes.loops.dense_lists import make_lists_dense
from tflower.passes.loops.duplicates import merge_carried_values
from tflower.passes.loops.editing import loops_in
from tflower.passes.loops.hoisting import hoist_invariants
from tflower.passes.loops.layers import raise_layer
from tflower.passes.loops.liveness import drop_dead_values
from tflower.passes.loops.optionals import unwrap_optionals


def run(module: Module, simplifications: Rules) -> None:
    early = Rules(branches.RULES, lists.RULES, simplifications)
    late = Rules(early, lists.EXPANSIONS)
    bodies = [function.body for function in module.functions.values()]

    def on_loops(*passes: Callable[[Op], bool]) -> bool:
        """Each pass edits one loop, and says whether it did."""
        changed = False
        for each in passes:
            for loop in loops_in(module.body):
                changed |= each(loop)
            if changed:
                for body in bodies:
                    drop_dead_values(body)
        return changed

    def simplify(rules: Rules) -> None:
        rewrite(module, rules)
        on_loops(hoist_invariants)
        merge_duplicates(module)

    def form_scans(rules: Rules) -> None:
        if on_loops(merge_carried_values):
            simplify(rules)
        if on_loops(raise_counted_loop, batch_rows):
            simplify(rules)

    # Scans are formed while lists are still lists, and again once those that are left have become tensors.
    rewrite(module, early)
    for body in bodies:
        unwrap_optionals(body)
        drop_dead_values(body)
        thread_cells(body)
        lists.forward_items(body)
    simplify(early)
    form_scans(early)
    if with_lists := [body for body in bodies if lists.has_lists(body)]:
        rewrite(module, late)
        for body in with_lists:
            lists.forward_items(body)
            make_lists_dense(body)
            drop_dead_values(body)
        simplify(late)
        form_scans(late)
    on_loops(raise_layer, batch_products)
    simplify(Rules(late, unrolling.RULES))
