"""The covariance of the parameters that users see."""

from collections.abc import Iterable

import numpy as np

from gls.arrays import Floats
from gls.estimators.interface import Covariance
from gls.models.model import Model

__all__ = ["Covariance", "user_covariance"]


def user_covariance(
    model: Model, fixed: Iterable[str], natural_matrix: Floats, values: Floats, matrix: Floats
) -> Floats:
    """Return the covariance of the users' parameters `values`, from that of theta."""
    jacobian = natural_matrix.copy()
    for j in model.factors:
        jacobian[..., j, :] *= values[..., j, None]
    for name in fixed:
        jacobian[..., model.parameters.index(name), :] = 0
    with np.errstate(all="ignore"):  # an unverified prefactor may be infinite
        return jacobian @ matrix @ np.swapaxes(jacobian, -1, -2)
