import warnings

import numpy as np
import pytest
from scipy.optimize import minimize

import gls
from tests import awkward, multimodal


def test_the_lowest_regular_minimum_is_found_in_99_percent_of_problems():
    missed = [seed for seed in range(200) if not multimodal.finds_the_lowest(seed, starts=12)]
    assert len(missed) <= 2, missed


@pytest.mark.parametrize("block", range(4))
def test_awkward_problems_end_verified_refused_or_unconverged(block):
    outcomes = [awkward.outcome(seed) for seed in range(150 * block, 150 * (block + 1))]
    assert outcomes.count("verified") > 110


def test_a_verified_minimum_has_no_slope_and_positive_curvature(sample):
    rows = sample(groups=3) | {"model": "power"}
    fit, objective = gls.fit(**rows, method="gls"), gls.Objective(**rows)
    prefactor, *exponents = fit.params.values()
    theta = [np.log(prefactor), *exponents, *np.log(list(fit.sigma_obs.values()))]
    value, gradient = objective(theta)
    assert value == pytest.approx(fit.objective, rel=1e-12)
    assert np.abs(np.linalg.solve(objective.hessian(theta), gradient)).max() < 1e-7
    assert np.linalg.eigvalsh(objective.hessian(theta)).min() > 0


def test_a_start_beyond_an_infinite_slope_does_not_strand_the_fit():
    rng = np.random.default_rng(0)
    true_x = rng.normal(size=80)
    rows = {"x": true_x + rng.normal(size=80), "y": 5 * true_x, "x_err": 1, "y_err": 0.1}
    objective = gls.Objective(**rows)
    stranded = minimize(objective, [0, -300, np.log(400)], jac=True, method="BFGS")
    assert stranded.x[1] < -300  # plain descent runs out along the plateau
    from_there = gls.fit(**rows, start={"x": -300}, max_iter=25, method="gls")
    assert from_there.params == pytest.approx(gls.fit(**rows, method="gls").params, rel=1e-7)
    assert from_there.objective < stranded.fun


def test_a_large_fit_refined_from_samples_is_the_minimum_of_all_the_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80_000, 4))
    y = x @ [1, -0.5, 0.3, 2] + 0.5 * rng.standard_t(2, 80_000)
    rows = {"x": x, "y": y, "x_err": 0.2, "y_err": 0.1, "groups": np.arange(80_000) % 5}
    fit, objective = gls.fit(**rows, method="gls"), gls.Objective(**rows)
    theta = [*fit.params.values(), *np.log(list(fit.sigma_obs.values()))]
    assert np.abs(np.linalg.solve(objective.hessian(theta), objective(theta)[1])).max() < 1e-7


def test_a_predictor_that_varies_in_rows_the_sample_misses_is_still_fitted():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=20_000), np.isin(np.arange(20_000), [7, 12_345])])
    y = x @ [2, 5] + 0.01 * rng.normal(size=20_000)
    for method in ("gls", "gls-robust", "ols"):
        assert gls.fit(x, y, y_err=0.01, method=method).params["x2"] == pytest.approx(5, abs=0.05)


def test_a_prefactor_past_the_range_of_floats_is_refused():
    x = 1e20 * np.linspace(1, 2, 10)
    rows = {"x": x, "y": (x / 1e20) ** 20, "y_err": "1%", "model": "loglinear"}
    with pytest.raises(gls.InputError, match="prefactor is about 1e-400"):
        gls.fit(**rows, method="gls")
    with warnings.catch_warnings(action="ignore"):
        assert "prefactor" in gls.fit_many(**rows, by=np.zeros(10, int), method="gls").failures[0]
