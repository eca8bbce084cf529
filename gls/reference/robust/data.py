"""The arguments of `gls.fit` as plain arrays, group by group, in the user's units.

Every law is a plane in the columns (1, u), with the coefficients `beta`. For a built-in model u is
x or its log, and beta starts with the intercept or the log of the prefactor. For a function u is
d mean / d parameters, and beta starts with a level that is held at zero.
"""

from collections.abc import Callable
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats, Indices, Mask
from gls.families import Family, as_family
from gls.inputs.dataset import Dataset, read_dataset, with_level_columns
from gls.inputs.limits import with_errors_on_limits
from gls.threads import SERIAL


class Group(NamedTuple):
    """One group's rows that have weight, on the fitted scale."""

    x: Floats  # (rows, predictors)
    y: Floats
    errors: Floats  # of the predictors and then y; y's is a fraction if `Data.relative_y`
    correlations: Floats  # by row, of those errors
    counts: Floats  # the user's weights, in rows
    clusters: Indices | None
    sides: Floats  # 1 where y is an upper limit, -1 a lower one, and 0 where it is measured


class Restrictions(NamedTuple):
    """What `fixed`, `constraints` and `bounds` ask of beta."""

    equalities: Floats  # rows of coefficients, and then the value
    low: Floats
    high: Floats

    @property
    def free(self) -> Floats:
        """The directions that the equalities leave free, as columns."""
        return free_directions(self.equalities[:, :-1])

    def inverse(self, matrix: Floats) -> Floats:
        """Return the inverse on those directions, and zero across them."""
        return _inverse_along(matrix, self.free)

    def nearest(self, beta: Floats) -> Floats:
        """Return beta, moved within the bounds and onto the equalities."""
        beta = np.clip(beta, self.low, self.high)
        rows, values = self.equalities[:, :-1], self.equalities[:, -1]
        return beta + np.linalg.pinv(rows) @ (values - rows @ beta)

    def step(self, beta: Floats, score: Floats, information: Floats) -> Floats:
        """Return Newton's step, holding any parameter that it would take beyond its bound."""
        step, rows = self.inverse(information) @ score, self.equalities[:, :-1]
        for j in np.flatnonzero((beta + step < self.low) | (beta + step > self.high)):
            rows = np.vstack([rows, np.eye(len(beta))[j]])
        held = np.clip(beta + step, self.low, self.high) - beta
        inverse = _inverse_along(information, free_directions(rows))
        change = np.linalg.pinv(rows)[:, len(self.equalities) :] @ (
            rows[len(self.equalities) :] @ held
        )
        return change + inverse @ (score - information @ change)


class Data(NamedTuple):
    """What is fitted, and how."""

    groups: list[Group]  # in the order of their labels
    effects: str
    family: Family
    restrictions: Restrictions
    start: Floats
    factors: Mask  # where beta is a parameter's log: a power law's prefactor and levels
    function: Callable[[Floats, Floats], Floats] | None  # of x and the parameters
    is_power: bool
    relative_x: Mask  # the errors of a plane's predictors that are in proportion to them
    added_x: Mask  # the errors of predictors that are not in dex
    relative_y: bool
    relative_scatter: bool

    @property
    def n_free(self) -> int:
        """The number of free parameters."""
        return self.restrictions.free.shape[1]


def free_directions(rows: Floats) -> Floats:
    """Return an orthonormal basis, as columns, of what is orthogonal to some rows."""
    if not len(rows):
        return np.eye(rows.shape[1])
    return np.linalg.svd(rows)[2][np.linalg.matrix_rank(rows) :].T


def _inverse_along(matrix: Floats, directions: Floats) -> Floats:
    return directions @ np.linalg.solve(directions.T @ matrix @ directions, directions.T)


