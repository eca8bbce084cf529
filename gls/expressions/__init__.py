"""Formulas given as text: parsed, differentiated exactly and evaluated by NumPy, never run.

>>> law = parse("A * x**b")
>>> law.names
('A', 'x', 'b')
>>> program = Program([law.root, derivative(law.root, "x")])
>>> [float(value) for value in program({"A": 2, "x": 3, "b": 2})]
[18.0, 12.0]
"""

from gls.expressions.derivatives import derivative, sensitivity
from gls.expressions.graph import Node, apply
from gls.expressions.operations import is_absent
from gls.expressions.parsing import (
    MAX_DEPTH,
    MAX_LENGTH,
    Expression,
    as_written,
    parse,
    quote,
    substitute,
)
from gls.expressions.program import Program, StagedProgram

__all__ = [
    "MAX_DEPTH",
    "MAX_LENGTH",
    "Expression",
    "Node",
    "Program",
    "StagedProgram",
    "apply",
    "as_written",
    "derivative",
    "is_absent",
    "parse",
    "quote",
    "sensitivity",
    "substitute",
]
