"""To MHLO and back, and the groups of its ops that one of TensorFlow's stands for."""

import re

import numpy as np
import pytest

from tests.opt.texts import evaluated, kinds, noise, one_op, rewritten


def elementwise(element, lines):
    """Each line is a result, an MHLO op or a comparison, and operands. A number is a constant."""
    type, flag, body = f"tensor<8x{element}>", "tensor<8xi1>", []
    types = {"x": type, "y": type}
    for name, op, *operands in map(str.split, lines.split(";")):
        for number in [each for each in operands if each not in types]:
            types[number] = type
            body.append(f"%v{number} = mhlo.constant dense<{number}> : {type}")
        types[name] = flag if op.isupper() or op in ("and", "or") else type
        direction = f"{{comparison_direction = #mhlo<comparison_direction {op}>}}" * op.isupper()
        given, taken = ", ".join(f"%v{each}" for each in operands), ", ".join(map(types.get, operands))
        body.append(
            f'%v{name} = "mhlo.{"compare" if direction else op}"({given}) {direction} : ({taken}) -> {types[name]}'
        )
    return (
        f"func.func @main(%vx: {type}, %vy: {type}) -> {type} {{\n" + "\n".join(body) + f"\nreturn %v{name} : {type} }}"
    )


ROUND = """f floor x; d subtract x f; g GT d 0.5; e EQ d 0.5; h multiply 0.5 x; i floor h; j multiply i 2.0;
    k subtract f j; o EQ k 1.0; a and e o; u or g a; n add f 1.0; r select u n f"""
MOD = "m remainder x y; a LT m 0; b LT y 0; c NE b a; d NE m 0; e and c d; s add m y; r select e s m"
DIV = """m remainder x y; a NE m 0.0; b sign y; c sign m; d NE b c; e and a d; f subtract x m; q divide f y;
    l add q -1.0; s select e l q; r round_nearest_afz s"""
DIV_BY_2 = """m remainder x 2.0; a NE m 0.0; c sign m; d NE 1.0 c; e and a d; f subtract x m; q multiply f 0.5;
    l subtract q 1.0; s select e l q; r round_nearest_afz s"""


