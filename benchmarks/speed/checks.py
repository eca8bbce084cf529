"""Speed never buys a worse answer. Each check takes our answer, then a peer's."""

import numpy as np
from numpy.testing import assert_allclose

import gls
from benchmarks.peers import baseline
from benchmarks.peers.numba_engine import numba_engine


def slopes(fit):
    return np.transpose(list(fit.params.values())[1:])


def same_value_and_gradient(ours, theirs):
    assert_allclose(ours[0], theirs[0], rtol=1e-10)
    assert_allclose(ours[1], theirs[1], atol=1e-8 * np.abs(theirs[1]).max())


def same_minimum(fit, solution):
    assert fit.converged, "not converged"
    assert_allclose(fit.objective, solution.objective, rtol=1e-7, atol=1e-4)


def at_minimum(case):
    """For a peer that answers another question: check ours against the baseline instead."""
    solution = baseline.fit(case, engine=numba_engine)
    return lambda fit, _: same_minimum(fit, solution)


def same_slopes(tolerance):
    def check(fit, coefficients):
        assert fit.converged, "not converged"
        assert_allclose(slopes(fit), coefficients[1:], atol=tolerance)

    return check


def same_distribution(bootstrap, solutions):
    """The two draw different rows, so compare within five Monte Carlo errors."""
    ours, theirs = bootstrap.samples[:, 1:], np.array([each.slopes for each in solutions])
    ours = ours[np.isfinite(ours).all(axis=1)]
    assert len(ours) >= 0.99 * len(bootstrap.samples), "over 1 % of the replicates failed"
    error = (1 / len(ours) + 1 / len(theirs)) ** 0.5
    assert_allclose((ours.mean(0) - theirs.mean(0)) / ours.std(0), 0, atol=5 * error)
    assert_allclose(np.log(ours.std(0) / theirs.std(0)), 0, atol=5 * error / 2**0.5)


def same_fits(many, solutions):
    """Ten rows can have several minima, and the baseline tries one start: allow a few to differ."""
    assert many.converged.mean() >= 0.99, "over 1 % of the fits did not converge"
    theirs = np.array([each.slopes for each in solutions])
    agreeing = np.isclose(slopes(many)[: len(theirs)], theirs, atol=2e-3).all(axis=1).mean()
    assert agreeing >= 0.97, f"only {agreeing:.1%} of the fits agree"


def same_refits(case):
    """Where the warm-started baseline ends elsewhere, ours must be the lower minimum."""

    def check(study, solutions):
        for label, ours, theirs in zip(study.labels, slopes(study), solutions, strict=True):
            if not np.allclose(ours, theirs.slopes, rtol=0, atol=2e-3):
                alone = gls.fit(**case.rows(case.groups != label).arguments(), method="gls")
                assert_allclose(ours, slopes(alone), atol=2e-3)
                assert alone.objective < theirs.objective, f"a higher minimum without {label}"

    return check
