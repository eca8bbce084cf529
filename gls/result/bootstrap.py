"""The result of `Fit.bootstrap`."""

import numbers
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from gls.arrays import Floats, Mask, read_only
from gls.exceptions import ConvergenceWarning, InputError
from gls.inference.intervals import student_quantile, upper_tail
from gls.inference.law import Law, user_values
from gls.inference.replicates import refit_replicates
from gls.models.model import Model
from gls.presentation.notation import Notation
from gls.problem.restrictions import Restrictions
from gls.result.named_points import takes_named_points
from gls.result.presentable import PresentableBootstrap
from gls.result.solution import Solution
from gls.threads import Threads

MAX_REPLICATES = 10_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(PresentableBootstrap):
    """Refits of resampled data; `Fit.bootstrap` makes them.

    Attributes
    ----------
    samples : ndarray
        (replicates, parameters), in the order of `names`. The row of a failed replicate is NaN,
        and every statistic leaves it out.
    params : dict
        The original fit's estimates.
    resample : str
        What was drawn: "rows", "clusters" or "groups".
    notation : Notation
        The fit's symbols and units.
    """

    samples: Floats
    params: dict[str, float]
    resample: str
    notation: Notation
    _law: Law
    _thetas: Floats
    _restrictions: Restrictions
    _groups: int | None  # drawn as the method's independent units, which may be few

    @property
    def model(self) -> Model:
        """The law's form."""
        return self._law.model

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters' names."""
        return self._law.model.parameters

    @property
    def failed(self) -> int:
        """The number of replicates with no verified minimum."""
        return int(np.count_nonzero(~self._good))

    @property
    def mean(self) -> dict[str, float]:
        """Each parameter's mean."""
        return self._by_name(self._enough(self.samples).mean(axis=0).tolist())

    @property
    def stderr(self) -> dict[str, float]:
        """Each parameter's standard deviation."""
        samples = self._enough(self.samples)
        return self._by_name((samples - samples[0]).std(axis=0, ddof=1).tolist())

    @property
    def cov(self) -> Floats:
        """The covariance of the parameters."""
        return np.atleast_2d(np.cov(self._enough(self.samples).T))

    def conf_int(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Return each parameter's percentile interval, as ``(low, high)`` by name.

        Where groups with effects were drawn, it is widened as Student's would be for so few.
        """
        ends, law = _percentiles(self._enough(self.samples), level), self._law
        if self._groups:
            natural = _percentiles(law.natural(self._enough(self._thetas)), level)
            natural = self._widened(natural, law.natural(), level)
            ends = user_values(law.model, self._restrictions, natural)
        return self._by_name([(low, high) for low, high in ends.T.tolist()])

    @takes_named_points
    def predict(self, x: Any) -> Any:
        """Return every replicate's prediction at points given as for `Fit.predict`.

        Returns
        -------
        ndarray
            One row for each replicate that did not fail; see also `predict_mean`,
            `predict_stderr` and `interval`.
        """
        points, shape = self._law.read(x)
        return self._law.predict(points, self._thetas[self._good]).reshape(
            len(self.samples) - self.failed, *shape
        )

    @takes_named_points
    def predict_mean(self, x: Any) -> Any:
        """Return the mean of the replicates' predictions."""
        return self._summarise(x, lambda values: values.mean(axis=0))

    @takes_named_points
    def predict_stderr(self, x: Any) -> Any:
        """Return the standard deviation of the replicates' predictions."""
        return self._summarise(x, lambda values: values.std(axis=0, ddof=1))

    @takes_named_points
    def interval(self, x: Any, level: float = 0.95) -> Any:
        """Return ``(low, high)``, the percentile confidence interval of the law's value."""
        ends = self._summarise(x, lambda values: _percentiles(values, level))
        if self._groups:
            points, shape = self._law.read(x)
            value = self._law.predict(points).reshape(shape)
            if self.model.is_multiplicative:
                ends = np.exp(self._widened(np.log(ends), np.log(value), level))
            else:
                ends = self._widened(ends, value, level)
        return ends[0], ends[1]

    def _widened(self, ends: Floats, estimate: Floats, level: float) -> Floats:
        """Return the ends moved out: replicates of g units lack tails and 1 / g of the variance."""
        assert self._groups is not None
        tails = student_quantile(self._groups - 1, level) / student_quantile(np.inf, level)
        return estimate + (ends - estimate) * tails * np.sqrt(self._groups / (self._groups - 1))

    @property
    def _good(self) -> Mask:
        return ~np.isnan(self._thetas[:, 0])

    def _enough(self, values: Floats) -> Floats:
        if len(values) - self.failed < 2:
            raise InputError(
                f"{self.failed} of {len(values)} replicates failed; statistics need two good ones."
            )
        return values[self._good]

    def _summarise(self, x: Any, statistic: Any) -> Floats:
        (points, shape), thetas = self._law.read(x), self._enough(self._thetas)
        step = max(1, (1 << 22) // len(thetas))  # never all the replicates at all the points
        firsts = range(0, max(points.shape[1], 1), step)
        found = np.concatenate(
            [statistic(self._law.predict(points[:, k : k + step], thetas)) for k in firsts], -1
        )
        return found.reshape(found.shape[:-1] + shape)[()]

    def _by_name(self, values: list[Any]) -> dict[str, Any]:
        return dict(zip(self.names, values, strict=True))


def _percentiles(values: Floats, level: float) -> Floats:
    return np.quantile(values, [1 - upper_tail(level), upper_tail(level)], axis=0)


def bootstrap(
    solution: Solution,
    notation: Notation,
    n: int,
    seed: Any,
    resample: str | None,
    workers: int | None,
    executor: Any,
    progress: bool | None,
) -> Bootstrap:
    """Return `n` replicates; `Fit.bootstrap` describes the arguments."""
    if not (isinstance(n, numbers.Integral) and 1 <= n <= MAX_REPLICATES):
        raise InputError(f"n is the number of replicates, from 1 to {MAX_REPLICATES:,}; got {n!r}.")
    try:
        entropy = np.random.default_rng(seed).integers(1 << 63, size=2).tolist()
    except TypeError, ValueError:
        raise InputError(
            f"seed is a whole number from 0 up, or a NumPy generator; got {seed!r}."
        ) from None
    problem = solution.problem
    with Threads(solution.workers if workers is None else workers) as threads:
        resample, thetas = refit_replicates(
            problem, solution.minima, n, entropy, resample, threads, executor, progress
        )
    law = solution.law
    samples = user_values(law.model, problem.restrictions, law.natural(thetas))
    values = user_values(law.model, problem.restrictions, law.natural())
    params = dict(zip(law.model.parameters, values.tolist(), strict=True))
    groups = solution.estimator.independent_groups(problem) if resample == "groups" else None
    result = Bootstrap(
        read_only(samples), params, resample, notation, law, thetas, problem.restrictions, groups
    )
    if result.failed:
        message = (
            f"{result.failed} of {n} replicates have no verified minimum: their samples are NaN, "
            "and the statistics leave them out."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return result
