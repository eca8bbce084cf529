"""The small notations of the flags: assignments, ranges, error bars, equalities and families."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gls.exceptions import InputError, unknown_name
from gls.families import FAMILIES, Family, student_t
from gls.problem.restrictions import Constraint
from gls.tables.source import positions_of

_UNSIGNED = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBER = rf"[-+]?{_UNSIGNED}"
_RANGE = re.compile(rf"\s*({_NUMBER})?\s*:\s*({_NUMBER})?\s*")
ERROR_UNITS = ("absolute", "relative", "percent", "dex")


class ErrorSpelling(NamedTuple):
    """The size of an error bar, as a number or a column's name, and one of `ERROR_UNITS`."""

    size: float | str
    unit: str


class Sides(NamedTuple):
    """An unequal error bar: its sizes below and above the value, or the ends of its interval."""

    below: ErrorSpelling
    above: ErrorSpelling
    are_ends: bool


def is_number(text: str) -> bool:
    """Tell whether a text is a decimal number."""
    return re.fullmatch(_NUMBER, text.strip()) is not None


def number(text: str, flag: str) -> float:
    """Return a number."""
    if not is_number(text):
        raise InputError(f"{flag}: {text!r} is not a number such as 2.5 or 1e19.")
    return float(text)


def number_or_column(text: str) -> float | str:
    """Return a number, or else the name of a column."""
    return float(text) if is_number(text) else text


def is_range(text: str) -> bool:
    """Tell whether a text is LOW:HIGH."""
    return _RANGE.fullmatch(text) is not None


def value_range(text: str, flag: str) -> tuple[float, float]:
    """Return the ends of LOW:HIGH, either of which may be left out."""
    if match := _RANGE.fullmatch(text):
        low, high = float(match[1] or -math.inf), float(match[2] or math.inf)
        if low <= high:
            return low, high
    raise InputError(f"{flag}: {text!r} is not a range LOW:HIGH, such as 0.5:2, 0: or :2.")


def resolve(name: str, valid: Sequence[str], flag: str) -> str:
    """Return the valid name that is meant; as in files, letter case matters only if it must."""
    found = positions_of(name, valid)
    if len(found) != 1:
        raise unknown_name(flag, name, valid)
    return valid[found[0]]


def assignment(text: str, flag: str) -> tuple[str, str]:
    """Return the sides of NAME=VALUE."""
    name, _, value = map(str.strip, text.partition("="))
    if not (name and value):
        raise InputError(f"{flag}: {text!r} should have the form NAME=VALUE.")
    return name, value


def once_each(names: Sequence[str], flag: str) -> None:
    """Refuse a name that is given twice, rather than let the last one win."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{flag} gives {name} twice; give it once.")


def by_name[T](
    texts: Sequence[str], valid: Sequence[str], flag: str, read: Callable[[str, str], T]
) -> dict[str, T]:
    """Return the values of some NAME=VALUE, several of which may be joined by commas."""
    parts = [part for text in texts for part in re.split(r",(?=[^,]*=)", text)]
    pairs = [assignment(part, flag) for part in parts]
    names = [resolve(name, valid, flag) for name, _ in pairs]
    once_each(names, flag)
    return {name: read(value, flag) for name, (_, value) in zip(names, pairs, strict=True)}


def named(text: str, is_column: Callable[[str], bool]) -> tuple[str, str]:
    """Return the name and the formula of NAME=EXPRESSION. A text without a name is its own."""
    match = None if is_column(text) else re.fullmatch(r"\s*([^\W\d]\w*)\s*=(?!=)\s*(.+)", text)
    return (match[1], match[2].strip()) if match else (text, text)


def error_bars(text: str, is_column: Callable[[str], bool]) -> ErrorSpelling | Sides:
    """Return what SIZE, MINUS,PLUS or LOW..HIGH stands for. A last :UNIT is that of both sides."""
    size, _, unit = text.rpartition(":")
    size, unit = (size, f":{unit}") if size and unit in ERROR_UNITS else (text, "")
    for mark in re.finditer(r"\.\.|,", "" if is_column(size) else size):
        sides = size[: mark.start()].strip(), size[mark.end() :].strip()
        opened, closed = (sum(map(sides[0].count, own)) for own in ("([", ")]"))
        if opened == closed and sides[0].count("`") % 2 == 0:
            if mark[0] == "," and re.fullmatch(r"\d+,\d+(%|dex)?", size):
                raise InputError(
                    f"--err: {text!r} could be one number or two. Write a decimal point; for "
                    f"unequal error bars, write {sides[0]}.0,{sides[1]}."
                )
            return Sides(error_bar(sides[0] + unit), error_bar(sides[1] + unit), mark[0] == "..")
    return error_bar(text)


def error_bar(text: str) -> ErrorSpelling:
    """Return what 0.2, 12%, 0.1dex, COLUMN or COLUMN:UNIT stands for."""
    if match := re.fullmatch(rf"({_NUMBER})\s*(%|dex)", text):
        return ErrorSpelling(float(match[1]), "percent" if match[2] == "%" else "dex")
    size, _, unit = text.rpartition(":")
    if size and unit in ERROR_UNITS:
        return ErrorSpelling(number_or_column(size), unit)
    if "%" in text:  # to take a column of percentages as absolute errors would be a silent fault
        raise InputError(
            f"--err: {text!r} is not a percentage such as 2.5%. If it names a column, add "
            ":percent, :relative or :absolute."
        )
    return ErrorSpelling(number_or_column(text), "absolute")


def constraint(text: str, parameters: Sequence[str], flag: str) -> Constraint:
    """Return a linear equality such as ``4*RGEO - 8*NEL = 5``."""
    # The parameters' own names come first, since a column's name may hold any sign.
    names = "|".join(map(re.escape, sorted(parameters, key=len, reverse=True)))
    name = rf"(?:{names}|[^\W\d]\w*)"
    term = re.compile(
        rf"(?i)\s*([-+]?)\s*(?:({name})|({_UNSIGNED})(?:\s*\*?\s*({name}))?)\s*(?=[-+]|$)"
    )
    misspelt = InputError(f"{flag}: {text!r} is not a linear equality such as '4*A - B = 5'.")
    if text.count("=") != 1:
        raise misspelt
    sums: dict[str, float] = {}  # the constant goes under ""
    for direction, side in zip((1, -1), text.split("="), strict=True):
        at = 0
        while at < len(side) or not at:
            if not (match := term.match(side, at)):
                raise misspelt
            typed = match[2] or match[4]
            key = resolve(typed, parameters, flag) if typed else ""
            sums[key] = sums.get(key, 0.0) + direction * float(match[1] + (match[3] or "1"))
            at = match.end()
    equals = 0.0 - sums.pop("", 0.0)
    return Constraint(sums, equals)


def family(text: str) -> str | Family:
    """Return the family of errors that a name or student-t:DF stands for."""
    if match := re.fullmatch(rf"student[-_]t[:(]({_NUMBER})\)?", text):
        return student_t(float(match[1]))
    return resolve(text, [*FAMILIES, "student-t:DF"], "--family")
