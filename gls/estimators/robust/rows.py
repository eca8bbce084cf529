"""Where a batch of tasks stands, and the passes over the rows there.

The kernels see every law as a plane in the columns (1, u). For a built-in model u is x. For a
supplied formula it is d mean / d theta, and the column of ones serves the groups' offsets alone.
A *cell* is one group of one task.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Indices, Mask
from gls.estimators.robust.limits import MOST_ROOM, stand_ins
from gls.estimators.robust.weighting import Weighting
from gls.models.interface import Supplier
from gls.problem.table import LANES, Table
from gls.solver.matrices import free_directions, invert
from gls.threads import SERIAL, Threads

PIECE = 1 << 13  # slots. Pieces are added in order, so no result depends on the threads


class State(NamedTuple):
    """The unknowns of each task. Arrays run over tasks, then groups."""

    owners: Indices  # each task's problem
    copies: Floats  # how often each group counts: 0 if it is absent, 2 if it was drawn twice
    theta: Floats
    scatter: Floats  # squared
    pooled_scatter: Floats  # that of a typical group
    least_scatter: Floats
    narrowing: Floats  # see `weighting.narrowing_for`
    real: Floats  # the share of the stated variances that the rows show, up to 1
    loss: Floats  # the kernel's, at the state before
    allowed_loss: Floats  # here; more means that the step from there has overshot a curve
    definite: Floats  # 1 if the information was definite there
    weights: Floats | None = None  # by slot, in place of the table's
    # Rows are left out where whiteners @ (x - their group's centre) is longer than 1.
    centres: Floats | None = None
    whiteners: Floats | None = None
    # With group effects:
    departures: Floats | None = None  # of the plane through each group's rows, from the law
    fitted: Floats | None = None  # the degrees of freedom that its slopes take from those rows
    spreads: Floats | None = None  # the variance of the offsets; the multiple for the slopes
    trust: Floats | None = None  # the weight of each group's offset, and of its slopes
    strictness: Floats | None = None  # times the least variation that counts as real within a group

    @property
    def unknowns(self) -> tuple[str, ...]:
        """The fields that an iteration solves for."""
        common = "theta", "scatter", "pooled_scatter", "narrowing", "real"
        return (*common, "departures", "fitted", "spreads", "trust")

    def take(self, chosen: Indices | Mask | slice) -> State:
        """Return some of the tasks."""
        return State._make(None if own is None else own[chosen] for own in self)

    def with_tasks(self, tasks: Indices, others: State) -> State:
        """Return a copy with some of the tasks replaced."""
        copy = self.take(np.arange(len(self.owners)))
        for whole, own in zip(copy, others, strict=True):
            if whole is not None and own is not None:
                whole[tasks] = own
        return copy

    def followed_by(self, others: State) -> State:
        """Return these tasks, and then some others."""
        pairs = zip(self, others, strict=True)
        return State._make(None if a is None or b is None else np.concat([a, b]) for a, b in pairs)


class Sums(NamedTuple):
    """Sums over each cell's rows, all times the user's weights.

    A row has the variance v, of which the error bars explain e; the standardised residual z; the
    weight w; the precision p = w / v; and a = (d v / d scatter^2) / v. Its errors on u have the
    covariance C, and q = (d v / d slopes) / 2 is minus their covariance with its residual.
    """

    rows: Floats  # 1
    kept: Floats  # w
    kept_squared: Floats  # w^2
    slope: Floats  # psi' = d (z w) / d z
    slope_squared: Floats
    square: Floats  # w z^2
    score_squared: Floats  # (w z)^2
    precision_squared: Floats  # p^2
    stated: Floats  # p e
    share: Floats  # w a
    share_square: Floats  # w a z^2
    share_squared: Floats  # w a^2
    loss: Floats
    log_variance: Floats  # on the fitted scale; 0 unless asked for
    gram: Floats  # p c c', for c = (1, u, residual)
    noise: Floats  # p C
    bias: Floats  # p q
    mean_bias: Floats  # p^2 q

    def total(self, copies: Floats) -> Sums:
        """Return the sums over all of each task's groups, as one group."""
        if copies.shape[1] == 1:
            return self
        return Sums._make(np.einsum("tg,tg...->t...", copies, own)[:, None] for own in self)


