import functools
import math
import warnings

import numpy as np
import pytest

import gls

METHODS = ["gls", "gls-robust", "ols", "mle", "tls", "bisquare", "bayes", "kld"]


def power_law(x, prefactor, x1, x2):
    return prefactor * x[0] ** x1 * x[1] ** x2


def plane(x, intercept, x1, x2):
    return intercept + x1 * x[0] + x2 * x[1]


@pytest.mark.parametrize(("name", "function"), [("power", power_law), ("linear", plane)])
@pytest.mark.parametrize("form", ["constant", "relative", "scaled"])
@pytest.mark.parametrize("method", METHODS)
def test_a_function_equals_the_built_in(sample, name, function, form, method):
    if (name, form, method) == ("linear", "relative", "gls-robust"):
        pytest.skip("with relative scatter a function is treated like a power law")
    rows = sample(groups=2) | {"method": method, "sigma_obs": form}
    rows |= {"corr": {("x1", "y"): -0.4, ("x1", "x2"): 0.3}, "weights": np.linspace(1, 2, 60)}
    if method == "gls-robust":  # a function has no slopes to vary, and is taken as straight
        rows["group_effects"] = "none"
        if name == "power":
            del rows["x_err"], rows["corr"]
    found, built_in = (
        gls.fit(**rows, model=function),
        gls.fit(**rows, model=name),
    )
    assert found.params == pytest.approx(built_in.params, rel=1e-6)
    assert found.objective == pytest.approx(built_in.objective, rel=1e-6)
    assert found.stderr == pytest.approx(built_in.stderr, rel=1e-3)
    assert found.predict([4, 2]) == pytest.approx(built_in.predict([4, 2]), rel=1e-6)


def test_the_galaxies_power_law_as_a_function(galaxies):
    found = gls.fit(
        **galaxies,
        model=lambda v, prefactor, x: prefactor * v**x,
        sigma_obs="relative",
        method="gls",
    )
    assert found.params == pytest.approx(
        gls.fit(**galaxies, model="power", method="gls").params, rel=1e-6
    )


X = np.linspace(0.2, 10, 80)
CURVES = {
    "decay": (lambda x, a, k, c: a * np.exp(-k * x) + c, X, [5, 0.6, 1]),
    "growth": (lambda x, a, k: a * np.exp(k * x), X, [0.3, 0.4]),
    "slow decay": (lambda x, a, tau: a * np.exp(-x / tau), 100 * X, [2000, 300]),
    "saturation": (lambda x, top, half: top * x / (half + x), X, [200, 2]),
    "gaussian": (lambda x, a, mu, s: a * np.exp(-(((x - mu) / s) ** 2) / 2), X, [10, 6, 1.2]),
    "lorentzian": (lambda x, a, mu, w: a / (1 + ((x - mu) / w) ** 2), X, [3, 4, 0.8]),
    "logistic": (lambda x, top, k, mid: top / (1 + np.exp(-k * (x - mid))), X, [50, 1.3, 5]),
    "cubic": (lambda x, a, b, c, d: np.polyval([a, b, c, d], x), X, [0.1, -1, 2, 7]),
    "logarithm": (lambda x, a, b: a + b * np.log(x), X, [4, -2]),
    "arrhenius": (lambda t, a, e: a * np.exp(-e / t), 300 + 30 * X, [1e5, 2000]),
    "density law": (lambda n, a, b: a * n**b, 1e19 * X, [2e-14, 0.7]),
    "offset power": (lambda x, a, b, c: a * x**b + c, X, [2, 1.5, 10]),
}


@pytest.mark.parametrize("method", ["gls", "gls-robust", "ols"])
@pytest.mark.parametrize(("function", "x", "truth"), CURVES.values(), ids=CURVES)
def test_typical_curves_need_no_starting_values(function, x, truth, method):
    rng, mean = np.random.default_rng(0), function(x, *truth)
    x_err, y_err = 0.001 * np.ptp(x), 0.01 * np.ptp(mean)
    x_seen, y_seen = rng.normal(x, x_err), rng.normal(mean, y_err)
    fit = gls.fit(x_seen, y_seen, x_err=x_err, y_err=y_err, model=function, method=method)
    assert np.abs(fit.predict(x) - mean).max() < 2 * y_err


def test_parameters_are_named_by_any_callables_signature():
    class Line:
        def __call__(self, x, level, slope=2.0):
            return level + slope * x

    def shifted(x, level, slope, *, origin):
        return level + slope * (x - origin)

    vectorised = np.vectorize(lambda x, level, slope: level + slope * math.fabs(x))
    for model in (
        Line(),
        functools.partial(shifted, origin=0),
        lambda x, level, slope: vectorised(x, level, slope),
    ):
        fit = gls.fit(X, 1 + 3 * X, y_err=0.1, model=model, method="gls")
        assert fit.params == pytest.approx({"level": 1, "slope": 3})


def writes(x, a):
    x *= a
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, a: {}[a], "raised KeyError"),
        (lambda x, a: math.exp(a * x), "raised TypeError"),
        (writes, "read-only"),
        (lambda x, a: a * x * np.nan, "NaN|finite"),
        (lambda x, a: a * np.log(x - 5), "NaN|finite"),
        (lambda x, a: a * x[1:], "shape"),
        (lambda x, a: np.outer(x, x) * a, "shape"),
        (lambda x, a: a * x * 1j, "real numbers"),
        (lambda x, a: None, "real numbers"),
        (lambda x, *p: p[0] * x, "must name each"),
        (lambda x: x, "must name each"),
    ],
)
def test_a_broken_function_gets_a_clear_error(function, message):
    with pytest.raises(gls.InputError, match=message):
        gls.fit(X, 2 * X, x_err=0.01, y_err=0.1, model=function, method="gls")


@pytest.mark.parametrize(
    "function", [lambda x, a, b: a * x, lambda x, a, b: a * b * x, lambda x, a, b: (a + b) * x]
)
@pytest.mark.parametrize("method", ["gls", "ols"])
def test_parameters_that_the_data_cannot_tell_apart_are_no_success(function, method):
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises((gls.InputError, gls.ConvergenceWarning)),
    ):
        gls.fit(X, 2 * X + np.sin(9 * X), y_err=1, model=function, method=method)


def test_the_search_steps_back_from_where_the_function_is_undefined():
    fit = gls.fit(
        X,
        3 * np.sqrt(X - 0.19),
        y_err=0.1,
        model=lambda x, a, b: a * np.sqrt(x - b),
        start={"b": -5},
        method="gls",
    )
    assert fit.params == pytest.approx({"a": 3, "b": 0.19})


def test_a_start_chooses_the_basin():
    fit = gls.fit(
        X,
        2 * np.sin(7 * X),
        y_err=0.1,
        model=lambda x, a, w: a * np.sin(w * x),
        start={"w": 7.1},
        method="gls",
    )
    assert fit.params == pytest.approx({"a": 2, "w": 7})
