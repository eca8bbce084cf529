import re
from pathlib import Path

import numpy as np
import pytest

import gls
from gls.presentation import views
from gls.presentation.rounding import measured


def test_text_shows_names_as_typed(results, name):
    for result in results.values():
        assert name in result.summary()
        assert str(result) == result.summary()


def test_a_repr_is_one_short_line(results):
    for result in results.values():
        assert repr(result).startswith(f"<{type(result).__name__} ")
        assert len(repr(result)) < 100
        assert "\n" not in repr(result)


@pytest.mark.parametrize("methods", [["gls", "ols"], None])
def test_a_comparison_is_one_table_of_every_value(threshold, methods):
    comparison = gls.compare(**threshold, methods=methods)
    text = str(comparison)
    assert sum(line.startswith("---") for line in text.splitlines()) == 1
    for fit in comparison.values():
        for name, value in fit.params.items():
            assert str(measured(value, fit.stderr[name])) in text


def test_a_wide_table_continues_below():
    data = gls.simulate.errors_in_variables(slopes=np.ones(10))
    comparison = gls.compare(data["x"], data["y"], x_err=0.2, y_err=0.1)
    assert max(map(len, str(comparison).splitlines())) <= 120
    assert all(method in str(comparison) for method in comparison)


def test_many_fits_stay_short_and_name_their_failures():
    data = gls.simulate.errors_in_variables(1000)
    data["x"][:10] = 1
    with pytest.warns(gls.ConvergenceWarning):
        fits = gls.fit_many(data["x"], data["y"], by=np.arange(1000) // 10, y_err=0.3)
    assert "NOT CONVERGED: 0." in str(fits)
    assert fits.failures[0] in str(fits)
    assert len(str(fits).splitlines()) < 30
    assert len(fits.to_frame()) == 100


def test_a_bootstrap_too_small_for_statistics(fit_line):
    assert "need two replicates" in fit_line().bootstrap(1, seed=0).summary()


def test_a_failed_refit_is_named():
    with pytest.warns(gls.ConvergenceWarning):
        study = gls.fit(
            [1, 2, 3, 4, 5], [1.1, 2, 2.8, 4.1, 5], y_err=0.1, groups=list("aaaab")
        ).leave_one_out()
    assert "NOT CONVERGED: a." in study.summary()


def test_presentation_reads_only_what_the_results_offer(results):
    for kind, result in results.items():
        view = getattr(views, f"{kind.title().replace('_', '')}View")
        for member in [*view.__annotations__, *(own for own in vars(view) if own[0] != "_")]:
            getattr(result, member)
    root = Path(gls.__file__).parent
    readers = [
        *root.glob("presentation/**/*.py"),
        root / "cli/reports.py",
        root / "cli/predicting.py",
    ]
    for path in readers:
        assert not re.findall(r"\._(?!_|replace\b)\w+", path.read_text("utf-8")), path


def test_a_comparison_shows_held_out_errors_on_request(threshold):
    plain = gls.compare(**threshold, methods=["gls", "ols"])
    scored = plain.leave_one_out()
    assert "held-out" not in str(plain)
    for method, fit in plain.items():
        study = fit.leave_one_out()
        shown = str(measured(study.score, study.score_stderr))
        assert shown in str(study)
        assert shown in str(scored)
        assert scored.to_frame().loc[method, "score"] == study.score


def test_laws_with_other_predictors_compare(threshold):
    full = gls.fit(**threshold, method="ols")
    short = gls.fit(**threshold | {"x": ["NE20", "S"]}, method="ols", fixed={"S": 1})
    both = gls.Comparison({"short": short, "full": full})
    assert "short: Fixed: S = 1." in str(both)
    assert both.to_frame()["BT"].tolist() == pytest.approx([np.nan, full.params["BT"]], nan_ok=True)
    with pytest.raises(gls.InputError, match="fits by name"):
        gls.Comparison([short, full])
