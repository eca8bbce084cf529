"""Fit each design's databases by the default, by one law for all devices, and by a mixed model."""

import re
import warnings

import mixedlm_rs
import numpy as np
from statsmodels.regression.mixed_linear_model import MixedLM
from tqdm import tqdm

import gls
from benchmarks.accuracy.devices.designs import REPORTED, TUNING
from benchmarks.accuracy.measures import percent, replicates, rms
from benchmarks.markdown import table

BATCH = 50  # databases in memory at once
STATSMODELS_REPLICATES = 30  # it is the slowest by far


def mixed_model(design, replicate, model=mixedlm_rs.MixedLM):
    """Return the slopes and their errors. It is told whether slopes vary, and which can."""
    x, y, device = design.draw(replicate)
    ones = np.ones((len(y), 1))
    random = None
    if design.slopes:
        means = np.array([np.bincount(device, column) for column in x.T]) / np.bincount(device)
        local = x - means.T[device]
        random = np.hstack([ones, local[:, : design.predictors - design.constant]])
    with warnings.catch_warnings(action="ignore"):  # of variances that are 0
        result = model(y, np.hstack([ones, x]), device, exog_re=random).fit()
        return np.asarray(result.fe_params)[1:], np.asarray(result.bse_fe)[1:]


def _batches(design, count, **options):
    for first in range(0, count, BATCH):
        chosen = range(first, min(first + BATCH, count))
        yield gls.fit_many(**design.batch(chosen), workers=1, **options)


def _slopes(batches):
    return np.vstack([np.column_stack(list(fits.params.values())[1:]) for fits in batches])


def _intervals(fits):
    """Return the slopes' intervals, as (fits, slopes, 2); NaN for a fit that did not converge."""
    limits = np.full((len(fits), len(fits.params) - 1, 2), np.nan)
    for k, label in enumerate(fits):
        if fits.converged[k]:
            limits[k] = list(fits[label].conf_int().values())[1:]
    return limits


def measure(design, count):
    batches = list(_batches(design, count))
    errors = _slopes(batches) - design.truth
    low, high = np.vstack([_intervals(fits) for fits in batches]).transpose(2, 0, 1)
    covered = (low <= design.truth) & (design.truth <= high)
    one_law = _slopes(_batches(design, count, group_effects="none")) - design.truth
    mixed = np.array([mixed_model(design, k)[0] for k in range(count)]) - design.truth
    return {
        "design": design,
        "data sets": count,
        "coverage, %": percent(covered.mean(axis=1)),
        "of the worst slope": f"{100 * covered.mean(axis=0).min():.0f}",
        "endless, %": f"{100 * np.isinf(high).mean():.0f}",
        "not converged": np.isnan(high[:, 0]).sum(),
        "largest bias": f"{max(errors.mean(axis=0), key=abs):z.3f}",
        "RMSE": f"{rms(errors):.4f}",
        "over one law's": f"{rms(errors) / rms(one_law):.2f}",
        "over MixedLM's": f"{rms(errors) / rms(mixed):.2f}",
    }


def agreement(design, count):
    """Compare with statsmodels, in its standard errors, where its model is exactly right."""
    batches = list(_batches(design, count, group_effects="offsets"))
    stderr = np.vstack([np.column_stack(list(fits.stderr.values())[1:]) for fits in batches])
    slopes, errors = np.stack([mixed_model(design, k, MixedLM) for k in range(count)], axis=1)
    gaps = np.abs(_slopes(batches) - slopes) / errors
    stand_in = np.array([mixed_model(design, k)[0] for k in range(count)])
    return {
        "design": design,
        "data sets": count,
        "RMS difference": f"{rms(gaps):.2f}",
        "largest": f"{gaps.max():.2f}",
        "median ratio of standard errors": f"{np.median(stderr / errors):.2f}",
        "largest difference of mixedlm-rs": f"{np.max(np.abs(stand_in - slopes) / errors):.3f}",
    }


def tables(options):
    designs = [d for d in (TUNING if options.tuning else REPORTED) if re.search(options.k, str(d))]
    records = [measure(d, replicates(options, d.replicates)) for d in tqdm(designs, disable=None)]
    yield "devices: designs", table(records)
    if plain := [design for design in designs if design.is_plain]:
        count = min(replicates(options, STATSMODELS_REPLICATES), STATSMODELS_REPLICATES)
        yield "devices: agreement", table([agreement(design, count) for design in plain])
