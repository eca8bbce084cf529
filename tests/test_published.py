"""Published and certified values, and other libraries' answers."""

import re

import numpy as np
import odrpack
import pandas as pd
import pytest
import statsmodels.api as sm
from astropy.table import Table
from scipy import optimize
from scipy.optimize import curve_fit

import gls


def values(mapping):
    return list(mapping.values())


def assert_printed(found, printed):
    """Each number rounds to the digits printed."""
    for value, text in zip(found, printed.split(), strict=True):
        assert value == pytest.approx(float(text), abs=0.5 * 10.0 ** -len(text.partition(".")[2]))


def test_the_fusion_papers_distances():
    assert_printed(gls.distance(2, [0.3, 1.5], 6, [0.5, 2]), "5.682111 2.136237")


def test_the_fusion_papers_table_1():
    rng, count = np.random.default_rng(0), 2000
    true = np.tile([1.0, 4, 6, 13, 18, 24, 31, 37, 45, 49], (count, 1))
    x, y = rng.normal(true, 0.5), rng.normal(3 * true, 2)
    y[:, 7] *= 2
    rows = {"x_err": 0.5, "y_err": 2, "by": np.arange(count).repeat(10), "fixed": {"intercept": 0}}
    for method, slope in {"gls": 3.030, "ols": 3.519, "mle": 3.682, "tls": 3.68}.items():
        fits = gls.fit_many(x.ravel(), y.ravel(), method=method, **rows)
        assert fits.params["x"].mean() == pytest.approx(slope, abs=0.01)
        if method == "gls":
            assert fits.params["x"].std() == pytest.approx(0.030, abs=0.003)
            assert fits.sigma_obs.mean() == pytest.approx(5.51, abs=0.05)


@pytest.mark.parametrize(
    ("model", "method", "printed"),
    [
        ("loglinear", "gls", "110.9 3.810 0.679"),
        ("power", "gls", "78.9 3.833 0.630"),
        ("loglinear", "ols", "307.75 3.563"),
        ("power", "ols", "0.0628 5.369"),
        ("loglinear", "bayes", "133.7 3.760"),
        ("power", "bayes", "95.2 3.788"),
    ],
)
def test_the_galaxies(kernel, galaxies, model, method, printed):
    fit = gls.fit(**galaxies, model=model, method=method)
    assert_printed(values(fit.params) + [fit.sigma_obs] * (method == "gls"), printed)


def test_the_galaxies_by_divergence(galaxies):
    assert_printed([gls.fit(**galaxies, model="power", method="kld").params["x"]], "3.762")


@pytest.mark.parametrize(
    ("model", "method", "mean", "spread"),
    [
        ("loglinear", "ols", 3.56, 0.16),
        ("loglinear", "gls", 3.81, 0.17),
        ("power", "gls", 3.84, 0.2),
    ],
)
def test_the_galaxies_bootstrap(galaxies, model, method, mean, spread):
    found = gls.fit(**galaxies, model=model, method=method).bootstrap(10_000, seed=0)
    assert (found.mean["x"], found.stderr["x"]) == pytest.approx((mean, spread), abs=0.015)


def test_the_confinement_database(kernel, db5):
    names = ["IP", "BT", "NEL", "PLTH", "RGEO", "KAREA", "EPS", "MEFF"]
    errors = ["1%", "1.5%", "5%", "12%", "1%", "5%", "2.5%", "8%"]
    options = {"data": db5, "model": "loglinear", "x_err": errors, "y_err": "12%", "groups": "TOK"}
    fit, ols = (gls.fit(names, "TAUTH", method=method, **options) for method in ("gls", "ols"))
    assert_printed(
        values(fit.params),
        "0.078043 0.97909 0.24353 0.28391 -0.87660 1.89114 0.87623 0.50615 0.30753",
    )
    assert_printed(values(ols.params), "0.0806 1.134 0.072 0.175 -0.683 1.448 0.280 0.064 0.214")
    tau = fit.predict([15, 5.3, 10.3, 87, 6.2, 1.7, 0.32, 2.5])
    found = [fit.objective, fit.sigma_obs["JET"], fit.sigma_obs["TCV"], tau]
    assert_printed(found, "7509.604225 0.2065 0.6534 2.3986")


def test_yorks_line(data_dir):
    rows = pd.read_csv(data_dir / "pearson_york.csv")
    fit = gls.fit(rows.x, rows.y, x_err=rows.w_x**-0.5, y_err=rows.w_y**-0.5, method="tls")
    assert_printed(values(fit.params), "5.479910 -0.480533")


