"""How the rows scatter about the law: against their error bars, and for predicting new rows.

sigma_obs is not that scatter (with right error bars it tends to 1.204 sigma_mod), so everything
here comes from the residuals.
"""

from dataclasses import dataclass, replace

import numpy as np
lazy from scipy import special

from gls.arrays import Floats, Mask, reciprocal
from gls.estimators.interface import Estimator, Residuals
from gls.inference.limits import expected_residuals, is_vague
from gls.inference.observations import error_term, is_logged, typical_squares
from gls.problem.problem import Problem
from gls.problem.table import Table

PRIOR_ROWS = 8  # small groups lean on the others' scatter
WILD = 7.0  # robust standard deviations; a row beyond does not widen prediction intervals
MOST_KURTOSIS = 15.0  # for families whose own is infinite
# For normal noise, the median and the mean of -log |z|.
MEDIAN_LOG, MEAN_LOG = 0.39, 0.635
LEAST_OWN_LEVEL = 10  # rows, whose mean log then gives their spread to about 35 %
UNUSUAL = 3.0  # times the typical spread: error bars that span a decade stay about within it
MEDIAN_SAMPLE = 20_000  # rows, which give a median to 1 %
LEAST_VARIANCE_SHARE = 0.01  # of the mean: so that a row without error bars is not always wild
LEAST_VOTE = 0.1  # less than that of one row, so it acts only for a group without any


@dataclass(frozen=True)
class Excess:
    """Scatter over what the error bars explain, and the chance of so much if they are right."""

    ratio: float
    p_value: float


@dataclass(frozen=True)
class Scatter:
    """The variance of a new row: ``factor * sigma_mod^2 + extra``, on the fitted scale.

    The arrays have an entry for each group, and a last one for a new group.
    """

    factor: Floats
    extra: Floats  # times the mean squared, if `is_relative`
    is_relative: bool
    dof: Floats
    errors: Floats  # typical error bars, by variable
    errors_are_relative: tuple[bool, ...]
    correlations: Floats  # typical, between the variables
    corrects_measured_x: bool  # a new row's x, given with its errors, is taken as measured

    def floored(self) -> Scatter:
        """Return the same with the error bars in full. What that adds is known without doubt."""
        shown = np.maximum(self.factor, LEAST_VARIANCE_SHARE)
        return replace(self, factor=np.ones(len(shown)), dof=self.dof / shown**2)


@np.errstate(all="ignore")  # an unverified fit may be infinitely far off
def measure_excess(problem: Problem, residuals: Residuals, sigma_mod: Floats | None) -> Excess:
    """Return the root-mean-square of residual / error bar, less the outliers of a robust method.

    `sigma_mod` is given if there are limits on y.
    """
    residual, variance, weight, rejected, *_ = residuals
    used = ~rejected & (variance > 0) & (weight > 0)
    count = np.count_nonzero(used)
    fitted = _fitted_dof(problem.table, residuals)
    if count <= fitted:
        return Excess(np.nan, np.nan)
    free_share = 1 - fitted / count
    weight = weight * used
    weight /= weight.max()
    measured_share = 1.0
    if sigma_mod is not None:
        residual = expected_residuals(residual, problem.table.sides(), sigma_mod)[1]
        measured_share = np.mean(problem.table.sides()[used] == 0).item()
    mass, squares = weight.sum(), residual / variance
    squares *= residual
    squares[~used] = 0
    square = float(weight @ squares / mass / free_share)
    # A chi-square with the mean and the variance that the weights and the family's tails give.
    tails = (min(problem.family.kurtosis, MOST_KURTOSIS) - 1) / 2
    dof = measured_share * free_share * mass**2 / (weight @ weight) / tails
    return Excess(square**0.5, float(special.chdtrc(dof, dof * square)))


