"""Other libraries' regressions. Each returns the intercept (or prefactor), then the slopes."""

import numpy as np
import statsmodels.api as sm
from odrpack import odr_fit


def with_ones(x):
    return np.column_stack([np.ones(len(x)), x])


def lstsq(x, y):
    return np.linalg.lstsq(with_ones(x), y)[0]


def rlm(x, y):
    """Tukey's bisquare, stopped on the coefficients, which is quicker than on the deviance."""
    return (
        sm.RLM(y, with_ones(x), M=sm.robust.norms.TukeyBiweight())
        .fit(conv="coefs", tol=1e-6)
        .params
    )


def odr(function, x, y, x_err, y_err, start, **derivatives):
    """Fit `function(x, beta)`, whose x has a row for each predictor."""
    weight_x = np.ascontiguousarray(np.broadcast_to(x_err, x.shape).T) ** -2.0
    weight_y = np.broadcast_to(y_err, y.shape) ** -2.0
    columns = np.ascontiguousarray(x.T)
    return odr_fit(
        function, columns, y, start, weight_x=weight_x, weight_y=weight_y, maxit=200, **derivatives
    ).beta


def odr_linear(x, y, x_err, y_err):
    """With centred predictors, analytic derivatives and a least-squares start."""
    mean = x.mean(axis=0)
    beta = odr(
        lambda x, beta: beta[0] + beta[1:] @ np.atleast_2d(x),
        x - mean,
        y,
        x_err,
        y_err,
        lstsq(x - mean, y),
        jac_beta=lambda x, beta: np.vstack([np.ones(y.size), x]),
        jac_x=lambda x, beta: np.repeat(beta[1:, None], y.size, axis=1),
    )
    return np.append(beta[0] - mean @ beta[1:], beta[1:])
