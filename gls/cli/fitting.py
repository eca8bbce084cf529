"""``gls fit`` and ``gls compare``."""

import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import numpy as np

from gls import fitting
from gls.cli import output, reports
from gls.cli.predicting import read_point, read_point_or_machine
from gls.cli.request import read_equalities, read_request
from gls.cli.rows import Rows
from gls.exceptions import InputError, unknown_name
from gls.files import write_atomically
from gls.presentation import latex, text
from gls.presentation.report import MOST_NAMED, Report
from gls.result import storage
from gls.result.bootstrap import Bootstrap
from gls.result.comparison import Comparison
from gls.result.fit import Fit
from gls.result.fits import Fits
from gls.result.leave_one_out import LeaveOneOut

_FILES_OF_ONE_FIT = (
    *("--save", "--residuals", "--samples", "--plot", "--plot-residuals", "--plot-sigma"),
    *("--plot-bootstrap", "--plot-leave-one-out"),
)
_NEEDS = {
    "--samples": "--bootstrap",
    "--resample": "--bootstrap",
    "--plot-bootstrap": "--bootstrap",
    "--plot-leave-one-out": "--leave-one-out",
    "--leave-one-out": "--groups",
    "--in-group": "--groups",
}
_FOLLOW_UPS = (
    *("--predict", "--test", "--bootstrap", "--leave-one-out", "--diagnostics", "--dimensionless"),
    "--level",
)


