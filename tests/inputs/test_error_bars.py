import astropy.table
import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pytest
from astropy.utils.masked import Masked

import gls

N = 20
RNG = np.random.default_rng(1)
A, B = RNG.uniform(1, 9, (2, N))
X, Y = np.column_stack([A, B]), 2 * A * B**0.5 * RNG.lognormal(0, 0.05, N)
G = np.resize(["q", "p"], N)
ONES = np.ones(N)
DATA = {"a": A, "b": B, "y": Y, "g": G, "e": 0.1 * Y, "tenth": ONES / 10, "e %": 0.1 * Y}
any_model = pytest.mark.parametrize("model", ["linear", "loglinear", "power"])


def fit(**options):
    return gls.fit(
        method="gls",
        **{"x": ["a", "b"], "y": "y", "data": DATA, "groups": "g", "y_err": 1} | options,
    )


def assert_same(first, second):
    assert first.params == pytest.approx(second.params, rel=1e-7)
    assert first.sigma_mod == pytest.approx(second.sigma_mod, rel=1e-7)


@any_model
@pytest.mark.parametrize(
    ("spelling", "meaning"),
    [
        (2, 2 * ONES),
        (np.float32(2), 2 * ONES),
        (np.array(2), 2 * ONES),
        (np.broadcast_to(2.0, N), 2 * ONES),
        ("e", 0.1 * Y),
        ("e %", 0.1 * Y),
        ("10%", 0.1 * Y),
        (" 1e1 % ", 0.1 * Y),
        (10 * u.percent, 0.1 * Y),
        (gls.relative(0.1), 0.1 * Y),
        (gls.relative(10 * u.percent), 0.1 * Y),
        (gls.relative(ONES / 10), 0.1 * Y),
        (gls.relative("tenth"), 0.1 * Y),
        (gls.by_group({"q": 1, "p": 2, "unused": 3}), np.where(G == "q", 1, 2)),
        (gls.by_group(pd.Series({"q": 1, "p": 2})), np.where(G == "q", 1, 2)),
        (gls.by_group({"q": "5%", "p": gls.relative(0.1)}), np.where(G == "q", 0.05, 0.1) * Y),
        (gls.by_group({"q": "5%", "p": 2}), np.where(G == "q", 0.05 * Y, 2)),
    ],
)
def test_every_spelling_of_y_err(model, spelling, meaning):
    assert_same(*(fit(model=model, x_err=0.1, y_err=own) for own in (spelling, meaning)))


EACH = np.tile([0.1, 0.3], (N, 1))


@any_model
@pytest.mark.parametrize(
    ("spelling", "meaning"),
    [
        (0.1, np.full((N, 2), 0.1)),
        (np.float32(0.25), np.full((N, 2), 0.25)),
        ("tenth", np.full((N, 2), 0.1)),
        ("3%", 0.03 * X),
        ([0.1, 0.3], EACH),
        (np.array([0.1, 0.3]), EACH),
        (EACH.tolist(), EACH),
        ({"b": 0.3, "a": "tenth"}, EACH),
        (pd.Series({"b": 0.3, "a": 0.1}), EACH),
        (pd.DataFrame(EACH[:, ::-1], columns=["b", "a"]), EACH),
        (pd.DataFrame(EACH), EACH),
        (pl.DataFrame(EACH, schema=["a_err", "b_err"]), EACH),
        ({"b": 0.3}, EACH * [0, 1]),
        ({"a": 0, "b": 0.3}, EACH * [0, 1]),
        ([None, "3%"], X * [0, 0.03]),
        (gls.relative([0.01, 0.03]), X * [0.01, 0.03]),
        (gls.relative({"b": 0.03}), X * [0, 0.03]),
        (gls.relative(EACH / 10), X * [0.01, 0.03]),
        ({"a": gls.by_group({"q": "5%", "p": 0})}, np.outer(A * (G == "q"), [0.05, 0])),
        (None, 0 * X),
        ({}, 0 * X),
    ],
)
def test_every_spelling_of_x_err(model, spelling, meaning):
    assert_same(fit(model=model, x_err=spelling), fit(model=model, x_err=meaning))


@pytest.mark.parametrize("model", ["loglinear", "power"])
@pytest.mark.parametrize("decades", [0.1, "tenth", ONES / 10, 0.1 * u.dex])
def test_dex_is_a_relative_error(model, decades):
    plain = fit(model=model, y_err=0.1 * np.log(10) * Y)
    assert_same(fit(model=model, y_err=gls.dex(decades)), plain)


def test_a_relative_error_refers_to_the_magnitude():
    signed = {"x": A - 5, "y": 8 - Y, "data": None, "groups": None}
    plain = fit(**signed, x_err=0.05 * abs(A - 5), y_err=0.1 * abs(8 - Y))
    assert_same(fit(**signed, x_err="5%", y_err="10%"), plain)


def test_zero_error_on_y_is_fine_while_x_has_one():
    found = gls.fit(A, Y, x_err=0.5, y_err=0, method="gls")
    assert found.sigma_mod == pytest.approx(0.5 * found.params["x"])


def test_two_rows_can_each_have_an_error():
    for y_err in ([0.1, 0.2], list(np.array([0.1, 0.2])), [[0.1], [0.2]]):
        assert gls.fit([1, 2], [3, 5], y_err=y_err).sigma_mod == pytest.approx([0.1, 0.2])


