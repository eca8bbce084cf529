"""The bookkeeping of rows, against NumPy."""

import numpy as np
import pytest

from gls._kernels import rows
from gls.estimators.choice import read_problem
from gls.threads import SERIAL


@pytest.mark.parametrize("distinct", [1, 255, 257, 20_000])  # the hash table grows past 256
@pytest.mark.parametrize("width", [1, 3])
def test_codes_count_up_by_first_appearance(distinct, width):
    rng = np.random.default_rng(0)
    labels = rng.integers(distinct, size=30_000)
    words = np.zeros((len(labels), width), np.uint64)
    words[:, -1] = labels << 40
    firsts = np.sort(np.unique(labels, return_index=True)[1])
    for codes, found in (rows.code_words(words), rows.code_objects(labels.astype(str).astype("O"))):
        assert np.array_equal(found, firsts)
        assert np.array_equal(labels[found][codes], labels)


def test_slots_are_a_stable_sort_into_whole_strips():
    codes = np.random.default_rng(0).choice([0, 1, 3, 4], 200, p=[0.02, 0.5, 0.4, 0.08])
    starts, sizes, slots = rows.assign_slots(codes, 5)
    assert np.array_equal(sizes, np.bincount(codes))
    assert np.array_equal(np.diff(starts), -(-sizes // 8) * 8)
    for code in range(5):
        assert np.array_equal(slots[codes == code], starts[code] + np.arange(sizes[code]))


@pytest.mark.parametrize("quota", [1, 77, 999, 1000])
def test_thinning_draws_one_row_from_each_run(quota):
    x, groups = np.arange(1000.0), np.repeat([0, 1, 2], [3, 300, 697])
    table = read_problem(x, 2 * x, SERIAL, y_err=1, groups=groups).table
    thinned = table.thinned(np.array([quota]))
    kept = thinned.columns[:2, np.flatnonzero(thinned.weights())]
    drawn, y = np.round(kept.T * table.scales[0] + table.centres[0]).astype(int).T
    edges = np.arange(quota + 1) * 1000 // quota
    assert ((edges[:-1] <= drawn) & (drawn < edges[1:])).all()
    assert np.array_equal(y, 2 * drawn)
    assert np.array_equal(thinned.sizes, np.bincount(groups[drawn], minlength=3))


def test_bootstrap_weights_count_the_draws_within_each_stratum():
    rng = np.random.default_rng(0)
    strata, units, weights = np.array([0, 1, 6, 20]), rng.integers(20, size=50), rng.random(50)
    randoms = rng.integers(1 << 32, size=(9, 20), dtype=np.uint32)
    randoms[0], randoms[1] = 0, (1 << 32) - 1
    sizes = np.diff(strata)
    drawn = strata[:-1].repeat(sizes) + (randoms * sizes.repeat(sizes) >> 32)
    expected = [weights * np.bincount(own, minlength=20)[units] for own in drawn]
    assert np.array_equal(rows.draw_weights(randoms, strata, units, weights), expected)
