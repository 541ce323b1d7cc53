"""The lowest version of each operator that can run an op, and the first release of the runtime that has it.

The releases from 2.5 on are those that really load it, which may be later than TensorFlow's own table says.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tflower.dialects import tfl
from tflower.ir import Op, OpDef, Value
from tflower.ir.dtypes import QuantizedType, stored_name

Need = Callable[[Op], object]
Release = tuple[int, ...]  # major, minor, patch

# The first ai-edge-litert that has every operator of a release, from the latest down.
_LITERT: dict[Release, Release] = {
    (2, 22): (2, 1, 6), (2, 21): (2, 1, 2), (2, 20): (2, 0, 2), (2, 19): (1, 1, 0), (1, 5): (1, 0, 0),
}  # fmt: skip


class Runtime(NamedTuple):
    """The first release that runs a file, in TensorFlow's numbers and in those of ai-edge-litert."""

    tflite: Release
    litert: Release

    def note(self) -> str:
        return f"It needs TFLite {dotted(self.tflite)} or later. For ai-edge-litert, that is {dotted(self.litert)}."


def _stored(value: Value) -> str:
    return stored_name(value.dtype)


def _takes(names: str, operand: int = 0) -> Need:
    return lambda op: _stored(op.operands[operand]) in names.split()


def _gives(names: str, result: int = 0) -> Need:
    return lambda op: _stored(op.results[result]) in names.split()


def _converts(names: str) -> Need:
    return _either(_takes(names), _gives(names))


def _sets(attribute: str) -> Need:
    return lambda op: op[attribute] != op.definition.schema.defaults[attribute]


def _past_rank(rank: int) -> Need:
    return lambda op: any(len(value.type.shape or ()) > rank for value in op.operands)


def _either(*needs: Need) -> Need:
    return lambda op: any(need(op) for need in needs)


def _both(first: Need, second: Need) -> Need:
    return lambda op: first(op) and second(op)


def _hybrid(weights: int = 1) -> Need:
    return _both(_takes("int8 int4", weights), _gives("float32"))


def _per_axis(operand: int) -> Need:
    return lambda op: count_scales(op.operands[operand]) > 1


def count_scales(value: Value) -> int:
    return value.dtype.scale.size if isinstance(value.dtype, QuantizedType) else 0


def _never(op: Op) -> bool:
    return False


def _plain_int16(op: Op) -> bool:
    return op.operands[0].dtype.name == "int16"


def _is_grouped(op: Op) -> bool:
    x, filter = op.operands[0].type.shape, op.operands[1].type.shape
    return bool(x and filter and isinstance(x[-1], int) and x[-1] != filter[-1])


def _scales_up(op: Op) -> bool:
    scales = [v.dtype.scale[0] for v in (*op.operands, op.result) if isinstance(v.dtype, QuantizedType)]
    return len(scales) == 3 and scales[0] * scales[1] >= scales[2]


def _lacks_bias(op: Op) -> bool:
    return op.operands[-1].definition is tfl.no_value


def _broadcasts_past_rank_4(op: Op) -> bool:
    return bool(_past_rank(4)(op)) and op.operands[0].type.shape != op.operands[1].type.shape


_INT8, _INT16, _BOOL, _HALF, _STRING = map(_takes, ["int8", "int16", "bool", "float16", "string"])
_UINT32, _INT64, _INT4, _BYTES = map(_takes, ["uint32", "int64", "int4", "int8 uint8"])
_ASYMMETRIC, _BIAS_TYPE = _sets("asymmetric_quantize_inputs"), _sets("quantized_bias_type")
_ANY_SCALE = _both(_INT16, _sets("pot_scale_int16"))

