"""Refitting without each group in turn: how well the law predicts a device that it has not seen."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from gls.arrays import Floats, Indices, Mask, read_only
from gls.exceptions import ConvergenceWarning
from gls.inference.held_out import refit_without_groups
from gls.inference.law import Law, user_values
from gls.inference.observations import measured_values
from gls.result.presentable import PresentableLeaveOneOut
from gls.result.solution import Solution
from gls.threads import Threads


@dataclass(frozen=True, eq=False, repr=False)
class LeaveOneOut(PresentableLeaveOneOut):
    """The fits without each group; `Fit.leave_one_out` makes them.

    Every array follows `labels`, save `predictions`. A refit that failed gives NaN.

    Attributes
    ----------
    labels : list
    n : ndarray
        The rows of each group.
    params : dict
        By name, the estimate without each group.
    full_params : dict
        The estimates with all the groups.
    converged, on_bound : ndarray of bool
        Whether a minimum was verified, and whether a parameter then sits on one of its `bounds`.
    bias, rmse : ndarray
        The mean and the root-mean-square of the group's measured less predicted values: of their
        logs for a power law, so 0.1 is about 10 %.
    predictions : ndarray
        Each row's prediction by the fit without its group, in the user's order and units.
    """

    labels: list[Any]
    n: Indices
    params: dict[str, Floats]
    full_params: dict[str, float]
    converged: Mask
    on_bound: Mask
    bias: Floats
    rmse: Floats
    predictions: Floats
    _law: Law
    _thetas: Floats

    def predict(self, x: Any) -> Floats:
        """Return each refit's prediction, a row for each label, at points as for `Fit.predict`."""
        points, shape = self._law.read(x)
        values = np.full((len(self.labels), points.shape[1]), np.nan)
        values[self.converged] = self._law.predict(points, self._thetas[self.converged])
        return values.reshape(len(self.labels), *shape)


def leave_one_out(
    solution: Solution, workers: int | None, executor: Any, progress: bool | None
) -> LeaveOneOut:
    """Return the refits; `Fit.leave_one_out` describes the arguments."""
    problem, law, table = solution.problem, solution.law, solution.problem.table
    assert problem.group_names is not None
    with Threads(solution.workers if workers is None else workers) as threads:
        thetas = refit_without_groups(problem, solution.best, threads, executor, progress)
    labels = problem.group_names.tolist()
    converged = ~np.isnan(thetas[:, 0])
    if not converged.all():
        failed = ", ".join(repr(labels[g]) for g in np.flatnonzero(~converged)[:5])
        warnings.warn(
            f"No verified minimum without {failed}: those results are NaN.",
            ConvergenceWarning,
            stacklevel=3,
        )

    x = np.array([measured_values(problem, j) for j in range(table.n_predictors)])
    y, weights = measured_values(problem, -1), table.weights()
    predicted = np.full(len(y), np.nan)
    for g in np.flatnonzero(converged):
        own = slice(*table.starts[g : g + 2])
        predicted[own] = law.predict(x[:, own], thetas[g])
    misses = np.log(y / predicted) if law.model.logs_x else y - predicted
    with np.errstate(invalid="ignore"):  # a group whose weights are all zero
        mass, bias, square = (table.group_sums(weights * misses**k) for k in range(3))
        bias, rmse = bias / mass, np.sqrt(square / mass)
    values = user_values(law.model, problem.restrictions, law.natural(thetas))
    full = user_values(law.model, problem.restrictions, law.natural())
    params = dict(zip(law.model.parameters, read_only(values).T, strict=True))
    refits = (dict(zip(params, row, strict=True)) for row in values.tolist())
    on_bound = np.array([bool(problem.restrictions.on_bounds(own)) for own in refits])
    return LeaveOneOut(
        labels,
        table.sizes.copy(),
        params,
        dict(zip(law.model.parameters, full.tolist(), strict=True)),
        read_only(converged),
        read_only(on_bound),
        read_only(bias),
        read_only(rmse),
        read_only(problem.by_row(predicted)),
        law,
        thetas,
    )
