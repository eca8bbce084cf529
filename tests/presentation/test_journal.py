import pytest

import gls
from gls.presentation.latex import math
from gls.presentation.rounding import measured, significant

ITER = {"ITER": {"NE20": 0.5, "BT": 5.3, "S": 678}}


def test_one_law_is_a_table_in_the_users_symbols(threshold):
    fit = gls.fit(**threshold, method="ols", fixed={"S": 1})
    table = fit.labelled({"BT": "B_t"}, {"BT": "T", "NE20": "10^20 m^-3"}).to_latex(ITER, level=0.9)
    assert f"$B_t$ (T) & ${math(measured(fit.params['BT'], fit.stderr['BT']))}$" in table
    assert r"NE20 (10\ensuremath{^{20}} m\ensuremath{^{-3}})" in table
    assert "S & $1$ (fixed)" in table
    low, high = map(significant, fit.interval(ITER, 0.9, "prediction")["ITER"])
    assert rf"ITER: PTHR & ${significant(fit.predict(ITER)['ITER'])}$ & $[{low},\,{high}]$" in table
    assert "ITER lies beyond the data in S." in table
    assert "Converged" not in table


def test_several_laws_share_a_table(threshold):
    full = gls.fit(**threshold, method="ols")
    short = gls.fit(**threshold | {"x": ["NE20", "S"]}, method="ols").rounded(2)
    laws = gls.Comparison({"short": short, "full": full}).labelled({"BT": "B_t"})
    table = laws.leave_one_out().to_latex(ITER)
    assert r" & short & full \\" in table
    assert "$B_t$ & -- & $" in table
    assert rf"S & ${short.params['S']:.2f} \pm " in table
    assert "short: The slopes are rounded" in table
    assert math(measured(full.leave_one_out().score, full.leave_one_out().score_stderr)) in table


def test_a_failure_is_not_published_silently(fit_line):
    with pytest.warns(gls.ConvergenceWarning):
        fit = fit_line({"outliers": 0.2}, max_iter=1)
    assert "NOT CONVERGED" in fit.to_latex()
    assert "NOT CONVERGED" in gls.Comparison({"law": fit}).to_latex()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"symbols": {"x": r"\input{a}"}}, "may not"),
        ({"symbols": {"x": "^^5cinput"}}, "may not"),
        ({"symbols": {"x": "a$ b"}}, "may not"),
        ({"symbols": {"x": "a}{"}}, "braces"),
        ({"units": {"x": r"$\def$"}}, "may not"),
        ({"units": {"X": "m"}}, "Did you mean 'x'"),
        ({"units": {"x": 1}}, "text"),
        ({"symbols": "x"}, "dict"),
    ],
)
def test_bad_notation_is_refused(fit_line, options, message):
    for result in (fit_line(), gls.Comparison({"law": fit_line()})):
        with pytest.raises(gls.InputError, match=message):
            result.labelled(**options)