# Operators; the release with their version 1; then the release and the need for version 2, 3 and so on.
# fmt: off
_HISTORY: list[tuple[Any, ...]] = [
    ("conv_2d", "1.5", "1.14", _hybrid(), "1.14", _INT8, "2.3", _INT16, "2.4", _both(_hybrid(), _per_axis(1)),
     "2.9", _is_grouped, "2.12", _takes("int4", 1), "2.15", _both(_INT16, _BIAS_TYPE)),
    ("depthwise_conv_2d", "1.5", "1.12", _either(_sets("dilation_w_factor"), _sets("dilation_h_factor")),
     "1.14", _INT8, "2.2", _hybrid(), "2.3", _INT16, "2.3", _both(_hybrid(), _per_axis(1)), "2.13", _takes("int4", 1)),
    ("fully_connected", "1.5", "1.10", _sets("weights_format"), "1.14", _hybrid(), "1.14", _INT8,
     "2.0", _sets("keep_num_dims"), "2.1", _never, "2.3", _INT16, "2.3", _never, "2.3", _both(_hybrid(), _ASYMMETRIC),
     "2.13", _takes("int4", 1), "2.15", _both(_INT16, _BIAS_TYPE), "2.17", _both(_hybrid(), _per_axis(1)),
     "2.18", _both(_INT16, _takes("int4", 1))),
    ("transpose_conv", "1.9", "2.2", _takes("int8", 1), "2.3", lambda op: not _lacks_bias(op),
     "2.13", _sets("fused_activation_function"), "2.15", _both(_gives("int16"), _BIAS_TYPE)),
    ("batch_matmul", "2.3", "2.3", _INT8, "2.4", _INT16, "2.5", _both(_hybrid(), _ASYMMETRIC)),
    ("embedding_lookup", "1.13", "1.14", _never, "1.14", _takes("int8", 1),
     "2.18", _either(_takes("int4", 1), _per_axis(1))),
    ("average_pool_2d max_pool_2d", "1.5", "1.14", _INT8, "2.3", _INT16),
    ("softmax", "1.5", "1.14", _INT8, "2.3", _INT16, "2.22", _HALF),
    ("add", "1.5", "1.14", _INT8, "2.4", _ANY_SCALE, "2.6", _INT64,
     "2.13", _either(_plain_int16, _broadcasts_past_rank_4), "2.22", _HALF),
    ("sub", "1.6", "1.14", _INT8, "2.3", _broadcasts_past_rank_4, "2.4", _INT64, "2.4", _ANY_SCALE),
    ("mul", "1.5", "1.14", _INT8, "1.15", _scales_up, "2.3", _INT16, "2.6", _INT64, "2.11", _takes("complex64"),
     "2.13", _either(_plain_int16, _UINT32), "2.22", _HALF),
    ("div", "1.6", "2.3", _broadcasts_past_rank_4),
    ("maximum minimum", "1.14", "1.14", _INT8, "2.3", _broadcasts_past_rank_4, "2.3", _INT16),
    ("floor_div", "1.14", "1.14", _takes("float32"), "2.13", _takes("int8 int16")),
    ("floor_mod", "1.13", "2.13", _takes("int8 int16")),
    ("squared_difference", "1.13.1", "2.5", _INT8),
    ("equal", "1.14", "1.14", _INT8, "2.3", _STRING, "2.13", _never, "2.21", _INT16),
    ("not_equal", "1.14", "1.14", _INT8, "2.3", _STRING, "2.21", _INT16),
    ("less greater_equal", "1.14", "1.14", _INT8, "2.13", _INT16),
    ("greater less_equal log_softmax", "1.14", "1.14", _INT8),
    ("select", "1.14", "1.14", _takes("int8", 1), "2.12", _past_rank(4), "2.14", _takes("uint32", 1)),
    ("select_v2", "2.2", "2.14", _either(_takes("uint32", 1), _past_rank(4))),
    ("abs", "1.13", "2.4", _BYTES, "2.5", _INT16, "2.6", _plain_int16, "2.12", _takes("int32")),
    ("sign", "2.11", "2.12", _takes("int32")),
    ("sin", "1.9", "2.22", _HALF),
    ("cos", "1.14", "2.22", _HALF),
    ("exp", "1.7", "2.13", _takes("int8 int16")),
    ("log", "1.14", "2.15", _takes("int8 int16")),
    ("sqrt", "1.10", "2.21", _takes("int8 int16")),
    ("rsqrt", "1.10", "2.5", _INT8, "2.15", _INT16),
    ("tanh logistic", "1.14", "1.14", _INT8, "2.3", _INT16),
    ("relu", "1.5", "2.1", _BYTES, "2.5", _INT16),
    ("relu6", "1.5", "1.14", _INT8, "2.5", _INT16),
    ("leaky_relu", "1.13.1", "2.3", _INT16),
    ("gelu", "2.9", "2.9", _BYTES, "2.22", _HALF),
    ("mean", "1.6", "1.14", _INT8, "2.4", _INT16),
    ("sum", "1.10", "1.15", _INT8),
    ("reduce_max reduce_min", "1.11", "1.14", _INT8, "2.5", _INT16),
    ("reduce_prod", "1.11", "2.7", _takes("int8 int16")),
    ("arg_max arg_min", "1.9", "1.14", _INT8, "2.9", _BOOL),
    ("topk_v2", "1.7", "1.14", _INT8, "2.13", _either(_INT16, _takes("int16", 1), _gives("int16", 1))),
    ("cast", "1.5", "2.7", _converts("uint32"), "2.8", _converts("int8"), "2.9", _converts("uint16"),
     "2.13", _converts("float16 float64"), "2.15", _INT4, "2.19", _converts("bfloat16")),
    ("quantize", "1.14", "1.15", _gives("int16"), "2.7", lambda op: count_scales(op.result) > 1,
     "2.21", _converts("int4")),
    ("dequantize", "1.13.1", "1.14", _INT8, "1.15", _takes("int16 float16"), "2.2", _never, "2.7", _per_axis(0),
     "2.18", _INT4),
    ("fake_quant", "1.5", "1.10", _sets("narrow_range")),
    ("concatenation", "1.5", "1.14", _INT8, "2.3", _INT16, "2.14", _UINT32, "2.21", _INT4, "2.22", _HALF),
    ("pack", "1.11", "1.14", _INT8, "2.3", _INT16, "2.14", _UINT32),
    ("unpack", "1.11", "1.14", _BYTES, "2.2", _BOOL, "2.3", _INT16, "2.22", _takes("float16 bfloat16")),
    ("split", "1.5", "1.14", _takes("int8", 1), "1.14", _takes("int32", 1), "2.3", _takes("int16", 1)),
    ("split_v", "1.13.1", "2.3", _INT8),
    ("slice", "1.14", "1.14", _INT8, "1.14", _STRING, "2.4", _INT16, "2.5", _past_rank(4), "2.14", _UINT32,
     "2.21", _INT4, "2.22", _HALF),
    ("strided_slice", "1.6", "1.14", _INT8, "2.1", _BOOL, "2.2", _past_rank(4), "2.5", _STRING,
     "2.6", _either(_sets("ellipsis_mask"), _sets("new_axis_mask")), "2.14", _UINT32, "2.14", _sets("offset")),
    ("dynamic_update_slice", "2.9", "2.18", _takes("int64", 2), "2.19", _HALF, "2.20", _INT16, "2.21", _INT4,
     "2.22", _takes("bfloat16")),
    ("gather", "1.6", "1.14", _INT8, "1.15", _BOOL, "2.4", _INT16, "2.5", _sets("batch_dims"),
     "2.13", _takes("int16", 1), "2.15", _INT4),
    ("gather_nd", "1.14", "2.3", _STRING, "2.5", _INT16, "2.13", _takes("int16", 1), "2.16", _BOOL),
    ("transpose", "1.6", "1.14", _INT8, "1.15", _BOOL, "2.3", _past_rank(4), "2.4", _INT16, "2.12", _past_rank(5),
     "2.20", _INT4, "2.22", _either(_past_rank(6), _takes("bfloat16")), "2.22", _HALF),
    ("pad", "1.5", "1.14", _INT8, "2.4", _INT16, "2.6", _past_rank(4), "2.20", _BOOL),
    ("padv2", "1.9", "1.14", _INT8, "2.4", _INT16, "2.6", _past_rank(4), "2.20", _BOOL),
    ("mirror_pad", "1.13.1", "2.3", _INT8, "2.13", _INT16),
    ("tile", "1.10.1", "2.2", _STRING, "2.8", _INT8),
    ("squeeze", "1.6", "2.5", _STRING),
    ("reverse_v2", "1.14", "2.2", _BOOL, "2.5", _INT8),
    ("fill", "1.13", "2.3", _gives("bool string"), "2.5", _gives("int8 int16"), "2.12", _gives("float16")),
    ("broadcast_to", "2.5", "2.5", lambda op: True, "2.5", _takes("int8 int16")),  # version 1 was withdrawn
    ("range", "1.13", "2.14", _INT64),
    ("where", "1.14", "2.8", lambda op: not _BOOL(op)),
    ("sparse_to_dense", "1.9", "1.14", _gives("int64"), "1.15", _gives("int8 uint8")),
    ("space_to_batch_nd batch_to_space_nd", "1.6", "1.14", _INT8,
     "2.3", lambda op: len(op.result.type.shape or ()) != 4, "2.13", _INT16),
    ("space_to_depth l2_normalization", "1.5", "1.14", _INT8),
    ("depth_to_space", "2.1", "2.5", _INT8),
    ("resize_bilinear", "1.7", "1.14", _INT8, "2.2", _sets("half_pixel_centers"), "2.5", _INT16),
    ("resize_nearest_neighbor", "1.13.1", "1.14", _INT8,
     "2.3", _either(_sets("half_pixel_centers"), _sets("align_corners")), "2.4", _INT16),
    ("lstm", "1.7", "1.10", _sets("kernel_type"), "1.14", _hybrid(2), "2.3", _both(_hybrid(2), _ASYMMETRIC)),
    ("unidirectional_sequence_lstm", "1.13.1", "1.14", _hybrid(2), "2.3", _both(_hybrid(2), _ASYMMETRIC),
     "2.12", _sets("diagonal_recurrent_tensors")),
    ("bidirectional_sequence_lstm", "1.14", "1.14", _hybrid(2), "1.14", _both(_hybrid(2), _ASYMMETRIC)),
    ("rnn", "1.5", "1.14", _hybrid(), "2.3", _both(_hybrid(), _ASYMMETRIC)),
    ("unidirectional_sequence_rnn bidirectional_sequence_rnn", "1.14", "1.14", _hybrid(),
     "2.3", _both(_hybrid(), _ASYMMETRIC)),
    ("svdf", "1.5", "1.14", _hybrid(), "2.2", _INT8, "2.3", _both(_hybrid(), _ASYMMETRIC)),
    ("custom embedding_lookup_sparse hashtable_lookup l2_pool_2d local_response_normalization lsh_projection "
     "relu_n1_to_1 reshape skip_gram", "1.5"),
    ("prelu", "1.8"),
    ("floor neg", "1.9"),
    ("expand_dims pow shape", "1.10"),
    ("logical_and logical_not logical_or one_hot reduce_any", "1.11"),
    ("square zeros_like", "1.12"),
    ("add_n ceil elu matrix_diag matrix_set_diag rank reverse_sequence round unique", "1.14"),
    ("hard_swish if while", "1.15"),
    ("non_max_suppression_v4 non_max_suppression_v5 scatter_nd", "2.1"),
    ("densify segment_sum", "2.2"),
    ("cumsum", "2.4"),
    ("call_once complex_abs conv_3d hashtable hashtable_find hashtable_import hashtable_size imag real rfft2d", "2.5"),
    ("assign_variable conv_3d_transpose read_variable reduce_all var_handle", "2.6"),
    ("broadcast_args", "2.7"),
    ("bucketize multinomial random_standard_normal random_uniform", "2.8"),
    ("atan2 relu_0_to_1 unsorted_segment_max unsorted_segment_prod unsorted_segment_sum", "2.10"),
    ("unsorted_segment_min", "2.11"),
    ("bitcast bitwise_xor right_shift", "2.13"),
    ("dilate stablehlo_rng_bit_generator stablehlo_scatter", "2.15"),
    ("stablehlo_add stablehlo_gather stablehlo_maximum stablehlo_minimum stablehlo_multiply stablehlo_pad "
     "stablehlo_reduce_window", "2.16"),
    ("stablehlo_composite", "2.18"),
    ("stablehlo_and stablehlo_case stablehlo_shift_left", "2.19"),
]
# fmt: on
_RELEASES = {name: (row[1], *row[2::2]) for row in _HISTORY for name in row[0].split()}
_NEEDS = {name: list(enumerate(row[3::2], 2))[::-1] for row in _HISTORY for name in row[0].split()}


def version_of(op: Op) -> int:
    for version, is_needed in _NEEDS[op.definition.short_name]:
        if is_needed(op):
            return version
    return 1


def release_of(definition: OpDef[Any], version: int) -> Release:
    """Releases are numbered as TensorFlow's are."""
    return (*map(int, _RELEASES[definition.short_name][version - 1].split(".")), 0)[:3]


def first_runtime(operators: Iterable[tuple[OpDef[Any], int]]) -> Runtime:
    release = max([(1, 5, 0), *[release_of(*operator) for operator in operators]])
    return Runtime(release, next(litert for first, litert in _LITERT.items() if release >= first))


def dotted(release: Release) -> str:
    return ".".join(map(str, release))
