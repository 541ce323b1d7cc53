"""The rows of `rewrites/`, which has a file for each pass, and what several of those files need."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from tests.programs import weights
from tflower import pipeline
from tflower.dialects import tf

ROW, GRID, IMAGE = (None, 4), (None, 3, 4), (None, 6, 6, 4)


class Row(NamedTuple):
    """Its key in a file's `ROWS` is the name of the rule, or `rule/variant`."""

    shape: tuple  # of the one input
    rewritten: Callable
    left: str | None  # the ops that are left of `rewritten`, sorted, unless they are many
    near_miss: Callable | None  # None for a rule that always applies
    apply: Callable = pipeline.optimize  # to the module


def all_rows():
    files = sorted((Path(__file__).parent / "rewrites").glob("*.py"))
    tables = [import_module(f"tests.passes.rewrites.{file.stem}").ROWS for file in files]
    return {name: Row(*row) for table in tables for name, row in table.items()}


def conv(x, filter=None, padding="SAME", stride=1):
    filter = weights(3, 3, 4, 4) if filter is None else filter
    return tf.Conv2D(x, filter, strides=[1, stride, stride, 1], padding=padding)


def moments(x, axis=-1):
    mean = tf.Mean(x, -1, keep_dims=True)
    return mean, tf.Mean(tf.SquaredDifference(x, mean), axis, keep_dims=True)


def layer_norm(x, axis=-1):
    mean, variance = moments(x, axis)
    scale = tf.Rsqrt(variance + 1e-3) * weights(4, seed=1)
    return x * scale + (weights(4, seed=2) - mean * scale)
