"""A fit's rows as points: a look for each group, rings on outliers, arrows at limits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gls.arrays import Floats, Indices, Mask
from gls.presentation.plots.canvas import COLOURS, GREY, Entry
from gls.presentation.views import (
    FitView,
)

MARKERS = "o^sPvDX<h>"  # ten shapes and nine colours: no pair comes twice
MOST_LOOKS = 20  # the smaller groups beyond share one
MOST_POINTS = 10_000
LEAST_KEPT = 200  # of a group, and of the outliers, when a table is sampled
MOST_BARS = 300  # rows; more error bars would hide the points
# By side, an arrow from the limit to where y lies. As a marker, it keeps its length on any axis.
ARROWS = {
    side: [
        (0, 0),
        (0, -side),
        (-0.25, -0.6 * side),
        (0, -side),
        (0.25, -0.6 * side),
        (0, -side),
        (0, 0),
        (-0.25, 0),
        (0.25, 0),
        (0, 0),
    ]
    for side in (1, -1)
}
ARROW_SIZE = 4.0  # times a point's


@dataclass(frozen=True)
class Rows:
    """The rows that a plot shows."""

    shown: Indices  # their positions among the rows fitted
    x: Floats  # (predictors, rows)
    x_err: Floats
    y: Floats
    y_err: Floats
    looks: Indices  # each row's position in `names`
    names: list[str]  # of the groups, if any
    outliers: Mask
    limits: Floats  # 1 where y is an upper limit, -1 a lower one
    counted: Mask  # measured, not outliers, nor of weight zero
    method: str  # that found them
    note: str  # says when they are a sample

    @classmethod
    def of(cls, fit: FitView) -> Rows:
        """Return a fit's rows."""
        data = fit.measurements
        looks, names = _looks(data.groups, fit.groups.labels, fit.n)
        outliers = fit.outliers
        if outliers is None:
            outliers = np.zeros(fit.n, bool)
        shown = _sample(np.where(outliers, len(names) + 1, looks))
        x, x_err = (np.array([own[shown] for own in d.values()]) for d in (data.x, data.x_err))
        note = f"{len(shown):,} of {fit.n:,} rows" if len(shown) < fit.n else ""
        y, y_err = data.y[shown], data.y_err[shown]
        outliers, looks = outliers[shown], looks[shown]
        limits = data.limits[shown]
        counted = ~outliers & (data.weights[shown] > 0) & (limits == 0)
        return cls(
            shown, x, x_err, y, y_err, looks, names, outliers, limits, counted, fit.method, note
        )

    def predicted(self, fit: FitView) -> Floats:
        """Return the law's value at each row."""
        return fit.predict(dict(zip(fit.model.predictors, self.x, strict=True)))

    def draw(
        self,
        ax: Any,
        x: Floats,
        y: Floats,
        x_bars: Floats | None = None,
        y_bars: Floats | None = None,
        *,
        grey: bool = False,
    ) -> list[Entry]:
        """Draw a point or an arrow for each row, with bars given as their (low, high) ends."""
        looks = np.zeros_like(self.looks) if grey else self.looks
        size = float(np.clip(22 / len(x) ** 0.27, 2.5, 5.5))
        entries = []
        for look, count in enumerate(np.bincount(looks).tolist()):
            own, style = looks == look, look_of(look if self.names and not grey else None)
            # Small groups lie over large ones, and are drawn larger, so that none is lost.
            order = 2 + 1 / (2 + count)
            own_size = max(size, 4.5) if count < 60 else size
            layer, measured = (
                {"zorder": order, "rasterized": count > 1000},
                own & (self.limits == 0),
            )
            ax.plot(x[measured], y[measured], ms=own_size, **layer, **style)
            for side in ARROWS:
                if (limits := own & (self.limits == side)).any():
                    ax.plot(x[limits], y[limits], **layer, **_arrow(side, style["color"], own_size))
            if len(x) <= MOST_BARS:
                bars = {"color": style["color"], "lw": 0.7, "alpha": 0.45, "zorder": 1.5}
                if x_bars is not None:
                    ax.hlines(y[own], *x_bars[:, own], **bars)
                if y_bars is not None:
                    ax.vlines(x[measured], *y_bars[:, measured], **bars)
            if self.names and not grey:
                entries.append((ax.plot([], [], ms=5.5, **style)[0], self.names[look]))
        for side, name in (1, "upper limits"), (-1, "lower limits"):
            if (self.limits == side).any():
                entries.append((ax.plot([], [], **_arrow(side, GREY, 4.0))[0], name))
        if self.outliers.any():
            ring = {"mfc": "none", "mec": "#cc3311", "mew": 0.9, "ms": size + 4.5, "zorder": 2.6}
            rings = ax.plot(x[self.outliers], y[self.outliers], "o", **ring)[0]
            entries.append((rings, f"outliers ({self.method})"))
        return entries


def look_of(look: int | None) -> dict[str, Any]:
    """Return the style of a group's points; None is for rows that have no group."""
    style = {"ls": "none", "mec": "white", "mew": 0.25, "alpha": 0.85}
    if look is None or look == MOST_LOOKS:
        return style | {"marker": "o", "color": GREY}
    return style | {"marker": MARKERS[look % len(MARKERS)], "color": COLOURS[look % len(COLOURS)]}


def _arrow(side: int, colour: str, size: float) -> dict[str, Any]:
    style = {"ls": "none", "mfc": "none", "mew": 0.8, "alpha": 0.85}
    return style | {"marker": ARROWS[side], "color": colour, "ms": ARROW_SIZE * size}


def bar_ends(values: Floats, errors: Floats, in_logs: bool) -> Floats:
    """Return the ends of error bars; of a variable fitted as its log, symmetric in that."""
    steps = np.outer([-1, 1], errors)
    return values * np.exp(np.clip(steps / values, -7, 7)) if in_logs else values + steps


def _looks(groups: Indices | None, labels: list[Any] | None, n: int) -> tuple[Indices, list[str]]:
    if groups is None or labels is None:
        return np.zeros(n, np.intp), []
    largest = np.sort(np.argsort(-np.bincount(groups), kind="stable")[:MOST_LOOKS])
    look_by_group = np.full(len(labels), MOST_LOOKS)
    look_by_group[largest] = np.arange(len(largest))
    others = [f"{len(labels) - MOST_LOOKS:,} more"] if len(labels) > MOST_LOOKS else []
    return look_by_group[groups], [str(labels[g]) for g in largest] + others


def _sample(strata: Indices) -> Indices:
    """Return the same random share of each stratum, but never too few of a small one."""
    if len(strata) <= MOST_POINTS:
        return np.arange(len(strata))
    shares = np.maximum(MOST_POINTS / len(strata), LEAST_KEPT / np.bincount(strata).clip(1))
    return np.flatnonzero(np.random.default_rng(0).random(len(strata)) < shares[strata])
