"""The main cloud of each problem's predictors, about their groups' own centres.

Rows displaced in x can flatten a law while their residuals stay modest, so that no weight in the
residual finds them. They lie outside this cloud. A whole group that is unusual does not.
"""

from typing import NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Mask, reciprocal
from gls.problem.table import Table
from gls.solver.matrices import diagonal, joint_axes

LEAST_GROUP = 3  # rows: with fewer, a group's centre is as far out as its rows
ROWS_BY_PREDICTOR, SPARE_ROWS = 5, 10  # with fewer, chance makes too many rows look remote
EDGE = 2.576  # the normal quantile beyond which lies 0.5 % of a normal cloud
CONCENTRATIONS = 2  # fits of the cloud to its central half; a third changes 1 % of the rows
# The remote rows' share of the whole spread, in that of one predictor. A normal cloud has 0.05 for
# one predictor and 0.12 for eight; at 0.25 they could flatten a slope by a fifth.
NOTABLE = 0.25
RIDGE = 1e-9


class Clouds(NamedTuple):
    """By problem; see `rows.State`. A problem without notable remote rows has zero whiteners."""

    centres: Floats
    whiteners: Floats
    notable: Mask


@np.errstate(all="ignore")
def find_clouds(table: Table) -> Clouds | None:
    """Return the clouds of a table that is a sample, if any has notable remote rows."""
    m, kernel = table.n_predictors, _kernels.kernel
    least = ROWS_BY_PREDICTOR * m + SPARE_ROWS
    if table.formula.in_python or table.most_rows < least:
        return None
    starts, edges = table.starts - table.starts[0], table.edges - table.starts[0]
    lengths, owners = np.diff(starts), np.arange(table.n_problems).repeat(np.diff(edges))
    weights, x = table.all_weights(), table.columns[:m, table.starts[0] : table.starts[-1]]
    centres = np.nan_to_num([kernel.medians(own, weights, starts) for own in x])
    offsets = x - centres.repeat(lengths, 1)
    weights = weights * (table.sizes >= LEAST_GROUP).repeat(lengths)
    # A predictor that is the same in most of a group's rows has no cloud to be remote from.
    inverse = reciprocal(np.array([kernel.medians(own * own, weights, edges) for own in offsets]))
    offsets *= np.sqrt(inverse).repeat(np.diff(edges), 1)
    squares, ninth = np.square(offsets).sum(axis=0), 2 / (9 * np.count_nonzero(inverse, 0))
    # A chi-square's quantile over its median, by Wilson and Hilferty (1931).
    edge = (1 + EDGE * np.sqrt(ninth) / (1 - ninth)) ** 3
    for limit in [*[1.0] * CONCENTRATIONS, edge]:
        inside = squares <= (limit * kernel.medians(squares, weights, edges))[owners]
        spread = np.zeros((table.n_problems, m, m))
        kernel.add_grams(offsets, weights * inside, owners, spread)
        diagonal(spread)[:] += RIDGE * diagonal(spread).max(axis=1, keepdims=True)
        axes = joint_axes(np.zeros(spread.shape), spread)[1]
        squares = kernel.quadratic_forms(offsets, axes.mT @ axes, owners)
    limits = edge * kernel.medians(squares, weights, edges)
    inside = squares <= limits[owners]
    mass, core, remote = (
        np.bincount(owners, own, table.n_problems)
        for own in (weights, weights * squares * inside, weights * squares * ~inside)
    )
    notable = (remote > NOTABLE * core * (4.5 * ninth)) & (mass >= least * table.totals[:, 1])
    if not notable.any():
        return None
    whiteners = axes * np.sqrt(inverse.T / limits[:, None])[:, None]
    segments = table.segments[:-1, None] + np.arange(table.most_segments)
    return Clouds(
        centres.T.take(segments, 0, mode="clip"),
        np.where(notable[:, None, None], whiteners, 0),
        notable,
    )
