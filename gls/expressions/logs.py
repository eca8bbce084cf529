"""Powers of positive variables as exponentials of their logs, which are computed only once."""

from collections.abc import Iterable

from gls.expressions.derivatives import ZERO, plus, times
from gls.expressions.graph import Node, apply, in_order, leaf


def through_logs(root: Node, positive: Iterable[str], log_of_root: bool) -> Node:
    """Return a quicker form of a formula, or of its log, given the names that are positive."""
    one = leaf("number", 1)
    # Each node is a factor of either sign, times the exponential of the second entry.
    parts = {leaf("name", name): (one, apply("log", leaf("name", name))) for name in positive}
    values: dict[Node, Node] = {}
    for node in in_order([root]):
        arguments = [values[own] for own in node.arguments]
        values[node] = apply(node.operation, *arguments) if arguments else node
        if (node.constant or 0) > 0:
            parts[node] = one, apply("log", node)
        match node.operation, [parts[own] for own in node.arguments]:
            case "*", [(a, log_a), (b, log_b)]:
                parts[node] = times(a, b), plus(log_a, log_b)
            case "/", [(a, log_a), (b, log_b)]:
                parts[node] = a if b is one else apply("/", a, b), plus(log_a, times(-1, log_b))
            case "**", [(factor, log), _] if factor is one:
                parts[node] = one, times(arguments[1], log)
                if arguments[1].constant is None:
                    values[node] = apply("exp", parts[node][1])
            case "exp", _:
                parts[node] = one, arguments[0]
        parts.setdefault(node, (values[node], ZERO))
    factor, log = parts[root]
    return plus(apply("log", factor), log) if log_of_root else values[root]
