"""The rows of one or many problems, laid out for the kernels.

Rows are sorted into *segments*, one for each group of each problem. A segment is padded to whole
strips of 8 *slots* with copies of its last row, at zero weight. Values are on the fitted scale,
less a centre and over a scale, so that the numbers are near 1 whatever the units.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gls._kernels import rows
from gls.arrays import Floats, Indices, Mask, reciprocal
from gls.models.interface import Formula, Normalisation, Slots, SuppliedFormula, Supplier
from gls.threads import SERIAL, Threads

LANES = 8
HESSIAN_SHARE = 200  # at this square of the parameters, a row's Hessian costs as much as its loss
MOST_REPEATS, WHOLE = 1000, 1e-9  # weights are counts if that near to whole multiples, below this
BY_PROBLEM = (
    "totals",
    "centres",
    "scales",
    "parameter_sizes",
    "guesses",
    "given",
    "equalities",
    "bounds",
    "intercept_rows",
    "x_origins",
    "x_skews",
)


class Table(NamedTuple):
    """Columns, segments and limits. The fields from `segments` on have an entry by problem."""

    formula: Formula
    n_parameters: int
    n_predictors: int
    columns: Floats  # the predictors, y, the weights if any, error covariances by row, `sides`
    weighted: bool
    has_limits: bool  # on y
    y_error_is_relative: bool
    terms: Indices  # (first, second, column or -1) of each covariance; y is 0, and is term 0
    levels: Floats  # (segments, terms): the covariances that are constant in a segment
    starts: Indices  # each segment's first slot, and the end of the last
    sizes: Indices  # each segment's rows
    most_rows: int  # of any problem
    most_segments: int
    sample_size: int  # rows that are enough to tell one basin from another
    segments: Indices  # each problem's first segment, and the end of the last
    totals: Floats  # the sum of the weights, and the weight that counts as one row
    centres: Floats  # of the predictors, then y
    scales: Floats
    parameter_sizes: Floats | None = None  # of a supplied formula
    guesses: Floats | None = None  # its starting values
    given: Floats | None = None  # the user's; NaN where there is none
    equalities: Floats | None = None  # (problems, equalities, parameters + 1)
    bounds: Floats | None = None  # (problems, 2, parameters)
    intercept_rows: Floats | None = None  # the first bound is on this . theta, the law at x = 0
    # For a plane with errors in proportion to x: centre / scale of each such predictor, else inf.
    x_origins: Floats | None = None
    # For a power law: the scale of each predictor whose error is added, and 0 for one in dex.
    x_skews: Floats | None = None

    @property
    def n_problems(self) -> int:
        """The number of independent problems."""
        return len(self.segments) - 1

    @property
    def n_free(self) -> int:
        """The parameters that the equalities leave free."""
        return self.n_parameters - (0 if self.equalities is None else self.equalities.shape[1])

    @property
    def edges(self) -> Indices:
        """Each problem's first slot, and the end of the last."""
        return self.starts[self.segments]

    @property
    def is_large(self) -> bool:
        """Whether a sample of the rows would be much quicker."""
        return self.most_rows > 2 * self.sample_size

    @property
    def normalisation(self) -> Normalisation:
        """How each problem's variables and parameters were brought near 1."""
        return Normalisation(self.centres, self.scales, self.parameter_sizes)

    @property
    def supplied(self) -> SuppliedFormula:
        """The formula, for a caller who knows that it is `in_python`."""
        assert isinstance(self.formula, SuppliedFormula)
        return self.formula

    def slots(self, problem: int) -> Slots:
        """Return one problem as a supplied formula sees it."""
        first, last = self.starts[self.segments[problem : problem + 2]]
        pairs, sizes = enumerate(self.terms[:, :2].tolist()), self.parameter_sizes
        return Slots(
            self.columns[: self.n_predictors, first:last],
            self.columns[self.n_predictors, first:last],
            self.scales[problem, -1],
            self.weights(problem),
            self.y_error_is_relative,
            [(one, other, self.covariance(k, problem)) for k, (one, other) in pairs],
            self.sample_size,
            self.free_parameters(problem),
            np.ones(self.n_parameters) if sizes is None else sizes[problem],
            None if self.bounds is None else self.bounds[problem],
            None if self.equalities is None else self.equalities[problem],
        )

    def slot_groups(self, problem: int) -> Indices:
        """Return the position of each slot's group among those of a problem."""
        lengths = np.diff(self.starts[self.segments[problem] : self.segments[problem + 1] + 1])
        return np.arange(len(lengths)).repeat(lengths)

    def supplier(self, problem: int, errors_follow_mean: bool, freezes_mean: bool) -> Supplier:
        """Return the source of one problem's means and variances, for a supplied formula."""
        return self.supplied.supplier(self.slots(problem), errors_follow_mean, freezes_mean)

    def rows(self) -> Indices:
        """Return the number of rows of each problem."""
        if self.n_problems == 1:
            return np.array([self.most_rows])
        return sum_ranges(self.sizes, self.segments)

    def free_parameters(self, problem: int) -> Mask:
        """Return which parameters no equality fixes on its own."""
        if self.equalities is None:
            return np.ones(self.n_parameters, bool)
        touched = self.equalities[problem, :, :-1] != 0
        return ~touched[touched.sum(axis=1) == 1].any(axis=0)

    def batch_rows(self, rows: int) -> int:
        """Return the rows that cost about as much as `rows` would with few parameters."""
        return rows // (1 + self.n_parameters**2 // HESSIAN_SHARE)

    def group_sizes(self, owners: Indices) -> Indices:
        """Return the rows of each group of some problems, with 0 past a problem's last."""
        segments = self.segments[owners, None] + np.arange(self.most_segments)
        return self.sizes.take(segments, mode="clip") * (segments < self.segments[owners + 1, None])

    def used_sizes(self, owners: Indices) -> Indices:
        """Return `group_sizes`, of the rows that have weight."""
        if not self.weighted:
            return self.group_sizes(owners)
        used = sum_ranges(self.all_weights() > 0, self.starts - self.starts[0])
        return self._replace(sizes=used).group_sizes(owners)

    def group_sums(self, by_slot: Floats | Mask) -> Floats:
        """Return the sum over each segment's slots. No segment may be empty."""
        return np.add.reduceat(by_slot, self.starts[:-1])

    def by_slot(self, by_group: Floats) -> Floats:
        """Return each slot's value from its segment's, or from one that they share."""
        return np.broadcast_to(by_group, len(self.sizes)).repeat(np.diff(self.starts))

    def fitted_values(self, j: int) -> Floats:
        """Return one problem's variable j (y is last, or -1) on the fitted scale, by slot."""
        column = self.columns[j % (self.n_predictors + 1), : self.starts[-1]]
        return column * self.scales[0, j] + self.centres[0, j]

    def weights(self, problem: int = 0) -> Floats:
        """Return the weight of each slot of a problem."""
        return self._weights(*self.segments[problem : problem + 2])

    def all_weights(self) -> Floats:
        """Return the weight of each slot of every problem."""
        return self._weights(0, len(self.sizes))

    def _weights(self, first: int, last: int) -> Floats:
        starts = self.starts[first : last + 1]
        ends = np.repeat(starts[:-1] + self.sizes[first:last], np.diff(starts))
        real = np.arange(starts[0], starts[-1]) < ends
        if self.weighted:
            return real * self.columns[self.n_predictors + 1, starts[0] : starts[-1]]
        return real.astype(np.float64)

    def sides(self) -> Floats:
        """Return 1 for each slot whose y is an upper limit, -1 for a lower one, and else 0."""
        first, last = self.starts[0], self.starts[-1]
        return self.columns[-1, first:last] if self.has_limits else np.zeros(last - first)

    def measured_weights(self) -> Floats:
        """Return the weight of each slot of every problem, with none on a limit."""
        return self.all_weights() * (self.sides() == 0) if self.has_limits else self.all_weights()

    def measured_sizes(self, owners: Indices) -> Indices:
        """Return `group_sizes`, of the rows that have weight and are no limits."""
        used = sum_ranges(self.measured_weights() > 0, self.starts - self.starts[0])
        return self._replace(sizes=used).group_sizes(owners)

    def measured(self) -> Table:
        """Return the table with no weight on its limits. That costs a copy, if it has any."""
        if not self.has_limits:
            return self
        first, last, place = self.starts[0], self.starts[-1], self.n_predictors + 1
        weights, rest = self.measured_weights(), place + self.weighted
        own, terms = self.columns[:-1, first:last], self.terms.copy()
        columns = rows.aligned_columns(len(own) + 1 - self.weighted, last - first)
        np.concatenate([own[:place], weights[None], own[rest:]], out=columns[:, : last - first])
        terms[terms[:, 2] >= 0, 2] += 1 - self.weighted
        return self._replace(
            columns=columns,
            weighted=True,
            has_limits=False,
            terms=terms,
            starts=self.starts - first,
            totals=count_weights(weights, self.edges - first, self.rows()),
        )

    def covariance(self, term: int, problem: int = 0) -> Floats:
        """Return one error covariance for each slot of a problem."""
        first, last = self.segments[problem : problem + 2]
        starts, column = self.starts[first : last + 1], self.terms[term, 2]
        if column >= 0:
            return self.columns[column, starts[0] : starts[-1]]
        return np.repeat(self.levels[first:last, term], np.diff(starts))

    def part(self, first: int, last: int) -> Table:
        """Return a range of the problems, sharing the columns."""
        low, high = self.segments[first], self.segments[last]
        segments, sizes = self.segments[first : last + 1] - low, self.sizes[low:high]
        present = (name for name in BY_PROBLEM if getattr(self, name) is not None)
        by_problem = {name: getattr(self, name)[first:last] for name in present}
        return self._replace(
            levels=self.levels[low:high],
            starts=self.starts[low : high + 1],
            sizes=sizes,
            segments=segments,
            most_rows=int(sum_ranges(sizes, segments).max()),
            most_segments=int(np.diff(segments).max()),
            **by_problem,
        )

    def sample(self) -> Table:
        """Return the table, or if it is large, rows enough for a start."""
        return (
            self.thinned(np.minimum(self.rows(), 2 * self.sample_size)) if self.is_large else self
        )

    def thinned(self, quotas: Indices, threads: Threads = SERIAL) -> Table:
        """Return a sample of so many rows from each problem. It keeps every segment."""
        return self._picked(self.segments, quotas, threads)

    def capped(self, most: int) -> Table:
        """Return a sample of at most so many rows of each group, if that is much smaller."""
        quotas = np.minimum(self.sizes, most)
        if 2 * quotas.sum() > self.sizes.sum():
            return self
        return self._picked(np.arange(len(quotas) + 1), quotas, SERIAL)

    def _picked(self, edges: Indices, quotas: Indices, threads: Threads) -> Table:
        """Return a sample with a quota of rows from the segments between each two edges."""
        picks, starts, sizes = rows.pick_rows(self.starts, self.sizes, edges, quotas)
        columns = rows.aligned_columns(len(self.columns), starts[-1])
        gather = partial(rows.gather, self.columns, picks, starts, sizes, columns)
        threads.split(gather, len(columns), 2 * len(picks))  # a scattered row costs two
        rows.pad(columns, starts, sizes, self.weight_column, 0, len(sizes))
        totals, kept = self.totals.copy(), sum_ranges(sizes, self.segments)
        totals[:, 0] *= kept / np.maximum(self.rows(), 1)
        return self._replace(
            columns=columns, starts=starts, sizes=sizes, most_rows=int(kept.max()), totals=totals
        )

    def without(self, segment: int) -> Table:
        """Return the one problem with a segment emptied, sharing the columns."""
        sizes = self.sizes.copy()
        sizes[segment] = 0
        rest = self._replace(sizes=sizes, most_rows=int(sizes.sum()))
        weights = rest.weights() if self.weighted else None
        return rest._replace(totals=count_weights(weights, self.edges, rest.rows()))

    @property
    def weight_column(self) -> int:
        """The column of the weights, or -1."""
        return self.n_predictors + 1 if self.weighted else -1


