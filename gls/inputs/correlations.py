"""Correlations between the errors of two variables."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats, Mask
from gls.exceptions import InputError, unknown_name
from gls.inputs.columns import Reader, as_numbers
from gls.inputs.error_bars import ErrorBar


class Correlation(NamedTuple):
    """Two variables by position, predictors first and y last, and one value or one for each row."""

    first: int
    second: int
    values: Floats


def read_correlations(
    corr: Any,
    names: list[str],
    errors: list[ErrorBar | None],
    reader: Reader,
    measured: bool = False,
) -> list[Correlation]:
    """Return the correlations that `corr` gives: of the variables, or of `measured` columns."""
    if corr is None:
        return []
    if not isinstance(corr, Mapping):
        raise InputError(f"corr is a dict by pair, such as {{{(names[0], names[-1])!r}: -0.7}}.")
    aliases = {"y": len(names) - 1} | ({"x": 0} if len(names) == 2 else {})
    positions = ({} if measured else aliases) | {name: j for j, name in enumerate(names)}
    found: dict[tuple[int, int], Correlation] = {}
    for pair, value in corr.items():
        what = f"corr[{pair!r}]"
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise InputError(f"{what}: each key is a pair of variable names.")
        for name in pair:
            if name not in positions:
                raise unknown_name("corr, by measured column" if measured else "corr", name, names)
            if names.count(name) > 1:
                raise InputError(f"{what}: {name!r} names both y and a predictor; rename one.")
            if errors[positions[name]] is None:
                raise InputError(f"{what}: {name!r} has no error bar to correlate; give it one.")
        first, second = sorted(positions[name] for name in pair)
        if first == second or (first, second) in found:
            raise InputError(f"{what}: name each pair of two different variables once.")
        values = as_numbers(reader.fetch(value, what), what)
        if values.ndim:
            values = reader.vector(values, what)
        elif np.isnan(values):
            raise InputError(f"{what} is NaN; a correlation lies between -1 and 1.")
        found[first, second] = Correlation(first, second, values)
    return list(found.values())


def refuse_impossible(
    correlations: list[Correlation], names: list[str], name_rows: Callable[[Mask], str]
) -> None:
    """Refuse correlations that no errors can have, alone or together."""
    for first, second, values in correlations:
        if (outside := np.abs(values) > 1).any():
            where = f"in {name_rows(outside)}" if values.ndim else f"({values})"
            raise InputError(
                f"corr[{names[first], names[second]}] lies outside -1 to 1 {where}; give a "
                "correlation, not a covariance."
            )
    involved = sorted({j for c in correlations for j in (c.first, c.second)})
    if len(involved) == 2 * len(correlations):  # separate pairs cannot contradict each other
        return
    n, size = max(c.values.size for c in correlations), len(involved)
    step, impossible = max(1, (1 << 20) // size**2), np.zeros(n, bool)
    for start in range(0, n, step):
        part = slice(start, start + step)
        matrices = np.tile(np.eye(size), (min(step, n - start), 1, 1))
        for first, second, values in correlations:
            own = values[part] if values.ndim else values
            matrices[:, involved.index(second), involved.index(first)] = own
        impossible[part] = np.linalg.eigvalsh(matrices)[:, 0] < -1e-10
    if impossible.any():
        where = f" in {name_rows(impossible)}" if n > 1 else ""
        raise InputError(
            f"corr is impossible{where}: the correlations among "
            f"{', '.join(names[j] for j in involved)} contradict each other (their matrix is "
            "not positive semi-definite). Pairs left out count as 0."
        )
