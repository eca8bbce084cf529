import numpy as np
import pytest
from numpy.testing import assert_allclose

import gls
from gls.expressions import parse
from gls.inputs.dataset import read_dataset
from gls.threads import SERIAL

N = 6
RNG = np.random.default_rng(3)
DATA = dict(zip("abcde", RNG.uniform(1, 2, (5, N)), strict=True))
DATA |= {"s": DATA["a"] ** 2 * np.resize([1, -1], N), "g": np.resize(["p", "q", "q"], N)}
IN_P = DATA["g"] == "p"

# Each column's error as it is spelled, and as standard deviations.
ERRORS = {
    "a": ("0.2%", 0.002 * DATA["a"]),
    "b": (0.003, np.full(N, 0.003)),
    "c": (gls.by_group({"p": "0.1%", "q": "0.3%"}), np.where(IN_P, 0.001, 0.003) * DATA["c"]),
    "d": (gls.dex("e / 1000"), np.log(10) * DATA["e"] / 1000 * DATA["d"]),
    "s": ("0.4%", 0.004 * np.abs(DATA["s"])),
}
ERR = {name: spec for name, (spec, _) in ERRORS.items()}
CORR = {("a", "s"): 0.5, ("b", "c"): "-e / 4", ("d", "b"): 0.3}
TEXTS = [
    "s",
    "-a * c**2",
    "abs(s) / a",
    "log10(d / a)",
    "10**b",
    "a + s * b - c",
    "hypot(c, d) / e",
]


def read(x, y, data=DATA, **options):
    return read_dataset(x, y, data=data, positive=False, threads=SERIAL, groups="g", **options)


def covariances(dataset):
    deviations = np.transpose(
        [
            bar.for_rows(N, dataset.groups) * (np.abs(own.values) if bar.relative else 1)
            for own, bar in zip(dataset.variables, dataset.errors, strict=True)
        ]
    )
    matrices = np.tile(np.eye(len(dataset.errors)), (N, 1, 1))
    for first, second, values in dataset.correlations:
        matrices[:, first, second] = matrices[:, second, first] = values
    return matrices * deviations[:, None] * deviations[:, :, None]


def measured(row, correlated):
    matrix = np.eye(5)
    if correlated:
        matrix[0, 4], matrix[1, 2], matrix[1, 3] = 0.5, -DATA["e"][row] / 4, 0.3
    deviations = np.array([own[row] for _, own in ERRORS.values()])
    covariance = (matrix + matrix.T - np.eye(5)) * np.outer(deviations, deviations)
    return [DATA[name][row] for name in ERRORS], covariance


@pytest.mark.parametrize("corr", [None, CORR])
def test_against_monte_carlo(corr):
    found, draws = covariances(read(TEXTS[:-1], TEXTS[-1], err=ERR, corr=corr)), 40_000
    for row in (0, 1):
        sample = np.random.default_rng(row).multivariate_normal(*measured(row, corr), draws)
        inputs = dict(zip(ERRORS, sample.T, strict=True)) | {"e": DATA["e"][row]}
        expected = np.cov([parse(text).evaluate(inputs) for text in TEXTS])
        scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
        assert_allclose(found[row] / scale, expected / scale, atol=4 * np.sqrt(2 / draws))


@pytest.mark.parametrize("corr", [None, CORR])
def test_against_the_uncertainties_package(corr):
    uncertainties = pytest.importorskip("uncertainties")
    log10 = pytest.importorskip("uncertainties.umath").log10
    found = covariances(read(TEXTS[:-1], TEXTS[-1], err=ERR, corr=corr))
    for row in range(N):
        a, b, c, d, s = uncertainties.correlated_values(*measured(row, corr))
        values = [s, -a * c**2, (s**2) ** 0.5 / a, log10(d / a), 10**b, a + s * b - c]
        values.append((c**2 + d**2) ** 0.5 / DATA["e"][row])
        assert_allclose(found[row], uncertainties.covariance_matrix(values), 1e-10, 1e-18)


def test_what_is_constant_stays_one_number():
    x = {"I": "abs(s) / 1e6", "P": "a / 1e6", "log": "log10(c)", "exact": "e", "sum": "d - 2.3"}
    err = {"s": "1%", "a": "12%", "b": "5%", "c": gls.dex(0.1), "d": 0.2}
    found = read(x, "b / a", err=err)
    assert [bar and (bar.values.tolist(), *bar[1:4]) for bar in found.errors] == [
        (0.01, True, False, False),
        (0.12, True, False, False),
        (pytest.approx(0.1), False, False, False),
        None,
        (0.2, False, False, False),
        (pytest.approx(0.13), True, False, False),
    ]
    ((first, second, value),) = found.correlations
    assert (first, second, value.tolist()) == (1, 5, pytest.approx(-12 / 13))
    by_group = read("a", "c / a", err={"a": "0.4%", "c": ERR["c"]}).errors[1]
    assert by_group.by_group
    assert_allclose(by_group.values, [np.hypot(0.004, 0.001), 0.005])


def test_either_response_gives_the_same_law():
    rng = np.random.default_rng(0)
    power = np.exp(rng.normal(0, 0.5, 200))
    data = {"P": power * rng.lognormal(0, 0.12, 200), "W": power**0.3 * rng.lognormal(0, 0.1, 200)}
    options = {"data": data, "model": "loglinear", "err": {"W": "10%", "P": "12%"}, "method": "tls"}
    energy, time = gls.fit("P", "W", **options), gls.fit("P", "W / P", **options)
    assert time.params["P"] == pytest.approx(energy.params["P"] - 1)
    assert time.stderr["P"] == pytest.approx(energy.stderr["P"])


def test_an_array_is_its_own_measured_column():
    x, y, options = DATA["a"], DATA["a"] + DATA["b"], {"method": "gls", "corr": {("x", "y"): 0.2}}
    by_column = gls.fit(x, y, err={"x": 0.1, "y": "5%"}, **options)
    assert by_column.params == gls.fit(x, y, x_err=0.1, y_err="5%", **options).params


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"err": {"ratio": 0.1}}, "'ratio' is made from them.*x_err"),
        ({"err": {"z": 1}}, "by measured column.*Valid names: a, b, c"),
        ({"err": "5%"}, "is a dict"),
        ({"err": {"a": 0.1}, "y_err": 0.1}, "in one way"),
        ({"err": {"a": "e - 1.5"}}, r"^err\['a'\] is negative"),
        ({"err": {"a": np.where(IN_P, np.nan, 1)}}, r"^err\['a'\] is missing .* rows 0, 3"),
        ({"err": {"a": 1, "c": 1}, "corr": {("a", "y"): 0.5}}, "by measured column"),
        ({"err": {"a": 1}, "corr": {("a", "b"): 0.5}}, "'b' has no error bar"),
        ({"err": {"a": 1, "b": 1}, "corr": {("a", "b"): 1.5}}, "outside -1 to 1"),
        ({"err": {"c": 1}, "data": DATA | {"c": 1.0 * IN_P}}, "error of .*undefined.*'c' is 0"),
        ({"err": {"a": 1}, "y": {"a": DATA["e"]}}, "two different columns called 'a'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(gls.InputError, match=message):
        read(**{"x": {"ratio": "a / b"}, "y": "sqrt(c)"} | options)
