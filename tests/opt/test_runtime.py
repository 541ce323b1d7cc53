"""`-tf-to-tfrt`: its result runs, with its effects in order."""

import numpy as np
import pytest

import tflower
from tests.opt.texts import evaluated, rewritten
from tflower.ir import Session
from tflower.ir.text import parse
from tflower.opt.editing import ops_named

COUNTER = "tensor<!tf_type.resource<tensor<2xf32>>>"
PROGRAM = f"""
func.func @main(%n: tensor<i32>, %x: tensor<2xf32>) -> (tensor<2xf32>, tensor<!tf_type.string>) {{
  %v = "tf.VarHandleOp"() {{container = "", shared_name = "v"}} : () -> {COUNTER}
  "tf.AssignVariableOp"(%v, %x) : ({COUNTER}, tensor<2xf32>) -> ()
  %0:2 = "tf.While"(%n, %v) {{cond = @positive, body = @step, is_stateless = false}} : (tensor<i32>, {COUNTER}) -> (tensor<i32>, {COUNTER})
  %1 = "tf.ReadVariableOp"(%v) : ({COUNTER}) -> tensor<2xf32>
  %2 = "tf.Case"(%n, %1) {{branches = [@double, @negate], is_stateless = true}} : (tensor<i32>, tensor<2xf32>) -> tensor<2xf32>
  %3 = "tf.If"(%n, %2) {{then_branch = @double, else_branch = @negate, is_stateless = true}} : (tensor<i32>, tensor<2xf32>) -> tensor<2xf32>
  %4 = "tf.Const"() {{value = dense<"done"> : tensor<!tf_type.string>}} : () -> tensor<!tf_type.string>
  return %3, %4 : tensor<2xf32>, tensor<!tf_type.string>
}}
func.func private @positive(%n: tensor<i32>, %v: {COUNTER}) -> tensor<i32> {{
  return %n : tensor<i32>
}}
func.func private @step(%n: tensor<i32>, %v: {COUNTER}) -> (tensor<i32>, {COUNTER}) {{
  %0 = "tf.ReadVariableOp"(%v) : ({COUNTER}) -> tensor<2xf32>
  %1 = "tf.PartitionedCall"(%0) {{f = @double}} : (tensor<2xf32>) -> tensor<2xf32>
  "tf.AssignAddVariableOp"(%v, %1) {{device = "/device:GPU:0"}} : ({COUNTER}, tensor<2xf32>) -> ()
  %one = "tf.Const"() {{value = dense<1> : tensor<i32>}} : () -> tensor<i32>
  %2 = "tf.Sub"(%n, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
  return %2, %v : tensor<i32>, {COUNTER}
}}
func.func private @double(%x: tensor<2xf32>) -> tensor<2xf32> {{
  %0 = "tf.AddV2"(%x, %x) {{device = "/device:GPU:0"}} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}}
func.func private @negate(%x: tensor<2xf32>) -> tensor<2xf32> {{
  %0 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}}
"""  # noqa: E501
TO_RUNTIME = "-tf-to-tfrt=default-device=/device:CPU:0"


@pytest.mark.parametrize(("n", "factor"), [(0, -2), (1, -6), (3, -54)])
def test_the_runtime_form_runs(opt, n, factor):
    after = rewritten(opt, PROGRAM, TO_RUNTIME)
    _, found, text = evaluated(after, "chain", np.array(n, np.int32), np.float32([1, -2]))
    assert found.tolist() == [factor, -2 * factor] and text == b"done"


def test_constants_of_any_bytes_and_tensor_lists_run(opt):
    text = r"""func.func @main(%x: tensor<3x2xf32>)
        -> (tensor<2x!tf_type.qint8>, tensor<!tf_type.string>, tensor<i32>) {
      %levels = "tf.Const"() {value = dense<[-100, 7]> : tensor<2x!tf_type.qint8>} : () -> tensor<2x!tf_type.qint8>
      %bytes = "tf.Const"() {value = dense<"\FF"> : tensor<!tf_type.string>} : () -> tensor<!tf_type.string>
      %shape = "tf.Const"() {value = dense<2> : tensor<1xi32>} : () -> tensor<1xi32>
      %list = "tf.TensorListFromTensor"(%x, %shape) : (tensor<3x2xf32>, tensor<1xi32>) -> tensor<!tf_type.variant>
      %length = "tf.TensorListLength"(%list) : (tensor<!tf_type.variant>) -> tensor<i32>
      return %levels, %bytes, %length : tensor<2x!tf_type.qint8>, tensor<!tf_type.string>, tensor<i32>
    }"""
    _, *results = evaluated(rewritten(opt, text, TO_RUNTIME), "chain", np.zeros((3, 2), "f"))
    assert [each.tolist() for each in results] == [[-100, 7], b"\xff", 3]


def test_an_effect_deep_in_calls_keeps_its_place(opt):
    call = 'func.func private @{}() {{ "tf.PartitionedCall"() {{f = @{}}} : () -> ()\n return }}'.format
    text = call("outer", "inner") + call("inner", "effect") + call("idle", "idle")
    text += 'func.func private @effect() { "tf.Unknown"() : () -> ()\n return }'
    functions = parse(rewritten(opt, text, TO_RUNTIME), infer=False).functions
    ends = {name: functions[name].body.results[0].op.definition.name for name in ("outer", "idle")}
    assert ends == {"outer": "tfrt.call", "idle": "tfrt.merge.chains"}


def test_each_effect_waits_for_the_last(opt):
    main = parse(rewritten(opt, PROGRAM, TO_RUNTIME), infer=False).functions["main"]
    _, assign, read = ops_named(main, "tfrt_fallback_async.executeop.seq")
    (test,), (loop,) = ops_named(main, "tfrt.call"), ops_named(main, "tfrt.while")
    assert (test.operands[0].op, loop.operands[1].op, read.operands[0].op) == (assign, test, loop)
    assert read.result in main.body.results[0].operands


@pytest.mark.parametrize(("device", "message"), [("", "it has no device"), ("cpu", "'cpu' is no name of a device")])
def test_the_runtime_needs_devices(opt, device, message):
    status, _, err = opt(PROGRAM, f"-tf-to-tfrt=default-device={device}")
    assert status == 1 and f"tf.VarHandleOp: {message}" in err


def test_a_saved_model_runs_in_the_runtime_form(opt, request):
    model = str(request.config.rootpath / "examples" / "shapes")
    flags = (
        "-tf-include-variables-in-initializers -tf-executor-to-functional-conversion -tf-to-tfrt=default-device=/CPU:0"
    )
    functions = parse(
        rewritten(opt, "", "-savedmodel-signaturedefs-to-mlir", model, *flags.split()), infer=False
    ).functions
    session, signature = Session(), tflower.load(model).signature()
    images = np.load(f"{model}.npz")[next(iter(signature.inputs))][0]
    session.run(functions["restore"].body, [None])
    _, result = session.run(functions["serving_default"].body, [None, images])
    np.testing.assert_allclose(result, *signature(images).values(), atol=1e-4)
