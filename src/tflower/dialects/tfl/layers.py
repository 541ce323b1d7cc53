"""The layers of neural networks. An input that is left out, such as a bias, is `no_value()`."""
# mypy: disable-error-code="empty-body"
# fmt: off

from __future__ import annotations

from tflower.dialects.tfl.definition import (
    Activation,
    Combiner,
    KernelType,
    Padding,
    Projection,
    WeightsFormat,
    builtin,
    like,
)
from tflower.ir import DType, Index, Other, Value, dtypes


def _pool(
    input: Value, *, padding: Padding, stride_w: int, stride_h: int, filter_width: int, filter_height: int,
    fused_activation_function: Activation = "NONE",
) -> Value: ...

average_pool_2d = like(_pool, "average_pool_2d", 1, 5)
l2_pool_2d = like(_pool, "l2_pool_2d", 12, 5)
max_pool_2d = like(_pool, "max_pool_2d", 17, 5)

@builtin(3, 1)
def conv_2d(
    input: Value, filter: Value, bias: Value, *, padding: Padding, stride_w: int, stride_h: int,
    fused_activation_function: Activation = "NONE", dilation_w_factor: int = 1, dilation_h_factor: int = 1,
    quantized_bias_type: DType = dtypes.float32,
) -> Value:
    """`filter` is [out, height, width, in of one group]."""

@builtin(4, 2)
def depthwise_conv_2d(
    input: Value, filter: Value, bias: Value, *, padding: Padding, stride_w: int, stride_h: int,
    depth_multiplier: int, fused_activation_function: Activation = "NONE", dilation_w_factor: int = 1,
    dilation_h_factor: int = 1,
) -> Value:
    """`filter` is [1, height, width, out]."""

@builtin(67, 49)
def transpose_conv(
    output_shape: Index, weights: Value, input: Value, bias: Value, *, padding: Padding, stride_w: int, stride_h: int,
    fused_activation_function: Activation = "NONE", quantized_bias_type: DType = dtypes.float32,
) -> Value:
    """`weights` is [out, height, width, in]."""

@builtin(132, 106)
def conv_3d(
    input: Value, filter: Value, bias: Value, *, padding: Padding, stride_d: int, stride_w: int, stride_h: int,
    fused_activation_function: Activation = "NONE", dilation_d_factor: int = 1, dilation_w_factor: int = 1,
    dilation_h_factor: int = 1,
) -> Value:
    """`filter` is [depth, height, width, in, out]."""

@builtin(141, 106)
def conv_3d_transpose(
    output_shape: Index, filter: Value, input: Value, bias: Value, *, padding: Padding, stride_d: int, stride_w: int,
    stride_h: int, fused_activation_function: Activation = "NONE", dilation_d_factor: int = 1,
    dilation_w_factor: int = 1, dilation_h_factor: int = 1,
) -> Value:
    """`filter` is [depth, height, width, out, in]."""

@builtin(9, 8)
def fully_connected(
    input: Value, filter: Value, bias: Value, *, fused_activation_function: Activation = "NONE",
    weights_format: WeightsFormat = "DEFAULT", keep_num_dims: bool = False, asymmetric_quantize_inputs: bool = False,
    quantized_bias_type: DType = dtypes.float32,
) -> Value:
    """`filter` is [out, in]."""

LAYERS = (conv_2d, depthwise_conv_2d, fully_connected, transpose_conv)  # their weights come second, and a bias last

@builtin(126, 101)
def batch_matmul(
    x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False, asymmetric_quantize_inputs: bool = False
) -> Value: ...
@builtin(7)
def embedding_lookup(lookup: Index, value: Value) -> Value: ...
@builtin(33, 20)
def embedding_lookup_sparse(
    ids: Index, indices: Index, dense_shape: Index, weights: Value, value: Value, *, combiner: Combiner = "SUM"
) -> Value: ...
@builtin(150, 116)
def gelu(input: Value, *, approximate: bool = False) -> Value: ...
@builtin(11, 12)
def l2_normalization(input: Value, *, fused_activation_function: Activation = "NONE") -> Value: ...
@builtin(98, 75)
def leaky_relu(input: Value, *, alpha: float) -> Value: ...
@builtin(13, 13)
def local_response_normalization(input: Value, *, radius: int, bias: float, alpha: float, beta: float) -> Value: ...
@builtin(15, 4)
def lsh_projection(hash: Value, input: Other, weight: Value, *, type: Projection) -> Value: ...
@builtin(120)
def non_max_suppression_v4(
    boxes: Value, scores: Value, max_output_size: Index, iou_threshold: Value, score_threshold: Value
) -> list[Value]: ...
@builtin(121)
def non_max_suppression_v5(
    boxes: Value, scores: Value, max_output_size: Index, iou_threshold: Value, score_threshold: Value,
    soft_nms_sigma: Value,
) -> list[Value]: ...
@builtin(23, 15, first_slot=2)
def resize_bilinear(
    input: Value, size: Index, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value: ...
@builtin(97, 74)
def resize_nearest_neighbor(
    input: Value, size: Index, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value: ...
@builtin(30, 18)
def skip_gram(input: Value, *, ngram_size: int, max_skip_size: int, include_all_ngrams: bool = False) -> Value: ...
@builtin(25, 9)
def softmax(input: Value, *, beta: float) -> Value: ...

# The recurrent layers take their inputs in their kernels' order. Their states come from `state_tensor`.
@builtin(16, 14)
def lstm(
    inputs: list[Value], *, fused_activation_function: Activation, cell_clip: float = 0.0, proj_clip: float = 0.0,
    kernel_type: KernelType = "FULL", asymmetric_quantize_inputs: bool = False,
) -> list[Value]: ...
@builtin(44, 71)
def unidirectional_sequence_lstm(
    inputs: list[Value], *, fused_activation_function: Activation, cell_clip: float = 0.0, proj_clip: float = 0.0,
    time_major: bool = False, asymmetric_quantize_inputs: bool = False, diagonal_recurrent_tensors: bool = False,
) -> Value: ...
@builtin(52, 69)
def bidirectional_sequence_lstm(
    inputs: list[Value], *, fused_activation_function: Activation, cell_clip: float = 0.0, proj_clip: float = 0.0,
    merge_outputs: bool = False, time_major: bool = True, asymmetric_quantize_inputs: bool = False,
) -> list[Value]: ...
@builtin(24, 7)
def rnn(
    inputs: list[Value], *, fused_activation_function: Activation, asymmetric_quantize_inputs: bool = False
) -> Value: ...
@builtin(35, 31)
def unidirectional_sequence_rnn(
    inputs: list[Value], *, time_major: bool = False, fused_activation_function: Activation,
    asymmetric_quantize_inputs: bool = False,
) -> Value: ...
@builtin(46, 70)
def bidirectional_sequence_rnn(
    inputs: list[Value], *, time_major: bool = False, fused_activation_function: Activation,
    merge_outputs: bool = False, asymmetric_quantize_inputs: bool = False,
) -> list[Value]: ...
@builtin(27, 6)
def svdf(
    inputs: list[Value], *, rank: int, fused_activation_function: Activation, asymmetric_quantize_inputs: bool = False
) -> Value: ...
