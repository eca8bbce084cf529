import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gls.expressions import MAX_DEPTH, Program, derivative, operations, parse, sensitivity

POINT = {"a": np.array([0.31, 0.62, 0.83]), "b": np.array([0.74, 0.23, 0.57])}
ARGUMENTS = {1: "a * b", 2: "a * b, a - b / 3", 3: "a > b, a * b**3, b / a"}
FORMULAS = [f"{name}({ARGUMENTS[n]})" for name, (_, n) in operations.FUNCTIONS.items()] + [
    "1.7 + 4 / a**b - b / (a + b)**2",
    "(a * b)**(a + b) + 2**(a * b) - (-a)**3 * b**-1 + a**0",
    "a % b * a + a // b + (a > b) * a * b + abs(a - b) * a",
    "log(sqrt(a) * exp(a * b) / -b**2 * -a**b) + log10(a * b + a / b) + log(hypot(a, a * b))",
]


def differences(node, name, step=1e-6):
    ends = [Program([node])(POINT | {name: POINT[name] + own})[0] for own in (step, -step)]
    return (ends[0] - ends[1]) / (2 * step)


@pytest.mark.parametrize("text", FORMULAS)
def test_first_and_second_derivatives_match_finite_differences(text):
    root = parse(text).root
    for node in (root, derivative(root, "a"), derivative(root, "b")):
        for name in "ab":
            (exact,) = Program([derivative(node, name)])(POINT)
            assert_allclose(exact, differences(node, name), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("text", FORMULAS)
def test_sensitivities_in_logs(text):
    root = parse(text).root
    value, change, relative = Program([root, *sensitivity(root, "a", per_log=True)])(POINT)
    assert_allclose(change, POINT["a"] * differences(root, "a"), rtol=1e-6, atol=1e-7)
    assert_allclose(relative * value, change, atol=1e-12)


def test_exponents_come_out_as_numbers():
    root = parse("-abs(a)**1.5 * sqrt(a / b) / (a * c + a)**2 * a**-3").root
    assert sensitivity(root, "a", per_log=True)[1].constant == -3
    assert sensitivity(parse("log10(a**2 / b)").root, "a", True)[0].constant == 2 / np.log(10)
    assert sensitivity(parse("b * 10**a").root, "a")[1].constant == np.log(10)


def test_derivatives_are_finite_at_a_zero_base_and_beside_an_undefined_branch():
    hill = parse("1 / (1 + (x / ec)**h)").root
    slope = derivative(hill, "x")
    nodes = [slope, *(derivative(own, name) for own in (hill, slope) for name in ("ec", "h"))]
    assert np.array_equal(Program(nodes)({"x": [0.0], "ec": 2, "h": 1.5}), np.zeros((5, 1)))
    assert not np.any(Program(nodes[1:3])({"x": 0, "ec": 2, "h": 0.5}))
    guarded = derivative(parse("where(x > 0, sqrt(x), 2 * x)").root, "x")
    assert Program([guarded])({"x": [-1, 4]})[0].tolist() == [2, 0.25]


def test_a_law_and_all_its_derivatives_take_each_power_once(monkeypatch):
    law, calls = parse("E + A / N**alpha + B / D**beta"), []
    firsts = [derivative(law.root, name) for name in law.names]
    seconds = [derivative(own, name) for own in firsts for name in "ND"]
    program = pickle.loads(pickle.dumps(Program([law.root, *firsts, *seconds])))
    monkeypatch.setitem(operations.OPERATIONS, "**", lambda a, b: calls.append(b) or a**b)
    assert program(dict.fromkeys(law.names, 2.0))[0] == 3
    assert len(calls) == 2


def test_the_deepest_formula_has_a_second_derivative():
    root = parse("sin(" * MAX_DEPTH + "a" + ")" * MAX_DEPTH).root
    first = derivative(root, "a")
    program = pickle.loads(pickle.dumps(Program([derivative(first, "a")])))
    assert_allclose(program(POINT)[0], differences(first, "a"), rtol=1e-6)
