"""Rows on which a fit is easily confident and wrong, under the default method.

A limit on a share is the documented one, widened by `chance` where the runs are few.
"""

import numpy as np
import pytest
from scipy import stats

import gls
from tests.studies import chance, coverage, fit_runs, intervals


@pytest.mark.parametrize("n", [5, 8, 12, 20])
def test_a_small_clean_sample_has_no_outliers_and_honest_intervals(n):
    rng = np.random.default_rng(n)
    x = rng.uniform(0, 10, (3000, n))
    fits = fit_runs(x, rng.normal(1 + 2 * x))
    assert np.mean([fits[run].outliers.any() for run in range(100)]) < 0.05
    reaches = stats.t.ppf(0.975, n - 2) * fits.stderr["x"]
    assert np.ptp(fits[0].conf_int()["x"]) == pytest.approx(2 * reaches[0])
    assert 0.93 <= np.mean(np.abs(fits.params["x"] - 2) < reaches) <= 0.97


def test_error_bars_are_a_floor_for_a_few_quiet_rows():
    fit = gls.fit([1, 2, 3, 4, 5], [2.01, 3.99, 6.0, 8.01, 9.99], y_err=1)
    assert fit.stderr["x"] == pytest.approx(10**-0.5, rel=1e-3)
    assert np.ptp(fit.interval(3)) / 2 == pytest.approx(1.96 / 5**0.5, rel=1e-3)
    assert np.ptp(fit.interval(3, kind="prediction")) / 2 == pytest.approx(
        1.96 * 1.2**0.5, rel=0.01
    )
    assert fit.is_floored
    assert "They still set the standard errors" in fit.summary()


def test_many_quiet_rows_refute_their_error_bars():
    x = np.arange(50.0)
    fit = gls.fit(x, np.random.default_rng(0).normal(2 * x, 0.01), y_err=1)
    assert fit.stderr["x"] == pytest.approx(0.01 / (x.std() * 50**0.5), rel=0.35)
    assert fit.is_floored is False
    assert "The rows refute them" in fit.summary()


def test_percentages_of_noisy_values_leave_no_bias():
    rng, runs = np.random.default_rng(0), 30
    true = rng.uniform(1, 20, (runs, 10_000))
    x, y = rng.normal(true, 0.1 * true), rng.normal(5 + 2 * true, 0.15 * (5 + 2 * true))
    fits = fit_runs(x, y, x_err="10%", y_err="15%")
    for name, truth in ("intercept", 5), ("x", 2):
        z = (fits.params[name] - truth) / fits.stderr[name]
        assert abs(z.mean()) < 3 / runs**0.5
        assert z.std() == pytest.approx(1, abs=3 / (2 * runs) ** 0.5)


def weak_predictor(runs, n, x_err):
    """Fits of y = 1 + 2 x, with a noise of 0.5, where the true x has a spread of 1."""
    rng = np.random.default_rng(0)
    true = rng.normal(size=(runs, n))
    return fit_runs(rng.normal(true, x_err), rng.normal(1 + 2 * true, 0.5), x_err=x_err, y_err=0.3)


@pytest.mark.filterwarnings("ignore:.*have no verified minimum")  # counted below
@pytest.mark.parametrize("x_err", [1, 1.5])
def test_intervals_hold_when_x_is_no_better_than_its_error(x_err):
    fits = weak_predictor(250, 100, x_err)
    (low, high), slopes = intervals(fits, "x"), fits.params["x"]
    assert fits.converged.mean() > 0.98
    assert coverage((low, high), 2) >= 0.93  # a fit without an interval counts as a miss
    assert np.isinf(high).mean() < 0.1  # these cover at no cost
    assert np.nanmedian(high - slopes) > 1.2 * np.nanmedian(slopes - low)


