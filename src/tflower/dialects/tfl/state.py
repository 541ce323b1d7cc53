"""Control flow, variables, tables, randomness and custom operators.

A region becomes a subgraph, which cannot see outer values: of those it may use only constants.
"""
# mypy: disable-error-code="empty-body"
# fmt: off

from __future__ import annotations

from tflower.dialects.tfl.definition import Algorithm, Long, Subgraph, Subgraphs, builtin
from tflower.ir import DType, Effect, Index, Other, Type, Value, dtypes, primitive


@primitive(dialect="tfl", folds=False)
def no_value() -> Type:
    """Stands for an optional input that is left out."""
    return Type(dtypes.none, ())

@primitive(dialect="tfl", folds=False, effect=Effect.READS)
def state_tensor(*, type: Type) -> Type:
    """Zeros at first. The recurrent layer that takes it writes into it, and it keeps that from call to call."""
    return type

@builtin(118, 92)
def if_(
    cond: Other, inputs: list[Other], *, then_subgraph_index: Subgraph = 0, else_subgraph_index: Subgraph = 0
) -> list[Value]:
    """Both regions take `inputs` as their arguments."""

@builtin(119, 93)
def while_(
    inputs: list[Other], *, cond_subgraph_index: Subgraph = 0, body_subgraph_index: Subgraph = 0
) -> list[Value]: ...
@builtin(209, -23)
def stablehlo_case(index: Index, inputs: list[Other], *, branch_subgraph_indices: Subgraphs = ()) -> list[Value]: ...
@builtin(206, -21)
def stablehlo_composite(
    inputs: list[Other], *, name: str, decomposition_subgraph_index: Subgraph = 0, composite_attributes: bytes = b"",
    composite_attributes_format: bool = False, version: int = 0,
) -> list[Value]: ...
@builtin(129, 103, effect=Effect.WRITES)
def call_once(*, init_subgraph_index: int) -> None:
    """Only in files: the writer adds it to each signature of a module that has an initializer."""

@builtin(32, effect=Effect.READS)
def custom(inputs: list[Other], *, custom_code: str, custom_option: bytes = b"") -> list[Value]: ...

@builtin(142, 111)
def var_handle(*, container: str = "", shared_name: str = "") -> Value: ...
@builtin(143, effect=Effect.READS)
def read_variable(resource_id: Other) -> Value: ...
@builtin(144, effect=Effect.WRITES)
def assign_variable(resource_id: Other, value: Value) -> None: ...

@builtin(136, 107)
def hashtable(*, table_id: int, key_dtype: DType, value_dtype: DType) -> Value: ...
@builtin(137, effect=Effect.READS)
def hashtable_find(hash_table: Other, keys: Other, default_value: Other) -> Value: ...
@builtin(138, effect=Effect.WRITES)
def hashtable_import(hash_table: Other, keys: Other, values: Other) -> None: ...
@builtin(139, effect=Effect.READS)
def hashtable_size(hash_table: Other) -> Value: ...
@builtin(10)
def hashtable_lookup(lookup: Index, keys: Index, values: Value) -> list[Value]: ...

@builtin(149, 114, effect=Effect.READS)
def multinomial(logits: Value, num_samples: Index, *, seed: Long = 0, seed2: Long = 0) -> Value: ...
@builtin(146, 114, effect=Effect.READS)
def random_standard_normal(shape: Index, *, seed: Long = 0, seed2: Long = 0) -> Value: ...
@builtin(148, 114, effect=Effect.READS)
def random_uniform(shape: Index, *, seed: Long = 0, seed2: Long = 0) -> Value: ...
@builtin(204, -19)
def stablehlo_rng_bit_generator(initial_state: Value, *, algorithm: Algorithm = "DEFAULT") -> list[Value]: ...


DETECTION_CODE = "TFLite_Detection_PostProcess"  # the one custom operator that every runtime links
