"""Exact derivatives, as further nodes of a formula's graph."""

import math
from collections.abc import Callable
from functools import reduce

from gls.expressions.graph import Node, apply, in_order, leaf

ZERO, ONE = leaf("number", 0), leaf("number", 1)


def derivative(root: Node, name: str) -> Node:
    """Return the derivative with respect to a name. Apply it again for a second derivative.

    Steps, such as comparisons and `floor`, have none. At a kink it is that of the branch taken.
    """
    return sensitivity(root, name)[0]


def sensitivity(root: Node, name: str, per_log: bool = False) -> tuple[Node, Node]:
    """Return the derivatives of f and of ``log |f|``, with respect to x or to ``log |x|``.

    Products and powers are differentiated in logs, so the exponent of x in a power law comes out
    as a plain number.
    """
    change: dict[Node, Node] = {}
    relative: dict[Node, Node] = {}
    for node in in_order([root]):
        changes = [change[own] for own in node.arguments]
        if node.operation == "name" and node.value == name:
            change[node], relative[node] = (node, ONE) if per_log else (ONE, _over(ONE, node))
        elif all(own.constant == 0 for own in changes):
            change[node] = relative[node] = ZERO
        else:
            relatives = [relative[own] for own in node.arguments]
            change[node] = _change(node, changes, relatives)
            relative[node] = _relative_change(node, changes, relatives) or _over(change[node], node)
    return change[root], relative[root]


def _change(f: Node, changes: list[Node], relatives: list[Node]) -> Node:
    """Return the change in f, given the plain and the relative changes in its arguments."""
    match f.operation, f.arguments:
        case "where", (condition, _, _):  # a product with 0 would keep the other branch's NaN
            return _choose(condition, changes[1], changes[2])
        case "min" | "max", (a, b):
            return _choose(apply("<=" if f.operation == "min" else ">=", a, b), *changes)
        case "log" | "log10" | "log2", _:
            return times(_PER_NATURAL_LOG[f.operation], relatives[0])
        case "/", (_, b):
            return _over(_minus(changes[0], times(f, changes[1])), b)
        case operation, arguments if operation in _PARTIALS:
            product = _steep_times if operation in _STEEP_AT_ZERO else times
            return reduce(
                plus, map(product, _PARTIALS[operation](f, *arguments), changes, strict=True)
            )
    return ZERO


def _relative_change(f: Node, changes: list[Node], relatives: list[Node]) -> Node | None:
    """Return the change in ``log |f|``, where it is simpler than the change in f over f."""
    match f.operation, f.arguments:
        case "*", _:
            return plus(*relatives)
        case "/", _:
            return _minus(*relatives)
        case "**", (a, b):
            return plus(times(b, relatives[0]), times(_log_of_base(a), changes[1]))
        case "abs" | "negative" | "sqrt" | "square", _:
            return times({"sqrt": 0.5, "square": 2}.get(f.operation, 1), relatives[0])
        case "exp", _:
            return changes[0]
        case "+" | "-" | "hypot" | "min" | "max" | "where", _ if relatives[-1] is relatives[-2]:
            return relatives[-1]
    return None


_STEEP_AT_ZERO = ("**", "lowered_power", "sqrt", "steep_times")
_PER_NATURAL_LOG = {"log": 1, "log10": 1 / math.log(10), "log2": 1 / math.log(2)}

# The derivative of f in each of its arguments.
_PARTIALS: dict[str, Callable[..., list[Node | float]]] = {
    "+": lambda f, a, b: [1, 1],
    "-": lambda f, a, b: [1, -1],
    "*": lambda f, a, b: [b, a],
    "steep_times": lambda f, a, b: [b, a],
    "%": lambda f, a, b: [1, times(-1, apply("//", a, b))],
    "**": lambda f, a, b: _power_partials(f, a, b),
    "lowered_power": lambda f, _, a, b: [0, *_power_partials(f, a, _minus(b, ONE))],
    "negative": lambda f, a: [-1],
    "square": lambda f, a: [times(2, a)],
    "abs": lambda f, a: [apply("copysign", 1, a)],
    "sqrt": lambda f, a: [apply("/", 0.5, f)],
    "exp": lambda f, a: [f],
    "expm1": lambda f, a: [apply("exp", a)],
    "log1p": lambda f, a: [_over(ONE, plus(ONE, a))],
    "hypot": lambda f, a, b: [_over(a, f), _over(b, f)],
    "sin": lambda f, a: [apply("cos", a)],
    "cos": lambda f, a: [times(-1, apply("sin", a))],
    "tan": lambda f, a: [plus(ONE, _square(f))],
    "arcsin": lambda f, a: [_over(ONE, apply("cos", f))],
    "arccos": lambda f, a: [apply("/", -1, apply("sin", f))],
    "arctan": lambda f, a: [_over(ONE, plus(ONE, _square(a)))],
    "arctan2": lambda f, a, b: [
        _over(own, plus(_square(a), _square(b))) for own in (b, times(-1, a))
    ],
    "sinh": lambda f, a: [apply("cosh", a)],
    "cosh": lambda f, a: [apply("sinh", a)],
    "tanh": lambda f, a: [_minus(ONE, _square(f))],
    "arcsinh": lambda f, a: [_over(ONE, apply("cosh", f))],
}


def _power_partials(f: Node, base: Node, exponent: Node) -> list[Node | float]:
    lowered = ONE if exponent.constant == 1 else apply("lowered_power", f, base, exponent)
    return [times(exponent, lowered), times(f, _log_of_base(base))]


def _log_of_base(base: Node) -> Node:
    """Return the log, but 0 at 0: there ``base**b * log(base)`` tends to 0, as for a zero dose."""
    return apply("log", plus(base, apply("not", base)))


# Arithmetic that drops the zeros and ones of which derivatives are full.


def plus(a: Node, b: Node) -> Node:
    """Return a + b."""
    if b.operation == "negative":
        return _minus(a, b.arguments[0])
    return b if a.constant == 0 else a if b.constant == 0 else apply("+", a, b)


def _minus(a: Node, b: Node) -> Node:
    return a if b.constant == 0 else times(-1, b) if a.constant == 0 else apply("-", a, b)


def times(factor: Node | float, b: Node) -> Node:
    """Return factor * b."""
    a = factor if isinstance(factor, Node) else leaf("number", factor)
    for first, second in (a, b), (b, a):
        if first.constant == 0:
            return ZERO
        if first.constant == 1:
            return second
        if first.constant == -1:
            is_negated = second.operation == "negative"
            return second.arguments[0] if is_negated else apply("negative", second)
    return apply("*", a, b)


def _steep_times(slope: Node | float, change: Node) -> Node:
    product = times(slope, change)
    varies = isinstance(slope, Node) and slope.constant is None and change.constant is None
    return apply("steep_times", slope, change) if varies else product


def _over(a: Node, b: Node) -> Node:
    return ZERO if a.constant == 0 else apply("/", a, b)


def _square(a: Node) -> Node:
    return apply("square", a)


def _choose(condition: Node, a: Node, b: Node) -> Node:
    return a if a is b else apply("where", condition, a, b)