def test_a_measured_x_is_drawn_to_the_centre_and_a_design_point_is_not():
    fits, at = weak_predictor(60, 1000, 1), 2 * 2**0.5
    # Measured at two standard deviations, the true x is normal about half that, with variance 1/2.
    for x_err, mean, variance in (1, 1 + at, 2.25), (0, 1 + 2 * at, 0.25):
        ends = np.array([fits[run].interval(at, kind="prediction", x_err=x_err) for run in fits])
        assert ends.mean() == pytest.approx(mean, abs=0.15)
        held = np.diff(stats.norm.cdf(ends, mean, variance**0.5))
        assert held.mean() == pytest.approx(0.95, abs=max(0.02, 3 * held.std() / len(held) ** 0.5))


@pytest.mark.parametrize("moved", [1, 8], ids=["in_one_predictor", "in_all"])
@pytest.mark.parametrize(("n", "noise"), [(100, 0.3), (400, 1)])
def test_rows_displaced_in_x_do_not_flatten_the_law(n, noise, moved):
    rng, runs = np.random.default_rng(0), 50
    true = rng.normal(size=(runs, n, 8))
    x = rng.normal(true, 0.1)
    x[:, : n // 10, :moved] += 6
    fits = fit_runs(x, rng.normal(true.sum(axis=2), noise), x_err=0.1, y_err=0.1)
    assert fits.converged.all()
    assert fits.params["x1"] == pytest.approx(np.ones(runs), abs=0.25)
    held = np.abs(fits.params["x1"] - 1) < 1.96 * fits.stderr["x1"]
    assert held.mean() > 0.95 - chance(0.95, runs)


@pytest.mark.parametrize("rounded", [True, False])
def test_scores_that_are_mostly_at_their_floor_keep_a_slope_and_a_width(rounded):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 300))
    y = np.clip(np.round(rng.normal(0.95 + x)) if rounded else rng.normal(0.45 + x), 1, 5)
    assert np.mean(y == 1) == pytest.approx(0.65, abs=0.02)
    low, high = intervals(fit_runs(x, y), "x")
    assert low.min() > 0
    assert (high - low).min() > 0.03  # a quarter of least squares' width


def test_rows_of_no_weight_are_as_if_absent_from_a_small_wild_sample():
    rng, kept = np.random.default_rng(0), np.arange(30) % 5 > 0
    x = rng.normal(size=(200, 30))
    y = x + 0.3 * rng.standard_t(2, x.shape) + rng.normal(0, 3, x.shape) * ~kept
    weighted = fit_runs(x, y, x_err=0.1, y_err=0.1, weights=1.0 * kept)
    without = fit_runs(x[:, kept], y[:, kept], x_err=0.1, y_err=0.1)
    assert weighted.params["x"] == pytest.approx(without.params["x"], abs=1e-5)
    assert weighted.stderr["x"] == pytest.approx(without.stderr["x"], rel=1e-5)


def test_a_few_black_holes_with_large_error_bars_raise_no_alarm(data_dir):
    table = pytest.importorskip("pandas").read_csv(data_dir / "BHcompilation_updated.csv")
    table = table.query("SELECTED == 1 and UPPERLIMIT == 0")
    fit = gls.fit("SIG", "MBH", data=table, x_err="DSIG", y_err="DMBH")
    assert fit.n == 195
    assert "measurement error" not in fit.summary()
    assert fit.params["SIG"] == pytest.approx(5.16, abs=0.24)  # linmix's


def test_a_rival_law_is_reported_and_the_errors_reach_it():
    # Four rows far out in x either show that the law is flat, or were displaced.
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (40, 40))
    y = rng.normal(x)
    x[:, :4] = rng.normal(8, 0.1, (40, 4))
    fits = fit_runs(x, y)
    rivalled = [fit for fit in map(fits.__getitem__, fits) if fit.rival]
    assert len(rivalled) > len(fits) / 2
    assert "ANOTHER LAW" in rivalled[0].summary()
    for fit in rivalled:
        (low, high), gap = fit.conf_int()["x"], abs(fit.rival["x"] - fit.params["x"])
        assert low < fit.rival["x"] < high
        assert 2 * fit.stderr["x"] > gap


