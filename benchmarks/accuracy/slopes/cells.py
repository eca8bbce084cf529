"""The design of the study, fixed before any result was seen, and its simulated data."""

import itertools
import zlib
from typing import NamedTuple

import numpy as np

REPLICATES = {20: 100, 50: 100, 100: 120, 300: 100, 400: 200, 1000: 60, 10_000: 20}  # by rows
INTERCEPT, X_SPREAD, X_CORRELATION, Y_ERR, DISPLACEMENT = 2.0, 0.5, 0.5, 0.1, 3.0
SMALL_X_ERR, LARGE_X_ERR, SCATTER = 0.05, 0.2, 0.3
FIRST_TUNING_REPLICATE = 1_000_000
ERROR_PATTERNS = 40  # few enough for the likelihood to work from each pattern's moments


class Sample(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    x_err: np.ndarray
    y_err: np.ndarray

    def rows(self, keep):
        return Sample(*(column[keep] for column in self))


class Cell(NamedTuple):
    n: int
    predictors: int
    outliers_in: str
    outlier_percent: int
    x_err: float
    scatter: float
    unequal: bool = False
    heavy_tails: bool = False
    skewed: bool = False

    def __str__(self):
        optional = {
            "unequal": self.unequal,
            f"scatter {self.scatter}": self.scatter,
            f"{self.outlier_percent}% {self.outliers_in}-outliers": self.outlier_percent,
            "heavy tails": self.heavy_tails,
            "skewed": self.skewed,
        }
        fixed = [f"n={self.n}", f"m={self.predictors}", f"x_err {self.x_err}"]
        return ", ".join(fixed + [text for text, present in optional.items() if present])

    @property
    def slopes(self):
        """Of mixed signs and length 1.5, so that x errors weigh the same for any m."""
        pattern = np.array([1.5, 1.0, -0.8, 0.6, 1.2, -0.5, 0.9, 0.4])[: self.predictors]
        return 1.5 * pattern / np.linalg.norm(pattern)

    def draw(self, replicate, fresh=100):
        """Return a data set, its mask of outliers, and further clean rows to predict."""
        rng = np.random.default_rng([zlib.crc32(repr(tuple(self)).encode()), replicate])
        true_x, everything = self._clean(rng, self.n + fresh)
        sample = everything.rows(slice(self.n))
        # Outliers in y all lie on one side in x, so that they tilt the line.
        first = true_x[: self.n, 0]
        eligible = np.argsort(first)[self.n // 2 :] if self.outliers_in == "y" else self.n
        outliers = np.zeros(self.n, bool)
        outliers[rng.choice(eligible, self.n * self.outlier_percent // 100, replace=False)] = True
        (sample.y if self.outliers_in == "y" else sample.x[:, 0])[outliers] += DISPLACEMENT
        return sample, outliers, everything.rows(slice(self.n, None))

    def _clean(self, rng, n):
        m = self.predictors
        source = (
            (rng.gamma(2, size=(n, m)) - 2) / 2**0.5 if self.skewed else rng.normal(size=(n, m))
        )
        correlation = X_CORRELATION ** np.abs(np.subtract.outer(range(m), range(m)))
        true_x = X_SPREAD * source @ np.linalg.cholesky(correlation).T
        patterns = 10 ** (self.unequal * rng.random((ERROR_PATTERNS, m + 1)))
        patterns *= [*[self.x_err] * m, Y_ERR] / np.sqrt(np.mean(patterns**2, axis=0))
        errors = patterns[rng.integers(ERROR_PATTERNS, size=n)]
        shape = (n, m + 2)
        noise = rng.standard_t(4, shape) / 2**0.5 if self.heavy_tails else rng.normal(size=shape)
        x_err, y_err = errors[:, :m], errors[:, m]
        y = INTERCEPT + true_x @ self.slopes + y_err * noise[:, m] + self.scatter * noise[:, -1]
        return true_x, Sample(true_x + x_err * noise[:, :m], y, x_err, y_err)


def _orthogonal_array(flip=0):
    """Cross rows, predictors and outliers fully; spread the five two-level factors evenly.

    Each block is a 16-run fractional factorial with signs of its own, so any two factors meet
    equally often at every pair of their levels. `flip` gives the opposite level of each.
    """
    sizes = [(20, 300), (50, 1000), (100, 10_000)]
    outliers = [(("", 0), ("", 0)), (("y", 10), ("y", 20)), (("x", 10), ("x", 20))]
    words = [0b1110, 0b1101, 0b1011, 0b0111, 0b1111]
    for block, (size, outlier) in enumerate(itertools.product(sizes, outliers)):
        for run in range(16):
            large, scatter, *rest = (
                bool(((run & word).bit_count() + (7 * block >> place) + flip) & 1)
                for place, word in enumerate(words)
            )
            yield Cell(
                size[run >> 3],
                2 ** (run & 3),
                *outlier[run >> 2 & 1],
                LARGE_X_ERR if large else SMALL_X_ERR,
                SCATTER * scatter,
                *rest,
            )


_INTRODUCTORY = [
    Cell(400, 1, *outliers, LARGE_X_ERR, scatter)
    for outliers in [("", 0), ("y", 10)]
    for scatter in [0.0, SCATTER]
]
CELLS = _INTRODUCTORY + sorted(_orthogonal_array())
TUNING_CELLS = sorted(_orthogonal_array(flip=1))