def sum_ranges(counts: Indices | Mask, edges: Indices) -> Indices:
    """Return the sum of the counts between each two edges; an empty range gives 0."""
    return np.diff(np.concatenate(([0], counts.cumsum()))[edges])


def count_weights(weights: Floats | None, edges: Indices, sizes: Indices) -> Floats:
    """Return each problem's total weight, and the weight that counts as one row.

    Weights that are all multiples of the least stand for repeated rows. Others count for Kish's
    effective number of rows.
    """
    totals = np.empty((len(sizes), 2))
    totals[:, 0], totals[:, 1] = sizes, 1
    if weights is not None:
        filled = sizes > 0
        firsts, positive = edges[:-1][filled], weights > 0
        mass = np.add.reduceat(weights, firsts)
        least = np.minimum.reduceat(np.where(positive, weights, np.inf), firsts)
        multiples = weights / least.repeat(np.diff(edges)[filled])
        whole = (np.abs(multiples - multiples.round()) < WHOLE) & (multiples < MOST_REPEATS)
        shares = weights * reciprocal(mass).repeat(np.diff(edges)[filled])
        mean = np.add.reduceat(weights * shares, firsts)
        totals[filled] = np.column_stack(
            [mass, np.where(np.logical_and.reduceat(whole, firsts), least, mean)]
        )
    return totals
