"""The precision of each op: the first choice for a mode, and the wider ones to fall back on."""

from __future__ import annotations

from collections.abc import Callable, Container
from enum import Enum
from typing import NamedTuple

from tflower.dialects import tfl
from tflower.errors import TflowerError
from tflower.ir import Module, Op, Problem, Tensor, Value, dtypes
from tflower.ir.diagnostics import describe
from tflower.quantize import kernels
from tflower.quantize.kernels import activations, is_float, is_layer, layer_input
from tflower.quantize.stretches import Stretches

FEWEST_WEIGHTS = 1024  # fewer save less room than their scales and extra ops take
BLOCK = 32  # the int4 weights that share a scale; XNNPACK takes multiples of 32
_FEWEST_INT4_UNITS = 4  # that LiteRT's own dense kernel takes
# Quantizing a layer's input costs two passes over it. This many multiplications an element win that back.
_DYNAMIC_REUSE = 48
_FEWEST_CHANNELS = 16  # in and out, for a dynamic layer; with fewer, finding the ranges takes longer than it saves
_TAKES_CONSTANTS = frozenset([tfl.add, tfl.sub, tfl.mul, tfl.concatenation, tfl.batch_matmul, tfl.conv_3d])


class Precision(Enum):
    INT8 = "int8"
    INT16 = "int16 activations"
    INT4 = "int4 weights"
    DYNAMIC = "dynamic int8"
    STORED = "int8 weights, float arithmetic"
    HALF = "float16 weights"
    FLOAT = "float32"

    @property
    def bits(self) -> int:
        """Of its activations, if they are integers with a scale that is fixed in the file."""
        return 8 if self is Precision.INT8 else 16 if self is Precision.INT16 else 0

    @property
    def weight_bits(self) -> int:
        return {Precision.INT4: 4, Precision.HALF: 16, Precision.FLOAT: 32}.get(self, 8)


class Edges(NamedTuple):
    """The types that float inputs and outputs get."""

    input_type: str = "float32"
    output_type: str = "float32"


class Wish(NamedTuple):
    mode: str
    edges: Edges
    integer_only: bool
    is_for_micro: bool


Plan = dict[Op, Precision]  # an op that is not in it is float32
Ladders = dict[Op, list[Precision]]  # narrowest first


def weights_of(op: Op) -> Tensor | None:
    """The constant that the op's precision says how to store."""
    if is_layer(op):
        return op.operands[1].tensor
    constants = [value.tensor for value in op.operands if is_float(value) and value.tensor is not None]
    return max(constants, key=lambda tensor: tensor.size, default=None)


def is_lookup(op: Op) -> bool:
    """Taking rows of an embedding table."""
    if op.definition is not tfl.gather or op["axis"] or op["batch_dims"] or op.result.type.shape is None:
        return False
    table, indices = op.operands
    return table.tensor is not None and table.rank == 2 and indices.dtype.name in ("int32", "int64")


def choose(module: Module, wish: Wish, has_range: Callable[[Value], bool]) -> Ladders:
    """`has_range` tells the activations whose range is, or will be, known."""
    ops, mode = list(filter(_touches_floats, module.walk())), wish.mode
    able = dict.fromkeys(op for op in ops if all(map(has_range, activations([*op.operands, *op.results]))))
    if wish.integer_only:
        _require_integer(module, able)
        return {op: _integer_ladder(op, mode) for op in ops}
    able = dict.fromkeys(_on_data(module, able))
    if wish.is_for_micro:  # it has no kernels for narrow weights with float activations
        chosen = [op for op in able if _computes(op) or (op.definition is tfl.gather and weights_of(op))]
        return {op: [*ladder, Precision.FLOAT] for op in chosen if (ladder := _integer_ladder(op, mode))}
    ladders = {op: ladder for op in ops if len(ladder := _weights_only(op, mode)) > 1}
    for function in module.signatures.values():
        outer = [op for op in function.body if op in able]  # in a loop, dynamic ranges are as fast and more exact
        if mode == "int8":
            stretches = Stretches(function, *[name != "float32" for name in wish.edges])
            first, chosen = Precision.INT8, list(filter(stretches.includes, outer))
        else:
            first = Precision.INT16
            chosen = [op for op in outer if mode == "int16x8" and _computes(op) and kernels.has_integer_kernel(op, 16)]
        ladders |= {op: [first, *_weights_only(op, mode, is_any_size=is_layer(op))] for op in chosen}
    return ladders


