"""Simulated data sets with a known law. None of them holds a real measurement.

Each is a plain dict of columns, ready for ``gls.fit(..., data=table)``. A `seed` is a whole number
or a NumPy generator.
"""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gls.arrays import Floats
from gls.exceptions import InputError
from gls.fusion import MARTIN08

__all__ = [
    "THRESHOLD_X_ERR",
    "THRESHOLD_Y_ERR",
    "errors_in_variables",
    "line_with_outlier",
    "multi_machine",
    "noisy_power_law",
    "threshold_database",
]

Columns = dict[str, NDArray[Any]]

THRESHOLD_X_ERR = {"NE20": "6%", "BT": "1.5%", "S": "4%"}
"""The errors on the predictors of `threshold_database`, as ``x_err`` takes them."""

THRESHOLD_Y_ERR = "15%"
"""The error on its threshold power, as ``y_err`` takes it."""

DEVICE_SPREAD = 0.10  # of the log of a device's own prefactor
SHAPE_SPREAD = 0.05  # of the log of the plasma surface within a device


class _Device(NamedTuple):
    rows: int
    density: tuple[float, float]
    field: tuple[float, float]
    surface: float


# Invented machines that span the sizes, fields and densities of present tokamaks.
_DEVICES = {
    "SIM-A": _Device(45, (0.3, 0.9), (0.9, 2.1), 5.0),
    "SIM-B": _Device(110, (0.8, 3.0), (3.5, 8.0), 7.5),
    "SIM-C": _Device(55, (0.2, 0.6), (0.8, 1.4), 17.0),
    "SIM-D": _Device(130, (0.25, 0.9), (1.3, 3.0), 43.0),
    "SIM-E": _Device(85, (0.2, 0.8), (1.0, 2.2), 57.0),
    "SIM-F": _Device(150, (0.12, 0.5), (1.0, 3.6), 145.0),
    "SIM-G": _Device(70, (0.1, 0.35), (1.8, 4.0), 165.0),
}

# The fusion paper says only that its ten abscissae are uneven, and gives their range.
_LINE_X = (1, 4, 6, 13, 18, 24, 31, 37, 45, 49)
_POWER_X = (2, 5, 9, 14, 20, 27, 33, 42, 51, 60)


def threshold_database(seed: Any = 0, *, slope_spread: float = 0.0) -> Columns:
    """Simulate a multi-machine database of L-H threshold powers: 645 rows from 7 devices.

    The true law is `gls.fusion.MARTIN08`, times a factor for each device that is drawn with a
    spread of 10 %. Measurement errors are log-normal, of the sizes `THRESHOLD_X_ERR` and
    `THRESHOLD_Y_ERR`.

    Parameters
    ----------
    seed : int or numpy.random.Generator, default 0
    slope_spread : float, default 0
        The standard deviation of each device's own exponents about the law's.

    Returns
    -------
    dict
        ``TOK``, from "SIM-A" to "SIM-G"; the density ``NE20`` in 1e20 m^-3; the field ``BT`` in T;
        the plasma surface ``S`` in m^2; the threshold power ``PTHR`` in MW.

    Examples
    --------
    >>> import gls
    >>> fit = gls.fit(["NE20", "BT", "S"], "PTHR", data=threshold_database(), model="loglinear",
    ...               x_err=THRESHOLD_X_ERR, y_err=THRESHOLD_Y_ERR, groups="TOK")
    >>> fit.n
    645
    """
    rng = _generator(seed)
    rows, density, field, surface = map(np.array, zip(*_DEVICES.values(), strict=True))
    device = np.repeat(np.arange(len(rows)), rows)
    true = {
        "NE20": np.exp(rng.uniform(*np.log(density[device].T))),
        "BT": np.exp(rng.uniform(*np.log(field[device].T))),
        "S": surface[device] * rng.lognormal(0, SHAPE_SPREAD, len(device)),
    }
    true["PTHR"] = MARTIN08.predict(true) * rng.lognormal(0, DEVICE_SPREAD, len(rows))[device]
    measured = {
        name: true[name] * rng.lognormal(0, float(percent[:-1]) / 100, len(device))
        for name, percent in (THRESHOLD_X_ERR | {"PTHR": THRESHOLD_Y_ERR}).items()
    }
    spreads = _deviations(slope_spread, (len(THRESHOLD_X_ERR), len(rows)), "slope_spread")
    for name, departures in zip(THRESHOLD_X_ERR, rng.normal(0, spreads), strict=True):
        logs = np.log(true[name])
        apart = logs - (np.bincount(device, logs) / rows)[device]
        measured["PTHR"] *= np.exp(departures[device] * apart)
    return {"TOK": np.array(list(_DEVICES))[device], **measured}


