from types import SimpleNamespace

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import gls
from gls import InputError, fusion

FIVE = {"IP": 0.98, "BT": 0.24, "NEL": 0.28, "PLTH": -0.6, "RGEO": 1.5}
FULL = FIVE | {"EPS": 0.5, "KAREA": 0.9, "MEFF": 0.3}


def fit_of(exponents, seed=0):
    params = {"prefactor": 0.07} | exponents
    root = np.random.default_rng(seed).normal(0, 1e-3, (len(params), len(params)))
    return SimpleNamespace(params=params, cov=root @ root.T)


def test_laws_give_the_usual_figures_for_iter():
    written_out = 0.0562 * 15**0.93 * 5.3**0.15 * 10.3**0.41 * 87**-0.69 * 6.2**1.97
    written_out *= 1.7**0.78 * 0.32**0.58 * 2.5**0.19
    assert fusion.IPB98Y2.predict(fusion.ITER) == pytest.approx(written_out, rel=1e-14)
    assert round(written_out, 1) == 3.6
    both = fusion.ITER_THRESHOLD | {"NE20": [0.5, 1.0]}
    assert fusion.MARTIN08.predict(both).round().tolist() == [52, 86]


def test_a_confinement_density_cannot_reach_the_threshold_law_in_the_wrong_unit():
    with pytest.raises(InputError, match="NE20"):
        fusion.MARTIN08.predict(fusion.ITER | {"S": 678})


def test_ipb98_in_dimensionless_variables():
    law = fusion.dimensionless(fusion.IPB98Y2)
    known = {"rho_star": -2.7, "beta": -0.9, "nu_star": -0.01, "q": -3.0, "size": 0.0}
    known |= {"EPS": 0.73, "KAREA": 3.3, "MEFF": 0.96}
    # The known figures are rounded, and so are the exponents that 1 / 0.31 magnifies.
    assert law.params == pytest.approx(known, abs=0.03)
    assert law.stderr is None
    assert "rho_star" in str(law)


def test_the_dimensionless_law_is_the_same_law_on_random_plasmas():
    exponents = FULL | {"DELTA": 0.36}
    found = fusion.dimensionless(exponents, others=["DELTA"]).params
    law, ratios = fusion.ScalingLaw(1.0, exponents), []
    for i, b, n, t, r, eps, kappa, m, delta in np.random.default_rng(1).uniform(0.5, 2, (20, 9)):
        energy = n * t * r * (eps * r) ** 2 * kappa
        point = {"IP": i, "BT": b, "NEL": n, "RGEO": r, "EPS": eps, "KAREA": kappa, "MEFF": m}
        point["DELTA"] = delta
        power = brentq(
            lambda p, at, w: p ** (1 + FULL["PLTH"]) * law.predict(at | {"PLTH": 1}) - w,
            1e-12,
            1e12,
            (point, energy),
            xtol=1e-30,
            maxiter=500,
        )
        q = b * (eps * r) ** 2 * kappa / (r * i)
        point |= {"rho_star": np.sqrt(m * t) / (b * eps * r), "beta": n * t / b**2, "q": q}
        point |= {"nu_star": n * r * q / (t**2 * eps**1.5), "size": r}
        ratios.append(b / m * energy / power / np.prod([point[k] ** a for k, a in found.items()]))
    assert_allclose(ratios, 1, rtol=1e-10)


def test_the_size_exponent_measures_the_violation_of_the_kadomtsev_constraint():
    constraint = fusion.kadomtsev()
    excess = sum(c * FIVE[name] for name, c in constraint.coefficients.items()) - constraint.equals
    size = fusion.dimensionless(FIVE).params["size"]
    assert size == pytest.approx(excess / (4 * (1 + FIVE["PLTH"])))
    obeying = FIVE | {"RGEO": FIVE["RGEO"] - excess / 4}
    assert fusion.dimensionless(obeying).params["size"] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("exponents", [FIVE, dict(reversed(FULL.items()))])
def test_errors_match_finite_differences(exponents):
    fit = fit_of(exponents)

    def shifted(name, step):
        moved = fit.params | {name: fit.params[name] + step}
        return np.array(list(fusion.dimensionless(moved).params.values()))

    jacobian = np.transpose([(shifted(k, 1e-6) - shifted(k, -1e-6)) / 2e-6 for k in fit.params])
    law = fusion.dimensionless(fit)
    assert len(law.params) == len(exponents)
    assert_allclose(law.cov, jacobian @ fit.cov @ jacobian.T, rtol=1e-6)
    assert_allclose(list(law.stderr.values()), np.sqrt(np.diag(law.cov)))


