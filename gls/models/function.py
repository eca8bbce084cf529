"""A user's model function: calling it safely, and differentiating it by central differences."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gls.arrays import Floats, Mask
from gls.exceptions import InputError
from gls.inputs.dataset import MAX_PREDICTORS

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


@dataclass(frozen=True)
class Function:
    """``f(x, a, b, ...)`` as for ``curve_fit``: x is (n,), or (predictors, n)."""

    call: Callable[..., Any]
    name: str
    parameters: tuple[str, ...]
    defaults: tuple[float, ...]
    flat: bool
    logs: bool = False  # calls return the log of the value

    @classmethod
    def inspect(
        cls, call: Callable[..., Any], flat: bool, started: Sequence[str] = ()
    ) -> "Function":
        """Read the parameters' names, and any numeric defaults, from the signature."""
        name = getattr(call, "__name__", type(call).__name__)
        try:
            arguments = list(inspect.signature(call).parameters.values())
        except (TypeError, ValueError):
            arguments = []
        named = [a for a in arguments if a.kind in (a.POSITIONAL_ONLY, a.POSITIONAL_OR_KEYWORD)][1:]
        if not 0 < len(named) <= MAX_PREDICTORS or any(
            a.kind == a.VAR_POSITIONAL for a in arguments
        ):
            raise InputError(
                f"The model function {name} must name each of its 1 to {MAX_PREDICTORS} parameters "
                "after x, as in f(x, a, b); *args cannot be counted."
            )
        defaults = [float(a.default) if isinstance(a.default, int | float) else 1.0 for a in named]
        return cls(call, name, tuple(a.name for a in named), tuple(defaults), flat)

    def __call__(self, x: Floats, parameters: Floats) -> Floats:
        """Return the mean at points given as (predictors, n). It may hold NaN."""
        argument = x[0] if self.flat else x.view()
        argument.flags.writeable = False
        try:
            with np.errstate(all="ignore"):
                mean = np.asarray(self.call(argument, *parameters))
        except Exception as error:
            raise InputError(
                f"The model function {self.name} raised {type(error).__name__} ({error}) at "
                f"{self.describe(parameters)}. It gets a read-only x of shape {argument.shape}."
            ) from error
        if mean.shape not in ((x.shape[1],), (1, x.shape[1])) or mean.dtype.kind not in "fiub":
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
    def probe(self, x: Floats, parameters: Floats, sizes: Floats) -> tuple[Floats, Floats]:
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
def _reach(slopes: Floats, size: Floats, sizes: Floats) -> Floats:
    reach = size / np.abs(slopes).sum(axis=1)
    return np.where((reach > 0) & (reach < np.inf), reach, sizes)


class Stencil:
    """The points on either side of each row along one predictor, for the slope there."""

    def __init__(self, x: Floats, j: int, errors: Floats, spread: float) -> None:
        # Relative to the value near zero, where logs and powers bend; to the spread far from it.
        size = np.maximum(np.minimum(np.abs(x[j]), spread), ERROR_SHARE * errors)
        step = np.where(errors > 0, np.maximum(STEP * size, 4 * np.spacing(np.abs(x[j]))), 0)
        self._sides, self._j, self._x = (x[j] + step, x[j] - step), j, x
        self.inverse = np.divide(
            1, self._sides[0] - self._sides[1], np.zeros(len(step)), where=step > 0
        )

    def sides(self, function: Function, parameters: Floats) -> list[Floats]:
        """Return the mean above and below; `inverse` turns their difference into the slope."""
        means = []
        for side in self._sides:
            x = side[None]
            if len(self._x) > 1:
                x = self._x.copy()
                x[self._j] = side
            means.append(function(x, parameters))
        return means
