"""A problem from a seed: first its factors, then its rows. Nothing here looks at a fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import gls

FEWEST_ROWS, MOST_ROWS = 5, 100_000
THINNED_FROM = 1000  # rows; beyond, every decade of sizes takes as long as the one before
SPREAD, CORRELATION = 0.4, 0.5  # of true x, or its log, within a device
MOST_RELATIVE = 0.3  # the largest scatter or offset of a quantity that must be positive
CLIP = 0.9  # relative noise on such a quantity is cut off here, on both sides alike
OUTLIER_SHIFTS = 8, 20  # in units of the row's noise
TAIL_DOF = 4


def saturation(x, top, half):
    return top * x / (half + x)


def decay(x, height, time, floor):
    return height * np.exp(-x / time) + floor


def peak(x, height, centre, width, floor):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + floor


def two_terms(x, a, b, power):
    return a * x[0] ** power + b * x[1]


class Curve(NamedTuple):
    function: Callable
    predictors: int
    typical: dict[str, float]  # for x near 1


CURVES = {
    "saturation": Curve(saturation, 1, {"top": 5, "half": 0.8}),
    "decay": Curve(decay, 1, {"height": 8, "time": 0.7, "floor": 1}),
    "peak": Curve(peak, 1, {"height": 4, "centre": 1.1, "width": 0.35, "floor": 2}),
    "two terms": Curve(two_terms, 2, {"a": 2, "b": 1, "power": 1.5}),
}


class Factors(NamedTuple):
    rows: int
    predictors: int
    model: str  # a built-in one, or a key of CURVES
    devices: int  # 1 is no groups
    offsets: float  # their spread, over a typical row's noise
    slopes: float  # the spread of each, between devices
    errors: str
    x_error: float  # over the spread of true x
    y_error: float  # over a typical y; absolute for a plane whose y may have either sign
    scatter: float  # over y_error
    relative_scatter: bool
    tails: str
    outliers: str
    skewed: bool

    def __str__(self):
        return ", ".join(f"{name} {value}" for name, value in self._asdict().items() if value)

    @property
    def is_power_law(self):
        return self.model in ("loglinear", "power")

    @property
    def is_positive(self):
        """Whether true x is the exponential of what is drawn, and y is positive."""
        return self.model != "linear" or self.errors == "percent"

    @property
    def in_logs(self):
        """Whether y's scatter, and a curve's offsets, are normal in the log."""
        return self.model == "loglinear" or self.errors == "dex"


class Problem(NamedTuple):
    factors: Factors
    arguments: dict  # of gls.fit
    truth: dict[str, float]
    well_determined: bool
    outliers: np.ndarray


def factors(seed):
    rng = np.random.default_rng([seed, 0])

    def pick(*levels):
        return levels[rng.integers(len(levels))]

    rows = _rows(rng)
    model = pick("linear", "loglinear", "power", "function")
    if model == "function":
        model = pick(*(name for name, curve in CURVES.items() if rows > 2 * len(curve.typical)))
        predictors, size = CURVES[model].predictors, len(CURVES[model].typical)
    else:
        predictors = pick(*(m for m in (1, 1, 2, 3, 5, 8) if rows > 2 * (m + 1)))
        size = predictors + 1
    counts = [count for count in (2, 3, 5, 8, 18, 50, 200) if rows >= 3 * count + size]
    devices = pick(1, pick(*counts)) if counts else 1
    grouped = devices > 1
    forms = ["constant", "by row", "percent", "none"]
    errors = pick(*forms, *["by group"] * grouped, *["dex"] * (model != "linear"))
    relative = pick(False, True) if model in CURVES else model != "linear"
    return Factors(
        rows,
        predictors,
        model,
        devices,
        offsets=pick(0, 1, 3, 10) * grouped,
        slopes=pick(0, 0.15) if grouped and model not in CURVES else 0,
        errors=errors,
        x_error=0 if errors == "none" else pick(0, 0.1, 0.3, 0.7),
        y_error=pick(0.02, 0.05, 0.15),
        scatter=1 if errors == "none" else pick(0, 1, 3),
        relative_scatter=relative or errors == "dex",
        tails=pick("normal", "normal", "heavy"),
        outliers=pick("none", "none", "in y", "in x") if rows >= 5 * size else "none",
        skewed=pick(False, True),
    )


def _rows(rng):
    while True:
        rows = round(np.exp(rng.uniform(np.log(FEWEST_ROWS), np.log(MOST_ROWS))))
        if rng.random() < THINNED_FROM / rows:
            return rows


def draw(seed):
    """Return the problem; `gls.fit(**draw(seed).arguments)` fits it."""
    f, rng = factors(seed), np.random.default_rng([seed, 1])
    device = _devices(f, rng)
    x, local = _true_x(f, rng, device)
    truth = _parameters(f, rng)
    values = np.array(list(truth.values()))
    mean = _law(f, x, values)
    typical = np.median(mean) if f.is_positive else 1.0

    x_bars = [_error_bar(f, rng, column, f.x_error * SPREAD, device) for column in x.T]
    y_bar = _error_bar(f, rng, mean, f.y_error * (f.errors != "none"), device)
    scatter = min(f.scatter * f.y_error, MOST_RELATIVE) * (mean if f.relative_scatter else typical)
    x_sigma = np.column_stack([bar.sigma(column) for bar, column in zip(x_bars, x.T, strict=True)])
    gradient = _derivatives(lambda step: _law(f, x + step, values), f.predictors)
    noise = np.sqrt(y_bar.sigma(mean) ** 2 + scatter**2 + np.sum((gradient * x_sigma) ** 2, axis=1))

    by_factor = f.is_power_law or f.in_logs  # else a device's departure is added
    unit = mean if by_factor else np.ones(f.rows)
    offset = f.offsets * np.median(noise / unit)
    if f.is_positive:
        offset = min(offset, MOST_RELATIVE * np.median(mean / unit))
    departure = offset * rng.normal(size=f.devices)[device]
    departure += f.slopes * np.sum(local * rng.normal(size=(f.devices, f.predictors))[device], 1)
    own = mean * np.exp(departure) if by_factor else mean + departure
    gain = own / mean if by_factor else 1

    y = _perturb(f, own, scatter * gain * _deviates(f, rng), f.in_logs)
    y = y_bar.measure(f, y, _deviates(f, rng))
    measured = np.column_stack(
        [b.measure(f, c, rng.normal(size=f.rows)) for b, c in zip(x_bars, x.T, strict=True)]
    )
    outliers = _displace(f, rng, measured, y, x, values, noise, gain)

    arguments = {"x": measured[:, 0] if f.predictors == 1 else measured, "y": y, "model": f.model}
    names = ["x"] if f.predictors == 1 else [f"x{j + 1}" for j in range(f.predictors)]
    if f.errors != "none":
        arguments["y_err"] = y_bar.stated
    if f.x_error:
        arguments["x_err"] = {name: bar.stated for name, bar in zip(names, x_bars, strict=True)}
    if f.devices > 1:
        arguments["groups"] = device
    if f.model in CURVES:  # a guess such as one reads off a plot
        arguments["model"] = CURVES[f.model].function
        arguments["start"] = {k: v * np.exp(rng.uniform(-0.2, 0.2)) for k, v in truth.items()}

    clean = ~outliers
    jacobian = _derivatives(lambda step: _law(f, x, values + step), len(values))
    columns = (jacobian / unit[:, None], noise / unit, device)
    errors = _oracle_errors(f, *(column[clean] for column in columns), offset)
    determined = _is_well_determined(f, values, errors, x[clean], x_sigma[clean])
    return Problem(f, arguments, truth, determined, outliers)


def _devices(f, rng):
    """Return each row's device; their expected sizes span a factor of 30, and none is empty."""
    shares = 30 ** rng.random(f.devices)
    sizes = 1 + rng.multinomial(f.rows - f.devices, shares / shares.sum())
    return np.repeat(np.arange(f.devices), sizes)


