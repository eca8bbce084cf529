"""An attribute that is computed on first use."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """Like ``functools.cached_property``, without its lock.

    On Python 3.11 that lock is shared by all instances, and a child forked while another thread
    holds it waits for ever. Here two threads may both compute the value; both get the first.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...

    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Value: ...

    def __get__(self, instance: object, owner: type | None = None) -> Self | Value:
        if instance is None:
            return self
        # The instance's dictionary hides this descriptor from now on, and is never frozen.
        return vars(instance).setdefault(self._name, self._compute(instance))
