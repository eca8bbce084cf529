"""A user's function as a law: its derivatives are differences, and its starts SciPy's fits."""

from dataclasses import replace

import numpy as np

from gls.arrays import Floats, Mask, reciprocal
from gls.models.differences import Differences
from gls.models.function import Function, Stencil
from gls.models.interface import Guess, Normalisation, Slots, SuppliedFormula, Supplier
from gls.models.rough_fit import RoughFit

NUDGE = 1e-6  # of a parameter: enough to show which rows it moves
ROWS_BY_PARAMETER = 20  # in a sample, of those that set each one
ERROR_STEP = 1e-3  # in standard errors: over it the law is straight, yet moves beyond rounding
QUICK_ROWS = 200  # a sample that usually shows the parameters to be determined
INSIDE = 1e-3  # relatively, from a bound: ten steps of the differences
# An effect counts if it is three times the differences' noise. That is measured in the noisiest
# tenth of the rows, and is at least the value's rounding and the step's truncation.
CLEAR_EFFECT, NOISY_ROWS, ROUNDING, TRUNCATION = 3.0, 0.9, 1e-15, 1e-8


class UserFunction(SuppliedFormula):
    """The law ``f(x, a, b, ...)``."""

    def __init__(self, function: Function, logs_y: bool = False) -> None:
        self.function, self.logs_y = function, logs_y
        self.default_form = "constant" if logs_y else "scaled"

    @property
    def fitted(self) -> Function:
        """The function on the scale of the fit."""
        function = self.function.unchanged()
        return replace(function, logs=True) if self.logs_y else function

    @property
    def defaults(self) -> tuple[float, ...]:
        """The signature's defaults, else ones."""
        return self.function.defaults

    def mean(
        self, normalisation: Normalisation, theta: Floats, points: Floats, workers: int | None
    ) -> Floats:
        """Call the function for each theta."""
        function, natural = self.function.unchanged(), self.to_natural(normalisation, theta)
        if natural.ndim == 1:
            return function(points, natural)
        values = [function(points, one) for one in natural]
        return np.reshape(values, (len(natural), points.shape[1]))

    def variance(
        self, normalisation: Normalisation, theta: Floats, points: Floats, covariance: Floats
    ) -> Floats:
        """Step along the covariance's own axes: no cancelling, and none in a fixed parameter."""
        if not np.isfinite(covariance).all():
            return np.full(points.shape[1], np.nan)
        errors = np.sqrt(np.abs(np.diag(covariance)))
        values, axes = np.linalg.eigh(covariance * np.outer(reciprocal(errors), reciprocal(errors)))
        steps = self.to_natural(normalisation, (axes * np.sqrt(np.maximum(values, 0))).T * errors)
        natural = self.to_natural(normalisation, theta)
        changes = self.function.changes(points, natural, ERROR_STEP * steps) / ERROR_STEP
        if self.logs_y:
            changes /= self.mean(normalisation, theta, points, 1)
        return np.square(changes).sum(axis=0)

    def slope(
        self, normalisation: Normalisation, theta: Floats, points: Floats, j: int, errors: Floats
    ) -> Floats:
        """Return a central difference, whose step the errors set."""
        stencil = Stencil(points, j, errors, 0.0)
        above, below = stencil.sides(self.function, self.to_natural(normalisation, theta))
        return (above - below) * stencil.inverse

    @np.errstate(all="ignore")
    def rows_needed(self, x: Floats, values: Floats) -> int:
        """Allow for a parameter that few rows set, as for a narrow spectral line."""
        function, share = self.fitted, 1.0
        mean = function(x, values)
        for nudge in np.diag(NUDGE * _sizes(values)):
            squares = np.square(function(x, values + nudge) - mean)
            share = np.fmin(share, squares.mean() ** 2 / np.square(squares).mean())
        return int(ROWS_BY_PARAMETER / max(share, 1 / x.shape[1]))

    def guess(self, slots: Slots, values: Floats, given: Mask | None, weighted: bool) -> Guess:
        """Return a least-squares fit, unless the user's start suits most rows better."""
        rough, sizes = RoughFit(self.fitted, slots), _sizes(values)
        unknown = slots.free if given is None else slots.free & ~given
        found = rough.search(values, unknown, rough.weighted if weighted else rough.plain)
        if given is not None and rough.typical_miss(values) < rough.typical_miss(found):
            found = values  # outliers have dragged the fit away from a good start
        if not np.isfinite(rough.function(rough.x, found)).all():
            return Guess(found * np.nan, np.ones(len(found)))
        reach = self.fitted.reach(rough.x, found, sizes)
        # Its own size, unless it is a position far from zero, or zero itself. Powers of two, so
        # that fixed values and bounds survive the scaling exactly.
        sizes = np.clip(np.abs(found), np.minimum(reach, sizes), self.largest_size * reach)
        return Guess(found, np.exp2(np.round(np.log2(sizes))))

    def resistant_starts(self, slots: Slots, theta: Floats) -> list[Floats]:
        """Return an unweighted fit, and fits to the half of the rows that suits them best."""
        sizes = slots.parameter_sizes
        return [own / sizes for own in RoughFit(self.fitted, slots).resist(theta * sizes)]

    def supplier(self, slots: Slots, errors_follow_mean: bool, freezes_mean: bool) -> Supplier:
        """Return the function's differences."""
        return Differences(self.fitted, slots, errors_follow_mean, freezes_mean)

    def is_determined(self, slots: Slots, theta: Floats) -> bool:
        """Tell whether every direction has an effect beyond the differences' own noise."""
        function, sizes, used = self.fitted, slots.parameter_sizes, np.flatnonzero(slots.weights)
        inside = theta
        if slots.bounds is not None:
            low, high = slots.bounds
            margin = np.minimum(INSIDE * (1 + np.abs(theta)), (high - low) / 2)
            inside = np.where(slots.free, np.clip(theta, low + margin, high - margin), theta)
        inside = inside * sizes
        for stride in sorted({1, 1 + len(used) // QUICK_ROWS}, reverse=True):
            x = slots.x.take(used[::stride], 1)
            steps = function.independent_steps(x, inside, sizes, slots.free)
            if slots.equalities is not None:  # keep to the directions that they allow
                held = slots.equalities[:, :-1] @ (steps / sizes).T
                held = held[np.abs(held).max(axis=1, initial=0) > 0]
                held /= np.abs(held).max(axis=1, keepdims=True, initial=0)
                steps = np.linalg.svd(held).Vh[len(held) :] @ steps
            if not len(steps):
                return True
            # Two step sizes show the differences' own noise, which would pass for an effect.
            effects, again = (
                np.nan_to_num(function.changes(x, inside, steps / k) * k) for k in (1, 2)
            )
            mean = function(x, inside)
            noise = np.abs(effects - again) + ROUNDING * np.fmax(np.abs(mean), function.size(mean))
            levels = np.quantile(noise, NOISY_ROWS, axis=1, keepdims=True) + np.finfo(float).tiny
            levels += TRUNCATION * np.abs(effects).max(axis=1, keepdims=True)
            strengths = np.linalg.svd(effects / levels, compute_uv=False)
            if len(strengths) == len(steps) and strengths[-1] > CLEAR_EFFECT * x.shape[1] ** 0.5:
                return True
        return False


def _sizes(values: Floats) -> Floats:
    return np.where(values != 0, np.abs(values), 1)
