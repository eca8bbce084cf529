import numpy as np
import pytest
from scipy.optimize import minimize

import gls
from gls import Constraint

METHODS = ["gls", "gls-robust", "ols", "mle", "tls", "bisquare", "bayes", "kld"]
any_method = pytest.mark.parametrize("method", METHODS)
SUM = Constraint({"x1": 1, "x2": 2}, equals=0.3)


def power_law(x, prefactor, x1, x2):
    return prefactor * x[0] ** x1 * x[1] ** x2


@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
@pytest.mark.parametrize(
    "limits",
    [
        {"fixed": {"x2": -0.4}},
        {"fixed": {"first": 1.8}},
        {"fixed": {"first": 1.8, "x1": 1.3, "x2": -0.5}},
        {"bounds": {"x1": (None, 1.1)}},
        {"bounds": {"x1": (-9, 9), "x2": (-0.4, np.inf)}},
        {"bounds": {"first": (2.2, 2.4)}},
        {"constraints": [SUM]},
        {"constraints": [SUM], "fixed": {"first": 1.9}},
        {"constraints": [SUM], "bounds": {"x1": (1.3, 1.4)}},
    ],
    ids=str,
)
def test_the_minimum_is_that_of_slsqp(sample, model, limits):
    rows = sample(groups=2) | {"model": model}
    first = "intercept" if model == "linear" else "prefactor"
    limits = {
        kind: own
        if kind == "constraints"
        else {k.replace("first", first): v for k, v in own.items()}
        for kind, own in limits.items()
    }
    fit, objective = gls.fit(**rows, **limits, method="gls"), gls.Objective(**rows)
    ends = limits.get("bounds", {}) | {k: (v, v) for k, v in limits.get("fixed", {}).items()}
    box = [
        np.log(ends[k]) if k == "prefactor" and k in ends else ends.get(k, (None, None))
        for k in fit.params
    ]
    theirs = minimize(
        objective,
        objective.start,
        jac=True,
        method="SLSQP",
        bounds=[*box, (-9, 9), (-9, 9)],
        constraints=[{"type": "eq", "fun": lambda t: t[1] + 2 * t[2] - 0.3}]
        * ("constraints" in limits),
        options={"ftol": 1e-12, "maxiter": 500},
    )
    assert fit.objective == pytest.approx(theirs.fun, rel=1e-8)
    assert list(fit.params.values())[1:] == pytest.approx(theirs.x[1:3], abs=1e-5)
    for name, value in limits.get("fixed", {}).items():
        assert (fit.params[name], fit.stderr[name]) == (value, 0)
    for name, (low, high) in limits.get("bounds", {}).items():
        assert (low or -np.inf) <= fit.params[name] <= high


@any_method
@pytest.mark.parametrize("model", ["power", power_law])
def test_a_constraint_is_a_reparametrisation(sample, method, model):
    rows = sample(groups=2) | {"method": method, "sigma_obs": "scaled", "group_effects": "none"}
    if (method, model) == ("gls-robust", "power"):  # it allows for the bend within x's errors
        del rows["x_err"]
    found = gls.fit(**rows, model=model, constraints=SUM)
    free = gls.fit(**rows, model=lambda x, c, b: power_law(x, c, 0.3 - 2 * b, b))
    jacobian = np.array([[1, 0], [0, -2], [0, 1]])
    expected = jacobian @ list(free.params.values()) + [0, 0.3, 0]
    assert list(found.params.values()) == pytest.approx(expected, rel=1e-6)
    assert found.cov == pytest.approx(jacobian @ free.cov @ jacobian.T, rel=1e-3)


@any_method
def test_a_fixed_slope_is_a_known_term(sample, method):
    rows = sample()
    (a, b), y = rows["x"].T, rows["y"]
    options = {"x_err": {"a": 0.1}, "y_err": rows["y_err"], "method": method}
    found = gls.fit({"a": a, "b": b}, y, fixed={"b": -1}, **options)
    plain = gls.fit({"a": a}, y + b, **options)
    assert found.params == pytest.approx(plain.params | {"b": -1}, rel=1e-6)
    assert found.cov[:2, :2] == pytest.approx(plain.cov, rel=1e-5)
    assert found.conf_int()["a"] == pytest.approx(plain.conf_int()["a"], rel=1e-5)


@any_method
@pytest.mark.parametrize("model", ["loglinear", power_law])
def test_a_bound_acts_only_when_reached(sample, method, model):
    rows = sample() | {"method": method, "model": model}
    loose = gls.fit(**rows, bounds={"prefactor": (0, None), "x1": (0, 5)})
    assert loose.params == pytest.approx(gls.fit(**rows).params, rel=1e-6)
    tight = gls.fit(**rows, bounds={"x1": (0, 1.15)})
    assert tight.params["x1"] == 1.15
    assert tight.params == pytest.approx(gls.fit(**rows, fixed={"x1": 1.15}).params, rel=1e-3)


def test_a_repeated_constraint_counts_once(sample):
    twice = gls.fit(
        **sample(), constraints=[SUM, Constraint({"x1": -2, "x2": -4}, -0.6)], method="gls"
    )
    assert twice.stderr == pytest.approx(gls.fit(**sample(), constraints=SUM, method="gls").stderr)


@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
def test_a_poor_start_does_no_harm(sample, model):
    found = gls.fit(**sample(), model=model, start={"x1": -40, "x2": 25}, method="gls")
    assert found.params == pytest.approx(
        gls.fit(**sample(), model=model, method="gls").params, rel=1e-6
    )


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"fixed": {"x1": np.nan}}, "finite number"),
        ({"fixed": {"x1": "1"}}, "finite number"),
        ({"fixed": {"prefactor": 0}}, "positive"),
        ({"bounds": {"prefactor": (-2, -1)}}, "positive"),
        ({"bounds": {"x1": (2, 1)}}, "low < high"),
        ({"bounds": {"x1": 2}}, "low < high"),
        ({"bounds": {"x1": (0, 1)}, "fixed": {"x1": 2}}, "outside its bounds"),
        ({"bounds": {"x1": (0, 1)}, "start": {"x1": 2}}, "outside its bounds"),
        ({"constraints": SUM, "fixed": {"x1": 1, "x2": 1}}, "contradict"),
        ({"constraints": SUM, "bounds": {"x1": (1, 2), "x2": (1, 2)}}, "No parameters meet"),
        ({"constraints": Constraint({"prefactor": 1, "x1": 1})}, "cannot mix"),
        ({"constraints": [{"x1": 1}]}, "gls.Constraint"),
    ],
)
def test_bad_restrictions_are_refused(sample, limits, message):
    with pytest.raises(gls.InputError, match=message):
        gls.fit(**sample(), model="power", **limits, method="gls")


@pytest.mark.parametrize(
    "arguments", [({},), ({"a": 0},), ({"a": np.inf},), ({"a": 1}, None), ("a",)]
)
def test_a_bad_constraint_is_refused(arguments):
    with pytest.raises(gls.InputError):
        Constraint(*arguments)
