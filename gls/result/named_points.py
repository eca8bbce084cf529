"""Points that have names, such as ``{"ITER": {"IP": 15, ...}, "SPARC": {...}}``."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, cast

from gls.exceptions import InputError


def are_named(x: Any) -> bool:
    """Tell whether x maps names to points, rather than predictors to values."""
    return (
        isinstance(x, Mapping)
        and len(x) > 0
        and all(isinstance(point, Mapping) for point in x.values())
    )


def each_named(function: Callable[[Any], Any], points: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return a function of each point, by name; an error says which point it is about."""
    found = {}
    for name, point in points.items():
        try:
            found[name] = function(point)
        except InputError as error:
            raise InputError(f"At {name}: {error}") from None
    return found


def takes_named_points[Method: Callable[..., Any]](method: Method) -> Method:
    """Let a result's method of some points take named ones, and then answer with a dict."""

    @functools.wraps(method)
    def answer(self: Any, x: Any, *arguments: Any, **options: Any) -> Any:
        def at(point: Any) -> Any:
            return method(self, point, *arguments, **options)

        return each_named(at, x) if are_named(x) else at(x)

    return cast(Method, answer)
