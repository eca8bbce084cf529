"""Reasonable data on which a simpler search, or a simpler covariance, silently goes wrong."""

import tracemalloc

import numpy as np
import pytest

import gls

ROBUST = {"method": "gls-robust"}
any_seed = pytest.mark.parametrize("seed", range(8))


def line(seed, n=60):
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 10, n)
    return rng, x, 1 + 2 * x + rng.normal(0, 0.5, n)


def peak(x, height, centre, width, floor):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + floor


@any_seed
@pytest.mark.parametrize(("m", "bad"), [(10, 40), (5, 60)])
def test_a_tight_cluster_far_out_in_one_predictor_is_rejected(seed, m, bad):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, m))
    y = 2 * x.sum(axis=1) + rng.normal(0, 0.5, 200)
    x[:bad], y[:bad] = rng.normal(10 * np.eye(m)[0], 0.2, (bad, m)), rng.normal(0, 0.2, bad)
    assert gls.fit(x, y, **ROBUST).params["x1"] == pytest.approx(2, abs=0.2)


@any_seed
def test_ties_in_a_rounded_y_are_not_an_exact_fit(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 3, 100)
    fit = gls.fit(x, np.round(0.3 * x + rng.normal(0, 0.3, 100)), **ROBUST)
    assert fit.params["x"] == pytest.approx(0.3, abs=0.2)


@any_seed
def test_outliers_do_not_cost_a_dummy_its_level(seed):
    rng, x, y = line(seed, 200)
    dummies = np.eye(20)[np.arange(200) % 20][:, 1:]
    y += dummies @ rng.normal(0, 10, 19)
    y[rng.choice(200, 20, replace=False)] += 100
    assert gls.fit(np.c_[x, dummies], y, **ROBUST).params["x1"] == pytest.approx(2, abs=0.06)


@pytest.mark.parametrize("seed", [82, 89, 156, 157])
def test_the_heaviest_rows_alone_are_not_an_exact_fit(seed):
    rng, x, y = line(seed, 100)
    y[:10] += 20
    assert gls.fit(x, y, weights=np.exp(rng.normal(0, 1.5, 100)), **ROBUST).outliers.sum() < 50


@any_seed
def test_a_far_noisier_device_gets_its_scatter_and_keeps_its_rows(seed):
    rng, x, y = line(seed, 200)
    groups = np.arange(200) % 4
    fit = gls.fit(x, y + rng.normal(0, 50, 200) * (groups == 0), groups=groups, **ROBUST)
    assert list(fit.intrinsic_scatter.values()) == pytest.approx([50, 0.5, 0.5, 0.5], rel=0.4)
    assert fit.outliers.sum() <= 2


def test_very_precise_rows_are_kept():
    kept = []
    for seed in range(100):
        rng, x, _ = line(seed, 100)
        errors = np.where(np.arange(100) < 5, 0.001, 1)
        fit = gls.fit(x, rng.normal(1 + 2 * x, errors), y_err=errors, **ROBUST)
        kept.append(~fit.outliers[:5])
    assert np.mean(kept) > 0.98


@pytest.mark.parametrize("fill", [1e20, 9.97e36])
def test_a_fill_value_in_y_does_not_stop_any_method(fill):
    _, x, y = line(0)
    y[3] = fill
    assert gls.fit(x, y, method="ols").params["x"] == pytest.approx(np.polyfit(x, y, 1)[0])
    for method in ("gls", "gls-robust", "bisquare"):
        assert gls.fit(x, y, y_err=0.5, method=method).params["x"] == pytest.approx(2, abs=0.1)


def test_a_bound_on_the_intercept_works_far_from_the_origin():
    _, x, y = line(0)
    rows = {"x": x + 2.46e6, "y": y, "y_err": 0.5}
    assert gls.fit(
        **rows, bounds={"intercept": (-7e6, None)}, method="gls"
    ).params == pytest.approx(gls.fit(**rows, method="gls").params)
    on_it = gls.fit(**rows, bounds={"intercept": (-4.8e6, None)}, method="gls")
    assert on_it.params["intercept"] == -4.8e6
    assert on_it.predict(rows["x"]) == pytest.approx(
        gls.fit(**rows, fixed={"intercept": -4.8e6}, method="gls").predict(rows["x"]), abs=1e-5
    )


