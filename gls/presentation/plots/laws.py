"""Fitted laws over their data, and the coefficients of several methods side by side."""

from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.presentation.plots import canvas
from gls.presentation.plots.forecasts import draw_forecast
from gls.presentation.plots.rows import MARKERS, Rows, bar_ends
from gls.presentation.reports import parameter_names, shared_notation
from gls.presentation.rounding import percent
from gls.presentation.views import (
    ComparisonView,
    FitView,
)

DASHES = ["-", "--", "-.", ":"]  # with the colours, they tell methods apart in print too
MOST_LINES = 8  # for the levels of categories
LOG_SPAN = 10  # a law on the log scale gets a log axis for an x that spans this factor


def plot_law(fit: FitView, at: Any, level: float, ax: Any) -> Any:
    """Draw the law of one predictor, with both its bands and any new points."""
    rows, forecast = Rows.of(fit), None if at is None else fit.forecast(at, level)
    new_x = np.empty(0) if forecast is None else forecast.points[fit.model.predictors[0]]
    grid = _grid(fit, np.append(rows.x[0], new_x))
    (base, at_base), *others = _by_level(fit, rows, grid).items()
    bands = {kind: fit.interval(at_base, level, kind) for kind in ("confidence", "prediction")}
    ax = canvas.one_axes(ax)
    points = _draw_data(ax, fit, rows, grey=False)
    colour = "0.1" if rows.names else canvas.COLOURS[0]
    line = ax.plot(grid, fit.predict(at_base), color=colour, zorder=3)[0]
    entries = [(line, _name(f"{fit.method}, {base}" if others else fit.method, fit))]
    for k, (name, own) in enumerate(others, 1):
        style = {"color": _colour(k), "ls": DASHES[k % len(DASHES)], "zorder": 3}
        entries.append((ax.plot(grid, fit.predict(own), **style)[0], name))
    if forecast is not None:
        points += draw_forecast(ax, forecast, new_x, "prediction")
    for (kind, ends), alpha in zip(bands.items(), [0.25, 0.09], strict=True):
        if np.isfinite(ends).any():
            is_open = ax.get_yscale() == "log" and (ends[0] <= 0).any()
            name = f"{percent(level)} {kind}{', down to 0' if is_open else ''}"
            entries.append((_band(ax, grid, ends, colour, alpha), name))
    canvas.plain_log_ticks(ax)
    canvas.legend(ax, entries + points, rows.note)
    return ax


def plot_comparison(comparison: ComparisonView, level: float, ax: Any) -> Any:
    """Draw the methods' laws, or with several predictors their coefficients."""
    named = dict(comparison.items())
    fits = list(named.values())
    if len({name for fit in fits for name in fit.model.predictors}) > 1:
        return _plot_coefficients(named, level, ax)
    rows = Rows.of(named.get("gls-robust", fits[0]))
    grid = _grid(fits[0], rows.x)
    ends = fits[0].interval(grid, level)
    ax = canvas.one_axes(ax)
    points = _draw_data(ax, fits[0], rows, grey=True)
    entries = []
    for k, (key, fit) in enumerate(named.items()):
        style = {"color": _colour(k), "ls": DASHES[k % len(DASHES)], "lw": 1.8, "zorder": 3}
        entries.append((ax.plot(grid, fit.predict(grid), **style)[0], _name(key, fit)))
    _band(ax, grid, ends, _colour(0), 0.2)
    canvas.plain_log_ticks(ax)
    canvas.legend(ax, entries + points, rows.note)
    return ax


