"""The batched Newton steps, against a dense solve of the same sums."""

import numpy as np
import pytest

from gls.estimators.choice import estimator_for, read_problem
from gls.solver.evaluation import CROSS, CURVATURE, SLOPE, Evaluator
from gls.solver.iteration import Step
from gls.solver.points import Effort
from gls.threads import SERIAL

TASKS = np.zeros(1, np.intp)


def near_the_minimum(kernel, rows):
    """Return the steps from a point, the point, and the whole gradient and Hessian there."""
    problem = read_problem(threads=SERIAL, method="gls", model="loglinear", **rows)
    estimator = estimator_for(problem)
    best = estimator.solve(problem.table, Effort()).repeat(0, 1)
    theta, log_sigmas = best.theta - 0.01, best.by_group["log_sigmas"] + 0.05
    evaluator = Evaluator(problem.table, estimator.criterion, TASKS, theta, log_sigmas)
    steps = kernel.Steps(evaluator.sums, 2, -np.inf, np.inf)
    evaluator.evaluate(True, TASKS)
    totals, records = evaluator.sums.totals[0], evaluator.sums.records[0]
    cross = records[:, CROSS:]
    hessian = np.block(
        [[totals[4:].reshape(3, 3), cross.T], [cross, np.diag(records[:, CURVATURE])]]
    )
    return steps, (theta, log_sigmas), np.r_[totals[1:4], records[:, SLOPE]], hessian


@pytest.mark.parametrize("fixed", [None, {"x1": 1.1}])
def test_the_step_is_newtons_in_theta_and_the_sigmas(kernel, sample, fixed):
    steps, point, gradient, hessian = near_the_minimum(kernel, sample(groups=4) | {"fixed": fixed})
    free, expected = np.arange(7) != (1 if fixed else -1), np.zeros(7)
    expected[free] = -np.linalg.solve(hessian[free][:, free], gradient[free])
    before = np.hstack(point)[0]
    step = Step(*steps.solve(TASKS, np.ones(1))[:, 0])
    assert steps.steps[0] == pytest.approx(expected, rel=1e-9, abs=1e-15)
    assert step.fall == pytest.approx(-gradient @ expected)
    assert step.length == pytest.approx(np.abs(expected[:3]).max() / (1 + np.abs(before[:3]).max()))
    assert step.sigma_length == pytest.approx(np.abs(expected[3:]).max())
    assert (step.definite, step.room) == (1, 1)
    for fraction in (0.25, 1, 0):
        steps.move(TASKS, np.array([fraction], float))
        assert np.hstack(point)[0] == pytest.approx(before + fraction * expected)
