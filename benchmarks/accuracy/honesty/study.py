"""Fit every problem with default settings, and count the confident errors and the failures."""

import re
import warnings
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

import gls
from benchmarks.accuracy.honesty import problems
from benchmarks.accuracy.measures import percent, replicates
from benchmarks.markdown import table

PROBLEMS, FIRST_TUNING_SEED = 20_000, 1_000_000
FAR, FAR_LEVEL = 6, 0.999999998  # standard errors, and the normal's chance within them


class Outcome(NamedTuple):
    seed: int
    factors: problems.Factors
    well_determined: bool
    failure: str = ""  # why there is no converged fit
    covered: float = np.nan  # the share of the parameters within their 95 % intervals
    endless: float = np.nan  # the share of those intervals that have no ends
    distance: float = np.nan  # the farthest parameter's from the truth, in standard errors
    farthest: str = ""
    outside: bool = False  # whether any is outside its interval at FAR_LEVEL

    @property
    def is_far(self):
        return self.distance > FAR

    @property
    def is_crash(self):
        return bool(self.failure) and not self.failure.startswith(("not converged", "InputError"))

    @property
    def is_needless_failure(self):
        return bool(self.failure) and self.well_determined


def trial(seed):
    problem = problems.draw(seed)
    known = seed, problem.factors, problem.well_determined
    try:
        with warnings.catch_warnings(action="ignore", category=gls.ConvergenceWarning):
            fit = gls.fit(**problem.arguments, workers=1)
        if not fit.converged:
            return Outcome(*known, "not converged")
        return Outcome(*known, "", *_judge(fit, problem.truth))
    except Exception as error:  # a crash is counted, by its name, as a refusal is
        return Outcome(*known, f"{type(error).__name__}: {error}")


def _judge(fit, truth):
    def inside(limits):
        return [low <= truth[name] <= high for name, (low, high) in limits.items()]

    limits, distances = fit.conf_int(), {}
    for name, value in fit.params.items():
        # A prefactor's interval is formed in logs, and so is its distance.
        miss = value * np.log(value / truth[name]) if name == "prefactor" else value - truth[name]
        with np.errstate(divide="ignore"):
            distances[name] = np.nan_to_num(np.abs(miss) / fit.stderr[name], nan=np.inf)
    farthest = max(distances, key=distances.get)
    endless = np.mean([np.isinf(high) for _, high in limits.values()])
    outside = not all(inside(fit.conf_int(FAR_LEVEL)))
    return np.mean(inside(limits)), endless, distances[farthest], farthest, outside


def _band(value, edges):
    """Return the band's start, to sort by, and its label."""
    place = np.searchsorted(edges, value, "right")
    low, high = edges[place - 1], edges[place] - 1
    return low, f"{low} to {high}"


def _levels(f):
    """Return the problem's level of each factor that applies to it."""
    rows = [5, 10, 30, 100, 1000, 10_000, problems.MOST_ROWS + 1]
    levels = f._asdict() | {"rows": _band(f.rows, rows)}
    if f.devices == 1:
        del levels["offsets"], levels["slopes"]
    if f.model not in problems.CURVES:
        del levels["relative_scatter"]
    return levels


def _record(name, outcomes):
    fitted = [outcome for outcome in outcomes if not outcome.failure]
    return {
        "slice": name,
        "problems": len(outcomes),
        "converged": len(fitted),
        "coverage, %": percent([outcome.covered for outcome in fitted]),
        "endless, %": f"{100 * sum(o.endless for o in fitted) / max(len(fitted), 1):.1f}",
        "beyond 6 errors": sum(outcome.is_far for outcome in fitted),
        "outside the widest interval": sum(outcome.outside for outcome in fitted),
        "well determined": sum(outcome.well_determined for outcome in outcomes),
        "of those, failed": sum(outcome.is_needless_failure for outcome in outcomes),
    }


def by_slice(outcomes):
    slices = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes:
        for factor, level in _levels(outcome.factors).items():
            slices[factor][level].append(outcome)
    records = [_record("all", outcomes)]
    for factor in problems.Factors._fields:
        for level, own in sorted(slices[factor].items()):
            label = level[1] if isinstance(level, tuple) else level
            records.append(_record(f"{factor.replace('_', ' ')}: {label}", own))
    return table(records)


def _worst(outcomes, count):
    far = sorted((o for o in outcomes if o.is_far), key=lambda o: (not o.outside, -o.distance))
    lines = [
        f"{o.seed}: {o.farthest} is {o.distance:.1f} errors off"
        f"{'' if o.outside else ', but within the widest interval'}; {o.factors}"
        for o in far[:count]
    ]
    failed = [o for o in outcomes if o.is_needless_failure]
    crashed = [o for o in outcomes if o.is_crash]
    lines += [f"{o.seed}: {o.failure[:100]}; {o.factors}" for o in failed[:count] + crashed[:count]]
    return "\n".join(lines)


def _show(seed):
    problem = problems.draw(seed)
    print(f"{problem.factors}\ntruth: {problem.truth}\nwell determined: {problem.well_determined}")
    print(f"rows displaced: {problem.outliers.sum()}\n")
    with warnings.catch_warnings(action="always"):
        print(gls.fit(**problem.arguments).summary())


def tables(options):
    if options.seed is not None:
        _show(options.seed)
        return
    first = FIRST_TUNING_SEED * options.tuning
    seeds = range(first, first + replicates(options, PROBLEMS))
    seeds = [seed for seed in seeds if re.search(options.k, str(problems.factors(seed)))]
    outcomes = [trial(seed) for seed in tqdm(seeds, disable=None)]
    yield "honesty", by_slice(outcomes)
    if options.worst:
        print(_worst(outcomes, options.worst))
