"""The default method on simulated devices, whose law, offsets and slopes are known.

A limit on a share is the documented one, widened by `chance` where the runs are few.
"""

import numpy as np
import pytest

import gls
from tests.studies import SLOPES, chance, coverage, devices, fit_runs, intervals, one_run

TRUTH = {"intercept": 3, "x1": 1.2, "x2": -0.5}


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_groups_of_one_row_give_the_ungrouped_fit():
    rows = one_run(devices(np.random.default_rng(0), 1, [1] * 40)[0])
    grouped, plain = gls.fit(**rows), gls.fit(**rows | {"groups": None})
    assert grouped.params == pytest.approx(plain.params, rel=1e-6)
    assert grouped.cov == pytest.approx(plain.cov, rel=1e-5)
    assert grouped.conf_int()["x1"] == pytest.approx(plain.conf_int()["x1"], rel=1e-5)


@pytest.mark.parametrize("fault", ["offset", "slope", "noise"])
def test_one_wholly_wrong_device_among_twelve_costs_little(fault):
    rng = np.random.default_rng(0)
    rows, truth = devices(rng, 60, [25] * 12, offsets=0.1, slopes=0.05)
    wrong = rows["groups"] == 0
    without = fit_runs(**rows, weights=1.0 * ~wrong)
    rows["y"][:, wrong] += {
        "offset": 3,
        "slope": -3 * (rows["x"][:, wrong, 0] - truth.centres[:, :1, 0]),
        "noise": rng.normal(0, 2, (60, 25)),
    }[fault]
    fits = fit_runs(**rows)
    for name, value in TRUTH.items():
        assert rms(fits.params[name] - value) < 1.25 * rms(without.params[name] - value)
        assert rms(fits.stderr[name]) < 1.25 * rms(without.stderr[name])


@pytest.mark.parametrize("sizes", [[30, 12], [30, 12, 50]], ids=["two", "three"])
def test_a_few_devices_have_honest_intervals(sizes):
    runs = 200
    fits = fit_runs(**devices(np.random.default_rng(0), runs, sizes, slopes=0.2)[0])
    ends = np.array([list(fits[run].conf_int().values()) for run in fits])
    assert fits.converged.all() and np.isfinite(ends).all()
    for own, value in zip(ends.transpose(1, 2, 0), TRUTH.values(), strict=True):
        assert coverage(own, value) >= 0.9


def test_a_slope_that_rests_on_the_means_of_two_devices_is_undetermined():
    rng, groups = np.random.default_rng(0), np.arange(50) % 2
    x = np.column_stack([rng.normal(size=50), groups + 1])
    fit = gls.fit(x, rng.normal(3 + x @ SLOPES + 0.3 * groups, 0.1), y_err=0.05, groups=groups)
    assert "x2" in fit.undetermined and "x1" not in fit.undetermined
    assert fit.conf_int()["x2"] == (-np.inf, np.inf)
    assert fit.params["x1"] == pytest.approx(1.2, abs=0.05)
    assert any("NOT DETERMINED" in line and "x2" in line for line in fit.summary().splitlines())
    with pytest.raises(gls.InputError, match="do not determine x2"):
        fit.test(gls.Constraint({"x2": 1}, 0))


def test_the_means_of_eight_devices_determine_it():
    rng, runs, groups = np.random.default_rng(0), 100, np.arange(160) % 8
    x = np.stack([rng.normal(size=(runs, 160)), rng.normal(size=(runs, 8))[:, groups]], 2)
    y = rng.normal(3 + x @ SLOPES + rng.normal(0, 0.3, (runs, 8))[:, groups], 0.1)
    ends = intervals(fit_runs(x, y, y_err=0.05, groups=groups), "x2")
    assert np.isfinite(ends).all()
    assert coverage(ends, -0.5) > 0.95 - chance(0.95, runs)


@pytest.fixture(scope="module")
def twenty_devices():
    rows, truth = devices(np.random.default_rng(0), 40, [30] * 20, offsets=0.3, slopes=0.2)
    fits = fit_runs(**rows)
    return [fits[run] for run in fits], truth


