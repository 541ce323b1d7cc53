"""The four verbs as a user meets them, on the example model."""

import json
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.ops.table import noise
from tests.oracle import assert_matches
from tests.programs import module_of
from tflower.engines.feeds import trial_feeds

IMAGES = noise(3, 24, 24, 1, low=0, high=1)


@pytest.fixture(scope="module")
def expected(example):
    return tf.saved_model.load(str(example)).signatures["serving_default"](image=IMAGES)["probabilities"].numpy()


def saved(path, function, *specs):
    module = tf.Module()
    module.call = tf.function(function, input_signature=specs)
    tf.saved_model.save(module, str(path), signatures=module.call)
    return path


def test_convert_writes_what_tensorflow_computes(cli, example, expected, tmp_path):
    status, printed = cli("convert", example, "-o", tmp_path / "a model.tflite", "--verify")
    assert status == 0
    assert "serving_default(image: float32[?, 24, 24, 1]) -> (probabilities: float32[?, 4])" in printed
    assert "verified serving_default" in printed
    runner = Interpreter(str(tmp_path / "a model.tflite")).get_signature_runner("serving_default")
    assert_matches(runner(image=IMAGES)["probabilities"], expected)
    assert [path.name for path in tmp_path.iterdir()] == ["a model.tflite"]


def test_everything_is_fused(example, tmp_path):
    done = tflower.convert(example, tmp_path / "m.tflite")
    assert done.ops == {"conv_2d": 3, "reshape": 1, "fully_connected": 1, "softmax": 1}


def test_processes_give_the_same_bytes_and_load_nothing_heavy(example, tmp_path):
    script = "import sys, tflower; tflower.convert(*sys.argv[1:]); print(*{m.partition('.')[0] for m in sys.modules})"
    for name in ("a.tflite", "b.tflite"):
        loaded = subprocess.check_output([sys.executable, "-c", script, example, tmp_path / name], text=True).split()
        assert not {"tensorflow", "ml_dtypes", "onnx", "h5py", "rich", "scipy", "ai_edge_litert"} & set(loaded)
    assert (tmp_path / "a.tflite").read_bytes() == (tmp_path / "b.tflite").read_bytes()


def test_a_loaded_model_converts_twice_and_still_runs(example, expected, tmp_path):
    model = tflower.load(example)
    sizes = [tflower.convert(model, tmp_path / name).size for name in ("a.tflite", "b.tflite")]
    assert sizes[0] == sizes[1]
    assert_matches(model.signatures["serving_default"](IMAGES)["probabilities"], expected)


@pytest.mark.parametrize("engine", ["numpy", "litert", "onnxruntime", "xla"])
def test_run(cli, example, expected, tmp_path, engine):
    np.savez(tmp_path / "in.npz", image=IMAGES.astype("float64"))
    assert (
        cli("run", example, "--feed", tmp_path / "in.npz", "--save", tmp_path / "out.npz", "--engine", engine)[0] == 0
    )
    assert_matches(np.load(tmp_path / "out.npz")["probabilities"], expected)


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"picture": IMAGES}, "'image' is missing; 'picture' is not an input"),
        ({"image": IMAGES[0]}, r"must be float32\[\?, 24, 24, 1\], but has shape \[24, 24, 1\]"),
        ({"image": ["text"]}, "must be float32"),
    ],
)
def test_a_wrong_feed_is_named(example, feed, message):
    with pytest.raises(tflower.TflowerError, match=message):
        tflower.run(example, feed)


def test_inspect(cli, example):
    found = json.loads(cli("inspect", example, "--json", "--input", "image=1x24x24x1")[1])
    assert found["signatures"]["serving_default"] == {
        "inputs": [{"name": "image", "dtype": "float32", "shape": [1, 24, 24, 1]}],
        "outputs": [{"name": "probabilities", "dtype": "float32", "shape": [1, 4]}],
    }
    assert found["ops"]["Conv2D"] == 3
    assert found["unsupported"]["tflite"] == []
    assert "input  image: float32[?, 24, 24, 1]" in cli("inspect", example)[1]


def test_verify_names_the_first_node_that_differs(cli, tmp_path):
    def model(name, shift):
        def call(x):
            return tf.exp(shift(tf.sin(x, name="wave"), x, name="shift"), name="grow")

        return saved(tmp_path / name, call, tf.TensorSpec([None, 3], name="x"))

    right, other = model("right", tf.add), model("other", tf.subtract)
    tflower.convert(other, tmp_path / "other.tflite")
    assert cli("verify", other, tmp_path / "other.tflite")[0] == 0
    status, printed = cli("verify", right, tmp_path / "other.tflite")
    assert status == 1
    assert "shift' (AddV2)" in printed


def test_verify_takes_a_file_that_tensorflow_quantized(example, tmp_path):
    converter = tf.lite.TFLiteConverter.from_saved_model(str(example))
    samples = np.load(example.with_suffix(".npz"))["image"]
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample] for sample in samples)
    converter.inference_input_type = converter.inference_output_type = tf.int8
    (tmp_path / "m.tflite").write_bytes(converter.convert())
    assert tflower.verify(example, tmp_path / "m.tflite", {"image": samples[0]}, max_error=0.1)["serving_default"] > 0
    with pytest.raises(tflower.Mismatch, match="relative RMS error"):
        tflower.verify(example, tmp_path / "m.tflite", {"image": samples[0]}, max_error=1e-6)


