"""What limits add to the covariance of theta.

Measured rows give the same law whatever the scatter. Limits do not: the wider it is, the farther
beyond them their rows are expected. So the law shares in the scatter's own error.
"""

import numpy as np

from gls.arrays import Floats
from gls.estimators.robust.rows import Source, State, Sums
from gls.estimators.robust.scatter import EFFICIENCY
from gls.estimators.robust.search import Plan
from gls.solver.matrices import outer

NUDGE = 0.02  # of a row's variance: the law follows so small a change in proportion


def from_scatter(source: Source, plan: Plan, state: State) -> Floats:
    """Return the covariance that each task's theta gains, and 0 for a task without limits."""
    sums = source.sums(state)
    variance = np.nan_to_num(sums.share / sums.share_squared)  # in the scatter's units
    wider = state._replace(scatter=state.scatter + NUDGE * variance)
    noisier = sums._replace(bias=(1 + NUDGE) * sums.bias, mean_bias=(1 + NUDGE) * sums.mean_bias)
    every = Sums._make(map(np.concat, zip(sums, source.sums(wider), noisier, strict=True)))
    steps = plan.probe(source, state.followed_by(wider).followed_by(state), every)[0]
    at_root, *nudged = np.split(steps, 3)
    # How theta follows the log of the rows' variance, and what correcting for errors on x adds.
    shift, correction = (np.array(nudged) - at_root) / NUDGE
    shift[~source.has_limits(state.owners)] = 0
    # The log of a variance is known about as well as from the measured rows alone.
    measured = np.vecdot(state.copies, source.measured_sizes[state.owners])
    doubt = 2 / (EFFICIENCY * np.maximum(measured - source.table.n_free, 1))
    # Errors on x that happen to be large widen the scatter, and they flatten the law as well.
    shared = outer(shift, correction * (2 / np.vecdot(state.copies, sums.rows))[:, None])
    return outer(shift, shift * doubt[:, None]) - shared - shared.mT
