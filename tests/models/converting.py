"""Exporting a function, converting it through the command line, and running it in LiteRT."""

import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from tests.oracle import assert_matches
from tflower.cli.main import main


def assert_converts(function, feeds, variables, folder):
    """A dimension in which the first and last feeds differ is dynamic."""
    specs = {
        name: tf.TensorSpec(
            [a if a == b else None for a, b in zip(first.shape, feeds[-1][name].shape, strict=True)], first.dtype, name
        )
        for name, first in feeds[0].items()
    }
    signature = tf.function(function).get_concrete_function(**specs)
    module = tf.Module()
    module.kept = list(variables)
    tf.saved_model.save(module, folder / "model", signatures=signature)
    assert main(["convert", str(folder / "model"), "-o", str(folder / "model.tflite")]) == 0
    run = Interpreter(str(folder / "model.tflite")).get_signature_runner()
    for feed in feeds:
        results = run(**feed)
        for name, expected in signature(**{name: tf.constant(array) for name, array in feed.items()}).items():
            assert_matches(results[name], expected.numpy())
