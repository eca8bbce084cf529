"""The covariance of one law's theta, from the scores of its rows or of their clusters."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from gls.arrays import Floats, Indices, Mask
from gls.estimators.interface import Covariance, Precision
from gls.estimators.robust import one_law
from gls.estimators.robust.rows import PIECE, Source, State
from gls.estimators.robust.scatter import EFFICIENCY
from gls.estimators.sandwich import Sandwich, ScoredChunk, Scores
from gls.problem.clustering import Clustering
from gls.threads import LEAST_SHARE, SERIAL

# The sandwich needs no model of the variances, but many rows; the model's covariance is exact for
# few rows if it holds. The sandwich has half the say at this many degrees of freedom.
EVEN_DOF = 30.0
# Stated errors are a floor, unless at least so many degrees of freedom put the rows' variance so
# many standard errors below them: a chance of one in a thousand.
REFUTING_DOF, REFUTING_GAP = 20.0, 3.09

Result = TypeVar("Result")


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
        return self.inverse(self.equations.information)

    def inverse(self, matrices: Floats) -> Floats:
        """Return each problem's inverse on the directions that its equalities leave free."""
        return self._source.inverse(self._state.owners, matrices)

    def map(self, function: Callable[[ScoredChunk], Result]) -> list[Result]:
        """Return the function of every chunk of rows, in order."""
        parts = np.split(self._pieces, np.flatnonzero(np.diff(self._pieces[:, 1] // PIECE)) + 1)
        if self.table.most_rows * self.table.n_problems < 2 * LEAST_SHARE:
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
    linear = Linearisation(source, state)
    sandwich, found = Sandwich(linear), linear.equations
    if clusters is None:
        matrix, dof = sandwich.by_row(tempered=False)
        model = one_law.model_covariance(source, found, sandwich.bread)
        matrix = matrix + (model - matrix) * (EVEN_DOF / (dof + EVEN_DOF))[:, None, None]
    else:
        matrix, dof = sandwich.by_cluster(clusters)
    stands = (found.excess < 1) & ~is_refuted(found.excess, sandwich.dof)
    lacking = np.where(stands, 1 - found.excess, 0)
    total, own = found.total, source.parameters
    bread = sandwich.bread * (total.slope / total.kept)[:, None, None]
    floor = bread @ total.gram[:, own, own] @ bread
    matrix = matrix + np.where(lacking[:, None, None] > 0, lacking[:, None, None] * floor, 0)
    # What the error bars add is known, so only the rest has the rows' degrees of freedom.
    return Covariance(matrix, dof / np.maximum(1 - lacking, np.finfo(float).eps ** 0.25) ** 2)


def precision(source: Source, state: State, clusters: Clustering | None) -> Precision:
    """Return one problem's covariance."""
    matrix, dof = covariance(source, state, clusters)
    return Precision(Covariance(matrix[0], dof[0]))


def is_refuted(excess: Floats, dof: Floats) -> Mask:
    """Tell where the rows are many enough, and quiet enough, to refute their error bars."""
    ninth = 2 / (9 * EFFICIENCY * dof)  # Wilson and Hilferty's (1931) variance of the cube root
    return (dof >= REFUTING_DOF) & (np.cbrt(excess) < 1 - ninth - REFUTING_GAP * np.sqrt(ninth))
