"""The report and the one-line description of each kind of result."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from operator import add
from typing import Any

import numpy as np

from gls.arrays import Floats, Mask
from gls.presentation import text, verdicts
from gls.presentation.fit_report import (
    conditions,
    estimate,
    formula,
    parameter,
    residual_name,
    subject,
)
from gls.presentation.notation import Notation
from gls.presentation.report import MOST_NAMED, MOST_ROWS, Cell, Report, Table, Verdict, listed
from gls.presentation.rounding import Number, counted, measured, significant
from gls.presentation.views import (
    BootstrapView,
    ComparisonView,
    FitsView,
    FitView,
    LeaveOneOutView,
)

MOST_SUBSETS = 10
HELD_OUT = "The held-out error is the mean over groups of the RMS of {}, fitted without the group."


def report(result: Any) -> Report:
    """Return any result's report."""
    return result.report()


def fit_headline(fit: FitView) -> str:
    """Return a fit on one line. It takes no more than its covariance."""
    state = "" if fit.converged else ", NOT CONVERGED"
    return f"{fit.method}, {counted(fit.n, 'row')}{state}: {text.formula(formula(fit))}"


def refits_headline(converged: Mask) -> str:
    """Return the count of some fits, and of those that failed."""
    return f"of {counted(len(converged), 'fit')}, {np.count_nonzero(~converged):,} failed"


def comparison_report(comparison: ComparisonView) -> Report:
    """Return the report of several fits."""
    fits, studies = dict(comparison.items()), comparison.held_out
    names, first = parameter_names(fits), next(iter(fits.values()))
    counts = [fit.profile.outliers for fit in fits.values()]
    rows: list[list[Cell]] = []
    for key, fit in fits.items():
        params, errors = fit.params, fit.stderr
        cells = [estimate(fit, n, params[n], errors[n]) if n in params else "" for n in names]
        label = str(key) if fit.converged else f"{key} (FAILED)"
        rows.append([label, *cells, significant(fit.scatter_ratio)])
    are_methods = all(key == fit.method for key, fit in fits.items())
    table = Table(["method" if are_methods else "fit", *names, "scatter ratio"], rows)
    if any(own is not None for own in counts):
        table = table.beside("outliers", ["" if c is None else Number(str(sum(c))) for c in counts])
    notes = shared_and_own({key: conditions(fit) for key, fit in fits.items()})
    if studies:
        scores = [measured(study.score, study.score_stderr) for study in studies.values()]
        table = table.beside("held-out error", scores)
        notes.append(HELD_OUT.format(residual_name(first.model)))
    if unsure := [key for key, fit in fits.items() if verdicts.larger_between_groups(fit)]:
        notes.append(f"The groups disagree by more than the errors of {listed(unsure)} allow.")
    title = f"{'Methods' if are_methods else 'Fits'} compared"
    subjects = {key: subject(fit) for key, fit in fits.items()}
    if len(set(subjects.values())) == 1:
        title += f" on {subject(first)}"
    else:
        notes = [
            f"{key}: {fits[key].method} fit of {own}." for key, own in subjects.items()
        ] + notes
    upright = table if len(rows) >= len(names) else table.transposed()
    return Report(title, comparison_verdicts(comparison), [upright, notes])


def comparison_verdicts(comparison: ComparisonView) -> list[Verdict]:
    """Return what makes some of the compared numbers unfit for use."""
    found = [_tally("fit", [key for key, fit in comparison.items() if not fit.converged])]
    for key, fit in comparison.items():
        found += verdicts.undetermined(fit, f" in {key}")
        if fit.on_bounds:
            found.append(Verdict(f"ON A BOUND in {key}: {', '.join(fit.on_bounds)}.", True))
        if reason := verdicts.why_no_errors(fit):
            found.append(Verdict(f"NO STANDARD ERRORS in {key}: {reason}.", True))
    for key, study in (comparison.held_out or {}).items():
        if failed := [study.labels[g] for g in np.flatnonzero(~study.converged)]:
            omitted = f"without {listed(failed)}; its held-out error leaves that out"
            found.append(Verdict(f"NOT CONVERGED: {key} {omitted}.", True))
    return found


def parameter_names(fits: Mapping[str, FitView]) -> list[str]:
    """Return the parameters that any of the fits has, in order of appearance."""
    return list(dict.fromkeys(name for fit in fits.values() for name in fit.model.parameters))


def shared_notation(fits: Iterable[FitView]) -> Notation:
    """Return the symbols and units that any of the fits has; the first to have one decides."""
    symbols, units = zip(*(fit.notation for fit in fits), strict=True)
    return Notation(dict(ChainMap(*symbols)), dict(ChainMap(*units)))


def shared_and_own(
    sentences: Mapping[str, list[str]], join: Callable[[str, str], str] = add
) -> list[str]:
    """Return once the sentences that all the fits share, and the rest after their fits' names."""
    owners: dict[str, list[str]] = {}
    for key, own in sentences.items():
        for sentence in own:
            owners.setdefault(sentence, []).append(str(key))
    return [
        sentence if len(keys) == len(sentences) else join(f"{', '.join(keys)}: ", sentence)
        for sentence, keys in owners.items()
    ]


