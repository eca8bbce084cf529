import re

import numpy as np
import pytest

import gls
from gls.presentation.rounding import measured, significant
from tests.findings import with_effects, with_findings


def line_of(text, start):
    return next(line for line in text.splitlines() if line.startswith(start))


def test_a_sound_fit_opens_with_calm_verdicts(fit_line):
    fit = fit_line()
    _, converged, scatter, blank, *_ = fit.summary().splitlines()
    assert converged.strip().startswith("Converged")
    assert "consistent with the error bars" in scatter
    assert not blank
    assert str(measured(fit.params["x"], fit.stderr["x"])) in line_of(fit.summary(), "x ")
    assert fit.summary().isascii()


def test_formulas(threshold):
    x = np.arange(1.0, 9)
    line = gls.fit(x, 3 - 2 * x, y_err=1, fixed={"intercept": 3, "x": -2})
    assert "y = 3 - 2 * x\n" in line.summary()
    curve = gls.fit(x, 2 * x + np.sin(x), y_err=1, model=lambda x, a: a * x)
    assert re.search(r"y = f\(x; a = 2\.\d+\)", curve.summary())
    power_law = r"PTHR = 0\.\d+ \* NE20\^0\.\d+ \* BT\^0\.\d+ \* S\^\d\.\d+\n"
    assert re.search(power_law, gls.fit(**threshold).summary())


def test_relative_errors_and_groups(threshold):
    fit = gls.fit(**threshold, method="gls")
    text = fit.summary()
    errors = text[text.index("median relative error") :]
    assert line_of(errors, "NE20").endswith(" 5 %")
    assert line_of(errors, "BT").endswith("exact")
    assert line_of(errors, "PTHR").endswith(" 15 %")
    for label, scale in fit.sigma_obs.items():
        _, rows, shown = line_of(text, label).split()
        assert int(rows) == np.sum(threshold["data"]["TOK"] == label)
        assert float(shown) == pytest.approx(scale, rel=0.005)


def test_many_groups_stay_short(fit_line):
    text = fit_line({"n": 40_000}, groups=np.arange(40_000) % 10_000).summary()
    assert "30 largest of 10,000 groups" in text
    assert len(text.splitlines()) < 70


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"x_err": 0.05}, "SCATTER EXCEEDS THE ERROR BARS"),
        ({"y_err": 1.0}, "SCATTER FAR BELOW THE ERROR BARS"),
        ({"x_err": None, "y_err": None, "method": "ols"}, "none were given"),
        ({"bounds": {"x": (0, 1.2)}}, "ON A BOUND: x = 1.2;"),
        ({"fixed": {"intercept": 0}}, "Fixed: intercept = 0."),
        ({"constraints": gls.Constraint({"x": 2, "intercept": -1}, 3)}, "2 x - intercept = 3"),
        ({"clusters": np.arange(200) // 4}, "50 clusters"),
        ({"clusters": np.zeros(200)}, "NO STANDARD ERRORS: all the rows are in one cluster"),
        ({"weights": 1 + np.arange(200) % 2}, "weighted"),
        ({"y_err": np.r_[np.nan, np.full(199, 0.1)], "missing": "drop"}, "Dropped 1 row "),
        ({"family": "laplace"}, "laplace errors"),
    ],
)
def test_the_summary_says_so_only_when_it_applies(fit_line, options, expected):
    assert expected in fit_line(**options).summary()
    assert expected not in fit_line(bounds={"x": (0, 5)}).summary()


def test_a_failure_comes_first(fit_line):
    with pytest.warns(gls.ConvergenceWarning):
        fit = fit_line({"outliers": 0.2}, max_iter=1)
    assert "NOT CONVERGED" in fit.summary().splitlines()[1]
    assert "NOT CONVERGED" in repr(fit)


@pytest.mark.parametrize("method", ["gls", "gls-robust", "ols"])
def test_too_few_rows_for_errors(method):
    text = gls.fit([1, 2], [1, 3], y_err=0.1, method=method).summary()
    assert "NO STANDARD ERRORS: they need more rows than free parameters" in text
    assert "nan" not in text


def test_the_robust_method_reports_scatter_and_outliers(fit_line):
    fit = fit_line({"scatter": 0.5, "outliers": 0.1, "outlier_shift": 9}, method="gls-robust")
    assert f"Rejected {fit.outliers.sum()} outliers" in fit.summary()
    assert str(measured(fit.intrinsic_scatter, fit.intrinsic_scatter_stderr)) in fit.summary()


@pytest.mark.parametrize("method", ["gls-robust", "bisquare"])
def test_a_rejected_device_is_named(method):
    rng, groups = np.random.default_rng(0), np.repeat(["AUG", "JET", "TCV"], [50, 50, 4])
    x = rng.normal(size=104)
    y = rng.normal(x, 0.1) + 5 * (groups == "TCV")
    text = gls.fit(x, y, y_err=0.1, groups=groups, method=method, group_effects="none").summary()
    assert "MOST ROWS REJECTED in TCV." in text
    assert next(line for line in text.splitlines() if line.startswith("TCV")).endswith(" 4")


