"""Numbers rounded to the digits that their errors justify."""

import math
from decimal import Context, Decimal
from typing import NamedTuple

PLAIN = range(-4, 6)  # the powers of ten that are written out in full
MOST_DIGITS = 15  # what a float holds
_DECIMALS = Context()  # the caller's own context may have another precision


class Number(NamedTuple):
    """``(digits +/- error) * 10**exponent``, as it is to be printed."""

    digits: str
    error: str = ""
    exponent: int = 0

    def __str__(self) -> str:
        body = f"{self.digits} +/- {self.error}" if self.error else self.digits
        if not self.exponent:
            return body
        return f"({body})e{self.exponent:+03d}" if self.error else f"{body}e{self.exponent:+03d}"


MISSING = Number("n/a")


def significant(value: float, digits: int = 3) -> Number:
    """Return a value to some significant digits."""
    if not math.isfinite(value):
        return MISSING if math.isnan(value) else Number(str(float(value)))
    if value == 0:
        return Number("0")
    return _to_place(value, None, _magnitude(value, digits) - digits + 1)


def exact(value: float) -> Number:
    """Return a value that has no error, without trailing zeros."""
    number = significant(value, 10)
    digits = number.digits.rstrip("0").rstrip(".") if "." in number.digits else number.digits
    return number._replace(digits=digits)


def measured(value: float, error: float, finer_than: float = math.inf) -> Number:
    """Return a value with its error, to the second digit of that or of `finer_than`, if smaller."""
    if not _sets_digits(value, error):
        return rounded(value, error)
    return _to_place(value, error, _magnitude(min(error, finer_than or error), 2) - 1)


def rounded(value: float, error: float) -> Number:
    """Return a value alone, rounded to its error's second digit."""
    if not _sets_digits(value, error):
        return significant(value, 5) if not math.isfinite(error) else exact(value)
    return _to_place(value, None, _magnitude(error, 2) - 1)


def with_decimals(value: float, error: float, decimals: int) -> Number:
    """Return a value with so many decimals, and its error with at least one digit."""
    if not 0 < error < math.inf:
        return Number(f"{value:z.{decimals}f}")
    places = decimals if round(error, decimals) else -_magnitude(error, 1)
    return Number(f"{value:z.{decimals}f}", f"{error:.{places}f}")


def percent(fraction: float) -> str:
    """Return a fraction as a percentage of three digits at most."""
    return f"{exact(float(f'{100 * fraction:.3g}'))} %"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun: "1 row", "6,250 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _sets_digits(value: float, error: float) -> bool:
    return abs(value) * 10.0 ** (2 - MOST_DIGITS) < error < math.inf


def _magnitude(value: float, digits: int) -> int:
    """Return the power of ten of the first digit after rounding, which can raise it."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def _to_place(value: float, error: float | None, place: int) -> Number:
    step = Decimal(f"1e{place}")
    parts = [Decimal(float(v)).quantize(step, context=_DECIMALS) for v in (value, error or 0)]
    first = max(part.adjusted() for part in parts)
    exponent = 0 if first in PLAIN else first
    digits, spread = (f"{part.scaleb(-exponent, _DECIMALS):zf}" for part in parts)
    return Number(digits, spread if error else "", exponent)
