import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import gls
from gls import fusion

pd = pytest.importorskip("pandas")

LAW = "lh.csv --y PTHR --x NE20 BT S --model loglinear"
FIT = f"fit {LAW} --err PTHR=15%"
ITER = "NE20=0.5,BT=5.3,S=678"

pytestmark = pytest.mark.filterwarnings("default::gls.ConvergenceWarning")


def library(table, call=gls.fit, **options):
    defaults = {"x": ["NE20", "BT", "S"], "y": "PTHR", "model": "loglinear", "y_err": "15%"}
    return call(data=table, **defaults | options)


def assert_same(document, fit):
    assert document["n"] == fit.n
    assert list(document["params"].values()) == pytest.approx(list(fit.params.values()), rel=1e-7)
    assert list(document["stderr"].values()) == pytest.approx(list(fit.stderr.values()), rel=1e-6)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--method gls-robust --groups tok", {"method": "gls-robust", "groups": "TOK"}),
        ("--model power --sigma-obs scaled", {"model": "power", "sigma_obs": "scaled"}),
        ("--family student-t:4", {"family": gls.student_t(4)}),
        ("--family laplace --workers 1", {"family": "laplace"}),
        ("--groups TOK --clusters SHOT", {"groups": "TOK", "clusters": "SHOT"}),
        ("--weights SHARE", {"weights": "SHARE"}),
        ("--err ne20=0.03 --err BT=0.02dex", {"x_err": {"NE20": 0.03, "BT": gls.dex(0.02)}}),
        ("--err S=ERR BT=SHARE:dex", {"x_err": {"S": "ERR", "BT": gls.dex("SHARE")}}),
        ("--err S=SHARE:relative", {"x_err": {"S": gls.relative("SHARE")}}),
        ("--err S=5% --corr S,PTHR=-0.5", {"x_err": {"S": "5%"}, "corr": {("S", "PTHR"): -0.5}}),
        ("--err S=5% --corr s,pthr=SHARE", {"x_err": {"S": "5%"}, "corr": {("S", "y"): "SHARE"}}),
        ("--fixed S=1,BT=0.8 --start NE20=1", {"fixed": {"S": 1, "BT": 0.8}}),
        ("--bounds BT=:0.7 S=-1:", {"bounds": {"BT": (None, 0.7)}}),
        ("--constraint '2*BT = S+1'", {"constraints": gls.Constraint({"BT": 2, "S": -1}, 1)}),
    ],
)
def test_flags_reach_the_library(run, table, flags, options):
    status, out, err = run(f"{FIT} {flags} --json")
    assert (status, err) == (0, "")
    assert_same(json.loads(out), library(table, **options))


def test_errors_by_group_and_in_percent(run, table):
    out = run(f"{FIT} --groups TOK --err PTHR@SIM-B=30% S=PERCENT:percent --json").out
    y_err = gls.relative(np.where(table.TOK == "SIM-B", 0.3, 0.15))
    x_err = {"S": gls.relative(table.PERCENT / 100)}
    assert_same(json.loads(out), library(table, groups="TOK", y_err=y_err, x_err=x_err))


@pytest.mark.parametrize(
    ("conditions", "query"),
    [
        ("TOK=SIM-A,SIM-D", "TOK in ('SIM-A', 'SIM-D')"),
        ("tok!=SIM-A 'BT>=2'", "TOK != 'SIM-A' and BT >= 2"),
        ("SIGNED=-3:-1", "-3 <= SIGNED <= -1"),
        ("SHOT!=1050:1200 --groups SHOT", "SHOT < 1050 or SHOT > 1200"),
        ("PERCENT=10.0,11", "PERCENT < 12"),
        ("'signed<2' --abs SIGNED", "BT < 2"),
    ],
)
def test_selection(run, table, conditions, query):
    chosen, groups = table.query(query), "SHOT" if "groups" in conditions else None
    document = json.loads(run(f"{FIT} --where {conditions} --json").out)
    assert_same(document, library(chosen, groups=groups))
    assert f"Selected {len(chosen)} of 645 rows" in run(f"{FIT} --where {conditions}").out


def test_device_weights_count_the_rows_that_are_used(run, table):
    flags = "--groups TOK --device-weights --weights GAPS --missing drop --where ERA=new --json"
    used = table.query("ERA == 'new'").dropna()
    weights = fusion.device_weights(used.TOK) * used.GAPS
    assert_same(json.loads(run(f"{FIT} {flags}").out), library(used, groups="TOK", weights=weights))


