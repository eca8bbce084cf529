"""From text to a graph. Python's parser finds the structure, and nothing is ever run."""

import ast
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import Any

from gls.exceptions import InputError, unknown_name
from gls.expressions.graph import Node, apply, leaf
from gls.expressions.operations import FUNCTIONS, SYNONYMS
from gls.expressions.program import Program

MAX_LENGTH = 2000  # characters
MAX_DEPTH = 100  # operations inside one another; well within Python's limit on recursion

_CONSTANTS = {"pi": math.pi, "True": 1.0, "False": 0.0}
_KEYWORDS = ("and", "or", "not", "in")
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<word>[^\W\d]\w*)
    | `(?P<quoted>(?:[^`]|``)+)`
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<operator>[=!<>]=|[-+*/%<>(),\[\]])
    | (?P<other>\S)""",
    re.VERBOSE,
)
_HINTS = {
    "^": "write ** for a power",
    "=": "write == to compare, and of a law only its right side",
    "&": "write and",
    "|": "write or",
    "~": "write not",
    ".": "write log(x), not np.log(x), and put a name that holds a dot in `backticks`",
    **dict.fromkeys("`'\"", "this quote is not closed"),
}
_ARITHMETIC: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
}
_COMPARISONS: dict[type, str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_NO_OPERATOR = "an operator is missing, or a name such as `L (W)` needs its backticks"


@dataclass(frozen=True, eq=False)
class Expression:
    """A parsed formula. It pickles as its text."""

    text: str
    root: Node
    names: tuple[str, ...]  # in order of appearance
    labels: frozenset[str]  # the names that stand for text, not numbers
    gives_labels: bool  # as where(a, "this", "that") does
    program: Program

    def evaluate(self, inputs: Mapping[str, Any]) -> Any:
        """Return the value, as `Program` does. Truth is 1 or 0, and NaN if it is unknown."""
        return self.program(inputs)[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return parse, (self.text,)


def parse(text: str, what: str = "expression") -> Expression:
    """Read a formula, or refuse it with the position of its fault. `what` opens the message."""
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"{what} has {len(text)} characters; an expression may have {MAX_LENGTH}. "
            "Compute a part of it beforehand, as a column."
        )
    try:
        return _parse(text)
    except _Fault as fault:
        reason, position = fault.args
        raise InputError(f"{what}: at character {position + 1} of {text!r}: {reason}.") from None


def quote(name: str) -> str:
    """Return the expression that stands for a column of any name."""
    token = _TOKEN.fullmatch(name)
    is_plain = token and token.lastgroup == "word" and name not in (*_KEYWORDS, *_CONSTANTS)
    return name if is_plain else f"`{name.replace('`', '``')}`"


def substitute(text: str, values: Mapping[str, object]) -> str:
    """Return a formula on one line, with values in the place of some names."""

    def replaced(token: re.Match[str]) -> str:
        name = (token["quoted"] or "").replace("``", "`") or token["word"]
        if name not in values or text[token.end() :].lstrip().startswith("("):
            return token[0]
        shown = str(values[name])
        return f"({shown})" if shown.startswith("-") else shown

    return " ".join(_TOKEN.sub(replaced, text).split())


def as_written(text: str) -> Node:
    """Return a valid formula's graph with nothing computed or simplified, to display."""
    tree, leaves, indent = _read(text)
    return _Builder(leaves, indent, lambda name, *nodes: Node(name, nodes)).build(tree, 0)


class _Fault(Exception):
    """A reason, and the position in the text."""


def _read(text: str) -> tuple[ast.expr, dict[int, Node], int]:
    """Return Python's tree of the outline, the leaves by position, and the tree's offset."""
    outline, leaves = _outline(text)
    indent = len(outline) - len(outline.lstrip())
    try:
        tree = ast.parse(outline[indent:], mode="eval").body
    except SyntaxError as error:
        position = indent + error.offset - 1 if error.offset else len(text)
        if "nested" in error.msg:
            raise _too_deep(position) from None
        reason = error.msg if "closed" in error.msg or "match" in error.msg else "it is incomplete"
        raise _Fault(reason, position) from None
    except RecursionError, MemoryError:  # how Python's parser reports its own limit on depth
        raise _too_deep(0) from None
    return tree, leaves, indent


@lru_cache(maxsize=256)
def _parse(text: str) -> Expression:
    tree, leaves, indent = _read(text)
    builder = _Builder(leaves, indent, apply)
    gives_labels = builder.is_text(tree)
    root = builder.build(tree, 0, gives_labels)
    labels = frozenset(name for name, is_label in builder.names.items() if is_label)
    return Expression(text, root, tuple(builder.names), labels, gives_labels, Program([root]))


def _too_deep(position: int) -> _Fault:
    return _Fault(f"more than {MAX_DEPTH} operations lie inside one another", position)


def _outline(text: str) -> tuple[str, dict[int, Node]]:
    """Return the text with an underscore for each name and constant, and those by position.

    Python then sees operators alone, so ``lambda`` and ``µ`` are names like any other.
    """
    outline, leaves, after_operand = [" "] * len(text), {}, False
    for token in _TOKEN.finditer(text):
        kind, word, (start, end) = token.lastgroup, token[0], token.span()
        if kind == "other":
            hint = _HINTS.get(word, "put a name that holds it in `backticks`")
            raise _Fault(f"{word!r} is not allowed; {hint}", start)
        if kind == "operator" or word in _KEYWORDS:
            outline[start:end], after_operand = word, word in ")]"
            continue
        if after_operand:
            raise _Fault(_NO_OPERATOR, start)
        if kind == "number" or word in _CONSTANTS:
            leaves[start] = leaf("number", _CONSTANTS.get(word, word))
        elif kind == "text":
            leaves[start] = leaf("text", word[1:-1])
        else:
            leaves[start] = leaf("name", word if kind == "word" else word[1:-1].replace("``", "`"))
        outline[start:end], after_operand = "_".ljust(end - start), True
    return "".join(outline), leaves


class _Builder:
    """Turns Python's tree of an outline into nodes, and refuses all that is not arithmetic."""

    def __init__(self, leaves: dict[int, Node], indent: int, apply: Callable[..., Node]) -> None:
        self._leaves, self._indent, self._apply = leaves, indent, apply
        self.names: dict[str, bool] = {}  # whether each stands for labels

    def build(self, tree: ast.expr, depth: int, as_text: bool = False) -> Node:
        """Return the node of a part that should be a number, or else text."""
        if depth > MAX_DEPTH:
            raise _too_deep(self._indent + tree.col_offset)
        if isinstance(tree, ast.Name):
            return self._operand(tree, as_text)
        if as_text and not (isinstance(tree, ast.Call) and self._function(tree) == "where"):
            raise self._fault("this is a number, where text is expected", tree)
        part, apply = partial(self.build, depth=depth + 1), self._apply
        match tree:
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return apply(_ARITHMETIC[type(operator)], part(left), part(right))
            case ast.UnaryOp(ast.UAdd(), operand):
                return part(operand)
            case ast.UnaryOp(operator, operand):
                return apply("not" if isinstance(operator, ast.Not) else "negative", part(operand))
            case ast.BoolOp(connective, values):
                word = "and" if isinstance(connective, ast.And) else "or"
                return reduce(partial(apply, word), map(part, values))
            case ast.Compare(left, operators, others):
                pairs = zip([left, *others], operators, others, strict=False)
                return reduce(partial(apply, "and"), [self._test(*own, depth + 1) for own in pairs])
            case ast.Call(_, arguments, []):
                name = self._function(tree)
                if len(arguments) != (count := FUNCTIONS[name][1]):
                    raise self._fault(f"{name} takes {count} argument{'s' * (count > 1)}", tree)
                nodes = [part(own, as_text=as_text and k > 0) for k, own in enumerate(arguments)]
                return apply(name, *nodes)
        raise self._fault("only arithmetic, comparisons and functions are allowed", tree)

    def is_text(self, tree: ast.expr) -> bool:
        """Tell whether a part is text in quotes, or a `where` that may give some."""
        if isinstance(tree, ast.Call) and self._function(tree) == "where":
            return any(self.is_text(own) for own in tree.args[1:])
        return isinstance(tree, ast.Name) and self._leaf(tree).operation == "text"

    def _test(self, left: ast.expr, operator: ast.cmpop, right: ast.expr, depth: int) -> Node:
        apply = self._apply
        if isinstance(operator, ast.In | ast.NotIn):
            if not (isinstance(right, ast.Tuple | ast.List) and right.elts):
                raise self._fault('in needs a list, such as ["JET", "AUG"]', right)
            tests = [self._test(left, ast.Eq(), own, depth) for own in right.elts]
            found = reduce(partial(apply, "or"), tests)
            return found if isinstance(operator, ast.In) else apply("not", found)
        as_text = isinstance(operator, ast.Eq | ast.NotEq) and any(map(self.is_text, (left, right)))
        sides = [self.build(own, depth, as_text) for own in (left, right)]
        return apply(_COMPARISONS[type(operator)], *sides)

    def _operand(self, tree: ast.Name, as_text: bool) -> Node:
        node = self._leaf(tree)
        if node.operation == "name":
            if self.names.setdefault(node.value, as_text) != as_text:
                raise self._fault(f"{node.value!r} is used both as text and as a number", tree)
            return leaf("label", node.value) if as_text else node
        if as_text and node.operation == "number":
            raise self._fault("this is a number, where text is expected", tree)
        if not as_text and node.operation == "text":
            raise self._fault("text can only be compared, with ==, != or in", tree)
        return node

    def _function(self, call: ast.Call) -> str:
        if not isinstance(call.func, ast.Name) or self._leaf(call.func).operation != "name":
            raise self._fault(_NO_OPERATOR, call)
        name = self._leaf(call.func).value
        if (name := SYNONYMS.get(name, name)) not in FUNCTIONS:
            raise self._fault(str(unknown_name("function", name, FUNCTIONS)).rstrip("."), call)
        return name

    def _leaf(self, tree: ast.Name) -> Node:
        if tree.id != "_":
            raise self._fault("a space is missing", tree)
        return self._leaves[self._indent + tree.col_offset]

    def _fault(self, reason: str, tree: ast.expr) -> _Fault:
        return _Fault(reason, self._indent + tree.col_offset)
