"""From a table to each problem's solution: the starts, and the choice among what they lead to."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gls.arrays import Floats, Indices, Mask
from gls.estimators.robust import group_effects, one_law
from gls.estimators.robust.curves import bent
from gls.estimators.robust.remote_rows import Clouds, find_clouds
from gls.estimators.robust.rows import Source, State, Sums
from gls.estimators.robust.scatter import FINEST, LEAST_SCATTER
from gls.estimators.robust.starts import (
    bare_state,
    with_effects,
    with_median_scatter,
    within_limits,
    without_remote_rows,
)
from gls.solver.matrices import apply, diagonal
from gls.solver.points import Effort
from gls.solver.relaxation import relax
from gls.solver.starts import starts_for

# On a move: in standard errors for a law with group effects, else in sigma_mod at a typical row.
TOLERANCE, EFFECTS_TOLERANCE = 1e-7, 2e-6
RUNAWAY = 1e15  # in theta: y is lost in the rounding of such a law, which only overflow has stopped
# Nine in ten refits of the confinement database need fewer steps; this much strictness settles
# nearly all the others.
LENIENT_STEPS, STRICT = 50, 2.5
SCOUTING_SLACK, SCOUTING_STEPS = 3e4, 60  # enough to tell one solution from another
OUTLYING, RISK = 0.4, 1e-4  # the resistant start bears that share of outliers, but for that chance
DOUBTED = 0.05  # a row with less weight is as good as rejected
GROUP_ROWS = 64  # of each group, in a sample: they give its scatter to 15 %
# In standard errors of the law of the main cloud. Chance gives a gap beyond the first in under one
# fit of a hundred, and beyond the second in under one of a thousand.
RIVAL_GAP, CLEAR_GAP = 2.5, 3.5
FLATTENED = 2 / 3  # rows displaced in x leave less of a slope than this, if they matter at all
MISFIT_WEIGHT = 0.7  # displaced rows miss the cloud's law; clean rows have a mean weight of 0.83
SOLE_SETTERS = 3.0  # rows that make an error this many times smaller hold 89 % of the information
RIVAL_ODDS, CLEAR_ODDS = np.log(5.0), np.log(20.0)  # of the data; few tables have displaced rows
FEATURE_SHARE = 3.0  # times the variance: rejecting even half of the rows at random doubles it
CLOSE_RANKS = 6.0  # like -2 log likelihood: odds of 20 to 1


class Plan(NamedTuple):
    """How the groups of some problems differ."""

    effects: str  # "slopes", "offsets" or "none"
    one_scatter: bool  # not even in their noise

    def iterate(self, source: Source, state: State, effort: Effort) -> tuple[State, Mask]:
        """Return the solution that a state leads to, and whether it was reached.

        The few rows that vary in some group can swing in and out of its window for ever, and its
        reliability with them. More variation is then asked of the groups.
        """
        rest = effort.max_iterations - LENIENT_STEPS
        if state.strictness is None or not source.has_x_errors or rest <= 0:
            return self._relax(source, state, effort)
        state, converged = self._relax(source, state, effort._replace(max_iterations=LENIENT_STEPS))
        if converged.all():
            return state, converged
        lost = np.flatnonzero(~converged)
        own = state.take(lost)._replace(strictness=np.full(len(lost), STRICT))
        own, converged[lost] = self._relax(source, own, effort._replace(max_iterations=rest))
        return state.with_tasks(lost, own), converged

    def _relax(self, source: Source, state: State, effort: Effort) -> tuple[State, Mask]:
        if self.effects == "none":
            advance, tolerance = partial(one_law.advance, source, self.one_scatter), TOLERANCE
        else:
            advance = partial(group_effects.advance, source, self.effects == "slopes", True)
            tolerance = EFFECTS_TOLERANCE
        state = state._replace(allowed_loss=np.full(len(state.owners), np.inf))
        state, converged = relax(advance, partial(_land, source), state, tolerance, effort)
        is_finite = np.abs(state.theta).max(axis=1) < RUNAWAY
        return state, converged & (state.definite > 0.5) & is_finite

    def probe(
        self, source: Source, state: State, sums: Sums | None = None
    ) -> tuple[Floats, Floats]:
        """Return Newton's step in theta and its rough standard errors; NaN where it has none."""
        sums, own = sums or source.sums(state), source.parameters
        if self.effects == "none":
            found = one_law.equations(source, state, sums)
            score, inverse = found.score, source.inverse(state.owners, found.information)
            covariance = one_law.model_covariance(source, found, inverse)
        else:
            both = group_effects.equations(source, state, sums)
            score = (np.einsum("tg,tgi->ti", state.copies, both.scores) + both.prior_score)[:, own]
            covariance = inverse = source.inverse(state.owners, both.information[:, own, own])
        definite = (diagonal(inverse) >= 0).all(axis=1, keepdims=True)
        errors = np.sqrt(diagonal(covariance) / state.narrowing[:, None] + FINEST)
        return apply(inverse, score), np.where(definite, errors, np.nan)