def multi_machine(
    exponents: Sequence[float] = (1.0, -0.7, 0.5),
    *,
    prefactor: float = 1.0,
    devices: int = 12,
    rows: int | Sequence[int] = 50,
    offset_spread: float = 0.15,
    slope_spread: float = 0.1,
    x_err: ArrayLike = 0.05,
    y_err: float = 0.1,
    scatter: float = 0.05,
    outliers: float = 0.0,
    outlier_shift: float = 1.0,
    between: ArrayLike = 0.6,
    within: ArrayLike = 0.3,
    seed: Any = 0,
) -> Columns:
    """Simulate devices that each follow a power law of their own, near a common one.

    Every spread and error is the standard deviation of a natural log, so 0.05 is about 5 %.

    Parameters
    ----------
    exponents : sequence of float, default (1, -0.7, 0.5)
        Of the common law. An exponent of 0 is 0 in every device.
    prefactor : float, default 1
    devices : int, default 12
    rows : int or sequence of int, default 50
        Of every device, or of each.
    offset_spread, slope_spread : float, default 0.15 and 0.1
        How the devices differ: in their level at their own centre, and in each exponent.
    x_err, y_err, scatter : float, default 0.05, 0.1 and 0.05
        The measurement errors, and the scatter of the true y about the device's law.
    outliers, outlier_shift : float, default 0 and 1
        The share of the rows that are displaced, and what is added to their log y.
    between, within : float, default 0.6 and 0.3
        The spread of the devices' centres about x = 1, and of the true x about a centre. These and
        `x_err` may have a value for each predictor.
    seed : int or numpy.random.Generator, default 0

    Returns
    -------
    dict
        ``device``, from "D1"; ``x1``, ``x2``, ...; ``y``; and the mask ``outlier``.
    """
    rng, count, m = _generator(seed), _count(devices, "devices"), np.size(exponents)
    if np.shape(rows) not in ((), (count,)):
        raise InputError(f"rows is one number, or one for each of the {count} devices.")
    if not 0 <= outliers <= 1:
        raise InputError(f"outliers is a share, between 0 and 1; got {outliers}.")
    device = np.arange(count).repeat([_count(n, "rows") for n in np.broadcast_to(rows, count)])
    n, slopes = len(device), np.ravel(exponents)

    def draw(spread: ArrayLike, what: str, *shape: int) -> Floats:
        return rng.normal(0, _deviations(spread, shape, what))

    apart = draw(within, "within", n, m)
    true = draw(between, "between", count, m)[device] + apart
    departures = draw(slope_spread, "slope_spread", count, m) * (slopes != 0)
    y = true @ slopes + np.vecdot(apart, departures[device])
    y += draw(offset_spread, "offset_spread", count)[device]
    y += draw(scatter, "scatter", n) + draw(y_err, "y_err", n)
    x = np.exp(true + draw(x_err, "x_err", n, m))
    outlier = rng.permutation(n) < round(outliers * n)
    return {
        "device": np.array([f"D{g + 1:0{len(str(count))}}" for g in range(count)])[device],
        **{f"x{j + 1}": x[:, j] for j in range(m)},
        "y": prefactor * np.exp(y + outlier_shift * outlier),
        "outlier": outlier,
    }


def line_with_outlier(runs: int = 1, *, seed: Any = 0) -> Columns:
    """Simulate Table I of the fusion paper: ten points on ``y = 3 x``, the eighth y doubled.

    The errors are normal: 0.5 on x and 2 on y.

    Parameters
    ----------
    runs : int, default 1
        The number of independent data sets.
    seed : int or numpy.random.Generator, default 0

    Returns
    -------
    dict
        ``x``, ``y``, and ``run``, which numbers the data sets for `gls.fit_many`.
    """
    rng, true = _generator(seed), np.tile(_LINE_X, (_count(runs, "runs"), 1))
    x, y = rng.normal(true, 0.5), rng.normal(3 * true, 2.0)
    y[:, 7] *= 2
    return _by_run(x, y)


