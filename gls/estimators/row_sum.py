"""What the methods share that sum a loss over the rows: the search, refits and the sandwich.

One start is enough when it ends at a fit that the error bars explain. Otherwise outliers may have
made other minima, and further starts look for them. Large problems are searched on a sample, whose
distinct minima are then refined on ever more rows.
"""

import numpy as np

from gls.arrays import Floats, Indices, Mask
from gls.estimators.interface import Covariance, Estimator, GroupInfluence, Reported, Residuals
from gls.estimators.linearisation import LOG_SIGMAS, Linearisation, evaluator_at
from gls.estimators.sandwich import Sandwich
from gls.exceptions import InputError
from gls.inputs.dataset import Dataset
from gls.problem.clustering import group_clustering, stated_clustering
from gls.problem.problem import Problem
from gls.problem.table import Table
from gls.solver.criterion import Criterion, Form
from gls.solver.evaluation import Evaluator
from gls.solver.newton import descend
from gls.solver.passes import Chunk, map_chunks
from gls.solver.points import Effort, Points, join, lowest, sampling_noise, shortlist, unsolved
from gls.solver.starts import Starts, gather, starts_for
from gls.threads import Threads

# A first minimum is trusted up to this multiple of the loss of clean data, or the second where the
# predictors' weakness is above the third. In simulation about 3 in 1000 of those were not lowest.
CLEAR_EXCESS, WEAK_EXCESS, WEAK = 2.0, 1.1, 0.2
SCOUTING = 60  # iterations for a further start; only the lowest of them gets more
THINNING = 16  # so all the samples together cost a fifteenth of a pass over the rows
SAMPLE_SLACK = 100.0  # a sample's minimum is only a start
SAMPLED_GROUP = 64  # fewer sampled rows say less about a group's sigma than the kernel's own guess
REPLICATE_SLACK = 30.0  # leaves errors near 1e-6 of the scatter, far below the replicates' spread
MINOR_SHARE = 0.02  # a group with less of the weight is unlikely to change which minimum is lowest
# With fewer parameters or tasks the Hessian is a small part of the work, and with fewer rows for
# each parameter the table's is too unlike a replicate's to save a step.
LENDING_SIZE, LENDING_ROWS = 4, 20


