"""What a line makes of one group's rows: their residuals, variances and weights."""

from typing import NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.reference.robust.data import Data, Group
from gls.reference.robust.limits import stand_in
from gls.reference.robust.weights import clean_rows, weight_and_slope

FARTHEST = 3.0  # in sigma_mod: a larger residual moves a row's true position no farther
STEP = 1e-4  # of a function's central differences, relative to what is varied


class Rows(NamedTuple):
    """One group's rows. A power law's residuals and variances are relative to its mean."""

    counts: Floats  # the user's weights, in rows
    design: Floats  # c = (1, u)
    residual: Floats  # r
    stated: Floats  # e, the variance that the error bars explain
    unit: Floats  # what the scatter's square is multiplied by
    variance: Floats  # v
    square: Floats  # z^2, that of the standardised residual
    weight: Floats  # w
    slope: Floats  # psi'
    bias: Floats  # q, minus the covariance of the errors of u with the residual
    noise: Floats  # C, the covariance of the errors of u

    @property
    def precision(self) -> Floats:
        """The weight in a least-squares fit, p = w / v."""
        return self.weight / self.variance

    @property
    def kept(self) -> float:
        """The sum of w."""
        return self.total(self.weight)

    def total(self, values: Floats) -> float:
        """Return the sum over the rows, each as often as it counts."""
        return float(self.counts @ values)

    def weighted(self, values: Floats) -> Floats:
        """Return the sum of p times each row's vector or matrix."""
        return np.tensordot(self.counts * self.precision, values, 1)

    def gram(self, columns: Floats) -> Floats:
        """Return the sum of p times the outer product of each row's columns."""
        return columns.T @ ((self.counts * self.precision)[:, None] * columns)

    def true_noise(self, clean_square: float) -> Floats:
        """Return what errors put into the sum of p u u'. The weights trim those along r."""
        bias = self.weighted(self.bias)
        return self.weighted(self.noise) - (1 - clean_square) * np.outer(bias, bias) / self.kept


def weigh(
    data: Data,
    group: Group,
    beta: Floats,
    departure: Floats,
    scatter: float,
    narrowing: float,
    real: float,
) -> Rows:
    """Return the rows about the line `beta + departure`. Errors propagate through the law."""
    n, is_power = len(group.y), data.is_power
    if data.function is None:
        design = np.column_stack([np.ones(n), group.x])
        mean, slopes, turns = design @ (beta + departure), np.tile(beta[1:], (n, 1)), None
        mean = np.exp(mean) if is_power else mean
    else:
        mean, gradient, slopes, turns = _differences(data, group, beta[1:])
        design, mean = np.column_stack([np.ones(n), gradient]), mean + departure[0]
    sensitivity = np.column_stack([slopes, -np.ones(n)])  # of law - y, to each error

    def propagate(x: Floats, mean: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the errors at a position, their covariance with law - y, e and the unit."""
        errors, per_y = group.errors.copy(), 1 / mean if is_power else np.ones(n)
        scaled = data.relative_x & (group.x != 0)
        errors[:, :-1] *= np.divide(x, group.x, np.ones(x.shape), where=scaled)
        errors[:, -1] *= per_y * (np.abs(mean) if data.relative_y else 1)
        moved = errors * np.einsum("ijk,ik->ij", group.correlations, errors * sensitivity)
        unit = (per_y * (mean if data.relative_scatter else 1)) ** 2
        return errors, moved, np.vecdot(moved, sensitivity), unit

    errors, moved, stated, unit = propagate(group.x, mean)
    residual = group.y - mean
    if (
        is_power
    ):  # an error in the log of x raises the mean of y / law; an added one lowers that log
        trimmed, variance = clean_rows(narrowing, data.family).trimmed, stated + scatter * unit
        along, squares = np.vecdot(moved[:, :-1], slopes), errors[:, :-1] ** 2
        rise = stated - errors[:, -1] ** 2 - trimmed * along * (2 - along / variance)
        left = 1 - (trimmed * slopes**2 * squares / variance[:, None]).clip(max=1)
        rise += np.vecdot(slopes, data.added_x * squares * left)
        residual = residual / mean - real * rise.clip(-1, 1) / 2

    # Errors that are fractions are fractions of the row's likeliest true position.
    sigma = np.sqrt(stated + scatter * unit)
    shift = moved[:, :-1] * (np.clip(residual / sigma, -FARTHEST, FARTHEST) / sigma)[:, None]
    rise = np.vecdot(shift, slopes)
    true_mean = mean * np.exp(np.clip(rise, -1, 1)) if is_power else mean + rise
    errors, moved, stated, unit = propagate(group.x + shift, true_mean)

    bias, of_x = moved[:, :-1], errors[:, :-1]
    noise = of_x[:, :, None] * group.correlations[:, :-1, :-1] * of_x[:, None, :]
    if turns is not None:  # from the errors of x to those of u
        bias, noise = np.einsum("ij,ijk->ik", bias, turns), turns.mT @ noise @ turns
    variance = stated + scatter * unit
    counts, square = group.counts.copy(), residual**2 / variance
    weight, slope = weight_and_slope(narrowing * square, data.family)
    if (at := group.sides != 0).any():
        signed_sigma = (group.sides * np.sqrt(variance))[at]
        from_x = np.clip(np.vecdot(moved[:, :-1], slopes) / variance, -1, 1)[at]
        own = stand_in(residual[at] / signed_sigma, from_x, narrowing, data.family)
        counts[at], residual[at] = counts[at] * own.share, signed_sigma * own.z
        square[at], weight[at], slope[at] = own.square, own.weight, own.slope
    return Rows(
        counts, design, residual, stated, unit, variance, square, weight, slope, bias, noise
    )


def _differences(
    data: Data, group: Group, parameters: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return a function's mean, its gradients in the parameters and in x, and d u / d x."""
    function, x = data.function, group.x
    assert function is not None

    def slopes(at: Floats) -> Floats:
        steps = np.diag(STEP * np.abs(x).mean(axis=0))
        changes = [(function(x + h, at) - function(x - h, at)) / (2 * h.sum()) for h in steps]
        # A relative scatter takes the mean as given, as a power law does.
        return np.transpose(
            np.array(changes) * (mean / function(x, at) if data.relative_scatter else 1)
        )

    mean, gradient, turns = function(x, parameters), [], []
    for h in np.diag(STEP * np.where(parameters, np.abs(parameters), 1)):
        gradient.append((function(x, parameters + h) - function(x, parameters - h)) / (2 * h.sum()))
        turns.append((slopes(parameters + h) - slopes(parameters - h)) / (2 * h.sum()))
    return mean, np.transpose(gradient), slopes(parameters), np.stack(turns, -1)