def bootstrap_report(boot: BootstrapView) -> Report:
    """Return the report of a bootstrap."""
    model, count = boot.model, len(boot.samples)
    title = f"Bootstrap of {model.response}: {counted(count, 'replicate')}, drawing {boot.resample}"
    verdict = Verdict("Every replicate converged.")
    if boot.failed:
        failed = f"{boot.failed:,} OF {count:,} REPLICATES FAILED; the statistics leave them out."
        verdict = Verdict(failed, True)
    if count - boot.failed < 2:
        return Report(title, [verdict], [["Statistics need two replicates that converged."]])
    means, errors, intervals = boot.mean, boot.stderr, boot.conf_int()
    rows: list[list[Cell]] = [
        [
            name,
            parameter(model, name, value, errors[name]),
            measured(means[name], errors[name]),
            *(parameter(model, name, end, errors[name]) for end in intervals[name]),
        ]
        for name, value in boot.params.items()
    ]
    header = ["parameter", "estimate", "mean and error", "95 % from", "to"]
    return Report(title, [verdict], [Table(header, rows)])


def leave_one_out_report(study: LeaveOneOutView) -> Report:
    """Return the report of the fits without each group."""
    model, count = study.model, len(study.labels)
    spreads = {name: _spread(own, study.full_params[name]) for name, own in study.params.items()}

    def values(own: dict[str, float]) -> list[Number]:
        shifts = {name: abs(value - study.full_params[name]) for name, value in own.items()}
        return [
            parameter(model, name, value, max(spreads[name], shifts[name] / 100))
            for name, value in own.items()
        ]

    rows: list[list[Cell]] = [["(none)", "", "", "", *values(study.full_params)]]
    rows += [
        [
            str(study.labels[g]),
            Number(str(study.n[g])),
            significant(study.bias[g], 2),
            significant(study.rmse[g], 2),
            *values({name: own[g] for name, own in study.params.items()}),
        ]
        for g in worst_predicted(study, MOST_ROWS)
    ]
    notes = [
        f"Bias and rmse are of {residual_name(model)}, over the rows left out.",
        f"Score, the mean rmse over the groups: {measured(study.score, study.score_stderr)}.",
    ]
    if count > MOST_ROWS:
        notes.append(f"These are the {MOST_ROWS} worst predicted; to_frame() has all.")
    found = [_tally("refit", [study.labels[g] for g in np.flatnonzero(~study.converged)])]
    if bounded := [study.labels[g] for g in np.flatnonzero(study.on_bound)]:
        found.append(Verdict(f"ON A BOUND without {listed(bounded)}.", True))
    return Report(
        f"Fits of {model.response} without each of {counted(count, 'group')}",
        found,
        [Table(["left out", "rows", "bias", "rmse", *study.params], rows), notes],
    )


def fits_report(fits: FitsView) -> Report:
    """Return the report of many fits."""
    model, labels, converged = fits.model, fits.labels, fits.converged
    params, errors, sizes = fits.params, fits.stderr, fits.n
    shown = range(len(labels) if len(labels) <= MOST_ROWS else MOST_SUBSETS)
    rows: list[list[Cell]] = [
        [
            str(labels[k]) if converged[k] else f"{labels[k]} (FAILED)",
            Number(str(sizes[k])),
            *(measured(params[name][k], errors[name][k]) for name in params),
        ]
        for k in shown
    ]
    blocks: list[Table | list[str]] = [Table(["subset", "rows", *params], rows)]
    if len(shown) < len(labels):
        blocks.append([f"These are the first {len(shown)}; to_frame() has all."])
        if converged.any():
            quantiles: list[list[Cell]] = [
                [name, *(significant(q, 4) for q in np.quantile(own[converged], [0.16, 0.5, 0.84]))]
                for name, own in params.items()
            ]
            blocks.append(Table(["over the subsets", "16 %", "median", "84 %"], quantiles))
    reasons = dict.fromkeys(list(fits.failures.values())[:MOST_NAMED])
    return Report(
        f"{fits.method} fits of {model.response}: {model.name} model, "
        f"{counted(len(labels), 'subset')}",
        [_tally("fit", labels[~converged].tolist())],
        [*blocks, list(reasons)],
    )


def worst_predicted(study: LeaveOneOutView, count: int) -> list[int]:
    """Return the positions, in order, of the groups that failed or have the largest rmse."""
    return sorted(np.argsort(study.rmse, kind="stable")[-count:].tolist())


def _spread(values: Floats, full: float) -> float:
    """Return a typical change, which one wild refit does not set."""
    changes = np.abs(values[np.isfinite(values)] - full)
    return float(np.quantile(changes, 0.75)) if len(changes) else np.nan


def _tally(noun: str, failed: list[object]) -> Verdict:
    if not failed:
        return Verdict(f"Every {noun} converged.")
    return Verdict(f"NOT CONVERGED: {listed(failed)}.", True)
