"""The sums of "gls-robust" away from any solution, against the reference and differences."""

import numpy as np
import pytest

from gls.estimators.choice import estimator_for, read_problem
from gls.estimators.robust import one_law
from gls.estimators.robust.rows import PIECE, Source
from gls.estimators.robust.starts import bare_state
from gls.estimators.robust.weighting import Weighting
from gls.families import FAMILIES
from gls.reference.robust.data import read_data
from gls.reference.robust.rows import weigh
from gls.solver.points import Effort
from gls.threads import SERIAL

WEIGHTING, STEP = Weighting(FAMILIES["normal"]), 1e-6
CORRELATED = {"corr": {("x1", "x2"): 0.3, ("x2", "y"): -0.4}}
PERCENTAGES = {"x_err": {"x1": "3%", "x2": 0.1}, "y_err": "6%"}


def curve(x, a=2, b=1.2, c=-0.5):
    return a * x[0] ** b * x[1] ** c


def at_solution(rows):
    """Return the problem, its rows as the kernels read them, and a state at its solution."""
    problem = read_problem(threads=SERIAL, group_effects="none", **rows)
    best = estimator_for(problem).solve(problem.table, Effort())
    source = Source(problem.table, WEIGHTING, problem.form == "relative", SERIAL)
    state = bare_state(source, best.owners, best.theta)
    return problem, source, state._replace(scatter=best.by_group["scatter"], real=np.full(1, 0.8))


def plain_sums(rows, to_theta, unit, scatter_unit):
    """Return a group's sums in the kernels' units, where that of a residual is `unit`."""
    w, z2, p = rows.weight, rows.square, rows.precision * unit**2
    share, to_u = rows.unit / rows.variance * scatter_unit**2, to_theta[1:, 1:]
    columns = np.column_stack([rows.design @ to_theta, rows.residual / unit])
    by_row = {"rows": 1 + 0 * w, "kept": w, "kept_squared": w**2, "square": w * z2}
    by_row |= {"slope": rows.slope, "slope_squared": rows.slope**2, "score_squared": w**2 * z2}
    by_row |= {"precision_squared": p**2, "stated": rows.precision * rows.stated}
    by_row |= {"share": w * share, "share_square": w * share * z2, "share_squared": w * share**2}
    return {name: rows.total(own) for name, own in by_row.items()} | {
        "gram": rows.gram(columns) * unit**2,
        "noise": to_u.T @ rows.weighted(rows.noise) @ to_u * unit**2,
        "bias": rows.weighted(rows.bias) @ to_u * unit,
        "mean_bias": rows.weighted(p[:, None] * rows.bias) @ to_u * unit,
    }


def assert_matches_reference(rows, tolerance=1e-9):
    (problem, source, state), rng = at_solution(rows), np.random.default_rng(0)
    table, is_function = problem.table, source.is_supplied
    departures = rng.normal(0, 0.02, (*state.copies.shape, source.parameters.stop))
    departures[..., 1:] *= not is_function
    state = state._replace(
        theta=state.theta + 0.01,
        scatter=rng.uniform(0, 0.003, state.copies.shape),
        narrowing=np.full(1, 0.7),
        departures=departures,
    )
    found = source.sums(state)

    data = read_data(**rows, start={"a": 1, "b": 1, "c": 1} if is_function else None)
    beta = table.formula.to_natural(table.normalisation, state.theta)[0]
    to_beta = table.formula.natural_matrix(table.normalisation)[0]
    unit = 1 if data.is_power else table.scales[0, -1]
    if is_function:  # its first coefficient is a level, for the offsets alone
        beta, to_beta = np.append(0, beta), np.diag(np.append(unit, np.diag(to_beta)))
    scatter_unit = 1 if data.relative_scatter else table.scales[0, -1]
    for g, group in enumerate(data.groups):
        scatter = state.scatter[0, g] * scatter_unit**2
        own = weigh(data, group, beta, to_beta @ departures[0, g], scatter, 0.7, 0.8)
        for name, expected in plain_sums(own, to_beta / unit, unit, scatter_unit).items():
            slack = tolerance * np.abs(expected).max()
            assert getattr(found, name)[0, g] == pytest.approx(expected, abs=slack), name


@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
@pytest.mark.parametrize(
    "options",
    [
        CORRELATED | {"weights": np.resize([1, 0.7, 0, 1.6], 60)},
        CORRELATED | PERCENTAGES,
        {"sigma_obs": "relative"},
        {"sigma_obs": "constant", "x_err": None},
    ],
    ids=["weights", "percentages", "relative", "exact_x"],
)
def test_every_sum(kernel, sample, model, options):
    rows = sample(groups=3) | {"model": model} | options
    rows["y"][:2] *= [1.3, 4]
    assert_matches_reference(rows)


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_every_sum_of_a_function(kernel, sample, scale):
    # Both sides differentiate it twice by finite differences, with different steps.
    assert_matches_reference(sample(groups=3) | {"model": curve, "scale": scale}, 1e-4)


def test_groups_at_the_edges_of_strips_blocks_and_pieces(kernel, sample):
    sizes = [1, 7, 8, 9, 255, 256, 257, PIECE + 1]
    groups = np.repeat(range(len(sizes)), sizes)
    assert_matches_reference(sample(len(groups)) | {"groups": groups, "model": "loglinear"})


def gradient(function, state):
    steps = STEP * np.eye(state.theta.shape[1])
    ends = [
        [function(state._replace(theta=state.theta + h)) for h in own] for own in (steps, -steps)
    ]
    return np.subtract(*ends) / (2 * STEP)


@pytest.mark.parametrize("model", ["linear", "loglinear"])
def test_with_exact_x_the_score_is_the_gradient_of_the_loss(kernel, sample, model):
    _, source, state = at_solution(sample() | {"model": model, "x_err": None})
    state = state._replace(theta=state.theta + 0.05)
    score = one_law.equations(source, state, source.sums(state)).score[0]
    gain = 4 * WEIGHTING.constants.q_by_square * WEIGHTING.constants.top * state.narrowing
    assert gradient(lambda own: source.sums(own).loss[0, 0], state) == pytest.approx(-gain * score)


def test_the_bias_is_half_the_gradient_of_the_variance(kernel, sample):
    _, source, state = at_solution(sample() | CORRELATED)
    state = state._replace(narrowing=np.zeros(1))  # every weight is 1
    found = gradient(lambda own: source.sums(own, with_logs=True).log_variance[0, 0], state)
    assert found[1:] == pytest.approx(2 * source.sums(state).bias[0, 0], rel=1e-6)


def test_over_many_rows_the_information_is_the_derivative_of_the_score(kernel):
    rng = np.random.default_rng(0)
    true = rng.normal(size=(40_000, 2))
    rows = {"x": rng.normal(true, [0.7, 0.4]), "y": rng.normal(true @ [1, -0.5], 0.6)}
    _, source, state = at_solution(rows | {"x_err": [0.7, 0.4], "y_err": 0.3})

    def equations(own):
        return one_law.equations(source, own, source.sums(own))

    # The errors on x are a third of the first predictor's variance; chance leaves about 1 %.
    information = equations(state).information[0]
    found = gradient(lambda own: equations(own).score[0], state)
    assert -found == pytest.approx(information, abs=0.03 * information[1, 1])
