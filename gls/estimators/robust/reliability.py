"""How far the variation of x within a group is real, and not its errors.

Stated errors are partly systematic: a device may record one isotope mass in every row, with an
error bar of 8 %. So a group's rows count along a direction only as far as they vary there by more
than their errors could make them.
"""

import numpy as np

from gls.arrays import Floats, reciprocal
from gls.estimators.robust.cells import Blend, Cells
from gls.estimators.robust.scatter import prior_dof
from gls.solver.matrices import diagonal, invert, weighted_sum

LEAST_PRIOR = 1.0  # degrees of freedom that the pool is worth, however unlike the groups are
# A smaller excess of spread over noise is within the doubt on the error bars themselves. To correct
# for them would there multiply a slope by more than four.
LEAST_EXCESS = 0.3


def reliabilities(
    cells: Cells,
    spread: Floats,
    noise: Floats,
    factors: Floats,
    dof: Floats,
    ridge: Floats,
    strictness: Floats,
) -> tuple[Floats, Floats]:
    """Return the matrix L that turns each cell's x into the likeliest true x, and L `spread` L'.

    `spread` is the sum of x x' about the cell's mean, and `noise` what the errors put into it. The
    two `factors` turn them into sums over rows with `dof` degrees of freedom. `ridge` is a
    negligible variance of each x. Each task's `strictness` multiplies `LEAST_EXCESS`.
    """
    k, all_dof = cells.k, np.vecdot(cells.copies, dof)[:, None]
    shares = cells.copies / all_dof * factors
    pool, pool_noise = weighted_sum(shares[0], spread), weighted_sum(shares[1], noise)
    diagonal(pool)[:] += ridge

    # Chance tilts each group's axes towards a direction in which none really varies.
    least = LEAST_EXCESS * strictness[:, None]
    shared = real_axes(pool, pool_noise, np.maximum(_chance_excess(all_dof, k) / all_dof, least))

    # A few rows say little about their own spread, so they borrow the pool's if groups are alike.
    by_dof = factors[0] * reciprocal(dof)
    once, twice = cells.square_traces(invert(pool), spread)
    strays = (by_dof * (by_dof * twice - 2 * once) + k) / (k * (k + 1))
    prior = prior_dof(strays, dof, cells.copies, LEAST_PRIOR)[:, None]
    sampled = dof + prior * (2 * dof + prior) / all_dof  # its own rows, and the pool's
    return cells.shrink(
        Blend(spread, factors[0], prior[..., None] * pool),
        Blend(noise, factors[1], prior[..., None] * pool_noise),
        (dof, ridge),
        np.maximum(_chance_excess(sampled, k) / (dof + prior), least),
        shared,
        by_real_share=True,
    )


def real_axes(spread: Floats, noise: Floats, chance: Floats) -> Floats:
    """Return each task's matrix that drops the axes where the spread may be noise alone.

    Those are where it exceeds the noise by a share below `chance`. From twice that an axis is kept.
    """
    ones, nothing = np.ones((len(spread), 1)), np.zeros(spread.shape)
    k = spread.shape[-1]
    return Cells(ones, k).shrink(
        Blend(spread, ones, nothing),
        Blend(noise, ones, nothing),
        (ones, nothing[:, 0]),
        chance.reshape(ones.shape),
        nothing + np.eye(k),
        by_real_share=False,
    )[0][:, 0]


def _chance_excess(dof: Floats, k: int) -> Floats:
    """Return how far noise exceeds `dof` along its widest axis (Marchenko and Pastur, 1967)."""
    return 2 * np.sqrt(k * dof) + k
