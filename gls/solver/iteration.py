"""The loop that the iterations share: sum the running tasks, then let each advance or retreat."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Indices, Mask
from gls.solver.evaluation import Evaluator
from gls.solver.points import Effort, near_lowest

SHORT = 1e-3  # a last step leaves its square, so a longer one proves no arrival
# Normalised parameters are near 1. Past this size, rounding on a plateau can pass for a minimum,
# so one must raise the sum by the share below when theta is doubled.
LARGE, LEAST_RISE = 1e3, 1e-9
RUNAWAY = 1e100  # a theta whose powers would overflow


class Step(NamedTuple):
    """The measures of some tasks' Newton steps."""

    fall: Floats  # of the sum, to first order; Newton's parabola falls by half of it
    length: Floats  # in theta, relative to theta
    sigma_length: Floats  # the longest move of a log sigma
    room: Floats  # the fraction that stays within the bounds
    definite: Floats  # 1 if the Hessian is positive definite on the directions allowed
    size: Floats  # the largest entry of theta
    rise: Floats  # theta' H theta

    def verifies(self, magnitude: Floats) -> Mask:
        """Return which are at true minima, if their steps are nothing; `magnitude` is the sum's."""
        return (self.definite > 0) & ((self.size < LARGE) | (self.rise >= LEAST_RISE * magnitude))


class Iteration(ABC):
    """Moves an evaluator's tasks, in place. Its arrays are by task."""

    def __init__(self, evaluator: Evaluator, effort: Effort, sigma_reach: float) -> None:
        table, count = evaluator.table, len(evaluator.owners)
        self.evaluator, self.effort = evaluator, effort
        self.steps = _kernels.kernel.Steps(
            evaluator.sums,
            sigma_reach,
            evaluator.criterion.least_log_sigma,
            table.formula.largest_size,
        )
        self.mass = table.totals[:, 0][evaluator.owners]
        self.values = np.empty(count)  # at the accepted points
        self.values.fill(np.inf)
        self.fractions = np.empty(count)  # of the steps being tried
        self.converged = np.zeros(count, bool)

    @abstractmethod
    def accepts(self, tasks: Indices, values: Floats) -> Mask:
        """Return which tasks' trial points are good enough to go on from."""

    @abstractmethod
    def advance(self, tasks: Indices, values: Floats) -> Indices:
        """Move tasks on from their trial points; return those that still run."""

    @abstractmethod
    def retreat(self, tasks: Indices, values: Floats) -> Indices:
        """Shorten the steps of tasks whose trial points failed; return those that still run."""

    @np.errstate(all="ignore")  # a trial point may overflow
    def run(self) -> tuple[Floats, Mask]:
        """Return the tasks' sums and which converged. The others stay at their best points."""
        evaluator, effort, tasks = self.evaluator, self.effort, self.steps.feasible
        sums = evaluator.sums.totals[:, 0]
        for count in range(effort.max_iterations):
            if not len(tasks) or effort.threads.failures:
                break
            evaluator.evaluate(True, tasks, effort.threads)
            values = sums[tasks]
            accepted = self.accepts(tasks, values)
            if np.count_nonzero(accepted) == len(tasks):
                tasks = self.advance(tasks, values)
            else:
                ahead = self.advance(tasks[accepted], values[accepted])
                failed = ~accepted & (self.values[tasks] < np.inf)  # or there is no way back
                tasks = np.concatenate((ahead, self.retreat(tasks[failed], values[failed])))
                tasks.sort()
            if count == 0 and effort.margin < np.inf:
                near = near_lowest(evaluator.table, evaluator.owners, self.values, effort.margin)
                tasks = tasks[near[tasks]]
        if np.count_nonzero(self.converged) < len(self.converged):
            lost = np.flatnonzero(~self.converged & (self.values < np.inf))
            self.steps.move(lost, np.zeros(len(lost)))
        return self.values, self.converged
