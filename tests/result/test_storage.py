import copy
import dataclasses
import datetime
import decimal
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import gls
from gls import fusion, simulate
from gls.result import record, schema
from tests.findings import with_effects, with_findings
from tests.result.version_1 import write as release

TABLE = simulate.threshold_database()
POINTS = {"NE20": [0.5, 1.0], "BT": 5.3, "S": 678.0}
VERSION_1 = Path(__file__).with_name("saved_fit_version_1.json")


def threshold_fit(**options):
    defaults = {
        "model": "loglinear",
        "x_err": simulate.THRESHOLD_X_ERR,
        "y_err": simulate.THRESHOLD_Y_ERR,
        "groups": "TOK",
        "method": "gls",
    }
    return gls.fit(["NE20", "BT", "S"], "PTHR", data=TABLE, **defaults | options)


def power_law(x, a=0.05, b=1.0, c=1.0, d=1.0):
    return a * x[0] ** b * x[1] ** c * x[2] ** d


def behaviour(fit):
    label = next(iter(fit.sigma_obs)) if isinstance(fit.sigma_obs, dict) else None
    return [
        [fit.params, fit.stderr, fit.cov, fit.conf_int(0.9), fit.objective, fit.n, fit.converged],
        [fit.sigma_obs, fit.scatter_ratio, fit.intrinsic_scatter, fit.intrinsic_scatter_stderr],
        [fit.predict(POINTS), fit.interval(POINTS), fit.interval(POINTS, kind="prediction")],
        fit.interval(POINTS, 0.68, "prediction", group=label, y_err="5%"),
        [vars(fit.collinearity()), vars(fit.extrapolation(POINTS))],
        vars(fit.test(gls.Constraint({list(fit.params)[-1]: 1}, 1))),
        [str(fit.summary()), fit.to_latex(), fit.predict(POINTS, label), fit.offsets, fit.rms],
    ]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


