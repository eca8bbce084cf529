"""Columns of labels as predictors: each level after the first is a column of 0 and 1."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.exceptions import InputError, unknown_name
from gls.inputs.columns import name_rows
from gls.inputs.derived import Definition
from gls.inputs.labels import Labels, encode


class Category(NamedTuple):
    """A column of labels. The law is that of its first level, and the others depart from it."""

    name: str
    levels: tuple[str, ...]
    definition: Definition | None = None

    @classmethod
    def of(cls, name: str, labels: Labels, definition: Definition | None) -> Category:
        """Return the category that has these labels."""
        return cls(name, tuple(map(_text, labels.names.tolist())), definition)

    @property
    def columns(self) -> list[str]:
        """The name of the column, and of the parameter, of each level after the first."""
        return [f"{self.name}[{level}]" for level in self.levels[1:]]

    def indicate(self, given: Any) -> dict[str, Floats]:
        """Return the columns at one label or at several."""
        is_one = isinstance(given, str) or not np.ndim(given)
        labels = encode(np.reshape(given, 1) if is_one else given, repr(self.name))
        if not labels.complete:
            gaps = name_rows(np.flatnonzero(labels.codes < 0))
            raise InputError(f"{self.name!r} is missing in {gaps}; give each point its level.")
        texts = list(map(_text, labels.names.tolist()))
        for text in texts:
            if text not in self.levels:
                raise unknown_name(f"The levels of {self.name!r}", text, self.levels)
        codes = np.array([self.levels.index(text) for text in texts], np.intp)[labels.codes]
        return dict(zip(self.columns, indicators(codes[0] if is_one else codes, self), strict=True))


def indicators(codes: Any, category: Category) -> Sequence[Floats]:
    """Return 1 where the code is that of the level, for each level after the first."""
    return [np.equal(codes, k).astype(float) for k in range(1, len(category.levels))]


def _text(label: Any) -> str:
    """Return a label as it is shown and matched: 1, 1.0, "1" and True are one level."""
    is_whole = isinstance(label, bool) or (isinstance(label, float) and label.is_integer())
    return str(int(label) if is_whole else label)
