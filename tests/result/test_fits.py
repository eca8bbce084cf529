import pickle

import numpy as np
import pytest

import gls

METHODS = ["gls", "gls-robust", "ols", "mle", "tls", "bisquare", "bayes", "kld"]
SIZES = [20, 33, 64, 130, 900]
BY = np.random.default_rng(0).permutation(np.repeat(list("edcba"), SIZES))


def power_law(x, prefactor, x1, x2):
    return prefactor * x[0] ** x1 * x[1] ** x2


def assert_each_is_its_own_fit(rows, **options):
    fits = gls.fit_many(**rows, by=BY, **options)
    assert fits.labels.tolist() == list(fits) == list("abcde")
    for k, label in enumerate(fits):
        own = gls.fit(**{name: column[label == BY] for name, column in rows.items()}, **options)
        assert {name: v[k] for name, v in fits.params.items()} == pytest.approx(
            own.params, rel=1e-6
        )
        assert {name: v[k] for name, v in fits.stderr.items()} == pytest.approx(
            own.stderr, rel=1e-4
        )
        assert (fits.objective[k], fits.n[k]) == pytest.approx((own.objective, own.n), rel=1e-6)
        assert fits[label].sigma_obs == pytest.approx(own.sigma_obs, rel=1e-5)
        assert fits[label].residuals == pytest.approx(own.residuals, abs=1e-5)
        point = {"x": [4, 2], "kind": "prediction"}
        assert fits[label].interval(**point) == pytest.approx(own.interval(**point), rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["loglinear", "power", power_law])
def test_subsets_of_unequal_size(sample, method, model):
    scale = "linear" if callable(model) else None
    assert_each_is_its_own_fit(sample(len(BY)), method=method, model=model, scale=scale)


@pytest.mark.parametrize("method", METHODS)
def test_with_groups_clusters_and_weights(sample, method):
    rows = sample(len(BY), groups=3)
    rows["groups"][BY == "e"] = 2
    rows |= {"clusters": np.arange(len(BY)) % 11, "weights": np.linspace(1, 2, len(BY))}
    del rows["y_err"]
    y_err = gls.by_group({0: "6%", 1: "7%", 2: "8%"})
    assert_each_is_its_own_fit(rows, method=method, model="loglinear", y_err=y_err)


@pytest.mark.parametrize(
    "options",
    [
        {"fixed": {"intercept": 0}},
        {"bounds": {"x1": (0, 2.5)}},
        {"constraints": gls.Constraint({"x1": 1, "x2": 2})},
        {"corr": {("x1", "y"): 0.5}, "family": "laplace"},
        {"start": {"x1": 1}},
    ],
    ids=str,
)
def test_with_other_options(sample, options):
    assert_each_is_its_own_fit(sample(len(BY)), **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["loglinear", power_law])
def test_subsets_that_cannot_be_fitted_do_not_sink_the_rest(sample, method, model):
    rows, by = sample(92), np.repeat(["constant", "empty", "good", "short"], [30, 30, 30, 2])
    rows["x"][:30, 1], rows["y"][30:60] = 2, np.nan
    with pytest.warns(gls.ConvergenceWarning, match="3 of 4 subsets"):
        fits = gls.fit_many(**rows, by=by, missing="drop", method=method, model=model)
    assert fits.converged.tolist() == [False, False, True, False]
    assert "0 rows" in fits.failures["empty"]
    assert "2 rows" in fits.failures["short"]
    good = gls.fit(**{name: own[60:90] for name, own in rows.items()}, method=method, model=model)
    assert fits.stderr["x1"][2] == pytest.approx(good.stderr["x1"], rel=1e-4)
    assert np.isnan(fits.params["x1"][[1, 3]]).all()
    with pytest.raises(gls.InputError, match="'short' could not be fitted"):
        fits["short"]


def test_many_small_fits_are_the_same_for_any_workers(sample):
    rows = sample(100_000, 1) | {"by": np.arange(100_000) // 10, "model": "loglinear"}
    one, three = (gls.fit_many(**rows, workers=workers) for workers in (1, 3))
    np.testing.assert_equal(pickle.loads(pickle.dumps(three)).params, one.params)
    last = {name: rows[name][-10:] for name in ("x", "y", "x_err", "y_err")}
    assert one[9999].params == pytest.approx(gls.fit(**last, model="loglinear").params)


@pytest.mark.parametrize(
    "options", [{"by": None}, {"by": [1, 2]}, {"by": [0] * 60, "metod": "ols"}]
)
def test_bad_options_are_refused(sample, options):
    with pytest.raises(gls.InputError):
        gls.fit_many(**sample(), **options)
