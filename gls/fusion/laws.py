"""Published scaling laws, and measurements set against a law."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gls.exceptions import InputError
from gls.fusion.variables import Plasmas, columns_in, formulas_of, own_names
from gls.inputs.columns import column_names
from gls.result.fit import Fit

# No plasma is this many times better or worse than a fitted law: its units differ from the fit's.
_IMPLAUSIBLE_H = 30.0


@dataclass(frozen=True)
class ScalingLaw:
    """A power law, ``prefactor * prod(variable ** exponent)``, in the units of `VARIABLES`.

    A variable may be a formula, such as ``"1 + DELTA"``.
    """

    prefactor: float
    exponents: Mapping[str, float]

    def predict(
        self, data: Any, *, names: Mapping[str, str] | None = None, si: bool = False
    ) -> Any:
        """Evaluate the law.

        Parameters
        ----------
        data : dict or table
            Numbers, columns or Astropy quantities, by name. The signs of the current and the field
            are dropped. ``EPS`` may be left to ``AMIN`` and ``RGEO``.
        names : dict, optional
            Your names, where they differ from the law's.
        si : bool, default False
            Whether bare numbers are in SI units, as in the official database.

        Returns
        -------
        float or ndarray
            NaN where a value is missing.
        """
        further = [name for text in self.exponents for name in (text, *columns_in(text))]
        plasmas = Plasmas(data, own_names(names, further), si)
        value: Any = self.prefactor
        for text, exponent in self.exponents.items():
            value = value * plasmas.factor(text) ** exponent
        return value


IPB98Y2 = ScalingLaw(
    0.0562,
    {"IP": 0.93, "BT": 0.15, "NEL": 0.41, "PLTH": -0.69, "RGEO": 1.97}
    | {"EPS": 0.58, "KAREA": 0.78, "MEFF": 0.19},
)
"""The IPB98(y,2) confinement time of ELMy H-modes, in s."""

ITPA20 = ScalingLaw(
    0.053,
    {"IP": 0.98, "BT": 0.22, "NEL": 0.24, "PLTH": -0.669, "RGEO": 1.71}
    | {"1 + DELTA": 0.36, "KAREA": 0.80, "EPS": 0.35, "MEFF": 0.20},
)
"""The ITPA20 confinement time of ELMy H-modes, in s."""

ITER89P = ScalingLaw(
    0.048 / 10**0.1,  # published for the density in 1e20 m^-3, and with R^1.2 a^0.3
    {"IP": 0.85, "BT": 0.2, "NEL": 0.1, "PLTH": -0.5, "RGEO": 1.5}
    | {"EPS": 0.3, "KAPPA": 0.5, "MEFF": 0.5},
)
"""The ITER89-P confinement time of L-modes, in s."""

MARTIN08 = ScalingLaw(0.0488, {"NE20": 0.717, "BT": 0.803, "S": 0.941})
"""Martin's 2008 L-H threshold power, in MW, for deuterium; scale by ``2 / M`` for other fuels."""


def h_factor(
    data: Any,
    law: ScalingLaw | Fit = IPB98Y2,
    *,
    names: Mapping[str, str] | None = None,
    si: bool = False,
) -> Any:
    """Return the measured confinement time over that of a law: by default, H98(y,2).

    Parameters
    ----------
    data : dict or table
        The law's variables, and ``TAUTH`` or else ``WTH``; for a fit, its own response.
    law : ScalingLaw or Fit
        The confinement law to compare with. A fit takes the units in which it was made.
    names : dict, optional
        Your names, where they differ from the database's.
    si : bool, default False
        Whether to convert bare numbers from SI units to those of the published laws.

    Returns
    -------
    float or ndarray
        NaN where a value is missing.
    """
    if isinstance(law, Fit):
        return _against_fit(data, law, names, si)
    measured = Plasmas(data, own_names(names, law.exponents), si).factor("TAUTH")
    return measured / law.predict(data, names=names, si=si)


def _against_fit(data: Any, fit: Fit, names: Mapping[str, str] | None, si: bool) -> Any:
    model = fit.model
    formulas = formulas_of(model)
    further = [own for name, text in formulas for own in (name, text, *columns_in(text))]
    plasmas = Plasmas(data, own_names(names, further), si, checked=False)
    units = (*model.units[: len(formulas) - 1], model.units[-1])
    *predictors, measured = np.broadcast_arrays(
        *(plasmas.read(text, unit) for (_, text), unit in zip(formulas, units, strict=True))
    )
    missing = np.isnan(np.array(predictors)).any(axis=0)
    points = {name: data[name] for name in column_names(data) or () if name not in further}
    points |= {  # a fit refuses gaps
        name: np.where(missing, 1.0, values)
        for name, values in zip(model.numeric_predictors, predictors, strict=True)
    }
    ratios = np.where(missing, np.nan, measured / fit.predict(points))
    known = ratios[~np.isnan(ratios)]
    if known.size and not 1 / _IMPLAUSIBLE_H < np.median(known) < _IMPLAUSIBLE_H:
        raise InputError(
            f"The H factors are about {np.median(known):.1g}, so data is not in the units of the "
            "fit. si=True converts SI columns, and fusion.to_si converts a point to them."
        )
    return ratios[()]
