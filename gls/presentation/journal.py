"""Results as tables for a journal, in LaTeX and in the user's symbols and units."""

from collections.abc import Callable, Mapping
from typing import Any

from gls.models.model import Model
from gls.presentation import latex, verdicts
from gls.presentation.fit_report import conditions, estimate, formula, interval_ends, slope_spreads
from gls.presentation.forecast_report import are_named, where
from gls.presentation.latex import Typeset, escape
from gls.presentation.notation import Notation, mathematics, unit_of
from gls.presentation.report import Cell, Report, Table, Verdict
from gls.presentation.reports import (
    comparison_verdicts,
    parameter_names,
    shared_and_own,
    shared_notation,
)
from gls.presentation.rounding import Number, exact, measured, percent, significant
from gls.presentation.views import ComparisonView, FitView, ForecastView, LeaveOneOutView

UNFOLDED = 1000  # characters of room: the few columns of one law belong side by side
ABSENT = Typeset.of("-", "--")


def law_table(fit: FitView, at: Any, level: float) -> str:
    """Return one law, and the table of its parameters."""
    model, notation, errors, ends = fit.model, fit.notation, fit.stderr, fit.conf_int(level)
    rows: list[list[Cell]] = []
    for name in fit.params:
        low, high = interval_ends(fit, name, ends[name], errors[name])
        is_held = name in fit.fixed or name in fit.on_bounds
        interval = "" if is_held else _interval(low, high)
        rows.append([_label(name, model, notation), _estimate(fit, name), interval])
    table = Table(["", "Estimate", f"{percent(level)} interval"], rows)
    if spreads := slope_spreads(fit):
        table = table.beside("Group spread", [spreads.get(name, "") for name in fit.params])
    footer, notes = _statistics({"": fit}, {}), _notes({"": fit}, notation)
    if at is not None:
        forecast = fit.forecast(at, level)
        for k, label in enumerate(_point_labels(forecast)):
            footer.append([label, significant(forecast.values[k]), _prediction(forecast, k)])
        notes += _forecast_notes({"": forecast})
    padded = [[*row, *[""] * (len(table.header) - len(row))] for row in footer]
    table = Table(table.header, [*table.rows, *padded], len(footer))
    failures = [] if fit.converged else [Verdict("NOT CONVERGED: do not trust these values.", True)]
    if reason := verdicts.why_no_errors(fit):
        failures.append(Verdict(f"NO STANDARD ERRORS: {reason}.", True))
    return latex.render(Report("", failures, [formula(fit), table, notes]), notation, UNFOLDED)


def laws_table(comparison: ComparisonView, at: Any, level: float) -> str:
    """Return several laws side by side."""
    fits = dict(comparison.items())
    notation, rows = shared_notation(fits.values()), []
    for name in parameter_names(fits):
        model = next(fit.model for fit in fits.values() if name in fit.model.parameters)
        rows.append([_label(name, model, notation), *(_estimate(f, name) for f in fits.values())])
    footer, notes = _statistics(fits, comparison.held_out or {}), _notes(fits, notation)
    if at is not None:
        forecasts = {key: fit.forecast(at, level) for key, fit in fits.items()}
        for k, label in enumerate(_point_labels(next(iter(forecasts.values())))):
            footer.append([label, *(significant(own.values[k]) for own in forecasts.values())])
            share = Typeset.of("  95 % interval", rf"\quad {escape(percent(level))} interval")
            footer.append([share, *(_prediction(own, k) for own in forecasts.values())])
        notes += _forecast_notes(forecasts)
    table = Table(["", *map(str, fits)], rows + footer, len(footer))
    failures = [verdict for verdict in comparison_verdicts(comparison) if verdict.failed]
    return latex.render(Report("", failures, [table, notes]))


def forecast_table(forecast: ForecastView) -> str:
    """Return the points, with their predictions and intervals."""
    model, notation, share = forecast.model, forecast.notation, percent(forecast.level)
    rows: list[list[Cell]] = [
        [
            str(name),
            significant(forecast.values[k]),
            _interval(*(significant(end[k]) for end in forecast.confidence)),
            _prediction(forecast, k),
        ]
        for k, name in enumerate(forecast.names)
    ]
    header = ["", _label(model.response, model, notation), f"Law, {share}", f"Measurement, {share}"]
    return latex.render(Report("", [], [Table(header, rows), _beyond(forecast)]))


def tables_of(report: Report, notation: Notation) -> str:
    """Return a report's failures, tables and notes, with symbols for the parameters' names."""

    def shown(cell: Any) -> Any:
        return _symbol(cell, notation) if isinstance(cell, str) else cell

    blocks = [
        Table(list(map(shown, block.header)), [list(map(shown, row)) for row in block.rows])
        if isinstance(block, Table)
        else block
        for block in report.blocks
    ]
    return latex.render(Report("", [own for own in report.verdicts if own.failed], blocks))


