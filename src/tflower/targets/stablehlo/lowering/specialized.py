"""Ops of the families that load on first use."""

from __future__ import annotations

from tflower.dialects import tf
from tflower.ir import Op, Rules, Value
from tflower.targets.stablehlo import ops
from tflower.targets.stablehlo.lowering.reductions import float_accumulator

RULES = Rules()


@RULES.on(tf.AvgPoolGrad, tf.AvgPool3DGrad)
def widen_gradient(orig_input_shape: Value, grad: Value, *, op: Op) -> Value | None:
    wide = float_accumulator(grad.dtype)
    if wide is grad.dtype:
        return None
    return tf.cast(op.definition(orig_input_shape, tf.cast(grad, wide), **op.attributes), grad.dtype)


@RULES.on(tf.XlaSharding)
def annotate(input: Value, *, op: Op) -> Value:
    if not (sharding := op["sharding"]):
        return input
    attributes = {"call_target_name": "Sharding", "mhlo.sharding": sharding}
    if unspecified := op["unspecified_dims"]:
        attributes["backend_config"] = f"unspecified_dims=[{','.join(map(str, unspecified))}]"
    return ops.emit("custom_call", [input], input.type, **attributes)
