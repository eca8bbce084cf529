"""Columns from arrays, data frames and tables, without importing any of their libraries."""

from collections.abc import KeysView, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import pyarrow
lazy import pyarrow.compute

from gls.arrays import Floats, Indices, Mask
from gls.exceptions import InputError, unknown_name


class Column(NamedTuple):
    """A variable: its name, its values with NaN for missing ones, and its Astropy unit if any."""

    name: str
    values: Floats
    unit: str | None


def name_rows(rows: Indices) -> str:
    """Return the first few row positions, for a message."""
    more = f" and {len(rows) - 5} more" if len(rows) > 5 else ""
    listed = ", ".join(map(str, rows[:5]))
    return f"row{'s' * (len(rows) > 1)} {listed}{more} (counting from 0)"


def column_names(table: Any) -> list[Any] | None:
    """Return a table's column names, or None for something that is not a table."""
    if isinstance(table, np.ndarray | np.void):
        return list(table.dtype.names) if table.dtype.names else None
    if isinstance(table, Mapping):
        return list(table)
    for attribute in ("column_names", "colnames", "columns"):  # Arrow, Astropy, data frames
        if hasattr(type(table), attribute):
            return list(getattr(table, attribute))
    return None


def predictor_name(key: Any, position: int) -> str:
    """Name a table's column. The one numbered 0 is "x1", as in an array, wherever it stands."""
    if isinstance(key, str):
        return str(key)
    return f"x{(key if isinstance(key, int | np.integer) else position) + 1}"


def look_up(table: Any, name: Any, what: str) -> Any:
    """Return a table's column."""
    try:
        column = table[name]
    except Exception as error:  # each table library raises its own kind
        names = None if hasattr(type(table), "collect") else column_names(table)
        if names is not None and name not in names:
            raise unknown_name(what, name, names) from None
        raise InputError(
            f"data ({type(table).__name__}) does not give the column {name!r}, for {what}. It "
            "must be a table in memory whose columns have distinct names."
        ) from error
    if hasattr(type(table), "as_void") and _unit(column) is None:  # an Astropy row sheds its units
        unit = _unit(table.columns[name])
        return column if unit is None else as_numbers(column, what) * unit
    return column


def is_pandas(value: Any) -> bool:
    """Tell whether a value is a pandas series or frame."""
    # Astropy's tables have `loc` and `iloc` too.
    return type(value) is not np.ndarray and hasattr(type(value), "iat")


def is_named_series(value: Any) -> bool:
    """Tell whether a value is a pandas series indexed by text, such as one row of a frame."""
    return is_pandas(value) and value.ndim == 1 and value.index.inferred_type == "string"


def is_missing(entry: Any) -> bool:
    """Tell whether one object is None, NaN, NaT, pandas' NA or NumPy's masked constant."""
    same = entry == entry  # NaN and NaT differ from themselves; the last two compare as themselves
    return entry is None or (not same if isinstance(same, bool | np.bool_) else same is entry)


def mask_of(value: Any) -> Mask | None:
    """Return which entries of a NumPy or Astropy masked array are masked, if any are."""
    mask = getattr(value, "mask", None) if isinstance(value, np.ndarray) else None
    return mask if mask is not None and mask.dtype == bool and mask.any() else None


def as_numbers(value: Any, what: str) -> Floats:
    """Return a value as float64 with NaN where it is missing, copying only if it must."""
    if type(value) is np.ndarray and value.dtype == np.float64 and value.flags.aligned:
        return value
    array = _as_array(value, what)
    if array.dtype.kind in "cmMV":
        raise InputError(f"{what} must hold real numbers, not {array.dtype}; convert it first.")
    if (mask := mask_of(value)) is not None:
        array = np.where(mask, np.nan, array if array.dtype.kind in "fiub" else array.astype("O"))
    try:
        return array.astype(np.float64, copy=not array.flags.aligned)
    except TypeError, ValueError, OverflowError:
        return _convert_entries(array, what)


def plain_arrow(value: Any) -> Any:
    """Return a column that Arrow holds, with its values written out; None for anything else.

    NumPy and pandas both lose the nulls of an encoded column.
    """
    if hasattr(getattr(value, "dtype", None), "pyarrow_dtype"):  # inside pandas
        value = getattr(value, "array", value).__arrow_array__()
    if not hasattr(type(value), "dictionary_encode"):
        return None
    if pyarrow.types.is_run_end_encoded(value.type):
        return pyarrow.compute.run_end_decode(value)
    if pyarrow.types.is_dictionary(value.type):
        entries = _without_views(value.type.value_type)
        return value.cast(pyarrow.dictionary(value.type.index_type, entries)).cast(entries)
    return value.cast(_without_views(value.type))


def _without_views(kind: Any) -> Any:
    """Return an Arrow type that all of Arrow's functions take."""
    plain = {"string_view": pyarrow.large_string(), "binary_view": pyarrow.large_binary()}
    return plain.get(str(kind), kind)


def _as_array(value: Any, what: str) -> NDArray[Any]:
    if is_pandas(value) and value.ndim == 1 and isinstance(value.dtype, np.dtype):
        return value.values  # to_numpy() takes several times as long
    if (column := plain_arrow(value)) is not None:
        return np.asarray(column)
    if is_pandas(value):
        return value.to_numpy()
    if hasattr(type(value), "itercolumns"):  # an Arrow table
        return np.column_stack([as_numbers(column, what) for column in value.itercolumns()])
    if isinstance(value, list | tuple) and value:
        if getattr(value[0], "unit", None) is not None:
            raise InputError(f"{what} is a list of quantities; give one Quantity array.")
        if isinstance(value[0], np.ndarray) and any(mask_of(row) is not None for row in value):
            value = [as_numbers(row, what) for row in value]
    try:
        return np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a rectangular array of numbers: {error}") from None