def test_the_reports_are_the_librarys(run, table):
    flags = f"--groups TOK --bootstrap 50 --seed 7 --leave-one-out --test S=1 --predict {ITER}"
    status, out, _ = run(f"{FIT} {flags} --diagnostics --level 68% --in-group SIM-F")
    fit, point = library(table, groups="TOK"), fusion.ITER_THRESHOLD
    assert status == 0
    assert out.startswith(fit.summary())
    for part in (
        fit.bootstrap(50, seed=7),
        fit.leave_one_out(),
        fit.test(gls.Constraint({"S": 1}, 1), by_group=True),
        f"PTHR = {fit.predict(point, group='SIM-F'):.3f}",
        f"{fit.interval(point, 0.68, 'prediction', group='SIM-F')[1]:.2f}",
        f"{fit.conf_int(0.68)['S'][0]:.5f}",
        f"{fit.collinearity().vif['S']:.2f}",
    ):
        assert str(part) in out


def test_json_is_the_saved_document_and_nothing_else(run, table):
    _, out, err = run(f"{FIT} --json --save fit.json --bootstrap 20 --predict {ITER}")
    assert out == Path("fit.json").read_text()
    assert "Bootstrap" in err
    assert gls.load("fit.json").n == 645


def test_files(run, table):
    pytest.importorskip("matplotlib")
    plots = ["plot", "plot-residuals", "plot-sigma", "plot-bootstrap", "plot-leave-one-out"]
    flags = "--groups TOK --bootstrap 20 --leave-one-out --latex a.tex --samples samples.csv "
    assert run(f"{FIT} {flags} --csv a.csv" + "".join(f" --{p} {p}.svg" for p in plots)).status == 0
    fit = library(table, groups="TOK")
    pd.testing.assert_frame_equal(pd.read_csv("a.csv", index_col=0), fit.to_frame())
    np.testing.assert_allclose(pd.read_csv("samples.csv"), fit.bootstrap(20, seed=0).samples)
    assert Path("a.tex").read_text().startswith(fit.to_latex())
    assert all("<svg" in Path(f"{name}.svg").read_text() for name in plots)


def test_residuals_name_the_rows_of_the_file(run, table):
    run(
        f"{FIT} --method gls-robust --weights GAPS --missing drop --where ERA=new --residuals r.csv"
    )
    used, found = table.query("ERA == 'new'").dropna(), pd.read_csv("r.csv")
    fit = library(used, method="gls-robust", weights="GAPS")
    np.testing.assert_array_equal(found.row, used.index + 1)
    np.testing.assert_allclose(found.residual, fit.residuals, atol=1e-7)
    np.testing.assert_array_equal(found.outlier, fit.outliers)


def test_by(run, table):
    documents = json.loads(run(f"{FIT} --by ERA --json --csv by.csv").out)
    for era, own in table.groupby("ERA"):
        assert_same(documents[era], library(own))
    assert pd.read_csv("by.csv").n.tolist() == [430, 215]
    assert "old: Prediction" in run(f"{FIT} --by ERA --predict {ITER}").out


def test_a_subset_that_fails_does_not_sink_the_rest(run, table):
    table.assign(ERA=["tiny"] + ["rest"] * 644).to_csv("lh.csv", index=False)
    status, out, err = run(f"{FIT} --by ERA --json")
    assert (status, json.loads(out)["tiny"], json.loads(out)["rest"]["n"]) == (3, None, 644)
    assert "1 of 2 subsets" in err


def test_a_follow_up_that_a_subset_cannot_have_does_not_sink_the_rest(run, table):
    table.assign(ERA=np.where(table.TOK == "SIM-A", "a", "b")).to_csv("lh.csv", index=False)
    status, out, err = run(f"{FIT} --by ERA --groups TOK --leave-one-out")
    assert status == 1
    assert "b: Fits of PTHR without each of 6 groups" in out
    assert "a: " in err


def test_compare(run, table):
    line = f"compare {LAW} --err PTHR=15% --methods gls ols"
    fits = library(table, gls.compare, methods=["gls", "ols"])
    assert run(line).out == f"{fits}\n"
    assert "ols: Prediction" in run(f"{line} --predict {ITER}").out
    for method, document in json.loads(run(f"{line} --json").out).items():
        assert_same(document, fits[method])


