"""What each method minimises or solves, as constants for the kernels."""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from gls.exceptions import InputError, unknown_name
from gls.families import Family, consistent_ratio, distance
from gls.problem.window import Window, window_for


class Kind(IntEnum):
    """The per-row functions of src_cython/criteria.pxi."""

    RAO = 0
    DIVERGENCE = 1
    LIKELIHOOD = 2
    MAHALANOBIS = 3
    SQUARES = 4
    BISQUARE = 5
    ROBUST = 6


class Form(IntEnum):
    """What a group's scale multiplies to give sigma_obs: 1, |y| or sigma_mod."""

    CONSTANT = 0
    RELATIVE = 1
    SCALED = 2


KINDS = {
    "gls": Kind.RAO,
    "gls-robust": Kind.ROBUST,
    "ols": Kind.SQUARES,
    "mle": Kind.LIKELIHOOD,
    "tls": Kind.MAHALANOBIS,
    "bisquare": Kind.BISQUARE,
    "bayes": Kind.LIKELIHOOD,  # marginalising the scale gives the same mode as fitting it
    "kld": Kind.DIVERGENCE,
}
FORMS = {"constant": Form.CONSTANT, "relative": Form.RELATIVE, "scaled": Form.SCALED}
DEFAULT_FORMS = {
    "linear": "constant",
    "loglinear": "constant",
    "power": "relative",
    "function": "scaled",
}

NO_SCATTER = 1e-23  # a squared scatter below this is the floor that the kernels keep it on
BISQUARE_CUTOFF = 4.685  # in scales: 95 % efficient for normal noise
ROBUST_CUTOFF_SIGMAS = 4.2  # rows beyond it are outliers


class Criterion(NamedTuple):
    """One method's constants."""

    kind: Kind
    form: Form
    one_scale: bool  # all groups share a scale, or there is none
    scales_are_free: bool  # the sum is minimised over the scales too
    reweights: bool = False  # steps are those of iteratively reweighted least squares
    location_metric: float = 1.0
    scale_metric: float = 2.0
    tie: float = 1.0  # sigma_obs / sigma_mod, for the robust method
    cutoff: float = 0.0
    window: Window = Window()

    @property
    def uses_error_bars(self) -> bool:
        """Whether the error bars enter the estimate."""
        return self.kind not in (Kind.SQUARES, Kind.BISQUARE)

    @property
    def settles(self) -> bool:
        """Whether the scale solves an equation of its own, so that no one sum is minimised."""
        return self.kind in (Kind.BISQUARE, Kind.ROBUST)

    @property
    def freezes_mean(self) -> bool:
        """Whether the mean is held fixed inside the variance, as for relative scatter."""
        return self.kind == Kind.ROBUST and self.form == Form.RELATIVE


def read_form(sigma_obs: str | None, model: str) -> str:
    """Return the form of sigma_obs on the fitted scale."""
    if sigma_obs is None:
        return DEFAULT_FORMS[model]
    if not isinstance(sigma_obs, str) or sigma_obs not in FORMS:
        raise unknown_name("sigma_obs", sigma_obs, FORMS)
    # A spread in proportion to y is a constant spread in log y.
    return "constant" if (sigma_obs, model) == ("relative", "loglinear") else sigma_obs


def read_criterion(method: str, form: str, family: Family) -> Criterion:
    """Return the criterion that `method=` names."""
    if not isinstance(method, str) or method not in KINDS:
        raise unknown_name("method", method, KINDS)
    if family.name != "normal" and method not in ("gls", "gls-robust"):
        raise InputError(
            f'family={family} sets the Rao distance, so needs method="gls" or "gls-robust", '
            f"not {method!r}."
        )
    return _criterion(method, form, family)


@lru_cache(maxsize=128)
def _criterion(method: str, form: str, family: Family) -> Criterion:
    kind = KINDS[method]
    metrics = (family.location_metric, family.scale_metric)
    if kind in (Kind.RAO, Kind.DIVERGENCE):
        return Criterion(kind, FORMS[form], False, True, False, *metrics)
    if kind == Kind.LIKELIHOOD:
        return Criterion(kind, Form.SCALED, True, method == "bayes")
    if kind == Kind.BISQUARE:
        return Criterion(kind, Form.CONSTANT, True, False, True, cutoff=BISQUARE_CUTOFF)
    if kind != Kind.ROBUST:
        return Criterion(kind, Form.CONSTANT if kind == Kind.SQUARES else Form.SCALED, True, False)
    tie = consistent_ratio(family)
    cutoff = float(distance(ROBUST_CUTOFF_SIGMAS, tie, 0, 1, family=family))
    scatter = Form.RELATIVE if form == "relative" else Form.CONSTANT
    return Criterion(kind, scatter, False, False, False, *metrics, tie, cutoff, window_for(family))
