"""The uniform quantized ops compute the same as MHLO, whose meaning is: dequantize, compute, and quantize again."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.opt.texts import evaluated, noise, rewritten
from tflower.ir.dtypes import QuantizedType
from tflower.ir.text import parse


def broadcasting(function):
    def compute(op, x, y):
        assert y.ndim == 0 or list(op["broadcast_dimensions"]) == list(range(x.ndim - y.ndim, x.ndim))
        return function(x, y)

    return compute


def convolution(op, image, kernel):
    padding = [[0, 0], *op["padding"].array().tolist(), [0, 0]]
    return tf.nn.conv2d(image, kernel, op["window_strides"], padding, dilations=op["rhs_dilation"]).numpy()


ON_REALS = {
    "mhlo.uniform_quantize": lambda op, x: x,
    "mhlo.uniform_dequantize": lambda op, x: x,
    "mhlo.dot": lambda op, x, y: x @ y,
    "mhlo.convolution": convolution,
    "chlo.broadcast_add": broadcasting(np.add),
    "chlo.broadcast_maximum": broadcasting(np.maximum),
    "chlo.broadcast_minimum": broadcasting(np.minimum),
}


def real(array, dtype):
    is_quantized = isinstance(dtype, QuantizedType)
    return np.float32((array - dtype.zero_point[0]) * dtype.scale[0]) if is_quantized else array


def stored(array, dtype):
    is_quantized = isinstance(dtype, QuantizedType)
    return (np.floor(array / dtype.scale[0] + 0.5) + dtype.zero_point[0]).clip(*dtype.limits) if is_quantized else array


def interpreted(text, *arguments):
    body = parse(text, infer=False).functions["main"].body
    arrays = dict(zip(body.arguments, arguments, strict=True))
    for op in list(body)[:-1]:
        if op.definition.is_constant:
            arrays[op.result] = op["value"].array()
        elif op.definition.name == "mhlo.bitcast_convert":
            arrays[op.result] = arrays[op.operands[0]]
        else:
            operands = [real(arrays[each], each.dtype) for each in op.operands]
            arrays[op.result] = stored(ON_REALS[op.definition.name](op, *operands), op.result.dtype)
    return [arrays[result] for result in body.results]


def test_mhlo_computes_the_same(opt):
    before = (Path(__file__).parent / "passes" / "uniform_ops.mlir").read_text()
    after, inputs = rewritten(opt, before, "-quant-convert-tf-quant-ops-to-mhlo"), (noise(2, 2), noise(2, 6, 5, 1))
    assert "Uniform" not in after
    (found, found_image), (expected, expected_image) = interpreted(after, *inputs), evaluated(before, *inputs)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(found_image, expected_image, atol=0.1)  # a hybrid kernel rounds its input too
