"""SciPy's least squares on a sample of the rows: starting values for a user's function."""

import numpy as np

from gls.arrays import Floats, Mask
from gls.models.function import Function
from gls.models.interface import Slots

SCAN = 60  # trial points, for a function whose default start leads nowhere
FINALISTS = 3  # of those, that are fitted in full
EXPLAINS_LITTLE = 0.2  # a fit that leaves this share of y's variance may have missed the feature
CLEARLY_BETTER = 1.01  # another start must gain 1 %, so that the user's own branch is kept
MOST_CALLS = 2000  # of the function in one fit; this is only a start
HUGE = 1e100  # a residual whose square is still finite
STRAIGHT = 1e-9  # a parameter enters linearly if its second difference is only rounding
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

    def residuals(self, parameters: Floats, factors: Floats) -> Floats:
        """Return the residuals times `factors`; huge where the function fails."""
        residuals = (self.y - self.function(self.x, parameters)) * factors
        return np.fmax(np.fmin(residuals, HUGE), -HUGE)

    def solve(self, start: Floats, factors: Floats) -> Floats:
        """Return the parameters that minimise the sum of the squared residuals."""
        from scipy import optimize

        parameters = start.copy()

        def residuals(free: Floats) -> Floats:
            parameters[self._free] = free
            return self.residuals(parameters, factors)

        if not 0 < len(self._free) <= len(self.y):
            return parameters
        with np.errstate(all="ignore"):
            if self._box is None:
                found = optimize.leastsq(
                    residuals, start[self._free], full_output=True, maxfev=MOST_CALLS
                )[0]
            else:
                box = tuple(self._box[:, self._free])
                inside = np.clip(start[self._free], *box)
                found = optimize.least_squares(residuals, inside, bounds=box, x_scale="jac").x
        parameters[self._free] = found
        return parameters if np.isfinite(parameters).all() else start

    def cost(self, parameters: Floats, factors: Floats) -> float:
        """Return the sum of the squared residuals."""
        return float(np.square(self.residuals(parameters, factors)).sum())

    def fit_amplitudes(self, start: Floats, factors: Floats) -> Floats:
        """Solve exactly for the parameters that enter linearly, which may be off by any factor."""
        mean, linear, columns = self.function(self.x, start), [], []
        for j in self._free:
            step = np.where(np.arange(len(start)) == j, 0.5 * abs(start[j]) or 1.0, 0)
            once, twice = (self.function(self.x, start + k * step) - mean for k in (1, 2))
            if (
                0 < (size := np.abs(once).max()) < np.inf
                and np.abs(twice - 2 * once).max() < STRAIGHT * size
            ):
                linear.append(step / size)
                columns.append(once / size * factors)
        if not linear or not np.isfinite(mean).all():
            return start
        changes = np.linalg.lstsq(np.transpose(columns), (self.y - mean) * factors)[0]
        fitted = start + changes @ linear
        if self._box is not None:
            fitted = np.clip(fitted, *self._box)
        return min(start, fitted, key=lambda parameters: self.cost(parameters, factors))

    @np.errstate(all="ignore")
    def search(self, start: Floats, unknown: Mask, factors: Floats) -> Floats:
        """Return the fit from `start`; if it explains little, try other sizes of the `unknown`."""
        if not unknown.any():
            return self.solve(start, factors)
        best = self.solve(self.fit_amplitudes(start, factors), factors)
        level = np.average(self.y, weights=factors**2)
        if self.cost(best, factors) < EXPLAINS_LITTLE * np.square((self.y - level) * factors).sum():
            return best
        # A rate, a width or a position is usually of the order of x, its spread or their inverses.
        lengths = np.concatenate([self.x.std(axis=1), np.abs(self.x).mean(axis=1)])
        sizes = np.outer([0.2, 1, -1], [1, *lengths, *(1 / lengths)]).ravel()
        sizes = np.append(
            sizes[np.isfinite(sizes)], np.quantile(self.x, np.linspace(0.1, 0.9, 9), axis=1)
        )
        rng, trials = np.random.default_rng(0), []
        for _ in range(SCAN):
            trial = np.where(unknown, rng.choice(sizes, len(start)), start)
            trials.append(
                self.fit_amplitudes(
                    trial if self._box is None else np.clip(trial, *self._box), factors
                )
            )
        trials.sort(key=lambda parameters: self.cost(parameters, factors))
        found = [best, *(self.solve(trial, factors) for trial in trials[:FINALISTS])]
        costs = [self.cost(parameters, factors) for parameters in found]
        return best if costs[0] < CLEARLY_BETTER * min(costs) else found[int(np.argmin(costs))]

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
                parameters = self.solve(parameters, self.weighted * nearest)
            return parameters

        offsets = np.abs(self.x - np.median(self.x, axis=1, keepdims=True))
        remoteness = (offsets / (np.median(offsets, axis=1, keepdims=True) + 1 / HUGE)).max(axis=0)
        central = self.solve(
            guess, self.weighted * (remoteness <= np.quantile(remoteness, CENTRAL))
        )
        plain = self.solve(guess, self.plain)
        return [plain, *map(concentrate, (guess, plain, central))]
