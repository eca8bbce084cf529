"""The library's messages, reworded for someone who has a file and flags."""

import re

from gls.arrays import Indices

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