@pytest.mark.parametrize(
    "options",
    [
        *({"method": m} for m in ["gls", "gls-robust", "ols", "mle", "tls", "bisquare", "bayes"]),
        {"method": "kld", "model": "power"},
        {"model": "linear", "groups": None, "family": "laplace"},
        {"model": power_law},
        {"family": gls.student_t(3), "sigma_obs": "scaled", "corr": {("NE20", "PTHR"): 0.3}},
        {"clusters": np.arange(645) // 3, "weights": fusion.device_weights(TABLE["TOK"])},
        {"fixed": {"prefactor": 0.05}, "bounds": {"BT": (None, 0.7)}, "start": {"S": 1}},
        {"constraints": [gls.Constraint({"NE20": 1, "BT": -1}, 0.1)]},
        {"weights": np.where(np.arange(645) % 50, 1, np.nan), "missing": "drop"},
        {"method": "gls-robust", "x_err": None, "y_err": None, "groups": None},
    ],
    ids=lambda options: "-".join(options),
)
def test_a_loaded_fit_is_identical(path, options):
    fit = threshold_fit(**options)
    fit.save(path)
    text = path.read_text()
    assert json.loads(text, parse_constant=pytest.fail)["params"] == fit.params
    loaded = gls.load(path, model=options.get("model"))
    np.testing.assert_equal(behaviour(loaded), behaviour(fit))
    np.testing.assert_equal(behaviour(copy.deepcopy(loaded)), behaviour(fit))
    loaded.save(path)
    assert path.read_text() == text


def test_a_loaded_fit_pickles_and_says_what_needs_the_data():
    fit = gls.load(VERSION_1)
    np.testing.assert_equal(behaviour(pickle.loads(pickle.dumps(fit))), behaviour(fit))
    with pytest.raises(gls.InputError, match="needs the data"):
        fit.bootstrap(10)


def test_version_1_stays_readable():
    fit, written = gls.load(VERSION_1), json.loads(VERSION_1.read_text())
    assert written["version"] == 1
    assert fit.params == pytest.approx(written["params"], rel=1e-12)
    assert fit.stderr == pytest.approx(written["stderr"], rel=1e-12)
    exponents = dict(written["params"])
    law = fusion.ScalingLaw(exponents.pop("prefactor"), exponents)
    np.testing.assert_allclose(fit.predict(POINTS), law.predict(POINTS), rtol=1e-12)


@pytest.mark.parametrize("case", release.CASES)
def test_version_1_gives_the_answers_of_its_release(path, case):
    folder, model = Path(release.__file__).parent, release.CASES[case]["model"]
    expected = json.loads((folder / "answers.json").read_text())[case]
    fit = gls.load(folder / f"{case}.json", model=model)
    found = release.answers(fit)
    for name, values in expected.items():  # another machine may round its last digits otherwise
        np.testing.assert_allclose(found[name], values, 1e-9 if callable(model) else 1e-12)
    assert (fit.group_effects, fit.offsets, fit.undetermined, fit.rms) == ("none", None, (), None)
    fit.save(path)
    assert json.loads(path.read_text())["version"] == 2
    again = gls.load(path, model=model)
    assert (release.answers(again), again.summary()) == (found, fit.summary())


def with_everything(fit):
    parts = np.array([fit._findings.covariance.matrix / 2] * 2)
    fit = with_findings(with_effects(fit), dof_parts=parts, undetermined=("BT",))
    return fit.rounded(2).labelled({"BT": "B_t"}, {"BT": "T"})


def test_what_version_2_added_is_saved(path):
    fit = with_everything(threshold_fit())
    fit.save(path)
    np.testing.assert_equal(behaviour(gls.load(path)), behaviour(fit))


def test_a_symbol_in_a_file_cannot_hold_a_command(path):
    document = threshold_fit().to_dict()
    document["notation"]["symbols"]["BT"] = r"\input{secret}"
    path.write_text(json.dumps(document))
    with pytest.raises(gls.InputError, match="which a symbol may not"):
        gls.load(path)


def test_the_schema_holds_every_finding():
    assert set(schema.FINDINGS) >= {name for name in vars(record.Findings) if name[0] != "_"}
    for entry in schema.FINDINGS.values():
        while isinstance(entry, schema.Nullable | schema.Since):
            entry = entry.item
        if isinstance(entry, schema.Record):
            assert set(entry.fields) == set(entry.build.__annotations__)
    elsewhere = {"law", "form"}  # as "model" and "law", and as "sigma_obs_form"
    assert {own.name for own in dataclasses.fields(record.Estimate)} - elsewhere <= set(
        schema.DOCUMENT.fields
    )


def test_values_that_are_not_finite_stay_strict_json(path):
    fit = gls.fit([1, 2], [3, 5], y_err=0.1)
    fit.save(path)
    assert json.loads(path.read_text(), parse_constant=pytest.fail)["excess"]["ratio"] == "nan"
    assert str(gls.load(path).summary()) == str(fit.summary())


def test_a_fit_that_did_not_converge_stays_so(path):
    with pytest.warns(gls.ConvergenceWarning):
        threshold_fit(max_iter=1).save(path)
    assert not gls.load(path).converged


def grouped_by(labels):
    table, groups = simulate.errors_in_variables(20), np.empty(20, object)
    groups[:] = list(labels) * 10
    return gls.fit("x", "y", data=table, y_err="y_err", groups=groups)


@pytest.mark.parametrize(
    "labels",
    [
        ("007", "nan"),
        ("<b>&_$%", "Ω"),
        (7, 2**70),
        (1.0, np.inf),
        (False, True),
        (("JET", 1), ("JET", 2)),
        (datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)),
        (datetime.datetime(2020, 1, 1, 12), datetime.datetime(2021, 1, 1)),
    ],
)
def test_labels_keep_their_type(path, labels):
    grouped_by(labels).save(path)
    assert repr(tuple(gls.load(path).sigma_obs)) == repr(labels)


