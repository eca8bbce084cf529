"""method="gls": the least sum of squared Rao distances, over beta and each group's sigma_obs."""

from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.families import Family, as_family
from gls.reference.covariance import Result, by_row, conclude
from gls.reference.rows import Rows, read_rows, weighted_median
from gls.reference.sums import Sum


def fit(x: Any, y: Any, *, family: str | Family = "normal", **options: Any) -> Result:
    """Return the minimum reached from least squares, for the data arguments of `gls.fit`."""
    rows, shape = read_rows(x, y, **options), as_family(family)
    a, b = shape.location_metric, shape.scale_metric  # 1 and 2 for the normal

    def squared_distance(square: Any, beta: Any, log_sigmas: Any) -> Any:
        sigma_mod = np.sqrt(rows.variance(beta))
        sigma_obs = np.sqrt(rows.observed_variance(beta, log_sigmas))
        q = (a * square + b * (sigma_obs - sigma_mod) ** 2) / (4 * b * sigma_obs * sigma_mod)
        return 4 * b * np.arcsinh(np.sqrt(q)) ** 2

    return fit_with_sigmas(Sum(rows, squared_distance))


def fit_with_sigmas(total: Sum) -> Result:
    """Minimise over beta and each group's sigma_obs, which starts near sigma_mod."""
    rows, beta = total.rows, total.rows.least_squares()
    log_sigmas = np.zeros(rows.groups.max() + 1)
    log_sigmas += np.log(rows.variance(beta) / rows.observed_variance(beta, log_sigmas)).mean() / 2
    point = total.minimum(np.concatenate([beta, log_sigmas]))
    beta, log_sigmas, at = point[: len(beta)], point[len(beta) :], total.expand(point)
    return conclude(rows, beta, np.exp(log_sigmas), total.value(point), at, by_row(at))


def is_degenerate(rows: Rows, beta: Floats) -> bool:
    """Tell whether a law's sigma_mod and its residuals are both over twice least squares'."""
    values = np.column_stack([rows.x, rows.y])
    variances = np.diagonal(rows.covariances, axis1=1, axis2=2)
    if rows.model == "power":  # judged in logs
        values, variances = np.log(values), variances / values**2

    def sums_of_squares(law: Floats) -> Floats:
        misses = np.abs(values[:, -1] - rows.terms @ law)
        capped = np.minimum(misses, 3 * weighted_median(misses, rows.weights))
        return np.array([variances @ np.append(law[1:] ** 2, 1), capped**2]) @ rows.weights

    return bool((sums_of_squares(beta) > 4 * sums_of_squares(rows.least_squares())).all())
