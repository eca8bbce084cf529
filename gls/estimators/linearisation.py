"""A sum to second order at each problem's minimum."""

from collections.abc import Callable

import numpy as np

from gls.arrays import Floats, reciprocal
from gls.estimators.sandwich import ScoredChunk, Scores
from gls.problem.table import Table
from gls.solver.criterion import Criterion
from gls.solver.evaluation import CROSS, CURVATURE, Evaluator
from gls.solver.matrices import free_directions
from gls.solver.passes import CHUNK, Chunk, map_chunks
from gls.solver.points import Points
from gls.threads import Threads

LOG_SIGMAS = "log_sigmas"  # in `Points.by_group`
KEPT_CHUNKS = 4  # so few are kept between passes, and not computed again


def evaluator_at(table: Table, criterion: Criterion, best: Points) -> Evaluator:
    """Return an evaluator with true second derivatives, at one point for each problem."""
    exact, owners = criterion._replace(reweights=False), np.arange(table.n_problems)
    return Evaluator(table, exact, owners, best.theta.copy(), best.by_group[LOG_SIGMAS].copy())


class Linearisation:
    """The Hessian with the sigmas eliminated, and each row's score.

    `sigma_response` is how a unit of each sigma's equation moves the gradient in theta.
    """

    def __init__(self, table: Table, criterion: Criterion, best: Points, threads: Threads) -> None:
        self.table, self.criterion, self._threads = table, criterion, threads
        count, p = best.theta.shape
        self._evaluator, self.records = self._evaluate(best, True)
        self._chunks: list[ScoredChunk] | None = None
        cross = self.records[..., CROSS:]
        flexibility = reciprocal(self.records[..., CURVATURE]) * criterion.sigmas_are_free
        self.sigma_response: Floats = -cross * flexibility[..., None]
        self.hessian: Floats = self._evaluator.sums.totals[:, 1 + p :].reshape(count, p, p)
        self.hessian = self.hessian + self.sigma_response.transpose(0, 2, 1) @ cross

    def _evaluate(self, point: Points, second: bool) -> tuple[Evaluator, Floats]:
        evaluator = evaluator_at(self.table, self.criterion, point)
        evaluator.evaluate(second, evaluator.owners, self._threads)
        records = evaluator.sums.records
        return evaluator, np.where(np.isfinite(records), records, 0)

    def bread(self) -> Floats:
        """Return how theta answers a change in the gradient."""
        return self.inverse(self.hessian)

    def map[Result](self, function: Callable[[ScoredChunk], Result]) -> list[Result]:
        """Return the function of every chunk of rows, with its design and its scores."""
        source = self.table, self._evaluator, self._threads, self.sigma_response
        if self.table.starts[-1] > KEPT_CHUNKS * CHUNK:
            return map_chunks(lambda chunk: function(_scored(chunk)), *source)
        self._chunks = self._chunks or map_chunks(_scored, *source)
        return [function(chunk) for chunk in self._chunks]

    def inverse(self, matrices: Floats) -> Floats:
        """Return each problem's inverse on the directions that its equalities leave free."""
        basis = None
        if self.table.equalities is not None:
            basis = free_directions(self.table.equalities)
            matrices = basis.transpose(0, 2, 1) @ matrices @ basis
        usable = np.flatnonzero(np.isfinite(matrices).all(axis=(1, 2)))
        usable = usable[np.linalg.slogdet(matrices[usable])[0] != 0]
        result = np.full(matrices.shape, np.nan)
        result[usable] = np.linalg.inv(matrices[usable])
        return result if basis is None else basis @ result @ basis.transpose(0, 2, 1)


def _scored(chunk: Chunk) -> ScoredChunk:
    rows = chunk.rows
    scores = Scores(rows.residual, rows.weight, rows.fit_weight, rows.design, rows.scores)
    return ScoredChunk(chunk.slots, chunk.problems, chunk.owners, scores)
