"""SavedModels of both generations."""

import shutil
from contextlib import nullcontext

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from tests.readers.building import assert_all_match, op_names, read, runner, v1
from tflower.errors import InvalidModel, TflowerError
from tflower.ir import FileTensor
from tflower.readers.graph.meta_graph import DEFAULTS, METHOD_NAME

VECTOR = tf.TensorSpec([None], tf.float32)


class Scaler(tf.Module):
    def __init__(self):
        self.scale = tf.Variable([2.0, 3.0], name="same")
        self.calls = tf.Variable(10.0, name="same")
        self.unused = tf.Variable(np.arange(100, dtype=np.float32))

    @tf.function(input_signature=[VECTOR, VECTOR])
    def blend(self, zeta, alpha):
        hidden = tf.multiply(zeta, self.scale, "hidden")
        return [hidden - alpha + index for index in range(11)]

    @tf.function(input_signature=[VECTOR])
    def count(self, x):
        before = self.calls.read_value()
        self.calls.assign_add(tf.reduce_sum(x))
        return {"before": before, "after": self.calls.read_value()}


@pytest.fixture(scope="module")
def scaler(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("scaler"), Scaler()
    again = tf.function(lambda zeta, alpha: model.blend(alpha, zeta), input_signature=[VECTOR, VECTOR])
    signatures = {"serving_default": model.blend, "twin": model.blend, "swapped": again, "count": model.count}
    tf.saved_model.save(model, str(folder), signatures)
    return folder


@pytest.fixture
def copy(scaler, tmp_path):
    return shutil.copytree(scaler, tmp_path / "model")


def edit(folder, change):
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    change(saved.meta_graphs[0])
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())


def test_inputs_follow_the_function_and_outputs_sort_naturally(scaler):
    function = read(scaler).signatures["serving_default"]
    assert list(function.inputs) == ["zeta", "alpha"]
    assert list(function.outputs) == [f"output_{index}" for index in range(11)]
    assert function.attributes[METHOD_NAME] == "tensorflow/serving/predict"


def test_only_equal_signatures_share_a_function(scaler):
    module = read(scaler)
    assert module.signatures["twin"] is module.signatures["serving_default"]
    model, feed = Scaler(), {"zeta": np.float32([1, 2]), "alpha": np.float32([5, 7])}
    assert_all_match(runner(module, "twin")(**feed), model.blend(**feed))
    assert_all_match(runner(module, "swapped")(**feed), model.blend(feed["alpha"], feed["zeta"]))


def test_state_carries_over_between_calls(scaler):
    run, model = runner(read(scaler), "count"), Scaler()
    for x in ([1.0, 2.0], [4.0]):
        expected = model.count(x)
        assert_all_match(run(x=x), [expected["after"], expected["before"]])


def test_only_used_variables_are_restored_and_they_stay_in_their_file(scaler):
    initializer = read(scaler, signatures=["twin"]).initializer
    (stored,) = [op["value"] for op in initializer.body if op.definition.is_constant]
    assert isinstance(stored, FileTensor) and stored.shape == (2,)


def test_cutting_inside_a_function(scaler):
    (name,) = [
        v.name
        for op in read(scaler, signatures=["twin"]).walk()
        for v in op.results
        if (v.name or "").endswith("hidden")
    ]
    assert name.endswith("/StatefulPartitionedCall/hidden")
    head = read(scaler, signatures=["twin"], outputs=[name])
    assert runner(head, "twin")(zeta=[1, 1])[0].tolist() == [2, 3]
    tail = read(scaler, signatures=["twin"], inputs={name: (2,)}, outputs=["output_1"])
    assert list(tail.signatures["twin"].inputs) == [name, "alpha"] and tail.initializer is None
    assert runner(tail, "twin")(**{name: [1, 2], "alpha": [5, 5]})[0].tolist() == [-3, -2]


