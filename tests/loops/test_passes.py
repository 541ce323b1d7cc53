"""Each pass does its job, and leaves a near miss alone. `traced` also compares the results with TensorFlow's."""

import numpy as np
import pytest
import tensorflow as tf

from tests.loops.tracing import check, loop_counts, only_loop, ops_in, optimized, traced
from tests.ops.table import noise
from tests.programs import evaluate, module_of
from tflower import pipeline
from tflower.dialects import tf as ops
from tflower.dialects import tfl
from tflower.errors import TflowerError
from tflower.ir import Block, Builder, const
from tflower.options import ConvertOptions

A, COUNT = noise(4, 3), np.array(5, "int32")


def repeat(count, step, *initial):
    return tf.while_loop(lambda i, *_: i < count, lambda i, *rest: (i + 1, *step(i, *rest)), [0, *initial])[1:]


def test_dead_and_invariant_values_are_not_carried(tmp_path):
    def model(a, count):
        return repeat(count, lambda i, kept, dead, same: (tf.tanh(kept + same), dead * kept, same), a, a, a)[0]

    loop = only_loop(traced(model, [A, COUNT], tmp_path))
    assert len(loop.results) == 2
    assert "Mul" not in ops_in(loop)


@pytest.mark.parametrize(("second_start", "carried"), [(1.0, 2), (2.0, 3)])
def test_equal_values_are_carried_once(second_start, carried, tmp_path):
    def model(a, count):
        return repeat(count, lambda i, p, q: (tf.sin(p), tf.sin(q)), a * 1.0, a * second_start)

    assert len(only_loop(traced(model, [A, COUNT], tmp_path)).results) == carried


def test_invariant_work_moves_out_unless_it_can_fail(tmp_path):
    def model(a, count, at):
        return repeat(count, lambda i, total: [total + tf.exp(a) + tf.gather(a, at)], a)

    inside = ops_in(only_loop(traced(model, [A, np.array(0, "int32"), np.array(9, "int32")], tmp_path)))
    assert (inside["Exp"], inside["GatherV2"]) == (0, 1)


def test_branch_on_a_static_size_is_inlined(tmp_path):
    def model(a):
        return [tf.cond(tf.shape(a)[axis] > 2, lambda: a + 1, lambda: a * 2) for axis in (0, 1)]

    assert loop_counts(traced(model, [A], tmp_path)) == {"IfRegion": 1}


@pytest.mark.parametrize(("steps", "loops"), [(3, {}), (300, {"WhileRegion": 1})])
def test_only_short_loops_are_unrolled(steps, loops, tmp_path):
    module = traced(lambda a: repeat(steps, lambda i, a: [tf.cos(a)], a), [A], tmp_path)
    assert loop_counts(module) == loops


def test_a_bound_or_a_start_that_follows_from_a_size_may_be_negative(tmp_path):
    def model(a):
        size, step = tf.shape(a)[0], lambda i, total: (i + 1, total + a[i])
        negative = (size - 7) // 2
        up_to, up_from = lambda i, _: i < negative, lambda i, _: i < size
        return tf.while_loop(up_to, step, (0, a[0])), tf.while_loop(up_from, step, (negative, a[0]))

    assert loop_counts(traced(model, [A], tmp_path)) == {"Scan": 1, "WhileRegion": 1}


@pytest.mark.parametrize(("stride", "loop"), [(1, "Scan"), (0.5, "WhileRegion")])
def test_an_integer_that_counts_down_gives_a_scan(stride, loop, tmp_path):
    def model(a):
        size, start = tf.shape(a)[0], tf.cast(tf.shape(a)[0], tf.constant(stride).dtype)

        def step(i, handle):
            return i - stride, tf.raw_ops.TensorListPushBack(input_handle=handle, tensor=tf.nn.softmax(a * float(i)))

        empty = tf.raw_ops.EmptyTensorList(element_shape=[size, 3], max_num_elements=-1, element_dtype=a.dtype)
        full = tf.while_loop(lambda i, _: i > 0, step, (start, empty))[1]
        return tf.raw_ops.TensorListStack(input_handle=full, element_shape=-1, element_dtype=a.dtype)

    assert loop_counts(traced(model, [A], tmp_path)) == {loop: 1}


