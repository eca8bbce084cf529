import numpy as np
import pytest

import gls
from gls import fusion, simulate

GENERATORS = [
    simulate.threshold_database,
    simulate.line_with_outlier,
    simulate.noisy_power_law,
    simulate.errors_in_variables,
]


@pytest.mark.parametrize("generate", GENERATORS)
def test_the_seed_decides_the_data(generate):
    first, again, other = generate(seed=3), generate(seed=3), generate(seed=4)
    np.testing.assert_equal(first, again)
    assert any((first[name] != other[name]).any() for name in first)
    with pytest.raises(gls.InputError, match="seed"):
        generate(seed=-1)


def test_threshold_database_has_the_shape_of_the_papers():
    table = simulate.threshold_database()
    assert list(table) == ["TOK", "NE20", "BT", "S", "PTHR"]
    assert {len(column) for column in table.values()} == {645}
    assert set(table["TOK"]) == {f"SIM-{letter}" for letter in "ABCDEFG"}


def test_threshold_database_follows_martins_law_with_the_stated_errors():
    tables = [simulate.threshold_database(seed) for seed in range(100)]
    misses = np.log([table["PTHR"] / fusion.MARTIN08.predict(table) for table in tables])
    devices = [misses[:, tables[0]["TOK"] == label] for label in set(tables[0]["TOK"])]
    stated = np.linalg.norm([0.15, 0.717 * 0.06, 0.803 * 0.015, 0.941 * 0.04])
    within = np.mean([own.var(axis=1, ddof=1) for own in devices])
    offsets = np.array([own.mean(axis=1) for own in devices])
    assert within**0.5 == pytest.approx(stated, rel=0.015)
    assert offsets.std() == pytest.approx(0.10, rel=0.1)
    assert abs(offsets.mean()) < 0.012


def test_line_doubles_the_eighth_y():
    table = simulate.line_with_outlier(4000)
    x, y = table["x"].reshape(-1, 10), table["y"].reshape(-1, 10)
    doubled = np.where(np.arange(10) == 7, 2, 1)
    np.testing.assert_allclose(y.mean(axis=0), 3 * x.mean(axis=0) * doubled, atol=0.3)
    np.testing.assert_allclose(x.std(axis=0), 0.5, rtol=0.05)
    np.testing.assert_allclose(y.std(axis=0), 2 * doubled, rtol=0.05)
    assert (np.bincount(table["run"]) == 10).all()


def test_power_law_is_positive_with_truncated_normal_errors():
    table = simulate.noisy_power_law(4000)
    for factors in (table["x"][9::10] / 60, table["y"][9::10] / (0.8 * 60**1.4)):
        # The moments of N(1, 0.4) above zero.
        assert (factors.mean(), factors.std()) == pytest.approx((1.007, 0.391), abs=0.02)
    assert min(table["x"].min(), table["y"].min()) > 0


def test_plane_has_the_errors_scatter_and_outliers_asked_for():
    table = simulate.errors_in_variables(
        20_000, [2, -1], intercept=5, x_err=[0.1, 0.3], correlation=0.6, scatter=0.4, outliers=0.1
    )
    misses = table["y"] - 5 - table["x_true"] @ [2, -1]
    assert table["outlier"].sum() == 2000
    assert misses[table["outlier"]].mean() == pytest.approx(3, abs=0.04)
    assert misses[~table["outlier"]].std() == pytest.approx(np.hypot(0.4, 0.1), rel=0.02)
    np.testing.assert_allclose((table["x"] - table["x_true"]).std(axis=0), [0.1, 0.3], rtol=0.02)
    assert np.corrcoef(table["x_true"].T)[0, 1] == pytest.approx(0.6, abs=0.02)


def test_outliers_in_one_flat_x():
    table = simulate.errors_in_variables(10, x_err=0, outliers=0.2, outliers_in="x")
    np.testing.assert_allclose(table["x"] - table["x_true"], 3 * table["outlier"])


@pytest.mark.parametrize(
    "bad", [{"n": 0}, {"x_err": -1}, {"y_err": [1, 2]}, {"outliers": 10}, {"outliers_in": "z"}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(gls.InputError, match=next(iter(bad))):
        simulate.errors_in_variables(**bad)


def test_multi_machine_has_the_stated_spreads():
    rows = gls.simulate.multi_machine([1.0, 0.0], devices=300, rows=40, x_err=0.1, outliers=0.02)
    fit = gls.fit(["x1", "x2"], "y", data=rows, model="loglinear", x_err="10%", groups="device")
    assert list(fit.params.values()) == pytest.approx([1, 1, 0], abs=0.03)
    assert fit.offset_spread == pytest.approx(0.15, rel=0.15)
    assert rows["outlier"].sum() == 240
    assert fit.outliers[rows["outlier"]].mean() > 0.9
    exact = gls.simulate.multi_machine([1.0, 0.0], devices=300, x_err=0, y_err=0, scatter=0)
    own = gls.fit_many(["x1", "x2"], "y", by="device", data=exact, model="loglinear", method="ols")
    assert np.std(own.params["x1"]) == pytest.approx(0.1, rel=0.15)
    np.testing.assert_allclose(own.params["x2"], 0, atol=1e-9)


def test_multi_machine_takes_a_size_for_each_device():
    rows = gls.simulate.multi_machine(devices=2, rows=[1, 3])
    assert rows["device"].tolist() == ["D1", "D2", "D2", "D2"]
    with pytest.raises(gls.InputError, match="each of the 3 devices"):
        gls.simulate.multi_machine(devices=3, rows=[1, 3])
