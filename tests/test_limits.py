"""Upper and lower limits on y, through everything that takes a fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gls
from gls.options import METHODS
from gls.sklearn import GLSRegressor

ABLE = ["gls-robust", "mle"]
SLOPE, NOISE = 1.5, 0.3


def censored(seed, n=200, share=0.5, offsets=0.0, x_err=0.0):
    """The line 1 + 1.5 x in 8 groups, with the lowest share of y known only to be that low."""
    rng = np.random.default_rng(seed)
    x, group = rng.normal(0, 0.5, n), np.arange(n) % 8
    y = 1 + SLOPE * x + rng.normal(0, NOISE, n) + rng.normal(0, offsets, 8)[group]
    least = np.quantile(y, share)
    x = x + rng.normal(0, x_err, n)
    return {"x": x, "y": np.maximum(y, least), "limit": y < least, "g": group}


def fit(rows, **options):
    return gls.fit("x", "y", data=rows, **{"y_err": NOISE, "upper_limit": "limit"} | options)


def values(found):
    return np.array(list(found.params.values()))


@pytest.mark.parametrize("method", sorted(set(METHODS) - set(ABLE)))
def test_other_methods_refuse_limits(method):
    with pytest.raises(gls.InputError, match=f'"{method}" cannot use an upper_limit.*"mle"'):
        fit(censored(0), method=method)


def test_some_rows_must_be_measured():
    with pytest.raises(gls.InputError, match="Every y is a limit"):
        fit(censored(0) | {"limit": np.ones(200, bool)})


@pytest.mark.parametrize("method", ABLE)
def test_the_measured_rows_must_determine_the_law(method):
    with pytest.raises(gls.InputError, match=r"measured rows must determine.* is 1 row"):
        fit(censored(0) | {"limit": np.arange(200) > 0}, method=method)


def test_compare_takes_the_methods_that_can():
    assert sorted(gls.compare("x", "y", data=censored(0), y_err=NOISE, upper_limit="limit")) == ABLE


@pytest.mark.parametrize("method", ABLE)
def test_a_lower_limit_mirrors_an_upper_one(method):
    rows = censored(1, x_err=0.1)
    upper = fit(rows, method=method, x_err=0.1)
    mirrored = {"upper_limit": None, "lower_limit": "limit"}
    lower = fit(rows | {"y": -rows["y"]}, method=method, x_err=0.1, **mirrored)
    assert_allclose(values(lower), -values(upper), rtol=1e-5)
    assert_allclose(lower.cov, upper.cov, rtol=1e-4)


@pytest.mark.parametrize("method", ABLE)
def test_limits_far_above_the_law_say_nothing(method):
    rows = censored(2, share=0)
    idle = np.arange(200) >= 150
    with_them = fit(rows | {"y": rows["y"] + 20 * idle, "limit": idle}, method=method)
    without = fit({name: own[~idle] for name, own in rows.items()}, method=method)
    assert_allclose(values(with_them), values(without), rtol=1e-4)
    assert with_them.stderr == pytest.approx(without.stderr, rel=0.01)
    assert with_them.rms.total == pytest.approx(without.rms.total, rel=1e-4)


def test_a_limit_that_the_law_breaks_by_far_is_an_outlier():
    rows = censored(3)
    clean, wrong = fit(rows), np.argsort(rows["x"])[-3:]
    rows["limit"][wrong], rows["y"][wrong] = True, -5
    found = fit(rows)
    assert np.flatnonzero(found.outliers).tolist() == sorted(wrong)
    assert abs(found.params["x"] - clean.params["x"]) < clean.stderr["x"]


def test_a_limit_without_an_error_gets_the_typical_one():
    rows = censored(4)
    lacking = fit(rows, y_err=np.where(rows["limit"], np.nan, NOISE), method="mle")
    assert_allclose(values(lacking), values(fit(rows, method="mle")), rtol=1e-7)


@pytest.mark.parametrize("method", ABLE)
def test_scatter_and_predictions_allow_for_the_hidden_rows(method):
    found = fit(censored(5, n=20_000), method=method)
    low, high = found.interval(0.0, kind="prediction")
    assert found.scatter_ratio == pytest.approx(1, abs=0.02)
    assert (high - low) / 2 == pytest.approx(1.96 * NOISE, rel=0.02)


def test_a_few_vague_limits_do_not_widen_predictions():
    rows = censored(5, n=2000)
    vague = rows["limit"] & (np.arange(2000) < 40)
    low, high = fit(rows, y_err=np.where(vague, 7, 0.1)).interval(0.0, kind="prediction")
    assert (high - low) / 2 == pytest.approx(1.96 * NOISE, rel=0.1)


def test_report_counts_limits_and_survives_saving(tmp_path):
    rows = censored(6)
    found = fit(rows, lower_limit=rows["y"] == rows["y"].max())
    measured = found.measurements.limits == 0
    assert found.rms.total == pytest.approx(np.sqrt(np.mean(found.residuals[measured] ** 2)))
    assert np.array_equal(np.isnan(found.distances), ~measured)
    text = str(found.summary())
    assert "100 upper limits and 1 lower limit on y" in text
    assert "over the 99 measured rows" in text
    found.save(tmp_path / "fit.json")
    assert str(gls.load(tmp_path / "fit.json").summary()) == text


@pytest.mark.parametrize("method", ABLE)
def test_bootstrap_agrees_with_the_errors(method):
    found = fit(censored(7, n=400), method=method)
    replicates = found.bootstrap(300, seed=0)
    assert not replicates.failed
    assert replicates.stderr["x"] == pytest.approx(found.stderr["x"], rel=0.2)
    assert replicates.mean["x"] == pytest.approx(found.params["x"], abs=found.stderr["x"] / 3)


@pytest.mark.parametrize("method", ABLE)
def test_leave_one_out_refits_with_limits_and_scores_without(method):
    rows = censored(8, offsets=0.1)
    study = fit(rows, groups="g", method=method).leave_one_out()
    rest = fit({k: own[rows["g"] != 0] for k, own in rows.items()}, groups="g", method=method)
    assert study.params["x"][0] == pytest.approx(rest.params["x"], rel=1e-3)
    misses = (rows["y"] - study.predictions)[(rows["g"] == 0) & ~rows["limit"]]
    assert study.rmse[0] == pytest.approx(np.sqrt(np.mean(misses**2)))


@pytest.mark.parametrize("method", ABLE)
@pytest.mark.filterwarnings("ignore::gls.ConvergenceWarning")
def test_fit_many_equals_each_fit(method):
    rows = censored(9, n=400)
    rows["limit"] = (rows["limit"] & (rows["g"] != 1)) | (rows["g"] == 2)
    many = gls.fit_many(
        "x", "y", by="g", data=rows, y_err=NOISE, upper_limit="limit", method=method
    )
    assert list(many.failures) == [2]  # which has nothing but limits
    for g in 0, 1:
        alone = fit({name: own[rows["g"] == g] for name, own in rows.items()}, method=method)
        assert many.params["x"][g] == pytest.approx(alone.params["x"], rel=1e-5)
        assert many.stderr["x"][g] == pytest.approx(alone.stderr["x"], rel=1e-3)


@pytest.mark.parametrize("options", [{}, {"groups": "g"}, {"method": "mle"}])
def test_select_finds_the_predictor(options):
    rows = censored(10) | {"idle": np.random.default_rng(0).normal(size=200)}
    options = options | {"y_err": np.where(rows["limit"], np.nan, NOISE)}
    best = gls.select(["idle", "x"], "y", data=rows, upper_limit="limit", **options).best
    assert best.params == pytest.approx(fit(rows, **options).params)


@pytest.mark.parametrize("model", ["a * x**b", lambda x, a=1, b=1: a * x**b])
def test_a_law_of_your_own_gives_what_the_built_in_one_does(model):
    rows = censored(13)
    rows |= {"x": np.exp(rows["x"]), "y": np.exp(rows["y"])}
    own, built_in = (fit(rows, model=each, y_err="10%") for each in (model, "loglinear"))
    assert own.model.logs_y  # which it has chosen from the measured rows
    assert_allclose(values(own), values(built_in), rtol=1e-4)
    assert own.stderr["b"] == pytest.approx(built_in.stderr["x"], rel=1e-3)


def test_a_group_may_have_limits_alone():
    rows = censored(11, offsets=0.2)
    rows["limit"] |= rows["g"] == 0
    rows["y"][rows["g"] == 0] += 1
    found = fit(rows, groups="g")
    assert found.converged
    assert abs(found.params["x"] - SLOPE) < 3 * found.stderr["x"]
    assert abs(found.offsets[0]) < 3 * found.offset_spread
    assert np.isnan(found.leave_one_out().rmse).tolist() == [True] + 7 * [False]


def test_scikit_learn_estimator():
    rows = censored(12)
    model = GLSRegressor().fit(rows["x"][:, None], rows["y"], upper_limit=rows["limit"])
    assert model.coef_[0] == pytest.approx(fit(rows, y_err=None).params["x"])


@pytest.mark.parametrize(
    ("options", "design"),
    [
        ({"y_err": 0.1, "x_err": 0.1}, {"x_err": 0.1}),
        ({"method": "mle"}, {}),
        ({"y_err": 0.1, "groups": "g"}, {"offsets": 0.2}),
    ],
)
def test_half_censored_rows_give_no_bias_and_cover(options, design):
    count = 40 if "groups" in options else 400
    sets = [censored(seed, **design) for seed in range(100, 100 + count)]
    rows = {name: np.concatenate([own[name] for own in sets]) for name in sets[0]}
    options = {"y_err": NOISE, "upper_limit": "limit"} | options
    many = gls.fit_many("x", "y", by=np.arange(count).repeat(200), data=rows, **options)
    assert many.converged.all()
    for name, truth in ("intercept", 1), ("x", SLOPE):
        errors = many.params[name] - truth
        covered = np.mean(np.abs(errors) < 1.97 * many.stderr[name])
        # Three of the simulation's own standard errors.
        assert abs(errors.mean()) < 3 * errors.std() / np.sqrt(count)
        assert abs(covered - 0.95) < 3 * np.sqrt(0.95 * 0.05 / count)
