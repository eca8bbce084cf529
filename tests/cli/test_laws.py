"""Laws as people write them: expressions, categories, written laws, limits and a search."""

import io
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import gls
from gls import fusion

pd = pytest.importorskip("pandas")

FLUX = "lh.csv --y FLUX=PTHR/S --x 'n = 10 * NE20' 'B=abs(SIGNED)' S --model loglinear"
X, Y = {"n": "10 * NE20", "B": "abs(SIGNED)", "S": "S"}, {"FLUX": "PTHR/S"}
PLAIN = "lh.csv --y PTHR --x NE20 BT S --model loglinear"


def fitted(run, line):
    status, out, err = run(f"{line} --json")
    assert status == 0, err
    return json.loads(out)


def assert_same(document, fit):
    assert document["n"] == fit.n
    assert document["params"] == pytest.approx(fit.params, rel=1e-6)
    assert document["stderr"] == pytest.approx(fit.stderr, rel=1e-5)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--err PTHR=15% s=4%", {"err": {"PTHR": "15%", "S": "4%"}}),
        ("--err 'PTHR=hypot(ERR, 0.1)'", {"err": {"PTHR": "hypot(ERR, 0.1)"}}),
        ("--err FLUX=15% n=0.2 S=4%", {"y_err": "15%", "x_err": {"n": 0.2, "S": "4%"}}),
        (
            "--err PTHR=15% NE20=5% --corr PTHR,NE20=0.5",
            {"err": {"PTHR": "15%", "NE20": "5%"}, "corr": {("PTHR", "NE20"): 0.5}},
        ),
        ("--err PTHR=ERR,2*ERR S=4%", {"err": {"PTHR": gls.asymmetric("ERR", "2*ERR"), "S": "4%"}}),
        ("--err PTHR=10%,30%", {"err": {"PTHR": gls.asymmetric("10%", "30%")}}),
        ("--err PTHR=SHARE,SHARE:dex", {"err": {"PTHR": gls.dex("SHARE")}}),
        ("--err PTHR=PTHR-ERR..1.3*PTHR", {"err": {"PTHR": gls.between("PTHR-ERR", "1.3*PTHR")}}),
        ("--groups TOK --group-effects offsets", {"groups": "TOK", "group_effects": "offsets"}),
        ("--groups SHOT//40 --weights 1/SHARE", {"groups": "SHOT//40", "weights": "1/SHARE"}),
        ("--categories ERA --fixed ERA[old]=2", {"categories": ["ERA"], "fixed": {"ERA[old]": 2}}),
        ("--categories 'HIGH=BT>2'", {"categories": {"HIGH": "BT>2"}}),
    ],
)
def test_flags_reach_the_library(run, table, flags, options):
    fit = gls.fit(X, Y, data=table, model="loglinear", **options)
    assert_same(fitted(run, f"fit {FLUX} {flags}"), fit)


def test_a_written_law(run, table):
    law, options = "c * NE20**a * S", {"scale": "log", "start": {"a": 1}, "y_err": "15%"}
    line = f"fit lh.csv --y PTHR --x NE20 S --model '{law}' --scale log --start a=1 --err PTHR=15%"
    fit = gls.fit(["NE20", "S"], "PTHR", data=table, model=law, **options)
    assert_same(fitted(run, f"{line} --save law.json"), fit)
    assert f"PTHR = {fit.predict([1, 50]):.4f}" in run("predict law.json --at NE20=1,S=50").out


@pytest.mark.parametrize(
    ("conditions", "query"),
    [
        ("'1 < abs(SIGNED) < 2 or S > 100'", "1 < BT < 2 or S > 100"),
        (
            """'TOK in ["SIM-A", "SIM-D"]' 'BT > 2 * NE20'""",
            "TOK in ('SIM-A', 'SIM-D') and BT > 2 * NE20",
        ),
        ("\"TOK != 'SIM-A' and BT > 1\"", "TOK != 'SIM-A' and BT > 1"),
        ("TOK==SIM-B", "TOK == 'SIM-B'"),
        ("'BT != SIGNED'", "SIGNED < 0"),
        ("'abs(SIGNED)=1:2'", "1 <= BT <= 2"),
        ("'SIGNED>0' 'log(SIGNED)<1'", "0 < SIGNED < 2.718281828"),
        ("'GAPS>0'", "GAPS > 0"),
        ("GAPS!=0 GAPS!=1:6", "not (GAPS <= 6)"),
        (f"SHOT={','.join(map(str, [*range(1000, 1215, 2)] * 5))}", "SHOT % 2 == 0"),
    ],
    ids=lambda text: text[:30],
)
def test_conditions(run, table, conditions, query):
    assert fitted(run, f"fit {PLAIN} --where {conditions}")["n"] == len(table.query(query))


