"""Refits without each group in turn."""

from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.jobs import run_jobs
from gls.problem.criteria import Criterion
from gls.problem.problem import Problem
from gls.problem.table import Table
from gls.solver.newton import Effort, Points, join, minimise
from gls.solver.search import lowest, search
from gls.threads import Threads

MINOR_SHARE = 0.02  # a group with less of the weight is unlikely to change which minimum is lowest


def refit_without_groups(
    problem: Problem, best: Points, threads: Threads, executor: Any, progress: bool | None
) -> Floats:
    """Return the theta without each group; NaN where that refit failed."""
    table = problem.table
    count = len(table.sizes)
    size = 1 if table.function else max(1, table.batch_rows(1 << 15) // table.most_rows)
    jobs = [range(first, min(first + size, count)) for first in range(0, count, size)]
    batches = run_jobs(
        refit,
        (table, problem.criterion, best),
        jobs,
        [len(job) for job in jobs],
        rows=table.most_rows,
        in_python=table.function is not None,
        threads=threads,
        executor=executor,
        progress=progress,
    )
    return np.concatenate(batches)


def refit(shared: tuple[Table, Criterion, Points], groups: range, threads: Threads) -> Floats:
    """Return the theta without each of some groups."""
    table, criterion, full = shared
    thetas = np.full((len(groups), table.n_parameters), np.nan)
    for row, group in enumerate(groups):
        rest = table.without(group)
        if rest.most_rows < table.n_free or not rest.totals[0, 0] > 0:
            continue
        best = minimise(
            rest, criterion, Effort(threads), full.owners, full.theta.copy(), full.scales.copy()
        )
        if rest.totals[0, 0] < (1 - MINOR_SHARE) * table.totals[0, 0] or not best.converged[0]:
            fresh = lowest(search(rest, criterion, Effort(threads)), 1)
            alone = np.isnan(fresh.theta[0, 0]) or (criterion.settles and fresh.converged[0])
            best = fresh if alone else lowest(join([fresh, best]), 1)
        if best.converged[0]:
            thetas[row] = best.theta[0]
    return thetas
