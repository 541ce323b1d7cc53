"""Nodes of a model that are functions rather than layers: `keras.ops` in Keras 3, TensorFlow's in Keras 2."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tflower.errors import Unsupported
from tflower.readers.keras.layer import Layer
from tflower.readers.keras.layers.images import resize_images
from tflower.readers.keras.registry import WAYS_OUT


def function_of(layer: Layer) -> Callable[..., Any]:
    """What the node computes from the arguments of its call and its config."""
    if layer.generation == 2:
        from tflower.readers.keras.ops import tensorflow

        return tensorflow.function_of(layer)
    from tflower.readers.keras.ops.keras3 import OPERATIONS

    if layer.kind not in OPERATIONS:
        raise Unsupported("tflower does not know this operation of keras.ops", WAYS_OUT.format(layer.kind))
    config = {key: value for key, value in layer.config.items() if key != "name"}
    # Keras 3.6 began to give a resized image the dtype that it had.
    function = resize_images if layer.kind == "Resize" and layer.version < (3, 6) else OPERATIONS[layer.kind]
    return lambda *arguments, **keywords: function(*arguments, **(keywords | config))
