"""The starting values of a supplied formula, and the sizes that make its parameters near 1."""

from dataclasses import replace

import numpy as np

from gls.arrays import Floats
from gls.inputs.dataset import Dataset
from gls.models.model import Model
from gls.models.row_order import suited
from gls.problem.restrictions import Restrictions
from gls.problem.table import Table


def with_checked_function(model: Model, dataset: Dataset, restrictions: Restrictions) -> Model:
    """Return the model with its function, if it has one, made fit to be called on any rows."""
    if model.function is None:
        return model
    x, values = _predictors(dataset), _first_values(model.function.defaults, model, restrictions)
    return replace(model, function=suited(model.function, x, values, dataset.name_rows))


def with_witness(model: Model, table: Table) -> Model:
    """Return the model with a record of its function's values near the first solution."""
    if model.function is None:
        return model
    assert table.guesses is not None and table.parameter_sizes is not None
    for k in np.flatnonzero(~np.isnan(table.guesses[:, 0]))[:1].tolist():
        values = table.guesses[k] * table.parameter_sizes[k]
        return replace(model, function=model.function.witnessed(table.slots(k).x, values))
    return model


def with_guesses(
    table: Table,
    model: Model,
    dataset: Dataset,
    restrictions: Restrictions,
    weighted: bool,
    has_offsets: bool,
) -> Table:
    """Return the table with each problem's starting values and sizes."""
    formula, values = table.supplied, _first_values(table.supplied.defaults, model, restrictions)
    free = np.array([name not in restrictions.fixed for name in model.parameters])
    given = None if restrictions.start is None else ~np.isnan(restrictions.start)
    if given is not None and table.is_large:
        needed = formula.rows_needed(_predictors(dataset), values)
        table = table._replace(sample_size=max(table.sample_size, needed))
    guesses = np.full((table.n_problems, len(values)), np.nan)
    sizes = np.ones(guesses.shape)
    measured = table.measured()
    for k in np.flatnonzero(measured.totals[:, 0] > 0).tolist():
        slots = measured.slots(k)._replace(free=free, bounds=restrictions.box)  # at sizes of 1
        if has_offsets:
            slots = slots._replace(groups=table.slot_groups(k))
        guesses[k], sizes[k] = formula.guess(slots, values, given, weighted)
    return table._replace(
        parameter_sizes=sizes,
        guesses=guesses / sizes,
        given=None if given is None else values / sizes,
    )


def _predictors(dataset: Dataset) -> Floats:
    return np.array([variable.values for variable in dataset.variables[:-1]])


def _first_values(defaults: tuple[float, ...], model: Model, restrictions: Restrictions) -> Floats:
    """Return where the search begins: as given, else the defaults, moved within the bounds."""
    values = np.array(defaults)
    if restrictions.box is not None:
        low, high = restrictions.box
        outside = (values <= low) | (values >= high)
        for j in np.flatnonzero(outside):
            edge, way = (low[j], 1) if np.isfinite(low[j]) else (high[j], -1)
            values[j] = edge + way * min((high[j] - low[j]) / 2, max(abs(edge), 1))
    if restrictions.start is not None:
        values = np.where(np.isnan(restrictions.start), values, restrictions.start)
    for name, value in restrictions.fixed.items():
        values[model.parameters.index(name)] = value
    return values
