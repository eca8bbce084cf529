import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.table import QTable
from numpy.testing import assert_allclose, assert_array_equal

import gls
from gls.inputs.dataset import read_dataset
from gls.inputs.derived import derive_points
from gls.inputs.error_bars import asymmetric
from gls.threads import SERIAL

RNG = np.random.default_rng(0)
A, R, W = RNG.uniform(1, 2, (3, 12))
DATA = {"a": A, "R": R, "W": W, "IP": -1e6 * A * W, "TOK": ["JET", "AUG", "TCV"] * 4, "a/R": W}
X = {"IP": "abs(IP) / 1e6", "EPS": "a / R", "size": "R"}


def read(x="a", y="W", data=DATA, positive=False, **options):
    return read_dataset(x, y, data=data, positive=positive, threads=SERIAL, **options)


def spoil(name, value, rows=(2, 5)):
    column = np.array(DATA[name], object if name == "TOK" else float)
    column[list(rows)] = value
    return DATA | {name: column}


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table, QTable])
def test_an_expression_goes_wherever_a_name_does(table):
    written = gls.fit(
        X,
        {"tau": "W / a**2"},
        data=table(DATA),
        model="loglinear",
        method="gls",
        x_err={"EPS": gls.relative("a / 100")},
        y_err="0.1 * W",
        corr={("EPS", "tau"): "-R / 4"},
        weights="1 + (TOK == 'JET')",
        groups="where(TOK == 'JET', TOK, 'other')",
        clusters="floor(10 * a)",
    )
    jet = np.array(DATA["TOK"]) == "JET"
    by_hand = gls.fit(
        {"IP": np.abs(DATA["IP"]) / 1e6, "EPS": A / R, "size": R},
        W / A**2,
        model="loglinear",
        method="gls",
        x_err={"EPS": gls.relative(A / 100)},
        y_err=0.1 * W,
        corr={("EPS", "y"): -R / 4},
        weights=1 + jet,
        groups=np.where(jet, "JET", "other"),
        clusters=np.floor(10 * A),
    )
    assert (written.params, written.stderr) == (by_hand.params, by_hand.stderr)
    assert written.sigma_obs == by_hand.sigma_obs


def test_a_column_of_exactly_that_name_wins():
    found = read(["a/R", "a / R", "`a/R` * 2"])
    assert_array_equal([own.values for own in found.variables[:3]], [W, A / R, 2 * W])
    assert [own and own.text for own in found.definitions] == [None, "a / R", "`a/R` * 2", None]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "a / r"}, "^x: unknown name 'r'. Did you mean 'R'"),
        ({"y": "W ^ 2"}, "^y: at character 3"),
        ({"x": "a/R]"}, "Did you mean the column 'a/R'"),
        ({"x": "TOK * 2"}, r"x \('TOK'\) must hold numbers"),
        ({"groups": "a == 'JET'"}, "leave out the quotes"),
        ({"x": "a / R", "data": DATA | {"R": R[1:]}}, "'R'.* 11 rows"),
        ({"x": "a / R", "data": spoil("R", np.nan)}, "rows 2, 5 .*for lack of 'R'\\."),
        ({"weights": "TOK == 'JET'", "data": spoil("TOK", None)}, "^weights .*lack of 'TOK'"),
        ({"y_err": "R", "data": spoil("R", np.nan)}, "^y_err .*lack of 'R'"),
        ({"x": "a / R", "data": spoil("R", 0, [2])}, "infinite in row 2 .*'R' is 0"),
        ({"x": "sqrt(R)", "data": spoil("R", -1, [2]), "missing": "drop"}, "undefined .*'R' is -1"),
        ({"x": "IP / a", "positive": True}, r"'IP' is -.*abs\(IP\)"),
        ({"x": "a > 1.5", "positive": True}, "categories="),
    ],
)
def test_refusals_name_the_measured_column(options, message):
    with pytest.raises(gls.InputError, match=message):
        read(**options)


@pytest.mark.parametrize(
    "options",
    [
        {"x": "R", "positive": True},
        {"x": "a / R", "positive": True},
        {"x": "log10(R)"},
        {"x_err": "R"},
        {"y_err": gls.dex("R")},
        {"y_err": asymmetric("R", "a")},
        {"err": {"W": "R"}},
        {"weights": "R"},
    ],
)
def test_a_repeated_impossible_number_is_called_a_mark(options):
    with pytest.raises(gls.InputError, match=r"-1234 in 'R' looks like .*--missing-marks=-1234"):
        read(data=spoil("R", -1234), **options)
    with pytest.raises(gls.InputError, match=r"^(?!.*mark)"):
        read(data=spoil("R", [-1, -2]), **options)


def test_a_row_is_dropped_only_for_a_gap_that_matters():
    data = spoil("R", np.nan)
    assert read("a / R", data=data, missing="drop").n == 10
    assert read("where(isnan(R), a, R)", data=data, err={"R": "R / 9", "a": 0.1}).n == 12
    assert read("sqrt(a)", "R", data | {"a": spoil("a", -1)["a"]}, missing="drop").n == 10


def test_units_are_not_mixed():
    data = {"a": A * u.cm, "R": R * u.m, "W": W * u.J}
    assert_array_equal(read("W / R", data=data).variables[0].values, W / R)
    for options in ({"x": "a + R"}, {"x": "R", "x_err": "a / 2"}):
        with pytest.raises(gls.InputError, match="mixes the units cm and m"):
            read(data=data, **options)


def derive(points, x=X, data=DATA):
    found = read(x, data=data)
    return derive_points(points, list(x), found.definitions)


def test_points_give_the_predictors_or_the_measured_columns():
    expected = {"IP": 15, "EPS": 0.25, "size": 8}
    assert derive(expected) == expected
    assert derive({"IP": -15e6, "a": 2, "R": 8}) == expected
    assert derive(pd.Series({"IP": 15, "a": 2, "R": 8})) == expected
    assert derive(expected | {"a": 1, "R": 1}) == expected
    assert derive([15, 0.25, 8]) == [15, 0.25, 8]
    assert_allclose(derive(pd.DataFrame(DATA), {"IP": X["IP"]})["IP"], A * W)
    shifted = {"a": "a - 1", "size": "R"}
    assert derive({"a": 3, "size": 1}, shifted)["a"] == 3
    assert derive({"a": 3, "R": 1}, shifted)["a"] == 2
    assert derive({"TOK": "JET"}, {"jet": "TOK == 'JET'"}) == {"jet": 1}
    assert derive({"R": 50 * u.cm}, {"area": "R**2"}, DATA | {"R": R * u.m}) == {"area": 0.25}


def test_points_that_cannot_be_used():
    with pytest.raises(gls.InputError, match=r"'a'.*Give 'EPS', or the columns of 'a / R'"):
        derive({"IP": 15, "R": 8})
    with pytest.raises(gls.InputError, match=r"'IP' was about .*e\+06.*predictor 'I'"):
        derive({"IP": 15}, {"I": X["IP"]})
    with pytest.raises(gls.InputError, match="different lengths"):
        derive({"IP": 15, "a": [1, 2], "R": [1, 2, 3]})
