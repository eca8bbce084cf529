"""A user function's mean and propagated variance, with their derivatives, for the kernels."""

import itertools

import numpy as np

from gls.arrays import Floats, Indices
from gls.models.function import Function, Stencil
from gls.models.interface import Slots
from gls.models.propagation import error_root

STILL_SUITED = 100  # steps, about 1 % of the mean: within that, the same steps serve
# A row lies on a kink if, over one step, its mean bends by this share of the largest change, or its
# slope in x changes by this share of the largest slope. A smooth law gives about a hundredth of it.
KINK = 0.01
STEEPEST = 3.0  # there, the slope may change by this multiple of its change across the error bar


class Differences:
    """Differences a function over the slots of one problem: a `Supplier`."""

    def __init__(
        self, function: Function, slots: Slots, errors_follow_mean: bool, freezes_mean: bool
    ) -> None:
        self._function, self._sizes = function, slots.parameter_sizes
        self._errors_follow_mean, self._freezes_mean = errors_follow_mean, freezes_mean
        self._free, self._bounds = slots.free, slots.bounds
        self._shrink, self._relative = 1 / slots.y_scale, slots.y_error_is_relative
        self._x, self._y, self._terms = slots.x.copy(), slots.y, slots.terms[1:]
        self._stencils = {
            j: Stencil(self._x, j - 1, np.sqrt(variance), float(np.ptp(self._x[j - 1])) / 4)
            for j, partner, variance in self._terms
            if j == partner and variance.size
        }
        self._root = error_root(slots)
        self._probed: Floats | None = None  # where the steps were chosen
        self._to_theta: Floats = np.empty(0)

    def _moments(self, theta: Floats, base: Floats) -> Floats:
        """Return the mean, the variance that x adds and the slopes, near a mean of `base`."""
        parameters, out = theta * self._sizes, np.zeros((2 + len(self._stencils), len(base)))
        sides = {j: own.sides(self._function, parameters) for j, own in self._stencils.items()}
        if not sides:
            np.multiply(self._function(self._x, parameters), self._shrink, out[0])
            return out
        above, below = next(iter(sides.values()))
        np.add(above, below, out[0])  # midway is the mean to 1e-8, and saves a call
        out[0] *= self._shrink / 2
        gain = self._shrink * base / out[0] if self._freezes_mean else self._shrink
        slopes = dict(zip(sides, out[2:], strict=True))
        for j, slope in slopes.items():
            np.subtract(sides[j][0], sides[j][1], slope)
            slope *= self._stencils[j].inverse
            slope *= gain
        reference = base if self._errors_follow_mean else self._y
        for first, second, covariance in self._terms:
            partner = slopes[second] if second else -np.abs(reference) if self._relative else -1
            out[1] += slopes[first] * partner * (covariance if first == second else 2 * covariance)
        return out

    def _place(self, theta: Floats) -> None:
        """Choose the point to difference about, and the steps, one in each row."""
        if self._probed is not None and self._bounds is None:
            moves = (theta - self._probed) @ self._to_theta  # in steps
            if np.abs(moves).max(initial=0) < STILL_SUITED:
                self._centre = theta
                return
        self._probed = theta.copy()
        parameters = theta * self._sizes
        steps = self._function.independent_steps(self._x, parameters, self._sizes, self._free)
        self._centre, steps = theta, steps / self._sizes
        if self._bounds is not None:  # the function may not exist beyond them
            low, high = self._bounds
            steps /= max(1, (2 * np.abs(steps).sum(axis=0) / (high - low)).max())
            margin = np.abs(steps).sum(axis=0)
            self._centre = np.clip(theta, low + margin, high - margin)
        self._steps = (self._centre + steps) - self._centre  # as they will be rounded
        self._to_theta = np.zeros(steps.shape[::-1])
        if np.isfinite(steps).all() and np.linalg.slogdet(self._steps[:, self._free])[0]:
            self._to_theta[self._free] = np.linalg.inv(self._steps[:, self._free])
        else:
            self._to_theta.fill(np.nan)

    @np.errstate(all="ignore")
    def moments(self, theta: Floats) -> Floats:
        """Return the mean, and the variance that the errors on x add."""
        base = self._function(self._x, theta * self._sizes) * self._shrink
        return self._moments(theta, base)[:2]

    @np.errstate(all="ignore")  # a trial point may overflow; the line search then rejects it
    def values(self, theta: Floats) -> Floats:
        """Return the rows that the kernel reads: mean, variance, and the gradient of each."""
        p, n = len(theta), self._x.shape[1]
        self._place(theta)
        out = np.empty((2 + 2 * p, n))
        self._base = np.multiply(self._function(self._x, theta * self._sizes), self._shrink, out[0])
        self._middle = self._moments(theta, self._base)
        out[1] = self._middle[1]
        if self._centre is not theta and (self._centre != theta).any():
            self._middle = self._moments(self._centre, self._base)
        self._sides, changes = [], np.empty((len(self._middle), len(self._steps), n))
        for k, step in enumerate(self._steps):
            above = self._moments(self._centre + step, self._base)
            below = self._moments(self._centre - step, self._base)
            np.subtract(above, below, changes[:, k])
            self._sides.append((above, below))
        self._softened = self._soften_jumps(changes)
        np.matmul(self._to_theta / 2, changes[:2], out[2:].reshape(2, p, n))
        self._slope_changes = dict(zip(self._stencils, changes[2:], strict=True))
        return out

    def _soften_jumps(self, changes: Floats) -> Indices:
        """Limit the changes of slopes that jump at a kink, and return those rows."""
        softened = np.empty(0, np.intp)
        for row, (j, stencil) in enumerate(self._stencils.items(), 2):
            sizes = np.abs(changes[row]).max(axis=0, initial=0)
            rows = np.flatnonzero(sizes > KINK * np.abs(self._middle[row]).max(initial=0))
            if not len(rows):
                continue
            ends = [self._x[:, rows].copy() for _ in range(2)]
            for end, side in zip(ends, (1, -1), strict=True):
                end[j - 1] = np.clip(end[j - 1] + side * stencil.errors[rows], *stencil.range)
            moves = self._centre * self._sizes, self._steps * self._sizes
            above, below = (self._function.changes(end, *moves) for end in ends)
            wide = 2 * self._shrink * np.abs(above - below).max(axis=0) / (ends[0] - ends[1])[j - 1]
            shares = np.fmin(STEEPEST * wide / sizes[rows], 1)
            changes[1, :, rows] *= shares[:, None]
            changes[row, :, rows] *= shares[:, None]
            softened = np.append(softened, rows[shares < 1])
        return softened

    @np.errstate(all="ignore")
    def values_and_noise(self, theta: Floats) -> Floats:
        """Return `values`, then what each independent error on x does to the mean's gradient."""
        values = self.values(theta)
        changes = self._slope_changes
        by_source = {j: np.zeros(own.shape) for j, own in changes.items()}
        for (j, source), share in self._root.items():
            by_source[source] += share * changes[j]
        return np.concatenate([values, *(self._to_theta / 2 @ own for own in by_source.values())])

    @np.errstate(all="ignore")
    def curvature(self, d_mean: Floats, d_variance: Floats) -> Floats:
        """Return the Hessian's share from the second derivatives, at the last point supplied."""
        derivatives = np.array([d_mean * (not self._freezes_mean), d_variance])
        # A kink's curvature is infinite at one point and absent beside it: it tells nothing.
        derivatives[:, self._softened] = 0
        for above, below in self._sides:
            bends = np.abs(above[0] + below[0] - 2 * self._middle[0])
            derivatives[:, bends > KINK * np.abs(above[0] - below[0]).max(initial=0)] = 0

        def change(moments: Floats) -> float:
            return float(np.vdot(moments[:2] - self._middle[:2], derivatives))

        ups, downs = ([change(sides[k]) for sides in self._sides] for k in range(2))
        bends = np.diag(np.add(ups, downs))
        for j, k in itertools.combinations(range(len(ups)), 2):
            corner = self._moments(self._centre + self._steps[j] + self._steps[k], self._base)
            bends[j, k] = bends[k, j] = change(corner) - ups[j] - ups[k]
        return self._to_theta @ bends @ self._to_theta.T
