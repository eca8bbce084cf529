"""The entries of a saved fit, and their conversion to and from strict JSON.

docs/saved-fits.md describes each. To add an entry at any depth, declare it with `Since`, which
gives its value in older files. Once a version is released, further entries take a new `VERSION`.
"""

import datetime
import math
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from gls.estimators.interface import Covariance, GroupEffects, Weakness
from gls.exceptions import InputError
from gls.families import FAMILIES
from gls.inference.diagnostics import Cloud
from gls.inference.scatter import Excess, Scatter
from gls.inputs.categories import Category
from gls.inputs.derived import Definition
from gls.options import METHODS, MODELS, SCALES, SIGMA_OBS_FORMS
from gls.presentation.notation import PLAIN, Notation
from gls.problem.restrictions import Constraint
from gls.result.record import Groups, Profile, Rms, Rounding, SecondOpinion

FORMAT, VERSION = "gls-fit", 2

# The lengths met so far, by letter: p parameters, m predictors, g groups, k probes, q parts.
Sizes = dict[str, int]


class Value(NamedTuple):
    """A single value. `decode` raises ValueError for one of another kind."""

    meaning: str
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


class Many(NamedTuple):
    """A list whose length is a letter, or a letter plus one; any length without a letter."""

    item: Entry
    length: str = ""
    build: Callable[[Any], Any] = list


class ByName(NamedTuple):
    """An object whose keys are parameter names."""

    item: Entry


class Record(NamedTuple):
    """An object with fixed keys, which are the attributes of what `build` makes."""

    fields: Mapping[str, Entry]
    build: Callable[..., Any] = SimpleNamespace


class Nullable(NamedTuple):
    """An entry that may be null."""

    item: Entry


class Since(NamedTuple):
    """A record's entry that came with a version, and its value in a file from before that."""

    version: int
    item: Entry
    before: Any = None


Entry = Value | Many | ByName | Record | Nullable | Since


def encode(entry: Entry, value: Any) -> Any:
    """Return a value as strict JSON holds it."""
    match entry:
        case Since(_, item):
            return encode(item, value)
        case Nullable(item):
            return None if value is None else encode(item, value)
        case Record(fields):
            return {key: encode(own, getattr(value, key)) for key, own in fields.items()}
        case ByName(item):
            return {name: encode(item, own) for name, own in value.items()}
        case Many(item):
            return [encode(item, own) for own in value]
    return entry.encode(value)


def decode(entry: Entry, value: Any, where: str, sizes: Sizes, version: int) -> Any:
    """Return what `encode` was given, or raise a ValueError that says `where` the fault lies."""

    def inner(item: Entry, own: Any, place: str = "") -> Any:
        return decode(item, own, where + place, sizes, version)

    if isinstance(entry, Since):
        return inner(entry.item, value) if entry.version <= version else entry.before
    if isinstance(entry, Nullable):
        return None if value is None else inner(entry.item, value)
    if isinstance(entry, Value):
        try:
            return entry.decode(value)
        except ValueError, TypeError, OverflowError:
            raise ValueError(f"{where} should be {entry.meaning}, not {value!r:.40}") from None
    if isinstance(entry, Many):
        if not isinstance(value, list):
            raise ValueError(f"{where} should be a list")
        letter, extra = entry.length[:1], int(entry.length[1:] or 0)
        length = sizes.setdefault(letter, len(value) - extra) + extra if letter else len(value)
        if len(value) != length:
            raise ValueError(f"{where} should have {length} entries, not {len(value)}")
        return entry.build([inner(entry.item, own, f"[{i}]") for i, own in enumerate(value)])
    if not isinstance(value, dict):
        raise ValueError(f"{where} should be an object")
    if isinstance(entry, ByName):
        return {key: inner(entry.item, own, f".{key}") for key, own in value.items()}
    if absent := [key for key in keys(entry, version) if key not in value]:
        raise ValueError(f"{where}.{absent[0]} is missing")
    return entry.build(**{k: inner(own, value.get(k), f".{k}") for k, own in entry.fields.items()})


