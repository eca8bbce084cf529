"""Tukey's bisquare regression: reweighted least squares, starting from the ordinary fit."""

import numpy as np

from gls.arrays import Floats, Indices
from gls.estimators.interface import Covariance
from gls.estimators.linearisation import LOG_SIGMAS
from gls.estimators.ols import Ols
from gls.estimators.row_sum import RowSum
from gls.estimators.sandwich import Sandwich
from gls.problem.table import Table
from gls.solver.criterion import Criterion, Kind
from gls.solver.evaluation import Evaluator
from gls.solver.newton import settle
from gls.solver.points import Effort, Points, join, lowest

CUTOFF = 4.685  # in sigmas: 95 % efficient for normal noise
# Once its steps are under a hundredth of sigma, reweighting has chosen its solution.
CHOSEN_SLACK = 1e6


class Bisquare(RowSum):
    """At every step sigma is the median absolute residual, scaled to suit normal noise."""

    name = "bisquare"
    criterion = Criterion(Kind.BISQUARE, reweights=True, cutoff=CUTOFF)
    uses_error_bars = needs_error_bars = False
    rejects_rows = True

    def search(self, table: Table, effort: Effort) -> Points:
        """Reweight until near the solution; Newton's steps then reach it several times sooner."""
        start = lowest(Ols(self.form, self.family).solve(table, effort), table.n_problems)
        near = self.iterate(table, effort._replace(slack=CHOSEN_SLACK), start.owners, start.theta)
        newton = self.criterion._replace(reweights=False)
        exact = _settle(table, newton, effort, near.owners, near.theta.copy())
        if exact.converged.all():
            return exact
        return lowest(join([exact, self.resume(table, effort, near)]), table.n_problems)

    def iterate(
        self,
        table: Table,
        effort: Effort,
        owners: Indices,
        theta: Floats,
        log_sigmas: Floats | None = None,
        weights: Floats | None = None,
    ) -> Points:
        """Reweight from each start, in place. Sigma follows from theta, so needs no start."""
        return _settle(table, self.criterion, effort, owners, theta, weights)

    def refit_without(self, table: Table, best: Points, group: int, effort: Effort) -> Points:
        """Start again from least squares, as the method is defined by that start."""
        return self.solve(table.without(group), effort)

    def covariance_by_row(self, sandwich: Sandwich) -> Covariance:
        """Return the sandwich, whose overshoot makes up for sigma's own error."""
        return sandwich.by_row(tempered=False)


def _settle(
    table: Table,
    criterion: Criterion,
    effort: Effort,
    owners: Indices,
    theta: Floats,
    weights: Floats | None = None,
) -> Points:
    log_sigmas = np.zeros((len(owners), 1))
    evaluator = Evaluator(table, criterion, owners, theta, log_sigmas, weights)
    values, converged = settle(evaluator, effort)
    ranks = np.where(converged, 0, np.inf)  # sums at different sigmas cannot be compared
    return Points(owners, theta, values, converged, ranks, {LOG_SIGMAS: log_sigmas}, {})
