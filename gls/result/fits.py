"""The result of `gls.fit_many`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Floats, Indices, Mask, read_only
from gls.estimators.choice import estimator_for
from gls.estimators.degeneracy import explain_prefactor
from gls.estimators.interface import Reported
from gls.exceptions import InputError, unknown_name
from gls.inference.covariance import user_covariance
from gls.inference.law import user_values
from gls.models.model import Model
from gls.problem.identifiability import explain_undetermined
from gls.problem.problem import Problem
from gls.result.fit import Fit
from gls.result.presentable import Presentable
from gls.result.solution import Solution
from gls.solver.points import Points
from gls.threads import SERIAL


@dataclass(frozen=True, eq=False, repr=False)
class Fits(Presentable):
    """Independent fits, one for each label; ``fits[label]`` is that label's whole `Fit`.

    Every array follows `labels`. A subset that could not be fitted has NaN, and is in `failures`.
    """

    _problem: Problem
    _best: Points
    _workers: int | None = None

    @property
    def method(self) -> str:
        """The estimator's name."""
        return self._problem.method

    @property
    def model(self) -> Model:
        """The law's form, with the names of its parameters and variables."""
        return self._problem.model

    @property
    def labels(self) -> NDArray[Any]:
        """The labels of `by`, sorted."""
        assert self._problem.subsets is not None
        return self._problem.subsets.names.copy()

    @property
    def params(self) -> dict[str, Floats]:
        """The estimates, by name."""
        return self._by_name(self._values)

    @property
    def stderr(self) -> dict[str, Floats]:
        """The standard errors, by name."""
        return self._by_name(np.sqrt(np.abs(np.diagonal(self.cov, axis1=1, axis2=2))))

    @cached_property
    def cov(self) -> Floats:
        """Return the covariances, as (labels, parameters, parameters)."""
        problem = self._problem
        found = estimator_for(problem).covariance(problem, self._best, SERIAL)
        fixed = problem.restrictions.fixed
        matrix = problem.table.formula.natural_matrix(problem.table.normalisation)
        return read_only(user_covariance(problem.model, fixed, matrix, self._values, found.matrix))

    @property
    def converged(self) -> Mask:
        """Whether each minimum was verified."""
        return self._best.converged & ~self.model.is_out_of_range(self._natural)

    @property
    def objective(self) -> Floats:
        """The minimised sums."""
        return self._if_fitted(self._reported.objective)

    @property
    def n(self) -> Indices:
        """The rows of each subset."""
        return self._problem.table.rows()

    @property
    def sigma_obs(self) -> Floats:
        """The fitted scales. With `groups`, read them from ``fits[label]``."""
        return self._single(self._reported.sigma_obs, "sigma_obs")

    @cached_property
    def intrinsic_scatter(self) -> Floats | None:
        """Return, for "gls-robust", the scatter beyond the error bars."""
        scatter = estimator_for(self._problem).intrinsic_scatter(self._problem, self._best, SERIAL)
        return None if scatter is None else self._single(scatter[0], "intrinsic_scatter")

    @property
    def failures(self) -> dict[Any, str]:
        """The reason, by label, for each subset that has no verified minimum."""
        failed = np.flatnonzero(~self.converged).tolist()
        return {
            label: self._reason(k)
            for k, label in zip(failed, self.labels[failed].tolist(), strict=True)
        }

    def __len__(self) -> int:
        return len(self._best.owners)

    def __iter__(self) -> Any:
        return iter(self._positions)

    def __contains__(self, label: Any) -> bool:
        return label in self._positions

    def __getitem__(self, label: Any) -> Fit:
        if label not in self._positions:
            raise unknown_name("label", label, self._positions)
        k = self._positions[label]
        if np.isnan(self._best.theta[k, 0]) or self.model.is_out_of_range(self._natural[k]):
            raise InputError(f"{label!r} could not be fitted. {self._reason(k)}")
        problem = self._problem.member(k)
        point = self._best.member(k, problem.table.most_segments)
        solution = Solution(problem, point, self._workers)
        return Fit(solution.estimate(), solution)

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {label: k for k, label in enumerate(self.labels.tolist())}

    @cached_property
    def _reported(self) -> Reported:
        return estimator_for(self._problem).report(self._problem, self._best)

    @cached_property
    def _natural(self) -> Floats:
        table = self._problem.table
        return table.formula.to_natural(table.normalisation, self._best.theta)

    @cached_property
    def _values(self) -> Floats:
        problem = self._problem
        return read_only(user_values(problem.model, problem.restrictions, self._natural))

    def _reason(self, k: int) -> str:
        if np.isnan(self._best.theta[k, 0]):
            return explain_undetermined(self._problem.table, self._problem.model, k)
        if self._best.converged[k]:
            return explain_prefactor(self._problem, k, self._best.theta[k], self._natural[k])
        return estimator_for(self._problem).explain_failure(self._problem, self._best, k)

    def _by_name(self, values: Floats) -> dict[str, Floats]:
        return dict(zip(self._problem.model.parameters, values.T, strict=True))

    def _if_fitted(self, values: Floats) -> Floats:
        return np.where(np.isnan(self._best.theta[:, 0]), np.nan, values)

    def _single(self, by_group: Floats, what: str) -> Floats:
        if by_group.shape[1] > 1:
            raise InputError(f"With groups each subset has several scales; use fits[label].{what}.")
        return self._if_fitted(by_group[:, 0])
