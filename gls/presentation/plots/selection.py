"""The held-out error of subsets of predictors, against their size."""

import textwrap
from typing import Any

import numpy as np

from gls.presentation.plots import canvas
from gls.presentation.selection_report import SelectionView, firsts_by_size, score_of_best

MOST_SHOWN = 200  # subsets of each size
LEGEND_WIDTH = 36  # characters, as in the longest of the other entries
COLOUR, CHOSEN = canvas.COLOURS[:2]
BAND = {"color": CHOSEN, "alpha": 0.18, "lw": 0, "zorder": 0}


def plot_selection(selection: SelectionView, ax: Any) -> Any:
    """Draw each size's leading subsets, and its first with its standard error."""
    ax, firsts = canvas.one_axes(ax, (8.0, 4.2)), firsts_by_size(selection)
    sizes, trials = list(firsts), [selection.trials[rank] for rank in firsts.values()]
    shown = np.concatenate([np.flatnonzero(selection.sizes == k)[:MOST_SHOWN] for k in sizes])
    shown = np.setdiff1d(shown, list(firsts.values()))
    apart = 0.12 + 0.25 * np.random.default_rng(0).random(len(shown))  # clear of the error bars
    style = {
        "color": canvas.GREY,
        "ms": 2 if len(shown) > MOST_SHOWN else 3.5,
        "alpha": 0.5,
        "mew": 0,
    }
    others = ax.plot(selection.sizes[shown] + apart, selection.scores[shown], "o", **style)[0]
    scores, errors = np.array([(own.score, own.stderr) for own in trials]).T
    lowest = ax.axhspan(scores.min(), scores.min() + errors[scores.argmin()], **BAND)
    bars = ax.errorbar(sizes, scores, errors, fmt="o-", color=COLOUR, ms=5, lw=1.2)
    names = selection.best.model.numeric_predictors
    ring = {"ms": 12, "mfc": "none", "mec": CHOSEN, "mew": 1.8}
    best = ax.plot(len(names), score_of_best(selection), "o", **ring)[0]
    span = max((scores + errors).max() - scores.min(), 0.05 * scores.min()) or 1
    ax.set_ylim((scores - errors).min() - 0.08 * span, scores.min() + 1.25 * span)
    ax.set_xticks(sizes)
    canvas.label_axes(ax, "predictors", f"RMS error on held-out {selection.held_out}")
    entries = [
        (best, textwrap.fill(f"best: {', '.join(names)}", LEGEND_WIDTH)),
        (bars[0], "first of its size ± standard error"),
        (lowest, "not measurably worse than the lowest"),
        (others, "other subsets"),
    ]
    canvas.legend(ax, entries, outside=True)  # inside, it would hide an error bar or a subset
    return ax
