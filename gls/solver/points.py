"""Where the tasks of a batch have got to. A task is one problem at one point."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gls.arrays import Floats, Indices, Mask
from gls.options import MAX_ITERATIONS
from gls.problem.table import Table
from gls.threads import SERIAL, Threads

# An unverified point must be lower than a verified one by this share, which is a hundred times
# what convergence leaves, to show that the minimum has not been found.
CLEARLY_LOWER = 1e-7
HUGE = 1e300  # stands for an infinite rank, where that would give NaN
DISTINCT = 1e-3  # minima nearer than this, relatively, are one


class Effort(NamedTuple):
    """How hard an iteration tries."""

    threads: Threads = SERIAL
    slack: float = 1.0  # widens the tolerance on the step
    max_iterations: int = MAX_ITERATIONS
    # A task that starts this far above its problem's lowest, relatively, is given up.
    margin: float = np.inf


class Points(NamedTuple):
    """Tasks, with the first axis of every array by task."""

    owners: Indices  # each task's problem
    theta: Floats  # NaN where the rows do not determine it
    values: Floats  # of the estimator's sum
    converged: Mask
    ranks: Floats  # the lower the better, among the points of a problem
    # The estimator's own arrays. The second axis of `by_group` is the problem's groups, padded
    # with zeros past its last; it has length 1 for something that they share.
    by_group: Mapping[str, Floats]
    by_task: Mapping[str, Floats]

    def take(self, chosen: Indices | Mask) -> Points:
        """Return copies of some of the tasks."""
        tasks = chosen.nonzero()[0] if chosen.dtype == bool else chosen
        return Points(
            self.owners[tasks],
            self.theta.take(tasks, 0),
            self.values[tasks],
            self.converged[tasks],
            self.ranks[tasks],
            {name: own.take(tasks, 0) for name, own in self.by_group.items()},
            {name: own.take(tasks, 0) for name, own in self.by_task.items()},
        )

    def repeat(self, task: int, count: int) -> Points:
        """Return copies of one task."""
        return self.take(np.full(count, task))

    def reached(self, values: Floats, converged: Mask, ranks: Floats) -> Points:
        """Return the points with the outcome of an iteration that moved their arrays."""
        return Points(self.owners, self.theta, values, converged, ranks, *self[5:])

    def member(self, task: int, n_groups: int) -> Points:
        """Return one task, as the point of a table that holds its problem alone."""
        point = self.repeat(task, 1)
        by_group = {name: own[:, :n_groups].copy() for name, own in point.by_group.items()}
        return point._replace(owners=np.zeros(1, np.intp), by_group=by_group)


def unsolved(owners: Indices, theta: Floats, by_group: Mapping[str, Floats]) -> Points:
    """Return tasks at their starts."""
    values = np.empty(len(owners))
    values.fill(np.inf)
    return Points(owners, theta, values, np.zeros(len(owners), bool), values, by_group, {})


def join(batches: list[Points]) -> Points:
    """Return several batches of one estimator as one."""
    if len(batches) == 1:
        return batches[0]
    return Points(
        np.concatenate([own.owners for own in batches]),
        np.concatenate([own.theta for own in batches]),
        np.concatenate([own.values for own in batches]),
        np.concatenate([own.converged for own in batches]),
        np.concatenate([own.ranks for own in batches]),
        {k: _stack_groups([own.by_group[k] for own in batches]) for k in batches[0].by_group},
        {k: np.concatenate([own.by_task[k] for own in batches]) for k in batches[0].by_task},
    )


def _stack_groups(arrays: list[Floats]) -> Floats:
    width = max(own.shape[1] for own in arrays)
    stacked, first = np.zeros((sum(map(len, arrays)), width, *arrays[0].shape[2:])), 0
    for own in arrays:
        stacked[first : first + len(own), : own.shape[1]] = own
        first += len(own)
    return stacked


def lowest(points: Points, count: int) -> Points:
    """Return the best point of each of `count` problems.

    An unverified point wins only if it is clearly lower: then the minimum has not been found.
    """
    if len(points.owners) == count and (count == 1 or (points.owners == np.arange(count)).all()):
        return points
    sizes = np.minimum(np.abs(points.ranks), HUGE)
    keys = points.ranks + ~points.converged * CLEARLY_LOWER * sizes
    least, keys = np.full(count, np.inf), np.fmin(keys, np.inf)
    np.minimum.at(least, points.owners, keys)
    # Among equals: one that converged, then one that is determined, then the first.
    faults = (
        4 * (keys > least[points.owners]) + 2 * ~points.converged + np.isnan(points.theta[:, 0])
    )
    best = np.full(count, 8 * len(keys))
    np.minimum.at(best, points.owners, faults * len(keys) + np.arange(len(keys)))
    return points.take(best % len(keys))


def sampling_noise(rows: Indices | int) -> Floats:
    """Return how far a sum over other rows may differ, relatively: three standard errors."""
    return 3 / np.sqrt(np.maximum(rows, 1))


def near_lowest(table: Table, owners: Indices, values: Floats, margin: float | Floats) -> Mask:
    """Return which values lie within a relative margin of the lowest of their problem."""
    least = np.full(table.n_problems, np.inf)
    np.fmin.at(least, owners, values)
    return values <= (least + margin * np.maximum(np.abs(least), table.totals[:, 0]))[owners]


def shortlist(points: Points, table: Table) -> Points:
    """Return the distinct minima that might be the lowest on another sample of the rows."""
    if len(points.owners) == table.n_problems:
        return points
    margin = sampling_noise(table.rows())
    near = points.converged & near_lowest(table, points.owners, points.ranks, margin)
    order = np.lexsort((points.ranks, ~near, points.owners))
    owners, theta = points.owners[order], points.theta[order]
    sizes = 1 + np.abs(theta[1:]).max(axis=1)
    moved = np.abs(theta[1:] - theta[:-1]).max(axis=1) > DISTINCT * sizes
    keep = np.concatenate(([True], (owners[1:] != owners[:-1]) | (moved & near[order[1:]])))
    return points.take(order[keep])
