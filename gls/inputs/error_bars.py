"""Every spelling of an error bar, reduced to standard deviations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.exceptions import InputError, unknown_name
from gls.inputs.columns import (
    Column,
    Reader,
    as_numbers,
    column_names,
    in_unit,
    is_named_series,
    look_up,
    split_last_axis,
    unit_of,
)
from gls.inputs.derived import ExpressionReader
from gls.inputs.labels import Labels


@dataclass(frozen=True)
class Relative:
    """An error relative to the measured value; see `relative` and `dex`."""

    value: Any
    in_dex: bool = False


@dataclass(frozen=True)
class ByGroup:
    """An error for each group; see `by_group`."""

    errors: Mapping[Any, Any]


@dataclass(frozen=True)
class Interval:
    """Unequal error bars; see `asymmetric` and `between`."""

    below: Any
    above: Any
    are_ends: bool = False


def relative(fraction: Any) -> Relative:
    """Give an error as a fraction of the measured value: ``relative(0.12)`` is ``"12%"``.

    Parameters
    ----------
    fraction : float, array_like or str
        A number, one for each row, or a column name.

    Returns
    -------
    Relative
    """
    return Relative(fraction)


def dex(decades: Any) -> Relative:
    """Give an error as that of ``log10`` of the value: the relative error ``decades * ln 10``.

    Parameters
    ----------
    decades : float, array_like or str
        A number, one for each row, or a column name.

    Returns
    -------
    Relative
    """
    return Relative(decades, in_dex=True)


def by_group(errors: Mapping[Any, Any]) -> ByGroup:
    """Give an error for each group: ``by_group({"JET": "8%", "AUG": "12%"})``.

    Parameters
    ----------
    errors : mapping
        For every label in `groups`: a number, a percentage, `relative` or `dex`.

    Returns
    -------
    ByGroup
    """
    if not hasattr(errors, "items"):
        raise InputError(f"by_group takes a dict of errors by label, not {type(errors).__name__}.")
    return ByGroup(dict(errors.items()))


def asymmetric(minus: Any, plus: Any) -> Interval:
    """Give unequal error bars by their sizes: the 68 % interval is value - minus to value + plus.

    The error is taken to be a shifted lognormal, with the value as its median and that interval as
    its central 68 %. The fit uses its standard deviation at the median,
    ``ln(plus / minus) / (1 / minus - 1 / plus)``. So equal sizes give the plain error, and an
    interval that is symmetric in the log gives what `dex` gives.

    Parameters
    ----------
    minus, plus
        Positive sizes, each in any spelling of an error.

    Returns
    -------
    Interval
    """
    return Interval(minus, plus)


def between(low: Any, high: Any) -> Interval:
    """Give unequal error bars by the ends of the 68 % interval; see `asymmetric`.

    Parameters
    ----------
    low, high : array_like or str
        The ends, in the variable's units. Within `dex` they are logs to base 10, and within
        `relative` multiples of the value.

    Returns
    -------
    Interval
    """
    return Interval(low, high, are_ends=True)


class ErrorBar(NamedTuple):
    """One variable's standard deviations: one for all rows (0-D), or by row or by group (1-D)."""

    values: Floats
    relative: bool = False
    by_group: bool = False
    in_dex: bool = False
    from_interval: bool = False  # then a negative value marks one that misses a side
    is_symmetric_in_log: bool = False  # that interval is; it is then distributed as one in dex

    @property
    def by_row(self) -> bool:
        """Whether each row has a value of its own."""
        return self.values.ndim == 1 and not self.by_group

    def for_rows(self, n: int, groups: Labels | None) -> Floats:
        """Return the value of each row."""
        if self.by_group and groups is not None:
            return self.values[groups.codes]
        return self.values if self.by_row else np.broadcast_to(self.values, n)


def read_error_bar(
    spec: Any, variable: Column, reader: Reader, groups: Labels | None, what: str
) -> ErrorBar | None:
    """Return the errors of one variable."""
    if spec is None:
        return None
    if type(spec) is np.ndarray:
        return ErrorBar(_shaped(as_numbers(spec, what), reader, what))
    if isinstance(spec, ByGroup):
        return _read_by_group(spec, variable, groups, what)
    if isinstance(spec, Relative) and isinstance(both := spec.value, Interval):
        below, above = (Relative(own, spec.in_dex) for own in (both.below, both.above))
        spec = Interval(below, above, both.are_ends)
    if isinstance(spec, Interval):
        return _read_interval(spec, variable, reader, groups, what)
    if isinstance(spec, Relative):
        return _read_relative(reader.fetch(spec.value, what), spec.in_dex, reader, what)
    if isinstance(spec, str) and spec.rstrip().endswith("%"):
        if (fraction := _percentage(spec)) is not None:
            return ErrorBar(_shaped(np.array(fraction), reader, what), True)
        if not reader.has(spec):
            raise InputError(f'{what}: {spec!r} is not a percentage such as "2.5%".')
    if isinstance(spec, Mapping):
        raise InputError(f"{what} is a dict; for an error in each group, use gls.by_group(...).")
    if isinstance(spec, tuple | list) and len(spec) == 2 != reader.n:
        raise _pair_error(what)
    value, unit = _fetch(spec, variable, reader, what), variable.unit
    if (own := unit_of(value)) is not None:
        if own == "%" != unit:
            return _read_relative(value, False, reader, what)
        if unit is not None and unit.startswith(f"{own}("):  # an error in mag, on mag(AB)
            unit = own
    return ErrorBar(_shaped(in_unit(value, unit, what), reader, what))