@pytest.mark.parametrize("rows_set", [1, 2])
@pytest.mark.parametrize("clustered", [False, True])
def test_a_parameter_that_few_rows_set_has_their_error(rows_set, clustered):
    rng, runs = np.random.default_rng(0), 1000
    x = np.c_[rng.uniform(1, 10, 60 * runs), np.arange(60 * runs) % 60 < rows_set]
    clusters = np.arange(60 * runs) // rows_set if clustered else None
    y = x @ [2, 2] + rng.normal(0, 0.5, 60 * runs)
    fits = gls.fit_many(
        x, y, by=np.arange(runs).repeat(60), y_err=0.5, clusters=clusters, method="gls"
    )
    assert 0.9 < np.mean(np.abs(fits.params["x2"] - 2) < 2 * fits.stderr["x2"]) < 0.99


@any_seed
@pytest.mark.parametrize("method", ["gls", "ols", "gls-robust"])
def test_a_function_with_correlated_parameters_has_the_right_errors(seed, method):
    years = np.linspace(1990, 2020, 60)
    y = 0.01 * (years - 2000) ** 2 + np.random.default_rng(seed).normal(0, 0.1, 60)
    found = gls.fit(
        years, y, y_err=0.1, model=lambda x, a, b, c: a + b * x + c * x**2, method=method
    )
    plane = gls.fit(np.c_[years, years**2], y, y_err=0.1, method=method)
    assert found.params["c"] == pytest.approx(plane.params["x2"], rel=1e-5)
    assert found.stderr["c"] == pytest.approx(plane.stderr["x2"], rel=0.01)
    for year in (2005.0, 2025.0):
        expected = np.diff(plane.interval([year, year**2]))
        assert np.diff(found.interval(year)) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("offset", [6e4, 2.46e6, 1.7e9])
def test_a_peak_is_found_at_any_epoch(offset):
    x = np.linspace(0, 10, 100)
    y = peak(x, 5, 4, 0.8, 1) + np.random.default_rng(0).normal(0, 0.1, 100)
    start = {"height": 4, "centre": 4.2, "width": 1, "floor": 0}
    near = gls.fit(x, y, y_err=0.1, model=peak, start=start, method="gls")
    far = gls.fit(
        x + offset, y, y_err=0.1, model=peak, start=start | {"centre": offset + 4.2}, method="gls"
    )
    assert far.params["centre"] - offset == pytest.approx(near.params["centre"], abs=1e-5)
    assert far.stderr == pytest.approx(near.stderr, rel=0.01)


@pytest.mark.parametrize("seed", [3, 8, 11, 13])
@pytest.mark.parametrize("method", ["gls", "gls-robust"])
def test_cosmic_rays_do_not_drag_a_good_start_off_a_line(seed, method):
    rng, x = np.random.default_rng(seed), np.linspace(0, 100, 200)
    truth = {"height": 10, "centre": 40, "width": 1, "floor": 2}
    y = peak(x, **truth) + rng.normal(0, 0.3, 200)
    y[rng.choice(200, 10, replace=False)] += 30
    fit = gls.fit(x, y, y_err=0.3, model=peak, start=truth, method=method)
    assert fit.params == pytest.approx(truth, rel=0.15)


def test_a_line_too_narrow_for_a_sample_is_fitted():
    x, truth = np.arange(20_000.0), {"height": 10, "centre": 8007, "width": 2, "floor": 2}
    y = peak(x, **truth) + np.random.default_rng(0).normal(0, 0.3, 20_000)
    assert gls.fit(x, y, y_err=0.3, model=peak, start=truth, method="gls").params == pytest.approx(
        truth, rel=0.1
    )


def test_a_fixed_parameter_is_never_moved():
    x = np.linspace(-2, 2, 21)
    fit = gls.fit(
        x,
        3 * x**2 + np.sin(9 * x) / 10,
        y_err=0.1,
        model=lambda x, a, n: a * x**n,
        fixed={"n": 2},
        method="gls",
    )
    assert fit.params["a"] == pytest.approx(3, abs=0.05)
    assert np.isfinite(fit.interval(-1.0)).all()


@any_seed
def test_error_bars_thousands_of_times_too_large_do_not_stall_the_descent(seed):
    # sigma_obs must then follow sigma_mod closely, along a narrow and curved valley.
    _, x, y = line(seed)
    rows = {"x": x, "y": y, "x_err": 2000, "y_err": 500, "start": {"x": 1}}
    fit = gls.fit(**rows, method="gls", max_iter=60)
    assert fit.params == pytest.approx(gls.fit(**rows, method="tls").params, rel=1e-4)
    assert fit._solution("This test").minima.converged.all()


def test_many_small_clusters_need_no_matrix_each():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 60))
    rows = {"y": x.sum(axis=1) + rng.normal(size=900), "y_err": 1, "clusters": np.arange(900) // 3}
    fit = gls.fit(x, **rows, method="gls")
    tracemalloc.start()
    assert np.isfinite(fit.cov).all()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * fit.cov.nbytes