def test_a_column_or_a_label_wins_over_an_expression(run, table):
    odd = {"NE20": "n/m", "BT": "B=field", "ERR": "lo,hi", "S": "S (m2)", "SHARE": "old"}
    table.rename(columns=odd).to_csv("lh.csv")
    line = "fit lh.csv --y PTHR --x n/m B=field --err PTHR=lo,hi --where 'S (m2)>6' ERA!=old"
    fit = gls.fit(["NE20", "BT"], "PTHR", y_err="ERR", data=table.query("S > 6 and ERA != 'old'"))
    assert list(fitted(run, line)["params"].values()) == pytest.approx(list(fit.params.values()))
    assert "Did you mean 'S (m2)'" in run("fit lh.csv --y PTHR --x 'S (m3)'").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--x a=BT^2", "write ** for a power"),
        ("--x a=BTT/2", "Did you mean 'BT'?"),
        ("--x a=2*s", "call one column 'S' and 's'"),
        ("--x a=log(SIGNED)", "row"),
        ("--err FLUX=15% NE20=5%", "both the column NE20 and the derived variable FLUX"),
        ("--x BT=BT/1000 --err FLUX=15% BT=0.1", "both the column BT"),
        ("--err PTHR=0,15", "one number or two"),
        ("--err PTHR=GAPS", "column 'GAPS' (the error of PTHR) is missing"),
        ("--where BT+1", "is not a condition"),
        ("--where 'log(SIGNED)>0'", "undefined in row 2"),
        ("--where \"TOK != 'SIMA'\"", "Did you mean 'SIM-A'?"),
        ("--model logliner", "Did you mean 'loglinear'?"),
        ("--group-effects slopes", "--group-effects slopes needs --groups"),
        ("--upper-limit BT", "--upper-limit"),
        ("--above 0", "needs --predict"),
        ("--round 0 --by ERA", "for one fit"),
        ("--symbol nn=n_e", "Did you mean 'n'?"),
        ("--categories ERA --predict n=1,B=1,S=1", "lacks ERA"),
    ],
)
def test_refusals(run, table, flags, message):
    status, out, err = run(f"fit {FLUX} {flags}")
    assert (status, out) == (1, "")
    assert message in err


def test_points_by_predictor_by_column_and_by_machine(run, table):
    fit = gls.fit(X, Y, data=table, model="loglinear", categories=["ERA"])
    points = "n=5,B=5.3,S=678,ERA=old NE20=0.5,SIGNED=-5.3,S=678,ERA=old ITER:B=5.3,ERA=old"
    out = run(f"fit {FLUX} --categories ERA --predict {points} --above 0.1 --save law.json").out
    point = {"n": 5, "B": 5.3, "S": 678, "ERA": "old"}
    assert out.count(f"FLUX = {fit.predict(point):.5}") == 3
    assert out.count("The chance of a measurement above 0.1") == 3
    found = pd.read_csv(io.StringIO(run("predict law.json lh.csv --below 0.05").out))
    np.testing.assert_allclose(found.FLUX, fit.predict(table))
    np.testing.assert_allclose(found.probability, fit.probability(table, below=0.05), atol=1e-6)
    run(f"fit {FLUX} --categories ERA --residuals rows.csv")
    np.testing.assert_allclose(pd.read_csv("rows.csv").predicted, fit.predict(table))


def test_a_law_for_print(run, table):
    pytest.importorskip("matplotlib")
    flags = "--round 1 --symbol BT=B_t --unit PTHR=MW --latex a.tex --plot-offsets o.svg"
    assert run(f"fit {PLAIN} --groups TOK {flags} --predict ITER --plot p.svg").status == 0
    fit = gls.fit(["NE20", "BT", "S"], "PTHR", data=table, model="loglinear", groups="TOK")
    fit = fit.rounded(1).labelled({"BT": "B_t"}, {"PTHR": "MW"})
    assert Path("a.tex").read_text().startswith(fit.to_latex({"ITER": fusion.ITER_THRESHOLD}))
    assert "offset" in Path("o.svg").read_text()
    assert "ITER" in Path("p.svg").read_text()


