"""Confidence and prediction intervals, and Wald tests."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import special

from gls.arrays import Floats, Indices, reciprocal
from gls.estimators.interface import Covariance, Weakness
from gls.exceptions import InputError
from gls.families import FAMILIES, Family
from gls.inference import fieller
from gls.inference.diagnostics import Cloud
from gls.inference.law import Law
from gls.inference.scatter import Scatter
from gls.inputs.columns import Column, Reader
from gls.inputs.error_bars import read_error_bar, read_x_error_bars
from gls.models.model import Model
from gls.problem.restrictions import equality, independent, read_constraints
from gls.solver.matrices import apply, invert, joint_axes, outer

NUDGE = 1e-3  # of an error bar: over it a log is straight
ROUNDING = 1e-12  # of a variance, so that a fixed, constant predictor leaves its matrix definite
# Normal scores at which `chance_between` reads the intervals: its error is then below 1e-4.
SCORES = np.arange(1, 141) * 0.05


def upper_tail(level: float) -> float:
    """Return the probability below the upper end of a central interval."""
    if not (isinstance(level, numbers.Real) and 0 < level < 1):
        raise InputError(f"level is a probability between 0 and 1, such as 0.95; got {level!r}.")
    return 0.5 + level / 2


def student_quantile(dof: Any, level: float) -> Any:
    """Return the half-width of a central interval, in standard errors."""
    return special.stdtrit(dof, upper_tail(level))


class Variance(NamedTuple):
    """A variance at each point, and its degrees of freedom: one number, or one for each point."""

    size: Floats
    dof: Any

    def plus(self, other: Variance) -> Variance:
        """Return the variance of the sum of two independent terms."""
        total = self.size + other.size
        share = np.divide(self.size, total, np.ones(len(total)), where=total > 0)
        return Variance(total, blended_dof(share, self.dof, other.dof))


@np.errstate(divide="ignore")
def blended_dof(share: Floats, dof: Any, other_dof: Any) -> Floats:
    """Return the degrees of freedom of a variance, of which a share has `dof`.

    Both parts come from the same residuals: their uncertainties add, not the squares.
    """
    return (share / np.sqrt(dof) + (1 - share) / np.sqrt(other_dof)) ** -2


@np.errstate(all="ignore")
def satterthwaite(variance: Floats, parts: Floats, most: Any) -> Floats:
    """Return the degrees of freedom of variances, given each one's parts along the first axis."""
    squares = np.square(parts / variance).sum(axis=0)
    return np.where(squares > 0, 1 / squares, np.inf).clip(1, most)


def combination_dof(covariance: Covariance, parts: Floats | None, combinations: Floats) -> Any:
    """Return the degrees of freedom of some combinations of theta, given as rows."""
    if parts is None:
        return covariance.dof
    whole, split = (
        np.vecdot(combinations @ own, combinations) for own in (covariance.matrix, parts)
    )
    return satterthwaite(whole, split, covariance.dof)


@np.errstate(over="ignore", invalid="ignore")  # far from the data, an interval may be infinite
def new_rows(
    law: Law,
    scatter: Scatter,
    cloud: Cloud,
    group: int | Indices,
    points: Floats,
    mean: Floats,
    x_err: Any,
    y_err: Any,
    data: Any,
) -> tuple[Floats, Floats]:
    """Return the mean of new rows, which is the line's at a design point, and their variance."""
    model, reader = law.model, Reader(data)
    reader.check_length(len(mean), "x")
    names = (*model.predictors, model.response)
    variables = [Column(*own) for own in zip(names, [*points, mean], model.units, strict=True)]
    given = [
        *read_x_error_bars(x_err, variables[:-1], reader, None),
        read_error_bar(y_err, variables[-1], reader, None, "y_err"),
    ]
    parts, x_errors = np.zeros((len(names), len(mean))), np.zeros(points.shape)
    gain = mean / law.predict(points) if model.is_multiplicative else 1  # of a group's own line
    for j, (variable, bar) in enumerate(zip(variables, given, strict=True)):
        is_y = variable is variables[-1]
        if (y_err if is_y else x_err) is None:
            errors, relative = scatter.errors[group, j], scatter.errors_are_relative[j]
        else:
            errors, relative = (0.0, False) if bar is None else (bar.values, bar.relative)
        errors = np.broadcast_to(
            errors * np.abs(variable.values) if relative else errors, len(mean)
        )
        if bar is not None and not ((errors >= 0) & (errors < np.inf)).all():
            raise InputError(f"The errors of {variable.name!r} must be finite and not negative.")
        if is_y:
            parts[j] = -errors
        elif errors.any():
            parts[j], x_errors[j] = errors * law.slope(points, j, errors) * gain, errors
    explained = ((scatter.correlations @ parts) * parts).sum(axis=0)
    unit = mean**2 if scatter.is_relative or model.logs_y else 1
    if x_err is not None and scatter.corrects_measured_x and x_errors.any():
        shift, known = _toward_centre(law, scatter, cloud, points, x_errors, parts)
        variance = scatter.factor[group] * (explained - known) + scatter.extra[group] * unit
        if not model.is_multiplicative:
            return mean + shift, variance
        return mean * np.exp(shift / mean), variance * np.exp(2 * shift / mean)
    return mean, scatter.factor[group] * explained + scatter.extra[group] * unit


