"""Damped Newton iteration on a batch of tasks: one loop for one fit or a million.

A task has converged when its Hessian is positive definite on the directions that the limits
allow, and the Newton step promises no fall and moves nothing: a verified minimum.
"""

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Mask
from gls.solver.evaluation import FAILED, Evaluator
from gls.solver.points import Effort, near_lowest

# For a minimised sum, the promised fall relative to the sum: the step is then under 3e-5 of the
# scatter, and taking it leaves about 1e-9. Settling converges linearly, so bounds the step itself.
FALL_TOLERANCE = 1e-9
STEP_TOLERANCE = 1e-8


def descend(evaluator: Evaluator, effort: Effort) -> tuple[Floats, Mask]:
    """Move the evaluator's tasks to minima; return their values, and which were verified."""
    tolerance, free = FALL_TOLERANCE * effort.slack**2, evaluator.criterion.scales_are_free
    return iterate(evaluator, _kernels.kernel.Descent(evaluator.sums, tolerance, free), effort)


def settle(evaluator: Evaluator, effort: Effort) -> tuple[Floats, Mask]:
    """Move the evaluator's tasks to where their gradient is zero."""
    tolerance = STEP_TOLERANCE * effort.slack
    relaxation = _kernels.kernel.Relaxation(evaluator.sums, tolerance, False, None)
    return iterate(evaluator, relaxation, effort)


def iterate(
    evaluator: Evaluator, iteration: "_kernels.kernel.Iteration", effort: Effort
) -> tuple[Floats, Mask]:
    """Sum and step in turn."""
    sums = evaluator.sums
    for count in range(effort.max_iterations):
        evaluator.evaluate(True, effort.threads)
        if not iteration.step() or effort.threads.failures:
            break
        if count == 0 and effort.margin < np.inf:
            near = near_lowest(evaluator.table, evaluator.owners, sums.totals[:, 0], effort.margin)
            sums.status[~near] = FAILED
    return iteration.finish(), evaluator.converged
