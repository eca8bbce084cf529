"""The sums and their derivatives on every build, against plain Python and finite differences."""

import numpy as np
import pytest

import gls
from gls import reference
from gls.estimators.choice import estimator_for, read_problem
from gls.inference.law import Law
from gls.solver.evaluation import CROSS, CURVATURE, SLOPE, Evaluator
from gls.threads import SERIAL

any_model = pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
any_form = pytest.mark.parametrize("form", ["constant", "relative", "scaled"])


def assert_matches_reference(arguments, theta):
    value, gradient = gls.Objective(**arguments)(theta)
    expected_value, expected = reference.Objective(**arguments)(theta)
    assert value == pytest.approx(expected_value, rel=1e-12, abs=0)
    assert gradient == pytest.approx(expected, rel=1e-10, abs=1e-12 * np.abs(expected).max())


def differences(function, theta, h=1e-5):
    steps = h * np.eye(len(theta))
    return np.array([(function(theta + d) - function(theta - d)) / (2 * h) for d in steps])


def assert_is_derivative(found, function, theta):
    expected = differences(function, theta)
    assert found == pytest.approx(expected, rel=1e-5, abs=1e-6 * np.abs(expected).max())


def random_problem(sample, rng):
    """Return arguments with a random mix of every form of error, and a point near the minimum."""
    n, m, count = rng.integers(8, 40), rng.integers(1, 6), rng.integers(1, 5)
    arguments = sample(n, m, rng.integers(1 << 30), count)

    def error(by_row):
        sizes = dict(enumerate(rng.uniform(0.05, 0.2, count)))
        forms = [by_row, 0.1, "4%", gls.relative(rng.uniform(0.02, 0.1, n)), gls.by_group(sizes)]
        forms.append(gls.by_group({g: gls.relative(size / 3) for g, size in sizes.items()}))
        return forms[rng.integers(len(forms))]

    x_err = {f"x{j + 1}": error(arguments["x_err"][:, j]) for j in range(m) if rng.random() < 0.8}
    names = [*x_err, "y"]
    pairs = [(a, b) for k, a in enumerate(names) for b in names[:k] if rng.random() < 0.3]
    reach = 0.9 / max(len(pairs), 1)
    arguments |= {
        "x_err": x_err,
        "y_err": error(arguments["y_err"]),
        "corr": {
            pair: rng.uniform(-reach, reach, n if rng.random() < 0.5 else ()) for pair in pairs
        },
        "weights": rng.uniform(0, 3, n) * (rng.random(n) < 0.9) if rng.random() < 0.5 else None,
        "family": ["normal", "laplace", "logistic", gls.student_t(4)][rng.integers(4)],
    }
    theta = np.r_[0.7, np.resize([1.2, -0.5, 0.3], m), np.full(count, -1)]
    return arguments, theta + rng.normal(0, 0.1, len(theta))


@any_model
@any_form
def test_value_gradient_and_hessian(kernel, sample, model, form):
    rng = np.random.default_rng(list(f"{model} {form}".encode()))
    for _ in range(25):
        arguments, theta = random_problem(sample, rng)
        arguments |= {"model": model, "sigma_obs": form}
        assert_matches_reference(arguments, theta)
        objective = gls.Objective(**arguments)
        assert_is_derivative(objective.hessian(theta), lambda t, f=objective: f(t)[1], theta)


@pytest.mark.parametrize("n", [1, 2, 7, 8, 9, 127, 128, 129, 257, 8191, 8192, 8193])
@pytest.mark.parametrize(
    ("model", "errors"), [("linear", {"x_err": 0.1, "y_err": 0.4}), ("power", {})]
)
def test_sizes_at_the_edges_of_strips_blocks_and_pieces(kernel, sample, n, model, errors):
    arguments = sample(n, 1) | errors | {"model": model}
    theta = np.array([0.6, 1.3, -1])
    assert_matches_reference(arguments, theta)
    objective = gls.Objective(**arguments)
    assert_is_derivative(objective.hessian(theta), lambda t: objective(t)[1], theta)


def test_groups_that_straddle_those_edges(kernel, sample):
    sizes = [1, 8, 127, 8200, 129, 9]
    rng = np.random.default_rng(0)
    arguments = sample(sum(sizes), 1) | {"groups": rng.permutation(np.repeat(range(6), sizes))}
    assert_matches_reference(arguments, np.r_[0.6, 1.3, rng.normal(size=6)])


def test_a_sum_split_among_threads_is_the_sum_of_its_parts(kernel, sample):
    part, theta = sample(701, groups=2) | {"weights": np.arange(701) % 3}, [0.6, 1.3, -0.4, -1, -2]
    whole = {name: np.concatenate([column] * 100) for name, column in part.items()}
    large = gls.Objective(**whole, model="power", workers=2)
    small = gls.Objective(**part, model="power")
    assert large(theta)[0] == pytest.approx(100 * small(theta)[0], rel=1e-12)
    assert large(theta)[1] == pytest.approx(100 * small(theta)[1], rel=1e-10)
    assert large.hessian(theta) == pytest.approx(100 * small.hessian(theta), rel=1e-10)


