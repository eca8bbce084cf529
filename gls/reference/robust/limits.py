"""The stand-in for a row whose y is only a limit. The symbols are those of docs/limits.md."""

from typing import NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.families import Family
from gls.reference.robust.weights import NARROWINGS, clean_rows, weight_and_slope

MOST_ROOM = 8.0
LEAST_BY_HAZARD, LEAST_SHARE, LEAST_WEIGHT = 0.5, 1e-6, 1e-12
STEP = 1e-3  # of central differences in the room

# A rule for integrals from a limit downwards: Gauss's in asinh(depth), to reach heavy tails.
_nodes, _masses = np.polynomial.legendre.leggauss(150)
DEPTHS, WIDTHS = np.sinh(4 * (_nodes + 1)), np.cosh(4 * (_nodes + 1)) * 4 * _masses


class StandIn(NamedTuple):
    """What takes the place of each upper limit; a lower one has the opposite z."""

    share: Floats  # of a row
    weight: Floats
    z: Floats
    square: Floats
    slope: Floats


def stand_in(room: Floats, from_x: Floats, narrowing: float, family: Family) -> StandIn:
    """Return the stand-ins, when errors on x make up the share `from_x` of the variance."""
    node, part = divmod(narrowing * NARROWINGS, 1)
    room = np.clip(room, -MOST_ROOM, MOST_ROOM)
    below, above = (np.array(_at(room, from_x, (node + k) / NARROWINGS, family)) for k in (0, 1))
    return StandIn(*(below + part * (above - below)))


@np.errstate(over="ignore")  # far out, on the way to a density of zero
def _at(room: Floats, from_x: Floats, narrowing: float, family: Family) -> StandIn:
    clean_square = clean_rows(narrowing, family).square

    def terms(z: Floats) -> Floats:
        """Return what a measured row adds: w, psi', and the scores of the law and the scatter."""
        w, slope = weight_and_slope(narrowing * z**2, family)
        return np.array([w, slope, w * z, w * (z**2 - clean_square)])

    def hazard(room: Floats) -> Floats:
        return family.density(room) / (family.density(room[:, None] - DEPTHS) @ WIDTHS)

    def beyond(room: Floats) -> Floats:
        z = room[:, None] - DEPTHS
        masses = family.density(z) * WIDTHS
        return np.vecdot(terms(z), masses) / masses.sum(axis=1)

    def unblurring(room: Floats, means: Floats) -> Floats:
        return (hazard(room - STEP) - hazard(room + STEP)) / (2 * STEP) * (terms(room) - means)

    rooms = room + STEP * np.array([[-1], [0], [1]])
    means = np.array([beyond(own) for own in rooms])
    scores = means + from_x * np.array(list(map(unblurring, rooms, means, strict=True)))
    weight, slope = np.maximum(means[1, 0], LEAST_WEIGHT), means[1, 1]
    response, whole_response = ((own[2, 2] - own[0, 2]) / (2 * STEP) for own in (means, scores))

    # The share is the information that is left: what a measurement would hold, less what is lost.
    clean_weight, clean_slope = beyond(np.zeros(1))[:2]
    share = 1 - (slope - response) * clean_weight / (clean_slope * weight)
    share = share.clip(LEAST_BY_HAZARD * hazard(room) + LEAST_SHARE, 1)
    z, excess = scores[1, 2:] / (share * weight)
    return StandIn(
        share, weight * (weight > LEAST_WEIGHT), z, clean_square + excess, whole_response / share
    )
