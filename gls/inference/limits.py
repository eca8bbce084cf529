"""The residuals that rows with a limit on y are expected to have."""

import numpy as np
lazy from scipy import special

from gls.arrays import Floats, Mask

MOST_ROOM = 30.0  # in sigma_mod; keeps the hazard finite where an exact fit has no spread
VAGUE = 3.0  # times the usual sigma_mod: one such row adds as much to a sum of squares as nine


def expected_residuals(residual: Floats, sides: Floats, sigma_mod: Floats) -> tuple[Floats, Floats]:
    """Return each residual's mean and root-mean-square: for a limit, of a normal one beyond it.

    The measured rows alone would show too little scatter, as they are those that cleared a limit.
    """
    room = np.clip(np.nan_to_num(sides * residual / sigma_mod), -MOST_ROOM, MOST_ROOM)
    hazard = np.sqrt(2 / np.pi) / special.erfcx(-room / np.sqrt(2))  # density over chance
    mean, size = -sides * sigma_mod * hazard, sigma_mod * np.sqrt(1 - room * hazard)
    return np.where(sides == 0, residual, mean), np.where(sides == 0, residual, size)


def is_vague(sides: Floats, sigma_mod: Floats, used: Mask) -> Mask:
    """Tell which rows are limits with so long an error bar that it would set a mean square."""
    measured = sigma_mod[used & (sides == 0)]
    return (sides != 0) & (sigma_mod > VAGUE * (np.median(measured) if len(measured) else np.inf))
