"""From the flags and the file to the arguments of `gls.fit`."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

from gls.arrays import Floats
from gls.cli import spelling
from gls.cli.rows import Rows, read_rows
from gls.cli.spelling import ErrorSpelling
from gls.exceptions import InputError, unknown_name
from gls.fusion import device_weights, kadomtsev
from gls.inputs.error_bars import by_group, dex, relative
from gls.inputs.labels import encode, nest
from gls.problem.restrictions import Constraint
from gls.tables.source import positions_of

# By variable, then by group; the group None stands for all others.
Errors = dict[str, dict[str | None, ErrorSpelling]]


def parameter_names(options: Namespace) -> list[str]:
    """Return the names that the fit's parameters will have."""
    return ["intercept" if options.model == "linear" else "prefactor", *options.x]


def read_equalities(texts: Sequence[str], options: Namespace, flag: str) -> list[Constraint]:
    """Return linear equalities; "kadomtsev" is that constraint in the law's own variables."""
    return [
        kadomtsev(options.x, options.y, others=options.dimensionless or ())
        if text.strip().casefold() == "kadomtsev"
        else spelling.constraint(text, parameter_names(options), flag)
        for text in texts
    ]


def read_request(options: Namespace) -> tuple[Rows, dict[str, Any]]:
    """Return the rows, and the arguments that `fit`, `fit_many` and `compare` share."""
    variables, parameters = [*options.x, options.y], parameter_names(options)
    spelling.once_each(variables, "--x with --y")
    errors, corr = read_errors(options.err, variables), _read_correlations(options.corr, variables)
    arguments = {
        name: getattr(options, name)
        for name in ("x", "y", "model", "sigma_obs", "missing", "workers", "max_iter")
    } | {
        "family": spelling.family(options.family),
        "corr": corr or None,
        "fixed": spelling.by_name(options.fixed, parameters, "--fixed", spelling.number),
        "start": spelling.by_name(options.start, parameters, "--start", spelling.number),
        "bounds": spelling.by_name(options.bounds, parameters, "--bounds", spelling.value_range),
        "constraints": read_equalities(options.constraint, options, "--constraint"),
    }
    if options.device_weights and not options.groups:
        raise InputError("--device-weights needs --groups, the column that names the devices.")
    others = [name for name in (*corr.values(), options.weights) if isinstance(name, str)]
    numeric = [*variables, *error_columns(errors), *others]
    labelling = {"groups": options.groups, "clusters": options.clusters, "by": options.by}
    origins = {(role, ""): name for role, name in labelling.items() if name}
    origins |= {("weights", ""): options.weights} | error_origins(errors, options.y)
    rows = read_rows(options, numeric, list(labelling.values()))._replace(origins=origins)
    arguments |= {role: rows.labels(name) for role, name in labelling.items() if name}
    arguments |= error_arguments(errors, options.y, rows, options.groups)
    weights = rows.columns.get(options.weights)
    if options.device_weights:
        shares = _device_weights(rows, numeric, arguments)
        weights = shares if weights is None else shares * weights
    return rows, arguments | {"data": rows.columns, "weights": weights}


def read_errors(texts: Sequence[str], variables: Sequence[str]) -> Errors:
    """Return what the flags --err NAME=SIZE and --err NAME@GROUP=SIZE say."""
    errors: Errors = {}
    given = []
    for text in texts:
        name, size = spelling.assignment(text, "--err")
        group = None
        if "@" in name and not positions_of(name, variables):
            name, _, group = name.rpartition("@")
        name = spelling.resolve(name, variables, "--err")
        errors.setdefault(name, {})[group] = spelling.error_bar(size)
        given.append(name if group is None else f"{name}@{group}")
    spelling.once_each(given, "--err")
    return errors


def error_columns(errors: Errors) -> list[str]:
    """Return the columns that hold error bars."""
    return [
        bar.size for own in errors.values() for bar in own.values() if isinstance(bar.size, str)
    ]


def error_origins(errors: Errors, y: str) -> dict[tuple[str, str], str]:
    """Return the columns that hold error bars, as `Rows.origins` lists them."""
    return {
        ("y_err" if name == y else "x_err", name): column
        for name, own in errors.items()
        for column in error_columns({name: own})
    }


def error_arguments(errors: Errors, y: str, rows: Rows, groups: str | None) -> dict[str, Any]:
    """Return `x_err` and `y_err`."""
    bars = {
        name: _bar(own[None], rows) if own.keys() == {None} else _by_group(name, own, rows, groups)
        for name, own in errors.items()
    }
    y_err = bars.pop(y, None)
    return {"x_err": bars or None, "y_err": y_err}


def _bar(error: ErrorSpelling, rows: Rows) -> Any:
    size = rows.columns[error.size] if isinstance(error.size, str) else error.size
    if error.unit == "percent":
        return relative(size / 100)
    return (
        {"relative": relative, "dex": dex}[error.unit](size) if error.unit != "absolute" else size
    )


def _by_group(
    name: str, errors: dict[str | None, ErrorSpelling], rows: Rows, groups: str | None
) -> Any:
    if groups is None:
        raise InputError(f"--err {name}@GROUP needs --groups, in gls fit or gls compare.")
    if error_columns({name: errors}):
        raise InputError(f"--err {name}: give either a column, or a number for each group.")
    labels = encode(rows.labels(groups, selected=False), groups).names.tolist()
    for label in errors.keys() - {None, *labels}:
        raise unknown_name(f"--err {name}@", label, labels)
    chosen = {label: errors.get(label, errors.get(None)) for label in labels}
    for label in encode(rows.labels(groups), groups).names:
        if chosen[label] is None:
            raise InputError(
                f"{name} has no error in group {label!r}. Add --err {name}@{label}=SIZE, or "
                f"--err {name}=SIZE for all the groups that are not named."
            )
    return by_group({label: _bar(error, rows) for label, error in chosen.items() if error})


def _read_correlations(
    texts: Sequence[str], variables: Sequence[str]
) -> dict[tuple[str, str], float | str]:
    found = []
    for text in texts:
        pair, value = spelling.assignment(text, "--corr")
        if pair.count(",") != 1:
            raise InputError(f"--corr: {text!r} should have the form NAME,NAME=VALUE.")
        first, second = (spelling.resolve(name, variables, "--corr") for name in pair.split(","))
        found.append(((first, second), spelling.number_or_column(value)))
    spelling.once_each([",".join(pair) for pair, _ in found], "--corr")
    return dict(found)


def _device_weights(rows: Rows, numeric: Sequence[str], arguments: dict[str, Any]) -> Floats:
    """Return the ITPA weights, counting only the rows that each fit will use."""
    labels = {k: encode(arguments[k], k) for k in ("groups", "clusters", "by") if k in arguments}
    complete = np.all(
        [~np.isnan(rows.columns[name]) for name in numeric]
        + [own.codes >= 0 for own in labels.values()],
        axis=0,
    )
    devices = nest(labels.get("by"), labels["groups"])[0]
    weights = np.ones(len(complete))
    weights[complete] = device_weights(devices.codes[complete])
    return weights
