"""The equations of groups that have offsets and slopes of their own, and one step on them.

The rows within a group speak of the slopes, less so the more that slopes vary. The groups' means
are the rows of a second regression, whose scatter is the spread of the offsets. Both spreads solve
the equations of restricted maximum likelihood, and a whole group can be an outlier in either.
"""

from typing import NamedTuple

import numpy as np

from gls.arrays import Floats, reciprocal
from gls.estimators.robust.cells import Cells
from gls.estimators.robust.one_law import LEAST_FREE, LEAST_SLOPE, step_law
from gls.estimators.robust.reliability import reliabilities
from gls.estimators.robust.rows import Source, State, Sums
from gls.estimators.robust.scatter import FINEST, ScatterStep, clean_square, step_scatter
from gls.estimators.robust.weighting import Clean, narrowing_for
from gls.solver.matrices import apply, diagonal, invert, weighted_sum

# Slopes vary in inverse proportion to how x varies within groups. This share of x's whole variance
# is added, so that a predictor that hardly varies there is not given slopes without limit.
LEAST_VARIATION = 0.01
EXACT = 0.01  # of the stated variance: rows that scatter less need less of Fuller's prior
# A group whose slopes vary counts for less where noise widens its x. That takes this much from the
# correction for each slope that the group fits: measured on 500 groups of 6, and 200 of 40 rows.
BY_OWN_SLOPES = 0.5
# Shares of a column's variance and of its square, which keep a constant one's matrices definite.
RIDGE, ROUNDING = 1e-9, 1e-13
MOST_FALL = 0.1  # a step leaves at least this share of a spread that still matters
# With so many rows in a group, a pass over them costs more than a few spare steps without one.
LARGE_GROUP, SPARE_STEPS = 20_000, 2
MOST_LEVERAGE = 1 - 1e-9  # of a group that alone sets a parameter


class Within(NamedTuple):
    """What each cell's rows say of the slopes, if its slopes were the law's."""

    score: Floats
    information: Floats  # the score's variance
    spread: Floats  # of u about the cell's mean
    noise_share: Floats  # of the errors' sums, that lies about that mean and is real
    reliability: Floats | None  # None without errors on x
    metric: Floats  # by task: the slopes' covariance between groups, over its multiple


class Between(NamedTuple):
    """Each cell as one row."""

    design: Floats  # the mean of (1, u)
    residual: Floats  # from the law
    precision: Floats  # of that mean, from the rows' noise alone
    noise_share: Floats  # the errors' share in the mean, of what they put into the cell's sums
    bias: Floats  # q of the mean


class Equations(NamedTuple):
    """Each cell's share in the score of (level, slopes), and the parts that it came from."""

    cells: Cells
    sums: Sums
    within: Within
    between: Between
    scatter: ScatterStep
    free_dof: Floats  # by cell: what its own plane leaves to measure its scatter
    excess: Floats  # by task: the rows' variance over what the error bars explain
    discounted: Floats  # what varying slopes leave of a cell's information within
    discounted_score: Floats  # and of its score
    scores: Floats
    prior_score: Floats  # by task; see `_fuller_prior`
    prior: Floats
    information: Floats  # by task: the variance of the whole score


