"""Every subset's held-out error, roughly, by algebra on the shared sums.

With the rows' weights held, each method's equations are linear in the law and add over the parts,
so leaving a part out is a subtraction. With group effects they are those of
`gls.estimators.robust.group_effects`, less its small-sample terms.

Arrays run over subsets, then parts or folds. A *system* [A | b] stands for the equations A law = b.
"""

from typing import NamedTuple

import numpy as np

from gls.arrays import Floats, Indices, reciprocal
from gls.estimators.robust.cells import Cells
from gls.estimators.robust.group_effects import LEAST_VARIATION, RIDGE
from gls.estimators.robust.reliability import reliabilities
from gls.estimators.robust.scatter import FINEST, LEAST_PRIOR
from gls.estimators.robust.weighting import Weighting, narrowing_for
from gls.families import as_family
from gls.problem.identifiability import COLLINEAR
from gls.selection.sums import STIFFNESS, Sums
from gls.solver.matrices import apply, diagonal, invert, outer, trace_of_product
from gls.threads import Threads

MOST_FOLDS = 32  # more groups are left out several at a time, so that the work grows as they do
PASSES, HELD_OUT_PASSES = 8, 4  # more change the scores by less than the screen's own error
WEIGHTING = Weighting(as_family("normal"))


@np.errstate(all="ignore")
def screen(sums: Sums, subsets: Indices, threads: Threads) -> Floats:
    """Return the scores of some subsets of one size; NaN where the rows do not determine one."""
    always = np.broadcast_to(np.arange(sums.shared), (len(subsets), sums.shared))
    response = np.full((len(subsets), 1), sums.fitted.shape[-1] - 1)
    columns = np.hstack([always, sums.shared + subsets.astype(int), response])
    scored, fitted, noise = (
        np.ascontiguousarray(own[:, columns[:, :, None], columns[:, None, :]].swapaxes(0, 1))
        for own in (sums.scored, sums.fitted, sums.noise)
    )
    rows = sums.equalities[:, columns].swapaxes(0, 1)
    penalty = rows[..., :-1].mT @ rows
    folds = np.arange(len(sums.fitted)) % MOST_FOLDS
    present = (folds != np.arange(folds.max() + 1)[:, None]).astype(float)
    if sums.effects == "none":
        systems = (fitted - sums.correction * noise)[..., :-1, :]
        laws = _solve(_totals(present, systems), penalty)[0]
    else:
        laws = _with_effects(fitted, noise, present, penalty, sums.effects == "slopes")
    misses = _with_response(laws)[:, folds]
    errors = np.sqrt(np.abs(np.vecdot(apply(scored, misses), misses)))
    scores = sums.unit * errors[:, sums.scored[:, 0, 0] > 0].mean(axis=1)
    gram = scored.mean(axis=1)[:, :-1, :-1] + penalty[..., :-1]
    return np.where(np.linalg.eigvalsh(gram)[:, 0] > COLLINEAR, scores, np.nan)


def _with_response(laws: Floats) -> Floats:
    """Return the combinations of the columns that are the laws' misses."""
    return np.concatenate([laws, np.full((*laws.shape[:-1], 1), -1.0)], -1)


def _totals(present: Floats, by_part: Floats) -> Floats:
    """Return, for each fold, the sum of the matrices of the parts that it is fitted to."""
    totals = present @ by_part.reshape(*by_part.shape[:2], -1)
    return totals.reshape(*totals.shape[:2], *by_part.shape[2:])


def _solve(systems: Floats, penalty: Floats) -> tuple[Floats, Floats]:
    """Return each fold's law under the equalities, and the inverse of its matrix."""
    size = np.abs(diagonal(systems[..., :-1])).mean(axis=-1)[..., None, None]
    systems = systems + STIFFNESS * size * penalty[:, None]
    inverse = invert(systems[..., :-1] + COLLINEAR * size * np.eye(systems.shape[-2]))
    return apply(inverse, systems[..., -1]), inverse


class _Means(NamedTuple):
    """The regression of the groups' means, for each fold."""

    values: Floats  # by group: the means of the columns
    variances: Floats  # by group: of the mean residual, from the rows' noise alone
    present: Floats  # by fold and group
    spread: Floats  # by fold: the variance of the offsets
    trust: Floats  # by fold and group

    def step(self, within: Floats, penalty: Floats) -> tuple[_Means, Floats, Floats]:
        """Return the next spread and trust, and the law and its covariance under these ones."""
        inverse = self.present / (self.spread + self.variances[:, None])
        weights, design = self.trust * inverse, self.values[..., :-1]
        systems = _totals(weights, outer(design, self.values))
        systems[..., 1:, 1:] += within
        laws, covariance = _solve(systems, penalty)
        at_mean = np.abs(_flat(covariance) @ _flat(outer(design, design)).mT)
        free = np.maximum(1 - at_mean * weights, RIDGE)
        squares = (_with_response(laws) @ self.values.mT) ** 2 * inverse
        narrowing = narrowing_for(np.vecdot(self.present * self.trust, free))[..., None]
        clean = WEIGHTING.clean(narrowing)
        judged = np.nan_to_num(narrowing * squares / free / (free + at_mean * inverse))
        trust = WEIGHTING.weights(judged).reshape(judged.shape)
        score = np.sum(trust * inverse * (squares / clean.square - free), -1, keepdims=True)
        information = np.sum(trust * (inverse * free) ** 2, -1, keepdims=True) * clean.response
        spread = _moved(self.spread, score, information)
        return self._replace(spread=spread, trust=trust), laws, covariance


