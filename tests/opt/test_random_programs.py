"""Random programs keep TensorFlow's results through whole pipelines, from their import as a GraphDef on."""

import functools

import numpy as np
import pytest

import tflower
from tests.opt.texts import evaluated, rewritten
from tests.random_programs.generator import random_program
from tflower.formats.tensorflow import tensorflow_pb2 as pb

PIPELINES = [
    "-tf-functional-control-flow-to-regions -inline -tf-shape-inference -canonicalize -cse",
    "-tf-shape-inference -tfl-prepare-tf -tfl-legalize-tf -tfl-optimize-batch-matmul -canonicalize -tfl-optimize",
    "-tf-shape-inference -xla-legalize-tf -tf-legalize-hlo",
    "-tf-to-tfrt=default-device=/CPU:0",
]

program_of = functools.lru_cache(maxsize=1)(random_program)


@pytest.mark.parametrize("pipeline", PIPELINES, ids=lambda pipeline: pipeline.split()[-1])
@pytest.mark.parametrize("seed", range(20))
def test_matches_tensorflow(opt, tmp_path, seed, pipeline):
    program = program_of(seed)
    (graph := tmp_path / "graph.pb").write_bytes(program.graph_def)
    inputs = [node for node in pb.GraphDef.FromString(program.graph_def).node if node.name in program.feed]
    shapes = [",".join(str(dim.size) for dim in node.attr["shape"].shape.dim) for node in inputs]
    text = rewritten(
        opt, "", "-graphdef-to-mlir", str(graph), f"-tf-input-arrays={','.join(program.feed)}",
        f"-tf-input-shapes={':'.join(shapes)}", f"-tf-output-arrays={','.join(program.expected)}",
        "-tf-executor-to-functional-conversion", *pipeline.split(),
    )  # fmt: skip
    if "tfrt" in pipeline:
        _, *results = evaluated(text, "chain", *program.feed.values())
    else:
        (tmp_path / "model.mlir").write_text(text)
        results = tflower.run(tmp_path / "model.mlir", program.feed).values()
    for found, expected in zip(results, program.expected.values(), strict=True):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        tolerance = 0 if expected.dtype.kind in "iub" else program.calls[0].tolerance
        np.testing.assert_allclose(found.astype(complex), expected.astype(complex), 0, tolerance)