def test_the_spreads_are_the_true_ones(twenty_devices):
    spreads = [[fit.offset_spread, *fit.slope_spread.values()] for fit in twenty_devices[0]]
    assert np.mean(spreads, axis=0) == pytest.approx([0.3, 0.2, 0.2], rel=0.1)


def test_devices_that_are_alike_have_hardly_any_spread():
    fits = fit_runs(**devices(np.random.default_rng(0), 20, [30] * 20, offsets=0)[0])
    assert np.median([fits[run].offset_spread for run in fits]) < 0.02
    assert np.median([fits[run].slope_spread["x1"] for run in fits]) < 0.04


def test_the_offsets_are_the_true_ones_within_their_errors(twenty_devices):
    fits, truth = twenty_devices
    misses = [list(fit.offsets.values()) for fit in fits] - truth.offsets
    assert rms(misses) < 0.1
    errors = [list(fit.offsets_stderr.values()) for fit in fits]
    assert rms(misses / errors) == pytest.approx(1, abs=0.25)


def test_a_known_device_is_predicted_on_its_own_line(twenty_devices):
    (fits, truth), labels = twenty_devices, range(20)
    steps = np.random.default_rng(1).normal(0, 0.3, truth.centres.shape)
    points = truth.centres + steps
    values = 3 + truth.centres @ SLOPES + truth.offsets + np.vecdot(steps, truth.slopes)
    pairs = list(zip(fits, points, strict=True))
    assert rms([fit.predict(at, group=labels) for fit, at in pairs] - values) < 0.05
    assert rms([fit.predict(at) for fit, at in pairs] - values) > 0.25
    ends = np.stack([fit.interval(at, group=labels) for fit, at in pairs], 1)
    assert coverage(ends, values) == pytest.approx(0.95, abs=chance(0.95, values.size))


def plane(x, intercept=3, x1=1, x2=-0.3):
    return intercept + x1 * x[0] + x2 * x[1]


@pytest.fixture(params=["linear", "loglinear", "power", "function", "written"])
def fit_devices(request):
    """Return the rows of six devices, and a fit of them or of other rows under each model."""
    rows = one_run(devices(np.random.default_rng(0), 1, [20, 8, 30, 12, 25, 16], slopes=0.1)[0])

    def fit(**changes):
        own, model = rows | changes, request.param
        if model in ("loglinear", "power"):
            own |= {name: np.exp(own[name]) for name in ("x", "y")}
            own |= {name: gls.relative(own[name]) for name in ("x_err", "y_err")}
        elif model == "function":
            model, own["scale"] = plane, "linear"
        elif model == "written":
            own["x"] = {"u": own["x"][:, 0], "v": own["x"][:, 1]}
            model, own["scale"] = "intercept + x1 * u + x2 * v", "linear"
        found = gls.fit(**own, model=model)
        assert found.offset_spread > 0.1
        return found

    return rows, fit


def repeated(rows, counts):
    return {name: rows[name].repeat(counts, 0) for name in ("x", "y", "groups")}


def test_whole_weights_are_repeats(fit_devices):
    rows, fit = fit_devices
    counts = np.resize([1, 2, 0, 3, 1], len(rows["y"]))
    weighted, plain = fit(weights=counts), fit(**repeated(rows, counts))
    assert weighted.params == pytest.approx(plain.params, rel=1e-4)
    assert weighted.stderr == pytest.approx(plain.stderr, rel=1e-3)


def test_clusters_keep_copies_of_rows_from_narrowing_the_errors(fit_devices):
    rows, fit = fit_devices
    once = fit(group_effects="offsets")
    copied = repeated(rows, 9) | {"group_effects": "offsets"}
    clustered = fit(**copied, clusters=np.arange(len(rows["y"])).repeat(9))
    assert clustered.stderr["x1"] == pytest.approx(once.stderr["x1"], rel=0.25)
    assert clustered.stderr["x1"] > fit(**copied).stderr["x1"]