class Analysis:
    """One run of either command. Flags are checked before the file is read."""

    def __init__(self, options: Namespace) -> None:
        self.options, self.level = options, options.level or 0.95
        for flag, needed in _NEEDS.items():
            if self._given(flag) and not self._given(needed):
                raise InputError(f"{flag} needs {needed}.")
        for flag in filter(self._given, _FILES_OF_ONE_FIT if options.by else ()):
            raise InputError(f"{flag} is for one fit; with --by, use --csv, --json or --latex.")
        files = {flag: self._value(flag) for flag in (*_FILES_OF_ONE_FIT, "--csv", "--latex")}
        output.check_outputs(files, [options.file])
        for point in options.predict:
            if "=" in point:  # a machine's name needs the fit, whose data decide the units
                read_point(point, options.x, options.model, "--predict")
        self.tests = read_equalities(options.test, options, "--test")
        self.reports: list[Report] = []  # of the further analyses

    def run(self) -> bool:
        """Fit, report and write; return whether every fit converged."""
        options = self.options
        rows, arguments = read_request(options)
        if options.in_group is not None and options.in_group not in arguments["groups"]:
            raise unknown_name(
                "--in-group", options.in_group, sorted(set(arguments["groups"]) - {None})
            )
        with rows.named_in_errors():
            result = self._fit(arguments)
        selection = _selection(rows, options.where)
        if not options.json:
            found = result.report()
            print(text.render(found._replace(blocks=[*found.blocks, *selection])), flush=True)
        self._write(result, rows)
        refusals = []  # what one subset or method cannot have does not stop the others
        for label, fit in _members(result).items() if any(map(self._given, _FOLLOW_UPS)) else ():
            prefix = "" if fit is result else f"{label}: "
            try:
                if fit.converged:
                    self._follow_up(fit, prefix)
            except InputError as error:
                refusals.append(f"{prefix}{error}")
        if options.latex:
            further = [Report("", [], [*selection])] * bool(selection) + self.reports
            parts = [result.to_latex(), *map(latex.render, further)]
            write_atomically(options.latex, "\n\n".join(parts).encode())
        if options.json:
            sys.stdout.write(storage.to_json(_documents(result)))
        if refusals:
            raise InputError("\n".join(refusals[:MOST_NAMED]))
        fits = result.values() if isinstance(result, Comparison) else [result]
        return all(np.all(fit.converged) for fit in fits)

    def _fit(self, arguments: dict[str, Any]) -> Fit | Fits | Comparison:
        if self.options.command == "compare":
            return fitting.compare(methods=self.options.methods, **arguments)
        call = fitting.fit_many if self.options.by else fitting.fit
        return call(method=self.options.method, **arguments)

    def _write(self, result: Any, rows: Rows) -> None:
        """Write the files that need only the fit, before any longer work can be interrupted."""
        if path := self._value("--save"):
            result.save(path)
        if path := self._value("--csv"):
            frame = result.to_frame()
            write_atomically(path, output.to_csv([(frame.index.name, frame.index), *frame.items()]))
        if path := self._value("--residuals"):
            write_atomically(path, output.to_csv(_by_row(result, rows)))
        if path := self._value("--plot"):
            if self.options.predict and isinstance(result, Fit) and len(self.options.x) > 1:
                points = self._points(result)
                at = {name: [own[name] for _, own in points] for name in self.options.x}
                output.write_plot(path, result.plot_predicted(at, level=self.level))
            else:
                output.write_plot(path, result.plot(level=self.level))
        if path := self._value("--plot-residuals"):
            output.write_plot(path, result.plot_residuals())
        if path := self._value("--plot-sigma"):
            output.write_plot(path, result.plot_sigma())

    def _follow_up(self, fit: Fit, prefix: str) -> None:
        options = self.options

        def show(found: Report) -> None:
            self._show(found._replace(title=prefix + found.title))

        if self.level != 0.95:
            show(reports.confidence(fit, self.level))
        if self.tests:
            show(reports.test(fit, self.tests))
        if options.diagnostics:
            show(reports.diagnostics(fit))
        if options.dimensionless is not None:
            show(reports.dimensionless(fit, options.dimensionless))
        boot, study = self._bootstrap(fit), self._leave_one_out(fit)
        for refits in filter(None, (boot, study)):
            show(refits.report())
        for name, point in self._points(fit):
            show(reports.prediction(fit, point, self.level, options.in_group, boot, study, name))

    def _points(self, fit: Fit) -> list[tuple[str, dict[str, float]]]:
        return [read_point_or_machine(own, fit, "--predict") for own in self.options.predict]

    def _bootstrap(self, fit: Fit) -> Bootstrap | None:
        options = self.options
        if options.bootstrap is None:
            return None
        boot = fit.bootstrap(options.bootstrap, seed=options.seed, resample=options.resample)
        if path := self._value("--samples"):
            write_atomically(path, output.to_csv(zip(boot.names, boot.samples.T, strict=True)))
        if path := self._value("--plot-bootstrap"):
            output.write_plot(path, boot.plot(level=self.level))
        return boot

    def _leave_one_out(self, fit: Fit) -> LeaveOneOut | None:
        if not self.options.leave_one_out:
            return None
        study = fit.leave_one_out()
        if path := self._value("--plot-leave-one-out"):
            output.write_plot(path, study.plot())
        return study

    def _show(self, found: Report) -> None:
        # With --json, standard output holds the document alone.
        stream = sys.stderr if self.options.json else sys.stdout
        print("\n" + text.render(found), file=stream, flush=True)
        self.reports.append(found)

    def _value(self, flag: str) -> Any:
        return getattr(self.options, flag.removeprefix("--").replace("-", "_"), None)

    def _given(self, flag: str) -> bool:
        value = self._value(flag)
        return value is not None and (flag == "--dimensionless" or bool(value))


def _selection(rows: Rows, conditions: list[str]) -> list[list[str]]:
    """Return a report's block on the rows that --where kept, if it was given."""
    if not conditions:
        return []
    counts = f"{np.count_nonzero(rows.kept):,} of {len(rows.kept):,} rows"
    return [[f"Selected {counts}: {'; '.join(conditions)}."]]


def _members(result: Fit | Fits | Comparison) -> Mapping[str, Fit]:
    """Return the fits by method, or those of the subsets that converged by label."""
    if isinstance(result, Fit):
        return {result.method: result}
    if isinstance(result, Comparison):
        return result
    return {label: result[label] for label in result.labels[result.converged].tolist()}


def _documents(result: Fit | Fits | Comparison) -> dict[str, Any]:
    if isinstance(result, Fit):
        return storage.document(result)
    fits = _members(result)
    return {label: storage.document(fits[label]) if label in fits else None for label in result}


def _by_row(fit: Fit, rows: Rows) -> output.Columns:
    used = {name: values[fit.used] for name, values in rows.columns.items()}
    return [
        ("row", rows.numbers[fit.used]),
        *used.items(),
        ("predicted", fit.predict(used)),
        ("residual", fit.residuals),
        ("sigma_mod", fit.sigma_mod),
        ("distance", fit.distances),
        *([] if fit.outliers is None else [("outlier", fit.outliers)]),
    ]
