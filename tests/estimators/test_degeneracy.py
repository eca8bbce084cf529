"""The published sum's lowest regular minimum, and what is said where it has none."""

import warnings

import numpy as np
import pytest

import gls
from gls.reference.gls import is_degenerate
from gls.reference.rows import read_rows

ERRORS = {
    "IP": "1%",
    "BT": "1.5%",
    "NEL": "5%",
    "PLTH": "12%",
    "RGEO": "1%",
    "KAREA": "5%",
    "EPS": "2.5%",
    "MEFF": "8%",
}
CAUSE = r'no regular minimum.*errors on x explain the law away.*method="gls-robust"'


def confinement(table, **options):
    defaults = {"y": "TAUTH", "y_err": "12%", "model": "loglinear", "method": "gls"}
    return gls.fit(list(ERRORS), data=table, x_err=ERRORS, groups="TOK", **defaults | options)


def explained_away(seed=0, n=400):
    """The second predictor varies by its error alone, and the rows scatter beyond their errors."""
    rng = np.random.default_rng(seed)
    x = np.c_[rng.normal(size=n), 0.05 * rng.normal(size=n)]
    y = x[:, 0] + 0.5 * x[:, 1] + 0.2 * rng.normal(size=n)
    return {"x": x, "y": y, "x_err": {"x2": 0.05}, "y_err": 0.05}


def test_the_power_law_has_a_regular_minimum(db5):
    fit = confinement(db5, model="power")
    assert fit.objective == pytest.approx(7490.605, abs=1e-3)
    assert fit.params["KAREA"] == pytest.approx(0.81, abs=0.005)


def test_a_regular_minimum_wins_over_a_lower_degenerate_one(db5):
    rest = db5[db5["TOK"] != "JETILW"]
    for start in (None, {"KAREA": -15}, {"KAREA": 15}):
        fit = confinement(rest, start=start)
        assert fit.objective == pytest.approx(6782.766, abs=1e-3)
        assert fit.params["KAREA"] == pytest.approx(0.66, abs=0.005)


@pytest.mark.parametrize("case", ["without ASDEX", "stored energy", "like ITER"])
def test_the_confinement_fits_that_have_no_regular_minimum(db5, case):
    like_iter = (db5["Q95"] > 2.8) & db5["KAREA"].between(1.3, 2.2) & (db5["EPS"] < 0.5)
    table, options = {
        "without ASDEX": (db5[db5["TOK"] != "ASDEX"], {}),
        "stored energy": (db5.assign(W=db5["TAUTH"] * db5["PLTH"]), {"y": "W", "y_err": "10%"}),
        "like ITER": (db5[like_iter], {}),
    }[case]
    with pytest.warns(gls.ConvergenceWarning, match=CAUSE):
        assert not confinement(table, **options).converged


def test_leaving_out_a_device_gives_no_absurd_law(db5):
    with pytest.warns(gls.ConvergenceWarning, match="ASDEX"):
        refits = confinement(db5).leave_one_out()
    assert np.count_nonzero(refits.converged) == 17
    assert np.nanmax(np.abs(refits.params["KAREA"])) < 1.5


@pytest.mark.parametrize("method", ["gls", "kld"])
@pytest.mark.parametrize("n", [400, 5000])
def test_a_law_that_the_errors_explain_away_is_not_converged(method, n):
    rows = explained_away(n=n)
    with pytest.warns(gls.ConvergenceWarning, match=CAUSE):
        fit = gls.fit(**rows, method=method)
    assert not fit.converged
    assert is_degenerate(read_rows(**rows), np.array(list(fit.params.values())))


def test_a_function_is_judged_as_a_plane_is():
    def plane(x, a, b, c):
        return a + b * x[0] + c * x[1]

    with pytest.warns(gls.ConvergenceWarning, match=CAUSE):
        assert not gls.fit(**explained_away(), model=plane, method="gls").converged


def test_outliers_do_not_hide_a_degenerate_law():
    rows = explained_away()
    rows["y"][::40] += np.resize([8, -8], 10)
    with pytest.warns(gls.ConvergenceWarning, match=CAUSE):
        assert not gls.fit(**rows, method="gls").converged


def test_a_law_that_resists_outliers_in_x_is_regular():
    rng = np.random.default_rng(0)
    true_x = rng.normal(size=200)
    x = true_x + 0.1 * rng.normal(size=200) + 10 * (np.arange(200) < 10)
    fit = gls.fit(x, 2 * true_x + 0.05 * rng.normal(size=200), x_err=0.1, y_err=0.05, method="gls")
    assert np.polyfit(x, 2 * true_x, 1)[0] < 0.5
    assert fit.params["x"] == pytest.approx(2, abs=0.2)


def test_a_steep_law_that_the_user_demands_is_regular():
    for limits in ({"fixed": {"x2": 30}}, {"bounds": {"x2": (20, 30)}}):
        assert gls.fit(**explained_away(), **limits, method="gls").converged


def test_a_runaway_fit_is_never_blamed_on_the_units():
    rows = explained_away()
    x, y = np.exp(rows["x"]) * [1, 1e40], np.exp(rows["y"])
    rows = {"x": x, "y": y, "x_err": {"x2": "5%"}, "y_err": "5%", "model": "loglinear"}
    with pytest.warns(gls.ConvergenceWarning, match=CAUSE):
        gls.fit(**rows, method="gls")
    with pytest.raises(gls.InputError, match=CAUSE):
        gls.fit(**rows, method="tls")
    for method in ("gls", "tls"):
        with warnings.catch_warnings(action="ignore"):
            (reason,) = gls.fit_many(**rows, by=np.zeros(400, int), method=method).failures.values()
        assert "explain the law away" in reason


def test_an_absurd_exponent_is_named_when_it_puts_the_prefactor_out_of_range():
    x = 1000 * (1 + 1e-4 * np.arange(10))
    with pytest.raises(gls.InputError, match=r"exponent of size 1e\+03") as caught:
        gls.fit(x, (x / 1000) ** 1000, model="loglinear", method="ols")
    assert "units" not in str(caught.value)
