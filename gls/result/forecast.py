"""The result of `Fit.forecast`."""

from dataclasses import dataclass
from typing import Any

from gls.arrays import Floats
from gls.models.model import Model
from gls.presentation.notation import Notation
from gls.result.presentable import PresentableForecast


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(PresentableForecast):
    """A law's predictions at some points, and how far the data bear them out.

    Every array follows `names`.

    Attributes
    ----------
    names : list
        Of the points; 1, 2, ... if they had none.
    points : dict
        By predictor, its values.
    values : ndarray
    confidence, prediction : (ndarray, ndarray)
        The ends of both intervals of `Fit.interval`, at `level` and in `group`.
    extrapolation : ndarray
        The `ratio` of `Fit.extrapolation`: above 1 is outside the data.
    beyond : list of list of str
        For each point, the predictors that lie outside `ranges`, which is `Fit.ranges`.
    """

    model: Model
    notation: Notation
    names: list[Any]
    points: dict[str, Floats]
    level: float
    group: Any
    is_grouped: bool
    values: Floats
    confidence: tuple[Floats, Floats]
    prediction: tuple[Floats, Floats]
    extrapolation: Floats
    ranges: dict[str, tuple[float, float]]
    beyond: list[list[str]]
