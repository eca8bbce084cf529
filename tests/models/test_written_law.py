import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gls
from gls.estimators.choice import read_problem
from gls.expressions import Program, parse
from gls.expressions.logs import through_logs
from gls.models.differences import Differences
from gls.models.exact_rows import ExactRows
from gls.presentation.mathematics import typeset
from gls.threads import SERIAL

METHODS = ["gls", "gls-robust", "ols", "mle", "tls", "bisquare", "bayes", "kld"]
CORRELATED = {"corr": {("x1", "y"): -0.4, ("x1", "x2"): 0.6}}
POWER, PLANE = "c * x1**a * x2**b", "c + a * x1 + b * x2"
LOSS = "E + A / N**alpha + B / D**beta"


def power(x, c, a, b):
    return c * x[0] ** a * x[1] ** b


def plane(x, c, a, b):
    return c + a * x[0] + b * x[1]


def values(found):
    return list(found.params.values())


@pytest.fixture(scope="module")
def runs():
    rng = np.random.default_rng(0)
    n, d = 10 ** rng.uniform(7, 10, 200), 10 ** rng.uniform(9, 12, 200)
    loss = (1.69 + 406 / n**0.34 + 410 / d**0.28) * np.exp(rng.normal(0, 0.005, 200))
    return {"N": n, "D": d, "loss": loss, "set": np.arange(200) % 4}


@pytest.mark.parametrize("model", [POWER, power])
@pytest.mark.parametrize("method", METHODS)
def test_on_the_log_scale_a_power_law_is_loglinear(sample, model, method):
    rows = sample() | CORRELATED | {"method": method}
    found, built_in = gls.fit(**rows, model=model, scale="log"), gls.fit(**rows, model="loglinear")
    assert values(found) == pytest.approx(values(built_in), rel=1e-5)
    assert found.objective == pytest.approx(built_in.objective, rel=1e-6)
    assert_allclose(found.cov, built_in.cov, rtol=2e-3)
    assert_allclose(found.residuals, built_in.residuals, atol=1e-6)
    assert found.predict([4, 2]) == pytest.approx(built_in.predict([4, 2]), rel=1e-6)


@pytest.mark.parametrize("model", [POWER, power])
@pytest.mark.parametrize("group", [None, 1])
def test_on_the_log_scale_intervals_are_factors(sample, model, group):
    rows = sample(120, groups=8) | {"group_effects": "offsets"}
    rows["y"] *= np.exp(np.random.default_rng(1).normal(0, 0.7, 120) + 0.5 * rows["groups"])
    found, built_in = gls.fit(**rows, model=model, scale="log"), gls.fit(**rows, model="loglinear")
    for kind in "confidence", "prediction":
        point = {"x": [4, 2], "group": group, "kind": kind}
        assert found.interval(**point) == pytest.approx(built_in.interval(**point), rel=1e-3)
    assert found.interval(**point, x_err="20%")[0] > 0
    assert found.probability([4, 2], below=0, group=group) == 0


@pytest.mark.parametrize("model", [PLANE, plane])
def test_a_plane_of_noisy_correlated_predictors_has_the_built_in_covariance(model):
    rng = np.random.default_rng(2)
    x, errors = rng.normal(size=(300, 2)), rng.uniform(0.3, 0.6, (300, 2))
    y = 1 + x @ [2, -1] + rng.normal(0, 0.5, 300)
    x += errors * rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 300)
    rows = {"x_err": errors, "y_err": 0.3, "corr": {("x1", "y"): -0.2, ("x1", "x2"): 0.6}}
    found, built_in = gls.fit(x, y, model=model, scale="linear", **rows), gls.fit(x, y, **rows)
    assert values(found) == pytest.approx(values(built_in), rel=1e-6)
    assert_allclose(found.cov, built_in.cov, rtol=1e-4)


@pytest.mark.parametrize(
    ("scale", "follows", "freezes"),
    [
        ("log", False, False),
        ("linear", False, False),
        ("linear", True, False),
        ("linear", True, True),
    ],
)
def test_exact_derivatives_agree_with_differences(sample, scale, follows, freezes):
    law = "c * x1**a * exp(b * x2) + hypot(x1, a) / 9"
    table = read_problem(**sample() | CORRELATED, threads=SERIAL, model=law, scale=scale).table
    slots, formula, theta = table.slots(0), table.formula, table.guesses[0] * 1.02
    exact = ExactRows(formula.law, slots, follows, freezes)
    rough = Differences(formula.fitted, slots, follows, freezes)
    for own, expected in zip(*(s.values_and_noise(theta) for s in (exact, rough)), strict=True):
        assert_allclose(own, expected, atol=1e-5 * np.abs(expected).max())
    assert_allclose(exact.moments(theta), exact.values(theta)[:2])
    if not follows:
        factors = np.random.default_rng(0).normal(size=(2, len(slots.y)))
        expected = rough.curvature(*factors)
        assert_allclose(exact.curvature(*factors), expected, atol=3e-3 * np.abs(expected).max())


