import re

import numpy as np
import pytest

import gls

X = np.geomspace(1, 30, 300)


def draw(kind, seed, x=X):
    z, mean = np.random.default_rng(seed).normal(size=len(x)), 5 * x**0.8
    return {"additive": mean + z, "log": mean * np.exp(0.4 * z), "relative": mean * (1 + 0.4 * z)}[
        kind
    ]


def chosen(fit):
    return (
        "log"
        if fit.model.logs_y
        else "relative"
        if fit.sigma_obs_form == "relative"
        else "additive"
    )


@pytest.mark.parametrize("kind", ["additive", "log", "relative"])
def test_the_form_of_the_scatter_is_found_and_told(kind):
    for seed in range(4):
        found = gls.fit(X, draw(kind, seed), model="a * x**b")
        assert chosen(found) == kind
        assert abs(found.params["b"] - 0.8) < 3.5 * found.stderr["b"]
    assert f"The scatter is {'additive' if kind == 'additive' else 'relative'}" in found.summary()


@pytest.mark.parametrize("kind", ["additive", "log"])
def test_outliers_and_offsets_do_not_sway_the_choice(kind):
    y, groups = draw(kind, 0), np.arange(300) % 5
    y[::23] *= 3
    y = y + 9 * groups if kind == "additive" else y * 1.5**groups
    assert chosen(gls.fit(X, y, model="a * x**b + c * 0", fixed={"c": 0}, groups=groups)) == kind


def test_the_choice_gives_the_fit_that_naming_it_does():
    rows = {"x": X, "y": draw("log", 0), "model": "a * x**b"}
    assert gls.fit(**rows).params == gls.fit(**rows, scale="log").params
    for option in {"scale": "linear"}, {"sigma_obs": "constant"}, {"method": "ols"}:
        assert chosen(gls.fit(**rows, **option)) == "additive"


def test_many_fits_choose_together():
    fits = gls.fit_many(X, draw("log", 0), model="a * x**b", by=np.arange(300) % 10)
    assert fits.model.scale == "log"


def test_black_holes_scatter_by_a_factor(data_dir):
    text = (data_dir / "mcconnell_ma_2013.txt").read_text()
    rows = [line.split() for line in text.splitlines() if re.match(r"\S+\t", line)]
    mass, low, high, speed, slow, fast = np.array([r[2:5] + r[6:9] for r in rows], float).T
    errors = {"x_err": (fast - slow) / 2, "y_err": (high - low) / 2}
    found = gls.fit(speed, mass, model=lambda x, A, b: A * x**b, **errors)
    built_in = gls.fit(speed, mass, model="loglinear", **errors)
    assert found.params["b"] == pytest.approx(built_in.params["x"], rel=1e-5)
    assert found.params["b"] == pytest.approx(5.4, abs=0.3)


def test_the_radial_acceleration_relation_in_dex(data_dir):
    x, x_err, y, y_err = np.loadtxt(data_dir / "RAR.mrt", skiprows=13).T
    errors = {"x_err": gls.dex(x_err), "y_err": gls.dex(y_err)}
    law, rng = "x / (1 - exp(-sqrt(x / g)))", np.random.default_rng(0)
    assert 1.1e-10 < gls.fit(10**x, 10**y, model=law, **errors).params["g"] < 1.2e-10
    y = np.log10(10**x / -np.expm1(-np.sqrt(10**x / 1.2e-10)))
    found = gls.fit(10 ** rng.normal(x, x_err), 10 ** rng.normal(y, y_err), model=law, **errors)
    assert abs(found.params["g"] - 1.2e-10) < 3 * found.stderr["g"] < 0.05e-10


def test_the_scales_are_compared_on_one_sample():
    """In logs many rows set the power; on the original scale only the few largest do."""
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 0.8, (3000, 2))
    y = (2 * x[:, 0] ** 1.5 + x[:, 1]) * rng.lognormal(0, 0.05, 3000)
    found = gls.fit(
        x, y, model=lambda x, a, b, power: a * x[0] ** power + b * x[1], start={"power": 1.6}
    )
    assert found.model.scale == "log"
    assert found.params["power"] == pytest.approx(1.5, abs=0.02)
