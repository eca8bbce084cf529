"""What stands in for a row whose y is only a limit. docs/limits.md has the formulas.

A limit adds to each equation what a measurement beyond it would be expected to add, so that the
equations stay unbiased (Buckley and James, 1979). The kernels write that as a share of a measured
row, chosen so that its weight is the information that it holds. The rest of the method then needs
to know almost nothing of limits.

A limit's *room* is how far it lies from the law in sigma_mod, positive where the law obeys it.
"""

from functools import lru_cache

import numpy as np

from gls import _kernels
from gls.arrays import Floats
from gls.estimators.robust.weighting import NARROWINGS, Weighting

# A limit with more room says nothing, and one that the law breaks by more is rejected.
MOST_ROOM = 8.0
ROOMS = np.linspace(-MOST_ROOM, MOST_ROOM, 513)  # interpolation between these errs by about 1e-4
TAIL = MOST_ROOM + np.sinh(np.arange(1, 289) / 32)  # further out, for heavy-tailed families
# A share is at least this part of the hazard, which bounds the stand-in's residual; and at least
# the second number, so that a group of idle limits keeps a precision.
LEAST_BY_HAZARD, LEAST_SHARE = 0.5, 1e-6
LEAST_WEIGHT = 1e-12  # below it a limit is rejected, and its ratios to the weight are rounding


@lru_cache(maxsize=8)
@np.errstate(over="ignore")  # far out, on the way to a density of zero
def stand_ins(weighting: Weighting) -> Floats:
    """Return the stand-ins by narrowing and room, as src_cython/robust_rows.pxi reads them.

    Each is its share of a row, weight and loss; then its z, z^2 and slope; then what those three
    gain for each unit of the variance's share that comes from errors on x.
    """
    z, own = np.concatenate([-TAIL[::-1], ROOMS]), slice(len(TAIL), None)
    density = weighting.family.density(z) + np.finfo(float).tiny
    chance = _integral(density, z)[own]
    hazard = density[own] / chance

    def beyond(values: Floats) -> Floats:
        return _integral(values * density, z)[..., own] / chance

    narrowed = np.outer(NARROWINGS, z * z).ravel()
    weight, slope, loss = _kernels.kernel.robust_weights(narrowed, weighting.constants).reshape(
        3, len(NARROWINGS), -1
    )
    # Means over the clean rows, by the same rule, so that an idle limit adds exactly nothing.
    mean_weight, mean_slope = beyond(weight), beyond(slope)
    half = len(TAIL) + len(ROOMS) // 2
    clean_weight, clean_slope, clean_square = (
        _integral(values * density, z)[:, half, None] for values in (weight, slope, weight * z * z)
    )
    clean_square /= clean_weight
    terms = np.array([weight * z, weight * (z * z - clean_square)])  # of the law and the scatter
    expected = beyond(terms)
    # Errors on x blur the room. To first order, this much of the chance put on the limit itself
    # undoes that, however the true x are distributed.
    unblurring = -np.gradient(hazard, ROOMS) * (terms[..., own] - expected)
    response, gained_response = np.gradient([expected[0], unblurring[0]], ROOMS, axis=-1)

    mean_weight = np.maximum(mean_weight, LEAST_WEIGHT)
    lost = (mean_slope - response) * clean_weight / (clean_slope * mean_weight)
    share = (1 - lost).clip(LEAST_BY_HAZARD * hazard + LEAST_SHARE, 1)
    kept = share * mean_weight
    # The loss rises as the score says, at the rate that a measured row's does.
    rate = (loss[:, half + 1] - loss[:, half]) / _integral(terms[0, :, half:], z[half:])[:, 1]
    rise = _integral(expected[0], ROOMS)
    columns = [
        share,
        mean_weight * (mean_weight > LEAST_WEIGHT),
        weighting.least_loss + rate[:, None] * (rise - rise[:, -1:]) / share,
        expected[0] / kept,
        expected[1] / kept + clean_square,
        response / share,
        *(unblurring / kept),
        gained_response / share,
    ]
    return np.stack(columns, axis=-1)


def _integral(values: Floats, z: Floats) -> Floats:
    """Return the integral along the last axis up to each z, by the trapezium rule."""
    areas = (values[..., 1:] + values[..., :-1]) * np.diff(z) / 2
    return np.concatenate([np.zeros_like(areas[..., :1]), areas.cumsum(axis=-1)], axis=-1)
