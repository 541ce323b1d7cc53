"""Readers turn a file into an unoptimised module in the `tf` dialect. Each has a `read(path, options)`."""

from __future__ import annotations

import os
from importlib import import_module

from tflower.errors import UsageError
from tflower.files import StrPath
from tflower.ir import Module
from tflower.options import ReadOptions
from tflower.readers.detection import detect

_PARTS = ("variables.", "config.json", "model.weights.")  # of a SavedModel, and of a Keras folder


def read(path: StrPath, options: ReadOptions) -> Module:
    format, found = detect(os.fspath(path))
    if set(options.tags) - {"serve"} and format not in ("saved_model", "metagraph"):  # any other file is for serving
        raise UsageError(f"--tags is for a SavedModel or a MetaGraph, which {path} is not")
    if options.checkpoint is not None and format not in ("saved_model", "metagraph", "graphdef"):
        raise UsageError(f"--checkpoint is for TensorFlow's graphs; {path} holds its own weights")
    module: Module = import_module(f"{__name__}.{format}").read(found, options)
    return module


def files_of(path: str) -> list[str]:
    """The file that holds the model at `path`, which may be a folder, and those that hold its weights."""
    found = detect(path)[1] if os.path.isdir(path) else path
    folder = found if os.path.isdir(found) else os.path.join(os.path.dirname(found), "variables")
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [found, *[os.path.join(folder, name) for name in names if name.startswith(_PARTS)]]
