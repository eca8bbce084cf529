"""Why a problem's parameters cannot be determined, in the user's terms."""

import numpy as np

from gls.models.model import Model
from gls.problem.table import Table

COLLINEAR = 1e-11  # as in src_cython/starts.pxi
INVOLVED = 1e-4  # a predictor's least part in a combination that does not vary


def explain_undetermined(table: Table, model: Model, problem: int = 0) -> str:
    """Return the reason that a problem has no unique least-squares fit."""
    if table.has_limits:
        reason = explain_undetermined(table.measured(), model, problem)
        return f"The measured rows must determine the law, so limits have no weight here. {reason}"
    weights = table.weights(problem)
    count = np.count_nonzero(weights)
    if count < max(table.n_free, 1):
        return (
            f"There {'is 1 row' if count == 1 else f'are {count} rows'}"
            f"{' with weight above zero' * table.weighted} for {table.n_free} free parameters "
            f"({', '.join(model.parameters)}). Add rows, drop predictors or fix parameters."
        )
    if table.formula.in_python:
        return "The model is not finite near its starting values; give start=."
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
    involved = np.abs(vectors[1:, values <= max(values[0], COLLINEAR)]).max(axis=1) > INVOLVED
    names = np.array(model.predictors, object)
    if (constant := involved & (np.ptp(x, axis=1) == 0)).any():
        listed = ", ".join(map(repr, names[constant]))
        if not constant[: len(model.numeric_predictors)].any():
            return (
                f"These rows have only one side of {listed}: each level of a category needs rows. "
                "Merge it with another level, or fix its parameter."
            )
        return (
            f"x is constant in {listed}, so its effect is the {model.parameters[0]}'s. "
            "Drop it, or fix its coefficient."
        )
    return (
        f"The predictors {', '.join(map(repr, names[involved]))} are collinear"
        f"{' in logs' * model.logs_x}: one follows from the others (or one wild row dominates "
        "them). Drop one, or fix its coefficient."
    )
