"""Which law is fitted to which variables, by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from gls.arrays import Floats, Mask
from gls.exceptions import InputError, unknown_name
from gls.inputs.categories import Category
from gls.inputs.dataset import Dataset, with_level_columns
from gls.inputs.derived import Definition
from gls.models.function import Function
from gls.models.interface import Formula, Link
from gls.models.plane import Plane
from gls.models.power_law import LogLinear, PowerLaw
from gls.models.user_function import UserFunction
from gls.models.written_law import WrittenLaw, read_parameters
from gls.options import SCALES

BUILT_IN: dict[str, type[Plane]] = {"linear": Plane, "loglinear": LogLinear, "power": PowerLaw}
LOG_RANGE = 345.0  # of a prefactor whose square is still a float


@dataclass(frozen=True)
class Model:
    """Which law is fitted to which variables."""

    name: str  # "linear", "loglinear", "power", "written" or "function"
    parameters: tuple[str, ...]
    predictors: tuple[str, ...]  # the numeric ones, then the columns of the categories
    response: str
    units: tuple[str | None, ...]  # Astropy's, of the predictors and then the response
    function: Function | None = None
    text: str | None = None  # of a written law
    scale: str | None = None  # of a function or a written law: "linear" or "log"
    definitions: tuple[Definition | None, ...] = ()  # of the same variables as `units`
    categories: tuple[Category, ...] = ()

    @property
    def formula(self) -> Formula:
        """The law's mathematics."""
        if self.is_built_in:
            return BUILT_IN[self.name](self.n_levels)
        if self.text is not None:
            return WrittenLaw(self.text, self.predictors, self.parameters, self.scale == "log")
        # A saved fit has no function until `load` is given it, but its form is known.
        return UserFunction(cast(Function, self.function), self.scale == "log")

    @property
    def is_built_in(self) -> bool:
        """Whether the law is a plane, in logs or not: a first parameter, then one by predictor."""
        return self.name in BUILT_IN

    @property
    def may_change(self) -> bool:
        """Whether the law is a function that reads variables, which may change after the fit."""
        return self.function is not None and self.function.witness is not None

    @property
    def has_changed(self) -> bool:
        """Whether they have."""
        return self.function is not None and self.function.has_changed

    @property
    def n_levels(self) -> int:
        """The number of predictors, the last ones, that are the columns of categories."""
        return sum(len(category.levels) - 1 for category in self.categories)

    @property
    def numeric_predictors(self) -> tuple[str, ...]:
        """The predictors that were given in x."""
        return self.predictors[: len(self.predictors) - self.n_levels]

    @property
    def link(self) -> Link:
        """How the kernels find the mean."""
        return self.formula.link

    @property
    def logs_x(self) -> bool:
        """Whether this is a power law: it takes logs of x, and the log of its prefactor."""
        return self.is_built_in and BUILT_IN[self.name].logs_x

    @property
    def logs_y(self) -> bool:
        """Whether the fit is made to the log of y."""
        return BUILT_IN[self.name].logs_y if self.is_built_in else self.scale == "log"

    @property
    def is_multiplicative(self) -> bool:
        """Whether misses and offsets are factors, which are measured by their logs."""
        return self.logs_x or self.logs_y

    @property
    def n_logged(self) -> int:
        """The number of predictors, the first ones, that are fitted as their logs."""
        return len(self.numeric_predictors) if self.logs_x else 0

    @property
    def factors(self) -> list[int]:
        """The parameters that are fitted as their logs: a power law's prefactor and levels."""
        return [0, *range(1 + self.n_logged, len(self.parameters))] if self.logs_x else []

    def is_factor(self, name: str) -> bool:
        """Tell whether a parameter is one of `factors`."""
        return self.parameters.index(name) in self.factors

    def position(self, name: str, what: str) -> int:
        """Return the position of a parameter that a user named in the argument `what`."""
        if name not in self.parameters:
            raise unknown_name(what, name, self.parameters)
        return self.parameters.index(name)

    def is_out_of_range(self, natural: Floats) -> Mask:
        """Return which prefactors cannot be given as numbers, with their variances."""
        return self.logs_x & (np.abs(natural[..., 0]) > LOG_RANGE)

    def from_natural(self, natural: Floats) -> Floats:
        """Return the parameters that users see, from those with the logs of the factors."""
        values = natural.copy()
        with np.errstate(over="ignore"):
            for j in self.factors:
                values[..., j] = np.exp(values[..., j])
        return values


