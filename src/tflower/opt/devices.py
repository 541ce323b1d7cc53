"""The names of TensorFlow's devices, such as /job:worker/replica:0/task:1/device:GPU:0."""

from __future__ import annotations

import re
from typing import NamedTuple

from tflower.errors import InvalidModel

_HOST_PART = re.compile(r"(job):([\w*-]+)|(replica|task):(\d{1,9}|\*)")
_DEVICE_PART = re.compile(r"(?:device:([\w*]+)|(?i:(cpu|gpu|tpu))(?=:))(?::(\d{1,9}|\*))?")


class Device(NamedTuple):
    """A part that the name leaves open is None."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    kind: str | None = None
    number: int | None = None

    @property
    def host(self) -> Device:
        """The first CPU of its task."""
        return self._replace(kind="CPU", number=0)

    def __str__(self) -> str:
        """With a kind and a number: by default, the first CPU."""
        parts = {"job": self.job, "replica": self.replica, "task": self.task}
        task = "".join(f"/{key}:{value}" for key, value in parts.items() if value is not None)
        return f"{task}/device:{self.kind or 'CPU'}:{self.number or 0}"


def parse_device(name: str) -> Device:
    """Older names lack `device:`, and may have the kind in lower case."""
    parts: dict[str, str] = {}
    for part in filter(None, name.split("/")):
        if match := _HOST_PART.fullmatch(part):
            parts[match[1] or match[3]] = match[2] or match[4]
        elif match := _DEVICE_PART.fullmatch(part):
            parts |= {"kind": match[1] or match[2].upper(), "number": match[3] or "*"}
        else:
            raise InvalidModel(f"{name!r} is no name of a device")
    given = {key: value for key, value in parts.items() if value != "*"}
    replica, task, number = (int(given[key]) if key in given else None for key in ("replica", "task", "number"))
    return Device(given.get("job"), replica, task, given.get("kind"), number)