@pytest.mark.parametrize(
    ("truth", "cause", "not_cause"),
    [
        ({"scatter": 0.8}, "intrinsic scatter", "outliers"),
        ({"outliers": 0.15, "outlier_shift": 5}, "outliers", "prefactor"),
    ],
)
def test_a_second_opinion_names_its_cause(fit_line, truth, cause, not_cause):
    truth = truth | {"n": 2000}
    text, robust = fit_line(truth).summary(), fit_line(truth, method="gls-robust")
    assert line_of(text, "x ").endswith(str(measured(robust.params["x"], robust.stderr["x"])))
    assert f"Likely cause: {cause}" in text
    assert not_cause not in text


def test_a_second_opinion_on_the_original_scale():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 2000)
    y = 2 * x**1.5 * rng.normal(1, 0.3, 2000).clip(0.05)
    assert "prefactor low" in gls.fit(x, y, model="power", y_err="30%", method="gls").summary()


def test_an_exact_fit_needs_no_second_opinion():
    x = np.arange(10.0)
    assert "gls-robust" not in gls.fit(x, 2 * x, x_err=0.1, y_err=0.1, method="gls").summary()


@pytest.mark.parametrize(("correlation", "warns"), [(0.995, True), (0.5, False)])
def test_collinearity(fit_line, correlation, warns):
    fit = fit_line({"slopes": [1, 1], "correlation": correlation}, method="ols")
    assert ("COLLINEARITY" in fit.summary()) == warns


@pytest.mark.parametrize("method", ["gls", "gls-robust", "ols", "mle", "tls", "bisquare", "bayes"])
def test_a_report_needs_only_the_findings(threshold, method):
    fit = gls.fit(**threshold, method=method)
    bare = with_findings(fit)
    for show in (str, repr, gls.Fit.to_latex, gls.Fit._repr_html_):
        assert show(bare) == show(fit)


def test_a_function_with_a_huge_parameter():
    x = np.arange(1.0, 9)
    fit = gls.fit(x, (2 * x + np.sin(x)) * 1e20, y_err=1e20, model=lambda x, a: a * x)
    assert re.search(r"y = f\(x; a = 2\.\d+e\+20\)", fit.summary())


def test_group_effects_are_shown(threshold):
    fit = with_effects(gls.fit(**threshold, method="ols"))
    text = fit.summary()
    assert "offsets from the law have a spread of 0.20 (ln units)" in text
    assert line_of(text, "BT ").endswith(f" {significant(fit.slope_spread['BT'], 2)}")
    for label, offset in fit.offsets.items():
        assert line_of(text, label).endswith(str(measured(offset, fit.offsets_stderr[label])))
    assert "error by group" not in text


def test_an_undetermined_parameter_is_named(fit_line):
    text = with_findings(fit_line(), undetermined=("x",)).summary()
    assert "NOT DETERMINED by the data: x;" in text
    assert line_of(text, "x ").split()[-2:] == ["-inf", "inf"]


@pytest.mark.parametrize(("spread", "is_shown"), [(0, False), (1, True)])
def test_the_error_by_group_is_shown_where_it_is_much_the_larger(spread, is_shown):
    rng, groups = np.random.default_rng(0), np.arange(600) % 12
    x = rng.normal(size=600)
    y = rng.normal(x, 0.3) + spread * rng.normal(size=12)[groups]
    fit = gls.fit(x, y, groups=groups, method="ols")
    assert ("GROUPS DISAGREE" in fit.summary()) == is_shown
    error = significant(fit.stderr_between_groups["intercept"], 2)
    assert line_of(fit.summary(), "intercept").endswith(f" {error}") == is_shown
    within, between = significant(fit.rms.within), significant(fit.rms.between)
    assert f"({within} within groups, {between} between)" in fit.summary()


def test_a_few_large_error_bars_raise_no_alarm():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.23, 195)
    errors = np.where(np.arange(195) < 14, 1.0, 0.02)
    fit = gls.fit(x, rng.normal(5 * x, 0.4), x_err=errors, y_err=0.4, method="ols")
    assert "measurement error" not in fit.summary()
    assert fit.collinearity().noise_share["x"] == pytest.approx(0.02**2 / x.var())


def test_a_rounded_law_prints_its_decimals(threshold):
    fit = gls.fit(**threshold, method="ols")
    slopes = [rf" \* {name}\^{fit.params[name]:.1f}" for name in threshold["x"]]
    assert re.search(r"PTHR = 0\.0\d{3,}" + "".join(slopes) + "\n", fit.rounded(1).summary())
    assert "ROUNDED TOO FAR" in fit.rounded(0).summary()
    assert "ROUNDED TOO FAR" not in fit.rounded(2).summary()


def test_a_rounded_line_far_from_the_origin_can_be_evaluated_as_printed():
    x = 1e6 + np.arange(20.0)
    law = gls.fit(x, np.random.default_rng(0).normal(1.234 * x, 0.1), method="ols").rounded(2)
    intercept, slope = map(float, re.search(r"y = (\S+) \+ (\S+) \* x", law.summary()).groups())
    assert intercept + slope * x == pytest.approx(law.predict(x), abs=0.01)
