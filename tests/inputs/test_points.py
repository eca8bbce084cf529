import astropy.table
import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pytest

import gls
from gls.inputs.points import read_points

A, B = np.random.default_rng(3).uniform(1, 9, (2, 20))
Y = 2 * A * B**2
POINTS = {"b": [2.0, 3.0, 1.0], "other": ["p", "q", "r"], "a": [5.0, 1.0, 4.0]}
EXPECTED = [40, 18, 8]


@pytest.fixture(scope="module")
def fit():
    return gls.fit({"a": A, "b": B}, Y, model="loglinear")


@pytest.mark.parametrize(
    "point",
    [
        {"b": 2, "a": 5},
        [5, 2],
        np.array([5, 2], "f4"),
        pd.Series([5, 2]),
        pd.DataFrame(POINTS).iloc[0],
        pd.DataFrame(POINTS).to_records()[0],
        astropy.table.Table(POINTS)[0],
        pl.DataFrame(POINTS).row(0, named=True),
    ],
)
def test_one_point_gives_one_number(fit, point):
    found = [fit.predict(point), *fit.interval(point), *fit.interval(point, kind="prediction")]
    assert all(isinstance(value, float) for value in found)
    assert found[:3] == pytest.approx([40] * 3)


@pytest.mark.parametrize(
    "points",
    [
        POINTS,
        pd.DataFrame(POINTS),
        [[5, 2], [1, 3], [4, 1]],
        pd.DataFrame([[5, 2], [1, 3], [4, 1]]),
    ],
)
def test_several_points(fit, points):
    assert fit.predict(points) == pytest.approx(EXPECTED)


def test_shapes_broadcast(fit):
    assert fit.predict({"a": [1, 2], "b": 3}) == pytest.approx([18, 36])
    a, b = np.meshgrid([1, 2, 3], [4, 5])
    assert fit.predict({"a": a, "b": b}) == pytest.approx(2 * a * b**2)
    assert fit.predict(np.dstack([a, b])) == pytest.approx(2 * a * b**2)
    assert fit.interval({"a": a, "b": b}, kind="prediction")[0].shape == (2, 3)
    assert fit.predict(np.empty((0, 2))).shape == fit.interval(np.empty((0, 2)))[0].shape == (0,)


@pytest.mark.parametrize(
    "points", [[1, 2], [[1], [2]], {"x": [1, 2]}, pd.Series({"p": 1, "q": 2}), pl.Series([1, 2])]
)
def test_points_of_one_predictor(points):
    assert gls.fit(A, 3 * A, y_err=1).predict(points) == pytest.approx([3, 6])


@pytest.mark.parametrize("call", ["predict", "interval", "extrapolation"])
@pytest.mark.parametrize(
    ("points", "message"),
    [
        ({"a": 1, "B": 2}, "lack a predictor.*Did you mean 'B'"),
        (pd.Series({"b": 1, "A": 2}), "lack a predictor"),
        ({"a": [1, 2], "b": [1, 2, 3]}, "different lengths"),
        ({"a": pd.Series([1, 2]), "b": pd.Series([1, 2])[::-1]}, "different pandas indexes"),
        ({"a": [1, np.nan], "b": 2}, "'a' .*row 1 "),
        ({"a": 1, "b": [np.inf]}, "'b' .*row 0 "),
        ({"a": -1, "b": 2}, "positive"),
        ({"a": "many", "b": 2}, "must hold numbers"),
        (np.ma.array([[1, 2]], mask=[[0, 1]]), "'b' .*row 0 "),
        ([1, 2, 3], "2 predictors"),
        (np.ones((2, 3)), "2 predictors"),
        (1.0, "2 predictors"),
        (None, "2 predictors"),
        ({"a": 1 * u.m, "b": 2}, "does not convert"),
    ],
)
def test_bad_points_are_refused(fit, call, points, message):
    with pytest.raises(gls.InputError, match=message):
        getattr(fit, call)(points)


def test_points_and_their_errors_are_converted_to_the_fits_units():
    fit = gls.fit({"a": A * u.km, "b": B * u.km}, Y * u.s, y_err="5%", model="power")
    for point in [
        {"a": 5000 * u.m, "b": 2},
        [5000, 2000] * u.m,
        astropy.table.Column([[5000, 2000]], unit="m"),
        astropy.table.QTable({"a": [5000] * u.m, "b": [2] * u.km}),
        astropy.table.Table({"a": [5000] * u.m, "b": [2] * u.km})[0],
    ]:
        assert fit.predict(point) == pytest.approx(40)
    tagged = fit.interval([5, 2], kind="prediction", x_err=100 * u.m, y_err=2000 * u.ms)
    assert tagged == pytest.approx(fit.interval([5, 2], kind="prediction", x_err=0.1, y_err=2))


@pytest.mark.parametrize("y_err", ["10%", gls.relative(0.1), "e"])
def test_the_errors_of_new_points_are_spelled_as_in_the_fit(fit, y_err):
    points = POINTS | {"e": [4, 1.8, 0.8]}
    found = fit.interval(points, kind="prediction", y_err=y_err)
    assert np.allclose(found, fit.interval(points, kind="prediction", y_err=points["e"]))


@pytest.mark.parametrize("y_err", [-1, [1, -1, 1], [1, np.nan, 1], [1, np.inf, 1], [1] * 4, "nope"])
def test_bad_errors_of_new_points_are_refused(fit, y_err):
    with pytest.raises(gls.InputError):
        fit.interval(POINTS, kind="prediction", y_err=y_err)


@pytest.mark.parametrize("fitted", [[0, 1], [1, 0], [2, 1]])
def test_numbered_columns_are_matched_by_their_numbers(fitted):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)))
    y = 2 * frame[fitted[0]] - 5 * frame[fitted[1]]
    fit = gls.fit(frame[fitted], y, method="ols")
    assert fit.params[f"x{fitted[0] + 1}"] == pytest.approx(2)
    for points in (frame[fitted], frame[fitted[::-1]], frame, frame[fitted].to_numpy()):
        np.testing.assert_allclose(fit.predict(points), y)
    assert fit.predict(frame[fitted[::-1]].iloc[3]) == pytest.approx(y[3])
    with pytest.raises(gls.InputError, match="lack a predictor"):
        fit.predict(frame.drop(columns=1))


def test_points_are_checked_on_one_thread_unless_more_are_asked_for(monkeypatch):
    monkeypatch.setattr("gls.threads.ThreadPoolExecutor", None)
    monkeypatch.setattr("gls.threads.usable_cores", lambda: 4)
    arguments = np.ones((200_000, 1)), ["x"], [None], True
    assert read_points(*arguments)[1] == (200_000,)
    with pytest.raises(TypeError, match="not callable"):
        read_points(*arguments, workers=2)
