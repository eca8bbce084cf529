"""Predictions and intervals with group effects, and with degrees of freedom by combination."""

import numpy as np
import pytest
from scipy import special

import gls
from tests.findings import made_up_effects, with_effects, with_findings

X = np.array([[4.0, 2.0], [9.0, 1.5], [2.0, 5.0]])


def power_law(x, prefactor, x1, x2):
    return prefactor * x[0] ** x1 * x[1] ** x2


def design(model):
    return np.c_[np.ones(len(X)), X if model == "linear" else np.log(X)]


def half_width(ends, model):
    return np.diff(ends if model == "linear" else np.log(ends), axis=0)[0] / 2


def with_known_variances(fit, **changes):
    """Return the fit with normal quantiles: its dof are infinite, and its groups very many."""
    found = fit._findings
    scatter = type(found.scatter)(**vars(found.scatter) | {"dof": np.inf + found.scatter.dof})
    covariance = found.covariance._replace(dof=np.inf)
    return with_findings(fit, covariance=covariance, scatter=scatter, **changes)


@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
def test_a_group_has_its_own_line_and_a_new_one_adds_their_spread(sample, model):
    plain = gls.fit(**sample(2000, groups=1000), model=model, method="ols")
    effects, params, covariances = made_up_effects(plain)
    fit, rows = with_known_variances(plain, effects=effects), design(model)
    z = pytest.approx(np.full(len(X), 1.96), rel=2e-3)  # Student's, for 1,000 groups

    own = rows @ params[7]
    assert fit.predict(X, 7) == pytest.approx(own if model == "linear" else np.exp(own))
    errors = np.sqrt(np.diag(rows @ covariances[7] @ rows.T))
    assert half_width(fit.interval(X, group=7), model) / errors == z
    assert fit.probability(X, fit.predict(X, 7), group=7) == pytest.approx([0.5] * 3)

    alike = with_known_variances(plain, between_groups=None)
    np.testing.assert_equal(fit.predict(X), plain.predict(X))
    np.testing.assert_equal(fit.interval(X), alike.interval(X))
    if model != "power":  # whose prediction interval is symmetric on neither scale
        matrix = rows @ plain._estimate.law.natural_map()[0]
        rest = half_width(alike.interval(X, kind="prediction"), model) / 1.96
        errors = np.sqrt(np.diag(matrix @ effects.new_group @ matrix.T) + rest**2)
        assert half_width(fit.interval(X, kind="prediction"), model) / errors == z


def test_a_function_has_offsets(sample):
    plain = gls.fit(**sample(2000, groups=1000), model=power_law, method="ols")
    fit = with_known_variances(plain, effects=made_up_effects(plain)[0])
    assert fit.group_effects == "offsets"
    assert fit.predict(X, 3) == pytest.approx(plain.predict(X) + fit.offsets[3])
    assert np.mean(fit.interval(X, group=3), axis=0) == pytest.approx(fit.predict(X, 3))
    alike = with_known_variances(plain, between_groups=None)
    wide, narrow = (half_width(f.interval(X, kind="prediction"), "linear") for f in (fit, alike))
    assert np.sqrt(wide**2 - narrow**2) == pytest.approx([1.96 * fit.offset_spread] * 3, rel=0.01)


def test_a_well_measured_group_does_not_pay_for_there_being_few(sample):
    plain = gls.fit(**sample(400, groups=2), method="ols")
    effects, _, covariances = made_up_effects(plain)
    effects.covariances[:] *= 1e-4
    errors = 1e-2 * np.sqrt(np.diag(design("linear") @ covariances[0] @ design("linear").T))
    ends = with_findings(plain, effects=effects).interval(X, group=0)
    assert half_width(ends, "linear") / errors == pytest.approx([1.97] * 3, abs=0.01)


@pytest.mark.parametrize("model", ["linear", "loglinear", "power", power_law])
@pytest.mark.parametrize("dress", [with_findings, with_effects])
def test_a_label_for_each_point_is_the_same_as_one_at_a_time(sample, model, dress):
    fit = dress(gls.fit(**sample(15, groups=5), model=model, method="gls"))
    labels = [3, None, 0]
    for call in (
        fit.predict,
        fit.interval,
        lambda x, group: fit.interval(x, kind="prediction", group=group),
    ):
        expected = [call(x, group=label) for x, label in zip(X, labels, strict=True)]
        assert np.transpose(call(X, group=labels)) == pytest.approx(np.array(expected), rel=1e-7)
    for bad, message in [([0, 1], "one for each point"), ([0, 1, 9], "unknown name 9")]:
        with pytest.raises(gls.InputError, match=message):
            fit.predict(X, bad)


def test_a_tuple_is_one_label_where_labels_are_tuples(sample):
    labels = np.empty(60, object)
    labels[:] = [("JET", 1, 0), ("JET", 2, 0)] * 30
    fit = with_effects(gls.fit(**sample(), groups=labels, method="ols"))
    np.testing.assert_equal(fit.predict(X, labels[1]), fit.predict(X, [labels[1]] * 3))


@pytest.mark.parametrize("model", ["linear", power_law])
def test_each_combination_has_its_own_degrees_of_freedom(sample, model):
    plain = gls.fit(**sample(), model=model, method="ols")
    root = np.linalg.cholesky(plain._findings.covariance.matrix)
    parts = np.array([np.outer(axis, axis) / 3 for axis in root.T for _ in range(3)])
    fit, matrix = with_findings(plain, dof_parts=parts), plain._estimate.law.natural_map()[0]

    def quantile(combination):
        shares = np.array([combination @ matrix @ own @ matrix.T @ combination for own in parts])
        return special.stdtrit(shares.sum() ** 2 / (shares**2).sum(), 0.975)

    for (name, (_, high)), axis in zip(fit.conf_int().items(), np.eye(3), strict=True):
        assert high - fit.params[name] == pytest.approx(quantile(axis) * fit.stderr[name])
        assert fit.test(gls.Constraint({name: 1}, high)).p_value == pytest.approx(0.05)
    gradients = design("linear")
    if callable(model):
        gradients = design("power") * [1 / fit.params["prefactor"], 1, 1] * fit.predict(X)[:, None]
    expected = [quantile(own) * np.sqrt(own @ fit.cov @ own) for own in gradients]
    assert half_width(fit.interval(X), "linear") == pytest.approx(expected, rel=1e-5)
    for scale, dof in [(1e-3, fit.dof), (1e3, 1)]:
        low, high = with_findings(plain, dof_parts=scale * parts).conf_int()["x1"]
        assert (high - low) / 2 == pytest.approx(special.stdtrit(dof, 0.975) * fit.stderr["x1"])


def test_an_undetermined_parameter_has_an_endless_interval(sample):
    plain = gls.fit(**sample(), model="loglinear", method="ols")
    fit = with_findings(plain, undetermined=("prefactor", "x2"))
    endless = {"prefactor": (0, np.inf), "x2": (-np.inf, np.inf)}
    assert fit.conf_int() == plain.conf_int() | endless
    assert (fit.undetermined, plain.undetermined) == (("prefactor", "x2"), ())
    with pytest.raises(gls.InputError, match="do not determine x2"):
        fit.test(gls.Constraint({"x2": 1}, 0))
