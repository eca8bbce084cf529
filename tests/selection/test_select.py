import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest

import gls
from gls.selection.candidates import read_candidates
from gls.selection.screen import screen
from gls.selection.sums import shared_sums
from gls.threads import SERIAL

NAMES, TRUE = ["x1", "x2", "x3", "x4", "x5"], ("x1", "x3")
ROWS = gls.simulate.multi_machine([1, 0, -0.7, 0, 0], devices=10, rows=25, outliers=0.04)
LAW = {"data": ROWS, "model": "loglinear", "groups": "device", "x_err": "5%", "y_err": "10%"}
SUBSETS = [own for k in range(1, 6) for own in combinations(NAMES, k)]


def by_hand(subset, **options):
    return gls.fit(list(subset), "y", **LAW | options).leave_one_out()


@pytest.fixture(scope="module")
def found():
    return gls.select(NAMES, "y", **LAW)


def test_the_leaders_are_those_of_a_loop(found):
    studies = {own: by_hand(own) for own in SUBSETS}
    ranked = sorted(studies, key=lambda own: studies[own].score)
    assert found.leaders == ranked[:10] == found.subsets[:10]
    assert sorted(found.subsets) == sorted(SUBSETS)
    assert (np.diff(found.scores) >= 0).all()
    assert found.confirmed[:10].all()
    assert not found.confirmed.all()
    for rank, trial in found.trials.items():
        study = studies[found.subsets[rank]]
        assert found.scores[rank] == trial.score == pytest.approx(study.score, rel=1e-12)
        assert trial.stderr == pytest.approx(study.score_stderr)
    np.testing.assert_allclose(found.scores, [studies[s].score for s in found.subsets], rtol=0.15)


def test_best_is_the_fit_of_the_true_set(found):
    assert found.best.params == gls.fit(list(TRUE), "y", **LAW).params
    assert found.inclusion["x1"] == 1 > found.inclusion["x2"]


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({}, 0.02),
        ({"group_effects": "offsets"}, 0.02),
        ({"group_effects": "none"}, 0.05),
        ({"x_err": "15%", "corr": {("x1", "y"): 0.5}}, 0.05),
        ({"fixed": {"x1": 0.8}}, 0.02),
        ({"method": "ols", "weights": "x2"}, 1e-7),
        ({"method": "ols", "model": "linear", "fixed": {"intercept": 0.5}}, 1e-4),
        ({"method": "ols", "constraints": gls.Constraint({"x1": 1, "x3": 2}, 1)}, 1e-4),
        ({"method": "tls"}, 0.02),
    ],
    ids=str,
)
def test_the_screen_imitates_the_method(options, tolerance):
    sums = shared_sums(read_candidates(NAMES, "y", SERIAL, **LAW | options), SERIAL)
    screened = screen(sums, np.array([[0, 2, 3]]), SERIAL)[0]
    assert screened == pytest.approx(by_hand(["x1", "x3", "x4"], **options).score, rel=tolerance)


@pytest.mark.parametrize("method", ["gls", "mle", "bisquare", "bayes", "kld"])
def test_other_methods_carry_their_own_scores(method):
    found = gls.select(NAMES[:3], "y", method=method, model="power", **_without(LAW, "model"))
    study = by_hand(found.subsets[0], method=method, model="power")
    assert found.scores[0] == pytest.approx(study.score)


def _without(options, *names):
    return {name: own for name, own in options.items() if name not in names}


@pytest.mark.parametrize("clusters", [None, "device"])
def test_without_groups_rows_are_held_out_in_whole_clusters(clusters):
    options = _without(LAW, "groups") | {"method": "ols", "clusters": clusters}
    found = gls.select(NAMES[:3], "y", **options)
    folds = read_candidates(NAMES, "y", SERIAL, **options).parts()
    assert found.held_out == ("clusters" if clusters else "rows")
    assert (len(set(zip(folds, ROWS["device"], strict=True))) == 10) == bool(clusters)
    design = np.column_stack([np.ones(250), *(np.log(ROWS[name]) for name in found.subsets[0])])
    y, errors = np.log(ROWS["y"]), []
    for own in folds == np.arange(10)[:, None]:
        law = np.linalg.lstsq(design[~own], y[~own])[0]
        errors.append(np.sqrt(np.mean((y - design @ law)[own] ** 2)))
    assert found.scores[0] == pytest.approx(np.mean(errors))


def test_the_default_method_on_rows_alone():
    rows = gls.simulate.multi_machine([1, 0, -0.7], devices=1, rows=200)
    assert gls.select(NAMES[:3], "y", data=rows, model="loglinear").best.model.predictors == TRUE


def test_keep_and_max_terms():
    found = gls.select(NAMES, "y", keep="x2", max_terms=2, method="ols", **LAW)
    assert sorted(found.subsets) == sorted(s for s in SUBSETS if "x2" in s and len(s) <= 2)


