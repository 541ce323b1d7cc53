"""Models as users have them, and files that are damaged."""

import bz2
import gzip
import lzma
import shutil
import struct
import tarfile
import tempfile

import pytest
import tensorflow as tf

import tflower
from tests.readers.building import read, runner, v1, written
from tflower.errors import InvalidModel


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, module = tmp_path_factory.mktemp("models"), tf.Module()
    module.scale = tf.Variable([3.0])
    loop = lambda x: tf.while_loop(lambda y: y[0] < 5, lambda y: [y * module.scale], [x])[0]  # noqa: E731
    tf.saved_model.save(module, str(folder / "saved"), tf.function(loop, input_signature=[tf.TensorSpec([1])]))
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [1, 4, 4, 1], "x")
        pooled = lambda: tf.nn.max_pool2d(tf.nn.conv2d(x, tf.ones([2, 2, 1, 1]), 1, "SAME"), 2, 1, "SAME")  # noqa: E731
        step = lambda i, y: (i + 1, tf.cond(i > 0, pooled, lambda: tf.transpose(y, [0, 2, 1, 3])))  # noqa: E731
        tf.reshape(tf.while_loop(lambda i, _: i < 2, step, [0, x])[1], [-1])[::2]
    v1.enable_control_flow_v2()
    written(folder, graph)
    return folder


def assert_is_the_model(path):
    assert runner(read(path))(x=[1])[0].tolist() == [9]


def test_path_of_the_file_itself(models, monkeypatch):
    assert_is_the_model(models / "saved" / "saved_model.pb")
    monkeypatch.chdir(models / "saved")
    assert_is_the_model("saved_model.pb")


def test_highest_numbered_version(models, tmp_path):
    shutil.copytree(models / "saved", tmp_path / "mödel 1" / "10")
    (tmp_path / "mödel 1" / "9").mkdir()
    assert_is_the_model(tmp_path / "mödel 1")


@pytest.mark.parametrize("format", ["zip", "gztar", "tar"])
@pytest.mark.parametrize("is_nested", [False, True])
def test_archives(models, tmp_path, format, is_nested):
    root, base = (models, "saved") if is_nested else (models / "saved", ".")
    (tmp_path / "download").hardlink_to(shutil.make_archive(str(tmp_path / "model"), format, root, base))
    assert_is_the_model(tmp_path / "download")
    (tmp_path / "download").write_bytes((tmp_path / "download").read_bytes()[: 2000 if format != "tar" else 9000])
    with pytest.raises(InvalidModel, match="truncated"):
        read(tmp_path / "download")


def test_archive_from_a_mac(models, tmp_path):
    shutil.copytree(models / "saved", tmp_path / "packed" / "mödel v2" / "1")
    for litter in ("__MACOSX/mödel v2/1/._saved_model.pb", ".DS_Store", "mödel v2/._1"):
        (tmp_path / "packed" / litter).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "packed" / litter).write_bytes(b"\0\5\26\7")
    assert_is_the_model(shutil.make_archive(str(tmp_path / "a b"), "zip", tmp_path / "packed"))


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_one_compressed_file(models, tmp_path, packer):
    (tmp_path / "download").write_bytes(packer.compress((models / "graph.pb").read_bytes()))
    assert list(read(tmp_path / "download").signatures["serving_default"].inputs) == ["x"]


def test_damage_that_only_the_archives_checksum_shows(models, tmp_path):
    with tarfile.open(path := tmp_path / "model.tar.gz", "w:gz", compresslevel=0) as tar:
        tar.add(models / "graph.pb", "graph.pb")
    one, four = struct.pack("<f", 1), struct.pack("<f", 4)
    assert one in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(one, four))
    with pytest.raises(InvalidModel, match="CRC check failed"):
        read(path)


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "..\\outside", "{folder}/outside", "link/outside"])
def test_archive_writes_nothing_outside_its_own_folder(name, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with tarfile.open(tmp_path / "model.tar", "w") as tar:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        tar.addfile(tarfile.TarInfo(name.format(folder=tmp_path)))
    with pytest.raises(InvalidModel, match="outside the archive" if ".." in name else "does not hold one model"):
        read(tmp_path / "model.tar")
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
def test_links_in_an_archive_are_not_followed(models, kind, tmp_path):
    with tarfile.open(tmp_path / "model.tar", "w") as tar:
        link = tarfile.TarInfo("graph.pb")
        link.type, link.linkname = kind, str(models / "graph.pb")
        tar.addfile(link)
    with pytest.raises(InvalidModel, match="does not hold one model"):
        read(tmp_path / "model.tar")


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


@pytest.mark.parametrize(
    "name", ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"]
)
def test_git_lfs_pointer_is_named(models, tmp_path, name):
    (shutil.copytree(models / "saved", tmp_path / "model") / name).write_bytes(POINTER)
    with pytest.raises(InvalidModel, match=f"{name} is a Git LFS pointer"):
        read(tmp_path / "model")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (b"hello", "not a model"),
        (b"<!DOCTYPE html>", "web page"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a model"),
        (b"node { name: 'x' ", "not a valid text GraphDef"),
        (b"node { " + b"attr { value { func { " * 2000, "not a valid text GraphDef"),
        (b"\n\x20\n\x01x\x12\x03Neg", "truncated or corrupt"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_is_no_model(tmp_path, content, message):
    if content is not None:
        (tmp_path / "model.pb").write_bytes(content)
    with pytest.raises(InvalidModel, match=message):
        read(tmp_path / "model.pb")


def test_checkpoint_is_no_model(models):
    with pytest.raises(InvalidModel, match="add --checkpoint"):
        read(models / "saved/variables/variables.index")


def test_frozen_graph_under_the_name_of_a_saved_model(models, tmp_path):
    shutil.copy(models / "graph.pb", tmp_path / "saved_model.pb")
    assert list(read(tmp_path).signatures["serving_default"].inputs) == ["x"]


def test_folder_without_one_model(tmp_path):
    with pytest.raises(InvalidModel, match="such as a saved_model"):
        read(tmp_path)
    (tmp_path / "a.pb").touch(), (tmp_path / "b.h5").touch()
    with pytest.raises(InvalidModel, match=r"Name one of a\.pb, b\.h5"):
        read(tmp_path)


def test_a_v1_checkpoint_is_the_prefix_of_its_graph(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        scale = v1.get_variable("scale", initializer=3.0)
        tf.multiply(v1.placeholder(tf.float32, [], "x"), scale, "y")
        session.run(scale.initializer)
        prefix = v1.train.Saver(write_version=1).save(session, str(tmp_path / "model"))
    assert tflower.run(prefix, {"x": 2.0}, outputs="y") == {"y": 6.0}
