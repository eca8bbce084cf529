"""``gls fit``, ``gls compare`` and ``gls select``."""

import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import numpy as np

from gls import fitting
from gls.cli import output, reports, spelling
from gls.cli.points import Point, read_points
from gls.cli.request import read_request
from gls.cli.rows import Rows
from gls.exceptions import InputError, unknown_name
from gls.files import write_atomically
from gls.presentation import latex, text
from gls.presentation.report import MOST_NAMED, Report
from gls.problem.restrictions import Constraint
from gls.result.bootstrap import Bootstrap
from gls.result.comparison import Comparison
from gls.result.document import to_json
from gls.result.fit import Fit
from gls.result.fits import Fits
from gls.result.leave_one_out import LeaveOneOut
from gls.selection.result import Selection
from gls.selection.search import select

Result = Fit | Fits | Comparison | Selection

_FILES_OF_ONE_FIT = (
    *("--save", "--residuals", "--samples", "--plot", "--plot-residuals", "--plot-sigma"),
    *("--plot-bootstrap", "--plot-leave-one-out", "--plot-offsets"),
)
_OTHER_FILES = ("--csv", "--latex", "--ranking", "--plot-ranking")
_NEEDS = {
    "--samples": "--bootstrap",
    "--resample": "--bootstrap",
    "--plot-bootstrap": "--bootstrap",
    "--plot-leave-one-out": "--leave-one-out",
    "--leave-one-out": "--groups",
    "--in-group": "--groups",
    "--plot-offsets": "--groups",
    "--above": "--predict",
    "--below": "--predict",
}
_FOLLOW_UPS = (
    *("--predict", "--test", "--bootstrap", "--leave-one-out", "--diagnostics", "--dimensionless"),
    "--level",
)