def _fetch(spec: Any, variable: Column, reader: Reader, what: str) -> Any:
    value = reader.fetch(spec, what)
    if (
        isinstance(reader, ExpressionReader)
        and isinstance(spec, str)
        and spec in reader.expressions
    ):
        reader.refuse_mixed_units(spec, what, variable.unit)
    return value


def _read_interval(
    spec: Interval, variable: Column, reader: Reader, groups: Labels | None, what: str
) -> ErrorBar:
    if spec.below is None or spec.above is None:
        raise InputError(f"{what} needs both sides of its interval.")
    with np.errstate(all="ignore"):
        below, above = (
            _read_side(own, side, spec.are_ends, variable, reader, groups, what)
            for own, side in ((spec.below, -1), (spec.above, 1))
        )
        relative, size = below.relative and above.relative, np.abs(variable.values)
        minus, plus = (
            own.values * size if own.relative and not relative else own.values
            for own in (below, above)
        )
        excess = plus / minus - 1
        values = np.where((minus == plus), plus, plus * np.log1p(excess) / excess)
        in_logs = not relative and bool(_is_symmetric_in_log(variable.values, minus, plus))
        if in_logs:
            relative, values = True, values / size
    values = np.where((np.minimum(minus, plus) <= 0) & ((minus != 0) | (plus != 0)), -1, values)
    values = np.where(np.isinf(minus + plus), np.inf, values)
    if values.ndim == 0 and not 0 <= values < math.inf:
        raise InputError(f"{what} must reach a finite way to both sides of its value.")
    in_dex = below.in_dex or above.in_dex
    return ErrorBar(
        values, relative, False, in_dex, from_interval=True, is_symmetric_in_log=in_logs
    )


def _read_side(
    spec: Any,
    side: int,
    is_end: bool,
    variable: Column,
    reader: Reader,
    groups: Labels | None,
    what: str,
) -> ErrorBar:
    """Return how far an interval reaches below (`side` -1) or above (1) the value."""
    if not is_end:
        bar = read_error_bar(spec, variable, reader, groups, what)
        assert bar is not None
        sizes = bar.for_rows(0, groups) if bar.by_group else bar.values
        if bar.in_dex and bar.relative:
            sizes = side * np.expm1(side * sizes)
        return ErrorBar(sizes, bar.relative, in_dex=bar.in_dex)
    if not isinstance(spec, Relative):
        ends = in_unit(_fetch(spec, variable, reader, what), variable.unit, what)
    else:
        given = reader.fetch(spec.value, what)
        ends = 10 ** _decades(given, what) if spec.in_dex else in_unit(given, None, what)
    ends = reader.vector(ends, what) if ends.ndim else ends
    if isinstance(spec, Relative) and not spec.in_dex:
        return ErrorBar(side * (ends - 1), relative=True)
    return ErrorBar(side * (ends - variable.values))


def _is_symmetric_in_log(values: Floats, minus: Floats, plus: Floats) -> bool:
    """Tell whether every interval is, to within rounding: that is a relative error, as `dex` is."""
    mismatch = np.abs(values / minus - values / plus - 1)
    return not (mismatch > 1e-6).any() and bool((mismatch <= 1e-6).any())


def _read_relative(value: Any, in_dex: bool, reader: Reader, what: str) -> ErrorBar:
    if not in_dex:
        return ErrorBar(_shaped(in_unit(value, None, what), reader, what), relative=True)
    decades = _shaped(_decades(value, what), reader, what)
    return ErrorBar(np.asarray(decades * math.log(10)), True, in_dex=True)


def _decades(value: Any, what: str) -> Floats:
    own = unit_of(value) or ""
    if own and not own.startswith("dex"):
        raise InputError(
            f"{what} is given to gls.dex but has the unit {own}. If it holds errors of log10 "
            "under the variable's own unit, as in MRT files, pass its .value."
        )
    return as_numbers(value, what)


def _pair_error(what: str) -> InputError:
    return InputError(
        f"{what} looks like a pair of lower and upper errors. Give them as "
        "gls.asymmetric(minus, plus), or the ends of the interval as gls.between(low, high)."
    )


def _shaped(values: Floats, reader: Reader, what: str) -> Floats:
    if values.size == 1 and reader.n != 1:
        values = values.reshape(())
    if values.ndim == 0:
        if not 0 <= float(values) < math.inf:
            raise InputError(
                f"{what} is a standard deviation, so finite and not negative; got {values}."
            )
        return values
    if len(values) == reader.n and values.ndim == 1:
        return values
    pairs = (2, reader.n), (reader.n, 2), (2,), (2, 1)
    if values.shape != (reader.n, 1) and values.shape in pairs:
        raise _pair_error(what)
    return reader.vector(values, what)


