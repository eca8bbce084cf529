import contextlib
import copy
import pickle

import numpy as np
import pytest
from scipy import special

import gls

METHODS = ["gls", "gls-robust", "ols", "mle", "tls", "bisquare", "bayes", "kld"]
MEMBERS = [
    "params",
    "stderr",
    "cov",
    "sigma_obs",
    "residuals",
    "sigma_mod",
    "distances",
    "used",
    "outliers",
    "intrinsic_scatter",
    "ranges",
    "fixed",
]


def power_law(x, prefactor, x1, x2):
    return prefactor * x[0] ** x1 * x[1] ** x2


def snapshot(fit):
    found = {name: copy.deepcopy(getattr(fit, name)) for name in MEMBERS}
    return found | {"interval": fit.interval([4, 2], kind="prediction")}


@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
@pytest.mark.parametrize("form", ["constant", "scaled"])
def test_the_rows_members_follow_their_definitions(sample, model, form):
    rows, weights = sample(groups=3), np.linspace(1, 2, 60)
    fit = gls.fit(**rows, model=model, sigma_obs=form, weights=weights, method="gls")
    x, y, (first, *slopes) = rows["x"], rows["y"], fit.params.values()
    mean = first + x @ slopes if model == "linear" else first * np.prod(x**slopes, axis=1)
    assert fit.predict(x) == pytest.approx(mean)
    assert fit.residuals == pytest.approx(np.log(y / mean) if model == "loglinear" else y - mean)
    gain = {"linear": 1, "loglinear": 1 / x, "power": mean[:, None] / x}[model]
    y_err = rows["y_err"] / (y if model == "loglinear" else 1)
    assert fit.sigma_mod**2 == pytest.approx(
        ((gain * rows["x_err"] * slopes) ** 2).sum(1) + y_err**2
    )
    observed = np.array([fit.sigma_obs[g] for g in rows["groups"]])
    observed *= fit.sigma_mod if form == "scaled" else 1
    assert fit.distances == pytest.approx(gls.distance(fit.residuals, observed, 0, fit.sigma_mod))
    assert fit.objective == pytest.approx(weights @ fit.distances**2)
    measured = fit.measurements
    assert np.column_stack(list(measured.x_err.values())) == pytest.approx(rows["x_err"])
    assert np.array([measured.y, measured.y_err]) == pytest.approx(np.array([y, rows["y_err"]]))


@pytest.mark.parametrize("method", ["gls", "gls-robust"])
def test_a_prefactors_interval_is_formed_in_logs(sample, method):
    fit = gls.fit(**sample(), model="loglinear", method=method)
    low, high = fit.conf_int()["prefactor"]
    if method == "gls":  # the default's reaches farther towards steep laws
        assert low * high == pytest.approx(fit.params["prefactor"] ** 2)
    assert fit.interval([1, 1]) == pytest.approx((low, high))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["loglinear", power_law])
def test_a_fit_survives_pickling_before_and_after_use(sample, method, model):
    fit = gls.fit(**sample(groups=3), clusters=np.arange(60) // 2, method=method, model=model)
    fresh, expected = pickle.loads(pickle.dumps(fit)), snapshot(fit)
    for other in (fresh, pickle.loads(pickle.dumps(fit))):
        np.testing.assert_equal(snapshot(other), expected)


@pytest.mark.parametrize("method", ["gls", "gls-robust"])
@pytest.mark.parametrize("groups", [0, 3])
def test_nothing_handed_out_can_change_a_fit(sample, method, groups):
    fit = gls.fit(**sample(groups=groups), method=method, weights=np.linspace(1, 2, 60))
    before, measured = snapshot(fit), fit.measurements
    handed = [*vars(measured).values(), *measured.x.values(), *measured.x_err.values()]
    kept = copy.deepcopy(vars(measured))
    for value in [getattr(fit, name) for name in MEMBERS] + handed:
        if isinstance(value, dict):
            value.clear()
        elif isinstance(value, np.ndarray):
            with contextlib.suppress(ValueError):  # read-only
                value[...] = 0
    np.testing.assert_equal(snapshot(fit), before)
    np.testing.assert_equal(vars(fit.measurements), kept)
    for name in ("params", "anything"):
        with pytest.raises(AttributeError):
            setattr(fit, name, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"level": 95},
        {"level": 0},
        {"level": "95%"},
        {"kind": "predict"},
        {"group": 7},
        {"group": [0, 1]},
    ],
)
def test_bad_interval_options_are_refused(sample, options):
    with pytest.raises(gls.InputError, match=next(iter(options))):
        gls.fit(**sample(groups=2)).interval([4, 2], **options)


def test_the_wald_test_agrees_with_the_confidence_interval(sample):
    fit = gls.fit(**sample(), model="loglinear")
    for name, (_, high) in fit.conf_int(0.9).items():
        assert fit.test(gls.Constraint({name: 1}, high)).p_value == pytest.approx(0.1)
    fit, combination = gls.fit(**sample(), model="loglinear", method="gls"), np.array([0, 1, 2])
    found = fit.test(gls.Constraint({"x1": 1, "x2": 2}, 0.3))
    difference = combination @ list(fit.params.values()) - 0.3
    assert found.statistic == pytest.approx(difference**2 / (combination @ fit.cov @ combination))


def test_what_cannot_be_tested_is_refused(sample):
    fit = gls.fit(**sample(), fixed={"x1": 3})
    for constraint, message in [
        (gls.Constraint({"x1": 1}, 3), "already"),
        (gls.Constraint({"x1": 1}), "contradict"),
        ([], "needs"),
    ]:
        with pytest.raises(gls.InputError, match=message):
            fit.test(constraint)


