import numpy as np
import pytest

import gls
from gls.inputs.dataset import MAX_PREDICTORS, read_dataset
from gls.threads import SERIAL

NUMERIC = ["x", "y", "x_err", "y_err", "weights"]


@pytest.fixture
def rows(sample):
    rng = np.random.default_rng(2)
    return sample(40, groups=3) | {
        "weights": rng.uniform(1, 2, 40),
        "clusters": np.arange(40) // 2,
        "rho": rng.uniform(-0.5, 0.5, 40),
    }


def fit(rows, **options):
    rows = dict(rows)
    return gls.fit(corr={("x1", "y"): rows.pop("rho")}, method="gls", **rows, **options)


def spoil(rows, name, value, where=(4, 17)):
    column = rows[name].astype(float)
    column[list(where)] = value
    return rows | {name: column}


@pytest.mark.parametrize("name", [*NUMERIC, "groups", "clusters", "rho"])
def test_a_missing_value_is_refused_or_its_row_leaves_every_column(rows, name):
    spoiled, what = spoil(rows, name, np.nan), "corr" if name == "rho" else name
    with pytest.raises(gls.InputError, match=f'^{what} .*rows 4, 17 .*missing="drop"'):
        fit(spoiled)
    dropped = fit(spoiled, missing="drop")
    rest = fit({key: np.delete(column, [4, 17], 0) for key, column in rows.items()})
    assert (dropped.n, dropped.params, dropped.stderr) == (38, rest.params, rest.stderr)
    assert np.flatnonzero(~dropped.used).tolist() == [4, 17]


def test_the_summary_counts_dropped_rows(rows):
    assert "dropped 2 rows" in str(fit(spoil(rows, "y", np.nan), missing="drop").summary()).lower()


def test_a_group_that_loses_every_row_goes_with_its_error(rows):
    rows["y_err"] = gls.by_group({0: 0.1, 1: 0.2, 2: 0.3})
    rows["x_err"], rows["rho"] = 0, 0
    found = fit(spoil(rows, "y", np.nan, np.flatnonzero(rows["groups"] == 0)), missing="drop")
    assert list(found.sigma_obs) == [1, 2]
    assert found.sigma_mod == pytest.approx(0.1 + 0.1 * rows["groups"][found.used])


def test_a_dropped_row_may_hold_anything(rows):
    spoiled = spoil(spoil(spoil(rows, "y", np.nan), "x", -np.inf), "y_err", -999)
    assert fit(spoil(spoiled, "rho", -999), model="power", missing="drop").n == 38


def test_messages_count_the_callers_rows_after_dropping(rows):
    spoiled = spoil(spoil(spoil(rows, "y", np.nan), "x_err", 0, [30]), "y_err", 0, [30])
    with pytest.raises(gls.InputError, match="zero in row 30 "):
        fit(spoiled, missing="drop")


@pytest.mark.parametrize("missing", ["raise", "drop"])
@pytest.mark.parametrize("value", [np.inf, -np.inf])
@pytest.mark.parametrize("name", NUMERIC)
def test_infinity_is_refused(rows, name, value, missing):
    with pytest.raises(gls.InputError, match=f"^{name} .*infinite in rows 4, 17 "):
        fit(spoil(rows, name, value), missing=missing)


@pytest.mark.parametrize("name", ["x_err", "y_err", "weights"])
def test_a_negative_error_or_weight_is_refused(rows, name):
    with pytest.raises(gls.InputError, match=f"^{name} .*negative in rows 4, 17 "):
        fit(spoil(rows, name, -1e-300))


@pytest.mark.parametrize("model", ["loglinear", "power"])
@pytest.mark.parametrize("value", [0.0, -0.0, -2.0])
@pytest.mark.parametrize("name", ["x", "y"])
def test_a_power_law_needs_positive_values(rows, name, value, model):
    with pytest.raises(gls.InputError, match=f"^{name} .*rows 4, 17 .*magnitudes"):
        fit(spoil(rows, name, value), model=model)


