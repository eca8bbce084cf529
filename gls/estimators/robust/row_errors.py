"""The covariance of one law's theta, from the scores of its rows or of their clusters."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gls.arrays import Floats, Indices, Mask
from gls.estimators.interface import Covariance, Precision, Weakness
from gls.estimators.linearisation import KEPT_CHUNKS
from gls.estimators.robust import one_law
from gls.estimators.robust.rows import PIECE, Source, State
from gls.estimators.robust.scatter import EFFICIENCY
from gls.estimators.sandwich import Sandwich, ScoredChunk, Scores
from gls.problem.clustering import Clustering
from gls.solver.matrices import enclose, joint_axes
from gls.threads import SERIAL

# The sandwich needs no model of the variances, but many rows; the model's covariance is exact for
# few rows if it holds. The sandwich has half the say at this many degrees of freedom.
EVEN_DOF = 30.0
# Stated errors are a floor, unless at least so many degrees of freedom put the rows' variance so
# many standard errors below them: a chance of one in a thousand.
REFUTING_DOF, REFUTING_GAP = 20.0, 3.09
LEAST_SHOWN = 1e-3  # keeps the degrees of freedom of an exact fit finite


class Linearisation:
    """The equations to first order, at one solution for each problem of a table."""

    def __init__(self, source: Source, state: State) -> None:
        self.table, self._source, self._state = source.table, source, state
        self.equations = one_law.equations(source, state, source.sums(state))
        pieces = source.pieces(state)
        self._pieces = pieces[pieces[:, 1] < pieces[:, 2]]
        self._chunks: list[ScoredChunk] | None = None

    def bread(self) -> Floats:
        """Return how theta answers a change in the score."""
        return self.inverse(self.equations.gain * self.signal)

    @cached_property
    def signal(self) -> Floats:
        """Return the Gram matrix of the true x: along every axis, at least its standard error."""
        source, owners, found = self._source, self._state.owners, self.equations
        gram = found.total.gram[:, source.parameters, source.parameters]
        if not source.has_x_errors:
            return gram
        whole = source.restricted(owners, gram)
        shares, axes = joint_axes(source.restricted(owners, found.noise), whole)
        least = shares * one_law.spread_error(found.total.kept)[:, None]
        lacking, back = np.maximum(least - (1 - shares), 0), axes @ whole
        added = np.nan_to_num(back.mT @ (lacking[..., None] * back))
        return gram - found.noise + source.extended(owners, added)

    def inverse(self, matrices: Floats) -> Floats:
        """Return each problem's inverse on the directions that its equalities leave free."""
        return self._source.inverse(self._state.owners, matrices)

    def map[Result](self, function: Callable[[ScoredChunk], Result]) -> list[Result]:
        """Return the function of every chunk of rows, in order."""
        _, firsts, ends = self._pieces.T
        breaks = (np.diff(firsts // PIECE) > 0) | (firsts[1:] > ends[:-1])  # a chunk has no gaps
        parts = np.split(self._pieces, np.flatnonzero(breaks) + 1)
        if len(parts) <= KEPT_CHUNKS:
            self._chunks = self._chunks or [self._chunk(own) for own in parts]
            return [function(chunk) for chunk in self._chunks]
        threads = SERIAL if self._source.is_supplied else self._source.threads
        return threads.map(np.errstate(all="ignore")(lambda own: function(self._chunk(own))), parts)

    def _chunk(self, pieces: Indices) -> ScoredChunk:
        rows = self._source.rows(self._state, pieces, self.equations.correction)
        tasks = pieces[:, 0] // self._state.copies.shape[1]
        precision = rows.given * rows.weight * rows.inverse_variance
        return ScoredChunk(
            slice(pieces[0, 1], pieces[-1, 2]),
            slice(tasks[0], tasks[-1] + 1),
            (tasks - tasks[0]).repeat(pieces[:, 2] - pieces[:, 1]),
            Scores(rows.residual, rows.given, precision, rows.design, rows.scores),
        )


def covariance(source: Source, state: State, clusters: Clustering | None) -> Covariance:
    """Return the covariance for independent rows, or independent clusters."""
    return _covariance(source, Linearisation(source, state), clusters)[0]


def _covariance(
    source: Source, linear: Linearisation, clusters: Clustering | None
) -> tuple[Covariance, Mask]:
    """Return the covariance, and where the stated errors have raised it."""
    sandwich, found = Sandwich(linear), linear.equations
    if clusters is None:
        matrix, dof = sandwich.by_row(tempered=False)
        model = one_law.model_covariance(source, found, sandwich.bread)
        matrix = matrix + (model - matrix) * (EVEN_DOF / (dof + EVEN_DOF))[:, None, None]
    else:
        matrix, dof = sandwich.by_cluster(clusters)
    floored = (found.excess < 1) & ~is_refuted(found.excess, sandwich.dof)
    if floored.any():
        total, own = found.total, source.parameters
        lacking = (1 - found.excess) * (total.slope / total.kept) ** 2
        meat = total.gram[floored, own, own] * lacking[floored, None, None]
        matrix[floored] += enclose(sandwich.bread[floored], meat)
        # What the error bars add is known, so only the rest has the rows' degrees of freedom.
        dof = dof / np.where(floored, np.maximum(found.excess, LEAST_SHOWN), 1) ** 2
    return Covariance(matrix, dof), floored


def precision(source: Source, state: State, clusters: Clustering | None) -> Precision:
    """Return one problem's covariance, and how far errors on x make up its spread."""
    linear = Linearisation(source, state)
    (matrix, dof), floored = _covariance(source, linear, clusters)
    found, weakness = linear.equations, None
    if source.has_x_errors:
        total, own = found.total, source.parameters
        signal = linear.inverse(linear.signal)
        bias = np.concatenate([[0], found.correction[0] * total.bias[0]])[own]
        noise = enclose(signal, found.noise)[0]
        weakness = Weakness(signal[0], noise, signal[0] @ bias, float(total.kept[0]))
    is_floored = bool(floored[0]) if found.excess[0] < 1 else None
    return Precision(Covariance(matrix[0], dof[0]), weakness=weakness, is_floored=is_floored)


def is_refuted(excess: Floats, dof: Floats) -> Mask:
    """Tell where the rows are many enough, and quiet enough, to refute their error bars."""
    ninth = 2 / (9 * EFFICIENCY * dof)  # Wilson and Hilferty's (1931) variance of the cube root
    return (dof >= REFUTING_DOF) & (np.cbrt(excess) < 1 - ninth - REFUTING_GAP * np.sqrt(ninth))
