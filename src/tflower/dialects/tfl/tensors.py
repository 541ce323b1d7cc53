"""Arithmetic, reductions and data movement."""
# mypy: disable-error-code="empty-body"
# fmt: off

from __future__ import annotations

from tflower.dialects.tfl.definition import Activation, Floats, Ints, Long, Longs, MirrorMode, Subgraph, builtin, like
from tflower.ir import DType, Index, OpDef, Other, Value, dtypes


def _unary(x: Value) -> Value: ...
def _binary(lhs: Value, rhs: Value) -> Value: ...
def _fused(lhs: Value, rhs: Value, *, fused_activation_function: Activation = "NONE") -> Value: ...
def _fused_sum(
    lhs: Value, rhs: Value, *, fused_activation_function: Activation = "NONE", pot_scale_int16: bool = True
) -> Value: ...
def _reduction(input: Value, axes: Index, *, keep_dims: bool = False) -> Value: ...
def _position(input: Value, dim: Index, *, output_type: DType) -> Value: ...
def _selection(condition: Other, x: Value, y: Value) -> Value: ...
def _indexed(input: Value, indices: Index) -> Value: ...
def _segments(input: Value, segment_ids: Index, num_segments: Index) -> Value: ...
def _blocks(input: Value, block_shape: Index, edges: Index) -> Value: ...
def _depth(input: Value, *, block_size: int) -> Value: ...

abs = like(_unary, "abs", 101)
bitcast = like(_unary, "bitcast", 159)
cast = like(_unary, "cast", 53)
ceil = like(_unary, "ceil", 104)
complex_abs = like(_unary, "complex_abs", 135)
cos = like(_unary, "cos", 108)
densify = like(_unary, "densify", 124)
dequantize = like(_unary, "dequantize", 6)
elu = like(_unary, "elu", 111)
exp = like(_unary, "exp", 47)
floor = like(_unary, "floor", 8)
hard_swish = like(_unary, "hard_swish", 117)
imag = like(_unary, "imag", 133)
log = like(_unary, "log", 73)
log_softmax = like(_unary, "log_softmax", 50)
logical_not = like(_unary, "logical_not", 87)
logistic = like(_unary, "logistic", 14)
matrix_diag = like(_unary, "matrix_diag", 113)
neg = like(_unary, "neg", 59)
quantize = like(_unary, "quantize", 114)
rank = like(_unary, "rank", 110)
real = like(_unary, "real", 134)
relu = like(_unary, "relu", 19)
relu6 = like(_unary, "relu6", 21)
relu_0_to_1 = like(_unary, "relu_0_to_1", 152)
relu_n1_to_1 = like(_unary, "relu_n1_to_1", 20)
round = like(_unary, "round", 116)
rsqrt = like(_unary, "rsqrt", 76)
sign = like(_unary, "sign", 158)
sin = like(_unary, "sin", 66)
sqrt = like(_unary, "sqrt", 75)
square = like(_unary, "square", 92)
tanh = like(_unary, "tanh", 28)
where = like(_unary, "where", 109)
zeros_like = like(_unary, "zeros_like", 93)

add = like(_fused_sum, "add", 0, 11)
sub = like(_fused_sum, "sub", 41, 28)
mul = like(_fused, "mul", 18, 21)
div = like(_fused, "div", 42, 29)
atan2 = like(_binary, "atan2", 156)
bitwise_xor = like(_binary, "bitwise_xor", 160)
broadcast_args = like(_binary, "broadcast_args", 145)
equal = like(_binary, "equal", 71)
floor_div = like(_binary, "floor_div", 90)
floor_mod = like(_binary, "floor_mod", 95)
greater = like(_binary, "greater", 61)
greater_equal = like(_binary, "greater_equal", 62)
less = like(_binary, "less", 58)
less_equal = like(_binary, "less_equal", 63)
logical_and = like(_binary, "logical_and", 86)
logical_or = like(_binary, "logical_or", 84)
matrix_set_diag = like(_binary, "matrix_set_diag", 115)
maximum = like(_binary, "maximum", 55)
minimum = like(_binary, "minimum", 57)
not_equal = like(_binary, "not_equal", 72)
pow = like(_binary, "pow", 78)
prelu = like(_binary, "prelu", 54)
right_shift = like(_binary, "right_shift", 161)
squared_difference = like(_binary, "squared_difference", 99)
stablehlo_add = like(_binary, "stablehlo_add", 163)
stablehlo_and = like(_binary, "stablehlo_and", 176)
stablehlo_maximum = like(_binary, "stablehlo_maximum", 166)
stablehlo_minimum = like(_binary, "stablehlo_minimum", 181)
stablehlo_multiply = like(_binary, "stablehlo_multiply", 165)
stablehlo_shift_left = like(_binary, "stablehlo_shift_left", 207)
select = like(_selection, "select", 64)
select_v2 = like(_selection, "select_v2", 123)

mean = like(_reduction, "mean", 40, 27)
sum = like(_reduction, "sum", 74, 27)
reduce_all = like(_reduction, "reduce_all", 140, 27)
reduce_any = like(_reduction, "reduce_any", 91, 27)
reduce_max = like(_reduction, "reduce_max", 82, 27)
reduce_min = like(_reduction, "reduce_min", 89, 27)
reduce_prod = like(_reduction, "reduce_prod", 81, 27)
arg_max = like(_position, "arg_max", 56, 40)
arg_min = like(_position, "arg_min", 79, 57)
segment_sum = like(_indexed, "segment_sum", 125)
unsorted_segment_max = like(_segments, "unsorted_segment_max", 154)
unsorted_segment_min = like(_segments, "unsorted_segment_min", 157)
unsorted_segment_prod = like(_segments, "unsorted_segment_prod", 153)
unsorted_segment_sum = like(_segments, "unsorted_segment_sum", 155)

