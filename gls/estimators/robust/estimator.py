"""The default method behind the interface that every method has."""

import numpy as np

from gls.arrays import Floats, Indices
from gls.estimators.interface import (
    MOST_BATCH,
    Covariance,
    Estimator,
    GroupEffects,
    GroupInfluence,
    Precision,
    Reported,
    Residuals,
)
from gls.estimators.robust import group_errors, limit_errors, own_lines, row_errors
from gls.estimators.robust.rows import Source, State
from gls.estimators.robust.scatter import with_tails
from gls.estimators.robust.search import Found, Plan, search
from gls.estimators.robust.weighting import Weighting
from gls.estimators.sandwich import Sandwich
from gls.families import Family
from gls.models.interface import Link
from gls.problem.clustering import group_clustering, stated_clustering
from gls.problem.problem import Problem
from gls.problem.table import Table
from gls.solver.matrices import outer
from gls.solver.points import Effort, Points, join
from gls.threads import SERIAL, Threads

REPLICATE_SLACK = 30.0  # leaves errors near 1e-4 of the replicates' spread
# In one batch: the numbers in a stack of matrices, and the rows in a pass. The few replicates that
# need many steps then share them with few batches.
BATCH_NUMBERS, BATCH_ROWS = 1 << 19, 1 << 21
# The arrays of a `State` that `Points` carries beside theta.
BY_GROUP = "copies", "scatter", "centres", "departures", "fitted", "trust"
BY_TASK = (
    "pooled_scatter",
    "least_scatter",
    "narrowing",
    "real",
    "whiteners",
    "spreads",
    "strictness",
)
EFFECTS = "departures", "fitted", "trust", "spreads", "strictness"


