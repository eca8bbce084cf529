"""What every file format is given, and what it gives back."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Indices, Mask
from gls.exceptions import InputError, import_extra, unknown_name


class ReadOptions(NamedTuple):
    """Answers for what a file leaves open; `read_table` describes them."""

    missing_marks: Sequence[str]
    names: Sequence[str] | None
    delimiter: str | None
    decimal: str | None
    header_line: int | None
    comment: str
    encoding: str | None
    sheet: str | None
    keep_totals: bool


class Kind(Enum):
    """What a column is read as."""

    NUMBERS = auto()
    LABELS = auto()
    EITHER = auto()  # numbers, if it holds nothing else


Kinds = Mapping[int, Kind]  # by the column's position


class Cells(NamedTuple):
    """Columns as the file holds them: Arrow arrays by position, but none for one of vectors."""

    columns: Mapping[int, Any]
    decimal: str | None = "."  # None leaves it to the numbers, and to the delimiter
    delimiter: str | None = None
    lines: Sequence[int] | Indices | None = None
    marks: Mapping[int, Sequence[str]] = {}  # what the file itself declares to mean missing

    def place(self, index: int) -> str:
        """Say where a row is, in terms that let the user find it."""
        line = "" if self.lines is None else f" (line {self.lines[index]})"
        return f"row {index + 1}{line}"


class Source(NamedTuple):
    """An opened table, of which `load` reads some columns."""

    names: Sequence[str]
    load: Callable[[Kinds], Cells]
    has_header: bool = True


def typed_source(
    names: Sequence[str],
    column: Callable[[int], Any],
    marks: Mapping[int, Sequence[str]] | None = None,
) -> Source:
    """Return the source of a format with types, given the Arrow array, or None, at a position."""
    positions = {name: i for i, name in enumerate(names)}

    def masked(position: int) -> Any:
        """Apply the mask that Astropy stores as a column of its own."""
        values, beside = column(position), positions.get(f"{names[position]}.mask")
        if values is None or beside is None:
            return values
        return import_extra("pyarrow.compute", "cli").if_else(column(beside), None, values)

    def load(kinds: Kinds) -> Cells:
        columns = {i: values for i in kinds if (values := masked(i)) is not None}
        return Cells(columns, marks=marks or {})

    masks = {f"{name}.mask" for name in names}
    return Source(["" if name in masks else name.strip() for name in names], load)


def to_arrow(values: NDArray[Any], missing: Mask | bool) -> Any:
    """Return an Arrow array with nulls, or None unless each row holds one number or label."""
    arrow = import_extra("pyarrow", "cli")
    is_text = values.dtype == object and all(isinstance(value, str) for value in values.flat)
    if values.ndim != 1 or not (is_text or values.dtype.kind in "biufSU"):
        return None
    values = values.astype(values.dtype.newbyteorder("="))  # FITS is big-endian.
    mask = np.broadcast_to(missing, values.shape).copy()
    return arrow.chunked_array([arrow.array(values, mask=mask)])


def text_column(cells: Sequence[str]) -> Any:
    """Return an Arrow array of text."""
    arrow = import_extra("pyarrow", "cli")
    return arrow.chunked_array([cells], arrow.string())


def tidy(text: str) -> str:
    """Return a name or label without padding, and with each accented letter in one form."""
    return unicodedata.normalize("NFC", text.strip())


def positions_of(name: str, names: Sequence[str]) -> list[int]:
    """Return where `name` stands, disregarding letter case unless some name matches exactly."""
    name, names = tidy(name), [tidy(other) for other in names]
    exact = [i for i, other in enumerate(names) if other == name]
    return exact or [i for i, other in enumerate(names) if other.casefold() == name.casefold()]


def choose_sheet[T](tables: Mapping[str, T], sheet: str | None) -> T:
    """Return the table asked for, or the only one."""
    if sheet is not None:
        if sheet not in tables:
            raise unknown_name("sheet=", sheet, tables)
        return tables[sheet]
    if not tables:
        raise InputError("it holds no table of numbers.")
    if len(tables) > 1:
        raise InputError(f"it holds several tables ({', '.join(tables)}). Choose one with sheet=.")
    return next(iter(tables.values()))


def by_title[T](tables: Sequence[tuple[str | None, T]]) -> dict[str, T]:
    """Return tables by their titles or, unless each has one of its own, by number from 1."""
    titled = {title: table for title, table in tables if title}
    numbered = {str(number): table for number, (_, table) in enumerate(tables, start=1)}
    return titled if len(titled) == len(tables) else numbered