def keys(record: Record, version: int) -> list[str]:
    """Return the keys that a record has in a file of some version."""
    fields = record.fields.items()
    return [key for key, own in fields if not isinstance(own, Since) or own.version <= version]


def _checked(
    meaning: str, kind: Callable[[Any], Any], holds: Callable[[Any], bool], encode: Any = None
) -> Value:
    def decode(value: Any) -> Any:
        if not holds(value):
            raise ValueError
        return kind(value)

    return Value(meaning, encode or kind, decode)


def _one_of(*names: str) -> Value:
    return _checked(f"one of {', '.join(names)}", str, names.__contains__)


def _encode_number(value: float) -> float | str:
    return float(value) if math.isfinite(value) else str(float(value))


def _encode_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, float) and math.isinf(label):
        return {"float": str(label)}
    if isinstance(label, str | int | float):
        return label
    if isinstance(label, tuple):
        return [_encode_label(part) for part in label]
    if isinstance(label, datetime.date):
        return {"datetime" if isinstance(label, datetime.datetime) else "date": label.isoformat()}
    raise InputError(
        f"A group label of type {type(label).__name__} cannot be saved. Label the groups with "
        "text, numbers, dates or tuples of these."
    )


def _decode_label(value: Any) -> Any:
    match value:
        case str() | int() | float():
            return value
        case list():
            return tuple(map(_decode_label, value))
        case {"float": "inf" | "-inf" as text}:
            return float(text)
        case {"date": text}:
            return datetime.date.fromisoformat(text)
        case {"datetime": text}:
            return datetime.datetime.fromisoformat(text)
    raise ValueError


TEXT = _checked("text", str, lambda value: type(value) is str)
FLAG = _checked("true or false", bool, lambda value: type(value) is bool)
COUNT = _checked("a count", int, lambda value: type(value) is int and value >= 0)
NUMBER = _checked(
    "a number",
    float,
    lambda v: type(v) in (int, float) or v in ("nan", "inf", "-inf"),
    _encode_number,
)
SCALE = _checked("a positive number", float, lambda v: type(v) in (int, float) and 0 < v < math.inf)
LABEL = Value("a label", _encode_label, _decode_label)


def _array(*lengths: str, item: Entry = NUMBER) -> Entry:
    for length in reversed(lengths):
        item = Many(item, length, np.array)
    return item


PROBES = Record({"x": _array("m", "k"), "y": _array("k"), "y_nudged": _array("k")})
FUNCTION = Record(
    {
        "name": TEXT,
        "flat": FLAG,
        "in_order": Since(2, FLAG, False),
        "origin": Since(2, Nullable(NUMBER)),
        "probes": Nullable(PROBES),
    }
)
DEFINITION = Record({"text": TEXT, "units": ByName(TEXT), "typical": Nullable(SCALE)}, Definition)
CATEGORY = Record(
    {"name": TEXT, "levels": Many(TEXT, build=tuple), "definition": Nullable(DEFINITION)}, Category
)
COVARIANCE = Record({"matrix": _array("p", "p"), "dof": NUMBER}, Covariance)

EFFECTS = Record(
    {
        "kind": _one_of("slopes", "offsets"),
        "offsets": _array("g"),
        "offset_errors": _array("g"),
        "offset_spread": NUMBER,
        "slope_spread": _array("m"),
        "thetas": _array("g", "p"),
        "covariances": _array("g", "p", "p"),
        "new_group": _array("p", "p"),
        "offset_covariances": Nullable(_array("g", "p")),
    },
    GroupEffects,
)

WEAKNESS = Record(
    {"signal": _array("p", "p"), "noise": _array("p", "p"), "bias": _array("p"), "rows": NUMBER},
    Weakness,
)

