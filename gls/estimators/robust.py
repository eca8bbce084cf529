"""The geodesic distance with an intrinsic scatter for each group, and outliers rejected.

Its compiled parts are scatter.pxi and relaxation.pxi. The kernels' sigmas hold its variances.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Indices, Mask, reciprocal
from gls.estimators.interface import Covariance, Reported, Residuals
from gls.estimators.linearisation import LOG_SIGMAS, Linearisation
from gls.estimators.row_sum import MINOR_SHARE, RowSum
from gls.estimators.sandwich import Sandwich
from gls.families import Family, consistent_ratio, distance
from gls.problem.problem import Problem
from gls.problem.table import Table
from gls.solver.criterion import Criterion, Form, Kind
from gls.solver.evaluation import CROSS, SLOPE, Evaluator
from gls.solver.fixed_point import SHIFT_TOLERANCE
from gls.solver.points import Effort, Points, lowest
from gls.solver.starts import Starts, gather
from gls.threads import Threads

NO_SCATTER = 1e-23  # a squared scatter below this is the floor that the kernels keep it on
CUTOFF_SIGMAS = 4.2  # rows beyond it are outliers
WIDTH = 3.5  # of the scatter's window, in standard deviations
LAST_RESORT = 1e300
RUNNING, CONVERGED = range(2)
INFORMATION, KEPT = 2, 3  # in the record of a sigma


class Robust(RowSum):
    """One scatter for all, then each group's about that law, then the law with those held."""

    name = "gls-robust"
    needs_error_bars = False
    uses_family = rejects_rows = True

    def __init__(self, form: str, family: Family) -> None:
        super().__init__(form, family)
        ratio = consistent_ratio(family)
        self.criterion = Criterion(
            Kind.ROBUST,
            Form.RELATIVE if form == "relative" else Form.CONSTANT,
            one_sigma=False,
            location_metric=family.location_metric,
            scale_metric=family.scale_metric,
            cutoff=float(distance(CUTOFF_SIGMAS, ratio, 0, 1, family=family)),
            errors_follow_mean=True,
            freezes_mean=form == "relative",
            sigma_ratio=ratio,
            window=window_for(family),
        )

    def search(self, table: Table, effort: Effort) -> Points:
        """Search with one scatter for all, then give each group its own."""
        if self.criterion.one_sigma:
            return super().search(table, effort)
        pooled = copy.copy(self)
        pooled.criterion = self.criterion._replace(one_sigma=True)
        best = lowest(pooled.search(table, effort), table.n_problems)
        variances = best.by_group[LOG_SIGMAS].repeat(table.most_segments, 1)
        return self.iterate(table, effort, best._replace(by_group={LOG_SIGMAS: variances}))

    def first_start(self, starts: Starts) -> Floats:
        """Return the likelier resistant fit."""
        if starts.table.formula.in_python:
            return starts.ordinary.copy()
        *_, resistant, _ = starts.resistant(np.ones(len(starts.problems), bool), 0.4, 1e-4)
        return np.where(np.isnan(resistant + starts.ordinary), starts.ordinary, resistant)

    def further_starts(
        self, starts: Starts, misfit: Mask, doubtful: Mask
    ) -> tuple[Indices, Floats]:
        """Return the other resistant fit, and two that keep the few rows that may set a slope."""
        if starts.table.formula.in_python:
            return gather((misfit, starts.resistant(misfit)))
        absolute = _kernels.kernel.Starts(starts.table).least_absolute(starts.problems[misfit])
        found = [*starts.resistant(misfit, 0.4, 1e-4)[-1:], absolute, starts.ordinary[misfit]]
        return gather((misfit, starts.given(misfit) + found))

    def unknown_sigmas(self, table: Table, count: int) -> Floats:
        """Return variances for the kernel to find."""
        return np.full((count, 1), np.nan)

    def iterate(
        self, table: Table, effort: Effort, start: Points, weights: Floats | None = None
    ) -> Points:
        """Iterate from some points, moving their arrays."""
        criterion, variances = self.criterion, start.by_group[LOG_SIGMAS]
        owners, theta = start.owners, start.theta
        evaluator_for = partial(Evaluator, table, owners=owners, theta=theta, weights=weights)
        if criterion.one_sigma:
            evaluator = evaluator_for(criterion, log_sigmas=variances)
            values, converged = _relax(evaluator, effort)
            ranks = _rank(table, theta, evaluator, converged)
        else:
            values, converged = _settle(table, criterion, effort, owners, variances, evaluator_for)
            ranks = np.where(converged, 0, np.inf)
        return start.reached(values, converged, ranks)

    def refit_without(self, table: Table, best: Points, group: int, effort: Effort) -> Points:
        """Search afresh, unless the group is a minor one."""
        rest = table.without(group)
        moved = self.iterate(rest, effort, best.repeat(0, 1))
        if moved.converged[0] and rest.totals[0, 0] >= (1 - MINOR_SHARE) * table.totals[0, 0]:
            return moved
        fresh = lowest(self.solve(rest, effort), 1)
        return fresh if np.isnan(fresh.theta[0, 0]) or fresh.converged[0] else moved

    def linearise(self, table: Table, best: Points, threads: Threads) -> "_Linearisation":
        """Return the equations to first order."""
        return _Linearisation(table, self.criterion, best, threads)

    def covariance_by_row(self, sandwich: Sandwich) -> Covariance:
        """Return the sandwich, whose overshoot makes up for the scatter's own error."""
        return sandwich.by_row(tempered=False)

    def report(self, problem: Problem, best: Points) -> Reported:
        """Return the sum, sigma_obs over sigma_mod, and the scatter."""
        variances = best.by_group[LOG_SIGMAS]
        scatter = np.sqrt(variances * (variances > NO_SCATTER)) * self.sigma_unit(problem.table)
        return Reported(best.values, np.full(variances.shape, self.criterion.sigma_ratio), scatter)

    def spreads(
        self, problem: Problem, best: Points, residuals: Residuals
    ) -> tuple[Floats, Floats]:
        """Return sigma_mod with the scatter, and sigma_obs in proportion."""
        table = problem.table
        scatter = table.by_slot(np.sqrt(best.by_group[LOG_SIGMAS][0]) * self.sigma_unit(table)[0])
        if self.form == "relative":
            scatter = scatter * (table.fitted_values(-1) - residuals.residual)
        modelled = np.sqrt(residuals.variance + scatter**2)
        return modelled, self.criterion.sigma_ratio * modelled

    @np.errstate(all="ignore")
    def intrinsic_scatter_errors(self, problem: Problem, best: Points, threads: Threads) -> Floats:
        """Return the standard error of each group's scatter, from the variance of its equation."""
        linear, variances = self.linearise(problem.table, best, threads), best.by_group[LOG_SIGMAS]
        table = problem.table
        terms = np.concatenate(linear.map(lambda chunk: chunk.rows.d_sigma**2))
        error = table.group_sums(terms) * linear.inverse_slopes[0] ** 2
        if len(error) > 1:
            # A few rows may agree by chance, so allow at least what normal noise would give. The
            # pooled scatter counts as further rows.
            normal = 2 * table.totals[0, 1] * reciprocal(linear.records[0, :, INFORMATION])
            error = np.maximum(error, normal) * (1 - linear.pooling[0])
        # Half the range that one error of the variance spans, which stays finite at zero scatter.
        high, low = (
            np.sqrt(np.maximum(variances[0] + side * np.sqrt(error), 0)) for side in (1, -1)
        )
        return (high - low) / 2 * self.sigma_unit(table)[0]

    def excess_form(self, problem: Problem) -> str:
        """Return the form of the intrinsic scatter."""
        return "relative" if self.form == "relative" else "constant"


