"""Steps that follow a supplied formula's curved valleys.

Correlated parameters can lie along a valley so narrow and bent that a straight step of a tenth of
a standard error leaves every row an outlier. Such a step is bent until the curve moves as the
straight one meant it to, much as by Transtrum and Sethna's (2012) geodesic acceleration.
"""

import numpy as np

from gls import _kernels
from gls.arrays import Floats
from gls.estimators.robust.rows import Source, State

STRAIGHT = 0.003  # in sigma_mod at a typical row: a step that misses its aim by less is left alone
SHORT = 1e-3  # in theta: such a step is straight enough for rows that are good to five digits
MOST_BENDS = 4  # each gains a digit or more


def bent(source: Source, start: State, end: State) -> State:
    """Return the end of each task's step, bent where the formula is far from straight over it."""
    theta = end.theta.copy()
    for task in np.flatnonzero(np.abs(end.theta - start.theta).max(axis=1) > SHORT).tolist():
        theta[task] = _nearest(source, start.take(slice(task, task + 1)), theta[task, None])[0]
    return end._replace(theta=theta)


def _nearest(source: Source, start: State, theta: Floats) -> Floats:
    """Return where the curve is nearest to a straight step's aim, by Gauss and Newton's method."""
    rows = source.rows(start, corrections=np.zeros(1))
    precision = rows.given * rows.weight * rows.inverse_variance
    aim, best, least = rows.mean + (theta - start.theta)[0] @ rows.design, theta, np.inf
    for _ in range(MOST_BENDS):
        rows = source.rows(start._replace(theta=theta), corrections=np.zeros(1))
        miss, weighted = rows.mean - aim, rows.design * precision
        size = np.sqrt(precision @ miss**2 / rows.given.sum())
        if size < least:
            best, least = theta, size
        if not size > STRAIGHT:
            break
        inverse = source.inverse(start.owners, (weighted @ rows.design.T)[None])
        theta = theta - inverse @ (weighted @ miss)
        if source.table.bounds is not None:
            _kernels.kernel.move_within_limits(source.table, start.owners, theta)
    return best
