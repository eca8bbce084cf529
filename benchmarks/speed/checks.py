"""Speed never buys a worse answer: every timed call's answer passes one of these."""

import numpy as np
from numpy.testing import assert_allclose

from benchmarks.speed import roots
from benchmarks.speed.cases import WRITTEN_LAW, power_law

MOST_ERRORS = 5  # standard errors from the true law
MOST_BIAS = 0.04  # of a peer's slope: errors on x shrink it, if the peer takes x for exact
MOST_DEPARTURE = 0.2  # of the law's own range; the estimators differ by about 0.1 on real data
CHECKED_SUBSETS = 20  # of many fits


def slopes(result, field="params"):
    """Those of a fit, or a row of them for each of several."""
    return np.transpose(list(getattr(result, field).values())[1:])


def near_least_squares(case, found):
    """For real data, whose law is unknown, and for peers that ignore the groups' offsets."""
    x = np.log(case.x)
    x -= x.mean(axis=0)
    expected = np.linalg.solve(x.T @ x, x.T @ np.log(case.y))
    departure = (x @ (found - expected)).std() / (x @ expected).std()
    assert departure < MOST_DEPARTURE, f"departs from least squares by {departure:.2f}"


def law(case, found):
    if case.true_slopes is None:
        near_least_squares(case, found)
    else:
        assert_allclose(found, case.true_slopes, atol=MOST_BIAS)


def fit(case, result):
    """Converged, with errors, and if the law is known then within those errors of it."""
    count = case.x.shape[1]
    found, errors = slopes(result)[:count], slopes(result, "stderr")[:count]
    assert result.converged, "not converged"
    assert np.all((errors > 0) & (errors < np.inf)), f"standard errors of {errors}"
    if case.true_slopes is None:
        near_least_squares(case, found)
    else:
        assert_allclose((found - case.true_slopes) / errors, 0, atol=MOST_ERRORS)


def default_fit(case, arguments, result):
    """As `fit`, and the root of the plain reference's equations for the same arguments."""
    fit(case, result)
    arguments = {name: own for name, own in arguments.items() if name != "workers"}
    if arguments["model"] == WRITTEN_LAW:
        arguments |= {"model": power_law, "scale": result.model.scale}
        arguments["sigma_obs"] = result.sigma_obs_form
    roots.check(arguments, result)


def many_fits(case, fits):
    """As `refits`, and some of them against the reference. Each has consecutive rows."""
    refits(case, slopes(fits))
    rows = len(case.y) // len(fits)
    for k in range(0, len(fits), len(fits) // CHECKED_SUBSETS):
        own = slice(k * rows, (k + 1) * rows)
        roots.check(case._replace(x=case.x[own], y=case.y[own]).arguments(), fits[k])


def refits(case, found):
    """Hardly any failed, they differ, and their median is the law."""
    found = np.asarray(found)
    assert np.isfinite(found).all(axis=1).mean() >= 0.99, "over 1 % of the refits failed"
    assert np.nanstd(found, axis=0).all(), "the refits are all the same"
    law(case, np.nanmedian(found, axis=0))
