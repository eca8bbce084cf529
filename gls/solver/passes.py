"""Passes over the rows at each problem's minimum, a chunk at a time."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gls.arrays import Floats, Indices
from gls.problem.table import Table
from gls.solver.evaluation import Evaluator, Rows
from gls.threads import LEAST_SHARE, SERIAL, Threads

CHUNK = 1 << 13  # slots: a chunk stays in cache, and memory does not grow with the rows


class Chunk(NamedTuple):
    """Some slots and their quantities. `owners` counts from the first of its `problems`."""

    slots: slice
    problems: slice
    owners: Indices
    rows: Rows


def map_chunks[Result](
    function: Callable[[Chunk], Result],
    table: Table,
    evaluator: Evaluator,
    threads: Threads,
    sigma_response: Floats | None = None,
) -> list[Result]:
    """Return the function of every chunk, in order. Design and scores need the response."""
    edges = table.edges

    @np.errstate(all="ignore")  # an unverified fit may be infinitely far from its rows
    def visit(bounds: tuple[int, int]) -> Result:
        low, high = (edges.searchsorted([bounds[0], bounds[1] - 1], "right") - 1).tolist()
        if bounds[0] == edges[low]:
            evaluator.supply(low)
        lengths = np.diff([bounds[0], *edges[low + 1 : high + 1].tolist(), bounds[1]])
        owners = np.arange(len(lengths)).repeat(lengths)
        return function(
            Chunk(
                slice(*bounds),
                slice(low, high + 1),
                owners,
                evaluator.rows(low, *bounds, sigma_response),
            )
        )

    # A supplied formula's values are supplied for one problem at a time.
    stops = (np.unique(edges) if table.formula.in_python else edges[[0, -1]]).tolist()
    chunks = [
        (first, min(first + CHUNK, stop))
        for start, stop in itertools.pairwise(stops)
        for first in range(start, stop, CHUNK)
    ]
    serial = table.formula.in_python or stops[-1] < 2 * LEAST_SHARE
    return (SERIAL if serial else threads).map(visit, chunks)
