"""The report and the data frame of a search among subsets of predictors."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from gls.arrays import Floats, Indices, Mask
from gls.exceptions import import_extra
from gls.presentation.fit_report import conditions, formula, residual_name, subject
from gls.presentation.report import Cell, Report, Table, Verdict
from gls.presentation.rounding import Number, counted, measured, percent, significant
from gls.presentation.views import FitView

PARTS = {"groups": "group", "clusters": "tenth of the clusters", "rows": "tenth of the rows"}


class TrialView(Protocol):  # noqa: D101
    score: float
    stderr: float
    excess: float
    excess_stderr: float
    is_worse: bool


class SelectionView(Protocol):  # noqa: D101
    best: FitView
    subsets: list[tuple[str, ...]]
    leaders: list[tuple[str, ...]]
    scores: Floats
    sizes: Indices
    confirmed: Mask
    inclusion: dict[str, float]
    keep: tuple[str, ...]
    held_out: str
    trials: Mapping[int, TrialView]
    failed: int
    settled: bool

    def subset(self, rank: int) -> tuple[str, ...]: ...  # noqa: D102


def firsts_by_size(selection: SelectionView) -> dict[int, int]:
    """Return the rank of the first confirmed subset of each size."""
    return dict(sorted({int(selection.sizes[k]): k for k in reversed([*selection.trials])}.items()))


def selection_report(selection: SelectionView) -> Report:
    """Return the best law, the leaders, the first of each size, and what the leaders share."""
    best, count = selection.best, len(selection.leaders)
    chosen = best.model.numeric_predictors

    def table(heading: str, ranks: Mapping[int, int]) -> Table:
        rows: list[list[Cell]] = []
        for label, rank in ranks.items():
            own, names = selection.trials[rank], selection.subset(rank)
            excess = measured(own.excess, own.excess_stderr) if rank else ""
            verdict = "best" if names == chosen else "worse" if own.is_worse else ""
            score = measured(own.score, own.stderr, own.score / 20)
            rows.append([f"{label:>2}: {' '.join(names)}", score, excess, verdict])
        return Table([heading, "score", "above the lowest", ""], rows)

    found = [
        Verdict(
            f"Best: {', '.join(chosen)}. It is the smallest subset whose score is within one "
            "standard error of the lowest."
        )
    ]
    if not selection.settled:
        found.append(Verdict("Other subsets may be as good as the leaders; raise confirm=."))
    if selection.failed:
        failed = counted(selection.failed, "subset")
        found.append(Verdict(f"Left unranked: {failed} whose fits did not all converge."))
    shares: list[list[Cell]] = [
        [name, "kept" if name in selection.keep else Number(percent(share))]
        for name, share in sorted(selection.inclusion.items(), key=lambda pair: -pair[1])
    ]
    notes = [
        f"A score is the RMS of {residual_name(best.model)} in each {PARTS[selection.held_out]}, "
        "fitted without it, averaged over them all.",
        f"Fitted in full: {counted(len(selection.trials), 'subset')}, with all that are shown.",
        "Errors after selection are optimistic: the same rows chose the law, so its standard "
        f"errors, and its score of {significant(score_of_best(selection))}, are too small.",
        *conditions(best),
    ]
    return Report(
        f"{counted(len(selection.scores), 'subset')} by {best.method}, for {subject(best)}",
        found,
        [
            formula(best),
            table("leaders", {rank + 1: rank for rank in range(count)}),
            table("first of each size", firsts_by_size(selection)),
            Table(["predictor", f"in the {counted(count, 'leader')}"], shares),
            notes,
        ],
    )


def score_of_best(selection: SelectionView) -> float:
    """Return the score of the chosen subset."""
    return selection.trials[
        firsts_by_size(selection)[len(selection.best.model.numeric_predictors)]
    ].score


def selection_frame(selection: SelectionView) -> Any:
    """Return a row for each subset; NaN for what only full fits give."""
    pandas, count = import_extra("pandas", "cli"), len(selection.scores)
    columns = {"predictors": selection.subsets, "size": selection.sizes, "score": selection.scores}
    for name in ("stderr", "excess", "excess_stderr"):
        columns[name] = values = np.full(count, np.nan)
        values[list(selection.trials)] = [getattr(own, name) for own in selection.trials.values()]
    columns["confirmed"] = selection.confirmed
    return pandas.DataFrame(columns, pandas.RangeIndex(1, count + 1, name="rank"))
