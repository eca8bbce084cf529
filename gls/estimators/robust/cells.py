"""Algebra on a small matrix for each cell. Arrays run over tasks, then groups.

It is compiled, as NumPy would pass over every matrix some forty times in a step. A cell that is
absent gets zeros.
"""

from typing import NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats
from gls.threads import SERIAL, Threads

CHUNK = 256  # cells that a thread takes at once: fixed, so that no result depends on the threads
ROWS_BY_ENTRY = 2  # rows of a pass that take as long as one entry of a cell's matrices


class Blend(NamedTuple):
    """Each cell's matrix times a factor, plus a matrix of its task."""

    own: Floats
    factor: Floats
    added: Floats


class Cells:
    """The cells that are present in a batch, whose matrices have k columns."""

    def __init__(self, copies: Floats, k: int, threads: Threads = SERIAL) -> None:
        self.copies, self.k, self._threads = copies, k, threads
        self._present = np.flatnonzero(copies)

    def traces(self, of_tasks: Floats, matrices: Floats) -> Floats:
        """Return the trace of each cell's symmetric matrix times its task's."""
        flat = matrices.reshape(*self.copies.shape, -1)
        return np.matvec(flat, of_tasks.reshape(len(flat), -1))

    def spreads(self, gram: Floats) -> Floats:
        """Return the products of u about each cell's mean, from those of (1, u, residual)."""
        spread = self._matrices()
        self._run("centre", gram.ravel(), spread.ravel())
        return spread

    def square_traces(
        self,
        metric: Floats,
        matrices: Floats,
        covariance: Floats | None = None,
        shares: Floats | None = None,
    ) -> Floats:
        """Return the traces of P and P^2, for P = M (H - share H V H); M and V are by task."""
        out = np.zeros((2, self.copies.size))
        arrays = (own if own is None else own.ravel() for own in (covariance, shares))
        self._run("square_traces", metric.ravel(), matrices.ravel(), *arrays, out)
        return out.reshape(2, *self.copies.shape)

    def discount(
        self, information: Floats, score: Floats, variation: Floats
    ) -> tuple[Floats, Floats]:
        """Return (1 + H D)^-1 times the information H, and times the score; D is by task."""
        found = self._matrices(), np.zeros(score.shape)
        self._run("discount", *(own.ravel() for own in (information, score, variation, *found)))
        return found

    def shrink(
        self,
        spread: Blend,
        noise: Blend,
        ridge: tuple[Floats, Floats],
        chance: Floats,
        shared: Floats,
        by_real_share: bool,
    ) -> tuple[Floats, Floats]:
        """Return L = `shared` times a shrinkage, and L S L' for the cell's own spread S.

        Along each joint axis of the blends, let e = spread / noise - 1. The shrinkage keeps nothing
        of the axis up to e = `chance`, and rises smoothly to keep all of it from twice that; or,
        `by_real_share`, e / (1 + e) of it. The `ridge`, a factor by cell and a diagonal by task, is
        added to the spread.
        """
        factors = np.array([spread.factor, noise.factor, ridge[0], chance]).reshape(4, -1)
        by_task = (own.ravel() for own in (spread.added, noise.added, ridge[1], shared))
        found = self._matrices(), self._matrices()
        inputs = spread.own.ravel(), noise.own.ravel(), factors
        self._run("reliable", *inputs, *by_task, by_real_share, found[0].ravel(), found[1].ravel())
        return found

    def _matrices(self) -> Floats:
        return np.zeros((*self.copies.shape, self.k, self.k))

    def _run(self, name: str, *arguments: Floats | bool | None) -> None:
        def work(first: int, last: int) -> None:
            chosen = self._present[first * CHUNK : last * CHUNK]
            kernel = _kernels.kernel.CellAlgebra(chosen, self.copies.shape[1], self.k)
            getattr(kernel, name)(*arguments)

        count = len(self._present)
        self._threads.split(work, -(-count // CHUNK), count * self.k**2 * ROWS_BY_ENTRY)
