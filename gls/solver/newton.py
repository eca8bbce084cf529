"""Newton's method with a line search and a trust radius: one loop for one fit or a million.

A step is accepted if the sum falls by a share of what it promised (Armijo's rule). A task has
converged when its Hessian is positive definite on the directions that the limits allow, and the
Newton step promises no fall and moves nothing: a verified minimum.
"""

import numpy as np

from gls.arrays import Floats, Indices, Mask, reciprocal
from gls.solver.evaluation import CURVATURE, SLOPE, Evaluator
from gls.solver.iteration import RUNAWAY, SHORT, Iteration, Step
from gls.solver.points import Effort

# The promised fall, relative to the sum, at which a task has arrived. The step is then under 3e-5
# of the scatter, and taking it leaves about 1e-9.
FALL_TOLERANCE = 1e-9
SIGMA_SHORT = 1e-2  # as SHORT; the sum bends less in a log sigma
SIGMA_STILL = 1e-7  # when theta is exact to rounding, a log sigma that moves less has arrived
# Steps too flat for the sum to judge. Newton's method doubles its digits with each, so a task that
# needs more is running out along a plateau.
MOST_FLAT_STEPS = 8

SUFFICIENT_FALL = 1e-4  # Armijo's customary share
LEAST_CUT, MOST_CUT = 0.1, 0.5  # the customary safeguards on a retreat by interpolation
LEAST_FRACTION = 1e-12  # a shorter step changes the sum only by rounding
# The trust radius is relative to theta. It starts at 1, and doubles back to that after a retreat.
LEAST_RADIUS = 1e-4  # which then takes 14 steps
DAMPED_SHARE = 0.4  # of the radius, for a step without a definite Hessian to guide it
# A row's loss bends over about 2 in log sigma, and following theta may move a sigma as far again.
SIGMA_REACH, SIGMA_RADIUS = 2.0, 4.0

# From this many parameters the Hessian is most of a pass, so it is kept while it hardly changes:
# for a short step that promises a small share of the sum, and much less than the step before.
KEEPING_SIZE, KEEPING_LENGTH, KEEPING_FALL, KEEPING_SHRINKAGE = 4, 0.03, 1e-3, 2e-3
KEEPING_WORK = 100_000  # products in the Hessians: fewer take less time than choosing does
# With a kept Hessian a step does not square the error, but shrinks the fall as the last one did.
# It must shrink it by this much to count as a Newton step.
NEWTON_SHRINKAGE = 1e-6


def descend(evaluator: Evaluator, effort: Effort, quadratic: bool = False) -> tuple[Floats, Mask]:
    """Move the evaluator's tasks to minima; return their sums, and which were verified.

    If the sum is `quadratic`, its Hessian is summed only once.
    """
    return _Descent(evaluator, effort, quadratic).run()


