"""Requests that would lose data or have no effect, and surroundings that fail. None needs TensorFlow."""

import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import tflower
from tflower.files import staged
from tflower.ir import Location, Problem


@pytest.fixture
def folder(example, tmp_path, monkeypatch):
    shutil.copytree(example, tmp_path / "versions" / "3")
    shutil.copy(example.with_suffix(".npz"), tmp_path / "samples.npz")
    np.savez(tmp_path / "complex.npz", image=np.full((1, 24, 24, 1), 1j))
    (tmp_path / "broken.py").write_text("import math\nmath.tau()\n")
    (tmp_path / "unparsed.py").write_text("def (\n")
    monkeypatch.chdir(tmp_path)
    tflower.convert(example, "frozen.pb")
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("convert versions/3 -o versions/3/saved_model.pb", 2, "is the model itself"),
        ("convert versions -o versions/3/saved_model.pb", 2, "is the model itself"),
        ("convert versions -o versions/3/variables/variables.index --to onnx", 2, "is the model itself"),
        ("convert frozen.pb -o m.tflite --report ./frozen.pb", 2, "is the model itself"),
        ("convert versions -o m.tflite --report m.tflite", 2, "is the report too"),
        ("convert versions -o m.tflite --quantize int8 --calibration samples.npz --report samples.npz", 2, "inputs"),
        ("convert versions -o m.tflite --report nowhere/r.html", 1, "cannot write nowhere/r.html"),
        ("convert versions -o new/ --to tflite", 1, "does not name a regular file"),
        ("convert versions -o m.tflite --opset 17", 2, "--opset is for onnx only"),
        ("convert versions -o m.onnx --allow-flex", 2, "--allow-flex is for tflite only"),
        ("convert versions -o m.mlir --allow-custom-ops", 2, "--allow-custom-ops is for tflite and graphdef only"),
        ("convert versions -o m.pb --narrow-float64", 2, "--narrow-float64 is for tflite and onnx only"),
        ("convert versions -o m.tflite --feed samples.npz", 2, "--feed needs --verify"),
        ("convert versions -o m.tflite --max-error 0.5", 2, "--max-error needs --quantize"),
        ("convert versions -o m.tflite --train --profile gpu", 2, "GPU delegate"),
        ("convert frozen.pb -o m.tflite --tags train", 2, "--tags is for a SavedModel"),
        ("inspect versions --input image=1x24x24x1 --input image=2x24x24x1", 2, "given twice"),
        ("inspect versions --input image=99999999999999999999x24x24x1", 2, "cannot have the shape"),
        ("inspect versions --plugin broken.py", 2, "broken.py fails at line 2: TypeError"),
        ("inspect versions --plugin unparsed.py", 2, "SyntaxError"),
        ("run frozen.pb --feed samples.npz --save frozen.pb", 2, "is the model itself"),
        ("run frozen.pb --feed samples.npz --save samples.npz", 2, "is the feed"),
        ("convert versions -o m.tflite --model-name caf\udce9", 2, "is not UTF-8"),
        ("verify versions frozen.pb", 2, "has no runtime"),
        ("verify versions versions", 1, "not a regular file"),
        ("verify versions frozen.pb --max-error nan", 2, "--max-error must be"),
        ("run versions --feed complex.npz", 1, "it holds complex numbers"),
        ("serve --model_config_file models.config --name m", 2, "names its own models"),
    ],
)
def test_a_refusal_changes_no_file(cli, folder, words, status, message):
    before = contents(folder)
    found, printed = cli(*words.split())
    assert found == status
    assert message in printed
    assert contents(folder) == before


def test_the_signatures_shown_are_those_of_the_file(folder):
    done = tflower.convert("versions", "m.tflite", quantize="int8", calibration="samples.npz", input_type="uint8")
    assert repr(done.signatures) == repr(list(tflower.load("m.tflite").signatures.values()))
    assert "uint8" in repr(done.signatures)
    assert "train" in [signature.key for signature in tflower.convert("versions", "m.tflite", train=True).signatures]


