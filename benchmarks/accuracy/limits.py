"""Bias and coverage when some y are only limits. docs/limits.md has the tables."""

import re
from typing import NamedTuple

import numpy as np

import gls
from benchmarks.accuracy.measures import replicates
from benchmarks.markdown import table

PAGE = "limits.md"
REPLICATES = 1000
SLOPES, LEVEL, Y_ERR = np.array([1.5, -0.8, 0.6]), 1.0, 0.1
SPREAD = 0.5  # of each true predictor
DEPTHS = 0.4  # the spread of the thresholds, where each row has its own
OUTLIER = 3.0  # ten times the noise
WRITTEN_LAW = "prefactor * x1**a"


class Setting(NamedTuple):
    """A plane, in logs unless the model is linear, whose y is hidden beyond a threshold."""

    n: int
    censored: float = 0.5
    thresholds: str = "one"  # or "by row"; or "two", an upper and a lower
    predictors: int = 1
    model: str = "linear"  # or "written"
    method: str = "gls-robust"
    x_err: float = 0.1
    scatter: float = 0.25
    skewed: bool = False  # the true predictors are exponential
    outliers: float = 0.0
    groups: int = 1
    group_effects: str | None = None
    offsets: float = 0.0  # their spread between groups
    slopes: float = 0.0

    def __str__(self):
        changed = {k: v for k, v in self._asdict().items() if v != self._field_defaults.get(k)}
        return ", ".join(f"{name} {value}" for name, value in changed.items())

    def draw(self, rng):
        """The arguments of a fit."""
        n, m, group = self.n, self.predictors, np.arange(self.n) % self.groups
        true_x = SPREAD * (
            rng.exponential(size=(n, m)) - 1 if self.skewed else rng.normal(size=(n, m))
        )
        slopes = SLOPES[:m] + self.slopes * rng.normal(size=(self.groups, m))
        law = (
            LEVEL
            + np.vecdot(true_x, slopes[group])
            + self.offsets * rng.normal(size=self.groups)[group]
        )
        noise = np.hypot(self.scatter, Y_ERR) * rng.normal(size=n)
        noise += OUTLIER * (rng.random(n) < self.outliers)
        x, y = true_x + self.x_err * rng.normal(size=(n, m)), law + noise
        depth = DEPTHS * rng.normal(size=n) * (self.thresholds == "by row")
        above = self.censored / 2 * (self.thresholds == "two")
        low, high = np.quantile(y - depth, [self.censored - above, 1 - above])
        upper, lower = y - depth < low, y - depth > high
        data = {"x": x, "y": np.clip(y, low + depth, high + depth)}
        data |= {"x_err": self.x_err, "y_err": Y_ERR, "model": self.model}
        if self.model != "linear":
            data |= {name: np.exp(data[name]) for name in ("x", "y")}
            data |= {name: gls.relative(data[name]) for name in ("x_err", "y_err")}
        if self.model == "written":
            data |= {"model": WRITTEN_LAW, "scale": "log"}
        if self.groups > 1:
            data |= {"groups": group, "group_effects": self.group_effects}
        return data | {"upper_limit": upper, "lower_limit": lower, "method": self.method}

    def fits(self, rng, count):
        """The fits of so many data sets, made together for speed."""
        sets = [self.draw(rng) for _ in range(count)]
        columns = [name for name, own in sets[0].items() if isinstance(own, np.ndarray)]
        joined = {name: np.concatenate([own[name] for own in sets]) for name in columns}
        many = gls.fit_many(by=np.arange(count).repeat(self.n), **sets[0] | joined)
        return [many[k] for k in range(count)]

    def outcome(self, fit):
        """The errors of the level and the first slope, whether each is covered, and any failure."""
        own = zip(fit.params.values(), fit.conf_int().values(), strict=True)
        found = np.array([[value, *ends] for value, ends in own][:2])
        if self.model != "linear":
            found[0] = np.log(found[0])
        errors, low, high = found.T - [LEVEL, SLOPES[0]]
        return *errors, *((low <= 0) & (high >= 0)), not fit.converged


SETTINGS = [
    Setting(30),
    Setting(200, censored=0.2),
    Setting(200),
    Setting(2000),
    Setting(200, thresholds="by row"),
    Setting(200, thresholds="two"),
    Setting(200, predictors=3),
    Setting(200, skewed=True),
    Setting(200, x_err=0.25),
    Setting(200, outliers=0.05),
    *(Setting(200, model=model) for model in ("loglinear", "power", "written")),
    Setting(300, groups=10, group_effects="none"),
    Setting(300, groups=10, group_effects="offsets", offsets=0.2),
    Setting(300, groups=10, offsets=0.2, slopes=0.2),
    Setting(300, groups=50, offsets=0.2),
    *(Setting(n, method="mle", x_err=0, scatter=0) for n in (30, 200)),
]


def measure(setting, count, seed):
    """One row of the table."""
    fits = setting.fits(np.random.default_rng(seed), count)
    trials = np.array([setting.outcome(fit) for fit in fits], float)
    (level, slope, *covered, failed), spreads = trials.mean(axis=0), trials.std(axis=0)
    return {
        "setting": str(setting),
        "level: bias (spread)": f"{level:z.3f} ({spreads[0]:.3f})",
        "slope: bias (spread)": f"{slope:z.3f} ({spreads[1]:.3f})",
        "coverage, %": ", ".join(f"{100 * own:.1f}" for own in covered),
        "not converged": round(failed * count),
    }


def tables(options):
    count, seed = replicates(options, REPLICATES), int(options.tuning)
    chosen = [setting for setting in SETTINGS if re.search(options.k, str(setting))]
    if chosen:
        yield "limits", table([measure(setting, count, seed) for setting in chosen])