def equations(source: Source, state: State, sums: Sums) -> Equations:
    """Return the equations at a state, from its sums."""
    assert state.departures is not None and state.fitted is not None
    assert state.spreads is not None and state.trust is not None and state.strictness is not None
    clean, copies = source.weighting.clean(state.narrowing), state.copies
    precision, by_row = sums.gram[..., 0, 0], reciprocal(sums.kept)
    variance = reciprocal(precision)
    means = sums.gram[..., 0, :] * variance[..., None]
    cells = Cells(copies, sums.bias.shape[-1], source.threads)
    spread, mean_share = cells.spreads(sums.gram), sums.precision_squared * variance**2
    dof = np.maximum(sums.kept - sums.kept_squared * by_row, 0)
    free_dof = np.maximum(dof - state.fitted, LEAST_FREE * dof)
    scatter = step_scatter(state, sums, clean, free_dof * by_row)
    design = means[..., :-1]
    slope = np.clip(sums.slope * by_row, LEAST_SLOPE, 1)
    residual = means[..., -1] / slope + np.vecdot(design, state.departures)
    excess = _excess(copies, sums, clean, free_dof, residual)
    real = np.fmin(excess, 1)[:, None]  # as for one law

    # Sums in rows, not in precisions, so that a quiet group does not stand for all.
    in_rows = sums.kept * variance
    shares = copies / np.vecdot(copies, sums.kept)[:, None]
    pooled = weighted_sum(shares * in_rows, spread)
    centre, variances = _moments(means[..., 1:-1], shares * sums.kept)
    variances += diagonal(pooled)
    ridge = RIDGE * variances + ROUNDING * (centre**2 + ROUNDING)
    diagonal(pooled)[:] += LEAST_VARIATION * variances + ridge
    score = sums.gram[..., -1, 1:-1] - sums.gram[..., 0, 1:-1] * means[..., -1:]
    if source.has_x_errors:
        score = score + (real * clean.correction[:, None])[..., None] * _correction(
            sums, scatter, state.fitted
        )
    score = score / clean.square[:, None, None] + apply(spread, state.departures[..., 1:])
    information, reliability = spread, None
    if source.has_x_errors:
        factors = np.array([in_rows, in_rows * (1 - mean_share)])
        reliability, information = reliabilities(
            cells, spread, sums.noise, factors, dof, ridge, state.strictness
        )
        score = apply(reliability, score)
    within = Within(
        score, information, spread, real * (1 - mean_share), reliability, invert(pooled)
    )

    mean_bias = sums.mean_bias * (real * variance**2)[..., None]
    between = Between(design, residual, precision, real * mean_share * variance, mean_bias)

    discounted, discounted_score = information, score
    if state.spreads[:, 1].any():
        variation = state.spreads[:, 1, None, None] * within.metric
        discounted, discounted_score = cells.discount(information, score, variation)
    inverse = inverse_variances(between, state.spreads)
    weights, slope_trust = state.trust[..., 0] * inverse, state.trust[..., 1]
    scores = design * (weights * residual)[..., None]
    scores[..., 1:] += mean_bias * (weights * inverse * residual**2)[..., None]
    scores[..., 1:] += discounted_score * slope_trust[..., None]
    prior_score, prior = _fuller_prior(sums, shares * np.minimum(real / EXACT, 1), state.spreads)
    information = prior + (design * (copies * weights)[..., None]).mT @ design
    information[:, 1:, 1:] += weighted_sum(copies * slope_trust, discounted)
    return Equations(
        cells,
        sums,
        within,
        between,
        scatter,
        free_dof,
        excess,
        discounted,
        discounted_score,
        scores,
        prior_score,
        prior,
        information,
    )


def inverse_variances(between: Between, spreads: Floats) -> Floats:
    """Return 1 / the variance of each cell's mean about the law."""
    return between.precision / (1 + spreads[:, :1] * between.precision)


def _excess(copies: Floats, sums: Sums, clean: Clean, free_dof: Floats, residual: Floats) -> Floats:
    """Return the rows' variance over what the error bars explain.

    It is measured within the groups. If those have fewer degrees of freedom than there are groups,
    their means make up the rest; offsets may widen those, so they cannot show more than 1.
    """
    by_row, precision = reciprocal(sums.kept), sums.gram[..., 0, 0]
    expected = clean_square(clean, free_dof * by_row) * sums.stated
    within = np.vecdot(copies, sums.square) / np.vecdot(copies, expected)
    share = np.vecdot(copies, free_dof) / np.vecdot(copies, precision > 0)
    if not (share < 1).any():
        return within
    between = np.vecdot(copies, precision * residual**2) / np.vecdot(copies, sums.stated * by_row)
    return np.where(share < 1, share * within + (1 - share) * np.minimum(between, 1), within)


