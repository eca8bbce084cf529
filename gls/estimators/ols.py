"""Ordinary least squares, which ignores the error bars."""

import numpy as np

from gls.arrays import Floats, Indices, Mask
from gls.estimators.interface import Covariance, Reported
from gls.estimators.row_sum import RowSum
from gls.estimators.sandwich import Sandwich
from gls.problem.problem import Problem
from gls.problem.table import Table
from gls.solver.criterion import Criterion, Kind
from gls.solver.evaluation import Evaluator
from gls.solver.newton import descend
from gls.solver.points import Effort, Points
from gls.solver.starts import Starts, gather

ROUNDING = 1e-18  # an exact fit leaves residuals under 1e-9 of y, even with collinear predictors


class Ols(RowSum):
    """The least sum of squared residuals, on the fitted scale."""

    name = "ols"
    criterion = Criterion(Kind.SQUARES, least_loss=ROUNDING)
    uses_error_bars = needs_error_bars = ignores_wild_rows = False

    def first_start(self, starts: Starts) -> Floats:
        """Return the linear fit, which for a plane is the answer."""
        return starts.ordinary.copy()

    def further_starts(
        self, starts: Starts, misfit: Mask, doubtful: Mask
    ) -> tuple[Indices, Floats]:
        """Return the starts of a curve's other basins."""
        return gather((misfit, starts.resistant(misfit)))

    def excess_loss(self, table: Table, points: Points) -> Floats:
        """Trust a plane's minimum, as it has only one."""
        return np.where(points.converged & table.formula.is_linear, 0, np.inf)

    def converge(self, evaluator: Evaluator, effort: Effort) -> tuple[Floats, Mask]:
        """Descend; for a plane, the first step reaches the minimum."""
        return descend(evaluator, effort, quadratic=evaluator.table.formula.is_linear)

    def repays_lending(self, table: Table, tasks: int) -> bool:
        """Never: with its own Hessian, a replicate takes one step."""
        return False

    def covariance_by_row(self, sandwich: Sandwich) -> Covariance:
        """Return the textbook covariance."""
        variance = sandwich.squares / sandwich.dof
        return Covariance(sandwich.hat * variance[:, None, None], sandwich.dof)

    def report(self, problem: Problem, best: Points) -> Reported:
        """Return the sum of squares, and the residuals' standard deviation."""
        table = problem.table
        objective = best.values * table.scales[:, -1] ** 2
        rows = table.totals[:, 0] / table.totals[:, 1]
        dof = np.where(rows > table.n_free, rows - table.n_free, np.nan)
        return Reported(objective, np.sqrt(np.abs(objective) / table.totals[:, 1] / dof)[:, None])
