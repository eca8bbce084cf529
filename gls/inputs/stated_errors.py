"""The two ways to state errors: by variable (`x_err`, `y_err`) or by measured column (`err`)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats, Mask
from gls.exceptions import InputError, unknown_name
from gls.expressions import Expression, parse, quote
from gls.inputs.columns import Column
from gls.inputs.correlations import Correlation, read_correlations
from gls.inputs.derived import ExpressionReader, label_texts
from gls.inputs.error_bars import ErrorBar, read_error_bar, read_x_error_bars, x_err_name
from gls.inputs.labels import Labels
from gls.inputs.propagation import propagate
from gls.inputs.row_checks import FINITE, NOT_NEGATIVE, Check


class Errors(NamedTuple):
    """The variables' errors, and what must be checked of the ones that were stated."""

    bars: list[ErrorBar | None]
    correlations: list[Correlation]
    checks: list[Check]
    stated: list[Correlation]
    names: list[str]  # to which `stated` refers


def errors_by_variable(
    x_err: Any,
    y_err: Any,
    corr: Any,
    variables: list[Column],
    reader: ExpressionReader,
    groups: Labels | None,
    limits: Floats | None,
) -> Errors:
    """Read `x_err`, `y_err` and `corr`."""
    names, m = [variable.name for variable in variables], len(variables) - 1
    bars = [
        *read_x_error_bars(x_err, variables[:-1], reader, groups),
        read_error_bar(y_err, variables[-1], reader, groups, "y_err"),
    ]
    correlations = read_correlations(corr, names, bars, reader)
    if limits is not None:
        _excuse(m, limits != 0, bars, correlations)
    checks = []
    for j, (name, bar) in enumerate(zip(names, bars, strict=True)):
        if bar is not None and bar.by_row:
            role, argument = ("x", x_err_name(name, m)) if j < m else ("y", "y_err")
            what = f"{role}_err" if name == role else f"{role}_err ({name!r})"
            checks.append(_check(what, bar, reader.columns_of.get(argument, ())))
    return Errors(bars, correlations, checks + _corr_checks(correlations), correlations, names)


def errors_by_column(
    err: Any,
    corr: Any,
    variables: list[Column],
    texts: list[str | None],
    reader: ExpressionReader,
    groups: Labels | None,
    limits: Floats | None,
    positive: bool,
) -> Errors:
    """Read `err` and `corr`, and propagate them."""
    if not hasattr(err, "items"):
        raise InputError('err is a dict by measured column, such as {"WTH": "10%", "IP": 0.01}.')
    specs = dict(err.items())
    formulas, measured = _formulas(variables, texts, reader)
    names = list(measured)
    for name in specs:
        if name not in measured and any(name == own.name for own in variables):
            raise InputError(
                f"err takes measured columns ({', '.join(names)}), but {name!r} is made from them. "
                "Give their errors, or give its own in x_err or y_err in place of err."
            )
        if name not in measured:
            raise unknown_name("err, by measured column of x and y", name, names)
    bars = [
        read_error_bar(specs.get(name), column, reader, groups, f"err[{name!r}]")
        for name, column in measured.items()
    ]
    stated = read_correlations(corr, names, bars, reader, measured=True)
    in_x = {name for formula in formulas[:-1] for name in formula.names}
    for j, (name, column) in enumerate(measured.items()):
        if (bar := bars[j]) is not None and bar.by_row:
            # A gap in the column counts only where an expression needs it.
            unneeded = np.isnan(column.values)
            if limits is not None and name not in in_x:
                unneeded = unneeded | (limits != 0)
            _excuse(j, unneeded, bars, stated)
    given = {name: bar for name, bar in zip(names, bars, strict=True) if bar is not None}
    checks = [
        _check(f"err[{name!r}]", bar, reader.columns_of.get(f"err[{name!r}]", ()))
        for name, bar in given.items()
        if bar.by_row
    ] + _corr_checks(stated)
    inputs = {name: column.values for name, column in measured.items()}
    for name in {name for formula in formulas for name in formula.labels}:
        inputs[name] = label_texts(reader.fetch(quote(name), name), name)
    pairs = {(names[c.first], names[c.second]): c.values for c in stated}
    roots = [formula.root for formula in formulas]
    found, correlations = propagate(variables, roots, inputs, given, pairs, groups, positive)
    checks += [
        Check(f"The error of {own.name!r}", bar.values, FINITE, formula.names, may_be_missing=False)
        for own, formula, bar in zip(variables, formulas, found, strict=True)
        if bar is not None and bar.by_row and formula.root.arguments
    ]
    return Errors(found, correlations, checks, stated, names)


def _formulas(
    variables: list[Column], texts: list[str | None], reader: ExpressionReader
) -> tuple[list[Expression], dict[str, Column]]:
    """Return each variable's formula, and the numeric columns in them. An array is its own."""
    formulas: list[Expression] = []
    measured: dict[str, Column] = {}
    for variable, text in zip(variables, texts, strict=True):
        if text in reader.expressions:
            formula = reader.expressions[text]
            columns = [reader.measured[n] for n in formula.names if n not in formula.labels]
        else:
            columns = [variable._replace(name=text or variable.name)]
            formula = parse(quote(columns[0].name))
        formulas.append(formula)
        for column in columns:
            first = measured.setdefault(column.name, column).values
            if not (
                _is_same_view(first, column.values) or np.array_equal(first, column.values, True)
            ):
                raise InputError(
                    f"err is by name, but x and y hold two different columns called "
                    f"{column.name!r}; rename one."
                )
    return formulas, measured


def _is_same_view(first: Floats, second: Floats) -> bool:
    return first.__array_interface__ == second.__array_interface__


def _excuse(
    j: int, rows: Mask, bars: list[ErrorBar | None], correlations: list[Correlation]
) -> None:
    """Count as 0, in some rows, a missing error of one quantity and its missing correlations."""
    if not rows.any():
        return
    if (bar := bars[j]) is not None and bar.by_row:
        absent = np.isnan(bar.values) | (bar.from_interval & (bar.values < 0))
        bars[j] = bar._replace(values=np.where(rows & absent, 0, bar.values))
    for k, c in enumerate(correlations):
        if j in (c.first, c.second) and c.values.ndim:
            correlations[k] = c._replace(values=np.where(rows & np.isnan(c.values), 0, c.values))


def _check(what: str, bar: ErrorBar, columns: Sequence[str]) -> Check:
    return Check(what, bar.values, NOT_NEGATIVE, columns, is_interval=bar.from_interval)


def _corr_checks(correlations: list[Correlation]) -> list[Check]:
    return [Check("corr", c.values, FINITE) for c in correlations if c.values.ndim]