def test_a_shape_goes_to_each_signature_that_has_the_input(scaler):
    signatures = read(scaler, inputs={"alpha": (2,)}).signatures
    assert {name: v.type.sizes for name, v in signatures["twin"].inputs.items()} == {"zeta": (-1,), "alpha": (2,)}
    assert list(signatures["twin"].inputs) == ["zeta", "alpha"] and list(signatures["count"].inputs) == ["x"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signatures": ["nope"]}, "no signature 'nope'; it has count, serving_default, swapped, twin"),
        ({"tags": ["train"]}, "Choose 'serve' with --tags"),
        ({"inputs": {"alfa": (2,)}}, "no tensor 'alfa'"),
        ({"inputs": {"StatefulPartitionedCall/nope": (2,)}}, "no tensor 'StatefulPartitionedCall/nope'"),
        ({"outputs": ["output_1", "nope"]}, "no tensor 'nope'"),
    ],
)
def test_wrong_choices_are_named(scaler, options, message):
    with pytest.raises(TflowerError, match=message):
        read(scaler, **options)


def test_variable_that_is_cut_across_shards(tmp_path):
    model = Scaler()
    policy = tf.train.experimental.MaxShardSizePolicy(120)
    read_all = tf.function(lambda: model.unused + 0, input_signature=[])
    tf.saved_model.save(
        model, str(tmp_path), read_all, tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    )
    assert len(list((tmp_path / "variables").iterdir())) > 3
    assert_all_match(runner(read(tmp_path))(), [model.unused])


def test_keras_3_model_saved_as_a_plain_object(tmp_path):
    model, x = keras.Sequential([keras.Input([3]), keras.layers.Dense(3), keras.layers.Dense(3)]), tf.ones([1, 3])
    tf.saved_model.save(model, str(tmp_path), tf.function(lambda x: model(x)).get_concrete_function(x))
    assert_all_match(runner(read(tmp_path))(x=x), [model(x)])


def test_text_form_with_crlf(copy):
    saved = saved_model_pb2.SavedModel.FromString((copy / "saved_model.pb").read_bytes())
    (copy / "saved_model.pb").unlink()
    (copy / "saved_model.pbtxt").write_bytes(str(saved).replace("\n", "\r\n").encode())
    assert runner(read(copy), "count")(x=[1])[0] == 11


def test_signature_defaults(copy):
    edit(copy, lambda meta: meta.signature_def["twin"].defaults["alpha"].CopyFrom(tf.make_tensor_proto([1.0, 4.0])))
    signatures = read(copy).signatures
    assert signatures["twin"].attributes[DEFAULTS]["alpha"].array().tolist() == [1, 4]
    assert DEFAULTS not in signatures["serving_default"].attributes


def test_damage_to_any_byte_of_the_variables_is_found(copy):
    for path in sorted((copy / "variables").iterdir()):
        whole = path.read_bytes()
        for place in range(0, len(whole) - 48 * (path.suffix == ".index"), 7):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
            with pytest.raises(InvalidModel, match="corrupt"):
                runner(read(copy, signatures=["count"]), "count")
        path.write_bytes(whole[:-1])
        with pytest.raises(InvalidModel, match=f"{path.name} is truncated"):
            read(copy)
        path.unlink()
        with pytest.raises(InvalidModel, match="is missing"):
            read(copy)
        path.write_bytes(whole)


def test_links_may_not_leave_the_folder_except_as_in_a_download_cache(copy, tmp_path):
    store = tmp_path / "blobs"
    store.mkdir()
    for path in [*(copy / "variables").iterdir(), copy / "saved_model.pb"]:
        with pytest.raises(InvalidModel, match="leads out") if any(store.iterdir()) else nullcontext():
            read(copy)
        path.symlink_to(path.rename(store / path.name))
    assert runner(read(copy), "count")(x=[1])[0] == 11


