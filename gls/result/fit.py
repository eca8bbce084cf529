"""The result of a fit."""

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gls.arrays import Floats, Mask
from gls.estimators.interface import Covariance
from gls.exceptions import InputError, unknown_name
from gls.families import Family, distance
from gls.files import write_atomically
from gls.inference import diagnostics, fieller, intervals
from gls.inference.covariance import user_covariance
from gls.inference.law import user_values
from gls.inputs.columns import column_names, in_unit
from gls.models.model import Model
from gls.presentation.notation import Notation, read_notation
from gls.problem.restrictions import Constraint, read_constraints
from gls.result import schema
from gls.result.bootstrap import Bootstrap, bootstrap
from gls.result.document import make_document, to_json
from gls.result.forecast import Forecast
from gls.result.leave_one_out import LeaveOneOut, leave_one_out
from gls.result.lines import Lines, line_values, read_groups
from gls.result.named_points import are_named, each_named, takes_named_points
from gls.result.presentable import PresentableFit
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
from gls.result.rounded_law import exactly_rounded, round_estimate
from gls.result.solution import Solution

UNDETERMINED_LEVEL = 0.95  # a parameter is undetermined if this interval has no ends


@dataclass(frozen=True, eq=False, repr=False)
class Fit(PresentableFit):
    """A fitted law with its error bars. Immutable and picklable; `gls.fit` makes one.

    Whatever takes another pass over the data, such as the covariance, is computed on first use.
    """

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

    @takes_named_points
    def predict(self, x: Any, group: Any = None) -> Any:
        """Return the law's value in the user's units; the median for "loglinear".

        Parameters
        ----------
        x : array_like, dict or table
            One point or many, as (points, predictors) or by name: the predictors or their measured
            columns, and the label of each category. Or named points, as
            ``{"ITER": point, "SPARC": point}``.
        group : label or sequence of labels, optional
            With `group_effects`, use this group's own line: one label, or one for each point.
            None is the law.

        Returns
        -------
        float or ndarray
            For named points, a dict by name.
        """
        law = self._estimate.law
        points, shape = law.read(x)
        if group is None:
            return law.predict(points).reshape(shape)[()]
        groups = read_groups(group, self._positions, shape)
        return line_values(law, self._findings.effects, points, groups).reshape(shape)[()]

    @takes_named_points
    def interval(
        self,
        x: Any,
        level: float = 0.95,
        kind: str = "confidence",
        *,
        group: Any = None,
        x_err: Any = None,
        y_err: Any = None,
    ) -> Any:
        """Return an interval for the law's value, or for a new measurement.

        Parameters
        ----------
        x : array_like, dict or table
            As for `predict`.
        level : float, default 0.95
        kind : {"confidence", "prediction"}
            "prediction" adds the scatter of a new row.
        group : label or sequence of labels, optional
            The device of the new rows, or of each; the interval is about `predict` for it. In a
            grouped fit None means a new device, and includes the variation between devices.
        x_err, y_err : optional
            The new rows' error bars, spelled as in `gls.fit`; by default the fit's typical ones.
            For "gls-robust", giving `x_err` says that x was measured with those errors, so that
            its true value is likelier to lie nearer the data's centre. Give 0 for a design point.

        Returns
        -------
        low, high : float or ndarray
            For named points, a dict of such pairs.
        """
        if kind not in ("confidence", "prediction"):
            raise unknown_name("kind", kind, ["confidence", "prediction"])
        spread, shape = self._spread(x, group, kind == "prediction", x_err, y_err)
        low, high = spread.interval(level)
        return low.reshape(shape)[()], high.reshape(shape)[()]

    @takes_named_points
    def probability(
        self,
        x: Any,
        above: Any = None,
        below: Any = None,
        *,
        group: Any = None,
        x_err: Any = None,
        y_err: Any = None,
    ) -> Any:
        """Return the chance that a new measurement lies above a value, below one, or between.

        It agrees with the prediction intervals of `interval`, to 1e-4.

        Parameters
        ----------
        x : array_like, dict or table
            As for `predict`.
        above, below : float or array_like, optional
            Values of the response; give either or both. They broadcast against the points.
        group, x_err, y_err : optional
            As for `interval`. With ``x_err=0, y_err=0`` it is the chance for the true value.

        Returns
        -------
        float or ndarray
            For named points, a dict by name.
        """
        if above is None and below is None:
            raise InputError("probability needs above=, below= or both.")
        spread, shape = self._spread(x, group, True, x_err, y_err)
        unit = self.model.units[-1]
        low = np.array(-np.inf) if above is None else in_unit(above, unit, "above")
        high = np.array(np.inf) if below is None else in_unit(below, unit, "below")
        return spread.chance_between(low, high, shape)[()]

    def forecast(self, x: Any, level: float = 0.95, *, group: Any = None) -> Forecast:
        """Return predictions to print: with both intervals, and what lies beyond the data.

        Parameters
        ----------
        x : array_like, dict or table
            As for `predict`; most often named points.
        level : float, default 0.95
        group : label, optional
            As for `interval`.

        Returns
        -------
        Forecast
        """
        law, model = self._estimate.law, self.model
        if are_named(x):
            named = each_named(lambda point: law.read(point)[0], x)
            points, names = np.hstack(list(named.values())), []
            for name, own in named.items():
                count = own.shape[1]
                names += [name] if count == 1 else [f"{name} {k + 1}" for k in range(count)]
        else:
            points = law.read(x)[0].copy()
            names = list(range(1, points.shape[1] + 1))
        at = dict(zip(model.predictors, points, strict=True))
        far = self.extrapolation(at)
        return Forecast(
            model,
            self.notation,
            names,
            at,
            level,
            group,
            self._positions is not None,
            self.predict(at, group),
            self.interval(at, level, group=group),
            self.interval(at, level, "prediction", group=group),
            far.ratio,
            self.ranges,
            [[name for name, own in far.beyond.items() if own[k]] for k in range(len(names))],
        )

    def rounded(self, decimals: int) -> Fit:
        """Return the law to print: rounded slopes, and the prefactor or intercept that suits them.

        Unlike a fit with `fixed` slopes it keeps this fit's uncertainty. Fixed values stay, and
        bounds and constraints still hold, so a slope may not go to its nearest rounding.

        Parameters
        ----------
        decimals : int

        Returns
        -------
        Fit
            `bootstrap`, `leave_one_out` and the groups' own lines remain those of this fit.
        """
        findings = self._findings
        estimate = round_estimate(
            self._estimate, findings.covariance.matrix, findings.cloud.mean, decimals
        )
        return Fit(estimate, findings)

    def labelled(
        self, symbols: Mapping[str, str] | None = None, units: Mapping[str, str] | None = None
    ) -> Fit:
        """Return this fit with symbols and units for its LaTeX tables and its plots.

        Parameters
        ----------
        symbols : dict, optional
            By variable or parameter, LaTeX mathematics such as ``"I_p"``.
        units : dict, optional
            By variable, text such as ``"10^19 m^-3"``, or mathematics between dollar signs. They
            are only shown: nothing is converted.

        Returns
        -------
        Fit
            Whatever is made from it has them too, and they are saved with it.
        """
        names = (*self.model.predictors, self.model.response, *self.model.parameters)
        notation = read_notation(symbols, units, names, self._estimate.notation)
        return Fit(replace(self._estimate, notation=notation), self._findings)

    def test(
        self, constraint: Constraint | list[Constraint], *, by_group: bool = False
    ) -> intervals.WaldTest:
        """Return the Wald test of linear equalities that the fit did not impose.

        Parameters
        ----------
        constraint : Constraint or list of Constraint
        by_group : bool, default False
            Take whole groups as the independent units, as a claim about all devices should. A fit
            with `group_effects` always does.

        Returns
        -------
        WaldTest
        """
        covariance = self._by_groups_covariance() if by_group else self._findings.covariance
        if covariance is None:
            raise InputError("by_group=True needs a fit with two or more groups.")
        for own in read_constraints(constraint, self.model):
            if len(own.coefficients) == 1 and (name := min(own.coefficients)) in self.undetermined:
                raise InputError(f"The data do not determine {name}, so cannot test its value.")
        parts = self._findings.dof_parts if covariance is self._findings.covariance else None
        law, imposed = self._estimate.law, self._estimate.restrictions.equalities
        return intervals.wald_test(
            law, covariance, parts, self._findings.weakness, imposed, constraint
        )

    def collinearity(self) -> diagnostics.Collinearity:
        """Return the predictors' collinearity, measured against their error bars."""
        return diagnostics.collinearity(self._estimate.law, self._findings.cloud)

    def influence(self) -> diagnostics.Influence:
        """Return each group's leverage, and how the parameters would move without it."""
        return self._grouped_solution("influence").influence()

    @takes_named_points
    def extrapolation(self, x: Any) -> Any:
        """Return an `Extrapolation`: how far points, as for `predict`, lie outside the data."""
        law = self._estimate.law
        return diagnostics.extrapolation(law, self._findings.cloud, *law.read(x))

    def bootstrap(
        self,
        n: int = 1000,
        *,
        seed: Any = None,
        resample: str | None = None,
        workers: int | None = None,
        executor: Any = None,
        progress: bool | None = None,
    ) -> Bootstrap:
        """Refit resampled data.

        Parameters
        ----------
        n : int, default 1000
            The number of replicates.
        seed : int or numpy.random.Generator, optional
            The same seed gives the same samples for any `workers` and `executor`.
        resample : {"rows", "clusters", "groups"}, optional
            What is drawn. By default whole groups if the fit has `group_effects`; else clusters if
            it has them, or rows, within each group.
        workers : int, optional
            Threads; by default all usable cores.
        executor : concurrent.futures.Executor or dask.distributed.Client, optional
            Where the batches of replicates run instead.
        progress : bool, optional
            Whether long runs show a tqdm bar; by default in a terminal or a notebook.

        Returns
        -------
        Bootstrap
        """
        solution = self._converged(self._solution("bootstrap"))
        return bootstrap(solution, self.notation, n, seed, resample, workers, executor, progress)

    def leave_one_out(
        self, *, workers: int | None = None, executor: Any = None, progress: bool | None = None
    ) -> LeaveOneOut:
        """Refit without each group in turn, and predict it.

        Parameters
        ----------
        workers, executor, progress : optional
            As for `bootstrap`.

        Returns
        -------
        LeaveOneOut
        """
        solution = self._grouped_solution("leave_one_out")
        return leave_one_out(solution, self.notation, workers, executor, progress)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit, without its data, as JSON that `gls.load` reads.

        Parameters
        ----------
        path : str or path
            The file. One that exists is replaced whole, or not at all.
        """
        write_atomically(path, to_json(self.to_dict()).encode())

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes, as plain dicts and lists."""
        own = {
            "params": self.params,
            "stderr": self.stderr,
            "rms": self.rms,
        }
        kept = {name: getattr(self._findings, name) for name in schema.FINDINGS if name not in own}
        return make_document(self._estimate, own | kept)

    @cached_property
    def _rms(self) -> Rms | None:
        if self.rounding is not None and isinstance(self._findings, Solution):
            return measure_rms(self._estimate.law, self._findings.problem)
        return getattr(self._findings, "rms", None)

    @cached_property
    def _positions(self) -> dict[Any, int] | None:
        labels = self._findings.groups.labels
        return None if labels is None else {label: g for g, label in enumerate(labels)}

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

    def _spread(
        self, x: Any, group: Any, of_a_row: bool, x_err: Any, y_err: Any
    ) -> tuple[intervals.Spread, tuple[int, ...]]:
        """Return the distribution of the law's value or a new row's, and the points' shape."""
        law, findings, effects = self._estimate.law, self._findings, self._findings.effects
        points, shape = law.read(x)
        groups = read_groups(group, self._positions, shape)
        mean, row = line_values(law, effects, points, groups), None
        if of_a_row:
            data, scatter = x if column_names(x) is not None else None, findings.scatter
            mean, size = intervals.new_rows(
                law, scatter, findings.cloud, groups, points, mean, x_err, y_err, data
            )
            row = intervals.Variance(size, scatter.dof[groups])
        variances = Lines(law, findings, effects, self._findings.dof_parts).variances(
            points, groups, of_a_row
        )
        growth = fieller.of_values(None if of_a_row else findings.weakness, law, points)
        return intervals.Spread(self.model, self.family, mean, variances, row, growth), shape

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

    def _grouped_solution(self, what: str) -> Solution:
        solution = self._solution(what)
        if len(solution.groups.rows) < 2:
            raise InputError(f"{what} works by group, so needs a fit with two or more groups=.")
        return solution

    def _converged(self, solution: Solution) -> Solution:
        if not self.converged:
            raise InputError("This fit did not converge, so its replicates would mean nothing.")
        return solution


def _handed_out[Record](record: Record) -> Record:
    """Return a copy of a record of flat lists, by which a caller cannot change the fit."""
    return type(record)(**{name: copy.copy(own) for name, own in vars(record).items()})
