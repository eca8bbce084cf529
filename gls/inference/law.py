"""A fitted law: its parameters in the user's units, and its value at new points."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.inputs.points import by_predictor, read_points
from gls.models.interface import Normalisation
from gls.models.model import Model
from gls.problem.restrictions import Restrictions
from gls.problem.table import Table


@dataclass(frozen=True)
class Law:
    """A model with the kernels' parameters, which predict without cancelling large offsets."""

    model: Model
    theta: Floats
    centres: Floats
    scales: Floats
    units: Floats | None  # the parameters' sizes, under their name in a saved fit
    workers: int | None = field(default=None, compare=False)  # as given to the fit

    @classmethod
    def of(cls, model: Model, table: Table, theta: Floats, workers: int | None = None) -> Law:
        """Return the law of a table's one problem."""
        units = None if table.parameter_sizes is None else table.parameter_sizes[0]
        return cls(model, theta, table.centres[0], table.scales[0], units, workers)

    @property
    def _normalisation(self) -> Normalisation:
        return Normalisation(self.centres, self.scales, self.units)

    def natural_map(self) -> tuple[Floats, Floats]:
        """Return (matrix, offset) from theta to the parameters, with the log of a prefactor."""
        return self.model.formula.natural_matrix(self._normalisation), self.natural(
            np.zeros(len(self.theta))
        )

    def natural(self, theta: Floats | None = None) -> Floats:
        """Return the parameters, with the log of a prefactor; of other thetas, if given."""
        theta = self.theta if theta is None else theta
        return self.model.formula.to_natural(self._normalisation, theta)

    def read(self, x: Any) -> tuple[Floats, tuple[int, ...]]:
        """Return a user's points as (predictors, points), and the shape of a result."""
        model = self.model
        x = by_predictor(x, model.numeric_predictors, model.definitions, model.categories)
        return read_points(x, model.predictors, model.units, model.n_logged)

    def predict(self, points: Floats, theta: Floats | None = None) -> Floats:
        """Return the law's value at the points; one row for each theta, if several are given."""
        theta = self.theta if theta is None else theta
        return self.model.formula.mean(self._normalisation, theta, points, self.workers)

    def variance(self, points: Floats, covariance: Floats) -> Floats:
        """Return the variance that theta's gives the value; its log, if `is_multiplicative`."""
        return self.model.formula.variance(self._normalisation, self.theta, points, covariance)

    def slope(self, points: Floats, j: int, errors: Floats) -> Floats:
        """Return the derivative of the value along predictor j, whose errors set the step."""
        return self.model.formula.slope(self._normalisation, self.theta, points, j, errors)

    def normalised(self, points: Floats) -> Floats:
        """Return the points as the kernels would hold them."""
        values, logged = points.copy(), slice(self.model.n_logged)
        np.log(values[logged], values[logged])
        values -= self.centres[:-1, None]
        values /= self.scales[:-1, None]
        return values


def user_values(model: Model, restrictions: Restrictions, natural: Floats) -> Floats:
    """Return the parameters that users see; those fixed or on a bound are exactly so."""
    values = model.from_natural(natural)
    for name, (low, high) in restrictions.bounds.items():
        own = values[..., model.parameters.index(name)]
        np.clip(own, low, high, own)
    for name, value in restrictions.fixed.items():
        own = values[..., model.parameters.index(name)]
        own[~np.isnan(own)] = value
    return values
