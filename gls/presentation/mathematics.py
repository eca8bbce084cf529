"""A written law as LaTeX mathematics that needs no package."""

import math
import re
from collections.abc import Mapping

from gls.expressions import Node, as_written

# How tightly a part holds together. One that is looser than its place needs goes in brackets.
TEST, SUM, PRODUCT, POWER, ATOM = range(5)
_TESTS = {
    **{"<": "<", ">": ">", "<=": r"\le", ">=": r"\ge", "==": "=", "!=": r"\ne"},
    **{"and": r"\wedge", "or": r"\vee"},
}
_FUNCTIONS = {"log": r"\ln", "log10": r"\log_{10}", "log2": r"\log_{2}", "not": r"\neg"}


def typeset(text: str, symbols: Mapping[str, str]) -> str:
    """Return a formula, with the mathematics given for each of its names."""

    def inside(node: Node, least: int) -> str:
        shown, hold = part(node)
        return shown if hold >= least else rf"\left({shown}\right)"

    def part(node: Node) -> tuple[str, int]:
        match node.operation, node.arguments:
            case "name" | "number", _:
                shown = symbols[node.value] if node.constant is None else _number(node.value)
                return shown, SUM if shown[0] == "-" else PRODUCT if "^" in shown else ATOM
            case "+" | "-" as sign, (a, b):
                return f"{inside(a, SUM)} {sign} {inside(b, PRODUCT)}", SUM
            case "negative", (a,):
                return f"-{inside(a, PRODUCT)}", SUM
            case "*" | "%" as operation, (a, b):
                mark, least = (r"\cdot", PRODUCT) if operation == "*" else (r"\bmod", POWER)
                return f"{inside(a, PRODUCT)} {mark} {inside(b, least)}", PRODUCT
            case "/", (a, b):
                return rf"\frac{{{inside(a, SUM)}}}{{{inside(b, SUM)}}}", POWER
            case "//", (a, b):
                return rf"\lfloor {inside(a, PRODUCT)} / {inside(b, POWER)} \rfloor", ATOM
            case "**", (a, b):
                return f"{{{inside(a, ATOM)}}}^{{{inside(b, SUM)}}}", POWER
            case "sqrt", (a,):
                return rf"\sqrt{{{inside(a, SUM)}}}", POWER
            case "abs", (a,):
                return rf"\left|{inside(a, SUM)}\right|", ATOM
            case test, (a, b) if test in _TESTS:
                return f"{inside(a, SUM)} {_TESTS[test]} {inside(b, SUM)}", TEST
        name = _FUNCTIONS.get(node.operation, rf"\mathrm{{{node.operation}}}")
        return rf"{name}\left({', '.join(part(own)[0] for own in node.arguments)}\right)", ATOM

    return part(as_written(text))[0]


def _number(value: float) -> str:
    if value == math.pi:
        return r"\pi"
    shown = min(f"{value:.15g}", re.sub(r"\.?0*e", "e", f"{value:.14e}"), key=len)
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", shown).removeprefix(r"1 \times ")
