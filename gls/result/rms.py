"""How far the rows lie from the law, within their groups and between them."""

import math

import numpy as np

from gls.arrays import Floats, reciprocal
from gls.inference.law import Law
from gls.inference.observations import measured_values
from gls.models.interface import Link
from gls.models.plane import Plane
from gls.problem.problem import Problem
from gls.result.record import Measurements, Rms


@np.errstate(all="ignore")  # an unverified law may be infinitely far off
def misses(law: Law, y: Floats, predicted: Floats) -> Floats:
    """Return measured less predicted values; of their logs for a power law."""
    return np.log(y / predicted) if law.model.is_multiplicative else y - predicted


def group_sums(rows: Measurements, values: Floats) -> Floats:
    """Return the sum of some values over each group's rows."""
    return np.asarray(np.bincount(rows.groups, values), float)


@np.errstate(all="ignore")
def measure_rms(law: Law, problem: Problem) -> Rms:
    """Return the weighted root-mean-square of the measured rows' misses, and its two parts."""
    table, miss = problem.table, _misses_by_slot(law, problem)
    weights = table.measured_weights()
    miss[weights == 0] = 0
    masses = table.group_sums(weights)
    means = table.group_sums(weights * miss) * reciprocal(masses)
    miss -= table.by_slot(means)
    weights *= miss
    within, between = np.sqrt(np.array([weights @ miss, masses @ means**2]) / masses.sum()).tolist()
    total = math.hypot(within, between)
    return Rms(total, total, 0.0) if problem.group_names is None else Rms(total, within, between)


def _misses_by_slot(law: Law, problem: Problem) -> Floats:
    table, formula, m = problem.table, law.model.formula, problem.table.n_predictors
    if not isinstance(formula, Plane):
        x = np.array([measured_values(problem, j) for j in range(m)])
        return misses(law, measured_values(problem, -1), law.predict(x))
    # The table holds a plane's own variables, so no logs need be undone and taken again.
    columns = table.columns[: m + 1, : table.starts[-1]]
    if formula.link == Link.EXPONENTIAL:
        return np.log(columns[m]) - law.theta[0] - law.theta[1:] @ columns[:m]
    miss = np.append(-law.theta[1:], 1) @ columns
    miss -= law.theta[0]
    miss *= law.scales[-1]
    return miss
