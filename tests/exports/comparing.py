"""Converting small TensorFlow programs to ONNX, StableHLO or a GraphDef, and comparing the two."""

from collections import Counter

import numpy as np
import onnx
import tensorflow as tf
from google.protobuf import text_format

import tflower
from tests.oracle import assert_matches
from tflower import engines
from tflower.engines.numpy import NumpyEngine

SUFFIXES = {"onnx": ".onnx", "stablehlo": ".mlir", "graphdef": ".pb"}


def plain_session(graph):
    """One that runs the graph as it is."""
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.compat.v1.Session(graph=graph, config=config)


def graph_def_at(path):
    data, graph = path.read_bytes(), tf.compat.v1.GraphDef()
    return text_format.Parse(data, graph) if path.suffix == ".pbtxt" else graph.FromString(data)


def session_on(path):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def := graph_def_at(path), name="")
    session = plain_session(graph)
    if any(node.name == "init" for node in graph_def.node):
        session.run("init")
    return session


def runner(target, path, outputs):
    """A function from a feed to the results in order, in the target's real runtime."""
    if target == "graphdef":
        session = session_on(path)
        return lambda feed: session.run([f"{name}:0" for name in outputs], {f"{k}:0": v for k, v in feed.items()})
    engine = engines.opened({"onnx": "onnxruntime", "stablehlo": "xla"}[target], str(path))
    return lambda feed: list(engine.run((engine.signatures or ["serving_default"])[0], feed).values())


def check(target, folder, build, *arrays, shapes=None, others=(), **options):
    """`build` must give TensorFlow's results on `arrays`, and on each feed in `others`. Returns the file's path."""
    with tf.Graph().as_default() as graph:
        shapes = shapes or [np.shape(array) for array in arrays]
        inputs = [
            tf.compat.v1.placeholder(array.dtype, shape, f"in{at}")
            for at, (array, shape) in enumerate(zip(arrays, shapes, strict=True))
        ]
        outputs = [tf.identity(value, f"out{at}") for at, value in enumerate(tf.nest.flatten(build(*inputs)))]
    source, path = folder / "graph.pb", folder / f"model{SUFFIXES[target]}"
    source.write_bytes(graph.as_graph_def().SerializeToString())
    input_names, output_names = ([value.op.name for value in side] for side in (inputs, outputs))
    tflower.convert(source, path, to=target, inputs=dict.fromkeys(input_names), outputs=output_names, **options)
    if target == "onnx" and None not in shapes:
        onnx.checker.check_model(path, full_check=True)
    run = runner(target, path, output_names)
    with plain_session(graph) as session:
        for feed in (arrays, *others):
            expected = session.run(outputs, dict(zip(inputs, feed, strict=True)))
            for got, want in zip(run(dict(zip(input_names, feed, strict=True))), expected, strict=True):
                assert_matches(got, want)
    return path


def check_module(target, folder, module, *arrays):
    """The same for a module from `module_of`, against the evaluator."""
    feed, path = {f"in{at}": array for at, array in enumerate(arrays)}, folder / f"model{SUFFIXES[target]}"
    expected = NumpyEngine(module).run("main", feed)
    tflower.convert(tflower.Model(module), path, to=target)
    for got, want in zip(runner(target, path, expected)(feed), expected.values(), strict=True):
        assert_matches(got, want)
    return path


def check_onnx(*arguments, **options):
    """Returns the operators used."""
    return operators(check("onnx", *arguments, **options))


def operators(path):
    """How often an ONNX file uses each."""

    def walk(graph):
        for node in graph.node:
            yield node.op_type
            for attribute in node.attribute:
                yield from walk(attribute.g)

    return Counter(walk(onnx.load(path, load_external_data=False).graph))


def saved(folder, module, **signatures):
    tf.saved_model.save(module, str(folder / "saved"), signatures=signatures)
    return folder / "saved"
