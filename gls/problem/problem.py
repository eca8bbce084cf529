"""The one immutable problem that a call's arguments become."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Indices, Mask
from gls.exceptions import InputError
from gls.families import Family, as_family
from gls.inputs.dataset import Dataset, read_dataset
from gls.inputs.labels import Labels
from gls.models.model import Model, read_model
from gls.options import DEFAULT_METHOD, POWER_LAWS
from gls.problem.criteria import Criterion, Form, Kind, read_criterion, read_form
from gls.problem.guessing import check_function, first_values, with_guesses
from gls.problem.packing import choose_treatments, lay_out, pack
from gls.problem.restrictions import Restrictions, read_restrictions, restrict
from gls.problem.table import Table
from gls.threads import Threads


class Problem(NamedTuple):
    """What is fitted, how, and how to get from the table back to the user's rows."""

    model: Model
    method: str
    form: str
    family: Family
    criterion: Criterion
    restrictions: Restrictions
    table: Table
    slots: Indices | None  # of each row; None when that is its position
    group_names: NDArray[Any] | None  # of each segment
    clusters: Labels | None
    subsets: Labels | None
    relative: tuple[bool, ...]  # for each variable: its error was given as a fraction
    used: Mask | None  # which of the caller's rows these are, if some were dropped

    def by_row(self, by_slot: NDArray[Any]) -> NDArray[Any]:
        """Return values in the order of the user's rows."""
        if self.slots is None:
            return by_slot[..., : self.table.most_rows]
        return by_slot.take(self.slots, -1)

    def member(self, k: int) -> "Problem":
        """Return one subset of a batch as a problem of its own."""
        assert self.subsets is not None
        assert self.slots is not None
        table, own = self.table.part(k, k + 1), self.subsets.codes == k
        first, last = table.starts[0], table.starts[-1]
        segments = slice(*self.table.segments[k : k + 2])
        return self._replace(
            table=table._replace(
                columns=table.columns[:, first:last].copy(), starts=table.starts - first
            ),
            slots=self.slots[own] - first,
            group_names=None if self.group_names is None else self.group_names[segments],
            clusters=self.clusters.take(own)[0] if self.clusters else None,
            subsets=None,
            used=None,
        )


def pose(
    x: Any,
    y: Any,
    threads: Threads,
    *,
    model: str | Callable[..., Any] = "linear",
    method: str = DEFAULT_METHOD,
    sigma_obs: str | None = None,
    family: str | Family = "normal",
    fixed: Any = None,
    bounds: Any = None,
    constraints: Any = None,
    start: Any = None,
    **data: Any,
) -> Problem:
    """Return the problem that the arguments of `gls.fit` describe."""
    dataset = read_dataset(
        x, y, positive=isinstance(model, str) and model in POWER_LAWS, threads=threads, **data
    )
    law, shape = read_model(model, dataset), as_family(family)
    form = read_form(sigma_obs, law.name)
    criterion = read_criterion(method, form, shape)
    restrictions = read_restrictions(law, fixed, bounds, constraints, start)
    _refuse_zero_spreads(dataset, method, criterion)

    layout = lay_out(dataset)
    treatments = choose_treatments(dataset, law, not restrictions.touch_first, form != "relative")
    table = pack(dataset, law, layout, treatments, threads)
    if law.function is not None:
        values = first_values(law.function, restrictions)
        check_function(law.function, dataset, values)
        table = with_guesses(table, restrictions, values, criterion.uses_error_bars)
    return Problem(
        law,
        method,
        form,
        shape,
        criterion,
        restrictions,
        restrict(table, law, restrictions),
        layout.slots,
        dataset.groups.names[layout.groups] if dataset.groups else None,
        dataset.clusters,
        dataset.subsets,
        tuple(error is not None and error.relative for error in dataset.errors),
        dataset.used,
    )


def _refuse_zero_spreads(dataset: Dataset, method: str, criterion: Criterion) -> None:
    """Refuse rows where sigma_mod or sigma_obs would be zero, and so the distance infinite."""
    if not criterion.uses_error_bars or criterion.kind == Kind.ROBUST:
        return
    y, y_error = dataset.variables[-1].values, dataset.errors[-1]
    if y_error is None:
        raise InputError(
            f'method="{method}" needs y_err, one standard deviation of y. '
            'Without error bars, use method="gls-robust" or "ols".'
        )
    refers_to_y = y_error.relative or criterion.form == Form.RELATIVE
    if np.count_nonzero(y_error.values) == y_error.values.size and (not refers_to_y or y.all()):
        return
    if criterion.form == Form.RELATIVE and not y.all():
        raise InputError(
            f'y is zero in {dataset.name_rows(y == 0)}, where sigma_obs="relative" would be zero. '
            'Use "constant" or "scaled".'
        )
    exact = np.ones(dataset.n, bool)
    for variable, error in zip(dataset.variables, dataset.errors, strict=True):
        if error is not None:
            zero = error.for_rows(dataset.n, dataset.groups) == 0
            exact &= zero | (error.relative & (variable.values == 0))
    if exact.any():
        raise InputError(
            f"y_err and every x_err are zero in {dataset.name_rows(exact)}, so sigma_mod is zero "
            "there. Give those rows an error bar."
        )
