"""The published sum for a loglinear law, in NumPy and SciPy, as a skilled user would write it.

Rows are sorted by group once, predictors are centred and contiguous, the errors are propagated once
for all rows, and the optimiser works in units of rough standard errors.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize

# Each stops about a thousandth of a standard error from the minimum.
OPTIMISERS = {
    "BFGS": {"gtol": 1e-3},
    "L-BFGS-B": {"gtol": 1e-3, "ftol": 1e-13, "maxcor": 20},
    "SLSQP": {"ftol": 1e-6, "maxiter": 1000},
}


class Problem(NamedTuple):
    x: np.ndarray  # (predictors, rows), the centred logs
    y: np.ndarray
    x_var: np.ndarray  # one for each predictor
    y_var: float
    counts: np.ndarray  # each group's rows


def prepare(x, y, x_err, y_err, groups):
    codes, labels = pd.factorize(groups)
    # NumPy sorts 16-bit keys by radix.
    order = codes.astype(np.min_scalar_type(len(labels))).argsort(kind="stable")
    x = np.log(x[order].T, order="C")
    x -= x.mean(axis=1, keepdims=True)
    return Problem(x, np.log(y[order]), x_err**2, y_err**2, np.bincount(codes))


def objective(theta, problem):
    """The sum of GD^2 and its gradient. Theta is the level, the slopes, then each log sigma_obs."""
    x, y, x_var, y_var, counts = problem
    slopes, observed = theta[1 : len(x) + 1], np.exp(theta[len(x) + 1 :]).repeat(counts)
    variance = y_var + slopes**2 @ x_var
    residual, modelled = y - theta[0] - slopes @ x, variance**0.5

    gap, inverse = observed - modelled, 0.125 / (observed * modelled)
    q = (residual * residual + 2 * gap * gap) * inverse + 1e-300
    root = (q + q * q) ** 0.5
    arc = np.log(1 + 2 * (q + root))  # much quicker than log1p, and accurate enough for a sum
    slope = 4 * arc / root
    shrink, lean = slope * q, slope * inverse
    gap *= 4 * lean

    d_mean, d_log_modelled = -2 * residual * lean, -gap.sum() * modelled - shrink.sum()
    d_slopes = x @ d_mean + slopes * x_var * d_log_modelled / variance
    d_log_observed = np.add.reduceat(gap * observed - shrink, counts.cumsum() - counts)
    return 2 * arc @ arc, np.concatenate([[d_mean.sum()], d_slopes, d_log_observed])


def start(problem):
    """The least-squares estimate, and each parameter's rough standard error."""
    x, y, _, _, counts = problem
    level, gram = y.mean(), x @ x.T
    slopes = np.linalg.solve(gram, x @ (y - level))
    noise = (y - level - slopes @ x).std()
    theta = np.concatenate([[level], slopes, np.full(counts.size, np.log(noise))])
    curvature = np.concatenate([[y.size / noise**2], gram.diagonal() / noise**2, 3.0 * counts])
    return theta, curvature**-0.5


@np.errstate(all="ignore")  # a line search may overshoot
def least_sum(problem, optimiser):
    theta, unit = start(problem)

    def scaled(step):
        value, gradient = objective(theta + unit * step, problem)
        return value, unit * gradient

    options = OPTIMISERS[optimiser]
    return minimize(scaled, np.zeros(theta.size), jac=True, method=optimiser, options=options).fun
