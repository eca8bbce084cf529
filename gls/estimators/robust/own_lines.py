"""Each group's own line: its best linear unbiased predictor, and how well that is known."""

import numpy as np

from gls.arrays import Floats
from gls.estimators.interface import GroupEffects
from gls.estimators.robust import group_effects
from gls.estimators.robust.rows import Source, State
from gls.models.interface import Link
from gls.solver.matrices import diagonal


def describe(source: Source, state: State, kind: str, covariance: Floats) -> GroupEffects:
    """Return the effects of one problem, whose theta has that covariance."""
    assert state.spreads is not None
    found, table = group_effects.equations(source, state, source.sums(state)), source.table
    design, residual, precision = (own[0] for own in found.between[:3])
    offset_variance, multiple = state.spreads[0]
    # The share of its mean's residual that a group keeps as its offset.
    kept = offset_variance * group_effects.inverse_variances(found.between, state.spreads)[0]
    offsets, own = kept * residual, source.parameters
    offset_noise = offset_variance / (1 + offset_variance * precision)
    at_means = np.vecdot(design[:, own] @ covariance, design[:, own])
    # An offset of a power law is the log of a factor.
    unit = 1.0 if table.formula.link == Link.EXPONENTIAL else float(table.scales[0, -1])
    m, p = table.n_predictors, table.n_parameters
    thetas, new_group = state.theta.repeat(len(offsets), 0), np.zeros((p, p))
    if source.is_supplied:
        # The offset is added apart, and takes up what the law errs by at the group's mean.
        errors, slope_spread = np.sqrt(offset_noise + kept**2 * at_means), np.zeros(m)
        covariances = covariance[None].repeat(len(offsets), 0)
    else:
        errors = np.sqrt(offset_noise + kept**2 * at_means)
        variation = multiple * found.within.metric[0]
        taken = variation @ found.discounted[0]
        thetas[:, 1:] += found.discounted_score[0] @ variation
        thetas[:, 0] += offsets - np.vecdot(design, thetas - state.theta)
        # In the line's height at the group's mean, and its slopes.
        from_law = np.zeros((len(offsets), p, p))
        from_law[:, 0], from_law[:, 1:, 1:] = design * (1 - kept)[:, None], np.eye(m) - taken
        about_mean = from_law @ covariance @ from_law.mT
        about_mean[:, 0, 0] += offset_noise
        about_mean[:, 1:, 1:] += variation - taken @ variation
        to_theta = np.eye(p)[None].repeat(len(offsets), 0)
        to_theta[:, 0, 1:] = -design[:, 1:]
        covariances = to_theta @ about_mean @ to_theta.mT
        slope_spread = np.sqrt(diagonal(variation)) * unit / table.scales[0, :-1]
        # A new group's slopes turn its line about its own mean. Its rows lie as far from there as
        # the true x of the known groups' rows do.
        turned = found.cells.traces(variation[None], found.within.information)[0]
        new_group[0, 0] = offset_variance + (turned / precision)[precision > 0].mean()
    return GroupEffects(
        kind,
        unit * offsets,
        unit * errors,
        unit * float(np.sqrt(offset_variance)),
        slope_spread,
        thetas,
        covariances,
        new_group,
        -unit * kept[:, None] * (design[:, own] @ covariance) if source.is_supplied else None,
    )
