import numpy as np
import pytest

import gls
from gls.families import FAMILIES, consistent_ratio

RUNS, N = 300, 400


def line(scatter=0.0, outliers="", seed=0):
    rng = np.random.default_rng(seed)
    true_x = rng.normal(0, 0.5, RUNS * N)
    x, y = rng.normal(true_x, 0.2), rng.normal(2 + 1.5 * true_x, np.hypot(0.1, scatter))
    bad = (true_x > 0) & (rng.random(RUNS * N) < 0.2) & bool(outliers)
    (x if outliers == "x" else y)[bad] += 3
    return {"x": x, "y": y, "x_err": 0.2, "y_err": 0.1}, bad


def fit_runs(rows, **options):
    return gls.fit_many(**rows, by=np.arange(RUNS).repeat(N), method="gls-robust", **options)


def test_the_tie_is_what_sigma_obs_tends_to_with_right_error_bars():
    assert consistent_ratio(FAMILIES["normal"]) == pytest.approx(1.204064, abs=1e-6)
    assert consistent_ratio(FAMILIES["laplace"]) == pytest.approx(1.532, abs=1e-3)


@pytest.mark.parametrize("outliers", ["", "x", "y"])
@pytest.mark.parametrize("scatter", [0, 0.3])
def test_the_slope_is_nearly_as_good_as_an_oracles(scatter, outliers):
    rows, bad = line(scatter, outliers)
    told = rows | {"y_err": np.hypot(0.1, scatter), "weights": ~bad, "method": "tls"}
    oracle = gls.fit_many(**told, by=np.arange(RUNS).repeat(N))
    ours, best = (np.sqrt(np.mean((f.params["x"] - 1.5) ** 2)) for f in (fit_runs(rows), oracle))
    assert ours <= 1.25 * best


@pytest.mark.parametrize("outliers", ["", "x", "y"])
def test_the_scatter_and_its_error_are_right_among_outliers(outliers):
    fits = fit_runs(line(0.3, outliers)[0])
    assert fits.intrinsic_scatter.mean() == pytest.approx(0.3, rel=0.1)
    errors = [fits[run].intrinsic_scatter_stderr for run in range(50)]
    assert np.mean(errors) == pytest.approx(fits.intrinsic_scatter.std(), rel=0.2)


def test_the_outliers_are_marked():
    rows, bad = line(0.2, "y")
    rows |= {"x": rows["x"][:2000], "y": rows["y"][:2000]}
    assert np.mean(gls.fit(**rows, method="gls-robust").outliers == bad[:2000]) > 0.998


@pytest.mark.parametrize("where", ["x", "y"])
@pytest.mark.parametrize("seed", range(10))
def test_without_error_bars_it_withstands_forty_percent_of_outliers(where, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 2))
    y = x @ [2, -1] + 0.1 * rng.normal(size=200)
    (x[:, 0] if where == "x" else y)[:80] += rng.normal(8, 1, 80)
    fit = gls.fit(x, y, method="gls-robust")
    assert list(fit.params.values()) == pytest.approx([0, 2, -1], abs=0.05)
    assert fit.outliers[:80].all()


@pytest.mark.parametrize(("predictors", "share"), [(2, 0.3), (4, 0.3), (8, 0.2)])
def test_outliers_in_one_of_many_predictors_do_not_flatten_its_slope(predictors, share):
    rng = np.random.default_rng(0)
    true_x = rng.normal(0, 0.5, (RUNS * N, predictors))
    x, y = rng.normal(true_x, 0.05), rng.normal(true_x.sum(axis=1), 0.3)
    x[np.arange(RUNS * N) % N < share * N, 0] += 3
    fits = fit_runs({"x": x, "y": y, "x_err": 0.05, "y_err": 0.1})
    assert np.mean(np.abs(fits.params["x1"] - 1) < 0.2) >= 0.99


@pytest.mark.parametrize("lognormal", [False, True])
def test_a_power_law_with_large_errors_keeps_its_prefactor(lognormal):
    rng = np.random.default_rng(0)
    true_x, noise = np.exp(rng.normal(size=RUNS * N)), 0.35 * rng.normal(size=RUNS * N)
    y = 2 * true_x**1.5 * (np.exp(noise) if lognormal else np.maximum(1 + noise, 0.01))
    x = true_x * rng.normal(1, 0.1, RUNS * N)
    fits = fit_runs({"x": x, "y": y, "x_err": "10%", "y_err": "35%"}, model="power")
    assert fits.params["prefactor"].mean() == pytest.approx(2, rel=0.05)
    assert fits.params["x"].mean() == pytest.approx(1.5, rel=0.01)


