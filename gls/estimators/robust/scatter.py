"""One step of each group's intrinsic scatter.

The scatter makes the weighted mean of z^2 what clean rows would show. The logs of the groups'
variances are taken to be normal about a pooled one, with a spread that the groups themselves show.
"""

from typing import NamedTuple

import numpy as np

from gls.arrays import Floats, reciprocal
from gls.estimators.robust.rows import Source, State, Sums
from gls.estimators.robust.weighting import Clean

# On the normalised scale rounding leaves residuals of 1e-16, so a smaller variance is an exact fit.
LEAST_SCATTER = 1e-24
FINEST = 1e-14  # a smaller variance is no unit for steps: their rounding would exceed the tolerance
# A step multiplies a variance by between these, so that the law keeps up with it.
MOST_FALL, MOST_RISE = 0.3, 4.0
# What the pool is worth to a group, in degrees of freedom, when groups are least and most alike.
# The first leaves a group's sigma free to differ by 25 %; the second by 5 %.
LEAST_PRIOR, MOST_PRIOR = 8.0, 200.0
EFFICIENCY = 0.77  # of the weighted variance, beside the plain one, for normal rows


class ScatterStep(NamedTuple):
    """The next scatters, and by cell what other steps need to know of them."""

    scatter: Floats
    pooled: Floats
    moves: Floats  # relative to the whole variance
    variance: Floats  # of a typical row, in the scatter's units
    dof: Floats  # that it is known with
    own_share: Floats  # d log variance / d sum of z^2: how far a group's rows set its weight


def clean_square(clean: Clean, free_share: Floats) -> Floats:
    """Return the weighted mean z^2 of clean rows, if fitting leaves them `free_share` of it."""
    return free_share * (1 - (1 - clean.square[:, None]) * free_share)


def prior_dof(deviations: Floats, dof: Floats, copies: Floats, least: float) -> Floats:
    """Return the degrees of freedom that a pool is worth, from how far the groups stray from it.

    A group's squared deviation has the mean 1 / its `dof` + 1 / that worth. One more group, as
    unlike as `least` says, keeps a few from seeming alike by chance.
    """
    votes = copies * (dof / (dof + least)) ** 2
    excess = np.vecdot(votes, deviations - reciprocal(dof)) + 1 / least
    return 1 / np.clip(excess / (votes.sum(axis=1) + 1), 1 / max(MOST_PRIOR, least), 1 / least)


def step_scatter(state: State, sums: Sums, clean: Clean, free_share: Floats) -> ScatterStep:
    """Return Newton's step on each scatter's equation. `sums` may be of all groups as one."""
    scatter = state.scatter[:, : sums.kept.shape[1]]
    variance = sums.share * reciprocal(sums.share_squared)
    ratio = sums.share_square * reciprocal(sums.share * clean_square(clean, free_share))
    response, least = clean.response[:, None], state.least_scatter[:, None]
    dof = sums.kept * free_share
    if scatter.shape[1] == 1:
        change = np.where(sums.kept > 0, (ratio - 1) / response, np.nan)
        new = _moved(scatter, variance, change, least)
        every = new.repeat(state.scatter.shape[1], 1)
        moves = _moves(new - scatter, variance)
        return ScatterStep(every, new[:, 0], moves, variance, dof, 0 * new)

    pooled = state.pooled_scatter[:, None]
    seen = dof > 0
    at_pool = np.where(seen, np.maximum(variance - scatter, 0) + pooled, 1)
    variance = np.where(seen, variance, at_pool)
    deviations = np.square(ratio * variance / at_pool - 1) * (EFFICIENCY / 2)
    prior = prior_dof(deviations, dof, state.copies, LEAST_PRIOR)[:, None]
    towards = np.clip(np.log(at_pool / variance), -1, 1)  # a group that is unlike stays unlike
    votes = state.copies * dof * prior / (dof + prior)
    typical = (votes.sum(axis=1) / (votes / at_pool).sum(axis=1))[:, None]
    change = (np.vecdot(votes, (ratio - 1) / response - towards) / votes.sum(axis=1))[:, None]
    new_pooled = _moved(pooled, typical, change, least)
    stiffness = dof * response + prior
    change = (dof * (ratio - 1) + prior * (towards + (new_pooled - pooled) / at_pool)) / stiffness
    new = np.where(seen, _moved(scatter, variance, change, least), new_pooled)
    moves = _moves(new - scatter, variance) * (seen * state.copies > 0)
    # At zero the scatter does not follow the rows. It begins to within its own error of zero.
    follows = np.minimum(scatter / variance * np.sqrt(dof + prior), 1)
    own_share = follows * response / stiffness
    return ScatterStep(new, new_pooled[:, 0], moves, variance, dof + prior, own_share)


def _moved(scatter: Floats, variance: Floats, change: Floats, least: Floats) -> Floats:
    return np.maximum(scatter + variance * np.clip(change, MOST_FALL - 1, MOST_RISE - 1), least)


def _moves(change: Floats, variance: Floats) -> Floats:
    return change / (variance + FINEST)


def scatter_errors(source: Source, state: State, one_scatter: bool) -> Floats:
    """Return the standard error of each group's scatter in one problem, were the rows normal."""
    sums = source.sums(state)
    if one_scatter:
        sums = sums.total(state.copies)
    clean = source.weighting.clean(state.narrowing)
    fitted = source.table.n_free / sums.kept.sum()
    if state.fitted is not None:
        fitted = (1 + state.fitted) * reciprocal(sums.kept)
    step = step_scatter(state, sums, clean, np.maximum(1 - fitted + 0 * sums.kept, 0))
    error, scatter = step.variance[0] * np.sqrt(2 / (EFFICIENCY * step.dof[0])), state.scatter[0]
    # Half the range that one error of the variance spans, which stays finite at zero scatter.
    return (np.sqrt(scatter + error) - np.sqrt(np.maximum(scatter - error, 0))) / 2
