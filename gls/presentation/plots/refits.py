"""Plots of refits: the bootstrap's distributions, and each group left out."""

from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.exceptions import InputError
from gls.presentation.fit_report import residual_name
from gls.presentation.plots import canvas
from gls.presentation.reports import worst_predicted
from gls.presentation.rounding import percent
from gls.presentation.views import (
    BootstrapView,
    LeaveOneOutView,
)

MOST_GROUPS = 40
COLOUR = canvas.COLOURS[0]


def plot_bootstrap(boot: BootstrapView, parameters: Any, level: float, ax: Any) -> Any:
    """Draw a histogram for each parameter."""
    intervals, errors, model = boot.conf_int(level), boot.stderr, boot.model
    default = [name for name in boot.names if errors[name] > 0] or list(boot.names)
    if canvas.is_single(ax):
        default = ([name for name in default if name in model.predictors] or default)[:1]
    names = canvas.choose(parameters, boot.names, default, "parameters")
    is_own_figure = ax is None
    axes = canvas.panels(ax, len(names), (5.0, 3.6) if len(names) == 1 else (3.4, 2.6))
    for name, panel in zip(names, axes, strict=True):
        samples = boot.samples[:, boot.names.index(name)]
        in_logs = model.is_factor(name)
        beyond = _histogram(panel, samples[np.isfinite(samples)], in_logs)
        span = panel.axvspan(*intervals[name], color=COLOUR, alpha=0.12, lw=0, zorder=0)
        line = panel.axvline(boot.params[name], color="0.1", lw=1.2)
        is_inner = is_own_figure and not panel.get_subplotspec().is_first_col()
        off_scale = f" ({beyond:,} off scale)" if beyond else ""
        label = canvas.label(_parameter_label(boot, name), off_scale)
        canvas.label_axes(panel, label, "" if is_inner else "replicates")
        canvas.plain_log_ticks(panel)
    entries = [(line, "estimate"), (span, f"{percent(level)} interval")]
    failed = f"{boot.failed:,} FAILED" if boot.failed else ""
    beside = axes[-1].figure if is_own_figure and len(names) > 1 else None
    canvas.legend(axes[-1], entries, failed, beside=beside)
    return axes if len(axes) > 1 else axes[0]


def _parameter_label(result: BootstrapView | LeaveOneOutView, name: str) -> str:
    """Return a parameter's name. A slope's symbol is its predictor's, so needs a word more."""
    model, symbol = result.model, canvas.symbol(result.notation, name)
    if symbol == name or name not in model.numeric_predictors:
        return symbol
    return canvas.label("exponent of " if model.logs_x else "slope of ", symbol)


def _histogram(ax: Any, samples: Floats, in_logs: bool) -> int:
    """Draw the samples, less wild ones that would crowd the rest into a bin; return how many."""
    values = np.log(samples.clip(1e-300)) if in_logs else samples
    low, high = np.quantile(values, [0.02, 0.98])
    kept = values[(values >= 2 * low - high) & (values <= 2 * high - low)]
    if np.ptp(kept) <= 1e-12 * np.abs(kept).max():  # it does not vary, save for rounding
        kept = np.full(len(kept), kept[0])
    counts, edges = np.histogram(kept, int(np.clip(len(kept) ** 0.5, 8, 50)))
    if in_logs:
        ax.set_xscale("log")
    ax.stairs(counts, np.exp(edges) if in_logs else edges, fill=True, color=COLOUR, alpha=0.75)
    return len(values) - len(kept)


def plot_leave_one_out(study: LeaveOneOutView, parameter: str | None, at: Any, ax: Any) -> Any:
    """Draw a line for each group: its rows' miss, a parameter, or a prediction."""
    model, spreads = study.model, None
    if parameter is not None and at is not None:
        raise InputError("The plot shows one thing: give parameter or at, not both.")
    if parameter is not None:
        model.position(parameter, "parameter")
        values, full = study.params[parameter], study.full_params[parameter]
        label = _parameter_label(study, parameter)
    elif at is not None:
        refits, with_all, where = study.predict(at), study.full_predict(at), ""
        if isinstance(refits, dict):
            where = f" at {next(iter(refits))}"
            refits, with_all = list(refits.values()), np.hstack(list(with_all.values()))
        if np.size(with_all) != 1:
            raise InputError(
                f"at is one point; got {np.size(with_all)}. Plot each on its own axes."
            )
        values, full = np.ravel(refits), np.ravel(with_all)[0]
        label = canvas.label("predicted ", canvas.variable_label(study, -1), where)
    else:
        values, full = study.bias, 0.0
        spreads = np.sqrt(np.maximum(study.rmse**2 - study.bias**2, 0))
        miss = residual_name(model).replace("-", "−")
        label = f"{miss}: mean and standard deviation"
    shown = worst_predicted(study, MOST_GROUPS)
    if spreads is None:
        shown = sorted(np.argsort(np.abs(values - full), kind="stable")[-MOST_GROUPS:].tolist())
    heights = np.arange(len(shown))
    names = [
        f"{study.labels[g]} ({f'{study.n[g]:,}' if study.converged[g] else 'FAILED'})"
        for g in shown
    ]
    ax = canvas.lined_axes(ax, names)
    line = ax.axvline(full, **canvas.GUIDE)
    if spreads is None:
        ax.hlines(heights, full, values[shown], color=COLOUR, lw=0.8, alpha=0.5)
        canvas.legend(ax, [(line, "all groups")], outside=True)
    else:
        ax.hlines(heights, (values - spreads)[shown], (values + spreads)[shown], color=COLOUR)
    ax.plot(values[shown], heights, "o", color=COLOUR, ms=5)
    some = f": the {len(shown)} farthest of {len(values):,}" if len(shown) < len(values) else ""
    canvas.label_axes(ax, label, f"group left out (rows){some}")
    return ax
