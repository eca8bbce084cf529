"""A weighted sum of row losses: its minimum, and its expansion there.

A loss is a function of the squared residuals, beta and the log sigmas. Its derivatives are taken
by a complex step, f'(x) = Im f(x + ih) / h, which is exact to rounding.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.optimize import minimize

from gls.arrays import Floats
from gls.reference.rows import Rows

COMPLEX_STEP = 1e-30
REAL_STEP = 1e-5  # for differences of the exact gradient: truncation and rounding near 1e-10
POLISHING_STEPS = 3  # Newton's, each of which doubles the digits that SciPy leaves


class Expansion(NamedTuple):
    """What covariances are made of, with the sigmas eliminated."""

    hessian: Floats
    scores: Floats  # each row's share of the gradient
    design: Floats  # d mu / d beta
    fit_weights: Floats  # each row's weight in the equivalent least-squares fit
    weights: Floats  # the user's


class Sum:
    """The sum as a function of a point: beta, then the log sigmas."""

    def __init__(self, rows: Rows, loss: Callable[[Any, Any, Any], Any]) -> None:
        self.rows, self._loss, self._p = rows, loss, rows.terms.shape[1]

    def losses(self, point: Any, nudge: complex = 0) -> Any:
        """Return each row's weighted loss, with `nudge` added to its squared residual."""
        beta, log_sigmas = point[: self._p], point[self._p :]
        squares = (self.rows.y - self.rows.mean(beta)) ** 2 + nudge
        return self.rows.weights * self._loss(squares, beta, log_sigmas)

    def value(self, point: Floats) -> float:
        """Return the sum."""
        return float(self.losses(point).sum())

    def scores(self, point: Floats) -> Floats:
        """Return the gradient of each row's loss."""
        steps = 1j * COMPLEX_STEP * np.eye(len(point))
        return np.array([self.losses(point + step).imag for step in steps]).T / COMPLEX_STEP

    def gradient(self, point: Floats) -> Floats:
        """Return the gradient of the sum."""
        return self.scores(point).sum(axis=0)

    def hessian(self, point: Floats) -> Floats:
        """Return its second derivatives."""
        steps = REAL_STEP * np.eye(len(point))
        changes = [self.gradient(point + step) - self.gradient(point - step) for step in steps]
        return np.array(changes) / (2 * REAL_STEP)

    @np.errstate(all="ignore")  # a trial point may overflow
    def minimum(self, start: Floats) -> Floats:
        """Return the minimum that descent from a point reaches."""
        point = minimize(self.value, start, jac=self.gradient, method="BFGS").x
        for _ in range(POLISHING_STEPS):
            point = point - np.linalg.solve(self.hessian(point), self.gradient(point))
        return point

    def expand(self, point: Floats) -> Expansion:
        """Return the expansion in beta, when each sigma follows so as to stay at its minimum."""
        p, hessian, scores = self._p, self.hessian(point), self.scores(point)
        following = -np.linalg.solve(hessian[p:, p:], hessian[p:, :p])  # d log sigmas / d beta
        return Expansion(
            hessian[:p, :p] + hessian[:p, p:] @ following,
            scores[:, :p] + scores[:, p:] @ following,
            self.rows.design(point[:p]),
            self.losses(point, 1j * COMPLEX_STEP).imag / COMPLEX_STEP,
            self.rows.weights,
        )
