"""Expressions in place of column names: in the rows of a fit, and at new points."""

import difflib
import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.exceptions import InputError, unknown_name
from gls.expressions import Expression, is_absent, parse, quote
from gls.inputs.columns import (
    Column,
    Reader,
    as_numbers,
    column_names,
    in_unit,
    is_named_series,
    is_pandas,
    unit_of,
)
from gls.inputs.labels import encode

# A column and a predictor made from it are told apart by size if they differ by this factor.
DISTINCT_SIZES = 1000.0


class Definition(NamedTuple):
    """How a variable comes from measured columns. It holds plain values, so can be saved."""

    text: str
    units: dict[str, str]  # Astropy's, of the measured columns that had one
    typical: float | None = None  # the magnitude of the measured column, if there is just one


class ExpressionReader(Reader):
    """A reader that takes text as an expression, unless a column has exactly that name."""

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.expressions: dict[str, Expression] = {}  # by text
        self.measured: dict[str, Column] = {}  # the numeric columns that they read
        self.columns_of: dict[str, list[str]] = {}  # by argument, the columns that it read
        self.texts: list[str | None] = []  # of each variable that `column` has read

    def fetch(self, value: Any, what: str) -> Any:
        """Return the column or the expression that a string gives, or else the value itself."""
        if not isinstance(value, str) or self.data is None:
            return super().fetch(value, what)
        if value.isidentifier() or self._gives(value):
            self.columns_of.setdefault(what, []).append(value)
            return super().fetch(value, what)
        expression = self.expressions[value] = self._parse(value, what)
        self.columns_of.setdefault(what, []).extend(expression.names)
        inputs = {
            name: self._labels(name, what)
            if name in expression.labels
            else self._numbers(name, what)
            for name in expression.names
        }
        self.refuse_mixed_units(value, what)
        values = expression.evaluate(inputs)
        if expression.gives_labels or not np.isnan(values).any():
            return values
        # NaN means missing, and may be dropped. What is undefined, as sqrt(-1) is, must be refused.
        missing = np.zeros(np.shape(values), bool)
        for own in inputs.values():
            missing |= is_absent(own)
        return np.where(np.isnan(values) & ~missing, np.inf, values)

    def column(self, value: Any, default_name: str, what: str) -> Column:
        """Return one variable, and note its text."""
        self.texts.append(str(value) if isinstance(value, str) else None)
        return super().column(value, default_name, what)

    def columns_in(self, text: str | None) -> Sequence[str]:
        """Return the columns behind a text that has been fetched."""
        return () if text is None else getattr(self.expressions.get(text), "names", (text,))

    def define(self, variable: Column, text: str | None) -> Definition | None:
        """Return a variable's definition; None for an array, or a column under its own name."""
        if text is None or text not in self.expressions:
            if text is None or text == variable.name:
                return None
            return Definition(quote(text), {text: variable.unit} if variable.unit else {})
        names = self.expressions[text].names
        columns = [self.measured[name] for name in names if name in self.measured]
        units = {column.name: column.unit for column in columns if column.unit}
        is_simple = len(columns) == len(names) == 1
        return Definition(text, units, _magnitude(columns[0].values) if is_simple else None)

    def refuse_mixed_units(self, text: str, what: str, unit: str | None = None) -> None:
        """Refuse an expression whose columns, or the `unit` expected of it, differ as km and m."""
        columns = [self.measured.get(name) for name in self.expressions[text].names]
        units = {own.unit: own.name for own in columns if own is not None and own.unit}
        for (first, name), (second, _) in combinations((units | {unit: ""}).items(), 2):
            if second and super().fetch(name, what).unit.is_equivalent(second):
                raise InputError(
                    f"{what}: {text!r} mixes the units {first} and {second}. An expression works "
                    f"on the bare numbers, so convert the column {name!r} first."
                )

    def _gives(self, name: str) -> bool:
        """Tell whether `data`, which need not list its columns, has one of that name."""
        if is_pandas(self.data) or isinstance(self.data, Mapping):
            return name in self.data
        if not hasattr(type(self.data), "collect") and column_names(self.data) is not None:
            return self.has(name)
        try:
            return self.data[name] is not None
        except Exception:  # each table library raises its own kind
            return False

    def _parse(self, text: str, what: str) -> Expression:
        try:
            return parse(text, what)
        except InputError as error:  # it may be a column such as "L (W)", misspelt
            names = [name for name in column_names(self.data) or () if isinstance(name, str)]
            odd = [name for name in names if not name.isidentifier()]
            for name in difflib.get_close_matches(text, odd, n=1, cutoff=0.7):
                raise InputError(f"{error} Did you mean the column {name!r}?") from None
            raise

    def _numbers(self, name: str, what: str) -> Floats:
        if name not in self.measured:
            fetched, what = super().fetch(name, what), f"{what} ({name!r})"
            values = as_numbers(fetched, what)
            values = self.vector(values, what) if values.ndim else values
            self.measured[name] = Column(name, values, unit_of(fetched))
        return self.measured[name].values

    def _labels(self, name: str, what: str) -> Any:
        fetched, what = super().fetch(name, what), f"{what} ({name!r})"
        values = label_texts(fetched, what)
        self.check_length(len(values), what)
        return values


