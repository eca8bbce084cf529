"""A fitted law: its parameters in the user's units, and its value at new points."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gls.arrays import Floats, reciprocal
from gls.inputs.points import read_points
from gls.models.function import Stencil
from gls.models.model import Model, natural_map, to_natural
from gls.problem.restrictions import Restrictions
from gls.problem.table import Link, Table
from gls.threads import Threads

CHUNK = 1 << 13  # points at a time, so that their logs stay in cache


@dataclass(frozen=True)
class Law:
    """A model with the kernels' parameters, which predict without cancelling large offsets."""

    model: Model
    theta: Floats
    centres: Floats
    scales: Floats
    units: Floats | None
    workers: int | None = field(default=None, compare=False)  # as given to the fit

    @classmethod
    def of(cls, model: Model, table: Table, theta: Floats, workers: int | None = None) -> "Law":
        """Return the law of a table's one problem."""
        units = None if table.units is None else table.units[0]
        return cls(model, theta, table.centres[0], table.scales[0], units, workers)

    def natural_map(self) -> tuple[Floats, Floats]:
        """Return (matrix, offset) from theta to the parameters, with the log of a prefactor."""
        units = None if self.units is None else self.units[None]
        matrix, offset = natural_map(self.model, self.centres[None], self.scales[None], units)
        return matrix[0], offset[0]

    def natural(self, theta: Floats | None = None) -> Floats:
        """Return the parameters, with the log of a prefactor; of other thetas, if given."""
        theta = self.theta if theta is None else theta
        return to_natural(self.model, self.centres, self.scales, self.units, theta)

    def read(self, x: Any) -> tuple[Floats, tuple[int, ...]]:
        """Return a user's points as (predictors, points), and the shape of a result."""
        return read_points(x, self.model.predictors, self.model.units, self.model.logs_x)

    def predict(self, points: Floats, theta: Floats | None = None) -> Floats:
        """Return the law's value at the points; one row for each theta, if several are given."""
        theta = self.theta if theta is None else theta
        if self.model.function is not None:
            if theta.ndim == 1:
                return self.model.function(points, self.natural(theta))
            return np.array([self.predict(points, one) for one in theta]).reshape(len(theta), -1)
        natural, values = self.natural(theta), np.empty((*theta.shape[:-1], points.shape[1]))
        if self.model.logs_x:
            level = natural[..., :1]
        else:  # from the centre, where large offsets do not cancel
            level = self.centres[-1] + self.scales[-1] * theta[..., :1]

        def fill(first: int, last: int) -> None:
            for chunk in range(first, last):
                part = slice(chunk * CHUNK, (chunk + 1) * CHUNK)
                x, out = points[:, part], values[..., part]
                x = np.log(x) if self.model.logs_x else x - self.centres[:-1, None]
                np.add(natural[..., 1:] @ x, level, out)
                if self.model.logs_x:
                    np.exp(out, out)

        with Threads(self.workers) as threads:
            threads.split(fill, -(-points.shape[1] // CHUNK), points.shape[1])
        return values

    def variance(self, points: Floats, covariance: Floats) -> Floats:
        """Return the variance that theta's covariance gives the value, or a power law's log."""
        if self.model.function is None:
            gain = 1 if self.model.link == Link.EXPONENTIAL else self.scales[-1]
            gradient = gain * np.vstack([np.ones(points.shape[1]), self.normalised(points)])
            return np.maximum(((covariance @ gradient) * gradient).sum(axis=0), 0)
        if not np.isfinite(covariance).all():
            return np.full(points.shape[1], np.nan)
        # Steps along the covariance's own axes: no cancelling, and none in a fixed parameter.
        errors = np.sqrt(np.abs(np.diag(covariance)))
        values, axes = np.linalg.eigh(covariance * np.outer(reciprocal(errors), reciprocal(errors)))
        steps = (axes * np.sqrt(np.maximum(values, 0))).T * errors * self.units
        return np.square(
            1e3 * self.model.function.changes(points, self.natural(), steps / 1e3)
        ).sum(axis=0)

    def slope(self, points: Floats, j: int, errors: Floats) -> Floats:
        """Return the derivative of the value along predictor j, whose errors set the step."""
        if self.model.function is not None:
            stencil = Stencil(points, j, errors, 0.0)
            above, below = stencil.sides(self.model.function, self.natural())
            return (above - below) * stencil.inverse
        coefficient = self.natural()[j + 1]
        if self.model.logs_x:
            return coefficient * self.predict(points) / points[j]
        return np.full(points.shape[1], coefficient)

    def normalised(self, points: Floats) -> Floats:
        """Return the points as the kernels would hold them."""
        values = (np.log(points) if self.model.logs_x else points) - self.centres[:-1, None]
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
