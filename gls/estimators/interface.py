"""What every method answers. Nothing outside this package asks which method it is.

Everything is for a batch: `best` holds one point for each problem of the table, in order, unless
a docstring says "one problem". Theta and its covariance are in the table's normalised units.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from gls.arrays import Floats, Mask
from gls.estimators.degeneracy import explain_degeneracy
from gls.families import Family
from gls.inputs.dataset import Dataset
from gls.problem.problem import Problem
from gls.problem.table import Table
from gls.solver.points import Effort, Points
from gls.threads import Threads

NO_MINIMUM = (
    "No minimum was verified: the best slope may be infinite, the data may not determine every "
    "parameter, or the iteration limit was reached."
)


class Covariance(NamedTuple):
    """A covariance, and the degrees of freedom of the Student quantiles that go with it."""

    matrix: Floats
    dof: Floats


class Residuals(NamedTuple):
    """Per-slot quantities on the fitted scale, in the user's units."""

    residual: Floats
    variance: Floats  # what the error bars explain
    weight: Floats  # the user's; 0 for padding
    rejected: Mask  # true where the method gave the row no weight


class Reported(NamedTuple):
    """What a method reports beside the law, in the user's units."""

    objective: Floats  # by problem
    sigma_obs: Floats  # by problem and group; one column where the groups share it
    intrinsic_scatter: Floats | None = None  # by problem and group


class GroupInfluence(NamedTuple):
    """What each group of one problem does to the fit, to first order."""

    leverage: Floats  # they add up to 1
    shifts: Floats  # (parameters, groups): the change of theta without the group


class Estimator(ABC):
    """A method with its options. It holds no data, so one serves every thread and process."""

    name: ClassVar[str]
    uses_error_bars: ClassVar[bool] = True  # they enter the estimate
    needs_error_bars: ClassVar[bool] = True  # there is no estimate without them
    uses_family: ClassVar[bool] = False
    rejects_rows: ClassVar[bool] = False
    ignores_wild_rows: ClassVar[bool] = True  # they do not widen its prediction intervals
    second_opinion: str | None = None  # the method that its summary checks it against

    def __init__(self, form: str, family: Family) -> None:
        self.form, self.family = form, family

    def check(self, dataset: Dataset) -> None:  # noqa: B027
        """Raise InputError for data that the method cannot use."""

    @abstractmethod
    def solve(self, table: Table, effort: Effort) -> Points:
        """Return the solutions found, at least one for each problem; `lowest` picks by rank."""

    @abstractmethod
    def refit(self, table: Table, found: Points, weights: Floats, effort: Effort) -> Points:
        """Return one problem's best point under each row of `weights`, by replicate and slot.

        `found` is what `solve` gave for the table's own weights, which these replace.
        """

    @abstractmethod
    def refit_without(self, table: Table, best: Points, group: int, effort: Effort) -> Points:
        """Return one problem's best point without a group."""

    def default_resampling(self, problem: Problem) -> str:
        """Return what a bootstrap draws unless told: "rows", "clusters" or "groups"."""
        return "clusters" if problem.clusters else "rows"

    def explain_failure(self, problem: Problem, best: Points, k: int) -> str:
        """Return why problem k, whose theta is not NaN, did not converge."""
        if not self.uses_error_bars:
            return NO_MINIMUM
        return explain_degeneracy(problem.table, k, best.theta[k]) or NO_MINIMUM

    @abstractmethod
    def covariance(self, problem: Problem, best: Points, threads: Threads) -> Covariance:
        """Return the covariance that `stderr` reports, allowing for the problem's clusters."""

    @abstractmethod
    def covariance_by_group(self, problem: Problem, best: Points, threads: Threads) -> Covariance:
        """Return the covariance with whole groups as the independent units."""

    @abstractmethod
    def influence(self, problem: Problem, best: Points, threads: Threads) -> GroupInfluence:
        """Return the influence of one problem's groups."""

    @abstractmethod
    def residuals(self, problem: Problem, best: Points, threads: Threads) -> Residuals:
        """Return one problem's residuals."""

    @abstractmethod
    def report(self, problem: Problem, best: Points) -> Reported:
        """Return what needs no further pass over the rows."""

    @abstractmethod
    def spreads(
        self, problem: Problem, best: Points, residuals: Residuals
    ) -> tuple[Floats, Floats]:
        """Return each slot's sigma_mod and sigma_obs for one problem, on the fitted scale."""

    def intrinsic_scatter_errors(
        self, problem: Problem, best: Points, threads: Threads
    ) -> Floats | None:
        """Return the standard error of each group's intrinsic scatter, for one problem."""
        return None

    @abstractmethod
    def excess_form(self, problem: Problem) -> str:
        """Return how the scatter beyond the error bars varies among the rows, for predictions.

        It is "constant", "relative" to the mean, or "scaled" with sigma_mod.
        """
