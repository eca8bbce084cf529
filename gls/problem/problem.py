"""The one immutable problem that a call's arguments become."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from gls.arrays import Indices, Mask
from gls.exceptions import unknown_name
from gls.families import Family
from gls.inputs.dataset import Dataset, with_level_columns
from gls.inputs.labels import Labels
from gls.models.model import Model
from gls.options import SIGMA_OBS_FORMS
from gls.problem.guessing import with_guesses, with_witness
from gls.problem.packing import choose_treatments, lay_out, pack
from gls.problem.restrictions import Restrictions, restrict
from gls.problem.table import Table
from gls.threads import Threads


class Problem(NamedTuple):
    """What is fitted, how, and how to get from the table back to the user's rows."""

    model: Model
    method: str
    form: str
    family: Family
    restrictions: Restrictions
    table: Table
    slots: Indices | None  # of each row; None when that is its position
    group_names: NDArray[Any] | None  # of each segment
    clusters: Labels | None
    subsets: Labels | None
    relative: tuple[bool, ...]  # for each variable: its error was given as a fraction
    used: Mask | None  # which of the caller's rows these are, if some were dropped
    group_effects: str = "none"

    def by_row(self, by_slot: NDArray[Any]) -> NDArray[Any]:
        """Return values in the order of the user's rows."""
        if self.slots is None:
            return by_slot[..., : self.table.most_rows]
        return by_slot.take(self.slots, -1)

    def member(self, k: int) -> Problem:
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


def read_form(sigma_obs: str | None, model: Model) -> str:
    """Return the form of sigma_obs on the fitted scale."""
    if sigma_obs is None:
        return model.formula.default_form
    if not isinstance(sigma_obs, str) or sigma_obs not in SIGMA_OBS_FORMS:
        raise unknown_name("sigma_obs", sigma_obs, SIGMA_OBS_FORMS)
    # A spread in proportion to y is a constant spread in log y.
    return "constant" if sigma_obs == "relative" and model.logs_y else sigma_obs


def pose(
    dataset: Dataset,
    model: Model,
    method: str,
    form: str,
    family: Family,
    restrictions: Restrictions,
    uses_error_bars: bool,
    threads: Threads,
    group_effects: str = "none",
) -> Problem:
    """Return the problem of fitting a model to a dataset."""
    dataset = with_level_columns(dataset)
    layout = lay_out(dataset)
    treatments = choose_treatments(dataset, model, not restrictions.touch_first, form != "relative")
    table = pack(dataset, model, layout, treatments, threads)
    if table.formula.in_python:
        table = with_guesses(
            table, model, dataset, restrictions, uses_error_bars, group_effects != "none"
        )
        model = with_witness(model, table)
        table = table._replace(formula=model.formula)
    return Problem(
        model,
        method,
        form,
        family,
        restrictions,
        restrict(table, restrictions),
        layout.slots,
        dataset.groups.names[layout.groups] if dataset.groups else None,
        dataset.clusters,
        dataset.subsets,
        tuple(error is not None and error.relative for error in dataset.errors),
        dataset.used,
        group_effects,
    )
