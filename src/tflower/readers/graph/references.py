"""TF1's ref variables, as resource variables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from tflower.dialects import tf
from tflower.errors import InvalidModel, Unsupported
from tflower.ir import PartialShape, Value, const
from tflower.ir.types import shapes_agree
from tflower.readers.graph.nodes import Node
from tflower.readers.graph.resources import variable_name
from tflower.readers.graph.scope import HANDLERS, Scope, handles

_OPTIMIZERS = (
    "AdaMax Adadelta Adagrad AdagradDA AdagradV2 Adam AddSign CenteredRMSProp Ftrl FtrlV2 GradientDescent Momentum "
    "PowerSign ProximalAdagrad ProximalGradientDescent RMSProp"
)
_SCATTERS = "Add Div Max Min Mul Sub Update NdAdd NdMax NdMin NdSub NdUpdate"


@handles("Variable", "VariableV2", "TemporaryVariable")
def _variable(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    shape = node.form.attributes.get("shape", PartialShape(None))
    if node.op == "Variable" and not shape.sizes:  # it wrote a scalar and an unknown rank alike
        shape = PartialShape(None)
    handle = tf.VarHandleOp(
        dtype=node.form["dtype"], shape=shape, shared_name=variable_name(scope.model, node, scope.prefix)
    )
    scope.model.references.add(handle)
    return [handle]


@handles("DestroyTemporaryVariable")
def _last_read(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    return [scope.model.read(operands[0])]


def _written(scope: Scope, operands: list[Value]) -> Value:
    if operands[0] not in scope.model.references:
        raise Unsupported(
            "it changes a tensor that is not a variable, as in a graph that was frozen while training",
            "Export the model for inference, or fetch only outputs that do not need this op.",
        )
    return operands[0]


@handles("Assign")
def _assign(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    held = tf.held_type(_written(scope, operands))
    is_first_value = scope.model.module.initializer is not None and operands[1].tensor is not None  # checked later
    if held is not None and not is_first_value and not shapes_agree(held.sizes, operands[1].type.sizes):
        raise Unsupported(f"it gives a {held} variable another shape", "Create the variable with validate_shape=False.")
    tf.AssignVariableOp(*operands)
    return operands[:1]


@handles("IsVariableInitialized")
def _is_initialized(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    return [tf.VarIsInitializedOp(operands[0]) if operands[0] in scope.model.references else const(True)]


@handles("CountUpTo")
def _count(scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    before = scope.model.read(_written(scope, operands))
    limit = node.form["limit"]
    tf.Assert(before < limit, [const(f"the count has reached its limit of {limit}".encode())])
    tf.AssignVariableOp(operands[0], tf.Minimum(before + 1, limit))
    return [before]


def _update(op: str, scope: Scope, node: Node, operands: list[Value]) -> Sequence[Value]:
    variable, attributes = _written(scope, operands), dict(node.form.attributes)
    if op.endswith("VariableOp") or (op.startswith("ResourceScatter") and "Nd" not in op):
        if "T" not in attributes:
            raise InvalidModel("it lacks the attribute 'T'")
        attributes["dtype"] = attributes.pop("T")
    scope.build_as(op, node, operands, attributes)
    return [variable]


HANDLERS.update({f"Assign{name}": partial(_update, f"Assign{name}VariableOp") for name in ("Add", "Sub")})
HANDLERS.update({
    op: partial(_update, f"Resource{op}")
    for op in [
        *[f"{kind}Apply{name}" for name in _OPTIMIZERS.split() for kind in ("", "Sparse")],
        *[f"Scatter{name}" for name in _SCATTERS.split()],
        "StridedSliceAssign",
    ]
})  # fmt: skip
