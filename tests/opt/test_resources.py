"""The passes on variables leave them with the values that they had."""

import numpy as np
import pytest

from tests.opt.texts import evaluated, noise, rewritten, variable
from tflower.ir import Session
from tflower.ir.text import parse


def main_of(types, body):
    arguments = ", ".join(f"%{name}: {type}" for name, type in types.items())
    op, _, names = body.partition("(")
    names, _, attributes = names.partition(")")
    operands = ", ".join(types[name.strip("% ")] for name in names.split(","))
    return f'func.func @main({arguments}) {{\n"tf.{op}"({names}){attributes} : ({operands}) -> ()\nreturn\n}}'


HANDLE, FLOAT = "tensor<!tf_type.resource<tensor<4x3xf32>>>", "tensor<f32>"
STEP_TYPES = dict.fromkeys("abc", HANDLE) | {"x": FLOAT, "y": FLOAT, "grad": "tensor<4x3xf32>", "rows": "tensor<4xi32>"}


@pytest.mark.parametrize(
    "body",
    [
        "ResourceApplyAdam(%a, %b, %c, %x, %y, %x, %y, %x, %y, %grad) {use_nesterov = true}",
        'ResourceApplyRMSProp(%a, %b, %c, %x, %y, %x, %y, %grad) {device = "/CPU:0"}',
        "ResourceSparseApplyAdagrad(%a, %b, %x, %grad, %rows)",
        *[f"ResourceScatter{kind}(%a, %rows, %{what})" for kind in ("Add", "Update", "Max") for what in ("grad", "x")],
    ],
)
def test_resource_ops_decompose(opt, body):
    def final_state(text):
        variables = [variable(abs(noise(4, 3, seed=seed))) for seed in range(3)]
        evaluated(text, *variables, np.array(0.3, "f"), np.array(0.8, "f"), noise(4, 3), np.int32([2, 0, 2, 3]))
        return [each.array for each in variables]

    before = main_of(STEP_TYPES, body)
    after = rewritten(opt, before, "-tf-device-decompose-resource-ops")
    assert "tf.Resource" not in after
    np.testing.assert_allclose(final_state(after), final_state(before), rtol=1e-6)


@pytest.mark.parametrize(
    ("algorithm", "state", "next_state"),
    [(1, [-300, 4, 77], [468, 5, 77]), (3, [5, -1, 77], [773, -1, 77]), (2, [-300, 77], [468, 77])],
)
def test_generators_skip_with_a_carry(opt, algorithm, state, next_state):
    handle = f"tensor<!tf_type.resource<tensor<{len(state)}xi64>>>"
    text = f"""func.func @main(%state: {handle}, %delta: tensor<ui64>) -> tensor<3xi64> {{
      %alg = "tf.Const"() {{value = dense<{algorithm}> : tensor<i32>}} : () -> tensor<i32>
      %0 = "tf.RngReadAndSkip"(%state, %alg, %delta) : ({handle}, tensor<i32>, tensor<ui64>) -> tensor<3xi64>
      return %0 : tensor<3xi64>
    }}"""
    after, held = rewritten(opt, text, "-tf-device-decompose-resource-ops"), variable(np.int64(state))
    assert "Rng" not in after
    assert evaluated(after, held, np.array(3, np.uint64))[0].tolist() == [*state, 0][:3]
    assert held.array.tolist() == next_state
    wrong_size = text.replace(handle, handle.replace(str(len(state)), "5"))
    assert "Rng" in rewritten(opt, wrong_size, "-tf-device-decompose-resource-ops")


def test_a_reference_that_is_only_read_becomes_a_resource(opt, request):
    text = (request.path.parent / "passes" / "readonly_references.mlir").read_text().partition("// -----")[0]
    (function,) = parse(rewritten(opt, text, "-tf-readonly-references-to-resources"), infer=False).functions.values()
    session = Session({"bias": variable(np.int32([4, 5, 6])), "other": variable(np.int32([0, 0, 0]))})
    assert session.run(function.body)[0].tolist() == [4, 5, 6]
