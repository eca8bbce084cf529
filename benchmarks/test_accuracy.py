"""The studies' designs and their own likelihood, on which every comparison rests."""

import itertools
from collections import Counter

import numpy as np
from numpy.testing import assert_allclose

from benchmarks.accuracy.devices.designs import REPORTED, TUNING
from benchmarks.accuracy.honesty import problems
from benchmarks.accuracy.slopes import rivals
from benchmarks.accuracy.slopes.cells import CELLS, TUNING_CELLS, Cell


def test_any_two_factors_are_balanced():
    crossed = [cell for cell in CELLS if cell.n != 400]
    factors = [
        "n",
        "predictors",
        "outliers_in",
        "x_err",
        "scatter",
        "unequal",
        "heavy_tails",
        "skewed",
    ]
    for one, other in itertools.combinations(factors, 2):
        pairs = Counter((getattr(cell, one), getattr(cell, other)) for cell in crossed)
        levels = [len(set(level)) for level in zip(*pairs, strict=True)]
        assert set(pairs.values()) == {len(crossed) / np.prod(levels)}


def test_likelihood_with_equal_errors_is_the_moment_estimate():
    sample = Cell(1000, 4, "", 0, 0.2, 0.3).draw(0)[0]
    moments = np.cov(sample.x.T, sample.y, bias=True)
    expected = np.linalg.solve(moments[:-1, :-1] - 0.2**2 * np.eye(4), moments[:-1, -1])
    assert_allclose(rivals.likelihood(sample), expected, atol=1e-4)


def test_oracle_recovers_the_slopes():
    cell = Cell(100_000, 2, "x", 20, 0.2, 0.3, unequal=True)
    sample, outliers, _ = cell.draw(0)
    assert outliers.sum() == 20_000
    assert_allclose(rivals.oracle(sample, outliers, cell.scatter), cell.slopes, atol=0.015)


def test_no_design_is_both_tuned_on_and_reported():
    assert not set(REPORTED) & set(TUNING)
    assert not set(CELLS) & set(TUNING_CELLS)


def test_a_problem_is_rebuilt_from_its_seed():
    for seed in range(50):
        one, other = problems.draw(seed), problems.draw(seed)
        assert one.truth == other.truth
        assert np.array_equal(one.arguments["y"], other.arguments["y"])


def test_percentages_are_the_noise_that_is_drawn():
    wanted = {"model": "loglinear", "errors": "percent", "devices": 1, "outliers": "none"}.items()
    chosen = (s for s in itertools.count() if wanted <= problems.factors(s)._asdict().items())
    exact = (s for s in chosen if (f := problems.factors(s)).rows > 1000 and not f.x_error)
    for seed in itertools.islice(exact, 5):
        f, arguments, truth, *_ = problems.draw(seed)
        prefactor, *exponents = truth.values()
        law = np.log(prefactor) + np.log(arguments["x"]).reshape(f.rows, -1) @ exponents
        expected = np.hypot(f.y_error, min(f.scatter * f.y_error, problems.MOST_RELATIVE))
        assert_allclose(np.std(np.log(arguments["y"]) - law), expected, rtol=0.1)
