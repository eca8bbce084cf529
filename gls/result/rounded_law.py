"""The law of `Fit.rounded`: slopes of few decimals, and the level that then fits best."""

import dataclasses
import numbers

import numpy as np
lazy from scipy.optimize import Bounds, LinearConstraint, milp

from gls.arrays import Floats, Mask, reciprocal
from gls.exceptions import InputError
from gls.inference.law import Law
from gls.problem.restrictions import Restrictions
from gls.result.record import Estimate, Rounding

MOST_DECIMALS = 8  # a fit is not converged to more
REACH = 10  # steps of the last decimal that a slope may take to meet a constraint
SLACK = 1e-6  # of such a step: what floating point leaves of a whole number


def round_estimate(
    estimate: Estimate, covariance: Floats, centre: Floats, decimals: int
) -> Estimate:
    """Return the estimate with rounded slopes. `centre` is the mean of the normalised x."""
    law, restrictions = estimate.law, estimate.restrictions
    if not (isinstance(decimals, numbers.Integral) and 0 <= decimals <= MOST_DECIMALS):
        raise InputError(f"decimals is a whole number from 0 to {MOST_DECIMALS}; got {decimals!r}.")
    if not law.model.is_built_in:
        raise InputError(
            "rounded needs a plane or a power law. For a function or a written law, fit again with "
            "fixed= at the values to print, and quote this fit's errors."
        )
    if estimate.rounding is not None:
        raise InputError("This law is rounded already; round the original fit instead.")
    matrix, natural = law.natural_map()[0], law.natural()
    errors = np.sqrt(np.abs(np.diag(matrix @ covariance @ matrix.T)))
    moves = _nearest_on_grid(law, restrictions, errors, 10.0**decimals) - natural
    for j in law.model.factors[1:]:
        moves[j] += _move_of_factor(natural[j] + moves[j], j, restrictions, decimals)
    step = np.linalg.solve(matrix, moves)
    if not restrictions.touch_first:
        step[0] = -_pivot(covariance, centre) @ step[1:]
        if restrictions.box is not None:
            first = natural[0] + matrix[0] @ step
            step[0] += (np.clip(first, *restrictions.box[:, 0]) - first) / matrix[0, 0]
    shift = float(np.max(np.abs(moves[1:]) * reciprocal(errors[1:])))
    return dataclasses.replace(
        estimate,
        law=dataclasses.replace(law, theta=law.theta + step),
        rounding=Rounding(int(decimals), shift),
    )


def exactly_rounded(slopes: Floats, decimals: int) -> Floats:
    """Return rounded slopes without the last bits that the way through theta has cost them."""
    whole = slopes.round(decimals) + 0.0
    return np.where(np.abs(whole - slopes) < SLACK * 10.0**-decimals, whole, slopes)


def _move_of_factor(log: float, j: int, restrictions: Restrictions, decimals: int) -> float:
    """Return the change of a level's log that rounds its factor, if it is free to take that."""
    factor = round(float(np.exp(log)), decimals)
    is_tied = restrictions.equalities is not None and restrictions.equalities[:, j].any()
    if is_tied or not factor:
        return 0.0
    low, high = (-np.inf, np.inf) if restrictions.box is None else restrictions.box[:, j]
    return float(np.log(factor) - log) if low <= np.log(factor) <= high else 0.0


def _pivot(covariance: Floats, centre: Floats) -> Floats:
    """Return the point where the data set the law best.

    A refit at other slopes turns the law about it: exactly so for least squares, and to first
    order for any efficient method.
    """
    if not np.isfinite(covariance).all():
        return centre
    slopes, cross = covariance[1:, 1:], covariance[1:, 0]
    return centre - np.linalg.lstsq(slopes, cross + slopes @ centre, rcond=1e-12)[0]


def _nearest_on_grid(law: Law, restrictions: Restrictions, errors: Floats, scale: float) -> Floats:
    """Return natural parameters whose slopes are whole numbers over `scale`, where they can be."""
    target, p = law.natural() * scale, len(errors)
    low, high = np.full(p, -np.inf), np.full(p, np.inf)
    if restrictions.box is not None:
        low, high = restrictions.box * scale
    whole = np.array([name not in restrictions.fixed for name in law.model.parameters])
    whole[[0, *law.model.factors]] = False
    whole &= np.ceil(low - SLACK) <= np.floor(high + SLACK)
    low, high = np.where(whole, [np.ceil(low - SLACK), np.floor(high + SLACK)], [low, high])
    found = np.where(whole, np.clip(target.round(), low, high), target)
    if restrictions.constraints and restrictions.equalities is not None:
        rows, values = restrictions.equalities[:, :-1], restrictions.equalities[:, -1] * scale
        tied = np.count_nonzero(rows, axis=0) > 0
        # Where no rounded slopes meet the constraints, the least certain keep their digits.
        for released in [0, *1 + np.argsort(-errors[1:], kind="stable")]:
            whole[released] &= not tied[released]
            own = _meet(rows[:, tied], values, target[tied], whole[tied], low[tied], high[tied])
            if own is not None:
                break
        found[tied] = target[tied] if own is None else own
    return found / scale


def _meet(
    rows: Floats, values: Floats, target: Floats, whole: Mask, low: Floats, high: Floats
) -> Floats | None:
    """Return the point nearest the target that meets the equalities, with some entries whole."""
    # The unknowns are the steps from `origin`, and then their distances from the target.
    origin, count = np.where(whole, target.round(), target), len(target)
    reach, ones, lacking = np.where(whole, REACH, np.inf), np.eye(count), values - rows @ origin
    offset = target - origin
    solved = milp(
        np.r_[np.zeros(count), np.where(whole, 1, SLACK**0.5)],
        integrality=np.r_[whole, np.zeros(count)],
        bounds=Bounds(
            np.r_[np.maximum(low - origin, -reach), np.zeros(count)],
            np.r_[np.minimum(high - origin, reach), np.full(count, np.inf)],
        ),
        constraints=[
            LinearConstraint(np.hstack([rows, 0 * rows]), lacking, lacking),
            LinearConstraint(np.block([[ones, ones], [-ones, ones]]), np.r_[offset, -offset]),
        ],
    )
    if not solved.success:
        return None
    found = origin + np.where(whole, solved.x[:count].round(), solved.x[:count])
    found[~whole] += np.linalg.lstsq(rows[:, ~whole], values - rows @ found)[0]
    return found