def test_a_sum_that_rounds_is_not_regrouped():
    shift = 1.5 * 2**23

    def build(x):
        return ops.scan(lambda states, rows: ([(rows[0] + states[0] + shift) - shift], []), [x[0]], [x])[0]

    before = evaluate(module := module_of(build, (None, 50)))
    pipeline.optimize(module)
    assert evaluate(module)[0].tolist() == before[0].tolist()


@pytest.mark.parametrize(("is_known", "updates"), [(True, 0), (False, 1)])
def test_a_read_takes_what_was_written_at_its_index(is_known, updates):
    def build(x):
        written = ops.TensorListSetItem(ops.TensorListReserve(-1, 2, element_dtype=x.dtype), 0, x)
        return ops.TensorListGetItem(written, 0 if is_known else ops.Shape(x)[0] % 3, -1, element_dtype=x.dtype)

    before = evaluate(module := module_of(build, (None, 2)))
    pipeline.optimize(module)
    assert ops_in(module)["XlaDynamicUpdateSlice"] == updates
    assert evaluate(module)[0].tolist() == before[0].tolist()


def test_elementwise_map_needs_no_loop(tmp_path):
    assert loop_counts(traced(lambda a: tf.map_fn(lambda row: tf.tanh(row) * 2, a), [A], tmp_path)) == {}


def test_shapes_are_learnt_from_the_first_write(tmp_path):
    def model(a, count):
        empty = tf.raw_ops.TensorListReserve(element_shape=-1, num_elements=count, element_dtype=tf.float32)

        def write(i, handle):
            return [
                tf.raw_ops.TensorListSetItem(input_handle=handle, index=count - 1 - i, item=a * tf.cast(i, a.dtype))
            ]

        (full,) = repeat(count, write, empty)
        return tf.raw_ops.TensorListStack(input_handle=full, element_shape=-1, element_dtype=tf.float32)

    function = traced(model, [A, COUNT], tmp_path).signatures["serving_default"]
    assert function.body.results[0].shape[1:] == function.body.arguments[0].shape
    assert "PadV2" not in ops_in(function)


def _lstm(x, *, forget=tf.sigmoid, peek=0.0, emit=lambda h, c: h):
    def step(states, row):
        h, c, _ = states
        sums = [tf.concat([h, row], 1) @ noise(5, 2, seed=n) + noise(2, seed=n) for n in range(4)]
        c = tf.tanh(sums[0]) * tf.sigmoid(sums[1]) + c * forget(sums[2] + c * peek if peek else sums[2])
        h = tf.tanh(c) * tf.sigmoid(sums[3])
        return h, c, emit(h, c)

    return tf.scan(step, x, (tf.ones([3, 2]), tf.zeros([3, 2]), tf.zeros([3, 2])))[2]


def _gru(x, *, rest=1.0, swapped=False):
    def step(h, row):
        z, r = tf.split(tf.sigmoid(row @ noise(3, 4) + h @ noise(2, 4)), 2, axis=1)
        g = tf.tanh(row @ noise(3, 2) + r * (h @ noise(2, 2) + noise(2)))
        return z * g + (rest - z) * h if swapped else (rest - z) * g + h * z

    return tf.scan(step, x, tf.ones([3, 2]))


@pytest.mark.parametrize(
    ("cell", "changes", "loop"),
    [
        (_lstm, {}, "Lstm"),
        (_lstm, {"forget": tf.tanh}, "Scan"),
        (_lstm, {"peek": 0.5}, "Scan"),
        (_lstm, {"emit": lambda h, c: c}, "Scan"),
        (_gru, {}, "Gru"),
        (_gru, {"rest": 0.9}, "Scan"),
        (_gru, {"swapped": True}, "Scan"),
    ],
)
def test_cells_are_known_by_their_equations(cell, changes, loop, tmp_path):
    assert loop_counts(traced(lambda x: cell(x, **changes), [noise(6, 3, 3)], tmp_path)) == {loop: 1}


