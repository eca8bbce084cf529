"""Read the rows of a text table all at once, with Arrow.

One search finds the lines that may not be plain rows, and only those are looked at in Python.
Whatever Arrow cannot vouch for is left to `grid.collect`, which reads row by row.
"""

import re
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gls.arrays import Indices
from gls.exceptions import import_extra
from gls.tables import grid
from gls.tables.arrow import matching, to_numpy
from gls.tables.grid import Layout, Row
from gls.tables.lines import SPACE, split_lines
from gls.tables.source import Cells, Kind, Kinds, ReadOptions
from gls.tables.spellings import IDENTIFIER, is_number, missing_spellings, proven_marks
from gls.threads import usable_cores

_BLOCK = 1 << 18  # bytes that stay in the cache between NumPy's passes
_PATIENCE = 1.0  # seconds; far longer than a thread of Arrow's takes to finish


def read_in_bulk(
    data: bytes,
    delimiter: str,
    layout: Layout,
    sample: Sequence[Row],
    kinds: Kinds,
    options: ReadOptions,
) -> Cells | None:
    """Return the columns, or None if the rows are irregular. `sample` is the first of them."""
    if layout.width != len(layout.names) or not sample or not kinds:
        return None
    lines = _lines(data)[layout.first_line - 1 :]
    if b'"' in data and not _has_plain_quotes(lines, delimiter):
        return None
    numbers = np.arange(len(lines)) + layout.first_line
    odd = np.flatnonzero(matching(lines, _odd_line(delimiter, options.comment)))
    texts = ((layout.first_line + i, lines[i].as_py()) for i in odd.tolist())
    odd_rows = list(split_lines(texts, delimiter, options.comment))
    if odd.size:
        keep = np.ones(len(lines), bool)
        keep[odd] = False
        keep[[row.line - layout.first_line for row in odd_rows if not row.is_comment]] = True
        lines, numbers = lines.take(_as_arrow(np.flatnonzero(keep))), numbers[keep]
    content = _squeezed(lines) if delimiter == SPACE else _joined(lines)
    for decimal, types in _attempts(sample, delimiter, kinds, options):
        table = _parse(content, delimiter, layout.width, types, decimal, options)
        if table is not None:
            break
    if table is None or table.num_rows != len(numbers):
        return None
    for _ in grid.data_rows(odd_rows, layout, options):  # refuses totals, and warns of comments
        pass
    return Cells({i: table[str(i)] for i in kinds}, decimal, lines=numbers)


def _lines(data: bytes) -> Any:
    """Return the lines as an Arrow array, without copying them."""
    arrow, text = import_extra("pyarrow", "cli"), np.frombuffer(data, np.uint8)
    ends = [
        start + 1 + np.flatnonzero(text[start : start + _BLOCK] == ord("\n"))
        for start in range(0, len(text), _BLOCK)
    ]
    last = np.array([] if data.endswith(b"\n") else [len(data)], np.int64)
    offsets = np.concatenate([[0], *ends, last], dtype=np.int64)
    buffers = [None, arrow.py_buffer(offsets), arrow.py_buffer(data)]
    return arrow.Array.from_buffers(arrow.large_string(), len(offsets) - 1, buffers)


def _as_arrow(indices: Indices) -> Any:
    """Return an Arrow array; `pyarrow.array` would import pandas."""
    arrow = import_extra("pyarrow", "cli")
    buffer = arrow.py_buffer(indices.astype(np.int64))
    return arrow.Array.from_buffers(arrow.int64(), len(indices), [None, buffer])


def _joined(lines: Any) -> Any:
    """Return the bytes of some lines, which Arrow keeps end to end."""
    _, offsets, text = lines.buffers()
    ends = np.frombuffer(offsets, np.int64, lines.offset + len(lines) + 1)
    return np.frombuffer(text, np.uint8)[ends[lines.offset] : ends[-1]]


def _squeezed(lines: Any) -> Any:
    """Return the bytes of some lines, with one space between fields and none around them."""
    text = _joined(import_extra("pyarrow.compute", "cli").ascii_ltrim(lines, " \t"))
    squeezed, size = np.empty(len(text), np.uint8), 0
    for start in range(0, len(text), _BLOCK):
        block = text[start : start + _BLOCK]
        following = text[start + 1 : start + 1 + _BLOCK]
        keep = (block != ord(" ")) & (block != ord("\t"))
        keep[: len(following)] |= following > ord(" ")  # the last blank before a field
        kept = block.compress(keep)
        kept[kept == ord("\t")] = ord(" ")
        squeezed[size : size + len(kept)] = kept
        size += len(kept)
    return squeezed[:size]


