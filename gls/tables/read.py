"""`read_table`: find the columns asked for, and return them as arrays."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from gls.exceptions import InputError, unknown_name
from gls.tables.formats import open_source
from gls.tables.source import Kind, ReadOptions, Source, positions_of
from gls.tables.values import convert


def read_table(
    path: str | os.PathLike[str],
    numeric: Sequence[str] | None = None,
    labels: Sequence[str] = (),
    *,
    missing_marks: Sequence[str | float] | str | float = (),
    names: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
    comment: str = "#",
    encoding: str | None = None,
    sheet: str | int | None = None,
    keep_totals: bool = False,
) -> dict[str, NDArray[Any]]:
    r"""Read a table from a file, as the command line does. Needs the ``cli`` extra.

    Parameters
    ----------
    path : path
        Delimited or space-aligned text, xlsx, Parquet, FITS, ECSV, CDS/MRT, IPAC, VOTable or a
        VizieR export; perhaps compressed. The format is recognised from the content.
    numeric : sequence of str, optional
        The columns to read as numbers. By default every column is read, as numbers if it holds
        nothing else. Letter case matters only where it tells two columns apart, and ``"col3"``
        is the third column.
    labels : sequence of str
        The columns to read as text. One that is also in `numeric` is read as numbers.
    missing_marks : sequence of str or float
        Further cells that mean missing. Numbers match by value: -999 matches -999.0.
    names : sequence of str, optional
        A name for every column, in place of the header's, or of "col1", "col2", ...
    delimiter : str, optional
        One character, ``"tab"``, or ``"space"`` for runs of white space.
    decimal : {".", ","}, optional
        The decimal mark, where the numbers leave it open.
    header_line : int, optional
        The line or spreadsheet row that names the columns, counted from 1; 0 if none does.
    comment : str
        What starts a comment line; empty for a file without comments.
    encoding : str, optional
        Of text that is not in UTF-8, UTF-16 with a byte-order mark, or Windows-1252.
    sheet : str or int, optional
        Which of several tables: a sheet's or table's name, or a FITS extension's number.
    keep_totals : bool
        Read rows labelled "Total", "Mean" and the like as measurements, rather than refuse them.

    Returns
    -------
    dict
        By name, float64 arrays with NaN where a number is missing, and object arrays of text
        with None where a label is. It is ready for ``gls.fit(..., data=table)``.

    Raises
    ------
    InputError
        Naming the file, the cause and the remedy. A reading that is in doubt is never guessed.

    Warns
    -----
    UserWarning
        When something that could be data is left out: a row of units, a commented row, or a
        column of vectors.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("shots.csv").write_text("TOK;IP\nJET;2,5\nAUG;-999\n")
    >>> gls.read_table("shots.csv", missing_marks=[-999])
    {'TOK': array(['JET', 'AUG'], dtype=object), 'IP': array([2.5, nan])}
    """
    options = ReadOptions(
        missing_marks=[str(mark).strip() for mark in _listed(missing_marks)],
        names=_listed(names) if names is not None else None,
        delimiter=delimiter,
        decimal=decimal,
        header_line=header_line,
        comment=comment or "",
        encoding=encoding,
        sheet=None if sheet is None else str(sheet),
        keep_totals=keep_totals,
    )
    numeric = None if numeric is None else list(map(str, _listed(numeric)))
    labels = list(map(str, _listed(labels)))
    return TableFile(path, [*(numeric or ()), *labels], options).read(numeric, labels)


class TableFile:
    """A file whose columns are known by name, but not yet read. The `hints` help find a header."""

    def __init__(
        self, path: str | os.PathLike[str], hints: Sequence[str], options: ReadOptions
    ) -> None:
        _check(options)
        self.path, self._options = path, options
        with _naming(path):
            source = open_source(Path(path).expanduser(), list(dict.fromkeys(hints)), options)
            self._source = _renamed(source, options.names)

    @property
    def names(self) -> Sequence[str]:
        """The columns' names."""
        return self._source.names

    def position(self, name: str) -> int | None:
        """Return the position of the column that a name means, if it means just one."""
        try:
            return _position(name, self._source)
        except InputError:
            return None

    def has(self, name: str) -> bool:
        """Tell whether a name means a column, or several."""
        return bool(positions_of(name, self.names)) or self.position(name) is not None

    def read(self, numeric: Sequence[str] | None, labels: Sequence[str]) -> dict[str, NDArray[Any]]:
        """Return columns as `read_table` does."""
        source, wanted = self._source, dict.fromkeys(numeric or (), Kind.NUMBERS)
        wanted |= {name: Kind.LABELS for name in labels if name not in wanted}
        with _naming(self.path):
            at = {name: _position(name, source) for name in wanted}
            if numeric is None:
                given = {position: name for name, position in at.items()}
                every = [(given.get(i, name), i) for i, name in enumerate(source.names) if name]
                for name, count in Counter(name for name, _ in every).items():
                    if count > 1:
                        _position(name, source)  # refuses it
                at = dict(every) | at
            kinds: dict[int, Kind] = {}
            for name in (*wanted, *at):
                kinds.setdefault(at[name], wanted.get(name, Kind.EITHER))
            return _load(source, at, kinds, self._options)


