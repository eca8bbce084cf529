"""The form of a law, and the map between its parameters and the kernels' normalised ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.exceptions import InputError, unknown_name
from gls.inputs.dataset import Dataset
from gls.models.function import Function
from gls.options import POWER_LAWS
from gls.problem.table import Link

LINKS = {"linear": Link.IDENTITY, "loglinear": Link.IDENTITY, "power": Link.EXPONENTIAL}
LOG_RANGE = 345.0  # of a prefactor whose square is still a float


@dataclass(frozen=True)
class Model:
    """Which law is fitted to which variables."""

    name: str  # "linear", "loglinear", "power" or "function"
    parameters: tuple[str, ...]
    predictors: tuple[str, ...]
    response: str
    units: tuple[str | None, ...]  # Astropy's, of the predictors and then the response
    function: Function | None = None

    @property
    def link(self) -> Link:
        """How the kernels find the mean."""
        return LINKS.get(self.name, Link.SUPPLIED)

    @property
    def logs_x(self) -> bool:
        """Whether this is a power law: it takes logs of x, and the log of its prefactor."""
        return self.name in POWER_LAWS

    @property
    def logs_y(self) -> bool:
        """Whether the fit is made to the log of y."""
        return self.name == "loglinear"

    def position(self, name: str, what: str) -> int:
        """Return the position of a parameter that a user named in the argument `what`."""
        if name not in self.parameters:
            raise unknown_name(what, name, self.parameters)
        return self.parameters.index(name)

    def from_natural(self, natural: Floats) -> Floats:
        """Return the parameters that users see, from those with the log of the prefactor."""
        values = natural.copy()
        if self.logs_x:
            with np.errstate(over="ignore"):
                values[..., 0] = np.exp(values[..., 0])
        return values


def read_model(model: str | Callable[..., Any], dataset: Dataset) -> Model:
    """Return the model that `model=` names."""
    *predictors, response = (variable.name for variable in dataset.variables)
    units = tuple(variable.unit for variable in dataset.variables)
    if callable(model):
        function = Function.inspect(model, dataset.flat)
        return Model("function", function.parameters, tuple(predictors), response, units, function)
    if not isinstance(model, str) or model not in LINKS:
        raise unknown_name("model", model, LINKS)
    first = "intercept" if model == "linear" else "prefactor"
    if first in predictors:
        raise InputError(
            f"x has a column {first!r}, the name of the model's first parameter; rename or drop it."
        )
    if model == "linear" and any(error and error.in_dex for error in dataset.errors):
        raise InputError(
            'gls.dex is a relative error, so does not go with model="linear". For columns that '
            'hold log10 values give the error as a plain number; else use model="loglinear".'
        )
    return Model(model, (first, *predictors), tuple(predictors), response, units)


def to_natural(
    model: Model, centres: Floats, scales: Floats, units: Floats | None, theta: Floats
) -> Floats:
    """Return the natural parameters, the users' but with the log of a prefactor, from theta.

    The last axis holds the parameters, or the variables; the others broadcast.
    """
    if units is not None:
        return theta * units
    power = model.name == "power"
    natural = theta.copy() if power else theta * scales[..., -1:]
    slopes = natural[..., 1:]
    slopes /= scales[..., :-1]
    offset = np.log(scales[..., -1]) if power else centres[..., -1]
    natural[..., 0] += offset - np.vecdot(slopes, centres[..., :-1])
    return natural


def natural_map(
    model: Model, centres: Floats, scales: Floats, units: Floats | None
) -> tuple[Floats, Floats]:
    """Return `to_natural` as the (matrix, offset) of each problem."""
    count, p = len(centres), len(model.parameters)
    offset = to_natural(model, centres, scales, units, np.zeros((count, p)))
    # Without y's own offset, which would cost the differences their digits.
    centres, scales = centres.copy(), scales.copy()
    centres[:, -1], scales[:, -1] = 0, 1 if model.name == "power" else scales[:, -1]
    columns = to_natural(model, centres, scales, units, np.eye(p)[:, None].repeat(count, 1))
    return columns.transpose(1, 2, 0), offset


def out_of_range(model: Model, natural: Floats) -> str | None:
    """Return why a prefactor cannot be given as a number, if it cannot."""
    if not (model.logs_x and abs(natural[0]) > LOG_RANGE):
        return None
    return (
        f"The prefactor is about 1e{natural[0] / np.log(10):+.0f}, beyond what floating point can "
        "carry with its variance. Give x in units that bring its values nearer to 1."
    )
