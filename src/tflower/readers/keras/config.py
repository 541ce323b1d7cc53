"""Keras's JSON as Python values, and the nested lists, tuples and dicts that layers pass to each other."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tflower.errors import MALFORMED, InvalidModel, Unsupported
from tflower.ir import DType, dtypes

Spec = dict[str, Any]  # a serialised object: its `class_name` and `config`

MOST_ELEMENTS = 1 << 24
MOST_PIECES = 10_000


class Ref:
    """Result `index` of call number `call` of a layer. Without an index, all that the call returns."""

    __slots__ = ("call", "index", "layer")

    def __init__(self, layer: str, call: int, index: int | None) -> None:
        if not (
            isinstance(layer, str) and type(call) is int and (index is None or (type(index) is int and index >= 0))
        ):
            raise InvalidModel(f"the configuration has {repr([layer, call, index])[:100]} for a layer's result")
        self.layer, self.call, self.index = layer, call, index


def parse(text: str | bytes, path: str) -> Spec:
    try:
        with np.errstate(all="ignore"):  # a number too large for its tensor is infinite
            spec = json.loads(text, object_hook=_decoded)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InvalidModel(f"the configuration in {path} is not valid JSON: {error}") from error
    except RecursionError:
        raise InvalidModel(f"the configuration in {path} is nested too deeply") from None
    except MALFORMED as error:
        raise InvalidModel(f"the configuration in {path} has a tensor, tuple or slice that is not valid") from error
    if not isinstance(spec, dict):
        raise InvalidModel(f"the configuration in {path} is not a JSON object")
    return spec


def _decoded(item: dict[str, Any]) -> Any:
    kind, config = item.get("class_name"), item.get("config", item)
    if kind == "__keras_tensor__":
        return Ref(*config["keras_history"])
    if kind in ("__tuple__", "TensorShape"):
        items = config["items"] if "items" in config else config["value"]
        return None if items is None else tuple(items)
    if kind in ("__numpy__", "__tensor__"):
        return np.array(config["value"], dtype_named(config["dtype"]).numpy)
    if kind == "__slice__":
        return slice(config["start"], config["stop"], config["step"])
    if kind == "__ellipsis__":
        return ...
    if kind == "__bytes__":
        return config["value"].encode()
    if kind is None and item.get("type") == "ndarray":  # before Keras 2.2
        return item["value"]
    return item


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """For code that takes a part of the configuration to have the form that Keras writes."""
    try:
        yield
    except MALFORMED as error:
        raise InvalidModel(f"the configuration does not give {what} as Keras writes it") from error


def class_of(spec: Spec) -> str:
    """Without the package that a registered class has in front, as in `package>Class`."""
    return str(spec["class_name"]).rpartition(">")[2]


def dtype_named(name: Any) -> DType:
    name = {"float": "float32", "int": "int64", "half": "float16", "double": "float64"}.get(str(name), name)
    if not isinstance(name, str) or name not in dtypes.BY_NAME:
        raise Unsupported(f"the dtype {name!r} is not supported")
    return dtypes.BY_NAME[name]


def flatten(structure: Any) -> list[Any]:
    """The leaves in Keras's order, in which a dict is sorted by key."""
    if isinstance(structure, dict):
        structure = [structure[key] for key in sorted(structure)]
    elif isinstance(structure, slice):
        structure = [structure.start, structure.stop, structure.step]
    if isinstance(structure, list | tuple):
        return [leaf for item in structure for leaf in flatten(item)]
    return [structure]


def refs_in(structure: Any) -> list[Ref]:
    return [leaf for leaf in flatten(structure) if isinstance(leaf, Ref)]


def map_leaves(function: Callable[[Any], Any], structure: Any) -> Any:
    if isinstance(structure, list | tuple):
        return type(structure)([map_leaves(function, item) for item in structure])
    if isinstance(structure, dict):
        return {key: map_leaves(function, item) for key, item in structure.items()}
    if isinstance(structure, slice):
        return slice(*map(function, (structure.start, structure.stop, structure.step)))
    return function(structure)


def per_axis(value: Any, rank: int) -> list[Any]:
    """An option that is given once for all axes, or once for each."""
    values = list(value) if isinstance(value, Sequence) else [value] * rank
    if len(values) != rank:
        raise InvalidModel(f"{value!r} does not have {rank} entries")
    return values


def bounded(count: int) -> int:
    """A number from a config that says how much to compute while reading."""
    if count > MOST_ELEMENTS:
        raise Unsupported(f"it needs a table of {count:,} entries, and the limit is {MOST_ELEMENTS:,}")
    return count


def few(count: int) -> int:
    """A number from a config that says how many values or ops to make."""
    if count > MOST_PIECES:
        raise Unsupported(f"it has {count:,} pieces, and the limit is {MOST_PIECES:,}")
    return count


def choice(option: str, value: Any, meanings: dict[Any, Any]) -> Any:
    if value not in meanings:
        raise Unsupported(f"{option}={value!r} is not supported")
    return meanings[value]


def require(**options: tuple[Any, Any]) -> None:
    """Refuse each option whose value, the first of its pair, is not the second."""
    for option, (value, supported) in options.items():
        if value != supported:
            raise Unsupported(f"{option}={value!r} is not supported")
