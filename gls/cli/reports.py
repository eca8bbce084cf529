"""Reports on what the library returns as plain values: predictions, tests and diagnostics."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gls import fusion
from gls.presentation.forecast_report import outside, where
from gls.presentation.report import MOST_ROWS, Cell, Report, Table, Verdict
from gls.presentation.rounding import exact, measured, percent, significant
from gls.problem.restrictions import Constraint
from gls.result.bootstrap import Bootstrap
from gls.result.fit import Fit
from gls.result.leave_one_out import LeaveOneOut


def prediction(
    fit: Fit,
    point: Mapping[str, float | str],
    level: float,
    group: str | None = None,
    boot: Bootstrap | None = None,
    study: LeaveOneOut | None = None,
    name: str = "",
    ends: tuple[float | None, float | None] = (None, None),
) -> Report:
    """Return the law's value at one point, with every interval at hand.

    With `ends`, also the chance of a measurement above the first and below the second.
    """
    share = percent(level)
    forecast: Any = fit.forecast(point, level, group=group)
    spans = {
        f"{share} confidence, of the law{where(forecast)}": np.ravel(forecast.confidence),
        f"{share} prediction, of a measurement{where(forecast)}": np.ravel(forecast.prediction),
    }
    if boot and len(boot.samples) - boot.failed > 1:
        spans[f"{share} bootstrap, of the law, drawing {boot.resample}"] = boot.interval(
            point, level
        )
    if study and study.converged.any():
        refits = study.predict(point)[study.converged]
        spans["range over the fits without each group"] = np.array([refits.min(), refits.max()])
    rows: list[list[Cell]] = [
        [kind, *(significant(float(end), 4) for end in own)] for kind, own in spans.items()
    ]
    lines = [f"{fit.model.response} = {significant(forecast.values[0], 5)}", *outside(forecast, 0)]
    if ends != (None, None):
        sides = zip(("above", "below"), ends, strict=True)
        place = " and ".join(f"{side} {exact(end)}" for side, end in sides if end is not None)
        chance = percent(round(float(fit.probability(point, *ends, group=group)), 3))
        lines.append(f"The chance of a measurement {place} is {chance}{where(forecast)}.")
    at = ", ".join(
        f"{k} = {own if isinstance(own, str) else exact(own)}" for k, own in point.items()
    )
    return Report(
        f"Prediction {f'for {name} ' if name else ''}at {at}",
        list(map(Verdict, lines)),
        [Table(["interval", "from", "to"], rows)],
    )


def confidence(fit: Fit, level: float) -> Report:
    """Return the parameters' intervals at a level other than the summary's."""
    rows: list[list[Cell]] = [
        [name, *(significant(end, 5) for end in own)] for name, own in fit.conf_int(level).items()
    ]
    title = f"{percent(level)} confidence intervals"
    return Report(title, [], [Table(["parameter", "from", "to"], rows)])


def test(fit: Fit, constraints: Sequence[Constraint]) -> Report:
    """Return the Wald test of some equalities together, and again by whole groups."""
    found = [Verdict(f"{fit.test(list(constraints))}.")]
    if fit.stderr_between_groups is not None and fit.group_effects == "none":
        by_group = fit.test(list(constraints), by_group=True)
        found.append(Verdict(f"With whole groups as the independent units, {by_group}."))
    return Report(f"Test of {' and '.join(map(str, constraints))}", found, [])


def diagnostics(fit: Fit) -> Report:
    """Return the predictors' collinearity, and the influence of the groups that have most."""
    found = fit.collinearity()
    rows: list[list[Cell]] = [
        [name, significant(vif), percent(found.noise_share[name]), significant(found.weakest[name])]
        for name, vif in found.vif.items()
    ]
    header = ["predictor", "variance inflation", "share that is error", "in weakest combination"]
    blocks: list[Table | list[str]] = [Table(header, rows)]
    if np.isfinite(found.signal_to_noise):
        ratio = significant(found.signal_to_noise)
        blocks.append([f"The weakest combination varies by {ratio} times its measurement error."])
    if len(fit.groups.rows) > 1:
        own = fit.influence()
        rows = [
            [
                str(own.labels[g]),
                percent(own.leverage[g]),
                *(f"{s[g]:+.1f}" for s in own.shift.values()),
            ]
            for g in np.argsort(-own.leverage, kind="stable")[:MOST_ROWS]
        ]
        blocks.append(Table(["group", "leverage", *own.shift], rows))
        blocks.append(["Each parameter's shift without the group is in standard errors."])
    return Report("Diagnostics", [], blocks)


def dimensionless(fit: Fit, others: Sequence[str]) -> Report:
    """Return a confinement law's exponents in dimensionless variables."""
    law = fusion.dimensionless(fit, others=others)
    assert law.stderr is not None
    rows: list[list[Cell]] = [
        [name, measured(value, law.stderr[name])] for name, value in law.params.items()
    ]
    return Report("Exponents of Omega_i tau", [], [Table(["variable", "exponent"], rows)])
