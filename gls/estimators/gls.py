"""Geodesic least squares as published: the lowest regular minimum of the squared Rao distances."""

import numpy as np

from gls.arrays import Floats, Indices, Mask
from gls.estimators.degeneracy import degeneracy, may_be_degenerate
from gls.estimators.row_sum import RowSum
from gls.families import Family
from gls.problem.table import Table
from gls.solver.criterion import Criterion, Form, Kind
from gls.solver.points import Effort, Points
from gls.solver.starts import Starts, gather

VARIANCE_SHARES = "variance_shares"  # in `Points.by_task`


class Gls(RowSum):
    """The sum is minimised over the law and each group's sigma_obs."""

    name = "gls"
    kind = Kind.RAO
    uses_family = True
    second_opinion: str | None = "gls-robust"
    clean_loss: float | None = 0.826  # the mean GD^2 of normal noise; sigma_obs is then 1.204

    def __init__(self, form: str, family: Family, group_effects: str = "none") -> None:
        super().__init__(form, family, group_effects)
        self.criterion = Criterion(
            self.kind,
            Form[form.upper()],
            one_sigma=False,
            sigmas_are_free=True,
            location_metric=family.location_metric,
            scale_metric=family.scale_metric,
        )

    def further_starts(
        self, starts: Starts, misfit: Mask, doubtful: Mask
    ) -> tuple[Indices, Floats]:
        """Return the basins that outliers make, and least squares, which is never too steep."""
        return gather((misfit, starts.flat(misfit) + starts.resistant(misfit)))

    def place(self, starts: Starts, positions: Indices | slice, theta: Floats) -> Points:
        """Return tasks that carry what shows, without a pass over the rows, that a law is steep."""
        points = super().place(starts, positions, theta)
        return Points(*points[:-1], {VARIANCE_SHARES: starts.variance_shares[positions]})

    def iterate(
        self, table: Table, effort: Effort, start: Points, weights: Floats | None = None
    ) -> Points:
        """Iterate from some points. A degenerate end is no solution, however low."""
        points = super().iterate(table, effort, start, weights)
        steep = may_be_degenerate(points.theta, points.by_task[VARIANCE_SHARES])
        if not len(steep):
            return points
        degenerate = steep[degeneracy(table, points.owners[steep], points.theta[steep]) > 0]
        converged, ranks = points.converged.copy(), points.ranks.copy()
        converged[degenerate], ranks[degenerate] = False, np.inf
        return points.reached(points.values, converged, ranks)
