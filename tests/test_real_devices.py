"""The default on the ITPA confinement database; `python -m benchmarks.accuracy real` has more."""

import warnings

import numpy as np
import pytest

import gls

pytest.importorskip("statsmodels")
from benchmarks.accuracy import real

NAMES = ["DB5, independent errors", "DB5, stored energy", "HDB5, stored energy"]
ABSURD = 3  # no published confinement law has an exponent near this


@pytest.fixture(scope="module")
def databases(data_dir):
    return real.databases(data_dir)


@pytest.mark.parametrize(
    ("name", "rows", "error"), [(NAMES[0], 6250, 0.319), (NAMES[2], 6221, 0.291)]
)
def test_the_rows_and_least_squares_are_those_of_an_independent_check(databases, name, rows, error):
    assert len(databases[name].rows) == rows
    assert real.leave_out_each_device(databases[name], "OLS").error == pytest.approx(
        error, abs=1e-3
    )


@pytest.fixture(scope="module")
def left_out(databases):
    return {name: real.leave_out_each_device(databases[name], "default") for name in NAMES}


@pytest.mark.parametrize("name", NAMES)
def test_no_law_without_a_device_is_absurd(left_out, name):
    assert left_out[name].not_converged == 0
    assert left_out[name].largest_exponent < ABSURD


@pytest.mark.parametrize("name", NAMES)
def test_a_device_is_predicted_better_than_by_least_squares(databases, left_out, name):
    assert left_out[name].error <= 0.95 * real.leave_out_each_device(databases[name], "OLS").error


@pytest.mark.parametrize(
    ("name", "subset"),
    [
        *((name, real.metal_walls) for name in NAMES),
        *((name, real.iter_like) for name in NAMES[:2]),
    ],
)
def test_no_absurd_exponent_is_confident_on_a_narrow_subset(databases, name, subset):
    fit = subset(databases[name]).fit()
    assert fit.converged
    for low, high in list(fit.conf_int().values())[1:]:
        assert low < ABSURD and high > -ABSURD


def test_three_devices_do_not_determine_the_aspect_ratio(databases):
    low, high = real.metal_walls(databases[NAMES[2]]).fit().conf_int()["EPS"]
    assert high - low > 2


@pytest.fixture(scope="module")
def replicated(databases):
    fit = databases[NAMES[2]].fit()
    with warnings.catch_warnings(action="ignore", category=gls.ConvergenceWarning):  # counted below
        return fit, fit.bootstrap(100, seed=1)


def test_replicates_over_devices_bound_the_prediction_for_iter(replicated):
    fit, drawn = replicated
    assert drawn.resample == "groups"
    assert drawn.failed <= 5
    low, high = drawn.interval(real.ITER)
    assert low < fit.predict(real.ITER) < high < 4 * low


@pytest.mark.xfail(strict=False, reason="here the replicates spread about 1.5 times stderr")
def test_replicates_over_devices_agree_with_the_errors(databases, replicated):
    fit, drawn = replicated
    ratios = [drawn.stderr[name] / fit.stderr[name] for name in databases[NAMES[2]].predictors]
    assert 1 / 1.5 < np.median(ratios) < 1.5
