"""Every formula's parameter map, mean and derivatives agree with each other."""

import numpy as np
import pytest

import gls

POINTS = np.array([[2.0, 3, 5], [1.5, 4, 2]])


def decaying(x, height, power, rate):
    return height * x[0] ** power * np.exp(-rate * x[1])


@pytest.fixture(params=["linear", "loglinear", "power", decaying])
def law(request, sample):
    return gls.fit(**sample(), model=request.param, method="ols")._solution("This test").law


def test_the_natural_parameters_are_affine_in_theta(law):
    matrix, offset = law.natural_map()
    thetas = np.random.default_rng(0).normal(size=(4, 3))
    assert law.natural(thetas) == pytest.approx(thetas @ matrix.T + offset)


def test_the_mean_is_the_formula_in_the_users_parameters(law):
    first, *rest = values = law.model.from_natural(law.natural())
    power_law = first * np.prod(POINTS.T**rest, axis=1)
    expected = {"linear": first + rest @ POINTS, "function": decaying(POINTS, *values)}
    assert law.predict(POINTS) == pytest.approx(expected.get(law.model.name, power_law))


@pytest.mark.parametrize("j", [0, 1])
def test_the_slope_is_the_derivative_in_x(law, j):
    step = 1e-6 * np.eye(2)[j, :, None]
    expected = (law.predict(POINTS + step) - law.predict(POINTS - step)) / 2e-6
    assert law.slope(POINTS, j, np.full(3, 0.1)) == pytest.approx(expected, rel=1e-6)


def test_the_variance_follows_the_derivatives_in_theta(law):
    root = 0.01 * np.random.default_rng(0).normal(size=(3, 3))
    above, below = (law.predict(POINTS, law.theta + side * 1e-4 * root) for side in (1, -1))
    changes = np.log(above / below) if law.model.logs_x else above - below
    expected = np.square(changes / 2e-4).sum(axis=0)
    assert law.variance(POINTS, root.T @ root) == pytest.approx(expected, rel=1e-5)


def test_a_prediction_uses_the_fits_own_workers(sample, monkeypatch):
    asked, threads = [], gls.threads.Threads
    monkeypatch.setattr("gls.models.plane.Threads", lambda n: asked.append(n) or threads(n))
    rows = sample() | {"method": "ols", "workers": 1}
    gls.fit(**rows).predict([2, 3])
    gls.fit_many(**rows, by=np.arange(60) % 2)[0].predict([2, 3])
    assert asked == [1, 1]
