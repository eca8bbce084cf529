"""CDS and MRT tables, whose columns a byte-by-byte description lays out.

Astropy parses the description. The cells are cut out here and converted like any text, since
Astropy compares a declared null as text, and so misses -99.00 for -99.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from gls.exceptions import InputError, import_extra
from gls.tables.catalogues import ignoring_units
from gls.tables.source import Cells, Kind, Kinds, Source, text_column
from gls.tables.spellings import is_number, plain_number

_RULES = ("------", "=======")
# The CDS standard, section 3.4: an asterisk for a note, the limits, then ?= and the null.
_DECLARED_NULL = re.compile(r"\*?(?:[\[\]][^\[\]]*[\[\]])?\?=(\S+)")
_DESCRIPTION = re.compile(r"(?im)^Byte-by-byte Description of file:(.*)")


def open_described(lines: list[str]) -> Source:
    """Open a table that starts with its own description; the rows follow the last rule."""
    end = max((i + 1 for i, line in enumerate(lines) if line.startswith(_RULES)), default=0)
    return open_cds(lines[:end], [""] * end + lines[end:])


def description_in_readme(path: Path) -> list[str] | None:
    """Return the lines that describe a file, from the CDS ReadMe beside it, if any do."""
    readme = path.with_name("ReadMe")
    text = readme.read_text("latin-1") if readme.is_file() else ""
    name = re.sub(r"\.(gz|bz2|xz|zst)$", "", path.name)
    for heading in _DESCRIPTION.finditer(text):
        if any(fnmatchcase(name, pattern) for pattern in re.split(r"[,\s]+", heading[1])):
            return text[heading.start() :].split("\n")
    return None


def open_cds(description: list[str], lines: list[str]) -> Source:
    """Open the rows among `lines`."""
    header = import_extra("astropy.io.ascii", "cli").Cds().header
    with ignoring_units():
        header.get_cols([line for line in description if line.strip()])
    fields = header.cols
    described = {byte for field in fields for byte in range(field.start, field.end)}
    rows = {number: line for number, line in enumerate(lines, start=1) if line.strip()}

    def load(kinds: Kinds) -> Cells:
        columns = {}
        for position, kind in kinds.items():
            field = fields[position]
            if kind is not Kind.LABELS and not field.raw_type.upper().startswith("A"):
                _check_byte_range(field, rows, described)
            columns[position] = text_column([row[field.start : field.end] for row in rows.values()])
        return Cells(columns, lines=list(rows), marks={i: _nulls(fields[i]) for i in kinds})

    return Source([field.name for field in fields], load)


def _nulls(field: Any) -> Sequence[str]:
    """Return what a column declares to mean missing, besides a blank."""
    overlooked = _DECLARED_NULL.match(field.description)  # Astropy stops at an asterisk.
    null = overlooked[1] if overlooked else getattr(field, "null", "")
    if set(null) == {"-"}:
        return ["-" * count for count in range(1, field.end - field.start + 1)]
    return [null, re.sub(r"(?<=[0-9.])[-+]=?$", "", null)]  # a sign after it gives the rows' order


def _check_byte_range(field: Any, rows: dict[int, str], described: set[int]) -> None:
    """Refuse a number that runs on into a byte which belongs to no column."""
    start = field.start - (field.start > 0 and field.start - 1 not in described)
    end = field.end + (field.end not in described)
    for number, row in rows.items():
        cell, wider = row[field.start : field.end].strip(), row[start:end].strip()
        if cell != wider and is_number(cell) and is_number(wider) and _differ(cell, wider):
            raise InputError(
                f"the byte range of column {field.name!r} gives {cell} on line {number}, where "
                f"the file has {wider}. Correct the byte-by-byte description."
            )


def _differ(first: str, second: str) -> bool:
    """Tell whether two numbers differ in value; .08 for 0.08 has lost nothing."""
    return float(plain_number(first)) != float(plain_number(second))
