"""Making small models with TensorFlow, and running what the readers make of them."""

import numpy as np
import tensorflow as tf

from tests.oracle import assert_matches
from tflower import readers
from tflower.engines.numpy import NumpyEngine
from tflower.options import ReadOptions

v1 = tf.compat.v1


def read(path, **options):
    return readers.read(path, ReadOptions(**options))


def written(folder, graph, name="graph.pb"):
    graph_def = graph.as_graph_def() if isinstance(graph, tf.Graph) else graph
    (folder / name).write_bytes(str(graph_def).encode() if name.endswith("txt") else graph_def.SerializeToString())
    return folder / name


def runner(module, key="serving_default"):
    """A function from inputs, by name, to the list of outputs. State carries over between calls."""
    engine, inputs = NumpyEngine(module), module.signatures[key].inputs

    def run(**feed):
        arrays = {name: np.asarray(feed[name], value.dtype.numpy) for name, value in inputs.items()}
        return list(engine.run(key, arrays).values())

    return run


def assert_all_match(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert_matches(ours, np.asarray(theirs, object) if isinstance(theirs, bytes) else theirs)


def assert_runs_like(session, module, outputs, feeds):
    run = runner(module)
    for feed in feeds:
        expected = session.run(
            [name if ":" in name else f"{name}:0" for name in outputs], {f"{k}:0": v for k, v in feed.items()}
        )
        assert_all_match(run(**feed), expected)


def op_names(module):
    return [op.definition.short_name for op in module.walk()]
