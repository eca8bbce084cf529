"""Whether a function's value for a row is that row's own, and how to call it so that it is."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gls.arrays import Floats, Mask
from gls.exceptions import InputError
from gls.models.function import Function

# Relatively, how far other rows may move a value: by the order of operations, and by a solver's
# choice of steps.
BY_ROUNDING, BY_SOLVER = 1e-9, 1e-5
NEAR_ZERO = 1e-3  # of the largest value: smaller ones are compared with this


def suited(
    function: Function, x: Floats, values: Floats, name_rows: Callable[[Mask], str]
) -> Function:
    """Return the function, called so that any rows may be asked for in any order; or refuse it.

    A solver of differential equations needs its times in order, and may start at the first.
    """
    ways = [(function, BY_ROUNDING)]
    if len(x) == 1:
        in_order = replace(function, in_order=True)
        ways += [(in_order, BY_SOLVER), (replace(in_order, origin=float(x.min())), BY_SOLVER)]
    else:
        ways += [(function, BY_SOLVER)]
    try:
        mean = function(x, values)
    except InputError as error:
        try:
            mean = ways[1][0](x, values)
        except InputError:
            raise error from error.__cause__
    if not np.isfinite(mean).all():
        raise InputError(
            f"The model function {function.name} returned NaN or infinity in "
            f"{name_rows(~np.isfinite(mean))} at {function.describe(values)}. "
            "Check its domain, or give start= values where it is finite."
        )
    # Half of the rows, out of order and with one repeated, as samples and padding have them.
    upper = np.flatnonzero(x[0] >= np.median(x[0, :: 1 + x.shape[1] // 100]))
    some = np.concatenate([upper[1::2], upper[::2][::-1], upper[:1]])
    for way, tolerance in ways:
        with suppress(InputError):
            floor = NEAR_ZERO * tolerance * np.abs(mean).max()
            if np.allclose(way(x.take(some, 1), values), mean[some], tolerance, floor):
                return way
    raise InputError(
        f"The model function {function.name} gives a row a value that depends on the other "
        "rows, as x.mean() would. Compute such constants outside the function."
    )
