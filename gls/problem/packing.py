"""From a dataset to a table: sort the rows into slots, and put them on the fitted scale."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gls import _kernels
from gls._kernels import rows
from gls.arrays import Floats, Indices
from gls.inputs.dataset import Dataset
from gls.inputs.labels import nest
from gls.models.interface import Link
from gls.models.model import Model
from gls.problem.table import LANES, Table, count_weights, sum_ranges
from gls.threads import Threads

# What the kernel does to a variable and to its column of errors.
LOGGED, CENTRED, SCALED, ERROR_OVER_VALUE, ERROR_TIMES_VALUE, ERROR_SCALED = 1, 2, 4, 8, 16, 32
# A sample of so many rows finds theta to a quarter of the scatter or better, and knows its sum to
# 5 %. That tells one basin from another.
LEAST_SAMPLE, SAMPLE_BY_PARAMETER = 384, 16


class Layout(NamedTuple):
    """Where the rows go."""

    starts: Indices
    sizes: Indices
    segments: Indices
    slots: Indices | None  # of each row; None when that is its position
    groups: Indices | None  # the group of each segment


def lay_out(dataset: Dataset) -> Layout:
    """Give each row a slot, in order of subset and then of group."""
    groups, subsets = dataset.groups, dataset.subsets
    if groups is not None:
        labels, owners, segment_groups = nest(subsets, groups)
        segments = np.searchsorted(owners, np.arange(len(subsets.names) + 1 if subsets else 2))
    elif subsets is not None:
        labels, segment_groups, segments = subsets, None, np.arange(len(subsets.names) + 1)
    else:
        end = -(-dataset.n // LANES) * LANES
        return Layout(np.array([0, end]), np.array([dataset.n]), np.array([0, 1]), None, None)
    starts, sizes, slots = rows.assign_slots(labels.codes, len(labels.names))
    return Layout(starts, sizes, segments, slots, segment_groups)


def choose_treatments(dataset: Dataset, model: Model, centre_x: bool, centre_y: bool) -> list[int]:
    """Return what is done to each variable."""
    formula, treatments = model.formula, []
    for j, error in enumerate(dataset.errors):
        is_y, relative = j == len(dataset.errors) - 1, error is not None and error.relative
        if formula.logs_y if is_y else j < model.n_logged:
            treatment = LOGGED | SCALED | ERROR_SCALED | (0 if relative else ERROR_OVER_VALUE)
            treatment |= CENTRED if (formula.is_linear if is_y else centre_x) else 0
        elif is_y:  # a relative error stays so: the kernel refers it to y, or to the mean
            treatment = SCALED | (0 if relative else ERROR_SCALED)
            treatment |= CENTRED if centre_y and not relative and formula.is_linear else 0
        else:
            treatment = ERROR_SCALED | (ERROR_TIMES_VALUE if relative else 0)
            if not formula.in_python:
                treatment |= SCALED | (CENTRED if centre_x else 0)
        treatments.append(treatment)
    return treatments


def pack(
    dataset: Dataset, model: Model, layout: Layout, treatments: list[int], threads: Threads
) -> Table:
    """Return the table of a dataset, as yet without restrictions or starting values."""
    n, m, n_slots = dataset.n, len(treatments) - 1, int(layout.starts[-1])
    sources = [variable.values for variable in dataset.variables]
    if dataset.weights is not None:
        sources.append(dataset.weights)
    error_columns = [-1] * (m + 1)
    for j, error in enumerate(dataset.errors):
        varies = treatments[j] & (ERROR_OVER_VALUE | ERROR_TIMES_VALUE)
        if error is not None and (error.by_row or (varies and error.values.any())):
            error_columns[j] = len(sources)
            sources.append(error.for_rows(n, dataset.groups))
    pair_columns = []
    for first, second, values in dataset.correlations:
        by_row = values.ndim or error_columns[first] >= 0 or error_columns[second] >= 0
        pair_columns.append(len(sources) if by_row else -1)
        if by_row:
            sources.append(np.broadcast_to(values, n))
    if dataset.limits is not None:
        sources.append(dataset.limits)

    columns = rows.aligned_columns(len(sources), n_slots)
    threads.split(
        partial(_kernels.kernel.Sources(sources).copy_to_slots, layout.slots, columns), n, n
    )
    weight_column = -1 if dataset.weights is None else m + 1
    pad = partial(rows.pad, columns, layout.starts, layout.sizes, weight_column)
    threads.split(pad, len(layout.sizes), LANES * len(layout.sizes))

    count, kernel = len(layout.segments) - 1, _kernels.kernel
    edges, recipe = layout.starts[layout.segments], np.array([treatments, error_columns]).T.copy()
    sizes = np.array([n]) if count == 1 else sum_ranges(layout.sizes, layout.segments)
    centres, scales = np.empty((2, count, m + 1))
    place = partial(kernel.place_variables, columns, edges, sizes, recipe, centres, scales)
    threads.split(place, count, 2 * LANES * count)
    normalise = partial(kernel.normalise, columns, edges, recipe, centres, scales)
    threads.split(normalise, n_slots // LANES, n_slots)

    spans = layout.segments[1:] - layout.segments[:-1]
    deviations = _constant_deviations(
        dataset, layout, treatments, error_columns, scales.repeat(spans, 0)
    )
    # Terms number y as 0 and predictor j as j + 1, its place among the parameters.
    order = [m, *(j for j in range(m) if dataset.errors[j] is not None)]
    terms = [((j + 1) % (m + 1), (j + 1) % (m + 1), error_columns[j]) for j in order]
    levels = deviations.take(order, 1) ** 2
    for (first, second, values), column in zip(dataset.correlations, pair_columns, strict=True):
        terms.append((first + 1, (second + 1) % (m + 1), column))
        level = deviations[:, first] * deviations[:, second] * (values if column < 0 else 0)
        levels = np.column_stack([levels, level])
        for j in (first, second) if column >= 0 else ():
            if error_columns[j] >= 0:
                columns[column, :n_slots] *= np.sqrt(columns[error_columns[j], :n_slots])
            else:
                columns[column, :n_slots] *= deviations[:, j].repeat(np.diff(layout.starts))

    y_error, origins = dataset.errors[m], None
    proportional = [bool(own & ERROR_TIMES_VALUE) for own in treatments[:m]]
    if any(proportional) and not model.formula.in_python:
        origins = np.where(proportional, centres[:, :m] / scales[:, :m], np.inf)
    is_added = [
        error is not None and not (error.in_dex or error.is_symmetric_in_log)
        for error in dataset.errors[:m]
    ]
    return Table(
        formula=model.formula,
        n_parameters=len(model.parameters),
        n_predictors=m,
        columns=columns,
        weighted=dataset.weights is not None,
        has_limits=dataset.limits is not None,
        y_error_is_relative=y_error is not None and y_error.relative and not model.logs_y,
        terms=np.array(terms),
        levels=levels,
        starts=layout.starts,
        sizes=layout.sizes,
        most_rows=n if count == 1 else int(sizes.max()),
        most_segments=len(layout.sizes) if count == 1 else int(spans.max()),
        sample_size=max(LEAST_SAMPLE, SAMPLE_BY_PARAMETER * len(model.parameters)),
        segments=layout.segments,
        totals=count_weights(
            None if dataset.weights is None else columns[m + 1, :n_slots], edges, sizes
        ),
        centres=centres,
        scales=scales,
        x_origins=origins,
        x_skews=scales[:, :m] * is_added if model.formula.link == Link.EXPONENTIAL else None,
    )


def _constant_deviations(
    dataset: Dataset,
    layout: Layout,
    treatments: list[int],
    error_columns: list[int],
    scales: Floats,
) -> Floats:
    """Return, by segment and variable, the errors that need no column; 0 for the others."""
    deviations = np.zeros(scales.shape)
    for j, error in enumerate(dataset.errors):
        if error is not None and error_columns[j] < 0:
            values = error.values[layout.groups] if error.by_group else error.values
            deviations[:, j] = values / scales[:, j] if treatments[j] & ERROR_SCALED else values
    return deviations