def _flat(matrices: Floats) -> Floats:
    return matrices.reshape(*matrices.shape[:-2], -1)


def _moved(spread: Floats, score: Floats, information: Floats) -> Floats:
    return np.maximum(spread + score * reciprocal(information), spread / 10)


def _with_effects(
    fitted: Floats, noise: Floats, present: Floats, penalty: Floats, slopes_vary: bool
) -> Floats:
    """Return each fold's law. The groups' variances and the slopes' spread are the whole fit's."""
    count, groups, k = len(fitted), fitted.shape[1], fitted.shape[-1] - 2
    rows = fitted[0, :, 0, 0]
    by_row, dof = reciprocal(rows), np.maximum(rows - 1, 0)
    values = fitted[..., 0, :] * by_row[:, None]
    centred = fitted[..., 1:, 1:] - outer(fitted[..., 0, 1:], values[..., 1:])
    spread, noise = centred[..., :-1, :-1], noise[..., 1:, 1:] * (dof * by_row)[:, None, None]
    variances = diagonal(fitted.sum(axis=1))[:, 1:-1] / rows.sum() + RIDGE
    pooled = spread.sum(axis=1) / rows.sum()
    diagonal(pooled)[:] += LEAST_VARIATION * variances
    metric, reliability, information = invert(pooled)[:, None], np.eye(k), spread
    if noise[..., :-1, :-1].any():
        every = np.ones((2, count, groups))
        reliability, information = reliabilities(
            Cells(every[0], k),
            spread,
            noise[..., :-1, :-1],
            every,
            dof * every[0],
            RIDGE * variances,
            np.ones(count),
        )
    raw, correction = reliability @ centred[..., :-1, :], reliability @ noise[..., :-1, :]

    laws = _solve(fitted.sum(axis=1, keepdims=True)[..., :-1, :], penalty)[0]
    own_lines, taken = _with_response(laws)[..., 1:].repeat(groups, 1), np.zeros((count, groups))
    offsets = np.var(_with_response(laws) @ values.mT, axis=-1, keepdims=True)
    means = _Means(values, by_row, np.sign(rows)[None], offsets, np.ones((count, 1, groups)))
    multiple, trust = np.zeros((count, 1, 1, 1)), np.ones((count, groups))
    for _ in range(PASSES):
        squares = np.abs(np.vecdot(apply(centred, own_lines), own_lines))
        stated = np.vecdot(apply(noise, own_lines), own_lines)
        real = np.fmin(squares.sum(axis=1) / stated.sum(axis=1), 1)[:, None, None, None]
        free = np.maximum(dof - taken, 0)
        typical = (squares.sum(axis=1) / free.sum(axis=1))[:, None]
        variance = (squares + LEAST_PRIOR * typical) / (free + LEAST_PRIOR)
        variance = np.maximum(variance, stated * reciprocal(dof)) + FINEST
        discount = np.eye(k) / variance[..., None, None]
        if multiple.any():
            discount = invert(
                variance[..., None, None] * np.eye(k) + multiple * information @ metric
            )
        within = discount @ (raw - real * correction)
        total = np.einsum("tg,tgij->tij", trust, within)[:, None]
        means, laws, covariance = means._replace(variances=variance * by_row).step(total, penalty)
        own_lines[:] = _with_response(laws)[..., 1:]
        if slopes_vary:
            scores, discounted = -apply(within, own_lines), discount @ information
            whole = metric @ discounted
            left = whole - trust[..., None, None] * whole @ (covariance[..., 1:, 1:] @ discounted)
            pulls = apply(metric, scores)
            observed, expected = np.vecdot(pulls, scores), np.einsum("...ii", whole)
            own_lines[..., :-1] += multiple[..., 0] * apply(reliability.mT, pulls)
            taken = multiple[..., 0, 0] * expected
            excess = np.nan_to_num(np.maximum(observed * reciprocal(expected) - 1, 0))
            trust = WEIGHTING.weights(narrowing_for(np.array(groups - 1.0)) * excess)
            score = np.vecdot(trust, observed - np.einsum("...ii", left))
            gain = np.vecdot(trust, trace_of_product(left, left))
            multiple = _moved(multiple.ravel(), score, gain).reshape(multiple.shape)

    totals = _totals(present * trust[:, None], within)
    means = means._replace(present=present * means.present)
    for _ in range(HELD_OUT_PASSES):
        means, laws, _ = means.step(totals, penalty)
    return laws
