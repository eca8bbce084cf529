"""method="kld": the least sum of KL(observed || modelled), over beta and each sigma_obs."""

from typing import Any

import numpy as np

from gls.reference.covariance import Result
from gls.reference.gls import fit_with_sigmas
from gls.reference.rows import read_rows
from gls.reference.sums import Sum


def fit(x: Any, y: Any, **options: Any) -> Result:
    """Return the minimum reached from least squares, for the data arguments of `gls.fit`."""
    rows = read_rows(x, y, **options)

    def divergence(square: Any, beta: Any, log_sigmas: Any) -> Any:
        ratio = rows.observed_variance(beta, log_sigmas) / rows.variance(beta)
        return (square / rows.variance(beta) + ratio - 1 - np.log(ratio)) / 2

    return fit_with_sigmas(Sum(rows, divergence))
