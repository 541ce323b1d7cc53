"""Naming an op of `dialects.tf.specialized` loads all its families, so a target only does once a model has one."""

from __future__ import annotations

from tflower.dialects import tf
from tflower.ir import Module

_PACKAGE = f"{tf.__name__}.specialized"


def has_specialized_ops(module: Module) -> bool:
    definitions = {op.definition for op in module.walk()}
    return any(definition.signature.__module__.startswith(_PACKAGE) for definition in definitions)
