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
LEAST_KEPT = 0.35  # of the weight. With less, most rows are rejected: the scatter is too small
EFFICIENCY = 0.8  # of the weighted variance, beside the plain one, for normal rows

# Heavy tails make the mean of w z^2 exceed that of psi'. The variance that the weights hide is 13
# times that gap for logistic noise, 17 for Laplace's, and 17 to 23 for Student's t(8) to t(5).
TAIL_GAIN, MOST_HIDDEN = 19.0, 0.5
TAIL_ROWS = 200  # with fewer, chance gives a gap as large as that of the heaviest tails
GAP_ERROR = 0.071  # of that gap, for one normal row
TAIL_ERROR = 1.7  # times the error of a scatter, when its tails are added in full
NEAR = 0.25  # the gap is read only if the rows' variance is this near to sigma_mod^2, in logs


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
        change = np.where(sums.kept < LEAST_KEPT * sums.rows, MOST_RISE, (ratio - 1) / response)
        variance = np.where(sums.kept > 0, variance, np.nan)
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
    if state.departures is not None:  # a group's own line cannot miss most of its rows
        lost = (sums.kept < LEAST_KEPT * sums.rows) & (sums.rows >= LEAST_PRIOR)
        new, seen = np.where(lost, MOST_RISE * np.maximum(scatter, at_pool), new), seen | lost
    moves = _moves(new - scatter, variance) * (seen * state.copies > 0)
    # At zero the scatter does not follow the rows. It begins to within its own error of zero.
    follows = np.minimum(scatter / variance * np.sqrt(dof + prior), 1)
    own_share = follows * response / stiffness
    return ScatterStep(new, new_pooled[:, 0], moves, variance, dof + prior, own_share)


def _moved(scatter: Floats, variance: Floats, change: Floats, least: Floats) -> Floats:
    return np.maximum(scatter + variance * change.clip(MOST_FALL - 1, MOST_RISE - 1), least)


def _moves(change: Floats, variance: Floats) -> Floats:
    return change / (variance + FINEST)


def with_tails(source: Source, state: State, one_scatter: bool) -> tuple[Floats, Floats]:
    """Return each cell's scatter, with any variance that heavy tails hide, and its error.

    The fit itself does without that variance: a wider window would let near outliers in.
    """
    sums, clean = source.sums(state), source.weighting.clean(state.narrowing)
    if one_scatter:
        sums = sums.total(state.copies)
    by_row = reciprocal(sums.kept)
    if state.fitted is None:
        fitted = np.broadcast_to(
            source.table.n_free / sums.kept.sum(1, keepdims=True), by_row.shape
        )
    else:
        fitted = (1 + state.fitted) * by_row
    step = step_scatter(state, sums, clean, np.maximum(1 - fitted, 0))
    square = sums.square * by_row
    misfit = np.log(square / clean.square[:, None]) / clean.response[:, None]
    gap = square * np.exp(-misfit) / clean.correction[:, None] - sums.slope * by_row
    # A gap within two of its own errors counts for nothing, and one far beyond them in full.
    chance = 4 * GAP_ERROR**2 * by_row
    clear = (gap > np.sqrt(chance)) & (np.abs(misfit) < NEAR) & (sums.kept > TAIL_ROWS)
    clear &= ~source.has_limits(state.owners)[:, None]  # they hide a tail
    hidden = np.where(clear, np.minimum(TAIL_GAIN * (gap - chance / gap), MOST_HIDDEN), 0)
    squares = state.scatter * (state.scatter > 2 * LEAST_SCATTER)
    squares = squares + (hidden + misfit.clip(max=0)).clip(min=0) * clear * step.variance
    errors = step.variance * np.sqrt(2 / (EFFICIENCY * step.dof))
    errors *= 1 + (TAIL_ERROR - 1) * np.minimum(hidden / NEAR, 1)
    # Half the range that one error of the variance spans, which stays finite at zero scatter.
    low, high = np.sqrt(np.maximum(squares - errors, 0)), np.sqrt(squares + errors)
    return np.sqrt(squares), (high - low) / 2