def test_csv_keeps_text_from_running_as_a_formula(run, table):
    table.rename(columns={"S": "@S"}).replace({"old": "=1+1", "new": "-2"}).to_csv("lh.csv")
    run("fit lh.csv --y PTHR --x @S --err PTHR=1 --by ERA --csv by.csv")
    found = pd.read_csv("by.csv")
    assert (found.label.tolist(), found.columns[2]) == (["-2", "'=1+1"], "'@S")


def test_reading_flags_and_warnings(run):
    text = "x;y\nm;Ω\n1;2,1\n2;-999\n3;5,9\n4;8,2\n"
    Path("a.txt").write_text(text, "utf-16")
    flags = "--encoding utf-16 --delimiter ; --decimal , --header-line 1 --comment ''"
    _, out, err = run(
        f"fit a.txt --y y --x x --err y=1 {flags} --missing-marks -999 --missing drop --json"
    )
    assert_same(json.loads(out), gls.fit([1, 3, 4], [2.1, 5.9, 8.2], y_err=1))
    assert err == "gls: warning: Line 2 holds no number, so it was left out as a row of units.\n"


def test_a_fit_that_did_not_converge_exits_non_zero(run, table):
    status, out, err = run(f"{FIT} --method gls --err S=20% --max-iter 1 --bootstrap 10")
    assert status == 3
    assert "NOT CONVERGED" in out
    assert "warning: --method gls: No minimum" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--x GAPS --where TOK=SIM-B", "row 60 of lh.csv (counting from 1 below the header)"),
        ("--x GAPS", "pass --missing drop"),
        ("--x SIGNED --where TOK=SIM-B", "rows 46, 48, 50, 52, 54 and 50 more of lh.csv"),
        ("--x SIGNED --weights GAPS --missing drop --where SHOT=1019:1021", "rows 58, 62, 64, 66"),
        ("--x SIGNED", "(--abs)"),
        ("--x BTT", "Did you mean 'BT'?"),
        ("--x PTHR", "gives PTHR twice"),
        ("--x ERA", "'old' in row 1"),
        ("--err PTHR=5%", "--err gives PTHR twice"),
        ("--err NE2=5%", "Did you mean 'NE20'?"),
        ("--err S", "NAME=VALUE"),
        ("--err S=-1", "not negative"),
        ("--err S=err%", ":percent"),
        ("--err S@SIM-A=1", "needs --groups"),
        ("--err S@SIM-A=1 --groups TOK", "S has no error in group 'SIM-B'"),
        ("--err S=1 S@SIM-Z=1 --groups TOK", "unknown name 'SIM-Z'"),
        ("--where TOK!=SIMA", "Did you mean 'SIM-A'?"),
        ("--where BT", "Quote"),
        ("--where BT=50:", "No row of lh.csv is left"),
        ("--bounds S=2:1", "LOW:HIGH"),
        ("--family cauchy", "student-t:DF"),
        ("--predict NE20=1,BT=5", "lacks S"),
        ("--predict NE20=1,BT=-5,S=1", "positive"),
        ("--groups TOK --in-group JET", "--in-group: unknown name 'JET'"),
        ("--device-weights", "needs --groups"),
        ("--plot-bootstrap a.png", "needs --bootstrap"),
        ("--by ERA --save a.json", "for one fit"),
        ("--save ./lh.csv", "would overwrite the input"),
        ("--save a --csv ./a", "both name"),
        ("--save nowhere/a.json", "there is no folder"),
        ("--latex .", "is a folder"),
    ],
)
def test_refusals(run, table, flags, message):
    before = Path("lh.csv").read_bytes()
    status, out, err = run(f"{FIT} {flags}")
    assert (status, out) == (1, "")
    assert message in err
    assert (os.listdir(), Path("lh.csv").read_bytes()) == (["lh.csv"], before)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_input_is_not_overwritten_through_a_link(run, table, link):
    link("lh.csv", "other.csv")
    assert "would overwrite the input" in run(f"{FIT} --csv other.csv").err


def test_no_error_bar_names_the_flags(run, table):
    assert "--method gls needs --err" in run(f"fit {LAW} --method gls").err


