"""The data that are timed. Each follows a power law, and is in a form that the peers can take."""

import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import gls

MILLION = 1_000_000
SEED = 271_828  # used nowhere else, so that nothing was tuned to these data
# Plausible errors, not published ones.
DB5_ERRORS = {"IP": 0.01, "BT": 0.015, "NEL": 0.05, "PLTH": 0.12}
DB5_ERRORS |= {"RGEO": 0.01, "KAREA": 0.05, "EPS": 0.025, "MEFF": 0.08}
WRITTEN_LAW = "c * x1**a * x2**b * x3**d"  # and as a function, `power_law`


def power_law(x, c, a, b, d):
    return c * x[0] ** a * x[1] ** b * x[2] ** d


class NoDataError(Exception):
    """The work needs a published data file."""


class Case(NamedTuple):
    """Errors are relative: one for each variable, or one for each row."""

    x: np.ndarray
    y: np.ndarray
    x_err: np.ndarray
    y_err: np.ndarray | float
    groups: np.ndarray | None
    true_slopes: np.ndarray | None = None

    @property
    def names(self):
        return [f"x{j + 1}" for j in range(self.x.shape[1])]

    @property
    def errors(self):
        """By column, as `gls.fit` takes them."""
        sizes = map(gls.relative, [*self.x_err.T, self.y_err])
        return dict(zip([*self.names, "y"], sizes, strict=True))

    def columns(self):
        columns = dict(zip(self.names, self.x.T, strict=True)) | {"y": self.y}
        return columns if self.groups is None else columns | {"group": self.groups}

    def arguments(self):
        """For `gls.fit`, from arrays."""
        x_err = self.errors
        arrays = {"x": self.x, "y": self.y, "groups": self.groups}
        return arrays | {"y_err": x_err.pop("y"), "x_err": x_err, "model": "loglinear"}

    def by_name(self, table):
        """For `gls.fit`, from a table of the `columns`."""
        return self.arguments() | {"x": self.names, "y": "y", "groups": "group", "data": table}


@lru_cache(maxsize=2)
def simulated(rows, predictors=8, groups=20, text=False):
    """Shuffled rows with correlated predictors, errors of 2 to 8 %, scatter, and offsets."""
    rng = np.random.default_rng([SEED, rows, predictors, groups])
    codes, slopes = rng.permutation(rows) % groups, np.cos(np.arange(predictors)) / 2
    x_err, y_err = rng.uniform(0.02, 0.06, predictors), 0.08
    x = rng.normal(0, 0.4, (rows, predictors))
    x += rng.normal(0, 0.3, (rows, 1))
    x += rng.normal(0, 0.3, (groups, predictors))[codes]
    y = 3 + x @ slopes + rng.normal(0, 0.15, groups)[codes]
    y += rng.normal(0, np.hypot(y_err, 0.05), rows)
    x += rng.normal(0, x_err, x.shape)
    labels = np.array([f"device {g}" for g in range(groups)], object)[codes] if text else codes
    return Case(np.exp(x, out=x), np.exp(y), x_err, y_err, labels if groups > 1 else None, slopes)


def published(name):
    if "GLS_DATA" not in os.environ:
        raise NoDataError(f"set GLS_DATA to the folder that holds {name}")
    return Path(os.environ["GLS_DATA"], name)


def db5():
    """The ITPA confinement database: 6,250 rows of 8 predictors, from 18 devices."""
    table = pd.read_csv(published("DB5.csv"))
    x, y = table[list(DB5_ERRORS)].abs().to_numpy(), table["TAUTH"].to_numpy()
    return Case(x, y, np.array(list(DB5_ERRORS.values())), 0.12, table["TOK"].to_numpy())


def galaxies():
    """The baryonic masses of 47 gas-rich galaxies, against their rotation speeds."""
    table = np.loadtxt(published("gasrichdatatable.txt"), usecols=range(2, 8))
    speed, speed_err, parts, dex = table[:, [0]], table[:, [1]], table[:, [2, 4]], table[:, [3, 5]]
    mass, mass_err = (10**parts).sum(axis=1), np.log(10) * np.hypot(*(10**parts * dex).T)
    return Case(speed, mass, speed_err / speed, mass_err / mass, None)
