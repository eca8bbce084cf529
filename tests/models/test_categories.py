import numpy as np
import pandas as pd
import pytest

import gls
from gls import fusion

METHODS = ["gls", "gls-robust", "ols", "mle", "tls", "bisquare", "bayes", "kld"]
ERRORS = {"x_err": {"x": "3%"}, "y_err": "5%", "corr": {("x", "y"): 0.3}}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.uniform(1, 9, 120), "wall": rng.choice(["C", "W", "Be"], 120)})
    rows["device"] = np.arange(120) % 4
    factors = rows.wall.map({"Be": 1, "C": 1.3, "W": 0.7})
    rows["y"] = 2 * rows.x**0.5 * factors * np.exp(rng.normal(0, 0.08, 120))
    return rows


def fit(table, model="loglinear", **options):
    return gls.fit("x", "y", data=table, model=model, categories=["wall"], **options)


@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
@pytest.mark.parametrize("method", METHODS)
def test_a_level_is_one_more_exact_predictor(table, model, method):
    found = fit(table, model, method=method, groups="device", **ERRORS)
    coding = "{}" if model == "linear" else "exp({})"
    x = {"x": "x"} | {f"wall[{k}]": coding.format(f"wall == '{k}'") for k in "CW"}
    by_hand = gls.fit(x, "y", data=table, model=model, method=method, groups="device", **ERRORS)
    params, errors = by_hand.params, by_hand.stderr
    for name in ("wall[C]", "wall[W]") if model != "linear" else ():
        params[name] = np.exp(params[name])
        errors[name] *= params[name]
    assert list(found.params) == list(params)
    assert found.params == pytest.approx(params, rel=1e-6)
    assert found.stderr == pytest.approx(errors, rel=1e-5)
    ends = by_hand.conf_int()["wall[W]"]
    ends = ends if model == "linear" else np.exp(ends)
    assert found.conf_int()["wall[W]"] == pytest.approx(ends, rel=1e-5)
    for kind in "confidence", "prediction":
        expected = by_hand.interval(table, kind=kind, group=1)
        np.testing.assert_allclose(found.interval(table, kind=kind, group=1), expected, rtol=1e-5)


def test_points_give_their_level_and_a_saved_fit_knows_them(table, tmp_path):
    found = fit(table)
    found.save(tmp_path / "fit.json")
    loaded, (prefactor, exponent, carbon, tungsten) = (
        gls.load(tmp_path / "fit.json"),
        found.params.values(),
    )
    assert (carbon, tungsten) == pytest.approx((1.3, 0.7), abs=0.04)
    assert loaded.summary() == found.summary()
    assert "^wall[W]" in found.summary()
    expected = prefactor * 4**exponent * np.array([tungsten, 1, carbon])
    assert loaded.predict({"x": 4, "wall": ["W", "Be", "C"]}) == pytest.approx(expected)
    assert loaded.predict({"x": 4, "wall": "W"}) == pytest.approx(expected[0])
    assert found.predict(found.measurements.x) == pytest.approx(found.predict(table))
    assert found.predict(table.iloc[3]) == pytest.approx(found.predict(table)[3])
    assert list(found.ranges) == ["x"]


def test_levels_may_be_numbers_or_come_from_an_expression(table):
    found = gls.fit("x", "y", data=table, categories={"d": "device", "late": "device * 1.0 > 9"})
    assert list(found.params) == ["intercept", "x", "d[1]", "d[2]", "d[3]"]
    values = [found.predict({"x": 2} | own) for own in ({"d": "2"}, {"d": 2.0}, {"device": 2})]
    assert values[0] == values[1] == values[2]


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ({"x": 1}, "lack 'wall': give one of Be, C, W"),
        ({"x": 1, "wall": "Mo"}, "'Mo'"),
        ({"x": 1, "wall": ["W", None]}, "missing in row 1"),
        ([1.0], "by name: x, wall"),
    ],
)
def test_points_without_a_known_level_are_refused(table, point, message):
    with pytest.raises(gls.InputError, match=message):
        fit(table).predict(point)


