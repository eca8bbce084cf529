"""The bootstrap. A replicate is the same table with each row weighted by how often it was drawn."""

from typing import Any, NamedTuple

import numpy as np

from gls._kernels import rows
from gls.arrays import Floats, Indices
from gls.exceptions import InputError, unknown_name
from gls.inference.units import Units, cluster_units, group_units, row_units
from gls.jobs import run_jobs
from gls.problem.criteria import Criterion
from gls.problem.problem import Problem
from gls.problem.table import Table
from gls.solver.newton import Effort, Points, join, minimise
from gls.solver.search import lowest, shortlist
from gls.threads import Threads

BATCH_SLOTS = 1 << 17  # the weights of one batch stay in cache, so memory does not grow with n
LEAST_STRATUM = 5  # drawing within k units loses 1/k of their variance, and all of it for one
SLACK = 30.0  # leaves errors near 1e-6 of the scatter, far below the replicates' own spread


class Plan(NamedTuple):
    """What every batch of replicates needs."""

    table: Table
    criterion: Criterion
    starts: Points
    strata: Indices
    units: Indices
    weights: Floats
    entropy: list[int]


def refit_replicates(
    problem: Problem,
    minima: Points,
    n: int,
    entropy: list[int],
    resample: str | None,
    threads: Threads,
    executor: Any,
    progress: bool | None,
) -> tuple[str, Floats]:
    """Return what was drawn, and each replicate's theta; NaN where it failed."""
    table = problem.table
    resample = resample or ("clusters" if problem.clusters else "rows")
    units, strata = _stratify(_units(problem, resample), resample == "groups")
    # A minimum nearly as low as the best may be the lowest of some replicates.
    starts = shortlist(minima, table)
    plan = Plan(table, problem.criterion, starts, strata, units, table.weights(), entropy)
    size = 4 if table.function else min(max(table.batch_rows(BATCH_SLOTS) // len(units), 1), 1024)
    jobs = [(first, min(size, n - first)) for first in range(0, n, size)]
    batches = run_jobs(
        refit,
        plan,
        jobs,
        [count for _, count in jobs],
        rows=table.most_rows,
        in_python=table.function is not None,
        threads=threads,
        executor=executor,
        progress=progress,
    )
    return resample, np.concatenate(batches)


def refit(plan: Plan, job: tuple[int, int], threads: Threads) -> Floats:
    """Return the thetas of a batch. Its draws depend only on the seed and on its position."""
    first, count = job
    generator = np.random.PCG64(np.random.SeedSequence(plan.entropy, spawn_key=(first,)))
    randoms = generator.random_raw((count, (plan.strata[-1] + 1) // 2)).view(np.uint32)
    weights = rows.draw_weights(randoms, plan.strata, plan.units, plan.weights)
    effort = Effort(threads, 1.0 if plan.table.function else SLACK)  # its Hessian is less exact
    owners, reached = np.zeros(count, np.intp), []
    for theta, scales in zip(plan.starts.theta, plan.starts.scales, strict=True):
        start = theta[None].repeat(count, 0), scales[None].repeat(count, 0)
        points = minimise(plan.table, plan.criterion, effort, owners, *start, weights)
        reached.append(points._replace(owners=np.arange(count)))
    best = lowest(join(reached), count)
    best.theta[~best.converged] = np.nan
    return best.theta


def _units(problem: Problem, resample: str) -> Units:
    if resample not in ("rows", "clusters", "groups"):
        raise unknown_name("resample", resample, ["rows", "clusters", "groups"])
    if {"clusters": problem.clusters, "groups": problem.group_names}.get(resample, ...) is None:
        raise InputError(f'resample="{resample}" needs a fit that was given {resample}=.')
    if resample == "clusters":
        units = cluster_units(problem)
    else:
        units = group_units(problem.table) if resample == "groups" else row_units(problem.table)
    if len(units.segments) < 2:
        raise InputError(f"The bootstrap needs two or more {resample} to draw from; there is one.")
    return units


def _stratify(units: Units, together: bool) -> tuple[Indices, Indices]:
    """Return each slot's unit, renumbered by stratum, and the strata's edges.

    A stratum is a group, except that the smallest groups are drawn together until they are enough.
    """
    sizes = np.bincount(units.segments)
    small = np.ones(len(sizes), bool) if together else sizes < LEAST_STRATUM
    if not small.any():
        return units.of_slot, np.concatenate(([0], sizes.cumsum()))
    if sizes[small].sum() < LEAST_STRATUM:
        small[np.where(small, np.inf, sizes).argmin()] = True
    order = np.argsort(~small[units.segments], kind="stable")
    edges = np.cumsum([0, sizes[small].sum(), *sizes[~small]])
    return np.argsort(order)[units.of_slot], edges
