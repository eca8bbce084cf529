"""Search a whole Arrow column, or bring it out to NumPy, without a loop in Python."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Mask
from gls.exceptions import import_extra


def to_numpy(column: Any) -> NDArray[Any]:
    """Return a column of numbers, with NaN for null."""
    if column.null_count:
        return np.array(column.to_numpy())
    # Arrow's own conversion imports pandas, a large share of a command's time.
    return np.concatenate([np.from_dlpack(chunk) for chunk in getattr(column, "chunks", [column])])


def matching(text: Any, pattern: str) -> Mask:
    """Tell which cells hold a pattern. A null holds none."""
    found = import_extra("pyarrow.compute", "cli").match_substring_regex(text, pattern)
    return to_numpy((found.fill_null(False) if found.null_count else found).cast("uint8")) > 0


def not_matching(text: Any, pattern: str) -> Mask:
    """Tell which cells are neither null nor of a pattern."""
    return to_numpy(text.is_valid().cast("uint8")).astype(bool) & ~matching(text, pattern)
