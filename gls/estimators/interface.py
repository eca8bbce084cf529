"""What every method answers. Nothing outside this package asks which method it is.

Everything is for a batch: `best` holds one point for each problem of the table, in order, unless
a docstring says "one problem". Theta and its covariance are in the table's normalised units.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from gls.arrays import Floats, Mask
from gls.estimators.degeneracy import explain_degeneracy
from gls.families import Family
from gls.inputs.dataset import Dataset
from gls.problem.problem import Problem
from gls.problem.table import Table
from gls.solver.points import Effort, Points
from gls.threads import Threads

BATCH_SLOTS = 1 << 17  # the weights of one batch stay in cache, so memory does not grow with n
MOST_BATCH, PYTHON_BATCH = 1024, 4  # replicates: more would only slow a progress bar, and Ctrl-C
NO_MINIMUM = (
    "No minimum was verified: the best slope may be infinite, the data may not determine every "
    "parameter, or the iteration limit was reached."
)


class Covariance(NamedTuple):
    """A covariance, and the degrees of freedom of the Student quantiles that go with it."""

    matrix: Floats
    dof: Floats


class Weakness(NamedTuple):
    """How far errors on x make up its spread. T is the information, and N their share beside it."""

    signal: Floats  # T^-1
    noise: Floats  # T^-1 N T^-1
    bias: Floats  # T^-1 times what they put into the score
    rows: float


class Precision(NamedTuple):
    """All that is known of the uncertainty of one problem's theta."""

    covariance: Covariance
    # If given, c . theta has (c' covariance c)^2 / sum (c' part c)^2 degrees of freedom, or fewer.
    dof_parts: Floats | None = None
    undetermined: tuple[int, ...] = ()  # the parameters that the data do not set
    weakness: Weakness | None = None
    # Whether the stated errors set the covariance, or were refuted; None if the rows reach them.
    is_floored: bool | None = None


@dataclass(frozen=True)
class GroupEffects:
    """How the g groups differ from the law, which has m predictors and p parameters."""

    kind: str  # "slopes", where offsets and slopes vary, or "offsets"
    offsets: Floats  # (g,), on the fitted scale, in the user's units
    offset_errors: Floats  # (g,)
    offset_spread: float
    slope_spread: Floats  # (m,), in the user's units of each slope
    thetas: Floats  # (g, p): each group's own line. For a function, `offsets` is added to it
    covariances: Floats  # (g, p, p), of `thetas`. For a function, `offset_errors` is added
    new_group: Floats  # (p, p): of a new group's theta about the law. Unused for a function
    offset_covariances: Floats | None = None  # (g, p): of a function's theta with each offset


class Residuals(NamedTuple):
    """Per-slot quantities on the fitted scale, in the user's units."""

    residual: Floats
    variance: Floats  # what the error bars explain
    weight: Floats  # the user's; 0 for padding
    rejected: Mask  # true where the method gave the row no weight
    # With group effects the residual is from the group's own line, which lies this far above the
    # law, and has taken so many degrees of freedom from each group.
    lift: Floats | None = None
    fitted: Floats | float = 0.0


class Reported(NamedTuple):
    """What a method reports beside the law, in the user's units."""

    objective: Floats  # by problem
    sigma_obs: Floats  # by problem and group; one column where the groups share it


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
    corrects_measured_x: ClassVar[bool] = False  # a prediction there is for the likeliest true x
    has_group_effects: ClassVar[bool] = False
    takes_limits: ClassVar[bool] = False  # on y
    ignores_wild_rows: ClassVar[bool] = True  # they do not widen its prediction intervals
    second_opinion: str | None = None  # the method that its summary checks it against

    def __init__(self, form: str, family: Family, group_effects: str = "none") -> None:
        self.form, self.family, self.group_effects = form, family, group_effects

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

    def refit_groups(self, table: Table, found: Points, copies: Floats, effort: Effort) -> Points:
        """Return the same with each group drawn so many times, by replicate and group."""
        weights = table.weights() * copies.repeat(np.diff(table.starts), 1)
        return self.refit(table, found, weights, effort)

    @abstractmethod
    def refit_without(self, table: Table, best: Points, groups: range, effort: Effort) -> Floats:
        """Return one problem's theta without each of some groups; NaN where none is verified."""

    def batch_size(self, table: Table, by_group: bool) -> int:
        """Return how many replicates are refitted together, if whole groups are drawn or rows."""
        if table.formula.in_python:
            return PYTHON_BATCH
        return min(max(table.batch_rows(BATCH_SLOTS) // int(table.starts[-1]), 1), MOST_BATCH)

    def default_resampling(self, problem: Problem) -> str:
        """Return what a bootstrap draws unless told: "rows", "clusters" or "groups"."""
        if self.independent_groups(problem):
            return "groups"
        return "clusters" if problem.clusters else "rows"

    def independent_groups(self, problem: Problem) -> int | None:
        """Return the number of groups, if the method takes them as its independent units."""
        return None

    def explain_failure(self, problem: Problem, best: Points, k: int) -> str:
        """Return why problem k, whose theta is not NaN, did not converge."""
        if not self.uses_error_bars:
            return NO_MINIMUM
        return explain_degeneracy(problem.table, k, best.theta[k]) or NO_MINIMUM

    @abstractmethod
    def covariance(self, problem: Problem, best: Points, threads: Threads) -> Covariance:
        """Return the covariance that `stderr` reports, allowing for the problem's clusters."""

    def precision(self, problem: Problem, best: Points, threads: Threads) -> Precision:
        """Return one problem's covariance, with all that its intervals need."""
        matrix, dof = self.covariance(problem, best, threads)
        return Precision(Covariance(matrix[0], dof[0]))

    def effects(
        self, problem: Problem, best: Points, covariance: Floats, threads: Threads
    ) -> GroupEffects | None:
        """Return how one problem's groups differ from its law, whose theta has that covariance."""
        return None

    def rival(self, best: Points) -> Floats | None:
        """Return the theta of another solution of one problem, if that is about as good."""
        return None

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

    def intrinsic_scatter(self, problem: Problem, best: Points, threads: Threads) -> Floats | None:
        """Return the scatter beyond the error bars, then its error, by problem and group."""
        return None

    @abstractmethod
    def excess_form(self, problem: Problem) -> str:
        """Return how the scatter beyond the error bars varies among the rows, for predictions.

        It is "constant", "relative" to the mean, or "scaled" with sigma_mod.
        """
