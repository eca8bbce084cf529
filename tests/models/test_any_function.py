"""Whatever curve_fit fits: signatures, solvers, domains, and functions that read variables."""

import functools
import json
import math

import numpy as np
import pytest
from scipy import integrate, optimize

import gls

X = np.linspace(0, 8, 33)
NOISE = np.random.default_rng(0).normal(0, 0.02, len(X))
Y = 3 * np.exp(-0.4 * X) + 0.5 + NOISE


def decay(x, a=1, k=1, c=0):
    return a * np.exp(-k * x) + c


def with_options(x, a, form="exp", k=1.0, verbose=False, terms=2, table=None, c=0, **more):
    assert (form, verbose, table) == ("exp", False, None)
    return sum(a * np.exp(-k * x) + c for _ in range(terms)) / terms


def solved(rate, t, a, k, **options):
    return integrate.odeint(rate, a, t, (k,), **options)[:, 0]


def falling(y, t, k):
    return -k * y


def by_solve_ivp(t, a, k, c):
    found = integrate.solve_ivp(lambda _, y: -k * y, (t[0], t[-1]), [a], t_eval=t, rtol=1e-7)
    return found.y[0] + c


SPELLINGS = {
    "keyword-only": lambda x, *, a, k, c=0.0: decay(x, a, k, c),
    "vectorised": np.vectorize(lambda x, a, k, c: a * math.exp(-k * x) + c),
    "options": with_options,
    "a column": lambda x, a, k, c: decay(x, a, k, c)[:, None],
    "odeint from 0": lambda t, a, k, c: solved(falling, np.append(0, t), a, k)[1:] + c,
    "odeint from the first time": lambda t, a, k, c: solved(falling, t, a, k) + c,
    "solve_ivp": by_solve_ivp,
}


