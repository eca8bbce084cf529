"""How far the variation of x within a group is real, and not its errors.

Stated errors are partly systematic: a device may record one isotope mass in every row, with an
error bar of 8 %. So a group's rows count along a direction only as far as they vary there by more
than their errors could make them.
"""

import numpy as np

from gls.arrays import Floats, reciprocal
from gls.estimators.robust.cells import Blend, Cells
from gls.estimators.robust.scatter import prior_dof
from gls.solver.matrices import diagonal, invert, total

LEAST_PRIOR = 1.0  # degrees of freedom that the pool is worth, however unlike the groups are
# A smaller excess of spread over noise is within the doubt on the error bars themselves. To correct
# for them would there multiply a slope by more than four.
LEAST_EXCESS = 0.3


def reliabilities(
    cells: Cells, spread: Floats, noise: Floats, factors: Floats, dof: Floats, ridge: Floats
) -> tuple[Floats, Floats]:
    """Return the matrix L that turns each cell's x into the likeliest true x, and L `spread` L'.

    `spread` is the sum of x x' about the cell's mean, and `noise` what the errors put into it. The
    two `factors` turn them into sums over rows with `dof` degrees of freedom. `ridge` is a
    negligible variance of each x.
    """
    k, all_dof = cells.k, np.vecdot(cells.copies, dof)[:, None]
    shares = cells.copies / all_dof * factors
    pool, pool_noise = total(shares[0], spread), total(shares[1], noise)
    diagonal(pool)[:] += ridge

    # Chance tilts each group's axes towards a direction in which none really varies.
    ones, nothing = np.ones(all_dof.shape), np.zeros(pool.shape)
    shared, _ = Cells(ones, k).shrink(
        Blend(pool, ones, nothing),
        Blend(pool_noise, ones, nothing),
        (0 * ones, ridge),
        _least_excess(all_dof, all_dof, k),
        nothing + np.eye(k),
        by_real_share=False,
    )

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
        _least_excess(sampled, dof + prior, k),
        shared,
        by_real_share=True,
    )


def _least_excess(sampled: Floats, dof: Floats, k: int) -> Floats:
    """Return the share by which noise alone exceeds its mean along its widest axis.

    The formula is Marchenko and Pastur's (1967), for a sum over `dof` of which some were `sampled`.
    """
    return np.maximum((2 * np.sqrt(k * sampled) + k) / dof, LEAST_EXCESS)
