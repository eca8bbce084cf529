"""The method in plain Python, one row at a time: for reading, and as the kernels' oracle.

It shares the reading of arguments with `gls.Objective`, and none of its mathematics.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.exceptions import InputError
from gls.families import Family, as_family
from gls.reference.rows import read_rows

__all__ = ["Objective", "distance"]


def distance(
    mu1: float, sigma1: float, mu2: float, sigma2: float, *, family: str | Family = "normal"
) -> float:
    """Return the Rao geodesic distance between two distributions of one family.

    For normal ones the papers write ``2 sqrt(2) atanh(delta)``, with ``delta^2 = q / (1 + q)``.
    That equals ``2 sqrt(2) asinh(sqrt(q))``, which keeps its digits for far outliers.

    Parameters
    ----------
    mu1, sigma1, mu2, sigma2 : float
        The means and the standard deviations.
    family : str or Family, default "normal"

    Returns
    -------
    float
    """
    return math.sqrt(_squared_distance(mu1, sigma1, mu2, sigma2, as_family(family))[0])


class Objective:
    """The weighted sum of squared Rao distances, for the three built-in models.

    ``objective(theta)`` returns ``(value, gradient)``, for the same `theta` as `gls.Objective`.

    Parameters
    ----------
    x, y, model, sigma_obs, family, **data
        As for `gls.Objective`.
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        *,
        model: str = "linear",
        sigma_obs: str | None = None,
        family: str | Family = "normal",
        **data: Any,
    ) -> None:
        rows = read_rows(x, y, model=model, sigma_obs=sigma_obs, **data)
        if not rows.covariances[:, -1, -1].any() and data.get("y_err") is None:
            raise InputError("The objective needs y_err, one standard deviation of y.")
        self._form, self._family = rows.form, as_family(family)
        self._mean = _power_law if model == "power" else _plane
        columns = rows.x, rows.y, rows.covariances, rows.weights, rows.groups
        self._rows = [_Row(*own) for own in zip(*(c.tolist() for c in columns), strict=True)]
        self._p = 1 + rows.x.shape[1]
        self._size = self._p + int(rows.groups.max()) + 1

    def __call__(self, theta: Any) -> tuple[float, Floats]:
        """Return the value and the gradient at `theta`."""
        if np.shape(theta) != (self._size,):
            raise InputError(f"theta has shape {np.shape(theta)}, but takes {self._size} values.")
        theta = [float(entry) for entry in theta]
        beta, log_sigmas = theta[: self._p], theta[self._p :]
        value: list[float] = []
        gradient: list[list[float]] = [[] for _ in theta]
        for row in self._rows:
            mean = self._mean(row.x, beta)
            sigma_mod, d_sigma_mod = _propagate(mean, row.covariance)
            unit = {"constant": 1, "relative": abs(row.y), "scaled": sigma_mod}[self._form]
            sigma_obs = math.exp(log_sigmas[row.group]) * unit
            square, by_mu, by_sigma_mod, by_sigma_obs = _squared_distance(
                mean.mu, sigma_mod, row.y, sigma_obs, self._family
            )
            if self._form == "scaled":  # sigma_obs moves with sigma_mod
                by_sigma_mod += by_sigma_obs * sigma_obs / sigma_mod
            value.append(row.weight * square)
            for k in range(self._p):
                change = by_mu * mean.d_mu[k] + by_sigma_mod * d_sigma_mod[k]
                gradient[k].append(row.weight * change)
            gradient[self._p + row.group].append(row.weight * by_sigma_obs * sigma_obs)
        return math.fsum(value), np.array([math.fsum(terms) for terms in gradient])


class _Row(NamedTuple):
    """One measurement, on the fitted scale."""

    x: list[float]
    y: float
    covariance: list[list[float]]  # of the errors of the predictors, then y
    weight: float
    group: int


class _Mean(NamedTuple):
    """The law at one row. A `d_` is the derivative in each parameter."""

    mu: float
    d_mu: list[float]
    slopes: list[float]  # df/dx for each predictor
    d_slopes: list[list[float]]  # by parameter, then predictor


def _plane(x: list[float], beta: list[float]) -> _Mean:
    """Return ``mu = b0 + sum b_j x_j``."""
    terms = [1.0, *x]
    d_slopes = [[float(k == j + 1) for j in range(len(x))] for k in range(len(beta))]
    return _Mean(_dot(beta, terms), terms, beta[1:], d_slopes)


def _power_law(x: list[float], beta: list[float]) -> _Mean:
    """Return ``mu = b0 prod x_j^b_j``, where `beta` starts with the log of b0."""
    terms = [1.0, *map(math.log, x)]
    mu = math.exp(_dot(beta, terms))
    slopes = [b * mu / x_j for b, x_j in zip(beta[1:], x, strict=True)]
    d_slopes = [
        [slopes[j] * terms[k] + (k == j + 1) * mu / x[j] for j in range(len(x))]
        for k in range(len(beta))
    ]
    return _Mean(mu, [mu * term for term in terms], slopes, d_slopes)


def _propagate(mean: _Mean, covariance: list[list[float]]) -> tuple[float, list[float]]:
    """Return sigma_mod, the standard deviation of ``f(x) - y``, and its derivatives."""
    sensitivity = [*mean.slopes, -1.0]
    product = [_dot(line, sensitivity) for line in covariance]
    sigma = math.sqrt(_dot(sensitivity, product))
    return sigma, [_dot(d_slopes, product[:-1]) / sigma for d_slopes in mean.d_slopes]


def _squared_distance(
    mu1: float, sigma1: float, mu2: float, sigma2: float, family: Family
) -> tuple[float, float, float, float]:
    """Return GD^2, and its derivatives in mu1, sigma1 and sigma2."""
    a, b = family.location_metric, family.scale_metric  # 1 and 2 for the normal
    below = 4 * b * sigma1 * sigma2
    q = (a * (mu1 - mu2) ** 2 + b * (sigma1 - sigma2) ** 2) / below
    angle = math.asinh(math.sqrt(q))
    by_q = 4 * b * (angle / math.sqrt(q * (1 + q)) if q else 1)
    return (
        4 * b * angle**2,
        by_q * 2 * a * (mu1 - mu2) / below,
        by_q * (2 * b * (sigma1 - sigma2) / below - q / sigma1),
        by_q * (2 * b * (sigma2 - sigma1) / below - q / sigma2),
    )


def _dot(first: Sequence[float], second: Sequence[float]) -> float:
    return math.fsum(a * b for a, b in zip(first, second, strict=True))
