"""method="gls-robust": the root of its equations, reached by plain iteration from one start.

In reading order: `weights`, `data`, `rows`, `scatter`, `solution`, `one_law`, `reliability`,
`group_effects` and `group_errors`; then `limits` and `limit_errors`. The symbols are those of
docs/method.md. There is no search here: no other starts, no test of remote rows or of ties, and no
rival.
"""

from typing import Any

from gls.reference.robust import group_effects, group_errors, one_law
from gls.reference.robust.data import read_data
from gls.reference.robust.solution import Result

__all__ = ["Result", "fit"]


def fit(x: Any, y: Any, **options: Any) -> Result:
    """Return the solution that `start` leads to, or else least squares.

    It takes the arguments of `gls.fit`, except written laws. A `start` names every parameter.
    A function needs one, and its `scale` is "linear" unless given.
    """
    data = read_data(x, y, **options)
    if data.effects == "none":
        return one_law.conclude(data, one_law.solve(data))
    return group_errors.conclude(data, group_effects.solve(data))