def _odd_line(delimiter: str, comment: str) -> str:
    """Return a pattern that fits at least every blank line, rule, comment and total."""
    ends = r" \t" if delimiter == SPACE else rf"\x{{{ord(delimiter):x}}}"
    starts = [r"[^0-9]*$", rf'[\s"{ends}]*("[^"]*|[^{ends}]*)\b({grid.SUMMARY_WORDS})\b']
    return f"(?i)^({'|'.join(starts + [rf'[[:space:]]*{re.escape(comment)}'] * bool(comment))})"


def _has_plain_quotes(lines: Any, delimiter: str) -> bool:
    """Tell whether quotation marks close on their own line, and follow no padding."""
    counts = to_numpy(import_extra("pyarrow.compute", "cli").count_substring(lines, '"'))
    padded = rf'(^|\x{{{ord(delimiter):x}}}) +"'
    return not (counts % 2).any() and (delimiter == SPACE or not matching(lines, padded).any())


def _attempts(
    sample: Sequence[Row], delimiter: str, kinds: Kinds, options: ReadOptions
) -> Iterator[tuple[str | None, dict[int, Any]]]:
    """Return decimal marks and Arrow types to try: what the first rows suggest, and lastly text.

    Text is slow to convert, but a faulty cell can then be named, and an unusual one read.
    """
    arrow, missing = import_extra("pyarrow", "cli"), set(missing_spellings(options.missing_marks))
    label = arrow.dictionary(arrow.int32(), arrow.string())
    text = {i: label if kind is Kind.LABELS else arrow.string() for i, kind in kinds.items()}
    real, whole = {}, {}
    for i, kind in kinds.items():
        cells = {cell for row in sample for cell in row.cells[i : i + 1]} - missing
        if kind is Kind.LABELS or not all(map(is_number, cells)):
            continue
        is_whole = all(cell.removeprefix("-").isdecimal() for cell in cells)
        if is_whole and not any(re.match(IDENTIFIER, cell) for cell in cells):
            whole[i] = arrow.int64()  # needs no decimal mark, and keeps an identifier's digits
        if kind is Kind.NUMBERS or not is_whole:
            real[i] = cells
    decimal = options.decimal or _settled_mark(real.values(), delimiter)
    floats = {i: arrow.float64() for i in real if decimal and proven_marks(real[i]) <= {decimal}}
    if whole.keys() - floats:
        yield decimal, text | whole | floats
    if floats:
        yield decimal, text | floats
    yield options.decimal, text


def _settled_mark(columns: Iterable[set[str]], delimiter: str) -> str | None:
    """Return the decimal mark, if some first cells leave `decimals.decimal_mark` no other."""
    marks = proven_marks(cell for cells in columns for cell in cells)
    if "." in marks or (delimiter == "," and not marks):
        return "."
    return "," if marks and delimiter != "," else None


def _parse(
    content: Any,
    delimiter: str,
    width: int,
    types: dict[int, Any],
    decimal: str | None,
    options: ReadOptions,
) -> Any:
    """Return an Arrow table whose columns are named by position, or None if it fails."""
    arrow, csv = import_extra("pyarrow", "cli"), import_extra("pyarrow.csv", "cli")
    names = [str(i) for i in range(width)]
    lent, returned = content.view(), threading.Event()
    weakref.finalize(lent, returned.set)
    try:
        table = csv.read_csv(
            arrow.BufferReader(arrow.py_buffer(lent)),
            csv.ReadOptions(column_names=names, use_threads=usable_cores() > 1),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(
                column_types={names[i]: own for i, own in types.items()},
                include_columns=[names[i] for i in types],
                null_values=missing_spellings(options.missing_marks),
                decimal_point=decimal or ".",
            ),
        )
    except ValueError:
        table = None
    # Arrow's threads let go of the bytes a moment later, which would abort an exiting Python.
    del lent
    returned.wait(_PATIENCE)
    return table
