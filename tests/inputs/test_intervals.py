import astropy.units as u
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import gls
from gls.inputs.dataset import read_dataset
from gls.inputs.error_bars import asymmetric, between
from gls.threads import SERIAL

RNG = np.random.default_rng(5)
X = RNG.uniform(1, 9, 20)
Y = 3 * X**1.5 * RNG.lognormal(0, 0.2, 20)
DEX = RNG.uniform(0.05, 0.3, 20)
DATA = {"x": X, "y": Y, "low": 0.8 * Y, "high": 1.5 * Y, "g": np.resize(["p", "q"], 20)}


def deviations(data=DATA, **options):
    found = read_dataset("x", "y", data=data, positive=False, threads=SERIAL, groups="g", **options)
    bar = found.errors[-1]
    return bar.for_rows(found.n, found.groups) * (found.variables[-1].values if bar.relative else 1)


@pytest.mark.parametrize(
    "spec",
    [
        between("low", "high"),
        between(0.8 * Y, "1.5 * y"),
        asymmetric("y - low", 0.5 * Y),
        asymmetric("20%", "50%"),
        asymmetric("20%", 0.5 * Y),
        asymmetric(gls.by_group({"p": "20%", "q": "20%"}), gls.relative(0.5)),
        gls.by_group(dict.fromkeys("pq", asymmetric("20%", "50%"))),
        gls.relative(asymmetric(0.2, 0.5)),
        gls.relative(between(0.8, 1.5)),
        gls.dex(asymmetric(-np.log10(0.8), np.log10(1.5))),
        gls.dex(between("log10(low)", "log10(high)")),
    ],
)
def test_every_spelling_gives_the_width_of_the_shifted_lognormal(spec):
    # 1 + c (exp(s z) - 1) passes through 0.8, 1 and 1.5 at z = -1, 0 and 1; its slope at 0 is c s.
    s = optimize.brentq(lambda s: np.expm1(s) / np.expm1(-s) + 0.5 / 0.2, 0.1, 5)
    expected = Y * s * 0.5 / np.expm1(s)
    assert_allclose(deviations(y_err=spec), expected)
    assert_allclose(deviations(err={"y": spec}), expected)


@pytest.mark.parametrize("method", ["gls", "gls-robust"])
@pytest.mark.parametrize("model", ["loglinear", "power"])
def test_symmetric_intervals_give_the_plain_errors(model, method):
    def params(x_err, y_err):
        return gls.fit(X, Y, x_err=x_err, y_err=y_err, model=model, method=method).params

    factor = 10**DEX
    in_logs = params(between(X / 1.1, X * 1.1), between(Y / factor, Y * factor))
    assert in_logs == pytest.approx(params(gls.dex(np.log10(1.1)), gls.dex(DEX)), rel=1e-9)
    equal = params(asymmetric(0.1, 0.1), between(Y - DEX, Y + DEX))
    assert equal == pytest.approx(params(0.1, DEX), rel=1e-9)


def test_each_predictor_has_its_own_interval():
    x, expected = {"a": X * u.m, "b": DEX}, np.log(2) * 0.2
    for x_err in (
        {"a": asymmetric(10 * u.cm, 0.2)},
        [asymmetric(0.1, 0.2), None],
        asymmetric({"a": 0.1}, {"a": 0.2}),
    ):
        bars = read_dataset(x, Y, x_err=x_err, positive=True, threads=SERIAL).errors
        assert (bars[0].values, bars[1]) == (pytest.approx(expected), None)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (between("high", "low"), "both sides of its value in rows 0, 1.*'high' is"),
        (between("y", "high"), "both sides.*upper_limit"),
        (asymmetric("low - y", "high"), "both sides"),
        (asymmetric(0, 1), "both sides"),
        (asymmetric(-1, 1), "not negative"),
        (asymmetric(None, 1), "both sides"),
        (between(np.where(X > 5, np.nan, 0), "high"), "is missing"),
        (between("low", np.inf), "infinite"),
        (between([1, 2, 3], "high"), "3 rows"),
        (("low", "high"), "gls.asymmetric"),
    ],
)
def test_refusals(spec, message):
    with pytest.raises(gls.InputError, match=message):
        deviations(y_err=spec)


def test_the_black_holes_of_mcconnell_and_ma(data_dir):
    lines = (data_dir / "mcconnell_ma_2013.txt").read_text().splitlines()
    rows = [line.split() for line in lines if len(line.split()) > 18]
    columns = np.array([row[2:5] + row[6:9] for row in rows], float).T
    data = dict(zip(["M", "M0", "M1", "s", "s0", "s1"], columns, strict=True))
    err = {"M": between("M0", "M1"), "s": between("s0", "s1")}
    found = gls.fit("log10(s / 200)", "log10(M)", data=data, err=err)
    power = gls.fit("s", "M", data=data, err=err, model="loglinear")
    slope = found.params["log10(s / 200)"]
    assert slope == pytest.approx(power.params["s"], rel=1e-4)
    assert slope == pytest.approx(5.64, abs=0.32)  # as published, with its error
