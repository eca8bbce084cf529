"""--where: a test in the expression language, or the shorthand COLUMN=A,B or COLUMN=LOW:HIGH."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Mask
from gls.cli import spelling
from gls.exceptions import InputError, unknown_name
from gls.expressions import parse, quote
from gls.inputs.derived import ExpressionReader
from gls.inputs.labels import encode
from gls.tables.read import TableFile

_OF_A_COLUMN = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>)\s*(\S.*?)\s*")
_QUOTED = re.compile(r"""`[^`]*`|"([^"]*)"|'([^']*)'""")


class Condition(NamedTuple):
    """A test; or with `values`, a column that must hold one of them."""

    text: str
    values: str | None = None
    negated: bool = False  # then a row with a missing value meets it

    def holds(self, columns: dict[str, NDArray[Any]], needed: Mask) -> Mask:
        """Tell which rows meet it. It must be defined in those that are `needed`."""
        if self.values is None:
            return self._is_true(columns, needed) != self.negated
        column = columns[self.text]
        if column.dtype != object:
            numbers = [spelling.number(own, "--where") for own in self.values.split(",")]
            return np.isin(column, numbers) != self.negated
        codes, labels, _ = encode(column, self.text)
        return np.isin(codes, self._positions(self.values, labels.tolist())) != self.negated

    def _is_true(self, columns: dict[str, NDArray[Any]], needed: Mask) -> Mask:
        truth = np.asarray(ExpressionReader(columns).fetch(self.text, "--where"))
        if truth.dtype == object or not np.isin(truth[np.isfinite(truth)], (0, 1)).all():
            raise _no_test(self.text)
        if (undefined := np.isinf(truth) & needed).any():
            raise InputError(
                f"--where {self.text!r} is undefined in row {undefined.argmax() + 1}, as "
                "log(0) is. Leave such rows out by an earlier condition, or write it another way."
            )
        tested = [columns[name] for name in parse(self.text).labels]
        known = {label for column in tested for label in column.tolist()} - {None}
        for label in {first or second for first, second in _QUOTED.findall(self.text)} - {""}:
            if label not in known and "where" not in self.text:  # most likely misspelt
                raise unknown_name(f"--where {self.text!r}", label, sorted(known))
        return np.broadcast_to(truth == 1, needed.shape)

    def _positions(self, values: str, labels: list[str]) -> list[int]:
        """Find the values among the labels. One that is absent is most likely misspelt."""
        listed = [values] if values in labels else values.split(",")
        wanted, keys = {_key(value): value for value in listed}, list(map(_key, labels))
        for key in wanted.keys() - keys:
            if not self.negated or isinstance(key, str):
                raise unknown_name(f"--where {self.text}", wanted[key].strip(), labels)
        return [k for k, key in enumerate(keys) if key in wanted]


def read_condition(text: str, table: TableFile) -> Condition:
    """Return what one --where says."""
    if not (match := _OF_A_COLUMN.fullmatch(text)):
        if text.strip().isidentifier() or table.has(text):
            raise _no_test(text)
        return Condition(text)
    column, relation, value = match.groups()
    is_column = table.has(column) or column.isidentifier()
    subject, negated = quote(column) if is_column else f"({column})", relation == "!="
    if relation in ("=", "==", "!=") and spelling.is_range(value):
        low, high = np.nan_to_num(spelling.value_range(value, "--where")).tolist()
        return Condition(f"{low!r} <= {subject} <= {high!r}", None, negated)
    if not is_column:
        return Condition(text)
    if relation == "=" or (relation in ("==", "!=") and _lists_values(value, column, table)):
        return Condition(column, value, negated)
    return Condition(f"{subject} {relation} {value}")


def _lists_values(text: str, column: str, table: TableFile) -> bool:
    """Tell whether what follows == or != is values, as in TOK!=SIM-A, and not more of a test."""
    if all(map(spelling.is_number, text.split(","))):
        return True
    try:
        names = parse(f"{quote(column)} == {text}").names
    except InputError:
        return not re.search(r"""['"=<>]""", text)
    if not all(map(table.has, names)):
        return not re.search(r"""['"=<>]""", text)
    return table.has(text) and text in table.read([], [column])[column].tolist()


def _no_test(text: str) -> InputError:
    return InputError(
        f"--where: {text!r} is not a condition such as TOK=JET,AUG or IP=1:3 or 'IP>1'. "
        "Quote one that holds < or >, or the shell takes it for a redirection."
    )


def _key(label: str) -> float | str:
    """Return what a label is compared by: 1 equals 1.0, but 007 is a name."""
    label, pointed = label.strip(), label.replace(",", ".")
    is_name = re.match(r"0\d|\d{16}", label) or not spelling.is_number(pointed)
    return label if is_name else float(pointed)
