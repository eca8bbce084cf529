"""The analysis of Tables III and IV of the fusion paper, whose own database is not public."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gls import simulate
from gls.fitting import compare
from gls.fusion import ITER_THRESHOLD, MARTIN08, ScalingLaw
from gls.presentation.report import MOST_ROWS, Cell, Report, Table, Verdict
from gls.presentation.rounding import measured, significant
from gls.reproduce.samples import not_converged
from gls.result.fit import Fit

THRESHOLD_PREDICTORS = tuple(MARTIN08.exponents)
DENSITIES = (0.5, 1.0)
ITER = ITER_THRESHOLD | {"NE20": np.array(DENSITIES)}

# As printed: the prefactor, the three exponents, and the power in ITER at each density.
PRINTED = {
    "loglinear": {"ols": "0.059 0.73 0.71 0.92 48 80", "gls": "0.065 0.93 0.64 1.02 62 117"},
    "power": {"ols": "0.051 0.85 0.70 1.00 62 111", "gls": "0.048 0.96 0.59 1.05 64 124"},
}
_TITLES = {"loglinear": "Table III, on logs", "power": "Table IV, on the original scale"}
_ITER_COLUMNS = [f"ITER at {density}" for density in DENSITIES]


def simulated_threshold(seed: int = 0, workers: int | None = None) -> Iterator[Report]:
    """Yield both tables for `gls.simulate.threshold_database`, with its true law.

    Parameters
    ----------
    seed : int
        Of the database.
    workers : int, optional
        Threads.
    """
    arguments = {
        "data": simulate.threshold_database(seed),
        "x_err": simulate.THRESHOLD_X_ERR,
        "y_err": simulate.THRESHOLD_Y_ERR,
        "workers": workers,
    }
    return threshold("SIMULATED data", arguments, MARTIN08)


def threshold(
    source: str, arguments: dict[str, Any], truth: ScalingLaw | None = None
) -> Iterator[Report]:
    """Yield both tables for a threshold database, with one scale for each device.

    Parameters
    ----------
    source : str
        What to call the data.
    arguments : dict
        For `gls.fit`: `data` with the columns of `gls.simulate.threshold_database`, and errors.
    truth : ScalingLaw, optional
        The law from which the data were simulated.
    """
    for model, printed in PRINTED.items():
        options = arguments | {"model": model, "groups": "TOK", "sigma_obs": "constant"}
        fits = compare(list(THRESHOLD_PREDICTORS), "PTHR", list(printed), **options)
        rows: list[Sequence[Cell]] = []
        for method, fit in fits.items():
            ours = [*map(measured, fit.params.values(), fit.stderr.values(), strict=True)]
            rows.append([f"{method.upper()}, paper", *printed[method].split()])
            rows.append([f"{method.upper()}, ours", *ours, *map(significant, fit.predict(ITER))])
        if truth:
            law = [truth.prefactor, *truth.exponents.values(), *truth.predict(ITER)]
            rows.append(["true law", *map(significant, law)])
        yield Report(
            f"Fusion paper, {_TITLES[model]}: the same analysis of {source}, {fit.n:,} rows",
            [
                Verdict(
                    "The paper's own database (IAEA02) was not available to check its figures."
                ),
                *not_converged(fits),
            ],
            [
                Table(["", *fit.params, *_ITER_COLUMNS], rows),
                _intervals(fit),
                _scales(fit, "ln units" if model == "loglinear" else "MW"),
            ],
        )


def _intervals(fit: Fit) -> list[str]:
    ends = zip(DENSITIES, *fit.interval(ITER), strict=True)
    return [
        f"ITER's power is in MW, at {ITER['BT']} T, {ITER['S']:g} m^2 and densities in 1e20 m^-3.",
        *(
            f"95 % interval of the GLS law for a new device, at {density}: "
            f"{significant(low)} to {significant(high)} MW."
            for density, low, high in ends
        ),
    ]


def _scales(fit: Fit, unit: str) -> Table:
    scales = list(fit.sigma_obs.items())[:MOST_ROWS]
    return Table(
        ["device", *(str(label) for label, _ in scales)],
        [[f"GLS sigma_obs ({unit})", *(significant(scale) for _, scale in scales)]],
    )
