"""The passes on LiteRT's ops change which ops run, and LiteRT gives the same results before and after."""

import numpy as np
import pytest

from tests.ops.table import noise
from tests.opt.texts import kinds, one_op, rewritten
from tests.oracle import assert_matches
from tflower import engines
from tflower.dialects import tfl
from tflower.ir import Builder, Function, Module, Type, const, dtypes
from tflower.ir.dtypes import QuantizedType
from tflower.opt import table
from tflower.targets.tflite import writer


def floats(*shape):
    return {"types": [Type(dtypes.float32, shape)]}


def transposed(x, *perm):
    return tfl.transpose(x, list(perm), **floats(*[x.shape[axis] for axis in perm]))


def table_of(dtype):
    return tfl.dequantize(const(noise(9, 4, low=-99, high=99, dtype="int8"), dtype), **floats(9, 4))


def picked_twice(x):
    rows = tfl.gather(table_of(QuantizedType(dtypes.int8, 0.5, 3)), [7, 2], axis=0, **floats(2, 4))
    return tfl.add(tfl.slice(rows, [1, 0], [1, 4], **floats(1, 4)), x, **floats(1, 4))


def picked_by_channel(x):
    scaled = table_of(QuantizedType(dtypes.int8, np.arange(1, 10), axis=0))
    return tfl.add(tfl.gather(scaled, [7], axis=0, **floats(1, 4)), x, **floats(1, 4))


def picked_and_clamped(x):
    """6 is no level of this type."""
    image = tfl.dequantize(
        const(noise(1, 2, 2, 4, low=20, high=99, dtype="int8"), QuantizedType(dtypes.int8, 0.7)), **floats(1, 2, 2, 4)
    )
    window = {"padding": "VALID", "stride_w": 1, "stride_h": 1, "filter_width": 2, "filter_height": 2}
    peak = tfl.max_pool_2d(image, **window, fused_activation_function="RELU6", **floats(1, 1, 1, 4))
    return tfl.add(peak, x, **floats(1, 1, 1, 4))


def dense(x, weights, activation="NONE"):
    return tfl.fully_connected(x, weights, tfl.no_value(), fused_activation_function=activation, **floats(3, 4))


def layer_then_product(a, w, y, activation="NONE"):
    return tfl.batch_matmul(dense(transposed(a, 1, 0), w, activation), y, adj_x=True, **floats(4, 2))


def joined_axes(x, y, order=(0, 3, 1, 2)):
    return tfl.batch_matmul(x, tfl.reshape(transposed(y, *order), [2, 5, 12], **floats(2, 5, 12)), **floats(2, 6, 12))


def by_weights(x, *batch):
    return tfl.batch_matmul(x, const(noise(*batch, 5, 4)), adj_x=True, **floats(2, 3, 4))


def by_ones(y, rows):
    return tfl.batch_matmul(const(np.ones((rows, 5), "f")), y, **floats(2, rows, 3))


# For each rule of -tfl-optimize-batch-matmul: the inputs' shapes, a match, the ops that it leaves, and a near miss.
PRODUCT_RULES = {
    "dense_layer_for_weights": ([(2, 5, 3)], by_weights, "transpose fully_connected", lambda x: by_weights(x, 2)),
    "sum_for_ones": ([(2, 5, 3)], lambda y: by_ones(y, 1), "sum", lambda y: by_ones(y, 4)),
    "product_for_transposed_operand": (
        [(3, 5), (5, 4)], lambda x, y: dense(x, transposed(y, 1, 0)), "batch_matmul",
        lambda x, y: dense(x, transposed(y, 1, 0), "RELU"),
    ),
    "transpose_the_layer_before": (
        [(5, 3), (4, 5), (3, 2)], layer_then_product, "batch_matmul batch_matmul",
        lambda *inputs: layer_then_product(*inputs, "RELU"),
    ),
    "absorb_reshaped_transpose": (
        [(2, 6, 5), (2, 3, 4, 5)], joined_axes, "reshape batch_matmul", lambda x, y: joined_axes(x, y, (0, 3, 2, 1)),
    ),
}  # fmt: skip


def ops_left(pass_name, build, shapes, folder):
    """LiteRT must give the same before the pass and after it."""
    module, feed = Module(), {f"x{index}": noise(*shape, seed=index) for index, shape in enumerate(shapes)}
    function = module.add(Function("main", [Type(dtypes.float32, shape) for shape in shapes]))
    with Builder(function.body):
        function.finish([build(*function.body.arguments)])
    function.export("main", list(feed), ["y"])

    def result(file):
        (path := folder / file).touch()
        writer.write(module, str(path))
        return engines.opened("litert", str(path)).run("main", feed)["y"]

    before = result("before.tflite")
    assert not table.configured(pass_name).run(module)
    assert_matches(result("after.tflite"), before)
    return " ".join(op.definition.short_name for op in function.body if op.operands and op.results)


@pytest.mark.parametrize("rule", PRODUCT_RULES)
def test_a_product_rule_fires_and_not_on_its_near_miss(rule, fired, tmp_path):
    shapes, match, left, near_miss = PRODUCT_RULES[rule]
    ops_left("tfl-optimize-batch-matmul", near_miss, shapes, tmp_path)
    assert rule not in fired
    assert ops_left("tfl-optimize-batch-matmul", match, shapes, tmp_path) == left
    assert rule in fired


@pytest.mark.parametrize(
    ("build", "left"),
    [
        (picked_twice, "gather slice dequantize add"),
        (picked_by_channel, "dequantize gather add"),
        (picked_and_clamped, "dequantize max_pool_2d add"),
    ],
)
def test_a_dequantize_moves_only_where_that_is_exact(build, left, tmp_path):
    assert ops_left("tfl-optimize-op-order", build, [(1, 4)], tmp_path) == left


@pytest.mark.parametrize("element", ["f32", "i8", "f16", "!quant.uniform<i8:f32, 0.5>"])
@pytest.mark.parametrize(
    ("order", "shape", "op"), [("1, -1, 0", "3x4x1", "reshape"), ("2, 0, 1", "4x1x3", "transpose")]
)
def test_only_trivial_transposes_become_reshapes(opt, element, order, shape, op):
    text = one_op("tfl.transpose", {"x": f"1x3x4x{element}", "c": "3xi32"}, "", f"{shape}x{element}", f"[{order}]")
    assert kinds(rewritten(opt, text, "-tfl-optimize")) == [f"tfl.{op}"]