class _Descent(Iteration):
    def __init__(self, evaluator: Evaluator, effort: Effort, quadratic: bool) -> None:
        criterion, count = evaluator.criterion, len(evaluator.owners)
        super().__init__(evaluator, effort, SIGMA_REACH if criterion.sigmas_are_free else 0)
        self._tolerance, self._quadratic = FALL_TOLERANCE * effort.slack**2, quadratic
        self._least_magnitude = criterion.least_loss * self.mass if criterion.least_loss else None
        self._keeps = evaluator.sums.keeps_hessian
        self._borrowing, p = bool(np.count_nonzero(self._keeps)), evaluator.table.n_parameters
        work = (
            np.inf
            if evaluator.table.formula.in_python
            else count * evaluator.table.most_rows * p * p
        )
        self._may_keep = quadratic or (p >= KEEPING_SIZE and work > KEEPING_WORK)
        self._promised = np.zeros(count)  # the fall, by the step being tried
        self._radii, self._has_retreated = self._promised + 1, False
        self._flat_steps = np.zeros(count, np.intp)

    def accepts(self, tasks: Indices, values: Floats) -> Mask:
        # A sum that is NaN or infinite fails, even against the infinite value at the start.
        return self.values[tasks] - values >= SUFFICIENT_FALL * self._promised[tasks]

    def retreat(self, tasks: Indices, values: Floats) -> Indices:
        if not self.evaluator.criterion.sigmas_are_free:
            return self._shorten(tasks, values)
        corrected = self._correct_sigmas(tasks, values - self.values[tasks])
        return np.concatenate(
            (tasks[corrected], self._shorten(tasks[~corrected], values[~corrected]))
        )

    def _correct_sigmas(self, tasks: Indices, rises: Floats) -> Mask:
        """Where the sigmas caused most of a rise, move them alone; return which tasks those are.

        Their best values bend with theta. Where the rows scatter far less than their error bars
        that valley is narrow, and straight steps along it would have to creep.
        """
        records = self.evaluator.sums.records.take(tasks, 0)
        slopes = records[..., SLOPE]
        curvatures = np.fmax(records[..., CURVATURE], np.abs(slopes) / SIGMA_REACH)
        shifts = -slopes * reciprocal(curvatures)
        gains = -np.vecdot(shifts, slopes) / 2
        corrected = (gains > rises / 2) & (rises > 0) & (np.abs(shifts).max(axis=1) > SIGMA_STILL)
        self.evaluator.log_sigmas[tasks[corrected]] += shifts[corrected]
        return corrected

    def _shorten(self, tasks: Indices, values: Floats) -> Indices:
        """Go back to the minimum of the parabola through what is known."""
        promised = self._promised[tasks]
        cuts = promised / (2 * (values - self.values[tasks] + promised))
        cuts = np.fmax(cuts, LEAST_CUT).clip(max=MOST_CUT)
        self._promised[tasks] = promised * cuts
        self.fractions[tasks] = fractions = self.fractions[tasks] * cuts
        self._radii[tasks] = np.maximum(self._radii[tasks] * cuts / 2, LEAST_RADIUS)
        self._keeps[tasks], self._has_retreated = False, True
        self.steps.move(tasks, fractions)
        return tasks[fractions >= LEAST_FRACTION]

    def advance(self, tasks: Indices, values: Floats) -> Indices:
        radii = self._radii[tasks]
        if self._has_retreated:
            self._radii[tasks] = radii = np.minimum(2 * radii, 1)
        step = Step(*self.steps.solve(tasks, DAMPED_SHARE * radii))
        fractions = np.minimum(step.room, radii / step.length)
        np.minimum(fractions, SIGMA_RADIUS / step.sigma_length, out=fractions)
        promised, magnitude = fractions * step.fall, np.abs(values)
        if self._least_magnitude is not None:
            magnitude += self._least_magnitude[tasks]
        left = step.fall
        if self._may_keep:
            left = left * self._keep_hessians(tasks, step, fractions, magnitude)
        arrived = left <= self._tolerance * magnitude
        if np.count_nonzero(step.length) < len(tasks):
            arrived |= (step.length == 0) & (step.sigma_length < SIGMA_STILL)
        running = (promised < np.inf) & (step.size < RUNAWAY)
        if self._borrowing:  # only the task's own Hessian can verify a minimum
            self._borrowing = self._keeps[tasks] = False
            fractions[arrived] = promised[arrived] = 0
        elif np.count_nonzero(arrived):
            ended = arrived & (step.length < SHORT) & (step.sigma_length < SIGMA_SHORT)
            self.converged[tasks] = verified = ended & running & step.verifies(magnitude)
            # So near, Newton's step squares the error: take it without looking again.
            values = np.where(verified, values - promised / 2, values)
            running &= ~ended
            if np.count_nonzero(flat := arrived & running):
                # The sum can no longer judge such steps, so trust the derivatives.
                promised[flat] = -FALL_TOLERANCE * magnitude[flat]
                self._flat_steps[tasks] += flat
                running &= self._flat_steps[tasks] <= MOST_FLAT_STEPS
        self.values[tasks], self.fractions[tasks] = values, fractions
        self._promised[tasks] = promised
        self.steps.move(tasks, fractions)
        return tasks[running]

    def _keep_hessians(
        self, tasks: Indices, step: Step, fractions: Floats, magnitude: Floats
    ) -> Floats:
        """Choose the Hessians to keep; return how far each step falls short of Newton's."""
        shrinkage = np.where(self._keeps[tasks], step.fall / self._promised[tasks], 0)
        self._keeps[tasks] = self._quadratic or (
            (step.definite * fractions == 1)
            & (step.length < KEEPING_LENGTH)
            & (step.fall < KEEPING_FALL * magnitude)
            & (shrinkage < KEEPING_SHRINKAGE)
        )
        return np.fmax(shrinkage / NEWTON_SHRINKAGE, 1)
