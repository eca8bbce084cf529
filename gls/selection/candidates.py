"""The rows that all subsets share, and the full fit of any one subset to them."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats, Indices
from gls.estimators.choice import estimator_for, read_problem
from gls.exceptions import InputError
from gls.inference.held_out import refit_without_groups
from gls.inputs.dataset import Dataset, read_dataset
from gls.inputs.limits import with_errors_on_limits
from gls.models.model import BUILT_IN, Model, read_model
from gls.options import MAX_ITERATIONS
from gls.problem.problem import Problem, pose
from gls.problem.restrictions import Constraint, Restrictions, read_restrictions
from gls.result.rms import misses
from gls.result.solution import Solution
from gls.solver.points import Effort
from gls.threads import Threads

_OF_ROWS = inspect.signature(read_dataset).parameters
FOLDS = 10  # of rows: each fit then has nine tenths of them


class Candidates(NamedTuple):
    """A call's data and options. A subset is a sequence of positions among its predictors."""

    dataset: Dataset
    whole: Problem  # with every candidate, so it need have no solution
    start: Mapping[str, float]
    max_iter: int

    @property
    def names(self) -> list[str]:
        """The candidates' names."""
        return [variable.name for variable in self.dataset.variables[:-1]]

    @property
    def by_group(self) -> bool:
        """Whether whole groups are held out."""
        return self.dataset.groups is not None and len(self.dataset.groups.names) > 1

    @property
    def held_out(self) -> str:
        """What is held out: "groups", "clusters" or "rows"."""
        return "groups" if self.by_group else "clusters" if self.dataset.clusters else "rows"

    @property
    def size_of_y(self) -> float:
        """The spread of y, on the scale of the scores."""
        y = self.dataset.variables[-1].values
        return float(np.std(np.log(y) if self.whole.model.logs_x else y))

    def parts(self) -> Indices:
        """Return the part in which each row is held out: its group, or a fold of whole clusters."""
        dataset = self.dataset
        if self.by_group:
            assert dataset.groups is not None
            return dataset.groups.codes
        units = np.arange(dataset.n) if dataset.clusters is None else dataset.clusters.codes
        # Dealt in a fixed random order, since a table's own order may be periodic.
        return (np.random.default_rng(0).permutation(units.max() + 1) % FOLDS)[units]

    def solve(self, subset: Sequence[int], threads: Threads, workers: int | None) -> Solution:
        """Return what `gls.fit` would find for a subset."""
        whole, dataset = self.whole, _with_predictors(self.dataset, subset)
        model, estimator = read_model(whole.model.name, dataset), estimator_for(whole)
        options = whole.method, whole.form, whole.family, self._restrictions(model)
        problem = pose(
            dataset, model, *options, estimator.uses_error_bars, threads, whole.group_effects
        )
        minima = estimator.solve(problem.table, Effort(threads, 1.0, self.max_iter))
        return Solution(problem, minima, workers)

    def errors(self, subset: Sequence[int], threads: Threads) -> Floats | None:
        """Return each part's RMS miss by a fit without it; None unless every fit converges."""
        try:
            solution = self.solve(subset, threads, 1)
        except InputError:  # the restrictions, or the method, need a predictor that it lacks
            return None
        if not solution.best.converged[0]:
            return None
        problem, parts = solution.problem, self.parts()
        if self.by_group:
            thetas = refit_without_groups(problem, solution.best, threads, None, False)
        else:
            thetas = _refit_without_folds(solution, parts, threads)
        return None if np.isnan(thetas).any() else _rms_misses(solution, parts, thetas)

    def _restrictions(self, model: Model) -> Restrictions:
        """Return the user's restrictions on a law in which the other candidates have slope 0."""
        stated = self.whole.restrictions

        def own(by_name: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in by_name.items() if name in model.parameters}

        constraints = [
            Constraint(own(constraint.coefficients), constraint.equals)
            for constraint in stated.constraints
            if own(constraint.coefficients) or constraint.equals
        ]
        return read_restrictions(
            model, own(stated.fixed), own(stated.bounds), constraints, own(self.start)
        )


def read_candidates(
    x: Any, y: Any, threads: Threads, *, max_iter: int = MAX_ITERATIONS, **options: Any
) -> Candidates:
    """Return what the arguments of `gls.fit` describe, or refuse them as it would."""
    if (model := options.get("model", "linear")) not in list(BUILT_IN):
        raise InputError(
            f"select needs a model with a term for each predictor: {', '.join(BUILT_IN)}; not "
            f"{model!r}. To choose among other laws, see Comparison.leave_one_out."
        )
    if not (isinstance(max_iter, int | np.integer) and max_iter >= 1):
        raise InputError(f"max_iter must be a positive integer, not {max_iter!r}.")
    whole = read_problem(x, y, threads, **options)
    of_rows = {name: own for name, own in options.items() if name in _OF_ROWS}
    dataset = read_dataset(x, y, positive=whole.model.logs_x, threads=threads, **of_rows)
    dataset = with_errors_on_limits(dataset)
    return Candidates(dataset, whole, dict(options.get("start") or {}), max_iter)


def _with_predictors(dataset: Dataset, subset: Sequence[int]) -> Dataset:
    chosen = [*map(int, subset), len(dataset.variables) - 1]
    return dataset._replace(
        variables=[dataset.variables[j] for j in chosen],
        errors=[dataset.errors[j] for j in chosen],
        definitions=[dataset.definitions[j] for j in chosen],
        correlations=[
            own._replace(first=chosen.index(own.first), second=chosen.index(own.second))
            for own in dataset.correlations
            if own.first in chosen and own.second in chosen
        ],
    )


def _refit_without_folds(solution: Solution, folds: Indices, threads: Threads) -> Floats:
    """Return the theta without each fold; NaN where that refit failed."""
    problem, count = solution.problem, int(folds.max()) + 1
    weights = np.tile(problem.table.weights(), (count, 1))
    weights[folds, np.arange(len(folds)) if problem.slots is None else problem.slots] = 0
    refits = solution.estimator.refit(problem.table, solution.minima, weights, Effort(threads))
    return np.where(refits.converged[:, None], refits.theta, np.nan)


@np.errstate(all="ignore")  # a part whose weights are all zero
def _rms_misses(solution: Solution, parts: Indices, thetas: Floats) -> Floats:
    """Return `LeaveOneOut.rmse`, for parts of any kind."""
    rows, law = solution.measurements(), solution.law
    x, predicted = np.array(list(rows.x.values())), np.empty(len(parts))
    members = np.split(np.argsort(parts, kind="stable"), np.bincount(parts).cumsum()[:-1])
    for own, theta in zip(members, thetas, strict=True):
        predicted[own] = law.predict(x[:, own], theta)
    weights = rows.weights * (rows.limits == 0)
    squares = weights * misses(law, rows.y, predicted) ** 2
    return np.sqrt(np.bincount(parts, squares) / np.bincount(parts, weights))
