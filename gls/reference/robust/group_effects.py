"""Groups with offsets, and perhaps slopes, of their own: the equations and their root."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.reference.robust.data import Data
from gls.reference.robust.one_law import LEAST_FREE, LEAST_SLOPE
from gls.reference.robust.reliability import reliabilities
from gls.reference.robust.rows import Rows, weigh
from gls.reference.robust.scatter import Scatters, excess, first_scatter, next_scatters
from gls.reference.robust.solution import iterate
from gls.reference.robust.weights import Clean, clean_rows, narrowing_for, weight
from gls.reference.rows import weighted_median

LEAST_VARIATION = 0.01  # of each predictor's whole variance, added to that within groups
RIDGE = 1e-9  # of the same: it keeps the matrices of a constant predictor definite
EXACT = 0.01  # rows with less of their stated variance need less of Fuller's prior
MOST_LEVERAGE = 1 - 1e-9
MOST_FALL = 0.1  # a step leaves this share of a spread that matters


class State(NamedTuple):
    """The unknowns. Arrays after beta run over the groups."""

    beta: Floats
    scatter: Floats
    pooled: float
    narrowing: float
    real: float
    departures: Floats  # of the line through each group's rows, from the law
    fitted: Floats  # the degrees of freedom that its slopes take from those rows
    offset_variance: float  # tau^2
    slope_multiple: float  # omega^2
    offset_trust: Floats
    slope_trust: Floats


class Part(NamedTuple):
    """What one group says of the law."""

    rows: Rows
    centre: Floats  # the mean of c = (1, u)
    height: float  # of the rows' mean over the law
    precision: float  # of that height, with the offsets' variance
    mean_share: float  # of the rows' noise, that stays in their mean
    reliability: Floats  # L
    # Of the slopes, from within the group, each times the discount (1 + H D)^-1:
    slope_score: Floats
    slope_information: Floats
    slope_derivative: Floats
    score: Floats  # of beta, from the height and the slopes, each with its trust


class Equations(NamedTuple):
    """The groups' parts, and what they share."""

    parts: list[Part]
    scatters: Scatters
    free_dof: float
    excess: float
    metric: Floats  # W^-1
    prior: Floats  # Fuller's information
    score: Floats
    information: Floats


def solve(data: Data) -> State:
    """Return the root of the equations, from offsets and a scatter that medians give."""
    count = len(data.groups)
    ones, departures = np.ones(count), np.zeros((count, len(data.start)))
    state = State(data.start, ones, 1, 0, 1, departures, 0 * ones, 0, 0, ones, ones)
    for g, rows in enumerate(weigh_groups(data, state)):
        middle = weighted_median(rows.residual, rows.counts)
        departures[g, 0] = np.log1p(middle) if data.is_power else middle
    scatter = first_scatter([rows for rows in weigh_groups(data, state) if len(rows.counts) > 1])
    start = state._replace(
        scatter=scatter * ones,
        pooled=scatter,
        offset_variance=float(np.mean(departures[:, 0] ** 2)),
    )
    return iterate(partial(advance, data), start)


def weigh_groups(data: Data, state: State) -> list[Rows]:
    """Return each group's rows about its own line."""
    return [
        weigh(data, group, state.beta, departure, scatter, state.narrowing, state.real)
        for group, departure, scatter in zip(
            data.groups, state.departures, state.scatter, strict=True
        )
    ]