def _toward_centre(
    law: Law, scatter: Scatter, cloud: Cloud, points: Floats, errors: Floats, parts: Floats
) -> tuple[Floats, Floats]:
    """Return how far a measured x moves a row's mean, and how much of its variance that explains.

    The true x is taken to come from a normal cloud like the data's, so it probably lies nearer the
    centre. `parts` are the errors times the slopes along them.
    """
    x = law.normalised(points)
    sizes = ((law.normalised(points + NUDGE * errors) - x) / NUDGE).T
    noise = outer(sizes, sizes) * scatter.correlations[:-1, :-1]
    ridge = np.diag(np.diag(cloud.covariance) * ROUNDING + np.finfo(float).tiny)
    whole = cloud.covariance + cloud.noise + ridge
    shares, axes = joint_axes(cloud.noise, whole)
    true_spread = whole @ (axes.T * np.maximum(1 - 2 * shares, 0)) @ axes @ whole + ridge
    moved = sizes * (scatter.correlations[:-1] @ parts).T  # the covariance of x with law - y
    regression = apply(invert(true_spread + noise), moved)
    return -np.vecdot(regression, x.T - cloud.mean), np.vecdot(regression, moved)


class Spread(NamedTuple):
    """How a law's value, or a new row's, is distributed at some points."""

    model: Model
    family: Family
    mean: Floats
    lines: Sequence[Variance]  # of the value, or a factor's log; the widest interval is taken
    row: Variance | None  # of a new row about it, in the user's units
    growth: fieller.Growth = fieller.Growth()  # of the line's variance, in a confidence interval

    @np.errstate(all="ignore")
    def interval(self, level: float) -> tuple[Floats, Floats]:
        """Return the ends of a central interval."""
        model, mean, row, tail = self.model, self.mean, self.row, upper_tail(level)
        noise = np.zeros(len(mean))
        if row is not None:
            tails = self.family.quantile(tail) / FAMILIES["normal"].quantile(tail)
            noise = row.size * tails**2 / (mean**2 if model.is_multiplicative else 1)
        widths, shares = np.zeros(len(mean)), np.ones(len(mean))
        for own, dof in self.lines:
            share = np.divide(own, own + noise, np.ones(len(mean)), where=noise > 0)
            if row is None:
                quantile = student_quantile(dof, level)
            else:
                quantile = _blended_quantile(share, dof, row.dof, level)
            width = quantile * np.sqrt(own + noise)
            shares, widths = np.where(width > widths, share, shares), np.maximum(widths, width)
        below = above = widths
        if np.any(self.growth.growth):
            below, above = self.growth.reach(quantile, (widths / quantile) ** 2)
        if not model.is_multiplicative:
            return mean - below, mean + above
        if row is None or model.logs_y:
            return mean * np.exp(-below), mean * np.exp(above)
        # On the original scale the law's error is a factor, and the scatter a symmetric term.
        line, spread = widths * np.sqrt(shares), widths * np.sqrt(1 - shares)
        below, above = np.hypot(np.expm1(-line), spread), np.hypot(np.expm1(line), spread)
        return mean * np.maximum(1 - below, 0), mean * (1 + above)

    def chance_between(self, low: Floats, high: Floats, shape: tuple[int, ...]) -> Floats:
        """Return the chance of a value between two limits, for points of some shape."""
        try:
            low, high, _ = np.broadcast_arrays(low, high, self.mean.reshape(shape))
        except ValueError:
            raise InputError(
                f"above and below must each be one value, or one for each point; the points have "
                f"shape {shape}."
            ) from None
        if not (low <= high).all():
            raise InputError("above and below must be numbers, and above must be the smaller.")
        over_low, over_high = self._chance_above(np.array([low, high]), shape)
        return over_low - over_high

    @np.errstate(all="ignore")
    def _chance_above(self, limit: Floats, shape: tuple[int, ...]) -> Floats:
        """Return the tail of the interval that ends at the limit."""
        mean = self.mean.reshape(shape)
        side = np.where(limit >= mean, 1, -1)
        if self.model.is_multiplicative:  # its intervals stop at zero
            limit = np.where(limit > 0, limit, -np.inf)

        def distance(end: Floats) -> Floats:
            return side * (np.log(np.maximum(end, 0) / mean) if self.model.logs_y else end - mean)

        wanted = distance(limit)
        is_open = np.isfinite(wanted)
        scores, reached = np.full(wanted.shape, np.inf), np.zeros(wanted.shape)
        for score in SCORES:
            low, high = self.interval(float(special.erf(score / np.sqrt(2))))
            before = reached
            reached = distance(np.where(side > 0, high.reshape(shape), low.reshape(shape)))
            passed = is_open & ~(reached <= wanted)  # an interval of NaN passes, and gives NaN
            past = 1 - (wanted - before) / (reached - before)
            scores = np.where(passed, score - SCORES[0] * past, scores)
            is_open &= ~passed
            if not is_open.any():
                break
        return special.ndtr(-side * scores)


