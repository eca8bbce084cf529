"""Which law is fitted to which variables, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from gls.arrays import Floats, Mask
from gls.exceptions import InputError, unknown_name
from gls.inputs.dataset import Dataset
from gls.models.function import Function
from gls.models.interface import Formula, Link
from gls.models.plane import Plane
from gls.models.power_law import LogLinear, PowerLaw
from gls.models.user_function import UserFunction

BUILT_IN: dict[str, Formula] = {"linear": Plane(), "loglinear": LogLinear(), "power": PowerLaw()}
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
    def formula(self) -> Formula:
        """The law's mathematics."""
        # A saved fit has no function until `load` is given it, but its form is known.
        return BUILT_IN.get(self.name) or UserFunction(cast(Function, self.function))

    @property
    def link(self) -> Link:
        """How the kernels find the mean."""
        return self.formula.link

    @property
    def logs_x(self) -> bool:
        """Whether this is a power law: it takes logs of x, and the log of its prefactor."""
        return self.formula.logs_x

    @property
    def logs_y(self) -> bool:
        """Whether the fit is made to the log of y."""
        return self.formula.logs_y

    def position(self, name: str, what: str) -> int:
        """Return the position of a parameter that a user named in the argument `what`."""
        if name not in self.parameters:
            raise unknown_name(what, name, self.parameters)
        return self.parameters.index(name)

    def is_out_of_range(self, natural: Floats) -> Mask:
        """Return which prefactors cannot be given as numbers, with their variances."""
        return self.logs_x & (np.abs(natural[..., 0]) > LOG_RANGE)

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
    if not isinstance(model, str) or model not in BUILT_IN:
        raise unknown_name("model", model, BUILT_IN)
    first = BUILT_IN[model].first_parameter
    if first in predictors:
        raise InputError(
            f"x has a column {first!r}, the name of the model's first parameter; rename or drop it."
        )
    if not BUILT_IN[model].logs_x and any(error and error.in_dex for error in dataset.errors):
        raise InputError(
            'gls.dex is a relative error, so does not go with model="linear". For columns that '
            'hold log10 values give the error as a plain number; else use model="loglinear".'
        )
    return Model(model, (first, *predictors), tuple(predictors), response, units)
