"""MLIR text that no tool printed, read as a model."""

import numpy as np
import pytest

from tflower import readers
from tflower.engines.numpy import NumpyEngine
from tflower.errors import TflowerError
from tflower.ir import ArrayTensor, dtypes
from tflower.options import ReadOptions

NAMED = """
func.func @main(%x: tensor<?xf32>, %n: tensor<i32>) -> (tensor<*xf32>, tensor<*xf32>)
    attributes {tf.entry_function = {inputs = "x,n", outputs = "picked,negated"}} {
  %0 = "tf.If"(%n, %x) {then_branch = @twice, else_branch = @same, is_stateless = true}
      : (tensor<i32>, tensor<?xf32>) -> tensor<*xf32>
  %1 = "tf.Neg"(%x) {T = f32, device = "/CPU:0", _class = ["a"]} : (tensor<?xf32>) -> tensor<*xf32>
  return %0, %1 : tensor<*xf32>, tensor<*xf32>
}
func.func private @twice(%x: tensor<*xf32>) -> tensor<*xf32> {
  %two = arith.constant dense<2.0> : tensor<f32>
  %0 = "tf.Mul"(%x, %two) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
func.func private @same(%x: tensor<*xf32>) -> tensor<*xf32> { return %x : tensor<*xf32> }
"""
NEGATED = '%0 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>'
IMAGE = "tensor<1x2x1xf32>"
ODDLY_PADDED = f'%0 = "tflower.PoolMax"(%x) {{padding = "FULL", strides = [1], window = [1]}} : ({IMAGE}) -> {IMAGE}'


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "model.mlir").write_bytes(text.encode())
        return readers.read(tmp_path / "model.mlir", ReadOptions(**options))

    return read


def function(body, argument="tensor<2xf32>", result="tensor<2xf32>"):
    return f"func.func @main(%x: {argument}) -> {result} {{\n{body}\nreturn %0 : {result}\n}}"


@pytest.mark.parametrize(("n", "picked"), [(0, 3), (5, 6)])
def test_main_is_the_default_signature(read, n, picked):
    results = NumpyEngine(read(NAMED)).run("serving_default", {"x": np.float32([3]), "n": np.int32(n)})
    assert {name: array.tolist() for name, array in results.items()} == {"picked": [picked], "negated": [-3]}


def test_shapes_and_outputs_can_be_chosen(read):
    signature = read(NAMED, inputs={"x": (4,)}, outputs=["negated"]).signatures["serving_default"]
    assert {name: value.type.sizes for name, value in signature.outputs.items()} == {"negated": (4,)}


def test_a_placeholder_with_a_default_is_that_default(read):
    module = read(function(NEGATED.replace("Neg", "PlaceholderWithDefault")))
    (result,) = NumpyEngine(module).run("serving_default", {"x": np.float32([3, 4])}).values()
    assert result.tolist() == [3, 4]


def test_variables_without_names_are_distinct(read):
    handle = "tensor<!tf_type.resource<tensor<2xf32>>>"
    body = f"""%a = "tf.VarHandleOp"() : () -> {handle}
        %b = "tf.VarHandleOp"() : () -> {handle}
        %minus = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
        "tf.AssignVariableOp"(%a, %x) : ({handle}, tensor<2xf32>) -> ()
        "tf.AssignVariableOp"(%b, %minus) : ({handle}, tensor<2xf32>) -> ()
        %0 = "tf.ReadVariableOp"(%a) : ({handle}) -> tensor<2xf32>"""
    results = NumpyEngine(read(function(body))).run("serving_default", {"input_0": np.float32([1, 2])})
    assert results["output_0"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (NAMED, {"signatures": ["other"]}, "no signature 'other'; it has serving_default"),
        (NAMED, {"inputs": {"x": (1, 2)}}, "only its unknown sizes can be set"),
        (NAMED, {"outputs": ["inner"]}, "cannot be cut at 'inner'"),
        (
            function('%0 = "tf.Neg"(%x) {odd} : (tensor<2xf32>) -> tensor<2xf32>'),
            {},
            "attribute 'odd' is not supported",
        ),
        (function("%0 = call @main(%x) : (tensor<2xf32>) -> tensor<2xf32>"), {}, "recursive"),
        (function('%0 = "tf.Neg"(%x, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>'), {}, "mlir:2:6: tf.Neg"),
        (function('%0 = "x.y"() : () -> tensor<2xf32>', "tensor<!tf_type.f32ref>"), {}, "cannot hold"),
        (function('cf.br ^a ^a: %0 = "x.y"() : () -> tensor<2xf32>'), {}, "several blocks"),
        ('func.func @main(%x: tensor<f32>) { "my.end"(%x) : (tensor<f32>) -> () }', {}, "does not end with a return"),
        (function(NEGATED, 'tensor<2xf32> {tf_saved_model.index_path = ["\\FF"]}'), {}, "UTF-8|index_path"),
        (function("%0 = " + '"x.y"() ({' * 1000), {}, "nests more than 64"),
        (function(ODDLY_PADDED, IMAGE, IMAGE), {}, "'FULL' is not a kind of padding"),
        ("module {}", {}, "no public function"),
    ],
)
def test_refusals(read, text, options, message):
    with pytest.raises(TflowerError, match=message):
        read(text, **options)


def large_constant(digits, type, in_resource=False):
    value = "dense_resource<blob>" if in_resource else f'dense<"0x{digits}">'
    text = function(f'// é\r\n%0 = "tf.Const"() {{value = {value} : {type}}} : () -> {type}', result=type)
    return (
        "\ufeff"
        + text
        + f'\n{{-#\ndialect_resources: {{builtin: {{\nblob: "0x04000000{digits}"\n}}}}\n#-}}' * in_resource
    )


@pytest.mark.parametrize("in_resource", [False, True])
@pytest.mark.parametrize(("dtype", "element"), [("float32", "f32"), ("int8", "i8"), ("bool", "i1")])
def test_large_constants_stay_in_the_file(read, dtype, element, in_resource):
    array = np.random.default_rng(0).integers(-3, 3, (300, 501)).astype(dtype)
    module = read(large_constant(array.tobytes().hex(), f"tensor<300x501x{element}>", in_resource))
    tensor = module.signatures["serving_default"].outputs["output_0"].tensor
    assert isinstance(tensor, ArrayTensor) == (dtype == "bool")  # which MLIR's versions store in different ways
    np.testing.assert_array_equal(tensor.array(), array)


def test_a_long_string_of_digits_is_still_a_string(read):
    module = read(large_constant("ab" * 20_000, "tensor<!tf_type.string>"))
    assert module.signatures["serving_default"].outputs["output_0"].item == b"0x" + b"ab" * 20_000


@pytest.mark.parametrize(("last", "message"), [("", "39999 bytes are not 40000"), ("zz", "not all hexadecimal")])
def test_large_constants_that_are_damaged(read, last, message):
    with pytest.raises(TflowerError, match=message):
        module = read(large_constant("00" * 39_999 + last, "tensor<40000xi8>"))
        NumpyEngine(module).run("serving_default", {"input_0": np.float32([1, 2])})


def test_written_types_do_not_hide_an_unsupported_form(read):
    cast = '%0 = "tf.Cast"(%x) {Truncate = true} : (tensor<2xf32>) -> tensor<2xf16>'
    signature = read(function(cast, result="tensor<2xf16>")).signatures["serving_default"]
    assert signature.outputs["output_0"].dtype is dtypes.unknown
