"""StableHLO as a parsed module. jaxlib turns bytecode into text, but the weights never pass through that."""

from __future__ import annotations

from tflower.formats import mlir_bytecode, stablehlo
from tflower.formats.files import is_text, read_bytes
from tflower.ir import ArrayTensor, Module
from tflower.ir.text import parse, parse_file

_HEAD_BYTES = 1 << 12


def from_file(path: str) -> Module:
    return parse_file(path) if is_text(read_bytes(path, _HEAD_BYTES)) else from_bytes(read_bytes(path), path)


def from_bytes(data: bytes, name: str) -> Module:
    data = stablehlo.unwrapped(data)
    if not data.startswith(mlir_bytecode.MAGIC):
        return parse(data.decode(errors="replace"), name, infer=False)
    text, weights = stablehlo.text_of(data, name)
    module = parse(text, name, infer=False)
    for op in module.walk():
        if isinstance(value := op.attributes.get("value"), ArrayTensor):
            op.attributes["value"] = mlir_bytecode.restored(value, weights)
    return module
