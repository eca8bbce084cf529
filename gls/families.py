"""Symmetric location-scale distributions, and the Rao distance between two of one family.

In the mean and the standard deviation, every such family has the Fisher metric
``ds^2 = (location_metric dmu^2 + scale_metric dsigma^2) / sigma^2``: a hyperbolic half-plane.
"""

import math
import numbers
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import special

from gls.arrays import Floats
from gls.exceptions import InputError, unknown_name


@dataclass(frozen=True)
class Family:
    """A distribution of errors. Name one by a string, or call `student_t`.

    Attributes
    ----------
    name : str
    location_metric, scale_metric : float
        The Fisher information about the mean and about the standard deviation, when that is 1.
    kurtosis : float
    df : float or None
        The degrees of freedom of a Student distribution.
    """

    name: str
    location_metric: float
    scale_metric: float
    kurtosis: float
    df: float | None = None

    def __str__(self) -> str:
        return self.name if self.df is None else f"{self.name}({self.df:g})"

    def density(self, z: Floats) -> Floats:
        """Return the density at unit standard deviation, up to a constant factor."""
        if self.df is not None:
            return (1 + z * z / (self.df - 2)) ** (-(self.df + 1) / 2)
        if self.name == "laplace":
            return np.exp(-math.sqrt(2) * np.abs(z))
        if self.name == "logistic":
            return np.cosh(z * math.pi / math.sqrt(12)) ** -2.0
        return np.exp(-z * z / 2)

    def quantile(self, probability: float) -> float:
        """Return an upper quantile at unit standard deviation."""
        if self.df is not None:
            return float(special.stdtrit(self.df, probability)) * math.sqrt(1 - 2 / self.df)
        if self.name == "laplace":
            return -math.log(2 - 2 * probability) / math.sqrt(2)
        if self.name == "logistic":
            return float(special.logit(probability)) * math.sqrt(3) / math.pi
        return float(special.ndtri(probability))


FAMILIES = {
    "normal": Family("normal", 1.0, 2.0, 3.0),
    "laplace": Family("laplace", 2.0, 1.0, 6.0),
    "logistic": Family("logistic", math.pi**2 / 9, (math.pi**2 + 3) / 9, 4.2),
}


def student_t(df: float) -> Family:
    """Return Student's t family, for `family=`. Error bars remain standard deviations.

    Parameters
    ----------
    df : float
        Degrees of freedom, above 2 so that the standard deviation exists.

    Returns
    -------
    Family
    """
    if not (isinstance(df, numbers.Real) and 2 < float(df) < math.inf):
        raise InputError(f"student_t needs a finite df above 2, for a finite variance; got {df!r}.")
    df = float(df)
    kurtosis = 3 + 6 / (df - 4) if df > 4 else math.inf
    return Family("student_t", (df + 1) / (df + 3) * df / (df - 2), 2 * df / (df + 3), kurtosis, df)


def as_family(family: str | Family) -> Family:
    """Return the family that a user named."""
    if isinstance(family, Family):
        return family
    if not isinstance(family, str) or family not in FAMILIES:
        raise unknown_name("family", family, [*FAMILIES, "gls.student_t(df)"])
    return FAMILIES[family]


def distance(
    mu1: ArrayLike,
    sigma1: ArrayLike,
    mu2: ArrayLike,
    sigma2: ArrayLike,
    *,
    family: str | Family = "normal",
) -> Floats:
    """Return the Rao geodesic distance between two distributions of one family.

    Parameters
    ----------
    mu1, sigma1, mu2, sigma2 : array_like
        The means and the (positive) standard deviations. They broadcast.
    family : str or Family, default "normal"

    Returns
    -------
    float or ndarray

    Examples
    --------
    >>> round(float(distance(2, 0.3, 6, 0.5)), 6)
    5.682111
    """
    shape = as_family(family)
    try:
        m1, s1, m2, s2 = np.broadcast_arrays(
            *(np.asarray(value, np.float64) for value in (mu1, sigma1, mu2, sigma2))
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"distance needs four numeric arrays that broadcast: {error}") from None
    if (s1 <= 0).any() or (s2 <= 0).any():
        raise InputError(
            "distance: sigma1 and sigma2 are standard deviations, so must be positive."
        )
    # asinh keeps its digits at both ends; the papers' atanh form fails for far outliers.
    chord = np.hypot((m1 - m2) * math.sqrt(shape.location_metric / shape.scale_metric), s1 - s2)
    return 2 * math.sqrt(shape.scale_metric) * np.arcsinh(chord / (2 * np.sqrt(s1) * np.sqrt(s2)))


def consistent_ratio(family: Family) -> float:
    """Return what sigma_obs / sigma_mod tends to when the error bars are right: 1.204 if normal."""
    t = (np.arange(2000) + 0.5) / 400
    z = np.sinh(t)
    mass = family.density(z) * np.cosh(t)

    def mean_square(log_ratio: float) -> float:
        return float(mass @ distance(z, np.exp(log_ratio), 0, 1, family=family) ** 2)

    log_ratio, h = 0.2, 1e-4
    for _ in range(5):  # Newton's method, on a convex function
        below, here, above = (mean_square(log_ratio + step) for step in (-h, 0, h))
        log_ratio -= h / 2 * (above - below) / (above - 2 * here + below)
    return float(np.exp(log_ratio))
