"""How fast recurrent networks run in LiteRT: against TFLiteConverter's output, and as sequences get longer.

usage: python benchmarks/recurrent.py FOLDER [--peer FILE.tflite]

FOLDER holds the SavedModels `lstm` (batch 1, 64 steps) and `lstm_dyn` (any batch and length): an embedding, a
bidirectional LSTM and a GRU of 128 units. Without --peer, TensorFlow converts `lstm` first.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import TFLOWER, latencies, litert, print_header, print_row

LENGTHS = (64, 512, 4096)


def loaded(path, steps):
    tokens = np.random.default_rng(0).integers(0, 1000, (1, steps), np.int32)
    interpreter, outputs = litert(path, {"x": tokens})
    return interpreter, next(iter(outputs.values()))


def against_peer(ours, theirs):
    interpreters, (our_result, their_result) = zip(*[loaded(path, 64) for path in (ours, theirs)], strict=True)
    np.testing.assert_allclose(our_result, their_result, atol=1e-4)
    times = latencies([interpreter.invoke for interpreter in interpreters])
    print_header("lstm", "ms", "bytes")
    for name, path, time in zip(("tflower", "TFLiteConverter"), (ours, theirs), times, strict=True):
        print_row(name, f"{time:.2f}", path.stat().st_size)
    print(f"\n{times[1] / times[0]:.2f}x as fast\n")


def save_decoder(folder):
    """A loop that collects a state of 128 units, and may end early by its data."""
    import tensorflow as tf

    module = tf.Module()
    module.weights = tf.Variable(tf.random.normal([128, 128], stddev=0.1, seed=0))

    @tf.function(input_signature=[tf.TensorSpec([1, None], tf.int32, name="x")])
    def decode(x):
        state, states = tf.ones([1, 128]), tf.TensorArray(tf.float32, 0, dynamic_size=True)
        step = 0
        while step < tf.shape(x)[1] and state[0, 0] < 2:
            state = tf.tanh(state @ module.weights)
            step, states = step + 1, states.write(step, state)
        return states.stack()

    tf.saved_model.save(module, str(folder), signatures=decode)


def by_length(path):
    """Each timing covers as many steps as the longest sequence has, so that a busy machine slows all alike."""

    def repeated(steps):
        interpreter, _ = loaded(path, steps)
        return lambda: [interpreter.invoke() for _ in range(max(LENGTHS) // steps)]

    per_step = [1000 * time / max(LENGTHS) for time in latencies(list(map(repeated, LENGTHS)))]
    print_header(f"{path.stem} steps", "µs a step", "relative")
    for steps, cost in zip(LENGTHS, per_step, strict=True):
        print_row(steps, f"{cost:.1f}", f"{cost / per_step[0]:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        fixed, dynamic, peer = [Path(scratch, f"{name}.tflite") for name in ("lstm", "lstm_dyn", "peer")]
        for path in (fixed, dynamic):
            subprocess.run([TFLOWER, "convert", arguments.folder / path.stem, "-o", path], check=True)
        if arguments.peer is None:
            script = Path(__file__).with_name("peer_convert.py")
            subprocess.run([sys.executable, script, arguments.folder / "lstm", peer], check=True)
        against_peer(fixed, arguments.peer or peer)
        by_length(dynamic)
        save_decoder(decoder := Path(scratch, "decoder"))
        subprocess.run([TFLOWER, "convert", decoder, "-o", decoder.with_suffix(".tflite")], check=True)
        by_length(decoder.with_suffix(".tflite"))


if __name__ == "__main__":
    main()
