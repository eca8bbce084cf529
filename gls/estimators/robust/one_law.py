"""The equations of rows that share one law, and one step towards their solution.

The score is the sum of u psi(z) / sqrt(v) + q psi'(z) / v. By Stein's lemma the second term cancels
what normal errors on x put into the first, whatever the true x and the scatter's distribution.
"""

from typing import NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats, reciprocal
from gls.estimators.robust.reliability import real_axes
from gls.estimators.robust.rows import Source, State, Sums
from gls.estimators.robust.scatter import FINEST, clean_square, step_scatter
from gls.estimators.robust.weighting import Clean, narrowing_for
from gls.solver.matrices import apply, enclose, outer, weighted_sum

LEAST_FREE = 0.05  # of the rows' variance that a fit leaves: none, with as many parameters as rows
LEAST_SLOPE = 0.5  # of the mean psi' over the mean weight, 0.83 if clean: it bounds a step's gain
DAMPED_STEP = 0.2  # in theta, where the information is not definite
CURVE_SHIFT = 1.5  # in sigma_mod: a curve is nearly straight over a step that moves it no more
OVERSHOOT = 0.01  # a rise of the loss at a typical row: what moving it 0.2 sigma_mod would add
ROUNDING = 4e-15  # a relative step this short is no step


class Equations(NamedTuple):
    """The score of theta, and what its covariance needs."""

    total: Sums  # of all groups as one, with that axis dropped
    clean: Clean
    free_share: Floats  # of the rows' variance, that the fit leaves in the residuals
    excess: Floats  # the rows' variance over what the error bars explain
    correction: Floats  # the multiple of the correction for errors on x
    gain: Floats  # the share of a plain score's response to theta that the weights leave
    score: Floats
    information: Floats  # minus the score's derivative
    noise: Floats  # the part of the Gram matrix that is only errors on x


def equations(source: Source, state: State, sums: Sums) -> Equations:
    """Return the equations at a state, from its sums."""
    total = Sums._make(own[:, 0] for own in sums.total(state.copies))
    clean, own = source.weighting.clean(state.narrowing), source.parameters
    free_share = np.maximum(1 - source.table.n_free / total.kept, LEAST_FREE)
    excess = total.square / (clean_square(clean, free_share[:, None])[:, 0] * total.stated)
    # Rows that scatter less than their error bars say have smaller errors, on x too. Leaving out
    # the fitted share removes the bias of order 1 / rows (Fuller, 1987).
    real = np.fmin(excess, 1) * free_share
    score, information = total.gram[:, own, -1], total.gram[:, own, own]
    noise = np.zeros((len(score), own.stop, own.stop))
    if source.has_x_errors:
        slopes = state.copies * sums.slope * reciprocal(sums.kept)
        stein = np.zeros(noise.shape[:2])
        stein[:, 1:] = weighted_sum(slopes * (real * clean.correction)[:, None], sums.bias)
        noise[:, 1:, 1:] = real[:, None, None] * true_noise(total, clean.square)
        corrected = _correctable(source, state, information, noise[:, own, own], total.kept)
        score = score + apply(corrected, stein[:, own])
        information = information - corrected @ noise[:, own, own]
    gain = np.clip(total.slope / total.kept, LEAST_SLOPE, 1)[:, None, None]
    return Equations(
        total,
        clean,
        free_share,
        excess,
        real * clean.correction,
        gain,
        score,
        gain * information,
        noise[:, own, own],
    )


def spread_error(rows: Floats) -> Floats:
    """Return the standard error of a spread that is noise alone, as a share of that noise."""
    return np.sqrt(2 / rows)


def _correctable(source: Source, state: State, gram: Floats, noise: Floats, rows: Floats) -> Floats:
    """Return the matrix that drops the correction along axes where x may be its errors alone.

    There it would steepen the law without end. The intervals of such slopes have no ends anyway.
    """
    gram, noise = (source.restricted(state.owners, own) for own in (gram, noise))
    found = real_axes(gram, noise, spread_error(rows)) if gram.size else gram
    found[np.isnan(found).any(axis=(1, 2))] = np.eye(gram.shape[-1])  # a singular Gram matrix
    return source.extended(state.owners, found)


def true_noise(sums: Sums, clean_square: Floats) -> Floats:
    """Return what errors on x add to the Gram matrix. The weights trim those along the residual."""
    trimmed = (1 - clean_square) * reciprocal(sums.kept)
    return sums.noise - outer(trimmed[..., None] * sums.bias, sums.bias)


def step_law(
    source: Source, state: State, score: Floats, information: Floats, gram: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return Newton's step in theta, its shift, and whether the information is definite.

    The shift is of the law at a typical row, in sigma_mod; `gram` is the rows' mean of p u u'.
    """
    steps, definite = _kernels.kernel.limited_steps(
        source.table,
        state.owners,
        state.theta,
        -score,
        np.ascontiguousarray(information),
        np.full(len(score), DAMPED_STEP),
    )
    shifts = np.sqrt(np.abs(np.vecdot(steps, apply(gram, steps))))
    shifts *= np.vecdot(steps, steps) > ROUNDING**2 * (1 + np.vecdot(state.theta, state.theta))
    if not source.table.formula.is_linear:
        steps *= np.minimum(CURVE_SHIFT / shifts, 1)[:, None]
    return steps, shifts, definite.astype(float)


def advance(source: Source, one_scatter: bool, state: State) -> tuple[State, Floats]:
    """Return the next state, and the move to it. The groups may share `one_scatter`."""
    sums, own = source.sums(state), source.parameters
    found = equations(source, state, sums)
    total = found.total
    gram = total.gram[:, own, own] / (total.kept + FINEST * total.gram[:, 0, 0])[:, None, None]
    steps, shifts, definite = step_law(source, state, found.score, found.information, gram)
    if one_scatter:
        sums = sums.total(state.copies)
    scatter = step_scatter(state, sums, found.clean, found.free_share[:, None])
    narrowing = narrowing_for(total.kept - source.table.n_free)
    moves = [
        steps * (shifts * reciprocal(np.sqrt(np.vecdot(steps, steps))))[:, None],
        scatter.moves,
        (narrowing - state.narrowing)[:, None],
    ]
    if not source.table.formula.is_linear:
        moves[0][total.loss > state.allowed_loss] = np.nan
        # A row's loss rises by less than the share by which its variance falls. Where that follows
        # theta, the loss is not what the step lowers.
        rise = OVERSHOOT + np.maximum(-scatter.moves, 0).max(axis=1) + np.abs(moves[2][:, 0])
        rise += shifts * (source.has_x_errors or source.variance_follows_mean)
        state = state._replace(allowed_loss=total.loss + total.rows * rise)
    moved = state._replace(
        theta=state.theta + steps,
        scatter=scatter.scatter,
        pooled_scatter=scatter.pooled,
        narrowing=narrowing,
        loss=total.loss,
        definite=definite,
        real=np.fmin(found.excess, 1),
    )
    return moved, np.concatenate(moves, 1)


def model_covariance(source: Source, found: Equations, bread: Floats) -> Floats:
    """Return the covariance of theta if every row's variance is right, but for one factor."""
    total, own = found.total, source.parameters
    meat = (
        total.gram[:, :-1, :-1]
        * (total.score_squared / (total.kept * found.free_share))[:, None, None]
    )
    spread = found.correction**2 * total.slope_squared / total.kept**2
    meat[:, 1:, 1:] += outer(spread[:, None] * total.bias, total.bias)
    return enclose(bread, meat[:, own, own])
