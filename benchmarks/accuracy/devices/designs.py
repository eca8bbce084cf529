"""The designs, fixed before any result was seen, and their simulated databases."""

import zlib
from typing import NamedTuple

import numpy as np

SLOPES = np.array([1.0, -0.7, 1.5, 0.4, -0.5])
INTERCEPT, Y_ERR, SCATTER = 1.0, 0.08, 0.06
WITHIN, BETWEEN, CORRELATION = 0.3, 0.5, 0.5  # of true x: about a device's centre; of the centres
OUTLIER_SHIFTS = 6, 20  # in units of a row's noise
WRONG_SHIFT = 15  # in units of the noise and offset together


class Design(NamedTuple):
    devices: int
    rows: tuple[int, int]  # each device's are log-uniform between these
    offsets: float = 0  # their spread, over a row's noise
    slopes: float = 0  # the spread of each, between devices
    x_err: float = 0.1
    outliers: int = 0  # per cent
    predictors: int = 2
    constant: bool = False  # the last predictor's true value is constant within a device
    unlike: bool = False  # devices differ ninefold in their spreads of x, and in their scatter
    wrong: bool = False  # one device lies far off the law, with its first slope reversed

    def __str__(self):
        optional = {
            f"offsets {self.offsets}": self.offsets,
            f"slopes {self.slopes}": self.slopes,
            f"x_err {self.x_err}": True,
            f"{self.outliers} % outliers": self.outliers,
            "constant x": self.constant,
            "unlike": self.unlike,
            "wrong device": self.wrong,
        }
        size = f"{self.devices} devices of {self.rows[0]}-{self.rows[1]}, m={self.predictors}"
        return ", ".join([size, *(text for text, present in optional.items() if present)])

    @property
    def truth(self):
        return SLOPES[: self.predictors]

    @property
    def is_plain(self):
        """Whether a mixed model with random offsets is exactly right."""
        return not (self.x_err or self.slopes or self.outliers or self.unlike or self.wrong)

    @property
    def replicates(self):
        """Fewer of the larger databases, so that every design takes about as long."""
        low, high = self.rows
        rows = self.devices * (high - low) / np.log(high / low)
        return int(np.clip(round(1400 / (1 + rows / 3000 + self.devices / 100), -1), 200, 1400))

    def draw(self, replicate):
        """Return x, y and each row's device. Sizes and centres are drawn afresh each time."""
        rng = np.random.default_rng([zlib.crc32(str(self).encode()), replicate])
        count, m = self.devices, self.predictors
        sizes = np.exp(rng.uniform(*np.log(self.rows), count)).round().astype(int)
        sizes[:2] = self.rows
        device = np.repeat(np.arange(count), sizes)
        n = len(device)

        root = np.linalg.cholesky(CORRELATION ** np.abs(np.subtract.outer(range(m), range(m))))
        centres = BETWEEN * rng.normal(size=(count, m)) @ root.T
        spreads = WITHIN * 3 ** (self.unlike * rng.uniform(-1, 1, (count, m)))
        spreads[:, -1] *= not self.constant
        local = spreads[device] * (rng.normal(size=(n, m)) @ root.T)
        scatter = SCATTER * 3 ** (self.unlike * rng.uniform(-1, 1, count))
        noise = np.sqrt(Y_ERR**2 + SCATTER**2 + self.x_err**2 * self.truth @ self.truth)

        offsets = self.offsets * noise * rng.normal(size=count)
        slopes = self.truth + self.slopes * rng.normal(size=(count, m))
        if self.wrong:
            offsets[-1] = WRONG_SHIFT * noise * np.hypot(1, self.offsets)
            slopes[-1, 0] *= -1
        y = (INTERCEPT + centres @ self.truth + offsets)[device]
        y += np.sum(local * slopes[device], axis=1)
        y += np.hypot(Y_ERR, scatter)[device] * rng.normal(size=n)
        # Outliers lie to one side in x and in y, so that they tilt each device's line.
        bad = (local[:, 0] > 0) & (rng.random(n) < 2 * self.outliers / 100)
        y[bad] += noise * rng.uniform(*OUTLIER_SHIFTS, bad.sum())
        return centres[device] + local + self.x_err * rng.normal(size=(n, m)), y, device

    def batch(self, replicates):
        """Return the arguments of gls.fit_many."""
        draws = [self.draw(replicate) for replicate in replicates]
        x, y, device = map(np.concatenate, zip(*draws, strict=True))
        by = np.repeat(replicates, [len(draw[1]) for draw in draws])
        return {"x": x, "y": y, "x_err": self.x_err, "y_err": Y_ERR, "groups": device, "by": by}


