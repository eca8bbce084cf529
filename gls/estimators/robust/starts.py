"""States to iterate from, with offsets and scatters read from medians, which outliers leave be."""

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Indices, Mask
from gls.estimators.robust import group_effects
from gls.estimators.robust.remote_rows import Clouds
from gls.estimators.robust.rows import Rows, Source, State
from gls.estimators.robust.scatter import LEAST_SCATTER
from gls.estimators.robust.weighting import narrowing_for
from gls.models.interface import Link

MEDIAN_SQUARE = 0.45493642311957283  # of a standard normal variable
OVERFIT = 6.0  # a resistant fit hides about this many times the variance that least squares does
OWN_ROWS = 16  # a group with fewer starts no quieter than the pool, as its median is rough
# Rounds of medians and one step. The first frees the slopes from the offsets, the second from the
# outliers, and the third finds the slopes' spread.
ROUNDS = 3


def bare_state(source: Source, owners: Indices, theta: Floats) -> State:
    """Return a state at some thetas, moved within the limits, with no scatter as yet."""
    table, theta, count = source.table, theta.copy(), len(owners)
    if table.equalities is not None or table.bounds is not None:
        _kernels.kernel.move_within_limits(table, owners, theta)
    copies = (table.used_sizes(owners) > 0).astype(float)
    least = np.full(count, LEAST_SCATTER)
    narrowing = narrowing_for(_rows(source, owners) - table.n_free)
    scatter, (pooled, real, loss, definite) = np.ones(copies.shape), np.zeros((4, count))
    return State(
        owners,
        copies,
        theta,
        scatter,
        pooled,
        least,
        narrowing,
        real,
        loss,
        loss + np.inf,
        definite,
    )


def within_limits(source: Source, state: State) -> State:
    """Return the state with its theta within any bounds, and no variance or weight below zero."""
    theta = state.theta.copy()
    if source.table.bounds is not None:
        _kernels.kernel.move_within_limits(source.table, state.owners, theta)
    return state._replace(
        theta=theta,
        scatter=np.maximum(state.scatter, state.least_scatter[:, None]),
        pooled_scatter=np.maximum(state.pooled_scatter, state.least_scatter),
        narrowing=np.abs(state.narrowing),
        spreads=None if state.spreads is None else np.maximum(state.spreads, 0),
        trust=None if state.trust is None else np.maximum(state.trust, 0),
    )


def with_median_scatter(source: Source, state: State, by_group: bool, overfit: bool) -> State:
    """Return the state with the scatter that leaves half the rows within the median of |z|."""
    sizes, source = source.measured_sizes[state.owners], source.measured()
    rows, lengths = source.rows(state), source.lengths(state)
    edges = _edges(lengths)
    hidden = np.broadcast_to(
        1 + overfit * OVERFIT * source.table.n_free / _rows(source, state.owners)[:, None],
        sizes.shape,
    )
    weights = rows.given
    if state.departures is not None:  # a small group's middle row lies on its line
        weights = weights * ((sizes >= OWN_ROWS).ravel().repeat(lengths) | ~_is_exact(rows))
    squares = rows.residual**2 * (hidden / MEDIAN_SQUARE).ravel().repeat(lengths)
    excess, medians = (squares - rows.stated) / rows.scatter_unit, _kernels.kernel.medians
    by_task = np.ascontiguousarray(edges[:: sizes.shape[1]])
    pooled = np.fmax(medians(excess, weights, by_task), state.least_scatter)
    least = np.where(by_group & (sizes >= OWN_ROWS), state.least_scatter[:, None], pooled[:, None])
    own = medians(excess, weights, edges).reshape(sizes.shape) if by_group else least
    scatter = np.fmax(np.where(sizes > OWN_ROWS // 4, own, least), least)
    return state._replace(scatter=scatter, pooled_scatter=pooled)


def with_effects(source: Source, state: State, vary: bool) -> State:
    """Return a start for groups with effects. Their offsets may be far larger than the noise."""
    shape, count = state.copies.shape, len(state.owners)
    state = state._replace(
        departures=np.zeros((*shape, source.parameters.stop)),
        fitted=np.zeros(shape),
        spreads=np.zeros((count, 2)),
        trust=np.ones((*shape, 2)),
        strictness=np.ones(count),
    )
    for done in range(ROUNDS):
        assert state.departures is not None and state.spreads is not None
        rows, edges = source.measured().rows(state), _edges(source.lengths(state))
        middles = np.nan_to_num(_kernels.kernel.medians(rows.residual, rows.given, edges))
        if source.table.formula.link == Link.EXPONENTIAL:
            middles = np.log(np.maximum(1 + middles, np.finfo(float).eps))
        state.departures[..., 0] += middles.reshape(shape)
        if not done:
            state.spreads[:, 0] = np.square(state.departures[..., 0]).mean(axis=1)
        state = with_median_scatter(source, state, by_group=True, overfit=False)
        state = group_effects.advance(source, vary and done > 0, False, state)[0]
    return state


def without_remote_rows(state: State, clouds: Clouds | None) -> State:
    """Return the state with only the rows of its problem's main cloud."""
    if clouds is None:
        return state
    return state._replace(
        centres=clouds.centres[state.owners], whiteners=clouds.whiteners[state.owners]
    )


def _is_exact(rows: Rows) -> Mask:
    return rows.residual**2 < LEAST_SCATTER


def _rows(source: Source, owners: Indices) -> Floats:
    mass, row = source.table.totals[owners].T
    return mass / row


def _edges(lengths: Indices) -> Indices:
    return np.concatenate(([0], lengths.cumsum()))
