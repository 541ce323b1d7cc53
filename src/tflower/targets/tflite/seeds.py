"""Keeping draws in loops and branches from repeating.

A random kernel starts its stream anew whenever it is prepared, and LiteRT prepares a subgraph again in every call.
Without seeds, the kernel then takes fresh ones.
"""

from __future__ import annotations

from tflower.dialects import tfl
from tflower.ir import Module

_DRAWS = (tfl.random_uniform, tfl.random_standard_normal, tfl.multinomial)


def drop_restarted_seeds(module: Module) -> None:
    signatures = set(module.signatures.values())
    for op in module.walk():
        if op.definition in _DRAWS and op.parent not in signatures:
            op.attributes |= {"seed": 0, "seed2": 0}