@np.errstate(all="ignore")  # an exact or unverified fit may have no scatter to speak of
def measure_scatter(
    problem: Problem, estimator: Estimator, residuals: Residuals, sigma_mod: Floats | None
) -> Scatter:
    """Return the scatter of each group and of a new one; `sigma_mod` is given with limits on y."""
    table, form = problem.table, estimator.excess_form(problem)
    relative, multiplies = form == "relative", form == "scaled"
    residual, variance, weight, rejected, lift, fitted = residuals
    inverse: Floats | float = 1.0
    if relative:
        inverse = reciprocal(np.abs(table.fitted_values(-1) - residual))
        residual, variance = residual * inverse, variance * inverse**2
    if multiplies:
        inverse = reciprocal(np.sqrt(variance))
        residual, variance = residual * inverse, np.ones(len(variance))
    size, used = residual, (weight > 0) & ~rejected
    if sigma_mod is not None:
        residual, size = expected_residuals(residual, table.sides(), sigma_mod * inverse)
        used &= ~is_vague(table.sides(), sigma_mod * inverse, used)
    if estimator.ignores_wild_rows:
        used &= _not_wild(table, size, variance, used)
    share = weight * used
    counts, masses = table.group_sums(used).astype(float), table.group_sums(share)

    def means(values: Floats) -> Floats:
        return table.group_sums(np.where(used, values * share, 0)) * reciprocal(masses)

    # Rows with large error bars say little of any scatter beyond them.
    middle = _median(size[used] ** 2) + LEAST_VARIANCE_SHARE * _median(variance[used])
    telling = np.square(middle / (variance + middle)) if middle > 0 else np.ones(len(size))

    dof = counts.sum() - _fitted_dof(table, residuals)
    dof, inflation = (dof, counts.sum() / dof) if dof > 0 else (np.nan, np.nan)
    if lift is not None:  # each group's own line has taken its share
        inflation, counts = counts * reciprocal(counts - fitted), np.maximum(counts - fitted, 0)
    by_telling = reciprocal(means(telling))
    total = means(telling * size**2) * by_telling * inflation
    explained = means(telling * variance) * by_telling
    votes = 1 - (PRIOR_ROWS / (counts + PRIOR_ROWS)) ** 2  # how far a group speaks for itself
    surplus = votes * (total - explained) + (1 - votes) * _pooled_surplus(total, explained, counts)
    if sigma_mod is not None:  # the scatter is known about as well as from the measured rows
        dof = max(dof - np.count_nonzero(table.sides()[used]), 1)
    dofs = np.minimum(counts.clip(min=1) / votes.clip(min=LEAST_VOTE), dof)

    # A new device is like any one of them, so they count equally, save for those with few rows.
    new_surplus = surplus @ votes / votes.sum()
    new_explained = explained @ votes / votes.sum()
    new_dof = dof
    between = (means(residual) ** 2 - total * reciprocal(counts)) @ votes / votes.sum()
    if (others := np.count_nonzero(counts) - 1) and between > 0 and lift is None:
        new_surplus += between / others  # what the law has absorbed of the devices' offsets
        new_dof = 1 / (1 / dof + min(between / (new_surplus + new_explained), 1) ** 2 / others)
    surplus = np.append(surplus, new_surplus)
    ratio = 1 + surplus * reciprocal(np.append(explained, new_explained))

    flags = _errors_grow_with_values(problem)
    usual = _usualness(size, variance, used)
    by_usual = reciprocal(means(usual))

    def typical(values: Floats) -> Floats:
        return means(usual * values) * by_usual

    squares = np.array([typical_squares(problem, j, own, typical) for j, own in enumerate(flags)]).T
    return Scatter(
        ratio if multiplies else np.minimum(ratio, 1),
        np.zeros(len(surplus)) if multiplies else np.maximum(surplus, 0),
        relative,
        np.append(dofs, new_dof),
        np.sqrt(np.vstack([squares, votes @ squares / votes.sum()])),
        flags,
        _mean_correlations(problem, share),
        estimator.corrects_measured_x,
    )


def _fitted_dof(table: Table, residuals: Residuals) -> float:
    return table.n_free if residuals.lift is None else float(np.sum(residuals.fitted))


def _median(values: Floats) -> float:
    return float(np.median(values[:: 1 + len(values) // MEDIAN_SAMPLE])) if len(values) else 0.0


def _usualness(residual: Floats, variance: Floats, used: Mask) -> Floats:
    """Return 1, but less for the few rows whose error bars would otherwise set the typical ones."""
    shown = _median(residual[used] ** 2) * np.exp(2 * MEDIAN_LOG)
    most = UNUSUAL**2 * max(shown, _median(variance[used]))
    return np.square(most / np.maximum(variance, most)) if most > 0 else np.ones(len(variance))


def _not_wild(table: Table, residual: Floats, variance: Floats, used: Mask) -> Mask:
    """Return which rows lie within WILD robust standard deviations, their group's or everyone's."""
    typical = variance + LEAST_VARIANCE_SHARE * variance.mean() if variance.any() else 1.0
    logs = 0.5 * np.log(residual**2 / typical + np.finfo(float).tiny)
    overall = _median(logs[used]) + MEDIAN_LOG
    counts = table.group_sums(used)
    own = table.group_sums(logs * used) / counts + MEAN_LOG
    level = np.where(counts >= LEAST_OWN_LEVEL, np.maximum(own, overall), overall)
    return logs <= np.log(WILD) + level.repeat(np.diff(table.starts))


def _pooled_surplus(total: Floats, explained: Floats, counts: Floats) -> Floats:
    """Return the surplus that the groups share: a variance to add, or a part of the error bars."""
    extra = max((total - explained) @ counts / counts.sum(), 0)
    for _ in range(3):  # groups with small error bars measure it best
        precision = counts * reciprocal((explained + extra) / (explained + extra).max()) ** 2
        extra = max((total - explained) @ precision / precision.sum(), 0)
    if extra > 0 or not explained.any():
        return np.full(len(total), np.nan_to_num(extra))
    return explained * min((total * reciprocal(explained)) @ counts / counts.sum() - 1, 0)


def _errors_grow_with_values(problem: Problem) -> tuple[bool, ...]:
    flags = [own or is_logged(problem, j) for j, own in enumerate(problem.relative)]
    flags[-1] |= problem.model.logs_x and bool(problem.table.terms[0, 2] >= 0)
    return tuple(flags)


def _mean_correlations(problem: Problem, weight: Floats) -> Floats:
    table = problem.table
    matrix = np.eye(table.n_predictors + 1)
    for term, (first, second, _) in enumerate(table.terms.tolist()):
        if first != second:
            a, b = (table.covariance(error_term(problem, j - 1) or 0) for j in (first, second))
            values = table.covariance(term) * reciprocal(np.sqrt(a * b))
            matrix[first - 1, second - 1] = matrix[second - 1, first - 1] = np.average(
                values, weights=weight
            )
    return matrix
