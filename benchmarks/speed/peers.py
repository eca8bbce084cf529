"""The default method, with its standard errors, against other libraries.

Both sides start from the same measured values, so a peer's time includes taking the logs.
"""

import contextlib
import io
from functools import partial

import numpy as np
import pandas as pd
from ltsfit.ltsfit import ltsfit
from numpy.testing import assert_allclose

import gls
from benchmarks.peers import baseline, grouped, libraries
from benchmarks.speed import checks
from benchmarks.speed.cases import MILLION, db5, galaxies, simulated
from benchmarks.speed.measuring import Race, Runner, default

MIXEDLM_RS, MIXEDLM, RLM = "mixedlm-rs", "statsmodels MixedLM", "statsmodels RLM"
LSTSQ, LTSFIT = "numpy.log + lstsq", "ltsfit"
TIMED = 40  # calls of a peer's loop, from which the whole loop's time is extrapolated


def _design(case):
    return libraries.with_ones(np.log(case.x)), np.log(case.y), pd.factorize(case.groups)[0]


def _mixed(library, options, case):
    return library(*_design(case), **options)[0]


def _on_logs(regression, case):
    return regression(np.log(case.x), np.log(case.y))


def _ltsfit(case):
    x = np.log(case.x)
    with contextlib.redirect_stdout(io.StringIO()):
        return ltsfit(x, np.log(case.y), case.x_err, case.y_err, pivot=x.mean(0), plot=False).coef


# The ways to run each peer. Each takes a case, and returns the intercept and the slopes.
WAYS = {
    MIXEDLM_RS: [partial(_mixed, grouped.by_mixedlm_rs, o) for o in grouped.MIXEDLM_RS_OPTIONS],
    MIXEDLM: [partial(_mixed, grouped.by_statsmodels, o) for o in grouped.STATSMODELS_OPTIONS],
    RLM: [partial(_on_logs, libraries.rlm)],
    LSTSQ: [partial(_on_logs, libraries.lstsq)],
    LTSFIT: [_ltsfit],
}


def _peers(case, names, read):
    def runner(name, way):
        check = checks.law if name in (MIXEDLM_RS, MIXEDLM) else checks.near_least_squares
        return Runner(name, lambda: way(read())[1:], partial(check, case))

    return [runner(name, way) for name in names for way in WAYS[name]]


def from_arrays(case, *peers):
    return [default(case), *_peers(case, peers, lambda: case)]


def from_frame(case, *peers):
    frame, names = pd.DataFrame(case.columns()), case.names

    def read():
        x, y = frame[names].to_numpy(), frame["y"].to_numpy()
        return case._replace(x=x, y=y, groups=frame["group"])

    return [default(case, **case.by_name(frame)), *_peers(case, peers, read)]


def _loop(name, case, fit, draws, count):
    """A peer that fits each of `draws()`, which are some or all of `count` data sets."""
    timed = min(count, TIMED)
    return Runner(
        f"a loop of {name}",
        lambda: [fit(*data)[1:] for data in draws(timed)],
        partial(checks.refits, case),
        (timed, count) if timed < count else None,
    )


def _mixed_loops(case, draws, count):
    start = grouped.warm_start(*_design(case))

    def fit(options, *data):
        return grouped.by_mixedlm_rs(*data, **start, **options)[0]

    ways = grouped.MIXEDLM_RS_OPTIONS
    return [_loop(MIXEDLM_RS, case, partial(fit, options), draws, count) for options in ways]


def our_bootstrap(case, count, name="gls", **options):
    call = partial(gls.fit(**case.arguments()).bootstrap, count, seed=1, progress=False, **options)
    return Runner(name, call, lambda found: checks.refits(case, found.samples[:, 1:]))


def our_leave_one_out(case, name="gls"):
    call = partial(gls.fit(**case.arguments()).leave_one_out, progress=False)
    return Runner(name, call, lambda found: checks.refits(case, checks.slopes(found)))


def bootstrap_of_groups(case, count):
    design, y, codes = _design(case)
    members = [np.flatnonzero(codes == g) for g in range(codes.max() + 1)]

    def draws(timed):
        for picks in np.random.default_rng(0).integers(len(members), size=(timed, len(members))):
            rows = np.concatenate([members[g] for g in picks])
            labels = np.arange(len(picks)).repeat([len(members[g]) for g in picks])
            yield design[rows], y[rows], labels

    return [our_bootstrap(case, count, resample="groups"), *_mixed_loops(case, draws, count)]


def leave_one_out(case):
    design, y, codes = _design(case)

    def draws(timed):
        return ((design[codes != g], y[codes != g], codes[codes != g]) for g in range(timed))

    return [our_leave_one_out(case), *_mixed_loops(case, draws, codes.max() + 1)]


def bootstrap_of_rows(case, count):
    x, y = np.log(case.x), np.log(case.y)

    def draws(timed):
        picks = np.random.default_rng(0).integers(len(y), size=(timed, len(y)))
        return ((x[rows], y[rows]) for rows in picks)

    return [our_bootstrap(case, count), _loop(RLM, case, libraries.rlm, draws, count)]


def many_fits(count, rows):
    case = simulated(count * rows, 1, 1)
    arguments = case.arguments() | {"by": np.arange(count).repeat(rows), "progress": False}

    def ours():
        fits = gls.fit_many(**arguments)
        assert fits.stderr
        return fits

    def draws(timed):
        x, y = case.x.reshape(count, rows, 1), case.y.reshape(count, rows)
        return zip(np.log(x[:timed]), np.log(y[:timed]), strict=True)

    return [
        Runner("gls", ours, partial(checks.many_fits, case)),
        _loop(RLM, case, libraries.rlm, draws, count),
    ]


def published_sum(case):
    """Neither side computes standard errors. Both must reach the same minimum."""
    ours = partial(gls.fit, **case.arguments(), method="gls")
    check = partial(assert_allclose, desired=ours().objective, rtol=1e-7)

    def theirs(optimiser):
        return baseline.least_sum(baseline.prepare(*case[:5]), optimiser)

    return [
        Runner("gls", ours, partial(checks.fit, case)),
        *(Runner("NumPy and SciPy", partial(theirs, own), check) for own in baseline.OPTIMISERS),
    ]


RACES = [
    Race("DB5, from a data frame", lambda: from_frame(db5(), MIXEDLM_RS, MIXEDLM, RLM)),
    Race("47 galaxies", lambda: from_arrays(galaxies(), LTSFIT, RLM)),
    Race(
        "31,000 rows by 5, in 43 groups",
        lambda: from_frame(simulated(31_000, 5, 43, text=True), MIXEDLM_RS, MIXEDLM, RLM),
    ),
    Race("1,000,000 rows", lambda: from_arrays(simulated(MILLION), MIXEDLM_RS, LSTSQ)),
    Race(
        "100,000 rows in 10,000 groups",
        lambda: from_arrays(simulated(100_000, groups=10_000), MIXEDLM_RS),
    ),
    Race("DB5, 1,000 replicates of its devices", lambda: bootstrap_of_groups(db5(), 1000)),
    Race("DB5, leaving out each device", lambda: leave_one_out(db5())),
    Race("47 galaxies, 10,000 replicates", lambda: bootstrap_of_rows(galaxies(), 10_000)),
    Race("100,000 fits of 10 rows", lambda: many_fits(100_000, 10)),
    Race('DB5, by `method="gls"`', lambda: published_sum(db5())),
]
