"""Nodes of a model that are functions rather than layers: `keras.ops` in Keras 3, TensorFlow's in Keras 2."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tflower.errors import Unsupported
from tflower.ir import Value
from tflower.readers.keras.layer import Layer
from tflower.readers.keras.layers.images import resize_images, restored
from tflower.readers.keras.registry import WAYS_OUT


def function_of(layer: Layer) -> Callable[..., Any]:
    """What the node computes from the arguments of its call and its config."""
    if layer.generation == 2:
        from tflower.readers.keras.ops import tensorflow

        return tensorflow.function_of(layer)
    from tflower.readers.keras.ops.keras3 import OPERATIONS

    function = partial(_resize, layer) if layer.kind == "Resize" else OPERATIONS.get(layer.kind)
    if function is None:
        raise Unsupported("tflower does not know this operation of keras.ops", WAYS_OUT.format(layer.kind))
    config = {key: value for key, value in layer.config.items() if key != "name"}
    return lambda *arguments, **keywords: function(*arguments, **(keywords | config))


def _resize(layer: Layer, x: Value, **options: Any) -> Value:
    """The one operation that depends on the release of Keras."""
    return restored(layer, resize_images(x, **options), x.dtype)