def read_data(
    x: Any,
    y: Any,
    *,
    model: Any = "linear",
    scale: str | None = None,
    group_effects: str | None = None,
    sigma_obs: str | None = None,
    family: str | Family = "normal",
    fixed: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    start: Any = None,
    **columns: Any,
) -> Data:
    """Read the arguments of `gls.fit`."""
    logs_x, logs_y = model in ("loglinear", "power"), model == "loglinear" or scale == "log"
    measured = read_dataset(x, y, positive=logs_x, threads=SERIAL, **columns)
    if not (callable(model) or logs_x or model == "linear"):
        raise NotImplementedError("This reference takes no written law.")
    dataset = with_level_columns(with_errors_on_limits(measured))
    logged = np.arange(len(dataset.variables)) < logs_x * (len(measured.variables) - 1)
    logged[-1] = logs_y
    relative = np.array([bar is not None and bar.relative for bar in dataset.errors]) & ~logged
    everyone = _read_rows(dataset, logged, bool(relative[-1]))

    codes = np.zeros(dataset.n, int) if dataset.groups is None else dataset.groups.codes
    used = everyone.counts > 0
    members = [np.flatnonzero(used & (codes == code)) for code in np.unique(codes[used])]
    effects = "offsets" if callable(model) and group_effects is None else group_effects or "slopes"
    if len(members) == 1 or max(map(len, members)) == 1:
        members, effects = [np.flatnonzero(used)], "none"

    names = ["prefactor" if logs_x else "intercept", *(own.name for own in dataset.variables[:-1])]
    function = None
    if callable(model):
        names, fixed = ["", *list(signature(model).parameters)[1:]], {"": 0} | (fixed or {})

        def function(x: Floats, parameters: Floats) -> Floats:
            mean = model(x[:, 0] if dataset.flat else x.T, *parameters)
            return np.log(mean) if logs_y else mean

    factors = ~np.append(False, logged[:-1]) if logs_x else np.zeros(len(names), bool)

    def in_beta(name: str, value: float) -> float:
        return np.log(value) if factors[names.index(name)] else value

    restrictions = _read_restrictions(names, in_beta, fixed or {}, bounds or {}, constraints)
    if start is None:
        design = np.column_stack([np.ones(dataset.n), everyone.x])[used]
        heights = np.log(everyone.y) if model == "power" else everyone.y
        beta = np.linalg.lstsq(design, heights[used])[0]
    else:
        beta = np.array([in_beta(name, ((fixed or {}) | start)[name]) for name in names], float)
    return Data(
        [Group._make(None if own is None else own[rows] for own in everyone) for rows in members],
        effects,
        as_family(family),
        restrictions,
        restrictions.nearest(beta),
        factors,
        function,
        model == "power",
        relative[:-1] & (function is None),
        np.array(
            [
                bar is not None and not (bar.in_dex or bar.is_symmetric_in_log)
                for bar in dataset.errors[:-1]
            ]
        ),
        bool(relative[-1]),
        not logs_y and (sigma_obs == "relative" or (model == "power" and sigma_obs is None)),
    )


def _read_rows(dataset: Dataset, logged: Mask, relative_y: bool) -> Group:
    n, size = dataset.n, len(dataset.variables)
    values = np.column_stack([variable.values for variable in dataset.variables])
    errors, correlations = np.zeros((n, size)), np.tile(np.eye(size), (n, 1, 1))
    for j, bar in enumerate(dataset.errors):
        if bar is not None:
            errors[:, j] = bar.for_rows(n, dataset.groups)
            if bar.relative and not (relative_y and j == size - 1):
                errors[:, j] *= np.abs(values[:, j])
    for j, k, rho in dataset.correlations:
        correlations[:, j, k] = correlations[:, k, j] = rho
    errors[:, logged] /= values[:, logged]
    values[:, logged] = np.log(values[:, logged])
    clusters = None
    if dataset.clusters is not None:  # the same label in another group is another cluster
        clusters = dataset.clusters.codes.astype(np.intp)
        clusters = clusters + (
            0 if dataset.groups is None else n * dataset.groups.codes.astype(int)
        )
    counts = np.ones(n) if dataset.weights is None else _in_rows(dataset.weights)
    sides = np.zeros(n) if dataset.limits is None else dataset.limits
    return Group(values[:, :-1], values[:, -1], errors, correlations, counts, clusters, sides)


def _in_rows(weights: Floats) -> Floats:
    """Return multiples of the least weight as repeats, and others as Kish's effective rows."""
    repeats = weights / weights[weights > 0].min()
    if np.abs(repeats - repeats.round()).max() < 1e-9 and repeats.max() < 1000:
        return repeats
    return weights * weights.sum() / (weights @ weights)


def _read_restrictions(
    names: list[str],
    in_beta: Callable[[str, float], float],
    fixed: Any,
    bounds: Any,
    constraints: Any,
) -> Restrictions:
    stated = [({name: 1}, in_beta(name, value)) for name, value in fixed.items()]
    for own in constraints if isinstance(constraints, list | tuple) else [constraints]:
        stated.append((own.coefficients, own.equals))
    rows = [[*(terms.get(name, 0) for name in names), value] for terms, value in stated]
    ends = np.tile([-np.inf, np.inf], (len(names), 1))
    for name, pair in bounds.items():
        for side, value in enumerate(pair):
            if value is not None:
                ends[names.index(name), side] = in_beta(name, value)
    return Restrictions(np.array(rows, float).reshape(-1, len(names) + 1), *ends.T)
