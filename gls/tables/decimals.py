"""Whether a point or a comma is the decimal mark. Only the columns being read have a say."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gls.arrays import Mask
from gls.exceptions import InputError
from gls.tables.arrow import matching
from gls.tables.source import Cells
from gls.tables.spellings import MAYBE_THOUSANDS, number_pattern


def decimal_mark(columns: Mapping[str, Any], cells: Cells) -> str:
    """Return the mark of some columns of text, or refuse a number that could mean two things."""
    if any(proves(text, ".") for text in columns.values()):
        return "."
    comma = {name for name, text in columns.items() if proves(text, ",")}
    for name, text in columns.items():
        # Between commas, "1,2" is as likely a list as a number, so it speaks for no other column.
        if name in comma or (comma and cells.delimiter != ","):
            continue
        for row in np.flatnonzero(_in_doubt(text, cells.delimiter))[:1].tolist():
            cell = text[row].as_py()
            raise InputError(
                f"column {name!r} has {cell!r} in {cells.place(row)}, which could be "
                f"{float(cell.replace(',', '.').replace('−', '-')):g} or "
                f"{cell.replace(',', '').replace('.', '')}. Say whether '.' or ',' is the decimal "
                "mark with decimal=, and write numbers without thousands separators."
            )
    return "," if comma else "."


def proves(text: Any, mark: str) -> bool:
    """Tell whether some number in a column can only be read with this decimal mark."""
    marked = matching(text, f"[{mark}]")
    if not marked.any():
        return False
    numbers = marked & matching(text, number_pattern(mark))
    return bool((numbers & ~matching(text, MAYBE_THOUSANDS)).any())


def _in_doubt(text: Any, delimiter: str | None) -> Mask:
    """Tell which cells may hold a thousands separator.

    A point may be one between semicolons, which go with decimal commas. Between tabs or spaces it
    may be one only beside bare whole numbers: a format of three decimals would write 850.000.
    """
    doubtful = matching(text, MAYBE_THOUSANDS)
    if delimiter == ";" or (delimiter != "," and matching(text, "^[-+−]?[1-9][0-9]{0,2}$").any()):
        return doubtful
    return doubtful & matching(text, ",")