def test_restrictions_are_on_the_factor(table):
    assert fit(table, fixed={"wall[W]": 0.75}).params["wall[W]"] == 0.75
    assert fit(table, bounds={"wall[W]": (0.8, None)}).on_bounds == ["wall[W]"]
    tied = fit(table, constraints=gls.Constraint({"wall[C]": 1, "wall[W]": -2})).params
    assert tied["wall[C]"] == pytest.approx(2 * tied["wall[W]"])
    found = fit(table)
    assert found.test(gls.Constraint({"wall[W]": 1}, found.params["wall[W]"])).p_value > 0.999
    with pytest.raises(gls.InputError, match="add factors"):
        fit(table, constraints=gls.Constraint({"wall[C]": 1, "wall[W]": 1}, 2))


def test_refits_and_rounding_give_factors(table):
    found = fit(table, groups="device")
    factor = found.params["wall[W]"]
    assert found.bootstrap(40, seed=0).params["wall[W]"] == pytest.approx(factor, abs=0.03)
    without = fit(table[table.device != 0], groups="device").params["wall[W]"]
    assert found.leave_one_out().params["wall[W]"][0] == pytest.approx(without, rel=1e-4)
    rounded = found.rounded(1)
    assert list(rounded.params.values())[1:] == [0.5, 1.3, 0.7]
    assert rounded.predict({"x": 1, "wall": "W"}) == pytest.approx(
        0.7 * rounded.params["prefactor"]
    )


def test_many_fits_name_the_subset_that_lacks_a_level(table):
    rows = table[(table.device != 2) | (table.wall != "W")]
    with pytest.warns(gls.ConvergenceWarning):
        fits = gls.fit_many("x", "y", data=rows, by="device", model="loglinear", categories="wall")
    assert fits[1].params == pytest.approx(fit(rows[rows.device == 1]).params)
    assert "'wall[W]': each level" in fits.failures[2]


def test_a_plot_has_a_line_for_each_level(table):
    pytest.importorskip("matplotlib")
    names = [text.get_text() for text in fit(table).plot().get_legend().get_texts()]
    assert {"gls-robust, wall Be", "wall C", "wall W"} <= set(names)


def test_refusals_point_the_way(table):
    with pytest.raises(gls.InputError, match="0 and 1 in categories="):
        gls.fit(["x", "wall == 'W'"], "y", data=table, model="loglinear")
    with pytest.raises(gls.InputError, match="needs a built-in model"):
        fit(table, "a * x**b")
    with pytest.raises(gls.InputError, match="use groups="):
        gls.fit(np.arange(300), np.arange(300), categories={"shot": np.arange(300)})


def test_fusion_takes_levels_as_dimensionless_and_knows_renamed_predictors():
    rng = np.random.default_rng(1)
    data = {name: rng.uniform(1, 3, 200) for name in fusion.IPB98Y2.exponents}
    data["wall"] = rng.choice(["C", "W"], 200)
    data["TAUTH"] = fusion.IPB98Y2.predict(data) * np.where(data["wall"] == "W", 0.8, 1)
    data["TAUTH"] *= np.exp(rng.normal(0, 1e-4, 200))
    x = {"P" if name == "PLTH" else name: name for name in fusion.IPB98Y2.exponents}
    found = gls.fit(x, "TAUTH", data=data, model="loglinear", categories="wall")
    plain = gls.fit(x, "TAUTH / where(wall == 'W', 0.8, 1)", data=data, model="loglinear")
    assert fusion.h_factor(data, found) == pytest.approx(1, abs=1e-3)
    assert found.predict(data) == pytest.approx(data["TAUTH"], rel=1e-3)
    assert fusion.dimensionless(found).params["size"] == pytest.approx(0, abs=0.02)
    assert fusion.kadomtsev(found).coefficients["P"] == -3
    assert found.params["P"] == pytest.approx(plain.params["P"], abs=1e-4)
