"""Sets of rows that vary together: what a covariance sums over, and the bootstrap draws."""

from typing import NamedTuple

import numpy as np

from gls.arrays import Indices
from gls.inputs.labels import Labels, nest
from gls.problem.problem import Problem
from gls.problem.table import Table


class Clustering(NamedTuple):
    """Each slot's cluster (any, for padding), and each cluster's segment, in ascending order."""

    of_slot: Indices
    segments: Indices


def group_clustering(table: Table) -> Clustering:
    """Return the groups."""
    segments = np.arange(len(table.sizes))
    return Clustering(segments.repeat(np.diff(table.starts)), segments)


def row_clustering(table: Table) -> Clustering:
    """Return the rows, each on its own."""
    segments = group_clustering(table)
    real = np.arange(len(segments.of_slot)) < (table.starts[:-1] + table.sizes)[segments.of_slot]
    return Clustering(real.cumsum() - 1, segments.segments.repeat(table.sizes))


def stated_clustering(problem: Problem) -> Clustering:
    """Return the user's clusters, nested within the groups."""
    assert problem.clusters is not None
    groups = group_clustering(problem.table)
    slots = np.arange(problem.table.most_rows) if problem.slots is None else problem.slots
    pairs, segments, _ = nest(Labels(groups.of_slot[slots], groups.segments), problem.clusters)
    of_slot = np.zeros(len(groups.of_slot), np.intp)
    of_slot[slots] = pairs.codes
    return Clustering(of_slot, segments)
