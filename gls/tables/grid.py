"""Find the header and the data among rows of text cells, from a text file or a spreadsheet."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gls.exceptions import InputError
from gls.tables.source import Cells, ReadOptions, positions_of, text_column
from gls.tables.spellings import is_number, missing_spellings

_SAMPLE_ROWS = 200
# Such as #N/A, #DIV/0!, #NAME? and #SPILL!, in any language.
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV\b|GETTING_DATA|[^\W_a-z][^\sa-z,;|]*[!?](?!\w))")
SUMMARY_WORDS = "(sub-?)?totals?|sum|mean|average|avg|median|count|summe|gesamt"
_SUMMARY = re.compile(rf"(?i)({SUMMARY_WORDS}|.* total|total .*):?")


class Row(NamedTuple):
    """The stripped cells of a line that is not blank; a comment's come without its mark."""

    line: int
    cells: list[str]
    is_comment: bool = False


class Layout(NamedTuple):
    """Where a table lies: its names, its usual number of cells, and the lines that open it."""

    names: list[str]
    width: int
    first_line: int  # no line above it is data
    header_line: int | None = None
    units_line: int | None = None


def starts_comment(text: str, mark: str) -> bool:
    """Tell whether a line is a comment; one that opens with ``#N/A`` is data."""
    text = text.lstrip()
    return bool(mark) and text.startswith(mark) and not _SPREADSHEET_ERROR.match(text)


def sample(rows: Iterable[Row], options: ReadOptions) -> list[Row]:
    """Return enough of the first rows to show the layout, however many comments precede it."""
    head, count = [], 0
    for row in rows:
        head.append(row)
        count += not row.is_comment and row.line > (options.header_line or 0)
        if count == _SAMPLE_ROWS:
            break
    return head


def find_layout(head: Sequence[Row], wanted: Sequence[str], options: ReadOptions) -> Layout | None:
    """Return the layout of the table that `head` opens, or None if it has no rows."""
    rows = [row for row in head if not row.is_comment and row.line > (options.header_line or 0)]
    data = [row for row in rows if _has_number(row)] or rows[-1:]
    if options.header_line is not None:
        header = next((row for row in head if row.line == options.header_line), None)
    else:
        header = _find_header(head, data, wanted, options) if data else None
    if header is None:
        return _without_header(data) if data and not options.header_line else None
    body = [row for row in rows if row.line > header.line]
    width = _usual(len(row.cells) for row in data or [header])
    units = body[0].line if len(body) > 1 and _is_units(body[0], body[1], options) else None
    return Layout(header.cells, width, (units or header.line) + 1, header.line, units)


def data_rows(rows: Iterable[Row], layout: Layout, options: ReadOptions) -> Iterator[Row]:
    """Return the rows of measurements, refusing one of another shape, or a total."""
    disabled, named = [], len(layout.names)
    for row in rows:
        if row.line < layout.first_line:
            continue
        if row.is_comment:
            if len(row.cells) == layout.width and _is_mostly_numbers(row):
                disabled.append(row.line)
            continue
        if not options.keep_totals and _SUMMARY.fullmatch(label := next(filter(None, row.cells))):
            raise InputError(
                f"line {row.line} ({label!r}) looks like a total or an average, not a measurement. "
                "Remove it or start it with #; if it is a measurement, give keep_totals=True."
            )
        if len(row.cells) not in (layout.width, named) or any(row.cells[named:]):
            where = f"line {layout.header_line} names" if layout.header_line else "the table has"
            raise InputError(
                f"line {row.line} has {len(row.cells)} fields, but {where} {named} columns. "
                "Complete the row, quote a field that holds the delimiter, start the line with # "
                "to leave it out, or give delimiter=."
            )
        yield row
    if disabled:
        warnings.warn(
            f"Left out {len(disabled)} comment line(s) that look like data, from line "
            f'{disabled[0]}. Give comment="" to read them.',
            stacklevel=2,
        )


