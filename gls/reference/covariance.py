"""The sandwich covariances of docs/method.md, and the result that every reference returns."""

from typing import NamedTuple

import numpy as np

from gls.arrays import Floats, Indices
from gls.reference.rows import Rows
from gls.reference.sums import Expansion

MOST_LEVERAGE = 0.98  # beyond it, a row or a cluster sets a direction alone
LIGHT = 0.02  # up to this leverage, a cluster's score is restored by one number


class Covariance(NamedTuple):
    """The covariance of beta, and the degrees of freedom of its Student quantiles."""

    matrix: Floats
    dof: float


class Result(NamedTuple):
    """A reference fit."""

    beta: Floats  # the parameters, with the log of a prefactor
    sigma_obs: Floats  # by group; one value where they share it
    objective: float
    covariance: Covariance  # over clusters if there are any, else over rows
    between_groups: Covariance | None


def conclude(
    rows: Rows, beta: Floats, sigmas: Floats, objective: float, at: Expansion, by_row: Covariance
) -> Result:
    """Return a result, from a method's estimates and its covariance for independent rows."""
    covariance = by_row if rows.clusters is None else by_cluster(at, rows.clusters)
    between = by_cluster(at, rows.groups) if rows.groups.any() else None
    return Result(beta, sigmas, objective, covariance, between)


def information(at: Expansion, shares: Floats | float = 1.0) -> Floats:
    """Return A = sum of a d d', for the fit weights a and the design d, with a share of each."""
    return at.design.T @ ((shares * at.fit_weights)[:, None] * at.design)


def degrees_of_freedom(at: Expansion) -> int:
    """Return the rows that have weight, less the parameters."""
    return int(np.count_nonzero(at.fit_weights)) - len(at.hessian)


def leverages(at: Expansion) -> Floats:
    """Return each row's h = a d' A^-1 d."""
    return at.fit_weights * np.sum(at.design * np.linalg.solve(information(at), at.design.T).T, 1)


def by_row(at: Expansion, tempered: bool = True) -> Covariance:
    """Return the sandwich with each score divided by 1 - h."""
    h, dof, p = leverages(at), degrees_of_freedom(at), len(at.hessian)
    n = dof + p
    # From an unusual leverage to halfway to 1, a row's own error gives way to the others'.
    unusual = np.clip(2 * p / n, 0.2, 0.9)
    alone = np.clip(2 * (h - unusual) / (1 - unusual), 0, 1)
    left = 1 - np.minimum(h, MOST_LEVERAGE)
    meat = at.scores.T @ (((1 - alone) / left**2)[:, None] * at.scores)
    if tempered and p > 2:
        meat *= np.sqrt((n - p) / (n - 2))
    seen = np.sum((1 - alone) * at.weights * h / left)
    return Covariance(_sandwich(at, meat, information(at, alone * at.weights), seen), dof)


def by_cluster(at: Expansion, clusters: Indices) -> Covariance:
    """Return the sandwich with each cluster's score multiplied by (1 - A_c A^-1)^-1."""
    h, p = leverages(at), len(at.hessian)
    root = np.linalg.cholesky(information(at))
    meat, unseen, count = np.zeros((p, p)), np.zeros((p, p)), 0
    for label in np.unique(clusters):
        own = clusters == label
        score, leverage = at.scores[own].sum(axis=0), h[own].sum()
        count += bool(leverage > 0)
        if leverage <= LIGHT:
            score = score / (1 - leverage)
        else:
            # In coordinates where A is the identity, A_c's eigenvalues are its leverages.
            share = np.linalg.solve(root, np.linalg.solve(root, information(at, 1.0 * own)).T)
            values, axes = np.linalg.eigh(share)
            along = axes.T @ np.linalg.solve(root, score)
            score = score + root @ axes @ (along * values / (1 - np.minimum(values, MOST_LEVERAGE)))
            alone = root @ axes * values * (values > MOST_LEVERAGE)
            unseen += alone @ alone.T
        meat += np.outer(score, score)
    seen = round(p - float(np.trace(np.linalg.solve(information(at), unseen))))
    return Covariance(_sandwich(at, meat, unseen, seen), min(count - 1, degrees_of_freedom(at)))


def _sandwich(at: Expansion, meat: Floats, unseen: Floats, seen: float) -> Floats:
    """Return H^-1 meat H^-1, with the `unseen` information given the error of the `seen`."""
    bread, hat = np.linalg.inv(at.hessian), np.linalg.inv(information(at))
    matrix = bread @ meat @ bread
    return matrix + hat @ unseen @ hat * np.trace(matrix @ information(at)) / seen