def test_made_up_inputs_stay_small_with_many_dynamic_dimensions():
    function = module_of(lambda x: x + 1, [None] * 6).signatures["main"]
    assert [feed["in0"].shape[:2] for feed in trial_feeds(function)] == [(2, 9), (1, 9), (1, 1), (1, 9)]


def test_verify_finds_inputs_long_enough_to_give_outputs(tmp_path):
    first, second = (tflower.Model(module_of(lambda x, by=by: x[400:] * by, [None])) for by in (2, 3))
    tflower.convert(first, tmp_path / "model.tflite", verify=True)
    with pytest.raises(tflower.Mismatch):
        tflower.verify(second, tmp_path / "model.tflite")


def test_verify_does_not_pass_on_empty_outputs(tmp_path):
    model = tflower.Model(module_of(lambda x: x[100_000:], [None]))
    with pytest.raises(tflower.TflowerError, match=r"its outputs are empty.*--feed"):
        tflower.convert(model, tmp_path / "model.tflite", verify=True)


def test_a_profile_does_not_take_a_sound_for_a_batch(tmp_path):
    with pytest.raises(tflower.UsageError, match=r"leaves 'out0' empty.*in0=16000"):
        tflower.convert(tflower.Model(module_of(lambda x: x[400:], [None])), tmp_path / "model.cc")


def test_a_live_model_is_not_a_path(tmp_path):
    with pytest.raises(tflower.UsageError, match="from_keras_model"):
        tflower.convert(object(), tmp_path / "model.tflite")


def test_a_made_up_update_has_the_shape_of_its_variable(tmp_path):
    module = tf.Module()
    module.total = tf.Variable(1.0)
    add = tf.function(module.total.assign_add, input_signature=[tf.TensorSpec(None)])
    tf.saved_model.save(module, str(tmp_path / "m"), signatures=add)
    assert tflower.convert(tmp_path / "m", tmp_path / "m.tflite", verify=True).verified == {"serving_default": 0}


def test_unsupported_ops_come_at_once_with_flags_that_work(cli, tmp_path):
    def call(text, x):
        numbers = tf.strings.to_number(tf.strings.regex_replace(text, ",", "."))
        return tf.tanh(numbers * x + 1)

    model = saved(tmp_path / "m", call, tf.TensorSpec([None], tf.string, "text"), tf.TensorSpec([None], name="x"))
    status, printed = cli("convert", model, "-o", tmp_path / "m.tflite")
    assert status == 1
    assert "StringToNumber" in printed and "StaticRegexReplace" in printed
    flags = shlex.split(printed.partition("convert the rest: ")[2].splitlines()[0])
    assert cli("convert", model, "-o", tmp_path / "m.tflite", "--verify", *flags)[0] == 0
    interpreter = Interpreter(str(tmp_path / "m.tflite"))
    assert [detail["dtype"] for detail in interpreter.get_input_details()] == [np.float32, np.float32]


def flip(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 0xFF]) + data[middle + 1 :]


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("saved_model.pb", None),
        ("saved_model.pb", lambda data: data[: len(data) // 2]),
        ("variables/variables.index", None),
        ("variables/variables.index", flip),
        ("variables/variables.data-00000-of-00001", None),
        ("variables/variables.data-00000-of-00001", lambda data: data[: len(data) // 2]),
        ("variables/variables.data-00000-of-00001", flip),
    ],
)
def test_a_damaged_model_leaves_the_output_as_it_was(cli, example, tmp_path, file, damage):
    model, out = shutil.copytree(example, tmp_path / "model"), tmp_path / "out.tflite"
    (model / file).write_bytes(damage((model / file).read_bytes())) if damage else (model / file).unlink()
    out.write_bytes(b"earlier")
    status, printed = cli("convert", model, "-o", out)
    assert (status, printed.count("error:")) == (1, 1)
    assert out.read_bytes() == b"earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "out.tflite"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["-o", "out.bin"], 2, "names no format"),
        (["-o", "out.tflite", "--input", "image=1xbx3"], 2, "NAME=1x224x?x3"),
        (["-o", "nowhere/out.tflite"], 1, "cannot write nowhere/out.tflite"),
        ([], 2, "-o"),
    ],
)
def test_mistakes(cli, example, tmp_path, monkeypatch, words, status, message):
    monkeypatch.chdir(tmp_path)
    found, printed = cli("convert", example, *words)
    assert found == status
    assert message in printed


def test_names_from_a_model_cannot_drive_the_terminal(cli, tmp_path):
    model = saved(tmp_path / "m", lambda x: {"\x1b[2Jy": -x}, tf.TensorSpec([1], name="x"))
    assert "\\x1b[2Jy" in cli("inspect", model)[1]


def test_the_python_page_runs(example, tmp_path, monkeypatch):
    page = (example.parents[1] / "docs" / "python.md").read_text()
    shutil.copytree(example, tmp_path / "examples" / "shapes")
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python")[1].split("```")[0], {})
    assert (tmp_path / "shapes.tflite").exists()