def _read_by_group(spec: ByGroup, variable: Column, groups: Labels | None, what: str) -> ErrorBar:
    if groups is None:
        raise InputError(f"{what} is given by group, so groups= is needed too.")
    singles = [_read_single(spec, label, variable, what) for label in groups.names.tolist()]
    table = np.array(singles, float).reshape(-1, 3)
    values, kinds, dexes = table[:, 0].copy(), table[:, 1] > 0, table[:, 2] > 0
    in_dex = bool(dexes.any())
    if kinds.all() or not kinds.any():
        return ErrorBar(values, bool(kinds.any()), True, in_dex)
    reference = np.where(kinds[groups.codes], np.abs(variable.values), 1.0)
    return ErrorBar(values[groups.codes] * reference, in_dex=in_dex)


def _read_single(
    spec: ByGroup, label: Any, variable: Column, what: str
) -> tuple[float, bool, bool]:
    """Return one group's error, whether it is relative, and whether it was given in dex."""
    own = spec.errors.get(label)
    if own is None:
        nearest = unknown_name(f"{what} by group", label, spec.errors)
        raise InputError(f"Every group needs an error. {nearest}")
    plain = _percentage(own) if isinstance(own, str) else own
    if isinstance(plain, float) and 0 <= plain < math.inf:  # quick, for thousands of groups
        return plain, isinstance(own, str), False
    where = f"{what}[{label!r}]"
    is_column = isinstance(own, str) and not own.rstrip().endswith("%")
    bar = None if is_column else read_error_bar(own, variable, Reader(None), None, where)
    if bar is None or bar.values.ndim:
        raise InputError(f'{where} must be a single error, such as 0.5 or "5%", not a column.')
    return float(bar.values), bar.relative, bar.in_dex


def _percentage(text: str) -> float | None:
    number, sign, rest = text.rstrip().rpartition("%")
    try:
        return float(number) / 100 if sign and not rest else None
    except ValueError:
        return None


def read_x_error_bars(
    spec: Any, predictors: list[Column], reader: Reader, groups: Labels | None
) -> list[ErrorBar | None]:
    """Return the errors of each predictor; None for an exact one."""
    names = [column.name for column in predictors]
    return [
        read_error_bar(own, column, reader, groups, x_err_name(column.name, len(names)))
        for own, column in zip(_by_predictor(spec, names, reader), predictors, strict=True)
    ]


def x_err_name(predictor: str, count: int) -> str:
    """Return what messages call the error of one of `count` predictors."""
    return f"x_err[{predictor!r}]" if count > 1 else "x_err"


def _by_predictor(spec: Any, names: list[str], reader: Reader) -> list[Any]:
    m = len(names)
    if spec is None or isinstance(spec, (str, float, int, ByGroup)):
        return [spec] * m
    if m == 1 and type(spec) is np.ndarray and not spec.dtype.names:
        return [spec]
    if isinstance(spec, Relative):
        parts = _by_predictor(spec.value, names, reader)
        return [None if part is None else Relative(part, spec.in_dex) for part in parts]
    if isinstance(spec, Interval):
        sides = [_by_predictor(own, names, reader) for own in (spec.below, spec.above)]
        return [
            None if below is None and above is None else Interval(below, above, spec.are_ends)
            for below, above in zip(*sides, strict=True)
        ]
    if is_named_series(spec) and (m > 1 or list(spec.index[:2]) == names):
        spec = spec.to_dict()
    if (keys := column_names(spec)) is not None:
        if not isinstance(spec, Mapping) and len(keys) == m and not set(keys) & set(names):
            return [look_up(spec, key, "x_err") for key in keys]  # in the predictors' order
        for key in keys:
            if key not in names:
                raise unknown_name("x_err", key, names)
        return [look_up(spec, name, "x_err") if name in keys else None for name in names]
    if isinstance(spec, list | tuple) and len(spec) == m:
        spelled = any(
            isinstance(own, str | Relative | ByGroup | Interval | None) or unit_of(own)
            for own in spec
        )
        if spelled:
            return list(spec)
    if m == 1:
        return [spec]
    numbers = as_numbers(spec, "x_err")
    if (shape := numbers.shape) == ():
        return [spec] * m
    if shape == (reader.n, m) or (shape == (m,) and reader.n != m):
        return split_last_axis(spec, numbers)
    if shape == (m,):
        raise InputError(
            f"x_err has {m} values, for {m} rows and {m} predictors, which is ambiguous. "
            "Give a dict by predictor name, or an array of shape (rows, predictors)."
        )
    if shape in ((2, reader.n, m), (reader.n, m, 2)) or (shape == (2, reader.n) and m != 2):
        raise _pair_error("x_err")
    raise InputError(
        f"x_err has shape {shape}; with {m} predictors give one value for each of them, an array "
        f"of shape ({reader.n}, {m}) with one standard deviation each, or a dict by predictor name."
    )
