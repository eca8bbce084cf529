"""The plain values that a fit consists of: all that its reports and predictions need."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from gls.arrays import Floats
from gls.estimators.interface import Covariance, GroupEffects, Weakness
from gls.families import Family
from gls.inference.diagnostics import Cloud
from gls.inference.law import Law
from gls.inference.scatter import Excess, Scatter
from gls.presentation.notation import PLAIN, Notation
from gls.problem.restrictions import Restrictions


class Rounding(NamedTuple):
    """What `Fit.rounded` did."""

    decimals: int
    shift: float  # the most that a slope moved, in its standard errors


@dataclass(frozen=True)
class Estimate:
    """What is known as soon as the search ends."""

    law: Law
    method: str
    form: str  # of sigma_obs
    family: Family
    restrictions: Restrictions
    objective: float
    converged: bool
    n: int
    dropped: int
    rounding: Rounding | None = None
    notation: Notation = PLAIN


@dataclass(frozen=True)
class Groups:
    """Each group's values; one entry, with no label, for a fit without groups."""

    labels: list[Any] | None
    rows: list[int]
    sigma_obs: list[float]
    intrinsic_scatter: list[float] | None


@dataclass(frozen=True)
class Profile:
    """What the summary says about the data."""

    relative_errors: list[float]  # the median for each predictor, then y; 0 if exact
    clusters: int | None
    weighted: bool
    outliers: list[int] | None  # by group, for the methods that reject rows
    intrinsic_scatter_stderr: list[float] | None
    upper_limits: int  # rows
    lower_limits: int


@dataclass(frozen=True)
class SecondOpinion:
    """The "gls-robust" fit to the data of a "gls" fit."""

    params: list[float]
    stderr: list[float]
    natural: list[float]  # the same, with the log of a prefactor
    outliers: int
    scatter_share: float  # the share of the retained rows' variance that is intrinsic scatter


class Rms(NamedTuple):
    """The root-mean-square residual about the law, over the measured rows; of ln y for a power law.

    Attributes
    ----------
    total : float
        Its square is the sum of the other two's.
    within, between : float
        That of the rows about their group's mean residual, and that of those means.
    """

    total: float
    within: float
    between: float


class Findings(Protocol):
    """What takes further passes over the data: computed on first use, or read from a file."""

    @property
    def groups(self) -> Groups:
        """The groups' sizes and scales."""

    @property
    def covariance(self) -> Covariance:
        """The covariance of the law's theta."""

    @property
    def dof_parts(self) -> Floats | None:
        """What sets the degrees of freedom in each direction; see `Precision`."""

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The parameters that the data do not set."""

    @property
    def weakness(self) -> Weakness | None:
        """How far errors on x make up its spread, if the intervals allow for that."""

    @property
    def is_floored(self) -> bool | None:
        """For rows quieter than their error bars: whether those still set the covariance."""

    @property
    def rival(self) -> Floats | None:
        """The theta of another solution that suits the rows about as well."""

    @property
    def effects(self) -> GroupEffects | None:
        """How the groups differ from the law, if they may."""

    @property
    def between_groups(self) -> Covariance | None:
        """The same with whole groups as the independent units, if there are two or more."""

    @property
    def excess(self) -> Excess:
        """The scatter beside the error bars."""

    @property
    def scatter(self) -> Scatter:
        """The variance of a new row."""

    @property
    def cloud(self) -> Cloud:
        """Where the predictors lie."""

    @property
    def profile(self) -> Profile:
        """What the summary says about the data."""

    @property
    def second_opinion(self) -> SecondOpinion | None:
        """The robust fit, for a "gls" fit, when it converges."""


@dataclass(frozen=True)
class Measurements:
    """The rows that were fitted, in the user's order and units, to within rounding.

    Attributes
    ----------
    x, x_err : dict
        By predictor, its values and their standard deviations.
    y, y_err, weights : ndarray
    groups : ndarray or None
        Each row's position among the sorted group labels.
    limits : ndarray
        1 where y is an upper limit, -1 where it is a lower one, and 0 where it is measured.
    """

    x: dict[str, Floats]
    x_err: dict[str, Floats]
    y: Floats
    y_err: Floats
    weights: Floats
    groups: Any
    limits: Floats
