"""A power law, y = prefactor x1^a1 x2^a2 ..., which is a plane in logs."""

import numpy as np

from gls.arrays import Floats
from gls.models.interface import Link, Normalisation
from gls.models.plane import Plane


class LogLinear(Plane):
    """Fitted to the log of y."""

    first_parameter = "prefactor"
    logs_x = True
    logs_y = True

    def offsets(self, normalisation: Normalisation, points: Floats) -> Floats:
        """Return the points' logs less the data's centre."""
        numeric = len(points) - self.n_levels
        logs = np.empty(points.shape)
        np.log(points[:numeric], logs[:numeric])
        logs[numeric:] = points[numeric:]
        logs -= normalisation.centres[:-1, None]
        return logs

    def slope(
        self, normalisation: Normalisation, theta: Floats, points: Floats, j: int, errors: Floats
    ) -> Floats:
        """Return the exponent times y / x."""
        exponent = self.to_natural(normalisation, theta)[j + 1]
        return exponent * self.mean(normalisation, theta, points, 1) / points[j]


class PowerLaw(LogLinear):
    """Fitted to y itself."""

    link = Link.EXPONENTIAL
    default_form = "relative"
    logs_y = False
    is_linear = False

    def level_and_gain(self, normalisation: Normalisation) -> tuple[Floats, Floats]:
        """Return the log of y's scale, which the kernels' exp(eta) is a multiple of, and 1."""
        scale = normalisation.scales[..., -1:]
        return np.log(scale[..., 0]), np.ones(scale.shape)