def test_a_replaced_file_keeps_its_permissions(folder):
    os.chmod("frozen.pb", 0o600)
    before = os.stat("frozen.pb").st_mode
    tflower.convert("versions", "frozen.pb")
    assert os.stat("frozen.pb").st_mode == before


def test_a_file_that_the_caller_misses_is_not_blamed_on_the_output(tmp_path):
    with pytest.raises(FileNotFoundError, match="photo"), staged(tmp_path / "out"):
        (tmp_path / "photo.jpg").read_bytes()
    assert not list(tmp_path.iterdir())


def test_onnx_takes_the_gpu_profile_and_keeps_its_dynamic_batch(folder):
    done = tflower.convert("versions", "m.onnx", profile="gpu")
    assert done.signatures[0].inputs["image"].sizes == (-1, 24, 24, 1)


@pytest.mark.parametrize(("name", "to"), [("m.bin", "tflite"), ("m.onnx", "tflite"), ("m.onnx", "onnx")])
def test_verify_goes_by_what_the_file_holds(folder, name, to):
    tflower.convert("versions", name, to=to, inputs="image=3x24x24x1")
    assert tflower.verify("versions", name)["serving_default"] < 1e-5
    with pytest.raises(tflower.TflowerError, match=r"must be float32\[3, 24, 24, 1\]"):
        tflower.verify("versions", name, {"image": np.zeros((2, 24, 24, 1))})
    with pytest.raises(tflower.Mismatch, match=r"has the shape \[3, 24, 24, 1\]"):
        tflower.verify("versions", name, inputs="image=1x24x24x1")


def test_verify_names_inputs_and_signatures_that_the_file_lacks(folder):
    tflower.convert(tflower.grad("versions", weighted=True), "other.tflite")
    with pytest.raises(tflower.Mismatch, match=r"should take the inputs \['image'\], but takes \['image', 'd_"):
        tflower.verify("versions", "other.tflite")
    tflower.convert("versions", "training.tflite", train=True)
    tflower.convert("training.tflite", "part.tflite", signatures="serving_default")
    with pytest.raises(tflower.Mismatch, match="has no signature 'train'"):
        tflower.verify("training.tflite", "part.tflite", signatures=["serving_default", "train"])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' names are always text")
def test_a_name_that_is_not_utf8(cli, folder):
    status, printed = cli("convert", "versions", "-o", os.fsdecode(b"caf\xe9.tflite"), "--verify")
    assert (status, "verified serving_default" in printed) == (0, True)


def test_errors_come_back_from_a_pool_of_processes():
    problem = Problem(Location("decode", "DecodeJpeg"), "no kernel", "Cut it off.")
    for error in tflower.UnsupportedModel("convert", [problem]), tflower.MissingExtra("running", "JAX", "xla"):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_a_refusal_leaves_its_ops_behind_when_pickled(example):
    problem = Problem(Location("conv", "Conv2D"), "no kernel", op=tflower.load(example).module.walk()[-1])
    assert pickle.loads(pickle.dumps(tflower.UnsupportedModel("convert", [problem]))).problems == [(*problem[:3], None)]


def test_the_converter_takes_what_tensorflows_does(example):
    converter = tflower.lite.TFLiteConverter.from_saved_model(example)
    converter.target_spec = tflower.lite.TargetSpec(supported_types=None)
    assert converter.experimental_new_converter
    assert converter.convert()[4:8] == b"TFL3"
    with pytest.raises(tflower.UsageError, match="not NoneType"):
        converter.from_keras_model(None)
    with pytest.raises(tflower.UsageError, match="get_concrete_function"):
        converter.from_concrete_functions([len])


def inspected_into(file, example):
    command = [sys.executable, "-m", "tflower", "inspect", example, "--json"]
    done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True, check=False)
    return done.returncode, done.stderr


def test_a_closed_pipe_ends_quietly(example):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        assert inspected_into(pipe, example) == (1, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")
def test_a_full_disk_is_one_message(example):
    with open("/dev/full", "wb") as full:
        assert inspected_into(full, example) == (1, "error: [Errno 28] No space left on device\n")


def test_the_converter_is_there_after_a_plain_import():
    subprocess.run([sys.executable, "-c", "import tflower; tflower.lite.TFLiteConverter"], check=True)
