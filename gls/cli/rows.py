"""The rows of a file that a command works on: read, made positive where asked, and selected."""

import operator
import re
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Indices, Mask
from gls.cli import spelling
from gls.cli.messages import in_file_columns, in_file_rows
from gls.exceptions import InputError, unknown_name
from gls.inputs.labels import encode
from gls.tables import read_table
from gls.tables.source import ReadOptions

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    """One --where."""

    column: str
    relation: str
    value: str

    @classmethod
    def read(cls, text: str) -> "Condition":
        """Split COLUMN=A,B or COLUMN!=A or COLUMN=LOW:HIGH or COLUMN>=X."""
        match = re.fullmatch(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>)\s*(\S.*?)\s*", text)
        if not match:
            raise InputError(
                f"--where: {text!r} is not a condition such as TOK=JET,AUG or IP=1:3 or 'IP>1'. "
                "Quote one that holds < or >, or the shell takes it for a redirection."
            )
        return cls(*match.groups())

    @property
    def is_numeric(self) -> bool:
        """Whether the column must hold numbers."""
        return self.relation in _ORDERINGS or spelling.is_range(self.value)

    def holds(self, values: NDArray[Any]) -> Mask:
        """Tell which rows meet it. A missing value is in no range, and equals nothing."""
        if self.relation in _ORDERINGS:
            return _ORDERINGS[self.relation](values, spelling.number(self.value, "--where"))
        if self.is_numeric:
            low, high = spelling.value_range(self.value, "--where")
            inside = (low <= values) & (values <= high)
        elif values.dtype != object:
            inside = np.isin(values, [spelling.number(v, "--where") for v in self.value.split(",")])
        else:
            codes, labels, _ = encode(values, self.column)
            inside = np.isin(codes, self._positions(labels.tolist()))
        return ~inside if self.relation == "!=" else inside

    def _positions(self, labels: list[str]) -> list[int]:
        """Find the values among the labels. One that is absent is most likely misspelt."""
        values = [self.value] if self.value in labels else self.value.split(",")
        wanted, keys = {_key(value): value for value in values}, list(map(_key, labels))
        for key in wanted.keys() - keys:
            if self.relation != "!=" or isinstance(key, str):
                raise unknown_name(f"--where {self.column}", wanted[key].strip(), labels)
        return [k for k, key in enumerate(keys) if key in wanted]


def _key(label: str) -> float | str:
    """Return what a label is compared by: 1 equals 1.0, but 007 is a name."""
    label, pointed = label.strip(), label.replace(",", ".")
    is_name = re.match(r"0\d|\d{16}", label) or not spelling.is_number(pointed)
    return label if is_name else float(pointed)


class Rows(NamedTuple):
    """The columns of the selected rows, and of all the file's."""

    path: str
    columns: dict[str, NDArray[Any]]
    unselected: dict[str, NDArray[Any]]
    kept: Mask
    origins: Mapping[tuple[str, str], str] = {}  # see in_file_columns

    @classmethod
    def whole(cls, path: str, columns: dict[str, NDArray[Any]]) -> "Rows":
        """Return all the rows of a file."""
        return cls(path, columns, columns, np.ones(len(next(iter(columns.values()))), bool))

    @property
    def numbers(self) -> Indices:
        """Each row's number in the file, counted from 1 below the header."""
        return np.flatnonzero(self.kept) + 1

    def take(self, chosen: Mask) -> "Rows":
        """Return some of these rows."""
        if chosen.all():
            return self
        kept = self.kept.copy()
        kept[self.kept] = chosen
        return self._replace(columns={k: own[chosen] for k, own in self.columns.items()}, kept=kept)

    def labels(self, name: str, selected: bool = True) -> NDArray[Any]:
        """Return a column as text, also when another flag had it read as numbers."""
        values = (self.columns if selected else self.unselected)[name]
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


def read_rows(options: Namespace, numeric: Sequence[str], labels: Sequence[str | None]) -> Rows:
    """Read the columns asked for, then apply --abs, then --where."""
    conditions = [Condition.read(text) for text in options.where]
    columns = read_table(
        options.file,
        [*numeric, *options.abs, *(c.column for c in conditions if c.is_numeric)],
        [*filter(None, labels), *(c.column for c in conditions)],
        **{name: getattr(options, name) for name in ReadOptions._fields},
    )
    for name in _aliases(columns, options.abs):
        columns[name] = np.abs(columns[name])
    kept = np.ones(len(columns[numeric[0]]), bool)
    for text, condition in zip(options.where, conditions, strict=True):
        kept &= condition.holds(columns[condition.column])
        if not kept.any():
            raise InputError(f"No row of {options.file} is left after --where {text!r}.")
    return Rows.whole(options.file, columns).take(kept)


def _aliases(columns: dict[str, NDArray[Any]], names: Sequence[str]) -> set[str]:
    """Return the names, and those in another letter case that have read the same column."""
    return set(names) | {
        other
        for name in names
        for other in columns.keys() - names
        if other.casefold() == name.casefold()
        and columns[other].tobytes() == columns[name].tobytes()
    }