def test_each_device_has_its_scatter_and_one_of_two_rows_leans_on_the_others():
    rng = np.random.default_rng(0)
    groups = np.repeat(["calm", "tiny", "wild"], [1000, 2, 1000])
    x = rng.normal(size=2002)
    y = x + rng.normal(size=2002) * np.repeat([0.2, 0, 0.6], [1000, 2, 1000])
    scatter = gls.fit(x, y, groups=groups, method="gls-robust").intrinsic_scatter
    assert [scatter["calm"], scatter["wild"]] == pytest.approx([0.2, 0.6], rel=0.1)
    assert 0.2 < scatter["tiny"] < 0.6


def test_the_order_of_rows_and_labels_does_not_matter(sample):
    rows = sample(41, groups=7) | {"method": "gls-robust"}
    order = np.random.default_rng(0).permutation(41)
    shuffled = {k: v if isinstance(v, str) else v[order] for k, v in rows.items()}
    shuffled["groups"] = -shuffled["groups"]
    assert gls.fit(**shuffled).params == pytest.approx(gls.fit(**rows).params, rel=1e-6)


@pytest.mark.parametrize(
    "noise",
    [
        lambda rng, n: rng.normal(size=n),
        lambda rng, n: rng.standard_t(5, n) * 0.6**0.5,
        lambda rng, n: rng.laplace(size=n) * 0.5**0.5,
        lambda rng, n: rng.logistic(size=n) * 3**0.5 / np.pi,
    ],
    ids=["normal", "student", "laplace", "logistic"],
)
@pytest.mark.parametrize("groups", [1, 2])
def test_the_scatter_includes_heavy_tails(noise, groups):
    rng, n = np.random.default_rng(0), 40_000
    x = rng.normal(size=n)
    fit = gls.fit(x, x + noise(rng, n), groups=np.arange(n) % groups, method="gls-robust")
    assert list(fit.intrinsic_scatter.values()) == pytest.approx([1] * groups, rel=0.05)


def test_the_error_of_a_scatter_with_heavy_tails_is_right():
    rng, runs, n = np.random.default_rng(0), 200, 2000
    x, by = rng.normal(size=runs * n), np.arange(runs).repeat(n)
    fits = gls.fit_many(x, x + rng.standard_t(5, runs * n), by=by, method="gls-robust")
    errors = [fits[run].intrinsic_scatter_stderr for run in range(40)]
    assert np.mean(errors) == pytest.approx(fits.intrinsic_scatter.std(), rel=0.2)


def test_near_outliers_do_not_pass_for_heavy_tails():
    rng = np.random.default_rng(0)
    x, shifts = rng.normal(size=RUNS * N), 5.5 * (np.arange(RUNS * N) % 10 == 0)
    assert fit_runs({"x": x, "y": rng.normal(x + shifts)}).intrinsic_scatter.max() < 1.25


def test_the_right_family_removes_the_bias_of_heavy_tails():
    rng = np.random.default_rng(0)
    # A row's errors are wild together, so that its residual is Student's t, as the family says.
    along, across = rng.normal(size=(2, RUNS * N)) * (2 / rng.chisquare(4, RUNS * N)) ** 0.5
    true_x = rng.normal(0, 0.5, RUNS * N)
    rows = {"x": true_x + 0.2 * along, "y": 1.5 * true_x + 0.3 * across, "x_err": 0.2}
    assert fit_runs(rows).params["x"].mean() > 1.55
    assert fit_runs(rows, family=gls.student_t(4)).params["x"].mean() == pytest.approx(
        1.5, abs=0.01
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_minority_that_alone_sets_a_slope_is_not_rejected(seed):
    # Like the isotope mass: recorded as nearly 2 in most rows, with an error bar wider than that.
    rng = np.random.default_rng(seed)
    mass = np.where(np.arange(600) < 60, 1, rng.normal(2, 0.03, 600))
    x = np.column_stack([rng.normal(size=600), mass])
    y = x @ [1, 0.3] + 0.2 * rng.normal(size=600)
    fit = gls.fit(x, y, x_err=[0.02, 0.1], y_err=0.1, method="gls-robust")
    assert fit.params["x2"] == pytest.approx(0.3, abs=0.15)
    assert not fit.outliers[:60].any()


@pytest.mark.parametrize("model", ["loglinear", "power"])
def test_the_confinement_law_is_physical_in_any_row_order(db5, model):
    errors = {"IP": "1%", "BT": "1.5%", "NEL": "5%", "PLTH": "12%", "RGEO": "1%"}
    errors |= {"KAREA": "5%", "EPS": "2.5%", "MEFF": "8%"}
    options = {"x_err": errors, "y_err": "12%", "groups": "TOK", "model": model}
    tables = [db5, *(db5.sample(frac=1, random_state=seed) for seed in range(5))]
    fits = [gls.fit(list(errors), "TAUTH", data=t, method="gls-robust", **options) for t in tables]
    assert 0 < fits[0].params["MEFF"] < 0.6
    assert all(fit.params == pytest.approx(fits[0].params, abs=1e-6) for fit in fits)
