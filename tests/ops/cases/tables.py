import numpy as np

from tests.ops.table import fed, noise, program

WORDS = [b"pear", b"", b"apple", "dátil".encode()]
ASKED = fed([[b"apple", b"fig"], [b"", "dátil".encode()]])
SCATTERED = noise(300, dtype="int64", low=-(2**50), high=2**50)


def fixed(keys, values, asked, default):
    def build(tf, asked, default):
        known, held = tf.constant(keys), tf.constant(values)
        table = tf.raw_ops.HashTableV2(key_dtype=known.dtype, value_dtype=held.dtype)
        with tf.control_dependencies([tf.raw_ops.InitializeTableV2(table_handle=table, keys=known, values=held)]):
            found = tf.raw_ops.LookupTableFindV2(table_handle=table, keys=asked, default_value=default)
            return found, tf.raw_ops.LookupTableSizeV2(table_handle=table)

    return program("fixed", build, asked=asked, default=default)


def first_version(tf, asked, keys):
    table = tf.raw_ops.HashTable(key_dtype=asked.dtype, value_dtype=tf.int64)
    with tf.control_dependencies([tf.raw_ops.InitializeTable(table_handle=table, keys=keys, values=np.arange(4))]):
        found = tf.raw_ops.LookupTableFind(table_handle=table, keys=asked, default_value=np.int64(-1))
        return found, tf.raw_ops.LookupTableSize(table_handle=table)


def changing(tf, keys, values, shape):
    kinds = {"key_dtype": keys.dtype, "value_dtype": values.dtype}
    table = (
        tf.raw_ops.MutableHashTableOfTensorsV2(value_shape=shape, **kinds)
        if shape
        else tf.raw_ops.MutableHashTableV2(**kinds)
    )
    with tf.control_dependencies(
        [tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=keys[:2], values=values[:2])]
    ):
        insert = tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=keys[1:], values=-values[1:])
    with tf.control_dependencies([insert]):
        remove = tf.raw_ops.LookupTableRemoveV2(table_handle=table, keys=keys[-1:])
    with tf.control_dependencies([remove]):
        exported = tf.raw_ops.LookupTableExportV2(table_handle=table, Tkeys=keys.dtype, Tvalues=values.dtype)
        found = tf.raw_ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=tf.ones(shape))
        return found, tf.reduce_sum(exported.values, 0)


def changing_first_version(tf, keys, values):
    raw, kinds = tf.raw_ops, {"key_dtype": keys.dtype, "value_dtype": values.dtype}
    shape = values.shape[1:]
    table = raw.MutableHashTableOfTensors(value_shape=shape, **kinds) if shape.rank else raw.MutableHashTable(**kinds)
    with tf.control_dependencies(
        [raw.LookupTableImport(table_handle=table, keys=np.int64([4, 5]), values=noise(2, *shape))]
    ):
        insert = raw.LookupTableInsert(table_handle=table, keys=keys[1:], values=-values[1:])
    with tf.control_dependencies([insert]):
        exported = raw.LookupTableExport(table_handle=table, Tkeys=keys.dtype, Tvalues=values.dtype)
        return raw.LookupTableSize(table_handle=table), tf.reduce_sum(exported.values, 0)


def imported(tf, asked):
    table = tf.raw_ops.HashTableV2(key_dtype=tf.int64, value_dtype=tf.int64)
    with tf.control_dependencies(
        [tf.raw_ops.LookupTableImportV2(table_handle=table, keys=np.arange(4), values=SCATTERED[:4])]
    ):
        return tf.raw_ops.LookupTableFindV2(table_handle=table, keys=asked, default_value=np.int64(-1))


CASES = [
    fixed(WORDS, np.int64([5, 6, 7, 8]), ASKED, np.int64(-1)),
    fixed(WORDS, [0.5, 1.5, 2.5, 3.5], ASKED, fed(-1.0)),
    fixed(WORDS, [b"a", b"b", b"c", b"d"], ASKED, b"?"),
    fixed(np.int64([7, -2, 30, 4]), WORDS, fed([30, 5, -2, 2**40, -(2**63)], "int64"), b"?"),
    fixed([7, -2, 30], [1.0, 2.0, 3.0], fed(30), 0.0),
    fixed([7, -(2**31), 2**31 - 1], [1, 2, 3], fed([[2**31 - 1, 0], [-(2**31), 7]]), 0),
    fixed(
        SCATTERED,
        np.arange(300),
        fed(np.concatenate([SCATTERED[::7], SCATTERED[:9] + 1, [-(2**62), 2**62]])),
        np.int64(-1),
    ),
    program("first_version", first_version, asked=ASKED, keys=WORDS),
    program("first_version", first_version, asked=fed([3, 4], "int64"), keys=np.int64([7, 3, 0, 9])),
    program("changing", changing, keys=fed([b"a", b"b", b"c", b"d"]), values=fed(noise(4)), shape=[]),
    program("changing", changing, keys=fed([4, 9, 2, 5], "int64"), values=fed(noise(4, 2)), shape=[2]),
    *[
        program("changing", changing_first_version, keys=fed([4, 9, 2], "int64"), values=fed(noise(3, *shape)))
        for shape in ([], [2])
    ],
    program("imported", imported, asked=fed([3, 4], "int64")),
]
