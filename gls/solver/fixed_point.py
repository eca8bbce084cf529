"""Steps towards a zero of the gradient, when the kernel finds a new sigma at every point.

No one sum is then minimised, so none can judge a step. Steps are shortened when they swing.
"""

import numpy as np

from gls.arrays import Floats, Indices, Mask
from gls.solver.evaluation import Evaluator
from gls.solver.iteration import RUNAWAY, SHORT, Iteration, Step
from gls.solver.points import Effort

# On the root-mean-square change of the standardised residuals. Convergence is linear, so what is
# left is of the size of the last step.
SHIFT_TOLERANCE = 1e-8
# A step swings if it undoes half of the last. Its share is then halved, and recovers in four steps.
SWING, RECOVERY = 0.5, 1.2
# A curve is nearly straight over a step that moves the residuals by under a sigma, and theta by a
# quarter. Without a definite Hessian, a step is a fifth of that.
CURVE_SHIFT, CURVE_LENGTH, DAMPED_LENGTH = 0.7, 0.25, 0.05
RETREAT, LEAST_FRACTION = 0.25, 1e-6  # ten tries to get back to where the law is finite


def settle(evaluator: Evaluator, effort: Effort) -> tuple[Floats, Mask]:
    """Move the evaluator's tasks to solutions; return their sums, and which were verified."""
    return _Settling(evaluator, effort).run()


class _Settling(Iteration):
    def __init__(self, evaluator: Evaluator, effort: Effort) -> None:
        super().__init__(evaluator, effort, sigma_reach=0)
        self._shares = np.ones(len(self.values))
        self.steps.steps.fill(0)

    def accepts(self, tasks: Indices, values: Floats) -> Mask:
        return np.isfinite(values)

    def retreat(self, tasks: Indices, values: Floats) -> Indices:
        self.fractions[tasks] = fractions = RETREAT * self.fractions[tasks]
        self.steps.move(tasks, fractions)
        return tasks[fractions >= LEAST_FRACTION]

    def advance(self, tasks: Indices, values: Floats) -> Indices:
        last, shares, mass = self.steps.steps.take(tasks, 0), self._shares[tasks], self.mass[tasks]
        step = Step(*self.steps.solve(tasks, DAMPED_LENGTH * shares))
        swings = np.vecdot(self.steps.steps.take(tasks, 0) + SWING * last, last) < 0
        shares = np.where(swings, shares / 2, np.minimum(RECOVERY * shares, 1))
        shift, fractions = np.sqrt(np.abs(step.fall) / mass), np.minimum(step.room, shares)
        if not self.evaluator.table.formula.is_linear:
            fractions = np.minimum(fractions, CURVE_SHIFT / shift)
            fractions = np.minimum(fractions, CURVE_LENGTH / step.length)
        self.values[tasks], self.fractions[tasks], self._shares[tasks] = values, fractions, shares
        self.steps.move(tasks, fractions)
        ended = (shift < SHIFT_TOLERANCE * self.effort.slack) & (step.length < SHORT)
        if np.count_nonzero(ended):
            self.converged[tasks] = ended & step.verifies(mass)
        return tasks[~ended & (shift < np.inf) & (step.size < RUNAWAY)]
