"""The result of a fit: its predictions, tests and refits. Its values are in `fit_values.py`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gls.exceptions import InputError, unknown_name
from gls.files import write_atomically
from gls.inference import diagnostics, fieller, intervals
from gls.inputs.columns import column_names, in_unit
from gls.presentation.notation import read_notation
from gls.problem.restrictions import Constraint, read_constraints
from gls.result import schema
from gls.result.bootstrap import Bootstrap, bootstrap
from gls.result.document import make_document, to_json
from gls.result.fit_values import FitValues
from gls.result.forecast import Forecast
from gls.result.leave_one_out import LeaveOneOut, leave_one_out
from gls.result.lines import Lines, line_values, read_groups
from gls.result.named_points import are_named, each_named, takes_named_points
from gls.result.presentable import PresentableFit
from gls.result.rounded_law import round_estimate
from gls.result.solution import Solution


@dataclass(frozen=True, eq=False, repr=False)
class Fit(FitValues, PresentableFit):
    """A fitted law with its error bars. Immutable and picklable; `gls.fit` makes one.

    Whatever takes another pass over the data, such as the covariance, is computed on first use.
    """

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
    def _positions(self) -> dict[Any, int] | None:
        labels = self._findings.groups.labels
        return None if labels is None else {label: g for g, label in enumerate(labels)}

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
            scatter = scatter.floored() if findings.is_floored else scatter
            mean, size = intervals.new_rows(
                law, scatter, findings.cloud, groups, points, mean, x_err, y_err, data
            )
            row = intervals.Variance(size, scatter.dof[groups])
        variances = Lines(law, findings, effects, self._findings.dof_parts).variances(
            points, groups, of_a_row
        )
        growth = fieller.of_values(None if of_a_row else findings.weakness, law, points)
        return intervals.Spread(self.model, self.family, mean, variances, row, growth), shape

    def _grouped_solution(self, what: str) -> Solution:
        solution = self._solution(what)
        if len(solution.groups.rows) < 2:
            raise InputError(f"{what} works by group, so needs a fit with two or more groups=.")
        return solution

    def _converged(self, solution: Solution) -> Solution:
        if not self.converged:
            raise InputError("This fit did not converge, so its replicates would mean nothing.")
        return solution