def _statistics(
    fits: Mapping[str, FitView], studies: Mapping[str, LeaveOneOutView]
) -> list[list[Cell]]:
    """Return the rows below the parameters, less those that no fit has."""

    def count(number: int | None) -> Number | None:
        return None if number is None else Number(str(number))

    def size(value: float | None) -> Number | None:
        return None if value is None else significant(value, 2)

    def is_grouped(fit: FitView) -> bool:
        return len(fit.groups.rows) > 1

    measures: dict[str, Callable[[FitView], Number | None]] = {
        "Rows": lambda fit: count(fit.n),
        "Upper limits": lambda fit: count(fit.profile.upper_limits or None),
        "Lower limits": lambda fit: count(fit.profile.lower_limits or None),
        "Groups": lambda fit: count(len(fit.groups.rows) if is_grouped(fit) else None),
        "Outliers": lambda fit: count(sum(own) if (own := fit.profile.outliers) else None),
        "RMS residual": lambda fit: size(fit.rms.total if fit.rms else None),
        "RMS within groups": lambda f: size(f.rms.within if f.rms and is_grouped(f) else None),
        "Spread of offsets": lambda fit: size(fit.offset_spread),
        "Intrinsic scatter": lambda fit: None if is_grouped(fit) else _scatter(fit),
    }
    rows = {name: list(map(measure, fits.values())) for name, measure in measures.items()}
    rows["Held-out RMS"] = [measured(own.score, own.score_stderr) for own in studies.values()]
    return [[name, *(own or ABSENT for own in cells)] for name, cells in rows.items() if any(cells)]


def _scatter(fit: FitView) -> Number | None:
    sizes, errors = fit.groups.intrinsic_scatter, fit.profile.intrinsic_scatter_stderr
    return measured(sizes[0], errors[0]) if sizes and errors else None


def _notes(fits: Mapping[str, FitView], notation: Notation) -> list[str]:
    """Return what a reader needs to use the table."""
    sentences = {}
    for key, fit in fits.items():
        model = fit.model
        response = _label(model.response, model, notation)
        if model.logs_x:
            shown = _joined("Power law for ", response, ", with the exponent of each variable.")
        elif model.name == "linear":
            shown = _joined("Linear law for ", response, ", with the slope of each variable.")
        elif model.text is not None:
            names = (*model.predictors, *model.parameters)
            law = latex.written_law(model.text, model.response, names, notation)
            shown = _joined("The law is ", law, ".")
        else:
            shown = _joined("Law for ", response, ".")
        in_logs = ["Residuals are in natural logarithms."] if model.is_multiplicative else []
        between = []
        if ratios := verdicts.larger_between_groups(fit):
            most = significant(max(ratios.values()), 2)
            between = [
                f"With groups as the independent units they are up to {most} times as large."
            ]
        method = [] if key == fit.method else [f"Fitted by {fit.method}."]
        sentences[key] = [
            shown,
            "Errors are one standard error.",
            *between,
            *in_logs,
            *method,
            *conditions(fit),
        ]
    return shared_and_own(sentences, _joined)


def _forecast_notes(forecasts: Mapping[str, ForecastView]) -> list[str]:
    sentences = {
        key: [f"The interval of a prediction is that of a measurement{where(own)}.", *_beyond(own)]
        for key, own in forecasts.items()
    }
    return shared_and_own(sentences, _joined)


def _beyond(forecast: ForecastView) -> list[str]:
    found: list[str] = []
    for point, names in zip(_point_names(forecast), forecast.beyond, strict=True):
        listed = [part for name in names for part in (", ", _symbol(name, forecast.notation))]
        if names:
            found.append(_joined(f"{point} lies beyond the data in ", *listed[1:], "."))
    return found


def _point_names(forecast: ForecastView) -> list[str]:
    return [str(name) if are_named(forecast) else f"Point {name}" for name in forecast.names]


def _point_labels(forecast: ForecastView) -> list[str]:
    response = _label(forecast.model.response, forecast.model, forecast.notation)
    return [_joined(f"{name}: ", response) for name in _point_names(forecast)]


def _prediction(forecast: ForecastView, k: int) -> Cell:
    return _interval(*(significant(end[k]) for end in forecast.prediction))


def _estimate(fit: FitView, name: str) -> Cell:
    if name not in fit.model.parameters:
        return ABSENT
    value = fit.params[name]
    if name in fit.undetermined:
        return "undetermined"
    if name in fit.fixed or name in fit.on_bounds:
        why = " (fixed)" if name in fit.fixed else " (bound)"
        return _joined(Typeset.of(str(exact(value)), f"${latex.math(exact(value))}$"), why)
    return estimate(fit, name, value, fit.stderr[name])


def _interval(low: Number, high: Number) -> Typeset:
    return Typeset.of(f"[{low}, {high}]", rf"$[{latex.math(low)},\,{latex.math(high)}]$")


def _symbol(name: str, notation: Notation) -> str:
    return Typeset.of(name, f"${notation.symbols[name]}$") if name in notation.symbols else name


def _label(name: str, model: Model, notation: Notation) -> str:
    """Return a variable's or a parameter's symbol, with any unit."""
    symbol, unit = _symbol(name, notation), unit_of(name, model, notation)
    if not unit:
        return symbol
    return _joined(symbol, " (", Typeset.of(unit, unit) if mathematics(unit) else unit, ")")


def _joined(*parts: str) -> Typeset:
    sources = (part.source if isinstance(part, Typeset) else escape(part) for part in parts)
    return Typeset.of("".join(parts), "".join(sources))
