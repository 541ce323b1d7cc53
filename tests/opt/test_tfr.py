"""Ops that text defines compute what their definitions say, and what depends on unknown values stays."""

from pathlib import Path

import numpy as np
import pytest

from tests.opt.texts import evaluated, noise, rewritten
from tflower.opt.tfr import evaluation

FOLDER = Path(__file__).parent / "passes"


@pytest.fixture
def applied(monkeypatch):
    """The names of the ops that a rule has replaced, and of those that one has left."""
    replaced, left = set(), set()

    def recording(rule):
        def apply(op):
            replacement = rule(op)
            (left if replacement is None else replaced).add(op.definition.name)
            return replacement

        return apply

    monkeypatch.setattr(evaluation, "RULES", {name: recording(rule) for name, rule in evaluation.RULES.items()})
    return replaced, left


def raised(opt, name):
    text = (FOLDER / name).read_text().partition("// CHECK-LABEL: func private")[0]
    text = rewritten(opt, text, "-tfr-decompose", "-tfr-raise-to-tf=drop-definitions")
    assert "tfr" not in text
    return text


def test_definitions_compute_what_they_say(opt, applied):
    x, y = noise(3), noise(3, seed=1)
    np.testing.assert_allclose(evaluated(raised(opt, "tfr.mlir"), x, y), [-x * y * x, y], rtol=1e-6)

    levels = np.int8([-100, -3, 10, 120])
    requantized, zero_point, numbers = evaluated(raised(opt, "tfr_numbers.mlir"), levels, np.int8([0]))
    real = np.clip(levels * 0.25 * 0.5, 0, 6)  # the product of the scales, and RELU6
    assert requantized.tolist() == (np.rint(real / 0.0625) + 2).tolist() and zero_point == 7
    assert (numbers.dtype, numbers.tolist()) == (np.int8, [12 + 5, 12 - 5, 12 * 5, 12 & 5, 12 | 5, 12])
    assert applied[0] == set(evaluation.RULES)


def test_no_rule_guesses_at_an_unknown_value(opt, applied):
    rewritten(opt, (FOLDER / "tfr_unknown.mlir").read_text(), "-canonicalize")
    replaced, left = applied
    assert left | replaced == set(evaluation.RULES) and replaced == {"tfr.quant_raw_data"}  # which needs no value