def _blended_quantile(share: Floats, dof: Any, other_dof: Any, level: float) -> Floats:
    """Return the Student quantile of `blended_dof`, interpolated between a few shares."""
    grid = np.linspace(0, 1, 9)
    if not np.ndim(dof) and not np.ndim(other_dof):
        return np.interp(share, grid, student_quantile(blended_dof(grid, dof, other_dof), level))
    steps = len(grid) - 1
    left = np.minimum(np.floor(share * steps), steps - 1)
    low, high = (
        student_quantile(blended_dof(node / steps, dof, other_dof), level)
        for node in (left, left + 1)
    )
    return low + (high - low) * (share * steps - left)


@dataclass(frozen=True)
class WaldTest:
    """Whether a fit agrees with linear equalities.

    Attributes
    ----------
    statistic : float
        The squared distance from them in standard errors; a chi-square for many rows.
    df : int
        The number of independent equalities.
    p_value : float
        The chance of so large a statistic if they hold, from the F distribution.
    difference, stderr : ndarray
        Each left-hand side less its right-hand side, and the standard error of that.
    """

    statistic: float
    df: int
    p_value: float
    difference: Floats
    stderr: Floats

    def __str__(self) -> str:
        offsets = ", ".join(
            f"{d:+.3g} +/- {e:.2g}" for d, e in zip(self.difference, self.stderr, strict=True)
        )
        verdict = "rejected" if self.p_value < 0.05 else "not rejected"
        return f"Wald test: off by {offsets}; p = {self.p_value:.3g}, {verdict} at the 5 % level"


def wald_test(
    law: Law,
    covariance: Covariance,
    parts: Floats | None,
    weakness: Weakness | None,
    imposed: Floats | None,
    constraints: Any,
) -> WaldTest:
    """Test equalities that the fit did not impose."""
    stated = read_constraints(constraints, law.model)
    if not stated:
        raise InputError("test needs a gls.Constraint, or a list of them.")
    rows = np.array([equality(law.model, constraint) for constraint in stated])
    known = 0 if imposed is None else len(imposed)
    try:
        tested = independent(rows if imposed is None else np.vstack([imposed, rows]))[known:]
    except InputError:
        raise InputError(
            "These constraints contradict each other, or what the fit imposed."
        ) from None
    if not len(tested):
        raise InputError("The fit already imposes this constraint; test it on a fit without it.")
    matrix, natural = law.natural_map()[0], law.natural()

    def measure(own: Floats) -> tuple[Floats, Floats]:
        jacobian = own[:, :-1] @ matrix
        return own[:, :-1] @ natural - own[:, -1], jacobian @ covariance.matrix @ jacobian.T

    difference, spread = measure(tested)
    if weakness is not None:
        growth, variances = (
            fieller.of_combinations(weakness, tested[:, :-1] @ matrix),
            np.diag(spread),
        )
        widening = np.sqrt(growth.variance_at(-difference, variances) * reciprocal(variances))
        spread = spread * np.outer(widening, widening)
    try:
        statistic = float(difference @ np.linalg.solve(spread, difference))
    except np.linalg.LinAlgError:  # an exact fit
        statistic = np.inf if difference.any() else 0.0
    dof: Any = covariance.dof
    if parts is not None and np.isfinite(spread).all():
        # The statistic is a sum over these independent combinations, each with its own dof.
        axes = np.linalg.eigh(spread)[1].T @ tested[:, :-1] @ matrix
        dof = 1 / np.mean(1 / combination_dof(covariance, parts, axes))
    p_value = float(special.fdtrc(len(tested), dof, statistic / len(tested)))
    difference, spread = measure(rows)
    return WaldTest(statistic, len(tested), p_value, difference, np.sqrt(np.abs(np.diag(spread))))