class _Linearisation(Linearisation):
    def __init__(self, table: Table, criterion: Criterion, best: Points, threads: Threads) -> None:
        super().__init__(table, criterion, best, threads)
        self._best = best
        # To first order the slope does not move the scatter, but the scatter moves the slope.
        slopes, self.pooling = _kernels.kernel.scatter_response(self._evaluator.sums)
        self.inverse_slopes = reciprocal(slopes)
        moving = best.by_group[LOG_SIGMAS] > NO_SCATTER  # at zero it stays at zero
        cross = self.records[..., CROSS:] * moving[..., None]
        own = cross * ((1 - self.pooling) * self.inverse_slopes)[..., None]
        pooled = (self.pooling[..., None] * cross).sum(axis=1, keepdims=True)
        self.sigma_response = own + pooled * reciprocal(slopes.sum(axis=1))[:, None, None]

    def bread(self) -> Floats:
        bread = super().bread()
        if self.table.most_segments == 1:
            return bread
        # The groups' scatters were measured about a first law, which shares this one's errors: a
        # group that it missed gets less weight. The equations' slopes in theta carry that over.
        kept, information = (self.records[..., own].sum(axis=1) for own in (KEPT, INFORMATION))
        step = 1e-5 * (kept * reciprocal(information)) ** 0.25  # of a typical sigma_mod
        slopes = np.zeros(self.sigma_response.shape)
        for j in range(self.table.n_parameters):
            moved = self._best.theta.copy()
            moved[:, j] += step
            records = self._evaluate(self._best._replace(theta=moved), False)[1]
            slopes[..., j] = records[..., SLOPE] - self.records[..., SLOPE]
        slopes *= (reciprocal(step) * (np.diff(self.table.segments) > 1))[:, None, None]
        return bread - bread @ self.sigma_response.transpose(0, 2, 1) @ slopes @ bread