def _touches_floats(op: Op) -> bool:
    return isinstance(op.definition, tfl.Builtin) and any(map(is_float, (*op.operands, *op.results)))


def _on_data(module: Module, ops: Container[Op]) -> list[Op]:
    """Without the arithmetic on sizes and indices, which must stay exact for sizes that no sample had."""
    data: set[Value] = set()
    found = []
    for op in module.walk():
        data.update(value for block in op.regions for value in block.arguments if is_float(value))
        is_source = is_layer(op) or op.definition in (tfl.gather, tfl.read_variable, tfl.fake_quant) or op.regions
        if is_source or not data.isdisjoint(activations(op.operands)):
            data.update(op.results)
            found.append(op)
    return [op for op in found if op in ops]


def _weights_only(op: Op, mode: str, is_any_size: bool = False) -> list[Precision]:
    """The forms that need no ranges."""
    weights = weights_of(op)
    if weights is None or (weights.size < FEWEST_WEIGHTS and not is_any_size):
        return [Precision.FLOAT]
    is_gather = op.definition is tfl.gather
    is_vector = weights.size == max(weights.shape, default=1)  # a bias or a scale
    if not (is_layer(op) or is_gather or (op.definition in _TAKES_CONSTANTS and not is_vector)):
        return [Precision.FLOAT]
    ladder = [Precision.HALF, Precision.FLOAT]
    if mode == "float16":
        return ladder
    if is_layer(op) or is_gather or op.definition in (tfl.batch_matmul, tfl.conv_3d):
        ladder.insert(0, Precision.STORED)
    if is_layer(op) and _gains_from_dynamic(op, weights):
        ladder.insert(0, Precision.DYNAMIC)
    is_dense = is_layer(op) and op.definition is tfl.fully_connected and weights.shape[0] >= _FEWEST_INT4_UNITS
    if mode == "int4" and (is_dense or is_lookup(op)) and weights.shape[1] % BLOCK == 0:
        ladder.insert(0, Precision.INT4)
    return ladder


def _gains_from_dynamic(op: Op, weights: Tensor) -> bool:
    """XNNPACK has no dynamic depthwise kernel. It does widen int8 weights once, when it loads them."""
    if op.definition is tfl.fully_connected:
        return min(weights.shape) >= _FEWEST_CHANNELS
    if op.definition is not tfl.conv_2d or (layer_input(op).type.shape or (None,))[-1] != weights.shape[3]:
        return False
    reuse = weights.size // weights.shape[3] // (op["stride_h"] * op["stride_w"])
    return reuse >= _DYNAMIC_REUSE and weights.shape[3] >= _FEWEST_CHANNELS


def _computes(op: Op) -> bool:
    """The others gain nothing from being integer."""
    passive = (kernels.MOVES, kernels.CARRIERS, kernels.COMPARISONS, (tfl.cast, tfl.fake_quant, tfl.zeros_like))
    return not any(op.definition in kind for kind in passive)


def _integer_ladder(op: Op, mode: str) -> list[Precision]:
    able = [each for each in (Precision.INT8, Precision.INT16) if kernels.has_integer_kernel(op, each.bits)]
    return able[-1:] if mode == "int16x8" else able


def _require_integer(module: Module, with_ranges: Container[Op]) -> None:
    problems = []
    for op in module.walk():
        floats = {value.dtype for value in (*op.operands, *op.results) if value.dtype.kind in ("float", "complex")}
        if not floats or not isinstance(op.definition, tfl.Builtin):
            continue
        if floats != {dtypes.float32} or not kernels.has_integer_kernel(op, 8):
            reason = f"LiteRT has no integer kernel for this {op.definition.short_name}"
            advice = "Leave out --integer-only, or cut it off with --input or --output."
            problems.append(Problem(op.location, reason, advice))
        elif op not in with_ranges:
            advice = "Give --calibration samples that reach it, and on which its values are finite."
            problems.append(Problem(op.location, "the range of its values is not known", advice))
    if problems:
        raise TflowerError("\n".join(["cannot make this model integer-only:", *describe(problems)]))
