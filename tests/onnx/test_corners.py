"""Places where an ONNX operator, or ONNX Runtime's kernel or optimiser, differs from TensorFlow."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi._pybind_state import get_all_opkernel_def
from tensorflow.compiler.tf2xla.python import xla

import tflower
from tests.exports.comparing import check, check_onnx, operators
from tests.ops.table import noise
from tflower.ir import UnsupportedModel, dtypes
from tflower.targets.onnx import ops

ODD_FLOATS = np.float32([0.0, -0.0, 1.0, -1.5, 1e-40, 3e38, np.inf, -np.inf, 2.0**-126, 0.99999994, 65504.0])
BIG = np.int64([[2**62 + 1, 2**62 + 3, 2**62 + 5, 7], [-(2**60) - 1, 2**53 + 1, 2**31, -3]])
SPACES = [[0, 0], [1, 1], [1, 1], [0, 0]]


def test_every_claimed_kernel_exists():
    found = {}
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and kernel.version_range[0] <= 20 <= kernel.version_range[1]:
            found.setdefault(kernel.op_name, set()).update(*kernel.type_constraints.values())
    spelt = {dtypes.float16: "float", dtypes.float32: "float", dtypes.float64: "double"}
    for operator in vars(ops).values():
        if isinstance(operator, ops.Operator) and found.get(operator.short_name):
            claimed = {f"tensor({spelt.get(dtype, dtype.name)})" for dtype in operator.kernels}
            assert operator.kernels is ops._ANY or claimed <= found[operator.short_name], operator


@pytest.mark.parametrize("pool", [tf.nn.max_pool2d, tf.nn.avg_pool2d])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_zeros_padded_before_a_pool_count(tmp_path, pool, padding):
    check_onnx(tmp_path, lambda x: pool(tf.pad(x, SPACES), 3, 2, padding), noise(1, 5, 6, 2, low=-3, high=-1))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_windows_on_images_of_any_size(tmp_path, padding, dtype):
    def build(x):
        results = []
        for size, stride in [(3, 2), (2, 3), (1, 2), (2, 1)]:
            results += [tf.nn.conv2d(x, noise(size, size, 2, 3, dtype=dtype), stride, padding)]
            results += [pool(x, size, stride, padding) for pool in (tf.nn.max_pool2d, tf.nn.avg_pool2d)]
        return [*results, tf.nn.conv2d(x, noise(2, 2, 2, 3, dtype=dtype), 2, padding, dilations=2)]

    images = [noise(2, *size, 2, dtype=dtype) for size in [(6, 7), (5, 9), (8, 4)]]
    check_onnx(tmp_path, build, images[0], shapes=[[None, None, None, 2]], others=[[image] for image in images[1:]])


@pytest.mark.parametrize("shape", [[1, 7, 8, 2], [None, None, None, 2]])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_transposed_convolutions(tmp_path, padding, shape):
    def build(x):
        pairs = [(noise(size, size, 2, 3), stride) for size, stride in [(3, 2), (2, 3), (1, 2), (4, 2), (3, 1)]]
        return [tf.nn.conv2d_transpose(tf.nn.conv2d(x, w, s, padding), w, tf.shape(x), s, padding) for w, s in pairs]

    check_onnx(tmp_path, build, noise(1, 7, 8, 2), shapes=[shape])


@pytest.mark.parametrize("shape", [[4, 3], [None, None], None])
def test_subscripts(tmp_path, shape):
    ends = [None, -9, -2, 0, 2, 2**31 - 1]

    def build(x, k):
        ranges = [x[start:stop:step] for start, stop, step in itertools.product(ends, ends, [2, -1])]
        return [*ranges, x[..., -1], x[None, 1, ..., None], x[k, None, k::-k], x[..., None, k:], x[::k]]

    check_onnx(tmp_path, build, noise(4, 3), np.int32(2), shapes=[shape, []], others=[[noise(4, 3), np.int32(-1)]])


def test_empty_tensors(tmp_path):
    def build(x):
        reductions = [tf.reduce_sum, tf.reduce_prod, tf.reduce_max, tf.reduce_min, tf.reduce_mean]
        return [
            *[reduce(x, axis) for reduce in reductions for axis in (0, -1, None)],
            *[tf.reduce_all(x > 0, 0), tf.reduce_any(x > 0, 0), tf.where(x > 0), tf.argmax(x, 1), tf.cumsum(x)],
            *[x[::-1], tf.reverse(x, [0]), tf.pad(x, [[1, 1], [0, 1]]), tf.tile(x, [2, 2]), tf.nn.softmax(x)],
            *[tf.matmul(x, x, transpose_a=True), tf.reshape(x, [3, tf.shape(x)[0]]), tf.math.top_k(x, 2)],
            tf.map_fn(lambda row: row * 2, x),
            tf.map_fn(lambda row: row * 2, tf.transpose(x)),
        ]

    check_onnx(tmp_path, build, noise(0, 3), shapes=[[None, 3]], others=[[noise(2, 3)]])


@pytest.mark.parametrize("dtype", ["int64", "int32", "int8", "uint8"])
def test_integers_keep_every_bit_and_wrap(tmp_path, dtype):
    def build(x):
        reductions = [tf.reduce_sum, tf.reduce_prod, tf.reduce_max, tf.reduce_min]
        return [*[reduce(x, axis) for reduce in reductions for axis in (0, 1)], x * x, x // 3, x % 5, tf.cumsum(x, 1)]

    values = BIG if dtype == "int64" else (BIG + np.iinfo(dtype).max - 9).astype(dtype)
    check_onnx(tmp_path, build, values)


def test_integer_arithmetic(tmp_path):
    def build(x):
        return [
            x**3,
            x // -7,
            x % -7,
            tf.truncatediv(tf.ones([], "int64"), x) * (x + 2),
            tf.maximum(x, 2**31),
            x @ tf.transpose(x),
        ]

    check_onnx(tmp_path, build, BIG)


def test_infinities_and_nans(tmp_path):
    def build(x):
        return [tf.reduce_max(x, 1), tf.reduce_min(x, 1), tf.maximum(x, 1.0), tf.nn.relu(x), tf.sign(x), x % 2.0]

    check_onnx(tmp_path, build, np.float32([[-np.inf, -np.inf], [np.inf, np.inf], [np.nan, np.nan], [-3, 0]]))


@pytest.mark.parametrize("through", ["int32", "int8", "bool", "float16", "bfloat16"])
def test_a_cast_there_and_back_still_rounds(tmp_path, through):
    check_onnx(tmp_path, lambda x: tf.cast(tf.cast(x, through), "float32") - x, noise(9, low=-99, high=99))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_bits_of_floats(tmp_path, dtype):
    with np.errstate(over="ignore"):
        values = ODD_FLOATS.astype(dtype)
    word = dtype.replace("float", "int")
    check_onnx(tmp_path, lambda x: [tf.bitcast(x, word), tf.bitcast(x, "uint8")], values)
    check_onnx(tmp_path, lambda bits: tf.bitcast(tf.bitcast(bits, dtype) * 1, word), values[values != 1e-40].view(word))


def test_a_dtype_without_a_kernel_is_cast_around(tmp_path):
    used = check_onnx(tmp_path, lambda x: tf.maximum(x, 3), noise(5, low=0, high=9, dtype="int16"))
    assert used == {"Cast": 2, "Max": 1}


def test_float64_is_only_narrowed_when_asked(tmp_path):
    def build(x):
        return tf.nn.conv2d_transpose(x, noise(2, 2, 3, 2, dtype="float64"), [1, 4, 4, 3], 2)

    with pytest.raises(UnsupportedModel, match="--narrow-float64"):
        check_onnx(tmp_path, build, noise(1, 2, 2, 2, dtype="float64"))
    assert check_onnx(tmp_path, build, noise(1, 2, 2, 2, dtype="float64"), narrow_float64=True)["ConvTranspose"] == 1


def test_many_updates_to_few_rows_are_all_added(tmp_path):
    rows = noise(50_000, low=0, high=3, dtype="int32")
    check_onnx(tmp_path, lambda x: tf.math.unsorted_segment_sum(x, rows, 3), np.ones((50_000, 4), np.int32))


@pytest.mark.parametrize("opset", [17, 20])
def test_a_scatter_is_never_given_an_index_twice(tmp_path, opset):
    """ONNX forbids that, and ONNX Runtime's threads would race."""
    places, table = np.int32([[[0, 1], [2, 0], [0, 1]], [[1, 1], [0, 1], [2, 0]]]), noise(3, 2, 4)

    def build(indices, updates):
        return [tf.tensor_scatter_nd_update(table, each, updates) for each in (indices, places)]

    feed = {"in0": places, "in1": noise(2, 3, 4, seed=1)}
    path = check("onnx", tmp_path, build, *feed.values(), opset=opset)
    model = onnx.load(path)
    tensors = ReferenceEvaluator(model).run(None, feed, intermediate=True)
    given = [tensors[node.input[1]].tolist() for node in model.graph.node if node.op_type == "ScatterND"]
    assert [sorted(indices) for indices in given] == [[[0, 1], [1, 1], [2, 0]]] * 2


