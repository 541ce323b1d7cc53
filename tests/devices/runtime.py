"""A real runtime, in this environment or another, behind `runner`."""

import json
import subprocess

import numpy as np


def release(text):
    return tuple(int(part) for part in text.split(".")[:3])


class Runtime:
    """In a process of its own, which says first which package and release it has."""

    def __init__(self, python, kind="lite"):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        self._process = subprocess.Popen([python, "-m", "tests.devices.runner", kind], **pipes)
        self.package, version = self._process.stdout.readline().split()
        self.release = release(version)

    def run(self, folder, *calls, xnnpack=True):
        """Returns the outputs of all the calls, or raises RuntimeError."""
        np.savez(folder / "inputs.npz", *[x.astype("S") if x.dtype == object else x for call in calls for x in call])
        print(json.dumps([str(folder), len(calls), xnnpack]), file=self._process.stdin, flush=True)
        if answer := self._process.stdout.readline().strip():
            raise RuntimeError(answer)
        with np.load(folder / "outputs.npz") as outputs:
            return list(outputs.values())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()
