"""Checkpoints of both versions, and TF1 graphs whose variables they fill."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from tests.oracle import assert_matches
from tests.readers.building import assert_runs_like, read, runner, v1, written
from tflower.errors import InvalidModel, TflowerError
from tflower.formats.tensorflow.checkpoint import open_checkpoint

VERSIONS = [v1.train.SaverDef.V1, v1.train.SaverDef.V2]


def test_every_element_type(tmp_path):
    names = "float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool complex64"
    tensors = {name: tf.cast(tf.range(6), name) for name in names.split()}
    tensors |= {
        "text": tf.constant([[b"", b"\0\xff"], [b"x" * 300, b"y"]]),
        "empty": tf.zeros([0, 3]),
        "é": tf.ones([]),
    }
    prefix = str(tmp_path / "all")
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=list(tensors), shape_and_slices=[""] * len(tensors), tensors=list(tensors.values())
    )
    checkpoint = open_checkpoint(prefix)
    for name, tensor in tensors.items():
        assert_matches(checkpoint.tensor(name).array(), tensor.numpy())


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("parts", [1, 2, 3])
def test_partitioned_variable_in_shards_is_read_in_any_partition(version, parts, tmp_path):
    def embedding(count):
        partitioner = v1.fixed_size_partitioner(count) if count > 1 else None
        return v1.get_variable("table", [18000, 2], partitioner=partitioner)

    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
        table = tf.convert_to_tensor(embedding(3))
        with tf.device("/cpu:1"):
            v1.get_variable("other", [2])
        session.run(v1.global_variables_initializer())
        values = session.run(table)
        prefix = v1.train.Saver(sharded=True, write_version=version).save(session, str(tmp_path / "model"))
    with tf.Graph().as_default():
        tf.identity(tf.convert_to_tensor(embedding(parts)), "y")
        v1.train.Saver().export_meta_graph(str(tmp_path / "other.meta"))
    assert len(list(tmp_path.glob("model*-of-00002"))) == 2
    assert_matches(runner(read(tmp_path / "other.meta", checkpoint=prefix, outputs=["y"]))()[0], values)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x, label = v1.placeholder(tf.float32, [None, 2], "x"), v1.placeholder(tf.float32, [None, 1], "label")
        y = tf.matmul(x, v1.get_variable("weight", initializer=[[1.0], [2.0]], use_resource=False), name="y")
        written(folder, graph, "unsaved.pb")
        loss = tf.reduce_sum(tf.square(y - label), name="loss")
        step = v1.train.MomentumOptimizer(0.01, 0.5).minimize(loss, name="step")
        session.run(v1.global_variables_initializer())
        session.run(step, {x: [[1, 1]], label: [[0]]})
        saver = v1.train.Saver()
        saver.save(session, str(folder / "model"), global_step=7)
        saver.export_meta_graph(str(folder / "text.meta"), as_text=True)
        written(folder, graph, "graph.pbtxt")
        losses = [session.run([loss, step], {x: [[1, 2]], label: [[1]]})[0] for _ in range(3)]
    return folder, losses


@pytest.mark.parametrize(
    ("model", "checkpoint"),
    [
        ("model-7.meta", None),
        ("model-7", None),
        ("text.meta", "model-7"),
        ("graph.pbtxt", "model-7.index"),
        ("unsaved.pb", "model-7.data-00000-of-00001"),
        ("unsaved.pb", "."),
    ],
)
def test_ways_to_name_a_graph_and_its_checkpoint(trained, model, checkpoint):
    folder, _ = trained
    module = read(folder / model, checkpoint=checkpoint and str(folder / checkpoint), outputs=["y"])
    assert_matches(runner(module)(x=[[1, 0], [0, 1]])[0], np.float32([[0.94], [1.94]]))


@pytest.mark.parametrize("stated", ["mödel-7", "/moved/mödel-7", "C:\\runs\\mödel-7"])
def test_training_folder_names_a_checkpoint_in_that_folder(trained, stated, tmp_path):
    for path in trained[0].glob("model-7.*"):
        shutil.copy(path, tmp_path / path.name.replace("o", "ö", 1))
    state = v1.train.generate_checkpoint_state_proto("/", stated)
    (tmp_path / "checkpoint").write_text(text_format.MessageToString(state, as_utf8=False))
    assert open_checkpoint(str(tmp_path)).path == str(tmp_path / "mödel-7")


@pytest.mark.parametrize("suffix", ["index", "data-00000-of-00001"])
def test_checkpoint_that_nobody_named_may_not_be_a_link_to_another_folder(trained, suffix, tmp_path):
    path = shutil.copytree(trained[0], tmp_path / "model") / f"model-7.{suffix}"
    path.symlink_to(path.rename(tmp_path / path.name))
    with pytest.raises(InvalidModel, match="leads out"):
        read(path.with_suffix(".meta"))
    assert read(path.with_suffix(".meta"), checkpoint=str(path)).initializer


def test_training_step_on_ref_variables(trained):
    folder, losses = trained
    run = runner(read(folder / "model-7.meta", outputs=["loss", "step"]))
    assert_matches(np.stack([run(x=[[1, 2]], label=[[1]])[0] for _ in losses]), np.stack(losses))


def test_inferred_output_of_a_training_graph_is_its_loss(trained):
    assert list(read(trained[0] / "model-7.meta").signatures["serving_default"].outputs) == ["loss"]


def test_variables_without_values_are_refused(trained, tmp_path):
    folder, _ = trained
    with pytest.raises(TflowerError, match=r"not frozen.*'weight'.*--checkpoint"):
        read(folder / "graph.pbtxt", outputs=["y"])
    with pytest.raises(InvalidModel, match="no checkpoint at"):
        read(folder / "graph.pbtxt", checkpoint=str(tmp_path / "nothing"))
    for name, message in (("another", "has no tensor 'weight'"), ("weight", r"is float32\[2, 1\], but its stored")):
        tf.raw_ops.SaveV2(prefix=str(tmp_path / name), tensor_names=[name], shape_and_slices=[""], tensors=[[1.0]])
        with pytest.raises(InvalidModel, match=message):
            read(folder / "graph.pbtxt", outputs=["y"], checkpoint=str(tmp_path / name))


@pytest.mark.parametrize(
    "update",
    [
        lambda v, x: v1.assign(v, v + x),
        lambda v, x: v1.assign_add(v, x),
        lambda v, x: v1.assign_sub(v, x),
        lambda v, x: v1.scatter_add(v, [0, 0, 2], x),
        lambda v, x: v1.scatter_update(v, [2, 1, 0], x),
        lambda v, x: v1.scatter_nd_sub(v, [[1], [1], [0]], x),
        lambda v, x: v[1:].assign(x[:2]),
    ],
)
def test_updates_of_ref_variables(update, tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        variable = v1.get_variable("v", initializer=[1.0, 2.0, 3.0], use_resource=False)
        with tf.control_dependencies([update(variable, v1.placeholder(tf.float32, [3], "x"))]):
            tf.multiply(variable, 2, "y")  # through the alias `v/read`, which sees the update
        session.run(variable.initializer)
        prefix = v1.train.Saver().save(session, str(tmp_path / "model"))
        assert_runs_like(session, read(prefix + ".meta", outputs=["y"]), ["y"], [{"x": [1, 5, 9]}] * 2)
