"""A small model that mutants are made from."""

from typing import NamedTuple


class Seed(NamedTuple):
    files: dict[str, bytes]  # by relative path; the first is the one to load
    ops: int = 0  # once converted, as a measure of the time that one mutant takes

    @property
    def entry(self):
        return next(iter(self.files))

    def write(self, folder):
        """Returns the path to load."""
        for name, data in self.files.items():
            if "/" in name:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        return folder / self.entry
