import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import minimize

import gls


@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
@pytest.mark.parametrize("form", ["constant", "relative", "scaled"])
def test_scipy_reaches_the_fit(sample, model, form):
    arguments = sample(groups=3) | {"model": model, "sigma_obs": form}
    objective, fit = gls.Objective(**arguments), gls.fit(**arguments, method="gls")
    found = minimize(
        objective, objective.start, jac=True, hess=objective.hessian, method="trust-exact"
    )
    first, *slopes = fit.params.values()
    theta = [first if model == "linear" else np.log(first), *slopes]
    theta += [np.log(scale) for scale in fit.sigma_obs.values()]
    assert found.x == pytest.approx(theta, abs=1e-5)
    assert fit.objective == pytest.approx(found.fun, rel=1e-9)
    assert fit.objective == pytest.approx(gls.reference.Objective(**arguments)(theta)[0], rel=1e-9)


def test_names_say_what_theta_holds(sample):
    objective = gls.Objective(**sample(4), model="power", groups=list("baba"))
    assert objective.names == ["log prefactor", "x1", "x2", "log sigma_obs[a]", "log sigma_obs[b]"]


@pytest.mark.parametrize("start", [{"intercept": 5, "x1": 3, "x2": 0}, {"x1": 3}])
def test_a_given_start_is_kept(sample, start):
    objective = gls.Objective(**sample(), start=start)
    found = dict(zip(objective.names, objective.start, strict=True))
    assert {name: found[name] for name in start} == pytest.approx(start)


def test_a_function_has_the_built_in_sum_and_derivatives(sample):
    rows = sample(groups=2) | {"sigma_obs": "scaled", "corr": {("x1", "y"): 0.4}}
    built_in = gls.Objective(**rows, model="power")
    function = gls.Objective(**rows, model=lambda x, c, a, b: np.exp(c) * x[0] ** a * x[1] ** b)
    theta = [0.6, 1.3, -0.4, 0.1, 0.3]
    assert function(theta)[0] == pytest.approx(built_in(theta)[0], rel=1e-8)
    assert function(theta)[1] == pytest.approx(built_in(theta)[1], rel=1e-6)
    assert function.hessian(theta) == pytest.approx(built_in.hessian(theta), rel=1e-3)


def test_it_can_be_shared_by_threads_and_pickled(sample):
    objective = gls.Objective(**sample(3000))
    thetas = np.random.default_rng(0).normal(size=(200, 4))
    serial = [np.r_[objective(theta)] for theta in thetas]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal([np.r_[found] for found in pool.map(objective, thetas)], serial)
    assert np.array_equal(np.r_[pickle.loads(pickle.dumps(objective))(thetas[0])], serial[0])


def test_bad_arguments_are_refused(sample):
    with pytest.raises(gls.InputError, match="not 'fixed'"):
        gls.Objective(**sample(), fixed={"x1": 1})
    with pytest.raises(gls.InputError, match="takes 4 values"):
        gls.Objective(**sample())([1, 2, 3])
