"""The starting values of a supplied formula, and the sizes that make its parameters near 1."""

import numpy as np

from gls.arrays import Floats
from gls.inputs.dataset import Dataset
from gls.models.model import Model
from gls.problem.restrictions import Restrictions
from gls.problem.table import Table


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
    x = np.array([variable.values for variable in dataset.variables[:-1]])
    if model.text is None:  # a written law has no start of its own to fail at
        formula.check(x, values, dataset.name_rows)
    free = np.array([name not in restrictions.fixed for name in model.parameters])
    given = None if restrictions.start is None else ~np.isnan(restrictions.start)
    if given is not None and table.is_large:
        table = table._replace(sample_size=max(table.sample_size, formula.rows_needed(x, values)))
    guesses = np.full((table.n_problems, len(values)), np.nan)
    sizes = np.ones(guesses.shape)
    for k in np.flatnonzero(table.totals[:, 0] > 0).tolist():
        slots = table.slots(k)._replace(free=free, bounds=restrictions.box)  # at sizes of 1
        if has_offsets:
            lengths = np.diff(table.starts[table.segments[k] : table.segments[k + 1] + 1])
            slots = slots._replace(groups=np.arange(len(lengths)).repeat(lengths))
        guesses[k], sizes[k] = formula.guess(slots, values, given, weighted)
    return table._replace(
        parameter_sizes=sizes,
        guesses=guesses / sizes,
        given=None if given is None else values / sizes,
    )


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
