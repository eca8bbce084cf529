"""From the arguments of a call to its estimator and its problem."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from gls.estimators.bayes import Bayes
from gls.estimators.bisquare import Bisquare
from gls.estimators.gls import Gls
from gls.estimators.interface import Estimator
from gls.estimators.kld import Kld
from gls.estimators.mle import Mle
from gls.estimators.ols import Ols
from gls.estimators.robust.estimator import Robust
from gls.estimators.tls import Tls
from gls.exceptions import InputError, unknown_name
from gls.families import Family, as_family
from gls.inputs.dataset import Dataset, read_dataset
from gls.inputs.limits import with_errors_on_limits
from gls.models.model import Model, read_model
from gls.options import DEFAULT_METHOD, GROUP_EFFECTS, POWER_LAWS
from gls.problem.guessing import with_checked_function
from gls.problem.problem import Problem, pose, read_form
from gls.problem.restrictions import read_restrictions
from gls.problem.scatter_form import choose_scatter
from gls.threads import Threads

ESTIMATORS: dict[str, type[Estimator]] = {
    own.name: own for own in (Gls, Robust, Ols, Mle, Tls, Bisquare, Bayes, Kld)
}


def estimator_for(problem: Problem) -> Estimator:
    """Return the estimator that a problem names."""
    return _estimator(problem.method, problem.form, problem.family, problem.group_effects)


@lru_cache(maxsize=128)  # some integrate their constants over the family
def _estimator(method: str, form: str, family: Family, group_effects: str) -> Estimator:
    if family.name != "normal" and not ESTIMATORS[method].uses_family:
        able = " or ".join(f'"{name}"' for name, own in ESTIMATORS.items() if own.uses_family)
        raise InputError(
            f"family={family} sets the Rao distance, so needs method={able}, not {method!r}."
        )
    return ESTIMATORS[method](form, family, group_effects)


def read_problem(
    x: Any,
    y: Any,
    threads: Threads,
    *,
    model: str | Callable[..., Any] = "linear",
    method: str = DEFAULT_METHOD,
    scale: str | None = None,
    sigma_obs: str | None = None,
    family: str | Family = "normal",
    group_effects: str | None = None,
    fixed: Any = None,
    bounds: Any = None,
    constraints: Any = None,
    start: Any = None,
    **data: Any,
) -> Problem:
    """Return the problem that the arguments of `gls.fit` describe."""
    dataset = read_dataset(
        x, y, positive=isinstance(model, str) and model in POWER_LAWS, threads=threads, **data
    )
    law = read_model(model, dataset, scale, list(start) if hasattr(start, "items") else ())
    shape = as_family(family)
    form = read_form(sigma_obs, law)
    if not isinstance(method, str) or method not in ESTIMATORS:
        raise unknown_name("method", method, ESTIMATORS)
    effects = _read_group_effects(group_effects, method, dataset.groups is not None)
    estimator = _estimator(method, form, shape, effects)
    restrictions = read_restrictions(law, fixed, bounds, constraints, start)
    if dataset.limits is not None:
        _check_takes_limits(method)
    dataset = with_errors_on_limits(dataset)
    estimator.check(dataset)
    law = with_checked_function(law, dataset, restrictions)

    def posed(own: Model) -> Problem:
        options = method, read_form(sigma_obs, own), shape, restrictions, estimator.uses_error_bars
        return pose(dataset, own, *options, threads, effects)

    is_open = law.scale == "linear" and scale is None and sigma_obs is None
    if is_open and method == DEFAULT_METHOD:
        return _with_suitable_scatter(posed, law, dataset)
    return posed(law)


def _check_takes_limits(method: str) -> None:
    if not ESTIMATORS[method].takes_limits:
        able = " or ".join(f'"{name}"' for name, own in ESTIMATORS.items() if own.takes_limits)
        raise InputError(
            f'method="{method}" cannot use an upper_limit or a lower_limit: it would take each as '
            f"a measurement. Use method={able}."
        )


def _with_suitable_scatter(
    posed: Callable[[Model], Problem], law: Model, dataset: Dataset
) -> Problem:
    """Return the problem on the scale, and with the form of scatter, that the rows suggest."""
    linear, logged = posed(law), None
    if dataset.variables[-1].values.min() > 0:
        logged = posed(replace(law, scale="log"))
    choice = choose_scatter(linear.table, logged and logged.table, linear.group_effects != "none")
    if choice == "log" and logged is not None:
        return logged
    return linear._replace(form="relative") if choice == "relative" else linear


def _read_group_effects(effects: str | None, method: str, has_groups: bool) -> str:
    possible = has_groups and ESTIMATORS[method].has_group_effects
    if effects is None:
        return GROUP_EFFECTS[0] if possible else "none"
    if not isinstance(effects, str) or effects not in GROUP_EFFECTS:
        raise unknown_name("group_effects", effects, GROUP_EFFECTS)
    if effects != "none" and not possible:
        raise InputError(f'group_effects="{effects}" needs groups=, and method="{DEFAULT_METHOD}".')
    return effects
