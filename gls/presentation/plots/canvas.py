"""Axes, colours, and labels that show the user's text as typed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gls.exceptions import InputError, import_extra, unknown_name
from gls.presentation.notation import Notation, mathematics, unit_of

# Okabe and Ito's colours for colour-blind readers, then three of Paul Tol's.
COLOURS = "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #332288 #882255 #999933".split()  # noqa: SIM905
GREY = "0.45"
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": "0.1", "lw": 0.9, "zorder": 2.7}
LEGEND_INCHES = 1.4
LINE_INCHES = 0.17  # of a legend
MOST_INSIDE = 8  # entries of a legend; a longer one goes beside the axes

Entry = tuple[Any, str]  # of a legend: an artist and its name


def one_axes(ax: Any, size: tuple[float, float] = (6.0, 4.2)) -> Any:
    """Return the user's axes, or those of a new figure."""
    return panels(ax, 1, size)[0]


def square_axes(ax: Any, entries: int) -> Any:
    """Return axes that are about square, after a legend of so many entries has taken its room."""
    side = max(4.8, LINE_INCHES * entries + 0.8)
    return one_axes(ax, (side + 0.2 + LEGEND_INCHES * (entries > MOST_INSIDE), side))


def panels(ax: Any, count: int, size: tuple[float, float]) -> Any:
    """Return a flat array of the user's axes, or of a new figure's, each of about `size`."""
    if ax is not None:
        axes = np.asarray(ax, object).ravel()
        if len(axes) < count or not all(hasattr(own, "plot") for own in axes):
            raise InputError(f"ax must be {count} Matplotlib axes, one for each panel of the plot.")
        return axes[:count]
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    figure = import_extra("matplotlib.pyplot", "plot").figure(
        figsize=(size[0] * columns + LEGEND_INCHES * (count > 1), size[1] * rows),
        layout="constrained",
    )
    return np.array([figure.add_subplot(rows, columns, k + 1) for k in range(count)], object)


def choose(names: Any, valid: Sequence[str], default: Sequence[str], what: str) -> list[str]:
    """Return the names that the user asked for, one for each panel."""
    chosen = [names] if isinstance(names, str) else list(default if names is None else names)
    for name in chosen or [""]:
        if name not in valid:
            raise unknown_name(what, name, valid)
    return chosen


def is_single(ax: Any) -> bool:
    """Tell whether the user gave one axes, with no room for several panels."""
    return ax is not None and np.ndim(ax) == 0


class Label(str):
    """Text to draw with mathtext, in which the user's own dollar signs are escaped."""


def label(*parts: str) -> str:
    """Join texts, of which all but the `Label`s are to appear as typed."""
    if not any(isinstance(part, Label) for part in parts):
        return "".join(parts)
    return Label("".join(p if isinstance(p, Label) else p.replace("$", r"\$") for p in parts))


def style_of(text: str) -> dict[str, Any]:
    """Return the properties with which to draw a text."""
    return {"parse_math": True, "usetex": False} if isinstance(text, Label) else AS_TYPED


def symbol(notation: Notation, name: str) -> str:
    """Return a variable's or a parameter's symbol, or else its name."""
    return Label(f"${notation.symbols[name]}$") if name in notation.symbols else name


def variable_label(result: Any, j: int) -> str:
    """Return the symbol of a result's variable j (the response is -1), with any unit."""
    model, notation = result.model, result.notation
    name = (*model.predictors, model.response)[j]
    unit = unit_of(name, model, notation)
    if not unit:
        return symbol(notation, name)
    return label(symbol(notation, name), " (", Label(unit) if mathematics(unit) else unit, ")")


def label_axes(ax: Any, x: str, y: str) -> None:
    """Name both axes."""
    ax.set_xlabel(x, **style_of(x))
    ax.set_ylabel(y, **style_of(y))


def name_lines(ax: Any, names: Sequence[str]) -> None:
    """Name the heights 0, 1, ... from the top down."""
    ax.set_yticks(range(len(names)), names)
    for text, name in zip(ax.get_yticklabels(), names, strict=True):
        text.set(**style_of(name))
    ax.set_ylim(len(names) - 0.5, -0.5)


def lined_axes(ax: Any, names: Sequence[str]) -> Any:
    """Return axes with a ruled line for each name."""
    ax = one_axes(ax, (6.0, max(2.6, 1 + 0.2 * len(names))))
    name_lines(ax, names)
    ax.grid(axis="y", lw=0.4, alpha=0.4)
    return ax


def plain_log_ticks(ax: Any) -> None:
    """Label short log axes 20, 50, 100, where Matplotlib's powers of ten would collide."""
    ticker = import_extra("matplotlib.ticker", "plot")
    for axis in (ax.xaxis, ax.yaxis):
        low, high = sorted(axis.get_view_interval())
        if axis.get_scale() != "log" or (high / low > 100 and not 1e-4 < low < high < 1e5):
            continue
        subs = (1, 2, 5) if high / low <= 100 else (1,)
        narrow = high / low < 6
        axis.set_major_locator(
            ticker.MaxNLocator(5, steps=[1, 2, 5, 10]) if narrow else ticker.LogLocator(subs=subs)
        )
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(ticker.NullFormatter())


def legend(
    ax: Any, entries: Sequence[Entry], title: str = "", *, outside: bool = False, beside: Any = None
) -> None:
    """Draw a legend of what the axes already named, then the entries.

    It goes `outside` the axes when it is long, or `beside` all the panels of a figure.
    """
    handles, names = ax.get_legend_handles_labels()
    count = len(handles) + len(entries)
    if not count and not title:
        return
    owner = ax
    place: dict[str, Any] = {"loc": "best"}
    if beside is not None:
        owner, place = beside, {"loc": "outside right center"}
    elif outside or count > MOST_INSIDE:
        place = {"loc": "center left", "bbox_to_anchor": (1.01, 0.5)}
    # Matplotlib drops a name that starts with an underscore, so ours are filled in afterwards.
    box = owner.legend(
        [*handles, *(artist for artist, _ in entries)],
        [*names, *[" "] * len(entries)],
        title=title or None,
        fontsize="small",
        title_fontsize="small",
        frameon=place["loc"] == "best",  # or its markers would pass for data
        edgecolor="0.85",
        labelspacing=0.3,
        **place,
    )
    for text, (artist, name) in zip(box.get_texts()[len(names) :], entries, strict=True):
        text.set(text=name, **style_of(name))
        artist.set_label(label(name, Label()))  # for a legend that the user draws later
