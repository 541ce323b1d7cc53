"""Rules that turn `tf` ops into ONNX's: one for each primitive, and for each composite that has an exact kernel."""

from tflower.ir import Module, Rules
from tflower.targets.onnx.lowering import (
    bits,
    control_flow,
    elementwise,
    indexing,
    layers,
    reductions,
    sampling,
    shapes,
)
from tflower.targets.specialized import has_specialized_ops

_FAMILIES = (bits, control_flow, elementwise, indexing, layers, reductions, sampling, shapes)


def rules_for(module: Module) -> Rules:
    tables = [family.RULES for family in _FAMILIES]
    if has_specialized_ops(module):
        from tflower.targets.onnx.lowering import text

        tables.append(text.RULES)
    return Rules(*tables)