def test_a_scatter_of_any_number_of_updates(tmp_path):
    def build(indices, updates):
        return tf.tensor_scatter_nd_update(noise(3), indices, updates)

    feeds = [[np.int32([2, 0, 2, 2][:count]).reshape(-1, 1), noise(count, seed=1)] for count in (4, 1, 0)]
    check_onnx(tmp_path, build, *feeds[0], shapes=[[None, 1], [None]], others=feeds[1:])


def test_indices_that_cannot_repeat_are_not_sorted(tmp_path):
    def build(x, at):
        return [
            tf.tensor_scatter_nd_update(x, [[2], [0]], x[:2]),
            tf.tensor_scatter_nd_update(x, [at], x[:1]),
            xla.dynamic_update_slice(x, x[:2], at),
        ]

    with tf.Graph().as_default() as graph:
        tf.identity_n(build(tf.compat.v1.placeholder("float32", [4]), tf.compat.v1.placeholder("int32", [1])))
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    tflower.convert(tmp_path / "graph.pb", tmp_path / "model.onnx", outputs=[f"IdentityN:{at}" for at in range(3)])
    used = operators(tmp_path / "model.onnx")
    assert (used["ScatterND"], used["TopK"]) == (3, 0)


def test_the_logarithm_of_a_small_sigmoid(tmp_path):
    x = np.float32([-80, -30, -17, -12, 0, 3, 30])
    assert not check_onnx(tmp_path, lambda x: tf.math.log(tf.sigmoid(x)), x)["Sigmoid"]
    assert check_onnx(tmp_path, lambda x: tf.sigmoid(x + 1) * x, x)["Sigmoid"]


