"""The parameters that enter a function linearly, and so need no starting value."""

from dataclasses import replace

import numpy as np

from gls.arrays import Floats, Indices, reciprocal
from gls.models.function import Function

STRAIGHT = 1e-9  # a parameter enters linearly if its second difference is only rounding
ROUNDING = 4e-15  # of the value, beside which an effect may be small


class Amplitudes:
    """Finds the parameters that are linear together, and solves for them."""

    def __init__(
        self, function: Function, x: Floats, y: Floats, factors: Floats, box: Floats | None
    ) -> None:
        self._function, self._x, self._logs = replace(function, logs=False), x, function.logs
        self._y = np.exp(y) if self._logs else y
        self._shares = factors**2 / (factors @ factors)
        # A small change of the log is a relative change of the value.
        self._factors = factors / self._y if self._logs else factors
        # Each effect is measured with the others at zero, where they cannot drown it in rounding.
        low, high = (
            np.outer([-np.inf, np.inf], np.ones(len(function.parameters))) if box is None else box
        )
        self._least = np.clip(0, low, high)
        room = np.abs(self._least).clip(1, (high - low) / 4)
        self._steps = np.diag(np.where(self._least + 2 * room <= high, room, -room))
        self.positions: Indices = np.empty(0, np.intp)

    def find(self, free: Indices, at: Floats) -> None:
        """Set `positions`. A second look finds those whose effects the later ones had hidden."""
        for j in [*free, *free[:-1]]:
            if j not in self.positions and self._is_linear(j, at):
                self.positions = np.append(self.positions, j)

    def fit(self, parameters: Floats) -> Floats:
        """Return the parameters with the amplitudes of least squares; as they are if that fails."""
        if not len(self.positions):
            return parameters
        found, steps = self._emptied(parameters), self._steps[self.positions]
        rest = self._function(self._x, found)
        columns = np.array([self._function(self._x, found + own) for own in steps]) - rest
        weighted, target = columns * self._factors, (self._y - rest) * self._factors
        scales = reciprocal(np.abs(weighted).max(axis=1))
        design = weighted.T * scales
        if not (np.isfinite(design).all() and np.isfinite(target).all()):
            return parameters
        amplitudes = np.linalg.lstsq(design, target)[0] * scales
        if self._logs and not rest.any():  # relative misses put the law among the lowest rows
            amplitudes *= np.exp(self._shares @ np.log(self._y / np.abs(amplitudes @ columns)))
        found += amplitudes @ steps
        return found if np.isfinite(found).all() else parameters

    def _emptied(self, parameters: Floats) -> Floats:
        emptied = parameters.copy()
        emptied[self.positions] = self._least[self.positions]
        return emptied

    def _is_linear(self, j: int, at: Floats) -> bool:
        """Tell whether a parameter has a straight effect, which the amplitudes do not change."""
        base, step = self._emptied(at), self._steps[j]
        base[j] = self._least[j]
        none, once, twice = (self._function(self._x, base + k * step) for k in range(3))
        size = np.abs(once - none).max()
        if not (0 < size < np.inf and np.abs(twice - 2 * once + none).max() < STRAIGHT * size):
            return False
        moved = base + self._steps[self.positions].sum(axis=0)
        before, after = (self._function(self._x, moved + k * step) for k in range(2))
        room = STRAIGHT * size + ROUNDING * np.abs(after).max()
        return bool(np.abs(after - before - (once - none)).max() < room)
