"""Speed never buys a worse answer: every timed call's answer passes one of these."""

import numpy as np
from numpy.testing import assert_allclose

from gls.reference import robust

MOST_ERRORS = 5  # standard errors from the true law
MOST_BIAS = 0.04  # of a peer's slope: errors on x shrink it, if the peer takes x for exact
MOST_DEPARTURE = 0.2  # of the law's own range; the estimators differ by about 0.1 on real data
# From the reference, in standard errors. The timed fits lie within 1e-5 of it.
MOST_GAP = 1e-3
# The reference takes half a minute at either of these sizes; larger fits face the true law alone.
REFERENCE_ROWS, REFERENCE_GROUPS = 1_000_000, 1000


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
    model = arguments["model"]
    has_reference = callable(model) or model in ("linear", "loglinear", "power")
    is_small = result.n <= REFERENCE_ROWS and len(result.groups.rows) <= REFERENCE_GROUPS
    if has_reference and is_small and "upper_limit" not in arguments:
        matches_reference(arguments, result)


def matches_reference(arguments, result):
    """The estimates, the covariance and its degrees of freedom."""
    expected = robust.fit(**arguments | {"start": result.params})
    errors = np.sqrt(np.diag(expected.cov))
    assert_allclose((list(result.params.values()) - expected.params) / errors, 0, atol=MOST_GAP)
    assert_allclose((result.cov - expected.cov) / np.outer(errors, errors), 0, atol=MOST_GAP)
    assert_allclose(result.dof, expected.dof, rtol=MOST_GAP)


def refits(case, found):
    """Hardly any failed, they differ, and their median is the law."""
    found = np.asarray(found)
    assert np.isfinite(found).all(axis=1).mean() >= 0.99, "over 1 % of the refits failed"
    assert np.nanstd(found, axis=0).all(), "the refits are all the same"
    law(case, np.nanmedian(found, axis=0))
