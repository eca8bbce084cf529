import io
import tracemalloc

import numpy as np
import pytest

import gls

pd = pytest.importorskip("pandas")


@pytest.fixture
def fit(table, tmp_path):
    fit = gls.fit(["BT", "S"], "PTHR", data=table, model="loglinear", y_err="15%", groups="TOK")
    fit.save(tmp_path / "fit.json")
    return fit


def test_a_file_of_points(run, table, fit):
    found = pd.read_csv(io.StringIO(run("predict fit.json lh.csv --keep ERA --level 0.9").out))
    assert found.ERA.equals(table.ERA)
    np.testing.assert_allclose(found.PTHR, fit.predict(table))
    np.testing.assert_allclose(found.extrapolation, fit.extrapolation(table).ratio)
    for kind in ("confidence", "prediction"):
        np.testing.assert_allclose(found.filter(like=kind).T, fit.interval(table, 0.9, kind))


def test_each_point_in_its_own_group_with_its_own_error(run, table, fit):
    table.replace("SIM-G", "ITER").to_csv("points.csv", index=False)
    outcome = run("predict fit.json points.csv --groups TOK --err PTHR=ERR --output out.csv")
    assert outcome == (0, "", "gls: warning: The fit did not see ITER: taken as new groups.\n")
    found = pd.read_csv("out.csv")
    for label, own in table.groupby("TOK"):
        group = None if label == "SIM-G" else label
        np.testing.assert_allclose(found.PTHR[own.index], fit.predict(own, group))
        high = fit.interval(own, kind="prediction", group=group, y_err=own.ERR)[1]
        np.testing.assert_allclose(found.prediction_high[own.index], high)


def test_gaps_are_named_or_left_empty(run, table, fit):
    table.assign(S=table.GAPS).to_csv("points.csv", index=False)
    assert "row 60 of points.csv" in run("predict fit.json points.csv --where TOK=SIM-B").err
    assert run("predict fit.json points.csv --missing drop --groups TOK --output o.csv").status == 0
    assert pd.read_csv("o.csv").PTHR.isna().equals(table.GAPS.isna())


def test_without_a_file(run, fit):
    assert run("predict fit.json").out == f"{fit.summary()}\n"
    assert f"PTHR = {fit.predict([2, 50]):.4f}" in run("predict fit.json --at bt=2,s=50").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit.json lh.csv --output fit.json", "would overwrite the input"),
        ("fit.json lh.csv --output lh.csv", "would overwrite the input"),
        ("lh.csv fit.json", "lh.csv is damaged, or not a saved fit"),
        ("fit.json --at BT=-2,S=50", "a power law needs positive values"),
        ("absent.json", "absent.json: No such file"),
        ("fit.json --output a.csv", "needs a file of points"),
        ("fit.json lh.csv --in-group JET", "unknown name 'JET'"),
    ],
)
def test_refusals(run, fit, line, message):
    status, _, err = run(f"predict {line}")
    assert status == 1
    assert message in err


def test_a_named_point_says_what_lies_beyond_the_data(run, table, fit):
    out = run("predict fit.json --at DEMO:BT=2,S=1500").out
    assert out.startswith("Prediction for DEMO at BT = 2, S = 1500")
    assert f"{1500 / table.S.max():.3g} times the largest" in out
    assert "BT = 2.00 is beyond" not in out
    pd.DataFrame({"BT": [2, 2, 50], "S": [50, 1500, 1500]}).to_csv("points.csv", index=False)
    found = pd.read_csv(io.StringIO(run("predict fit.json points.csv").out))
    assert found.beyond.fillna("").tolist() == ["", "S", "BT S"]


def test_machines_are_known_by_name_in_the_units_of_the_data(run, table, fit):
    assert "for ITER at BT = 5.3, S = 678\n" in run("predict fit.json --at iter").out
    assert "SPARC has no value for S" in run("predict fit.json --at SPARC").err
    assert "Did you mean 'DEMO'" in run("predict fit.json --at DEMO1").err
    for unit, shown in [(1, "15"), (1e6, "1.5e+07")]:
        gls.fit({"Ip": table.BT * unit}, table.PTHR, model="loglinear").save("current.json")
        assert f"at Ip = {shown}\n" in run("predict current.json --at ITER").out


def test_many_groups_need_no_copy_of_the_points_each(run):
    rows = gls.simulate.multi_machine([1.0], devices=1000, rows=3)
    pd.DataFrame(rows).to_csv("rows.csv", index=False)
    gls.fit("x1", "y", data=rows, model="loglinear", groups="device").save("many.json")
    run("predict many.json --at x1=1")  # imports are not what is measured
    tracemalloc.start()
    outcome = run("predict many.json rows.csv --groups device --output out.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcome == (0, "", "")
    assert peak < 1000 * rows["y"].nbytes / 2