# The members of `record.Findings`, and the further findings of `Fit`.
FINDINGS: dict[str, Entry] = {
    "groups": Record(
        {
            "labels": Nullable(Many(LABEL, "g")),
            "rows": Many(COUNT, "g"),
            "sigma_obs": Many(NUMBER, "g"),
            "intrinsic_scatter": Nullable(Many(NUMBER, "g")),
        },
        Groups,
    ),
    "covariance": COVARIANCE,
    "between_groups": Nullable(COVARIANCE),
    "excess": Record({"ratio": NUMBER, "p_value": NUMBER}, Excess),
    "scatter": Record(
        {
            "factor": _array("g+1"),
            "extra": _array("g+1"),
            "is_relative": FLAG,
            "dof": _array("g+1"),
            "errors": _array("g+1", "m+1"),
            "errors_are_relative": Many(FLAG, "m+1", tuple),
            "correlations": _array("m+1", "m+1"),
            "corrects_measured_x": Since(2, FLAG, False),
        },
        Scatter,
    ),
    "cloud": Record(
        {
            "mean": _array("m"),
            "covariance": _array("m", "m"),
            "noise": _array("m", "m"),
            "low": _array("m"),
            "high": _array("m"),
            "radius": NUMBER,
        },
        Cloud,
    ),
    "profile": Record(
        {
            "relative_errors": Many(NUMBER, "m+1"),
            "clusters": Nullable(COUNT),
            "weighted": FLAG,
            "outliers": Nullable(Many(COUNT, "g")),
            "intrinsic_scatter_stderr": Nullable(Many(NUMBER, "g")),
            "upper_limits": Since(2, COUNT, 0),
            "lower_limits": Since(2, COUNT, 0),
        },
        Profile,
    ),
    "second_opinion": Nullable(
        Record(
            {
                "params": Many(NUMBER, "p"),
                "stderr": Many(NUMBER, "p"),
                "natural": Many(NUMBER, "p"),
                "outliers": COUNT,
                "scatter_share": NUMBER,
            },
            SecondOpinion,
        )
    ),
    "effects": Since(2, Nullable(EFFECTS)),
    "dof_parts": Since(2, Nullable(_array("q", "p", "p"))),
    "undetermined": Since(2, Many(TEXT, build=tuple), ()),
    "weakness": Since(2, Nullable(WEAKNESS)),
    "is_floored": Since(2, Nullable(FLAG)),
    "rival": Since(2, Nullable(_array("p"))),
    "rms": Since(2, Nullable(Record(dict.fromkeys(Rms._fields, NUMBER), Rms))),
}

DOCUMENT = Record(
    {
        "params": ByName(NUMBER),
        "stderr": ByName(NUMBER),
        "converged": FLAG,
        "objective": NUMBER,
        "n": COUNT,
        "dropped": COUNT,
        "method": _one_of(*METHODS),
        "sigma_obs_form": _one_of(*SIGMA_OBS_FORMS),
        "family": Record({"name": _one_of(*FAMILIES, "student_t"), "df": Nullable(NUMBER)}),
        "model": Record(
            {
                "name": _one_of(*MODELS, "written", "function"),
                "parameters": Many(TEXT, "p", tuple),
                "predictors": Many(TEXT, "m", tuple),
                "response": TEXT,
                "units": Many(Nullable(TEXT), "m+1", tuple),
                "text": Since(2, Nullable(TEXT)),
                "scale": Since(2, Nullable(_one_of(*SCALES))),
                "definitions": Since(2, Many(Nullable(DEFINITION), build=tuple), ()),
                "categories": Since(2, Many(CATEGORY, build=tuple), ()),
            }
        ),
        "function": Nullable(FUNCTION),
        "restrictions": Record(
            {
                "fixed": ByName(NUMBER),
                "bounds": ByName(Many(NUMBER)),
                "constraints": Many(
                    Record({"coefficients": ByName(NUMBER), "equals": NUMBER}, Constraint)
                ),
            }
        ),
        "law": Record(
            {
                "theta": _array("p"),
                "centres": _array("m+1"),
                "scales": _array("m+1", item=SCALE),
                "units": Nullable(_array("p")),
            }
        ),
        "rounding": Since(2, Nullable(Record({"decimals": COUNT, "shift": NUMBER}, Rounding))),
        "notation": Since(
            2, Record({"symbols": ByName(TEXT), "units": ByName(TEXT)}, Notation), PLAIN
        ),
        **FINDINGS,
    }
)
