"""The kernels at rows whose y is a limit: against SciPy, differences and integrals."""

import numpy as np
import pytest
from scipy import special, stats

from gls.estimators.choice import estimator_for, read_problem
from gls.estimators.robust import one_law
from gls.estimators.robust.limits import ROOMS, stand_ins
from gls.estimators.robust.rows import Source
from gls.estimators.robust.starts import bare_state
from gls.estimators.robust.weighting import Weighting
from gls.families import FAMILIES
from gls.reference.robust.limits import stand_in
from gls.solver.evaluation import Evaluator
from gls.threads import SERIAL

WEIGHTING, ONE = Weighting(FAMILIES["normal"]), np.zeros(1, np.intp)


def with_limits(rows):
    """Three rows in five become limits, which the law obeys by far or breaks."""
    n = len(rows["y"])
    sides = np.resize([0, 1, 0, -1, 1], n)
    y = rows["y"] * np.exp(sides * np.linspace(-0.3, 0.6, n))
    return rows | {"y": y, "upper_limit": sides > 0, "lower_limit": sides < 0}


def differences(function, theta, h=1e-5):
    steps = h * np.eye(len(theta))
    return np.array([(function(theta + d) - function(theta - d)) / (2 * h) for d in steps])


def likelihood(rows):
    """Return the table, and a function of theta for the sum, its gradient and its Hessian."""
    problem = read_problem(threads=SERIAL, method="mle", **rows)
    table, criterion = problem.table, estimator_for(problem).criterion._replace(reweights=False)

    def evaluate(theta):
        evaluator, p = Evaluator(table, criterion, ONE, theta[None].copy(), np.zeros((1, 1))), 3
        evaluator.evaluate(True, ONE)
        totals = evaluator.sums.totals[0]
        return totals[0], totals[1 : 1 + p], totals[1 + p :].reshape(p, p)

    return table, evaluate


@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
def test_derivatives_of_the_likelihood(kernel, sample, model):
    rows = with_limits(sample(300)) | {"model": model, "corr": {("x2", "y"): -0.4}}
    _, evaluate = likelihood(rows | {"weights": np.resize([1, 0.7, 0, 1.6], 300)})
    theta = np.array([0.05, 0.8, -0.4])
    _, gradient, hessian = evaluate(theta)
    assert gradient == pytest.approx(differences(lambda t: evaluate(t)[0], theta), rel=1e-6)
    assert hessian == pytest.approx(differences(lambda t: evaluate(t)[1], theta), rel=1e-6)


@pytest.mark.parametrize("room", [-1e5, -300, -30, -5, -1, 0, 0.01, 2, 6, 50, 1e5])
def test_the_chance_of_a_limit_from_far_broken_to_idle(kernel, room):
    x = np.array([[1.0, 0], [0, 1], [-1, -1], [0, 0]])
    rows = {"x": x, "y": [1, -1, 0, room], "y_err": 1, "upper_limit": [0, 0, 0, 1]}
    table, evaluate = likelihood(rows)
    centre, scale = table.centres[0, -1], table.scales[0, -1]
    value = evaluate(np.array([-centre / scale, 0, 0]))[0]  # the law y = 0
    expected = 2 - 2 * special.log_ndtr(room)
    assert value + 6 * np.log(scale) == pytest.approx(expected, rel=1e-9)


def test_with_exact_x_the_robust_score_is_the_gradient_of_the_loss(kernel, sample):
    rows = with_limits(sample(300)) | {"model": "loglinear", "x_err": None}
    source = Source(read_problem(threads=SERIAL, **rows).table, WEIGHTING, False, SERIAL)
    state = bare_state(source, ONE, np.array([[0.2, 0.7, -0.2]]))
    state = state._replace(scatter=np.full((1, 1), 0.1), narrowing=np.ones(1))

    def excess_loss(theta):
        sums = source.sums(state._replace(theta=theta[None]))
        return (sums.loss - WEIGHTING.least_loss * sums.rows)[0, 0]

    score = one_law.equations(source, state, source.sums(state)).score[0]
    gain = 4 * WEIGHTING.constants.q_by_square * WEIGHTING.constants.top
    # The table's interpolation has a slope that is right only on average.
    assert differences(excess_loss, state.theta[0], 0.01) == pytest.approx(-gain * score, rel=5e-3)


@pytest.mark.parametrize("family", ["normal", "logistic"])
def test_the_table_of_stand_ins_is_the_reference(family):
    rooms = slice(136, 400, 8)  # from a limit that is nearly rejected to one that is idle
    share, weight, _, *rest = stand_ins(Weighting(FAMILIES[family]))[-1, rooms].T
    z, square, slope = np.array(rest[:3]) + 0.4 * np.array(rest[3:])
    own = stand_in(ROOMS[rooms], 0.4, 1.0, FAMILIES[family])
    found = share * [np.ones(len(z)), weight, weight * z, weight * square, slope]
    expected = [1 + 0 * z, own.weight, own.weight * own.z, own.weight * own.square, own.slope]
    assert found == pytest.approx(own.share * expected, abs=1e-3)


@pytest.mark.parametrize("room", [-1.5, 0, 1, 3])
def test_a_limit_adds_what_the_rows_that_it_hides_would(room):
    place, z = ROOMS.searchsorted(room), np.linspace(-8, room, 20_001)
    share, weight, _, mean, square, *_ = stand_ins(WEIGHTING)[-1, place]
    w, kappa = WEIGHTING.weights(z**2), WEIGHTING.clean(np.ones(1)).square[0]
    hidden = np.trapezoid([w * z, w * (z**2 - kappa)] * stats.norm.pdf(z), z)
    found = share * weight * np.array([mean, square - kappa])
    # The table's trapezium rule has steps of 1 / 32, so it errs by some part of their square.
    assert found == pytest.approx(hidden / special.ndtr(room), abs=32.0**-2)
