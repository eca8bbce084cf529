"""Checking a user's function on the data, and finding its starting values."""

import numpy as np

from gls.arrays import Floats
from gls.exceptions import InputError
from gls.inputs.dataset import Dataset
from gls.models.function import Function
from gls.problem.restrictions import Restrictions
from gls.problem.rough_fit import RoughFit
from gls.problem.table import Table


def first_values(function: Function, restrictions: Restrictions) -> Floats:
    """Return where the search begins: as given, else the signature's defaults, else ones."""
    values = np.array(function.defaults)
    if restrictions.box is not None:
        low, high = restrictions.box
        outside = (values <= low) | (values >= high)
        for j in np.flatnonzero(outside):
            edge, way = (low[j], 1) if np.isfinite(low[j]) else (high[j], -1)
            values[j] = edge + way * min((high[j] - low[j]) / 2, max(abs(edge), 1))
    if restrictions.start is not None:
        values = np.where(np.isnan(restrictions.start), values, restrictions.start)
    for name, value in restrictions.fixed.items():
        values[function.parameters.index(name)] = value
    return values


def check_function(function: Function, dataset: Dataset, values: Floats) -> None:
    """Refuse a function that fails on the data, or whose value for a row depends on the others."""
    x = np.array([variable.values for variable in dataset.variables[:-1]])
    mean = function(x, values)
    if not np.isfinite(mean).all():
        raise InputError(
            f"The model function {function.name} returned NaN or infinity in "
            f"{dataset.name_rows(~np.isfinite(mean))} at {function.describe(values)}. "
            "Check its domain, or give start= values where it is finite."
        )
    half = slice(dataset.n // 2, None)
    alone = function(np.ascontiguousarray(x[:, half]), values)
    if not np.allclose(alone, mean[half], rtol=1e-9, atol=1e-12 * np.abs(mean).max()):
        raise InputError(
            f"The model function {function.name} gives a row a value that depends on the other "
            "rows, as x.mean() would. Compute such constants outside the function."
        )


def with_guesses(table: Table, restrictions: Restrictions, values: Floats, weighted: bool) -> Table:
    """Return the table with each problem's starting values, and units that make them near 1."""
    assert table.function is not None
    free = np.array([name not in restrictions.fixed for name in table.function.parameters])
    unknown = free if restrictions.start is None else free & np.isnan(restrictions.start)
    sizes, told = np.where(values != 0, np.abs(values), 1), restrictions.start is not None
    if told and table.most_rows > 2 * table.sample_size:
        table = table._replace(
            sample_size=max(table.sample_size, _rows_needed(table, values, sizes))
        )
    guesses = np.full((table.n_problems, len(values)), np.nan)
    units = np.ones((table.n_problems, len(values)))
    for k in np.flatnonzero(table.totals[:, 0] > 0).tolist():
        rough = RoughFit(table, k, free, restrictions.box)
        guesses[k] = rough.search(values, unknown, rough.weighted if weighted else rough.plain)
        if told and rough.typical_miss(values) < rough.typical_miss(guesses[k]):
            guesses[k] = values  # outliers have dragged the fit away from a good start
        reach = rough.function.reach(rough.x, guesses[k], sizes)
        # Its own size, unless it is a position far from zero, or zero itself. Powers of two, so
        # that fixed values and bounds survive the scaling exactly.
        unit = np.clip(np.abs(guesses[k]), np.minimum(reach, sizes), 100 * reach)
        units[k] = np.exp2(np.round(np.log2(unit)))
    return table._replace(
        units=units, guesses=guesses / units, given=values / units if told else None
    )


@np.errstate(all="ignore")
def _rows_needed(table: Table, values: Floats, sizes: Floats) -> int:
    """Return the sample that holds 20 of the rows that set each parameter, as for a narrow line."""
    assert table.function is not None
    x = table.columns[: table.n_predictors, : table.starts[-1]]
    mean, share = table.function(x, values), 1.0
    for nudge in np.diag(1e-6 * sizes):
        squares = np.square(table.function(x, values + nudge) - mean)
        share = np.fmin(share, squares.mean() ** 2 / np.square(squares).mean())
    return int(20 / max(share, 1 / x.shape[1]))
