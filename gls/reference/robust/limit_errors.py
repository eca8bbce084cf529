"""What limits on y add to the covariance: the law then follows the scatter, which has an error."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.reference.robust.data import Data
from gls.reference.robust.rows import Rows
from gls.reference.robust.scatter import EFFICIENCY

NUDGE = 0.02  # of the differences, relative to what is varied


def from_scatter[State: Any](
    data: Data,
    state: State,
    weigh: Callable[[Data, State], list[Rows]],
    equations: Callable[[Data, State, list[Rows]], Any],
) -> Floats:
    """Return that covariance, for the equations of one law or of group effects."""
    if not any(group.sides.any() for group in data.groups):
        return np.zeros((len(state.beta), len(state.beta)))

    def step(state: State, groups: list[Rows]) -> Floats:
        found = equations(data, state, groups)
        return data.restrictions.inverse(found.information) @ found.score

    groups = weigh(data, state)
    variances = [
        own.total(own.precision * own.unit) / own.total(own.precision * own.unit**2 / own.variance)
        for own in groups
    ]
    wider = state._replace(scatter=state.scatter + NUDGE * np.array(variances))
    noisier = [own._replace(bias=(1 + NUDGE) * own.bias) for own in groups]
    shift = (step(wider, weigh(data, wider)) - step(state, groups)) / NUDGE
    correction = (step(state, noisier) - step(state, groups)) / NUDGE
    measured = sum(np.count_nonzero(group.sides == 0) for group in data.groups)
    shared = np.outer(shift, correction) * 2 / sum(own.counts.sum() for own in groups)
    own = np.outer(shift, shift) * 2 / (EFFICIENCY * max(measured - data.n_free, 1))
    return own - shared - shared.T
