"""The one table of op cases. TensorFlow gives the expected values, and every target runs every row.

Each module in `cases/` has a list `CASES`. An array wrapped in `Fed` is a model input; any other is a constant.
"""

import itertools
import pkgutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np


@dataclass
class Fed:
    """`batch=False` keeps the leading dimension fixed in the dynamic variant too."""

    array: np.ndarray
    batch: bool = True


@dataclass
class Case:
    name: str
    build: Callable  # of TensorFlow and the arguments, with placeholders for those that are fed
    arguments: dict
    tolerance: float | None = None  # relative; by default it follows the dtype


def case(op, *, tolerance=None, pick=None, **arguments):
    """One call of `tf.raw_ops.<op>`. `pick` lists the results to compare, if not all are defined."""

    def build(tf, **given):
        results = getattr(tf.raw_ops, op)(**given)
        return results if pick is None else [results[index] for index in pick]

    return Case(op, build, arguments, tolerance)


def program(name, build, *, tolerance=None, **arguments):
    """Several ops: `build(tf, **arguments)` runs in a graph and returns tensors."""
    return Case(name, build, arguments, tolerance)


def compiled(op, *, tolerance=None, **arguments):
    """Like `case`, for what only XLA runs on a CPU. Arguments that are not fed stay constants."""

    def build(tf, **given):
        from tensorflow.compiler.tf2xla.ops import gen_xla_ops

        call = getattr(tf.raw_ops, op, None) or getattr(gen_xla_ops, op)
        return tf.function(lambda: call(**given), jit_compile=True)()

    return Case(op, build, arguments, tolerance)


def as_of_version(tf, version):
    """Let the graph that is being built hold ops that TensorFlow has dropped since."""
    tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": version}))


def fed(values, dtype=None, batch=True):
    array = np.asarray(values, dtype)
    if dtype is None and not isinstance(values, np.ndarray):
        array = array.astype({"f": "float32", "i": "int32", "S": object}.get(array.dtype.kind, array.dtype))
    return Fed(array, batch)


def noise(*shape, low=-2.0, high=2.0, dtype="float32", seed=0):
    """Seeded by its arguments. Integers include `low` and exclude `high`."""
    rng = np.random.default_rng(zlib.crc32(repr((shape, low, high, dtype, seed)).encode()))
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if np.dtype(dtype).kind == "c":
        return np.asarray(rng.uniform(low, high, shape) + 1j * rng.uniform(low, high, shape), dtype)
    values = rng.uniform(low, high, shape)
    return np.asarray(np.floor(values) if np.dtype(dtype).kind in "iu" else values).astype(dtype)


def x(*shape, batch=True, **how):
    """A fed input of noise."""
    return Fed(noise(*shape, **how), batch)


def all_cases():
    """By id: the family, the case's name, and its number among those of that name."""
    found = {}
    for module in pkgutil.iter_modules([str(Path(__file__).parent / "cases")]):
        for row in import_module(f"tests.ops.cases.{module.name}").CASES:
            ids = (f"{module.name}.{row.name}.{number}" for number in itertools.count())
            found[next(name for name in ids if name not in found)] = row
    return found
