"""The peers must be right before their times mean anything."""

import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

import gls
from benchmarks.peers import baseline
from benchmarks.speed import cases, peers


@pytest.mark.parametrize("optimiser", baseline.OPTIMISERS)
def test_the_baseline_finds_the_published_sums_minimum(optimiser):
    case = cases.simulated(1200, 3, 4)
    expected = gls.fit(**case.arguments(), method="gls").objective
    assert baseline.least_sum(baseline.prepare(*case[:5]), optimiser) == pytest.approx(expected)


def test_the_baselines_gradient_agrees_with_finite_differences():
    problem = baseline.prepare(*cases.simulated(1200, 3, 4)[:5])
    theta = baseline.start(problem)[0] + 0.1
    expected = approx_fprime(theta, lambda own: baseline.objective(own, problem)[0])
    assert_allclose(baseline.objective(theta, problem)[1], expected, rtol=1e-4)


def test_every_way_to_fit_the_mixed_model_gives_one_answer():
    case = cases.simulated(1200, 3, 12)
    first, *others = (way(case) for way in peers.WAYS[peers.MIXEDLM_RS] + peers.WAYS[peers.MIXEDLM])
    for coefficients in others:
        assert_allclose(coefficients, first, atol=1e-4)