def test_a_range_over_a_size_that_the_runtime_is_told(tmp_path):
    path = check("onnx", tmp_path, lambda x: tf.range(tf.shape(x)[0]), noise(4, 2), shapes=[[None, 2]])
    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name("in0_dim_0", 4)
    (found,) = onnxruntime.InferenceSession(path, options).run(None, {"in0": noise(4, 2)})
    assert found.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("order", "is_widened"), [([1, 2, 0, 3], True), ([1, 2, 3, 0], True), ([0, 2, 1, 3], False)])
def test_a_float16_product_of_a_transpose(tmp_path, order, is_widened):
    def build(x, y):
        return x, tf.transpose(x, order) @ y, y @ tf.transpose(x, order)

    used = check_onnx(tmp_path, build, noise(2, 2, 2, 2, dtype="float16"), noise(2, 2, dtype="float16"))
    assert bool(used["Cast"]) == is_widened


def test_a_case_of_many_branches(tmp_path):
    def build(index, x):
        return tf.switch_case(index, [lambda n=n: x + n for n in range(40)])

    feeds = [[np.int32(index), noise(2)] for index in (0, -1, 1, 20, 38, 39, 40)]
    check_onnx(tmp_path, build, *feeds[0], others=feeds[1:])


@pytest.mark.parametrize("opset", [17, 18, 19, 21, 23])
def test_each_opset(tmp_path, opset):
    def build(x):
        parts = tf.split(tf.nn.avg_pool2d(tf.pad(x, SPACES, "REFLECT"), 2, 1, "SAME"), 2, 3)
        return [tf.reduce_max(tf.nn.gelu(parts[0]), 1), tf.reduce_mean(tf.image.resize(parts[1], [5, 3]), 3)]

    used = check_onnx(tmp_path, build, noise(2, 3, 4, 2), opset=opset)
    assert (used["Gelu"], used["Erf"]) == ((1, 0) if opset >= 20 else (0, 1))


