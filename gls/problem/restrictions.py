"""Fixed values, bounds, linear equalities and starting values of the parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.optimize import linprog

from gls.arrays import Floats
from gls.exceptions import InputError
from gls.models.model import Model
from gls.problem.table import Table

HAIR = 1e-13  # relatively: more than the rounding on the way from theta to a parameter
# What is left of an equality after the others, relatively, that is more than rounding in its
# coefficients, and in its value.
INDEPENDENT, CONTRADICTING = 1e-10, 1e-9


@dataclass(frozen=True)
class Constraint:
    """A linear equality among the parameters: ``Constraint({"a": 4, "b": -8}, equals=5)``.

    Parameters
    ----------
    coefficients : mapping of str to float
        The multiple of each parameter, by name.
    equals : float, default 0
        The value of their sum.
    """

    coefficients: Mapping[str, float]
    equals: float = 0.0

    def __post_init__(self) -> None:
        pairs = _items(self.coefficients, "Constraint")
        numbers = {name: _number(value, f"Constraint[{name!r}]") for name, value in pairs}
        if not any(numbers.values()):
            raise InputError("A Constraint needs at least one coefficient that is not zero.")
        object.__setattr__(self, "coefficients", numbers)
        object.__setattr__(self, "equals", _number(self.equals, "Constraint's equals"))

    def for_model(self, model: Model) -> Constraint:
        """Return the equality to impose on a model. `gls.fusion.kadomtsev` adapts itself here."""
        return self

    def __str__(self) -> str:
        terms = [
            f"{'-' if value < 0 else '+'} {'' if abs(value) == 1 else f'{abs(value):g} '}{name}"
            for name, value in self.coefficients.items()
        ]
        left = " ".join(terms)
        return f"{'-' if left.startswith('-') else ''}{left[2:]} = {self.equals:g}"


class Restrictions(NamedTuple):
    """What the user asked for, and the same in natural parameters (the log of a prefactor)."""

    fixed: dict[str, float]
    bounds: dict[str, tuple[float, float]]
    constraints: tuple[Constraint, ...]
    equalities: Floats | None = None  # independent rows: the coefficients, then the value
    box: Floats | None = None  # the lower and the upper bounds
    start: Floats | None = None  # NaN where none was given

    @property
    def touch_first(self) -> bool:
        """Whether an equality holds the intercept or prefactor, so that x is best not centred."""
        return self.equalities is not None and bool(self.equalities[:, 0].any())

    def on_bounds(self, params: Mapping[str, float]) -> list[str]:
        """Return the free parameters that sit on a bound."""
        return [
            name
            for name, bounds in self.bounds.items()
            if params[name] in bounds and name not in self.fixed
        ]


def read_restrictions(
    model: Model, fixed: Any, bounds: Any, constraints: Any, start: Any
) -> Restrictions:
    """Read the arguments that name parameters."""
    if fixed is None and bounds is None and constraints is None and start is None:
        return Restrictions({}, {}, ())
    p = len(model.parameters)
    held = {name: _number(value, f"fixed[{name!r}]") for name, value in _items(fixed, "fixed")}
    limits = {name: _interval(pair, f"bounds[{name!r}]") for name, pair in _items(bounds, "bounds")}
    stated = read_constraints(constraints, model)
    for name in held:
        model.position(name, "fixed")
    rows = [
        equality(model, c) for c in (*(Constraint({k: 1}, v) for k, v in held.items()), *stated)
    ]
    box = np.array([[-np.inf] * p, [np.inf] * p])
    for name, pair in limits.items():
        j = model.position(name, "bounds")
        box[:, j] = pair
        if j in model.factors:
            box[:, j] = (
                math.log(pair[0]) if pair[0] > 0 else -math.inf,
                _natural(model, j, pair[1], "bounds"),
            )
    guess = np.full(p, np.nan)
    for name, value in _items(start, "start"):
        j = model.position(name, "start")
        guess[j] = _natural(model, j, _number(value, f"start[{name!r}]"), "start")
    for what, values in (("fixed", held), ("start", dict(_items(start, "start")))):
        for name, (low, high) in limits.items():
            if name in values and not low <= values[name] <= high:
                raise InputError(
                    f"{what}[{name!r}] is {values[name]}, outside its bounds ({low}, {high})."
                )
    equalities = independent(np.array(rows)) if rows else None
    if equalities is not None and stated and limits:
        _refuse_infeasible(equalities, box)
    return Restrictions(
        held, limits, stated, equalities, box if limits else None, guess if start else None
    )


def read_constraints(constraints: Any, model: Model) -> tuple[Constraint, ...]:
    """Return one constraint, or several, as a tuple."""
    if constraints is None:
        return ()
    stated = tuple(constraints) if isinstance(constraints, list | tuple) else (constraints,)
    if not all(isinstance(constraint, Constraint) for constraint in stated):
        raise InputError(
            'constraints is a list such as [gls.Constraint({"a": 4, "b": -8}, equals=5)].'
        )
    return tuple(constraint.for_model(model) for constraint in stated)


def equality(model: Model, constraint: Constraint) -> Floats:
    """Return a constraint as its coefficients in the natural parameters, then its value."""
    row = np.zeros(len(model.parameters) + 1)
    for name, value in constraint.coefficients.items():
        row[model.position(name, "constraints")] = value
    row[-1] = constraint.equals
    factors, count = [j for j in model.factors if row[j]], np.count_nonzero(row[:-1])
    if len(factors) == count == 1:
        j = factors[0]
        row[j], row[-1] = 1, _natural(model, j, row[-1] / row[j], "fixed")
    elif len(factors) == count == 2 and not row[-1] and row[factors].prod() < 0:  # a ratio
        row[-1] = math.log(-row[factors[1]] / row[factors[0]])
        row[factors] = 1, -1
    elif factors:
        raise InputError(
            f"A constraint cannot mix the {'factor ' * (factors[0] > 0)}"
            f"{model.parameters[factors[0]]} with exponents, or add factors: "
            "it is fitted as its log."
        )
    return row


def independent(rows: Floats) -> Floats:
    """Return the equalities less those that repeat others; refuse any that contradict."""
    rows = rows / np.abs(rows[:, :-1]).max(axis=1, keepdims=True)
    kept = rows[:1]
    for row in rows[1:]:
        weights = np.linalg.lstsq(kept[:, :-1].T, row[:-1])[0]
        left = row - weights @ kept
        if np.abs(left[:-1]).max() > INDEPENDENT:
            kept = np.vstack([kept, row])
        elif abs(left[-1]) > CONTRADICTING * (np.abs(weights) @ np.abs(kept[:, -1]) + abs(row[-1])):
            raise InputError("The constraints and fixed values contradict each other; remove one.")
    return kept


def restrict(table: Table, restrictions: Restrictions) -> Table:
    """Return the table with the restrictions in the kernels' own parameters."""
    equalities, box, start = restrictions[3:]
    if equalities is None and box is None and start is None:
        return table
    formula, origin = table.formula, np.zeros((table.n_problems, table.n_parameters))
    matrix = formula.natural_matrix(table.normalisation)
    offset = formula.to_natural(table.normalisation, origin)
    diagonal = np.diagonal(matrix, axis1=1, axis2=2)
    if equalities is not None:
        values = equalities[:, -1] - offset @ equalities[:, :-1].T
        table = table._replace(
            equalities=np.ascontiguousarray(np.dstack([equalities[:, :-1] @ matrix, values]))
        )
    intercept_rows = matrix[:, 0] / diagonal[:, :1]
    if box is not None:
        bounds = (box - offset[:, None]) / diagonal[:, None]
        if not formula.in_python:  # a hair outside, so that clipping gives the bound exactly
            sizes = np.abs(bounds) + 1
            sizes[:, :, 0] += np.abs(intercept_rows).sum(axis=1, keepdims=True)
            bounds += HAIR * sizes * [[-1], [1]]
        table = table._replace(
            bounds=np.ascontiguousarray(bounds), intercept_rows=np.ascontiguousarray(intercept_rows)
        )
    if start is not None and not formula.in_python:
        given = (start - offset) / diagonal
        given[:, 0] -= np.vecdot(intercept_rows[:, 1:], given[:, 1:])
        table = table._replace(given=given)
    return table


