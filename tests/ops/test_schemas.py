"""Each `tf` op's Python signature agrees with TensorFlow's definition of that op."""

import re
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tensorflow
from tensorflow.python.framework import op_def_registry

from scripts.generate_ops_page import PAGE, defined_ops
from tflower.dialects import tf
from tflower.ir import REGISTRY, DType, PartialShape
from tflower.readers.graph.attributes import IGNORED_ATTRIBUTES

DEFINITIONS = {
    op.short_name: op
    for op in REGISTRY.values()
    if op.signature.__module__.startswith(tf.__name__ + ".")
    and op.dialect == "tf"
    and op_def_registry.get(op.short_name)
}


def plain(value):
    """An attribute value of ours or of TensorFlow's, in a form that compares."""
    if isinstance(value, DType):
        return value.name
    if isinstance(value, PartialShape):
        return value.sizes
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode()
    return float(np.float32(value)) if isinstance(value, float) else value


def default_of(attribute):
    value, kind = attribute.default_value, attribute.default_value.WhichOneof("value")
    if kind == "type":
        return tensorflow.as_dtype(value.type).name
    if kind == "shape":
        return None if value.shape.unknown_rank else tuple(dim.size for dim in value.shape.dim)
    if kind == "list":
        return plain([item for _, items in value.list.ListFields() for item in items])
    return plain(getattr(value, kind))


@pytest.mark.parametrize("name", DEFINITIONS)
def test_signature_agrees_with_tensorflow(name):
    ours, theirs = DEFINITIONS[name], op_def_registry.get(name)
    schema = ours.schema
    lists = [index for index, arg in enumerate(theirs.input_arg) if arg.number_attr or arg.type_list_attr]
    assert (len(schema.operands), schema.variadic) == (len(theirs.input_arg), lists)
    if len(theirs.output_arg) > 1:
        assert list(ours.outputs) == [arg.name for arg in theirs.output_arg]
    derived = {name for arg in theirs.input_arg for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)}
    derived |= {"dtype"} if ours.is_constant else set()
    declared = {attribute.name: attribute for attribute in theirs.attr}
    assert set(declared) - derived - set(IGNORED_ATTRIBUTES) <= set(schema.attributes)
    for attribute in set(schema.attributes) & set(declared):
        if declared[attribute].HasField("default_value"):
            assert plain(schema.defaults[attribute]) == default_of(declared[attribute]), attribute


def test_no_import_hides_an_op():
    for op in REGISTRY.values():
        if op.dialect in ("tf", "tflower") and op.short_name != "Any" and hasattr(tf, op.short_name):
            assert getattr(tf, op.short_name) is op


def test_the_page_lists_every_op():
    """Its generator refuses an op that no row of the table has."""
    assert defined_ops().keys() <= set(re.findall(r"\w+", PAGE.read_text()))


def test_specialized_families_load_on_first_use(example, tmp_path):
    script = f"""
import sys, tflower
from tflower.ir import lookup
for target in ("tflite", "onnx", "stablehlo"):
    tflower.convert({str(example)!r}, {str(tmp_path / "model")!r}, to=target)
assert "tflower.dialects.tf.specialized" not in sys.modules
assert lookup("tf.Cholesky").known
"""
    subprocess.run([sys.executable, "-c", script], check=True)
