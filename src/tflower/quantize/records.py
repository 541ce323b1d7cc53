"""What a quantized file says of itself in its metadata, so that it can be verified later."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tflower import engines
from tflower.engines import Feed
from tflower.errors import MALFORMED, InvalidModel
from tflower.formats.tflite_file import TfliteFile
from tflower.ir import Array, Module
from tflower.ir.dtypes import QuantizedType

if TYPE_CHECKING:
    from tflower.engines.checking.comparing import Budget
    from tflower.engines.checking.reference import Ranges

NAME = "tflower_quantization"
_GRAINS = {"float16": 5e-4, "int4": 0.08}  # the relative error of a product, where it is not that of int8
_FLOAT16_ERROR = 0.03  # sixty times its grain, which only a fault or an ill-conditioned model reaches
# By signature, "inputs" or "outputs", and name: the storage type, scale and zero point of those that are quantized.
Interface = dict[str, dict[str, dict[str, tuple[str, float, int]]]]
# By signature and input: the mean, deviation, least and greatest of the calibration samples.
Spreads = dict[str, dict[str, tuple[float, float, float, float]]]


class Record(NamedTuple):
    mode: str
    max_error: float
    interface: Interface
    spreads: Spreads

    def encoded(self) -> bytes:
        return json.dumps(self._asdict(), sort_keys=True, separators=(",", ":")).encode()

    def engine(self, path: str, source: Module) -> engines.Engine:
        """One that takes and gives the source's types."""
        return RealValued(engines.opened("litert", path), {} if interface(source) else self.interface)

    def budget(self, path: str, max_error: float | None) -> Budget:
        """What verifying allows. Only a file with ranges found at run time is right for inputs of any scale."""
        from tflower.engines.checking.comparing import Budget  # which quantizing alone does not need

        is_calibrated = self.mode not in ("float16", "dynamic", "int4")
        limit = self.max_error if max_error is None else max_error
        on_noise = _FLOAT16_ERROR if self.mode == "float16" and max_error is None else Budget().on_noise
        grain = _GRAINS.get(self.mode, Budget().grain)
        return Budget(limit, grain, is_calibrated, self.spreads, _ranges(path), on_noise)


def read(path: str) -> Record | None:
    text = TfliteFile(path).metadata.get(NAME)
    try:
        return None if text is None else _parsed(json.loads(text))
    except (*MALFORMED, RecursionError) as error:
        raise InvalidModel(f"the metadata entry {NAME} of {path} is corrupt") from error


def _ranges(path: str) -> Ranges:
    """What each quantized activation can hold. The writer tells tensors of one name apart by a number after `#`."""
    file = TfliteFile(path)
    found: dict[str, dict[str, tuple[float, float]]] = {}
    for key, signature in file.signatures.items():
        for tensor in file.subgraphs[signature.subgraph].tensors:
            if tensor.quantization is None or tensor.span[1] or tensor.type not in ("int8", "uint8", "int16"):
                continue
            scales, zero_points = tensor.quantization.numbers(2, "f"), tensor.quantization.numbers(3, "q")
            if len(scales) == len(zero_points) == 1:
                limits = np.iinfo(tensor.type)
                low, high = ((level - zero_points[0]) * scales[0] for level in (limits.min, limits.max))
                found.setdefault(key, {}).setdefault(tensor.name.partition("#")[0], (low, high))
    return found


def _parsed(entry: Any) -> Record:
    def form(storage: str, scale: float, zero_point: int) -> tuple[str, float, int]:
        return np.iinfo(storage).dtype.name, float(scale), int(np.int32(zero_point))

    def spread(mean: float, deviation: float, low: float, high: float) -> tuple[float, float, float, float]:
        return float(mean), abs(float(deviation)), float(low), float(high)

    quantized = {
        key: {side: {name: form(*each) for name, each in forms.items()} for side, forms in sides.items()}
        for key, sides in entry["interface"].items()
    }
    spreads = {key: {name: spread(*each) for name, each in found.items()} for key, found in entry["spreads"].items()}
    return Record(str(entry["mode"]), float(entry["max_error"]), quantized, spreads)


def interface(module: Module) -> Interface:
    found: Interface = {}
    for key, function in module.signatures.items():
        for side, values in (("inputs", function.inputs), ("outputs", function.outputs)):
            for name, value in values.items():
                if isinstance(dtype := value.dtype, QuantizedType):
                    described = dtype.storage.name, dtype.scale[0].item(), dtype.zero_point[0].item()
                    found.setdefault(key, {}).setdefault(side, {})[name] = described
    return found


def to_levels(array: Array, storage: str, scale: Any, zero_point: Any) -> Array:
    limits = np.iinfo(storage)
    with np.errstate(all="ignore"):
        return np.asarray(np.clip(np.rint(array / scale) + zero_point, limits.min, limits.max), storage)


class RealValued:
    """An engine, with floats in place of a file's quantized inputs and outputs."""

    def __init__(self, engine: engines.Engine, quantized: Interface) -> None:
        self._engine = engine
        self._quantized = quantized

    @property
    def signatures(self) -> Collection[str] | None:
        return self._engine.signatures

    def run(self, signature: str, feed: Feed) -> dict[str, Array]:
        outputs = self._engine.run(signature, self._stored(signature, feed))
        for name, (_, scale, zero_point) in self._quantized.get(signature, {}).get("outputs", {}).items():
            if name in outputs:
                outputs[name] = np.asarray((outputs[name].astype(np.float32) - zero_point) * scale, np.float32)
        return outputs

    def trace(self, signature: str, feed: Feed) -> Mapping[str, Array]:
        return self._engine.trace(signature, self._stored(signature, feed))

    def _stored(self, signature: str, feed: Feed) -> Feed:
        forms = self._quantized.get(signature, {}).get("inputs", {})
        return {name: to_levels(array, *forms[name]) if name in forms else array for name, array in feed.items()}
