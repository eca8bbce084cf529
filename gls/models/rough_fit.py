"""SciPy's least squares on a sample of the rows: starting values for a user's function."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
lazy from scipy import optimize

from gls.arrays import Floats, Indices, Mask, reciprocal
from gls.models.amplitudes import Amplitudes
from gls.models.function import Function
from gls.models.interface import Slots

SCAN = 90  # trial points, for a function whose default start leads nowhere
FINALISTS = 5  # of those, that are fitted in full
EXPLAINS_LITTLE = 0.2  # a fit that leaves this share of y's variance may have missed the feature
CLEARLY_BETTER = 1.01  # another start must gain 1 %, so that the user's own branch is kept
UNEVEN = 0.1  # the share by which equal starting values are parted
# A fit is poor if the signs of neighbours' residuals are correlated: by so many standard
# deviations, and by this much at least.
RUNS, LEAST_RUNS = 1.5, 0.2
MOST_CALLS, BRIEF = 2000, 100  # of the residuals in one fit, and in a first try at it
CLOSE, ROUGH = 1.5e-8, 1e-2  # the share of the sum that a last step gains; SciPy's, and a start's
HUGE = 1e100  # a residual whose square is still finite
CONCENTRATIONS = 4  # refits to the best half of the rows, by when the half seldom changes
CENTRAL = 0.6  # the share of the rows nearest the middle of x: a little over the half that is good


class RoughFit:
    """Weighted least squares for one problem, with fixed values and bounds but no equalities."""

    def __init__(self, function: Function, slots: Slots) -> None:
        self.function, self._free = function, np.flatnonzero(slots.free)
        self._box = None
        if slots.bounds is not None and np.isfinite(slots.bounds).any():
            self._box = slots.bounds * slots.parameter_sizes
        used = np.flatnonzero(slots.weights)
        count = min(len(used), slots.sample_size)
        used = used[np.linspace(0, len(used) - 1, count).astype(np.intp)]
        self.x, self.y = slots.x.take(used, 1), slots.y[used] * slots.y_scale
        errors = np.sqrt(slots.terms[0][2][used])
        errors *= np.abs(slots.y[used]) if slots.y_error_is_relative else 1
        self.plain = np.sqrt(slots.weights[used]) / slots.y_scale
        self.weighted = self.plain / errors if errors.all() else self.plain
        self._groups = None if slots.groups is None else slots.groups[used]

    def residuals(self, parameters: Floats, factors: Floats) -> Floats:
        """Return the residuals times `factors`; huge where the function fails."""
        residuals = self._less_offsets(self.y - self.function(self.x, parameters), factors)
        return _tamed(residuals * factors)

    def _less_offsets(self, residuals: Floats, factors: Floats) -> Floats:
        """Return residuals with the groups' means shrunk, so that each counts as one row."""
        if (groups := self._groups) is None:
            return residuals
        sums: Any = np.bincount(groups, factors**2 * residuals)
        masses: Any = np.bincount(groups, factors**2)
        shares = 1 - np.maximum(np.bincount(groups), 1) ** -0.5
        return residuals - (shares * sums * reciprocal(masses))[groups]

    def solve(self, start: Floats, factors: Floats, tolerance: float = CLOSE) -> Floats:
        """Return the parameters that minimise the sum of the squared residuals."""
        return self._minimise(
            start, self._free, lambda own: self.residuals(own, factors), tolerance=tolerance
        )

    def cost(self, parameters: Floats, factors: Floats) -> float:
        """Return the sum of the squared residuals."""
        return float(np.square(self.residuals(parameters, factors)).sum())

    @np.errstate(all="ignore")
    def search(self, start: Floats, unknown: Mask, factors: Floats) -> Floats:
        """Return the fit from `start`; while that is poor, from other values of the `unknown`."""
        if not unknown.any():
            return self._solve_from_afar(start, factors)
        # Equal values may cancel, as two slopes do at a kink, and hide a parameter's effect.
        uneven = self._inside(start * (1 + UNEVEN * np.sqrt(np.arange(len(start)))))
        amplitudes = Amplitudes(self.function, self.x, self.y, factors, self._box)
        amplitudes.find(self._free, uneven)
        others = np.setdiff1d(self._free, amplitudes.positions)

        def cost(parameters: Floats) -> float:
            return self.cost(parameters, factors)

        def levelled(parameters: Floats) -> Floats:
            return min(parameters, self._inside(amplitudes.fit(parameters)), key=cost)

        def projected(parameters: Floats) -> Floats:
            """Fit the others, with the amplitudes at their best at every step."""
            found = self._minimise(
                parameters,
                others,
                lambda own: self.residuals(self._inside(amplitudes.fit(own)), factors),
                BRIEF,
            )
            return self.solve(levelled(found), factors)

        def rivals() -> Iterator[Floats]:
            if len(amplitudes.positions):
                yield projected(start)
            trials = sorted(map(levelled, self._trials(start, unknown)), key=cost)
            yield from map(projected, trials[:FINALISTS])

        best = self.solve(levelled(start), factors)
        if len(others) and self._is_poor(best, factors):
            for rival in rivals():
                if CLEARLY_BETTER * cost(rival) < cost(best):
                    best = rival
                    if not self._is_poor(best, factors):
                        break
        return best

    def _solve_from_afar(self, start: Floats, factors: Floats) -> Floats:
        """Return `solve`; in logs by way of the values too, which may pass through zero."""
        found = self.solve(start, factors)
        if not (self.function.logs and self._is_poor(found, factors)):
            return found
        function, y = replace(self.function, logs=False), np.exp(self.y)
        near = self._minimise(start, self._free, lambda own: _tamed(y - function(self.x, own)))
        return min(found, self.solve(near, factors), key=lambda own: self.cost(own, factors))

    def _inside(self, parameters: Floats) -> Floats:
        return parameters if self._box is None else np.clip(parameters, *self._box)

    @np.errstate(all="ignore")
    def _minimise(
        self,
        start: Floats,
        moved: Indices,
        residuals: Callable[[Floats], Floats],
        most_calls: int = MOST_CALLS,
        tolerance: float = CLOSE,
    ) -> Floats:
        parameters = self._inside(start).copy()
        if not 0 < len(moved) <= len(self.y):
            return parameters
        # SciPy's steps, and its margin from a bound, assume values near 1.
        sizes = np.where(parameters != 0, np.abs(parameters), 1)[moved]

        def at(scaled: Floats) -> Floats:
            parameters[moved] = scaled * sizes
            return residuals(parameters)

        first = parameters[moved] / sizes
        if self._box is None:
            found = optimize.leastsq(
                at, first, full_output=True, ftol=tolerance, maxfev=most_calls
            )[0]
        else:
            box, steps = tuple(self._box[:, moved] / sizes), 1 + most_calls // (1 + len(moved))
            found = optimize.least_squares(
                at, first, bounds=box, ftol=tolerance, x_scale="jac", max_nfev=steps
            ).x
        parameters[moved] = found * sizes
        return self._inside(parameters) if np.isfinite(parameters).all() else start

    def _is_poor(self, parameters: Floats, factors: Floats) -> bool:
        """Tell whether a fit explains little, or its residuals follow a predictor."""
        residuals = self.residuals(parameters, factors)
        level = np.average(self.y, weights=factors**2)
        if not residuals @ residuals < EXPLAINS_LITTLE * np.sum(((self.y - level) * factors) ** 2):
            return True
        signs = np.sign(residuals - np.median(residuals))[np.argsort(self.x, axis=1)]
        correlation = np.vecdot(signs[:, 1:], signs[:, :-1]).max() / len(residuals)
        return bool(correlation > max(RUNS * len(residuals) ** -0.5, LEAST_RUNS))

    def _trials(self, start: Floats, unknown: Mask) -> Floats:
        """Return starts whose `unknown` are exponents, or lengths, rates or positions in x."""
        lengths = np.concatenate([self.x.std(axis=1), np.abs(self.x).mean(axis=1)])
        kinds = [
            np.array([-2, -1, -0.3, 0.1, 0.3, 0.5, 2, 4]),
            np.outer([0.05, 0.2, 1, -1], lengths),
            np.outer([0.2, 1, 5, -1], 1 / lengths),
            np.quantile(self.x, np.linspace(0.05, 0.95, 10), axis=1),
        ]
        rng, shape = np.random.default_rng(0), (SCAN, len(start))
        values = np.array([rng.choice(own.ravel(), shape) for own in kinds])
        chosen = rng.integers(len(kinds), size=shape)
        chosen[::3] = chosen[::3, :1]  # parameters are often of one kind
        drawn = np.take_along_axis(values, chosen[None], 0)[0]
        return self._inside(np.where(unknown & np.isfinite(drawn), drawn, start))

    def typical_miss(self, parameters: Floats) -> float:
        """Return the median size of the weighted residuals."""
        return float(np.median(np.abs(self.residuals(parameters, self.weighted))))

    def resist(self, guess: Floats) -> list[Floats]:
        """Return an unweighted fit, and three fits to the half of the rows that suits them best."""
        half = min((len(self.y) + len(guess)) // 2, len(self.y) - 1)

        def concentrate(parameters: Floats) -> Floats:
            for _ in range(CONCENTRATIONS):
                sizes = np.abs(self.residuals(parameters, self.weighted))
                nearest = sizes <= np.partition(sizes, half)[half]
                parameters = self.solve(parameters, self.weighted * nearest, ROUGH)
            return parameters

        offsets = np.abs(self.x - np.median(self.x, axis=1, keepdims=True))
        remoteness = (offsets / (np.median(offsets, axis=1, keepdims=True) + 1 / HUGE)).max(axis=0)
        central = self.solve(
            guess, self.weighted * (remoteness <= np.quantile(remoteness, CENTRAL)), ROUGH
        )
        plain = self.solve(guess, self.plain, ROUGH)
        return [plain, *map(concentrate, (guess, plain, central))]


def _tamed(residuals: Floats) -> Floats:
    return np.fmin(residuals, HUGE).clip(min=-HUGE)
