"""Delimited and space-aligned text: find the delimiter and the header, then read the rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gls.exceptions import InputError
from gls.tables import grid
from gls.tables.bulk import read_in_bulk
from gls.tables.grid import Layout, Row
from gls.tables.lines import SPACE, numbered_lines, split_lines
from gls.tables.source import Cells, Kinds, ReadOptions, Source, positions_of
from gls.tables.spellings import is_number

# Commas and spaces also occur inside the fields of the others, so they come last.
_DELIMITERS = ("\t", ";", "|", ",", SPACE)
_NAMED_DELIMITERS = {"tab": "\t", "space": SPACE}


class _Reading(NamedTuple):
    """What the first rows are under one delimiter."""

    delimiter: str
    layout: Layout
    body: list[Row]


def open_text(data: bytes, wanted: Sequence[str], options: ReadOptions) -> Source:
    """Open the table in UTF-8 text whose lines end in line feeds."""
    readings = list(_readings(data, wanted, options))
    if not readings:
        line = f" at line {options.header_line}" if options.header_line else ""
        raise InputError(f"it has no rows{line}.")
    delimiter, layout, body = max(readings, key=lambda own: _merit(own, wanted))

    def load(kinds: Kinds) -> Cells:
        grid.announce_units(layout)
        cells = read_in_bulk(data, delimiter, layout, body, kinds, options)
        if cells is None:
            rows = split_lines(numbered_lines(data), delimiter, options.comment)
            cells = grid.collect(rows, layout, kinds, options)
        return cells._replace(delimiter=delimiter)

    return Source(layout.names, load, layout.header_line is not None)


def _readings(data: bytes, wanted: Sequence[str], options: ReadOptions) -> Iterator[_Reading]:
    given = options.delimiter
    for delimiter in [_NAMED_DELIMITERS.get(given, given)] if given else _DELIMITERS:
        rows = split_lines(numbered_lines(data), delimiter, options.comment, strict=False)
        head = grid.sample(rows, options)
        if layout := grid.find_layout(head, wanted, options):
            body = [row for row in head if row.line >= layout.first_line and not row.is_comment]
            yield _Reading(delimiter, layout, body)


def _merit(reading: _Reading, wanted: Sequence[str]) -> tuple[int, ...]:
    """Rank a reading, by these signs in turn. Among equals, the first delimiter wins."""
    _, layout, body = reading
    full = [row for row in body if len(row.cells) == layout.width]
    numbers = [sum(map(is_number, row.cells)) for row in full]
    has_header = layout.header_line is not None
    is_split = len(layout.names) > 1 or any(numbers)  # or the delimiter merely failed to occur
    return (
        is_split,
        sum(bool(positions_of(name, layout.names)) for name in wanted) if has_header else 0,
        2 * sum(map(bool, numbers)) > len(body),  # most lines are full rows that hold a number
        has_header,
        has_header and len(layout.names) > 1,  # "a,b" over "1,2" is two columns, and not 1.2
        *(() if has_header else (sum(numbers), -layout.width)),
    )
