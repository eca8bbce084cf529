"""Dimensional analysis of confinement laws, in whatever variables they are written."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Floats
from gls.exceptions import InputError, unknown_name
from gls.expressions import Program, parse, quote, sensitivity
from gls.fusion.variables import VARIABLES, columns_in, formulas_of, own_names
from gls.models.model import Model
from gls.problem.restrictions import Constraint
from gls.result.fit import Fit

_BASE = ("IP", "BT", "NEL", "PLTH", "RGEO", "EPS", "KAREA", "MEFF", "TAUTH")
_POWER, _TIME = _BASE.index("PLTH"), _BASE.index("TAUTH")
_DIMENSIONAL = 5  # the first of them, which the usual constraint names
_ELONGATIONS = ("KAREA", "KAPPAA", "KAPPA")  # the first that a law has serves as its kappa

# Among plasmas with equal dimensionless parameters, each base variable goes as R^(this / 4).
_SIMILARITY = np.array([-1, -5, -8, -3, 4, 0, 0, 0, 5])

# Powers of (I, B, n, T, R, eps, kappa, M): the engineering variables, with T in the place of P.
_DIMENSIONLESS = {
    "rho_star": (0, -1, 0, 0.5, -1, -1, 0, 0.5),
    "beta": (0, -2, 1, 1, 0, 0, 0, 0),
    "nu_star": (-1, 1, 1, -2, 2, 0.5, 1, 0),
    "q": (-1, 1, 0, 0, 1, 2, 1, 0),
    "size": (0, 0, 0, 0, 1, 0, 0, 0),
    "EPS": (0, 0, 0, 0, 0, 1, 0, 0),
    "KAREA": (0, 0, 0, 0, 0, 0, 1, 0),
    "MEFF": (0, 0, 0, 0, 0, 0, 0, 1),
}
_STORED_ENERGY = (0, 0, 1, 1, 3, 2, 1, 0)
_GYROFREQUENCY = (0, 1, 0, 0, 0, 0, 0, -1)


@dataclass(frozen=True, eq=False)
class DimensionlessLaw:
    """The exponents of ``Omega_i tau``, their errors and their covariance, in one order.

    The last two are None when the engineering exponents came without a covariance.
    """

    params: dict[str, float]
    stderr: dict[str, float] | None
    cov: NDArray[np.float64] | None

    def __str__(self) -> str:
        lines = ["Exponents of Omega_i tau"]
        for name, value in self.params.items():
            error = "" if self.stderr is None else f" +/- {self.stderr[name]:.3f}"
            lines.append(f"  {name:<10}{value:z8.3f}{error}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Kadomtsev(Constraint):
    """The Kadomtsev constraint, which takes its final form from the law that it is applied to."""

    names: Mapping[str, str] = field(default_factory=dict)
    others: Sequence[str] = ()

    def for_model(self, model: Model) -> Constraint:
        """Return the constraint in a model's own variables."""
        return _constraint(_power_law(model), self.names, self.others)


def kadomtsev(
    x: Any = None,
    y: str = "TAUTH",
    *,
    names: Mapping[str, str] | None = None,
    others: Sequence[str] = (),
) -> Constraint:
    """Return the Kadomtsev constraint, under which a law has a form in dimensionless variables.

    For the confinement time in the usual variables it is
    ``4 a_R - 8 a_n - a_I - 3 a_P - 5 a_B = 5``. In others it follows from their dimensions.

    Parameters
    ----------
    x, y : optional
        The names or formulas of the predictors and the response, as given to `gls.fit`; or `x` is
        a `Fit`.
    names : dict, optional
        Your names, where they differ from the database's.
    others : sequence of str
        Further variables of the law, which must be dimensionless.
    """
    if x is None:
        own = own_names(names)
        usual = [own.get(name, name) for name in _BASE[:_DIMENSIONAL]]
        if len(set(usual)) < len(usual):
            raise InputError(f"names: two variables have the same name in {usual}.")
        found = _constraint([(name, name) for name in (*usual, y)], names, others)
        return Kadomtsev(found.coefficients, found.equals, dict(names or {}), tuple(others))
    if isinstance(x, Fit):
        return _constraint(_power_law(x.model), names, others)
    given = x.items() if isinstance(x, Mapping) else [(n, n) for n in np.atleast_1d(x).tolist()]
    formulas = [(name, text if isinstance(text, str) else name) for name, text in given]
    return _constraint([*formulas, (y, y)], names, others)