def test_one_error_for_each_predictor_is_ambiguous_with_as_many_rows():
    with pytest.raises(gls.InputError, match="ambiguous"):
        gls.fit(X[:2], Y[:2], x_err=[0.1, 0.2], y_err=1, fixed={"intercept": 0})


@pytest.mark.parametrize("name", ["x_err", "y_err"])
@pytest.mark.parametrize(
    "pair", [(ONES, ONES), EACH, EACH.T, (0.1, 0.2), ("e", "tenth"), gls.relative(EACH.T)]
)
def test_lower_and_upper_errors_are_refused(name, pair):
    with pytest.raises(gls.InputError, match=f"{name} .*lower and upper.*gls.asymmetric"):
        fit(x="a", **{name: pair})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_err": None}, "needs y_err"),
        ({"y_err": 0}, "sigma_mod is zero"),
        ({"y_err": np.arange(N), "x_err": {"a": np.arange(N)}}, "zero in row 0 "),
        ({"y_err": -1}, "not negative"),
        ({"y_err": "-5%"}, "not negative"),
        ({"y_err": np.nan}, "finite"),
        ({"y_err": np.ma.masked}, "finite"),
        ({"y_err": "inf%"}, "finite"),
        ({"y_err": "5,5%"}, "not a percentage"),
        ({"y_err": "E"}, "Did you mean 'e'"),
        ({"y_err": ONES[1:]}, "y_err has 19 rows"),
        ({"y_err": []}, "y_err has 0 rows"),
        ({"y_err": np.eye(N)}, "one value for each row"),
        ({"y_err": {"p": 1, "q": 2}}, "by_group"),
        ({"y_err": gls.dex(0.1)}, "dex"),
        ({"y_err": gls.by_group({"p": gls.dex(0.1), "q": 1})}, "dex"),
        ({"y_err": gls.by_group({"p": 1, "Q": 2})}, "Every group.*Did you mean 'Q'"),
        ({"y_err": gls.by_group({"p": 1, "q": ONES})}, "single error"),
        ({"y_err": gls.by_group({"p": 1, "q": "e"})}, "single error"),
        ({"y_err": gls.by_group({"p": 1, "q": -1})}, r"y_err\['q'\].*not negative"),
        ({"y_err": gls.by_group({"p": 1}), "groups": None}, "groups= is needed"),
        ({"y_err": gls.relative(gls.relative(0.1))}, "must hold numbers"),
        ({"x_err": {"A": 1}}, "Did you mean 'a'"),
        ({"x_err": pd.Series({"B": 0.3, "a": 0.1})}, "Did you mean 'b'"),
        ({"x_err": ONES}, "one value for each of them"),
        ({"x_err": EACH.T}, "x_err has shape"),
        ({"x_err": (EACH, EACH)}, "lower and upper"),
        ({"x_err": {"a": (ONES, ONES)}}, "lower and upper"),
        ({"x_err": {"b": 3 - np.arange(N)}}, r"x_err \('b'\) is negative in rows 4, 5, 6"),
    ],
)
def test_bad_error_bars_are_refused(options, message):
    with pytest.raises(gls.InputError, match=message):
        fit(**options)


def test_by_group_takes_a_dict():
    with pytest.raises(gls.InputError, match="dict"):
        gls.by_group([1, 2])


WITH_UNIT = {
    "quantity": u.Quantity,
    "column": lambda values, unit: astropy.table.Column(values, unit=unit),
    "masked column": lambda values, unit: astropy.table.MaskedColumn(values, unit=unit),
    "masked quantity": lambda values, unit: Masked(u.Quantity(values, unit)),
}


@pytest.mark.parametrize("tag", WITH_UNIT.values(), ids=WITH_UNIT)
@pytest.mark.parametrize("x_err", [EACH, EACH[0]])
def test_errors_are_converted_to_their_values_unit(tag, x_err):
    found = gls.fit(
        tag(X, "km"), tag(Y, "s"), x_err=tag(1e3 * x_err, "m"), y_err=tag(1e3 * ONES, "ms")
    )
    assert_same(found, gls.fit(X, Y, x_err=EACH, y_err=1))


def test_each_error_has_its_own_unit():
    found = gls.fit(
        {"a": A * u.km, "b": B * u.kg},
        Y * u.s,
        x_err=[100 * u.m, 300 * u.g],
        y_err=gls.by_group({"p": 1000 * u.ms, "q": 1}),
        groups=G,
        method="gls",
    )
    assert_same(found, fit(x_err=EACH))


@pytest.mark.parametrize(("unit", "error"), [(u.ABmag, u.mag), (u.dex(u.Msun), u.dex)])
def test_logarithmic_units(unit, error):
    assert_same(gls.fit(A, Y * unit, y_err=0.5 * error), gls.fit(A, Y, y_err=0.5))


@pytest.mark.parametrize(
    ("y", "y_err"),
    [
        (Y * u.s, 1 * u.m),
        (Y, 1 * u.m),
        (Y * u.s, (0.1 * Y * u.s) / (Y * u.s)),
        (Y * u.s, gls.relative(0.1 * u.s)),
        (Y * u.s, 0.1 * u.dex),
        (Y * u.Jy, 0.1 * u.ABmag),
        (Y * u.s, astropy.table.Column(ONES, unit=u.Unit("furlongs", parse_strict="silent"))),
    ],
)
def test_units_are_never_mixed(y, y_err):
    with pytest.raises(gls.InputError, match="does not convert"):
        gls.fit(A, y, y_err=y_err)
