import io
from typing import NamedTuple

import pytest

from tests.opt import simulation
from tflower.cli.opt import main
from tflower.ir import lookup
from tflower.ir.definition import Callback


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def opt(monkeypatch, capsys):
    """Run tflower-opt on text."""

    def run(text, *flags):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return Outcome(main(flags), *capsys.readouterr())

    return run


@pytest.fixture
def devices(monkeypatch):
    """The evaluator runs the ops of devices and TPUs too."""
    for name, evaluate in simulation.EVALUATORS.items():
        monkeypatch.setattr(lookup(name), "evaluate", Callback(evaluate))
