"""A conversion that is stopped half way through its writing leaves the old output, and nothing else."""

import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals and limits")

# A target that is sent a signal once it has written half of its file.
PLUGIN = """
import pathlib, signal, tflower

@tflower.register_target("halves", ".tflite")
class Halves:
    def lower(self, module, options):
        return []

    def write(self, module, draft, path, options):
        pathlib.Path(draft).write_bytes(b"half")
        signal.raise_signal(signal.{name})
        pathlib.Path(draft).write_bytes(b"whole")
        return []
"""


@pytest.fixture
def output(tmp_path):
    (tmp_path / "out").mkdir()
    (path := tmp_path / "out" / "model.tflite").write_bytes(b"old")
    return path


def convert(model, output, *flags, setup):
    """Without -B, a limit on the size of files would leave truncated .pyc files."""
    command = [sys.executable, "-B", "-m", "tflower", "convert", model, "-o", output, *flags]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=setup, check=False)
    return done.returncode, done.stderr


def signalled(example, output, name, handler=signal.SIG_DFL):
    (plugin := output.parents[1] / "plugin.py").write_text(PLUGIN.format(name=name))

    def setup():
        if name != "SIGKILL":
            signal.signal(getattr(signal, name), handler)

    return convert(example, output, "--plugin", plugin, setup=setup)


def left_in(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal(example, output, name):
    assert signalled(example, output, name) == (128 + getattr(signal, name), "")
    assert left_in(output.parent) == {"model.tflite": b"old"}


def test_a_signal_that_cannot_be_caught(example, output):
    assert signalled(example, output, "SIGKILL")[0] == -signal.SIGKILL
    assert output.read_bytes() == b"old"


def test_nohup_is_respected(example, output):
    assert signalled(example, output, "SIGHUP", signal.SIG_IGN) == (0, "")
    assert left_in(output.parent) == {"model.tflite": b"whole"}


@pytest.mark.parametrize("to", ["tflite", "onnx", "stablehlo", "graphdef", "mlir", "c"])
def test_a_disk_that_fills(example, output, to):
    import resource

    def setup():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    status, message = convert(example, output, "--to", to, setup=setup)
    assert (status, message) == (1, f"error: cannot write {output}: File too large\n")
    assert left_in(output.parent) == {"model.tflite": b"old"}
