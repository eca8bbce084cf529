"""Many seeded data sets fitted at once, and what their intervals hold."""

from typing import NamedTuple

import numpy as np

import gls

SLOPES = np.array([1.2, -0.5])


def fit_runs(x, y, **options):
    """Fit each run. x is (runs, rows) or (runs, rows, predictors); other arrays are shaped as y."""
    runs, rows = y.shape
    for name, own in options.items():
        if isinstance(own, np.ndarray):
            options[name] = np.broadcast_to(own, y.shape).ravel()
    x = x.reshape(runs * rows, *x.shape[2:])
    return gls.fit_many(x, y.ravel(), by=np.arange(runs).repeat(rows), workers=1, **options)


def intervals(fits, name):
    """Return the low ends of a parameter's 95 % intervals, and the high ends."""
    return np.transpose([fits[run].conf_int()[name] for run in fits])


def coverage(ends, truth):
    return np.mean((ends[0] <= truth) & (truth <= ends[1]))


def chance(share, runs):
    """Return three standard errors of a share that is counted over so many runs."""
    return 3 * np.sqrt(share * (1 - share) / runs)


class Lines(NamedTuple):
    """Each device's true line, by run and then device."""

    centres: np.ndarray  # of its x
    offsets: np.ndarray  # from the law, there
    slopes: np.ndarray


def devices(rng, runs, sizes, offsets=0.3, slopes=0.0, x_err=0.05):
    """Return runs of y = 3 + 1.2 x1 - 0.5 x2 in devices with those spreads, and their `Lines`."""
    groups, shape = np.repeat(range(len(sizes)), sizes), (runs, len(sizes), 2)
    centres, own_slopes = rng.normal(0, 0.4, shape), rng.normal(SLOPES, slopes, shape)
    lines = Lines(centres, rng.normal(0, offsets, shape[:2]), own_slopes)
    within = rng.normal(0, 0.3, (runs, len(groups), 2))
    y = 3 + (centres @ SLOPES + lines.offsets)[:, groups] + np.vecdot(within, own_slopes[:, groups])
    rows = {"x": rng.normal(centres[:, groups] + within, x_err), "y": rng.normal(y, 0.1)}
    return rows | {"groups": groups, "x_err": x_err, "y_err": 0.05}, lines


def one_run(rows, run=0):
    """Return one of `devices` as the arguments of `gls.fit`."""
    return rows | {"x": rows["x"][run], "y": rows["y"][run]}
