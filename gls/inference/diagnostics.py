"""What can undermine a scaling law: collinearity, a dominant device, a far extrapolation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gls import _kernels
from gls.arrays import Floats, reciprocal
from gls.inference.law import Law
from gls.problem.problem import Problem
from gls.solver.passes import CHUNK

EDGE = 1e-9  # standard deviations: a point no further past a range is on it, but for rounding


@dataclass(frozen=True)
class Cloud:
    """Where the predictors lie, as the kernels hold them (logs for a power law, normalised)."""

    mean: Floats
    covariance: Floats
    noise: Floats  # the typical covariance of their errors
    low: Floats
    high: Floats
    radius: float  # the Mahalanobis distance of the farthest row


@dataclass(frozen=True)
class Collinearity:
    """How much independent variation each predictor has, beside its error bars.

    Attributes
    ----------
    vif : dict
        By predictor, the variance inflation factor: its variance over what the others leave.
    noise_share : dict
        By predictor, the share of what the others leave that is only measurement error. Least
        squares shrinks the coefficient by about this share; above 0.5 the data barely set it.
    weakest : dict
        The combination of predictors (their logs, for a power law) that varies least beside its
        error, as a multiple of each.
    signal_to_noise : float
        That combination's standard deviation over its error; 1 means error alone.
    """

    vif: dict[str, float]
    noise_share: dict[str, float]
    weakest: dict[str, float]
    signal_to_noise: float

    def __str__(self) -> str:
        lines = [
            f"{name}: variance inflation {vif:.3g}, noise share {self.noise_share[name]:.2f}, "
            f"{self.weakest[name]:+.2f} in the weakest combination"
            for name, vif in self.vif.items()
        ]
        return "\n".join([*lines, f"Its signal to noise is {self.signal_to_noise:.3g}."])


@dataclass(frozen=True)
class Influence:
    """What each group does to the fit, to first order; `Fit.leave_one_out` refits instead.

    Attributes
    ----------
    labels : list
    leverage : ndarray
        Each group's share of the information; they add up to 1.
    shift : dict
        By parameter, its change without each group, in standard errors.
    """

    labels: list[Any]
    leverage: Floats
    shift: dict[str, Floats]

    def __str__(self) -> str:
        lines = []
        for g in np.argsort(-self.leverage, kind="stable")[:20]:
            _, name = max((abs(own[g]), name) for name, own in self.shift.items())
            moved = f"{name} moves most, by {self.shift[name][g]:+.1f} standard errors"
            lines.append(f"{self.labels[g]}: leverage {self.leverage[g]:.3f}; without it {moved}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Extrapolation:
    """How far some points lie from the data.

    Attributes
    ----------
    distance : float or ndarray
        The Mahalanobis distance from the predictors' mean (in logs, for a power law).
    ratio : float or ndarray
        That over the distance of the farthest row; above 1 is outside the data.
    beyond : dict
        By predictor, the distance past its range in standard deviations: 0 inside, negative below.
    """

    distance: Floats
    ratio: Floats
    beyond: dict[str, Floats]

    def __str__(self) -> str:
        outside = ", ".join(name for name, own in self.beyond.items() if np.any(own)) or "none"
        ratio = f"{np.max(self.ratio):.2f} times as far from the centre as the farthest row"
        return f"{'Up to ' * (np.size(self.ratio) > 1)}{ratio}. Beyond their range: {outside}."


def measure_cloud(problem: Problem) -> Cloud:
    """Return the predictors' moments and extent, over the rows with weight."""
    table, weights = problem.table, problem.table.weights()
    m, shares = table.n_predictors, weights / weights.sum()
    columns, owners = table.columns[:m, : len(weights)], np.zeros(CHUNK, np.intp)
    parts = [slice(first, first + CHUNK) for first in range(0, len(weights), CHUNK)]
    mean, gram = columns @ shares, np.zeros((1, m, m))
    low, high, farthest = mean, mean, 0.0

    def chunk(part: slice) -> Floats:
        x = columns[:, part]
        return np.where(weights[part] > 0, x, mean[:, None]) if table.weighted else x

    for part in parts:
        x = chunk(part)
        low, high = np.minimum(low, x.min(axis=1)), np.maximum(high, x.max(axis=1))
        _kernels.kernel.add_grams(x - mean[:, None], shares[part], owners[: x.shape[1]], gram)
    precision = _precision(gram[0])[None].copy()
    for x in map(chunk, parts):
        forms = _kernels.kernel.quadratic_forms(x - mean[:, None], precision, owners[: x.shape[1]])
        farthest = max(farthest, float(forms.max()))
    noise, typical = np.zeros((m, m)), np.zeros(m)
    by_group = table.group_sums(shares)
    for term, (first, second, column) in enumerate(table.terms.tolist()):
        if not second:
            continue
        level = table.levels[:, term] @ by_group if column < 0 else table.covariance(term) @ shares
        noise[first - 1, second - 1] = noise[second - 1, first - 1] = level
        if first == second:
            is_shared = column < 0 and not np.ptp(table.levels[:, term])
            typical[first - 1] = (
                level if is_shared else np.median(table.covariance(term)[shares > 0])
            )
    # The mean correlations, at the median sizes: a few large error bars would set a mean square.
    sizes = np.sqrt(typical * reciprocal(np.diag(noise)))
    noise *= np.outer(sizes, sizes)
    return Cloud(mean, gram[0], noise, low, high, farthest**0.5)


