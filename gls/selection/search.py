"""`select`: screen every subset, then fit in full those that could lead."""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, combinations
from typing import Any

import numpy as np

from gls.arrays import Floats, Indices, reciprocal
from gls.exceptions import InputError, unknown_name
from gls.fitting import fit
from gls.jobs import run_jobs
from gls.result.fit import Fit
from gls.selection.candidates import Candidates, read_candidates
from gls.selection.result import LEADERS, Selection, Trial
from gls.selection.screen import screen
from gls.selection.sums import shared_sums
from gls.threads import Threads

MOST_CANDIDATES = 20  # if every size is tried; each one more doubles the work
MOST_SUBSETS = 2**MOST_CANDIDATES
MOST_CELLS = 64 * MOST_SUBSETS  # subsets times groups
BATCH_NUMBERS = 1 << 17  # in a stack of the screen's matrices, which stays in cache
ROUNDING = 1e-9  # of y: scores that differ by less are equal, as exact laws' are
CONFIRM = 100  # subsets
ROUND = 16  # subsets that are fitted before the screen's error is measured again
# In the screen's RMS error, which has long tails. A subset is fitted if so much more could make it
# lead, and the search is settled once none is left within the second.
DOUBT, LEAST_DOUBT = 4.0, 2.0


def select(
    x: Any,
    y: Any,
    *,
    keep: Sequence[str] | str = (),
    max_terms: int | None = None,
    confirm: int = CONFIRM,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Selection:
    """Rank the subsets of some predictors by how well they predict what they were not fitted to.

    Each group is held out in turn; without `groups`, each tenth of the rows, in whole `clusters`.
    All subsets use the same rows.

    Parameters
    ----------
    x, y, **options
        As for `fit`, with a built-in model. `x` holds the candidates; `categories` are in every
        subset. `fixed`, `bounds` and `start` apply where their predictor is present; in
        `constraints`, an absent one has slope 0.
    keep : list of str, optional
        The candidates that every subset has.
    max_terms : int, optional
        The most predictors in a subset, with those kept.
    confirm : int, default 100
        The most subsets to fit in full, beside the first of each size. The others are scored by
        a quick imitation of the fit.
    workers, executor, progress : optional
        As for `Fit.bootstrap`.

    Returns
    -------
    Selection

    Raises
    ------
    InputError
        If there are more subsets than 20 candidates have, or none of them can be scored.

    Examples
    --------
    >>> from gls.simulate import multi_machine
    >>> rows = multi_machine([1.0, 0.0, -0.7])
    >>> found = select(["x1", "x2", "x3"], "y", data=rows, model="loglinear", groups="device")
    >>> found.best.model.predictors
    ('x1', 'x3')
    """
    known = inspect.signature(fit).parameters
    for name in options.keys() - known:
        raise unknown_name("select", name, sorted({*known, *inspect.signature(select).parameters}))
    confirm = _count(confirm, "confirm")
    with Threads(workers) as threads:
        candidates = read_candidates(x, y, threads, **options)
        keep = [keep] if isinstance(keep, str) else list(keep)
        by_size = _subsets(candidates, keep, max_terms)
        run = partial(
            run_jobs, in_python=False, threads=threads, executor=executor, progress=progress
        )
        sums = shared_sums(candidates, threads)
        jobs = [batch for own in by_size for batch in _batches(own, len(sums.fitted))]
        screened = np.concatenate(run(screen, sums, jobs, list(map(len, jobs)), rows=0))
        sizes = np.repeat([own.shape[1] for own in by_size], list(map(len, by_size)))
        members = np.zeros((len(sizes), sizes.max()), np.uint8)
        for own in by_size:
            members[sizes == own.shape[1], : own.shape[1]] = own

        def fit_in_full(chosen: Indices) -> list[Floats | None]:
            subsets = [members[k, : sizes[k]].tolist() for k in chosen]
            rows = candidates.dataset.n
            return run(Candidates.errors, candidates, subsets, [1] * len(subsets), rows=rows)

        errors, settled = _confirm(screened, sizes, fit_in_full, confirm)
        trials = _compare(errors, candidates)
        chosen = _smallest_as_good(trials, sizes)
        best = candidates.solve(members[chosen, : sizes[chosen]].tolist(), threads, workers)

    failed = [k for k, own in errors.items() if own is None]
    order, scores = _ranked(screened, trials, failed)
    ranks = np.argsort(order)
    return Selection(
        Fit(best.estimate(), best),
        scores[order],
        tuple(candidates.names),
        tuple(keep),
        candidates.held_out,
        {int(ranks[k]): trials[k] for k in sorted(trials, key=ranks.__getitem__)},
        len(failed),
        settled,
        sizes[order],
        members[order],
    )


def _count(value: Any, what: str) -> int:
    if not (isinstance(value, int | np.integer) and value >= 1):
        raise InputError(f"{what} must be a positive integer, not {value!r}.")
    return int(value)


def _subsets(candidates: Candidates, keep: list[str], max_terms: int | None) -> list[Any]:
    """Return, for each size, the positions of each subset's predictors."""
    names = candidates.names
    for name in keep:
        if name not in names:
            raise unknown_name("keep, among the candidates in x", name, names)
    kept = np.array([j for j, name in enumerate(names) if name in keep], np.uint8)
    free = [j for j, name in enumerate(names) if name not in keep]
    most = len(names) if max_terms is None else min(_count(max_terms, "max_terms"), len(names))
    if most < len(kept):
        raise InputError(f"max_terms is {most}, but keep names {len(kept)} predictors.")
    counts = {k: math.comb(len(free), k) for k in range(len(kept) == 0, most - len(kept) + 1)}
    total, parts = sum(counts.values()), int(candidates.parts().max()) + 1
    if total > (limit := min(MOST_SUBSETS, MOST_CELLS // parts)):
        why = f"those of {MOST_CANDIDATES}" if limit == MOST_SUBSETS else f"with {parts:,} groups"
        raise InputError(
            f"{len(free)} candidates have {total:,} subsets, and the limit is {limit:,}, {why}. "
            "Drop candidates, keep= some in every subset, or lower max_terms=."
        )
    found = []
    for k, count in counts.items():
        added = np.fromiter(chain.from_iterable(combinations(free, k)), np.uint8, count * k)
        found.append(np.sort(np.hstack([np.tile(kept, (count, 1)), added.reshape(count, k)])))
    return found


def _batches(subsets: Any, parts: int) -> list[Any]:
    size = max(BATCH_NUMBERS // (parts * (subsets.shape[1] + 2) ** 2), 1)
    return np.split(subsets, range(size, len(subsets), size))


def _confirm(
    screened: Floats,
    sizes: Indices,
    fit_in_full: Callable[[Indices], list[Floats | None]],
    most: int,
) -> tuple[dict[int, Floats | None], bool]:
    """Return the held-out errors of the subsets that could lead, overall or within their size.

    Also tell whether that is all of those that could lead overall, or `most` cut them short.
    """
    errors: dict[int, Floats | None] = {}
    exact = np.full(len(screened), np.inf)
    waiting = np.where(np.isnan(screened), np.inf, screened)
    of_size = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
    chosen = np.array([own[waiting[own].argmin()] for own in of_size])
    most += len(chosen)
    chosen, settled = chosen[waiting[chosen] < np.inf], True
    while len(chosen):
        for k, own in zip(chosen.tolist(), fit_in_full(chosen), strict=True):
            errors[k], waiting[k] = own, np.inf
            exact[k] = np.inf if own is None else np.nanmean(own)
        scored = np.flatnonzero(exact < np.inf)
        gaps = (screened[scored] - exact[scored]) * reciprocal(screened[scored] + exact[scored])
        error = 2 * np.sqrt(np.sum(gaps**2) / max(len(gaps), 1))  # relative
        last_leader = np.sort(exact[scored])[LEADERS - 1] if len(scored) >= LEADERS else np.inf
        near, hopes = waiting / (1 + LEAST_DOUBT * error), waiting / (1 + DOUBT * error)
        settled = not (near < last_leader).any()
        rivals = [own[near[own].argmin()] for own in of_size if near[own].min() < exact[own].min()]
        chosen = np.flatnonzero(hopes < last_leader)
        chosen = chosen[np.argsort(hopes[chosen], kind="stable")][:ROUND]
        chosen = np.array(list(dict.fromkeys([*chosen, *rivals]))[: most - len(errors)], int)
    return errors, settled


def _compare(errors: dict[int, Floats | None], candidates: Candidates) -> dict[int, Trial]:
    """Return each subset's score, and its excess over the lowest.

    The lowest of many scores is low partly by luck, so only an excess beyond that score's whole
    standard error counts as worse. A test of the differences, part by part, keeps too many terms.
    """
    scored = {k: own[~np.isnan(own)] for k, own in errors.items() if own is not None}
    if not scored or len(lowest := min(scored.values(), key=np.mean)) < 2:
        raise InputError(
            f"No subset could be fitted without each of the {candidates.held_out} in turn. There "
            "may be too few rows or groups, or a category may have a level in only one group."
        )
    allowed = max(_stderr(lowest), ROUNDING * candidates.size_of_y)

    def trial(own: Floats) -> Trial:
        excess, error = float(np.mean(own - lowest)), _stderr(own - lowest)
        return Trial(float(own.mean()), _stderr(own), excess, error, excess > allowed)

    return {k: trial(own) for k, own in scored.items()}


def _stderr(values: Floats) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def _smallest_as_good(trials: dict[int, Trial], sizes: Indices) -> int:
    """Return the smallest subset that is the first of its size, and not measurably worse."""
    firsts = {sizes[k]: k for k in sorted(trials, key=lambda k: -trials[k].score)}
    return next(k for _, k in sorted(firsts.items()) if not trials[k].is_worse)


def _ranked(
    screened: Floats, trials: dict[int, Trial], failed: list[int]
) -> tuple[Indices, Floats]:
    """Return the order and the scores. No estimate is put below a leader's true score."""
    exact = [trial.score for trial in trials.values()]
    scores, estimated = np.maximum(screened, sorted(exact)[:LEADERS][-1]), np.ones(len(screened))
    scores[list(trials)], estimated[list(trials)], scores[failed] = exact, 0, np.nan
    return np.lexsort((screened, estimated, scores)), scores
