"""Maximum likelihood: the least sum of residual^2 / sigma_mod^2 + ln sigma_mod^2."""

import numpy as np

from gls.estimators.interface import Reported
from gls.estimators.row_sum import RowSum
from gls.problem.problem import Problem
from gls.solver.criterion import Criterion, Form, Kind
from gls.solver.points import Points


class Mle(RowSum):
    """Each y is normal about the law, with the standard deviation that the error bars give."""

    name = "mle"
    takes_limits = True
    criterion = Criterion(Kind.LIKELIHOOD, Form.SCALED, least_loss=1.0)  # its zero is arbitrary

    def report(self, problem: Problem, best: Points) -> Reported:
        """Return the sum with sigma_mod in the user's units."""
        table, mass = problem.table, problem.table.totals[:, 0]
        if table.has_limits:  # the chance of a limit has no units
            mass = table.measured().totals[:, 0]
        objective = best.values + 2 * np.log(table.scales[:, -1]) * mass
        return super().report(problem, best)._replace(objective=objective)
