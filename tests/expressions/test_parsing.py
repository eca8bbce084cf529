import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gls import InputError
from gls.expressions import MAX_DEPTH, MAX_LENGTH, parse, quote

A, B = np.array([0.5, 2.0, 3.0]), np.array([4.0, 2.0, -1.0])
NAN = np.nan


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" -a**2 + b / 4 * 1e-3\n - .5", -(A**2) + B / 4 * 1e-3 - 0.5),
        ("2**-a**2", 2 ** -(A**2)),
        ("a // 2 + b % 3", A // 2 + B % 3),
        ("2 * pi * ln(a) + max(a, b)", 2 * np.pi * np.log(A) + np.maximum(A, B)),
        ("1 < a <= 2", [0, 1, 0]),
        ("a > 1 and not b < 0 or a == .5", [1, 1, 0]),
        ("(a > 1) + (b > 0) - True", [0, 1, 0]),
        ("a not in (2, 1 + 2)", [1, 0, 0]),
        ("where(b > 0, log(b), 007)", [np.log(4), np.log(2), 7]),
    ],
)
def test_values(text, expected):
    assert_allclose(parse(text).evaluate({"a": A, "b": B}), expected, rtol=1e-15)


def test_names_come_in_order_of_appearance_and_exactly_as_written():
    found = parse("E + `L (W)` / lambda**µ + exp(E * exp) + `pi` + `a``b`")
    assert found.names == ("E", "L (W)", "lambda", "µ", "exp", "pi", "a`b")
    for name in (*found.names, "and", "2", "x\ny"):
        assert parse(quote(name)).names == (name,)


def test_labels_are_compared_and_chosen():
    inputs = {"TOK": ["JET", "AUG", None, "JET"], "W": [1, 1, 1, 0]}
    assert_array_equal(parse("TOK != 'JET'").evaluate(inputs), [0, 1, NAN, 0])
    assert_array_equal(parse('TOK in ["AUG", "é`#"]').evaluate(inputs), [0, 1, NAN, 0])
    devices = parse("where(TOK == 'JET' and W, 'ILW', TOK)")
    assert (devices.labels, devices.gives_labels) == ({"TOK"}, True)
    assert devices.evaluate(inputs).tolist() == ["ILW", "AUG", None, "JET"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a != 1", NAN),
        ("not a > 1", NAN),
        ("where(a > 1, 1, 2)", NAN),
        ("min(a, 1)", NAN),
        ("a > 1 and 1", NAN),
        ("a > 1 and 0", 0),
        ("a > 1 or 1", 1),
        ("where(isnan(a), 5, a)", 5),
    ],
)
def test_what_depends_on_a_missing_value_is_missing(text, expected):
    assert_array_equal(parse(text).evaluate({"a": NAN}), expected)


@pytest.mark.parametrize(
    ("text", "position", "reason"),
    [
        ("a ^ 2", 3, r"write \*\*"),
        ("µ = 2", 3, "write =="),
        ("np.log(a)", 3, "not np.log"),
        ("  a + lg10(b)", 7, "Did you mean 'log10'"),
        ("__import__('os')", 1, "unknown name"),
        ("a + b[0]", 5, "only arithmetic"),
        ("a if b else c", 3, "operator is missing"),
        ("2a", 2, "operator is missing"),
        ("2(a)", 1, "operator is missing"),
        ("a # b", 3, "not allowed"),
        ("a << 2", 1, "only arithmetic"),
        ("log(a, 2)", 1, "takes 1 argument"),
        ("log(*a)", 5, "only arithmetic"),
        ("a * (b + 1", 5, "never closed"),
        ("a +", 4, "incomplete"),
        ("", 1, "incomplete"),
        ("a + `b", 5, "not closed"),
        ("'a' * 999999999", 1, "only be compared"),
        ("a + 1 == 'b'", 1, "text is expected"),
        ("a == 'b' or a > 1", 13, "both as text"),
        ("a in 'abc'", 6, "needs a list"),
    ],
)
def test_refusals_give_the_position(text, position, reason):
    with pytest.raises(InputError, match=f"^x: at character {position} of .*{reason}"):
        parse(text, "x")


@pytest.mark.parametrize(
    "text",
    [
        "-" * 1999 + "a",
        "(" * 900 + "a" + ")" * 900,
        "a" + "**a" * 600,
        "a" + "+a" * (MAX_DEPTH + 1),
        "where(a,a," * 150 + "a" + ")" * 150,
    ],
    ids=["signs", "brackets", "powers", "sums", "calls"],
)
def test_depth_is_limited(text):
    with pytest.raises(InputError, match=f"more than {MAX_DEPTH} operations"):
        parse(text)


def test_length_and_size_are_limited():
    assert parse("a" + "+a" * MAX_DEPTH).evaluate({"a": 1}) == MAX_DEPTH + 1
    assert parse("9**9**9**9").evaluate({}) == parse("9" * MAX_LENGTH).evaluate({}) == np.inf
    with pytest.raises(InputError, match=f"may have {MAX_LENGTH}"):
        parse("9" * (MAX_LENGTH + 1))


PIECES = [*"ab1.,()[]+-*/%<`' ", "**", "==", "'t'", "not", " in ", "and", "where(", "log(", "\0"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_is_read_or_refused(text):
    try:
        found = parse(text)
    except InputError as error:
        assert "at character" in str(error)
    else:
        assert np.ndim(found.evaluate(dict.fromkeys(found.names, 1.0))) == 0


def test_an_expression_pickles():
    assert pickle.loads(pickle.dumps(parse("a + 1"))).evaluate({"a": 2}) == 3
