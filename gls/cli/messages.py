"""The library's messages, reworded for someone who has a file and flags."""

import re
from collections.abc import Mapping

from gls.arrays import Indices

_KEYWORDS = (
    "method|model|missing|sigma_obs|family|resample|groups|clusters|start|scale|group_effects"
)
_READING = "missing_marks|names|delimiter|decimal|header_line|encoding|sheet"
_REWORDINGS = {
    # A mark holds for every column, and others may have true zeros.
    r"(repeated 0 in '(.+?)' looks like a missing-value mark): .*?\"drop\"": (
        r"\1: leave those rows out with --where '\2!=0'"
    ),
    r"read the file with gls\.read_table\(.*?\), or (\S+), and pass": r"give \1",
    rf"\b({_READING})=(?=[ .,:]|$)": lambda m: f"--{m[1].replace('_', '-')}",
    r"Say which standard variable it is, as in names=\{.*?\}, or list it in others=": (
        "Give it a standard name with --names, or list it after --dimensionless"
    ),
    r"\bkeep_totals=True": "--keep-totals",
    r'\bcomment=""': "--comment ''",
    rf'\b({_KEYWORDS})="([\w-]+)"': lambda m: f"--{m[1].replace('_', '-')} {m[2]}",
    r"\b(groups|clusters|start|keep|max_terms|confirm|categories)=(?=[ .,]|$)": (
        lambda m: f"--{m[1].replace('_', '-')}"
    ),
    r"\b(upper|lower)_limit\b": r"--\1-limit",
    r"^family=": "--family ",
    r"\bleave_one_out\b": "--leave-one-out",
    r"\b[xy]_err\b": "--err",
    r"^gls\.dex\b": "An error in dex",
    r"\btake magnitudes\b": "take magnitudes (--abs)",
    r', as in "abs\(IP\)"': "",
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


def in_file_columns(message: str, origins: Mapping[tuple[str, str], str]) -> str:
    """Return a refusal of some values that opens with the column which holds them.

    `origins` gives the column behind an argument, by the argument and its variable, if any:
    DSIG for ("x_err", "SIG"), or TOK for ("groups", "").
    """
    message = re.sub(r"^err\[(.+?)\](?= is )", r"err (\1)", message)
    subject = _SUBJECT.match(message)
    if subject is None or not _POSITIONS.search(message):
        return message
    argument, rest = subject["argument"], message[subject.end() :]
    variable = subject["name"] or (argument[0] if argument[0] in "xy" else "")
    if argument in ("x", "y"):
        return f"column {variable!r}{rest}"
    if (argument, variable) not in origins:
        return message
    role = f"the error of {variable}" if argument.endswith("err") else f"--{argument}"
    return f"column {origins[argument, variable]!r} ({role}){rest}"