@pytest.mark.parametrize("scale", ["log", "linear"])
def test_a_law_of_five_parameters_needs_no_start(runs, scale):
    found = gls.fit(["N", "D"], "loss", data=runs, model=LOSS, scale=scale)
    assert list(found.params) == ["E", "A", "alpha", "B", "beta"]
    errors = np.sqrt(np.diag(found.cov))
    assert (np.abs(np.subtract(values(found), [1.69, 406, 0.34, 410, 0.28])) < 3 * errors).all()
    assert errors[2] < 0.01


def test_a_saved_law_loads_with_no_code(runs, tmp_path):
    x, path = {"N": "N / 1e9", "D": "D"}, tmp_path / "fit.json"
    found = gls.fit(x, "loss", data=runs, model=LOSS, scale="log", groups="set", x_err="1%")
    found.save(path)
    for other in gls.load(path), pickle.loads(pickle.dumps(found)):
        assert other.summary() == found.summary()
        for group in None, 2:
            expected = found.interval(runs, kind="prediction", group=group)
            assert_allclose(other.interval(runs, kind="prediction", group=group), expected)
    assert found.predict({"N": 2, "D": 1e11}) == found.predict({"N": 2e9, "D": 1e11})
    document = json.loads(path.read_text())
    document["model"]["text"] = "__import__('os').getcwd()"
    path.write_text(json.dumps(document))
    with pytest.raises(gls.InputError, match="damaged"):
        gls.load(path)


def test_offsets_on_the_log_scale_are_factors(runs):
    data = runs | {"loss": runs["loss"] * np.array([0.8, 1, 1.1, 1.25])[runs["set"]]}
    found = gls.fit(["N", "D"], "loss", data=data, model=LOSS, scale="log", groups="set")
    assert found.offsets[3] - found.offsets[1] == pytest.approx(np.log(1.25), abs=0.005)
    low, high = found.interval(data, kind="prediction", group=data["set"])
    assert np.mean((low < data["loss"]) & (data["loss"] < high)) > 0.9
    assert_allclose(found.predict(data, data["set"]), data["loss"], rtol=0.02)


def test_errors_in_dex_choose_the_log_scale(sample):
    rows = sample() | {"y_err": gls.dex(0.05), "model": power}
    assert gls.fit(**rows).params == gls.fit(**rows, scale="log").params
    assert gls.fit(**rows, scale="linear").model.scale == "linear"


def test_the_summary_shows_the_formula():
    found = gls.fit([1, 2, 3], [1, 4, 9], model="a * x**b + c", fixed={"a": 1, "b": 2, "c": -1})
    assert "y = 1 * x**2 + (-1)" in found.summary()
    assert r"1 \cdot {\mbox{x}}^{2} + \left(-1\right)" in found.to_latex()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a / (1 + b)**2", r"\frac{a}{{\left(1 + b\right)}^{2}}"),
        ("a - (b - 2 * pi)", r"a - \left(b - 2 \cdot \pi\right)"),
        (
            "-sqrt(a) * log10(b / 1e-19)",
            r"\left(-\sqrt{a}\right) \cdot \log_{10}\left(\frac{b}{10^{-19}}\right)",
        ),
        (
            "where(a <= 2.5e9, abs(b), 0)",
            r"\mathrm{where}\left(a \le 2.5 \times 10^{9}, \left|b\right|, 0\right)",
        ),
    ],
)
def test_typesetting_keeps_the_meaning(text, expected):
    assert typeset(text, {"a": "a", "b": "b"}) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "log-linear"}, "loglinear"),
        ({"model": "a * X**b"}, "does not use the predictor x"),
        ({"model": "a * x^b"}, r"character 6 .* write \*\*"),
        ({"model": "2 * x"}, "0 parameters"),
        ({"model": "a * x * y"}, "holds the response"),
        ({"model": "a * x", "scale": "log"}, "zero or negative in row 0"),
        ({"model": "a * x", "scale": "ln"}, "scale"),
        ({"model": "linear", "scale": "log"}, "not fitted on"),
        ({"model": "a * log(-x)"}, "not finite"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(gls.InputError, match=message):
        gls.fit([1, 2, 3, 4], [0, 1, 2, 4], **options)


@pytest.mark.parametrize(
    "text",
    [
        "a * x**b / (2 * z**a)",
        "(x / 3)**a * exp(b * z) + z**2",
        "a * (b * z) / (x * z)**3 * a",
        "(a * b)**x",
    ],
)
def test_the_quick_form_of_a_law_has_its_values(text):
    root, at = (
        parse(text).root,
        {"x": np.array([0.3, 7]), "z": np.array([2, 1e9]), "a": -0.7, "b": -1e-8},
    )
    value, log = Program([through_logs(root, "xz", False), through_logs(root, "xz", True)])(at)
    assert_allclose(value, parse(text).evaluate(at), rtol=1e-13)
    with np.errstate(invalid="ignore"):
        assert_allclose(log, np.log(value), rtol=1e-13)
