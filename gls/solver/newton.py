"""Damped Newton iteration on a batch of tasks: one loop for one fit or a million.

A task has converged when its Hessian is positive definite on the directions that the limits
allow, and the Newton step promises no fall and moves nothing: a verified minimum.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Indices, Mask
from gls.options import MAX_ITERATIONS
from gls.problem.criteria import Criterion, Kind
from gls.problem.table import Table
from gls.solver.evaluation import FAILED, Evaluator
from gls.solver.ranking import rank_solutions
from gls.threads import SERIAL, Threads

# For a minimised sum, the promised fall relative to the sum: the step is then under 3e-5 of the
# scatter, and taking it leaves about 1e-9. Settling converges linearly, so bounds the step itself.
FALL_TOLERANCE = 1e-9
STEP_TOLERANCE = 1e-8


class Points(NamedTuple):
    """Tasks: each a problem at a point. Scales are logs; the robust method's are variances."""

    owners: Indices
    theta: Floats
    scales: Floats
    values: Floats
    converged: Mask
    ranks: Floats  # the lower the better, among the points of a problem

    def take(self, chosen: Indices | Mask | slice) -> "Points":
        """Return some of the tasks."""
        return Points._make([field[chosen] for field in self])


def join(batches: list[Points]) -> Points:
    """Return several batches as one."""
    if len(batches) == 1:
        return batches[0]
    return Points._make(map(np.concatenate, zip(*batches, strict=True)))


def unknown_scales(table: Table, criterion: Criterion, count: int) -> Floats:
    """Return scales for the kernel to find; for a criterion without any, the log of 1."""
    scales = np.empty((count, 1 if criterion.one_scale else table.most_segments))
    scales.fill(np.nan if criterion.scales_are_free or criterion.settles else 0)
    return scales


class Effort(NamedTuple):
    """How hard an iteration tries."""

    threads: Threads = SERIAL
    slack: float = 1.0  # widens the tolerance on the step
    max_iterations: int = MAX_ITERATIONS
    # A task that starts this far above its problem's lowest, relatively, is given up.
    margin: float = np.inf


def minimise(
    table: Table,
    criterion: Criterion,
    effort: Effort,
    owners: Indices,
    theta: Floats,
    scales: Floats | None = None,
    weights: Floats | None = None,
) -> Points:
    """Iterate from each start, in place.

    `weights`, by task and slot, replace the table's; those tasks share one start.
    """
    if scales is None:
        scales = unknown_scales(table, criterion, len(owners))
    evaluator_for = partial(Evaluator, table, owners=owners, theta=theta, weights=weights)
    if criterion.kind == Kind.ROBUST and not criterion.one_scale:
        values, converged = _settle(table, criterion, effort, owners, scales, evaluator_for)
        return Points(owners, theta, scales, values, converged, np.where(converged, 0, np.inf))
    evaluator = evaluator_for(criterion, scales=scales)
    if criterion.settles:
        values = _relax(evaluator, effort)
        ranks = rank_solutions(table, criterion, owners, theta, evaluator)
    else:
        tolerance = FALL_TOLERANCE * effort.slack**2
        descent = _kernels.kernel.Descent(evaluator.sums, tolerance, criterion.scales_are_free)
        if weights is not None and _repays_lending(table, criterion, len(owners)):
            evaluator.sums.lend_hessian()
        values = ranks = _iterate(evaluator, descent, effort)
    return Points(owners, theta, scales, values, evaluator.converged, ranks)


def _repays_lending(table: Table, criterion: Criterion, tasks: int) -> bool:
    """Tell whether the table's Hessian is near enough to each replicate's, and saves work."""
    if table.function is not None or criterion.kind == Kind.SQUARES:
        return False
    return min(tasks, table.n_parameters) > 3 and table.most_rows > 20 * table.n_parameters


def _iterate(
    evaluator: Evaluator, iteration: "_kernels.kernel.Iteration", effort: Effort
) -> Floats:
    sums = evaluator.sums
    for count in range(effort.max_iterations):
        evaluator.evaluate(True, effort.threads)
        if not iteration.step() or effort.threads.failures:
            break
        if count == 0 and effort.margin < np.inf:
            near = near_lowest(evaluator.table, evaluator.owners, sums.totals[:, 0], effort.margin)
            sums.status[~near] = FAILED
    return iteration.finish()


def _relax(
    evaluator: Evaluator, effort: Effort, held: bool = False, pooled: Floats | None = None
) -> Floats:
    tolerance = STEP_TOLERANCE * effort.slack
    relaxation = _kernels.kernel.Relaxation(evaluator.sums, tolerance, held, pooled)
    return _iterate(evaluator, relaxation, effort)


def _settle(
    table: Table,
    criterion: Criterion,
    effort: Effort,
    owners: Indices,
    scales: Floats,
    evaluator_for: Callable[..., Evaluator],
) -> tuple[Floats, Mask]:
    """Find one scatter for all, then each group's about that law, then the law with those held.

    Solved together they feed back: the law follows one device, and the others' offsets become
    scatter.
    """
    grouped = scales.shape[1] > 1
    pooled = np.median(scales, 1, keepdims=True) if grouped else scales
    stage = evaluator_for(criterion._replace(one_scale=True), scales=pooled)
    values, converged = _relax(stage, effort), stage.converged
    if grouped:
        # A group with rows enough starts from its own median residual, or the pooled window would
        # reject most of a noisy device.
        scales[:] = np.where(table.group_sizes(owners) < 8, pooled, np.nan)
        stage = evaluator_for(criterion, scales=scales)
        _relax(stage, effort, pooled=pooled[:, 0].copy())
        converged &= stage.converged
    if _kernels.kernel.allow_for_tails(stage.sums) or grouped:
        stage = evaluator_for(criterion, scales=scales)
        values = _relax(stage, effort, held=True)
    return values, converged & stage.converged


def near_lowest(table: Table, owners: Indices, values: Floats, margin: float | Floats) -> Mask:
    """Return which values lie within a relative margin of the lowest of their problem."""
    least = np.full(table.n_problems, np.inf)
    np.fmin.at(least, owners, values)
    return values <= (least + margin * np.maximum(np.abs(least), table.totals[:, 0]))[owners]