def _true_x(f, rng, device):
    """Return x, and its distance from the device's centre, in logs for a power law."""
    m = f.predictors
    root = np.linalg.cholesky(CORRELATION ** np.abs(np.subtract.outer(range(m), range(m))))
    shape = f.rows, m
    source = (rng.gamma(4, size=shape) - 4) / 2 if f.skewed else rng.normal(size=shape)
    centres = (f.devices > 1) * SPREAD * rng.normal(size=(f.devices, m))[device] @ root.T
    local = SPREAD * source @ root.T
    if not f.is_positive:
        return centres + local, local
    x = np.exp(centres + local)
    if f.is_power_law:
        return x, local
    mean_factor = np.exp(SPREAD**2 / 2)
    return x, x - mean_factor * np.exp(centres)


def _parameters(f, rng):
    if f.model in CURVES:
        return {k: v * np.exp(rng.uniform(-0.2, 0.2)) for k, v in CURVES[f.model].typical.items()}
    slopes = rng.uniform(0.5, 2, f.predictors) / np.sqrt(f.predictors)
    if f.is_power_law or not f.is_positive:
        slopes *= rng.choice([-1, 1], f.predictors)
    names = ["x"] if f.predictors == 1 else [f"x{j + 1}" for j in range(f.predictors)]
    level = {"prefactor" if f.is_power_law else "intercept": rng.uniform(0.5, 3)}
    return level | dict(zip(names, slopes.tolist(), strict=True))


def _law(f, x, values):
    if f.model in CURVES:
        return CURVES[f.model].function(x[:, 0] if f.predictors == 1 else x.T, *values)
    if f.is_power_law:
        return values[0] * np.exp(np.log(x) @ values[1:])
    return values[0] + x @ values[1:]


