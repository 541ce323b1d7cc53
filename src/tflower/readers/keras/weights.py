"""Which tensor of the file is which weight of which layer. Neither format says so outright: both go by order."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import count, takewhile
from typing import TYPE_CHECKING, NamedTuple

from tflower.errors import InvalidModel
from tflower.ir import Dim, Tensor
from tflower.readers.keras.hdf5 import Hdf5

if TYPE_CHECKING:
    from tflower.readers.keras.layer import Layer

# Weights that have one shape, so that only their names show a mix-up.
_TELLING_NAMES = frozenset(["bias", "gamma", "beta", "moving_mean", "moving_variance"])
_CLASS_NAMES = {"GroupQueryAttention": "GroupedQueryAttention"}  # where Keras exports a class by another name


class Request(NamedTuple):
    """A weight that a layer's body asks for."""

    name: str
    shape: Sequence[Dim] | None
    trainable: bool
    within: str

    def fits(self, tensor: Tensor) -> bool:
        if self.shape is None:
            return True
        pairs = zip(self.shape, tensor.shape, strict=False)
        return len(self.shape) == len(tensor.shape) and all(a == b for a, b in pairs if isinstance(a, int))


class Weights:
    def placer(self, container: str) -> Callable[[str, bool], str]:
        """A function for the place of each layer of a list in turn, from its class and whether it is a repeat."""
        return lambda kind, is_repeat: ""

    def needs_survey(self, layer: Layer) -> bool:
        """Whether all the requests of `layer` and its sublayers must go to `distribute` before any is answered."""
        return False

    def distribute(self, layer: Layer) -> None:
        raise NotImplementedError

    def stored(self, layer: Layer, within: str) -> Sequence[Tensor]:
        raise NotImplementedError

    def position(self, layer: Layer, within: str) -> int:
        """How many of `stored` the layer has asked for."""
        raise NotImplementedError

    def named(self, layer: Layer, name: str) -> Tensor | None:
        """A weight that is saved by its name, not by its number."""
        return None

    def asset(self, layer: Layer, name: str) -> bytes | None:
        return None


class ArchiveWeights(Weights):
    """In a .keras file, weight N is at `PLACE/vars/N`. A place is a path of Python attributes and class names."""

    def __init__(self, file: Hdf5, generation: int, member: Callable[[str], bytes | None]) -> None:
        self._file, self._generation, self._member = file, generation, member
        # Some versions wrote Windows's separator, or reached the same object through a private attribute.
        self._names = {
            ("/" + name.replace("\\", "/")).replace("/_", "/").replace("layer_checkpoint_dependencies", "layers"): name
            for name in file.names
        }
        # Keras 2.12 and 2.13 numbered a layer that has weights twice.
        self._counts_twice = any(name.startswith("_layer_checkpoint_dependencies") for name in file.names)
        self._found: dict[str, list[Tensor]] = {}

    def placer(self, container: str) -> Callable[[str, bool], str]:
        numbers: Counter[str] = Counter()

        def place_of(kind: str, is_repeat: bool) -> str:
            if is_repeat and self._generation == 2:
                return ""
            numbers[kind] += 1
            place = _numbered(f"{container}/{_snake_case(_CLASS_NAMES.get(kind, kind))}", numbers[kind] - 1)
            if self._counts_twice and f"{place}/vars" not in self._names and numbers[kind] % 2 == 0:
                return place_of(kind, is_repeat)
            return place

        return place_of

    def stored(self, layer: Layer, within: str) -> Sequence[Tensor]:
        group = f"{layer.place}/{within}/vars".replace("//", "/").replace("/_", "/")
        if group not in self._found:
            tensors = self._found[group] = []
            while name := self._names.get(f"{group}/{len(tensors)}"):
                tensors.append(self._file.tensor(name))
        return self._found[group]

    def position(self, layer: Layer, within: str) -> int:
        return sum(request.within == within for request in layer.requests)

    def named(self, layer: Layer, name: str) -> Tensor | None:
        found = self._names.get(f"{layer.place}/vars/{name}")
        return None if found is None else self._file.tensor(found)

    def asset(self, layer: Layer, name: str) -> bytes | None:
        return self._member(f"assets{layer.place}/{name}")


class LegacyWeights(Weights):
    """In an .h5 file each layer of the outermost model has one list, which holds its sublayers' weights too."""

    def __init__(self, file: Hdf5) -> None:
        self._file = file
        self._found: dict[Layer, list[Tensor]] = {}
        self._distributed: set[Layer] = set()

    def needs_survey(self, layer: Layer) -> bool:
        return layer.depth == 1 and bool(layer.sublayers) and layer not in self._distributed

    def distribute(self, layer: Layer) -> None:
        entries = self._entries(layer)
        every = list(dict.fromkeys(_slots(layer)))
        trainable, frozen = _by_trainability(layer)
        # Some versions listed the weights layer by layer.
        for slots in (list(dict.fromkeys(trainable + frozen)), every):
            requests = [owner.requests[index] for owner, index in slots]
            if len(entries) == len(slots) and all(map(_agree, requests, entries)):
                tensors = {slot: tensor for slot, (_, tensor) in zip(slots, entries, strict=True)}
                for owner in layer.family():
                    self._found[owner] = [tensors[owner, index] for index in range(len(owner.requests))]
                self._distributed.add(layer)
                return
        raise InvalidModel(f"the file has {len(entries)} weights for it, which are not the {len(every)} that it needs")

    def stored(self, layer: Layer, within: str) -> Sequence[Tensor]:
        if layer not in self._found:
            self._found[layer] = [tensor for _, tensor in self._entries(layer)]
        return self._found[layer]

    def position(self, layer: Layer, within: str) -> int:
        return len(layer.requests)

    def _entries(self, layer: Layer) -> list[tuple[str, Tensor]]:
        group = f"model_weights/{layer.name}"
        if group not in self._file.names:
            return []
        chunks = (self._file.texts(group, f"weight_names{n}") for n in count())  # how a long list is written
        names = self._file.texts(group, "weight_names") or [name for chunk in takewhile(bool, chunks) for name in chunk]
        return [(name, self._file.tensor(f"{group}/{name}")) for name in names]


Slot = tuple["Layer", int]


def _slots(layer: Layer) -> Iterator[Slot]:
    return ((owner, index) for owner in layer.family() for index in range(len(owner.requests)))


def _by_trainability(layer: Layer) -> tuple[list[Slot], list[Slot]]:
    """Keras's `trainable_weights` and `non_trainable_weights`."""
    if not layer.trainable and layer.generation == 3:
        return [], list(_slots(layer))
    trainable = [(layer, index) for index, request in enumerate(layer.requests) if request.trainable]
    frozen = [(layer, index) for index, request in enumerate(layer.requests) if not request.trainable]
    for sublayer in layer.sublayers:
        more_trainable, more_frozen = _by_trainability(sublayer)
        trainable += more_trainable
        frozen += more_frozen
    return (trainable, frozen) if layer.trainable else ([], trainable + frozen)


def _agree(request: Request, entry: tuple[str, Tensor]) -> bool:
    name = entry[0].rpartition("/")[2].rstrip("0123456789:_")
    return request.fits(entry[1]) and (name == request.name or not {name, request.name} <= _TELLING_NAMES)


def _numbered(stem: str, number: int) -> str:
    return f"{stem}_{number}" if number else stem


def _snake_case(name: str) -> str:
    """As in Keras only letters and digits count, so a class's name cannot lead an asset's path out of the model."""
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", re.sub(r"\W", "", name)).lower()
