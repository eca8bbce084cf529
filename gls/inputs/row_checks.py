"""Which rows are complete, and what to say about values that cannot be used."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Mask
from gls.exceptions import InputError
from gls.inputs.columns import Reader, as_numbers, name_rows
from gls.inputs.labels import encode
from gls.threads import Threads

# The least value that a column may hold.
FINITE, POSITIVE, NOT_NEGATIVE = -sys.float_info.max, 5e-324, 0.0


class Check(NamedTuple):
    """Values that must be finite and no less than a floor, with the columns that they came from."""

    what: str
    values: Floats
    floor: float
    columns: Sequence[str] = ()
    may_be_missing: bool = True  # if not, NaN means undefined
    is_interval: bool = False


def all_within(columns: list[Floats], floors: Sequence[float], threads: Threads) -> bool:
    """Tell whether equally long columns are all finite, and none falls below its floor."""
    check, n = partial(_kernels.kernel.Sources(columns).within, np.array(floors)), len(columns[0])
    return all(threads.split(check, n, n))


def complete_rows(checks: list[Check], reader: Reader, drop: bool) -> Mask:
    """Return the rows with no missing value, and refuse any fault that remains in them."""
    keep = np.ones(len(checks[0].values), bool)
    for check in checks:
        if check.may_be_missing and (gaps := np.isnan(check.values)).any():
            if not drop:
                raise _missing(check, gaps, Reader(reader.data))
            keep &= ~gaps
    for check in checks:
        if (bad := ~np.isfinite(check.values) & keep).any():
            raise _infinite(check, bad, _sources(check, reader))
        if (bad := (check.values < check.floor) & keep).any():
            raise _too_low(check, bad, _sources(check, reader))
    if not keep.any():
        raise InputError('No rows are left after missing="drop": every row has a missing value.')
    return keep


def _missing(check: Check, gaps: Mask, reader: Reader) -> InputError:
    at_fault = [
        f"{name!r}"
        for name in dict.fromkeys(check.columns)
        if np.ndim(column := reader.fetch(name, name))
        and (encode(column, name).codes[gaps] < 0).any()
    ]
    cause = f", for lack of {' and '.join(at_fault)}" if _is_indirect(check) and at_fault else ""
    return InputError(
        f"{check.what} is missing (NaN, null or masked) in {_rows(gaps)}{cause}. "
        'Fill the gaps, or pass missing="drop" to leave those rows out.'
    )


def _infinite(check: Check, bad: Mask, sources: dict[str, Floats]) -> InputError:
    fault = "undefined or infinite" if _is_indirect(check) else "infinite"
    remedy = _mark_remedy(bad, sources) or "Correct or remove them."
    return InputError(
        f"{check.what} is {fault} in {_rows(bad)}{_quoted(check, bad, sources)}. {remedy}"
    )


def _too_low(check: Check, bad: Mask, sources: dict[str, Floats]) -> InputError:
    mark = _mark_remedy(bad, sources or {"": check.values})
    if check.is_interval:
        fault = "does not reach to both sides of its value"
        remedy = mark or "For a bound on y, use upper_limit or lower_limit."
    elif check.floor != POSITIVE:
        fault, remedy = "is negative", mark or "Errors and weights are zero or more."
    elif set(np.unique(check.values[~np.isnan(check.values)])) == {0, 1}:
        fault = "is zero"
        remedy = "A power law needs positive values; give a column of 0 and 1 in categories=."
    else:
        fault = "is zero or negative"
        remedy = (
            f"{mark} A power law needs positive values: take magnitudes of signed quantities "
            'such as currents, as in "abs(IP)".'
        ).lstrip()
    return InputError(
        f"{check.what} {fault} in {_rows(bad)}{_quoted(check, bad, sources)}. {remedy}"
    )


def _mark_remedy(bad: Mask, sources: dict[str, Floats]) -> str:
    """Return advice if the bad rows of a column hold one impossible number, again and again."""
    for name, values in sources.items():
        marks = np.unique(values[bad & (values <= 0)])
        if len(marks) == 1 and np.count_nonzero(values == marks[0]) > 1:
            mark = f"{marks[0] + 0:.12g}"
            return (
                f"The repeated {mark}{f' in {name!r}' if name else ''} looks like a missing-value "
                f"mark: read the file with gls.read_table(..., missing_marks=[{mark}]), or "
                f'--missing-marks={mark}, and pass missing="drop".'
            )
    return ""


def _sources(check: Check, reader: Reader) -> dict[str, Floats]:
    """Return the numeric columns behind a check."""
    found, plain = {}, Reader(reader.data)
    for name in check.columns:
        try:
            values = as_numbers(plain.fetch(name, name), name)
        except InputError:  # labels
            continue
        found[name] = np.broadcast_to(values.ravel(), check.values.shape)
    return found


def _quoted(check: Check, bad: Mask, sources: dict[str, Floats]) -> str:
    if not (sources and _is_indirect(check)):
        return ""
    row = bad.argmax()
    return f"; in row {row}, " + ", ".join(f"{k!r} is {v[row]:g}" for k, v in sources.items())


def _is_indirect(check: Check) -> bool:
    """Tell whether the values come from columns that the check's own name does not give."""
    return any(name != check.what and f"({name!r})" not in check.what for name in check.columns)


def _rows(mask: Mask) -> str:
    return name_rows(np.flatnonzero(mask))
