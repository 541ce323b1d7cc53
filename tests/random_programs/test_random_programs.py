"""A quick slice of the random programs; check.py runs any number."""

import functools

import pytest

from tests.random_programs.compare import check
from tests.random_programs.generator import random_program
from tests.runtimes import TARGETS

program_of = functools.lru_cache(maxsize=1)(random_program)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(100))
def test_matches_tensorflow(seed, target, tmp_path):
    check(program_of(seed), target, tmp_path)
