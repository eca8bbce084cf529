"""The default method against its plain reference, through the public names alone."""

import numpy as np
import pytest

import gls
from gls.reference import robust

# In standard errors, or relatively. The compiled iteration mostly stops within 1e-5 of its root.
TOLERANCE = 1e-4
LIMITS_TOLERANCE = 3e-3  # each limit's stand-in is interpolated in a table, to about 1e-4
any_model = pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
any_effects = pytest.mark.parametrize("effects", ["none", "offsets", "slopes"])


def devices(model="linear", sizes=(30, 12, 45, 5, 1, 20, 25), seed=0, scatter=0.1, spread=0.2):
    """Shuffled rows of devices that differ in offset, slopes, scatter and range; two outliers."""
    rng = np.random.default_rng(seed)
    count, groups = len(sizes), rng.permutation(np.repeat(range(len(sizes)), sizes))
    n = len(groups)
    true = rng.uniform(-1, 1, (n, 2)) * rng.uniform(0.2, 0.7, (count, 2))[groups]
    true += rng.normal(0, 0.3, (count, 2))[groups] + [3, 2]
    slopes = rng.normal([1.2, -0.5], spread, (count, 2))[groups]
    y = 4 + np.vecdot(true - [3, 2], slopes) + rng.normal(0, spread, count)[groups]
    x_err, y_err = rng.uniform(0.04, 0.1, (n, 2)), rng.uniform(0.03, 0.08, n)
    y += rng.normal(0, np.hypot(y_err, scatter * rng.uniform(0.6, 1.5, count)[groups]))
    y[np.flatnonzero(groups == np.argmax(sizes))[:2]] += [0.45, 1.5]
    x = rng.normal(true, x_err)
    if model in ("loglinear", "power"):
        x, y = np.exp(x), np.exp(y)
        x_err, y_err = x_err * x, y_err * y
    return {"x": x, "y": y, "x_err": x_err, "y_err": y_err, "groups": groups, "model": model}


def assert_matches(rows, tolerance=TOLERANCE, **options):
    rows = rows | options
    fit = gls.fit(**rows)
    expected = robust.fit(**rows | {"start": fit.params})
    params, ends = np.array(list(fit.params.values())), np.transpose(list(fit.conf_int().values()))
    errors = np.sqrt(np.abs(np.diag(expected.cov))) + 1e-4 * (np.diag(fit.cov) == 0)  # if fixed
    assert np.abs((params - expected.params) / errors).max() < tolerance
    assert np.abs((fit.cov - expected.cov) / np.outer(errors, errors)).max() < tolerance
    assert fit.dof == pytest.approx(expected.dof, rel=tolerance)
    reaches = (expected.intervals - expected.params) / errors
    assert (ends - params) / errors == pytest.approx(reaches, rel=tolerance, abs=tolerance)
    scatter = fit.intrinsic_scatter
    scatter = list(scatter.values()) if isinstance(scatter, dict) else [scatter]
    assert np.square(scatter) == pytest.approx(expected.scatter**2, rel=tolerance, abs=1e-7)
    assert (fit.offsets is None) == (expected.effects is None)
    if expected.effects is not None:
        assert_same_effects(fit, expected.effects, rows, tolerance)
    return fit


def assert_same_effects(fit, effects, rows, tolerance):
    def near(expected):
        return pytest.approx(expected, rel=tolerance, abs=tolerance / 10)

    assert list(fit.offsets.values()) == near(effects.offsets)
    assert list(fit.offsets_stderr.values()) == near(effects.offset_errors)
    assert fit.offset_spread**2 == near(effects.offset_spread**2)
    assert np.square(list(fit.slope_spread.values())) == near(effects.slope_spread**2)
    if not callable(rows["model"]) and "categories" not in rows:
        x, lines = rows["x"], effects.lines[rows["groups"]]
        own = fit.predict(x, group=rows["groups"])
        x, own = (np.log(x), np.log(own)) if "prefactor" in fit.params else (x, own)
        assert own == pytest.approx(lines[:, 0] + np.vecdot(lines[:, 1:], x), abs=tolerance / 10)


CORRELATED = {("x1", "x2"): 0.3, ("x2", "y"): -0.4}


@any_model
@pytest.mark.parametrize("sizes", [[12], [150]])
def test_one_law(model, sizes):
    assert_matches(devices(model, sizes), groups=None, corr=CORRELATED)


@any_model
@any_effects
def test_groups(model, effects):
    fit = assert_matches(devices(model), group_effects=effects, corr=CORRELATED)
    assert fit.outliers.any()
    assert effects == "none" or fit.offset_spread > 0.05
    assert effects != "slopes" or fit.slope_spread["x1"] > 0.05


@any_effects
def test_clusters(effects):
    rows, rng = devices(seed=1), np.random.default_rng(0)
    clusters = (rows["x"][:, 0] * 6).astype(int)
    rows["y"] += rng.normal(0, 0.1, (7, 40))[rows["groups"], clusters]
    assert_matches(rows, group_effects=effects, clusters=clusters)