def noisy_power_law(runs: int = 1, *, seed: Any = 0) -> Columns:
    """Simulate Table II of the fusion paper: ten points on ``y = 0.8 x^1.4``.

    Both variables have normal errors of 40 %; a draw that is not positive is made again.

    Parameters
    ----------
    runs, seed
        As for `line_with_outlier`.

    Returns
    -------
    dict
        ``x``, ``y`` and ``run``.
    """
    rng, true = _generator(seed), np.tile(_POWER_X, (_count(runs, "runs"), 1))
    factors = np.zeros((2, *true.shape))
    while (again := factors <= 0).any():
        factors[again] = rng.normal(1, 0.4, np.count_nonzero(again))
    return _by_run(true * factors[0], 0.8 * true**1.4 * factors[1])


def errors_in_variables(
    n: int = 200,
    slopes: float | Sequence[float] = 1.5,
    *,
    intercept: float = 0.0,
    x_err: ArrayLike = 0.2,
    y_err: ArrayLike = 0.1,
    spread: float = 1.0,
    correlation: float = 0.0,
    scatter: float = 0.0,
    outliers: float = 0.0,
    outlier_shift: float = 3.0,
    outliers_in: str = "y",
    seed: Any = 0,
) -> Columns:
    """Simulate a plane with errors on every variable, intrinsic scatter and outliers.

    Parameters
    ----------
    n : int, default 200
        The number of rows.
    slopes : float or sequence of float, default 1.5
        One for each predictor.
    intercept : float, default 0
    x_err, y_err : float or array_like, default 0.2 and 0.1
        Standard deviations, which broadcast to the shapes of x and y.
    spread, correlation : float, default 1 and 0
        The true predictors are normal about 0, with this standard deviation and this correlation,
        from 0 up to 1, between any two.
    scatter : float, default 0
        The standard deviation of the true y about the plane.
    outliers : float, default 0
        The share of the rows that are displaced.
    outlier_shift : float, default 3
        What is added to them.
    outliers_in : {"y", "x"}
        Where: to y, or to the first predictor.
    seed : int or numpy.random.Generator, default 0

    Returns
    -------
    dict
        ``x``, ``x_err`` and ``x_true``, which are (n,) for one slope given as a number and else
        (n, predictors); ``y`` and ``y_err``; and the mask ``outlier``.
    """
    rng, n = _generator(seed), _count(n, "n")
    if outliers_in not in ("x", "y"):
        raise InputError(f'outliers_in is "x" or "y", not {outliers_in!r}.')
    if not (0 <= outliers <= 1 and 0 <= correlation < 1):
        raise InputError(
            f"outliers and correlation lie between 0 and 1; got {outliers} and {correlation}."
        )
    shape = (n, *np.shape(slopes))
    x_errors, y_errors = _deviations(x_err, shape, "x_err"), _deviations(y_err, (n,), "y_err")
    common, own = rng.normal(size=(n, 1)), rng.normal(size=(n, np.size(slopes)))
    true = _deviations(spread, (), "spread") * (
        correlation**0.5 * common + (1 - correlation) ** 0.5 * own
    )
    x = rng.normal(true.reshape(shape), x_errors)
    noise = np.hypot(y_errors, _deviations(scatter, (), "scatter"))
    y = rng.normal(intercept + true @ np.ravel(slopes), noise)
    outlier = rng.permutation(n) < round(outliers * n)
    (y if outliers_in == "y" else x.reshape(n, -1)[:, 0])[outlier] += outlier_shift
    return {
        "x": x,
        "y": y,
        "x_err": x_errors,
        "y_err": y_errors,
        "x_true": true.reshape(shape),
        "outlier": outlier,
    }


def _generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise InputError(f"seed is a whole number from 0 up, not {seed!r}.") from None


def _count(value: int, what: str) -> int:
    if not (isinstance(value, numbers.Integral) and value >= 1):
        raise InputError(f"{what} is a whole number from 1 up, not {value!r}.")
    return int(value)


def _deviations(value: ArrayLike, shape: tuple[int, ...], what: str) -> Floats:
    try:
        values = np.broadcast_to(value, shape).astype(np.float64)
    except TypeError, ValueError:
        raise InputError(f"{what} must be numbers that broadcast to shape {shape}.") from None
    if not ((values >= 0) & (values < np.inf)).all():
        raise InputError(f"{what} is a standard deviation, so finite and not negative.")
    return values


def _by_run(x: Floats, y: Floats) -> Columns:
    return {"run": np.arange(len(x)).repeat(x.shape[1]), "x": x.ravel(), "y": y.ravel()}
