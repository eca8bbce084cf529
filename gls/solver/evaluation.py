"""The sums of a batch of tasks: on one thread, on several, or through a user's function."""

from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Indices, Mask
from gls.problem.table import Table
from gls.solver.criterion import Criterion
from gls.solver.supply import Supplier
from gls.threads import LEAST_SHARE, SERIAL, Threads

RUNNING, CONVERGED, FAILED = range(3)  # the status of a task
SLOPE, CURVATURE, INFORMATION, KEPT, SQUARE, FOURTH, CROSS = range(7)  # the record of one scale
_NO_WINDOW = SimpleNamespace(width=0, mean=0, slope=0, kurtosis=0, drift=0, noise=0)


class Rows(NamedTuple):
    """Per-slot quantities, on the normalised scale."""

    mean: Floats
    residual: Floats
    variance: Floats  # what the error bars explain
    weight: Floats
    fit_weight: Floats  # in an equivalent least-squares fit; 0 for a rejected row
    d_mean: Floats  # the criterion's derivatives
    d_variance: Floats
    d_scale: Floats
    design: Floats  # (parameters, slots): d mean / d theta, up to a factor in `fit_weight`
    scores: Floats  # (parameters, slots): each row's share of the gradient


class Evaluator:
    """Sums for tasks that are the problems `owners` at the points `theta` and `scales`.

    The kernel keeps those two arrays, and finds the scales that are NaN from the residuals.
    """

    def __init__(
        self,
        table: Table,
        criterion: Criterion,
        owners: Indices,
        theta: Floats,
        scales: Floats,
        weights: Floats | None = None,
    ) -> None:
        constants = criterion._replace(window=criterion.window or _NO_WINDOW)
        self.sums = _kernels.kernel.Sums(table, constants, owners, theta, scales, weights)
        self.table, self.criterion, self.owners, self._theta = table, criterion, owners, theta
        self.is_small = table.function is None and table.most_rows < 2 * LEAST_SHARE
        self._supplier: Supplier | None = None
        self._curvatures: dict[int, tuple[Floats, Floats]] = {}

    @property
    def converged(self) -> Mask:
        """Which tasks have reached a verified solution."""
        return self.sums.status == CONVERGED

    def evaluate(self, second: bool, threads: Threads = SERIAL) -> None:
        """Fill `sums.totals` and `sums.records` for the running tasks."""
        if self.is_small:
            self.sums.evaluate(second)
            return
        for task in np.flatnonzero(self.sums.status == RUNNING).tolist():
            supplier = self.supply(task)
            pieces = np.empty((self.sums.begin(task), self.sums.piece_width))
            work = partial(self.sums.sum_pieces, task, second, pieces)
            threads.split(work, len(pieces), self.table.most_rows)
            self.sums.add_pieces(task, pieces)
            if second and supplier is not None and self.sums.renews_hessian(task):
                hessian = self.sums.totals[task, 1 + self.table.n_parameters :]
                hessian += self._curvature(task, supplier)

    def _curvature(self, task: int, supplier: Supplier) -> Floats | float:
        """Return a function's own share of the Hessian. It is costly, and slow to change."""
        if self.criterion.reweights:
            return 0.0
        theta, known = self._theta[task], self._curvatures.get(task)
        if known is None or np.abs(theta - known[0]).max() > 0.01 * (1 + np.abs(theta).max()):
            rows = self.rows(task, supplier.first, supplier.last)
            known = theta.copy(), supplier.curvature(rows.d_mean, rows.d_variance).ravel()
            self._curvatures[task] = known
        return known[1]

    def supply(self, task: int) -> Supplier | None:
        """Hand the kernel a user function's values for a task."""
        if self.table.function is None:
            return None
        if self._supplier is None or self._supplier.problem != self.owners[task]:
            self._supplier = Supplier(
                self.table,
                self.owners[task],
                self.criterion.errors_follow_mean,
                self.criterion.freezes_mean,
            )
        self.sums.supply(self._supplier.values(self._theta[task]))
        return self._supplier

    def rows(self, task: int, first: int, last: int, sigma_response: Floats | None = None) -> Rows:
        """Return a range of slots that starts in a task; design and scores need the response."""
        p = 0 if sigma_response is None else self.table.n_parameters
        out = np.empty((8 + 2 * p, last - first))
        if not self.table.sizes.all():  # the kernel passes over an emptied segment
            out.fill(0)
        _kernels.kernel.per_row(self.sums, task, first, out, sigma_response)
        return Rows._make([*out[:8], out[8 : 8 + p], out[8 + p :]])