def test_a_label_that_json_cannot_hold_is_refused(path):
    with pytest.raises(gls.InputError, match="type Decimal"):
        grouped_by(map(decimal.Decimal, "12")).save(path)
    assert not path.exists()


def test_quantities_keep_their_units(path):
    units = pytest.importorskip("astropy.units")
    gls.fit([1, 2, 3, 4] * units.km, [2, 4, 6, 8.1], y_err=0.1).save(path)
    assert gls.load(path).predict(2000 * units.m) == pytest.approx(4, abs=0.05)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (None, r"power_law\(x, a, b, c, d\).*model=f"),
        (lambda x, a, b: a * x[0] ** b, "its parameters are a, b"),
        (lambda x, a, b, c, d: a * x[1] ** b * x[0] ** c * x[2] ** d, "other values"),
        (lambda x, a, b, c, d: 1.000001 * power_law(x, a, b, c, d), "other values"),
        (lambda x, a, b, c, d: power_law(x, a, b, c, 1.0), "other values"),
    ],
)
def test_a_wrong_function_is_refused(path, model, message):
    threshold_fit(model=power_law, fixed={"d": 1}).save(path)
    with pytest.raises(gls.InputError, match=message):
        gls.load(path, model=model)


def test_a_built_in_model_takes_no_function():
    with pytest.raises(gls.InputError, match="built-in loglinear"):
        gls.load(VERSION_1, model=power_law)


def places(value, trail=()):
    """Yield the keys that lead to every entry, and to the first item of every list."""
    items = value.items() if isinstance(value, dict) else [(0, v) for v in value[:1]]
    for key, own in items:
        yield (*trail, key)
        if isinstance(own, dict | list):
            yield from places(own, (*trail, key))


@pytest.mark.parametrize("damage", ["remove", None, "text", -1.5, 12345, [], {}, [[1]], True])
def test_damage_to_any_entry_is_refused(path, damage):
    original = with_everything(gls.load(VERSION_1)).to_dict()
    for *parents, key in set(places(original)) - {("gls_version",)}:
        changed = holder = copy.deepcopy(original)
        for parent in parents:
            holder = holder[parent]
        if damage == "remove":
            del holder[key]
        elif holder[key] == damage:
            continue
        else:
            holder[key] = damage
        path.write_text(json.dumps(changed))
        with pytest.raises(
            gls.InputError, match=r"fit\.json (is damaged|is not a saved|has format)"
        ):
            gls.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, r"fit\.rounding is missing"),
        ({"version": 3}, "version 3, from a newer gls.*Upgrade"),
        ({"n": 644}, r"groups\.rows and n disagree"),
        ({"n": "645"}, r"fit\.n should be a count"),
        ({"objective": float("nan")}, "holds NaN"),
        ({"objective": 1.0}, "checksum"),
        ({"covariance": {"matrix": [[1]], "dof": 3}}, "matrix should have 4 entries, not 1"),
    ],
)
def test_the_fault_is_named(path, change, message):
    path.write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(gls.InputError, match=message):
        gls.load(path)


@pytest.mark.parametrize(
    "content", [b"", b'{"format": "gls-f', b"\x80\x04\x95", b"[]", b"[" * 9999]
)
def test_other_files_are_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(gls.InputError, match="not a saved fit"):
        gls.load(path)


def test_another_layout_and_a_note_are_no_damage(path):
    noted = json.loads(VERSION_1.read_text()) | {"note": "for the paper"}
    path.write_text(json.dumps(noted, sort_keys=True).replace(".0,", ","), "utf-8-sig")
    np.testing.assert_equal(behaviour(gls.load(path)), behaviour(gls.load(VERSION_1)))


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*fit\.json"):
        gls.load(VERSION_1).save(path)
    assert [own.read_text() for own in path.parent.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_keeps_links_and_permissions(path):
    link = path.with_name("latest.json")
    path.touch(0o600)
    link.symlink_to(path)
    gls.load(VERSION_1).save(link)
    assert link.is_symlink()
    assert (path.stat().st_mode & 0o777, gls.load(path).n) == (0o600, 645)