def _check(options: ReadOptions) -> None:
    decimal, delimiter, line = options.decimal, options.delimiter, options.header_line
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal= is '.' or ',', not {decimal!r}.")
    if delimiter not in (None, "tab", "space") and not re.fullmatch('[^"\r\n]', str(delimiter)):
        raise InputError(f"delimiter= is one character, 'tab' or 'space', not {delimiter!r}.")
    if line is not None and not (isinstance(line, Integral) and line >= 0):
        raise InputError(f"header_line= counts from 1, or is 0 for no header; got {line!r}.")


def _load(
    source: Source, at: dict[str, int], kinds: dict[int, Kind], options: ReadOptions
) -> dict[str, NDArray[Any]]:
    cells = source.load(kinds)
    if any(len(column) == 0 for column in cells.columns.values()):
        raise InputError("it has names but no rows.")
    for name, position in at.items():
        if position not in cells.columns:
            fault = f"column {name!r} does not hold one number or label in each row"
            if kinds[position] is not Kind.EITHER:
                raise InputError(f"{fault}.")
            warnings.warn(f"The {fault}, so it was left out.", stacklevel=4)
    arrays = convert(cells, kinds, {i: name for name, i in at.items()}, options.missing_marks)
    return {name: arrays[position] for name, position in at.items() if position in arrays}


def _listed(value: Any) -> list[Any]:
    """Return a list of the values given; one text or number is not taken apart."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _renamed(source: Source, names: Sequence[str] | None) -> Source:
    if names is None:
        return source
    if len(names) != len(source.names):
        raise InputError(
            f"it has {len(source.names)} columns, but names= gives {len(names)}. Name every one."
        )
    return Source([str(name).strip() for name in names], source.load)


def _position(name: str, source: Source) -> int:
    found = positions_of(name, source.names)
    if len(found) > 1:
        listed = " and ".join(f"{i + 1} ({source.names[i]!r})" for i in found)
        raise InputError(
            f"{name!r} could mean columns {listed}. Call it col{found[0] + 1} or "
            f"col{found[1] + 1}, or rename the columns with names=."
        )
    if found:
        return found[0]
    count, numbered = len(source.names), re.fullmatch(r"(?i)col([1-9][0-9]*)", name.strip())
    if numbered and int(numbered[1]) <= count:
        return int(numbered[1]) - 1
    if not source.has_header:
        raise InputError(
            f"no header names its {count} columns, so there is no {name!r}. Call them col1 to "
            f"col{count}, or name them all with names=. If it has a header, give header_line= "
            "and delimiter=."
        )
    raise unknown_name("column", name, filter(None, source.names))


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report whatever stops the reading as an `InputError` that names the file."""
    try:
        yield
    except ImportError, MemoryError, Warning:
        raise
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # The readers share no base class for a damaged file.
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {reason}") from error