@pytest.mark.parametrize(
    ("element", "lines", "op", "expected"),
    [
        ("f32", ROUND, "tf.Round", lambda x, y: np.round(x)),
        ("i32", MOD, "tf.FloorMod", np.mod),
        ("f32", DIV, "tf.FloorDiv", np.floor_divide),
        ("f32", DIV_BY_2, "tf.FloorDiv", lambda x, y: x // 2),
        ("f32", ROUND.replace("GT", "GE"), None, lambda x, y: np.floor(x + 0.5)),
        (
            "i32",
            MOD.replace("add m y", "add m m"),
            None,
            lambda x, y: np.where(x % y == np.fmod(x, y), 1, 2) * np.fmod(x, y),
        ),
    ],
)
def test_expanded_roundings_are_recognized(opt, element, lines, op, expected):
    x, y = (np.array(each).astype(f"{element[0]}4") for each in ([-7.5, -2.5, -1, 0, 0.5, 1.5, 2.75, 9], [2, -3] * 4))
    text = rewritten(opt, elementwise(element, lines), "-tf-legalize-hlo")
    assert kinds(text) == [op] if op else len(kinds(text)) > 5
    np.testing.assert_array_equal(evaluated(text, x, y)[0], expected(x, y))


@pytest.mark.parametrize(
    ("direction", "start", "along", "op"), [("GT", -128, 1, "Max"), ("LT", 127, 1, "Min"), ("GT", -128, 0, "")]
)
def test_a_search_for_a_peak_is_recognized(opt, direction, start, along, op):
    text = f"""func.func @main(%x: tensor<2x3xi8>) -> (tensor<2xi8>, tensor<2xi32>) {{
      %start = mhlo.constant dense<{start}> : tensor<i8>
      %zero = mhlo.constant dense<0> : tensor<i32>
      %at = "mhlo.iota"() {{iota_dimension = {along}}} : () -> tensor<2x3xi32>
      %0:2 = "mhlo.reduce"(%x, %at, %start, %zero) ({{
      ^bb0(%a: tensor<i8>, %i: tensor<i32>, %b: tensor<i8>, %j: tensor<i32>):
        %wins = mhlo.compare {direction}, %a, %b : (tensor<i8>, tensor<i8>) -> tensor<i1>
        %tie = mhlo.compare EQ, %a, %b : (tensor<i8>, tensor<i8>) -> tensor<i1>
        %early = mhlo.compare LT, %i, %j : (tensor<i32>, tensor<i32>) -> tensor<i1>
        %both = mhlo.and %tie, %early : tensor<i1>
        %stays = mhlo.or %wins, %both : tensor<i1>
        %best = mhlo.select %wins, %a, %b : tensor<i1>, tensor<i8>
        %place = mhlo.select %stays, %i, %j : tensor<i1>, tensor<i32>
        mhlo.return %best, %place : tensor<i8>, tensor<i32>
      }}) {{dimensions = dense<1> : tensor<1xi64>}}
        : (tensor<2x3xi8>, tensor<2x3xi32>, tensor<i8>, tensor<i32>) -> (tensor<2xi8>, tensor<2xi32>)
      return %0#0, %0#1 : tensor<2xi8>, tensor<2xi32> }}"""
    x, text = np.int8([[1, 5, 5], [4, -2, 9]]), rewritten(opt, text, "-tf-legalize-hlo")
    assert set(kinds(text)) == {f"tf.{op}", f"tf.Arg{op}"} if op else "tf.Arg" not in text
    expected = {"Max": [[5, 9], [1, 2]], "Min": [[1, -2], [0, 1]], "": [[5, 9], [0, 1]]}[op]
    assert [each.tolist() for each in evaluated(text, x)] == expected


def test_a_dot_becomes_a_batched_product(opt):
    axes = "lhs_batching_dimensions = [1], rhs_batching_dimensions = [1], lhs_contracting_dimensions = [3], "
    numbers = f"dot_dimension_numbers = #mhlo.dot<{axes} rhs_contracting_dimensions = [0]>"
    text = one_op("mhlo.dot_general", {"x": "3x2x4x5xf32", "y": "5x2x6xf32"}, numbers, "2x3x4x6xf32")
    x, y, text = noise(3, 2, 4, 5), noise(5, 2, 6), rewritten(opt, text, "-tf-legalize-hlo")
    assert set(kinds(text)) == {"tf.Transpose", "tf.Reshape", "tf.BatchMatMulV3"}
    np.testing.assert_allclose(evaluated(text, x, y)[0], np.einsum("abcd,dbe->bace", x, y), atol=1e-5)


def test_an_iota_becomes_a_range(opt):
    text = rewritten(opt, one_op("mhlo.iota", {}, "iota_dimension = 0", "5xi32"), "-tf-legalize-hlo")
    assert kinds(text) == ["tf.Range"] and evaluated(text)[0].tolist() == [0, 1, 2, 3, 4]


def test_a_transpose_must_not_stay_mhlo(opt):
    text = one_op("mhlo.transpose", {"x": "2x3xf8E5M2"}, "permutation = dense<[1, 0]> : tensor<2xi64>", "3x2xf8E5M2")
    status, _, err = opt(text, "-tfl-legalize-hlo")
    assert status == 1 and "mhlo.transpose: LiteRT has no operator" in err


def test_the_gradient_of_an_average_accumulates_in_float32(opt):
    window = 'ksize = [1, 2, 2, 1], strides = [1, 2, 2, 1], padding = "VALID"'
    text = one_op("tf.AvgPoolGrad", {"c": "4xi32", "g": "1x2x2x1xbf16"}, window, "1x4x4x1xbf16", "[1, 4, 4, 1]")
    products = re.findall(r"mhlo.dot.*", rewritten(opt, text, "-xla-legalize-tf"))
    assert products and not any("bf16" in line for line in products)


def test_there_and_back_through_hlo(opt):
    before = """func.func @main(%x: tensor<1x6x6x2xf32>, %w: tensor<3x3x2x4xf32>) -> tensor<1x3x3x4xf32> {
      %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x6x6x2xf32>, tensor<3x3x2x4xf32>) -> tensor<1x6x6x4xf32>
      %1 = "tf.MaxPool"(%0) {padding = "VALID", ksize = [1, 2, 2, 1], strides = [1, 2, 2, 1]} : (tensor<1x6x6x4xf32>) -> tensor<1x3x3x4xf32>
      %2 = "tf.Softmax"(%1) : (tensor<1x3x3x4xf32>) -> tensor<1x3x3x4xf32>
      return %2 : tensor<1x3x3x4xf32>
    }"""  # noqa: E501
    hlo = rewritten(opt, before, "-xla-legalize-tf")
    assert "mhlo.convolution" in hlo and '"tf.' not in hlo
    after, lite = rewritten(opt, hlo, "-tf-legalize-hlo"), rewritten(opt, hlo, "-tfl-legalize-hlo")
    assert "tf.Conv2D" in after and "tf.MaxPool" in after and "hlo" not in after
    assert "tfl.conv_2d" in lite and "tfl.max_pool_2d" in lite and "hlo" not in lite and '"tf.' not in lite
    inputs = noise(1, 6, 6, 2), noise(3, 3, 2, 4)
    np.testing.assert_allclose(evaluated(after, *inputs), evaluated(before, *inputs), atol=1e-6)


@pytest.mark.parametrize(("op", "is_widened"), [("Sum", True), ("Mean", True), ("Prod", True), ("Max", False)])
def test_half_floats_accumulate_in_float32(opt, op, is_widened):
    text = f"""func.func @main(%x: tensor<8xf16>) -> tensor<f16> {{
      %axis = "tf.Const"() {{value = dense<0> : tensor<i32>}} : () -> tensor<i32>
      %0 = "tf.{op}"(%x, %axis) : (tensor<8xf16>, tensor<i32>) -> tensor<f16>
      return %0 : tensor<f16>
    }}"""
    assert ("tensor<8xf32>" in rewritten(opt, text, "-xla-legalize-tf")) == is_widened
