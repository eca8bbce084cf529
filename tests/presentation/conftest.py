import numpy as np
import pytest

import gls


@pytest.fixture(params=["<b>&_$%", r"_$a\b{c}^d~e#$", "[x]*--\"'`|"])
def name(request):
    """A name full of the characters that some format treats specially."""
    return request.param


@pytest.fixture
def results(name):
    """One result of each kind, with that name as a predictor and as a label."""
    data = gls.simulate.errors_in_variables(60, intercept=2)
    labels = np.repeat([name, "B", "C"], 20)
    x, y, errors = {name: data["x"]}, data["y"], {"x_err": 0.2, "y_err": 0.1}
    fit = gls.fit(x, y, groups=labels, **errors)
    return {
        "fit": fit,
        "comparison": gls.compare(x, y, ["gls", "gls-robust", "ols"], **errors),
        "bootstrap": fit.bootstrap(50, seed=0),
        "leave_one_out": fit.leave_one_out(),
        "forecast": fit.forecast({name: {name: 9.0}, "B": {name: 0.0}}),
        "fits": gls.fit_many(x, y, by=labels, **errors),
    }


@pytest.fixture
def fit_line():
    """Fit a simulated line of slope 1.5 by the published sum; `truth` goes to the simulation."""

    def fit(truth=None, **options):
        data = gls.simulate.errors_in_variables(**truth or {})
        errors = {"x_err": data["x_err"], "y_err": data["y_err"], "method": "gls"}
        return gls.fit(data["x"], data["y"], **errors | options)

    return fit


@pytest.fixture
def threshold():
    """The arguments of a grouped power law of three predictors."""
    return {
        "x": ["NE20", "BT", "S"],
        "y": "PTHR",
        "data": gls.simulate.threshold_database(),
        "model": "loglinear",
        "x_err": {"NE20": "5%", "S": "3%"},
        "y_err": "15%",
        "groups": "TOK",
    }
