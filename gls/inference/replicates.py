"""The bootstrap. A replicate is the same table with each row weighted by how often it was drawn."""

from typing import Any, NamedTuple

import numpy as np

from gls._kernels import rows
from gls.arrays import Floats, Indices
from gls.estimators.choice import estimator_for
from gls.estimators.interface import Estimator
from gls.exceptions import InputError, unknown_name
from gls.jobs import run_jobs
from gls.problem.clustering import Clustering, group_clustering, row_clustering, stated_clustering
from gls.problem.problem import Problem
from gls.problem.table import Table
from gls.solver.points import Effort, Points
from gls.threads import Threads

LEAST_STRATUM = 5  # drawing within k clusters loses 1/k of their variance, and all of it for one


class Plan(NamedTuple):
    """What every batch of replicates needs."""

    table: Table
    estimator: Estimator
    found: Points
    strata: Indices
    clusters: Indices
    weights: Floats
    entropy: list[int]
    by_group: bool  # `clusters` and `weights` are then by group, not by slot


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
    table, estimator = problem.table, estimator_for(problem)
    resample = resample or estimator.default_resampling(problem)
    drawn, by_group = _clustering(problem, resample), resample == "groups"
    if by_group:
        count = len(drawn.segments)
        clusters, strata, weights = drawn.segments, np.array([0, count]), np.ones(count)
    else:
        (clusters, strata), weights = _stratify(drawn), table.weights()
    plan = Plan(table, estimator, minima, strata, clusters, weights, entropy, by_group)
    size = estimator.batch_size(table, by_group)
    jobs = [(first, min(size, n - first)) for first in range(0, n, size)]
    batches = run_jobs(
        refit,
        plan,
        jobs,
        [count for _, count in jobs],
        rows=table.most_rows,
        in_python=table.formula.in_python,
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
    weights = rows.draw_weights(randoms, plan.strata, plan.clusters, plan.weights)
    refit = plan.estimator.refit_groups if plan.by_group else plan.estimator.refit
    best = refit(plan.table, plan.found, weights, Effort(threads))
    best.theta[~best.converged] = np.nan
    return best.theta


def _clustering(problem: Problem, resample: str) -> Clustering:
    if resample not in ("rows", "clusters", "groups"):
        raise unknown_name("resample", resample, ["rows", "clusters", "groups"])
    if {"clusters": problem.clusters, "groups": problem.group_names}.get(resample, ...) is None:
        raise InputError(f'resample="{resample}" needs a fit that was given {resample}=.')
    if resample == "clusters":
        clusters = stated_clustering(problem)
    else:
        clusters = (
            group_clustering(problem.table)
            if resample == "groups"
            else row_clustering(problem.table)
        )
    if len(clusters.segments) < 2:
        raise InputError(f"The bootstrap needs two or more {resample} to draw from; there is one.")
    return clusters


def _stratify(clusters: Clustering) -> tuple[Indices, Indices]:
    """Return each slot's cluster, renumbered by stratum, and the strata's edges.

    A stratum is a group, except that the smallest groups are drawn together until they are enough.
    """
    sizes = np.bincount(clusters.segments)
    small = sizes < LEAST_STRATUM
    if not small.any():
        return clusters.of_slot, np.concatenate(([0], sizes.cumsum()))
    if sizes[small].sum() < LEAST_STRATUM:
        small[np.where(small, np.inf, sizes).argmin()] = True
    order = np.argsort(~small[clusters.segments], kind="stable")
    edges = np.cumsum([0, sizes[small].sum(), *sizes[~small]])
    return np.argsort(order)[clusters.of_slot], edges
