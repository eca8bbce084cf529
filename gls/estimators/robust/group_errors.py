"""The covariance of theta with group effects: whole groups are the independent units.

It is the mean of two. The model's own is steady, but trusts the form of the groups' variation. The
sandwich over groups trusts nothing, but is noisy, and blind to a group that sets a slope alone.
"""

from typing import NamedTuple

import numpy as np

from gls.arrays import Floats, Indices, reciprocal
from gls.estimators.interface import Covariance, GroupInfluence, Precision
from gls.estimators.robust import group_effects
from gls.estimators.robust.group_effects import Equations, inverse_variances, padded_inverse
from gls.estimators.robust.one_law import spread_error, true_noise
from gls.estimators.robust.row_errors import is_refuted
from gls.estimators.robust.rows import Source, State
from gls.estimators.robust.weighting import narrowing_for
from gls.problem.clustering import Clustering
from gls.solver.matrices import apply, diagonal, enclose, outer, trace_of_product, weighted_sum

SANDWICH_SAY = 0.5
FAR_WIDER = (
    1e4  # times a row's variance: with such offsets, the means set only what nothing else can
)
MOSTLY = 2 / 3  # of a variance


class Linearisation(NamedTuple):
    """The equations to first order. Matrices are over (level, slopes); see `padded_inverse`."""

    equations: Equations
    bread: Floats  # how theta answers a change in the score
    inverse: Floats  # of the information
    informations: Floats  # by cell: the variance of its score
    # How the whole score's variance grows with each of the two spreads; the information that the
    # groups hold on each; and the share that each has in a typical group's variance.
    growth: Floats
    evidence: Floats
    shares: Floats
    allowance: Floats  # see `_unmeasured_spread`
    noise: Floats  # what errors in the groups' means may put into the information, by chance


def linearise(source: Source, state: State) -> Linearisation:
    """Return the equations to first order at a solution."""
    assert state.spreads is not None and state.trust is not None
    sums, copies = source.sums(state), state.copies
    found = group_effects.equations(source, state, sums)
    between, inverse = found.between, padded_inverse(source, state, found.information)
    free = 1 - group_effects.mean_leverages(state, between, inverse)[1]
    votes = copies * (between.precision > 0)
    offset_trust, slope_trust = state.trust[..., 0], state.trust[..., 1, None, None]
    # A weighted score answers a shift by this share of what a plain one would.
    gain = source.weighting.clean(narrowing_for(np.vecdot(votes, offset_trust * free))).square
    precision = inverse_variances(between, state.spreads)
    weights = offset_trust * precision
    derivatives = outer(between.design * (gain[:, None] * weights)[..., None], between.design)
    informations = derivatives * gain[:, None, None, None]
    whole = found.within.metric[:, None] @ found.discounted
    left_squared = group_effects.slopes_left(state, found, inverse)[1]
    growth = np.zeros((len(gain), 2, *inverse.shape[1:]))
    growth[:, 0] = weighted_sum(copies * precision, informations)
    growth[:, 1, 1:, 1:] = weighted_sum(copies, slope_trust * found.discounted @ whole)
    evidence = weights * precision * free**2, state.trust[..., 1] * left_squared
    typical = precision, diagonal(whole).mean(axis=-1)

    informations[..., 1:, 1:] += slope_trust * found.discounted
    noise = weights * between.noise_share * np.minimum(between.residual**2 * precision, 1)
    derivatives[..., 1:, 1:] += slope_trust * _within_derivatives(source, state, found)
    derivatives[..., 1:, 1:] -= noise[..., None, None] * sums.noise
    most = 1 + 2 * spread_error(votes.sum(axis=1, keepdims=True))
    in_means = np.zeros(inverse.shape)
    in_means[:, 1:, 1:] = weighted_sum(copies * weights * between.noise_share * most, sums.noise)
    return Linearisation(
        found,
        padded_inverse(source, state, found.prior + weighted_sum(copies, derivatives)),
        inverse,
        informations,
        growth,
        np.vecdot(votes, evidence).T,
        state.spreads * (np.vecdot(votes, typical) / votes.sum(axis=1)).T,
        _unmeasured_spread(source, state, found),
        in_means,
    )


def _within_derivatives(source: Source, state: State, found: Equations) -> Floats:
    """Return minus the derivative of each cell's discounted score."""
    assert state.spreads is not None
    within = found.within
    if within.reliability is None:
        return found.discounted
    noise = true_noise(found.sums, source.weighting.clean(state.narrowing).square[:, None])
    own = within.reliability @ (within.spread - within.noise_share[..., None, None] * noise)
    variation = state.spreads[:, 1, None, None] * within.metric
    return own - found.discounted @ (variation[:, None] @ own)


def covariance(source: Source, state: State, clusters: Clustering | None, vary: bool) -> Covariance:
    """Return each task's covariance, with the most degrees of freedom that any direction has."""
    return _covariance(source, state, linearise(source, state), clusters, vary)