def equations(data: Data, state: State, groups: list[Rows] | None = None) -> Equations:
    """Return the equations at a state, whose rows may be given."""
    groups, clean = groups or weigh_groups(data, state), clean_rows(state.narrowing, data.family)
    kept = np.array([rows.kept for rows in groups])
    masses = np.array([rows.total(rows.precision) for rows in groups])
    dofs = np.maximum(kept - [rows.total(rows.weight**2) for rows in groups] / kept, 0)
    dofs[[rows.counts.sum() == 1 for rows in groups]] = 0  # not a rounding error
    free_dofs = np.maximum(dofs - state.fitted, LEAST_FREE * dofs)
    scatters = next_scatters(groups, state.scatter, state.pooled, clean, free_dofs / kept)
    shown = excess(groups, clean, free_dofs / kept)
    centres = np.array([rows.weighted(rows.design) for rows in groups]) / masses[:, None]
    gains = np.clip([rows.total(rows.slope) for rows in groups] / kept, LEAST_SLOPE, 1)
    heights = [rows.total(rows.precision * rows.residual) for rows in groups] / masses / gains
    heights += np.vecdot(centres, state.departures)
    if (share := free_dofs.sum() / len(groups)) < 1:  # the means make up the degrees of freedom
        stated = [rows.weighted(rows.stated) for rows in groups] / kept
        shown = share * shown + (1 - share) * min(masses @ heights**2 / stated.sum(), 1)
    real = min(shown, 1)

    mean_shares = [rows.total(rows.precision**2) for rows in groups] / masses**2
    spreads = np.array(
        [rows.gram(rows.design - c)[1:, 1:] for rows, c in zip(groups, centres, strict=True)]
    )
    noises = np.array([rows.weighted(rows.noise) for rows in groups])
    in_rows = (kept / masses)[:, None, None]  # so that a quiet group does not stand for all
    within = np.sum(spreads * in_rows, axis=0) / kept.sum()
    about = centres - np.average(centres, axis=0, weights=kept)
    whole = np.diag(within) + np.average(about[:, 1:] ** 2, axis=0, weights=kept)
    metric = np.linalg.inv(within + (LEAST_VARIATION + RIDGE) * np.diag(whole))
    about_mean = (1 - mean_shares)[:, None, None] * noises
    reliable = reliabilities(spreads * in_rows, about_mean * in_rows, dofs, RIDGE * whole)

    size, parts = len(state.beta), []
    score, information, prior = np.zeros(size), np.zeros((size, size)), np.zeros((size, size))
    for g, rows in enumerate(groups):
        centre, spread, reliability, mass = centres[g], spreads[g], reliable[g], masses[g]
        mean_bias = rows.weighted(rows.precision[:, None] * rows.bias)

        # Within the group: the score that its rows would give the law's slopes.
        inner = rows.weighted((rows.design - centre)[:, 1:] * rows.residual[:, None])
        inner += real * _stein(rows, clean, mean_bias, state.fitted[g], scatters.own_share[g])
        inner = reliability @ (inner / clean.square + spread @ state.departures[g, 1:])
        variance = reliability @ spread @ reliability.T
        noise = real * (1 - mean_shares[g]) * rows.true_noise(clean.square)
        discount = np.linalg.inv(np.eye(size - 1) + variance @ metric * state.slope_multiple)

        # Between the groups: its mean as one row.
        height, precision = heights[g], 1 / (state.offset_variance + 1 / mass)
        own = centre * precision * height
        own[1:] += real * mean_bias * (precision * height / mass) ** 2
        own *= state.offset_trust[g]
        own[1:] += state.slope_trust[g] * discount @ inner
        parts.append(
            Part(
                rows,
                centre,
                height,
                precision,
                mean_shares[g],
                reliability,
                discount @ inner,
                discount @ variance,
                discount @ reliability @ (spread - noise),
                own,
            )
        )
        score += own
        information += state.offset_trust[g] * precision * np.outer(centre, centre)
        information[1:, 1:] += state.slope_trust[g] * discount @ variance

        # Fuller's prior: one row of a new group, whose errors are not corrected.
        share = min(real / EXACT, 1) / kept.sum() / (1 + state.offset_variance * mass / kept[g])
        score[1:] -= share * rows.weighted(rows.bias)
        prior[1:, 1:] += share * noises[g]
    information += prior
    return Equations(parts, scatters, free_dofs.sum(), shown, metric, prior, score, information)


def _stein(rows: Rows, clean: Clean, mean_bias: Floats, fitted: float, own_share: float) -> Floats:
    """Return q times the sum of psi', less what the group's slopes, scatter and mean take up."""
    kept, slope = rows.kept, rows.total(rows.slope)
    by_scatter = 2 * own_share * rows.total(rows.weight * rows.square)
    divergence = (slope * (1 - fitted / (2 * kept)) - by_scatter) / kept
    by_mean = min(rows.total(rows.slope**2) / max(slope, LEAST_SLOPE * kept), kept)
    by_mean *= kept / rows.total(rows.weight**2) / rows.total(rows.precision)
    return clean.correction * (divergence * rows.weighted(rows.bias) - by_mean * mean_bias)


