"""New points on a plot, each with its name and its prediction interval."""

from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.presentation.forecast_report import are_named
from gls.presentation.plots import canvas
from gls.presentation.rounding import percent, significant
from gls.presentation.views import ForecastView

STAR: dict[str, Any] = {"ms": 13, "mfc": "#f0e442", "mec": "0.1", "mew": 0.8, "zorder": 4}
MOST_DESCRIBED = 6  # points with a legend entry each


def legend_lines(forecast: ForecastView) -> int:
    """Return about how many lines the points take in a legend."""
    count = len(forecast.names)
    return 3 * count if count <= MOST_DESCRIBED else 2


def draw_forecast(ax: Any, forecast: ForecastView, x: Floats, label: str) -> list[canvas.Entry]:
    """Draw the points at `x`; `label` stands for those that have no names."""
    values, (low, high) = forecast.values, forecast.prediction
    ax.vlines(x, low, high, color="0.1", lw=1.6, zorder=3)
    ax.plot([*x, *x], [*low, *high], "_", color="0.1", ms=8, mew=1.4, zorder=3)
    is_named = are_named(forecast)
    if is_named:
        _write_names(ax, forecast, x)
        ax.margins(0.08)  # room for them
    if len(values) > (MOST_DESCRIBED if is_named else 1):
        return [(ax.plot(x, values, "*", **STAR)[0], f"{label}\n({percent(forecast.level)})")]
    entries = []
    for k, name in enumerate(forecast.names if is_named else [label]):
        reach = f"{percent(forecast.level)}: {significant(low[k])} to {significant(high[k])}"
        parts = [f"{name}: {significant(values[k])}\n({reach})"]
        for j, predictor in enumerate(forecast.beyond[k]):
            before = ",\n" if j % 3 == 0 else ", "
            parts += [
                before if j else "\nbeyond the data in ",
                canvas.symbol(forecast.notation, predictor),
            ]
        entries.append((ax.plot(x[k], values[k], "*", **STAR)[0], canvas.label(*parts)))
    return entries


def _write_names(ax: Any, forecast: ForecastView, x: Floats) -> None:
    """Write the names at the bars' ends: by turns above and below, so that neighbours' part."""
    for rank, k in enumerate(np.argsort(-x, kind="stable")):
        end = forecast.prediction[1 - rank % 2][k]
        is_drawn = np.isfinite(end) and (end > 0 or ax.get_yscale() != "log")
        ax.annotate(
            str(forecast.names[k]),
            (x[k], end if is_drawn else forecast.values[k]),
            (0, -4 if rank % 2 else 3),
            textcoords="offset points",
            ha="center",
            va="top" if rank % 2 else "bottom",
            fontsize="small",
            zorder=5,
            **canvas.AS_TYPED,
        )
