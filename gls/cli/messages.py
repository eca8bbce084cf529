"""The library's messages, reworded for someone who has a file and flags."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Floats, Indices

_KEYWORDS = "method|model|missing|sigma_obs|family|resample|groups|clusters|start"
_READING = "missing_marks|names|delimiter|decimal|header_line|encoding|sheet"
_REWORDINGS = {
    rf"\b({_READING})=(?=[ .,:]|$)": lambda m: f"--{m[1].replace('_', '-')}",
    r"\bkeep_totals=True": "--keep-totals",
    r'\bcomment=""': "--comment ''",
    rf'\b({_KEYWORDS})="([\w-]+)"': lambda m: f"--{m[1].replace('_', '-')} {m[2]}",
    r"\b(groups|clusters|start)=(?=[ .,]|$)": r"--\1",
    r"^family=": "--family ",
    r"\bleave_one_out\b": "--leave-one-out",
    r"\b[xy]_err\b": "--err",
    r"^gls\.dex\b": "An error in dex",
    r"\btake magnitudes\b": "take magnitudes (--abs)",
    r"\bremove rows where 0 or -999 means missing": r"\g<0> (--where, --missing-marks)",
    r"; \.failures says why": "",
}
_POSITIONS = re.compile(r"(?<= )(\d+(?:, \d+)*)((?: and \d+ more)?) \(counting from 0\)")
# How a refusal of values opens: the argument, perhaps its variable, and the fault.
_SUBJECT = re.compile(r"(?P<argument>\w+)(?: \((?P<quote>['\"])(?P<name>.+?)(?P=quote)\))?(?= is )")


def in_flags(message: str) -> str:
    """Return a message with flags in the place of Python's keywords."""
    for pattern, replacement in _REWORDINGS.items():
        message = re.sub(pattern, replacement, message)  # type: ignore[call-overload]
    return message


def in_file_rows(message: str, numbers: Indices, path: str) -> str:
    """Return a message that names rows by their `numbers` in the file, not by position."""

    def renumber(match: re.Match[str]) -> str:
        listed = ", ".join(str(numbers[int(position)]) for position in match[1].split(", "))
        return f"{listed}{match[2]} of {path} (counting from 1 below the header)"

    return _POSITIONS.sub(renumber, message)


def in_file_columns(
    message: str, columns: Mapping[str, NDArray[Any]], origins: Mapping[tuple[str, str], str]
) -> str:
    """Return a refusal of some values with the column that holds them, and any mark among them.

    `origins` gives the column behind an argument, by the argument and its variable, if any:
    DSIG for ("x_err", "SIG"), or TOK for ("groups", "").
    """
    subject = _SUBJECT.match(message)
    if subject is None or not _POSITIONS.search(message):
        return message
    argument, rest = subject["argument"], message[subject.end() :]
    variable = subject["name"] or (argument[0] if argument[0] in "xy" else "")
    column = variable if argument in ("x", "y") else origins.get((argument, variable))
    if column is None or column not in columns:
        return message
    role = f"the error of {variable}" if argument.endswith("_err") else f"--{argument}"
    message = f"column {column!r}{'' if argument in ('x', 'y') else f' ({role})'}{rest}"
    if rest.startswith((" is negative", " is zero or negative")):
        values = columns[column]
        message += _likely_mark(column, values[values <= 0 if "zero or n" in rest else values < 0])
    return message


def _likely_mark(column: str, impossible: Floats) -> str:
    """Suggest what to do if one number, repeated, makes up most of the impossible values."""
    values, counts = np.unique(impossible, return_counts=True)
    if not counts.size or counts.max() < 2 or 2 * counts.max() <= counts.sum():
        return ""
    mark = f"{values[counts.argmax()]:.15g}"
    # Marks hold for every column, and others may have true zeros. Alone, -1e30 looks like a flag.
    flags = f"--missing-marks{'=' if 'e' in mark else ' '}{mark} --missing drop"
    remedy = flags if float(mark) else f"--where '{column}!=0'"
    return f" It is {mark} in {counts.max()} rows; if that means missing, give {remedy}."
