"""What the studies share."""

import numpy as np

QUICK_SHARE = 10


def replicates(options, full):
    """Return how many data sets the command line asks for, of a study that has `full`."""
    return options.count or (max(full // QUICK_SHARE, 2) if options.quick else full)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def percent(shares):
    """Format the mean of each data set's share, with its Monte Carlo error."""
    if len(shares) < 2:
        return "-"
    error = np.std(shares, ddof=1) / np.sqrt(len(shares))
    return f"{100 * np.mean(shares):.1f} ± {100 * error:.1f}"