def test_the_confinement_database(run, data_dir):
    line = (
        f"fit {shlex.quote(str(data_dir / 'DB5.csv'))} --y TAUTH --model loglinear --abs IP BT "
        "--x IP BT NEL PLTH RGEO KAREA EPS MEFF --groups TOK --err TAUTH=12% IP=1% BT=1.5% "
        "NEL=5% PLTH=12% RGEO=1% KAREA=5% EPS=2.5% MEFF=8% --method gls"
    )
    assert json.loads(run(f"{line} --json").out)["objective"] == pytest.approx(7509.604225)
    point = ",".join(
        f"{name}={value}" for name, value in fusion.ITER.items() if f" {name} " in line
    )
    out = run(f"{line} --predict ITER:{point} --test kadomtsev --dimensionless").out
    assert "TAUTH = 2.3986" in out
    assert "Test of -IP - 5 BT - 8 NEL - 3 PLTH + 4 RGEO = 5" in out
    assert "rho_star" in out
    assert "ITER" in out
    assert "TAUTH = 2.3986" in run(f"{line} --predict ITER").out


@pytest.mark.parametrize(
    ("flags", "opening", "ending"),
    [
        ("--err S=MARKED", "'MARKED' (the error of S) is negative", "--missing-marks=-1234 --m"),
        ("--x MARKED", "'MARKED' is zero or negative", "repeated -1234"),
        ("--weights MARKED", "'MARKED' (--weights) is negative", "--missing-marks=-1234 --m"),
        ("--x TINY", "'TINY' is zero or negative", "--missing-marks=-9.999e-09 --missing drop"),
        ("--x ZEROS", "'ZEROS' is zero or negative", "--where 'ZEROS!=0'"),
        ("--err S=GAPS:percent", "'GAPS' (the error of S) is missing", None),
        ("--groups GAPS", "'GAPS' (--groups) is missing", None),
        ("--x SIGNED", "'SIGNED' is zero or negative", None),
    ],
)
def test_a_refusal_names_the_column_at_fault_and_its_mark(run, table, flags, opening, ending):
    marks = {"MARKED": -1234, "TINY": -9.999e-9, "ZEROS": 0}
    marked = {name: table.SHARE.where(table.index % 100 != 1, own) for name, own in marks.items()}
    table.assign(**marked).to_csv("lh.csv", index=False)
    err = run(f"{FIT} {flags}").err
    assert err.startswith(f"gls: error: column {opening}")
    remedy = "".join(re.findall(r"missing-value mark: [a-z ]+(--.*?)\.\s", err))
    assert bool(remedy) == bool(ending)
    if ending:
        assert ending in err
        assert json.loads(run(f"{FIT} {flags} {remedy} --json").out)["n"] == 638


@pytest.mark.parametrize(
    ("text", "flag", "value"),
    [
        ("x;y\n850;1\n920;2\n1.250;3\n2.400;5\n", "--decimal", "."),
        ("x,y\n1,2\n2,?\n3,5\n4,9\n5,9\n", "--missing-marks", "? --missing drop"),
        ("k,x,y\na,1,2\nMean,2,3\nb,3,5\nc,4,9\n", "--keep-totals", ""),
        ("1 2\n2 3\n3 5\n4 9\n", "--names", "x y"),
    ],
)
def test_the_flag_that_a_refusal_names_settles_it(run, text, flag, value):
    Path("a.txt").write_text(text)
    line = "fit a.txt --y y --x x --method ols --json"
    assert f" {flag}" in run(line).err
    assert json.loads(run(f"{line} {flag} {value}").out)["n"] == 4


def test_kadomtsevs_constraint_follows_the_variables(run, table):
    table.rename(columns={"NE20": "nel", "S": "AMIN", "PTHR": "WTH"}).to_csv("lh.csv")
    line = "fit lh.csv --y WTH --model loglinear --method ols --test kadomtsev --x nel BT AMIN"
    expected = f"Test of {fusion.kadomtsev(['nel', 'BT', 'AMIN'], 'WTH')}\n"
    assert expected in run(line).out
    assert "--dimensionless" in run(f"{line} SHARE").err


def test_latex_says_which_rows_were_selected(run, table):
    run(f"{FIT} --where ERA=old --latex a.tex --json")
    assert "Selected 215 of 645 rows" in Path("a.tex").read_text()