def _relax(
    evaluator: Evaluator, effort: Effort, held: bool = False, pooled: Floats | None = None
) -> tuple[Floats, Mask]:
    tolerance = SHIFT_TOLERANCE * effort.slack
    relaxation = _kernels.kernel.Relaxation(evaluator.sums, tolerance, held, pooled)
    for _ in range(effort.max_iterations):
        evaluator.evaluate(True, (relaxation.status == RUNNING).nonzero()[0], effort.threads)
        if not relaxation.step() or effort.threads.failures:
            break
    return relaxation.finish(), relaxation.status == CONVERGED


def _settle(
    table: Table,
    criterion: Criterion,
    effort: Effort,
    owners: Indices,
    variances: Floats,
    evaluator_for: Callable[..., Evaluator],
) -> tuple[Floats, Mask]:
    grouped = variances.shape[1] > 1
    pooled = np.median(variances, 1, keepdims=True) if grouped else variances
    stage = evaluator_for(criterion._replace(one_sigma=True), log_sigmas=pooled)
    values, converged = _relax(stage, effort)
    last = converged
    if grouped:
        # A group with rows enough starts from its own median residual, or the pooled window would
        # reject most of a noisy device.
        variances[:] = np.where(table.group_sizes(owners) < 8, pooled, np.nan)
        stage = evaluator_for(criterion, log_sigmas=variances)
        last = _relax(stage, effort, pooled=pooled[:, 0].copy())[1]
        converged = converged & last
    if _kernels.kernel.allow_for_tails(stage.sums, last) or grouped:
        values, last = _relax(evaluator_for(criterion, log_sigmas=variances), effort, held=True)
    return values, converged & last


@np.errstate(all="ignore")
def _rank(table: Table, theta: Floats, evaluator: Evaluator, converged: Mask) -> Floats:
    """Return half of each task's sum plus the logs of its variances, as a likelihood would."""
    sums, owners = evaluator.sums, evaluator.owners
    logs = np.full(len(owners), np.nan)
    if not table.formula.in_python:
        sums.log_variances(logs, 0, len(logs))
    else:
        for task in np.flatnonzero(converged).tolist():
            evaluator.supply(task)
            sums.log_variances(logs, task, task + 1)
    kept = sums.records[:, 0, KEPT]
    variance = np.sqrt(kept / sums.records[:, 0, INFORMATION])
    ranks = np.fmin(np.where(converged, 0, np.inf) + sums.totals[:, 0] / 2 + logs, np.inf)
    for k in np.flatnonzero((variance < NO_SCATTER) & (ranks < np.inf)):
        # An exact fit may be only a tie in a rounded y, or pass through too few rows.
        level = not table.formula.in_python and np.abs(theta[k, 1:]).max() < 1e-9
        if level or kept[k] < 1.001 * np.sort(table.weights(owners[k]))[::-1][: table.n_free].sum():
            ranks[k] = LAST_RESORT
    return ranks


class Window(NamedTuple):
    """As in src_cython/models.pxi. Means are over the rows, weighted by the window."""

    width: float = 0.0
    mean: float = 0.0  # of z^2
    slope: float = 0.0  # of the scatter equation
    kurtosis: float = 0.0
    drift: float = 0.0  # how the kurtosis changes with the mean, when only the scale is off
    noise: float = np.inf  # of the kurtosis less its drift, for one row


def window_for(family: Family) -> Window:
    """Return the window's constants. Only the normal family's tails are open to correction."""
    z = (np.arange(4000) + 0.5) * (WIDTH / 4000)
    reach = (z / WIDTH) ** 4
    weight, fall = (1 - reach) ** 2, 4 * (1 - reach) * reach

    def shape(density: Floats) -> tuple[float, float]:
        mean, fourth = np.average([z**2, z**4], 1, weight * density).tolist()
        return mean, fourth / mean**2

    density = family.density(z)
    (mean, kurtosis), mass = shape(density), weight @ density
    slope = mean - float((fall * density) @ (z**2 - mean) / mass)
    if family.name != "normal":
        return Window(WIDTH, mean, slope)
    wider = shape(family.density(z / 1.001))
    drift = (wider[1] - kurtosis) / (wider[0] - mean)
    influence = z**4 / mean**2 - kurtosis - (2 * kurtosis / mean + drift) * (z**2 - mean)
    noise = np.sqrt(density @ (weight * influence) ** 2 / mass)
    return Window(WIDTH, mean, slope, kurtosis, drift, float(noise))
