"""Each group's offset from the law."""

from typing import Any

import numpy as np

from gls.exceptions import InputError
from gls.presentation.plots import canvas
from gls.presentation.rounding import significant
from gls.presentation.views import FitView

MOST_NAMED = 40  # groups; more are drawn by rank alone
COLOUR = canvas.COLOURS[0]


def plot_offsets(fit: FitView, ax: Any) -> Any:
    """Draw the offsets in order of size, with their errors and their spread."""
    by_label, errors_by_label, spread = fit.offsets, fit.offsets_stderr, fit.offset_spread
    if by_label is None or errors_by_label is None or spread is None:
        raise InputError(
            'This fit has no offsets. They need groups=, method="gls-robust", and group_effects '
            'other than "none".'
        )
    offsets, errors = np.array([list(by_label.values()), list(errors_by_label.values())])
    order, labels, rows = np.argsort(-offsets, kind="stable"), list(by_label), fit.groups.rows
    offsets, errors, ranks = offsets[order], errors[order], np.arange(len(order))
    is_named = len(order) <= MOST_NAMED
    if is_named:
        ax = canvas.lined_axes(ax, [f"{labels[g]} ({rows[g]:,})" for g in order])
    else:
        ax, ranks = canvas.one_axes(ax), ranks + 1
        ax.set_ylim(1.02 * len(order), -0.02 * len(order))
    band = ax.axvspan(-spread, spread, color=canvas.GREY, alpha=0.15, lw=0, zorder=0)
    ax.axvline(0, **canvas.GUIDE | {"zorder": 1})
    bars = {"lw": 1.4} if is_named else {"lw": 0.5, "alpha": 0.4, "rasterized": True}
    ax.hlines(ranks, offsets - errors, offsets + errors, color=COLOUR, **bars)
    points = ax.plot(offsets, ranks, "o", color=COLOUR, ms=5 if is_named else 2)[0]
    response = canvas.variable_label(fit, -1)
    if fit.model.logs_y:
        response = canvas.label("ln ", canvas.symbol(fit.notation, fit.model.response))
    what = "group (rows)" if is_named else "group, by rank"
    canvas.label_axes(ax, canvas.label("offset from the law in ", response), what)
    ax.use_sticky_edges = False
    entries = [(points, "offset ± standard error"), (band, f"spread, ± {significant(spread, 2)}")]
    canvas.legend(ax, entries)
    return ax