def collect(
    rows: Iterable[Row], layout: Layout, positions: Iterable[int], options: ReadOptions
) -> Cells:
    """Gather the cells at `positions` from the rows of measurements."""
    columns: dict[int, list[str]] = {position: [] for position in positions}
    lines = []
    for row in data_rows(rows, layout, options):
        lines.append(row.line)
        for position, column in columns.items():
            column.append(row.cells[position] if position < len(row.cells) else "")
    return Cells({i: text_column(own) for i, own in columns.items()}, options.decimal, lines=lines)


def announce_units(layout: Layout) -> None:
    """Say that a row was left out, since a row of data could hold nothing but text too."""
    if layout.units_line is not None:
        warnings.warn(
            f"Line {layout.units_line} holds no number, so it was left out as a row of units.",
            stacklevel=2,
        )


def _without_header(data: Sequence[Row]) -> Layout:
    """Return numbered columns. The rows start at the first line that is more than a note."""
    width = _usual(len(row.cells) for row in data)
    extent = _usual(_extent(row) for row in data)
    first = next(row for row in data if _is_mostly_numbers(row) or _extent(row) == extent)
    return Layout([f"col{number + 1}" for number in range(width)], width, first.line)


def _find_header(
    head: Sequence[Row], data: Sequence[Row], wanted: Sequence[str], options: ReadOptions
) -> Row | None:
    width = _usual(len(row.cells) for row in data)
    extent = _usual(_extent(row) for row in data)
    fitting = [row for row in head if _extent(row) <= width and len(row.cells) >= extent]
    # Notes such as "Year,2024" hold a number too, but do not fill a row.
    first, *others = (row for row in data if _extent(row) >= extent)
    start = first.line
    above = [row for row in fitting if row.line <= start and not _has_number(row)]
    if others and first in fitting:  # a few of the names may be numbers, such as years
        words = _words_above_numbers(first, others[0], options)
        above += [first] * (len(words) > sum(map(is_number, first.cells)) > 0)

    def places(row: Row) -> list[list[int]]:
        return [positions_of(name, row.cells) for name in wanted]

    naming = [row for row in fitting if wanted and all(places(row))]
    naming = [row for row in naming if row.line <= start or not row.is_comment]
    candidates = [row for row in naming if row.line <= start] or naming[:1] or above
    candidates = [row for row in candidates if not row.is_comment] or candidates
    if not candidates:
        return None
    # Titles leave cells empty and units repeat themselves; names do neither.
    best = max(candidates, key=lambda row: len(set(row.cells) - {""}))
    for rival in candidates if naming else ():
        if places(rival) != places(best):
            raise InputError(
                f"lines {best.line} and {rival.line} could each be the header. "
                "Choose one with header_line=."
            )
    return best


def _is_units(row: Row, following: Row, options: ReadOptions) -> bool:
    """Tell whether `row` has no number, and a word above one of the next row's numbers."""
    words = _words_above_numbers(row, following, options)
    # A mistyped number, such as "1,234.5" or "5 MW", must be reported and not left out.
    mistyped = any(re.fullmatch(r"[-+<>~]?[0-9][0-9.,\s]*( [A-Za-z]+)?", word) for word in words)
    mistyped |= any(map(_SPREADSHEET_ERROR.match, words))
    return bool(words) and not mistyped and not _has_number(row)


def _words_above_numbers(row: Row, following: Row, options: ReadOptions) -> list[str]:
    missing = missing_spellings(options.missing_marks)
    return [
        cell
        for cell, below in zip(row.cells, following.cells, strict=False)
        if is_number(below) and not is_number(cell) and cell not in missing
    ]


def _is_mostly_numbers(row: Row) -> bool:
    return 2 * sum(map(is_number, row.cells)) > sum(map(bool, row.cells))


def _has_number(row: Row) -> bool:
    return any(map(is_number, row.cells))


def _extent(row: Row) -> int:
    """Count the cells up to the last that is not empty."""
    return max((i + 1 for i, cell in enumerate(row.cells) if cell), default=0)


def _usual(counts: Iterable[int]) -> int:
    """Return the commonest count; the larger on a tie, as titles are shorter than rows."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count))
