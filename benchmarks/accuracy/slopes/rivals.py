"""Each rival maps a sample to its slopes, or to NaN where it does not apply."""

import numpy as np
from bces.bces import bces as bces_lines
from hyperfit.linfit import LinFit
from scipy.optimize import minimize

from benchmarks.peers import libraries


def ols(sample):
    return libraries.lstsq(sample.x, sample.y)[1:]


def rlm(sample):
    return libraries.rlm(sample.x, sample.y)[1:]


def odrpack(sample):
    return libraries.odr_linear(*sample)[1:]


def bces(sample):
    """The Y|X line, the one of its four that estimates this slope. One predictor only."""
    x, y, x_err, y_err = sample
    if x.shape[1] > 1:
        return np.full(x.shape[1], np.nan)
    return bces_lines(x[:, 0], x_err[:, 0], y, y_err, np.zeros_like(y))[0][:1]


def hyperfit(sample):
    """Hyperfit's own likelihood, climbed from the orthogonal regression.

    Its `optimize` uses differential evolution, which takes seconds to minutes for each fit.
    """
    data, errors = _joined(sample)
    mean = data.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(data.T))
    # Its parameter is the plane's nearest point to the origin: put that at distance one.
    model = LinFit((data - mean + axes[:, 0]).T, np.eye(mean.size)[..., None] * errors.T**2)
    start = np.append(axes[:, 0], 0.7 * variances[0] ** 0.5)

    def cost(theta, step=1e-7):  # it evaluates many points at once, so difference in one call
        values = -model._lnlike(np.vstack([theta, theta + step * np.eye(theta.size)])).mean(axis=1)
        return values[0], (values[1:] - values[0]) / step

    normal = minimize(cost, start, jac=True, method="SLSQP", tol=1e-8).x[:-1]
    return -normal[:-1] / normal[-1]


def likelihood(sample, scatter=None):
    """Maximum likelihood with normal true x, normal errors and normal intrinsic scatter.

    The true (x, y) has covariance L L' with L lower triangular: its last row holds the slopes,
    and its last entry is the scatter. L is sought relative to the data's own Cholesky factor.
    """
    data, errors = _joined(sample)
    data -= data.mean(axis=0)
    n, d = data.shape
    _, first, pattern = np.unique(sample.y_err, return_index=True, return_inverse=True)
    assert np.array_equal(errors[first][pattern], errors)
    member = pattern == np.arange(first.size)[:, None]
    share, sums = member.mean(axis=1), member @ data / n
    squares = np.array([data[rows].T @ data[rows] / n for rows in member])
    noise = errors[first, :, None] ** 2 * np.eye(d)
    whitening, lower = np.linalg.cholesky(squares.sum(axis=0)), np.tril_indices(d)

    def factor(theta):
        relative = np.zeros((d, d))
        relative[lower] = theta
        return whitening @ relative

    def cost(theta):
        root = factor(theta)
        covariance = root @ root.T + noise
        precision = np.linalg.inv(covariance)
        total = np.tensordot(share, precision, 1)
        mean = np.linalg.solve(total, np.einsum("kij,kj->i", precision, sums))
        cross = (sums - share[:, None] * mean / 2)[:, :, None] * mean
        spread = precision @ (squares - cross - cross.mT)
        value = share @ np.linalg.slogdet(covariance)[1] + np.einsum("kii->", spread)
        return value, 2 * (whitening.T @ (total - (spread @ precision).sum(axis=0)) @ root)[lower]

    start = 0.8 * np.eye(d)[lower]
    bounds = [(None, None)] * start.size
    if scatter is not None:
        start[-1] = scatter / whitening[-1, -1]
        bounds[-1] = (start[-1], start[-1])
    root = factor(minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-9).x)
    return np.linalg.solve(root[:-1, :-1].T, root[-1, :-1])


def oracle(sample, outliers, scatter):
    return likelihood(sample.rows(~outliers), scatter)


def _joined(sample):
    return np.column_stack([sample.x, sample.y]), np.column_stack([sample.x_err, sample.y_err])


RIVALS = {rival.__name__: rival for rival in (ols, rlm, odrpack, bces, hyperfit, likelihood)}