@pytest.mark.parametrize("method", ["gls-robust", "ols"])
@pytest.mark.parametrize("function", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_is_the_same_law(function, method, tmp_path):
    options = {"method": method, "groups": np.arange(len(X)) % 2 * (method == "ols")}
    found, plain = (gls.fit(X, Y, model=own, **options) for own in (function, decay))
    assert found.params == pytest.approx(plain.params, rel=1e-4)
    assert found.stderr == pytest.approx(plain.stderr, rel=1e-2)
    found.save(tmp_path / "fit.json")
    for own in found, gls.load(tmp_path / "fit.json", model=function):
        assert own.predict([5, 2, 5, 9]) == pytest.approx(plain.predict([5, 2, 5, 9]), rel=1e-4)


def test_a_solver_takes_shuffled_repeated_and_noisy_times():
    order = np.random.default_rng(1).integers(len(X), size=40)
    rows = {"x": X[order], "y": Y[order], "x_err": 0.02, "y_err": 0.02}
    found = gls.fit(**rows, model=SPELLINGS["odeint from 0"])
    assert found.params == pytest.approx(gls.fit(**rows, model=decay).params, rel=1e-3)


def test_a_solver_has_no_value_before_its_first_time():
    found = gls.fit(X + 1, Y, model=SPELLINGS["odeint from the first time"], method="ols")
    assert np.isnan(found.predict([0.5, 1])).tolist() == [True, False]


@pytest.mark.parametrize("function", [lambda x, a: a * (x - x.mean()), lambda x, a: a * x.cumsum()])
def test_a_value_that_depends_on_other_rows_is_refused(function):
    with pytest.raises(gls.InputError, match="depends on the other rows"):
        gls.fit(X, Y, model=function)


def test_a_partial_holds_what_it_sets_and_no_more():
    found = gls.fit(X, Y, model=functools.partial(decay, k=0.4), method="ols")
    expected = optimize.curve_fit(lambda x, a, c: decay(x, a, 0.4, c), X, Y)[0]
    assert found.params == pytest.approx(dict(zip("ac", expected, strict=True)))


def test_start_names_the_parameters_of_star_args():
    start = {"a": 1, "k": 1, "c": 0}
    found = gls.fit(X, Y, model=lambda x, *p: decay(x, *p), start=start)
    assert found.params == gls.fit(X, Y, model=decay, start=start).params


def test_a_vectorised_function_may_begin_with_a_whole_number():
    ramp = np.vectorize(lambda x, a: 0 if x < 1 else a * (x - 1))
    assert gls.fit(X, 0.3 * np.maximum(X - 1, 0), model=ramp).params == pytest.approx({"a": 0.3})


def test_a_saved_fit_keeps_an_unfitted_keyword_at_its_default(tmp_path):
    gls.fit(X, Y, model=lambda x, a, c: decay(x, a, 0.4, c)).save(path := tmp_path / "fit.json")
    loaded = gls.load(path, model=lambda x, a, c, *, k=0.4: decay(x, a, k, c))
    assert loaded.params == json.loads(path.read_text())["params"]


def hill(x, lo, hi, ec, h):
    assert x.min() >= 0
    return hi + (lo - hi) / (1 + (x / ec) ** h)


@pytest.mark.parametrize("model", [hill, "hi + (lo - hi) / (1 + (x / ec)**h)"])
@pytest.mark.parametrize("method", ["gls-robust", "gls"])
@pytest.mark.parametrize("power", [0.7, 1.6])
def test_doses_of_zero(model, method, power):
    doses, truth = (
        np.repeat([0, 0.1, 0.3, 1, 3, 10, 30], 4),
        {"lo": 1, "hi": 9, "ec": 2, "h": power},
    )
    y = hill(doses, **truth) + np.random.default_rng(0).normal(0, 0.1, len(doses))
    found = gls.fit(doses, y, model=model, x_err=0.01, y_err=0.1, method=method)
    assert all(abs(found.params[k] - truth[k]) < 3 * found.stderr[k] < 1.5 for k in truth)
    assert np.isfinite(found.interval(doses, kind="prediction")).all()


def test_a_row_at_the_upper_end_of_the_domain():
    found = gls.fit(X, 2 * np.sqrt(8 - X) + NOISE, model="a * sqrt(8 - x)", x_err=0.001, y_err=0.02)
    assert found.params["a"] == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("method", ["gls-robust", "gls", "ols"])
def test_a_tiny_default_is_not_moved_by_a_bound(method):
    def line(x, h=4e-16, work=1.0):
        return h * x - work

    rows = {"x": 1e14 * (5 + X), "y": 0.41 * (5 + X) - 2 + NOISE, "y_err": 0.02, "method": method}
    free, bounded = (gls.fit(**rows, model=line, bounds=own) for own in (None, {"h": (0, None)}))
    assert bounded.params == pytest.approx(free.params, rel=1e-6, abs=0)


def kinked(x, y0, x0, k1, k2):
    return y0 + np.where(x < x0, k1, k2) * (x - x0)


@pytest.mark.filterwarnings("ignore::gls.ConvergenceWarning")
@pytest.mark.parametrize("x_err", [None, 0.1])
def test_a_kink_has_an_honest_error(x_err):
    x, rng = np.linspace(0, 10, 21), np.random.default_rng(0)
    misses = []
    for _ in range(12):
        y = kinked(x, 3, 5, 0.5, 1.5) + rng.normal(0, 0.3, 21)
        found = gls.fit(x, y, model=kinked, x_err=x_err, y_err=0.3, method="gls")
        assert 0.08 < found.stderr["x0"] < 0.8
        misses.append(abs(found.params["x0"] - 5) / found.stderr["x0"])
    assert np.median(misses) < 1


@pytest.mark.parametrize("method", ["gls-robust", "gls"])
def test_findings_belong_to_the_function_as_it_was_fitted(method, tmp_path):
    settings = {"gain": 1.0}

    def reading(x, a, k, c):
        return settings["gain"] * decay(x, a, k, c)

    rows = {"x": X, "y": Y, "y_err": 0.02, "method": method, "groups": np.arange(len(X)) % 3}
    found, many = gls.fit(**rows, model=reading), gls.fit_many(X, Y, by=X > 9, model=reading)
    settings["gain"] = 6.0
    plain = gls.fit(**rows, model=lambda x, a, k, c: decay(x, a, k, c))
    assert found.stderr == pytest.approx(plain.stderr)
    assert found.summary() == plain.summary()
    assert many.stderr["a"] == pytest.approx(gls.fit(X, Y, model=decay).stderr["a"], rel=1e-4)
    for late in lambda: found.predict(1), lambda: found.bootstrap(9), found.to_dict:
        with pytest.raises(gls.InputError, match="a variable that it reads has changed"):
            late()
    settings["gain"] = 1.0
    assert found.predict(1) == plain.predict(1)