@pytest.mark.parametrize(("method", "printed"), [("mle", "39.7 2.176"), ("tls", "35.9 2.201")])
def test_hoggs_correlated_errors(data_dir, method, printed):
    x, y, x_err, y_err, rho = np.loadtxt(data_dir / "Hogg.txt")[4:].T
    fit = gls.fit(x, y, x_err=x_err, y_err=y_err, corr={("x", "y"): rho}, method=method)
    assert_printed(values(fit.params), printed)


@pytest.mark.filterwarnings("ignore:'degrees' did not parse")
def test_sparc_as_astropy_reads_it(data_dir):
    # The published slope, 3.85, has orthogonal scatter: none of the methods here is that estimator.
    table = Table.read(data_dir / "BTFR_Lelli2019.mrt", format="ascii.mrt")
    table = table[table["Vf"] > 0]
    log_mass, dex = table["log(Mb)"].value, table["e_log(Mb)"].value
    fit = gls.fit(
        "Vf",
        10**log_mass,
        data=table,
        x_err="e_Vf",
        y_err=gls.dex(dex),
        model="loglinear",
        method="gls",
    )
    speed, error = table["Vf"].value, table["e_Vf"].value
    in_logs = gls.fit(
        np.log10(speed), log_mass, x_err=error / speed / np.log(10), y_err=dex, method="gls"
    )
    assert fit.n == 123
    assert fit.params["Vf"] == pytest.approx(in_logs.params["x"])


def test_the_giant_stars_are_outliers(data_dir):
    fit = gls.fit(
        "log.Te", "log.light", data=pd.read_csv(data_dir / "starsCYG.csv"), method="gls-robust"
    )
    assert {11, 20, 30, 34} <= set(np.flatnonzero(fit.outliers) + 1) <= {7, 9, 11, 20, 30, 34}
    low, high = fit.conf_int()["log.Te"]
    assert 0 < low < 3.05 < high


def test_the_first_ten_hbk_rows_are_outliers(data_dir):
    fit = gls.fit(
        ["X1", "X2", "X3"], "Y", data=pd.read_csv(data_dir / "hbk.csv"), method="gls-robust"
    )
    assert np.flatnonzero(fit.outliers).tolist() == list(range(10))


def read_nist(data_dir, name):
    """Return x, y and, by parameter, any starts, the certified value and its error."""
    lines = (data_dir / "nist" / f"{name}.dat").read_text().splitlines()
    y, *x = np.loadtxt(lines[60:]).T
    rows = [
        found[1].split() for line in lines if (found := re.match(r"\s*(?:B\d|b\d =)\s(.*)", line))
    ]
    return np.transpose(x).squeeze(), y, np.array(rows, float).T


@pytest.mark.parametrize("name", ["Norris", "Longley"])
def test_nist_linear(kernel, data_dir, name):
    x, y, (certified, errors) = read_nist(data_dir, name)
    fit = gls.fit(x, y, method="ols")
    assert values(fit.params) == pytest.approx(certified, rel=1e-9)
    assert values(fit.stderr) == pytest.approx(errors, rel=1e-9)


NIST_MODELS = {
    "Misra1a": lambda x, b1, b2: b1 * (1 - np.exp(-b2 * x)),
    "Chwirut2": lambda x, b1, b2, b3: np.exp(-b1 * x) / (b2 + b3 * x),
    "DanWood": lambda x, b1, b2: b1 * x**b2,
    "Eckerle4": lambda x, b1, b2, b3: b1 / b2 * np.exp(-0.5 * ((x - b3) / b2) ** 2),
    "Bennett5": lambda x, b1, b2, b3: b1 * (b2 + x) ** (-1 / b3),
    "Thurber": lambda x, b1, b2, b3, b4, b5, b6, b7: (
        np.polyval([b4, b3, b2, b1], x) / np.polyval([b7, b6, b5, 1], x)
    ),
}


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("name", NIST_MODELS)
def test_nist_nonlinear(data_dir, name, start):
    x, y, (*starts, certified, errors) = read_nist(data_dir, name)
    given = {f"b{k + 1}": value for k, value in enumerate(starts[start])}
    fit = gls.fit(x, y, model=NIST_MODELS[name], method="ols", start=given)
    assert values(fit.params) == pytest.approx(certified, rel=1e-6)
    assert values(fit.stderr) == pytest.approx(errors, rel=1e-5)


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("name", [name for name in NIST_MODELS if name != "Bennett5"])
def test_nist_nonlinear_by_the_default_method(data_dir, name, start):
    x, y, (*starts, certified, errors) = read_nist(data_dir, name)
    given = {f"b{k + 1}": value for k, value in enumerate(starts[start])}
    fit = gls.fit(x, y, model=NIST_MODELS[name], start=given)
    assert (np.abs(values(fit.params) - certified) < 3 * errors).all()
    assert fit.outliers.mean() < 0.1


