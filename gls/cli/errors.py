"""From --err and --corr to the error arguments of `gls.fit`."""

from collections.abc import Mapping, Sequence
from typing import Any

from gls.cli import spelling
from gls.cli.rows import Rows
from gls.cli.spelling import ErrorSpelling, Sides
from gls.exceptions import InputError, unknown_name
from gls.inputs.error_bars import asymmetric, between, by_group, dex, relative
from gls.inputs.labels import encode
from gls.tables.read import TableFile
from gls.tables.source import positions_of

# By name, then by group; the group None stands for all others.
Errors = dict[str, dict[str | None, ErrorSpelling | Sides]]
Correlations = dict[tuple[str, str], float | str]


def read_errors(texts: Sequence[str], names: Mapping[str, str], table: TableFile) -> Errors:
    """Return what --err NAME=SIZE and --err NAME@GROUP=SIZE say. `names` gives each NAME's key."""
    errors: Errors = {}
    given = []
    for text in texts:
        name, size = spelling.assignment(text, "--err")
        group = None
        if "@" in name and not positions_of(name, list(names)):
            name, _, group = name.rpartition("@")
        name = names[spelling.resolve(name, list(names), "--err")]
        errors.setdefault(name, {})[group] = spelling.error_bars(size, table.has)
        given.append(name if group is None else f"{name}@{group}")
    spelling.once_each(given, "--err")
    return errors


def read_correlations(texts: Sequence[str], names: Mapping[str, str]) -> Correlations:
    """Return what --corr NAME,NAME=VALUE says."""
    found = []
    for text in texts:
        pair, value = spelling.assignment(text, "--corr")
        if pair.count(",") != 1:
            raise InputError(f"--corr: {text!r} should have the form NAME,NAME=VALUE.")
        first, second = (names[spelling.resolve(n, list(names), "--corr")] for n in pair.split(","))
        found.append(((first, second), spelling.number_or_column(value)))
    spelling.once_each([",".join(pair) for pair, _ in found], "--corr")
    return dict(found)


def sizes_of(errors: Errors) -> list[ErrorSpelling]:
    """Return every size that was given; an unequal error bar has two."""
    bars = [bar for own in errors.values() for bar in own.values()]
    return [side for bar in bars for side in (bar[:2] if isinstance(bar, Sides) else [bar])]


def error_columns(errors: Errors) -> list[str]:
    """Return the columns, or expressions, that hold error bars."""
    return [own.size for own in sizes_of(errors) if isinstance(own.size, str)]


def error_origins(errors: Errors, y: str) -> dict[tuple[str, str], str]:
    """Return the columns that hold error bars, as `Rows.origins` lists them."""
    return {
        (argument, name): " or ".join(dict.fromkeys(columns))
        for name, own in errors.items()
        if (columns := error_columns({name: own}))
        for argument in ("y_err" if name == y else "x_err", "err")
    }


def error_bars(errors: Errors, rows: Rows, groups: str | None) -> dict[str, Any]:
    """Return each error as `gls.fit` spells it."""
    return {
        name: _bar(own[None], rows) if own.keys() == {None} else _by_group(name, own, rows, groups)
        for name, own in errors.items()
    }


def error_arguments(errors: Errors, y: str, rows: Rows, groups: str | None) -> dict[str, Any]:
    """Return `x_err` and `y_err`."""
    bars = error_bars(errors, rows, groups)
    y_err = bars.pop(y, None)
    return {"x_err": bars or None, "y_err": y_err}


def _bar(error: ErrorSpelling | Sides, rows: Rows) -> Any:
    if isinstance(error, Sides):
        both = between if error.are_ends else asymmetric
        return both(_bar(error.below, rows), _bar(error.above, rows))
    size = rows.values(error.size, "--err") if isinstance(error.size, str) else error.size
    if error.unit == "percent":
        return relative(size / 100)
    return (
        {"relative": relative, "dex": dex}[error.unit](size) if error.unit != "absolute" else size
    )


def _by_group(
    name: str, errors: dict[str | None, ErrorSpelling | Sides], rows: Rows, groups: str | None
) -> Any:
    if groups is None:
        raise InputError(f"--err {name}@GROUP needs --groups, in gls fit or gls compare.")
    if error_columns({name: errors}) or any(isinstance(own, Sides) for own in errors.values()):
        raise InputError(f"--err {name}: give either a column, or a number for each group.")
    labels = encode(rows.labels(groups, selected=False), groups).names.tolist()
    for label in errors.keys() - {None, *labels}:
        raise unknown_name(f"--err {name}@", label, labels)
    chosen = {label: errors.get(label, errors.get(None)) for label in labels}
    for label in encode(rows.labels(groups), groups).names:
        if chosen[label] is None:
            raise InputError(
                f"{name} has no error in group {label!r}. Add --err {name}@{label}=SIZE, or "
                f"--err {name}=SIZE for all the groups that are not named."
            )
    return by_group({label: _bar(error, rows) for label, error in chosen.items() if error})
