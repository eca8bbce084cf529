"""How numbers and missing values are written. The patterns suit both Python and Arrow."""

import re
from collections.abc import Iterable, Sequence

# The signed forms of NaN are what C and Fortran programs print.
_NO_NUMBER = ("", "NA", "N/A", "#N/A", "<NA>", "null", "None", "--")
_NAN = ("NaN", "-NaN", "+NaN", "NaN(ind)", "-NaN(ind)")
# With either mark, 1.250 could also be a thousand and more.
MAYBE_THOUSANDS = r"^[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
# Whole numbers that a float would not give back: with a leading zero, or too many digits.
IDENTIFIER = r"^(0[0-9]+|[0-9]{16,})$"
# D is Fortran's exponent; the long minus sign comes with tables copied from a paper.
PLAIN_FORMS = {",": ".", "−": "-", "d": "e", "D": "e"}


def number_pattern(marks: str) -> str:
    """Return the pattern of a number written with one of some decimal marks."""
    digits = rf"[0-9]+([{marks}][0-9]*)?|[{marks}][0-9]+"
    return rf"(?i)^[-+−]?(({digits})([ed][-+−]?[0-9]+)?|inf|infinity)$"


_NUMBER = re.compile(number_pattern(".,"))


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number, with either decimal mark."""
    return _NUMBER.match(cell) is not None


def plain_number(cell: str) -> str:
    """Return a number as Python writes it."""
    return cell.translate(str.maketrans(PLAIN_FORMS))


def proven_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that some cell proves; 1,250 and 1.250 prove nothing."""
    proofs = "".join(c for c in cells if is_number(c) and not re.match(MAYBE_THOUSANDS, c))
    return {mark for mark in ".," if mark in proofs}


def missing_spellings(marks: Sequence[str]) -> list[str]:
    """Return the texts that stand for a missing number."""
    usual = [form for text in (*_NO_NUMBER, *_NAN) for form in (text, text.lower(), text.upper())]
    return [*usual, *marks]
