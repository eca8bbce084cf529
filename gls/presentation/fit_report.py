"""The report of one fit. It reads no data, so a saved fit gives the same one."""

import math

import numpy as np

from gls.models.model import Model
from gls.presentation import verdicts
from gls.presentation.report import MOST_ROWS, Cell, Formula, Report, Table
from gls.presentation.rounding import (
    Number,
    counted,
    exact,
    measured,
    percent,
    rounded,
    significant,
    with_decimals,
)
from gls.presentation.views import (
    FitView,
)

SCALE_NAMES = {
    "constant": "sigma_obs",
    "relative": "sigma_obs/|y|",
    "scaled": "sigma_obs/sigma_mod",
}
SCATTERS = {
    "log": "The scatter is relative: the fit is on the log scale.",
    "relative": "The scatter is relative: a fraction of the law's value, on the linear scale.",
    **dict.fromkeys(("constant", "scaled"), "The scatter is additive, on the linear scale."),
}


def fit_report(fit: FitView) -> Report:
    """Return all that `Fit.summary` says."""
    opinion, parameters = verdicts.dissent(fit), _parameters(fit)
    family = "" if fit.family.name == "normal" else f", {fit.family} errors"
    if verdicts.larger_between_groups(fit) and (between := fit.stderr_between_groups):
        errors = [significant(error, 2) if error else "" for error in between.values()]
        parameters = parameters.beside("error by group", errors)
    if spreads := slope_spreads(fit):
        cells = [spreads.get(name, "") for name in fit.params]
        parameters = parameters.beside("spread between groups", cells)
    if rival := fit.rival:
        values = [parameter(fit.model, name, rival[name], own) for name, own in fit.stderr.items()]
        parameters = parameters.beside("another law", values)
    if opinion:
        parameters = parameters.beside(
            "gls-robust", map(measured, opinion.params, opinion.stderr, strict=True)
        )
    return Report(
        f"{fit.method} fit of {subject(fit)}{family}",
        verdicts.verdicts(fit),
        [
            formula(fit),
            parameters,
            verdicts.likely_causes(fit, opinion) if opinion else [],
            _residuals(fit),
            _relative_errors(fit),
            *_groups(fit),
            [*conditions(fit), f"Objective: {significant(fit.objective, 7)}."],
        ],
    )


def subject(fit: FitView) -> str:
    """Return what was fitted, for a title."""
    model, labels = fit.model, fit.groups.labels
    groups = "" if labels is None else f" in {counted(len(labels), 'group')}"
    return f"{model.response}: {model.name} model, {counted(fit.n, 'row')}{groups}"


def formula(fit: FitView) -> Formula:
    """Return the law, with its values rounded to their errors."""
    model, errors = fit.model, fit.stderr
    shape = "product" if model.logs_x else "sum" if model.name == "linear" else model.name
    values = [parameter(model, name, value, errors[name]) for name, value in fit.params.items()]
    if fit.rounding is not None:  # this is the law that readers will evaluate
        (first, level), *slopes = fit.params.items()
        # With exact slopes its last digit must be small beside the scatter, whatever its error.
        size = level if model.logs_x else fit.rms.total if fit.rms else math.inf
        values[0] = rounded(level, min(errors[first], size / 10))
        values[1:] = [
            estimate(fit, name, own, errors[name])._replace(error="") for name, own in slopes
        ]
    return Formula(
        shape,
        model.response,
        model.predictors,
        model.parameters,
        values,
        model.text or "",
        model.n_levels,
    )


def parameter(model: Model, name: str, value: float, error: float) -> Number:
    """Return a parameter's value alone; a factor is positive, so never rounds to zero."""
    return rounded(value, min(error, value) if model.is_factor(name) else error)


def estimate(fit: FitView, name: str, value: float, error: float) -> Number:
    """Return a parameter with its error; a rounded slope has just the decimals asked for."""
    is_slope = name != fit.model.parameters[0] and name not in fit.fixed
    if fit.rounding is not None and name == "prefactor" and fit.model.logs_x:
        return measured(value, error, finer_than=value / 10)  # readers will evaluate the law
    if fit.rounding is None or not is_slope or value != round(value, fit.rounding.decimals):
        return measured(value, error)
    return with_decimals(value, error, fit.rounding.decimals)


def interval_ends(fit: FitView, name: str, ends: tuple[float, float], error: float) -> list[Number]:
    """Return the ends of a parameter's interval; a rounded slope's have its decimals."""
    if fit.rounding is not None and name != fit.model.parameters[0]:
        step = 10.0**-fit.rounding.decimals
        if step < ends[1] - ends[0] < math.inf:
            return [with_decimals(end, 0, fit.rounding.decimals) for end in ends]
    return [parameter(fit.model, name, end, error) for end in ends]


def slope_spreads(fit: FitView) -> dict[str, Number]:
    """Return how much each free slope differs between groups, if the slopes were let vary."""
    spreads = fit.slope_spread if fit.group_effects == "slopes" else None
    fixed = fit.fixed
    return {name: significant(own, 2) for name, own in (spreads or {}).items() if name not in fixed}


def residual_name(model: Model) -> str:
    """Return what the RMS residual and the held-out errors are of."""
    return "ln(measured / predicted)" if model.is_multiplicative else "measured - predicted"