def _plot_coefficients(named: dict[str, FitView], level: float, ax: Any) -> Any:
    """Draw exponents as they are; other parameters have units, so are drawn in standard errors."""
    (first_name, first), fits = next(iter(named.items())), list(named.values())
    are_powers = all(fit.model.logs_x for fit in fits)
    names = list(first.params)
    if are_powers:
        exponents = {name for fit in fits for name in fit.model.numeric_predictors}
        names = [name for name in parameter_names(named) if name in exponents]
    origin, unit = np.zeros(len(names)), np.ones(len(names))
    label = "exponent"
    if not are_powers:
        origin, errors = (np.array(list(own.values())) for own in (first.params, first.stderr))
        unit = np.where(errors > 0, errors, np.nan)
        label = f"difference from {first_name}, in its standard errors"
    intervals = [fit.conf_int(level) for fit in fits]
    ax = canvas.one_axes(ax, (6.0, max(3.0, 1 + len(names) * (0.15 + 0.08 * len(fits)))))
    entries = []
    for k, ((key, fit), ends) in enumerate(zip(named.items(), intervals, strict=True)):
        heights = np.arange(len(names)) + 0.75 * ((k + 0.5) / len(fits) - 0.5)
        table = np.array([[fit.params[n], *ends[n]] if n in ends else [np.nan] * 3 for n in names])
        values, low, high = (table.T - origin) / unit
        ax.hlines(heights, low, high, color=_colour(k), lw=1.2)
        marker = MARKERS[k % len(MARKERS)]
        entries.append(
            (ax.plot(values, heights, marker, color=_colour(k), ms=4)[0], _name(key, fit))
        )
    for j in range(0, len(names), 2):
        ax.axhspan(j - 0.5, j + 0.5, color=canvas.GREY, alpha=0.08, lw=0, zorder=0)
    ax.axvline(0, color=canvas.GREY, lw=0.8, zorder=1)
    canvas.name_lines(ax, [canvas.symbol(shared_notation(fits), name) for name in names])
    canvas.label_axes(ax, f"{label} ({percent(level)} interval)", "")
    canvas.legend(ax, entries, outside=True)
    return ax


def _grid(fit: FitView, x: Floats) -> Floats:
    ends = x.min(), x.max()
    return np.geomspace(*ends, 200) if _has_log_x(fit, x) else np.linspace(*ends, 200)


def _has_log_x(fit: FitView, x: Floats) -> bool:
    return fit.model.logs_x or (fit.model.logs_y and bool(0 < LOG_SPAN * x.min() < x.max()))


def _by_level(fit: FitView, rows: Rows, grid: Floats) -> dict[str, dict[str, Any]]:
    """Return the grid as points, at each of the commonest combinations of the categories."""
    model = fit.model
    first, *columns = model.predictors
    if not columns:
        return {"": {first: grid}}
    levels, counts = np.unique(rows.x[1:].round(), axis=1, return_counts=True)
    found = {}
    for k in np.sort(np.argsort(-counts, kind="stable")[:MOST_LINES]):
        at = dict(zip(columns, levels[:, k], strict=True))
        names = [
            f"{own.name} {own.levels[np.argmax([0.5, *(at[name] for name in own.columns)])]}"
            for own in model.categories
        ]
        found[", ".join(names)] = {first: grid} | at
    return found


def _draw_data(ax: Any, fit: FitView, rows: Rows, grey: bool) -> list[canvas.Entry]:
    model = fit.model
    if model.is_multiplicative:
        ax.set(xscale="log" if _has_log_x(fit, rows.x[0]) else "linear", yscale="log")
    canvas.label_axes(ax, canvas.variable_label(fit, 0), canvas.variable_label(fit, -1))
    x_bars = bar_ends(rows.x[0], rows.x_err[0], model.logs_x)
    y_bars = bar_ends(rows.y, rows.y_err, model.logs_y)
    return rows.draw(ax, rows.x[0], rows.y, x_bars, y_bars, grey=grey)


def _band(ax: Any, grid: Floats, ends: tuple[Floats, Floats], colour: str, alpha: float) -> Any:
    """Draw a band, leaving the limits to the data: on a log axis it may reach down to zero."""
    limits = ax.get_ylim()
    band = ax.fill_between(grid, *ends, color=colour, alpha=alpha, lw=0, zorder=1)
    ax.set_ylim(limits, auto=None)
    return band


def _colour(k: int) -> str:
    return canvas.COLOURS[k % len(canvas.COLOURS)]


def _name(name: str, fit: FitView) -> str:
    return str(name) if fit.converged else f"{name} (NOT CONVERGED)"