def _moments(means: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the variance of the groups' means."""
    centre = weighted_sum(shares, means)
    return centre, weighted_sum(shares, np.square(means - centre[:, None]))


def _correction(sums: Sums, scatter: ScatterStep, fitted: Floats) -> Floats:
    """Return Stein's correction to a cell's score: q times the score's divergence in the residuals.

    That is the sum of psi', less what the cell's own mean, slopes and scatter take up.
    """
    by_row = reciprocal(sums.kept)
    by_mean = sums.slope_squared * reciprocal(np.maximum(sums.slope, LEAST_SLOPE * sums.kept))
    by_mean = np.minimum(by_mean, sums.kept) * reciprocal(sums.kept_squared * by_row)
    divergence = (
        sums.slope * (1 - BY_OWN_SLOPES * fitted * by_row) - 2 * sums.square * scatter.own_share
    ) * by_row
    by_mean *= reciprocal(sums.gram[..., 0, 0])
    return sums.bias * divergence[..., None] - sums.mean_bias * by_mean[..., None]


def _fuller_prior(sums: Sums, shares: Floats, spreads: Floats) -> tuple[Floats, Floats]:
    """Return the score and information of one row of a new group whose errors are not corrected.

    It removes a bias of order 1 / rows (Fuller, 1987), and holds a slope that nothing else sets.
    """
    shares = shares / (1 + spreads[:, :1] * sums.gram[..., 0, 0] * reciprocal(sums.kept))
    size = sums.bias.shape[-1] + 1
    score, information = np.zeros((len(shares), size)), np.zeros((len(shares), size, size))
    score[:, 1:] = -weighted_sum(shares, sums.bias)
    information[:, 1:, 1:] = weighted_sum(shares, sums.noise)
    return score, information


def padded_inverse(source: Source, state: State, information: Floats) -> Floats:
    """Return the inverse over the parameters, with zeros for a level that is not one."""
    own, inverse = source.parameters, np.zeros(information.shape)
    inverse[:, own, own] = source.inverse(state.owners, information[:, own, own])
    return inverse


def advance(source: Source, vary: bool, judge: bool, state: State) -> tuple[State, Floats]:
    """Return the next state, and the move to it.

    Slopes may `vary` between groups, and whole groups lose weight if they are to be `judge`d.
    """
    sums = source.sums(state)
    moved, moves = _step(source, vary, judge, state, sums)
    if source.table.most_rows > LARGE_GROUP * source.table.most_segments:
        for _ in range(SPARE_STEPS):  # the sums do not depend on these unknowns
            between = state._replace(spreads=moved.spreads, trust=moved.trust, fitted=moved.fitted)
            moved = _step(source, vary, judge, between, sums)[0]
    return moved, moves


def _step(
    source: Source, vary: bool, judge: bool, state: State, sums: Sums
) -> tuple[State, Floats]:
    assert state.departures is not None and state.spreads is not None and state.trust is not None
    own, copies = source.parameters, state.copies
    found = equations(source, state, sums)
    within, between, information = found.within, found.between, found.information
    score = weighted_sum(copies, found.scores) + found.prior_score
    shares = copies / np.vecdot(copies, sums.kept + FINEST * between.precision)[:, None]
    gram = weighted_sum(shares, sums.gram)[:, own, own]
    steps = np.zeros(score.shape)
    steps[:, own], _, definite = step_law(
        source, state, score[:, own], information[:, own, own], gram
    )
    covariance = padded_inverse(source, state, information)

    spreads, trust = state.spreads.copy(), state.trust.copy()
    residual = between.residual - np.vecdot(between.design, steps[:, None])
    spreads[:, 0], trust[..., 0], offset_unit = _step_offsets(
        source, state, between, residual, covariance, judge
    )
    departures, slope_unit = np.zeros(state.departures.shape), np.zeros(len(score))
    fitted = found.cells.traces(covariance[:, 1:, 1:], found.discounted) * state.trust[..., 1]
    if vary:
        scores = found.discounted_score - apply(found.discounted, steps[:, None, 1:])
        pulls, expected = (
            scores @ within.metric,
            found.cells.traces(within.metric, found.discounted),
        )
        spreads[:, 1], trust[..., 1], slope_unit = _step_slopes(
            source, state, found, np.vecdot(pulls, scores), expected, covariance, judge
        )
        turns = state.spreads[:, 1, None, None] * pulls
        if within.reliability is not None:
            turns = apply(within.reliability.mT, turns)
        departures[..., 1:] = turns
        fitted += state.spreads[:, 1:] * expected
    departures[..., 0] = residual - np.vecdot(between.design, departures)
    if source.table.has_limits:
        # Limits alone would push their group's line away for ever. It gets the likeliest offset.
        held = 1 / (1 + spreads[:, :1] * between.precision)
        departures[..., 0] -= held * residual * (source.measured_sizes[state.owners] == 0)
    # A group that has lost every row tries again from the law.
    departures *= (between.precision > 0)[..., None]

    narrowing = narrowing_for(np.vecdot(copies, found.free_dof))
    errors = np.sqrt(np.abs(diagonal(covariance)) + FINEST)
    changes = np.vecdot(between.design, departures + steps[:, None] - state.departures)
    by_cell = np.sqrt(copies / copies.sum(axis=1, keepdims=True))
    moves = [
        steps / errors,
        found.scatter.moves * by_cell,
        changes
        * by_cell
        * np.sqrt(between.precision * reciprocal(sums.kept + FINEST * between.precision)),
        (spreads - state.spreads) * np.stack([offset_unit, slope_unit], 1),
        ((trust - state.trust) * by_cell[..., None]).reshape(len(score), -1),
    ]
    moved = state._replace(
        theta=state.theta + steps[:, own],
        scatter=found.scatter.scatter,
        pooled_scatter=found.scatter.pooled,
        narrowing=narrowing,
        loss=np.vecdot(copies, sums.loss),
        definite=definite,
        real=np.fmin(found.excess, 1),
        departures=departures,
        fitted=fitted,
        spreads=spreads,
        trust=trust,
    )
    return moved, np.concatenate(moves, 1)


def mean_leverages(state: State, between: Between, covariance: Floats) -> tuple[Floats, Floats]:
    """Return the variance of the law at each cell's mean, and that mean's leverage."""
    assert state.spreads is not None and state.trust is not None
    variance = np.vecdot(between.design @ covariance, between.design)
    leverage = variance * state.trust[..., 0] * inverse_variances(between, state.spreads)
    return variance, np.minimum(leverage, MOST_LEVERAGE)


def _step_offsets(
    source: Source,
    state: State,
    between: Between,
    residual: Floats,
    covariance: Floats,
    judge: bool,
) -> tuple[Floats, Floats, Floats]:
    """Return the offsets' next variance, each cell's trust, and 1 / a typical mean's variance."""
    assert state.spreads is not None and state.trust is not None
    inverse, present = inverse_variances(between, state.spreads), between.precision > 0
    at_mean, leverage = mean_leverages(state, between, covariance)
    free, squares = 1 - leverage, residual**2 * inverse
    dof = np.vecdot(state.copies * present, state.trust[..., 0] * free)
    narrowing = narrowing_for(dof) * judge
    clean = source.weighting.clean(narrowing)
    # Each mean is judged by what the other groups predict for it.
    trust = source.weighting.weights(
        narrowing[:, None] * squares / free / (free + at_mean * inverse)
    )
    votes = state.copies * trust * inverse
    score = np.vecdot(votes, squares / clean.square[:, None] - free)
    information = np.vecdot(votes, inverse * free**2) * clean.response
    unit = votes.sum(axis=1) / np.vecdot(state.copies * present, trust)
    return (
        _next_spread(state.spreads[:, 0], score, information, unit),
        trust,
        1 / (1 / unit + FINEST),
    )


def _step_slopes(
    source: Source,
    state: State,
    found: Equations,
    observed: Floats,
    expected: Floats,
    covariance: Floats,
    judge: bool,
) -> tuple[Floats, Floats, Floats]:
    """Return the slopes' next multiple, each cell's trust, and 1 / a multiple that would matter.

    Each cell's score has an `observed` square in the metric, and an `expected` one.
    """
    assert state.spreads is not None and state.trust is not None
    left, left_squared = slopes_left(state, found, covariance)
    present = state.copies * (found.between.precision > 0)
    narrowing = narrowing_for(present.sum(axis=1) - 1) * judge
    least = RIDGE * expected.max(axis=1, keepdims=True)  # or rounding would judge a group of one x
    excess = np.maximum(observed * reciprocal(expected + least) - 1, 0)
    trust = source.weighting.weights(narrowing[:, None] * excess)
    votes = present * trust
    score = np.vecdot(votes, observed - left)
    information = np.vecdot(votes, left_squared)
    unit = np.vecdot(votes, expected) / (votes.sum(axis=1) * found.cells.k)
    return (
        _next_spread(state.spreads[:, 1], score, information, unit),
        trust,
        unit / (1 + FINEST * unit),
    )


def slopes_left(state: State, found: Equations, covariance: Floats) -> Floats:
    """Return the traces of P and P^2, for the metric times the information that the fit leaves."""
    assert state.trust is not None
    taken = covariance[:, 1:, 1:], state.trust[..., 1]
    return found.cells.square_traces(found.within.metric, found.discounted, *taken)


def _next_spread(spread: Floats, score: Floats, information: Floats, unit: Floats) -> Floats:
    """Return Fisher's step. With next to no information, which is in `unit`^2, nothing moves."""
    least = np.where(spread * unit > MOST_FALL, MOST_FALL * spread, 0)
    return np.maximum(spread + score * reciprocal(information + RIDGE * unit**2), least)
