"""FITS tables.

Astropy parses the file. The nulls are found here, in the stored values, where the standard puts
them (version 3.0, sections 7.2 and 7.3); Astropy looks for them after scaling.
"""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gls.exceptions import import_extra
from gls.tables.source import ReadOptions, Source, choose_sheet, to_arrow, typed_source


def open_fits(data: bytes, options: ReadOptions) -> Source:
    """Open the extension asked for, or the only one that is a table."""
    fits = import_extra("astropy.io.fits", "cli")
    with fits.open(io.BytesIO(data)) as units:
        tables = {
            str(number): unit
            for number, unit in enumerate(units)
            if isinstance(unit, fits.BinTableHDU | fits.TableHDU)
        }
        unit = choose_sheet(tables, options.sheet)
        rows = unit.data
    read = _text_field if isinstance(unit, fits.TableHDU) else _binary_field
    stored = rows.view(np.ndarray)

    def column(position: int) -> Any:
        null = unit.header.get(f"TNULL{position + 1}")
        return read(rows, position, stored[stored.dtype.names[position]], null)

    return typed_source(rows.names, column)


def _binary_field(rows: Any, position: int, stored: NDArray[Any], null: Any) -> Any:
    if rows.columns[position].format.endswith("L"):  # T, F, or a zero byte for neither
        return to_arrow(stored.view(np.uint8) == ord("T"), stored.view(np.uint8) == 0)
    values = np.asarray(rows.field(position))
    if stored.ndim != 1 or stored.dtype.kind not in "iuf" or not isinstance(null, int | float):
        return to_arrow(values, False)
    missing = stored == null
    if values.dtype.kind == "u" and not missing.any():
        missing = values == null  # Astropy writes an unsigned column's null without its offset.
    return to_arrow(values, missing)


def _text_field(rows: Any, position: int, stored: NDArray[Any], null: Any) -> Any:
    field, text = rows.columns[position], np.strings.strip(stored)
    missing = (text == b"") | (text == ("" if null is None else str(null)).strip().encode())
    if field.format.startswith("A"):
        return to_arrow(text, missing)
    text = np.strings.replace(np.where(missing, b"0", text), b"D", b"E")
    scale, zero = field.bscale or 1, field.bzero or 0
    if field.format.startswith("I") and (scale, zero) == (1, 0):
        return to_arrow(text.astype(np.int64), missing)  # identifiers keep every digit
    # As in Fortran, a number without a point has one before its format's decimals.
    decimals = int(field.format.partition(".")[2] or 0)
    values = text.astype(np.float64) / np.where(np.strings.find(text, b".") < 0, 10.0**decimals, 1)
    return to_arrow(zero + scale * values, missing)