def test_one_renaming_serves_every_function():
    names = {"IP": "Ip", "EPS": "eps", "TAUTH": "tau"}

    def renamed(values):
        return {names.get(name, name): value for name, value in values.items()}

    assert fusion.kadomtsev(names=names).coefficients == renamed(fusion.kadomtsev().coefficients)
    plain = fusion.dimensionless(FULL).params
    assert fusion.dimensionless(renamed(FULL), names=names).params == renamed(plain)
    point = fusion.ITER | {"TAUTH": 3.0}
    assert fusion.h_factor(renamed(point), names=names) == fusion.h_factor(point)


def test_h_factors_take_magnitudes_and_keep_missing_values():
    tau = fusion.IPB98Y2.predict(fusion.ITER)
    table = pd.DataFrame(fusion.ITER | {"IP": [15, -15, 15], "TAUTH": [tau, 1.2 * tau, None]})
    assert_allclose(fusion.h_factor(table), [1, 1.2, np.nan])
    assert_allclose(fusion.h_factor(table.convert_dtypes()), [1, 1.2, np.nan])
    masked = fusion.ITER | {"TAUTH": np.ma.array([tau, -999], mask=[False, True])}
    assert_allclose(fusion.h_factor(masked), [1, np.nan])


def test_the_laws_agree_with_their_sources():
    at = SimpleNamespace(**fusion.ITER)
    l_mode = 0.048 * at.IP**0.85 * at.RGEO**1.2 * at.AMIN**0.3 * (at.NEL / 10) ** 0.1 * at.BT**0.2
    l_mode *= np.sqrt(at.KAPPA * at.MEFF / at.PLTH)
    assert fusion.ITER89P.predict(fusion.ITER) == pytest.approx(l_mode)
    assert fusion.ITPA20.predict(fusion.ITER) == pytest.approx(3.07, abs=0.03)
    # The source of the DEMO point gives 4.074 s at H = 1.1, and 2651 m^3.
    demo = fusion.DEMO | {"TAUTH": 4.074}
    assert fusion.h_factor(demo, names={"KAREA": "KAPPAA"}) == pytest.approx(1.1, abs=0.005)
    assert demo["VOL"] == pytest.approx(2651, rel=1e-3)
    assert fusion.IPB98Y2.predict(fusion.POINTS["SPARC"]) == pytest.approx(0.77, abs=0.002)


def test_units_are_honoured():
    expected = fusion.IPB98Y2.predict(fusion.ITER)
    given = {"IP": 15000 * u.kA, "NEL": 1.03e14 / u.cm**3, "RGEO": 620 * u.cm, "MEFF": 2.5 * u.u}
    assert fusion.IPB98Y2.predict(fusion.ITER | given) == pytest.approx(expected)
    in_si = fusion.to_si(fusion.ITER | {"WTH": 87 * expected})
    del in_si["EPS"]
    assert fusion.h_factor(in_si | {"IP": 15 * u.MA}, si=True) == pytest.approx(1)


def test_the_official_database_is_read_in_its_si_units(data_dir):
    table = pd.read_csv(data_dir / "HDB5_STD5.csv")
    with pytest.raises(InputError, match="si=True"):
        fusion.h_factor(table)
    # ITPA20 was fitted with device weights to about these rows, so their mean H20 is 1.
    rows = table.query("PHASE != 'H' and MEFF <= 3.4")
    corrected = rows.TAUTH * rows.TAUC93.where(rows.TOK.isin(["ASDEX", "PDX"]), 1)
    logs = np.log(fusion.h_factor(rows.assign(TAUTH=corrected), fusion.ITPA20, si=True))
    known = ~np.isnan(logs)
    mean = np.average(logs[known], weights=fusion.device_weights(rows.TOK[known]))
    assert mean == pytest.approx(0, abs=0.05)


@pytest.fixture(scope="module")
def plasmas():
    rng = np.random.default_rng(4)
    table = pd.DataFrame({name: fusion.ITER[name] * rng.lognormal(0, 0.3, 60) for name in FULL})
    table["TAUTH"] = fusion.IPB98Y2.predict(table) * rng.lognormal(0, 0.1, 60)
    table["VOL"] = 2 * np.pi**2 * table.RGEO**3 * table.EPS**2 * table.KAREA
    return table.assign(AMIN=table.EPS * table.RGEO, WTH=table.TAUTH * table.PLTH)


def ols(x, y, table, **options):
    return gls.fit(x, y, data=table, model="loglinear", method="ols", **options)


