"""The equations of the intrinsic scatter. A `scatter` here is the square, s^2."""

from typing import NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.reference.robust.rows import Rows
from gls.reference.robust.weights import Clean
from gls.reference.rows import weighted_median

MEDIAN_SQUARE = 0.45493642311957283  # of a standard normal variable
EFFICIENCY = 0.8  # of the weighted variance, beside the plain one
LEAST_PRIOR, MOST_PRIOR = 8.0, 200.0  # degrees of freedom that the pooled scatter is worth
MOST_FALL, MOST_RISE = -0.7, 3.0  # of a variance, in one step


class Scatters(NamedTuple):
    """The next scatters."""

    own: Floats  # by group
    pooled: float
    own_share: Floats  # by group: d log variance / d sum of z^2


def first_scatter(rows: list[Rows]) -> float:
    """Return a variance at which half of the rows lie within the median of |z|."""
    squares = np.concatenate([own.residual**2 / own.unit for own in rows])
    return weighted_median(squares, np.concatenate([own.counts for own in rows])) / MEDIAN_SQUARE


def pool_worth(deviations: Floats, dof: Floats, least: float) -> float:
    """Return what a pool is worth in degrees of freedom, from the groups' squared deviations."""
    excess, votes = 1 / least, 1.0  # one more group, as unlike the pool as any may be
    for deviation, own in zip(deviations, dof, strict=True):
        if own > 0:
            vote = (own / (own + least)) ** 2
            excess, votes = excess + vote * (deviation - 1 / own), votes + vote
    return 1 / np.clip(excess / votes, 1 / MOST_PRIOR, 1 / least)


def next_scatters(
    rows: list[Rows], scatter: Floats, pooled: float, clean: Clean, free_shares: Floats
) -> Scatters:
    """Return a step on each group's scatter, and on the pooled one that they are drawn to."""
    dof = free_shares * [own.kept for own in rows]
    variance, ratio = np.empty(len(rows)), np.ones(len(rows))
    for g, own in enumerate(rows):
        share = own.unit / own.variance
        variance[g] = own.total(own.weight * share) / own.total(own.weight * share**2)
        if dof[g] > 0:
            shown = own.total(own.weight * share * own.square) / own.total(own.weight * share)
            ratio[g] = shown / clean.left(free_shares[g])
    if len(rows) == 1:
        new = _moved(scatter, variance, (ratio - 1) / clean.response)
        return Scatters(new, new[0], np.zeros(1))

    at_pool = np.maximum(variance - scatter, 0) + pooled  # the variance, with the pooled scatter
    deviations = EFFICIENCY / 2 * (ratio * variance / at_pool - 1) ** 2
    prior = pool_worth(deviations, dof, LEAST_PRIOR)
    towards = np.clip(np.log(at_pool / variance), -1, 1)
    votes = dof * prior / (dof + prior)
    pool_change = np.average((ratio - 1) / clean.response - towards, weights=votes)
    new_pooled = _moved(pooled, 1 / np.average(1 / at_pool, weights=votes), pool_change)
    stiffness = dof * clean.response + prior
    change = (dof * (ratio - 1) + prior * (towards + (new_pooled - pooled) / at_pool)) / stiffness
    follows = np.minimum(scatter / variance * np.sqrt(dof + prior), 1)
    new = np.where(dof > 0, _moved(scatter, variance, change), new_pooled)
    return Scatters(new, float(new_pooled), follows * clean.response / stiffness)


def _moved(scatter: Floats | float, variance: Floats | float, change: Floats | float) -> Floats:
    return np.maximum(scatter + variance * np.clip(change, MOST_FALL, MOST_RISE), 0)


def excess(rows: list[Rows], clean: Clean, free_shares: Floats) -> float:
    """Return the rows' variance over what their error bars explain."""
    shown = sum(own.total(own.weight * own.square) for own in rows)
    explained = sum(
        clean.left(share) * own.total(own.precision * own.stated)
        for own, share in zip(rows, free_shares, strict=True)
    )
    return shown / explained if explained else np.inf


def refutes(excess: float, dof: float) -> bool:
    """Tell whether rows are too many and too quiet for their error bars, at one in a thousand."""
    ninth = 2 / (9 * EFFICIENCY * dof)
    return dof >= 20 and excess ** (1 / 3) < 1 - ninth - 3.09 * ninth**0.5