def test_compare_shows_the_held_out_error(run, table):
    out = run(f"compare {PLAIN} --groups TOK --leave-one-out --methods gls-robust ols").out
    options = {"data": table, "model": "loglinear", "groups": "TOK"}
    fits = gls.compare(["NE20", "BT", "S"], "PTHR", ["gls-robust", "ols"], **options)
    assert out.startswith(fits.leave_one_out().summary())


def test_select(run, table):
    flags = "--x SHARE --groups TOK --keep s --max-terms 3 --ranking r.csv --save best.json"
    status, out, err = run(
        f"select {PLAIN} {flags} --predict NE20=1,BT=5,S=678,SHARE=1 --unit SHARE=%"
    )
    options = {"model": "loglinear", "groups": "TOK", "keep": ["S"], "max_terms": 3}
    found = gls.select(["NE20", "BT", "S", "SHARE"], "PTHR", data=table, **options)
    assert (status, err) == (0, "")
    assert out.startswith(f"{found}\n\n{found.best}\n\nPrediction at NE20 = 1, BT = 5, S = 678\n")
    np.testing.assert_allclose(pd.read_csv("r.csv").score, found.scores)
    assert gls.load("best.json").params == pytest.approx(found.best.params)
    many = " ".join(f"c{j}=BT+{j}" for j in range(18))
    assert "lower --max-terms." in run(f"select {PLAIN} --x {many}").err


def catalogue(run, data_dir, name, flags):
    return fitted(run, f"fit {shlex.quote(str(data_dir / name))} {flags}")


def test_the_official_confinement_database(run, data_dir):
    flags = (
        "--y TAUTH=WTH/PLTH --x 'IP=abs(IP)/1e6' 'BT=abs(BT)' NEL=NEL/1e19 PLTH=PLTH/1e6 RGEO "
        "TRI=1+DELTA KAPPAA EPS=AMIN/RGEO MEFF --model loglinear --groups TOK --missing drop "
        "--err WTH=10% IP=1% BT=1.5% NEL=5% PLTH=12% RGEO=1% AMIN=2% KAPPAA=5% MEFF=8% "
        "--where PHASE!=H 'MEFF<=3.4' --test kadomtsev --predict ITER SPARC --save law.json"
    )
    params = catalogue(run, data_dir, "HDB5_STD5.csv", flags)["params"]
    published = {"IP": 0.98, "BT": 0.22, "NEL": 0.24, "PLTH": -0.669, "RGEO": 1.71}
    assert {name: params[name] for name in published} == pytest.approx(published, abs=0.3)
    out = run("predict law.json --at ITER").out
    assert "IP = 15, BT = 5.3, NEL = 10.3, PLTH = 87, RGEO = 6.2, TRI = 1.485, " in out
    assert 2 < float(out.partition("TAUTH = ")[2].split()[0]) < 5


def test_the_tully_fisher_catalogue(run, data_dir):
    flags = "--y 'Mb=10**`log(Mb)`' --x Vf --model loglinear --err 'log(Mb)=e_log(Mb)' Vf=e_Vf"
    found = catalogue(run, data_dir, "BTFR_Lelli2019.mrt", f"{flags} --where 'Vf>0'")
    assert found["n"] == 123
    assert found["params"]["Vf"] == pytest.approx(3.85, abs=2 * 0.09)


def test_the_radial_acceleration_catalogue(run, data_dir):
    flags = (
        "--y 'obs=10**gobs' --x 'bar=10**gbar' --model 'bar / (1 - exp(-sqrt(bar / g)))' "
        "--err gobs=e_gobs gbar=e_gbar --scale log"
    )
    assert 1.1e-10 < catalogue(run, data_dir, "RAR.mrt", flags)["params"]["g"] < 1.2e-10


def test_the_black_hole_catalogue_with_its_limits(run, data_dir):
    flags = (
        "--y 'M=MBH + UPPERLIMIT * DMBH' --x 'S=SIG - 2.3' --err MBH=DMBH SIG=DSIG "
        "--upper-limit UPPERLIMIT --where SELECTED=1"
    )
    found = catalogue(run, data_dir, "BHcompilation_updated.csv", flags)
    assert found["n"] == 195 + 49
    assert found["profile"]["upper_limits"] == 49
    # The likeliest slope in linmix's model, within its error. Taken as measurements they give 4.2.
    assert found["params"]["S"] == pytest.approx(5.22, abs=0.22)
