"""Files of `tfl` ops, and the real runtimes to hold them against."""

import numpy as np
import pytest

import tflower
from tests.ops.table import noise
from tests.programs import module_of
from tflower.api.model import Model
from tflower.formats import micro_arena
from tflower.formats.tflite_file import TfliteFile
from tflower.ir import ArrayTensor, const, dtypes
from tflower.ir.dtypes import QuantizedType


def model_of(build, *shapes, **how):
    return Model(module_of(build, *shapes, **how))


def feed_for(signature, seed=0):
    def made(type, number):
        shape = [2 if size < 0 else size for size in type.sizes]
        if isinstance(type.dtype, QuantizedType):
            limits = np.iinfo(type.dtype.numpy)
            return noise(*shape, low=limits.min, high=limits.max, dtype=type.dtype.numpy.name, seed=number)
        return noise(*shape, low=0 if type.dtype.is_integer else -2, dtype=type.dtype.name, seed=number)

    return {name: made(type, seed * 100 + at) for at, (name, type) in enumerate(signature.inputs.items())}


def quantized(array, scale, zero_point=0, storage=dtypes.int8, **how):
    dtype = QuantizedType(storage, scale, zero_point, **how)
    return const(ArrayTensor(np.asarray(array).astype(dtype.numpy), dtype))


class Micro:
    """The real TFLite Micro, in an arena of the size that we report unless another is given."""

    def __init__(self, path, arena=None):
        runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
        file = TfliteFile(str(path))
        self.arena = arena or micro_arena.measure(file).size
        self._interpreter = runtime.Interpreter.from_file(str(path), arena_size=self.arena)
        self._count = len(file.subgraphs[0].outputs)

    def run(self, feed):
        for index, array in enumerate(feed.values()):
            self._interpreter.set_input(np.array(array, order="C"), index)
        self._interpreter.invoke()
        return [self._interpreter.get_output(index) for index in range(self._count)]


def expected(model, feed):
    return list(tflower.run(model, feed).values())
