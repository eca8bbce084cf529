"""Tukey's bisquare regression: reweighted least squares, starting from the ordinary fit."""

import numpy as np

from gls.arrays import Floats
from gls.estimators.interface import Covariance
from gls.estimators.linearisation import LOG_SIGMAS
from gls.estimators.ols import Ols
from gls.estimators.row_sum import RowSum
from gls.estimators.sandwich import Sandwich
from gls.problem.table import Table
from gls.solver.criterion import Criterion, Kind
from gls.solver.evaluation import Evaluator
from gls.solver.fixed_point import settle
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
        least = lowest(Ols(self.form, self.family).solve(table, effort), table.n_problems)
        near = self.iterate(table, effort._replace(slack=CHOSEN_SLACK), least)
        newton = self.criterion._replace(reweights=False)
        exact = _settle(table, newton, effort, near.take(near.owners))
        if exact.converged.all():
            return exact
        return lowest(join([exact, self.iterate(table, effort, near)]), table.n_problems)

    def iterate(
        self, table: Table, effort: Effort, start: Points, weights: Floats | None = None
    ) -> Points:
        """Reweight from some points. Sigma follows from theta, so its start does not matter."""
        return _settle(table, self.criterion, effort, start, weights)

    def refit_rest(self, table: Table, rest: Table, best: Points, effort: Effort) -> Points:
        """Start again from least squares, as the method is defined by that start."""
        return self.solve(rest, effort)

    def covariance_by_row(self, sandwich: Sandwich) -> Covariance:
        """Return the sandwich, whose overshoot makes up for sigma's own error."""
        return sandwich.by_row(tempered=False)


def _settle(
    table: Table, criterion: Criterion, effort: Effort, start: Points, weights: Floats | None = None
) -> Points:
    log_sigmas = start.by_group[LOG_SIGMAS]
    evaluator = Evaluator(table, criterion, start.owners, start.theta, log_sigmas, weights)
    values, converged = settle(evaluator, effort)
    # Sums at different sigmas cannot be compared, so all solutions rank alike.
    return start.reached(values, converged, np.where(converged, 0, np.inf))
