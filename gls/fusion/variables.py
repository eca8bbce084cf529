"""The variables of the ITPA databases: their units, their dimensions, and how to read them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.exceptions import InputError, unknown_name
from gls.expressions import parse, quote
from gls.inputs.columns import as_numbers, in_unit, unit_of
from gls.models.model import Model


class Variable(NamedTuple):
    """A standard variable."""

    unit: str  # of the published laws, as Astropy spells it
    powers: Mapping[str, float]  # of IP, BT, NEL, PLTH, RGEO, EPS, KAREA, MEFF and TAUTH
    in_si: float = 1.0  # the size of that unit


VARIABLES = {
    "IP": Variable("MA", {"IP": 1}, 1e6),
    "BT": Variable("T", {"BT": 1}),
    "NEL": Variable("1e19 m-3", {"NEL": 1}, 1e19),
    "NE20": Variable("1e20 m-3", {"NEL": 1}, 1e20),
    "PLTH": Variable("MW", {"PLTH": 1}, 1e6),
    "PL": Variable("MW", {"PLTH": 1}, 1e6),
    "RGEO": Variable("m", {"RGEO": 1}),
    "AMIN": Variable("m", {"RGEO": 1, "EPS": 1}),
    "S": Variable("m2", {"RGEO": 2, "EPS": 1, "KAREA": 0.5}),
    "VOL": Variable("m3", {"RGEO": 3, "EPS": 2, "KAREA": 1}),
    "EPS": Variable("", {"EPS": 1}),
    "KAREA": Variable("", {"KAREA": 1}),
    "MEFF": Variable("u", {"MEFF": 1}),
    "TAUTH": Variable("s", {"TAUTH": 1}),
    "WTH": Variable("MJ", {"PLTH": 1, "TAUTH": 1}, 1e6),
    **dict.fromkeys(
        ("KAPPAA", "KAPPA", "DELTA", "Q95", "ZEFF", "TAUC92", "TAUC93"), Variable("", {})
    ),
}
"""The standard variables, by name."""

_SIGNED = ("IP", "BT")
_STAND_INS = {"EPS": "AMIN / RGEO", "AMIN": "EPS * RGEO", "TAUTH": "WTH / PLTH"}

# In the laws' units, the largest value of a column that SI scales lies here for any tokamak. The
# two systems differ by a million or more.
_PLAUSIBLE = (1e-3, 1e4)


def to_si(point: Mapping[str, Any]) -> dict[str, Any]:
    """Return a point in the official database's SI units, for a law that was fitted in them.

    Parameters
    ----------
    point : dict
        Values in the laws' units, by standard name, such as `ITER`.
    """
    return {
        name: np.multiply(value, VARIABLES[name].in_si) if name in VARIABLES else value
        for name, value in point.items()
    }


def own_names(names: Mapping[str, str] | None, further: Iterable[str] = ()) -> dict[str, str]:
    """Map each standard name, and any further one, to the user's."""
    valid, given = dict.fromkeys([*VARIABLES, *further]), dict(names or {})
    for name in given.keys() - valid.keys():
        raise unknown_name("names", name, valid)
    if len(set(given.values())) < len(given):
        raise InputError(f"names: two variables have the same name in {given}.")
    return {name: name for name in valid if name not in given.values()} | given


def formulas_of(model: Model) -> list[tuple[str, str]]:
    """Return the name and formula of each numeric predictor of a fit, then of its response."""
    names = (*model.predictors, model.response)
    definitions = model.definitions or [None] * len(names)
    found = [
        (name, own.text if own else name) for name, own in zip(names, definitions, strict=True)
    ]
    return [*found[: len(model.numeric_predictors)], found[-1]]


def columns_in(text: str) -> tuple[str, ...]:
    """Return the names in a formula. Text that is none is itself a name."""
    try:
        return parse(text).names
    except InputError:
        return parse(quote(text)).names


class Plasmas:
    """A user's table or point, read in the units of the published laws."""

    def __init__(self, data: Any, names: Mapping[str, str], si: bool, checked: bool = True) -> None:
        self._data, self._names, self._si, self._checked = data, names, si, checked

    def has(self, name: str) -> bool:
        """Tell whether a variable has a column of its own."""
        try:
            return self._data[self._names[name]] is not None
        except Exception:  # each table library raises its own kind
            return False

    def factor(self, text: str) -> Floats:
        """Return a variable or a formula as a power law needs it: positive, or NaN if missing."""
        values = self.read(text)
        if (bad := np.flatnonzero((values <= 0) | np.isinf(values))).size:
            raise InputError(
                f"{self._names.get(text, text)!r} must be positive and finite in a power law, but "
                f"is not at positions {bad[:5].tolist()}. Drop those rows, or set them to NaN."
            )
        return values

    def read(self, text: str, unit: str | None = None) -> Floats:
        """Return a variable or a formula. A quantity comes in `unit`, if not the standard one."""
        if self.has(text):
            return self._column(text, unit)
        formula = _STAND_INS.get(text, text)
        parts = columns_in(formula)
        if parts == (text,) or (text in _STAND_INS and not all(map(self.has, parts))):
            own = self._names.get(text, text)
            raise InputError(f"data has no {own!r}. Add it, or give its name with names=.")
        return parse(formula).evaluate({name: self.read(name) for name in parts})

    def _column(self, name: str, unit: str | None) -> Floats:
        column, what = self._data[self._names[name]], repr(self._names[name])
        standard = VARIABLES.get(name)
        if unit_of(column) and (unit or standard):
            values = in_unit(column, unit or VARIABLES[name].unit, what)
        else:
            values = as_numbers(column, what)
            if standard and standard.in_si != 1:
                values = self._in_standard_unit(values, standard, what)
        return np.abs(values) if name in _SIGNED else values

    def _in_standard_unit(self, values: Floats, standard: Variable, what: str) -> Floats:
        converted = values / standard.in_si if self._si else values
        largest = np.max(np.abs(converted), where=np.isfinite(converted), initial=0)
        if self._si and 0 < largest < _PLAUSIBLE[0]:
            raise InputError(
                f"{what} is too small to be in SI units. If it is in {standard.unit}, drop si=True."
            )
        if self._checked and largest > _PLAUSIBLE[1]:
            raise InputError(
                f"{what} reaches {largest:.3g}, too much for {standard.unit}. For SI units, as in "
                "the official database, pass si=True; convert any others."
            )
        return converted