class Analysis:
    """One run of any of the three. Flags are checked before the file is read."""

    def __init__(self, options: Namespace) -> None:
        self.options, self.level = options, options.level or 0.95
        for flag, needed in _NEEDS.items():
            if self._given(flag) and not self._given(needed):
                raise InputError(f"{flag} needs {needed}.")
        for flag in filter(self._given, _FILES_OF_ONE_FIT if options.by else ()):
            raise InputError(f"{flag} is for one fit; with --by, use --csv, --json or --latex.")
        for flag in filter(self._given, ("--round", "--symbol", "--unit") if options.by else ()):
            raise InputError(f"{flag} is for one fit; choose its rows with --where, not --by.")
        files = {flag: self._value(flag) for flag in (*_FILES_OF_ONE_FIT, *_OTHER_FILES)}
        output.check_outputs(files, [options.file])
        self.tests: list[Constraint] = []
        self.reports: list[Report] = []  # of the further analyses

    def run(self) -> bool:
        """Fit, report and write; return whether every fit converged."""
        options = self.options
        rows, arguments, self.tests = read_request(options)
        if options.in_group is not None and options.in_group not in arguments["groups"]:
            raise unknown_name(
                "--in-group", options.in_group, sorted(set(arguments["groups"]) - {None})
            )
        with rows.named_in_errors():
            result = self._fit(arguments)
        for fit in list(_members(result).values())[:1] if options.predict else ():
            self._points(fit)  # a slip in them stops the run before anything is written
        selection = _selection(rows, options.where)
        if not options.json:
            found = result.report()
            print(text.render(found._replace(blocks=[*found.blocks, *selection])), flush=True)
        if isinstance(result, Selection):  # the rest of the run is about its best fit
            self._write_search(result)
            result = self._for_print(result.best)
            if not options.json:
                print(f"\n{result.summary()}", flush=True)
        self._write(result, rows)
        studies = (result.held_out or {}) if isinstance(result, Comparison) else {}
        refusals = []  # what one subset or method cannot have does not stop the others
        for label, fit in _members(result).items() if any(map(self._given, _FOLLOW_UPS)) else ():
            prefix = "" if fit is result else f"{label}: "
            try:
                if fit.converged:
                    self._follow_up(fit, prefix, studies.get(label))
            except InputError as error:
                refusals.append(f"{prefix}{error}")
        if options.latex:
            further = [Report("", [], [*selection])] * bool(selection) + self.reports
            parts = [self._journal_table(result), *map(latex.render, further)]
            write_atomically(options.latex, "\n\n".join(parts).encode())
        if options.json:
            sys.stdout.write(to_json(_documents(result)))
        if refusals:
            raise InputError("\n".join(refusals[:MOST_NAMED]))
        fits = result.values() if isinstance(result, Comparison) else [result]
        return all(np.all(fit.converged) for fit in fits)

    def _fit(self, arguments: dict[str, Any]) -> Result:
        options = self.options
        if options.command == "compare":
            fits = self._for_print(fitting.compare(methods=options.methods, **arguments))
            return fits.leave_one_out() if options.leave_one_out else fits
        arguments = arguments | {"method": options.method}
        if options.command == "select":
            keep = [spelling.resolve(name, list(arguments["x"]), "--keep") for name in options.keep]
            limits = {"max_terms": options.max_terms, "confirm": options.confirm}
            return select(keep=keep, **limits, **arguments)
        if options.by:
            return fitting.fit_many(**arguments)
        return self._for_print(fitting.fit(**arguments))

    def _for_print(self, result: Any) -> Any:
        """Return a fit or a comparison rounded, and with its symbols and units."""
        if isinstance(result, Comparison):
            return Comparison({name: self._for_print(fit) for name, fit in result.items()})
        options, model = self.options, result.model
        own = [*dict.fromkeys([*model.predictors, model.response, *model.parameters])]
        valid = [*own, *self._left_out(result)]

        def by_name(texts: list[str], flag: str) -> dict[str, str]:
            pairs = (spelling.assignment(text, flag) for text in texts)
            found = {spelling.resolve(name, valid, flag): value for name, value in pairs}
            return {name: value for name, value in found.items() if name in own}

        if options.round is not None and result.converged:
            result = result.rounded(options.round)
        return result.labelled(by_name(options.symbol, "--symbol"), by_name(options.unit, "--unit"))

    def _journal_table(self, result: Fit | Fits | Comparison) -> str:
        if isinstance(result, Fits):
            return result.to_latex()
        points = self._named_points(next(iter(_members(result).values())))
        return result.to_latex(points, level=self.level)

    def _write_search(self, selection: Selection) -> None:
        if path := self._value("--ranking"):
            frame = selection.to_frame()
            frame["predictors"] = frame["predictors"].map(", ".join)
            write_atomically(path, output.to_csv([("rank", frame.index), *frame.items()]))
        if path := self._value("--plot-ranking"):
            output.write_plot(path, selection.plot())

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
            at = {"at": self._named_points(result)} if isinstance(result, Fit) else {}
            output.write_plot(path, result.plot(level=self.level, **at))
        if path := self._value("--plot-offsets"):
            output.write_plot(path, result.plot_offsets())
        if path := self._value("--plot-residuals"):
            output.write_plot(path, result.plot_residuals())
        if path := self._value("--plot-sigma"):
            output.write_plot(path, result.plot_sigma())

    def _follow_up(self, fit: Fit, prefix: str, study: LeaveOneOut | None) -> None:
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
        boot, study = self._bootstrap(fit), study or self._leave_one_out(fit)
        for refits in filter(None, (boot, study)):
            show(refits.report())
        group, ends = options.in_group, (options.above, options.below)
        for name, point in self._points(fit):
            show(reports.prediction(fit, point, self.level, group, boot, study, name, ends))

    def _points(self, fit: Fit) -> list[tuple[str, Point]]:
        return read_points(self.options.predict, fit, "--predict", self._left_out(fit))

    def _left_out(self, fit: Fit) -> list[str]:
        """Return the candidates that `gls select` did not choose, which flags may still name."""
        names = [spelling.named(text, lambda _: False)[0] for text in self.options.x]
        is_search = self.options.command == "select"
        return [name for name in names if is_search and name not in fit.model.predictors]

    def _named_points(self, fit: Fit) -> dict[str, Point] | None:
        points = enumerate(self._points(fit), 1)
        return {name or f"point {k}": point for k, (name, point) in points} or None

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
        if isinstance(value, list):
            return bool(value) or flag == "--dimensionless"
        return value is not None and value is not False


def _selection(rows: Rows, conditions: list[str]) -> list[list[str]]:
    """Return a report's block on the rows that --where kept, if it was given."""
    if not conditions:
        return []
    counts = f"{np.count_nonzero(rows.kept):,} of {len(rows.kept):,} rows"
    return [[f"Selected {counts}: {'; '.join(conditions)}."]]


def _members(result: Result) -> Mapping[str, Fit]:
    """Return the fits by method, or those of the subsets that converged by label."""
    if isinstance(result, Selection):
        result = result.best
    if isinstance(result, Fit):
        return {result.method: result}
    if isinstance(result, Comparison):
        return result
    return {label: result[label] for label in result.labels[result.converged].tolist()}


def _documents(result: Fit | Fits | Comparison) -> dict[str, Any]:
    if isinstance(result, Fit):
        return result.to_dict()
    fits = _members(result)
    return {label: fits[label].to_dict() if label in fits else None for label in result}


def _by_row(fit: Fit, rows: Rows) -> output.Columns:
    used = {name: values[fit.used] for name, values in rows.columns.items()}
    return [
        ("row", rows.numbers[fit.used]),
        *used.items(),
        ("predicted", fit.predict(fit.measurements.x)),
        ("residual", fit.residuals),
        ("sigma_mod", fit.sigma_mod),
        ("distance", fit.distances),
        *([] if fit.outliers is None else [("outlier", fit.outliers)]),
    ]