def test_a_correlation_of_errors_is_allowed_for(fit_devices, request):
    rng = np.random.default_rng(1)
    rows = one_run(devices(rng, 1, [300] * 6, x_err=0)[0])
    shared, own = rng.normal(0, 0.15, (2, 1800))
    rows["x"] += np.column_stack([shared, own])
    rows |= {"y": rows["y"] - shared, "x_err": 0.15, "y_err": np.hypot(0.15, 0.05)}
    name = "u" if "written" in request.node.name else "x1"
    found = fit_devices[1](**rows, corr={(name, "y"): -0.15 / rows["y_err"]})
    assert found.params["x1"] == pytest.approx(1.2, abs=3 * found.stderr["x1"])
    assert fit_devices[1](**rows).params["x1"] < 1.2 - 3 * found.stderr["x1"]


def test_a_bound_or_a_constraint_that_holds_a_slope_is_the_same_as_fixing_it(fit_devices):
    fit = fit_devices[1]
    fixed, bounded = fit(fixed={"x2": -0.3}), fit(bounds={"x2": (-0.3, 5)})
    assert (fixed.params["x2"], fixed.stderr["x2"], bounded.on_bounds) == (-0.3, 0, ["x2"])
    assert bounded.params == pytest.approx(fixed.params, abs=0.2 * fixed.stderr["x1"], rel=0.01)
    assert fit(constraints=gls.Constraint({"x2": 2}, -0.6)).params == pytest.approx(fixed.params)


def test_a_constraint_holds_and_leaves_no_error_across_it(fit_devices):
    found = fit_devices[1](constraints=gls.Constraint({"x1": 1, "x2": 1}, 0.7))
    assert found.params["x1"] + found.params["x2"] == pytest.approx(0.7)
    assert found.cov[1:, 1:].sum() == pytest.approx(0, abs=1e-12)
    assert found.params["x1"] == pytest.approx(1.2, abs=3 * found.stderr["x1"])


def test_every_statement_of_the_error_agrees(twenty_devices):
    fit = twenty_devices[0][0]
    ends, drawn = fit.conf_int(), fit.bootstrap(400, seed=0, workers=1)
    assert fit.interval([0, 0]) == pytest.approx(ends["intercept"])
    assert drawn.resample == "groups"
    for name, error in fit.stderr.items():
        assert drawn.stderr[name] == pytest.approx(error, rel=0.2)
        assert np.ptp(drawn.conf_int()[name]) == pytest.approx(np.ptp(ends[name]), rel=0.25)
    for end in ends["x1"]:
        tested = fit.test(gls.Constraint({"x1": 1}, end))
        assert (tested.p_value, *tested.stderr) == pytest.approx((0.05, fit.stderr["x1"]))
    assert fit.stderr["x1"] == pytest.approx(0.2 / 20**0.5, rel=0.4)  # the devices', not the rows'


def test_offsets_alone_agree_with_a_mixed_model():
    mixed = pytest.importorskip("statsmodels.regression.mixed_linear_model")
    runs, sizes = 10, [5, 80, 12, 40, 3, 25, 60, 9]
    rows = devices(np.random.default_rng(0), runs, sizes, x_err=0)[0] | {"y_err": None}
    fits, gaps, ratios = fit_runs(**rows, group_effects="offsets"), [], []
    for run in range(runs):
        design, ours = np.insert(rows["x"][run], 0, 1, axis=1), fits[run]
        theirs = mixed.MixedLM(rows["y"][run], design, rows["groups"]).fit(method="bfgs")
        gaps.append((list(ours.params.values()) - theirs.fe_params) / theirs.bse_fe)
        ratios.append(list(ours.stderr.values()) / theirs.bse_fe)
        assert ours.offset_spread == pytest.approx(theirs.cov_re[0, 0] ** 0.5, rel=0.05)
    assert rms(gaps) < 1 / 3  # an efficiency of 90 % leaves that much
    assert np.median(ratios, axis=0) == pytest.approx([1, 1, 1], abs=0.15)