def _derivatives(function, size, step=1e-6):
    return np.column_stack([function(h) - function(-h) for h in step * np.eye(size)]) / (2 * step)


def _deviates(f, rng):
    if f.tails == "heavy":
        return rng.standard_t(TAIL_DOF, f.rows) * np.sqrt(1 - 2 / TAIL_DOF)
    return rng.normal(size=f.rows)


def _perturb(f, values, noise, in_logs):
    if in_logs:
        return values * np.exp(noise / values)
    if f.is_power_law:
        noise = np.clip(noise, -CLIP * values, CLIP * values)
    return values + noise


class ErrorBar(NamedTuple):
    stated: object  # as gls.fit takes it
    size: np.ndarray | float
    relative: bool

    def sigma(self, true):
        return self.size * (np.abs(true) if self.relative else np.ones(len(true)))

    def measure(self, f, true, deviates):
        return _perturb(f, true, self.sigma(true) * deviates, self.relative and f.in_logs)


def _error_bar(f, rng, true, size, device):
    if f.errors == "percent":
        return ErrorBar(f"{100 * size:g}%", size, True)
    if f.errors == "dex":
        return ErrorBar(gls.dex(size / np.log(10)), size, True)
    labels = {"by row": np.arange(f.rows), "by group": device}.get(f.errors, np.zeros(f.rows, int))
    count = labels.max() + 1
    sizes = size * (2 ** rng.uniform(-1.5, 1, count) if count > 1 else np.ones(1))
    if f.is_positive:  # in proportion to the values that share the bar, and well below the least
        least = np.full(count, np.inf)
        np.minimum.at(least, labels, true)
        typical = np.exp(np.bincount(labels, np.log(true)) / np.bincount(labels))
        sizes = np.minimum(sizes * typical, MOST_RELATIVE * least)
    if f.errors == "by group":
        return ErrorBar(gls.by_group(dict(enumerate(sizes.tolist()))), sizes[labels], False)
    return ErrorBar(sizes if f.errors == "by row" else sizes.item(), sizes[labels], False)


def _displace(f, rng, measured, y, x, values, noise, gain):
    """Move 2 to 10 % of the rows, all one way, in place; return their mask."""
    chosen = np.zeros(f.rows, bool)
    if f.outliers == "none":
        return chosen
    chosen[rng.choice(f.rows, max(int(f.rows * rng.uniform(0.02, 0.1)), 1), replace=False)] = True
    shift, mean = noise * rng.uniform(*OUTLIER_SHIFTS, f.rows), _law(f, x, values)
    if f.outliers == "in y":
        y[chosen] = _perturb_upward(f, y, shift, mean, gain)[chosen]
        return chosen
    moved = x.copy()
    if f.model in CURVES:
        moved[:, 0] *= rng.uniform(3, 10, f.rows)
        # Where the curve is flat such a row stays near it, and no method could tell.
        chosen &= np.abs(_law(f, moved, values) - mean) > OUTLIER_SHIFTS[0] * noise
    elif f.is_power_law:  # the way that lowers the law, which a residual on any scale shows
        moved[:, 0] *= np.exp(-np.minimum(shift / mean, 5) / values[1])
    else:
        moved[:, 0] += shift / abs(values[1])
    ratio = moved[:, 0] / x[:, 0]
    first = measured[:, 0] * ratio if f.is_power_law else measured[:, 0] + (moved - x)[:, 0]
    measured[chosen, 0] = first[chosen]
    return chosen


def _perturb_upward(f, y, shift, mean, gain):
    return y * np.exp(shift / mean) if f.in_logs else y + shift * gain


def _oracle_errors(f, jacobian, noise, device, offset):
    """Return the errors of generalised least squares, given true x and every variance."""
    weighted = jacobian / noise[:, None] ** 2
    sums = np.column_stack([np.bincount(device, column) for column in weighted.T])
    shares = offset**2 / (1 + offset**2 * np.bincount(device, noise**-2))
    information = jacobian.T @ weighted - sums.T @ (shares[:, None] * sums)
    variances = np.abs(np.diag(np.linalg.inv(information)))
    return np.sqrt(variances + f.slopes**2 / f.devices)


def _is_well_determined(f, values, errors, x, x_sigma):
    """Whether x spreads twice its errors every way, and the oracle has each shape to a fifth."""
    if f.is_power_law:
        x, x_sigma = np.log(x), x_sigma / x
    noise = np.diag(np.mean(x_sigma**2, axis=0))
    resolved = np.linalg.eigvalsh(np.atleast_2d(np.cov(x.T)) - 2**2 * noise).min() > 0
    shapes = slice(None) if f.model in CURVES else slice(1, None)
    return bool(resolved and np.all(errors[shapes] < np.abs(values[shapes]) / 5))
