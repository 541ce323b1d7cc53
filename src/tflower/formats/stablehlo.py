"""StableHLO's portable bytecode, which only jaxlib reads and writes."""

from __future__ import annotations

import io
from types import ModuleType
from typing import Any

from tflower.errors import InvalidModel, MissingExtra
from tflower.formats.mlir_bytecode import MAGIC

VERSION = "1.8.0"  # later releases all read it, and a fixed one gives the same bytes


def jaxlib(job: str) -> ModuleType:
    """jaxlib's native module, which loads in a tenth of the time that `jax` takes."""
    try:
        from jaxlib import _jax
    except ImportError as error:
        raise MissingExtra(job, "jaxlib", "xla") from error
    native: ModuleType = _jax
    return native


def serialized(text: str) -> bytes:
    data: bytes = jaxlib("writing StableHLO bytecode").mlir.serialize_portable_artifact(text, VERSION)
    return data


def unwrapped(data: bytes) -> bytes:
    """The bytecode within what `jax.export.Exported.serialize` gives: a FlatBuffer, which has it as a byte vector."""
    if data[1:4] != b"\0\0\0" or (start := data.find(MAGIC, 4)) < 0:
        return data
    return data[start : start + int.from_bytes(data[start - 4 : start], "little")]


def parsed(data: bytes, source: str) -> Any:
    """MLIR's own module, from text or bytecode."""
    native = jaxlib("reading StableHLO bytecode")
    from jaxlib.mlir import ir
    from jaxlib.mlir._mlir_libs import _chlo, _jax_mlir_ext, _mlirHlo, _sdy, _stablehlo

    registry, context = ir.DialectRegistry(), ir.Context()
    _jax_mlir_ext.register_dialects(registry)
    context.enable_multithreading(False)
    context.append_dialect_registry(registry)
    for dialect in (_chlo, _sdy, _stablehlo):
        dialect.register_dialect(context)
    _mlirHlo.register_mhlo_dialect(context)
    context.load_all_available_dialects()
    try:
        if data.startswith(MAGIC):
            return native.mlir.deserialize_portable_artifact(data, context)
        return ir.Module.parse(data, context)
    except (ir.MLIRError, RuntimeError, ValueError) as error:
        raise InvalidModel(f"{source} is not StableHLO that this jaxlib reads: {str(error)[:1000]}") from error


def plain_bytes(module: Any) -> bytes:
    """Bytecode that only this version of jaxlib need read."""
    buffer = io.BytesIO()
    module.write_bytecode(buffer)
    return buffer.getvalue()
