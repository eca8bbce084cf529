"""Errors on measured columns, carried to first order into the variables made from them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.expressions import Node, Program, sensitivity
from gls.inputs.columns import Column
from gls.inputs.correlations import Correlation
from gls.inputs.error_bars import ErrorBar
from gls.inputs.labels import Labels

# Correlations between measured columns, by pair of names in both orders.
Pairs = Mapping[tuple[str, str], Floats]


class Slopes(NamedTuple):
    """How a variable, or its log if `relative`, answers to the error of each of its columns."""

    columns: tuple[str, ...]
    program: Program
    constants: list[Floats] | None  # the slopes, if they are the same for all rows
    relative: bool


def propagate(
    variables: Sequence[Column],
    formulas: Sequence[Node],
    inputs: Mapping[str, Any],
    bars: Mapping[str, ErrorBar],
    correlations: Mapping[tuple[str, str], Floats],
    groups: Labels | None,
    positive: bool,
) -> tuple[list[ErrorBar | None], list[Correlation]]:
    """Return the variables' error bars, and the correlations of their errors.

    What is the same in every row, or throughout each group, comes back in that compact form.
    `positive` says that every variable is.
    """
    pairs = {}
    for (first, second), values in correlations.items():
        # A relative error moves the log of a magnitude, which falls as a negative value rises.
        signs = [_sign(inputs[name]) for name in (first, second) if bars[name].relative]
        pairs[first, second] = pairs[second, first] = reduce(np.multiply, signs, values)
    kinds = tuple((name, bar.relative) for name, bar in bars.items())
    with np.errstate(all="ignore"):
        spreads = [_Spread(_slopes(own, kinds), inputs, bars, pairs, groups) for own in formulas]
        found = []
        for j, k in combinations(range(len(spreads)), 2):
            if links := _links(spreads[j].columns, spreads[k].columns, pairs):
                values = _total(
                    _times(_times(spreads[j].share(first), spreads[k].share(second)), correlation)
                    for first, second, correlation in links
                )
                for own in (j, k):
                    if spreads[own].relative and not positive:
                        values = _times(_sign(variables[own].values), values)
                if (values := np.asarray(values)).any():
                    found.append(Correlation(j, k, np.asarray(values.clip(-1, 1))))
    return [spread.bar for spread in spreads], found


@lru_cache(maxsize=1024)
def _slopes(formula: Node, kinds: tuple[tuple[str, bool], ...]) -> Slopes:
    """Return a formula's slopes, given whether each column's error is relative."""
    own = Program([formula]).names
    both = {name: sensitivity(formula, name, per_log) for name, per_log in kinds if name in own}
    both = {name: pair for name, pair in both.items() if pair[0].constant != 0}
    relative = all(of_log.constant is not None for _, of_log in both.values())
    program = Program(pair[relative] for pair in both.values())
    return Slopes(tuple(both), program, None if program.names else program({}), relative)


class _Spread:
    """One variable's error bar, and the part that each measured column has in it."""

    def __init__(
        self,
        slopes: Slopes,
        inputs: Mapping[str, Any],
        bars: Mapping[str, ErrorBar],
        pairs: Pairs,
        groups: Labels | None,
    ) -> None:
        self.columns, self.relative = slopes.columns, slopes.relative
        self.bar: ErrorBar | None = None
        if not self.columns:
            return
        own = [bars[name] for name in self.columns]
        self._slopes = slopes.constants or slopes.program(inputs)
        links = [pairs[pair] for pair in combinations(self.columns, 2) if pair in pairs]
        by_row = any(bar.by_row for bar in own) or any(v.ndim for v in self._slopes + links)
        by_group = not by_row and any(bar.by_group for bar in own)
        self._codes = groups.codes if groups is not None and by_group else None
        self._parts = {
            name: _times(slope, bar.for_rows(0, groups) if by_row and bar.by_group else bar.values)
            for name, slope, bar in zip(self.columns, self._slopes, own, strict=True)
        }
        if len(own) == 1:
            part = self._parts[self.columns[0]]
            values = part if self._slopes[0].ndim == 0 < self._slopes[0] else np.abs(part)
        else:
            variance = _total(
                _times(self._parts[first] * self._parts[second], correlation)
                for first, second, correlation in _links(self.columns, self.columns, pairs)
            )
            values = np.sqrt(np.maximum(variance, 0) if links else variance)
        in_dex = self.relative and any(bar.in_dex for bar in own)
        self.bar = ErrorBar(np.asarray(values), self.relative, by_group, in_dex)

    def share(self, column: str) -> Any:
        """Return a column's signed part of the standard deviation, as a fraction of it."""
        assert self.bar is not None
        if len(self.columns) == 1:
            return _sign(self._slopes[0])
        deviation = self.bar.values
        share = self._parts[column] / (
            deviation if deviation.all() else deviation + (deviation == 0)
        )
        return share if self._codes is None else share[self._codes]


def _links(firsts: Sequence[str], seconds: Sequence[str], pairs: Pairs) -> list[tuple[Any, ...]]:
    """Return the pairs of columns whose errors go together, each with its correlation."""
    return [
        (first, second, pairs.get((first, second), 1.0))
        for first, second in product(firsts, seconds)
        if first == second or (first, second) in pairs
    ]


def _total(terms: Iterable[Any]) -> Any:
    return reduce(np.add, terms)


def _times(a: Any, b: Any) -> Any:
    """Return a product, with no pass over the rows for a factor of 1."""
    return b if _is_one(a) else a if _is_one(b) else a * b


def _is_one(factor: Any) -> bool:
    return not getattr(factor, "ndim", 0) and float(factor) == 1


def _sign(values: Any) -> Any:
    """Return 1 or -1: one number if it serves for all rows."""
    if not values.ndim:
        return math.copysign(1.0, values)
    negatives = np.count_nonzero(values < 0)
    return 1.0 if not negatives else -1.0 if negatives == len(values) else np.copysign(1.0, values)