def _constraint(
    formulas: list[tuple[str, str]], names: Mapping[str, str] | None, others: Sequence[str]
) -> Constraint:
    *weights, equals = (_Dimensions(formulas, names, others).powers @ _SIMILARITY).round(9).tolist()
    pairs = zip(formulas, weights, strict=False)
    return Constraint({name: weight for (name, _), weight in pairs if weight}, equals)


def dimensionless(
    law: Any, *, names: Mapping[str, str] | None = None, others: Sequence[str] = ()
) -> DimensionlessLaw:
    """Rewrite a confinement law in dimensionless variables.

    The power is eliminated through ``P = W / tau``, with ``W ~ n T R^3 eps^2 kappa``, and
    ``Omega_i tau``, where ``Omega_i ~ B / M``, becomes a power law in::

        rho_star ~ sqrt(M T) / (B R eps)        beta ~ n T / B^2
        nu_star  ~ n R q / (T^2 eps^1.5)        q    ~ B R eps^2 kappa / I

    Parameters
    ----------
    law : Fit, ScalingLaw or dict
        A power-law fit, whose covariance is propagated to first order, or exponents by name.
        Its variables are standard ones, or products of their powers. A fit's response may be
        the confinement time or the stored energy.
    names : dict, optional
        Your names, where they differ from the database's.
    others : sequence of str
        Further variables of the law, which must be dimensionless.

    Returns
    -------
    DimensionlessLaw
        Exponents of ``rho_star``, ``beta``, ``nu_star``, ``q`` and ``size``, then of those among
        ``EPS``, ``KAREA``, ``MEFF`` and further dimensionless factors that the law has. ``size`` is
        the power of R left over with the rest held fixed: zero if the Kadomtsev constraint holds.

    Notes
    -----
    Every exponent is divided by ``1 + a_P``. Where that is within a few standard errors of
    zero, first-order errors mislead: transform bootstrap samples instead.
    """
    params = getattr(law, "params", getattr(law, "exponents", law))
    if isinstance(law, Fit):
        formulas = _power_law(law.model)
    elif "intercept" in params:
        raise _not_a_power_law()
    else:
        formulas = [(name, name) for name in (*params, "y") if name != "prefactor"]
    predictors = [name for name, _ in formulas[:-1]]
    known = {*predictors, *(name for _, text in formulas for name in columns_in(text))}
    for name in set(others) - known:
        raise unknown_name("others", name, predictors)
    dimensions = _Dimensions(formulas, names, others)
    if dimensions.mixed:
        raise InputError(
            f"{dimensions.mixed[0]!r} is no product of powers of the standard variables, so the "
            "law has no dimensionless form. Make it a column, and identify it in names=."
        )
    exponents = np.array([params[name] for name in predictors], float)
    values, jacobian = _transform(exponents, dimensions.powers)

    labels = [dimensions.labels.get(name, name) for name in _DIMENSIONLESS] + predictors
    rows = [k for k in range(_TIME) if k < _DIMENSIONAL or dimensions.powers[:, k].any()]
    rows += [_TIME + j for j, name in enumerate(predictors) if name in dimensions.factors]
    result = {labels[k]: float(values[k]) for k in rows}
    if getattr(law, "cov", None) is None or not hasattr(law, "params"):
        return DimensionlessLaw(result, None, None)
    # Selected rather than multiplied by zero: a prefactor's variance may have overflowed.
    order = [list(params).index(name) for name in predictors]
    cov = jacobian[rows] @ np.asarray(law.cov)[np.ix_(order, order)] @ jacobian[rows].T
    stderr = np.sqrt(np.maximum(np.diag(cov), 0.0))  # a constrained variance may round below 0
    return DimensionlessLaw(result, dict(zip(result, stderr.tolist(), strict=True)), cov)


def _transform(exponents: Floats, powers: Floats) -> tuple[Floats, Floats]:
    """Return the exponents of Omega_i tau, and their derivatives in the law's own.

    They are those of `_DIMENSIONLESS`, and then one for each predictor as a factor of its own.
    """
    # With P = W / tau, each variable is a power of tau times powers of (I, B, n, T, R, ...).
    of_tau = powers[:, _TIME] - powers[:, _POWER]
    rest = powers[:, :_TIME] + np.outer(powers[:, _POWER], _STORED_ENERGY)
    rest[:, _POWER] -= powers[:, _POWER]
    basis = np.transpose(list(_DIMENSIONLESS.values()))
    terms = np.vstack([np.linalg.solve(basis, rest.T), np.eye(len(exponents), len(powers))])
    scale = of_tau[-1] - of_tau[:-1] @ exponents
    if not np.isfinite(exponents).all() or scale == 0:
        raise InputError(
            "The exponents must be finite, and that of the power not -1 (0 for the stored energy): "
            "such a law fixes the stored energy, and has no dimensionless form."
        )
    values = (terms[:, :-1] @ exponents - terms[:, -1]) / scale
    jacobian = (terms[:, :-1] + np.outer(values, of_tau[:-1])) / scale
    values[:_TIME] += np.linalg.solve(basis, _GYROFREQUENCY)
    return values, jacobian


