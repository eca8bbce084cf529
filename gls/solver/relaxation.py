"""The fixed point of a map, for a batch of tasks, by Aitken's relaxation (Irons and Tuck, 1969).

Each task goes a share of the way to the point that the map proposes. The share is what would land
on the fixed point if the last two moves lay on a line, but never over 1: a state then lies between
two allowed ones, and so keeps within any bounds and equalities.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from gls.arrays import Floats, Mask
from gls.solver.points import Effort

# The most that a share changes at once. A map with a jump at its solution swings for ever; its
# share must then fall faster than it recovers.
SHRINKAGE, RECOVERY = 0.25, 1.5
LAST_STEP = 0.01  # a smaller share means such a jump, which a whole step would cross
MOST_RETREATS = 10  # each goes three quarters of the way back to where the map was finite

State = TypeVar("State", bound=Any)  # a named tuple of arrays by task, or None, with `take`


@np.errstate(all="ignore")
def relax(
    propose: Callable[[State], tuple[State, Floats]], state: State, tolerance: float, effort: Effort
) -> tuple[State, Mask]:
    """Return where each task ended, and whether that is a fixed point.

    `propose` returns the next state, and each task's move as a vector in units of `tolerance`.
    """
    count = len(state[0])
    final, converged = state.take(np.arange(count)), np.zeros(count, bool)
    tasks, shares, retreats = np.arange(count), np.ones(count), np.zeros(count)
    before, last_moves = state, None
    for iteration in range(effort.max_iterations, 0, -1):
        if not len(tasks):
            break
        target, moves = propose(state)
        sizes = np.sqrt(np.vecdot(moves, moves))
        if last_moves is not None:
            change = last_moves - moves
            ratios = np.vecdot(last_moves, change) / np.vecdot(change, change)
            ratios = np.where(ratios > 0, np.clip(ratios, SHRINKAGE, RECOVERY), RECOVERY)
            shares = np.minimum(shares * ratios, 1)
        # A last, whole step lands exactly on any bound that the solution lies on.
        arrived = sizes * shares < tolerance * effort.slack
        moved = _between(state, target, np.where(arrived & (shares > LAST_STEP), 1, shares))
        lost = ~np.isfinite(sizes)
        if np.count_nonzero(lost):
            retreats += np.where(last_moves is None, MOST_RETREATS, 1) * lost
            shares = np.where(lost, shares * SHRINKAGE / RECOVERY, shares)
            moved = _choose(lost, _between(before, state, np.full(len(lost), SHRINKAGE)), moved)
            state = _choose(lost, before, state)
        before, state, last_moves = state, moved, moves
        ended = arrived | (retreats >= MOST_RETREATS)
        if iteration == 1 or effort.threads.failures:
            ended[:] = True
        if np.count_nonzero(ended):
            converged[tasks[arrived]] = True
            for whole, own in zip(final, state, strict=True):
                if own is not None:
                    whole[tasks[ended]] = own[ended]
            going = np.flatnonzero(~ended)
            state, before, last_moves = state.take(going), before.take(going), moves[going]
            tasks, shares, retreats = tasks[going], shares[going], retreats[going]
    return final, converged


def _by_task(values: Any, like: Floats) -> Any:
    return values.reshape((-1,) + (1,) * (like.ndim - 1))


def _between(start: State, end: State, shares: Floats) -> State:
    if shares.min() == 1:
        return end
    pairs = zip(start, end, strict=True)
    return start._make(
        a if a is b or a.dtype != float else b + _by_task(1 - shares, a) * (a - b) for a, b in pairs
    )


def _choose(chosen: Mask, one: State, other: State) -> State:
    pairs = zip(one, other, strict=True)
    return one._make(a if a is b else np.where(_by_task(chosen, a), a, b) for a, b in pairs)
