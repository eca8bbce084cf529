"""A row's weight, and what clean rows show under it."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.families import Family, consistent_ratio

CUTOFF = 4.2  # in sigma_mod
NARROWINGS = 32  # the means of clean rows are tabulated at the multiples of 1 / this
COMPLEX_STEP = 1e-30

sigma_ratio = cache(consistent_ratio)


class Clean(NamedTuple):
    """Means over rows that follow the family exactly."""

    square: float  # kappa, the weighted mean of z^2
    response: float  # rho: how fast its log falls as the log of the variance grows
    correction: float  # gamma, the mean of z psi over that of psi'
    trimmed: float  # 1 less the mean of z^2 psi' over that of psi', for normal rows

    def left(self, free_share: float) -> float:
        """Return the weighted mean of z^2, if a fit leaves only that share of the variance."""
        return free_share * (1 - (1 - self.square) * free_share)


def narrowing_for(dof: float) -> float:
    """Return the factor on z^2 that widens the window, for a variance that few rows measure."""
    dof = max(dof, 0.1)
    return (1 + 3 / dof + 17 / dof**2) ** -2


def weight(squares: Any, family: Family) -> Any:
    """Return w at each z^2: the derivative of GD^2 in z^2, times the window, and 1 at zero."""
    a, b, ratio = family.location_metric, family.scale_metric, sigma_ratio(family)

    def angle(square: Any) -> Any:  # GD over 2 sqrt(b)
        return np.arcsinh(np.sqrt((a * square + b * (ratio - 1) ** 2) / (4 * b * ratio)))

    def unscaled(square: Any) -> Any:
        own = angle(square)
        window = 1 - (own / angle(CUTOFF**2)) ** 4
        return np.where(window.real > 0, window, 0) ** 2 * own / np.sinh(2 * own)

    return unscaled(squares) / unscaled(0.0)


def weight_and_slope(squares: Floats, family: Family) -> tuple[Floats, Floats]:
    """Return w and psi' = d (z w) / d z = w + 2 z^2 dw / d z^2."""
    found = weight(squares + 1j * COMPLEX_STEP, family)
    return found.real, found.real + 2 * squares * found.imag / COMPLEX_STEP


def clean_rows(narrowing: float, family: Family) -> Clean:
    """Return what clean rows show when z^2 is multiplied by `narrowing` before it is weighed."""
    node, share = divmod(narrowing * NARROWINGS, 1)
    below, above = (_tabulated((node + step) / NARROWINGS, family) for step in (0, 1))
    return Clean(*(below + share * (above - below)))


@cache
def _tabulated(narrowing: float, family: Family) -> Floats:
    t = (np.arange(4000) + 0.5) / 1000
    z = np.sinh(t)  # out to 27, for heavy tails
    mass = family.density(z) * np.cosh(t)
    w, slope = weight_and_slope(narrowing * z**2, family)
    square = mass @ (w * z**2) / (mass @ w)
    response = 1 + mass @ ((slope - w) * (z**2 / square - 1)) / (2 * mass @ w)
    normal = np.exp(-(z**2) / 2) * np.cosh(t)
    trimmed = 1 - normal @ (slope * z**2) / (normal @ slope)
    return np.array([square, response, mass @ (w * z**2) / (mass @ slope), trimmed])
