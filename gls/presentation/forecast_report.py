"""The report of predictions at some points."""

from gls.presentation.report import MOST_ROWS, Cell, Report, Table, Verdict
from gls.presentation.rounding import counted, percent, significant
from gls.presentation.views import ForecastView


def forecast_report(forecast: ForecastView) -> Report:
    """Return each point's value and intervals, and where it leaves the data."""
    count, share = len(forecast.names), percent(forecast.level)
    columns = forecast.values, *forecast.confidence, *forecast.prediction
    shown = range(min(count, MOST_ROWS))
    rows: list[list[Cell]] = [
        [str(forecast.names[k]), *(significant(own[k]) for own in columns)] for k in shown
    ]
    header = ["point", forecast.model.response, "law from", "to", "measurement from", "to"]
    notes = [f"The {share} intervals are of the law's value and of a measurement{where(forecast)}."]
    if count > MOST_ROWS:
        notes.append(f"These are the first {MOST_ROWS}; to_frame() has all.")
    return Report(
        f"Predictions of {forecast.model.response} at {counted(count, 'point')}",
        [Verdict(f"{forecast.names[k]}: {text}") for k in shown for text in outside(forecast, k)],
        [Table(header, rows), notes],
    )


def are_named(forecast: ForecastView) -> bool:
    """Tell whether the user named the points, which are otherwise numbered."""
    return forecast.names != list(range(1, len(forecast.names) + 1))


def where(forecast: ForecastView) -> str:
    """Return the end of a phrase, that says in which group the points lie."""
    if not forecast.is_grouped:
        return ""
    if forecast.group is None:
        return ", in a new group"
    is_one = isinstance(forecast.group, str | tuple) or not hasattr(forecast.group, "__len__")
    return f", in group {forecast.group}" if is_one else ", in each point's group"


def outside(forecast: ForecastView, k: int) -> list[str]:
    """Return sentences on how point k lies outside the data, if it does."""
    found = []
    for name in forecast.beyond[k]:
        value, (low, high) = forecast.points[name][k], forecast.ranges[name]
        edge, which = (high, "largest") if value > high else (low, "smallest")
        ratio = f", {significant(value / edge)} times the {which}" if forecast.model.logs_x else ""
        span = f"{significant(low)} to {significant(high)}"
        found.append(f"{name} = {significant(value)} is beyond the data's {span}{ratio}.")
    if forecast.extrapolation[k] > 1 and (len(forecast.points) > 1 or not found):
        far = f"{significant(forecast.extrapolation[k], 2)} times as far from their centre"
        found.append(f"This lies outside the data: {far} as the farthest row.")
    return found