class Rows(NamedTuple):
    """Per-slot quantities. A power law's residual and variances are relative to its mean."""

    mean: Floats
    residual: Floats
    stated: Floats  # the variance that the error bars explain
    scatter_unit: Floats  # d variance / d scatter^2
    inverse_variance: Floats
    given: Floats  # the user's weight, in rows; 0 for padding and for a remote row
    weight: Floats
    design: Floats  # (parameters, slots), if asked for
    scores: Floats


class _Point(NamedTuple):
    theta: Floats
    narrowing: Floats
    real: Floats
    trimmed: Floats | None  # for a power law
    scatter: Floats
    lines: Floats | None
    centres: Floats | None
    whiteners: Floats | None


class Source:
    """A table, as the robust kernels read it."""

    def __init__(
        self, table: Table, weighting: Weighting, scatter_is_relative: bool, threads: Threads
    ) -> None:
        self.table, self.weighting, self.threads = table, weighting, threads
        self.scatter_is_relative, self.origins = scatter_is_relative, table.x_origins
        self.constants = weighting.constants._asdict()
        self.stand_ins = (stand_ins(weighting), MOST_ROOM) if table.has_limits else None
        self.is_supplied = table.formula.in_python
        self.parameters = slice(int(self.is_supplied), table.n_parameters + self.is_supplied)
        self.variance_follows_mean = scatter_is_relative or table.y_error_is_relative
        self.has_x_errors = len(table.terms) > 1
        self._free = None if table.equalities is None else free_directions(table.equalities)
        self._supplier: tuple[int, Supplier] | None = None  # with its problem
        self._supplied: tuple[Any, Floats] = None, np.empty((0, 0))  # the last point, and its rows
        problems = np.arange(table.n_problems)
        self.sizes = table.group_sizes(problems)
        self.measured_sizes = table.measured_sizes(problems) if table.has_limits else self.sizes
        segments = table.segments[:-1, None] + np.arange(table.most_segments)
        self._firsts = table.starts.take(segments, mode="clip")
        self._lengths = -(-self.sizes // LANES) * LANES

    def on(self, table: Table) -> Source:
        """Return the same for another table, such as a sample."""
        if table is self.table:
            return self
        return Source(table, self.weighting, self.scatter_is_relative, self.threads)

    def measured(self) -> Source:
        """Return the same with no weight on limits, which would mislead a median."""
        return self.on(self.table.measured())

    def has_limits(self, owners: Indices) -> Mask:
        """Tell which of some problems have limits on y."""
        if not self.table.has_limits:
            return np.zeros(len(owners), bool)
        return (self.measured_sizes[owners] < self.table.used_sizes(owners)).any(axis=1)

    def inverse(self, owners: Indices, information: Floats) -> Floats:
        """Return each task's inverse, on the directions that its equalities leave free."""
        return self.extended(owners, invert(self.restricted(owners, information)))

    def restricted(self, owners: Indices, matrices: Floats) -> Floats:
        """Return each task's matrix on the directions that its equalities leave free."""
        return (
            matrices
            if self._free is None
            else self._free[owners].mT @ matrices @ self._free[owners]
        )

    def extended(self, owners: Indices, matrices: Floats) -> Floats:
        """Return matrices on those directions as matrices over theta."""
        return (
            matrices
            if self._free is None
            else self._free[owners] @ matrices @ self._free[owners].mT
        )

    def sums(self, state: State, with_logs: bool = False) -> Sums:
        """Return the sums of every cell."""
        pieces, k = self.pieces(state), self.parameters.stop - 1
        count, shape = len(pieces), state.copies.shape
        scalars, biases = np.zeros((Sums._fields.index("gram"), count)), np.zeros((2, count, k))
        gram, noise = np.zeros((count, k + 2, k + 2)), np.zeros((count, k, k))

        def add(arguments: tuple[Any, ...], first: int, low: int, high: int) -> None:
            kernel = _kernels.kernel.RobustSums(*arguments)
            kernel.sum(pieces, with_logs, scalars, gram, noise, biases, first + low, first + high)

        threads = SERIAL if self.is_supplied else self.threads
        for arguments, first, last in self._calls(state, pieces):
            rows = self.table.most_rows * shape[0]
            threads.split(partial(add, arguments, first), last - first, rows)
        arrays = [gram, noise, *biases]
        if count > state.copies.size:
            firsts = pieces[:, 0].searchsorted(np.arange(state.copies.size))
            scalars = np.add.reduceat(scalars, firsts, 1)
            arrays = [np.add.reduceat(own, firsts) for own in arrays]
        return Sums(
            *scalars.reshape(-1, *shape), *(own.reshape(shape + own.shape[1:]) for own in arrays)
        )

    def rows(
        self, state: State, pieces: Indices | None = None, corrections: Floats | None = None
    ) -> Rows:
        """Return the slots of some pieces, or of every cell, one after another.

        The design and the scores need each task's multiple of the correction for errors on x.
        """
        pieces = self.pieces(state) if pieces is None else pieces
        columns, parts = 0 if corrections is None else self.parameters.stop, []
        for arguments, first, last in self._calls(state, pieces):
            own = pieces[first:last]
            parts.append(np.empty((7 + 2 * columns, (own[:, 2] - own[:, 1]).sum())))
            _kernels.kernel.RobustRows(*arguments).write(own, corrections, parts[-1])
        out = parts[0] if len(parts) == 1 else np.concatenate(parts, 1)
        design, scores = out[7 : 7 + columns], out[7 + columns :]
        return Rows._make([*out[:7], design[self.parameters], scores[self.parameters]])

    def lengths(self, state: State) -> Indices:
        """Return the slots that each cell has in `rows`."""
        return (self._lengths[state.owners] * (state.copies > 0)).ravel()

    def slots(self, state: State) -> Indices:
        """Return the table's slot for each of `rows`. Those of an absent group are skipped."""
        firsts, lengths = self._firsts[state.owners].ravel(), self.lengths(state)
        return np.arange(lengths.sum()) + (firsts - lengths.cumsum() + lengths).repeat(lengths)

    def pieces(self, state: State) -> Indices:
        """Return (cell, first slot, end) for each piece of work, at least one for every cell."""
        firsts, lengths = self._firsts[state.owners].ravel(), self.lengths(state)
        pieces = np.empty((len(firsts), 3), np.intp)
        pieces[:, 0], pieces[:, 1], pieces[:, 2] = np.arange(len(firsts)), firsts, firsts + lengths
        if self.table.most_rows > PIECE:
            counts = np.maximum(-(-lengths // PIECE), 1)
            pieces = pieces.repeat(counts, 0)
            pieces[:, 1] += PIECE * (
                np.arange(len(pieces)) - (counts.cumsum() - counts).repeat(counts)
            )
            pieces[:, 2] = np.minimum(pieces[:, 2], pieces[:, 1] + PIECE)
        return pieces

    def _calls(self, state: State, pieces: Indices) -> Iterator[tuple[tuple[Any, ...], int, int]]:
        """Yield a kernel's arguments with its range of pieces. A formula is supplied by task."""
        lines = state.departures
        if lines is not None and not self.is_supplied:
            lines = lines + state.theta[:, None]
        point = _Point(
            state.theta,
            state.narrowing,
            state.real,
            None if self.table.x_skews is None else self.weighting.clean(state.narrowing).trimmed,
            state.scatter,
            lines,
            state.centres,
            state.whiteners,
        )
        arguments = self, point, state.owners, state.weights
        if not self.is_supplied:
            yield (*arguments, None), 0, len(pieces)
            return
        tasks = pieces[:, 0] // state.copies.shape[1]
        for task in np.unique(tasks).tolist():
            first, last = tasks.searchsorted([task, task + 1])
            yield (
                (*arguments, self._supply(int(state.owners[task]), state.theta[task])),
                first,
                last,
            )

    def _supply(self, problem: int, theta: Floats) -> Floats:
        """Return a formula's rows, and then vectors whose outer products are each row's C."""
        if not self.sizes[problem].any():
            return np.empty((0, 0))
        if self._supplier is None or self._supplier[0] != problem:
            self._supplier = problem, self.table.supplier(problem, True, self.scatter_is_relative)
        # A pass in chunks asks for the same rows again and again.
        if self._supplied[0] != (key := (problem, theta.tobytes())):
            own = self._supplier[1]
            self._supplied = key, (own.values_and_noise if self.has_x_errors else own.values)(theta)
        return self._supplied[1]
