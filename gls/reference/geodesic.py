"""The method in plain Python, one row at a time: for reading, and as the kernels' oracle.

It shares the reading of arguments with `gls.Objective`, and none of its mathematics.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.exceptions import InputError, unknown_name
from gls.families import Family, as_family
from gls.inputs.dataset import Dataset, read_dataset
from gls.threads import SERIAL

__all__ = ["Objective", "distance"]

_DEFAULT_FORMS = {"linear": "constant", "loglinear": "constant", "power": "relative"}
_FORMS = ("constant", "relative", "scaled")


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
        if model not in _DEFAULT_FORMS:
            raise unknown_name("model", model, _DEFAULT_FORMS)
        form = _DEFAULT_FORMS[model] if sigma_obs is None else sigma_obs
        if form not in _FORMS:
            raise unknown_name("sigma_obs", form, _FORMS)
        dataset = read_dataset(x, y, positive=model != "linear", threads=SERIAL, **data)
        if dataset.errors[-1] is None:
            raise InputError("The objective needs y_err, one standard deviation of y.")
        # A spread in proportion to y is a constant spread in log y.
        self._form = "constant" if (model, form) == ("loglinear", "relative") else form
        self._mean = _power_law if model == "power" else _plane
        self._family = as_family(family)
        self._rows = list(_rows(dataset, in_logs=model == "loglinear"))
        self._p = len(dataset.variables)
        self._size = self._p + (len(dataset.groups.names) if dataset.groups else 1)

    def __call__(self, theta: Any) -> tuple[float, Floats]:
        """Return the value and the gradient at `theta`."""
        if np.shape(theta) != (self._size,):
            raise InputError(f"theta has shape {np.shape(theta)}, but takes {self._size} values.")
        theta = [float(entry) for entry in theta]
        beta, log_scales = theta[: self._p], theta[self._p :]
        value: list[float] = []
        gradient: list[list[float]] = [[] for _ in theta]
        for row in self._rows:
            mean = self._mean(row.x, beta)
            sigma_mod, d_sigma_mod = _propagate(mean, row.covariance)
            unit = {"constant": 1, "relative": abs(row.y), "scaled": sigma_mod}[self._form]
            sigma_obs = math.exp(log_scales[row.group]) * unit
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
    pull = [_dot(line, sensitivity) for line in covariance]
    sigma = math.sqrt(_dot(sensitivity, pull))
    return sigma, [_dot(d_slopes, pull[:-1]) / sigma for d_slopes in mean.d_slopes]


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


def _rows(dataset: Dataset, in_logs: bool) -> Iterator[_Row]:
    n, size = dataset.n, len(dataset.variables)
    values = np.column_stack([variable.values for variable in dataset.variables])
    errors = np.zeros((n, size))
    for j, bar in enumerate(dataset.errors):
        if bar is not None:
            errors[:, j] = bar.for_rows(n, dataset.groups)
            errors[:, j] *= np.abs(values[:, j]) if bar.relative else 1
    if in_logs:
        values, errors = np.log(values), errors / values
    for i in range(n):
        correlation = np.eye(size)
        for j, k, rho in dataset.correlations:
            correlation[j, k] = correlation[k, j] = rho[i] if rho.ndim else rho
        *x, y = values[i].tolist()
        yield _Row(
            x,
            y,
            (correlation * np.outer(errors[i], errors[i])).tolist(),
            1.0 if dataset.weights is None else float(dataset.weights[i]),
            0 if dataset.groups is None else int(dataset.groups.codes[i]),
        )


def _dot(first: Sequence[float], second: Sequence[float]) -> float:
    return math.fsum(a * b for a, b in zip(first, second, strict=True))