class Vocabulary(tf.Module):
    def __init__(self, path):
        index = tf.lookup.TextFileIndex
        lines = tf.lookup.TextFileInitializer(str(path), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER)
        self.words = tf.lookup.StaticHashTable(lines, -1)
        self.weights = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0)
        self.weights.insert(np.int64([1]), [0.5])
        self.scale = tf.Variable(4.0)
        self.offset = tf.constant([1.0, 2.0, 3.0])

    @tf.function
    def __call__(self, text, training=False):
        weights = self.weights.lookup(self.words.lookup(text)) * self.scale + self.offset
        return {"weights": weights * 0 if training else weights}


@pytest.fixture(scope="module")
def vocabulary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocabulary")
    (folder / "words.txt").write_text("zero\none\n")
    model = Vocabulary(folder / "words.txt")
    for training in (True, False):
        model.__call__.get_concrete_function(tf.TensorSpec([3], tf.string), training)
    tf.saved_model.save(model, str(folder / "bare"), signatures={})
    signature = tf.function(lambda text: model(text), input_signature=[tf.TensorSpec([3], tf.string)])
    tf.saved_model.save(model, str(folder / "signed"), signatures=signature)
    (folder / "words.txt").unlink()
    return folder


@pytest.mark.parametrize("name", ["signed", "bare"])
def test_tables_assets_and_models_without_signatures(vocabulary, name):
    module, text = read(vocabulary / name), [b"one", b"zero", b"other"]
    assert list(module.signatures["serving_default"].outputs) == ["weights"]
    assert_all_match(runner(module)(text=text), tf.saved_model.load(str(vocabulary / name))(tf.constant(text)).values())


@pytest.mark.parametrize("how", ["relative", "absolute", "link"])
def test_assets_stay_inside_the_folder(vocabulary, tmp_path, how):
    folder, outside = shutil.copytree(vocabulary / "signed", tmp_path / "model"), tmp_path / "outside.txt"
    outside.write_text("zero\n")
    (folder / "assets" / "link").symlink_to(outside)
    name = {"relative": "../../outside.txt", "absolute": str(outside), "link": "link"}[how]
    edit(folder, lambda meta: setattr(meta.asset_file_def[0], "filename", name))
    with pytest.raises(InvalidModel, match="outside the model's folder"):
        read(folder)


def test_asset_that_is_a_git_lfs_pointer(vocabulary, tmp_path):
    folder = shutil.copytree(vocabulary / "signed", tmp_path / "model")
    (folder / "assets" / "words.txt").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    with pytest.raises(TflowerError, match="Git LFS pointer"):
        runner(read(folder))


def test_tf1_tags_sparse_inputs_and_main_op(tmp_path):
    builder = v1.saved_model.Builder(str(tmp_path / "model"))
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.sparse_placeholder(tf.float32)
        weight = v1.get_variable("weight", initializer=3.0, use_resource=False)
        local = v1.Variable(weight.initialized_value() + 1, collections=["local_variables"], use_resource=False)
        session.run(weight.initializer)
        session.run(weight.assign(5.0))
        for tags, y in ((["serve"], x.values * local), (["serve", "gpu"], x.values * weight)):
            signatures = {"go": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
            add = (
                builder.add_meta_graph
                if "gpu" in tags
                else lambda *a, **k: builder.add_meta_graph_and_variables(session, *a, **k)
            )
            add(tags, signatures, main_op=None if "gpu" in tags else local.initializer, strip_default_attrs=True)
    builder.save()
    feed = {"x/indices": [[0]], "x/values": [2], "x/dense_shape": [1]}
    module = read(tmp_path / "model")
    assert list(module.signatures["go"].inputs) == list(feed) and "VarIsInitializedOp" not in op_names(module)
    assert runner(module, "go")(**feed)[0].tolist() == [12]
    assert runner(read(tmp_path / "model", tags=["gpu", "serve"]), "go")(**feed)[0].tolist() == [10]
