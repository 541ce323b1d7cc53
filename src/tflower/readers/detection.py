"""Finding the model at a path, and telling its format from its content."""

from __future__ import annotations

import os
import re

from tflower.errors import InvalidModel, Unreadable
from tflower.formats.files import is_tar, is_text, read_bytes
from tflower.formats.wire import read_varint

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_HEAD_BYTES = 1 << 16
_HDF5 = b"\x89HDF\r\n\x1a\n"
_PACKED = (b"PK\3\4", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")  # zip, gzip, bzip2 and xz
_SUFFIXES = (".pb", ".pbtxt", ".meta", ".h5", ".hdf5", ".keras", ".tflite", ".mlir", ".mlirbc")
_MOST_FOLDERS = 8  # around a model, one inside the other
_NAMES_SHOWN = 8
_TEXT_FIELDS = {
    "graphdef": ("node", "library", "versions", "version", "debug_info"),
    "metagraph": ("meta_info_def", "graph_def", "saver_def", "collection_def", "signature_def"),
    "saved_model": ("saved_model_schema_version", "meta_graphs"),
}


def detect(path: str, may_unpack: bool = True) -> tuple[str, str]:
    """The name of the reader, and the path to give it."""
    if os.path.isdir(path):
        return _in_folder(path)
    if not os.path.lexists(path) and os.path.isfile(path + ".meta"):  # a checkpoint's prefix
        return "metagraph", path + ".meta"
    if not os.path.exists(path):
        raise InvalidModel(f"{path} does not exist")
    head = read_bytes(path, _HEAD_BYTES)
    if not head:
        raise InvalidModel(f"{path} is empty")
    if os.path.basename(path) in SAVED_MODEL_FILES and not head.startswith((b"\n", b"node")):
        return "saved_model", path
    if head.startswith(_PACKED) or is_tar(head):
        from tflower.readers import archives

        if archives.is_keras(path):
            return "keras", path
        if may_unpack:
            return _in_folder(archives.unpacked(path), shown=path)
    if _is_checkpoint(path):
        raise InvalidModel(f"{path} is part of a checkpoint, which has no graph. Name the graph, and add --checkpoint")
    format = _of_text(head) if is_text(head) else _of_binary(head)
    if format is None and os.path.isfile(path + ".meta"):  # a V1 checkpoint is a file with its prefix for a name
        return "metagraph", path + ".meta"
    if format is None and path.lower().endswith(".onnx"):
        raise InvalidModel(f"{path} is an ONNX file. tflower writes, runs and verifies those, but does not read them")
    if format is None:
        hint = ". It is a web page, as a failed download leaves" if head.lstrip()[:1] == b"<" else ""
        raise InvalidModel(f"{path} is not a model in any format that tflower reads{hint}")
    return format, path


def _is_checkpoint(path: str) -> bool:
    prefix, _, suffix = path.rpartition(".")
    return suffix.startswith(("index", "data-")) and os.path.exists(prefix + ".index")


def _in_folder(folder: str, shown: str | None = None, depth: int = 0) -> tuple[str, str]:
    """A model's own folder, the highest of numbered versions, or a folder that holds just one such thing."""
    try:
        names = sorted(name for name in os.listdir(folder) if not name.startswith((".", "__MACOSX")))
    except OSError as error:
        raise Unreadable(folder, error) from error
    for name in SAVED_MODEL_FILES:
        if name in names and os.path.isfile(os.path.join(folder, name)):
            return detect(os.path.join(folder, name), may_unpack=False)
    if "config.json" in names and any(name.startswith("model.weights.") for name in names):
        return "keras", folder
    folders = [name for name in names if os.path.isdir(os.path.join(folder, name))]
    versions = sorted((name for name in folders if name.isdecimal()), key=int)
    files = [name for name in names if name.lower().endswith(_SUFFIXES) and name not in folders]
    choices = versions[-1:] or [name for name in folders if name == "saved_model"] or files or folders
    if len(choices) == 1 and depth < _MOST_FOLDERS:
        path = os.path.join(folder, choices[0])
        if choices[0] in folders:
            return _in_folder(path, shown or folder, depth + 1)
        return detect(path, may_unpack=False)
    found = f". Name one of {', '.join(files[:_NAMES_SHOWN])}" if len(files) > 1 else ", such as a saved_model.pb"
    raise InvalidModel(f"{shown or folder} does not hold one model{found}")


def _of_text(head: bytes) -> str | None:
    text = head.decode("utf-8-sig", errors="replace")
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("//")]
    first = re.match(r"\w*", next((line for line in lines if not line.startswith("#")), ""))
    for format, fields in _TEXT_FIELDS.items():
        if first is not None and first[0] in fields:
            return format
    return "mlir" if lines and re.match(r'"?(module\b|builtin\.module|func\.func)|[#!][\w.$]+\s*=', lines[0]) else None


def _of_binary(head: bytes) -> str | None:
    if head[4:8] == b"TFL3":
        return "tflite"
    # What `jax.export` serialises is a FlatBuffer with the bytecode inside.
    if head.startswith(b"ML\xefR") or (head[1:4] == b"\0\0\0" and re.search(rb"ML\xefR.StableHLO_v", head, re.S)):
        return "stablehlo"
    if any(head.startswith(_HDF5, offset) for offset in (0, 512, 1024, 2048, 4096)):
        return "keras"
    if head.startswith(b"\x08\x01\x12"):
        return "saved_model"
    # A GraphDef's first field is a node, which starts with its name and op. A MetaGraph's is a version or an op list.
    length = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
    if node := re.match(rb"\n" + length + rb"\n([\x01-\x7f]|[\x80-\xff][\x01-\x7f])", head):
        size, _ = read_varint(node[1], 0)
        return "graphdef" if re.match(rb"\x12[\x01-\x7f][A-Za-z_]", head[node.end() + size :]) else "metagraph"
    if re.match(rb"\n" + length + rb"[\x12\x22\x2a]|\n\0\x12|\x12" + length + rb"\n" + length + rb"\n[^\n]", head):
        return "metagraph"
    return "graphdef" if head[:1] in b"\n\x12\x18\x22" else None
