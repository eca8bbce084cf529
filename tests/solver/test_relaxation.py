"""The relaxed iteration, on maps whose fixed points are known."""

from typing import NamedTuple

import numpy as np
import pytest

from gls.solver.points import Effort
from gls.solver.relaxation import relax

TOLERANCE = 1e-9


class State(NamedTuple):
    gain: np.ndarray  # of the task's map
    x: np.ndarray

    unknowns = ("x",)

    def take(self, chosen):
        return State(self.gain[chosen], self.x[chosen])


def solve(function, gains, start, land=lambda start, end, has_leapt: end, **effort):
    """Return where each task ended, whether it converged, and the number of steps."""
    steps = []

    def propose(state):
        steps.append(state)
        target = function(state.gain[:, None], state.x)
        return state._replace(x=target), target - state.x

    state = State(np.array(gains, float), np.full((len(gains), 2), start, float))
    state, converged = relax(propose, land, state, TOLERANCE, Effort(**effort))
    return state.x, converged, len(steps)


def linear(gain, x):
    return 1 + gain * (x - 1)


@pytest.mark.parametrize("gain", [0, 0.5, -0.95, -1, -8, 0.95])
def test_it_settles_a_map_that_swings_diverges_or_creeps(gain):
    x, converged, steps = solve(linear, [gain], [0, 3])
    assert converged.all()
    assert x == pytest.approx(1, abs=20 * TOLERANCE)
    assert steps < 100  # at a gain of 0.95 in size, plain iteration needs 400


def test_a_task_ends_in_a_batch_as_it_does_alone():
    def curved(gain, x):
        return gain * np.cos(x[:, ::-1]) + [0, 0.2]

    gains = np.random.default_rng(0).uniform(-1.2, 1.2, 12)
    x, converged, _ = solve(curved, gains, 0.5)
    assert converged.all()
    assert curved(gains[:, None], x) == pytest.approx(x, abs=10 * TOLERANCE)
    alone = np.concatenate([solve(curved, [gain], 0.5)[0] for gain in gains])
    assert x == pytest.approx(alone, abs=1e-14)


def test_it_steps_back_from_where_the_map_is_not_finite():
    x, converged, _ = solve(lambda gain, x: x - gain * np.log(x), [5], 3)
    assert converged.all()
    assert x == pytest.approx(1, abs=10 * TOLERANCE)


def test_it_settles_on_a_jump():
    x, converged, _ = solve(lambda gain, x: x - gain * np.sign(x - 1), [0.37], 0)
    assert converged.all()
    assert x == pytest.approx(1, abs=1e-5)


def test_a_task_without_a_fixed_point_fails_alone():
    x, converged, steps = solve(
        lambda gain, x: gain * x + 1, [1, np.nan, 0.5], 0, max_iterations=40
    )
    assert (converged.tolist(), steps) == ([False, False, True], 40)
    assert x[2] == pytest.approx(2)


def test_a_leap_lands_within_a_bound():
    def land(start, end, has_leapt):
        leaps.append(has_leapt)
        return end._replace(x=np.minimum(end.x, 0.8)) if has_leapt else end

    def bounded(gain, x):
        assert (x <= 0.8).all()
        return np.minimum(linear(gain, x), 0.8)

    leaps = []
    x, converged, _ = solve(bounded, [0.95], 0, land)
    assert converged.all() and any(leaps)
    assert (x == 0.8).all()
