"""Running a .tflite file on LiteRT's interpreter."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tflower.engines import Feed
from tflower.errors import TflowerError
from tflower.formats.tflite_file import Signature, Subgraph, TfliteFile
from tflower.ir import Array
from tflower.options import Sizes

_stderr_lock = threading.Lock()
_HANDLES = ("resource", "variant")
_SIZE_CHECK = "POW does not support negative value"  # the only integer POW in tflower's files checks sizes
_TOO_SMALL = f"a tensor is smaller than the window of a layer, or else an exponent is negative ({_SIZE_CHECK})"


def open_file(path: str, threads: int = 1) -> LiteRtEngine:
    return LiteRtEngine(path, threads)


class LiteRtEngine:
    """`fast_kernels=False` leaves out XNNPACK."""

    def __init__(self, path: str, threads: int = 1, fast_kernels: bool = True) -> None:
        self._path = path
        self.signatures = TfliteFile(path).signatures  # the interpreter sorts their names
        self._runtime = _Runtime(path, num_threads=threads, fast_kernels=fast_kernels)
        self._tracer: _Runtime | None = None

    def input_sizes(self, signature: str) -> dict[str, Sizes | None]:
        found = self.signatures[signature]
        return {name: self._tensors[found.subgraph][index] or None for name, index in found.inputs.items()}

    def run(self, signature: str, feed: Feed) -> dict[str, Array]:
        found = self.signatures[signature]
        self._runtime.invoke(found, feed)
        return {name: self._runtime.read(index, found.subgraph) for name, index in found.outputs.items()}

    def trace(self, signature: str, feed: Feed) -> Mapping[str, Array]:
        """This runs on an interpreter of its own, without XNNPACK, so it has its own state too."""
        if self._tracer is None:
            self._tracer = _Runtime(self._path, fast_kernels=False, experimental_preserve_all_tensors=True)
        found = self.signatures[signature]
        self._tracer.invoke(found, feed)
        return self._tracer.inner_tensors(found.subgraph, self._tensors[found.subgraph])

    @cached_property
    def _tensors(self) -> list[dict[int, Sizes]]:
        return [_readable_tensors(subgraph) for subgraph in TfliteFile(self._path).subgraphs]


def _readable_tensors(subgraph: Subgraph) -> dict[int, Sizes]:
    """The sizes, by index, of the tensors that hold values after a run. The binding crashes on reading a handle."""
    written = {index for operator in subgraph.operators for index in operator.outputs}
    written |= {index for index, tensor in enumerate(subgraph.tensors) if tensor.span[1] and tensor.sparsity is None}
    written = {index for index in written if subgraph.tensors[index].type not in _HANDLES}
    return {index: subgraph.tensors[index].sizes for index in sorted({*subgraph.inputs, *written})}


class _Runtime:
    """The public classes cannot pass empty tensors or reach every subgraph, so this calls the binding under them."""

    def __init__(self, path: str, fast_kernels: bool, **options: Any) -> None:
        kernels = OpResolverType.AUTO if fast_kernels else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        with _reported(f"load {path}"), _without_logs():
            self._owner = Interpreter(**_source(path), experimental_op_resolver_type=kernels, **options)
        self._binding = self._owner._interpreter
        self._shapes: dict[int, list[tuple[int, ...]]] = {}

    def invoke(self, signature: Signature, feed: Feed) -> None:
        binding, subgraph = self._binding, signature.subgraph
        arrays = [(index, feed[name]) for name, index in signature.inputs.items()]
        shapes = [array.shape for _, array in arrays]
        with _reported("run this model"):
            if self._shapes.pop(subgraph, None) != shapes:
                for index, array in arrays:
                    binding.ResizeInputTensor(index, np.array(array.shape, np.int32), False, subgraph)
                with _without_logs():
                    binding.AllocateTensors(subgraph)
            for index, array in arrays:
                if array.size:
                    binding.SetTensor(index, _passable(array), subgraph)
            binding.Invoke(subgraph)
        self._shapes[subgraph] = shapes

    def read(self, index: int, subgraph: int) -> Array:
        with _reported("return this model's results"):
            shape = self._binding.TensorSize(index, subgraph)
            if not shape.all():
                dtype = np.dtype(self._binding.TensorType(index, subgraph))
                return np.empty(shape, object if dtype.kind == "S" else dtype)
            return np.asarray(self._binding.GetTensor(index, subgraph))

    def inner_tensors(self, subgraph: int, indices: Iterable[int]) -> dict[str, Array]:
        found = {}
        for index in indices:
            try:
                name, array = self._binding.TensorName(index, subgraph), self.read(index, subgraph)
            except (TflowerError, ValueError):
                continue  # it has no memory, or a type that NumPy lacks
            scales, zero_points, axis, *_ = self._binding.TensorQuantizationParameters(index, subgraph)
            if scales.size and scales.size == zero_points.size and array.dtype.kind in "iu":
                along = [-1 if each == axis and scales.size > 1 else 1 for each in range(array.ndim)]
                array = ((array.astype(np.int64) - zero_points.reshape(along)) * scales.reshape(along)).astype("f")
            if name:
                found[name] = array
        return found


def _source(path: str) -> dict[str, bytes]:
    """On Windows, LiteRT opens only ASCII paths, and a file that it maps cannot be renamed or removed."""
    if os.name != "nt":
        return {"model_path": os.fsencode(path)}
    with open(path, "rb") as file:
        return {"model_content": file.read()}


def _passable(array: Array) -> Array:
    """The binding takes the memory of a scalar string as its text, which in an object array is a pointer."""
    return np.ndarray((), f"S{len(array.item())}", array.item()) if array.dtype == object and not array.ndim else array


@contextmanager
def _reported(job: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        reason = _TOO_SMALL if _SIZE_CHECK in str(error) else " ".join(str(error).split())
        raise TflowerError(f"LiteRT cannot {job}: {reason}") from error


@contextmanager
def _without_logs() -> Iterator[None]:
    """LiteRT announces its delegates straight to the process's standard error."""
    with _stderr_lock, open(os.devnull, "wb") as nowhere:
        saved = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
