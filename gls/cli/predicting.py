"""``gls predict``."""

import sys
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gls.arrays import Floats
from gls.cli import output, reports
from gls.cli.errors import error_arguments, error_columns, read_errors
from gls.cli.points import inputs_of, labels_of, read_points
from gls.cli.rows import Rows, open_table, read_rows
from gls.exceptions import InputError, unknown_name
from gls.expressions import is_absent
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
    if not options.at and (options.above is not None or options.below is not None):
        raise InputError("--above and --below need points: a file, or --at.")
    found = [
        reports.prediction(fit, own, level, group, name=name, ends=(options.above, options.below))
        for name, own in read_points(options.at, fit, "--at")
    ]
    print("\n\n".join(map(text.render, found)) or fit.summary())
    return fit.converged


def _table(fit: Fit, options: Namespace, level: float, labels: dict[str, Any]) -> output.Columns:
    model, inputs = fit.model, inputs_of(fit.model)
    table = open_table(options, [name for name, own in inputs.items() if list(own) == [name]])
    variables = [*model.numeric_predictors, model.response]
    errors = read_errors(options.err, {name: name for name in variables}, table)
    # The measured columns come first, so that the file which was fitted is read as it was then.
    sources = [own if all(map(table.has, own)) else [name] for name, own in inputs.items()]
    given = list(dict.fromkeys(name for own in sources for name in own))
    texts, kept = (
        [name for name in given if name in labels_of(model)],
        [*options.keep, options.groups],
    )
    numeric = [*(name for name in given if name not in texts), *error_columns(errors)]
    rows = read_rows(options, table, numeric, [*texts, *kept])
    chosen = np.ones(len(rows.numbers), bool)
    if options.missing == "drop":
        chosen = ~np.any([is_absent(rows.values(own, own)) for own in (*numeric, *texts)], axis=0)
    part, results = rows.take(chosen), np.full((len(_RESULTS) + 2, len(chosen)), np.nan)
    group, beyond = _groups(part, options, labels), np.full(len(chosen), None)
    with part.named_in_errors():
        x = {name: part.columns[name] for name in given}
        bars, far = error_arguments(errors, model.response, part, None), fit.extrapolation(x)
        results[:, chosen] = [
            fit.predict(x, group),
            *fit.interval(x, level, group=group),
            *fit.interval(x, level, "prediction", group=group, **bars),
            far.ratio,
        ]
    beyond[chosen] = _names_beyond(far.beyond)
    chances = np.full(len(chosen), np.nan)
    if is_asked := options.above is not None or options.below is not None:
        chances[chosen] = fit.probability(x, options.above, options.below, group=group, **bars)
    return [
        ("row", rows.numbers),
        *((name, rows.values(name, "--keep")) for name in dict.fromkeys([*kept, *given]) if name),
        *zip((model.response, *_RESULTS, "extrapolation"), results, strict=True),
        ("beyond", beyond),
        *([("probability", chances)] if is_asked else []),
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