@pytest.mark.parametrize("y", ["TAUTH", "WTH", "WTH / PLTH"])
@pytest.mark.parametrize(
    "changes", [{"EPS": "AMIN"}, {"KAREA": "VOL", "IP": "abs(IP) / BT"}, {"RGEO": "AMIN**2"}]
)
def test_every_parametrisation_is_the_same_law(plasmas, changes, y):
    x = [changes.get(name, name) for name in FULL]
    usual, found = ols(list(FULL), "TAUTH", plasmas), ols(x, y, plasmas)
    expected, law = fusion.dimensionless(usual), fusion.dimensionless(found)
    assert law.params == pytest.approx(expected.params)
    assert law.stderr == pytest.approx(expected.stderr)
    assert fusion.kadomtsev(found) == fusion.kadomtsev(x, y)
    assert str(found.test(fusion.kadomtsev())) == str(found.test(fusion.kadomtsev(x, y)))
    bound = ols(x, y, plasmas, constraints=fusion.kadomtsev())
    assert fusion.dimensionless(bound).params["size"] == pytest.approx(0, abs=1e-9)
    assert_allclose(fusion.h_factor(plasmas, found), np.exp(usual.residuals))


def test_the_constraint_follows_the_dimensions():
    x = {
        "I": "abs(IP) / 1e6",
        "n": "NE20",
        "R": "RGEO",
        "a": "r",
        "shape": "1 + r / RGEO",
        "z": "Z",
    }
    found = fusion.kadomtsev(x, "WTH", names={"AMIN": "r"}, others=["Z"])
    assert found == gls.Constraint({"I": -1, "n": -8, "R": 4, "a": 4}, equals=2)
    without = {name: value for name, value in FULL.items() if name != "BT"}
    expected = fusion.dimensionless(FULL | {"BT": 0}).params
    assert fusion.dimensionless(without).params == pytest.approx(expected)


def test_another_elongation_serves_as_kappa():
    law = {"KAPPAA" if name == "KAREA" else name: value for name, value in FULL.items()}
    assert fusion.dimensionless(law).params["KAPPAA"] == fusion.dimensionless(FULL).params["KAREA"]


def test_h_factors_of_a_fit(plasmas):
    fit = ols(list(FULL), "TAUTH", plasmas)
    in_si = pd.DataFrame(fusion.to_si(plasmas)).assign(BT=-plasmas.BT.where(plasmas.index > 0))
    assert_allclose(fusion.h_factor(in_si, fit, si=True), [np.nan, *np.exp(fit.residuals[1:])])
    assert fusion.h_factor(fusion.ITER | {"TAUTH": 2 * fit.predict(fusion.ITER)}, fit) == 2
    with pytest.raises(InputError, match="not in the units of the fit"):
        fusion.h_factor(in_si, fit)


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pd.Categorical])
def test_device_weights(kind):
    devices = ["JET"] * 8 + ["TCV"] * 4 + ["JET"] * 8
    assert_allclose(fusion.device_weights(kind(devices)), [1 / 3] * 8 + [0.4] * 4 + [1 / 3] * 8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fusion.dimensionless(FIVE | {"radius": 0.5}), "'radius' are not known"),
        (lambda: fusion.dimensionless(FIVE | {"RGEO + AMIN": 0.5}), "no product of powers"),
        (lambda: fusion.kadomtsev(["RGEO + IP"]), "no single dimension"),
        (lambda: fusion.kadomtsev(["RGEO"], "energy"), "'energy' are not known"),
        (lambda: fusion.IPB98Y2.predict(fusion.to_si(fusion.ITER)), "'IP' .*si=True"),
        (lambda: fusion.IPB98Y2.predict(fusion.ITER, si=True), "'IP' .*drop si=True"),
        (lambda: fusion.IPB98Y2.predict(fusion.ITER | {"IP": 15 * u.m}), "does not convert"),
        (lambda: fusion.dimensionless(FIVE | {"intercept": 0.5}), "power law"),
        (lambda: fusion.dimensionless(FIVE | {"PLTH": -1}), "not -1"),
        (lambda: fusion.dimensionless(FIVE, others=["ETA"]), "ETA"),
        (lambda: fusion.kadomtsev(names={"Ip": "IP"}), "Did you mean 'IP'"),
        (lambda: fusion.kadomtsev(names={"IP": "BT"}), "same name"),
        (lambda: fusion.IPB98Y2.predict(fusion.ITER | {"NEL": [1, -999]}), r"NEL.*\[1\]"),
        (lambda: fusion.IPB98Y2.predict(fusion.ITER | {"NEL": "high"}), "numbers"),
        (lambda: fusion.device_weights("TOK"), "not its name"),
        (lambda: fusion.device_weights(["JET", None]), "no label"),
        (lambda: fusion.device_weights(["JET", np.nan]), "no label"),
        (lambda: fusion.device_weights(["JET", pd.NA]), "no label"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
