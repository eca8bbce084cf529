"""One pass over the rows gives sums from which any subset's fit can be imitated.

The columns are (1, the categories' levels, the candidates, y), on logs for a power law, centred and
scaled. A *pilot* fit of all the candidates says how much each row counts, and which are outliers.
"""

from typing import NamedTuple

import numpy as np

from gls.arrays import Floats, Indices, reciprocal
from gls.exceptions import InputError
from gls.problem.identifiability import COLLINEAR
from gls.result.solution import Solution
from gls.selection.candidates import Candidates
from gls.threads import Threads

LEAST_ROWS = 2  # for each parameter of the pilot
STIFFNESS = 1e5  # of an equality, beside the data; rounding errors grow as its square
CORRECTIONS = np.linspace(0, 1, 5)  # the shares of the errors on x that a method may allow for


class Sums(NamedTuple):
    """Matrices over the columns, one for each part that is held out."""

    scored: Floats  # the mean of c c' under the user's weights
    fitted: Floats  # the sum of c c' under the pilot's
    noise: Floats  # what the errors put into that sum
    equalities: Floats  # rows r with r . (level, slopes, -1) = 0
    shared: int  # the leading columns, which every subset has
    unit: float  # of y
    effects: str  # the pilot's `group_effects`
    correction: float  # the share of `noise` that a fit without group effects takes away


def shared_sums(candidates: Candidates, threads: Threads) -> Sums:
    """Return the sums."""
    dataset, parts = candidates.dataset, candidates.parts()
    weights = np.ones(dataset.n) if dataset.weights is None else dataset.weights
    values, deviations = _on_fitted_scale(candidates)
    centres = np.average(values, 1, weights)
    values -= centres[:, None]
    scales = np.sqrt(np.average(values**2, 1, weights))
    scales[np.ptp(values[:, weights > 0], axis=1) == 0] = np.inf  # a constant becomes 0
    if scales[-1] == np.inf:
        raise InputError("y is constant, so no predictor can do better than another.")
    levels = [own.codes == k for _, own in dataset.categories for k in range(1, len(own.names))]
    columns = np.vstack([np.ones(dataset.n), *levels, values / scales[:, None]])
    shared, deviations = 1 + len(levels), deviations / scales[:, None]

    chosen = _independent((columns * weights) @ columns.T, shared, int(np.sum(weights > 0)))
    pilot = _pilot(candidates, chosen, threads)
    if dataset.limits is not None:
        weights = weights * (dataset.limits == 0)
    effects = "none" if pilot is None or pilot.effects is None else pilot.effects.kind
    counts = weights if pilot is None else weights * _precisions(pilot)
    if effects != "none":  # in rows, since each subset measures the groups' variances anew
        assert pilot is not None
        rows = weights * (counts > 0) / pilot.problem.table.totals[0, 1]
        wanted, present = (np.bincount(parts, own).astype(float) for own in (rows, counts))
        counts = counts * (wanted * reciprocal(present))[parts]

    scored = _by_part(columns, weights, parts)
    scored *= reciprocal(scored[:, :1, :1])
    fitted, noise = _by_part(columns, counts, parts), np.zeros(scored.shape)
    pairs = [(j, j, np.ones(())) for j in range(len(values))]
    for j, k, correlation in [*pairs, *dataset.correlations]:
        total = np.bincount(parts, counts * correlation * deviations[j] * deviations[k])
        noise[:, shared + j, shared + k] = noise[:, shared + k, shared + j] = total
    equalities = _equalities(candidates, centres, scales, shared)
    sums = Sums(scored, fitted, noise, equalities, shared, float(scales[-1]), effects, 0.0)
    if pilot is None or effects != "none":
        return sums
    slopes = pilot.law.natural()[1 : len(chosen) + 1] * scales[chosen] / scales[-1]
    return sums._replace(correction=_correction(sums, chosen, slopes))


def _on_fitted_scale(candidates: Candidates) -> tuple[Floats, Floats]:
    """Return the variables and their standard deviations; of their logs for a power law."""
    dataset, in_logs = candidates.dataset, candidates.whole.model.logs_x
    values = np.array([variable.values for variable in dataset.variables])
    deviations = np.zeros(values.shape)
    for j, bar in enumerate(dataset.errors):
        if bar is not None:
            deviations[j] = bar.for_rows(dataset.n, dataset.groups)
            deviations[j] *= np.abs(values[j]) ** (bar.relative - in_logs)
    return np.log(values) if in_logs else values, deviations


def _independent(gram: Floats, shared: int, rows: int) -> list[int]:
    """Return the candidates that do not follow from earlier ones, as many as the rows allow."""
    kept = list(range(shared))
    for j in range(shared, len(gram) - 1):
        explained = gram[j, kept] @ np.linalg.lstsq(gram[np.ix_(kept, kept)], gram[j, kept])[0]
        if gram[j, j] - explained > np.sqrt(COLLINEAR) * gram[j, j]:
            kept.append(j)
    return [j - shared for j in kept[shared : max(rows // LEAST_ROWS, shared + 1)]]


def _pilot(candidates: Candidates, chosen: list[int], threads: Threads) -> Solution | None:
    if not chosen:
        raise InputError("Every candidate in x is constant; give some that vary.")
    try:
        pilot = candidates.solve(chosen, threads, 1)
    except InputError:  # the restrictions need a candidate that it lacks
        return None
    return pilot if pilot.best.converged[0] else None


def _precisions(pilot: Solution) -> Floats:
    """Return how much the pilot makes each row count, on the scale of the sums."""
    spread, model = pilot.by_row(pilot.spreads()[1]), pilot.problem.model
    if model.logs_x and not model.logs_y:
        spread = spread / (pilot.measurements().y - pilot.by_row(pilot.residuals.residual))
    precisions = spread**-2.0 if spread.all() else np.ones(len(spread))
    return precisions / precisions.mean() * ~pilot.by_row(pilot.residuals.rejected)


def _by_part(columns: Floats, weights: Floats, parts: Indices) -> Floats:
    members = np.split(np.argsort(parts, kind="stable"), np.bincount(parts).cumsum()[:-1])
    return np.array([(columns[:, own] * weights[own]) @ columns[:, own].T for own in members])


def _equalities(candidates: Candidates, centres: Floats, scales: Floats, shared: int) -> Floats:
    """Return the fixed values and constraints, in terms of the scaled columns."""
    stated, m = candidates.whole.restrictions.equalities, len(centres) - 1
    if stated is None:
        return np.zeros((0, shared + m + 1))
    level, slopes, levels, value = np.split(stated, [1, m + 1, -1], 1)
    slopes = (slopes - level * centres[:-1]) / scales[:-1]
    rows = np.hstack([level, levels, slopes, (value - level * centres[-1]) / scales[-1]])
    return rows * reciprocal(np.abs(rows[:, :-1]).max(axis=1, keepdims=True))


def _correction(sums: Sums, chosen: list[int], slopes: Floats) -> float:
    """Return the share of the noise whose removal comes nearest to the pilot's slopes."""
    own = [*range(sums.shared), *(sums.shared + j for j in chosen)]
    fitted, noise = sums.fitted.sum(axis=0), sums.noise.sum(axis=0)
    gaps, held = [], STIFFNESS * fitted[0, 0] * sums.equalities.T @ sums.equalities
    for share in CORRECTIONS:
        gram = fitted - share * noise + held
        law = np.linalg.lstsq(gram[np.ix_(own, own)], gram[own, -1])[0]
        gaps.append(np.abs(law[sums.shared :] - slopes).sum())
    return float(CORRECTIONS[np.argmin(gaps)])
