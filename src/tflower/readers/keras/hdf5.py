"""The datasets and attributes of an HDF5 file. Nothing that points outside the file is followed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tflower.errors import InvalidModel
from tflower.ir import ArrayTensor, FileTensor, Tensor, dtypes
from tflower.ir.attributes import as_bytes

_FREE_BYTES = 1 << 26
_MOST_EXPANSION = 20


def check_expansion(what: str, stored: int, expanded: int) -> None:
    if expanded > max(_FREE_BYTES, stored * _MOST_EXPANSION):
        raise InvalidModel(
            f"{what} would expand from {stored:,} to {expanded:,} bytes; "
            f"past {_FREE_BYTES >> 20} MiB the limit is {_MOST_EXPANSION} times"
        )


class Hdf5:
    """`source` is a path or an open file. If its bytes lie in `path`, from `start` on, datasets are read lazily."""

    def __init__(self, source: Any, path: str, start: int | None, size: int) -> None:
        import h5py  # slow to import, and registering a layer does not need it

        self._h5py = h5py
        self._path, self._start, self._size = path, start, size
        self._expanded = 0
        self.names: dict[str, None] = {}  # of all groups and datasets
        with self._reading():
            self._file = h5py.File(source, "r", locking=False)
            has_stray_link = self._file.id.links.visit(self._note, info=True)
        if has_stray_link:
            self.close()
            raise InvalidModel(f"{path} has an HDF5 link to another place, which Keras does not write")

    def _note(self, name: bytes, link: Any) -> bool | None:
        """True, which ends the visit, at a soft or external link."""
        self.names[name.decode(errors="surrogateescape")] = None
        return None if link.type == self._h5py.h5l.TYPE_HARD else True

    def close(self) -> None:
        self._file.close()

    def texts(self, owner: str, attribute: str) -> list[str]:
        """The strings in an attribute of a group; none if it is absent."""
        h5a, where = self._h5py.h5a, as_bytes(owner or ".")
        with self._reading():
            if not h5a.exists(self._file.id, attribute.encode(), obj_name=where):
                return []
            stored = h5a.open(self._file.id, attribute.encode(), obj_name=where)
            values = np.zeros(stored.shape or (), stored.dtype)
            if values.dtype.kind not in "SO":  # an empty list is written as floats
                return []
            stored.read(values)
            return [bytes(value).decode(errors="surrogateescape") for value in values.ravel().tolist()]

    def tensor(self, name: str) -> Tensor:
        if name not in self.names:
            raise InvalidModel(f"{self._path} lacks the weight {name!r}")
        with self._reading():
            dataset = self._h5py.h5d.open(self._file.id, as_bytes(name))
            layout = dataset.get_create_plist()  # first, as even asking for a shape may open the other files
            if layout.get_external_count() or layout.get_layout() == self._h5py.h5d.VIRTUAL:
                raise InvalidModel(f"the weight {name!r} of {self._path} is stored in another file, which is not read")
            stored, shape, offset = dataset.dtype, dataset.shape, dataset.get_offset()
            opaque = stored.kind == "V" and stored.itemsize == 2  # how Keras 3 writes bfloat16
            if shape is None or (stored.kind not in "fiub" and not opaque):
                raise InvalidModel(f"the weight {name!r} of {self._path} does not hold numbers")
            dtype = dtypes.bfloat16 if opaque else dtypes.from_numpy(stored.newbyteorder("="))
            if offset is None or self._start is None or stored.byteorder == ">":
                return ArrayTensor(self._elements(dataset).astype(stored.newbyteorder("=")).view(dtype.numpy))
        tensor = FileTensor(dtype, shape, self._path, self._start + offset, name)
        if offset + tensor.nbytes > self._size:
            raise InvalidModel(f"{self._path} is truncated: it ends inside tensor {name!r}")
        return tensor

    def _elements(self, dataset: Any) -> Any:
        whole = self._h5py.Dataset(dataset)
        self._expanded += whole.nbytes
        check_expansion(f"the weights of {self._path}", self._size, self._expanded)
        return np.asarray(whole[()])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError) as error:  # h5py's choices
            raise InvalidModel(f"{self._path} is not a readable HDF5 file: {error}") from error
