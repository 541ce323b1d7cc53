"""What the layers of one model share while it is read: masks, state, and what the user must be told."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import MutableMapping, Sequence
from typing import TYPE_CHECKING, Any

from tflower.dialects import tf
from tflower.ir import DType, Module, PartialShape, Tensor, Value, const, dtypes
from tflower.ir.module import NOTES, UNTRAINABLE
from tflower.readers.keras.files import SavedKeras

if TYPE_CHECKING:
    from tflower.readers.keras.graph import Graph
    from tflower.readers.keras.layer import Layer

LATEST = (3, 16)  # the newest Keras whose rules are known here
_LAYERS_SHOWN = 3


class Masks:
    """Keras keeps a mask on the tensor object, which a layer that does nothing hands on as it is."""

    def __init__(self) -> None:
        self._masks: MutableMapping[Value, Value | None] = {}
        self._objects: MutableMapping[Value, Value] = {}  # for a value that a layer handed on, the one it started as

    def of(self, x: Value) -> Value | None:
        return self._masks.get(self._objects.get(x, x))

    def copy(self) -> Masks:
        """For a trial run, whose changes must not last."""
        copy = Masks()
        copy._masks, copy._objects = ChainMap({}, self._masks), ChainMap({}, self._objects)
        return copy

    def put(self, x: Value, mask: Value | None) -> None:
        """Change the mask of `x` itself, for every layer that runs later."""
        self._masks[self._objects.get(x, x)] = mask

    def attached(self, x: Value, mask: Value) -> Value:
        self.put(copy := tf.Identity(x), mask)
        return copy

    def handed_on(self, x: Value) -> Value:
        """A value of its own, so that it can have a name, which to Keras is still `x`."""
        copy = tf.Identity(x)
        self._objects[copy] = self._objects.get(x, x)
        return copy


class Reading:
    def __init__(self, saved: SavedKeras) -> None:
        self.saved = saved
        self.masks = Masks()
        self.shared: dict[int, Layer] = {}
        self.graphs: dict[Layer, Graph] = {}  # of nested models, which may be called many times
        self.results: dict[str, list[Value]] = {}  # of each layer's first call, by path
        self.untrainable: dict[str, None] = {}  # the names of such weights, in order
        self.calls = 0
        self.surveying = False
        self.training = False  # inside a call that the model makes with training=True
        self._paths: Counter[str] = Counter()
        self._states: dict[str, Tensor] = {}  # the first values of variables
        self._tables: dict[str, tuple[Sequence[Any], DType, int]] = {}
        self._changes: list[tuple[str, str, Value | None]] = []

    def distinct_path(self, path: str) -> str:
        """The layers of a pipeline, or the cells of a stack, may have the same name."""
        self._paths[path] += 1
        return path if self._paths[path] == 1 else f"{path}#{self._paths[path]}"

    def variable(self, name: str, first: Tensor) -> Value:
        """The handle of a variable that starts as `first` and keeps its value from one run to the next."""
        self._states[name] = first
        return tf.VarHandleOp(dtype=first.dtype, shape=PartialShape(first.shape), shared_name=name)

    def table(self, name: str, keys: Sequence[Any], dtype: DType, start: int) -> Value:
        """The handle of a table that numbers `keys` from `start` on."""
        self._tables[name] = keys, dtype, start
        return tf.HashTableV2(key_dtype=dtype, value_dtype=dtypes.int64, shared_name=name)

    def note_change(self, path: str, topic: str, if_used: Value | None = None) -> None:
        """Remember that later releases than the file's would compute a layer otherwise."""
        self._changes.append((topic, path, if_used))

    def finish(self, module: Module) -> None:
        for name, first in self._states.items():
            with module.initializing():
                tf.AssignVariableOp(self.variable(name, first), const(first))
        for name, (keys, dtype, start) in self._tables.items():
            with module.initializing():
                numbers = const(range(start, start + len(keys)), dtypes.int64)
                tf.LookupTableImportV2(self.table(name, keys, dtype, start), const(keys, dtype), numbers)
        if self.untrainable:
            module.attributes[UNTRAINABLE] = tuple(self.untrainable)
        if notes := self._notes():
            module.attributes[NOTES] = notes

    def _notes(self) -> tuple[str, ...]:
        places: dict[str, dict[str, None]] = {}
        for topic, path, if_used in self._changes:
            if if_used is None or if_used.uses:
                places.setdefault(topic, {})[repr(path)] = None
        writer, latest = ("Keras {}.{}".format(*version) for version in (self.saved.version, LATEST))
        return tuple(
            f"It computes what {writer}, which wrote the file, predicts. {latest} would treat {topic} otherwise, "
            f"first at {', '.join(list(paths)[:_LAYERS_SHOWN])}."
            for topic, paths in places.items()
        )
