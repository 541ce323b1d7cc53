"""What a .tflite file holds, with every index checked. Each part is read when first asked for; weights never are."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from tflower.errors import InvalidModel, Unreadable
from tflower.formats import tflite as schema
from tflower.formats.flatbuffer_tables import Source, Table
from tflower.ir.module import DEFAULT_KEY
from tflower.ir.types import MAX_RANK

T = TypeVar("T")
_FIRST_WITH_RANKS = (2, 10)  # the release of TensorFlow
ABSENT = -1  # in place of the index of an optional input


class TensorEntry(NamedTuple):
    name: str
    type: str
    shape: tuple[int, ...]
    sizes: tuple[int, ...]  # with -1 for those that the caller may change
    span: tuple[int, int]  # where its data start in the file, and their length: 0 unless it is a constant
    is_variable: bool
    has_rank: bool
    quantization: Table | None
    sparsity: Table | None


class Operator(NamedTuple):
    code: int
    custom_code: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    intermediates: tuple[int, ...]
    options_kind: int  # as in `tfl.Builtin.options`
    options: Table | None
    custom_options: bytes


class Subgraph(NamedTuple):
    tensors: list[TensorEntry]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operators: list[Operator]


class Signature(NamedTuple):
    """Tensor indices by name, in the order of the subgraph's inputs and outputs."""

    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


def _mapped(path: str) -> bytes | mmap.mmap:
    try:
        with open(path, "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.read(1) else b""
    except OSError as error:
        raise Unreadable(path, error) from error


class TfliteFile:
    def __init__(self, path: str, content: bytes | None = None) -> None:
        self.path = path
        self.source = Source(content or _mapped(path), path, "a valid TFLite file")
        self._model = self.source.root(schema.IDENTIFIER)
        if (version := self._model.number(0, "I")) != schema.SCHEMA_VERSION:
            raise self.source.corrupt(f"its schema is version {version}, not {schema.SCHEMA_VERSION}")

    def pick(self, items: Sequence[T], index: int, what: str) -> T:
        if not 0 <= index < len(items):
            raise self.source.corrupt(f"it refers to {what} {index}, but has {len(items)}")
        return items[index]

    @cached_property
    def metadata(self) -> dict[str, bytes]:
        return {entry.text(0): self.source.read(*self._span(entry.number(1, "I"))) for entry in self._model.tables(6)}

    @cached_property
    def subgraphs(self) -> list[Subgraph]:
        codes = [(max(each.number(0, "b"), each.number(3, "i")), each.text(1)) for each in self._model.tables(1)]
        found = []
        for graph in self._model.tables(2):
            tensors = [self._tensor(table) for table in graph.tables(0)]
            inputs, outputs = (self._indices(graph, slot, tensors) for slot in (1, 2))
            operators = [self._operator(table, codes, tensors) for table in graph.tables(3)]
            found.append(Subgraph(tensors, inputs, outputs, operators))
        return found

    @cached_property
    def marks_ranks(self) -> bool:
        """Whether its writer sets `has_rank`. If not, an empty shape is all that a scalar has."""
        tensors = [tensor for graph in self.subgraphs for tensor in graph.tensors]
        if any(tensor.has_rank or tensor.shape for tensor in tensors):
            return any(tensor.has_rank for tensor in tensors)
        return self._model.text(3).startswith("Converted by tflower") or self._tensorflow_release() >= _FIRST_WITH_RANKS

    def _tensorflow_release(self) -> tuple[int, ...]:
        """Of the converter that wrote the file, if it left a record."""
        record = self.metadata.get("CONVERSION_METADATA", b"")
        try:
            environment = Source(record, self.path, "").root(record[4:8]).table(0)
            return tuple(map(int, environment.text(0).split(".")[:2])) if environment else ()
        except (InvalidModel, ValueError):  # the runtime never reads it
            return ()

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        """A file without any gets `serving_default`, with the names of its tensors."""
        graphs, found = self._model.tables(2), {}
        for entry in self._model.tables(7):
            index = entry.number(4, "I")
            graph = self.pick(graphs, index, "subgraph")
            found[entry.text(2)] = Signature(index, *[self._mapped(entry, graph, side) for side in (0, 1)])
        if found:
            return found
        main = self.pick(graphs, 0, "subgraph")
        return {DEFAULT_KEY: Signature(0, self._named(main, 1, "input"), self._named(main, 2, "output"))}

    def _mapped(self, signature: Table, graph: Table, side: int) -> dict[str, int]:
        places: dict[int, list[int]] = {}  # several outputs may be one tensor
        for place, index in enumerate(graph.numbers(side + 1)):
            places.setdefault(index, []).append(place)
        placed = []
        for entry in signature.tables(side):
            if not (free := places.get(index := entry.number(1, "I"))):
                raise self.source.corrupt("a signature names a tensor that is not an input or output of its subgraph")
            placed.append((free.pop(0) if len(free) > 1 else free[0], entry.text(0), index))
        return {name: index for _, name, index in sorted(placed, key=lambda each: each[0])}

    def _named(self, graph: Table, slot: int, prefix: str) -> dict[str, int]:
        tensors = graph.tables(0)
        found: dict[str, int] = {}
        for place, index in enumerate(graph.numbers(slot)):
            name = self.pick(tensors, index, "tensor").text(3)
            found[name if name and name not in found else f"{prefix}_{place}"] = index
        return found

    @cached_property
    def _buffers(self) -> list[Table]:
        return self._model.tables(4)

    def _span(self, index: int) -> tuple[int, int]:
        if index == 0 and not self._buffers:
            return 0, 0
        buffer = self.pick(self._buffers, index, "buffer")
        start, size = buffer.number(1, "Q"), buffer.number(2, "Q")
        if start <= 1:
            return buffer.span(0)
        self.source.check(start, size)
        return start, size

    def _tensor(self, table: Table) -> TensorEntry:
        name, code, shape = table.text(3), table.number(1, "b"), table.numbers(0)
        sizes = table.numbers(7) or shape
        if min(shape, default=0) < 0 or len(shape) != len(sizes) or len(shape) > MAX_RANK:
            raise self.source.corrupt(f"tensor {name!r} has no proper shape")
        if not 0 <= code < len(schema.TENSOR_TYPES):
            raise InvalidModel(f"{self.path}: tensor {name!r} has element type {code}, which tflower does not know")
        if table.number(10, "I"):
            raise InvalidModel(f"{self.path}: tensor {name!r} is stored in another file, which tflower does not read")
        span, flags = self._span(table.number(2, "I")), (table.number(5, "?", False), table.number(8, "?", False))
        return TensorEntry(name, schema.TENSOR_TYPES[code], shape, sizes, span, *flags, table.table(4), table.table(6))

    def _operator(self, table: Table, codes: list[tuple[int, str]], tensors: list[TensorEntry]) -> Operator:
        first, second = table.number(3, "B"), table.number(11, "B")
        start, size = table.number(9, "Q"), table.number(10, "Q")
        return Operator(
            *self.pick(codes, table.number(0, "I"), "operator code"),
            inputs=self._indices(table, 1, tensors, may_lack=True),
            outputs=self._indices(table, 2, tensors),
            intermediates=self._indices(table, 8, tensors),
            options_kind=first or -second,
            options=table.table(4 if first else 12),
            custom_options=self.source.read(start, size) if start > 1 else table.data(5),
        )

    def _indices(self, table: Table, slot: int, tensors: list[TensorEntry], may_lack: bool = False) -> tuple[int, ...]:
        indices = table.numbers(slot)
        for index in indices:
            if index != ABSENT or not may_lack:
                self.pick(tensors, index, "tensor")
        return indices