class RowSum(Estimator):
    """A method whose law minimises a sum of row losses."""

    criterion: Criterion
    clean_loss: float | None = None  # the mean loss when the error bars are right

    def check(self, dataset: Dataset) -> None:
        """Refuse rows where sigma_mod or sigma_obs would be zero, and so the loss infinite."""
        if self.needs_error_bars:
            _refuse_zero_spreads(dataset, self.name, self.criterion.form == Form.RELATIVE)

    def solve(self, table: Table, effort: Effort) -> Points:
        """Return the minima reached."""
        points = self.search(table, effort)
        if table.formula.in_python:  # differences are too noisy for the Hessian to show this
            for task in np.flatnonzero(points.converged):
                slots = table.slots(points.owners[task])
                points.converged[task] = table.supplied.is_determined(slots, points.theta[task])
        return points

    def search(self, table: Table, effort: Effort) -> Points:
        """Return the minima reached; for a large table, from those of a sample."""
        if not table.is_large:
            return self.explore(table, effort, np.arange(table.n_problems))
        rows, size = table.rows(), table.sample_size
        quotas = np.where(rows > 2 * size, np.maximum(rows // THINNING, size), rows)
        sample = table.thinned(quotas, effort.threads)
        found = shortlist(self.search(sample, effort._replace(slack=SAMPLE_SLACK)), sample)
        log_sigmas = found.by_group[LOG_SIGMAS]
        if log_sigmas.shape[1] > 1:
            log_sigmas[sample.group_sizes(found.owners) < SAMPLED_GROUP] = np.nan
        pruning = effort
        if len(found.owners) > table.n_problems:
            # What the sample's noise in theta can cost, and what these rows' own noise can hide.
            margin = 4 * table.n_parameters / size + float(sampling_noise(table.most_rows))
            pruning = effort._replace(margin=margin)
        points = self.iterate(table, pruning, found)
        if points.converged.all():
            return points
        lost = np.flatnonzero(~lowest(points, table.n_problems).converged)
        return join([points, self.explore(table, effort, lost)]) if lost.size else points

    def explore(self, table: Table, effort: Effort, problems: Indices) -> Points:
        """Return the minima reached from the first start, and from others where it is doubtful."""
        starts = starts_for(table, problems)
        points = self.iterate(
            table, effort, self.place(starts, slice(None), self.first_start(starts))
        )
        excess = self.excess_loss(table, points)
        doubtful = excess > np.where(starts.weakness > WEAK, WEAK_EXCESS, CLEAR_EXCESS)
        if not np.count_nonzero(doubtful):
            return points
        doubtful &= ~np.isnan(points.theta[:, 0])
        positions, theta = self.further_starts(starts, doubtful & (excess > CLEAR_EXCESS), doubtful)
        if not positions.size:
            return points
        brief = effort._replace(max_iterations=min(SCOUTING, effort.max_iterations))
        points = join([points, self.iterate(table, brief, self.place(starts, positions, theta))])
        if points.converged.all():
            return points
        best = lowest(points, table.n_problems).take(problems)
        best = best.take(~best.converged & (best.values < np.inf))
        if best.owners.size:
            points = join([self.iterate(table, effort, best), points])
        if not table.formula.is_linear:
            # Far out, first-order error propagation through a curve lets the sum fall without end.
            # That is an artefact, so any verified minimum comes first.
            verified = np.bincount(points.owners, points.converged) > 0
            points = points.take(points.converged | ~verified[points.owners])
        return points

    def first_start(self, starts: Starts) -> Floats:
        """Return the start that is enough for well-behaved data."""
        return starts.orthogonal.copy()

    def further_starts(
        self, starts: Starts, misfit: Mask, doubtful: Mask
    ) -> tuple[Indices, Floats]:
        """Return the positions and the starts of other basins: of outliers, and steep ones."""
        # A steep enough curve explains any rows by its errors on x, so that is no solution.
        steep = starts.steep(doubtful) if starts.table.formula.is_linear else []
        return gather((misfit, starts.resistant(misfit)), (doubtful, steep))

    def excess_loss(self, table: Table, points: Points) -> Floats:
        """Return each minimum's loss over that of clean data; infinite if it proves nothing."""
        excess = np.empty(len(points.owners))
        excess.fill(np.inf)
        if self.clean_loss is None or (table.given is not None and table.guesses is None):
            return excess  # a user's start is yet to be tried
        clean = self.clean_loss * table.totals[:, 0][points.owners]
        return np.divide(points.values, clean, excess, where=points.converged)

    def place(self, starts: Starts, positions: Indices | slice, theta: Floats) -> Points:
        """Return tasks at theta, for the problems at some positions among the starts."""
        log_sigmas = self.unknown_sigmas(starts.table, len(theta))
        return unsolved(starts.problems[positions], theta, {LOG_SIGMAS: log_sigmas})

    def iterate(
        self, table: Table, effort: Effort, start: Points, weights: Floats | None = None
    ) -> Points:
        """Iterate from some points, moving their arrays. Tasks with `weights` share one start."""
        log_sigmas = start.by_group[LOG_SIGMAS]
        evaluator = Evaluator(table, self.criterion, start.owners, start.theta, log_sigmas, weights)
        if weights is not None and self.repays_lending(table, len(weights)):
            evaluator.sums.lend_hessian()
        values, converged = self.converge(evaluator, effort)
        return start.reached(values, converged, values)

    def converge(self, evaluator: Evaluator, effort: Effort) -> tuple[Floats, Mask]:
        """Move an evaluator's tasks to solutions; return their sums, and which are verified."""
        return descend(evaluator, effort)

    def unknown_sigmas(self, table: Table, count: int) -> Floats:
        """Return log sigmas for the kernel to find; for a criterion without any, the log of 1."""
        log_sigmas = np.empty((count, 1 if self.criterion.one_sigma else table.most_segments))
        log_sigmas.fill(np.nan if self.criterion.sigmas_are_free else 0)
        return log_sigmas

    def repays_lending(self, table: Table, tasks: int) -> bool:
        """Tell whether replicates should take their first step with the table's Hessian."""
        p = table.n_parameters
        enough = min(tasks, p) >= LENDING_SIZE and table.most_rows > LENDING_ROWS * p
        return enough and not table.formula.in_python

    def refit(self, table: Table, found: Points, weights: Floats, effort: Effort) -> Points:
        """Iterate from every minimum that is nearly as low as the best."""
        if not table.formula.in_python:  # a function's Hessian is less exact
            effort = effort._replace(slack=REPLICATE_SLACK)
        count, starts, reached = len(weights), shortlist(found, table), []
        for task in range(len(starts.owners)):
            points = self.iterate(table, effort, starts.repeat(task, count), weights)
            reached.append(points._replace(owners=np.arange(count)))
        return lowest(join(reached), count)

    def refit_without(self, table: Table, best: Points, groups: range, effort: Effort) -> Floats:
        """Refit one group's absence at a time."""
        thetas = np.full((len(groups), table.n_parameters), np.nan)
        for theta, rest in zip(thetas, map(table.without, groups), strict=True):
            if rest.most_rows >= table.n_free and rest.totals[0, 0] > 0:
                found = self.refit_rest(table, rest, best, effort)
                theta[:] = np.where(found.converged[0], found.theta[0], np.nan)
        return thetas

    def refit_rest(self, table: Table, rest: Table, best: Points, effort: Effort) -> Points:
        """Iterate from the full fit; search afresh too, unless that minimum can be trusted."""
        moved = self.iterate(rest, effort, best.repeat(0, 1))
        minor = rest.totals[0, 0] >= (1 - MINOR_SHARE) * table.totals[0, 0]
        if moved.converged[0] and (minor or self.excess_loss(rest, moved)[0] <= CLEAR_EXCESS):
            return moved
        fresh = lowest(self.solve(rest, effort), 1)
        return fresh if np.isnan(fresh.theta[0, 0]) else lowest(join([fresh, moved]), 1)

    def linearise(self, table: Table, best: Points, threads: Threads) -> Linearisation:
        """Return the sum to second order."""
        return Linearisation(table, self.criterion, best, threads)

    @np.errstate(all="ignore")  # an unverified fit may be infinitely far from its rows
    def covariance(self, problem: Problem, best: Points, threads: Threads) -> Covariance:
        """Return the sandwich over clusters, or the method's own covariance without any."""
        sandwich = Sandwich(self.linearise(problem.table, best, threads))
        if problem.clusters is not None:
            return sandwich.by_cluster(stated_clustering(problem))
        return self.covariance_by_row(sandwich)

    def covariance_by_row(self, sandwich: Sandwich) -> Covariance:
        """Return the covariance for independent rows."""
        return sandwich.by_row()

    @np.errstate(all="ignore")
    def covariance_by_group(self, problem: Problem, best: Points, threads: Threads) -> Covariance:
        """Return the sandwich over groups."""
        sandwich = Sandwich(self.linearise(problem.table, best, threads))
        return sandwich.by_cluster(group_clustering(problem.table))

    @np.errstate(all="ignore")
    def influence(self, problem: Problem, best: Points, threads: Threads) -> GroupInfluence:
        """Return one Newton step without each group."""
        sandwich = Sandwich(self.linearise(problem.table, best, threads))
        scores, leverage, *_ = sandwich.cluster_scores(group_clustering(problem.table))
        return GroupInfluence(leverage / max(problem.table.n_free, 1), sandwich.bread[0] @ scores)

    def residuals(self, problem: Problem, best: Points, threads: Threads) -> Residuals:
        """Return the residuals at a minimum."""
        table, scale = problem.table, problem.table.scales[0, -1]
        residual, variance, weight = np.empty((3, table.starts[-1]))
        rejected = np.empty(table.starts[-1], bool)

        def keep(chunk: Chunk) -> None:
            slots, rows = chunk.slots, chunk.rows
            residual[slots], variance[slots] = rows.residual * scale, rows.variance * scale**2
            weight[slots], rejected[slots] = rows.weight, (rows.fit_weight == 0) & (rows.weight > 0)

        map_chunks(keep, table, evaluator_at(table, self.criterion, best), threads)
        return Residuals(residual, variance, weight, rejected & self.rejects_rows)

    def sigma_unit(self, table: Table) -> Floats:
        """Return, by problem, what turns a sigma of the kernels into the user's units."""
        scales = table.scales[:, -1:]
        return scales if self.criterion.form == Form.CONSTANT else np.ones(scales.shape)

    @np.errstate(over="ignore")  # an undetermined problem's sigma is anything
    def report(self, problem: Problem, best: Points) -> Reported:
        """Return the sum, which has no units, and the sigmas."""
        sigmas = np.exp(best.by_group[LOG_SIGMAS]) * self.sigma_unit(problem.table)
        return Reported(best.values, sigmas)

    def spreads(
        self, problem: Problem, best: Points, residuals: Residuals
    ) -> tuple[Floats, Floats]:
        """Return sigma_mod from the error bars, and sigma_obs in its form."""
        table, form = problem.table, self.criterion.form
        sigmas = table.by_slot(self.report(problem, best).sigma_obs[0])
        if not self.uses_error_bars:
            return sigmas, sigmas
        modelled = np.sqrt(residuals.variance)
        if form == Form.RELATIVE:
            return modelled, sigmas * np.abs(table.fitted_values(-1))
        return modelled, sigmas * modelled if form == Form.SCALED else sigmas

    def excess_form(self, problem: Problem) -> str:
        """Return the form of sigma_obs; about a power law, scatter is never constant."""
        if not self.uses_error_bars:
            return "constant"
        curved = problem.model.logs_x and not problem.model.logs_y
        return "relative" if curved and self.form == "constant" else self.form


def _refuse_zero_spreads(dataset: Dataset, method: str, relative: bool) -> None:
    y, y_error = dataset.variables[-1].values, dataset.errors[-1]
    if y_error is None:
        raise InputError(
            f'method="{method}" needs y_err, one standard deviation of y. '
            'Without error bars, use method="gls-robust" or "ols".'
        )
    refers_to_y = y_error.relative or relative
    if np.count_nonzero(y_error.values) == y_error.values.size and (not refers_to_y or y.all()):
        return
    if relative and not y.all():
        raise InputError(
            f'y is zero in {dataset.name_rows(y == 0)}, where sigma_obs="relative" would be zero. '
            'Use "constant" or "scaled".'
        )
    exact = np.ones(dataset.n, bool)
    for variable, error in zip(dataset.variables, dataset.errors, strict=True):
        if error is not None:
            zero = error.for_rows(dataset.n, dataset.groups) == 0
            exact &= zero | (error.relative & (variable.values == 0))
    if exact.any():
        raise InputError(
            f"y_err and every x_err are zero in {dataset.name_rows(exact)}, so sigma_mod is zero "
            "there. Give those rows an error bar."
        )
