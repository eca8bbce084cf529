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
)
from gls.result.fit import Fit

SCALE_NAMES = {
    "constant": "sigma_obs",
    "relative": "sigma_obs/|y|",
    "scaled": "sigma_obs/sigma_mod",
}


def fit_report(fit: Fit) -> Report:
    """Return all that `Fit.summary` says."""
    estimate, opinion = fit._estimate, verdicts.dissent(fit)
    family = "" if estimate.family.name == "normal" else f", {estimate.family} errors"
    parameters = _parameters(fit)
    if opinion:
        parameters = parameters.beside("gls-robust", map(measured, opinion.params, opinion.stderr))
    return Report(
        f"{fit.method} fit of {subject(fit)}{family}",
        verdicts.verdicts(fit),
        [
            formula(fit),
            parameters,
            verdicts.likely_causes(fit, opinion) if opinion else [],
            _relative_errors(fit),
            *_groups(fit),
            [*conditions(fit), f"Objective: {significant(fit.objective, 7)}."],
        ],
    )


def subject(fit: Fit) -> str:
    """Return what was fitted, for a title."""
    model, labels = fit._estimate.law.model, fit._findings.groups.labels
    groups = "" if labels is None else f" in {counted(len(labels), 'group')}"
    return f"{model.response}: {model.name} model, {counted(fit.n, 'row')}{groups}"


def formula(fit: Fit) -> Formula:
    """Return the law, with its values rounded to their errors."""
    model, errors = fit._estimate.law.model, fit.stderr
    shape = "product" if model.logs_x else "sum" if model.name == "linear" else "function"
    values = [parameter(model, name, value, errors[name]) for name, value in fit.params.items()]
    return Formula(shape, model.response, model.predictors, model.parameters, values)


def parameter(model: Model, name: str, value: float, error: float) -> Number:
    """Return a parameter's value alone; a prefactor is positive, so never rounds to zero."""
    return rounded(value, min(error, value) if model.logs_x and name == "prefactor" else error)


def conditions(fit: Fit) -> list[str]:
    """Return sentences on the rows and on what was imposed."""
    profile, restrictions, found = fit._findings.profile, fit._estimate.restrictions, []
    if fit._estimate.dropped:
        found.append(f"Dropped {counted(fit._estimate.dropped, 'row')} with missing values.")
    if profile.clusters is not None:
        found.append(f"Standard errors allow for {counted(profile.clusters, 'cluster')} of rows.")
    if profile.weighted:
        found.append("The rows are weighted.")
    found += [f"Fixed: {name} = {exact(value)}." for name, value in restrictions.fixed.items()]
    return found + [f"Constraint: {constraint}." for constraint in restrictions.constraints]


def _parameters(fit: Fit) -> Table:
    model, errors, intervals = fit._estimate.law.model, fit.stderr, fit.conf_int()
    flags = dict.fromkeys(verdicts.on_bounds(fit), "ON A BOUND")
    flags |= dict.fromkeys(fit._estimate.restrictions.fixed, "fixed")
    rows: list[list[Cell]] = []
    for name, value in fit.params.items():
        if name in flags:
            rows.append([name, exact(value), flags[name], ""])
        else:
            ends = (parameter(model, name, end, errors[name]) for end in intervals[name])
            rows.append([name, measured(value, errors[name]), *ends])
    return Table(["parameter", "estimate", "95 % from", "to"], rows)


def _relative_errors(fit: Fit) -> Table | list[str]:
    model, errors = fit._estimate.law.model, fit._findings.profile.relative_errors
    if not any(errors):
        return []
    sizes = [percent(e) if 0 < e < math.inf else "n/a" if e else "exact" for e in errors]
    names = [*model.predictors, model.response]
    return Table(["variable", "median relative error"], list(zip(names, sizes, strict=True)))


def _groups(fit: Fit) -> list[Table | list[str]]:
    """Return each group's rows and scale; of many groups, the largest and the range of all."""
    groups, name = fit._findings.groups, _scale_name(fit)
    scales = groups.intrinsic_scatter or groups.sigma_obs
    errors = fit._findings.profile.intrinsic_scatter_stderr

    def scale(g: int) -> Number:
        return measured(scales[g], errors[g]) if errors else significant(scales[g])

    count = len(groups.rows)
    largest = np.sort(np.argsort(np.negative(groups.rows), kind="stable")[:MOST_ROWS])
    labels = groups.labels or ["all"]
    rows: list[list[Cell]] = [
        [str(labels[g]), Number(str(groups.rows[g])), scale(g)] for g in largest
    ]
    table = Table(["group", "rows", name], rows)
    if outliers := fit._findings.profile.outliers:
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


def _scale_name(fit: Fit) -> str:
    method, form = fit.method, fit._estimate.form
    logs = " (ln units)" if fit._estimate.law.model.logs_y else ""
    if method == "gls-robust":
        return "intrinsic scatter" + (" (relative)" if form == "relative" else logs)
    if method in ("ols", "bisquare"):
        return f"residual scale{logs}"
    if method in ("mle", "bayes", "tls"):
        return SCALE_NAMES["scaled"]
    return SCALE_NAMES[form] + (logs if form == "constant" else "")
