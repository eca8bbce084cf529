"""The points at which a fitted law is evaluated."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.exceptions import InputError, unknown_name
from gls.inputs.categories import Category
from gls.inputs.columns import (
    Reader,
    as_numbers,
    column_names,
    in_unit,
    is_named_series,
    is_pandas,
    look_up,
    name_rows,
    predictor_name,
    split_last_axis,
)
from gls.inputs.dataset import FINITE, POSITIVE, all_within
from gls.inputs.derived import Definition, derive_points
from gls.threads import Threads


def by_predictor(
    x: Any,
    numeric: Sequence[str],
    definitions: Sequence[Definition | None],
    categories: Sequence[Category],
) -> Any:
    """Return points by the predictors' names, from measured columns and categories' labels."""
    if not categories:
        return derive_points(x, numeric, definitions)
    x = x.to_dict() if is_named_series(x) else x
    if (keys := column_names(x)) is None:
        wanted = ", ".join([*numeric, *(own.name for own in categories)])
        raise InputError(f"The law has categories, so give the points by name: {wanted}.")
    # Given as columns of 0 and 1, as `Fit.measurements` has them, or by their labels.
    given = [own for own in categories if all(name in keys for name in own.columns)]
    labelled = [own for own in categories if own not in given]
    names = [*numeric, *(own.name for own in labelled)]
    known = [*definitions[: len(numeric)], *(own.definition for own in labelled)]
    for own in labelled:
        if own.name not in keys and own.definition is None:
            raise InputError(f"The points lack {own.name!r}: give one of {', '.join(own.levels)}.")
    derived, reader = derive_points(x, names, known), Reader(x)
    points = {name: look_up(derived, name, "x") for name in names}
    points |= {name: reader.fetch(name, name) for own in given for name in own.columns}
    for own in labelled:
        points |= own.indicate(points.pop(own.name))
    return points


def read_points(
    x: Any,
    names: Sequence[str],
    units: Sequence[str | None],
    n_positive: int,
    workers: int | None = 1,
) -> tuple[Floats, tuple[int, ...]]:
    """Return the points as (predictors, points), and the shape that results should take.

    The first `n_positive` predictors must be positive.
    """
    if _is_row_of_frame(x, names):
        x = x.to_dict()
    points, shape = _gather(x, names, units)
    floors = [POSITIVE] * n_positive + [FINITE] * (len(names) - n_positive)
    with Threads(workers) as threads:
        valid = not points.size or all_within(list(points), floors, threads)
    if not valid:
        bad = ~np.isfinite(points) | (points < np.array(floors)[:, None])
        j = int(bad.any(axis=1).argmax())
        need = "finite numbers"
        if j < n_positive:
            need = "positive, finite numbers, as the law is a power law"
        raise InputError(f"{names[j]!r} must hold {need}; see {name_rows(np.flatnonzero(bad[j]))}.")
    return points, shape


def _is_row_of_frame(x: Any, names: Sequence[str]) -> bool:
    if is_named_series(x):
        return len(names) > 1 or names[0] in x.index
    is_row = is_pandas(x) and x.shape == (len(names),) and len(names) > 1
    return is_row and {predictor_name(key, j) for j, key in enumerate(x.index)} == set(names)


def _gather(
    x: Any, names: Sequence[str], units: Sequence[str | None]
) -> tuple[Floats, tuple[int, ...]]:
    if type(x) is np.ndarray and x.ndim == 2 and x.shape[1] == len(names):
        return as_numbers(x, "x").T, x.shape[:1]  # no copy
    keys = {predictor_name(key, j): key for j, key in enumerate(column_names(x) or ())}
    # Numbered columns that name no predictor, as in DataFrame(array), go by position.
    if any(isinstance(key, str) or name in names for name, key in keys.items()):
        for name in names:
            if name not in keys:
                raise InputError(f"The points lack a predictor. {unknown_name('x', name, keys)}")
        reader = Reader(None)
        columns = [
            in_unit(reader.aligned(look_up(x, keys[name], "x"), repr(name)), unit, repr(name))
            for name, unit in zip(names, units, strict=False)
        ]
    else:
        columns = _split_array(x, names, units)
    try:
        columns = list(np.broadcast_arrays(*columns))
    except ValueError:
        sizes = ", ".join(f"{name} {c.shape}" for name, c in zip(names, columns, strict=True))
        raise InputError(f"The predictors have different lengths: {sizes}.") from None
    return np.array(columns).reshape(len(names), -1), columns[0].shape


def _split_array(x: Any, names: Sequence[str], units: Sequence[str | None]) -> list[Floats]:
    m = len(names)
    if m == 1:
        values = in_unit(x, units[0], "x")
        return [values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values]
    array = as_numbers(x, "x")
    if array.ndim == 0 or array.shape[-1] != m:
        raise InputError(
            f"x has shape {array.shape}, but the law has {m} predictors ({', '.join(names)}). "
            f"Give a dict by name, or an array of shape (points, {m})."
        )
    return [
        in_unit(own, units[j], repr(names[j])) for j, own in enumerate(split_last_axis(x, array))
    ]
