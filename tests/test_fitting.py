import numpy as np
import pytest

import gls

METHODS = ["gls", "gls-robust", "ols", "mle", "tls", "bisquare", "bayes", "kld"]
any_method = pytest.mark.parametrize("method", METHODS)
any_model = pytest.mark.parametrize("model", ["linear", "loglinear", "power"])


def values(mapping):
    return np.array(list(mapping.values()))


@any_method
@any_model
def test_densities_near_1e20_and_masses_near_1e42(sample, method, model):
    rows, units = sample(groups=2) | {"method": method, "model": model}, np.array([1e20, 1e-15])
    scaled = {
        name: rows[name] * (units if name[0] == "x" else 1e42)
        for name in ("x", "y", "x_err", "y_err")
    }
    plain, found = gls.fit(**rows), gls.fit(**rows | scaled)
    factor = 1e42 / units if model == "linear" else 1
    assert values(found.params)[1:] == pytest.approx(values(plain.params)[1:] * factor, rel=1e-6)
    assert values(found.stderr)[1:] == pytest.approx(values(plain.stderr)[1:] * factor, rel=1e-5)
    ends = np.array(plain.interval([4, 2], kind="prediction"))
    assert found.interval(units * [4, 2], kind="prediction") == pytest.approx(1e42 * ends, rel=1e-5)


@any_method
def test_x_offset_by_1e12(sample, method):
    rows = sample() | {"method": method}
    far = rows["x"] + 1e12
    plain, found = (
        gls.fit(**rows | {"x": far - 1e12}),
        gls.fit(**rows | {"x": far}),
    )
    assert values(found.params)[1:] == pytest.approx(values(plain.params)[1:], rel=1e-6)
    assert found.predict([1e12 + 4, 1e12 + 2]) == pytest.approx(plain.predict([4, 2]), rel=1e-6)
    assert found.interval([1e12 + 4, 1e12 + 2]) == pytest.approx(plain.interval([4, 2]), rel=1e-6)


@any_method
@any_model
def test_the_order_of_rows_does_not_matter(sample, method, model):
    rows, order = sample(groups=3), np.random.default_rng(0).permutation(60)
    plain = gls.fit(**rows, method=method, model=model)
    found = gls.fit(**{name: own[order] for name, own in rows.items()}, method=method, model=model)
    assert found.params == pytest.approx(plain.params, rel=1e-6)
    assert found.residuals == pytest.approx(plain.residuals[order], abs=1e-5)


@any_method
@any_model
@pytest.mark.parametrize("n", [2, 3, 30])
def test_points_exactly_on_the_line(method, model, n):
    x = np.arange(1.0, n + 1)
    y = 2 + 3 * x if model == "linear" else 2 * x**3
    # The likelihoods also prefer a small sigma_mod, which with errors on x moves them off the line.
    x_err = 0 if method in ("mle", "bayes") else 0.01
    errors = {"x_err": x_err, "y_err": 0.1}
    if model != "linear":
        errors = {name: gls.relative(size) for name, size in errors.items()}
    fit = gls.fit(x, y, **errors, method=method, model=model)
    assert fit.converged
    assert values(fit.params) == pytest.approx([2, 3], rel=1e-7)
    assert n == 2 or np.isfinite(fit.cov).all()


@pytest.mark.parametrize("slope", [0, 3])
def test_an_exact_line_has_no_distance(slope):
    x = np.arange(10.0)
    fit = gls.fit(x, 2 + slope * x, x_err=0.1, y_err=0.2, method="gls")
    assert values(fit.params) == pytest.approx([2, slope], abs=1e-9)
    assert fit.objective == pytest.approx(0, abs=1e-12)
    assert fit.sigma_obs == pytest.approx(np.hypot(0.2, 0.1 * slope))


@any_method
@any_model
def test_a_group_of_one_row(sample, method, model):
    fit = gls.fit(**sample(), groups=["big"] * 59 + ["one"], method=method, model=model)
    assert fit.converged
    assert np.isfinite(fit.cov).all()
    assert np.isfinite(fit.interval([4, 2], kind="prediction", group="one")).all()


@pytest.mark.parametrize("method", ["gls", "gls-robust"])
def test_ten_thousand_groups(sample, method):
    fit = gls.fit(**sample(30_000, groups=10_000), model="loglinear", method=method)
    assert len(fit.sigma_obs) == 10_000
    assert values(fit.params) == pytest.approx([2, 1.2, -0.5], rel=0.01)
    assert (values(fit.stderr) < 0.01).all()


@pytest.mark.parametrize("method", ["gls", "tls"])
def test_an_infinite_best_slope_is_not_converged(method):
    with pytest.warns(gls.ConvergenceWarning, match="infinite"):
        fit = gls.fit([-1, 1, -1, 1], [-9, -9, 9, 9], x_err=1, y_err=1, method=method)
    assert not fit.converged
    with pytest.raises(gls.InputError, match="did not converge"):
        fit.bootstrap(10)


