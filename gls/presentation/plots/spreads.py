"""The observed spread, sigma_obs, against the modelled one, sigma_mod."""

from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.families import consistent_ratio
from gls.presentation.plots import canvas
from gls.presentation.plots.rows import Rows, look_of
from gls.presentation.views import (
    FitView,
)

MODELLED, OBSERVED = r"$\sigma_\mathrm{mod}$", r"$\sigma_\mathrm{obs}$"


def plot_sigma(fit: FitView, ax: Any) -> Any:
    """Draw each row's two spreads, or each group's sigma_obs if sigma_mod is one number."""
    rows = Rows.of(fit)
    spreads = np.array([fit.sigma_mod[rows.shown], fit.sigma_obs_by_row[rows.shown]])
    # Rows that agree but for rounding are one point, as are a group's with constant errors.
    points = {
        look: np.unique(spreads[:, rows.looks == look].astype(np.float32), axis=1)
        for look in np.unique(rows.looks).tolist()
    }
    unit = " (ln units)" if fit.model.logs_y else ""
    if len(rows.names) > 1 and np.allclose(spreads[0], spreads[0, 0], 1e-6, 0):
        ax = canvas.lined_axes(ax, rows.names)
        for look, (_, observed) in points.items():
            ax.plot(observed, np.full(len(observed), look), ms=7, zorder=3, **look_of(look))
        entries = [
            (ax.axvline(ratio * spreads[0, 0], ls=dashes, **canvas.GUIDE), name)
            for ratio, dashes, name in _guides(fit)
        ]
        ax.set_xlim(left=0)
        ax.set_xlabel(OBSERVED + unit)
    else:
        ax = canvas.square_axes(ax, len(rows.names) + 2)
        limits = _set_limits(ax, spreads)
        entries = [
            (ax.plot(limits, ratio * limits, ls=dashes, **canvas.GUIDE)[0], name)
            for ratio, dashes, name in _guides(fit)
        ]
        for look, own in points.items():
            style = look_of(look if rows.names else None)
            line = ax.plot(*own, ms=7 if own.shape[1] < 60 else 4, zorder=3, **style)[0]
            if rows.names:
                entries.append((line, rows.names[look]))
        ax.set(xlabel=MODELLED + unit, ylabel=OBSERVED + unit)
        canvas.plain_log_ticks(ax)
    canvas.legend(ax, entries, rows.note)
    return ax


def _guides(fit: FitView) -> list[tuple[float, str, str]]:
    """Return the ratios to mark, each with its dashes and its name."""
    guides = [(1.0, ":", "equal to the modelled")]
    meaning = {"gls": "right error bars", "gls-robust": "tied by the method"}.get(fit.method)
    if meaning:
        ratio = consistent_ratio(fit.family)
        guides.append((ratio, "-", f"{meaning} (×{ratio:.2f})"))
    return guides


def _set_limits(ax: Any, spreads: Floats) -> Floats:
    limits = np.array([0, 1.1 * np.nanmax(spreads, initial=0) or 1])
    if spreads.max() > 30 * spreads.min() > 0:
        ax.set(xscale="log", yscale="log")
        limits = np.array([spreads.min() / 1.5, spreads.max() * 1.5])
    ax.set(xlim=limits, ylim=limits)
    return limits
