"""A quick slice of the damaged texts; damage.py runs any number."""

import pytest

from tests.opt import damage

TEXTS_IN_A_BATCH = 50


@pytest.mark.parametrize("batch", range(6))
def test_damaged_text_ends_in_a_module_or_in_diagnostics(batch):
    seeds = range(batch * TEXTS_IN_A_BATCH, (batch + 1) * TEXTS_IN_A_BATCH)
    reached_the_passes = [damage.run(*damage.trial(seed)) for seed in seeds]
    assert any(reached_the_passes) and not all(reached_the_passes)