@pytest.mark.parametrize("row", [0, 7, 8, 65535, 65536, 139_999])
def test_one_bad_value_is_found_anywhere_in_a_large_column(row):
    x = np.arange(140_000.0)
    with pytest.raises(gls.InputError, match=f"row {row} "):
        gls.fit(x, np.where(x == row, np.nan, x), y_err=1, workers=2)


@pytest.mark.parametrize("name", [*NUMERIC, "groups", "clusters", "rho"])
def test_mismatched_lengths_are_refused(rows, name):
    with pytest.raises(gls.InputError, match="39"):
        fit(rows | {name: rows[name][1:]})


def test_no_rows_are_refused(rows):
    with pytest.raises(gls.InputError, match="no rows"):
        gls.fit([], [], y_err=1)
    with pytest.raises(gls.InputError, match="No rows are left"):
        fit(spoil(rows, "x", np.nan, range(40)), missing="drop")
    with pytest.raises(gls.InputError, match="0 rows with weight"):
        fit(rows | {"weights": np.zeros(40)})


def test_a_predictor_named_twice_is_refused():
    with pytest.raises(gls.InputError, match="'a' twice"):
        gls.fit(["a", "a"], "y", data={"a": [1, 2, 3], "y": [1, 2, 4]}, y_err=1)


def test_the_limit_on_predictors():
    x = np.random.default_rng(0).normal(size=(2 * MAX_PREDICTORS, MAX_PREDICTORS + 1))
    found = gls.fit(x[:, 1:], x.sum(axis=1), method="ols")
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(x)), x[:, 1:]]), x.sum(axis=1))[0]
    assert list(found.params.values()) == pytest.approx(expected)
    with pytest.raises(gls.InputError, match=f"1 to {MAX_PREDICTORS}"):
        gls.fit(x, x[:, 0], y_err=1)


FLAGS = {
    "x": [1, 2, 3, 4, np.nan],
    "y": [1, 2, 3, 4, 5],
    "e": [0.1, np.nan, 0.3, np.nan, 0.5],
    "flag": [0, 1, 0, 2, 7],
    "wall": ["C", "W", "C", "W", "Be"],
}


def read(**options):
    options = {"data": FLAGS, "missing": "drop"} | options
    return read_dataset("x", "y", positive=False, threads=SERIAL, **options)


@pytest.mark.parametrize("errors", [{"y_err": "e"}, {"err": {"y": "e"}}])
def test_a_limit_needs_no_error(errors):
    found = read(upper_limit=[False, True, False, False, True], lower_limit="flag == 2", **errors)
    assert found.limits.tolist() == [0, 1, 0, -1]
    assert found.errors[-1].values.tolist() == [0.1, 0, 0.3, 0]
    assert read(lower_limit="flag == 2", **errors).limits.tolist() == [0, 0, -1]
    assert read(upper_limit="flag == 7", **errors).limits is None


def test_categories_lose_the_levels_of_dropped_rows():
    for categories in ("wall", ["wall"], {"wall": FLAGS["wall"]}):
        ((category, labels),) = read(categories=categories).categories
        assert (*category[:2], list(labels.codes)) == ("wall", ("C", "W"), [0, 1, 0, 1])
    assert read(categories={"wall": ["C", None, "C", "W", "W"]}).n == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"upper_limit": "flag"}, "neither 0 nor 1 in row 3 "),
        ({"upper_limit": "flag > 0", "lower_limit": "flag > 1"}, "both .* in row 3 "),
        ({"upper_limit": [0, 1]}, "2 rows"),
        ({"categories": ["wall", "wall"]}, "different column names"),
        ({"categories": np.arange(5)}, "dict"),
    ],
)
def test_refusals_of_limits_and_categories(options, message):
    with pytest.raises(gls.InputError, match=message):
        read(**options)
