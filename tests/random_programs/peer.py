"""A random program as TFLiteConverter converts it, with its default settings."""

import tensorflow as tf

from tflower import UnsupportedModel, engines


def peer_engine(program, folder):
    names = list(program.feed), list(program.expected)
    function = tf.compat.v1.wrap_function(
        lambda: tf.graph_util.import_graph_def(tf.compat.v1.GraphDef.FromString(program.graph_def), name=""), []
    )
    pruned = function.prune(*[[f"{name}:0" for name in side] for side in names])
    specs = [
        tf.TensorSpec(tensor.shape, tensor.dtype, name) for name, tensor in zip(names[0], pruned.inputs, strict=True)
    ]
    module = tf.Module()
    module.call = tf.function(lambda *inputs: dict(zip(names[1], pruned(*inputs), strict=True)), input_signature=specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([module.call.get_concrete_function()], module)
    try:
        (folder / "peer.tflite").write_bytes(converter.convert())
    except Exception as error:
        raise UnsupportedModel("convert", []) from error
    return engines.opened("litert", str(folder / "peer.tflite"))
