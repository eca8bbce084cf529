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
from gls.threads import Threads

SMALLER = 4  # than a batch of replicates: such a refit may need a whole search


def refit_without_groups(
    problem: Problem, best: Points, threads: Threads, executor: Any, progress: bool | None
) -> Floats:
    """Return the theta without each group; NaN where that refit failed."""
    table = problem.table
    count = len(table.sizes)
    estimator = estimator_for(problem)
    size = max(estimator.batch_size(table, by_group=True) // SMALLER, 1)
    jobs = [range(first, min(first + size, count)) for first in range(0, count, size)]
    batches = run_jobs(
        refit,
        (table, estimator, best),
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
    return estimator.refit_without(table, full, groups, Effort(threads))
