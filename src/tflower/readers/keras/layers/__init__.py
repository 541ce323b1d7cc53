"""The bodies of Keras's own layers. Importing this package registers them."""

from __future__ import annotations

from typing import Any

from tflower.errors import Unsupported
from tflower.readers.keras.layer import Layer
from tflower.readers.keras.layers import (  # noqa: F401
    activations,
    attention,
    audio,
    categories,
    convolution,
    core,
    images,
    merging,
    normalization,
    pooling,
    recurrent,
    reshaping,
    text,
)  # fmt: skip
from tflower.readers.keras.registry import BUILT_IN, OPERATION, WAYS_OUT, built_in

_OP_LAYERS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer", "InstanceMethod", "InstanceProperty")
# With nothing to do these return the tensor itself, which still has its mask.
_CONVERSIONS = ("Cast", "ConvertToTensor", "Array", "cast", "convert_to_tensor")


@built_in(OPERATION, *_OP_LAYERS, autocast=False, takes_mask=False)
def operation(layer: Layer, /, *arguments: Any, **keywords: Any) -> Any:
    from tflower.readers.keras import ops  # hundreds of definitions that most models do without

    result = ops.function_of(layer)(*arguments, **keywords)
    is_same = arguments and result is arguments[0] and layer.config.get("function", layer.kind) in _CONVERSIONS
    return layer.reading.masks.handed_on(result) if is_same else result


def check(layer: Layer) -> None:
    """Refuse what can be told from a layer's class and config, before anything is built."""
    body = layer.body
    if layer.kind == "InputLayer":
        return
    if body is None and layer.kind == "Lambda":
        raise Unsupported("it holds Python code, which is never run", WAYS_OUT.format("LAYER_NAME"))
    if body is None:
        raise Unsupported("tflower does not know what this layer computes", WAYS_OUT.format(layer.kind))
    if layer.is_operation:
        from tflower.readers.keras import ops

        ops.function_of(layer)
        return
    known, options = body.options, layer.options
    if known is not None and (unknown := [key for key in options if key not in known]):
        raise Unsupported(f"its options {unknown} are not known", WAYS_OUT.format(layer.kind))
    if missing := [key for key in body.needed if key not in options]:
        raise Unsupported(f"it lacks the options {missing}", WAYS_OUT.format(layer.kind))
    if body is BUILT_IN.get(layer.kind):
        for key in ("activation", "recurrent_activation"):
            activations.activation_of(layer, options.get(key))
