"""A formula as a graph, in which equal parts are one object and so are computed once."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from gls.expressions.operations import OPERATIONS


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An operation on other nodes, or a leaf: a "number", a "text", a "name" or a "label"."""

    operation: str
    arguments: tuple[Node, ...] = ()
    value: Any = None  # of a leaf: the constant, or the name of the numbers or labels

    @property
    def constant(self) -> float | None:
        """The node's value, if it is a plain number."""
        return self.value if self.operation == "number" else None


_NODES: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def leaf(kind: str, value: float | str) -> Node:
    """Return a constant or a name."""
    return _shared(kind, (), float(value) if kind == "number" else value)


def apply(operation: str, *operands: Node | float) -> Node:
    """Return the node for one of `OPERATIONS`, computing it at once if its operands are numbers."""
    arguments = tuple(own if isinstance(own, Node) else leaf("number", own) for own in operands)
    if all(own.operation == "number" for own in arguments):
        with np.errstate(all="ignore"):
            return leaf("number", OPERATIONS[operation](*(np.float64(a.value) for a in arguments)))
    if operation == "**" and (exponent := arguments[1].constant) in (1, 2):
        return arguments[0] if exponent == 1 else apply("square", arguments[0])
    return _shared(operation, arguments, None)


def _shared(operation: str, arguments: tuple[Node, ...], value: Any) -> Node:
    key = operation, arguments, value
    return _NODES.get(key) or _NODES.setdefault(key, Node(*key))


def in_order(roots: Iterable[Node]) -> list[Node]:
    """Return every node under `roots` once, each after its arguments."""
    done: dict[Node, None] = {}
    pending = list(roots)[::-1]  # not recursion: a derivative is deeper than its formula
    while pending:
        if waiting := [own for own in pending[-1].arguments if own not in done]:
            pending += waiting[::-1]
        else:
            done[pending.pop()] = None
    return list(done)
