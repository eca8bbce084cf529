"""The weight, its slope and the loss of "gls-robust", against the Rao distance."""

import numpy as np
import pytest

import gls
from gls.estimators.robust.weighting import CUTOFF, Weighting
from gls.families import as_family
from gls.reference.geodesic import distance
from gls.reference.robust import weights as reference

STEP = 1e-5
Z = np.linspace(0.01, 6, 300)  # more than a block, and on both sides of the cut-off


@pytest.fixture(scope="module", params=["normal", "laplace", gls.student_t(4)], ids=str)
def family(request):
    return as_family(request.param)


@pytest.fixture(scope="module")
def weighting(family):
    return Weighting(family)


def derivative(function):
    return (function(Z + STEP) - function(Z - STEP)) / (2 * STEP)


def test_the_slope_and_the_loss_belong_to_the_weight(kernel, weighting):
    def at(z):
        return kernel.robust_weights(z**2, weighting.constants)

    weight, slope, _ = at(Z)
    assert slope == pytest.approx(derivative(lambda z: z * at(z)[0]), abs=1e-6)
    gain = 4 * weighting.constants.q_by_square * weighting.constants.top
    assert gain * Z * weight == pytest.approx(derivative(lambda z: at(z)[2]), abs=1e-7)


def test_the_loss_is_the_squared_rao_distance_under_a_window(kernel, family, weighting):
    def squared(z):
        return (
            np.array([distance(own, weighting.sigma_ratio, 0, 1, family=family) for own in z]) ** 2
        )

    def loss(z):
        return weighting.loss_unit * kernel.robust_weights(z**2, weighting.constants)[2]

    window = np.maximum(1 - (squared(Z) / squared([CUTOFF])) ** 2, 0) ** 2
    assert derivative(loss) == pytest.approx(window * derivative(squared), abs=1e-7)


def test_they_match_the_reference(kernel, family, weighting):
    found = kernel.robust_weights(Z**2, weighting.constants)
    assert found[:2] == pytest.approx(np.array(reference.weight_and_slope(Z**2, family)), abs=1e-12)
    for narrowing in 0.01, 0.4, 1:
        expected = reference.clean_rows(narrowing, family)
        assert weighting.clean(narrowing) == pytest.approx(expected, rel=1e-5)


def test_the_weight_runs_from_one_to_nothing(kernel, weighting):
    squares = np.array([0, 1.001 * CUTOFF**2, 1e24, 1e300, np.inf])
    weight, slope, loss = kernel.robust_weights(squares, weighting.constants)
    assert weight == pytest.approx([1, 0, 0, 0, 0], abs=1e-14)
    assert slope == pytest.approx([1, 0, 0, 0, 0], abs=1e-14)
    assert loss[1:] == pytest.approx(8 / 15 * weighting.constants.edge)
