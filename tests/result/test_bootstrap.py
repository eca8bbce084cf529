import pickle

import numpy as np
import pytest

import gls
from gls._kernels import rows as row_kernels

METHODS = ["gls", "gls-robust", "ols", "mle", "tls", "bisquare", "bayes", "kld"]


def power_law(x, prefactor, x1, x2):
    return prefactor * x[0] ** x1 * x[1] ** x2


@pytest.fixture
def draw(monkeypatch):
    """Return a function that bootstraps a fit, and also gives each replicate's row weights."""
    original, drawn = row_kernels.draw_weights, []

    def record(*arguments):
        drawn.append(original(*arguments))
        return drawn[-1].copy()

    def run(fit, n, **options):
        drawn.clear()
        found = fit.bootstrap(n, seed=0, workers=1, **options)
        return found, fit._findings.problem.by_row(np.concatenate(drawn))

    monkeypatch.setattr(row_kernels, "draw_weights", record)
    return run


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["loglinear", "power", power_law])
def test_a_replicate_is_a_refit_of_the_rows_drawn(sample, draw, method, model):
    rows, options = sample(120, groups=2), {"method": method, "model": model}
    found, counts = draw(gls.fit(**rows, **options), 4, resample="rows")
    for replicate, own in zip(found.samples, counts.astype(int), strict=True):
        refit = gls.fit(**{name: column.repeat(own, 0) for name, column in rows.items()}, **options)
        assert replicate == pytest.approx(list(refit.params.values()), rel=1e-5)


def test_rows_are_drawn_within_groups_and_keep_their_weights(sample, draw):
    rows, weights = sample(groups=3), np.linspace(1, 2, 60)
    counts = draw(gls.fit(**rows, weights=weights), 400, resample="rows")[1] / weights
    assert counts == pytest.approx(counts.round())
    assert counts @ np.eye(3)[rows["groups"]] == pytest.approx(20)
    assert counts.mean(axis=0) == pytest.approx(1, abs=0.2)  # four standard errors


def test_clusters_are_drawn_whole_and_are_nested_in_groups(sample, draw):
    fit = gls.fit(
        **sample(),
        groups=np.arange(60) // 30,
        clusters=np.arange(60) // 3 % 10,
        group_effects="none",
    )
    found, counts = draw(fit, 20)
    counts = counts.reshape(20, 2, 10, 3)
    assert found.resample == "clusters"
    assert not np.ptp(counts, axis=3).any()
    assert (counts.sum(axis=(2, 3)) == 30).all()
    assert (counts[:, 0] != counts[:, 1]).any()


