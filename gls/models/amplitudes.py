"""The parameters that enter a function linearly, and so need no starting value."""

from dataclasses import replace

import numpy as np

from gls.arrays import Floats, Indices, reciprocal
from gls.models.function import Function

STRAIGHT = 1e-9  # a parameter enters linearly if its second difference is only rounding
ROUNDING = 4e-15  # of the value, beside which an effect may be small


class Amplitudes:
    """Finds those of the `free` parameters that are linear together, and solves for them."""

    def __init__(
        self, function: Function, x: Floats, y: Floats, factors: Floats, free: Indices, at: Floats
    ) -> None:
        self._function, self._x, self._logs = replace(function, logs=False), x, function.logs
        self._y = np.exp(y) if self._logs else y
        self._shares = factors**2 / (factors @ factors)
        # A small change of the log is a relative change of the value.
        self._factors = factors / self._y if self._logs else factors
        self.positions: Indices = free[:0]
        for j in free:
            if self._are_linear(at, np.append(self.positions, j)):
                self.positions = np.append(self.positions, j)

    def fit(self, parameters: Floats) -> Floats:
        """Return the parameters with the amplitudes of least squares; as they are if that fails."""
        if not len(self.positions):
            return parameters
        rest, found = self._function(self._x, parameters), parameters.copy()
        steps = self._steps(parameters, self.positions)
        columns = np.array([self._function(self._x, parameters + own) for own in steps]) - rest
        columns /= steps.sum(axis=1, keepdims=True)
        given = parameters[self.positions] @ columns
        rest = np.where(np.abs(rest - given) > STRAIGHT * np.abs(rest), rest - given, 0)
        weighted, target = columns * self._factors, (self._y - rest) * self._factors
        scales = reciprocal(np.abs(weighted).max(axis=1))
        design = weighted.T * scales
        if not (np.isfinite(design).all() and np.isfinite(target).all()):
            return parameters
        amplitudes = np.linalg.lstsq(design, target)[0] * scales
        if self._logs and not rest.any():  # relative misses put the law among the lowest rows
            amplitudes *= np.exp(self._shares @ np.log(self._y / np.abs(amplitudes @ columns)))
        found[self.positions] = amplitudes
        return found if np.isfinite(found).all() else parameters

    def _steps(self, at: Floats, positions: Indices) -> Floats:
        """Return a step in each of some parameters, as rows. They keep their signs."""
        return np.diag(np.where(at != 0, at / 2, 1))[positions]

    def _are_linear(self, at: Floats, positions: Indices) -> bool:
        """Tell whether the last of some parameters has a straight effect, whatever the others."""
        steps = self._steps(at, positions)
        none, once, twice = (self._function(self._x, at + k * steps[-1]) for k in range(3))
        effects = [twice - once]
        if len(steps) > 1:
            moved = at + steps[:-1].sum(axis=0)
            effects += [self._function(self._x, moved + steps[-1]) - self._function(self._x, moved)]
        size, bend = np.abs(once - none).max(), np.abs(effects - (once - none)).max()
        noise = ROUNDING * np.abs(twice).max()
        return bool(noise < STRAIGHT**0.5 * size < np.inf and bend < STRAIGHT * size + noise)
