"""The first small problems of `python -m benchmarks.accuracy honesty --tuning`.

Each limit is the count that a sound method exceeds in under 1 % of such samples.
"""

import itertools

import numpy as np
import pytest

from benchmarks.accuracy.honesty import problems, study

COUNT, MOST_ROWS = 150, 1000


@pytest.fixture(scope="module")
def outcomes():
    seeds = itertools.count(study.FIRST_TUNING_SEED)
    small = (seed for seed in seeds if problems.factors(seed).rows <= MOST_ROWS)
    return [study.trial(seed) for seed in itertools.islice(small, COUNT)]


def test_nothing_crashes(outcomes):
    assert [(o.seed, o.failure) for o in outcomes if o.is_crash] == []


def test_intervals_cover(outcomes):
    fitted = [outcome for outcome in outcomes if not outcome.failure]
    assert np.mean([outcome.covered for outcome in fitted]) > 0.91
    assert np.mean([outcome.endless for outcome in fitted]) < 0.1  # these cover at no cost


def test_few_fits_are_confidently_wrong(outcomes):
    assert len(seeds := [o.seed for o in outcomes if o.outside]) <= 2, seeds


def test_few_well_determined_laws_fail(outcomes):
    assert len(seeds := [o.seed for o in outcomes if o.is_needless_failure]) <= 3, seeds
