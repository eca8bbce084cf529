import numpy as np
import pytest

import gls
from gls.cli import spelling
from gls.cli.conditions import Condition

NAMES = ["intercept", "a", "ab", "n-e", "logM*", "e2"]


@pytest.mark.parametrize(
    ("text", "coefficients", "equals"),
    [
        ("4*a - 8 ab = 5", {"a": 4, "ab": -8}, 5),
        ("-A=-1e-3", {"a": -1}, -0.001),
        ("a = ab", {"a": 1, "ab": -1}, 0),
        ("1 + a + a = .5ab - 2", {"a": 2, "ab": -0.5}, -3),
        ("n-e - 2*logM* + 3*e2 = 0", {"n-e": 1, "logM*": -2, "e2": 3}, 0),
    ],
)
def test_equalities(text, coefficients, equals):
    assert spelling.constraint(text, NAMES, "--test") == gls.Constraint(coefficients, equals)


@pytest.mark.parametrize(
    "text", ["a", "a =", "a = 1 = 2", "a*ab = 1", "a/2 = 1", "a ab = 1", "a >= 1", "1 = 1", "c = 1"]
)
def test_other_expressions_are_refused(text):
    with pytest.raises(gls.InputError):
        spelling.constraint(text, NAMES, "--test")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("L=7", [1, 2]),
        ("L=007", [0]),
        ("L=a,b", [3]),
        ("L=007, 7", [0, 1, 2]),
        ("L!=7,8", [0, 3, 4]),
    ],
)
def test_labels_match_as_numbers_unless_they_are_names(text, rows):
    labels = np.array(["007", "7", "7.0", "a,b", None], object)
    condition = Condition("L", text.partition("=")[2], negated="!" in text)
    assert np.flatnonzero(condition.holds({"L": labels}, np.ones(5, bool))).tolist() == rows
