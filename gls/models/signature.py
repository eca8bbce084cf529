"""Which arguments of a user's function are parameters, and whether it can read anything else."""

import functools
import inspect
import numbers
from collections.abc import Callable, Sequence
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from gls.exceptions import InputError
from gls.inputs.dataset import MAX_PREDICTORS


class Argument(NamedTuple):
    """A parameter of the function."""

    name: str
    default: Any  # a number, or None
    position: int | None  # after x; None if it is passed by keyword


def name_of(call: Callable[..., Any]) -> str:
    """Return a function's name, for messages."""
    inner = call.func if isinstance(call, functools.partial) else call
    return getattr(inner, "__name__", type(inner).__name__)


def read_arguments(call: Callable[..., Any], named: Sequence[str]) -> list[Argument]:
    """Return the arguments after x that have no default or a number; ``*args`` become `named`.

    What a `functools.partial` has set stays so. Other defaults, such as text or flags, are options.
    """
    held = call.keywords if isinstance(call, functools.partial) else {}
    try:
        inner = call.pyfunc if isinstance(call, np.vectorize) else call
        _, *listed = inspect.signature(inner).parameters.values()
    except TypeError, ValueError:
        listed = []
    found: list[Argument] = []
    for k, own in enumerate(listed):
        is_number = isinstance(own.default, numbers.Real) and not isinstance(own.default, bool)
        if own.kind == own.VAR_POSITIONAL:
            rest = [name for name in named if name not in {other.name for other in listed}]
            if not rest:
                found = []
                break
            found += [Argument(name, None, k + j) for j, name in enumerate(rest)]
        elif own.kind == own.VAR_KEYWORD or own.name in held:
            continue
        elif is_number or own.default is own.empty:
            position = None if own.kind == own.KEYWORD_ONLY else k
            found.append(Argument(own.name, own.default if is_number else None, position))
    if not 0 < len(found) <= MAX_PREDICTORS:
        raise InputError(
            f"The model function {name_of(call)} must name each of its 1 to {MAX_PREDICTORS} "
            "parameters after x, as in f(x, a, b). For f(x, *args), name them in order in start=."
        )
    return found


def reads_only_its_arguments(call: Callable[..., Any]) -> bool:
    """Tell whether a function surely gives the same values for ever: it names no variable."""
    if not isinstance(call, FunctionType) or call.__closure__:
        return False
    defaults = [*(call.__defaults__ or ()), *(call.__kwdefaults__ or {}).values()]
    outer = [call.__globals__[name] for name in _names(call.__code__) if name in call.__globals__]
    return all(isinstance(own, numbers.Number | str | None) for own in defaults) and all(
        isinstance(own, np.ufunc | BuiltinFunctionType)
        or (isinstance(own, ModuleType) and own.__name__.split(".")[0] in _LIBRARIES)
        for own in outer
    )


_LIBRARIES = ("math", "numpy", "scipy")


def _names(code: CodeType) -> set[str]:
    inner = (_names(own) for own in code.co_consts if isinstance(own, CodeType))
    return set(code.co_names).union(*inner)
