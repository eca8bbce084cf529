"""What the rows need whose y is only a limit."""

import numpy as np

from gls.arrays import reciprocal
from gls.exceptions import InputError
from gls.inputs.dataset import Dataset


def with_errors_on_limits(dataset: Dataset) -> Dataset:
    """Return the dataset with a typical error on y for each limit that states none.

    A limit bounds what would have been measured, and that would have had an error. The typical one
    is the geometric mean of the others in its subset.
    """
    if dataset.limits is None:
        return dataset
    is_limit, error = dataset.limits != 0, dataset.errors[-1]
    if dataset.subsets is None and is_limit.all():
        raise InputError("Every y is a limit, so no law is determined; some must be measured.")
    if error is None or not error.by_row or not (lacking := is_limit & (error.values == 0)).any():
        return dataset
    subsets = np.zeros(dataset.n, np.intp) if dataset.subsets is None else dataset.subsets.codes
    stated = error.values > 0
    counts = np.bincount(subsets, stated)
    logs = np.bincount(subsets, np.log(np.where(stated, error.values, 1)))
    typical = np.exp(logs * reciprocal(counts)) * (counts > 0)
    error = error._replace(values=np.where(lacking, typical[subsets], error.values))
    return dataset._replace(errors=[*dataset.errors[:-1], error])
