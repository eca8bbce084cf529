"""Coverage of the published estimator's intervals, and of intervals for new rows and devices."""

import re
from typing import NamedTuple

import numpy as np

import gls
from benchmarks.accuracy.measures import replicates
from benchmarks.markdown import table

REPLICATES = 4000
SLOPES = np.array([1.5, 1.0, -0.8, 0.6, 1.2, -0.5, 0.9, 0.4])


class Setting(NamedTuple):
    """True predictors have spread 0.5; errors are 0.1 on each and 0.15 on y, in logs if need be."""

    n: int
    predictors: int = 1
    model: str = "linear"
    method: str = "gls"
    sigma_obs: str | None = None
    groups: int = 1
    unequal: str = ""  # errors vary fourfold "by group", or tenfold "by row"
    scatter: float = 0.0
    shots: float = 0.0  # the spread of an offset shared by each 5 rows, passed as clusters
    devices: float = 0.0  # the spread of an offset shared by each group

    def __str__(self):
        changed = {k: v for k, v in self._asdict().items() if v != self._field_defaults.get(k)}
        return ", ".join(f"{name} {value}" for name, value in changed.items())

    def draw(self, rng, n, group):
        m = self.predictors
        factor = {
            "": np.ones(n),
            "by group": 2 ** np.linspace(-1, 1, self.groups + 1)[group],
            "by row": 0.3 * 10 ** rng.random(n),
        }[self.unequal]
        x_err, y_err = np.outer(factor, np.full(m, 0.1)), 0.15 * factor
        true_x = 0.5 * rng.normal(size=(n, m))
        if self.devices:  # the first predictor is the machine's size, and the new one is largest
            true_x[:, 0] = 0.2 * true_x[:, 0] + np.append(rng.normal(0, 0.5, self.groups), 1)[group]
        shot = np.arange(n) // 5
        y = 1 + true_x @ SLOPES[:m] + self.scatter * rng.normal(size=n)
        y += self.shots * rng.normal(size=n)[shot]
        y += self.devices * rng.normal(size=self.groups + 1)[group]
        x, y = true_x + x_err * rng.normal(size=(n, m)), y + y_err * rng.normal(size=n)
        if self.model == "linear":
            return {"x": x, "y": y, "x_err": x_err, "y_err": y_err}, shot
        errors = {"x_err": gls.relative(x_err), "y_err": gls.relative(y_err)}
        return {"x": np.exp(x), "y": np.exp(y), **errors}, shot

    def trial(self, rng):
        """The first slope's error, and whether the slopes' and a new row's intervals cover."""
        group = np.arange(self.n) * self.groups // self.n
        data, shot = self.draw(rng, self.n, group)
        fit = gls.fit(
            **data,
            model=self.model,
            method=self.method,
            sigma_obs=self.sigma_obs,
            groups=group if self.groups > 1 else None,
            clusters=shot if self.shots else None,
        )
        known = None if self.devices or self.groups == 1 else 0
        new, _ = self.draw(rng, 20, np.full(20, self.groups if known is None else known))
        y = new.pop("y")
        low, high = fit.interval(**new, kind="prediction", group=known)
        _, *limits = fit.conf_int().values()
        truth = SLOPES[: self.predictors]
        confident = np.mean([lo <= b <= hi for b, (lo, hi) in zip(truth, limits, strict=True)])
        if self.devices:  # the law's value at the new device's size
            point = np.eye(self.predictors)[:1]
            ends = fit.interval(point)
            confident = float(ends[0][0] <= 1 + truth[0] <= ends[1][0])
        return fit.params["x1"] / truth[0] - 1, confident, np.mean((low <= y) & (y <= high))


TABLES = {
    "Right error bars": [
        *(Setting(n, m) for n, m in [(10, 1), (20, 1), (20, 3), (20, 8), (50, 3), (300, 8)]),
        Setting(20, 2, "loglinear"),
        *(Setting(n, 2, groups=g, unequal="by group") for n, g in [(20, 2), (24, 6), (300, 6)]),
        *(Setting(n, 2, sigma_obs="scaled", unequal="by row") for n in (20, 300)),
    ],
    "Clusters and devices": [
        *(Setting(n, 2, method="gls-robust", shots=0.15) for n in (50, 300)),
        Setting(100, 2, shots=0.05),
        *(
            Setting(30 * groups, 2, method=method, groups=groups, devices=0.15)
            for groups in (4, 7, 18)
            for method in ("gls", "gls-robust")
        ),
    ],
    "Where the published estimator is biased": [
        Setting(n, method=method, **change)
        for change in [{"unequal": "by row"}, {"scatter": 0.3}, {"model": "power"}]
        for n, method in [(50, "gls"), (2000, "gls"), (2000, "gls-robust")]
    ],
}


def measure(setting, count, seed):
    """The slope's bias and the two coverages, in percent."""
    rng = np.random.default_rng(seed)
    return 100 * np.mean([setting.trial(rng) for _ in range(count)], axis=0)


def tables(options):
    count, seed = replicates(options, REPLICATES), int(options.tuning)
    header = ["setting", "slope bias, %", "confidence, %", "prediction, %"]
    for title, settings in TABLES.items():
        chosen = [setting for setting in settings if re.search(options.k, str(setting))]
        rows = [[str(s), *(f"{v:z.1f}" for v in measure(s, count, seed))] for s in chosen]
        if rows:
            records = [dict(zip(header, row, strict=True)) for row in rows]
            yield f"calibration: {title.lower()}", table(records)
