"""What every form of law answers: its mean, its derivatives, its start and its parameters.

The kernels work in `theta`, which is near 1 whatever the units. *Natural* parameters are the
users', but with the log of a prefactor; they are an affine function of theta.
"""

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from gls.arrays import Floats, Indices, Mask


class Link(IntEnum):
    """How the kernels find the mean, from eta = theta . (1, x)."""

    IDENTITY = 0
    EXPONENTIAL = 1
    SUPPLIED = 2  # by a `SuppliedFormula`


class Normalisation(NamedTuple):
    """How variables and parameters were brought near 1. Leading axes broadcast with theta's."""

    centres: Floats  # of the predictors, then y, on the fitted scale
    scales: Floats
    parameter_sizes: Floats | None  # natural parameters over theta, for a supplied formula


class Formula(ABC):
    """A form of law. `points` are (predictors, points) in the user's units."""

    link: ClassVar[Link]
    first_parameter: ClassVar[str]  # the name of the one that no predictor has
    default_form: str  # of sigma_obs
    logs_x: ClassVar[bool] = False  # it takes logs of x, and of its prefactor
    logs_y: bool = False  # it is fitted to the log of y
    is_linear: ClassVar[bool] = False  # in theta, on the fitted scale
    in_python: ClassVar[bool] = False  # so it is slow, and not shared among threads
    largest_size: ClassVar[float] = np.inf  # the largest theta that is a scale for steps in it

    @abstractmethod
    def to_natural(self, normalisation: Normalisation, theta: Floats) -> Floats:
        """Return the natural parameters."""

    @abstractmethod
    def natural_matrix(self, normalisation: Normalisation) -> Floats:
        """Return d natural / d theta."""

    @abstractmethod
    def mean(
        self, normalisation: Normalisation, theta: Floats, points: Floats, workers: int | None
    ) -> Floats:
        """Return the law's value in the user's units; one row for each theta, if several."""

    @abstractmethod
    def variance(
        self, normalisation: Normalisation, theta: Floats, points: Floats, covariance: Floats
    ) -> Floats:
        """Return the variance that theta's gives the value; its log, if x or y is in logs."""

    @abstractmethod
    def slope(
        self, normalisation: Normalisation, theta: Floats, points: Floats, j: int, errors: Floats
    ) -> Floats:
        """Return the derivative of the value along predictor j, which has those errors."""


class Slots(NamedTuple):
    """One problem's slots, as a supplied formula sees them."""

    x: Floats  # (predictors, slots), in the user's units
    y: Floats  # over `y_scale`
    y_scale: float
    weights: Floats
    y_error_is_relative: bool
    # (first, second, covariance): variable 0 is y, whose variance is first, and j is predictor j.
    terms: list[tuple[int, int, Floats]]
    sample_size: int  # rows that are enough to tell one basin from another
    free: Mask  # the parameters that no equality fixes on its own
    parameter_sizes: Floats
    bounds: Floats | None  # on theta: lower, then upper
    equalities: Floats | None  # on theta: coefficients, then the value
    groups: Indices | None = None  # of each slot, for a start that allows for their offsets


class Supplier(Protocol):
    """A supplied formula's rows for the kernels, over the slots of one problem."""

    def moments(self, theta: Floats) -> Floats:
        """Return two rows: the mean over `y_scale`, and the variance that the errors on x add."""

    def values(self, theta: Floats) -> Floats:
        """Return those two rows, then the gradient of each. The next call may overwrite them."""

    def values_and_noise(self, theta: Floats) -> Floats:
        """Return `values`, then what each independent error on x does to the mean's gradient.

        The outer products of those sets of rows add up to the covariance of that gradient.
        """

    def curvature(self, d_mean: Floats, d_variance: Floats) -> Floats:
        """Return the sum of their Hessians at the last theta, each times a factor by slot."""


class Guess(NamedTuple):
    """Where a supplied formula starts, in natural parameters."""

    values: Floats
    sizes: Floats  # powers of two that make them near 1


class SuppliedFormula(Formula):
    """A law that the kernels do not know, so that Python supplies its rows and its starts."""

    link = Link.SUPPLIED
    in_python = True
    largest_size = 100.0  # more is a position far from zero: see `Guess.sizes`

    def to_natural(self, normalisation: Normalisation, theta: Floats) -> Floats:
        """Return theta times the parameters' sizes."""
        assert normalisation.parameter_sizes is not None
        return theta * normalisation.parameter_sizes

    def natural_matrix(self, normalisation: Normalisation) -> Floats:
        """Return the sizes, on a diagonal."""
        sizes = normalisation.parameter_sizes
        assert sizes is not None
        return sizes[..., None] * np.eye(sizes.shape[-1])

    @property
    @abstractmethod
    def defaults(self) -> tuple[float, ...]:
        """The parameters' values before any fit."""

    @abstractmethod
    def rows_needed(self, x: Floats, values: Floats) -> int:
        """Return the size of a sample of the rows that would set every parameter."""

    @abstractmethod
    def guess(self, slots: Slots, values: Floats, given: Mask | None, weighted: bool) -> Guess:
        """Return a rough fit from `values`, of which the user has `given` some."""

    @abstractmethod
    def resistant_starts(self, slots: Slots, theta: Floats) -> list[Floats]:
        """Return fits from theta that resist outliers."""

    @abstractmethod
    def supplier(self, slots: Slots, errors_follow_mean: bool, freezes_mean: bool) -> Supplier:
        """Return the source of a problem's rows.

        A relative error on y is of the mean if `errors_follow_mean`. With `freezes_mean`, the
        variance's gradient holds the mean fixed.
        """

    @abstractmethod
    def is_determined(self, slots: Slots, theta: Floats) -> bool:
        """Tell whether, at theta, no change of the parameters leaves the law's values the same."""