def test_an_operator_newer_than_the_opset_names_the_opset(tmp_path):
    with pytest.raises(UnsupportedModel, match="--opset 20"):
        check_onnx(tmp_path, lambda x: x + "!", np.array([b"a"], object), opset=17)


@pytest.mark.parametrize("shape", [[2, 2, 3], [None, None, 3]])
def test_strings_move_whole(tmp_path, shape):
    def build(x):
        return [
            *[tf.gather(x, [1, 0, 1], axis=axis) for axis in range(3)],
            *[x[1], x[:, 0], x[::-1, :, 1:], tf.gather_nd(x, [[1, 0]]), tf.gather(x, [[1], [0]], batch_dims=1)],
            *[tf.transpose(x), tf.transpose(x, [1, 0, 2]), tf.tile(x, [2, 1, 2]), tf.concat([x, x], 1)],
            *[tf.split(x, 2, 1), tf.broadcast_to(x[:, :1], [2, 2, 4, 3]), tf.pad(x, [[1, 0], [0, 1], [1, 1]])],
            *[tf.where([True, False, True], x, x[0]), tf.tensor_scatter_nd_update(x, [[1]], x[:1])],
            tf.map_fn(lambda row: row + "!", x),
        ]

    words = np.array([letter.encode() * 30 for letter in "abcdefghijkl"], object)
    check_onnx(tmp_path, build, words.reshape(2, 2, 3), shapes=[shape])


def test_splitting_strings(tmp_path):
    def build(x):
        on_bytes = [tf.raw_ops.StringSplit(input=x, delimiter=" ,", skip_empty=skip) for skip in (False, True)]
        whole = tf.raw_ops.StringSplitV2(input=x, sep=",", maxsplit=0)
        return [*on_bytes, *[tf.raw_ops.StringSplitV2(input=x, sep=sep) for sep in ("", ",", ", ")], whole]

    texts = [np.array(each, object) for each in ([b"a, b,,c ", b"", b" \t", b"d\te\n f,"], [b""], [])]
    check_onnx(tmp_path, build, texts[0], shapes=[[None]], others=[[each] for each in texts[1:]])


def test_a_sum_of_parsed_numbers_keeps_every_bit(tmp_path):
    numerals = np.array([b"4611686018427387905", b"5"], object)
    check_onnx(tmp_path, lambda x: tf.reduce_sum(tf.strings.to_number(x, "int64")), numerals)


def test_the_order_of_uint64(tmp_path):
    check_onnx(
        tmp_path, lambda x: [tf.reduce_max(x, 1), tf.reduce_min(x, 0), *tf.math.top_k(x, 3)], BIG.astype("uint64")
    )
