import itertools

import numpy as np
import pytest

import gls

SLOPES = ["x1", "x2", "x3"]


def slopes_of(fit):
    return np.array([fit.params[name] for name in SLOPES])


@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
@pytest.mark.parametrize("method", ["ols", "gls", "gls-robust"])
def test_the_level_is_refitted_and_the_uncertainty_kept(sample, model, method):
    rows = sample(300, 3) | {"model": model, "method": method, "weights": np.linspace(1, 3, 300)}
    fit = gls.fit(**rows)
    short = fit.rounded(2)
    held = {name: round(fit.params[name], 2) for name in SLOPES}
    assert {name: short.params[name] for name in SLOPES} == held

    refit, first = gls.fit(**rows, fixed=held), fit.model.parameters[0]
    is_exact = method == "ols" and model != "power"
    error = refit.stderr[first] * (1e-6 if is_exact else 0.1)
    assert short.params[first] == pytest.approx(refit.params[first], abs=error)
    assert short.residuals == pytest.approx(refit.residuals, abs=0.01)

    far = [40, 20, 9]
    assert short.cov[1:, 1:] == pytest.approx(fit.cov[1:, 1:])
    ends = [
        own.interval(far) if model == "linear" else np.log(own.interval(far))
        for own in (fit, short)
    ]
    assert np.diff(ends[1]) == pytest.approx(np.diff(ends[0]))


@pytest.mark.parametrize("seed", range(4))
def test_a_constraint_holds_at_the_nearest_rounding_that_meets_it(sample, seed):
    coefficients = np.array([4, -8, -3])
    constraint = gls.Constraint(dict(zip(SLOPES, coefficients, strict=True)), 8)
    fit = gls.fit(**sample(m=3, seed=seed), model="loglinear", constraints=constraint)
    steps = np.array(list(itertools.product(range(-6, 7), repeat=3)))
    grid = np.round(100 * slopes_of(fit)) + steps
    allowed = grid[grid @ coefficients == 800] / 100
    nearest = allowed[np.abs(allowed - slopes_of(fit)).sum(axis=1).argmin()]
    assert slopes_of(fit.rounded(2)).tolist() == nearest.tolist()


def test_a_constraint_that_no_rounding_meets_keeps_one_slopes_digits(sample):
    constraint = gls.Constraint({"x1": 3, "x2": 3}, 2)
    slopes = slopes_of(gls.fit(**sample(m=3), model="loglinear", constraints=constraint).rounded(1))
    assert slopes[:2].sum() == pytest.approx(2 / 3, abs=1e-12)
    assert np.count_nonzero(slopes != slopes.round(1)) == 1


def test_what_was_imposed_still_holds(sample):
    rows = sample(m=3) | {"model": "loglinear", "method": "ols"}
    fixed = {"prefactor": 2.0, "x3": 1 / 3}
    short = gls.fit(**rows, fixed=fixed, bounds={"x1": (None, 1.17)}).rounded(1)
    assert short.params == fixed | {"x1": 1.1, "x2": -0.5}
    assert short.predict([1, 1, 1]) == pytest.approx(2)
    mixed = gls.Constraint({"intercept": 1, "x1": 2}, 4.123)
    line = gls.fit(**sample(), constraints=mixed).rounded(1)
    assert line.params["intercept"] + 2 * line.params["x1"] == pytest.approx(4.123)
    assert line.params["x1"] == round(line.params["x1"], 1)


def test_what_cannot_be_rounded_is_refused(sample):
    fit = gls.fit(**sample(m=1))
    curve = gls.fit(**sample(m=1), model=lambda x, a, b: a * x[0] ** b, method="gls")
    for call, message in [
        (lambda: fit.rounded(-1), "decimals"),
        (lambda: fit.rounded(1.5), "decimals"),
        (lambda: fit.rounded(2).rounded(1), "already"),
        (lambda: curve.rounded(2), "function"),
    ]:
        with pytest.raises(gls.InputError, match=message):
            call()
