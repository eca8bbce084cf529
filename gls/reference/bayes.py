"""method="bayes": the posterior mode when each y has the standard deviation r sigma_mod.

The priors are flat for beta and for ln r. Marginalising r leaves a Student posterior, whose mode
is that of the likelihood in beta and r together.
"""

from typing import Any

import numpy as np

from gls.reference.covariance import Covariance, Result, conclude, degrees_of_freedom
from gls.reference.rows import read_rows
from gls.reference.sums import Sum


def fit(x: Any, y: Any, **options: Any) -> Result:
    """Return the mode reached from least squares, for the data arguments of `gls.fit`."""
    rows = read_rows(x, y, **options)

    def deviance(square: Any, beta: Any, log_r: Any) -> Any:
        variance = np.exp(2 * log_r) * rows.variance(beta)
        return square / variance + np.log(variance)

    total = Sum(rows, deviance)
    point = total.minimum(np.append(rows.least_squares(), 0))
    at = total.expand(point)
    dof = degrees_of_freedom(at)
    posterior = Covariance(2 * np.linalg.inv(at.hessian) * rows.weights.sum() / dof, dof)
    return conclude(rows, point[:-1], np.exp(point[-1:]), total.value(point), at, posterior)
