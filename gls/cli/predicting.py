"""``gls predict``."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gls import fusion
from gls.arrays import Floats
from gls.cli import output, reports, spelling
from gls.cli.request import error_arguments, error_columns, read_errors
from gls.cli.rows import Rows, read_rows
from gls.exceptions import InputError, unknown_name
from gls.files import write_atomically
from gls.presentation import text
from gls.presentation.report import listed
from gls.result.fit import Fit
from gls.result.storage import load

_RESULTS = ("confidence_low", "confidence_high", "prediction_low", "prediction_high")


def predict(options: Namespace) -> bool:
    """Apply a saved fit to a file or to some points; without either, print its summary."""
    output.check_outputs({"--output": options.output}, [options.fit, options.file])
    fit, level = load(options.fit), options.level or 0.95
    labels = {str(label): label for label in fit.groups.labels or ()}
    if options.in_group is not None and options.in_group not in labels:
        raise unknown_name("--in-group", options.in_group, labels)
    if options.in_group is not None and options.groups:
        raise InputError("Give either --in-group or --groups.")
    if options.file:
        content = output.to_csv(_table(fit, options, level, labels))
        if options.output:
            write_atomically(options.output, content)
        else:
            sys.stdout.write(content.decode())
        return fit.converged
    for flag in ("output", "err", "groups", "keep", "where", "abs"):
        if getattr(options, flag):
            raise InputError(f"--{flag} needs a file of points.")
    group = labels.get(options.in_group)
    points = [read_point_or_machine(own, fit, "--at") for own in options.at]
    found = [reports.prediction(fit, own, level, group, name=name) for name, own in points]
    print("\n\n".join(map(text.render, found)) or fit.summary())
    return fit.converged


def read_point(
    text: str, predictors: Sequence[str], model: str, flag: str
) -> tuple[str, dict[str, float]]:
    """Return the name, which may be empty, and the values of ``NAME:A=1,B=2`` or ``A=1,B=2``."""
    name, before = "", text.partition("=")[0].strip()
    if ":" in before and before not in predictors:  # whose names may hold colons
        name, _, text = map(str.strip, text.partition(":"))
    return name, spelling.point(text, predictors, model, flag)


def read_point_or_machine(text: str, fit: Fit, flag: str) -> tuple[str, dict[str, float]]:
    """Return the same, or the point of a machine such as ITER, whose units depend on the fit."""
    if "=" in text:
        return read_point(text, fit.model.predictors, fit.model.name, flag)
    name = spelling.resolve(text, list(fusion.POINTS), flag)
    return name, _machine(name, fit, flag)


def _machine(name: str, fit: Fit, flag: str) -> dict[str, float]:
    """Return a machine's point, each value in the laws' unit or in SI, as the data have it."""
    predictors = fit.model.predictors
    known = [fusion.POINTS[own] for own in (name, f"{name}_THRESHOLD") if own in fusion.POINTS]
    point = max(known, key=lambda own: sum(key.upper() in own for key in predictors))
    if absent := [key for key in predictors if key.upper() not in point]:
        raise InputError(
            f"{flag} {name} has no value for {', '.join(absent)}. Give the point in full, as "
            f"{name}:{','.join(f'{key}=...' for key in predictors)}"
        )
    in_si, found = fusion.to_si(point), {}
    for key, ends in fit.ranges.items():
        # Where the two differ it is by a factor of a million or more, so the data's size decides.
        choices = np.array([point[key.upper()], in_si[key.upper()]])
        found[key] = float(choices[np.abs(np.log(choices / np.abs(ends).max())).argmin()])
    return found


def _table(fit: Fit, options: Namespace, level: float, labels: dict[str, Any]) -> output.Columns:
    model = fit.model
    errors = read_errors(options.err, [*model.predictors, model.response])
    numeric, kept = [*model.predictors, *error_columns(errors)], [*options.keep, options.groups]
    rows = read_rows(options, numeric, kept)
    chosen = np.ones(len(rows.numbers), bool)
    if options.missing == "drop":
        chosen = ~np.any([np.isnan(rows.columns[name]) for name in numeric], axis=0)
    part, results = rows.take(chosen), np.full((len(_RESULTS) + 2, len(chosen)), np.nan)
    group, beyond = _groups(part, options, labels), np.full(len(chosen), None)
    with part.named_in_errors():
        x, bars = part.columns, error_arguments(errors, model.response, part, None)
        far = fit.extrapolation(x)
        results[:, chosen] = [
            fit.predict(x, group),
            *fit.interval(x, level, group=group),
            *fit.interval(x, level, "prediction", group=group, **bars),
            far.ratio,
        ]
    beyond[chosen] = _names_beyond(far.beyond)
    return [
        ("row", rows.numbers),
        *((name, rows.columns[name]) for name in dict.fromkeys([*kept, *model.predictors]) if name),
        *zip((model.response, *_RESULTS, "extrapolation"), results, strict=True),
        ("beyond", beyond),
    ]


def _groups(rows: Rows, options: Namespace, labels: dict[str, Any]) -> Any:
    """Return the fit's label for the rows, or for each of them; None for a new group."""
    if not options.groups:
        return labels.get(options.in_group)
    if not labels:
        raise InputError(f"--groups needs a fit that had groups, and {options.fit} had none.")
    names = rows.labels(options.groups).tolist()
    if new := sorted({name for name in names if name is not None} - labels.keys()):
        warnings.warn(f"The fit did not see {listed(new)}: taken as new groups.", stacklevel=2)
    return [labels.get(name) for name in names]


def _names_beyond(distances: dict[str, Floats]) -> NDArray[Any]:
    """Return, for each point, the predictors that lie beyond the data's range."""
    names = np.full(len(next(iter(distances.values()))), "", object)
    for name, own in distances.items():
        names[own != 0] += np.where(names[own != 0] == "", name, f" {name}").astype(object)
    return names
