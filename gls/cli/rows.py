"""The rows of a file that a command works on: read, made positive where asked, and selected."""

import difflib
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Indices, Mask
from gls.cli.conditions import read_condition
from gls.cli.messages import in_file_columns, in_file_rows
from gls.exceptions import InputError
from gls.expressions import Expression, parse
from gls.inputs.derived import ExpressionReader
from gls.inputs.labels import encode
from gls.tables.read import TableFile
from gls.tables.source import ReadOptions


class Rows(NamedTuple):
    """The columns of the selected rows, and of all the file's."""

    path: str
    columns: dict[str, NDArray[Any]]
    unselected: dict[str, NDArray[Any]]
    kept: Mask
    origins: Mapping[tuple[str, str], str] = {}  # see in_file_columns

    @classmethod
    def whole(cls, path: str, columns: dict[str, NDArray[Any]]) -> Rows:
        """Return all the rows of a file."""
        return cls(path, columns, columns, np.ones(len(next(iter(columns.values()))), bool))

    @property
    def numbers(self) -> Indices:
        """Each row's number in the file, counted from 1 below the header."""
        return np.flatnonzero(self.kept) + 1

    def take(self, chosen: Mask) -> Rows:
        """Return some of these rows."""
        if chosen.all():
            return self
        kept = self.kept.copy()
        kept[self.kept] = chosen
        return self._replace(columns={k: own[chosen] for k, own in self.columns.items()}, kept=kept)

    def values(self, text: str, flag: str, selected: bool = True) -> NDArray[Any]:
        """Return a column, or the values of an expression."""
        columns = self.columns if selected else self.unselected
        values = np.asarray(ExpressionReader(columns).fetch(text, flag))
        return values if values.ndim else np.full(len(next(iter(columns.values()))), values)

    def labels(self, name: str, selected: bool = True) -> NDArray[Any]:
        """Return the same as text, also when another flag had a column read as numbers."""
        values = self.values(name, repr(name), selected)
        if values.dtype == object:
            return values
        codes, numbers, _ = encode(values, name)
        return np.array([*(f"{number:.15g}" for number in numbers), None], object)[codes]

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Have the library's errors name the file's columns, and its rows by number."""
        try:
            yield
        except InputError as error:
            message = in_file_columns(str(error), self.origins)
            raise InputError(in_file_rows(message, self.numbers, self.path)) from error


def open_table(options: Namespace, texts: Sequence[str | None]) -> TableFile:
    """Open the file. Those of the `texts` that must be columns' names help to find its header."""
    settings = {name: getattr(options, name) for name in ReadOptions._fields}
    settings["missing_marks"] = [mark.strip() for mark in options.missing_marks]
    hints = [text for text in filter(None, texts) if text.isidentifier() or _is_odd_name(text)]
    return TableFile(options.file, hints, ReadOptions(**settings))


def _is_odd_name(text: str) -> bool:
    try:
        parse(text)
    except InputError:
        return "=" not in text
    return False


def columns_in(text: str, table: TableFile) -> Sequence[str]:
    """Return the columns behind the name of one, or behind an expression."""
    expression = _expression(text, table)
    return [text] if expression is None else expression.names


def _expression(text: str, table: TableFile) -> Expression | None:
    """Return None for a column. An odd name that is misspelt is not taken for an expression."""
    if text.isidentifier() or table.has(text):
        return None
    odd = [name for name in table.names if not name.isidentifier()]
    is_near = bool(difflib.get_close_matches(text, odd, n=1, cutoff=0.8)) and "`" not in text
    if is_near and _is_odd_name(text):
        return None
    expression = parse(text, f"{table.path} has no such column, and as an expression")
    return None if is_near and not all(map(table.has, expression.names)) else expression


def read_rows(
    options: Namespace, table: TableFile, numeric: Sequence[str], labels: Sequence[str | None]
) -> Rows:
    """Read the columns behind some names and expressions, then apply --abs, then each --where."""
    conditions = [read_condition(text, table) for text in options.where]
    numeric = [*numeric, *(own.text for own in conditions if own.values is None)]
    listed = [own.text for own in conditions if own.values is not None]
    as_numbers: list[str] = []
    as_labels: list[str] = []
    for k, text in enumerate([*numeric, *filter(None, labels), *listed]):
        expression = _expression(text, table)
        for name in [text] if expression is None else expression.names:
            is_label = k >= len(numeric) if expression is None else name in expression.labels
            (as_labels if is_label else as_numbers).append(name)
    columns = table.read([*as_numbers, *options.abs], as_labels)
    if not columns:
        raise InputError(f"No flag names a column of {options.file}.")
    for name in _aliases(columns, options.abs):
        columns[name] = np.abs(columns[name])
    rows = Rows.whole(options.file, columns)
    for text, condition in zip(options.where, conditions, strict=True):
        rows = rows.take(condition.holds(columns, rows.kept)[rows.kept])
        if not rows.kept.any():
            raise InputError(f"No row of {options.file} is left after --where {text!r}.")
    return rows


def _aliases(columns: dict[str, NDArray[Any]], names: Sequence[str]) -> set[str]:
    """Return the names, and those in another letter case that have read the same column."""
    return set(names) | {
        other
        for name in names
        for other in columns.keys() - names
        if other.casefold() == name.casefold()
        and columns[other].tobytes() == columns[name].tobytes()
    }
