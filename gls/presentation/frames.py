"""Results as pandas data frames, unrounded and whole."""

import math
from collections.abc import Sequence
from typing import Any

from gls.exceptions import import_extra
from gls.presentation.reports import parameter_names
from gls.presentation.views import (
    BootstrapView,
    ComparisonView,
    FitsView,
    FitView,
    ForecastView,
    LeaveOneOutView,
)

Columns = list[tuple[str, Any]]  # not a dict: a predictor may be called "n" or "bias"


def fit_frame(fit: FitView) -> Any:
    """Return a row for each parameter."""
    return _by_parameter(fit, [])


def bootstrap_frame(boot: BootstrapView) -> Any:
    """Return a row for each parameter."""
    return _by_parameter(boot, [("mean", list(boot.mean.values()))])


def comparison_frame(comparison: ComparisonView) -> Any:
    """Return a row for each fit; NaN for a parameter that it lacks."""
    by_name = dict(comparison.items())
    fits, names = list(by_name.values()), parameter_names(by_name)
    params, errors = (
        {name: [own.get(name, math.nan) for own in dicts] for name in names}
        for dicts in ([fit.params for fit in fits], [fit.stderr for fit in fits])
    )
    rest = [
        (name, [getattr(fit, name) for fit in fits])
        for name in ("n", "objective", "scatter_ratio", "converged")
    ]
    if studies := comparison.held_out:
        rest += [
            (name, [getattr(study, name) for study in studies.values()])
            for name in ("score", "score_stderr")
        ]
    return _frame("method", list(by_name), _with_errors(params, errors) + rest)


def fits_frame(fits: FitsView) -> Any:
    """Return a row for each subset."""
    rest = [(name, getattr(fits, name)) for name in ("n", "objective", "converged")]
    return _frame("label", fits.labels, _with_errors(fits.params, fits.stderr) + rest)


def leave_one_out_frame(study: LeaveOneOutView) -> Any:
    """Return a row for each group."""
    rest = [(name, getattr(study, name)) for name in ("n", "bias", "rmse", "converged")]
    return _frame("left_out", study.labels, [*study.params.items(), *rest])


def forecast_frame(forecast: ForecastView) -> Any:
    """Return a row for each point."""
    columns = [
        *forecast.points.items(),
        (forecast.model.response, forecast.values),
        *zip(("confidence_low", "confidence_high"), forecast.confidence, strict=True),
        *zip(("prediction_low", "prediction_high"), forecast.prediction, strict=True),
        ("extrapolation", forecast.extrapolation),
        ("beyond", [", ".join(names) for names in forecast.beyond]),
    ]
    return _frame("point", forecast.names, columns)


def _by_parameter(result: FitView | BootstrapView, extra: Columns) -> Any:
    low, high = zip(*result.conf_int().values(), strict=True)
    columns = [
        ("estimate", list(result.params.values())),
        *extra,
        ("stderr", list(result.stderr.values())),
        ("low", low),
        ("high", high),
    ]
    return _frame("parameter", list(result.params), columns)


def _with_errors(params: dict[str, Any], errors: dict[str, Any]) -> Columns:
    return [*params.items(), *((f"{name}_stderr", own) for name, own in errors.items())]


def _frame(index_name: str, index: Sequence[Any] | Any, columns: Columns) -> Any:
    """Return the frame; a name that an earlier column has taken gains an underscore."""
    pandas, named = import_extra("pandas", "cli"), {}
    for name, values in columns:
        while name in named:
            name += "_"
        named[name] = values
    return pandas.DataFrame(named, pandas.Index(index, name=index_name))