class Robust(Estimator):
    """Geodesic weights, an intrinsic scatter, and an offset and slopes for each group."""

    name = "gls-robust"
    needs_error_bars = False
    corrects_measured_x = True
    uses_family = rejects_rows = has_group_effects = takes_limits = True

    def __init__(self, form: str, family: Family, group_effects: str) -> None:
        super().__init__(form, family, group_effects)
        self._weighting = Weighting(family)

    def solve(self, table: Table, effort: Effort) -> Points:
        """Return one solution for each problem."""
        source, plans = self._source(table, effort.threads), self._plans(table)
        found = [
            self._points(source, search(source, plan, problems, effort)) for plan, problems in plans
        ]
        points = join(found)
        if len(found) > 1:
            points = points.take(np.argsort(points.owners))
        if table.formula.in_python:  # differences are too noisy for the information to show this
            for task in np.flatnonzero(points.converged).tolist():
                slots = table.slots(task)
                points.converged[task] = table.supplied.is_determined(slots, points.theta[task])
        return points

    def refit(self, table: Table, found: Points, weights: Floats, effort: Effort) -> Points:
        """Iterate from the solution, with each row repeated as often as it was drawn."""
        plan, state = self._only_state(table, found)
        state = state.take(np.zeros(len(weights), np.intp))._replace(weights=weights)
        return self._resume(table, plan, state, effort._replace(slack=REPLICATE_SLACK))

    def refit_groups(self, table: Table, found: Points, copies: Floats, effort: Effort) -> Points:
        """Iterate from the solution. A group drawn twice is two groups, not one twice the size."""
        plan, state = self._only_state(table, found)
        state = state.take(np.zeros(len(copies), np.intp))._replace(copies=copies * state.copies)
        return self._resume(table, plan, state, effort._replace(slack=REPLICATE_SLACK))

    def refit_without(self, table: Table, best: Points, groups: range, effort: Effort) -> Floats:
        """Iterate from the solution; search afresh where that fails, or one group is left."""
        plan, state = self._only_state(table, best)
        if table.weighted:  # what a weight counts for in rows depends on the other weights
            return np.array([self._without(table, group, effort) for group in groups])
        state = state.take(np.zeros(len(groups), np.intp))
        state.copies[np.arange(len(groups)), groups] = 0
        moved = self._resume(table, plan, state, effort)
        for task in np.flatnonzero(~moved.converged | (state.copies.sum(axis=1) < 2)):
            moved.theta[task] = self._without(table, groups[task], effort)
        return moved.theta

    def _without(self, table: Table, group: int, effort: Effort) -> Floats:
        fresh = self.solve(table.without(group), effort)
        return np.where(fresh.converged[0], fresh.theta[0], np.nan)

    def independent_groups(self, problem: Problem) -> int | None:
        """Return the number of groups, if they have effects."""
        has_effects = self._plans(problem.table)[0][0].effects != "none"
        return int(np.count_nonzero(problem.table.sizes)) if has_effects else None

    def batch_size(self, table: Table, by_group: bool) -> int:
        """Return more when groups are drawn: no row then needs a weight of its own."""
        if table.formula.in_python or not by_group:
            return super().batch_size(table, by_group)
        matrices = BATCH_NUMBERS // (table.most_segments * table.n_parameters**2)
        return max(min(matrices, BATCH_ROWS // table.most_rows, MOST_BATCH), 1)

    @np.errstate(all="ignore")  # an unverified fit may be infinitely far from its rows
    def covariance(self, problem: Problem, best: Points, threads: Threads) -> Covariance:
        """Return the covariance over groups if they have effects, else over clusters or rows."""
        table, source = problem.table, self._source(problem.table, threads)
        clusters = None if problem.clusters is None else stated_clustering(problem)
        count, p = best.theta.shape
        best = best._replace(owners=np.arange(count))
        found = Covariance(np.empty((count, p, p)), np.empty(count))
        if any(plan.effects == "none" for plan, _ in self._plans(table)):
            found = row_errors.covariance(source, _state(best, False), clusters)
        for plan, problems in self._plans(table):
            if plan.effects != "none":
                state = _state(best.take(problems), True)
                own = group_errors.covariance(source, state, clusters, plan.effects == "slopes")
                found.matrix[problems], found.dof[problems] = own
            if table.has_limits:
                state = _state(best.take(problems), plan.effects != "none")
                found.matrix[problems] += limit_errors.from_scatter(source, plan, state)
        return found._replace(matrix=found.matrix + _doubt_from_rival(best))

    @np.errstate(all="ignore")
    def precision(self, problem: Problem, best: Points, threads: Threads) -> Precision:
        """Return the covariance, its degrees of freedom by direction, and what it leaves open."""
        plan, state = self._only_state(problem.table, best)
        source = self._source(problem.table, threads)
        clusters = None if problem.clusters is None else stated_clustering(problem)
        if plan.effects == "none":
            found = row_errors.precision(source, state, clusters)
        else:
            found = group_errors.precision(source, state, clusters, plan.effects == "slopes")
        matrix = found.covariance.matrix + _doubt_from_rival(best)[0]
        if problem.table.has_limits:
            matrix += limit_errors.from_scatter(source, plan, state)[0]
        return found._replace(covariance=found.covariance._replace(matrix=matrix))

    @np.errstate(all="ignore")
    def covariance_by_group(self, problem: Problem, best: Points, threads: Threads) -> Covariance:
        """Return the covariance with whole groups as the independent units."""
        plan, state = self._only_state(problem.table, best)
        if plan.effects != "none":
            return self.covariance(problem, best, threads)
        source = self._source(problem.table, threads)
        found = row_errors.covariance(source, state, group_clustering(problem.table))
        if problem.table.has_limits:
            found.matrix[:] += limit_errors.from_scatter(source, plan, state)
        return found

    @np.errstate(all="ignore")
    def influence(self, problem: Problem, best: Points, threads: Threads) -> GroupInfluence:
        """Return one Newton step without each group."""
        table, source = problem.table, self._source(problem.table, threads)
        plan, state = self._only_state(table, best)
        if plan.effects != "none":
            return group_errors.influence(source, state)
        sandwich = Sandwich(row_errors.Linearisation(source, state))
        scores, leverage, *_ = sandwich.cluster_scores(group_clustering(table))
        return GroupInfluence(leverage / max(table.n_free, 1), -sandwich.bread[0] @ scores)

    @np.errstate(all="ignore")
    def effects(
        self, problem: Problem, best: Points, covariance: Floats, threads: Threads
    ) -> GroupEffects | None:
        """Return how the groups differ from the law, if they may."""
        plan, state = self._only_state(problem.table, best)
        if plan.effects == "none":
            return None
        return own_lines.describe(
            self._source(problem.table, threads), state, plan.effects, covariance
        )

    @np.errstate(all="ignore")
    def residuals(self, problem: Problem, best: Points, threads: Threads) -> Residuals:
        """Return the residuals from each group's own line, and that line's height over the law."""
        table, source = problem.table, self._source(problem.table, threads)
        state, weights = self._only_state(table, best)[1], table.weights()
        state = state._replace(copies=np.ones(state.copies.shape))
        rows, scale = source.rows(state), table.scales[0, -1]
        gain = scale * (rows.mean if table.formula.link == Link.EXPONENTIAL else 1)
        y, lift = table.columns[table.n_predictors, : len(weights)], None
        if state.departures is not None:
            lift = scale * (rows.mean - source.rows(state._replace(departures=None)).mean)
        rejected = (rows.weight * rows.given == 0) & (weights > 0)
        fitted = 0.0 if state.fitted is None else 1 + state.fitted[0]
        return Residuals(
            scale * (y - rows.mean), rows.stated * gain**2, weights, rejected, lift, fitted
        )

    @np.errstate(all="ignore")
    def report(self, problem: Problem, best: Points) -> Reported:
        """Return the sum, and sigma_obs over sigma_mod."""
        ratios = np.full(best.by_group["scatter"].shape, self._weighting.sigma_ratio)
        return Reported(best.values * problem.table.totals[:, 1], ratios)

    @np.errstate(all="ignore")
    def intrinsic_scatter(self, problem: Problem, best: Points, threads: Threads) -> Floats:
        """Return each group's scatter, and its standard error."""
        table, found = problem.table, np.empty((2, *best.by_group["scatter"].shape))
        source, best = (
            self._source(table, threads),
            best._replace(owners=np.arange(len(best.theta))),
        )
        for plan, problems in self._plans(table):
            state = _state(best.take(problems), plan.effects != "none")
            found[:, problems] = with_tails(source, state, plan.one_scatter)
        return found * self._unit(table)

    def spreads(
        self, problem: Problem, best: Points, residuals: Residuals
    ) -> tuple[Floats, Floats]:
        """Return sigma_mod with the scatter, and sigma_obs in proportion."""
        table = problem.table
        scatter = table.by_slot(self.intrinsic_scatter(problem, best, SERIAL)[0, 0])
        if self.form == "relative":
            scatter = scatter * (table.fitted_values(-1) - residuals.residual)
        modelled = np.sqrt(residuals.variance + scatter**2)
        return modelled, self._weighting.sigma_ratio * modelled

    def rival(self, best: Points) -> Floats | None:
        """Return the theta of another solution that suits the rows about as well."""
        theta = best.by_task["rival"][0]
        return None if np.isnan(theta[0]) else theta

    def excess_form(self, problem: Problem) -> str:
        """Return the form of the intrinsic scatter."""
        return "relative" if self.form == "relative" else "constant"

    def _source(self, table: Table, threads: Threads = SERIAL) -> Source:
        return Source(table, self._weighting, self.form == "relative", threads)

    def _unit(self, table: Table) -> Floats:
        """Return, by problem, what turns a scatter of the kernels into the user's units."""
        scales = table.scales[:, -1:]
        return np.ones(scales.shape) if self.form == "relative" else scales

    def _plans(self, table: Table) -> list[tuple[Plan, Indices]]:
        """Return the problems by plan. One group, or groups of one row, are as good as none."""
        problems = np.arange(table.n_problems)
        if table.most_segments == 1:
            return [(Plan("none", one_scatter=True), problems)]
        rows = table.used_sizes(problems)
        differ = (np.count_nonzero(rows, 1) > 1) & (rows.max(axis=1) > 1)
        effects = self.group_effects
        if effects == "slopes" and table.formula.in_python:
            effects = "offsets"
        plans = (
            (Plan(effects, one_scatter=False), differ),
            (Plan("none", one_scatter=True), ~differ),
        )
        return [(plan, problems[chosen]) for plan, chosen in plans if chosen.any()]

    def _only_state(self, table: Table, best: Points) -> tuple[Plan, State]:
        plan = self._plans(table)[0][0]
        return plan, _state(best, plan.effects != "none")

    @np.errstate(all="ignore")
    def _resume(self, table: Table, plan: Plan, state: State, effort: Effort) -> Points:
        state, converged = plan.iterate(self._source(table, effort.threads), state, effort)
        return Points(state.owners, state.theta, state.loss, converged, state.loss, {}, {})

    def _points(self, source: Source, found: Found) -> Points:
        """Return the solutions with every array, so that those of any batch can be joined."""
        state, (count, groups) = found.state, found.state.copies.shape
        m, size = source.table.n_predictors, source.parameters.stop
        absent: dict[str, tuple[int, ...]] = {"centres": (groups, m), "whiteners": (m, m)}
        if self.group_effects != "none":
            absent |= {"departures": (groups, size), "fitted": (groups,)}
            absent |= {"trust": (groups, 2), "spreads": (2,), "strictness": ()}
        arrays = {name: np.zeros((count, *shape)) for name, shape in absent.items()}
        arrays |= {name: own for name, own in state._asdict().items() if own is not None}
        return Points(
            state.owners,
            state.theta,
            self._weighting.loss_unit * state.loss,
            found.converged,
            np.where(found.converged, 0, np.inf),
            {name: arrays[name] for name in BY_GROUP if name in arrays},
            {name: arrays[name] for name in BY_TASK if name in arrays} | {"rival": found.rival},
        )


def _doubt_from_rival(best: Points) -> Floats:
    """Return the covariance of an even choice between two solutions: two errors reach the other."""
    half = np.nan_to_num(best.by_task["rival"] - best.theta) / 2
    return outer(half, half)


def _state(points: Points, has_effects: bool) -> State:
    arrays = {**points.by_group, **points.by_task}
    unused = ["rival", *(() if has_effects else EFFECTS)]
    if not arrays["whiteners"].any():
        unused += ["centres", "whiteners"]
    own = {name: arrays[name] for name in arrays if name not in unused}
    ones = np.ones(len(points.owners))
    return State(
        points.owners,
        theta=points.theta,
        loss=points.values,
        allowed_loss=ones * np.inf,
        definite=ones,
        **own,
    )
