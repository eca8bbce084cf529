"""Seeded simulations. Each limit is the documented range; the replicates make its noise small."""

import numpy as np
import pytest
from scipy import stats

import gls

SLOPES = np.array([1.5, 1.0, -0.8])


def many(rng, runs, n, m, factor=1.0, scatter=0.0):
    size = runs * n
    x_err = np.full((size, m), 0.1) * np.reshape(factor, (-1, 1))
    y_err = np.full(size, 0.15) * factor
    true_x = 0.5 * rng.normal(size=(size, m))
    y = rng.normal(1 + true_x @ SLOPES[:m], np.hypot(y_err, scatter))
    return {"x": rng.normal(true_x, x_err), "y": y, "x_err": x_err, "y_err": y_err}


def slope_coverage(fits, dof):
    errors = np.abs(fits.params["x1"] - SLOPES[0]) / fits.stderr["x1"]
    return np.mean(errors < stats.t.ppf(0.975, dof))


@pytest.mark.parametrize(("n", "m"), [(20, 1), (20, 3), (100, 2)])
@pytest.mark.parametrize("errors", ["equal", "by group", "by row"])
def test_confidence_intervals_cover_with_right_error_bars(n, m, errors):
    rng, runs = np.random.default_rng([n, m]), 8000
    groups = np.arange(runs * n) % 2
    factor, options = {
        "equal": (1.0, {}),
        "by group": (0.7 + groups, {"groups": groups}),
        "by row": (0.3 * 10 ** rng.random(runs * n), {"sigma_obs": "scaled"}),
    }[errors]
    fits = gls.fit_many(
        **many(rng, runs, n, m, factor), by=np.arange(runs).repeat(n), **options, method="gls"
    )
    assert 0.93 <= slope_coverage(fits, n - m - 1) <= 0.97
    low, high = fits[0].conf_int()["x1"]
    assert (high - low) / 2 == pytest.approx(stats.t.ppf(0.975, n - m - 1) * fits.stderr["x1"][0])


@pytest.mark.parametrize("n", [50, 300])
@pytest.mark.parametrize("scatter", [0, 0.3])
def test_robust_confidence_intervals_cover(n, scatter):
    rows = many(np.random.default_rng(n), 4000, n, 2, scatter=scatter)
    fits = gls.fit_many(**rows, by=np.arange(4000).repeat(n), method="gls-robust")
    assert 0.93 <= slope_coverage(fits, n - 3) <= 0.97


def test_clusters_restore_the_coverage_that_shared_offsets_destroy():
    rng, runs = np.random.default_rng(0), 4000
    rows = {name: column.repeat(5, 0) for name, column in many(rng, runs, 20, 1).items()}
    rows["y"] += 0.02 * rng.normal(size=runs * 100)
    by, shots = np.arange(runs).repeat(100), np.arange(runs * 100) // 5
    assert slope_coverage(gls.fit_many(**rows, by=by, method="gls"), 98) < 0.7
    assert (
        0.93
        <= slope_coverage(gls.fit_many(**rows, by=by, clusters=shots, method="gls"), 19)
        <= 0.97
    )


@pytest.mark.parametrize(("method", "scatter"), [("gls", 0), ("gls-robust", 0.3), ("ols", 0.3)])
def test_prediction_intervals_cover(method, scatter):
    rng, inside = np.random.default_rng(1), []
    for _ in range(300):
        fit = gls.fit(**many(rng, 1, 30, 2, scatter=scatter), method=method)
        new = many(rng, 1, 100, 2, scatter=scatter)
        low, high = fit.interval(new["x"], kind="prediction")
        inside.append((low <= new["y"]) & (new["y"] <= high))
    assert 0.93 <= np.mean(inside) <= 0.97


def test_an_interval_for_a_new_device_includes_the_variation_between_devices():
    rng, groups, new_device, known_device = np.random.default_rng(2), np.arange(200) // 20, [], []
    for _ in range(500):
        sizes = rng.normal(0, 0.5, 10)
        x = sizes[groups] + 0.1 * rng.normal(size=200)
        y = x + rng.normal(0, 0.1, 10)[groups] + 0.1 * rng.normal(size=200)
        fit = gls.fit(x, y, y_err=0.1, groups=groups, method="gls")
        low, high = fit.interval(2.0, kind="prediction")
        new_device.append(np.diff(stats.norm.cdf([low, high], 2, 0.1 * 2**0.5))[0])
        low, high = fit.interval(2.0, group=0)
        known_device.append(low <= 2 <= high)
    assert 0.93 <= np.mean(new_device) <= 0.97
    assert np.mean(known_device) < 0.7  # errors by row alone are far too small


@pytest.mark.parametrize("family", ["normal", "laplace", "logistic"])
def test_the_scatter_verdict_is_calibrated(family):
    rng = np.random.default_rng(3)
    noise = getattr(rng, family)(size=(1000, 40))
    noise /= getattr(stats, {"normal": "norm"}.get(family, family)).std()
    x = np.linspace(0, 1, 40)
    found = [
        gls.fit(x, x + 0.1 * z, y_err=0.1, family=family, method="gls")._findings.excess
        for z in noise
    ]
    assert np.mean([excess.ratio**2 for excess in found]) == pytest.approx(1, abs=0.04)
    assert np.mean([excess.p_value < 0.01 for excess in found]) < 0.025
    assert (
        gls.fit(
            x, x + 0.3 * noise[0], y_err=0.1, family=family, method="gls"
        )._findings.excess.p_value
        < 1e-6
    )


@pytest.mark.parametrize("method", ["gls-robust", "mle"])
def test_a_few_huge_error_bars_do_not_hide_the_scatter_from_a_prediction(method):
    rng, y_err = np.random.default_rng(0), np.where(np.arange(400) < 20, 30.0, 0.1)
    x = rng.normal(size=400)
    y = rng.normal(2 * x, np.hypot(0.5, np.minimum(y_err, 1)))
    low, high = gls.fit(x, y, y_err=y_err, method=method).interval(0, kind="prediction", y_err=0.1)
    assert (high - low) / 2 == pytest.approx(1.96 * np.hypot(0.5, 0.1), rel=0.15)


def test_a_few_huge_error_bars_are_not_taken_as_typical():
    rng = np.random.default_rng(0)
    x, vague = rng.normal(size=1000), np.arange(1000) < 50
    y = rng.normal(2 * x, np.hypot(0.1, 0.4))
    fit = gls.fit(x, y, y_err=np.where(vague, 10, 0.1))  # as a catalogue marks a doubtful value
    low, high = fit.interval(0, kind="prediction")
    assert (high - low) / 2 == pytest.approx(1.96 * np.hypot(0.1, 0.4), rel=0.1)
