"""Fits whose findings are set by hand, so that what is made of them can be checked exactly."""

from types import SimpleNamespace

import numpy as np

import gls
from gls.estimators.interface import GroupEffects
from gls.result import schema


def with_findings(fit, **changes):
    """Return the fit without its data, as if loaded, with some findings replaced."""
    kept = {name: getattr(fit._findings, name, None) for name in schema.FINDINGS}
    return gls.Fit(fit._estimate, SimpleNamespace(**kept | {"rms": fit.rms} | changes))


def made_up_effects(fit):
    """Return arbitrary group effects, with the groups' own parameters and their covariances.

    Both are in the user's terms, with the log of a prefactor.
    """
    law, rng = fit._estimate.law, np.random.default_rng(0)
    count, p = len(fit.groups.rows), len(law.theta)
    shifts = rng.normal(0, 0.1, (count, p)) * (law.model.function is None)
    roots = rng.normal(0, 0.02, (count, p, p))
    effects = GroupEffects(
        "slopes" if law.model.function is None else "offsets",
        rng.normal(0, 0.2, count),
        rng.uniform(0.02, 0.1, count),
        0.2,
        rng.uniform(0.05, 0.2, len(law.model.predictors)),
        law.theta + shifts,
        roots @ roots.transpose(0, 2, 1),
        0.1**2 * np.eye(p),
    )
    matrix = law.natural_map()[0]
    return effects, law.natural(effects.thetas), matrix @ effects.covariances @ matrix.T


def with_effects(fit):
    return with_findings(fit, effects=made_up_effects(fit)[0])
