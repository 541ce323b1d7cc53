"""Our copies of TensorFlow's messages and op definitions agree with TensorFlow's."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2, tensor_bundle_pb2, trackable_object_graph_pb2
from tensorflow.core.util import saved_tensor_slice_pb2
from tensorflow.python.framework import op_def_registry

from tests.oracle import assert_matches
from tflower.formats.tensorflow import tensorflow_pb2 as pb
from tflower.formats.tensorflow.attributes import read_attribute, read_signature, write_attribute
from tflower.formats.tensorflow.op_table import signature_of
from tflower.formats.tensorflow.tensors import read_tensor, write_tensor
from tflower.ir import PartialShape, SymbolRef, dtypes

OUR_OWN_FIELDS = {"content_offset", "content_size"}


@pytest.mark.parametrize(
    "message",
    [
        saved_model_pb2.SavedModel,
        tensor_bundle_pb2.BundleEntryProto,
        tensor_bundle_pb2.BundleHeaderProto,
        saved_tensor_slice_pb2.SavedTensorSlices,
        trackable_object_graph_pb2.TrackableObjectGraph,
    ],
)
def test_fields_have_tensorflows_numbers_and_types(message):
    pairs = [(getattr(pb, message.DESCRIPTOR.name).DESCRIPTOR, message.DESCRIPTOR)]
    for ours, theirs in pairs:
        for field in ours.fields:
            if field.name in OUR_OWN_FIELDS:
                continue
            other = theirs.fields_by_name[field.name]
            assert (field.number, field.type, field.is_repeated) == (other.number, other.type, other.is_repeated)
            if field.enum_type:
                assert all(other.enum_type.values_by_name[v.name].number == v.number for v in field.enum_type.values)
            if field.message_type and (field.message_type, other.message_type) not in pairs:
                pairs.append((field.message_type, other.message_type))


def test_op_table_has_every_op_as_tensorflow_defines_it():
    for name in dir(tf.raw_ops):
        if (op := op_def_registry.get(name)) is not None and "Mkl" not in name:
            ours, theirs = signature_of(name), read_signature(pb.OpDef.FromString(op.SerializeToString()))
            assert ours is not None, name
            assert (ours.inputs, ours.outputs, ours.kinds) == (theirs.inputs, theirs.outputs, theirs.kinds), name
            assert ours.defaults.items() <= theirs.defaults.items(), name


@pytest.mark.parametrize(
    "dtype",
    ["float16", "bfloat16", "float32", "float64", "int8", "uint16", "int64", "uint64", "bool", "complex64", "string"],
)
@pytest.mark.parametrize(
    ("values", "shape"), [([3], []), ([3], [2, 50]), ([1, 0], [4]), ([1, 0], [2, 50]), ([1, 0, 3], [3]), ([], [0, 2])]
)
def test_tensors_both_ways(dtype, values, shape):
    listed = (
        [str(value) for value in values] if dtype == "string" else np.array(values, tf.as_dtype(dtype).as_numpy_dtype)
    )
    proto = tf.make_tensor_proto(listed, dtype, shape)
    tensor = read_tensor(pb.TensorProto.FromString(proto.SerializeToString()))
    expected = tf.io.parse_tensor(proto.SerializeToString(), dtype).numpy()
    assert_matches(tensor.array(), np.asarray(expected, tensor.dtype.numpy))
    assert len(values) != 1 or not any(tensor.array().strides)
    assert np.array_equal(tf.io.parse_tensor(write_tensor(tensor).SerializeToString(), dtype).numpy(), expected)


@pytest.mark.parametrize(
    "value",
    [
        3,
        0.5,
        True,
        "é\udcff",
        (),
        (1, 2),
        (dtypes.int8,),
        PartialShape(None),
        (PartialShape((-1, 2)),),
        SymbolRef("f", (("n", 1),)),
    ],
    ids=ascii,
)
def test_attributes_both_ways(value):
    assert read_attribute(write_attribute(value)) == value
