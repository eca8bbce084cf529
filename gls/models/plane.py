"""A plane: y = intercept + slopes . x."""

import numpy as np

from gls.arrays import Floats
from gls.models.interface import Formula, Link, Normalisation
from gls.threads import Threads

CHUNK = 1 << 13  # points at a time, so that what is made of them stays in cache


class Plane(Formula):
    """Theta is the plane through the normalised variables."""

    link = Link.IDENTITY
    first_parameter = "intercept"
    default_form = "constant"
    is_linear = True

    def __init__(self, n_levels: int = 0) -> None:
        self.n_levels = n_levels  # the last predictors, of 0 and 1, which have no logs

    def level_and_gain(self, normalisation: Normalisation) -> tuple[Floats, Floats]:
        """Return a and b, where the plane on its own scale is a + b theta . (1, x)."""
        return normalisation.centres[..., -1], normalisation.scales[..., -1:]

    def to_natural(self, normalisation: Normalisation, theta: Floats) -> Floats:
        """Return the intercept and the slopes."""
        level, gain = self.level_and_gain(normalisation)
        natural = theta * gain
        slopes = natural[..., 1:]
        slopes /= normalisation.scales[..., :-1]
        natural[..., 0] += level - np.vecdot(slopes, normalisation.centres[..., :-1])
        return natural

    def natural_matrix(self, normalisation: Normalisation) -> Floats:
        """Return a diagonal, and the slopes' share in the intercept."""
        centres, scales, _ = normalisation
        diagonal = np.ones(scales.shape) * self.level_and_gain(normalisation)[1]
        diagonal[..., 1:] /= scales[..., :-1]
        matrix = diagonal[..., None] * np.eye(scales.shape[-1])
        matrix[..., 0, 1:] = -diagonal[..., 1:] * centres[..., :-1]
        return matrix

    def mean(
        self, normalisation: Normalisation, theta: Floats, points: Floats, workers: int | None
    ) -> Floats:
        """Return the law's value; one row for each theta, if several."""
        slopes = self.to_natural(normalisation, theta)[..., 1:]
        level, gain = self.level_and_gain(normalisation)
        middle = level + gain * theta[..., :1]  # from there, large offsets do not cancel
        values = np.empty((*theta.shape[:-1], points.shape[1]))

        @np.errstate(over="ignore")  # a steep law, far from its rows, is infinite
        def fill(first: int, last: int) -> None:
            for chunk in range(first, last):
                part = slice(chunk * CHUNK, (chunk + 1) * CHUNK)
                out = values[..., part]
                np.add(slopes @ self.offsets(normalisation, points[:, part]), middle, out)
                if self.logs_x:
                    np.exp(out, out)

        with Threads(workers) as threads:
            threads.split(fill, -(-points.shape[1] // CHUNK), points.shape[1])
        return values

    def offsets(self, normalisation: Normalisation, points: Floats) -> Floats:
        """Return the points less the data's centre, on the plane's own scale."""
        return points - normalisation.centres[:-1, None]

    def variance(
        self, normalisation: Normalisation, theta: Floats, points: Floats, covariance: Floats
    ) -> Floats:
        """Return the variance of the plane's height."""
        x = self.offsets(normalisation, points) / normalisation.scales[:-1, None]
        gradient = self.level_and_gain(normalisation)[1] * np.vstack([np.ones(x.shape[1]), x])
        return np.maximum(((covariance @ gradient) * gradient).sum(axis=0), 0)

    def slope(
        self, normalisation: Normalisation, theta: Floats, points: Floats, j: int, errors: Floats
    ) -> Floats:
        """Return the same slope at every point."""
        return np.full(points.shape[1], self.to_natural(normalisation, theta)[j + 1])
