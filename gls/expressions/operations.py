"""What each operation computes.

Numbers are float64, so nothing grows without bound. Truth is 1 or 0. A missing number is NaN and a
missing label is None, and whatever depends on either is missing too.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np


def is_absent(values: Any) -> Any:
    """Return which numbers or labels are missing."""
    values = np.asarray(values)
    return np.isnan(values) if values.dtype.kind == "f" else np.equal(values, np.array(None))


def _compare(test: Callable[..., Any], a: Any, b: Any) -> Any:
    return np.where(is_absent(a) | is_absent(b), np.nan, test(a, b))


def _and(a: Any, b: Any) -> Any:
    return np.where((a == 0) | (b == 0), 0.0, np.abs(np.sign(a) * np.sign(b)))


def _not(a: Any) -> Any:
    return 1 - np.abs(np.sign(a))


def _where(condition: Any, a: Any, b: Any) -> Any:
    chosen = np.where(condition != 0, a, b)
    if (unknown := np.isnan(condition)).any():
        return np.where(unknown, np.nan if chosen.dtype.kind == "f" else np.array(None), chosen)
    return chosen


def _lowered_power(power: Any, base: Any, exponent: Any) -> Any:
    """Return ``base ** (exponent - 1)`` from ``base ** exponent``: a division is far quicker."""
    return power / base if np.all(base != 0) else base ** (exponent - 1)


def _steep_times(slope: Any, change: Any) -> Any:
    """Return the product, which is 0 without a change, even where the slope is infinite."""
    product = slope * change
    return np.where(change == 0, 0.0, product) if np.isnan(product).any() else product


# Those that users may call, each with its number of arguments.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{
        name: (getattr(np, name), getattr(np, name).nin)
        for names in (
            ("abs", "sqrt", "exp", "log", "log10", "log2", "expm1", "log1p", "hypot"),
            ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
            ("sinh", "cosh", "tanh", "arcsinh", "sign", "floor", "ceil"),
        )
        for name in names
    },
    "round": (np.rint, 1),
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "where": (_where, 3),
    "isnan": (lambda a: np.isnan(a).astype(float), 1),
}
SYNONYMS = {"ln": "log", "minimum": "min", "maximum": "max"}

OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: function for name, (function, _) in FUNCTIONS.items()},
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": np.power,
    "negative": np.negative,
    "copysign": np.copysign,
    "square": np.square,
    "lowered_power": _lowered_power,
    "steep_times": _steep_times,
    "==": partial(_compare, np.equal),
    "!=": partial(_compare, np.not_equal),
    "<": partial(_compare, np.less),
    "<=": partial(_compare, np.less_equal),
    ">": partial(_compare, np.greater),
    ">=": partial(_compare, np.greater_equal),
    "not": _not,
    "and": _and,
    "or": lambda a, b: _not(_and(_not(a), _not(b))),
}
