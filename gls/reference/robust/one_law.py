"""Rows that share one law, in groups that may differ in their scatter: estimate and covariance."""

from functools import partial
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import eigh

from gls.arrays import Floats, reciprocal
from gls.reference.covariance import Covariance, by_cluster, by_row
from gls.reference.robust.data import Data
from gls.reference.robust.limit_errors import from_scatter
from gls.reference.robust.rows import Rows, weigh
from gls.reference.robust.scatter import excess, first_scatter, next_scatters, refutes
from gls.reference.robust.solution import Result, in_user_terms, iterate, quantile
from gls.reference.robust.weights import Clean, clean_rows, narrowing_for
from gls.reference.sums import Expansion

LEAST_FREE = 0.05  # of the rows' variance, that a fit leaves in the residuals
LEAST_SLOPE = 0.5  # of the sum of psi' over that of w
EVEN_DOF = 30.0  # here the sandwich and the model's covariance have equal say


class State(NamedTuple):
    """The unknowns."""

    beta: Floats
    scatter: Floats
    pooled: float
    narrowing: float
    real: float  # the share of the stated variances that the rows show


class Equations(NamedTuple):
    """The score of beta and its parts."""

    groups: list[Rows]
    rows: Rows  # of all the groups
    clean: Clean
    free_share: float
    excess: float
    correction: float  # the multiple of Stein's term
    score: Floats
    noise: Floats  # what errors on x put into the sum of p c c'
    signal: Floats  # what the true x put into it
    information: Floats  # minus the score's derivative
    stiffness: Floats  # the same, less the correction that is withdrawn: for steps


def solve(data: Data) -> State:
    """Return the root of the equations."""
    count = len(data.groups)
    bare = State(data.start, np.ones(count), 1, 0, 1)
    scatter = first_scatter(_weigh(data, bare))
    narrowing = narrowing_for(sum(own.counts.sum() for own in data.groups) - data.n_free)
    start = State(data.start, np.full(count, scatter), scatter, narrowing, 1)
    return iterate(partial(advance, data), start)


def _weigh(data: Data, state: State) -> list[Rows]:
    return [
        weigh(data, group, state.beta, 0 * state.beta, scatter, state.narrowing, state.real)
        for group, scatter in zip(data.groups, state.scatter, strict=True)
    ]


def equations(data: Data, state: State, groups: list[Rows] | None = None) -> Equations:
    """Return the equations at a state, whose rows may be given."""
    groups, clean = groups or _weigh(data, state), clean_rows(state.narrowing, data.family)
    rows = Rows._make(map(np.concatenate, zip(*groups, strict=True)))
    free_share = max(1 - data.n_free / rows.kept, LEAST_FREE)
    shown = excess([rows], clean, np.array([free_share]))
    real = min(shown, 1) * free_share
    correction = real * clean.correction
    score = rows.weighted(rows.design * rows.residual[:, None])
    stein = sum(own.total(own.slope) / own.kept * own.weighted(own.bias) for own in groups)
    gram, noise = rows.gram(rows.design), np.pad(real * rows.true_noise(clean.square), (1, 0))
    corrected, lacking = _weak_axes(data, gram, noise, np.sqrt(2 / rows.kept))
    score += corrected @ np.pad(correction * stein, (1, 0))
    gain = np.clip(rows.total(rows.slope) / rows.kept, LEAST_SLOPE, 1)
    signal = gram - noise + lacking
    return Equations(
        groups,
        rows,
        clean,
        free_share,
        shown,
        correction,
        score,
        noise,
        signal,
        gain * signal,
        gain * (gram - corrected @ noise),
    )