@any_effects
@pytest.mark.parametrize("weights", [[2, 4, 2, 6, 0], [1, 0.7, 1.6]], ids=["repeats", "uneven"])
def test_weights(effects, weights):
    rows = devices("loglinear", [30, 25, 12, 40, 20], seed=2)
    assert_matches(rows, group_effects=effects, weights=np.resize(weights, len(rows["y"])))


@pytest.mark.parametrize("effects", ["none", "slopes"])
@pytest.mark.parametrize(
    "limit",
    [
        {"fixed": {"x2": -0.45}},
        {"fixed": {"prefactor": 4}},
        {"constraints": [gls.Constraint({"x1": 1, "x2": 2}, 0.2)]},
        {"bounds": {"x1": (None, 1.0), "x2": (-3, 3)}},
    ],
    ids=["slope", "prefactor", "constraint", "bound"],
)
def test_limits(effects, limit):
    fit = assert_matches(devices("loglinear", seed=3), group_effects=effects, **limit)
    assert fit.on_bounds == ["x1"] * ("bounds" in limit)


@pytest.mark.parametrize("effects", ["none", "slopes"])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("linear", {"x_err": {"x1": "3%", "x2": 0.06}, "y_err": "2%", "corr": CORRELATED}),
        ("linear", {"sigma_obs": "relative"}),
        ("linear", {"x_err": None, "y_err": None}),
        ("linear", {"family": gls.student_t(5)}),
        ("power", {"x_err": "6%", "y_err": "5%", "corr": CORRELATED}),
    ],
    ids=["percentages", "relative", "no_errors", "student", "power"],
)
def test_forms_of_errors(effects, model, options):
    rows = devices(model, seed=4, spread=0 if effects == "none" else 0.2)
    assert_matches(rows, group_effects=effects, **options)


@pytest.mark.parametrize("effects", ["none", "offsets"])
@pytest.mark.parametrize(("y_err", "is_floored"), [(0.09, True), (0.3, False)])
def test_rows_quieter_than_their_error_bars(effects, y_err, is_floored):
    rows = devices(sizes=[20] * 5, seed=5, scatter=0, spread=0)
    fit = assert_matches(rows, group_effects=effects, y_err=y_err)
    assert fit.is_floored is is_floored


def test_a_device_that_is_wholly_wrong():
    rows = devices(sizes=[15] * 14, seed=6, spread=0.1)
    wrong = rows["groups"] == 3
    rows["y"][wrong] += 0.6 + 1.5 * (rows["x"][wrong, 0] - rows["x"][wrong, 0].mean())
    assert_matches(rows)


@pytest.mark.parametrize("count", [2, 3, 6])
def test_a_predictor_that_only_differs_between_devices(count):
    rows = devices(sizes=[25] * count, seed=7)
    rows["x"][:, 1] = np.linspace(1, 3, count)[rows["groups"]]
    assert_matches(rows)


def test_categories():
    rows = devices(seed=8)
    assert_matches(rows, categories={"wall": np.resize(["C", "W", "Be"], len(rows["y"]))})


def curve(x, a, b, c):
    return a * x[0] ** b + c * x[1]


@pytest.mark.parametrize("effects", ["none", "offsets"])
@pytest.mark.parametrize(
    "form",
    [{"scale": "linear"}, {"scale": "log"}, {"sigma_obs": "relative"}],
    ids=["additive", "log", "relative"],
)
def test_a_function(effects, form):
    options = {"model": curve, "start": {"a": 2, "b": 0.8, "c": -0.5}, "corr": {("x1", "x2"): 0.3}}
    assert_matches(devices(seed=9), group_effects=effects, **options, **form)


@any_effects
def test_least_squares_leads_the_reference_to_the_same_root(effects):
    rows = devices(seed=10) | {"group_effects": effects}
    assert list(gls.fit(**rows).params.values()) == pytest.approx(
        robust.fit(**rows).params, abs=1e-5
    )


def censored(rows):
    """Return the rows with upper limits on the low y, each at its own depth, and a few lower."""
    y, rng = rows["y"], np.random.default_rng(0)
    least, most = np.quantile(y, rng.uniform(0.1, 0.6, len(y))), np.quantile(y, 0.93)
    limits = {"upper_limit": y < least, "lower_limit": y > most}
    return rows | limits | {"y": np.clip(y, least, most)}


@pytest.mark.parametrize(
    ("model", "effects", "options"),
    [
        ("linear", "none", {"groups": None, "corr": CORRELATED}),
        ("linear", "none", {"family": gls.student_t(5)}),
        ("power", "none", {"groups": None, "weights": np.resize([1, 2, 0, 1], 90)}),
        ("loglinear", "offsets", {}),
        ("linear", "slopes", {}),
    ],
)
def test_limits_on_y(model, effects, options):
    rows = censored(devices(model, [30, 20, 25, 12, 3], seed=11))
    rows["upper_limit"] |= (rows["groups"] == 4) & ~rows["lower_limit"]
    assert_matches(rows, LIMITS_TOLERANCE, group_effects=effects, **options)
