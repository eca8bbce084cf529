"""Refitting without each group in turn: how well the law predicts a device that it has not seen."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from gls.arrays import Floats, Indices, Mask, read_only
from gls.exceptions import ConvergenceWarning
from gls.inference.held_out import refit_without_groups
from gls.inference.law import Law, user_values
from gls.models.model import Model
from gls.presentation.notation import Notation
from gls.result.named_points import takes_named_points
from gls.result.presentable import PresentableLeaveOneOut
from gls.result.rms import group_sums, misses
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
        logs for a power law, so 0.1 is about 10 %. Limits on y are left out.
    predictions : ndarray
        Each row's prediction by the fit without its group, in the user's order and units.
    notation : Notation
        The fit's symbols and units.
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
    notation: Notation
    _law: Law
    _thetas: Floats

    @property
    def model(self) -> Model:
        """The law's form."""
        return self._law.model

    @property
    def score(self) -> float:
        """The mean of `rmse` over the groups, less any whose refit failed; lower is better."""
        scores = self.rmse[~np.isnan(self.rmse)]
        return float(scores.mean()) if len(scores) else np.nan

    @property
    def score_stderr(self) -> float:
        """The standard error of `score`."""
        scores = self.rmse[~np.isnan(self.rmse)]
        return float(scores.std(ddof=1) / np.sqrt(len(scores))) if len(scores) > 1 else np.nan

    @takes_named_points
    def full_predict(self, x: Any) -> Any:
        """Return the prediction of the fit with all the groups."""
        points, shape = self._law.read(x)
        return self._law.predict(points).reshape(shape)[()]

    @takes_named_points
    def predict(self, x: Any) -> Any:
        """Return each refit's prediction, a row for each label, at points as for `Fit.predict`."""
        points, shape = self._law.read(x)
        values = np.full((len(self.labels), points.shape[1]), np.nan)
        values[self.converged] = self._law.predict(points, self._thetas[self.converged])
        return values.reshape(len(self.labels), *shape)


def leave_one_out(
    solution: Solution,
    notation: Notation,
    workers: int | None,
    executor: Any,
    progress: bool | None,
) -> LeaveOneOut:
    """Return the refits; `Fit.leave_one_out` describes the arguments."""
    problem, law, labels = solution.problem, solution.law, list(solution.groups.labels or ())
    with Threads(solution.workers if workers is None else workers) as threads:
        thetas = refit_without_groups(problem, solution.best, threads, executor, progress)
    converged = ~np.isnan(thetas[:, 0])
    if not converged.all():
        failed = ", ".join(repr(labels[g]) for g in np.flatnonzero(~converged)[:5])
        warnings.warn(
            f"No verified minimum without {failed}: those results are NaN.",
            ConvergenceWarning,
            stacklevel=3,
        )

    rows, sizes = solution.measurements(), np.array(solution.groups.rows)
    x, predicted = np.array(list(rows.x.values())), np.full(len(rows.y), np.nan)
    members = np.split(np.argsort(rows.groups, kind="stable"), sizes.cumsum()[:-1])
    for g in np.flatnonzero(converged):
        predicted[members[g]] = law.predict(x[:, members[g]], thetas[g])
    miss = misses(law, rows.y, predicted)
    weights = rows.weights * (rows.limits == 0)
    with np.errstate(invalid="ignore"):  # a group whose weights are all zero
        mass, bias, square = (group_sums(rows, weights * miss**k) for k in range(3))
        bias, rmse = bias / mass, np.sqrt(square / mass)
    values = user_values(law.model, problem.restrictions, law.natural(thetas))
    full = user_values(law.model, problem.restrictions, law.natural())
    params = dict(zip(law.model.parameters, read_only(values).T, strict=True))
    refits = (dict(zip(params, row, strict=True)) for row in values.tolist())
    on_bound = np.array([bool(problem.restrictions.on_bounds(own)) for own in refits])
    return LeaveOneOut(
        labels,
        sizes,
        params,
        dict(zip(law.model.parameters, full.tolist(), strict=True)),
        read_only(converged),
        read_only(on_bound),
        read_only(bias),
        read_only(rmse),
        read_only(predicted),
        notation,
        law,
        thetas,
    )