def collinearity(law: Law, cloud: Cloud) -> Collinearity:
    """Return the predictors' collinearity."""
    precision, names = _precision(cloud.covariance), law.model.predictors
    # Column j of the precision is the residual of predictor j on the others.
    shares = np.diag(precision @ cloud.noise @ precision) * reciprocal(np.diag(precision))
    sizes = np.sqrt(np.diag(cloud.covariance))
    against = cloud.noise if cloud.noise.any() else np.diag(sizes**2)
    values, vectors = np.linalg.eig(precision @ against)
    weakest = vectors[:, values.real.argmax()].real
    leading = np.abs(weakest * sizes).argmax()
    weakest = weakest / law.scales[:-1]
    weakest /= weakest[leading]
    worst = values.real.max() if cloud.noise.any() else 0.0
    columns = np.diag(precision) * sizes**2, shares, weakest
    vif, noise_share, combination = (dict(zip(names, own.tolist(), strict=True)) for own in columns)
    return Collinearity(vif, noise_share, combination, float(worst**-0.5) if worst > 0 else np.inf)


def extrapolation(law: Law, cloud: Cloud, points: Floats, shape: tuple[int, ...]) -> Extrapolation:
    """Return how far the points lie from the data."""
    x = law.normalised(points)
    distance = _mahalanobis(x - cloud.mean[:, None], _precision(cloud.covariance))
    distance = distance.reshape(shape)[()]
    past = x - np.clip(x, cloud.low[:, None], cloud.high[:, None])
    past *= reciprocal(np.sqrt(np.diag(cloud.covariance)))[:, None]
    past[np.abs(past) < EDGE] = 0
    beyond = {
        name: own.reshape(shape)[()]
        for name, own in zip(law.model.numeric_predictors, past, strict=False)
    }
    return Extrapolation(distance, distance / (cloud.radius or np.nan), beyond)


def ranges(law: Law, cloud: Cloud) -> dict[str, tuple[float, float]]:
    """Return each numeric predictor's least and greatest value."""
    ends = np.array([cloud.low, cloud.high]) * law.scales[:-1] + law.centres[:-1]
    names = law.model.numeric_predictors
    low, high = (np.exp(ends) if law.model.logs_x else ends)[:, : len(names)].tolist()
    return dict(zip(names, zip(low, high, strict=True), strict=True))


def _precision(covariance: Floats) -> Floats:
    inverse = reciprocal(np.sqrt(np.diag(covariance)))
    outer = np.outer(inverse, inverse)
    return np.linalg.pinv(covariance * outer, hermitian=True) * outer


def _mahalanobis(offsets: Floats, precision: Floats) -> Floats:
    return np.sqrt(np.maximum(((precision @ offsets) * offsets).sum(axis=0), 0))