@pytest.mark.parametrize("sigmas", np.logspace(-12, 12, 25))
def test_one_residual_from_nearly_nothing_to_a_far_outlier(kernel, sigmas):
    # Powers of two, so that no rounding in the residual hides the distance's own accuracy.
    residual = 2.0 ** np.round(np.log2(sigmas))
    arguments = {"x": [-1, 1, -1, 1], "y": [0, 0, 0, residual], "y_err": 1, "sigma_obs": "scaled"}
    assert_matches_reference(arguments, [0, 0, 0])


@any_model
def test_outliers_at_1e12_sigma(kernel, sample, model):
    arguments = sample(30) | {"model": model}
    arguments["y"][::7] += 1e12 * arguments["y_err"][::7]
    assert_matches_reference(arguments, [0.7, 1.2, -0.5, -1])


@pytest.mark.parametrize("residual", [0, 1e-9, 1e-3, 0.028, 0.029, 0.1])
def test_derivatives_are_smooth_where_the_distance_is_zero(kernel, residual):
    x = np.array([-1.0, 0, 2])
    objective = gls.Objective(x, 2 * x + residual, x_err=0.3, y_err=0.8)
    theta = np.array([0, 2.0, 0])
    assert objective(theta)[0] == pytest.approx(3 * residual**2, rel=1e-3, abs=1e-28)
    assert_is_derivative(objective.hessian(theta), lambda t: objective(t)[1], theta)


def tukey(square, cutoff):
    return cutoff**2 / 3 * (1 - np.maximum(1 - square / cutoff**2, 0) ** 3)


def plain_losses(problem, r, v, y, t):
    """Return each row's loss from its residual r, variance v and scale t."""
    form = problem.form
    ratio = np.exp(2 * t) * {"constant": 1, "relative": y**2, "scaled": v}[form] / v
    return {
        "ols": r**2,
        "tls": r**2 / v,
        "mle": r**2 / v + np.log(v),
        "bayes": r**2 / (v * np.exp(2 * t)) + np.log(v) + 2 * t,
        "kld": (r**2 / v + ratio - 1 - np.log(ratio)) / 2,
        "bisquare": tukey(r**2 * np.exp(-2 * t), 4.685),
    }[problem.method]


@any_model
@pytest.mark.parametrize(
    ("method", "form"),
    [
        *((method, "constant") for method in ["ols", "tls", "mle", "bayes", "bisquare"]),
        *(("kld", form) for form in ["constant", "relative", "scaled"]),
    ],
)
def test_the_other_criteria(kernel, sample, model, method, form):
    rows = sample(150) | {"weights": np.random.default_rng(0).uniform(0, 2, 150)}
    rows["y"][::10] *= 3
    problem = read_problem(
        threads=SERIAL, **rows, corr={("x2", "y"): -0.4}, model=model, method=method, sigma_obs=form
    )
    table, criterion = problem.table, estimator_for(problem).criterion._replace(reweights=False)
    law, free = Law.of(problem.model, table, np.zeros(3)), criterion.sigmas_are_free
    (matrix, offset), unit = law.natural_map(), table.scales[0, -1]
    scale = 0.2 * free
    x, y, errors = rows["x"], rows["y"], np.column_stack([rows["x_err"], rows["y_err"]])
    if model == "loglinear":
        x, y, errors = np.log(x), np.log(y), errors / np.column_stack([x, y])

    def plain(point):
        beta = matrix @ point[:3] + offset
        mean, slopes = beta[0] + x @ beta[1:], beta[1:]
        if model == "power":
            mean = np.exp(beta[0] + np.log(x) @ beta[1:])
            slopes = beta[1:] * mean[:, None] / x
        parts = slopes * errors[:, :2]
        v = (parts**2).sum(axis=1) + errors[:, 2] ** 2 + 2 * 0.4 * parts[:, 1] * errors[:, 2]
        t = point[3] if free else scale
        scaled = (y - mean) / unit, v / unit**2, y / unit
        return rows["weights"] @ plain_losses(problem, *scaled, t)

    def compiled(point):
        scales = np.array([[point[3] if free else scale]])
        evaluator = Evaluator(
            table, criterion, np.zeros(1, np.intp), point[None, :3].copy(), scales
        )
        evaluator.evaluate(True, evaluator.owners)
        totals, record = evaluator.sums.totals[0], evaluator.sums.records[0, 0]
        hessian = np.block(
            [[totals[4:].reshape(3, 3), record[CROSS:, None]], [record[CROSS:], record[CURVATURE]]]
        )
        size = len(point)
        gradient = np.r_[totals[1:4], record[SLOPE]]
        return totals[0], gradient[:size], hessian[:size, :size], scales[0, 0]

    beta = [3, 2.9, -1] if model == "linear" else [0.7, 1.2, -0.5]
    point = np.r_[np.linalg.solve(matrix, beta - offset), [scale] * free]
    value, gradient, hessian, scale = compiled(point)  # the bisquare finds its own scale
    assert value == pytest.approx(plain(point), rel=1e-12)
    assert_is_derivative(gradient, plain, point)
    expected = differences(lambda p: differences(plain, p, 2e-5), point, 2e-5)
    assert hessian == pytest.approx(expected, abs=1e-5 * np.abs(expected).max())
