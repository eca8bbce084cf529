"""The fixed point of a map, for a batch of tasks, by Aitken's relaxation (Irons and Tuck, 1969).

Each task goes a share of the way to the point that the map proposes: the share that would land on
the fixed point if its last two moves lay on a line. Moves that swing are shortened at once. Moves
are lengthened only when they do lie on a line.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gls.arrays import Floats, Mask
from gls.solver.points import Effort

# The most that a share changes at once. A map with a jump at its solution swings for ever; its
# share must then fall faster than it recovers.
SHRINKAGE, RECOVERY = 0.25, 1.5
LAST_STEP = 0.01  # a smaller share means such a jump, which a whole step would cross
ALIGNED = 0.97  # the cosine between two moves that lie on a line
NEAR = 0.3  # a longer move is too far from the fixed point for a line to lead there
SHORTEST_LEAP, LONGEST_LEAP = 1.3, 10.0  # in moves: a shorter one gains less than the step it costs
MOST_RETREATS = 10  # in a row; each goes three quarters of the way back to where the map was finite
# A map with kinks may circle its fixed point for ever. After so many steps, a circle that many
# times the tolerance will do.
PATIENCE, WEARY_SLACK = 100, 2e3

# A named tuple of arrays by task, or None, with `take` and the names of its `unknowns`.


@np.errstate(all="ignore")
def relax[State: Any](
    propose: Callable[[State], tuple[State, Floats]],
    land: Callable[[State, State, bool], State],
    state: State,
    tolerance: float,
    effort: Effort,
) -> tuple[State, Mask]:
    """Return where each task ended, and whether that is a fixed point.

    `propose` returns the next state, and each task's move as a vector in units of `tolerance`.
    `land` takes a state, the end of a straight move from it, and whether any task went past its
    proposal; it returns where the move really ends.
    """
    count = len(state[0])
    final, converged = state.take(np.arange(count)), np.zeros(count, bool)
    tasks, shares, retreats = np.arange(count), np.ones(count), np.zeros(count)
    before, aimed, last_moves, slack = state, state, None, effort.slack
    for iteration in range(effort.max_iterations if count else 0):
        target, moves = propose(state)
        sizes, leaps = np.sqrt(np.vecdot(moves, moves)), shares
        if last_moves is not None:
            shares, leaps = _next_shares(shares, last_moves, moves, sizes)
        if iteration == PATIENCE:
            slack = max(slack, WEARY_SLACK)
        arrived = sizes * shares < tolerance * slack
        # A last, whole step lands exactly on any bound that the solution lies on.
        leaps = np.where(arrived & (shares > LAST_STEP), 1, leaps)
        moved = _between(state, target, leaps)
        if has_leapt := bool(leaps.max() > 1):
            moves = np.where((leaps > 1)[:, None], np.nan, moves)
        lost = ~np.isfinite(sizes)
        retreats = (retreats + (1 if iteration else MOST_RETREATS)) * lost
        if np.count_nonzero(lost):
            shares = np.where(lost, shares * SHRINKAGE / RECOVERY, shares)
            moved = _choose(lost, _between(before, aimed, np.full(len(lost), SHRINKAGE)), moved)
            state = _choose(lost, before, state)
        before, aimed, state, last_moves = state, moved, land(state, moved, has_leapt), moves
        ended = arrived | (retreats >= MOST_RETREATS)
        if iteration + 1 == effort.max_iterations or effort.threads.failures:
            ended[:] = True
        if np.count_nonzero(ended):
            converged[tasks[arrived]] = True
            done, going = np.flatnonzero(ended), np.flatnonzero(~ended)
            if len(done) == count:
                return state, converged
            for whole, own in zip(final, state, strict=True):
                if own is not None:
                    whole[tasks[done]] = own.take(done, 0)
            if not len(going):
                break
            before, aimed, state = (own.take(going) for own in (before, aimed, state))
            last_moves = moves[going]
            tasks, shares, retreats = tasks[going], shares[going], retreats[going]
    return final, converged


def _next_shares(
    shares: Floats, last: Floats, moves: Floats, sizes: Floats
) -> tuple[Floats, Floats]:
    """Return the shares to keep, at most 1, and those to take now."""
    product, square = np.vecdot(last, moves), np.vecdot(last, last)
    ratios = (square - product) / (square - 2 * product + sizes**2)
    leaps = np.minimum(shares * ratios, LONGEST_LEAP)
    steady = (
        (product > ALIGNED * sizes * np.sqrt(square)) & (sizes < NEAR) & (leaps > SHORTEST_LEAP)
    )
    ratios = np.where(ratios > 0, ratios, RECOVERY).clip(SHRINKAGE, RECOVERY)
    shares = np.minimum(shares * ratios, 1)
    return shares, np.where(steady, leaps, shares)


def _by_task(values: Any, like: Floats) -> Any:
    return values.reshape((-1,) + (1,) * (like.ndim - 1))


def _between[State: Any](start: State, end: State, shares: Floats) -> State:
    if (shares == 1).all():
        return end
    rest, moved = 1 - shares, {}
    for name in end.unknowns:
        a, b = getattr(start, name), getattr(end, name)
        if a is not b:
            moved[name] = b + _by_task(rest, a) * (a - b)
    return end._replace(**moved)


def _choose[State: Any](chosen: Mask, one: State, other: State) -> State:
    pairs = zip(one, other, strict=True)
    return one._make(a if a is b else np.where(_by_task(chosen, a), a, b) for a, b in pairs)
