"""Intervals that hold when x is barely better than its errors (Fieller, 1954).

The variance of the score grows with the slope that is supposed, so a value at a distance d from the
estimate is judged by the variance ``V + 2 skew d + growth d^2``. The interval then reaches farther
towards steep slopes, and has no ends if the spread of x may be its errors alone.
"""

from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats, reciprocal
from gls.estimators.interface import Weakness
from gls.inference.law import Law

NUDGE = 1e-6  # of the bias, in theta: over it any law is straight


class Growth(NamedTuple):
    """How the variance of some quantities grows with their distance from their estimates."""

    skew: Any = 0.0
    growth: Any = 0.0

    @np.errstate(invalid="ignore", divide="ignore")
    def reach(self, quantile: Any, variance: Floats) -> tuple[Floats, Floats]:
        """Return how far an interval reaches below and above the estimate."""
        room, lean = 1 - quantile**2 * self.growth, quantile * self.skew
        root = np.sqrt(lean**2 + room * variance)
        below, above = (quantile * (root + side * lean) / room for side in (-1, 1))
        return np.where(room <= 0, np.inf, below), np.where(room <= 0, np.inf, above)

    def variance_at(self, distance: Floats, variance: Floats) -> Floats:
        """Return the variance by which to judge a value at that distance."""
        return np.maximum(variance + distance * (2 * self.skew + self.growth * distance), 0)


def of_combinations(weakness: Weakness | None, combinations: Floats) -> Growth:
    """Return the growth of some combinations of theta, given as rows."""
    if weakness is None:
        return Growth()
    signal, noise = (np.vecdot(combinations @ own, combinations) for own in weakness[:2])
    return _growth(signal, noise, combinations @ weakness.bias, weakness.rows)


def of_values(weakness: Weakness | None, law: Law, points: Floats) -> Growth:
    """Return the growth of the law's value at some points, or of a power law's log."""
    if weakness is None:
        return Growth()
    signal, noise = (law.variance(points, own) for own in weakness[:2])
    ends = law.predict(points, law.theta + np.outer([-NUDGE, NUDGE], weakness.bias))
    low, high = np.log(ends) if law.model.is_multiplicative else ends
    return _growth(signal, noise, np.nan_to_num(high - low) / (2 * NUDGE), weakness.rows)


def _growth(signal: Floats, noise: Floats, bias: Floats, rows: float) -> Growth:
    ratio = noise * reciprocal(signal)  # of the errors' variance to the true x's
    factor = (1 + 2 * ratio) / rows
    return Growth(factor * bias, factor * ratio)