def _covariance(
    source: Source, state: State, linear: Linearisation, clusters: Clustering | None, vary: bool
) -> Covariance:
    assert state.spreads is not None
    found, copies, own = linear.equations, state.copies, source.parameters
    model = weighted_sum(copies, linear.informations)
    from_rows = model - np.einsum("ts,tsij->tij", state.spreads, linear.growth)
    # A fit shrinks its own scores; this is what the model expects it to have taken from them.
    taken = weighted_sum(
        copies, linear.informations @ linear.inverse[:, None] @ linear.informations
    )
    seen = (found.scores * copies[..., None]).mT @ found.scores
    # Stated errors are a floor. Rows that refute them refute the model's covariance too.
    refuted = is_refuted(found.excess, np.vecdot(copies, found.free_dof))
    say, real = np.where(refuted, 1, SANDWICH_SAY), np.fmin(found.excess, 1)[:, None, None]
    seen += np.where(refuted[:, None, None], real * taken, taken + (1 - real) * (from_rows - taken))
    if clusters is not None and not vary:  # or the slopes' spread holds the clusters' variance
        model = model + (_design_effects(source, state, found, clusters) - 1) * from_rows
    meat = found.prior + model + say[:, None, None] * (seen - model)
    meat += linear.allowance[:, None, None] * linear.growth[:, 0]
    matrix = enclose(linear.bread[:, own, own], meat[:, own, own])
    groups = np.vecdot(copies, found.between.precision > 0)
    dof = np.where(groups > 1, (groups - 1) / say, np.nan)
    return Covariance(matrix, dof)


def precision(source: Source, state: State, clusters: Clustering | None, vary: bool) -> Precision:
    """Return one problem's covariance, with Satterthwaite's (1946) degrees of freedom."""
    linear, own = linearise(source, state), source.parameters
    matrix, dof = _covariance(source, state, linear, clusters, vary)
    # A spread that the groups do not show adds less doubt than one that they do.
    doubts = np.sqrt(np.minimum(linear.shares[0], 1)) * reciprocal(linear.evidence[0])
    spreads = (linear.bread @ linear.growth[0] @ linear.bread.mT)[:, own, own]
    spreads *= np.sqrt((1 - SANDWICH_SAY**2) * doubts)[:, None, None]
    parts = np.concatenate([spreads, matrix / np.sqrt(dof)])
    found, undetermined = linear.equations, _undetermined(source, linear)
    refuted = is_refuted(found.excess, np.vecdot(state.copies, found.free_dof))[0]
    is_floored = not refuted if found.excess[0] < 1 else None
    return Precision(Covariance(matrix[0], dof[0]), parts, undetermined, is_floored=is_floored)


def _unmeasured_spread(source: Source, state: State, found: Equations) -> Floats:
    """Return a variance to allow the offsets, where the groups are too few to measure theirs.

    That is so if the parameters that rest on the means use up every one. The allowance is that of
    a row about its line.
    """
    assert state.spreads is not None
    votes = state.copies * (found.between.precision > 0)
    allowance, few = np.zeros(len(votes)), votes.sum(axis=1) <= source.table.n_free
    if few.any():
        typical = np.vecdot(votes, found.sums.kept) / np.vecdot(votes, found.between.precision)
        wider = state._replace(spreads=state.spreads + np.outer(FAR_WIDER * typical, [1, 0]))
        again = group_effects.equations(source, wider, found.sums)
        inverse = padded_inverse(source, wider, again.information)
        leverage = group_effects.mean_leverages(wider, again.between, inverse)[1]
        allowance = np.where(few & (np.vecdot(votes, 1 - leverage) < 0.5), typical, 0)
    return allowance


def _undetermined(source: Source, linear: Linearisation) -> tuple[int, ...]:
    """Return the parameters whose variance is mostly what was assumed, not measured.

    Fuller's prior holds them, or they rest on offsets whose spread is not known, or on means that
    differ no more than their errors might make them.
    """
    table, own = source.table, source.parameters
    inverse, unmeasured = linear.inverse[0], linear.allowance[0] * linear.growth[0, 0]
    to_natural = table.formula.natural_matrix(table.normalisation)[0] @ inverse[own]
    prior, allowed, noise, whole = (
        np.vecdot(to_natural @ each, to_natural)
        for each in (
            linear.equations.prior[0],
            unmeasured,
            linear.noise[0],
            linear.equations.information[0],
        )
    )
    is_assumed = prior + allowed > MOSTLY * (whole + allowed)
    return tuple(np.flatnonzero(is_assumed | (noise > whole)).tolist())


def influence(source: Source, state: State) -> GroupInfluence:
    """Return each group's leverage in one problem, and one Newton step without it."""
    linear, own = linearise(source, state), source.parameters
    informations, prior = linear.informations[0], linear.equations.prior
    leverage = trace_of_product(linear.inverse, informations)
    others = (prior + informations.sum(axis=0) - informations)[:, own, own]
    owners: Indices = state.owners.repeat(len(others))
    steps = apply(source.inverse(owners, others), linear.equations.scores[0, :, own])
    return GroupInfluence(leverage / leverage.sum(), -steps.T)


def _design_effects(source: Source, state: State, found: Equations, clusters: Clustering) -> Floats:
    """Return how many times the variance of the slopes' score is that of independent rows."""
    slots, lengths = source.slots(state), source.lengths(state)
    rows = source.rows(state, corrections=np.zeros(len(state.owners)))
    cells = np.arange(len(lengths)).repeat(lengths)
    k, tasks = found.within.metric.shape[-1], cells // state.copies.shape[1]
    centred = rows.design[-k:].T - found.between.design.reshape(len(lengths), -1)[cells, 1:]
    scores = centred * (rows.given * rows.weight * rows.inverse_variance * rows.residual)[:, None]
    scores *= np.sqrt(diagonal(found.within.metric))[tasks]
    members, of_clusters = clusters.of_slot[slots], np.zeros(len(clusters.segments), np.intp)
    of_clusters[members[rows.given > 0]] = tasks[rows.given > 0]
    together = sum(np.bincount(members, own, len(of_clusters)) ** 2 for own in scores.T)
    count = len(state.owners)
    apart = np.bincount(tasks, np.vecdot(scores, scores), count)
    return np.fmax(np.bincount(of_clusters, together, count) / apart, 1)[:, None, None]