def read_model(
    model: str | Callable[..., Any],
    dataset: Dataset,
    scale: str | None = None,
    started: Sequence[str] = (),
) -> Model:
    """Return the model that `model=` and `scale=` name. `started` are the keys of `start=`."""
    if scale is not None and (not isinstance(scale, str) or scale not in SCALES):
        raise unknown_name("scale", scale, SCALES)
    dataset = with_level_columns(dataset)
    *names, response = (variable.name for variable in dataset.variables)
    predictors = tuple(names)
    variables: dict[str, Any] = {
        "predictors": predictors,
        "response": response,
        "units": tuple(variable.unit for variable in dataset.variables),
        "definitions": tuple(dataset.definitions),
        "categories": tuple(category for category, _ in dataset.categories),
    }
    if isinstance(model, str) and model in BUILT_IN:
        _check_built_in(model, predictors, dataset, scale)
        return Model(model, (BUILT_IN[model].first_parameter, *predictors), **variables)
    if not callable(model) and (not isinstance(model, str) or _is_a_name(model, predictors)):
        raise InputError(
            f"{unknown_name('model', model, BUILT_IN)} A law may also be written out, as in "
            f'"a * {predictors[0]}**b", or be a function.'
        )
    if dataset.categories:
        raise InputError(
            "categories needs a built-in model. For a law of your own, give it a column of 0 and 1 "
            """as a predictor, such as {"W": 'WALMAT == "W"'}."""
        )
    variables["scale"] = _read_scale(scale, dataset)
    if callable(model):
        x = [variable.values for variable in dataset.variables[:-1]]
        function = Function.inspect(model, dataset.flat, x, started)
        return Model("function", function.parameters, function=function, **variables)
    return Model("written", read_parameters(model, predictors, response), text=model, **variables)


def _is_a_name(text: str, predictors: Sequence[str]) -> bool:
    """Tell whether some text was meant for a built-in model, as "log-linear" or "power law" is."""
    words = text.replace("-", " ").split()
    return all(word.isidentifier() and word not in predictors for word in words)


def _check_built_in(
    name: str, predictors: Sequence[str], dataset: Dataset, scale: str | None
) -> None:
    kind = BUILT_IN[name]
    if kind.first_parameter in predictors:
        raise InputError(
            f"x has a column {kind.first_parameter!r}, the name of the model's first parameter; "
            "rename or drop it."
        )
    if not kind.logs_x and any(error and error.in_dex for error in dataset.errors):
        raise InputError(
            'gls.dex is a relative error, so does not go with model="linear". For columns that '
            'hold log10 values give the error as a plain number; else use model="loglinear".'
        )
    if scale is not None and (scale == "log") != kind.logs_y:
        raise InputError(
            f'model="{name}" is not fitted on scale="{scale}". A power law is "loglinear" on logs '
            'and "power" on the linear scale; a written law, such as "a + b * x", takes either.'
        )


def _read_scale(scale: str | None, dataset: Dataset) -> str:
    """Return the scale of a function or a written law: errors in dex are normal in the log."""
    y, error = dataset.variables[-1], dataset.errors[-1]
    scale = scale or ("log" if error is not None and error.in_dex else "linear")
    if scale == "log" and (bad := y.values <= 0).any():
        raise InputError(
            f"{y.name!r} is zero or negative in {dataset.name_rows(bad)}, so has no log. "
            'Remove those rows, or pass scale="linear".'
        )
    return scale
