"""Turn cells into numbers or labels. Every format's missing values end here, as NaN or None."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Floats
from gls.exceptions import InputError, import_extra
from gls.tables.arrow import matching, not_matching, to_numpy
from gls.tables.decimals import decimal_mark, proves
from gls.tables.source import Cells, Kind, Kinds, tidy
from gls.tables.spellings import (
    IDENTIFIER,
    PLAIN_FORMS,
    is_number,
    missing_spellings,
    number_pattern,
    plain_number,
)

_EXACT_INTEGERS = 2**53  # float64 holds every whole number up to here


def convert(
    cells: Cells, kinds: Kinds, names: Mapping[int, str], declared: Sequence[str]
) -> dict[int, NDArray[Any]]:
    """Return each column as numbers or as labels, by position."""
    marks = {i: [*declared, *cells.marks.get(i, ())] for i in cells.columns}
    numbers, texts = {}, {}
    for i, column in cells.columns.items():
        if kinds[i] is Kind.LABELS:
            continue
        if _is_numeric(column):
            if kinds[i] is Kind.NUMBERS or not _has_long_integers(column):
                numbers[i] = column
        elif kinds[i] is Kind.NUMBERS or _could_be_numbers(column, names[i], marks[i]):
            texts[i] = _text_with_nulls(column, names[i], marks[i])
    decimal = cells.decimal or decimal_mark({names[i]: own for i, own in texts.items()}, cells)
    for i, text in texts.items():
        is_list = kinds[i] is Kind.EITHER and decimal == "." and proves(text, ",")  # such as 1,2
        if not is_list:
            numbers[i] = _parse(text, names[i], decimal, cells)
    return {
        i: _to_numbers(numbers[i], marks[i])
        if i in numbers
        else _to_labels(column, names[i], marks[i])
        for i, column in cells.columns.items()
    }


def _is_numeric(column: Any) -> bool:
    types = import_extra("pyarrow", "cli").types
    return any(
        test(column.type) for test in (types.is_floating, types.is_integer, types.is_boolean)
    )


def _has_long_integers(column: Any) -> bool:
    is_integer = import_extra("pyarrow", "cli").types.is_integer(column.type)
    return is_integer and bool((np.abs(to_numpy(column)) >= _EXACT_INTEGERS).any())


def _could_be_numbers(column: Any, name: str, marks: Sequence[str]) -> bool:
    for part in (column[:1], column):  # the first cell settles most columns of labels
        text = _text_with_nulls(part, name, marks)
        if not_matching(text, number_pattern(".,")).any():
            return False
    return bool(not_matching(text, "^[0-9]+$").any() or not matching(text, IDENTIFIER).any())


def _to_numbers(column: Any, marks: Sequence[str]) -> Floats:
    stored = to_numpy(column.cast("uint8") if column.type == "bool" else column)
    numbers = stored.astype(np.float64, copy=False)
    for mark in filter(is_number, marks):
        # Compared in the stored precision, or -999.9 would miss its float32 self.
        with np.errstate(over="ignore"):
            numbers = np.where(stored == float(plain_number(mark)), np.nan, numbers)
    return numbers


def _to_labels(column: Any, name: str, marks: Sequence[str]) -> NDArray[np.object_]:
    arrow = import_extra("pyarrow", "cli")
    missing = {"", *marks} | ({"nan"} if arrow.types.is_floating(column.type) else set())
    values = {float(plain_number(mark)) for mark in marks if is_number(mark)}
    if column.type != arrow.dictionary(arrow.int32(), arrow.string()) or column.null_count:
        column = _as_text(column, name)
        column = (column.fill_null("") if column.null_count else column).dictionary_encode()
    column = column.unify_dictionaries()

    def is_missing(label: str) -> bool:
        return label in missing or bool(
            values and is_number(label) and float(plain_number(label)) in values
        )

    found = [tidy(label or "") for label in column.chunk(0).dictionary.to_pylist()]
    labels = np.array([None if is_missing(label) else label for label in found], dtype=object)
    return labels[to_numpy(arrow.chunked_array([chunk.indices for chunk in column.chunks]))]


def _as_text(column: Any, name: str) -> Any:
    arrow, compute = import_extra("pyarrow", "cli"), import_extra("pyarrow.compute", "cli")
    try:
        return compute.utf8_trim_whitespace(column.cast(arrow.string()))
    except arrow.ArrowException as error:
        raise InputError(
            f"column {name!r} holds {column.type}, which is neither numbers nor text."
        ) from error


def _text_with_nulls(column: Any, name: str, marks: Sequence[str]) -> Any:
    text = _as_text(column, name)
    missing = matching(text, f"^({'|'.join(map(re.escape, missing_spellings(marks)))})$")
    if not missing.any():
        return text
    return import_extra("pyarrow.compute", "cli").if_else(missing, None, text)


def _parse(text: Any, name: str, decimal: str, cells: Cells) -> Any:
    bad = np.flatnonzero(not_matching(text, number_pattern(decimal)))
    if bad.size:
        found = [(text[row].as_py(), cells.place(row)) for row in bad[:3].tolist()]
        listed = ", ".join(f"{cell[:40]!r} in {place}" for cell, place in found)
        more = f" and {bad.size - 3} more" if bad.size > 3 else ""
        raise InputError(
            f"column {name!r} must hold numbers, but has {listed}{more}. "
            + _remedy(found[0][0], decimal)
        )
    with suppress(ValueError):  # most numbers are written plainly already
        return text.cast("float64")
    for old, new in PLAIN_FORMS.items():
        text = import_extra("pyarrow.compute", "cli").replace_substring(text, old, new)
    return text.cast("float64")


def _remedy(cell: str, decimal: str) -> str:
    if re.fullmatch(r"[-+]?[0-9]+([.,'\s][0-9]+)+([eE][-+]?[0-9]+)?", cell):
        return (
            f"The decimal mark was taken to be {decimal!r}. Set it with decimal=, "
            "and write numbers without thousands separators."
        )
    return "Correct it or, if it stands for a missing value, declare it with missing_marks=."
