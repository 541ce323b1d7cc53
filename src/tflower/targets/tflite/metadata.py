"""Adding labels, input normalisation and files to the description that phone apps read."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence

from tflower.dialects import tfl
from tflower.errors import UsageError
from tflower.files import StrPath
from tflower.formats import tflite_metadata
from tflower.formats.tflite_metadata import Fields
from tflower.ir import Module, Value
from tflower.ir.module import DEFAULT_KEY
from tflower.options import ConvertOptions, Numbers, Paths

_COLOR_SPACES = {1: "GRAYSCALE", 3: "RGB"}
_LABELS = "TENSOR_AXIS_LABELS"


def describe(module: Module, options: ConvertOptions) -> None:
    """What the options give replaces its like in a description that the model has already."""
    entries = dict(module.attributes.get(tfl.METADATA, {}))
    files = dict(module.attributes.get(tfl.ASSOCIATED_FILES, {}))
    main = module.signatures.get(DEFAULT_KEY) or next(iter(module.signatures.values()))
    known = entries.get(tflite_metadata.NAME)
    model: Fields = {"parser_version": "1.0.0"} if known is None else tflite_metadata.decode(known)
    model["subgraphs"] = model.get("subgraphs") or [{}]
    graph = model["subgraphs"][0]
    for side, values in (("inputs", main.inputs), ("outputs", main.outputs)):
        if len(graph.get(side, ())) != len(values):
            graph[side] = [{"name": name, "content": _content(v, side == "inputs")} for name, v in values.items()]
    texts = {"name": options.model_name, "description": options.description}
    model |= {field: _text(text) for field, text in texts.items() if text is not None}
    if options.mean is not None or options.std is not None:
        _normalize(list(zip(main.inputs.values(), graph["inputs"], strict=True)), options)

    added: dict[str, bytes] = {}
    for given in _paths(options.labels):
        name, path = _labelled_output(given, list(main.outputs))
        tensor = graph["outputs"][list(main.outputs).index(name)]
        for old in tensor.get("files", ()):
            if old.get("type") == _LABELS and old.get("name") not in added:
                files.pop(old.get("name"), None)
        entry = {"name": _pack(path, added), "type": _LABELS}
        _check_labels(path, added[entry["name"]], name, main.outputs[name])
        tensor["files"] = [entry, *[each for each in tensor.get("files", ()) if each.get("type") != _LABELS]]
    for path in _paths(options.attach):
        name = _pack(path, added)
        model["files"] = [*[each for each in model.get("files", ()) if each.get("name") != name], {"name": name}]
    module.attributes[tfl.METADATA] = entries | {tflite_metadata.NAME: tflite_metadata.encode(model)}
    module.attributes[tfl.ASSOCIATED_FILES] = files | added


def _text(given: str) -> str:
    """A command line may hold any bytes, but the file's texts are UTF-8."""
    try:
        return given.encode(errors="surrogateescape").decode()
    except UnicodeError as error:
        raise UsageError(f"{given!r} is not UTF-8, as the names and texts in metadata must be") from error


def _content(value: Value, is_input: bool) -> Fields:
    sizes = value.type.sizes or ()
    if is_input and len(sizes) == 4 and sizes[3] in _COLOR_SPACES:
        return {"properties": {"kind": "Image", "color_space": _COLOR_SPACES[sizes[3]]}}
    return {"properties": {"kind": "Feature"}}


def _normalize(inputs: list[tuple[Value, Fields]], options: ConvertOptions) -> None:
    """It goes with every image input, or else with the only input."""
    mean, std = _numbers(options.mean, 0.0, "--mean"), _numbers(options.std, 1.0, "--std")
    if 0 in std:
        raise UsageError("--std cannot be 0")
    images = [pair for pair in inputs if _content(pair[0], True)["properties"]["kind"] == "Image"]
    if not images and len(inputs) != 1:
        raise UsageError("--mean and --std need a model with an image input, or with only one input")
    count = max(len(mean), len(std))
    for value, tensor in images or inputs:
        channels = (value.type.sizes or (1,))[-1]
        if {len(mean), len(std)} - {1, channels}:
            raise UsageError(f"--mean and --std each take one number, or one for each of the {channels} channels")
        step = {"kind": "Normalization", "mean": mean * (count // len(mean)), "std": std * (count // len(std))}
        others = [each for each in tensor.get("steps", ()) if each.get("options", {}).get("kind") != step["kind"]]
        tensor["steps"] = [{"options": step}, *others]


def _numbers(given: Numbers | None, default: float, flag: str) -> list[float]:
    if given is None:
        return [default]
    items = given.split(",") if isinstance(given, str) else [given] if isinstance(given, int | float) else given
    try:
        numbers = [float(item) for item in items]
    except ValueError:
        numbers = []
    if not numbers or not all(math.isfinite(number) and abs(number) < 1e38 for number in numbers):
        raise UsageError(f"{flag} takes numbers with commas between them, not {given!r}")
    return numbers


def _paths(given: Paths) -> list[str]:
    paths: Sequence[StrPath] = [given] if isinstance(given, str | os.PathLike) else given
    return [os.fspath(path) for path in paths]


def _labelled_output(given: str, outputs: list[str]) -> tuple[str, str]:
    for name in outputs:
        if given.startswith(f"{name}="):
            return name, given[len(name) + 1 :]
    if len(outputs) != 1:
        raise UsageError(f"write --labels OUTPUT=FILE, with one of {', '.join(map(repr, outputs))}")
    return outputs[0], given


def _pack(path: str, files: dict[str, bytes]) -> str:
    """Add a file under its own name, and return that."""
    name = _text(os.path.basename(path))
    try:
        if os.path.getsize(path) > tflite_metadata.MAX_FILE_BYTES - sum(map(len, files.values())):
            raise UsageError(f"with {path}, the associated files pass the limit of 1 GB")
        with open(path, "rb") as file:
            data = file.read(tflite_metadata.MAX_FILE_BYTES)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    if files.setdefault(name, data) != data:
        raise UsageError(f"two different files are called {name}")
    return name


def _check_labels(path: str, data: bytes, name: str, output: Value) -> None:
    count, sizes = len(data.splitlines()), output.type.sizes
    if sizes and -1 not in sizes[-1:] and count not in sizes:
        raise UsageError(f"{path} has {count} lines, but output {name!r} is {output.type}: it needs a label a class")
