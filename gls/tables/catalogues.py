"""The formats that Astropy reads whole: ECSV, IPAC and VOTable."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from gls.exceptions import InputError, import_extra
from gls.tables.source import ReadOptions, Source, by_title, choose_sheet, to_arrow, typed_source


@contextmanager
def ignoring_units() -> Iterator[None]:
    """Silence Astropy's complaints about units, which are not used."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", import_extra("astropy.units", "cli").UnitsWarning)
        yield


def open_ecsv(lines: list[str]) -> Source:
    """Open an ECSV table."""
    with ignoring_units():
        return _source(import_extra("astropy.io.ascii", "cli").read(lines, format="ecsv"))


def open_ipac(lines: list[str]) -> Source:
    """Open an IPAC table, whose fourth line of headings gives each column's null."""
    reader = import_extra("astropy.io.ascii", "cli").Ipac()
    reader.data.fill_values = [("", "0")]  # a blank field is missing too
    with ignoring_units():
        table = reader.read(lines)
    # Astropy compares nulls as text, and so misses -99.00 for -99.
    nulls = {name: null for null, _, *names in reader.data.fill_values for name in names}
    return _source(table, [nulls.get(name) for name in table.colnames])


def open_votable(data: bytes, options: ReadOptions) -> Source:
    """Open the table asked for in a VOTable, or its only one."""
    if re.search(rb"<(\w+:)?STREAM\b[^<]*\bhref\s*=", data):  # Astropy would fetch the address.
        raise InputError("its rows are stored elsewhere. Save it with the rows inside.")
    with ignoring_units():
        document = import_extra("astropy.io.votable", "cli").parse(
            io.BytesIO(data), verify="ignore"
        )
        tables = by_title([(table.name, table) for table in document.iter_tables()])
        table = choose_sheet(tables, options.sheet)
        nulls = [field.values.null for field in table.fields]
        return _source(table.to_table(use_names_over_ids=True), nulls)


def _source(table: Any, nulls: Sequence[Any] = ()) -> Source:
    def column(position: int) -> Any:
        own = table.columns[position]
        return to_arrow(np.asarray(own), getattr(own, "mask", False))

    marks = {i: [str(null).strip()] for i, null in enumerate(nulls) if null is not None}
    return typed_source(table.colnames, column, marks)
