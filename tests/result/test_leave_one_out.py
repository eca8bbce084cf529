import numpy as np
import pytest

import gls

METHODS = ["gls", "gls-robust", "ols", "mle", "tls", "bisquare", "bayes", "kld"]


def power_law(x, prefactor, x1, x2):
    return prefactor * x[0] ** x1 * x[1] ** x2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["linear", "loglinear", "power", power_law])
def test_each_is_a_refit_without_the_group(sample, method, model):
    groups = np.random.default_rng(0).permutation(np.repeat(list("abcd"), [1, 24, 40, 55]))
    rows = sample(120) | {"groups": groups, "weights": np.linspace(1, 2, 120)}
    found = gls.fit(**rows, method=method, model=model).leave_one_out()
    assert (found.labels, found.n.tolist()) == (list("abcd"), [1, 24, 40, 55])
    for k, label in enumerate(found.labels):
        out = groups == label
        refit = gls.fit(
            **{name: own[~out] for name, own in rows.items()}, method=method, model=model
        )
        assert {name: v[k] for name, v in found.params.items()} == pytest.approx(
            refit.params, rel=1e-5
        )
        predicted, y = refit.predict(rows["x"][out]), rows["y"][out]
        assert found.predictions[out] == pytest.approx(predicted, rel=1e-5)
        assert found.predict([4, 2])[k] == pytest.approx(refit.predict([4, 2]), rel=1e-5)
        misses = np.log(y / predicted) if model in ("loglinear", "power") else y - predicted
        bias, square = np.average([misses, misses**2], 1, rows["weights"][out])
        assert (found.bias[k], found.rmse[k]) == pytest.approx((bias, square**0.5), abs=1e-4)


@pytest.mark.parametrize("method", ["gls", "gls-robust", "ols"])
@pytest.mark.parametrize("n", [60, 3000])
def test_a_group_that_alone_determines_a_parameter_is_reported(sample, method, n):
    rows, groups = sample(n, 1), np.where(np.arange(n) < 20, 0, 1 + np.arange(n) % 2)
    x = {"a": rows["x"][:, 0], "own": groups == 0}
    fit = gls.fit(x, rows["y"], y_err=rows["y_err"], groups=groups, method=method)
    with pytest.warns(gls.ConvergenceWarning, match="without 0"):
        found = fit.leave_one_out()
    assert found.converged.tolist() == [False, True, True]
    assert np.array_equal(np.isnan(found.predictions), groups == 0)


def test_any_workers_give_the_same_refits(sample):
    fit = gls.fit(**sample(20_000, groups=6), model="loglinear")
    np.testing.assert_equal(
        fit.leave_one_out(workers=3).params, fit.leave_one_out(workers=1).params
    )


def test_it_needs_groups(sample):
    with pytest.raises(gls.InputError, match="groups="):
        gls.fit(**sample()).leave_one_out()


def test_a_refit_on_a_bound_is_flagged():
    x, groups = np.tile(np.linspace(-1, 1, 20), 3), np.repeat(["a", "b", "c"], 20)
    y = x * np.repeat([1, 2, 2], 20) + np.random.default_rng(0).normal(0, 0.01, 60)
    found = gls.fit(x, y, groups=groups, method="ols", bounds={"x": (0, 1.8)}).leave_one_out()
    assert found.on_bound.tolist() == [True, False, False]
    assert "ON A BOUND without a." in found.summary()


def test_the_score_is_the_mean_held_out_error(sample):
    found = gls.fit(**sample(groups=5), method="ols").leave_one_out()
    assert found.score == pytest.approx(found.rmse.mean())
    assert found.score_stderr == pytest.approx(found.rmse.std(ddof=1) / 5**0.5)
