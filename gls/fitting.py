"""The front door: `fit`, `fit_many` and `compare`."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gls.estimators.choice import ESTIMATORS, estimator_for, read_problem
from gls.estimators.degeneracy import explain_prefactor
from gls.estimators.interface import Estimator
from gls.exceptions import ConvergenceWarning, InputError, unknown_name
from gls.families import Family
from gls.jobs import run_jobs
from gls.options import DEFAULT_METHOD, MAX_ITERATIONS
from gls.problem.identifiability import explain_undetermined
from gls.problem.restrictions import Constraint
from gls.problem.table import Table
from gls.result.comparison import Comparison
from gls.result.fit import Fit
from gls.result.fits import Fits
from gls.result.solution import Solution
from gls.solver.points import Effort, Points, join, lowest
from gls.threads import Threads

BATCH_SLOTS = 1 << 16  # of small problems at a time: they stay in cache through their iterations
PYTHON_BATCH = 64  # slots of a supplied formula: a few fits, so that progress and Ctrl-C show


def fit(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    model: str | Callable[..., Any] = "linear",
    scale: str | None = None,
    categories: Any = None,
    x_err: Any = None,
    y_err: Any = None,
    err: Mapping[str, Any] | None = None,
    corr: Mapping[tuple[str, str], Any] | None = None,
    upper_limit: Any = None,
    lower_limit: Any = None,
    groups: Any = None,
    clusters: Any = None,
    weights: Any = None,
    method: str = DEFAULT_METHOD,
    group_effects: str | None = None,
    sigma_obs: str | None = None,
    family: str | Family = "normal",
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    constraints: Sequence[Constraint] | Constraint | None = None,
    start: Mapping[str, float] | None = None,
    missing: str = "raise",
    workers: int | None = None,
    max_iter: int = MAX_ITERATIONS,
) -> Fit:
    """Fit a law to data with errors on every variable.

    Parameters
    ----------
    x, y : array_like or str
        Arrays, or column names with `data`. `x` is (n,) or (n, m), a list of names, a data frame
        or a dict of columns.
    data : table, optional
        Anything indexed by column name: pandas, Polars, Arrow, Astropy, a dict.
    model : {"linear", "loglinear", "power"}, str or callable, default "linear"
        A plane; a power law fitted on logs; a power law fitted on the original scale; a law
        written in the predictors' names, such as ``"E + A / N**alpha"``, whose other names are
        the parameters; or ``f(x, a, b, ...)`` as for `scipy.optimize.curve_fit`.
    scale : {"linear", "log"}, optional
        Whether a written law or a function is fitted to y or to its log. By default "log" if y's
        errors are in `dex`. Otherwise "gls-robust" chooses from the data, unless given `sigma_obs`.
    categories : list of str or dict, optional
        Columns of labels, for a built-in model. Each level after the first has a parameter such as
        ``WALMAT[W]``: a shift in a plane, a factor in a power law.
    x_err, y_err : optional
        One standard deviation: a number, an array, a column name, ``"5%"``, `relative`, `dex` or
        `by_group`. `x_err` is one for all predictors, an (n, m) array or a dict by name; those
        left out are exact. Bare numbers are absolute.
    err : dict, optional
        In place of `x_err` and `y_err`: errors by measured column. They are propagated into every
        expression in `x` and `y`, with the correlations that shared columns cause.
    corr : dict, optional
        The correlation of two errors, by pair of names: a number or a column.
    upper_limit, lower_limit : array_like or str, optional
        True in the rows where y is such a limit, and not a measurement; for "gls-robust" and "mle".
    groups : array_like or str, optional
        Labels, such as devices; each has a scatter of its own, and see `group_effects`.
    clusters : array_like or str, optional
        Labels, within groups, of rows that are not independent; for the errors and the bootstrap.
    weights : array_like or str, optional
        Weight 2 gives the estimate of a repeated row. Their overall size does not matter.
    method : str, default "gls-robust"
        "gls" is the published estimator. "gls-robust" adds intrinsic scatter, outliers and the
        differences between groups.
        The rivals are "ols", "mle", "tls", "bisquare", "bayes" and "kld".
    group_effects : {"slopes", "offsets", "none"}, optional
        How the `groups` of "gls-robust" differ beside their scatter: by default in their offsets
        and their slopes; in their offsets alone, as they always do for a function; or not at all.
    sigma_obs : {"constant", "relative", "scaled"}, optional
        The observed spread: a constant, or a multiple of ``|y|`` or of sigma_mod. By default
        "relative" for "power", "scaled" for a law of your own on the linear scale, else
        "constant". For "gls-robust", "relative" makes the intrinsic scatter a fraction of the mean.
    family : {"normal", "laplace", "logistic"} or Family, default "normal"
        The errors' distribution; see also `student_t`.
    fixed, bounds, start : dict, optional
        By parameter name: a value to hold, ``(low, high)``, or a value to start from as well.
    constraints : list of Constraint, optional
        Linear equalities among the parameters.
    missing : {"raise", "drop"}, default "raise"
        What to do with rows that hold NaN, null or a masked entry.
    workers : int, optional
        Threads; by default all usable cores, once the work repays them. No result depends on it.
    max_iter : int, default 400
        The most Newton steps from each start.

    Returns
    -------
    Fit

    Raises
    ------
    InputError
        If the input cannot be used. The message names the cause and the remedy.

    Warns
    -----
    ConvergenceWarning
        If no minimum was verified; `Fit.converged` is then false.

    Examples
    --------
    >>> result = fit([1, 2, 3, 4, 5], [2.1, 3.9, 6.2, 7.8, 10.1], x_err=0.05, y_err=0.2)
    >>> round(result.params["x"], 1)
    2.0
    """
    _check_max_iter(max_iter)
    with Threads(workers) as threads:
        problem = read_problem(
            x,
            y,
            threads,
            data=data,
            model=model,
            scale=scale,
            categories=categories,
            x_err=x_err,
            y_err=y_err,
            err=err,
            corr=corr,
            upper_limit=upper_limit,
            lower_limit=lower_limit,
            groups=groups,
            clusters=clusters,
            weights=weights,
            method=method,
            group_effects=group_effects,
            sigma_obs=sigma_obs,
            family=family,
            fixed=fixed,
            bounds=bounds,
            constraints=constraints,
            start=start,
            missing=missing,
        )
        minima = estimator_for(problem).solve(problem.table, Effort(threads, 1.0, max_iter))
    solution = Solution(problem, minima, workers)
    if not solution.best.converged[0]:
        if np.isnan(solution.law.theta[0]):
            raise InputError(explain_undetermined(problem.table, problem.model))
        reason = solution.estimator.explain_failure(problem, solution.best, 0)
        warnings.warn(f'method="{method}": {reason}', ConvergenceWarning, stacklevel=2)
    elif problem.model.logs_x and problem.model.is_out_of_range(solution.law.natural()):
        raise InputError(explain_prefactor(problem, 0, solution.law.theta, solution.law.natural()))
    if problem.model.may_change:
        solution.find_now()
    return Fit(solution.estimate(), solution)


def fit_many(
    x: Any,
    y: Any,
    *,
    by: Any,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    max_iter: int = MAX_ITERATIONS,
    **options: Any,
) -> Fits:
    """Fit each label's rows on their own, all in one batch.

    Parameters
    ----------
    x, y, workers, max_iter, **options
        As for `fit`.
    by : array_like or str
        The labels of the subsets, which may differ in size.
    executor, progress : optional
        As for `Fit.bootstrap`.

    Returns
    -------
    Fits
        Each equals the `fit` of its own rows, except that a `scale` which is chosen from the data
        is chosen once for all.

    Warns
    -----
    ConvergenceWarning
        If some subsets could not be fitted; `Fits.failures` says why.
    """
    _check_max_iter(max_iter)
    for name in options.keys() - _FIT_OPTIONS:
        raise unknown_name("fit_many", name, sorted(_FIT_OPTIONS))
    if by is None:
        raise InputError("by must give each row the label of its subset.")
    with Threads(workers) as threads:
        problem = read_problem(x, y, threads, by=by, **options)
        table = problem.table
        jobs = _batches(table)
        found = run_jobs(
            _fit_batch,
            (table, estimator_for(problem), max_iter),
            jobs,
            [len(job) for job in jobs],
            rows=table.most_rows,
            in_python=table.formula.in_python,
            threads=threads,
            executor=executor,
            progress=progress,
        )
    result = Fits(problem, join(found), workers)
    if problem.model.may_change:
        _ = result.cov  # now, while the function is as it was fitted
    if failed := np.count_nonzero(~result.converged):
        message = f"{failed} of {len(result)} subsets have no verified minimum; .failures says why."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result


def compare(x: Any, y: Any, methods: Sequence[str] | None = None, **options: Any) -> Comparison:
    """Fit the same data by several methods.

    Parameters
    ----------
    x, y, **options
        As for `fit`. `family` and `group_effects` go only to the methods that take them.
    methods : list of str, optional
        By default all; without `y_err`, those that need no error bars; with limits on y, those
        that take them.

    Returns
    -------
    Comparison
        Each method's `Fit`, by name.
    """
    if methods is None:
        has_errors = any(options.get(name) is not None for name in ("y_err", "err"))
        methods = [k for k, own in ESTIMATORS.items() if has_errors or not own.needs_error_bars]
        if any(options.get(name) is not None for name in ("upper_limit", "lower_limit")):
            methods = [name for name in methods if ESTIMATORS[name].takes_limits]
    methods = [methods] if isinstance(methods, str) else list(methods)
    if not methods or "method" in options:
        raise InputError('compare takes methods=[...], a list such as ["gls", "ols"].')
    for method in methods:
        if method not in ESTIMATORS:
            raise unknown_name("methods", method, ESTIMATORS)
    return Comparison({m: fit(x, y, method=m, **_options_for(m, options)) for m in methods})


def _options_for(method: str, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options less those that a method has no use for."""
    estimator = ESTIMATORS[method]
    takes = {"family": estimator.uses_family, "group_effects": estimator.has_group_effects}
    return {name: value for name, value in options.items() if takes.get(name, True)}


_FIT_OPTIONS = set(inspect.signature(fit).parameters) - {"x", "y"}


def _check_max_iter(max_iter: int) -> None:
    if not (isinstance(max_iter, (int, np.integer)) and max_iter >= 1):
        raise InputError(f"max_iter must be a positive integer, not {max_iter!r}.")


def _batches(table: Table) -> list[range]:
    """Return ranges of problems of about equal work. A large problem is a batch of its own."""
    edges, size = (
        table.edges,
        PYTHON_BATCH if table.formula.in_python else max(table.batch_rows(BATCH_SLOTS), 1),
    )
    large = np.flatnonzero(np.diff(edges) > size)
    cuts = np.unique(
        [0, *edges.searchsorted(np.arange(0, edges[-1], size)), *large, table.n_problems]
    )
    return [
        range(first, last)
        for first, last in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True)
    ]


def _fit_batch(shared: tuple[Table, Estimator, int], problems: range, threads: Threads) -> Points:
    table, estimator, max_iter = shared
    part = table.part(problems.start, problems.stop)
    return lowest(estimator.solve(part, Effort(threads, 1.0, max_iter)), len(problems))
