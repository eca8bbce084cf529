"""A user's model function: calling it safely, and differentiating it by central differences."""

import copy
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gls.arrays import Floats, Mask
from gls.exceptions import InputError
from gls.models.signature import Argument, name_of, read_arguments, reads_only_its_arguments

# Slopes in x are differenced again in the parameters. At this relative step both the rounding
# of the two together and the truncation of each are near 1e-8.
STEP = 1e-4
PROBE_ROWS, PROBE_STEP = 64, 1e-7  # for rough one-sided derivatives; about the root of rounding
# A probe that changes the mean by this share has moved a narrow feature, so is shortened by that.
PROBE_JUMP, PROBE_SHORTENING = 1e-3, 1e-5
# A step is at most so many times longer than usual, for a parameter of little effect or for effects
# that cancel; and at least this share of it, which is still a few units in the last place.
MOST_FOR_WEAK, MOST_FOR_CANCELLING, LEAST_SHARE = 100, 30, 1e-11
ALIKE = 0.03  # effects with a smaller singular value lose three digits of the Hessian
ERROR_SHARE = 0.1  # of its error bar: the size that a value at zero is taken to have
UNCHANGED = 1e-9  # another process may round a function's values differently


@dataclass(frozen=True)
class Function:
    """``f(x, a, b, ...)`` as for ``curve_fit``: x is (n,), or (predictors, n)."""

    call: Callable[..., Any]
    name: str
    parameters: tuple[str, ...]
    defaults: tuple[float, ...]
    flat: bool
    keywords: tuple[str, ...] = ()  # the last parameters, which are passed by name
    in_order: bool = False  # it is given each value of x once, in ascending order
    origin: float | None = None  # and this one first
    logs: bool = False  # calls return the log of the value
    # If it reads variables: some points, parameters, and the values there when it was fitted.
    witness: tuple[Floats, Floats, Floats] | None = field(default=None, compare=False)

    @classmethod
    def of(cls, call: Callable[..., Any], flat: bool, arguments: Sequence[Argument]) -> Function:
        """Return the function with these parameters. Its other arguments keep their defaults."""
        name, names = name_of(call), tuple(own.name for own in arguments)
        if isinstance(call, np.vectorize) and not (call.otypes or call.signature):
            call = copy.copy(call)
            call.otypes = "d"  # or a first value of 0 would make every value a whole number
        defaults = tuple(1.0 if own.default is None else float(own.default) for own in arguments)
        in_place = sum(own.position == k for k, own in enumerate(arguments))
        return cls(call, name, names, defaults, flat, names[in_place:])

    @classmethod
    def inspect(
        cls, call: Callable[..., Any], flat: bool, x: Sequence[Floats], named: Sequence[str]
    ) -> Function:
        """Read the signature. An argument that works only as a whole number is an option."""
        arguments = read_arguments(call, named)
        whole = [own for own in arguments if isinstance(own.default, int)]

        def works(options: Sequence[Argument]) -> bool:
            trial = cls.of(call, flat, [own for own in arguments if own not in options])
            with suppress(InputError):
                return trial(np.array(x), np.array(trial.defaults)) is not None
            return False

        if whole and not works([]) and works(whole):
            options = [one for one in whole if not works([own for own in whole if own != one])]
            arguments = [own for own in arguments if own not in options] or arguments
        return cls.of(call, flat, arguments)

    def witnessed(self, x: Floats, parameters: Floats) -> Function:
        """Return the function with a record of some of its values, unless they cannot change."""
        if reads_only_its_arguments(self.call):
            return self
        x = np.ascontiguousarray(x[:, :: 1 + x.shape[1] // PROBE_ROWS])
        return replace(self, witness=(x, parameters, self(x, parameters)))

    @property
    def has_changed(self) -> bool:
        """Whether it gives other values than when it was fitted."""
        if self.witness is None:
            return False
        x, parameters, values = self.witness
        floor = UNCHANGED * np.nan_to_num(np.abs(values), posinf=0).mean()
        return not np.allclose(self(x, parameters), values, UNCHANGED, floor, True)

    def unchanged(self) -> Function:
        """Return the function, or refuse to go on with one that has changed since the fit."""
        if self.has_changed:
            raise InputError(
                f"The model function {self.name} gives other values than when it was fitted, so a "
                "variable that it reads has changed. Restore that, or fit again with the value "
                "bound, as by functools.partial."
            )
        return self

    def __call__(self, x: Floats, parameters: Floats) -> Floats:
        """Return the mean at points given as (predictors, n). It may hold NaN."""
        if not self.in_order:
            return self._evaluate(x, parameters)
        if self.origin is None:
            times, places = np.unique(x, return_inverse=True)
            return self._evaluate(times[None], parameters)[places.ravel()]
        times, places = np.unique(np.append(np.fmax(x, self.origin), self.origin), False, True)
        mean = self._evaluate(times[None], parameters)[places[:-1]]
        return np.where(x[0] < self.origin, np.nan, mean)

    def _evaluate(self, x: Floats, parameters: Floats) -> Floats:
        split = len(parameters) - len(self.keywords)
        by_name = dict(zip(self.keywords, parameters[split:], strict=True))
        argument = x[0] if self.flat else x.view()
        argument.flags.writeable = False
        try:
            with np.errstate(all="ignore"):
                mean = np.asarray(self.call(argument, *parameters[:split], **by_name))
        except Exception as error:
            raise InputError(
                f"The model function {self.name} raised {type(error).__name__} ({error}) at "
                f"{self.describe(parameters)}. It gets a read-only x of shape {argument.shape}."
            ) from error
        n = x.shape[1]
        if mean.shape not in ((n,), (1, n), (n, 1)) or mean.dtype.kind not in "fiub":
            raise InputError(
                f"The model function {self.name} returned {mean.dtype} of shape {mean.shape} for x "
                f"of shape {argument.shape}; it must return real numbers of shape ({x.shape[1]},)."
            )
        mean = mean.astype(np.float64).reshape(-1)  # a copy: the function may reuse its array
        with np.errstate(all="ignore"):
            return np.log(mean, mean) if self.logs else mean

    def size(self, mean: Floats) -> Floats:
        """Return the change in what a call returns that about doubles the value."""
        return np.ones(mean.shape) if self.logs else np.abs(mean)

    def describe(self, parameters: Floats) -> str:
        """Return the parameters by name, for a message."""
        return ", ".join(f"{k}={v:.6g}" for k, v in zip(self.parameters, parameters, strict=True))

    @np.errstate(all="ignore")
    def probe(self, x: Floats, parameters: Floats, sizes: Floats) -> tuple[Floats, float]:
        """Return a sample's rough derivatives in the parameters, and the mean's size there."""
        x = np.ascontiguousarray(x[:, :: 1 + x.shape[1] // PROBE_ROWS])
        mean = self(x, parameters)
        size = self.size(mean).sum()
        nudges = np.diag(PROBE_STEP * np.where(parameters != 0, np.abs(parameters), sizes))
        changes = np.array([self(x, parameters + nudge) - mean for nudge in nudges])
        # A position far from zero can move a narrow feature right off the rows.
        for j in np.flatnonzero(np.abs(changes).sum(axis=1) > PROBE_JUMP * size):
            nudges[j] *= PROBE_SHORTENING
            changes[j] = self(x, parameters + nudges[j]) - mean
        return changes / ((parameters + np.diag(nudges)) - parameters)[:, None], size

    def reach(self, x: Floats, parameters: Floats, sizes: Floats) -> Floats:
        """Return the change in each parameter that about doubles the mean; `sizes` if none does."""
        return _reach(*self.probe(x, parameters, sizes), sizes)

    @np.errstate(all="ignore")
    def independent_steps(
        self, x: Floats, parameters: Floats, typical: Floats, free: Mask
    ) -> Floats:
        """Return a step for each free parameter, as rows, whose effects on the mean are unlike.

        Along the axes, the rounding of correlated parameters' large, cancelling effects would
        swamp the small one that is left. The steps then follow the effects' principal axes.
        """
        sizes = np.maximum(np.abs(parameters), typical)
        slopes, size = self.probe(x, parameters, sizes)
        ratios = _reach(slopes, size, sizes) / sizes
        # A parameter that hardly moves the mean needs a longer step to rise above rounding.
        longest = STEP * sizes * np.clip(ratios**0.25, 1, MOST_FOR_WEAK)
        along_axes = np.where(ratios < 1, STEP * sizes * np.maximum(ratios, LEAST_SHARE), longest)
        steps = np.diag(along_axes)[free]
        effects = steps[:, free] @ slopes[free]
        lengths = np.linalg.norm(effects, axis=1, keepdims=True)
        if not (1 < len(steps) <= effects.shape[1] and 0 < lengths.min() <= lengths.max() < np.inf):
            return steps
        axes, strengths, _ = np.linalg.svd(effects / lengths, full_matrices=False)
        if strengths[-1] > ALIKE:
            return steps
        steps = axes.T @ (steps / lengths)
        room = np.minimum(
            STEP * size / np.abs(steps[:, free] @ slopes[free]).sum(axis=1),
            (longest / np.abs(steps)).min(axis=1),
        )
        cancelling = np.abs(parameters[free]) @ np.abs(slopes[free]).sum(axis=1) / size
        return (
            steps
            * (np.fmin(room, 1e300) * np.clip(cancelling**0.25, 1, MOST_FOR_CANCELLING))[:, None]
        )

    def changes(self, x: Floats, parameters: Floats, steps: Floats) -> Floats:
        """Return the change of the mean along each step, by central differences."""
        found = [(self(x, parameters + step) - self(x, parameters - step)) / 2 for step in steps]
        return np.reshape(found, (len(steps), x.shape[1]))


@np.errstate(all="ignore")
def _reach(slopes: Floats, size: float, sizes: Floats) -> Floats:
    reach = size / np.abs(slopes).sum(axis=1)
    return np.where((reach > 0) & (reach < np.inf), reach, sizes)


class Stencil:
    """The points on either side of each row along one predictor, for the slope there."""

    def __init__(self, x: Floats, j: int, errors: Floats, spread: float) -> None:
        # Relative to the value near zero, where logs and powers bend; to the spread far from it.
        distance = np.abs(x[j])
        size = np.maximum(distance.clip(max=spread), ERROR_SHARE * errors)
        step = np.maximum(STEP * size, 4 * np.spacing(distance))
        step = np.where(errors > 0, step, 0)
        # A predictor that is never negative may have no meaning there, and at zero the slope may be
        # infinite, as for a dose. The rise over one error bar is then taken.
        self._at_edge = (
            np.flatnonzero(x[j] < step) if x[j].min(initial=0) >= 0 else np.empty(0, int)
        )
        step[self._at_edge] = errors[self._at_edge]
        self.errors, self.range = errors, (x[j].min(initial=np.inf), x[j].max(initial=-np.inf))
        self._sides, self._j, self._x = (x[j] + step, x[j] - step), j, x
        self.inverse = np.divide(
            1, self._sides[0] - self._sides[1], np.zeros(len(step)), where=step > 0
        )
        self._sides[1][self._at_edge] = x[j, self._at_edge]

    @np.errstate(all="ignore")
    def sides(self, function: Function, parameters: Floats) -> list[Floats]:
        """Return the mean above and below; `inverse` turns their difference into the slope.

        Where the function ends between them, the line from the other side is continued.
        """
        above, below = (self._at(side, function, parameters) for side in self._sides)
        if len(edge := self._at_edge):
            below[edge] = 2 * below[edge] - above[edge]
        if math.isnan(above @ below) and (np.isnan(above) != np.isnan(below)).any():
            twice = 2 * function(self._x, parameters)
            return [
                np.where(np.isnan(a), twice - b, a) for a, b in ((above, below), (below, above))
            ]
        return [above, below]

    def _at(self, side: Floats, function: Function, parameters: Floats) -> Floats:
        x = side[None]
        if len(self._x) > 1:
            x = self._x.copy()
            x[self._j] = side
        return function(x, parameters)
