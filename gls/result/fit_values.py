"""What a fit found, in the user's names and units. `Fit` adds what can be done with it."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gls.arrays import Floats, Mask
from gls.estimators.interface import Covariance
from gls.exceptions import InputError
from gls.families import Family, distance
from gls.inference import diagnostics, fieller, intervals
from gls.inference.covariance import user_covariance
from gls.inference.law import user_values
from gls.models.model import Model
from gls.presentation.notation import Notation
from gls.problem.restrictions import Constraint
from gls.result.record import (
    Estimate,
    Findings,
    Groups,
    Measurements,
    Profile,
    Rms,
    Rounding,
    SecondOpinion,
)
from gls.result.rms import measure_rms
from gls.result.rounded_law import exactly_rounded
from gls.result.solution import Solution

UNDETERMINED_LEVEL = 0.95  # a parameter is undetermined if this interval has no ends


@dataclass(frozen=True, eq=False, repr=False)
class FitValues:
    """The estimates with their errors, and what the fit says of its groups and its rows."""

    _estimate: Estimate
    _findings: Findings

    @property
    def method(self) -> str:
        """The estimator's name."""
        return self._estimate.method

    @property
    def model(self) -> Model:
        """The law's form: its `name`, `parameters`, `predictors`, `response`, `scale`, ...."""
        return self._estimate.law.model

    @property
    def family(self) -> Family:
        """The errors' distribution."""
        return self._estimate.family

    @property
    def sigma_obs_form(self) -> str:
        """The `sigma_obs` option, with its default resolved."""
        return self._estimate.form

    @property
    def fixed(self) -> dict[str, float]:
        """The parameters that were held, with their values."""
        return dict(self._estimate.restrictions.fixed)

    @property
    def constraints(self) -> tuple[Constraint, ...]:
        """The equalities that were imposed."""
        return self._estimate.restrictions.constraints

    @property
    def notation(self) -> Notation:
        """The `symbols` and `units` that `labelled` gave."""
        return copy.deepcopy(self._estimate.notation)

    @property
    def rounding(self) -> Rounding | None:
        """After `rounded`: the `decimals`, and the largest `shift` of a slope in its errors."""
        return self._estimate.rounding

    @property
    def params(self) -> dict[str, float]:
        """The estimates, by name."""
        return self._by_name(self._values().tolist())

    @property
    def stderr(self) -> dict[str, float]:
        """The standard errors, by name; 0 for a fixed parameter."""
        return self._errors(self.cov)

    @property
    def stderr_between_groups(self) -> dict[str, float] | None:
        """The same with whole groups as the independent units; None with fewer than two."""
        found = self._by_groups_covariance()
        return None if found is None else self._errors(self._user_covariance(found.matrix))

    @property
    def cov(self) -> Floats:
        """The covariance of `params`, in their order and units."""
        return self._user_covariance(self._findings.covariance.matrix)

    @property
    def dof(self) -> float:
        """The degrees of freedom of `cov`. What rests on a few groups may have fewer."""
        return float(self._findings.covariance.dof)

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The parameters that the data cannot determine; their intervals have no ends."""
        endless = np.isinf(self._reaches(UNDETERMINED_LEVEL)[1])
        return tuple(name for name, own in zip(self.model.parameters, endless, strict=True) if own)

    @property
    def rival(self) -> dict[str, float] | None:
        """The parameters of another law that suits the rows about as well, if one was found."""
        law, theta = self._estimate.law, self._findings.rival
        if theta is None:
            return None
        values = user_values(law.model, self._estimate.restrictions, law.natural(theta))
        return self._by_name(values.tolist())

    @property
    def is_floored(self) -> bool | None:
        """For rows that scatter less than their error bars: whether those still set `cov`.

        False if the rows are many enough to refute them; None if this does not apply.
        """
        return self._findings.is_floored

    @property
    def on_bounds(self) -> list[str]:
        """The free parameters that sit on one of their `bounds`."""
        return self._estimate.restrictions.on_bounds(self.params)

    @property
    def objective(self) -> float:
        """The minimised sum."""
        return self._estimate.objective

    @property
    def converged(self) -> bool:
        """Whether a minimum was verified."""
        return self._estimate.converged

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self._estimate.n

    @property
    def n_free(self) -> int:
        """The number of parameters that `fixed` and `constraints` leave free."""
        equalities = self._estimate.restrictions.equalities
        return len(self.model.parameters) - (0 if equalities is None else len(equalities))

    @property
    def dropped(self) -> int:
        """The number of rows left out for missing values."""
        return self._estimate.dropped

    @property
    def groups(self) -> Groups:
        """Lists by group: `labels` (None without groups), `rows`, and the scales."""
        return _handed_out(self._findings.groups)

    @property
    def profile(self) -> Profile:
        """What the summary says of the rows: `relative_errors`, `clusters`, `outliers`, ..."""
        return _handed_out(self._findings.profile)

    @property
    def second_opinion(self) -> SecondOpinion | None:
        """For "gls", the `params` and `stderr` that "gls-robust" gives, if it converges."""
        found = self._findings.second_opinion
        return found and _handed_out(found)

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Each predictor's least and greatest value in the data."""
        return diagnostics.ranges(self._estimate.law, self._findings.cloud)

    @property
    def group_effects(self) -> str:
        """How the groups were let differ from the law: "slopes", "offsets" or "none"."""
        return self._findings.effects.kind if self._findings.effects else "none"

    @property
    def offsets(self) -> dict[Any, float] | None:
        """Each group's offset from the law on the fitted scale, by label; None without effects."""
        return (
            self._by_group(self._findings.effects.offsets.tolist())
            if self._findings.effects
            else None
        )

    @property
    def offsets_stderr(self) -> dict[Any, float] | None:
        """The standard errors of `offsets`."""
        return (
            self._by_group(self._findings.effects.offset_errors.tolist())
            if self._findings.effects
            else None
        )

    @property
    def offset_spread(self) -> float | None:
        """The standard deviation of the groups' true offsets."""
        return float(self._findings.effects.offset_spread) if self._findings.effects else None

    @property
    def slope_spread(self) -> dict[str, float] | None:
        """By predictor, the standard deviation of the groups' true slopes; 0 if they share it."""
        if self._findings.effects is None:
            return None
        return dict(
            zip(self.model.predictors, self._findings.effects.slope_spread.tolist(), strict=True)
        )

    @property
    def rms(self) -> Rms | None:
        """The RMS residual about the law: `total`, `within` groups and `between` them.

        A fit loaded from a file of format version 1 has None.
        """
        return self._rms

    @property
    def sigma_obs(self) -> Any:
        """The fitted scale of the observed distribution; a dict by label with `groups`.

        For "ols" and "bisquare" it is the residual scale. Methods that tie sigma_obs to sigma_mod
        give the ratio: 1 for "mle" and "tls", 1.204 for "gls-robust".
        """
        return self._by_group(self._findings.groups.sigma_obs)

    @property
    def scatter_ratio(self) -> float:
        """The scatter over what the error bars explain; 1 means none in excess."""
        return self._findings.excess.ratio

    @property
    def scatter_p_value(self) -> float:
        """The chance of so large a `scatter_ratio` if the error bars explain all the scatter."""
        return self._findings.excess.p_value

    @property
    def intrinsic_scatter(self) -> Any:
        """For "gls-robust", the scatter beyond the error bars; by label with `groups`."""
        return self._by_group(self._findings.groups.intrinsic_scatter)

    @property
    def intrinsic_scatter_stderr(self) -> Any:
        """The standard error of `intrinsic_scatter`."""
        return self._by_group(self._findings.profile.intrinsic_scatter_stderr)

    @property
    def outliers(self) -> Mask | None:
        """For "gls-robust" and "bisquare", which of the rows used were rejected."""
        solution = self._solution("outliers")
        if not solution.rejects_rows:
            return None
        return solution.by_row(solution.residuals.rejected).copy()

    @property
    def residuals(self) -> Floats:
        """Each row's measured value, or its limit, less the modelled one, on the fitted scale."""
        solution = self._solution("residuals")
        residual, lift = solution.residuals.residual, solution.residuals.lift
        residuals = solution.by_row(residual + (0 if lift is None else lift))
        if self.rounding is not None:
            x = np.array(list(solution.measurements().x.values()))
            before, after = solution.law.predict(x), self._estimate.law.predict(x)
            residuals += np.log(before / after) if self.model.logs_y else before - after
        return residuals

    @property
    def sigma_mod(self) -> Floats:
        """Each row's modelled standard deviation, with intrinsic scatter, on the fitted scale."""
        solution = self._solution("sigma_mod")
        return solution.by_row(solution.spreads()[0])

    @property
    def sigma_obs_by_row(self) -> Floats:
        """Each row's observed standard deviation, on the fitted scale."""
        solution = self._solution("sigma_obs_by_row")
        return solution.by_row(solution.spreads()[1])

    @property
    def distances(self) -> Floats:
        """Each row's Rao distance from the observed to the modelled distribution; NaN at limits."""
        solution = self._solution("distances")
        modelled, observed = solution.by_row(np.fmax(solution.spreads(), 1e-150))
        solution, residuals = self._solution("distances"), self.residuals
        if solution.residuals.lift is not None:  # the modelled mean is on the group's own line
            residuals -= solution.by_row(solution.residuals.lift)
        found = distance(residuals, observed, 0, modelled, family=self.family)
        return np.where(solution.by_row(solution.problem.table.sides()) == 0, found, np.nan)

    @property
    def used(self) -> Mask:
        """Which of the rows given were used: all, unless ``missing="drop"`` left some out."""
        used = self._solution("used").problem.used
        return np.ones(self.n, bool) if used is None else used.copy()

    @property
    def measurements(self) -> Measurements:
        """The rows used, with their error bars."""
        return self._solution("Reading or plotting the rows").measurements()

    def conf_int(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Return each parameter's confidence interval. A factor's is formed in logs.

        Parameters
        ----------
        level : float, default 0.95

        Returns
        -------
        dict
            ``(low, high)`` by name.
        """
        values, reaches = self._values(), self._reaches(level) * [[-1], [1]]
        with np.errstate(all="ignore"):  # an unverified prefactor may be 0 or infinite
            ends = values + reaches
            factors = self.model.factors
            ends[:, factors] = values[factors] * np.exp(reaches[:, factors])
        return self._by_name([(low, high) for low, high in ends.T.tolist()])

    @cached_property
    def _rms(self) -> Rms | None:
        if self.rounding is not None and isinstance(self._findings, Solution):
            return measure_rms(self._estimate.law, self._findings.problem)
        return getattr(self._findings, "rms", None)

    @np.errstate(all="ignore")  # an unverified fit may have any covariance
    def _reaches(self, level: float) -> Floats:
        """Return how far each parameter's interval reaches down and up; a factor's in logs."""
        findings, rows = self._findings, self._estimate.law.natural_map()[0]
        dof = intervals.combination_dof(findings.covariance, findings.dof_parts, rows)
        errors = np.array(list(self.stderr.values()))
        errors[self.model.factors] /= self._values()[self.model.factors]
        quantile = intervals.student_quantile(dof, level)
        reaches = np.array([quantile * errors] * 2)
        if findings.weakness is not None:
            growth = fieller.of_combinations(findings.weakness, rows)
            reaches = np.where(errors > 0, growth.reach(quantile, errors**2), reaches)
        reaches[:, [name in findings.undetermined for name in self.model.parameters]] = np.inf
        return reaches

    def _by_groups_covariance(self) -> Covariance | None:
        return (
            self._findings.covariance if self._findings.effects else self._findings.between_groups
        )

    def _values(self) -> Floats:
        law = self._estimate.law
        values = user_values(law.model, self._estimate.restrictions, law.natural())
        if self.rounding is not None:
            values[1:] = exactly_rounded(values[1:], self.rounding.decimals)
        return values

    def _user_covariance(self, matrix: Floats) -> Floats:
        to_natural = self._estimate.law.natural_map()[0]
        return user_covariance(self.model, self.fixed, to_natural, self._values(), matrix)

    def _errors(self, covariance: Floats) -> dict[str, float]:
        return self._by_name(np.sqrt(np.abs(np.diag(covariance))).tolist())

    def _by_name(self, values: list[Any]) -> dict[str, Any]:
        return dict(zip(self._estimate.law.model.parameters, values, strict=True))

    def _by_group(self, values: list[float] | None) -> Any:
        labels = self._findings.groups.labels
        if values is None or labels is None:
            return values and values[0]
        return dict(zip(labels, values, strict=True))

    def _solution(self, what: str) -> Solution:
        if not isinstance(self._findings, Solution):
            raise InputError(f"{what} needs the data, which a saved fit does not hold; fit again.")
        return self._findings


def _handed_out[Record](record: Record) -> Record:
    """Return a copy of a record of flat lists, by which a caller cannot change the fit."""
    return type(record)(**{name: copy.copy(own) for name, own in vars(record).items()})
