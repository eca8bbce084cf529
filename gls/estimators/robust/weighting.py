"""A row's weight, from the Rao distance between its observed and modelled distributions.

With sigma_obs at the ratio to sigma_mod that clean rows give it, the distance depends on the
standardised residual z alone. The weight is that of the squared distance, w = psi(z) / z, times a
window that falls to zero at `CUTOFF`.
"""

from typing import NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats
from gls.families import Family, consistent_ratio

CUTOFF = 4.2  # in sigma_mod: a normal row lies beyond it once in 40,000
FARTHEST = 3.0  # in sigma_mod: a row farther out is more likely wrong than displaced in x
# Student's quantile over the normal one at p = 0.001 is 1 + 3 / dof + 17 / dof^2, to within 3 %
# from 3 degrees of freedom up.
STUDENT_TERMS = 3.0, 17.0
LEAST_DOF = 0.1  # with fewer, the window is so wide that every row has its full weight
NARROWINGS = np.linspace(0, 1, 33)  # the means below are interpolated between these


class Constants(NamedTuple):
    """The weight function, as src_cython/robust_rows.pxi describes it."""

    least_q: float
    q_by_square: float
    edge: float
    top: float
    farthest: float


class Clean(NamedTuple):
    """What rows of the stated family show, under the weights."""

    square: Floats  # the mean of z^2
    response: Floats  # how fast the log of that mean falls, as the log of the variance grows
    correction: Floats  # the mean of z psi over that of psi', which is 1 if the family is normal
    trimmed: Floats  # the share of a term in z^2 that the weights take off the residuals' level


class Weighting:
    """The weights for one family of errors."""

    def __init__(self, family: Family) -> None:
        self.family = family
        self.sigma_ratio = ratio = consistent_ratio(family)
        self.loss_unit = family.scale_metric  # the squared Rao distance over the kernel's loss
        least_q = (ratio - 1) ** 2 / (4 * ratio)
        q_by_square = family.location_metric / (4 * family.scale_metric * ratio)
        angles = 2 * np.arcsinh(np.sqrt([least_q, least_q + q_by_square * CUTOFF**2]))
        self.constants = Constants(least_q, q_by_square, angles[1] ** 2, 1.0, FARTHEST**2)
        self.constants = self.constants._replace(top=float(self.weights(np.zeros(1))[0]))
        self.least_loss = float(_kernels.kernel.robust_weights(np.zeros(1), self.constants)[2, 0])
        steps = (np.arange(1000) + 0.5) / 250  # in asinh z, to reach heavy tails
        squares, density = np.sinh(steps) ** 2, family.density(np.sinh(steps)) * np.cosh(steps)
        narrowed = np.outer(NARROWINGS, squares).ravel()
        weight, slope, _ = _kernels.kernel.robust_weights(narrowed, self.constants).reshape(
            3, len(NARROWINGS), -1
        )
        kept, square = weight @ density, weight * squares @ density
        excess = squares * (kept / square)[:, None] - 1
        response = 1 + (slope - weight) * excess @ density / (2 * kept)
        normal = np.exp(-squares / 2) * np.cosh(steps)  # such terms come from normal errors on x
        trimmed = 1 - slope * squares @ normal / (slope @ normal)
        self._clean = square / kept, response, square / (slope @ density), trimmed

    def weights(self, squares: Floats) -> Floats:
        """Return the weight at each z^2: 1 at zero."""
        found = _kernels.kernel.robust_weights(squares.ravel(), self.constants)
        return found[0].reshape(squares.shape)

    def clean(self, narrowing: Floats) -> Clean:
        """Return what clean rows show, when z^2 is multiplied by `narrowing` before weighing."""
        return Clean._make(np.interp(narrowing, NARROWINGS, own) for own in self._clean)


def narrowing_for(dof: Floats) -> Floats:
    """Return the factor on z^2 that allows for a variance measured with few degrees of freedom."""
    inverse = 1 / np.maximum(dof, LEAST_DOF)
    return 1 / (1 + inverse * (STUDENT_TERMS[0] + STUDENT_TERMS[1] * inverse)) ** 2