def _land(source: Source, start: State, end: State, has_leapt: bool) -> State:
    end = within_limits(source, end) if has_leapt else end
    return bent(source, start, end) if source.is_supplied else end


class Found(NamedTuple):
    """A solution for each of some problems."""

    state: State
    converged: Mask
    rival: Floats  # the theta of another solution that is about as good; NaN if there is none


@np.errstate(all="ignore")
def search(source: Source, plan: Plan, problems: Indices, effort: Effort) -> Found:
    """Return the solution of some problems; theta is NaN where the rows do not determine it."""
    table = source.table
    by_group = source.on(
        table.capped(max(2 * table.sample_size // table.most_segments, GROUP_ROWS))
    )
    clouds = find_clouds(by_group.table)
    if plan.effects == "none":
        found = _search_one_law(source, source.on(table.sample()), by_group, plan, problems, effort)
    else:
        start = bare_state(source, problems, _least_squares(source, problems))
        start = with_effects(by_group, start, plan.effects == "slopes")
        found = Found(*plan.iterate(source, start, effort), np.full(start.theta.shape, np.nan))
    found = _loosen_ties(source, plan, found, effort)
    return found if clouds is None else _judge_remote_rows(source, plan, found, clouds, effort)


def _least_squares(source: Source, problems: Indices) -> Floats:
    """Return the ordinary fit: to a sample, unless that lacks the few rows that set a slope."""
    table = source.table
    theta = starts_for(table.sample(), problems).ordinary
    if table.is_large and (lost := np.isnan(theta[:, 0])).any():
        theta[lost] = starts_for(table, problems[lost]).ordinary
    return theta


def _search_one_law(
    source: Source, sample: Source, by_group: Source, plan: Plan, problems: Indices, effort: Effort
) -> Found:
    best, rival = _scout(sample, problems, effort)
    state = best._replace(copies=(source.table.used_sizes(problems) > 0).astype(float))
    if not plan.one_scatter:
        state = with_median_scatter(by_group, state, by_group=True, overfit=False)
    found = Found(*plan.iterate(source, state, effort), rival)
    if sample is source or found.converged.all():
        return found
    lost = np.flatnonzero(~found.converged)
    return _replaced(
        found, lost, _search_one_law(source, source, by_group, plan, problems[lost], effort)
    )


def _scout(source: Source, problems: Indices, effort: Effort) -> tuple[State, Floats]:
    """Return the best solution with one scatter for all, roughly, and the theta of any rival."""
    plan, starts = Plan("none", one_scatter=True), starts_for(source.table, problems)
    brief = effort._replace(
        slack=SCOUTING_SLACK, max_iterations=min(SCOUTING_STEPS, effort.max_iterations)
    )

    def follow(owners: Indices, theta: Floats) -> tuple[State, Mask]:
        state = with_median_scatter(source, bare_state(source, owners, theta), False, overfit=True)
        return plan.iterate(source, state, brief)

    determined = ~np.isnan(starts.ordinary[:, 0])
    others = np.full((0, *starts.ordinary.shape), np.nan)
    if determined.any():
        resistant = starts.resistant(determined, OUTLYING, RISK)
        others = np.full((len(resistant), *starts.ordinary.shape), np.nan)
        others[:, determined] = resistant
    first = starts.ordinary
    if not source.is_supplied and len(others):
        first, others = np.where(np.isnan(others[-2]), first, others[-2]), np.delete(others, -2, 0)
    best, converged = follow(problems, first)
    rival = np.full(first.shape, np.nan)

    # A resistant start that keeps every row has found the only solution. One that rejects some may
    # have discarded the few that set a slope.
    doubtful = determined
    if not source.is_supplied and source.table.given is None:
        doubtful = determined & (~converged | (_rejected(source, best) > 0))
    if not doubtful.any():
        return best, rival
    thetas = list(others[:, doubtful])
    if not source.is_supplied:
        thetas += [starts.least_absolute(doubtful), starts.ordinary[doubtful]]
    tasks = np.flatnonzero(doubtful)
    more, reached = follow(np.tile(problems[tasks], len(thetas)), np.concatenate(thetas))
    every = best.take(tasks).followed_by(more)
    ranks = _ranks(source, every, np.concatenate([converged[tasks], reached])).reshape(
        -1, len(tasks)
    )
    columns = np.arange(len(tasks))
    chosen = every.take(ranks.argmin(axis=0) * len(tasks) + columns)
    if source.table.most_rows < 2 * source.table.sample_size:  # or these are a sample's ranks
        every_theta = every.theta.reshape(len(ranks), len(tasks), -1)
        gaps = np.abs((every_theta - chosen.theta) / plan.probe(source, chosen)[1]).max(axis=2)
        apart = np.where(gaps > CLEAR_GAP, ranks, np.inf)
        close = apart.min(axis=0) < ranks.min(axis=0) + CLOSE_RANKS
        rival[tasks[close]] = every_theta[apart.argmin(axis=0), columns][close]
    return best.with_tasks(tasks, chosen), rival


def _rejected(source: Source, state: State) -> Indices:
    rows, count = source.rows(state), len(state.owners)
    tasks = np.arange(count).repeat(source.lengths(state).reshape(count, -1).sum(axis=1))
    return np.bincount(tasks[(rows.weight < DOUBTED) & (rows.given > 0)], minlength=count)


def _ranks(source: Source, state: State, converged: Mask) -> Floats:
    """Return how badly each solution suits the rows, much as -2 log likelihood would.

    The loss is mostly the price of the rejected rows. It counts half, so that a tight law with many
    outliers beats a loose one, but more in a small sample, where a few rows may agree by chance.
    """
    total = source.sums(state, with_logs=True).total(state.copies)
    rows, loss, logs = total.rows[:, 0], total.loss[:, 0], total.log_variance[:, 0]
    price = source.weighting.loss_unit * (loss - source.weighting.least_loss * rows) / 2
    ranks = logs * (1 - source.table.n_free / rows) + price / np.sqrt(state.narrowing)
    # Among many rows, some one or two always improve a fit by their absence.
    ranks += CLOSE_RANKS * np.minimum(_rejected(source, state), 2)
    if source.is_supplied:
        converged = converged & ~_rejects_a_feature(source, state)
    largest = np.finfo(float).max
    return np.where(np.isfinite(ranks), np.where(converged, ranks, largest / 2), np.inf)


def _rejects_a_feature(source: Source, state: State) -> Mask:
    """Tell where rejected rows among the others would set a parameter nearly alone, as a peak's do.

    There a curve misses by more than it does in its tails, but those rows are no outliers.
    """
    table, found = source.table, np.zeros(len(state.owners), bool)
    for task in np.flatnonzero(np.isfinite(state.theta).all(axis=1)).tolist():
        own = state.take(slice(task, task + 1))
        rows = source.rows(own, corrections=np.zeros(1))
        x = table.columns[: table.n_predictors, source.slots(own)].T
        kept = (rows.weight > DOUBTED) & (rows.given > 0)
        if kept.any():
            among = ((x >= x[kept].min(axis=0)) & (x <= x[kept].max(axis=0))).all(axis=1)
            precisions = rows.given * rows.inverse_variance * np.array([kept, among])
            grams = rows.design * precisions[:, None] @ rows.design.T
            fewer, more = diagonal(source.inverse(own.owners.repeat(2), grams))
            found[task] = (fewer > FEATURE_SHARE * more).any()
    return found


def _loosen_ties(source: Source, plan: Plan, found: Found, effort: Effort) -> Found:
    """Return the solutions, with a scatter for any that is exact only because y is rounded.

    Such a fit passes through rows that share a few values of y, and rejects the rest. Those are no
    outliers then: their typical miss, over all the rows, becomes the least scatter.
    """
    state, table = found.state, source.table
    if table.terms[0, 2] >= 0 or table.levels[:, 0].any():  # errors on y keep the variance positive
        return found
    least = np.zeros(len(state.owners))
    for task in np.flatnonzero((np.where(state.copies, state.scatter, 1) < FINEST).any(axis=1)):
        own = state.take(slice(task, task + 1))
        rows, y = source.rows(own), table.columns[table.n_predictors, source.slots(own)]
        exact = (rows.given > 0) & (rows.inverse_variance * FINEST > 1)
        kept, missed = exact & (rows.weight > 0), exact & (rows.weight == 0)
        if missed.any() and 2 * len(np.unique(y[kept])) <= np.count_nonzero(kept):
            misses = rows.residual[missed] ** 2 / rows.scatter_unit[missed]
            least[task] = np.median(misses) * np.count_nonzero(missed) / np.count_nonzero(exact)
    if not len(tied := np.flatnonzero(least > LEAST_SCATTER)):
        return found
    own, least = state.take(tied), least[tied]
    own = own._replace(
        scatter=np.maximum(own.scatter, least[:, None]), pooled_scatter=least, least_scatter=least
    )
    return _replaced(found, tied, Found(*plan.iterate(source, own, effort), own.theta * np.nan))


def _judge_remote_rows(
    source: Source, plan: Plan, found: Found, clouds: Clouds, effort: Effort
) -> Found:
    """Return the law of the main cloud, wherever the remote rows look displaced in x."""
    tasks = np.flatnonzero(clouds.notable[found.state.owners] & ~np.isnan(found.state.theta[:, 0]))
    if not len(tasks):
        return found
    whole = found.state.take(tasks)
    cloud = without_remote_rows(whole, clouds)
    (steps, errors), whole_errors = plan.probe(source, cloud), plan.probe(source, whole)[1]
    gaps, odds = _flattening(whole.theta, whole_errors, whole.theta + steps, errors)
    suspect = (gaps > RIVAL_GAP) | (odds > RIVAL_ODDS)
    if not suspect.any():
        return found
    tasks, whole, whole_errors = tasks[suspect], whole.take(suspect), whole_errors[suspect]
    cloud, converged = plan.iterate(source, cloud.take(suspect), effort)
    errors, everyone = plan.probe(source, cloud)[1], cloud._replace(centres=None, whiteners=None)
    gaps, odds = _flattening(whole.theta, whole_errors, cloud.theta, errors)
    misfit = _mean_weight_of_others(source, everyone, cloud) < MISFIT_WEIGHT
    is_clear = (gaps > CLEAR_GAP) & misfit
    displaced = converged & (is_clear | (odds > CLEAR_ODDS))
    has_rival = (gaps > np.where(misfit, RIVAL_GAP, CLEAR_GAP)) | (odds > RIVAL_ODDS)
    doubtful = converged & ~displaced & has_rival
    found.rival[tasks[doubtful]] = cloud.theta[doubtful]
    if not displaced.any():
        return found
    # From the cloud's law the displaced rows may be outliers, and the other remote ones can stay.
    again, converged = plan.iterate(source, everyone, effort)
    stays = converged & (np.abs(again.theta - cloud.theta) <= errors).all(axis=1)
    stays &= (plan.probe(source, again)[1] * SOLE_SETTERS > errors).all(axis=1)
    assert cloud.whiteners is not None
    again = again._replace(centres=cloud.centres, whiteners=0 * cloud.whiteners)
    cloud = cloud.with_tasks(np.flatnonzero(stays), again.take(stays))
    rival = np.where(is_clear[:, None], np.nan, whole.theta)
    better = Found(
        cloud.take(displaced), np.ones(np.count_nonzero(displaced), bool), rival[displaced]
    )
    unscreened = without_remote_rows(found.state, clouds._replace(whiteners=0 * clouds.whiteners))
    return _replaced(found._replace(state=unscreened), tasks[displaced], better)


def _flattening(
    whole: Floats, whole_errors: Floats, cloud: Floats, errors: Floats
) -> tuple[Floats, Floats]:
    """Return the two signs of displaced rows, each for the slope that shows it most.

    The first is how far they flatten the cloud's slope, in its errors. The second serves where
    they alone set a slope: the log odds that they would put it so near zero by being displaced.
    """
    gaps, sharpening = np.abs(whole - cloud) / errors, errors / whole_errors
    from_zero = (whole - cloud / sharpening**2) / whole_errors
    odds = np.log(sharpening) + (gaps**2 - from_zero**2) / 2
    gaps = np.where(whole / cloud < FLATTENED, gaps, 0)
    odds = np.where(sharpening > SOLE_SETTERS, odds, 0)
    return np.nan_to_num(gaps)[:, 1:].max(axis=1), np.nan_to_num(odds)[:, 1:].max(axis=1)


def _mean_weight_of_others(source: Source, everyone: State, some: State) -> Floats:
    more, fewer = (source.sums(own).total(own.copies) for own in (everyone, some))
    return ((more.kept - fewer.kept) / (more.rows - fewer.rows))[:, 0]


def _replaced(found: Found, tasks: Indices, others: Found) -> Found:
    converged, rival = found.converged.copy(), found.rival.copy()
    converged[tasks], rival[tasks] = others.converged, others.rival
    return Found(found.state.with_tasks(tasks, others.state), converged, rival)
