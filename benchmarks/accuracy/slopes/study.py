"""Fit one cell's data sets with every method, and reduce the fits to measures."""

import warnings
import zlib
from typing import NamedTuple

import numpy as np

import gls
from benchmarks import ROOT
from benchmarks.accuracy.measures import rms
from benchmarks.accuracy.slopes import rivals

CACHE = ROOT / "build" / "accuracy"
METHODS = ("gls", "gls-robust")


class Measures(NamedTuple):
    rmse: float
    confidence: float
    prediction: float


def rival_rmse(cell, seeds):
    """By name, with the oracle. The cache is keyed on the data; delete it when a rival changes."""
    checksum = zlib.crc32(np.column_stack(cell.draw(seeds[0])[0]).round(8).tobytes())
    path = CACHE / f"{checksum:08x}-{len(seeds)}.npz"
    if not path.exists():
        slopes = _rival_slopes(cell, seeds)
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(partial := path.with_suffix(".partial.npz"), **slopes)
        partial.replace(path)
    with np.load(path) as cached:
        return {name: _rmse(cell, slopes) for name, slopes in cached.items()}


def _rival_slopes(cell, seeds):
    draws = [cell.draw(replicate)[:2] for replicate in seeds]
    slopes = {name: [fit(sample) for sample, _ in draws] for name, fit in rivals.RIVALS.items()}
    return slopes | {"oracle": [rivals.oracle(*draw, cell.scatter) for draw in draws]}


def measure(cell, seeds, paired):
    """By method. RMSE uses the first `paired` data sets, which are the rivals'."""
    trials = {method: [] for method in METHODS}
    for replicate in seeds:
        sample, _, fresh = cell.draw(replicate)
        for method in METHODS:
            trials[method].append(_trial(cell, sample, fresh, method))
    return {method: _summarise(cell, rows, paired) for method, rows in trials.items()}


def _trial(cell, sample, fresh, method):
    with warnings.catch_warnings(action="ignore", category=gls.ConvergenceWarning):
        fit = gls.fit(**sample._asdict(), method=method, workers=1)
        _, *slopes = fit.params.values()
        if not fit.converged:  # it stays in the RMSE, and its intervals count as misses
            return slopes, 0.0, 0.0
        _, *limits = fit.conf_int().values()
        band = fit.interval(fresh.x, kind="prediction", x_err=fresh.x_err, y_err=fresh.y_err)
    confidence = _inside(cell.slopes, *np.transpose(limits))
    return slopes, confidence, _inside(fresh.y, *band)


def _summarise(cell, trials, paired):
    slopes, confidence, prediction = zip(*trials, strict=True)
    return Measures(_rmse(cell, slopes[:paired]), np.mean(confidence), np.mean(prediction))


def _inside(values, low, high):
    return 100 * np.mean((low <= values) & (values <= high))


def _rmse(cell, slopes):
    return rms(np.asarray(slopes) - cell.slopes)
