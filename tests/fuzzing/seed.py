"""The small models that mutants are made from, and the zip file that holds them."""

import zipfile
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


def save(seeds, path):
    with zipfile.ZipFile(path, "w") as archive:
        for format, each in seeds.items():
            for index, seed in enumerate(each):
                for name, data in seed.files.items():
                    archive.writestr(zipfile.ZipInfo(f"{format}/{index}/{seed.ops}/{name}"), data, zipfile.ZIP_DEFLATED)


def load(path):
    """The seeds of each format."""
    seeds = {}
    with zipfile.ZipFile(path) as archive:
        for entry in archive.namelist():
            format, index, ops, name = entry.split("/", 3)
            if len(seeds.setdefault(format, [])) == int(index):
                seeds[format].append(Seed({}, int(ops)))
            seeds[format][-1].files[name] = archive.read(entry)
    return seeds
