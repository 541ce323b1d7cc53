"""Tables become constants if, and only if, their contents are the same at every lookup."""

import numpy as np

from tests.programs import module_of, op_names
from tflower import pipeline
from tflower.dialects import tf
from tflower.engines.numpy import NumpyEngine
from tflower.ir import const, dtypes


def table(name, kind=tf.MutableHashTableV2):
    return kind(key_dtype=dtypes.int32, value_dtype=dtypes.int32, shared_name=name)


def find(handle, keys):
    return tf.LookupTableFindV2(handle, keys, const(-1))


def insert(handle, keys, values):
    tf.LookupTableInsertV2(handle, const(keys), const(values) if isinstance(values, list) else values)


def lookups(build, initialize):
    """How many are left, and the results of two calls."""
    module = module_of(build, (2,), dtype=dtypes.int32)
    with module.initializing():
        initialize()
    pipeline.optimize(module)
    engine = NumpyEngine(module)
    results = [engine.run("main", {"in0": np.int32([1, 2])})["out0"].tolist() for _ in range(2)]
    return op_names(module).count("LookupTableFindV2"), results


def test_a_table_that_is_filled_once_is_constant():
    def initialize():
        insert(table("a"), [1], [10])
        insert(table("a"), [1, 3], [11, 30])

    assert lookups(lambda x: find(table("a"), x), initialize) == (0, [[11, -1]] * 2)


def test_a_table_that_a_signature_changes_stays():
    def build(x):
        found = find(table("a"), x)
        insert(table("a"), [2], [20])
        return found

    assert lookups(build, lambda: insert(table("a"), [1], [10])) == (1, [[10, -1], [10, 20]])


def test_a_table_can_be_filled_from_another():
    def initialize():
        tf.LookupTableImportV2(first := table("a", tf.HashTableV2), const([5]), const([50]))
        insert(table("b"), [1], find(first, const([5])))

    def build(x):
        return find(table("a", tf.HashTableV2), x) + find(table("b"), x)

    assert lookups(build, initialize) == (0, [[49, -2]] * 2)


def test_a_lookup_in_a_branch_of_the_initializer_sees_no_later_write():
    def initialize():
        insert(first := table("a"), [1], [10])
        (early,) = tf.cond(
            tf.RandomUniform([], dtype=dtypes.float32) < 2, lambda: find(first, const([1])), lambda: const([0])
        )
        insert(first, [1], [11])
        insert(table("b"), [1], early)

    assert lookups(lambda x: find(table("b"), x), initialize)[1] == [[10, -1]] * 2
