"""How far the variation of x within a group is real, and not its errors.

Stated errors are partly systematic: a device may record one isotope mass in every row, with an
error bar of 8 %. So a group's rows count along a direction only as far as they vary there by more
than their errors could make them.
"""

import numpy as np

from gls.arrays import Floats, reciprocal
from gls.estimators.robust.scatter import prior_dof
from gls.solver.matrices import diagonal, invert, joint_axes, trace_of_product

LEAST_PRIOR = 1.0  # degrees of freedom that the pool is worth, however unlike the groups are


def reliabilities(
    spread: Floats, noise: Floats, dof: Floats, copies: Floats, ridge: Floats
) -> Floats:
    """Return the matrix that turns each cell's x, about its mean, into the likeliest true x.

    `spread` is the sum of x x' about that mean, `noise` what the errors put into it, and `dof` its
    degrees of freedom. `ridge` is a negligible variance of each x.
    """
    k, all_dof = spread.shape[-1], np.vecdot(copies, dof)
    pool, pool_noise = (
        np.einsum("tg,tgij->tij", copies / all_dof[:, None], own) for own in (spread, noise)
    )
    diagonal(pool)[:] += ridge
    # A few rows say little about their own spread, so they borrow the pool's if groups are alike.
    deviations = invert(pool)[:, None] @ spread * reciprocal(dof)[..., None, None] - np.eye(k)
    strays = trace_of_product(deviations, deviations) / (k * (k + 1))
    prior = prior_dof(strays, dof, copies, LEAST_PRIOR)[:, None]
    spread = spread + (prior[..., None] * pool)[:, None]
    diagonal(spread)[:] += dof[..., None] * ridge[:, None]
    noise = noise + (prior[..., None] * pool_noise)[:, None]
    sampled = dof + prior * (2 * dof + prior) / all_dof[:, None]  # its own rows, and the pool's
    own = _shrinkage(spread, noise, _chance_excess(sampled, k) / (dof + prior), shrinks=True)
    # Chance also tilts each group's axes towards a direction in which none really varies.
    shared = _shrinkage(pool, pool_noise, _chance_excess(all_dof, k) / all_dof, shrinks=False)
    return shared[:, None] @ own


def _chance_excess(dof: Floats, k: int) -> Floats:
    """Return how far noise exceeds `dof` along its widest axis (Marchenko and Pastur, 1967)."""
    return 2 * np.sqrt(k * dof) + k


def _shrinkage(spread: Floats, noise: Floats, chance: Floats, shrinks: bool) -> Floats:
    """Return the matrix that removes the axes whose excess spread may be chance.

    An axis counts in full from twice that excess; with `shrinks`, by its real share.
    """
    whole = spread + noise
    shares, axes = joint_axes(noise, whole)
    real, shares = 1 - 2 * shares, np.maximum(shares, 0)
    rise = np.clip(real / (shares * chance[..., None]) - 1, 0, 1)
    factors = rise * rise * (3 - 2 * rise)
    if shrinks:
        factors *= real * reciprocal(1 - shares)
    return whole @ (axes.mT * factors[..., None, :]) @ axes