def test_collinearity_is_measured_against_the_error_bars(sample):
    rows = sample(m=3)
    x = rows["x"] @ [[1, 0.9, 0], [0, 0.2, 0], [0, 0, 1]]
    found = gls.fit(x, rows["y"], x_err=0.1, y_err=1, method="ols").collinearity()
    assert list(found.vif.values()) == pytest.approx(np.diag(np.linalg.inv(np.corrcoef(x.T))))
    variances, axes = np.linalg.eigh(np.cov(x.T, ddof=0))
    assert found.signal_to_noise == pytest.approx(variances[0] ** 0.5 / 0.1)
    weakest = np.array(list(found.weakest.values()))
    assert abs(weakest @ axes[:, 0]) == pytest.approx(np.linalg.norm(weakest))


def test_extrapolation_is_the_mahalanobis_distance_in_logs(sample):
    rows = sample()
    logs, fit = np.log(rows["x"]), gls.fit(**rows, model="power")
    offset = np.log([50, 3]) - logs.mean(axis=0)
    found = fit.extrapolation([50, 3])
    assert found.distance**2 == pytest.approx(
        offset @ np.linalg.solve(np.cov(logs.T, ddof=0), offset)
    )
    beyond = (np.log(50) - logs[:, 0].max()) / logs[:, 0].std()
    assert found.beyond == pytest.approx({"x1": beyond, "x2": 0})
    assert fit.extrapolation(rows["x"]).ratio.max() == pytest.approx(1)


def test_influence_foretells_the_refits(sample):
    fit = gls.fit(**sample(600, groups=20), model="loglinear")
    found = fit.influence()
    assert found.leverage.sum() == pytest.approx(1)
    moves = (fit.leave_one_out().params["x1"] - fit.params["x1"]) / fit.stderr["x1"]
    assert found.shift["x1"] == pytest.approx(moves, abs=0.1 * np.abs(moves).max())


@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
def test_the_rms_residual_splits_within_and_between_groups(sample, model):
    rows, weights = sample(groups=4), np.linspace(1, 3, 60)
    fit = gls.fit(**rows, model=model, weights=weights, method="gls")
    y, law = rows["y"], fit.predict(rows["x"])
    miss = y - law if model == "linear" else np.log(y / law)
    means = np.array([np.average(miss, weights=weights * (rows["groups"] == g)) for g in range(4)])
    parts = miss, miss - means[rows["groups"]], means[rows["groups"]]
    assert fit.rms == pytest.approx(np.average(np.square(parts), 1, weights) ** 0.5)


@pytest.mark.parametrize("model", ["linear", "loglinear", "power", power_law])
@pytest.mark.parametrize("family", ["normal", "laplace"])
def test_probability_agrees_with_the_prediction_interval(sample, model, family):
    fit = gls.fit(**sample(groups=4), model=model, family=family, method="gls")
    x = np.array([[4, 2], [9, 1.5]])
    for level, options in [(0.95, {}), (0.3, {"group": 1, "y_err": "20%"})]:
        low, high = fit.interval(x, level, "prediction", **options)
        tail = pytest.approx([(1 - level) / 2] * 2, abs=1e-4)
        assert fit.probability(x, above=high, **options) == tail
        assert fit.probability(x, below=low, **options) == tail
        assert fit.probability(x, low, high, **options) == pytest.approx([level] * 2, abs=2e-4)
    limits = [-1e9, fit.predict(x[0]), 1e30]
    assert fit.probability(x[0], above=limits) == pytest.approx([1, 0.5, 0])


def test_probability_is_students_for_least_squares():
    x = np.arange(12.0)
    y = np.random.default_rng(0).normal(x, 1)
    fit = gls.fit(x, y, method="ols")
    error = fit.sigma_obs * np.sqrt(1 + 1 / 12 + (20 - x.mean()) ** 2 / (12 * x.var()))
    limits = np.linspace(12, 28, 9)
    expected = special.stdtr(10, (limits - fit.predict(20)) / error)
    assert fit.probability(20, below=limits) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "limits",
    [{}, {"above": 2, "below": 1}, {"above": np.nan}, {"above": [1, 2, 3]}, {"above": "a"}],
)
def test_bad_limits_are_refused(sample, limits):
    with pytest.raises(gls.InputError, match="above"):
        gls.fit(**sample()).probability([[4, 2], [5, 2]], **limits)


def test_named_points_are_answered_by_name(sample):
    rows = sample(groups=3)
    fit = gls.fit(**rows, model="loglinear", method="gls")
    points = {"far": {"x1": 50, "x2": 3, "other": 1}, "near": {"x1": 3, "x2": 3}}
    boot = fit.bootstrap(20, seed=0)
    for call in (fit.predict, fit.interval, lambda x: fit.probability(x, 5), boot.interval):
        assert call(points) == {name: call(point) for name, point in points.items()}
    found = fit.forecast(points, 0.9)
    assert (found.names, found.beyond) == (["far", "near"], [["x1"], []])
    assert np.array(found.prediction)[:, 0] == pytest.approx(
        fit.interval(points["far"], 0.9, "prediction")
    )
    assert fit.ranges["x1"] == pytest.approx((rows["x"][:, 0].min(), rows["x"][:, 0].max()))
    assert f"{50 / rows['x'][:, 0].max():.2f} times the largest" in str(found)
    assert not any(fit.forecast(rows["x"]).beyond)
    with pytest.raises(gls.InputError, match=r"At near: .*x2"):
        fit.predict(points | {"near": {"x1": 3}})
