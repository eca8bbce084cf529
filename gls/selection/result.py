"""The result of `gls.select`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Floats, Indices, Mask, read_only
from gls.presentation.plots.selection import plot_selection
from gls.presentation.report import Report
from gls.presentation.rounding import counted
from gls.presentation.selection_report import selection_frame, selection_report
from gls.result.fit import Fit
from gls.result.presentable import Reported

LEADERS = 10


class Trial(NamedTuple):
    """What full fits say of a subset."""

    score: float  # as `LeaveOneOut.score`
    stderr: float
    excess: float  # over the lowest score
    excess_stderr: float  # less than `stderr`, since a hard group is hard for every subset
    is_worse: bool  # the excess is beyond the standard error of the lowest score


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Reported):
    """The subsets of some predictors, ranked; `gls.select` makes one.

    Attributes
    ----------
    best : Fit
        Of the smallest subset whose score is within one standard error of the lowest.
    scores : ndarray
        For each of `subsets`, the mean over what was held out of its RMS error, as
        `LeaveOneOut.score`. It is an estimate unless `confirmed`, and NaN if the fit fails.
    candidates, keep : tuple of str
    held_out : str
        "groups", "clusters" or "rows".
    trials : dict
        By rank, from 0, of each confirmed subset: `score`, `stderr`, `excess` over the lowest
        score, `excess_stderr`, and whether it `is_worse`.
    failed : int
        The subsets whose full fits did not all converge.
    settled : bool
        Whether every subset that could be a leader was fitted in full.
    sizes : ndarray
        The number of predictors in each subset.
    """

    best: Fit
    scores: Floats
    candidates: tuple[str, ...]
    keep: tuple[str, ...]
    held_out: str
    trials: dict[int, Trial]
    failed: int
    settled: bool
    sizes: Indices
    _members: NDArray[np.uint8]  # each subset's positions among the candidates, then padding

    def __post_init__(self) -> None:
        read_only(self.scores)
        read_only(self.sizes)

    @cached_property
    def subsets(self) -> list[tuple[str, ...]]:
        """Return every subset, the lowest score first."""
        return [self.subset(rank) for rank in range(len(self.scores))]

    @property
    def leaders(self) -> list[tuple[str, ...]]:
        """The first ten subsets, which are all confirmed."""
        return [self.subset(rank) for rank in range(min(LEADERS, len(self.trials)))]

    @property
    def confirmed(self) -> Mask:
        """Which of the `scores` come from full fits."""
        return np.isin(np.arange(len(self.scores)), list(self.trials))

    @property
    def inclusion(self) -> dict[str, float]:
        """By candidate, the share of the `leaders` that have it."""
        leaders = self.leaders
        return {n: sum(n in own for own in leaders) / len(leaders) for n in self.candidates}

    def subset(self, rank: int) -> tuple[str, ...]:
        """Return ``subsets[rank]``, without listing the others."""
        return tuple(self.candidates[j] for j in self._members[rank, : self.sizes[rank]].tolist())

    def report(self: Any) -> Report:
        """Return the report in no particular format."""
        return selection_report(self)

    def to_frame(self: Any) -> Any:
        """Return a pandas data frame with a row for each subset, by rank from 1."""
        return selection_frame(self)

    def plot(self: Any, ax: Any = None) -> Any:
        """Draw the scores against the number of predictors.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default that of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return plot_selection(self, ax)

    def _headline(self) -> str:
        names = ", ".join(self.best.model.numeric_predictors)
        return f"of {counted(len(self.scores), 'subset')}, best: {names}"
