"""With group effects: the covariance over whole groups, its intervals, and each group's line."""

import numpy as np

from gls.arrays import Floats
from gls.reference.covariance import Covariance
from gls.reference.robust.data import Data
from gls.reference.robust.group_effects import (
    Equations,
    State,
    equations,
    free_of_fit,
    slopes_left,
    weigh_groups,
)
from gls.reference.robust.limit_errors import from_scatter
from gls.reference.robust.scatter import refutes
from gls.reference.robust.solution import Effects, Result, in_user_terms, quantile
from gls.reference.robust.weights import clean_rows, narrowing_for

SANDWICH_SAY = 0.5  # beside the model's own covariance
FAR_WIDER = 1e4  # times a row's variance: with such offsets the means set only what they must
MOSTLY = 2 / 3  # a parameter with more of its variance assumed than this is undetermined


def conclude(data: Data, state: State) -> Result:
    """Return the result at a root."""
    found, size = equations(data, state), len(state.beta)
    inverse, real = data.restrictions.inverse(found.information), min(found.excess, 1)
    free = free_of_fit(state, found.parts, inverse)
    gain = clean_rows(narrowing_for(np.sum(state.offset_trust * free)), data.family).square

    # Of the whole score: minus its derivative; its variance by the model; that which the groups'
    # scores show; and what the fit has taken from that.
    derivative, model, seen, taken = np.zeros((4, size, size))
    in_means = np.zeros((size, size))  # what errors in the groups' means put into the information
    # For tau^2 and omega^2: how the model's variance grows with each; the information on each;
    # and how much a group's own variance is changed by each.
    growth, evidence, reach = np.zeros((2, size, size)), np.zeros(2), np.zeros(2)
    for g, part in enumerate(found.parts):
        rows, slope_trust = part.rows, state.slope_trust[g]
        weight = state.offset_trust[g] * part.precision
        between = weight * np.outer(part.centre, part.centre)
        variance = gain**2 * between + slope_trust * np.pad(part.slope_information, (1, 0))
        model += variance
        seen += np.outer(part.score, part.score)
        taken += variance @ inverse @ variance

        noise = real * part.mean_share * rows.weighted(rows.noise) / rows.total(rows.precision)
        in_means[1:, 1:] += weight * noise
        noise *= weight * min(part.height**2 * part.precision, 1)
        derivative += gain * between + np.pad(slope_trust * part.slope_derivative - noise, (1, 0))

        whole = found.metric @ part.slope_information
        left = slopes_left(part, slope_trust, inverse, found.metric)
        growth[0] += gain**2 * between * part.precision
        growth[1, 1:, 1:] += slope_trust * part.slope_information @ whole
        evidence += weight * part.precision * free[g] ** 2, slope_trust * np.trace(left @ left)
        reach += part.precision, np.trace(whole) / len(whole)

    spreads, count = np.array([state.offset_variance, state.slope_multiple]), len(found.parts)
    from_rows = model - np.tensordot(spreads, growth, 1)
    if refutes(found.excess, found.free_dof):
        say, seen = 1.0, seen + real * taken
    else:
        say, seen = SANDWICH_SAY, seen + real * taken + (1 - real) * from_rows
    if data.effects == "offsets":  # else the slopes' spread holds the clusters' variance
        model = model + (_design_effect(data, found) - 1) * from_rows
    bread = data.restrictions.inverse(found.prior + derivative)
    assumed = found.prior + _unmeasured_spread(data, state, found) * growth[0]
    matrix = bread @ (assumed + (1 - say) * model + say * seen) @ bread.T
    matrix += from_scatter(data, state, weigh_groups, equations)
    most_dof = (count - 1) / say

    # Satterthwaite's degrees of freedom, from the doubt about the sandwich and about each spread.
    reaches = np.zeros(size)
    for j in np.flatnonzero(np.abs(data.restrictions.free).max(axis=1) > 1e-12):
        doubt = 1 / most_dof
        for k in np.flatnonzero(spreads * evidence):
            share = bread[j] @ growth[k] @ bread[j] / matrix[j, j]
            shown = min(spreads[k] * reach[k] / count, 1)
            doubt += (1 - SANDWICH_SAY**2) * share**2 * np.sqrt(shown) / evidence[k]
        whole = inverse[j, j] + inverse[j] @ (assumed - found.prior) @ inverse[j]
        is_assumed = inverse[j] @ assumed @ inverse[j] > MOSTLY * whole
        noise_share = inverse[j] @ in_means @ inverse[j] / inverse[j, j]
        is_assumed |= noise_share * (1 + 2 * np.sqrt(2 / count)) > 1
        reaches[j] = np.inf if is_assumed else quantile(max(1 / doubt, 1)) * matrix[j, j] ** 0.5

    covariance, effects = Covariance(matrix, most_dof), _effects(data, state, found, matrix)
    ends = np.outer([-1, 1], reaches)
    return in_user_terms(data, state.beta, covariance, ends, state.scatter, effects)


def _design_effect(data: Data, found: Equations) -> float:
    """Return how many times the clusters widen the variance of the slopes' score."""
    together = apart = 0.0
    for group, part in zip(data.groups, found.parts, strict=True):
        if group.clusters is None:
            return 1.0
        rows = part.rows
        scores = (rows.design - part.centre)[:, 1:] * np.sqrt(np.diag(found.metric))
        scores *= (rows.counts * rows.precision * rows.residual)[:, None]
        apart += np.sum(scores**2)
        for label in np.unique(group.clusters):
            together += np.sum(scores[group.clusters == label].sum(axis=0) ** 2)
    return max(together / apart, 1)


def _unmeasured_spread(data: Data, state: State, found: Equations) -> float:
    """Return a row's variance for the offsets, if the parameters use up every group's mean."""
    if len(found.parts) > data.n_free:
        return 0.0
    groups = [part.rows for part in found.parts]
    typical = sum(rows.kept for rows in groups) / sum(rows.total(rows.precision) for rows in groups)
    wider = state._replace(offset_variance=state.offset_variance + FAR_WIDER * typical)
    again = equations(data, wider)
    free = free_of_fit(wider, again.parts, data.restrictions.inverse(again.information))
    return typical if free.sum() < 0.5 else 0.0


def _effects(data: Data, state: State, found: Equations, covariance: Floats) -> Effects:
    """Return the best linear unbiased predictor of each group's line."""
    variation, tau_squared = state.slope_multiple * found.metric, state.offset_variance
    offsets, errors, lines = [], [], []
    for part in found.parts:
        kept = tau_squared * part.precision  # the share of its height that is the group's offset
        offsets.append(kept * part.height)
        at_mean = part.centre @ covariance @ part.centre
        errors.append(np.sqrt(tau_squared * (1 - kept) + kept**2 * at_mean))
        slopes = variation @ part.slope_score
        lines.append(state.beta + np.append(offsets[-1] - part.centre[1:] @ slopes, slopes))
    slope_spread = np.sqrt(np.diag(variation))
    if data.function is not None:
        slope_spread = np.zeros(data.groups[0].x.shape[1])
    return Effects(
        np.array(offsets), np.array(errors), tau_squared**0.5, slope_spread, np.array(lines)
    )