@pytest.mark.parametrize(("start", "y_err"), [(0, None), (1, None), (2, 0.00186)])
def test_the_default_follows_a_narrow_curved_valley(data_dir, start, y_err):
    """Bennett5 has outliers, one of 6.5 sigma, so the certified fit of all rows is no yardstick."""
    x, y, starts = read_nist(data_dir, "Bennett5")
    given = {f"b{k + 1}": value for k, value in enumerate(starts[start])}
    fit = gls.fit(x, y, y_err=y_err, model=NIST_MODELS["Bennett5"], start=given)
    assert np.flatnonzero(fit.outliers).tolist() == [0, 1, 49]
    kept = ~fit.outliers
    plain = optimize.curve_fit(NIST_MODELS["Bennett5"], x[kept], y[kept], starts[2], maxfev=10**5)[
        0
    ]
    assert (np.abs(values(fit.params) - plain) < values(fit.stderr)).all()


@pytest.mark.parametrize("m", [1, 3])
def test_tls_is_orthogonal_distance_regression(sample, m):
    rows = sample(80, m)
    theirs = odrpack.odr_fit(
        lambda x, beta: beta[0] + beta[1:] @ np.atleast_2d(x),
        rows["x"].T.squeeze(),
        rows["y"],
        np.ones(m + 1),
        weight_x=rows["x_err"].T.squeeze() ** -2,
        weight_y=rows["y_err"] ** -2,
        diff_scheme="central",
        sstol=1e-15,
        partol=1e-15,
    )
    fit = gls.fit(**rows, method="tls")
    assert values(fit.params) == pytest.approx(theirs.beta, abs=1e-6 * np.abs(theirs.beta).max())
    assert fit.objective == pytest.approx(theirs.sum_square, rel=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_bisquare_is_statsmodels_rlm(sample, seed):
    rows = sample(101, seed=seed)
    rows["y"][::9] += 15
    model = sm.RLM(rows["y"], sm.add_constant(rows["x"]), sm.robust.norms.TukeyBiweight())
    theirs = model.fit(maxiter=500, tol=1e-13, conv="coefs")
    fit = gls.fit(**rows, method="bisquare")
    assert values(fit.params) == pytest.approx(theirs.params, rel=1e-6)
    assert np.array_equal(fit.outliers, theirs.weights == 0)


@pytest.mark.parametrize("n", [5, 200])
def test_ols_is_statsmodels_ols(sample, n):
    rows = sample(n)
    theirs, fit = sm.OLS(rows["y"], sm.add_constant(rows["x"])).fit(), gls.fit(**rows, method="ols")
    assert values(fit.params) == pytest.approx(theirs.params, rel=1e-10)
    assert fit.cov == pytest.approx(theirs.cov_params(), rel=1e-9)
    assert np.array(values(fit.conf_int(0.9))) == pytest.approx(theirs.conf_int(0.1), rel=1e-9)
    assert fit.objective == pytest.approx(theirs.ssr, rel=1e-10)
    for kind in ("confidence", "prediction"):
        ends = theirs.get_prediction([[1, 9, 2]]).conf_int(obs=kind == "prediction")[0]
        assert gls.fit(rows["x"], rows["y"], method="ols").interval(
            [9, 2], kind=kind
        ) == pytest.approx(ends, rel=1e-6)
    wald = fit.test([gls.Constraint({"x1": 1, "x2": 2}, 1), gls.Constraint({"intercept": 1}, 2)])
    expected = theirs.f_test(([[0, 1, 2], [1, 0, 0]], [1, 2]))
    assert (wald.statistic / wald.df, wald.p_value) == pytest.approx(
        (expected.fvalue, expected.pvalue)
    )


def test_ols_of_a_function_is_curve_fit(sample):
    def law(x, a, b):
        return a * x**b

    x, y = (sample(m=1)[name].squeeze() for name in "xy")
    params, cov = curve_fit(law, x, y, xtol=1e-14, ftol=1e-14)
    for model in (law, "power"):
        fit = gls.fit(x, y, model=model, method="ols")
        assert values(fit.params) == pytest.approx(params, rel=1e-6)
        assert fit.cov == pytest.approx(cov, rel=1e-5)
