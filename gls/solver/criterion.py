"""What the kernels sum over the rows."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Kind(IntEnum):
    """The row losses of src_cython/criteria.pxi."""

    RAO = 0
    DIVERGENCE = 1
    LIKELIHOOD = 2
    MAHALANOBIS = 3
    SQUARES = 4
    BISQUARE = 5


class Form(IntEnum):
    """What a group's sigma multiplies to give sigma_obs: 1, |y| or sigma_mod."""

    CONSTANT = 0
    RELATIVE = 1
    SCALED = 2


class Criterion(NamedTuple):
    """A row loss and its constants."""

    kind: Kind
    form: Form = Form.CONSTANT
    one_sigma: bool = True  # all groups share a sigma, or there is none
    sigmas_are_free: bool = False  # the sum is minimised over the sigmas too
    reweights: bool = False  # the Hessian is that of iteratively reweighted least squares
    location_metric: float = 1.0
    scale_metric: float = 2.0
    cutoff: float = 0.0  # rows beyond it have no weight
    least_loss: float = 0.0  # a row's share of the sum's size, even where the sum itself is zero
    least_log_sigma: float = -np.inf
