"""A default fit against the plain reference, in a few passes over the rows if they are many."""

import numpy as np
from numpy.testing import assert_allclose

from gls.reference import robust
from gls.reference.robust import group_effects, group_errors
from gls.reference.robust.data import read_data

# In standard errors, or relatively. Planes lie within about 1e-6, and functions within 4e-4.
MOST_GAP = 1e-3
# Up to these sizes the reference finds the root for itself, in some thirty passes over the rows.
SOLVED_ROWS, SOLVED_GROUPS = 50_000, 100
HELD_ROWS = 1_000_000  # it keeps two matrices for each row, so takes more rows in batches
# Each batch pools its own spread of x, which differs from that of all the rows by about 0.2 %.
MOST_BATCH_GAP = 0.01


def check(arguments, fit):
    """Raise AssertionError unless the fit is the reference's for those arguments of `gls.fit`."""
    arguments = arguments | {"start": fit.params}
    is_small = fit.n <= SOLVED_ROWS and len(fit.groups.rows) <= SOLVED_GROUPS
    if is_small or fit.group_effects == "none":
        _matches(fit, robust.fit(**arguments))
    elif fit.n <= HELD_ROWS:
        _is_root(read_data(**arguments), fit)
    else:
        _is_root_by_batches(arguments, fit)


def _matches(fit, expected):
    errors = np.sqrt(np.diag(expected.cov))
    assert_allclose((list(fit.params.values()) - expected.params) / errors, 0, atol=MOST_GAP)
    assert_allclose((fit.cov - expected.cov) / np.outer(errors, errors), 0, atol=MOST_GAP)
    assert_allclose(fit.dof, expected.dof, rtol=MOST_GAP)


def _is_root(data, fit):
    """One step of the reference moves no unknown, and it finds the same covariance there."""
    state = _state(data, fit, slice(None))
    moved, noise = group_effects.advance(data, state), state.pooled**0.5
    for name, before, after in zip(state._fields, state, moved, strict=True):
        # A departure, or the root of a spread, matters only beside the noise of a row.
        least = {"departures": noise, "slope_multiple": noise**2 / fit.n}.get(name, 0)
        size = max(np.abs(before).max(), least)
        assert_allclose(after, before, rtol=0, atol=MOST_GAP * size, err_msg=name)
    _matches(fit, group_errors.conclude(data, moved))


def _is_root_by_batches(arguments, fit):
    """The groups' scores add up to nothing, and each group's scatter solves its equation."""
    labels, score, information = fit.groups.labels, 0, 0
    for batch in np.array_split(range(len(labels)), -(-fit.n // HELD_ROWS)):
        rows = np.isin(arguments["groups"], np.take(labels, batch))
        data = read_data(**arguments | {key: arguments[key][rows] for key in ("x", "y", "groups")})
        state = _state(data, fit, batch)
        found = group_effects.equations(data, state)
        assert_allclose(found.scatters.own, state.scatter, rtol=MOST_GAP)
        score, information = score + found.score, information + found.information
    inverse = np.linalg.inv(information)
    assert_allclose(inverse @ score / np.sqrt(np.diag(inverse)), 0, atol=MOST_BATCH_GAP)


def _state(data, fit, groups):
    """Return all the unknowns that a fit ended with, in the reference's units."""
    best, table = fit._findings.best, fit._findings.problem.table
    own = {name: values[0, groups] for name, values in best.by_group.items()}
    shared = {name: values[0] for name, values in best.by_task.items()}
    to_beta, of_y = table.formula.natural_matrix(table.normalisation)[0], table.scales[0, -1]
    if data.function is not None:  # its first coefficient is a level, for the offsets alone
        to_beta = np.diag([of_y, *np.diag(to_beta)])
    unit, scatter_unit = np.where([data.is_power, data.relative_scatter], 1, of_y**2)
    return group_effects.State(
        data.start,
        scatter_unit * own["scatter"],
        scatter_unit * shared["pooled_scatter"],
        shared["narrowing"],
        shared["real"],
        own["departures"] @ to_beta.T,
        own["fitted"],
        *unit * shared["spreads"],
        *own["trust"].T,
    )
