"""The iteration to a root, and what is returned there."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from gls.arrays import Floats
from gls.reference.covariance import Covariance
from gls.reference.robust.data import Data

SHARE = 0.8  # of each step: whole ones can swing for ever
TOLERANCE, MOST_STEPS = 1e-8, 2000  # on a step, beside the largest value that its unknown has had


class Effects(NamedTuple):
    """How the groups differ from the law, on the fitted scale."""

    offsets: Floats
    offset_errors: Floats
    offset_spread: float
    slope_spread: Floats
    lines: Floats  # each group's own beta; for a function, the first entry is added to it


class Result(NamedTuple):
    """A reference fit."""

    params: Floats
    cov: Floats
    dof: float
    intervals: Floats  # at 95 %: the low ends, and the high ends
    scatter: Floats  # by group, without what heavy tails hide
    effects: Effects | None


def in_user_terms(
    data: Data,
    beta: Floats,
    covariance: Covariance,
    reaches: Floats,
    scatter: Floats,
    effects: Effects | None = None,
) -> Result:
    """Return the result, with factors in place of their logs and without a function's level."""
    values, own = np.vstack([beta, beta + reaches]), slice(data.function is not None, None)
    values[:, data.factors] = np.exp(values[:, data.factors])
    gains = np.where(data.factors, values[0], 1)
    matrix = covariance.matrix * np.outer(gains, gains)
    return Result(
        values[0, own], matrix[own, own], covariance.dof, values[1:, own], scatter**0.5, effects
    )


def iterate[State: Any](advance: Callable[[State], State], state: State) -> State:
    """Return the state that `advance` leaves where it is."""
    sizes = np.zeros(len(state))
    for _ in range(MOST_STEPS):
        target = advance(state)
        steps = [new - old for old, new in zip(state, target, strict=True)]
        sizes = np.maximum(sizes, [np.abs(own).max() for own in state])
        if ([np.abs(own).max() for own in steps] <= TOLERANCE * sizes).all():
            return target
        state = state._make(old + SHARE * step for old, step in zip(state, steps, strict=True))
    raise RuntimeError("The reference did not reach a root from this start.")


def quantile(dof: Floats | float) -> Floats:
    """Return the half-width of a 95 % interval, in standard errors."""
    return stdtrit(dof, 0.975)