REPORTED = [
    # Devices alike.
    Design(4, (10, 200)),
    Design(18, (2, 2000), predictors=3),
    Design(18, (5, 100), outliers=10),
    Design(500, (1, 6)),
    # Offsets.
    Design(4, (10, 200), 3),
    Design(7, (5, 300), 1, predictors=3),
    Design(8, (5, 300), 50),
    Design(18, (2, 2000), 1, predictors=3),
    Design(18, (5, 100), 10, x_err=0.2),
    Design(100, (1, 30), 3),
    Design(500, (1, 6), 1),
    # Offsets and slopes.
    Design(4, (10, 200), 3, 0.15),
    Design(8, (5, 300), 1, 0.3),
    Design(18, (2, 2000), 2, 0.15, predictors=5),
    Design(100, (1, 30), 10, 0.15),
    # Outliers.
    Design(6, (10, 200), 50, outliers=10),
    Design(18, (2, 500), 2, 0.15, outliers=5, predictors=3),
    Design(100, (1, 30), 3, outliers=10),
    # Awkward devices.
    Design(6, (10, 200), 2, constant=True),
    Design(18, (2, 500), 2, 0.15, predictors=3, constant=True),
    Design(18, (2, 500), 2, unlike=True),
    Design(30, (2, 200), 3, 0.15, outliers=5, predictors=3, constant=True, unlike=True),
    Design(12, (5, 200), 1, wrong=True),
    # No errors on x.
    Design(8, (5, 100), 3, x_err=0),
    Design(40, (1, 50), 1, x_err=0, predictors=3, constant=True),
    # Two and three groups.
    Design(2, (20, 100), 3),
    Design(2, (20, 100), 3, 0.15),
    Design(3, (10, 200), 3, 0.15),
    Design(3, (10, 200), 3, constant=True),
]
TUNING = [
    Design(5, (8, 150), predictors=3),
    Design(15, (1, 1500)),
    Design(25, (4, 80), outliers=8),
    Design(400, (1, 8), x_err=0.12),
    Design(4, (15, 300), 5),
    Design(6, (4, 200), 0.5, predictors=3),
    Design(10, (3, 200), 40),
    Design(15, (1, 1500), 2, predictors=4),
    Design(20, (4, 120), 5, x_err=0.2),
    Design(80, (1, 40), 2),
    Design(400, (1, 8), 2),
    Design(5, (8, 150), 2, 0.2),
    Design(9, (4, 400), 3, 0.25),
    Design(15, (1, 1500), 1, 0.1, predictors=4),
    Design(80, (1, 40), 20, 0.2),
    Design(5, (15, 150), 30, outliers=10),
    Design(20, (3, 400), 1, 0.2, outliers=6, predictors=3),
    Design(120, (1, 20), 5, outliers=10),
    Design(7, (8, 150), 1, constant=True),
    Design(16, (3, 400), 3, 0.1, predictors=3, constant=True),
    Design(20, (3, 400), 1, unlike=True),
    Design(25, (1, 300), 2, 0.2, outliers=6, predictors=4, constant=True, unlike=True),
    Design(10, (8, 150), 2, wrong=True),
    Design(10, (4, 80), 2, x_err=0),
    Design(30, (1, 60), 2, x_err=0, predictors=3, constant=True),
    Design(2, (15, 150), 5),
    Design(2, (15, 150), 2, 0.2),
    Design(3, (15, 150), 2, 0.2),
    Design(3, (15, 150), 2, constant=True),
]