def test_expressions_share_their_rows_and_their_errors():
    rows = ROWS | {"x4": np.where(np.arange(250) % 7, ROWS["x4"], np.nan)}
    x, y = {"a": "x1", "ratio": "x1 / x3", "b": "x4"}, "y * x1"
    options = {"model": "loglinear", "groups": "device", "err": {"x1": "9%", "y": "5%"}}
    found = gls.select(x, y, data=rows, missing="drop", **options)
    complete = {name: own[np.arange(250) % 7 > 0] for name, own in rows.items()}
    fit = gls.fit(_without(x, "b"), y, data=complete, **options)
    assert found.best.params == pytest.approx(fit.params)
    assert (found.best.n, found.best.dropped) == (214, 36)
    rank = found.subsets.index(("a", "ratio"))
    assert found.scores[rank] == pytest.approx(fit.leave_one_out().score)


def test_collinear_and_constant_candidates_are_ranked_last():
    x = {"a": "x1", "b": "x3", "ratio": "x1 / x3", "one": "1 + 0 * x1"}
    found = gls.select(x, "y", **LAW)
    failed = {s for s, score in zip(found.subsets, found.scores, strict=True) if np.isnan(score)}
    assert failed == {s for s in found.subsets if "one" in s or len(s) == 3} == {*found.subsets[6:]}


def test_an_exact_law_gains_no_term():
    found = gls.select(NAMES[:3], "2 * x1 - x3", data=ROWS, groups="device", method="ols")
    assert found.best.model.predictors == TRUE


def test_restrictions_follow_their_predictors():
    constraint = gls.Constraint({"x1": 1, "x2": 1}, 0.9)
    found = gls.select(NAMES[:3], "y", constraints=constraint, bounds={"x3": (-0.6, 0)}, **LAW)
    assert found.best.params["x1"] == pytest.approx(0.9)
    assert found.best.params["x3"] == -0.6
    assert found.subsets[-1] == ("x3",)
    assert np.isnan(found.scores[-1])


def test_a_search_that_was_cut_short_says_so():
    found = gls.select(NAMES, "y", confirm=1, method="ols", **LAW)
    assert len(found.leaders) == found.confirmed.sum() == 6
    assert "raise confirm=" in found.summary()


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor, "dask"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_executors_change_nothing(pool):
    options = LAW | {"method": "ols"}
    if pool == "dask":
        client = pytest.importorskip("distributed").Client
        executor = client(processes=False, n_workers=1, dashboard_address=None)
    else:
        executor = pool(2)
    with executor:
        found = gls.select(NAMES[:3], "y", executor=executor, **options)
    np.testing.assert_array_equal(found.scores, gls.select(NAMES[:3], "y", **options).scores)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": {f"c{j}": "x1" for j in range(21)}}, "2,097,151 subsets.*max_terms="),
        ({"x": {f"c{j}": "x1" for j in range(20)}, "groups": "y"}, "with 250 groups"),
        ({"keep": ["x9"]}, "unknown name 'x9'"),
        ({"keep": NAMES[:3], "max_terms": 2}, "keep names 3"),
        ({"max_terms": 0}, "positive integer"),
        ({"max_term": 2}, "Did you mean 'max_terms'"),
        ({"model": lambda x, a: a}, "a term for each predictor"),
        ({"y": "1 + 0 * y"}, "y is constant"),
        ({"groups": None, "clusters": np.zeros(250)}, "too few"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(gls.InputError, match=message):
        gls.select(**{"x": NAMES, "y": "y"} | LAW | options)


def test_what_a_selection_shows(found):
    summary = pickle.loads(pickle.dumps(found)).summary()
    for part in ("31 subsets", "Best: x1, x3.", "optimistic", "in the 10 leaders", "+/-"):
        assert part in summary
    assert "<table" in found._repr_html_()
    assert "tabular" in found.to_latex()
    pytest.importorskip("pandas")
    frame = found.to_frame()
    assert frame.predictors.tolist() == found.subsets
    assert frame.stderr.notna().equals(frame.confirmed)
    ax = found.plot(pytest.importorskip("matplotlib.figure").Figure().add_subplot())
    lowest = [found.scores[found.sizes == k].min() for k in range(1, 6)]
    np.testing.assert_allclose(ax.containers[0][0].get_ydata().astype(float), lowest)


def test_categories_are_in_every_subset():
    wall = np.array(["C", "W"])[np.arange(250) % 2]
    rows = ROWS | {"wall": wall, "y": ROWS["y"] * np.where(wall == "W", 0.5, 1)}
    options = {"data": rows, "categories": ["wall"], "fixed": {"wall[W]": 0.6}}
    found = gls.select(NAMES[:3], "y", **LAW | options)
    assert found.best.model.parameters == ("prefactor", *TRUE, "wall[W]")
    assert found.scores[0] == pytest.approx(by_hand(found.subsets[0], **options).score)
    sums = shared_sums(read_candidates(NAMES[:3], "y", SERIAL, **LAW | options), SERIAL)
    assert screen(sums, np.array([[0, 2]]), SERIAL) == pytest.approx(found.scores[0], rel=0.03)
    assert "Best: x1, x3." in found.summary()
