"""Why a problem's parameters cannot be determined, in the user's terms."""

import numpy as np

from gls.arrays import Floats
from gls.models.model import Model
from gls.problem.table import Table


def is_determined(table: Table, problem: int, theta: Floats) -> bool:
    """Tell whether, at theta, no change of a function's parameters leaves its values the same."""
    assert table.function is not None
    assert table.units is not None
    function, units, free = table.function, table.units[problem], table.free_parameters(problem)
    slots = np.flatnonzero(table.weights(problem)) + table.edges[problem]
    inside = (theta if table.bounds is None else _just_inside(theta, table.bounds[problem])) * units
    inside = np.where(free, inside, theta * units)
    for stride in sorted({1, 1 + len(slots) // 200}, reverse=True):  # a sample usually settles it
        x = table.columns[: table.n_predictors].take(slots[::stride], 1)
        steps = function.independent_steps(x, inside, units, free)
        if table.equalities is not None:  # keep to the directions that they allow
            held = table.equalities[problem, :, :-1] @ (steps / units).T
            held = held[np.abs(held).max(axis=1, initial=0) > 0]
            held /= np.abs(held).max(axis=1, keepdims=True, initial=0)
            steps = np.linalg.svd(held).Vh[len(held) :] @ steps
        if not len(steps):
            return True
        effects, again = (np.nan_to_num(function.changes(x, inside, steps / k) * k) for k in (1, 2))
        # Two step sizes show the differences' own noise, which would pass for an effect.
        noise = np.abs(effects - again) + 1e-15 * np.abs(function(x, inside))
        levels = (
            np.quantile(noise, 0.9, axis=1, keepdims=True)
            + 1e-8 * np.abs(effects).max(axis=1, keepdims=True)
            + 1e-300
        )
        strengths = np.linalg.svd(effects / levels, compute_uv=False)
        if len(strengths) == len(steps) and strengths[-1] > 3 * x.shape[1] ** 0.5:
            return True
    return False


def _just_inside(theta: Floats, bounds: Floats) -> Floats:
    margin = np.minimum(1e-3 * (1 + np.abs(theta)), (bounds[1] - bounds[0]) / 2)
    return np.clip(theta, bounds[0] + margin, bounds[1] - margin)


def explain_undetermined(table: Table, model: Model, problem: int = 0) -> str:
    """Return the reason that a problem has no unique least-squares fit."""
    weights = table.weights(problem)
    count = np.count_nonzero(weights)
    if count < max(table.n_free, 1):
        return (
            f"There {'is 1 row' if count == 1 else f'are {count} rows'}"
            f"{' with weight above zero' * table.weighted} for {table.n_free} free parameters "
            f"({', '.join(model.parameters)}). Add rows, drop predictors or fix parameters."
        )
    if model.function is not None:
        return "The model function is not finite near its starting values; give start=."
    slots = np.flatnonzero(weights)
    x = table.columns[: table.n_predictors].take(slots + table.edges[problem], 1)
    design = np.vstack([np.ones(count), x]) * np.sqrt(weights[slots] / weights.max())
    lengths = np.linalg.norm(design, axis=1)
    lengths[lengths == 0] = 1
    design /= lengths[:, None]
    gram = design @ design.T
    if table.equalities is not None:
        held = table.equalities[problem, :, :-1] / lengths
        gram += np.linalg.pinv(held) @ held
    values, vectors = np.linalg.eigh(gram)
    involved = np.abs(vectors[1:, values <= max(values[0], 1e-11)]).max(axis=1) > 1e-4
    names = np.array(model.predictors, object)
    if (constant := involved & (np.ptp(x, axis=1) == 0)).any():
        listed = ", ".join(map(repr, names[constant]))
        return (
            f"x is constant in {listed}, so its effect is the {model.parameters[0]}'s. "
            "Drop it, or fix its coefficient."
        )
    return (
        f"The predictors {', '.join(map(repr, names[involved]))} are collinear"
        f"{' in logs' * model.logs_x}: one follows from the others (or one wild row dominates "
        "them). Drop one, or fix its coefficient."
    )