broadcast_to = like(_indexed, "broadcast_to", 130)
expand_dims = like(_indexed, "expand_dims", 70)
gather_nd = like(_indexed, "gather_nd", 107)
pad = like(_indexed, "pad", 34)
reshape = like(_indexed, "reshape", 22)
reverse_v2 = like(_indexed, "reverse_v2", 105)
rfft2d = like(_indexed, "rfft2d", 131)
tile = like(_indexed, "tile", 69)
transpose = like(_indexed, "transpose", 39)
batch_to_space_nd = like(_blocks, "batch_to_space_nd", 37)
space_to_batch_nd = like(_blocks, "space_to_batch_nd", 38)
depth_to_space = like(_depth, "depth_to_space", 5, 94)
space_to_depth = like(_depth, "space_to_depth", 26, 19)

@builtin(106)
def add_n(inputs: list[Value]) -> Value: ...
@builtin(147, 115)
def bucketize(input: Value, *, boundaries: Floats) -> Value: ...
@builtin(2, 10)
def concatenation(values: list[Value], *, axis: int, fused_activation_function: Activation = "NONE") -> Value: ...
@builtin(128, 102)
def cumsum(input: Value, axis: Index, *, exclusive: bool = False, reverse: bool = False) -> Value: ...
@builtin(203)
def dilate(input: Value, dilations: Index, padding_value: Value) -> Value: ...
@builtin(151)
def dynamic_update_slice(operand: Value, update: Value, start_indices: Index) -> Value: ...
@builtin(80, 58)
def fake_quant(input: Value, *, min: float, max: float, num_bits: int, narrow_range: bool = False) -> Value: ...
@builtin(94)
def fill(dims: Index, input: Value) -> Value: ...
@builtin(36, 23)
def gather(params: Value, indices: Index, *, axis: int, batch_dims: int = 0) -> Value: ...
@builtin(100, 77)
def mirror_pad(input: Value, pad: Index, *, mode: MirrorMode) -> Value: ...
@builtin(85, 61)
def one_hot(indices: Index, depth: Index, on_value: Value, off_value: Value, *, axis: int) -> Value: ...
@builtin(83, 59)
def pack(values: list[Value], *, values_count: int, axis: int) -> Value: ...
@builtin(60)
def padv2(input: Value, padding: Index, constant_values: Value) -> Value: ...
@builtin(96)
def range(start: Value, limit: Value, delta: Value) -> Value: ...
@builtin(112, 87)
def reverse_sequence(input: Value, seq_lengths: Index, *, seq_dim: int, batch_dim: int = 0) -> Value: ...
@builtin(122)
def scatter_nd(indices: Index, updates: Value, shape: Index) -> Value: ...
@builtin(77, 55)
def shape(input: Value, *, out_type: DType) -> Value: ...
@builtin(65)
def slice(input: Value, begin: Index, size: Index) -> Value: ...
@builtin(68, 50)
def sparse_to_dense(
    sparse_indices: Index, output_shape: Index, sparse_values: Value, default_value: Value, *,
    validate_indices: bool = False,
) -> Value: ...
@builtin(49, 35)
def split(split_dim: Index, value: Value, *, num_splits: int) -> list[Value]: ...
@builtin(102, 79)
def split_v(value: Value, size_splits: Index, split_dim: Index, *, num_splits: int) -> list[Value]: ...
@builtin(43, 30)
def squeeze(input: Value, *, squeeze_dims: Ints = ()) -> Value: ...
@builtin(45, 32)
def strided_slice(
    input: Value, begin: Index, end: Index, strides: Index, *, begin_mask: int = 0, end_mask: int = 0,
    ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0, offset: bool = False,
) -> Value: ...
@builtin(48)
def topk_v2(input: Value, k: Index) -> list[Value]: ...
@builtin(103, 80)
def unique(input: Value, *, idx_out_type: DType = dtypes.int32) -> list[Value]: ...
@builtin(88, 64)
def unpack(input: Value, *, num: int, axis: int) -> list[Value]: ...

@builtin(201, -16)
def stablehlo_gather(
    operand: Value, start_indices: Index, *, offset_dims: Longs, collapsed_slice_dims: Longs, start_index_map: Longs,
    index_vector_dim: Long, slice_sizes: Longs, indices_are_sorted: bool = False,
) -> Value: ...
@builtin(195, -10)
def stablehlo_pad(
    operand: Value, padding_value: Value, *, edge_padding_low: Longs, edge_padding_high: Longs, interior_padding: Longs
) -> Value: ...
@builtin(198, -13)
def stablehlo_reduce_window(
    input: Value, init_value: Value, *, window_dimensions: Longs, window_strides: Longs, base_dilations: Longs,
    window_dilations: Longs, padding: Longs, body_subgraph_index: Subgraph = 0,
) -> Value: ...
@builtin(190, -7)
def stablehlo_scatter(
    input: Value, scatter_indices: Index, updates: Value, *, indices_are_sorted: bool = False,
    update_window_dims: Longs, inserted_window_dims: Longs, scatter_dims_to_operand_dims: Longs,
    index_vector_dim: Long, unique_indices: bool = False, update_computation_subgraph_index: Subgraph = 0,
) -> Value: ...


# The ops that a `fused_activation_function` can stand for, with its value for each.
CLAMPS: dict[OpDef[Value], str] = {relu: "RELU", relu6: "RELU6", relu_n1_to_1: "RELU_N1_TO_1"}