def test_long_outputs_are_collected_in_chunks(tmp_path):
    """Else each step would copy all the rows so far. The lengths are around the edges of a chunk."""
    for steps in (64, 65, 4500):
        module = traced(lambda a: tf.scan(lambda total, row: total * 0.5 + row, a), [noise(steps, 3)], tmp_path)
    assert pipeline.lower(module, ConvertOptions()) == []
    outer = next(op for op in module.walk() if op.definition is tfl.while_)
    assert [op.definition for op in outer.walk()].count(tfl.while_) == 1


@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize("steps", [0, 64, 130])
def test_a_loop_that_ends_by_its_data_fills_its_list(grows, steps, tmp_path):
    def model(a, limit):
        start = 0, a[0] * 0, tf.TensorArray(a.dtype, tf.shape(a)[0] * (1 if grows else 40), grows, element_shape=[3])
        return tf.while_loop(
            lambda _, y, __: y[0] < limit, lambda i, y, rows: (i + 1, y + 1, rows.write(i, y + a[1])), start
        )[2].stack()

    traced(model, [A, np.float32(steps)], tmp_path)


def test_state_from_another_input_keeps_the_body_static(tmp_path):
    """LiteRT prepares a body anew in every step if it pads its outputs or has a shape that depends on data."""

    def model(a, start):
        return tf.scan(lambda state, row: tf.tanh(state + row), tf.transpose(a, [1, 0, 2]), start)

    module = traced(model, [noise(2, 70, 3), noise(2, 3)], tmp_path)
    assert pipeline.lower(module, ConvertOptions()) == []
    inner = [op for op in module.walk() if op.definition is tfl.while_][-1].walk()
    assert not {tfl.pad, tfl.padv2} & {op.definition for op in inner}
    assert all(op.operands[1].constant is not None for op in inner if op.definition is tfl.reshape)


def test_variables_and_tables_work_inside_loops(tmp_path):
    root = tf.Module()
    root.total, root.scale = tf.Variable([0.0, 1.0, 2.0]), tf.Variable(1.0)
    root.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1, 3], [10.0, 30.0]), 0.5)

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="a")])
    def run(a):
        root.scale.assign(root.scale * 0.5)
        for i in tf.range(tf.shape(a)[0]):
            if a[i, 0] > 0:
                root.total.assign_add(a[i] * root.table.lookup(i))
            root.total.assign(root.total * 0.9)
        return tf.map_fn(lambda row: tf.nn.softmax(row * root.scale) + root.total, a)

    tf.saved_model.save(root, str(tmp_path), run)
    module = optimized(tmp_path)
    writer, reader = [op for op in module.walk() if op.definition in (ops.WhileRegion, ops.Scan)]
    assert ops_in(writer)["ReadVariableOp"] > 0
    assert ops_in(reader)["ReadVariableOp"] == 0
    check(module, "serving_default", [({"a": a}, [run(a)]) for a in (A, noise(70, 3), A)])


def test_list_of_mixed_ranks_runs_but_does_not_convert(tmp_path):
    def model(a, at):
        array = tf.TensorArray(tf.float32, 2, infer_shape=False)
        return tf.reduce_sum(array.write(0, a).write(1, a[0]).read(at))

    with pytest.raises(TflowerError, match="same rank"):
        traced(model, [A, np.array(1, "int32")], tmp_path)


def test_deep_nesting_is_refused():
    def nest(depth, value):
        return ops.while_loop(lambda n: n < 3, lambda n: nest(depth - 1, n) + 1, [value])[0] if depth else value

    with Builder(Block()):
        nest(ops.MAX_LOOP_DEPTH, const(0))
        with pytest.raises(TflowerError, match="nests loops"):
            nest(ops.MAX_LOOP_DEPTH + 1, const(0))
