"""Whether rows scatter about a law of the user's by an amount, by a fraction or by a factor."""

from typing import NamedTuple

import numpy as np

from gls.arrays import Floats, Indices, reciprocal
from gls.problem.table import Table

CLEAR = 6.0  # in -2 log likelihood: odds of 20 to 1
TAILS = 8.0  # the degrees of freedom of a Student distribution that outliers do not sway
ROUNDS = 8  # of reweighting, which leave the likelihood within about 1 of its best
OWN_ROWS = 8  # groups with fewer rows say little of their own scatter, so share one
MOST_SUBSETS = 8  # of many fits, that vote


class _Rows(NamedTuple):
    """A sample of rows about a rough fit, on the fitted scale."""

    y: Floats
    mean: Floats
    stated: Floats  # the variance that the error bars explain
    design: Floats  # (parameters, rows)
    groups: Indices


@np.errstate(all="ignore")
def choose_scatter(linear: Table, logged: Table | None, has_offsets: bool) -> str:
    """Return "additive", unless "log" or "relative" suits the rows clearly better.

    The tables hold the same rows on the two scales; there is no log of a y that is not positive.
    """
    misfits = np.zeros(3)
    size = max(
        linear.sample_size, logged.sample_size if logged else 0
    )  # so that both have one sample
    linear, logged = _sample(linear, size), logged and _sample(logged, size)
    for k in np.flatnonzero(linear.totals[:, 0]).tolist():
        found = _misfits(_rows(linear, k), logged and _rows(logged, k), has_offsets)
        if np.isfinite(found).any():
            misfits += np.where(np.isnan(found), np.inf, found)
    additive, log, relative = misfits
    if not min(log, relative) + CLEAR < additive:
        return "additive"
    return "relative" if relative + CLEAR < log else "log"


def _sample(table: Table, size: int) -> Table:
    part = table.part(0, min(table.n_problems, MOST_SUBSETS))
    return part._replace(sample_size=size).sample().measured()


def _misfits(plain: _Rows, logs: _Rows | None, has_offsets: bool) -> list[float]:
    """Return the misfits of an additive scatter, of one in the log, and of a relative one."""
    even, in_logs, near = np.ones(len(plain.y)), np.inf, plain
    if logs is not None:
        in_logs, mean = _misfit(logs, even, has_offsets) + 2 * logs.y.sum(), np.exp(logs.mean)
        near = _Rows(plain.y, mean, logs.stated * mean**2, logs.design * mean, plain.groups)
    return [
        _misfit(plain, even, has_offsets),
        in_logs,
        _misfit(near, np.abs(near.mean), has_offsets),
    ]


def _rows(table: Table, k: int) -> _Rows:
    assert table.guesses is not None
    slots, theta, unit = table.slots(k), table.guesses[k], table.scales[k, -1]
    used = slots.weights > 0
    values = table.supplier(k, True, False).values(theta)[:, used]
    from_y = slots.terms[0][2][used] * (values[0] ** 2 if slots.y_error_is_relative else 1)
    groups = table.slot_groups(k)[used]
    groups = np.where(np.bincount(groups)[groups] < OWN_ROWS, 0, groups + 1)
    design = values[2 : 2 + len(theta)][slots.free]
    return _Rows(
        slots.y[used] * unit,
        values[0] * unit,
        (values[1] + from_y) * unit**2,
        design * unit,
        groups,
    )


def _misfit(rows: _Rows, shape: Floats, has_offsets: bool) -> float:
    """Return -2 log likelihood, with a scatter in proportion to `shape` in each group.

    The law is refitted to first order, so that no outlier or other weighting has bent it.
    """
    groups, count = rows.groups, len(rows.y)
    first, design, stated = (
        (rows.y - rows.mean) / shape,
        rows.design / shape,
        rows.stated / shape**2,
    )
    if not np.isfinite(first @ first + design.sum() + stated.sum()) or count <= len(design) + 1:
        return np.nan
    design = design * reciprocal(np.abs(design).max(axis=1, keepdims=True, initial=0))

    def means(values: Floats, weights: Floats) -> Floats:
        sums = np.array([np.bincount(groups, own * weights) for own in values], float)
        return (sums * reciprocal(np.asarray(np.bincount(groups, weights), float)))[:, groups]

    least = np.finfo(float).eps * np.mean((rows.y / shape) ** 2)
    residual, scatter = first, np.full(count, np.median(first**2) + least)
    for _ in range(ROUNDS):
        variance = stated + scatter
        weights = (TAILS + 1) / (TAILS * variance + residual**2)
        both = np.vstack([design, first])
        both -= means(both, weights) * (groups > 0) if has_offsets else 0
        gram = (both * weights) @ both.T
        residual = both[-1] - np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1])[0] @ both[:-1]
        excess = weights * variance * residual**2 - stated
        scatter = np.maximum(means(excess[None], variance**-2.0)[0], least)
    variance = stated + scatter
    tails = (TAILS + 1) * np.log1p(residual**2 / (TAILS * variance))
    return float(np.sum(tails + np.log(variance * shape**2)))
