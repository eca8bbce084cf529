"""How far the variation of x within each group is real, and not its errors."""

import numpy as np

from gls.arrays import Floats
from gls.reference.robust.scatter import pool_worth

LEAST_EXCESS = 0.3  # of spread over noise: less is within the doubt on the error bars themselves


def reliabilities(spreads: Floats, noises: Floats, dofs: Floats, ridge: Floats) -> list[Floats]:
    """Return each group's L, which turns x about its mean into the likeliest true x.

    By group: the sum of x x' about that mean, what errors put into it, and its degrees of freedom.
    """
    k, all_dof = len(ridge), dofs.sum()
    pool, pool_noise = spreads.sum(axis=0) / all_dof + np.diag(ridge), noises.sum(axis=0) / all_dof
    strays = np.zeros(len(dofs))
    for g in np.flatnonzero(dofs):
        deviation = np.linalg.solve(pool, spreads[g]) / dofs[g] - np.eye(k)
        strays[g] = np.trace(deviation @ deviation) / (k * (k + 1))
    prior = pool_worth(strays, dofs, 1.0)

    def chance(dof: float) -> float:  # by which noise exceeds `dof` along its widest axis
        return 2 * np.sqrt(k * dof) + k

    shared, found = _shrinkage(pool, pool_noise, chance(all_dof) / all_dof, False), []
    for spread, noise, dof in zip(spreads, noises, dofs, strict=True):
        spread, noise = spread + dof * np.diag(ridge) + prior * pool, noise + prior * pool_noise
        sampled = dof + prior * (2 * dof + prior) / all_dof
        found.append(shared @ _shrinkage(spread, noise, chance(sampled) / (dof + prior), True))
    return found


def _shrinkage(spread: Floats, noise: Floats, chance: float, by_real_share: bool) -> Floats:
    """Return the matrix that drops each axis whose spread exceeds its noise only by `chance`."""
    root = np.linalg.cholesky(spread + noise)
    shares, axes = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, noise).T))
    factors = np.ones(len(shares))
    for j in np.flatnonzero(shares > 0):
        excess = 1 / shares[j] - 2  # spread / noise - 1, along this axis
        rise = np.clip(excess / max(chance, LEAST_EXCESS) - 1, 0, 1)
        factors[j] = rise**2 * (3 - 2 * rise)
        if by_real_share and rise:
            factors[j] *= excess / (excess + 1)
    return root @ (axes * factors) @ axes.T @ np.linalg.inv(root)
