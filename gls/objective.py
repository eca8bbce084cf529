"""The GLS sum as a function, for users' own optimisers and samplers."""

from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.estimators.choice import read_problem
from gls.estimators.gls import Gls
from gls.exceptions import InputError
from gls.inference.law import Law
from gls.problem.identifiability import explain_undetermined
from gls.problem.table import Table
from gls.solver.criterion import Criterion
from gls.solver.evaluation import CROSS, CURVATURE, SLOPE, Evaluator
from gls.solver.starts import starts_for
from gls.threads import Threads

_DATA_OPTIONS = (
    "data",
    "model",
    "scale",
    "categories",
    "x_err",
    "y_err",
    "err",
    "corr",
    "groups",
    "clusters",
    "weights",
    "sigma_obs",
    "family",
    "start",
    "missing",
)


class Objective:
    """The weighted sum of squared Rao distances, with its derivatives.

    ``objective(theta)`` returns ``(value, gradient)``, ready for
    ``scipy.optimize.minimize(objective, objective.start, jac=True)``. `theta` is the parameters in
    order, with the logs of factors, then the log of each group's scale, groups sorted.

    Parameters
    ----------
    x, y, workers, **options
        The data arguments of `fit`: `data`, `model`, `scale`, `categories`, `x_err`, `y_err`,
        `err`, `corr`, `groups`, `clusters`, `weights`, `sigma_obs`, `family`, `start` and
        `missing`.

    Attributes
    ----------
    names : list of str
        What each entry of `theta` is.
    """

    def __init__(self, x: Any, y: Any, *, workers: int | None = None, **options: Any) -> None:
        for name in options:
            if name not in _DATA_OPTIONS:
                raise InputError(
                    "Objective takes only the data arguments of fit "
                    f"({', '.join(_DATA_OPTIONS)}), not {name!r}."
                )
        with Threads(workers) as threads:
            self._problem = problem = read_problem(x, y, threads, method="gls", **options)
        self._estimator = Gls(problem.form, problem.family)
        self._workers, self._p, model = workers, problem.table.n_parameters, problem.model
        self._law = Law.of(model, problem.table, np.zeros(self._p))
        matrix, offset = self._law.natural_map()
        log_sigma_units = np.log(self._estimator.sigma_unit(problem.table)[0]).repeat(
            problem.table.most_segments
        )
        self._to_theta, self._origin = (
            np.linalg.inv(matrix),
            np.concatenate((offset, log_sigma_units)),
        )
        groups = problem.group_names
        labels = [""] if groups is None else [f"[{label}]" for label in groups]
        self.names = [*model.parameters, *(f"log sigma_obs{label}" for label in labels)]
        for j in model.factors:
            self.names[j] = f"log {self.names[j]}"
        self._idle: list[_Buffers] = []  # one for each thread that calls

    @property
    def start(self) -> Floats:
        """A starting point: the orthogonal fit, or `start`, with sigmas from its residuals."""
        table = self._problem.table
        criterion = self._estimator.criterion
        owners = np.zeros(1, np.intp)
        theta = starts_for(table, owners).orthogonal
        log_sigmas = self._estimator.unknown_sigmas(table, 1)
        if np.isnan(theta[0, 0]):
            raise InputError(explain_undetermined(table, self._problem.model))
        if table.given is not None:
            theta = np.where(np.isnan(table.given), theta, table.given)
        Evaluator(table, criterion, owners, theta, log_sigmas).evaluate(False, owners)
        return np.concatenate(
            [self._law.natural(theta[0]), log_sigmas[0] + self._origin[self._p :]]
        )

    def __call__(self, theta: Any) -> tuple[float, Floats]:
        """Return the value and the gradient at `theta`."""
        own = self._evaluate(theta, False)
        result = own.totals.item(0), np.concatenate((own.gradient.dot(self._to_theta), own.slopes))
        self._idle.append(own)
        return result

    def hessian(self, theta: Any) -> Floats:
        """Return the matrix of second derivatives at `theta`."""
        own, p = self._evaluate(theta, True), self._p
        records = own.evaluator.sums.records[0]
        matrix = np.diag(np.concatenate((np.zeros(p), records[:, CURVATURE])))
        matrix[:p, :p] = self._to_theta.T @ own.totals[1 + p :].reshape(p, p) @ self._to_theta
        matrix[p:, :p] = records[:, CROSS:] @ self._to_theta
        matrix[:p, p:] = matrix[p:, :p].T
        self._idle.append(own)
        return matrix

    def _evaluate(self, theta: Any, second: bool) -> _Buffers:
        theta = np.asarray(theta, np.float64)
        if theta.shape != self._origin.shape:
            raise InputError(
                f"theta has shape {theta.shape}, but takes {len(self.names)} values: see .names."
            )
        try:
            own = self._idle.pop()
        except IndexError:
            own = _Buffers(self._problem.table, self._estimator.criterion)
        np.subtract(theta, self._origin, own.shifted)
        self._to_theta.dot(own.natural, own.parameters)
        if own.evaluator.is_small:
            own.evaluator.evaluate(second, own.evaluator.owners)
        else:
            with Threads(self._workers) as threads:
                own.evaluator.evaluate(second, own.evaluator.owners, threads)
        return own

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_idle": []}


class _Buffers:
    """An evaluator, and views of what it reads and writes: slicing on each call would show."""

    def __init__(self, table: Table, criterion: Criterion) -> None:
        p = table.n_parameters
        self.parameters, self.shifted = np.empty(p), np.empty(p + table.most_segments)
        self.natural, log_sigmas = self.shifted[:p], self.shifted[None, p:]
        self.evaluator = Evaluator(
            table, criterion, np.zeros(1, np.intp), self.parameters[None], log_sigmas
        )
        sums = self.evaluator.sums
        self.totals, self.slopes = sums.totals[0], sums.records[0, :, SLOPE]
        self.gradient = self.totals[1 : 1 + p]
