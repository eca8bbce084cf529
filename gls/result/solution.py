"""A solved problem that still has its data. Each finding is computed once, on first use."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Floats, reciprocal
from gls.estimators.choice import estimator_for
from gls.estimators.interface import Covariance, GroupEffects, Precision, Residuals, Weakness
from gls.inference import observations
from gls.inference.covariance import user_covariance
from gls.inference.diagnostics import Cloud, Influence, measure_cloud
from gls.inference.law import Law, user_values
from gls.inference.observations import measured_errors, measured_values
from gls.inference.scatter import Excess, Scatter, measure_excess, measure_scatter
from gls.options import GROUP_EFFECTS
from gls.problem.clustering import group_clustering, stated_clustering
from gls.problem.problem import Problem
from gls.result.record import Estimate, Groups, Measurements, Profile, Rms, SecondOpinion
from gls.result.rms import measure_rms
from gls.solver.points import Effort, Points, lowest
from gls.threads import Threads


class Solution:
    """One problem, the points that its estimator reached, and the best of them."""

    def __init__(self, problem: Problem, minima: Points, workers: int | None) -> None:
        self.problem, self.minima, self.workers = problem, minima, workers
        self.estimator, self.best = estimator_for(problem), lowest(minima, 1)
        self.law = Law.of(problem.model, problem.table, self.best.theta[0], workers)
        self._reported = self.estimator.report(problem, self.best)

    @property
    def rejects_rows(self) -> bool:
        """Whether the method marks rows as outliers."""
        return self.estimator.rejects_rows

    def by_row(self, by_slot: NDArray[Any]) -> NDArray[Any]:
        """Return values in the order of the user's rows."""
        return self.problem.by_row(by_slot)

    def estimate(self) -> Estimate:
        """Return what needs no further pass over the data."""
        problem, n = self.problem, self.problem.table.most_rows
        return Estimate(
            self.law,
            problem.method,
            problem.form,
            problem.family,
            problem.restrictions,
            float(self._reported.objective[0]),
            bool(self.best.converged[0]),
            n,
            0 if problem.used is None else len(problem.used) - n,
        )

    def find_now(self) -> None:
        """Compute every finding that calls the law, but for the costly second opinion."""
        for name in ("covariance", "effects", "between_groups", "residuals", "profile", "rms"):
            getattr(self, name)

    @cached_property
    def rms(self) -> Rms:
        """Return the RMS residual about the law."""
        return measure_rms(self.law, self.problem)

    @cached_property
    def residuals(self) -> Residuals:
        """Return the residuals, by slot."""
        with Threads(self.workers) as threads:
            return self.estimator.residuals(self.problem, self.best, threads)

    @cached_property
    def groups(self) -> Groups:
        """Return the groups' sizes and scales."""
        problem, sizes = self.problem, self.problem.table.sizes
        scatter = self._intrinsic_scatter
        return Groups(
            None if problem.group_names is None else problem.group_names.tolist(),
            sizes.tolist(),
            np.broadcast_to(self._reported.sigma_obs[0], len(sizes)).tolist(),
            None if scatter is None else scatter[0, 0].tolist(),
        )

    @cached_property
    def _intrinsic_scatter(self) -> Floats | None:
        with Threads(self.workers) as threads:
            return self.estimator.intrinsic_scatter(self.problem, self.best, threads)

    @cached_property
    def _precision(self) -> Precision:
        with Threads(self.workers) as threads:
            return self.estimator.precision(self.problem, self.best, threads)

    @property
    def covariance(self) -> Covariance:
        """The covariance of the law's theta."""
        return self._precision.covariance

    @property
    def dof_parts(self) -> Floats | None:
        """What sets the degrees of freedom in each direction, if they differ."""
        return self._precision.dof_parts

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The parameters that the data do not set."""
        return tuple(self.problem.model.parameters[j] for j in self._precision.undetermined)

    @property
    def weakness(self) -> Weakness | None:
        """How far errors on x make up its spread, if the intervals allow for that."""
        return self._precision.weakness

    @property
    def is_floored(self) -> bool | None:
        """For rows quieter than their error bars: whether those still set the covariance."""
        return self._precision.is_floored

    @property
    def rival(self) -> Floats | None:
        """The theta of another solution that suits the rows about as well."""
        return self.estimator.rival(self.best)

    @cached_property
    def effects(self) -> GroupEffects | None:
        """Return how the groups differ from the law, if they may."""
        if self.problem.group_effects == "none":
            return None
        with Threads(self.workers) as threads:
            return self.estimator.effects(self.problem, self.best, self.covariance.matrix, threads)

    @cached_property
    def between_groups(self) -> Covariance | None:
        """Return the same with whole groups as the independent units, if there are two or more."""
        if len(self.problem.table.sizes) < 2:
            return None
        with Threads(self.workers) as threads:
            matrix, dof = self.estimator.covariance_by_group(self.problem, self.best, threads)
        return None if np.isnan(dof[0]) else Covariance(matrix[0], dof[0])

    @cached_property
    def excess(self) -> Excess:
        """Return the scatter beside the error bars."""
        return measure_excess(self.problem, self.residuals, self._spread_at_limits())

    @cached_property
    def scatter(self) -> Scatter:
        """Return the variance of a new row."""
        return measure_scatter(
            self.problem, self.estimator, self.residuals, self._spread_at_limits()
        )

    def _spread_at_limits(self) -> Floats | None:
        return self.spreads()[0] if self.problem.table.has_limits else None

    @cached_property
    def cloud(self) -> Cloud:
        """Where the predictors lie."""
        return measure_cloud(self.problem)

    @cached_property
    def profile(self) -> Profile:
        """Return what the summary says about the data."""
        problem, outliers = self.problem, None
        if self.rejects_rows:
            outliers = problem.table.group_sums(self.residuals.rejected).tolist()
        scatter, limits = self._intrinsic_scatter, [0, 0]
        if problem.table.has_limits:
            sides = problem.by_row(problem.table.sides())
            limits = [int(np.count_nonzero(sides == side)) for side in (1, -1)]
        return Profile(
            [observations.median_relative_error(problem, j) for j in range(len(problem.relative))],
            len(stated_clustering(problem).segments) if problem.clusters else None,
            problem.table.weighted,
            outliers,
            None if scatter is None else scatter[1, 0].tolist(),
            *limits,
        )

    @cached_property
    def second_opinion(self) -> SecondOpinion | None:
        """Return the robust fit, for a "gls" fit, when it converges."""
        if self.estimator.second_opinion is None or self.problem.model.has_changed:
            return None
        effects = "none" if self.problem.group_names is None else GROUP_EFFECTS[0]
        problem = self.problem._replace(method=self.estimator.second_opinion, group_effects=effects)
        with Threads(self.workers) as threads:
            found = estimator_for(problem).solve(problem.table, Effort(threads))
        robust = Solution(problem, found, self.workers)
        if not robust.best.converged[0]:
            return None
        natural, restrictions = robust.law.natural(), problem.restrictions
        values = user_values(problem.model, restrictions, natural)
        matrix = user_covariance(
            problem.model,
            restrictions.fixed,
            robust.law.natural_map()[0],
            values,
            robust.covariance.matrix,
        )
        _, variance, weight, rejected, *_ = robust.residuals
        explained = 0.0
        if variance.all():
            explained = np.average(variance / robust.spreads()[0] ** 2, weights=weight * ~rejected)
        stderr = np.sqrt(np.abs(np.diag(matrix)))
        return SecondOpinion(
            values.tolist(),
            stderr.tolist(),
            [float(natural[0]), *values[1:].tolist()],
            int(rejected.sum()),
            1 - float(explained),
        )

    def spreads(self) -> tuple[Floats, Floats]:
        """Return each slot's sigma_mod and sigma_obs, on the fitted scale."""
        return self.estimator.spreads(self.problem, self.best, self.residuals)

    def influence(self) -> Influence:
        """Return each group's leverage, and how the parameters would move without it."""
        problem, names = self.problem, self.problem.model.parameters
        assert problem.group_names is not None
        with Threads(self.workers) as threads:
            leverage, shifts = self.estimator.influence(problem, self.best, threads)
        matrix = self.law.natural_map()[0]
        errors = np.sqrt(np.abs(np.diag(matrix @ self.covariance.matrix @ matrix.T)))
        errors[[name in problem.restrictions.fixed for name in names]] = 0
        shifts = matrix @ shifts * reciprocal(errors)[:, None]
        return Influence(
            problem.group_names.tolist(), leverage, dict(zip(names, shifts, strict=True))
        )

    def measurements(self) -> Measurements:
        """Return the rows that were fitted."""
        problem, names = self.problem, self.problem.model.predictors
        values = [problem.by_row(measured_values(problem, j)) for j in range(len(names) + 1)]
        errors = [problem.by_row(measured_errors(problem, j, False)) for j in range(len(names) + 1)]
        grouped = problem.group_names is not None
        return Measurements(
            dict(zip(names, values, strict=False)),
            dict(zip(names, errors, strict=False)),
            values[-1],
            errors[-1],
            problem.by_row(problem.table.weights()),
            problem.by_row(group_clustering(problem.table).of_slot) if grouped else None,
            problem.by_row(problem.table.sides()),
        )
