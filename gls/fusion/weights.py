"""How much each device's rows count."""

import numpy as np
from numpy.typing import ArrayLike

from gls.arrays import Floats
from gls.exceptions import InputError
from gls.inputs.labels import encode


def device_weights(devices: ArrayLike) -> Floats:
    """Return each row's weight, ``1 / (2 + sqrt(n) / 4)``, where its device has n rows.

    This ITPA convention lies between counting rows equally and counting devices equally.

    Parameters
    ----------
    devices : array_like
        The device of each row, after any selection of rows.
    """
    if isinstance(devices, str):
        raise InputError("devices: give the column of labels, such as table['TOK'], not its name.")
    labels = encode(devices, "devices")
    if not labels.complete:
        raise InputError("devices: some rows have no label. Label them, or drop them first.")
    return 1 / (2 + np.sqrt(np.bincount(labels.codes)[labels.codes]) / 4)
