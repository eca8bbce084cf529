"""The symbols and units by which variables appear in journal tables and on axes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gls.exceptions import InputError, unknown_name
from gls.models.model import Model

_GREEK = (
    "alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi "
    "pi rho sigma tau upsilon phi varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi "
    "Psi Omega"
)
_MARKS = (
    "mathrm mathit mathbf mathcal rm bar overline hat tilde dot frac sqrt log ln langle rangle "
    "odot oplus star ast bullet circ prime perp parallel infty ell cdot times nabla partial"
)
# Both Matplotlib and plain LaTeX set these, and none of them reads, writes or defines anything.
COMMANDS = frozenset(f"{_GREEK} {_MARKS}".split())
_TOKEN = re.compile(r"\\([A-Za-z]+)|\\[,; ]|\^(?!\^)|[A-Za-z0-9 _{}()\[\]+*/.,|'=<>-]")
_SUPERSCRIPTS = str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "^{}")


class Notation(NamedTuple):
    """By name: a symbol as LaTeX mathematics, and a unit as text or as ``$mathematics$``."""

    symbols: Mapping[str, str]
    units: Mapping[str, str]


PLAIN = Notation({}, {})


def read_notation(symbols: Any, units: Any, names: Sequence[str], before: Notation) -> Notation:
    """Return a notation with a user's symbols and units added."""
    symbols, units = _texts(symbols, "symbols", names), _texts(units, "units", names)
    for name, symbol in symbols.items():
        symbols[name] = mathematics(symbol) or symbol
        _check(symbols[name], f"symbols[{name!r}]")
    for name, unit in units.items():
        if formula := mathematics(unit):
            _check(formula, f"units[{name!r}]")
    return Notation({**before.symbols, **symbols}, {**before.units, **units})


def mathematics(text: str) -> str | None:
    """Return what lies between a text's opening and closing dollar signs, if it has them."""
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] == "$" else None


def unit_of(name: str, model: Model, notation: Notation) -> str:
    """Return a variable's unit, or else its Astropy one; "10^19 m^-3" becomes "10¹⁹ m⁻³"."""
    own = dict(zip((*model.predictors, model.response), model.units, strict=True))
    unit = notation.units.get(name) or own.get(name) or ""
    if mathematics(unit):
        return unit
    power = r"\^(\{[-+]?\d+\}|[-+]?\d+(?![\d.]))"
    return re.sub(power, lambda found: found[0].translate(_SUPERSCRIPTS), unit)


def _texts(given: Any, what: str, names: Sequence[str]) -> dict[str, str]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{what} takes a dict by name, not {type(given).__name__}.")
    for name, text in (given or {}).items():
        if name not in names:
            raise unknown_name(what, name, dict.fromkeys(names))
        if not (isinstance(text, str) and text.strip()):
            raise InputError(f"{what}[{name!r}] must be some text, not {text!r}.")
    return dict(given or {})


def _check(formula: str, what: str) -> None:
    at = depth = 0
    while at < len(formula) and depth >= 0:
        token = _TOKEN.match(formula, at)
        if token is None or (token[1] and token[1] not in COMMANDS):
            raise InputError(
                f"{what} holds {token[0] if token else formula[at]}, which a symbol may not. Use "
                r"letters, digits, _ and ^, and commands such as \tau, \mathrm, \bar and \odot."
            )
        at, depth = token.end(), depth + (token[0] == "{") - (token[0] == "}")
    if depth:
        raise InputError(f"The braces of {what} do not match: {formula}")
