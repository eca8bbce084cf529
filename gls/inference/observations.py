"""One problem's data in the user's units, by slot."""

from collections.abc import Callable

import numpy as np

from gls.arrays import Floats
from gls.problem.problem import Problem


def measured_values(problem: Problem, j: int) -> Floats:
    """Return variable j as it was measured, to within rounding."""
    values = problem.table.fitted_values(j)
    return np.exp(values) if is_logged(problem, j) else values


def is_logged(problem: Problem, j: int) -> bool:
    """Tell whether variable j is fitted as its log."""
    model = problem.model
    return model.logs_y if j in (-1, problem.table.n_predictors) else j < model.n_logged


def error_term(problem: Problem, j: int) -> int | None:
    """Return the table's term for the variance of variable j, if it has errors."""
    terms, size = problem.table.terms, problem.table.n_predictors + 1
    own = np.flatnonzero((terms[:, 0] == (j + 1) % size) & (terms[:, 1] == (j + 1) % size))
    return int(own[0]) if own.size else None


def measured_errors(problem: Problem, j: int, relative: bool) -> Floats:
    """Return the standard deviations of variable j, as fractions of its values if `relative`."""
    table, term = problem.table, error_term(problem, j)
    if term is None:
        return np.zeros(table.starts[-1])
    fractions = term == 0 and table.y_error_is_relative
    errors = np.sqrt(table.covariance(term)) * (1 if fractions else table.scales[0, j])
    if relative == (fractions or is_logged(problem, j)):
        return errors
    sizes = np.abs(measured_values(problem, j))
    if not relative:
        return errors * sizes
    return np.divide(errors, sizes, np.where(errors > 0, np.inf, 0), where=sizes > 0)


def group_errors(problem: Problem, j: int, relative: bool) -> Floats | None:
    """Return `measured_errors` for each group, if in that form all its rows share them."""
    table, term = problem.table, error_term(problem, j)
    if term is None:
        return np.zeros(len(table.sizes))
    fractions = term == 0 and table.y_error_is_relative
    if table.terms[term, 2] >= 0 or relative != (fractions or is_logged(problem, j)):
        return None
    return np.sqrt(table.levels[:, term]) * (1 if fractions else table.scales[0, j])


def typical_squares(
    problem: Problem, j: int, relative: bool, means: Callable[[Floats], Floats]
) -> Floats:
    """Return each group's mean squared error of variable j."""
    errors = group_errors(problem, j, relative)
    return means(measured_errors(problem, j, relative) ** 2) if errors is None else errors**2


def median_relative_error(problem: Problem, j: int) -> float:
    """Return the median, over the rows, of variable j's error over its value."""
    errors = group_errors(problem, j, True)
    if errors is None:
        return float(np.median(problem.by_row(measured_errors(problem, j, True))))
    return float(np.median(errors.repeat(problem.table.sizes)) if np.ptp(errors) else errors[0])