def _power_law(model: Model) -> list[tuple[str, str]]:
    if not model.logs_x:
        raise _not_a_power_law()
    return formulas_of(model)


def _not_a_power_law() -> InputError:
    return InputError('Dimensional analysis needs a power law: model="loglinear" or "power".')


class _Dimensions:
    """A law's variables, the response last, as powers of the base variables."""

    def __init__(
        self,
        formulas: list[tuple[str, str]],
        names: Mapping[str, str] | None,
        others: Iterable[str],
    ) -> None:
        self._others = set(others)
        self._standard = {own.casefold(): name for name, own in own_names(names).items()}
        *predictors, (name, text) = formulas
        texts = [self._readable(*own) for own in predictors]
        if name == "y" or name.casefold().startswith("tau"):  # the time, unless its formula says
            self._standard.setdefault(name.casefold(), "TAUTH")
        texts.append(self._readable(name, text))
        found = {self._name(own): own for text in texts for own in parse(text).names}
        self._kappa = "KAREA" if "VOL" in found else next(filter(found.get, _ELONGATIONS), "KAREA")
        self.labels = {k: found.get(self._kappa if k == "KAREA" else k, k) for k in _BASE}
        self.factors: list[str] = []  # predictors that are dimensionless factors of their own
        self.mixed: list[str] = []  # variables that have a dimension, but no fixed powers
        rows = [self._powers(own, text) for (own, _), text in zip(predictors, texts, strict=False)]
        self.powers = np.array([*rows, self._powers(name, texts[-1], is_response=True)])

    def _name(self, column: str) -> str | None:
        return None if column in self._others else self._standard.get(column.casefold())

    def _readable(self, name: str, text: str) -> str:
        """Return a variable's formula, or failing that its name, in variables that are known."""
        for own in (name,) if name in self._others else (text, name):
            if own in self._others or self._name(own):
                return quote(own)
            if all(part in self._others or self._name(part) for part in columns_in(own)):
                return own
        unknown = next(own for own in columns_in(text) if not self._name(own))
        raise InputError(
            f"The dimensions of {unknown!r} are not known. Say which standard variable it is, as "
            f"in names={{'AMIN': {unknown!r}}}, or list it in others= if it is dimensionless. The "
            f"standard variables are {', '.join(VARIABLES)}."
        )

    def _powers(self, name: str, text: str, is_response: bool = False) -> Floats:
        formula = parse(text)
        standards = [self._name(column) for column in formula.names]
        powers = [VARIABLES[own].powers if own else {} for own in standards]
        powers = [
            {"KAREA": 1} if own == self._kappa else p
            for own, p in zip(standards, powers, strict=True)
        ]
        of_columns = np.array([[own.get(base, 0) for base in _BASE] for own in powers], float)
        # What is the same for three unrelated plasmas is so for all.
        plasmas = np.random.default_rng(0).uniform(0.2, 0.8, (len(powers), 3))
        slopes = Program(sensitivity(formula.root, own, per_log=True)[1] for own in formula.names)
        inputs = dict(zip(formula.names, plasmas, strict=True))
        exponents = np.array([np.broadcast_to(own, 3) for own in slopes(inputs)]).T
        found, weights = exponents @ of_columns, exponents @ of_columns @ _SIMILARITY
        # A correction to the response, as in TAUTH * TAUC93, is part of what the law describes.
        has_own_factor = not is_response and exponents[:, ~of_columns.any(axis=1)].any()
        if np.allclose(found, found[0]) and not has_own_factor:
            return found[0]
        if np.allclose(weights, 0):
            self.factors.append(name)
            return np.zeros(len(_BASE))
        if not np.allclose(weights, weights[0]):
            raise InputError(f"{text!r} has no single dimension: it joins unlike quantities.")
        self.mixed.append(name)
        return found[0]