def advance(data: Data, state: State) -> State:
    """Return the state after one step on every equation."""
    found = equations(data, state)
    step = data.restrictions.step(state.beta, found.score, found.information)
    inverse = data.restrictions.inverse(found.information)
    parts = [
        part._replace(
            height=part.height - float(part.centre @ step),
            slope_score=part.slope_score - part.slope_information @ step[1:],
        )
        for part in found.parts
    ]
    slope_covariance = state.slope_multiple * found.metric
    departures, fitted = np.empty(state.departures.shape), np.empty(len(parts))
    for g, part in enumerate(parts):
        departures[g, 1:] = part.reliability.T @ slope_covariance @ part.slope_score
        departures[g, 0] = part.height - part.centre[1:] @ departures[g, 1:]
        if data.groups[g].sides.all():  # limits alone set no height; it takes the likeliest
            departures[g, 0] -= (1 - state.offset_variance * part.precision) * part.height
        moving = state.slope_trust[g] * inverse[1:, 1:] + slope_covariance
        fitted[g] = np.trace(moving @ part.slope_information)
    offset_variance, offset_trust = _next_offsets(data, state, parts, inverse)
    slope_multiple, slope_trust = state.slope_multiple, state.slope_trust
    if data.effects == "slopes":
        slope_multiple, slope_trust = _next_slopes(data, state, parts, inverse, found.metric)
    return State(
        state.beta + step,
        found.scatters.own,
        found.scatters.pooled,
        narrowing_for(found.free_dof),
        min(found.excess, 1),
        departures,
        fitted,
        offset_variance,
        slope_multiple,
        offset_trust,
        slope_trust,
    )


def at_means(parts: list[Part], inverse: Floats) -> Floats:
    """Return the variance of the law at each group's mean, over that of the mean itself."""
    return np.array([part.centre @ inverse @ part.centre * part.precision for part in parts])


def free_of_fit(state: State, parts: list[Part], inverse: Floats) -> Floats:
    """Return 1 less the leverage of each group's mean."""
    return 1 - np.minimum(state.offset_trust * at_means(parts, inverse), MOST_LEVERAGE)


def slopes_left(part: Part, trust: float, inverse: Floats, metric: Floats) -> Floats:
    """Return the variance that the fit leaves in a group's slope score, times the metric."""
    information = part.slope_information
    return metric @ (information - trust * information @ inverse[1:, 1:] @ information)


def _next_offsets(
    data: Data, state: State, parts: list[Part], inverse: Floats
) -> tuple[float, Floats]:
    """Return a step on tau^2, and the weight of each mean by what the others predict for it."""
    precision = np.array([part.precision for part in parts])
    squares = precision * [part.height**2 for part in parts]
    free = free_of_fit(state, parts, inverse)
    narrowing = narrowing_for(np.sum(state.offset_trust * free))
    clean = clean_rows(narrowing, data.family)
    trust = weight(narrowing * squares / (free * (free + at_means(parts, inverse))), data.family)
    score = np.sum(trust * precision * (squares / clean.square - free))
    information = clean.response * np.sum(trust * (precision * free) ** 2)
    unit = np.average(precision, weights=trust)
    return _next_spread(state.offset_variance, score, information, unit), trust


def _next_slopes(
    data: Data, state: State, parts: list[Part], inverse: Floats, metric: Floats
) -> tuple[float, Floats]:
    """Return a step on omega^2, and the weight of each group's slopes."""
    narrowing, trust = narrowing_for(len(parts) - 1), np.ones(len(parts))
    score = information = unit = 0.0
    for g, part in enumerate(parts):
        observed = part.slope_score @ metric @ part.slope_score
        expected = np.trace(metric @ part.slope_information)
        if observed > expected > 0:
            trust[g] = weight(narrowing * (observed / expected - 1), data.family)
        left = slopes_left(part, state.slope_trust[g], inverse, metric)
        score += float(trust[g] * (observed - np.trace(left)))
        information += float(trust[g] * np.trace(left @ left))
        unit += float(trust[g] * expected / len(metric))
    return _next_spread(state.slope_multiple, score, information, unit / trust.sum()), trust


def _next_spread(spread: float, score: float, information: float, unit: float) -> float:
    """Return Fisher's step. A spread matters from about 1 / `unit`."""
    if not information:
        return spread
    least = MOST_FALL * spread if spread * unit > MOST_FALL else 0
    return max(spread + score / (information + RIDGE * unit**2), least)