def _convert_entries(array: NDArray[Any], what: str) -> Floats:
    """Convert one entry at a time, to pass over pandas' NA and to name what is not a number."""
    numbers = np.empty(array.shape)
    for index, entry in np.ndenumerate(array.astype(object)):
        try:
            numbers[index] = np.nan if is_missing(entry) else float(entry)
        except TypeError, ValueError, OverflowError:
            where = f"{name_rows(np.array(index[:1]))} holds" if index else "it is"
            raise InputError(f"{what} must hold numbers, but {where} {entry!r:.60}.") from None
    return numbers


def _unit(value: Any) -> Any:
    return None if is_pandas(value) else getattr(value, "unit", None)


def unit_of(value: Any) -> str | None:
    """Return the Astropy unit of a value, as text; None without one."""
    unit = _unit(value)
    return None if unit is None else str(unit) or None


def in_unit(value: Any, unit: str | None, what: str) -> Floats:
    """Return a value's numbers in `unit`. Bare numbers are taken to be in it already."""
    numbers, own = as_numbers(value, what), _unit(value)
    if own is None or str(own) == (unit or ""):
        return numbers
    try:
        with np.errstate(all="ignore"):
            zero, factor = own.to(unit or "", [0.0, 1.0])
    except AttributeError, TypeError, ValueError:
        zero = factor = np.nan
    if zero != 0:  # only a multiple converts an error as it does a value
        raise InputError(
            f"{what} is in {str(own) or 'a dimensionless unit'}, which does not convert to its "
            f"variable's unit ({unit or 'none'}). Give both the same kind of unit; for a "
            "fractional error, use gls.relative."
        )
    return numbers * factor


def split_last_axis(value: Any, numbers: Floats) -> list[Any]:
    """Return the slices of a value's numbers along their last axis, each with the value's unit."""
    unit = _unit(value)
    return [part if unit is None else part * unit for part in np.moveaxis(numbers, -1, 0)]


class Reader:
    """Looks up the arguments of one call, and sees that they describe the same rows."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.n: int | None = None
        self._length_from = ""
        self._index: Any = data.index if is_pandas(data) else None
        self._index_from = "data"

    def has(self, name: str) -> bool:
        """Tell whether `data` has a column of that name."""
        return name in (column_names(self.data) or ())

    def fetch(self, value: Any, what: str) -> Any:
        """Return the column that a string names, or else the value itself."""
        if isinstance(value, str):
            if self.data is None:
                raise InputError(
                    f"{what} is the text {value!r}; to name a column, also pass data=."
                )
            value = look_up(self.data, value, what)
            if is_pandas(self.data):
                return value
        return self.aligned(value, what)

    def aligned(self, value: Any, what: str) -> Any:
        """Return a value, unless its pandas index differs from the first one seen."""
        if is_pandas(value):
            if self._index is None:
                self._index, self._index_from = value.index, what
            elif len(value) == len(self._index) and not value.index.equals(self._index):
                raise InputError(
                    f"{what} and {self._index_from} have different pandas indexes, so their rows "
                    "may not match. Align them, or pass .to_numpy() to pair rows by position."
                )
        return value

    def check_length(self, length: int, what: str) -> None:
        """Refuse a length that differs from the first one seen."""
        if self.n is None:
            self.n, self._length_from = length, what
        elif length != self.n:
            raise InputError(
                f"{what} has {length} rows but {self._length_from} has {self.n}; "
                "give one value for each row."
            )

    def vector(self, values: Floats, what: str) -> Floats:
        """Return one value for each row, as a 1-D array."""
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            raise InputError(f"{what} must hold one value for each row, not shape {values.shape}.")
        self.check_length(len(values), what)
        return values

    def column(self, value: Any, default_name: str, what: str) -> Column:
        """Return one variable."""
        fetched = self.fetch(value, what)
        name = value if isinstance(value, str) else getattr(fetched, "name", None)
        name = str(name) if isinstance(name, str) and name else default_name
        what = what if name == what else f"{what} ({name!r})"
        return Column(name, self.vector(as_numbers(fetched, what), what), unit_of(fetched))

    def predictors(self, x: Any) -> tuple[list[Column], bool]:
        """Return the predictors, and whether they were given as one flat array."""
        if (self.data is not None or isinstance(x, list | tuple)) and _lists_names(x):
            return [self.column(name, name, "x") for name in x], False
        if (names := column_names(x)) is not None:
            named = [predictor_name(key, j) for j, key in enumerate(names)]
            return [
                self.column(look_up(x, key, "x"), name, "x")._replace(name=name)
                for key, name in zip(names, named, strict=True)
            ], False
        if isinstance(x, str) or is_pandas(x):
            return [self.column(x, "x", "x")], True
        values = as_numbers(x, "x")
        if values.ndim != 2:
            return [self.column(x if hasattr(x, "dtype") else values, "x", "x")], True
        if self.n is not None and values.shape[1] == self.n != values.shape[0]:
            raise InputError(
                f"x has shape {values.shape} but there are {self.n} rows; "
                "x is (rows, predictors), so transpose it."
            )
        self.check_length(len(values), "x")
        unit = unit_of(x)
        return [Column(f"x{j + 1}", values[:, j], unit) for j in range(values.shape[1])], False


def _lists_names(x: Any) -> bool:
    """Tell whether x is column names: a list, an array, a dict's keys or a frame's `columns`."""
    if isinstance(x, np.ndarray):
        listed = x.ndim == 1 and x.dtype.kind in "UO"
    else:
        listed = isinstance(x, list | tuple | KeysView) or hasattr(type(x), "inferred_type")
    return listed and len(x) > 0 and all(isinstance(name, str) for name in x)