def _weak_axes(data: Data, gram: Floats, noise: Floats, chance: float) -> tuple[Floats, Floats]:
    """Treat the axes where the spread of x exceeds its noise by less than twice `chance`.

    Return the matrix that withdraws the correction there, and what raises that excess to `chance`.
    """
    free = data.restrictions.free
    gram, noise = free.T @ gram @ free, free.T @ noise @ free
    corrected, lacking = np.eye(len(gram)), np.zeros(gram.shape)
    if noise.any():
        shares, axes = eigh(noise, gram)
        for share, axis in zip(shares, axes.T, strict=True):
            if share > 0:
                rise, along = np.clip((1 / share - 1) / chance - 1, 0, 1), gram @ axis
                corrected -= (1 - rise**2 * (3 - 2 * rise)) * np.outer(along, axis)
                lacking += max(chance * share - (1 - share), 0) * np.outer(along, along)
    return free @ corrected @ free.T, free @ lacking @ free.T


def advance(data: Data, state: State) -> State:
    """Return the state after one step on every equation."""
    found = equations(data, state)
    free_shares = np.full(len(data.groups), found.free_share)
    scatters = next_scatters(found.groups, state.scatter, state.pooled, found.clean, free_shares)
    return State(
        state.beta + data.restrictions.step(state.beta, found.score, found.stiffness),
        scatters.own,
        scatters.pooled,
        narrowing_for(found.rows.kept - data.n_free),
        min(found.excess, 1),
    )


def conclude(data: Data, state: State) -> Result:
    """Return the result at a root."""
    found = equations(data, state)
    spread = covariance(data, found)
    spread = spread._replace(matrix=spread.matrix + from_scatter(data, state, _weigh, equations))
    reaches = _fieller(data, found, np.diag(spread.matrix), spread.dof)
    return in_user_terms(data, state.beta, spread, reaches, state.scatter)


def covariance(data: Data, found: Equations) -> Covariance:
    """Return the covariance over rows or clusters, with the error bars as its floor."""
    rows, free, bread = (
        found.rows,
        data.restrictions.free,
        data.restrictions.inverse(found.information),
    )
    scores = rows.design * (rows.precision * rows.residual)[:, None]
    scores[:, 1:] += found.correction * rows.bias * (rows.slope / rows.variance)[:, None]
    at = Expansion(
        free.T @ found.information @ free,
        rows.counts[:, None] * scores @ free,
        rows.design @ free,
        rows.counts * rows.precision,
        rows.counts,
    )
    clusters = [own.clusters for own in data.groups if own.clusters is not None]
    row_dof, gram = int(np.count_nonzero(rows.weight)) - data.n_free, rows.gram(rows.design)
    matrix, dof = by_cluster(at, np.concatenate(clusters)) if clusters else by_row(at, False)
    matrix = free @ matrix @ free.T
    if not clusters:
        bias = np.pad(found.correction * rows.weighted(rows.bias), (1, 0))
        meat = gram * rows.total(rows.weight**2 * rows.square) / (rows.kept * found.free_share)
        meat += np.outer(bias, bias) * rows.total(rows.slope**2) / rows.kept**2
        matrix = (dof * matrix + EVEN_DOF * bread @ meat @ bread) / (dof + EVEN_DOF)
    if found.excess < 1 and not refutes(found.excess, row_dof):
        lacking = (1 - found.excess) * (rows.total(rows.slope) / rows.kept) ** 2
        matrix, dof = matrix + lacking * bread @ gram @ bread, dof / max(found.excess, 1e-3) ** 2
    return Covariance(matrix, dof)


def _fieller(data: Data, found: Equations, variances: Floats, dof: float) -> Floats:
    """Return the distances d at which d^2 = t^2 (V + 2 skew d + growth d^2), by parameter."""
    rows, t = found.rows, quantile(dof)
    signal = data.restrictions.inverse(found.signal)
    ratio = np.diag(signal @ found.noise @ signal) * reciprocal(np.diag(signal))
    bias = signal[:, 1:] @ rows.weighted(rows.bias) * found.correction
    skew, growth = np.array([bias, ratio]) * (1 + 2 * ratio) / rows.kept
    ends = np.tile([-np.inf, np.inf], (len(variances), 1))
    for j in np.flatnonzero(t**2 * growth < 1):
        roots = np.roots([t**-2 - growth[j], -2 * skew[j], -abs(variances[j])])
        ends[j] = np.sort(roots.real)
    return ends.T