def test_clean_rows_seldom_have_a_rival():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 40))
    fits = fit_runs(x, rng.normal(x))
    assert np.mean([fits[run].rival is not None for run in fits]) < 0.03


@pytest.mark.parametrize("groups", [None, np.arange(200) % 8], ids=["one_law", "groups"])
def test_a_predictor_that_is_only_its_error_is_named_and_spoils_no_other(groups):
    rng, runs = np.random.default_rng(5), 60
    true = rng.normal(0, 0.5, (runs, 200))
    x = np.stack([rng.normal(true, 0.05), rng.normal(1, 0.05, true.shape)], 2)
    fits = fit_runs(x, rng.normal(3 + 1.2 * true, 0.1), groups=groups, x_err=0.05, y_err=0.05)
    assert fits.converged.all()
    assert np.mean(["x2" in fits[run].undetermined for run in fits]) > 0.95 - chance(0.95, runs)
    assert fits.params["x1"] == pytest.approx(np.full(runs, 1.2), abs=0.15)
    assert coverage(intervals(fits, "x1"), 1.2) > 0.95 - chance(0.95, runs)
    assert np.median(fits.stderr["x1"]) < 0.03


def test_a_fixed_slope_lets_its_collinear_partner_be_corrected():
    rng = np.random.default_rng(6)
    true = rng.normal(0, 1, 4000)
    x, y = rng.normal(true[:, None], 0.5, (4000, 2)), rng.normal(3 * true, 0.1)
    fit = gls.fit(x, y, x_err=0.5, y_err=0.1, fixed={"x2": 1})
    assert fit.params["x1"] == pytest.approx(2, abs=3 * fit.stderr["x1"])
    assert fit.stderr["x1"] < 0.04


def test_one_pair_among_single_rows_leaves_the_correction_on():
    rng, groups = np.random.default_rng(7), np.maximum(np.arange(300), 1)
    true = rng.normal(0, 0.5, (60, 300))
    x, y = rng.normal(true, 0.2), rng.normal(3 + 1.2 * true, 0.14)
    fits = fit_runs(x, y, groups=groups, x_err=0.2, y_err=0.05)
    uncorrected = 1.2 / (1 + 0.2**2 / 0.5**2)
    assert abs(fits.params["x"].mean() - 1.2) < (1.2 - uncorrected) / 4


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("effects", ["none", "offsets"])
@pytest.mark.parametrize("model", ["linear", "a + b * x"])
def test_a_group_without_weight_is_as_good_as_absent(model, effects, clustered):
    rng, groups = np.random.default_rng(8), np.arange(90) % 3
    x = rng.normal(size=90)
    rows = {"x": x, "y": rng.normal(x), "groups": groups}
    rows |= {"clusters": np.arange(90) % 45} if clustered else {}
    fit = gls.fit(**rows, weights=groups != 1, model=model, group_effects=effects)
    fewer = {name: own[groups != 1] for name, own in rows.items()}
    plain = gls.fit(**fewer, model=model, group_effects=effects)
    assert fit.params == pytest.approx(plain.params, rel=1e-5)
    assert fit.stderr == pytest.approx(plain.stderr, rel=1e-5)
    assert "Converged" in fit.summary()


@pytest.mark.parametrize("in_dex", [False, True])
def test_errors_on_x_leave_a_power_law_its_prefactor(in_dex):
    rng, shape = np.random.default_rng(9), (30, 4000)
    true, noise = rng.lognormal(0, 0.5, shape), rng.normal(0, 0.12, shape)
    x, y = true * (np.exp(noise) if in_dex else 1 + noise), rng.normal(2, 0.1, shape) * true**1.2
    x_err = gls.dex(0.12 / np.log(10)) if in_dex else "12%"
    fits = fit_runs(x, y, model="power", x_err=x_err, y_err="5%")
    z = (fits.params["prefactor"] - 2) / fits.stderr["prefactor"]
    assert abs(z.mean()) < 3 / len(z) ** 0.5