@pytest.mark.parametrize("method", ["gls", "gls-robust"])
def test_a_group_drawn_twice_is_two_groups(sample, monkeypatch, method):
    original, drawn = row_kernels.draw_weights, []
    monkeypatch.setattr(
        row_kernels, "draw_weights", lambda *own: drawn.append(original(*own)) or drawn[-1]
    )
    rows, options = sample(180), {"model": "loglinear", "method": method}
    rows["y"] *= np.exp(np.random.default_rng(0).normal(0, 0.1, 6)).repeat(30)
    fit = gls.fit(**rows, groups=np.arange(180) // 30, **options)
    found = fit.bootstrap(4, seed=0, resample="groups")
    assert (drawn[0].sum(axis=1) == 6).all()
    for replicate, copies in zip(found.samples, drawn[0].astype(int), strict=True):
        chosen = np.arange(180).reshape(6, 30).repeat(copies, 0).ravel()
        again = {name: column[chosen] for name, column in rows.items()}
        refit = gls.fit(**again, groups=np.arange(180) // 30, **options)
        assert replicate == pytest.approx(list(refit.params.values()), rel=1e-3)


@pytest.mark.parametrize("groups", [np.arange(60), np.arange(60) > 0])
def test_a_group_of_one_row_still_varies(sample, draw, groups):
    found, counts = draw(gls.fit(**sample(), groups=groups, model="loglinear"), 50, resample="rows")
    assert counts.std(axis=0).min() > 0.5
    assert min(found.stderr.values()) > 0


def test_the_seed_alone_decides_the_samples(sample):
    fit = gls.fit(**sample(), model="loglinear")
    samples = fit.bootstrap(5000, seed=1, workers=1).samples
    assert len(np.unique(samples[:, 1])) == 5000
    assert np.array_equal(fit.bootstrap(5000, seed=1, workers=3).samples, samples)
    assert np.array_equal(fit.bootstrap(5000, seed=np.random.default_rng(1)).samples, samples)
    assert not np.isin(fit.bootstrap(9, seed=2).samples, samples).any()


def test_statistics_are_those_of_the_samples(sample):
    found = gls.fit(**sample(), model="power").bootstrap(200, seed=0)
    samples = pickle.loads(pickle.dumps(found)).samples
    assert list(found.mean.values()) == pytest.approx(samples.mean(axis=0))
    assert list(found.stderr.values()) == pytest.approx(samples.std(axis=0, ddof=1))
    assert found.cov == pytest.approx(np.cov(samples.T))
    assert found.conf_int(0.8)["x1"] == pytest.approx(np.quantile(samples[:, 1], [0.1, 0.9]))
    predictions = power_law([4, 2], *samples.T)
    assert found.predict([4, 2]) == pytest.approx(predictions)
    assert found.predict_mean([4, 2]) == pytest.approx(predictions.mean())
    assert found.predict_stderr([4, 2]) == pytest.approx(predictions.std(ddof=1))
    assert found.interval([4, 2]) == pytest.approx(np.quantile(predictions, [0.025, 0.975]))


def test_restrictions_hold_in_every_replicate(sample):
    limits = {"fixed": {"prefactor": 2}, "bounds": {"x1": (0, 1.2)}}
    found = gls.fit(**sample(), model="loglinear", **limits).bootstrap(100, seed=0)
    assert (found.samples[:, 0] == 2).all()
    assert found.samples[:, 1].max() == 1.2


@pytest.mark.parametrize("method", ["gls", "ols", "tls"])
def test_replicates_that_leave_a_parameter_undetermined_are_reported(sample, draw, method):
    rows = sample(30, 1)
    x = {"a": rows["x"][:, 0], "rare": np.arange(30) == 0}
    with pytest.warns(gls.ConvergenceWarning, match="of 100 replicates"):
        found, counts = draw(gls.fit(x, rows["y"], y_err=rows["y_err"], method=method), 100)
    assert np.array_equal(np.isnan(found.samples[:, 0]), counts[:, 0] == 0)
    assert found.failed == np.count_nonzero(counts[:, 0] == 0)
    assert list(found.mean.values()) == pytest.approx(np.nanmean(found.samples, axis=0))


@pytest.mark.parametrize(
    "options",
    [
        {"n": 0},
        {"n": 2.5},
        {"n": 10**12},
        {"seed": -1},
        {"seed": "a"},
        {"workers": 0},
        *({"resample": r} for r in ("shots", "groups", "clusters")),
    ],
    ids=str,
)
def test_bad_options_are_refused(sample, options):
    with pytest.raises(gls.InputError, match=f"^{next(iter(options))}"):
        gls.fit(**sample()).bootstrap(**options)


@pytest.mark.parametrize("method", ["gls", "ols", "mle"])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_replicate_is_verified_with_its_own_hessian(method, noise):
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(200, 3)), np.arange(200) == 0]  # one row sets the last slope
    fit = gls.fit(x, rng.normal(x.sum(axis=1), noise), y_err=0.1, method=method)
    with pytest.warns(gls.ConvergenceWarning):
        failed = fit.bootstrap(1000, seed=0).failed
    assert failed / 1000 == pytest.approx(np.exp(-1), abs=0.05)  # the chance of missing that row
