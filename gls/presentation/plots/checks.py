"""Plots that check a fit: measured against predicted values, and residuals."""

from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.inference.intervals import upper_tail
from gls.presentation.plots import canvas
from gls.presentation.plots.forecasts import draw_forecast, legend_lines
from gls.presentation.plots.rows import Rows, bar_ends
from gls.presentation.views import (
    FitView,
)

# A trend line's kernel, as a share of the range of x. One set by a share of the rows would follow
# each device where a predictor, such as the radius, takes only a few values.
TREND_WIDTH = 0.1
LEAST_FOR_TREND = 10  # rows


def plot_predicted(fit: FitView, at: Any, label: str, level: float, ax: Any) -> Any:
    """Draw measured against predicted values, and new points on the diagonal."""
    rows, model = Rows.of(fit), fit.model
    upper_tail(level)  # refuses a bad level, even one that goes unused
    forecast = None if at is None else fit.forecast(at, level)
    lines = len(rows.names) + (0 if forecast is None else legend_lines(forecast))
    ax = canvas.square_axes(ax, lines)
    if model.is_multiplicative:
        ax.set(xscale="log", yscale="log")
    bars = bar_ends(rows.y, rows.y_err, model.logs_y)
    entries = rows.draw(ax, rows.predicted(fit), rows.y, None, bars)
    if forecast is not None:
        entries += draw_forecast(ax, forecast, forecast.values, label)
    limits = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.plot(limits, limits, **canvas.GUIDE)
    ax.set(xlim=limits, ylim=limits)
    response = canvas.variable_label(fit, -1)
    canvas.label_axes(ax, canvas.label("predicted ", response), canvas.label("measured ", response))
    canvas.plain_log_ticks(ax)
    canvas.legend(ax, entries, rows.note, outside=lines > canvas.MOST_INSIDE)
    return ax


def plot_residuals(fit: FitView, predictors: Any, ax: Any) -> Any:
    """Draw the residuals against each predictor, with sigma_mod as error bars, and their trend."""
    rows, model, is_own_figure = Rows.of(fit), fit.model, ax is None
    default = model.predictors[:1] if canvas.is_single(ax) else model.numeric_predictors
    names = canvas.choose(predictors, model.predictors, default, "predictors")
    residuals, spreads = fit.residuals[rows.shown], fit.sigma_mod[rows.shown]
    label = "ln(measured / predicted)" if model.logs_y else "measured − predicted"
    if model.name == "power":  # or the rows of small y would all seem to lie on the law
        predicted, label = rows.predicted(fit), "measured / predicted − 1"
        residuals, spreads = residuals / predicted, spreads / predicted
    axes = canvas.panels(ax, len(names), (6.0, 4.2) if len(names) == 1 else (3.5, 2.7))
    for name, panel in zip(names, axes, strict=True):
        j = model.predictors.index(name)
        if in_logs := j < model.n_logged:
            panel.set_xscale("log")
        entries = rows.draw(panel, rows.x[j], residuals, None, bar_ends(residuals, spreads, False))
        panel.axhline(0, **canvas.GUIDE | {"ls": "--"})
        x, kept = (
            np.log(rows.x[j]) if in_logs else rows.x[j],
            rows.counted & np.isfinite(residuals),
        )
        if np.count_nonzero(kept) >= LEAST_FOR_TREND and np.ptp(x[kept]):
            grid, trend = _trend(x[kept], residuals[kept])
            grid = np.exp(grid) if in_logs else grid
            panel.plot(grid, trend, color="white", lw=3.6, zorder=2.8)
            line = panel.plot(grid, trend, color="0.1", lw=1.8, zorder=2.9)[0]
            entries.append((line, "trend"))
        is_inner = is_own_figure and not panel.get_subplotspec().is_first_col()
        canvas.label_axes(panel, canvas.variable_label(fit, j), "" if is_inner else label)
        canvas.plain_log_ticks(panel)
    beside = axes[-1].figure if is_own_figure and len(names) > 1 else None
    canvas.legend(axes[-1], entries, rows.note, beside=beside)
    return axes if len(axes) > 1 else axes[0]


def _trend(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return a local linear regression with Gaussian weights, across all but stray rows."""
    first, last = np.quantile(x, [0.001, 0.999])
    grid = np.linspace(first, last, 60)
    offsets = (x - grid[:, None]) / np.ptp(x)
    weights = np.exp(-0.5 * (offsets / TREND_WIDTH) ** 2)
    weights /= weights.sum(axis=1, keepdims=True)
    centres = np.vecdot(weights, offsets)
    offsets -= centres[:, None]
    # Rows that hardly differ in x give their mean, and no slope.
    spreads = np.vecdot(weights, offsets**2) + (0.2 * TREND_WIDTH) ** 2
    return grid, weights @ y - centres * ((weights * offsets) @ y) / spreads