def label_texts(column: Any, what: str) -> Any:
    """Return a column of labels as the engine takes it: text, with None where it is missing."""
    if isinstance(column, str):
        return np.array(column, object)
    labels = encode(column, what)
    if not all(isinstance(name, str) for name in labels.names):
        raise InputError(f"{what} is compared with text but holds none; leave out the quotes.")
    return np.array([*labels.names.tolist(), None], object)[labels.codes]


def derive_points(x: Any, names: Sequence[str], definitions: Sequence[Definition | None]) -> Any:
    """Return points by the predictors' names, computing from measured columns those not given.

    A name such as IP in ``{"IP": "abs(IP) / 1e6"}`` may mean either. Its size decides if it can.
    If not, it is the predictor, unless some other predictor is given only by its measured columns.
    Points that are not given by name come back as they are.
    """
    if not any(definitions):
        return x
    x = x.to_dict() if is_named_series(x) else x
    keys = column_names(x) or ()
    if not any(isinstance(key, str) for key in keys):
        return x
    reader, points = Reader(x), {}
    in_measured_terms = any(name not in keys for name in names)
    for name, definition in zip(names, definitions, strict=False):
        columns = parse(definition.text).names if definition else (name,)
        absent = [column for column in columns if column not in keys]
        if absent and name not in keys:
            remedy = f" Give {name!r}, or the columns of {definition.text!r}." if definition else ""
            nearest = unknown_name("x", absent[0], keys)
            raise InputError(f"The points lack a predictor. {nearest}{remedy}")
        if definition is None or absent or (name in keys and name not in columns):
            points[name] = reader.fetch(name, repr(name))
        else:
            points[name] = _derive(name, definition, reader, in_measured_terms)
    return points


def _derive(name: str, definition: Definition, reader: Reader, in_measured_terms: bool) -> Any:
    expression = parse(definition.text)
    inputs = {column: reader.fetch(column, repr(column)) for column in expression.names}
    if expression.root.operation == "name":  # only renamed, so it keeps its unit
        return inputs[expression.root.value]
    for column, given in inputs.items():
        if column in expression.labels:
            inputs[column] = label_texts(given, repr(column))
        else:
            inputs[column] = in_unit(given, definition.units.get(column), repr(column))
    is_derived = _looks_derived(expression, definition.typical, inputs)
    if name in inputs and (not in_measured_terms if is_derived is None else is_derived):
        return inputs[name]
    if is_derived:
        raise InputError(
            f"{expression.names[0]!r} was about {definition.typical:.2g} in the fitted rows, and "
            f"these points seem to give {definition.text!r} in its place. Use the fitted rows' "
            f"units, or give the predictor {name!r}."
        )
    try:
        return expression.evaluate(inputs)
    except ValueError:
        raise InputError(f"The columns of {definition.text!r} have different lengths.") from None


def _looks_derived(
    expression: Expression, typical: float | None, inputs: Mapping[str, Any]
) -> bool | None:
    """Tell whether a column has its predictor's size and not its own; None if they are alike."""
    if typical is None:
        return None
    ((column, values),) = inputs.items()
    derived, given = _magnitude(expression.evaluate({column: typical})), _magnitude(values)
    if not (derived and given) or 1 / DISTINCT_SIZES < derived / typical < DISTINCT_SIZES:
        return None
    return abs(math.log(given / derived)) < abs(math.log(given / typical))


def _magnitude(values: Any) -> float | None:
    """Return the median size of a sample of the values."""
    values = np.reshape(values, -1)
    sizes = np.abs(values[:: len(values) // 32 + 1])
    sizes = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
    return float(sizes[len(sizes) // 2]) if len(sizes) else None
