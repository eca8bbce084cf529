"""Excel workbooks."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

from gls.exceptions import InputError, import_extra
from gls.tables import grid
from gls.tables.grid import Row
from gls.tables.source import Cells, Kinds, ReadOptions, Source, choose_sheet
from gls.tables.spellings import is_number


def open_workbook(data: bytes, wanted: Sequence[str], options: ReadOptions) -> Source:
    """Open the sheet asked for, or the only one that holds a table."""
    openpyxl = import_extra("openpyxl", "cli")
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
    if options.sheet is None and len(sheets) > 1:
        sheets = {title: sheet for title, sheet in sheets.items() if _has_table(sheet, options)}
    sheet = choose_sheet(sheets, options.sheet)
    head = grid.sample(_rows(sheet, options), options)
    width = max((len(row.cells) for row in head), default=0)
    layout = grid.find_layout([_resized(row, width) for row in head], wanted, options)
    if layout is None:
        raise InputError(f"sheet {sheet.title!r} has no rows.")

    def load(kinds: Kinds) -> Cells:
        grid.announce_units(layout)
        rows = (_resized(row, width) for row in _rows(sheet, options))
        return grid.collect(rows, layout, kinds, options)._replace(decimal=options.decimal or ".")

    return Source(layout.names, load, layout.header_line is not None)


def _has_table(sheet: Any, options: ReadOptions) -> bool:
    """Tell a sheet of data from one of notes: some row holds two numbers."""
    head = grid.sample(_rows(sheet, options), options)
    return any(sum(map(is_number, row.cells)) > 1 for row in head)


def _rows(sheet: Any, options: ReadOptions) -> Iterator[Row]:
    for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        cells = [_text(value, options.decimal or ".") for value in values]
        if any(cells):
            is_comment = grid.starts_comment(cells[0], options.comment)
            if is_comment:
                cells[0] = cells[0].lstrip(options.comment).strip()
            yield Row(line, cells, is_comment)


def _text(value: object, decimal: str) -> str:
    """Write a cell as a text file would hold it; a float's `repr` loses nothing."""
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    return "" if value is None else str(value).strip()


def _resized(row: Row, width: int) -> Row:
    """Give a row `width` cells: a sheet does not store the empty ones at the end."""
    return row._replace(cells=(row.cells + [""] * width)[:width])