def conditions(fit: FitView) -> list[str]:
    """Return sentences on the rows and on what was imposed."""
    model, profile, found = fit.model, fit.profile, []
    if not model.is_built_in and (model.logs_y or fit.method == "gls-robust"):
        found.append(SCATTERS["log" if model.logs_y else fit.sigma_obs_form])
    kind = "factor on" if model.logs_x else "shift from"
    found += [
        f"Each level of {own.name} is a {kind} the law for {own.levels[0]}."
        for own in model.categories
        if own.columns
    ]
    counts = {"upper limit": profile.upper_limits, "lower limit": profile.lower_limits}
    if limits := [counted(count, kind) for kind, count in counts.items() if count]:
        found.append(f"The rows include {' and '.join(limits)} on {model.response}.")
    if fit.dropped:
        found.append(f"Dropped {counted(fit.dropped, 'row')} with missing values.")
    if profile.clusters is not None:
        found.append(f"Standard errors allow for {counted(profile.clusters, 'cluster')} of rows.")
    if profile.weighted:
        found.append("The rows are weighted.")
    found += [f"Fixed: {name} = {exact(value)}." for name, value in fit.fixed.items()]
    found += [f"Constraint: {constraint}." for constraint in fit.constraints]
    if fit.rounding is not None:
        found.append(
            f"The slopes are rounded to {counted(fit.rounding.decimals, 'decimal')}, and the "
            f"{fit.model.parameters[0]} refitted; the errors are those before rounding."
        )
    return found


def _residuals(fit: FitView) -> list[str]:
    found, rms = [], fit.rms
    if rms is not None:
        parts = f" ({significant(rms.within)} within groups, {significant(rms.between)} between)"
        limits = fit.profile.upper_limits + fit.profile.lower_limits
        rows = f"the {counted(fit.n - limits, 'measured row')}" if limits else "all rows"
        found.append(
            f"RMS of {residual_name(fit.model)} over {rows}: {significant(rms.total)}"
            f"{parts if len(fit.groups.rows) > 1 else ''}."
        )
    if fit.offset_spread is not None:
        size = f"{significant(fit.offset_spread, 2)}{' (ln units)' if fit.model.logs_y else ''}"
        found.append(f"The groups' offsets from the law have a spread of {size}.")
    return found


def _parameters(fit: FitView) -> Table:
    errors, intervals = fit.stderr, fit.conf_int()
    flags = dict.fromkeys(fit.on_bounds, "ON A BOUND")
    flags |= dict.fromkeys(fit.fixed, "fixed")
    rows: list[list[Cell]] = []
    for name, value in fit.params.items():
        if name in flags:
            rows.append([name, exact(value), flags[name], ""])
        else:
            ends = interval_ends(fit, name, intervals[name], errors[name])
            rows.append([name, estimate(fit, name, value, errors[name]), *ends])
    return Table(["parameter", "estimate", "95 % from", "to"], rows)


def _relative_errors(fit: FitView) -> Table | list[str]:
    model, errors = fit.model, fit.profile.relative_errors
    if not any(errors):
        return []
    sizes = [percent(e) if 0 < e < math.inf else "n/a" if e else "exact" for e in errors]
    names = [*model.predictors, model.response]
    rows = list(zip(names, sizes, strict=True))
    del rows[len(model.numeric_predictors) : -1]
    return Table(["variable", "median relative error"], rows)


def _groups(fit: FitView) -> list[Table | list[str]]:
    """Return each group's rows and scale; of many groups, the largest and the range of all."""
    groups, name = fit.groups, _scale_name(fit)
    scales = groups.intrinsic_scatter or groups.sigma_obs
    errors = fit.profile.intrinsic_scatter_stderr

    def scale(g: int) -> Number:
        return measured(scales[g], errors[g]) if errors else significant(scales[g])

    count = len(groups.rows)
    largest = np.sort(np.argsort(np.negative(groups.rows), kind="stable")[:MOST_ROWS])
    labels = groups.labels or ["all"]
    rows: list[list[Cell]] = [
        [str(labels[g]), Number(str(groups.rows[g])), scale(g)] for g in largest.tolist()
    ]
    table = Table(["group", "rows", name], rows)
    if (offsets := fit.offsets) and (offset_errors := fit.offsets_stderr):
        cells = [measured(offsets[labels[g]], offset_errors[labels[g]]) for g in largest]
        table = table.beside("offset (ln units)" if fit.model.logs_y else "offset", cells)
    if outliers := fit.profile.outliers:
        table = table.beside("outliers", [Number(str(outliers[g])) for g in largest])
    if count <= MOST_ROWS:
        return [table]
    low, middle, high = map(significant, np.quantile(scales, [0, 0.5, 1]))
    return [
        table,
        [
            f"These are the {MOST_ROWS} largest of {count:,} groups.",
            f"Over all, {name} runs from {low} to {high}, with median {middle}.",
        ],
    ]


def _scale_name(fit: FitView) -> str:
    method, form = fit.method, fit.sigma_obs_form
    logs = " (ln units)" if fit.model.logs_y else ""
    if method == "gls-robust":
        return "intrinsic scatter" + (" (relative)" if form == "relative" else logs)
    if method in ("ols", "bisquare"):
        return f"residual scale{logs}"
    if method in ("mle", "bayes", "tls"):
        return SCALE_NAMES["scaled"]
    return SCALE_NAMES[form] + (logs if form == "constant" else "")
