"""How far the rows lie from the law, within their groups and between them."""

import numpy as np

from gls.arrays import Floats, reciprocal
from gls.inference.law import Law
from gls.result.record import Measurements, Rms


@np.errstate(all="ignore")  # an unverified law may be infinitely far off
def misses(law: Law, y: Floats, predicted: Floats) -> Floats:
    """Return measured less predicted values; of their logs for a power law."""
    return np.log(y / predicted) if law.model.is_multiplicative else y - predicted


def group_sums(rows: Measurements, values: Floats) -> Floats:
    """Return the sum of some values over each group's rows."""
    return np.asarray(np.bincount(rows.groups, values), float)


@np.errstate(all="ignore")
def measure_rms(law: Law, rows: Measurements) -> Rms:
    """Return the weighted root-mean-square of the misses, and its two parts."""
    miss = misses(law, rows.y, law.predict(np.array(list(rows.x.values()))))
    shares = rows.weights / rows.weights.sum()
    miss[shares == 0] = 0
    total = float(np.sqrt(shares @ miss**2))
    if rows.groups is None:
        return Rms(total, total, 0.0)
    masses = group_sums(rows, shares)
    means = group_sums(rows, shares * miss) * reciprocal(masses)
    within = np.sqrt(shares @ (miss - means[rows.groups]) ** 2)
    return Rms(total, float(within), float(np.sqrt(masses @ means**2)))
