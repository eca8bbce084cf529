"""The rows of a built-in model as plain arrays, and the distribution that a law gives each."""

from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats, Indices
from gls.exceptions import unknown_name
from gls.inputs.dataset import read_dataset
from gls.inputs.limits import with_errors_on_limits
from gls.threads import SERIAL

DEFAULT_FORMS = {"linear": "constant", "loglinear": "constant", "power": "relative"}
FORMS = ("constant", "relative", "scaled")


class Rows(NamedTuple):
    """Measurements on the fitted scale. `beta` is the parameters, with the log of a prefactor."""

    model: str
    form: str  # of sigma_obs
    x: Floats  # (rows, predictors)
    y: Floats
    covariances: Floats  # by row, of the errors of the predictors and then y
    weights: Floats
    groups: Indices
    clusters: Indices | None  # numbered across the groups
    sides: Floats  # 1 where y is an upper limit, -1 a lower one; only "mle" reads it

    @property
    def terms(self) -> Floats:
        """What multiplies each parameter in the plane, or in a power law's log."""
        x = np.log(self.x) if self.model == "power" else self.x
        return np.column_stack([np.ones(len(x)), x])

    def mean(self, beta: Floats) -> Floats:
        """Return mu, the law's value."""
        return np.exp(self.terms @ beta) if self.model == "power" else self.terms @ beta

    def design(self, beta: Floats) -> Floats:
        """Return d mu / d beta."""
        return self.terms * self.mean(beta)[:, None] if self.model == "power" else self.terms

    def variance(self, beta: Floats) -> Floats:
        """Return sigma_mod^2, the variance of f(x) - y to first order."""
        slopes = beta[1:] * np.ones(self.x.shape)
        if self.model == "power":
            slopes = slopes * self.mean(beta)[:, None] / self.x
        gradient = np.column_stack([slopes, -np.ones(len(self.y))])
        return np.einsum("ij,ijk,ik->i", gradient, self.covariances, gradient)

    def observed_variance(self, beta: Floats, log_sigmas: Floats) -> Floats:
        """Return sigma_obs^2, from the log of each group's sigma."""
        units = {"constant": np.ones(1), "relative": self.y**2, "scaled": self.variance(beta)}
        return np.exp(2 * log_sigmas[self.groups]) * units[self.form]

    def least_squares(self) -> Floats:
        """Return the weighted linear fit; of the logs, for a power law."""
        y, roots = np.log(self.y) if self.model == "power" else self.y, np.sqrt(self.weights)
        return np.linalg.lstsq(self.terms * roots[:, None], y * roots)[0]


def read_rows(
    x: Any, y: Any, *, model: str = "linear", sigma_obs: str | None = None, **data: Any
) -> Rows:
    """Read the data arguments of `gls.fit`."""
    if model not in DEFAULT_FORMS:
        raise unknown_name("model", model, DEFAULT_FORMS)
    form = DEFAULT_FORMS[model] if sigma_obs is None else sigma_obs
    if form not in FORMS:
        raise unknown_name("sigma_obs", form, FORMS)
    dataset = read_dataset(x, y, positive=model != "linear", threads=SERIAL, **data)
    dataset = with_errors_on_limits(dataset)
    n, size = dataset.n, len(dataset.variables)
    values = np.column_stack([variable.values for variable in dataset.variables])
    errors, correlations = np.zeros((n, size)), np.tile(np.eye(size), (n, 1, 1))
    for j, bar in enumerate(dataset.errors):
        if bar is not None:
            errors[:, j] = bar.for_rows(n, dataset.groups)
            errors[:, j] *= np.abs(values[:, j]) if bar.relative else 1
    for j, k, rho in dataset.correlations:
        correlations[:, j, k] = correlations[:, k, j] = rho
    if model == "loglinear":  # where a spread in proportion to y is constant
        values, errors = np.log(values), errors / values
        form = "constant" if form == "relative" else form
    groups = np.zeros(n, np.intp) if dataset.groups is None else dataset.groups.codes
    clusters = None
    if dataset.clusters is not None:
        pairs = np.column_stack([groups, dataset.clusters.codes])
        clusters = np.unique(pairs, axis=0, return_inverse=True)[1].ravel()
    covariances = correlations * errors[:, :, None] * errors[:, None, :]
    weights = np.ones(n) if dataset.weights is None else dataset.weights
    sides = np.zeros(n) if dataset.limits is None else dataset.limits
    return Rows(
        model, form, values[:, :-1], values[:, -1], covariances, weights, groups, clusters, sides
    )


def weighted_median(values: Floats, weights: Floats) -> float:
    """Return the value with half of the weight on either side; the midpoint, if there is a gap."""
    order = np.argsort(values)
    below = np.cumsum(weights[order]) / weights.sum()
    return float(values[order][np.searchsorted(below, [0.5 - 1e-12, 0.5 + 1e-12])].mean())
