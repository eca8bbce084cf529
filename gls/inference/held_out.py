"""Refits without each group in turn."""

from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.estimators.choice import estimator_for
from gls.estimators.interface import Estimator
from gls.jobs import run_jobs
from gls.problem.problem import Problem
from gls.problem.table import Table
from gls.solver.points import Effort, Points
from gls.threads import LEAST_SHARE, Threads


def refit_without_groups(
    problem: Problem, best: Points, threads: Threads, executor: Any, progress: bool | None
) -> Floats:
    """Return the theta without each group; NaN where that refit failed."""
    table = problem.table
    count = len(table.sizes)
    size = (
        1 if table.formula.in_python else max(1, table.batch_rows(LEAST_SHARE) // table.most_rows)
    )
    jobs = [range(first, min(first + size, count)) for first in range(0, count, size)]
    batches = run_jobs(
        refit,
        (table, estimator_for(problem), best),
        jobs,
        [len(job) for job in jobs],
        rows=table.most_rows,
        in_python=table.formula.in_python,
        threads=threads,
        executor=executor,
        progress=progress,
    )
    return np.concatenate(batches)


def refit(shared: tuple[Table, Estimator, Points], groups: range, threads: Threads) -> Floats:
    """Return the theta without each of some groups."""
    table, estimator, full = shared
    thetas = np.full((len(groups), table.n_parameters), np.nan)
    for row, group in enumerate(groups):
        rest = table.without(group)
        if rest.most_rows < table.n_free or not rest.totals[0, 0] > 0:
            continue
        best = estimator.refit_without(table, full, group, Effort(threads))
        if best.converged[0]:
            thetas[row] = best.theta[0]
    return thetas
