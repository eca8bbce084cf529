"""The sums of a batch of tasks: on one thread, on several, or through a supplied formula."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Indices
from gls.models.interface import Supplier
from gls.problem.table import Table
from gls.solver.criterion import Criterion
from gls.threads import LEAST_SHARE, SERIAL, Threads

SLOPE, CURVATURE, CROSS = range(3)  # in the record of one sigma, as in src_cython/accumulate.pxi
# A supplied formula's curvature is costly. While theta moves less than this share, the curvature
# changes as little, and Newton's steps still gain two digits each.
CURVATURE_RANGE = 0.01


class Rows(NamedTuple):
    """Per-slot quantities, on the normalised scale."""

    mean: Floats
    residual: Floats
    variance: Floats  # what the error bars explain
    weight: Floats
    fit_weight: Floats  # in an equivalent least-squares fit; 0 for a rejected row
    d_mean: Floats  # the criterion's derivatives
    d_variance: Floats
    d_sigma: Floats
    design: Floats  # (parameters, slots): d mean / d theta, up to a factor in `fit_weight`
    scores: Floats  # (parameters, slots): each row's share of the gradient


class Evaluator:
    """Sums for tasks that are the problems `owners` at the points `theta` and `log_sigmas`.

    The kernel keeps those two arrays, and finds the sigmas that are NaN from the residuals.
    `weights`, by task and slot, replace the table's.
    """

    def __init__(
        self,
        table: Table,
        criterion: Criterion,
        owners: Indices,
        theta: Floats,
        log_sigmas: Floats,
        weights: Floats | None = None,
    ) -> None:
        self.sums = _kernels.kernel.Sums(table, criterion, owners, theta, log_sigmas, weights)
        self.table, self.criterion, self.owners, self._theta = table, criterion, owners, theta
        self.log_sigmas = log_sigmas
        if table.most_segments > 1 and table.n_problems > 1:
            self.sums.records.fill(0)  # a problem may have fewer groups than there is room for
        self.is_small = not table.formula.in_python and table.most_rows < 2 * LEAST_SHARE
        self._supplier: tuple[int, Supplier] | None = None  # with its problem
        self._curvatures: dict[int, tuple[Floats, Floats]] = {}

    def evaluate(self, second: bool, tasks: Indices, threads: Threads = SERIAL) -> None:
        """Fill `sums.totals` and `sums.records` for some tasks; with `second` derivatives too."""
        if self.is_small:
            self.sums.evaluate(second, tasks)
            return
        for task in tasks.tolist():
            supplier = self.supply(task)
            pieces = np.empty((self.sums.begin(task), self.sums.piece_width))
            work = partial(self.sums.sum_pieces, task, second, pieces)
            threads.split(work, len(pieces), self.table.most_rows)
            self.sums.add_pieces(task, pieces)
            if second and supplier is not None and not self.sums.keeps_hessian[task]:
                hessian = self.sums.totals[task, 1 + self.table.n_parameters :]
                hessian += self._curvature(task, supplier)

    def _curvature(self, task: int, supplier: Supplier) -> Floats | float:
        """Return a supplied formula's own share of the Hessian."""
        if self.criterion.reweights:
            return 0.0
        theta, known = self._theta[task], self._curvatures.get(task)
        reach = CURVATURE_RANGE * (1 + np.abs(theta).max())
        if known is None or np.abs(theta - known[0]).max() > reach:
            first, last = self.table.edges[self.owners[task] :][:2]
            rows = self.rows(task, first, last)
            known = theta.copy(), supplier.curvature(rows.d_mean, rows.d_variance).ravel()
            self._curvatures[task] = known
        return known[1]

    def supply(self, task: int) -> Supplier | None:
        """Hand the kernel a task's values, if its formula is supplied."""
        if not self.table.formula.in_python:
            return None
        problem = self.owners[task]
        if self._supplier is None or self._supplier[0] != problem:
            self._supplier = problem, self.table.supplier(problem, False, False)
        self.sums.supply(self._supplier[1].values(self._theta[task]))
        return self._supplier[1]

    def rows(self, task: int, first: int, last: int, sigma_response: Floats | None = None) -> Rows:
        """Return a range of slots that starts in a task; design and scores need the response."""
        p = 0 if sigma_response is None else self.table.n_parameters
        out = np.empty((8 + 2 * p, last - first))
        if not self.table.sizes.all():  # the kernel passes over an emptied segment
            out.fill(0)
        _kernels.kernel.per_row(self.sums, task, first, out, sigma_response)
        return Rows._make([*out[:8], out[8 : 8 + p], out[8 + p :]])
