"""What each feature costs, beside the plain fit of the same rows or the same work by hand."""

import warnings
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl

import gls
from benchmarks.speed import checks
from benchmarks.speed.cases import WRITTEN_LAW, power_law, simulated
from benchmarks.speed.measuring import Race, Runner, default, fit_with_errors

ROWS, PLAIN = 100_000, "the plain fit"
LEVELS, CENSORED = 4, 0.1
TIMED_SUBSETS = 30


def beside_plain(change, predictors=8, text=False):
    """`change` takes the case, and returns the arguments that differ from the plain fit's."""
    case = simulated(ROWS, predictors, text=text)
    return [default(case, **change(case)), default(simulated(ROWS, predictors), PLAIN)]


def in_table(library):
    return beside_plain(lambda case: case.by_name(library(case.columns())), text=True)


def errors_by_row(case):
    sizes = np.random.default_rng(0).uniform(0.9, 1.1, ROWS)
    return {"x_err": case.x * np.outer(sizes, case.x_err), "y_err": case.y * sizes * case.y_err}


def clusters(case):
    return {"clusters": np.random.default_rng(0).integers(1000, size=ROWS) + 1000 * case.groups}


def outliers(case):
    return {"y": case.y * np.where(np.random.default_rng(0).random(ROWS) < 0.05, 3, 1)}


def categories(case):
    levels = np.random.default_rng(0).integers(LEVELS, size=ROWS)
    return {"y": case.y * 1.2**levels, "categories": {"wall": levels}}


def upper_limits(case):
    least = np.quantile(case.y, CENSORED)
    return {"y": np.maximum(case.y, least), "upper_limit": case.y < least}


def own_law(**options):
    """Such a law has offsets only, so the built-in one is given no more."""
    case = simulated(ROWS, 3)
    built_in = default(case, "the built-in model", group_effects="offsets")
    return [default(case, **options), built_in]


def expressions():
    """The measured columns are x1 / x3, x2, x3 and x2 y, so that two pairs of errors correlate."""
    rng, case = np.random.default_rng(0), simulated(ROWS, 3)
    x = case.x
    true = {"A": x[:, 0] / x[:, 2], "B": x[:, 1], "C": x[:, 2]}
    true["W"] = x[:, 1] * np.prod(x**case.true_slopes, axis=1) * rng.lognormal(0, 0.1, ROWS)
    data = {name: own * rng.lognormal(0, 0.05, ROWS) for name, own in true.items()}
    shared = {"model": "loglinear", "groups": case.groups}

    def derived():
        both = gls.relative(0.05 * 2**0.5)
        return dict(
            x={"x1": data["A"] * data["C"], "x2": data["B"], "x3": data["C"]},
            y=data["W"] / data["B"],
            x_err={"x1": both, "x2": "5%", "x3": "5%"},
            y_err=both,
            corr={("x1", "x3"): 0.5**0.5, ("x2", "y"): -(0.5**0.5)},
            **shared,
        )

    def by_hand():
        return fit_with_errors(**derived())

    written = {"x": {"x1": "A * C", "x2": "B", "x3": "C"}, "y": "W / B", "data": data}
    ours = partial(fit_with_errors, **written, err=dict.fromkeys(data, "5%"), **shared)
    check = partial(checks.default_fit, case, derived())
    return [Runner("gls", ours, check), Runner("the same, derived by hand", by_hand, check)]


def selection(candidates):
    """Three of the candidates matter. The loop scores random subsets, as `select` does."""
    exponents = np.append([1.0, -0.7, 0.5], np.zeros(candidates - 3))
    data = gls.simulate.multi_machine(exponents, devices=18, rows=350, seed=11)
    names = [f"x{j + 1}" for j in range(candidates)]
    options = {"data": data, "model": "loglinear", "groups": "device"}
    options |= {"x_err": "5%", "y_err": "10%"}
    subsets = [own for size in range(candidates) for own in combinations(names, size + 1)]
    drawn = [subsets[k] for k in np.random.default_rng(0).permutation(len(subsets))[:TIMED_SUBSETS]]

    def score(subset):
        with warnings.catch_warnings(action="ignore", category=gls.ConvergenceWarning):
            return gls.fit(list(subset), "y", **options).leave_one_out(progress=False).score

    def has_the_true_ones(found):
        assert set(found.best.model.predictors) >= set(names[:3])

    ours = partial(gls.select, names, "y", **options, progress=False)
    best = score(ours().subsets[0])

    def none_is_better(scores):
        assert np.nanmin(scores) >= best * (1 - 1e-6)

    loop = "a loop of `fit` and `leave_one_out`", lambda: list(map(score, drawn)), none_is_better
    return [Runner("gls", ours, has_the_true_ones), Runner(*loop, (len(drawn), len(subsets)))]


def with_options(**options):
    return beside_plain(lambda _: options)


RACES = [
    Race("a pandas frame with text labels", partial(in_table, pd.DataFrame)),
    Race("a Polars frame with text labels", partial(in_table, pl.DataFrame)),
    Race("errors that differ by row", partial(beside_plain, errors_by_row)),
    Race("20,000 clusters", partial(beside_plain, clusters)),
    Race("5 % outliers", partial(beside_plain, outliers)),
    Race('`model="power"`', partial(with_options, model="power")),
    Race('`group_effects="offsets"`', partial(with_options, group_effects="offsets")),
    Race(f"a category of {LEVELS} levels", partial(beside_plain, categories)),
    Race("a tenth of the rows upper limits", partial(beside_plain, upper_limits)),
    Race("3 expressions, with `err`", expressions),
    Race("a written law of 3 predictors", partial(own_law, model=WRITTEN_LAW, scale="log")),
    Race("the same, choosing its scale", partial(own_law, model=WRITTEN_LAW)),
    Race("the same as a function", partial(own_law, model=power_law, scale="log")),
    Race("`select` among 12 candidates, 6,300 rows", partial(selection, 12)),
]
