"""Seeded problems with several minima, against the lowest regular one that SciPy finds.

python -m tests.multimodal 2000
"""

import sys
import warnings

import numpy as np
from scipy.optimize import minimize

import gls
from gls.reference.gls import is_degenerate
from gls.reference.rows import read_rows


def problem(seed):
    """Half have outliers in x and a quarter in y; some have groups, scatter or unequal errors."""
    rng = np.random.default_rng(seed)
    n = rng.choice([10, 20, 50, 100, 300, 2000])
    m, shared = min(rng.choice([1, 1, 2, 3, 5, 8]), n // 5), rng.uniform(0, 0.8)
    true_x = shared**0.5 * rng.normal(size=(n, 1)) + (1 - shared) ** 0.5 * rng.normal(size=(n, m))
    true_x *= rng.choice([0.5, 1])
    unequal = 0.6 * rng.integers(2)
    x_err = rng.choice([0.02, 0.1, 0.2]) * rng.uniform(1 - unequal, 1 + unequal, (n, m))
    y_err = rng.choice([0.05, 0.1, 0.3]) * rng.uniform(1 - unequal, 1 + unequal, n)
    x = rng.normal(true_x, x_err)
    y = rng.normal(1 + true_x @ rng.uniform(-2, 2, m), np.hypot(y_err, rng.choice([0, 0, 0.3])))
    model = str(rng.choice(["linear", "loglinear", "power"]))
    outlying = rng.random(n) < rng.choice([0.1, 0.1, 0.2, 0.3])
    shift = rng.choice([2, 3, 5, 10]) / (2 if model == "power" else 1)
    [x[:, 0], x[:, 0], y, np.zeros(n)][rng.integers(4)][outlying] += shift
    if model != "linear":
        x, y, x_err, y_err = np.exp(x), np.exp(y), gls.relative(x_err), gls.relative(y_err)
    groups = rng.integers(rng.choice([1, 1, 3, 6]), size=n)
    return {"x": x, "y": y, "x_err": x_err, "y_err": y_err, "groups": groups, "model": model}


def finds_the_lowest(seed, starts):
    rows, rng = problem(seed), np.random.default_rng(seed)
    with warnings.catch_warnings(action="ignore", category=gls.ConvergenceWarning):
        fit, objective = gls.fit(**rows, method="gls"), gls.Objective(**rows)
    first, plain = objective.start, read_rows(**rows)
    with np.errstate(all="ignore"):
        found = [
            minimize(objective, first + spread * rng.normal(size=len(first)), jac=True)
            for spread in rng.choice([0.3, 1, 3], starts)
        ]
        regular = [own.fun for own in found if not is_degenerate(plain, own.x[: len(fit.params)])]
    lowest = np.nanmin([np.inf, *regular])
    return (fit.objective if fit.converged else np.inf) <= lowest * (1 + 1e-6)


if __name__ == "__main__":
    count = int(sys.argv[1])
    missed = [seed for seed in range(count) if not finds_the_lowest(seed, starts=40)]
    print(f"missed {len(missed)} of {count}: {missed}")
