"""method="mle": the least sum of residual^2 / sigma_mod^2 + ln sigma_mod^2.

A limit on y adds -2 ln Phi(room) in place of that; see docs/limits.md.
"""

from typing import Any

import numpy as np
lazy from scipy.special import log_ndtr

from gls.reference.covariance import Result, by_row, conclude
from gls.reference.rows import read_rows
from gls.reference.sums import Sum


def fit(x: Any, y: Any, **options: Any) -> Result:
    """Return the minimum reached from least squares, for the data arguments of `gls.fit`."""
    rows = read_rows(x, y, **options)

    def rooms(beta: Any) -> Any:
        return rows.sides * (rows.y - rows.mean(beta)) / np.sqrt(rows.variance(beta))

    def loss(square: Any, beta: Any, _: Any) -> Any:
        measured = square / rows.variance(beta) + np.log(rows.variance(beta))
        return np.where(rows.sides == 0, measured, -2 * log_ndtr(rooms(beta)))

    total = Sum(rows, loss)
    beta = total.minimum(rows.least_squares())
    at, room = total.expand(beta), rooms(beta)
    # A limit holds this share of a measurement's information.
    hazard = np.exp(-(room**2) / 2 - log_ndtr(room)) / np.sqrt(2 * np.pi)
    shares = np.abs(rows.sides) * hazard * (hazard + room)
    at = at._replace(fit_weights=at.fit_weights + rows.weights * shares / rows.variance(beta))
    return conclude(rows, beta, np.ones(1), total.value(beta), at, by_row(at))
