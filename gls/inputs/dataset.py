"""One call's data, read and checked. Nothing later knows of data frames or percent strings."""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Mask
from gls.exceptions import InputError, unknown_name
from gls.inputs.columns import Column, Reader, as_numbers, name_rows
from gls.inputs.correlations import Correlation, read_correlations, refuse_impossible
from gls.inputs.error_bars import ErrorBar, read_error_bar, read_x_error_bars
from gls.inputs.labels import Labels, encode
from gls.threads import Threads

MAX_PREDICTORS = 200

# The least value that a column may hold.
FINITE, POSITIVE, NOT_NEGATIVE = -sys.float_info.max, 5e-324, 0.0


class Dataset(NamedTuple):
    """Complete, finite rows. The arrays may be the caller's own, so are never written or kept."""

    variables: list[Column]  # the predictors, then y
    errors: list[ErrorBar | None]  # for each variable
    correlations: list[Correlation]
    weights: Floats | None
    groups: Labels | None
    clusters: Labels | None
    subsets: Labels | None
    flat: bool  # x was one flat array, and a user's function takes it so
    used: Mask | None = None  # which of the caller's rows these are, if some were dropped

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.variables[0].values)

    def name_rows(self, mask: Mask) -> str:
        """Name some rows by their positions in the caller's data."""
        return name_rows(
            np.flatnonzero(mask) if self.used is None else np.flatnonzero(self.used)[mask]
        )


def read_dataset(
    x: Any,
    y: Any,
    *,
    positive: bool,
    threads: Threads,
    data: Any = None,
    x_err: Any = None,
    y_err: Any = None,
    err: Any = None,
    corr: Any = None,
    weights: Any = None,
    groups: Any = None,
    clusters: Any = None,
    by: Any = None,
    missing: str = "raise",
) -> Dataset:
    """Read the data arguments of `gls.fit`. `positive` is for the models that take logs."""
    if not isinstance(missing, str) or missing not in ("raise", "drop"):
        raise unknown_name("missing", missing, ["raise", "drop"])
    reader = Reader(data)
    response = reader.column(y, "y", "y")
    if reader.n == 0:
        raise InputError("y has no rows; check the selection that made the data.")
    predictors, flat = reader.predictors(x)
    names = [column.name for column in predictors]
    if not 0 < len(names) <= MAX_PREDICTORS:
        raise InputError(f"x has {len(names)} predictors; it takes 1 to {MAX_PREDICTORS}.")
    if len(set(names)) < len(names):
        raise InputError(f"x names {Counter(names).most_common(1)[0][0]!r} twice; give it once.")
    group_labels = _read_labels(groups, reader, "groups")
    errors = [
        *read_x_error_bars(x_err, predictors, reader, group_labels),
        read_error_bar(y_err, response, reader, group_labels, "y_err"),
    ]
    if weights is not None:
        weights = reader.vector(as_numbers(reader.fetch(weights, "weights"), "weights"), "weights")
    names.append(response.name)
    dataset = Dataset(
        [*predictors, response],
        errors,
        read_correlations(corr, names, errors, reader),
        weights,
        group_labels,
        _read_labels(clusters, reader, "clusters"),
        _read_labels(by, reader, "by"),
        flat,
    )
    dataset = _complete_rows(dataset, positive, missing == "drop", threads)
    if dataset.correlations:
        refuse_impossible(dataset.correlations, names, dataset.name_rows)
    return dataset


def _read_labels(value: Any, reader: Reader, what: str) -> Labels | None:
    if value is None:
        return None
    labels = encode(reader.fetch(value, what), what)
    reader.check_length(len(labels.codes), what)
    return labels


def _numeric_columns(dataset: Dataset, positive: bool) -> list[tuple[str, Floats, float]]:
    found, errors = [], []  # apart, so that the columns of one array are checked together
    for variable, error in zip(dataset.variables, dataset.errors, strict=True):
        role = "y" if variable is dataset.variables[-1] else "x"
        suffix = "" if variable.name == role else f" ({variable.name!r})"
        found.append((role + suffix, variable.values, POSITIVE if positive else FINITE))
        if error is not None and error.by_row:
            errors.append((f"{role}_err{suffix}", error.values, NOT_NEGATIVE))
    found += errors
    found += [("corr", c.values, FINITE) for c in dataset.correlations if c.values.ndim]
    if dataset.weights is not None:
        found.append(("weights", dataset.weights, NOT_NEGATIVE))
    return found


def all_within(columns: list[Floats], floors: Sequence[float], threads: Threads) -> bool:
    """Tell whether equally long columns are all finite, and none falls below its floor."""
    check, n = partial(_kernels.kernel.Sources(columns).within, np.array(floors)), len(columns[0])
    return all(threads.split(check, n, n))


def _complete_rows(dataset: Dataset, positive: bool, drop: bool, threads: Threads) -> Dataset:
    columns = _numeric_columns(dataset, positive)
    labels = {"groups": dataset.groups, "clusters": dataset.clusters, "by": dataset.subsets}
    gaps = [(what, own.codes < 0) for what, own in labels.items() if own and not own.complete]
    _, arrays, floors = zip(*columns, strict=True)
    if not gaps and all_within(list(arrays), floors, threads):
        return dataset
    keep = np.ones(dataset.n, bool)
    for what, gap in [(what, np.isnan(values)) for what, values, _ in columns] + gaps:
        if gap.any() and not drop:
            raise InputError(
                f"{what} is missing (NaN, null or masked) in {dataset.name_rows(gap)}. "
                'Fill the gaps, or pass missing="drop" to leave those rows out.'
            )
        keep &= ~gap
    for what, values, floor in columns:
        if (bad := np.isinf(values) & keep).any():
            raise InputError(
                f"{what} is infinite in {dataset.name_rows(bad)}; correct or remove them."
            )
        if (bad := (values < floor) & keep).any():
            fault = "zero or negative" if floor == POSITIVE else "negative"
            remedy = (
                "A power law needs positive values: take magnitudes of signed quantities such as "
                "currents, and remove rows where 0 or -999 means missing."
                if floor == POSITIVE
                else "Errors and weights are zero or more."
            )
            raise InputError(f"{what} is {fault} in {dataset.name_rows(bad)}. {remedy}")
    if not keep.any():
        raise InputError('No rows are left after missing="drop": every row has a missing value.')
    return _take(dataset, keep)


def _take(dataset: Dataset, keep: Mask) -> Dataset:
    groups, remaining = dataset.groups.take(keep) if dataset.groups else (None, None)

    def take_error(error: ErrorBar | None) -> ErrorBar | None:
        if error is None or error.values.ndim == 0:
            return error
        return error._replace(values=error.values[remaining if error.by_group else keep])

    subsets = dataset.subsets  # one that loses every row keeps its label, and is reported
    return Dataset(
        [variable._replace(values=variable.values[keep]) for variable in dataset.variables],
        [take_error(error) for error in dataset.errors],
        [c._replace(values=c.values[keep]) if c.values.ndim else c for c in dataset.correlations],
        None if dataset.weights is None else dataset.weights[keep],
        groups,
        dataset.clusters.take(keep)[0] if dataset.clusters else None,
        Labels(subsets.codes[keep], subsets.names) if subsets else None,
        dataset.flat,
        keep,
    )
