"""Tracing and optimising TensorFlow's loops, checking their values, and counting what is left of them."""

from collections import Counter

from tests.oracle import assert_matches
from tflower import pipeline, readers
from tflower.options import ReadOptions

ENGINES = ["numpy", "litert"]


def optimized(path, **options):
    module = readers.read(path, ReadOptions(**options))
    pipeline.optimize(module)
    return module


def traced(function, arrays, folder):
    """The optimised module of a function of tensors, whose leading dimensions are dynamic, checked on `arrays`."""
    import tensorflow as tf

    specs = [tf.TensorSpec([None, *a.shape[1:]] if a.ndim else [], a.dtype, f"in{n}") for n, a in enumerate(arrays)]
    concrete = tf.function(function).get_concrete_function(*specs)
    (folder / "graph.pb").write_bytes(concrete.graph.as_graph_def().SerializeToString())
    feed = {spec.name: array for spec, array in zip(specs, arrays, strict=True)}
    module = optimized(folder / "graph.pb", inputs=dict.fromkeys(feed), outputs=[t.name for t in concrete.outputs])
    check(module, "serving_default", [(feed, tf.nest.flatten(concrete(*arrays)))])
    return module


def check(module, signature, calls):
    """Each call is a feed and TensorFlow's results. They are made in order, on one instance of each engine."""
    for name in ENGINES:
        engine = pipeline.start_engine(module, name)
        for feed, expected in calls:
            for actual, wanted in zip(engine.run(signature, feed).values(), expected, strict=True):
                assert_matches(actual, wanted)


def ops_in(op):
    return Counter(each.definition.short_name for each in op.walk())


def loop_counts(module):
    counts = ops_in(module)
    return {name: count for name, count in counts.items() if name.startswith(_LOOPS)}


def only_loop(module):
    (loop,) = [op for op in module.walk() if op.definition.short_name in ("Scan", "WhileRegion")]
    return loop


_LOOPS = ("Lstm", "Gru", "Scan", "WhileRegion", "IfRegion", "TensorList", "TensorArray")
