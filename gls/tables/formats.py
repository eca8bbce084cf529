"""Recognise a file's format by its content."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path

from gls.exceptions import InputError, import_extra
from gls.tables import catalogues, cds
from gls.tables.fits import open_fits
from gls.tables.parquet import open_parquet
from gls.tables.source import ReadOptions, Source
from gls.tables.text import open_text
from gls.tables.vizier import open_vizier
from gls.tables.workbook import open_workbook

FORMATS = "delimited or space-aligned text, xlsx, Parquet, FITS, ECSV, CDS/MRT, IPAC or VOTable"
_OPENING_BYTES = 1 << 16
# Keywords, one to four lines between bars, then a row, which has a space under the first bar.
_IPAC = re.compile(rb"(\\.*\n|[ \t]*\n)*(\|.*\|[ \t]*\n){1,4}\n* ")
_BINARY = re.compile(rb"[\x01-\x08\x0e-\x1a]")  # control codes that no text has
_JSON_OR_MARKUP = re.compile(rb"""\s*([\[{]\s*[\[{]|\{\s*"|<[?!]|(?i:<html|<table)|%PDF)""")


def open_source(path: Path, wanted: Sequence[str], options: ReadOptions) -> Source:
    """Open the table in a file. The names `wanted` help to find a header."""
    import_extra("pyarrow", "cli")
    with import_extra("xopen", "cli").xopen(path, "rb", threads=0) as file:  # unpacks, if packed
        data = file.read()
    if data.startswith(b"PAR1"):
        return open_parquet(data)
    if data.startswith(b"SIMPLE  ="):
        return open_fits(data, options)
    if data.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in data:
        return open_workbook(data, wanted, options)
    if b"<VOTABLE" in data[:_OPENING_BYTES]:
        return catalogues.open_votable(data, options)
    data = _plain_text(data, options.encoding)
    opening = data[:_OPENING_BYTES]
    if b"\0" in opening and not _BINARY.search(opening):
        line = opening.count(b"\n", 0, opening.index(b"\0")) + 1
        raise InputError(
            f"line {line} holds a NUL byte, which text does not. If the file is in UTF-16, name "
            "that with encoding=; otherwise it is damaged there, so remove the byte."
        )
    if b"\0" in opening or data.startswith(b"PK\x03\x04") or _JSON_OR_MARKUP.match(opening):
        raise InputError(f"its format is not one that gls reads. Save it as {FORMATS}.")
    if opening.startswith(b"# %ECSV"):
        return catalogues.open_ecsv(_lines(data))
    if b"\nbyte-by-byte description" in b"\n" + opening.lower():
        return cds.open_described(_lines(data))
    if description := cds.description_in_readme(path):
        return cds.open_cds(description, _lines(data))
    if _IPAC.match(opening):
        return catalogues.open_ipac(_lines(data))
    if opening.startswith(b"#") and b"\n#RESOURCE=" in opening:
        return open_vizier(data, options)
    return open_text(data, wanted, options)


def _plain_text(data: bytes, encoding: str | None) -> bytes:
    """Return text as UTF-8, with no byte-order mark and a line feed ending each line."""
    if encoding is None:
        read = import_extra("bs4", "cli").UnicodeDammit
        found = read(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
        # A large file is not copied for nothing.
        data = data if found.original_encoding == "utf-8" else found.unicode_markup.encode()
    else:
        data = str(data, encoding).encode()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.removeprefix(codecs.BOM_UTF8)


def _lines(data: bytes) -> list[str]:
    return data.decode().split("\n")