@any_method
def test_an_iteration_limit_is_not_converged(sample, method):
    with pytest.warns(gls.ConvergenceWarning, match="iteration limit"):
        assert not gls.fit(**sample(), model="power", method=method, max_iter=1).converged


@any_method
@any_model
def test_weights_are_repeated_rows(sample, method, model):
    rows, counts = sample(groups=2), np.random.default_rng(0).integers(4, size=60)
    weighted = gls.fit(**rows, weights=counts, method=method, model=model)
    repeated = {name: column.repeat(counts, 0) for name, column in rows.items()}
    assert weighted.params == pytest.approx(
        gls.fit(**repeated, method=method, model=model).params, rel=1e-6
    )


@any_method
@pytest.mark.parametrize("factor", [1e-12, 0.3, 1e12])
@pytest.mark.parametrize("whole", [False, True])
def test_the_size_of_the_weights_does_not_matter(sample, method, factor, whole):
    weights = np.random.default_rng(0).uniform(1, 4, 60)
    weights = weights.round() if whole else weights
    rows = sample(groups=2) | {"method": method, "model": "loglinear"}
    plain, found = (
        gls.fit(**rows, weights=weights),
        gls.fit(**rows, weights=factor * weights),
    )
    assert found.params == pytest.approx(plain.params, rel=1e-6)
    assert found.stderr == pytest.approx(plain.stderr, rel=1e-5)
    assert found.scatter_ratio == pytest.approx(plain.scatter_ratio, rel=1e-5)


@any_method
def test_a_row_of_zero_weight_is_as_if_absent(sample, method):
    rows = sample(groups=2)
    rows["y"][:5] *= 1000
    found = gls.fit(**rows, weights=np.arange(60) >= 5, method=method, model="loglinear")
    rest = gls.fit(
        **{name: own[5:] for name, own in rows.items()}, method=method, model="loglinear"
    )
    assert found.params == pytest.approx(rest.params, rel=1e-6)
    assert found.stderr == pytest.approx(rest.stderr, rel=1e-5)
    point = {"x": [4, 2], "kind": "prediction"}
    assert found.interval(**point) == pytest.approx(rest.interval(**point), rel=1e-5)


@pytest.mark.parametrize(
    ("options", "nearest"),
    [
        ({"model": "loglin"}, "loglinear"),
        ({"method": "OLS"}, "ols"),
        ({"sigma_obs": "scale"}, "scaled"),
        ({"family": "Laplace"}, "laplace"),
        ({"missing": "dorp"}, "drop"),
        ({"fixed": {"intercpt": 0}}, "intercept"),
        ({"start": {"X1": 0}}, "x1"),
        ({"bounds": {"X2": (0, 1)}}, "x2"),
        ({"constraints": [gls.Constraint({"X2": 1})]}, "x2"),
    ],
)
def test_an_unknown_name_gets_the_nearest(sample, options, nearest):
    with pytest.raises(gls.InputError, match=f"^{next(iter(options))}.*Did you mean '{nearest}'"):
        gls.fit(**sample(), **options)


@pytest.mark.parametrize(
    "name",
    [
        "model",
        "method",
        "sigma_obs",
        "family",
        "missing",
        "fixed",
        "bounds",
        "start",
        "constraints",
        "corr",
        "max_iter",
    ],
)
@pytest.mark.parametrize("value", [2.5, ["a"], np.ones(3)], ids=str)
def test_an_option_of_the_wrong_type_is_refused(sample, name, value):
    with pytest.raises(gls.InputError, match=name):
        gls.fit(**sample(), **{name: value})


def test_a_relative_spread_needs_y_away_from_zero():
    with pytest.raises(gls.InputError, match="y is zero in row 1 "):
        gls.fit([1, 2, 3], [-1, 0, 1], y_err=1, sigma_obs="relative", method="gls")


def test_compare_holds_each_methods_own_fit(sample):
    rows = sample(groups=2) | {"model": "loglinear"}
    found = gls.compare(**rows, family="laplace")
    assert list(found) == METHODS
    for method, fit in found.items():
        family = "laplace" if method.startswith("gls") else "normal"
        assert fit.params == gls.fit(**rows, method=method, family=family).params
    assert list(gls.compare(rows["x"], rows["y"])) == ["gls-robust", "ols", "bisquare"]
    assert list(gls.compare(**rows, methods=["tls", "gls"])) == ["tls", "gls"]


@pytest.mark.parametrize("options", [{"methods": []}, {"methods": ["odr"]}, {"method": "ols"}])
def test_compare_refuses_bad_methods(sample, options):
    with pytest.raises(gls.InputError, match="methods"):
        gls.compare(**sample(), **options)