def _refuse_infeasible(equalities: Floats, box: Floats) -> None:
    found = linprog(
        np.zeros(box.shape[1]),
        A_eq=equalities[:, :-1],
        b_eq=equalities[:, -1],
        bounds=box.T.tolist(),
    )
    if found.status == 2:
        raise InputError("No parameters meet both the constraints and the bounds; relax one.")


def _items(value: Any, what: str) -> list[tuple[str, Any]]:
    if value is not None and not hasattr(value, "items"):
        raise InputError(f"{what} takes a dict by parameter name, not {type(value).__name__}.")
    return [] if value is None else list(value.items())


def _number(value: Any, what: str) -> float:
    try:
        if math.isfinite(value):
            return float(value)
    except TypeError:
        pass
    raise InputError(f"{what} must be a finite number, not {value!r}.")


def _interval(pair: Any, what: str) -> tuple[float, float]:
    try:
        low, high = pair
        low = -math.inf if low is None else float(low)
        high = math.inf if high is None else float(high)
        if low < high:
            return low, high
    except TypeError, ValueError:
        pass
    raise InputError(
        f"{what} must be (low, high) with low < high, and None for no bound; got {pair!r}."
    )


def _natural(model: Model, position: int, value: float, what: str) -> float:
    if position not in model.factors:
        return value
    if value <= 0:
        name = f"factor {model.parameters[position]}" if position else "prefactor"
        raise InputError(f"{what}: the {name} of a power law is positive, not {value}.")
    return math.log(value)
