"""The compiled path against each method's plain reference: estimates and covariances."""

import importlib

import numpy as np
import pytest

import gls

METHODS = ["gls", "ols", "mle", "tls", "bisquare", "bayes", "kld"]
any_method = pytest.mark.parametrize("method", METHODS)


def assert_matches(method, rows):
    fit = gls.fit(**rows, method=method)
    expected = importlib.import_module(f"gls.reference.{method}").fit(**rows)
    solution = fit._solution("This test")
    sigmas = fit.sigma_obs
    sigmas = list(sigmas.values()) if isinstance(sigmas, dict) else [sigmas]
    assert solution.law.natural() == pytest.approx(expected.beta, rel=1e-6)
    assert sigmas == pytest.approx(np.broadcast_to(expected.sigma_obs, len(sigmas)), rel=1e-6)
    assert fit.objective == pytest.approx(expected.objective, rel=1e-6)
    assert (solution.between_groups is None) == (expected.between_groups is None)
    to_beta = solution.law.natural_map()[0]
    for found, plain in [
        (solution.covariance, expected.covariance),
        (solution.between_groups, expected.between_groups),
    ]:
        if plain is not None:
            errors = np.sqrt(np.diag(plain.matrix))
            change = (to_beta @ found.matrix @ to_beta.T - plain.matrix) / np.outer(errors, errors)
            assert np.abs(change).max() < 1e-5
            assert found.dof == plain.dof
    return expected


@any_method
@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
def test_rows_and_groups(sample, method, model):
    rows = sample(45, groups=4) | {"model": model, "corr": {("x2", "y"): -0.4}}
    rows["weights"] = np.resize([1, 2, 1, 3, 0, 1, 1], 45)
    rows["y"][7] *= 1.8
    assert_matches(method, rows)


@any_method
def test_clusters_of_every_size(sample, method):
    # Single rows of little leverage, fewer rows than parameters, and more.
    sizes = [1] * 60 + [2] * 20 + [3] * 15 + [4, 9, 30, 62]
    clusters = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes))
    assert_matches(method, sample(250, 3) | {"model": "loglinear", "clusters": clusters})


@any_method
@pytest.mark.parametrize("rows_set", [1, 2, 6])
@pytest.mark.parametrize("clustered", [False, True])
def test_a_parameter_that_one_row_or_cluster_sets(method, rows_set, clustered):
    rng, n = np.random.default_rng(1), 48
    x = np.c_[rng.uniform(1, 10, n), np.arange(n) < rows_set]
    rows = {"x": x, "y": x @ [2, 2] + rng.normal(0, 0.5, n), "x_err": {"x1": 0.1}, "y_err": 0.4}
    rows |= {
        "groups": np.arange(n) // 12,
        "clusters": np.arange(n) // rows_set if clustered else None,
    }
    assert_matches(method, rows)


@pytest.mark.parametrize("method", ["gls", "kld"])
@pytest.mark.parametrize("form", ["constant", "relative", "scaled"])
def test_every_form_of_sigma_obs(sample, method, form):
    assert_matches(method, sample(30, groups=3) | {"model": "power", "sigma_obs": form})


@pytest.mark.parametrize("family", ["laplace", gls.student_t(4)], ids=str)
def test_other_families(sample, family):
    assert_matches("gls", sample(30, groups=3) | {"model": "loglinear", "family": family})


def test_the_references_agree_with_statsmodels(sample):
    api = pytest.importorskip("statsmodels.api")
    rows = sample(40, 1)
    peer = api.OLS(rows["y"], api.add_constant(rows["x"])).fit()
    assert assert_matches("ols", rows).covariance.matrix == pytest.approx(peer.cov_params())
    single = assert_matches("ols", rows | {"clusters": np.arange(40)})
    assert single.covariance.matrix == pytest.approx(peer.cov_HC3)


def test_the_cluster_sandwich_of_least_squares_is_the_jackknife(sample):
    rows = sample(60, groups=5)
    found = assert_matches("ols", rows)
    shifts = np.transpose(list(gls.fit(**rows, method="ols").leave_one_out().params.values()))
    shifts -= found.beta
    assert found.between_groups.matrix == pytest.approx(shifts.T @ shifts)


@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
def test_likelihood_with_limits_on_y(sample, model):
    rows = sample(45, groups=4) | {"model": model, "corr": {("x2", "y"): -0.4}}
    sides = np.resize([0, 1, 0, -1, 1], 45)
    rows["y"] *= 1 + sides * np.linspace(-0.05, 0.2, 45)
    rows["weights"] = np.resize([1, 2, 1, 3, 0, 1, 1], 45)
    assert_matches("mle", rows | {"upper_limit": sides > 0, "lower_limit": sides < 0})
