"""From the flags and the file to the arguments of `gls.fit`."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats
from gls.cli import errors as flags
from gls.cli import spelling
from gls.cli.errors import Correlations, Errors
from gls.cli.rows import Rows, columns_in, open_table, read_rows
from gls.exceptions import InputError
from gls.expressions import parse
from gls.fusion import device_weights, kadomtsev
from gls.inputs.categories import Category
from gls.inputs.labels import encode, nest
from gls.options import MODELS
from gls.problem.restrictions import Constraint
from gls.tables.read import TableFile

_PASSED_ON = ("model", "scale", "sigma_obs", "group_effects", "missing", "workers", "max_iter")
_NUMERIC, _LABELLING = ("weights", "upper_limit", "lower_limit"), ("groups", "clusters", "by")


class Request(NamedTuple):
    """The rows, and the arguments that `fit`, `fit_many`, `compare` and `select` share."""

    rows: Rows
    arguments: dict[str, Any]
    tests: list[Constraint]


def read_request(options: Namespace) -> Request:
    """Read the file, and return what the flags ask of it."""
    if options.device_weights and not options.groups:
        raise InputError("--device-weights needs --groups, the column that names the devices.")
    numbers, labelling = (
        {role: text for role in roles if (text := getattr(options, role))}
        for roles in (_NUMERIC, _LABELLING)
    )
    table = open_table(options, [*options.x, options.y, *numbers.values(), *labelling.values()])
    pairs = [spelling.named(text, table.has) for text in (*options.x, options.y)]
    spelling.once_each([name for name, _ in pairs], "--x with --y")
    variables, y = dict(pairs), pairs[-1][0]
    categories = [spelling.named(text, table.has) for text in options.categories]
    spelling.once_each([name for name, _ in categories], "--categories")
    errors, corr, by_column = _read_errors(options, variables, table)

    numeric = [*variables.values(), *flags.error_columns(errors), *numbers.values()]
    numeric += [own for own in corr.values() if isinstance(own, str)]
    origins = {(role, ""): text for role, text in (numbers | labelling).items()}
    origins |= flags.error_origins(errors, y)
    rows = read_rows(options, table, numeric, [*labelling.values(), *dict(categories).values()])
    rows = rows._replace(origins=origins)

    arguments = {name: getattr(options, name) for name in _PASSED_ON} | numbers
    arguments |= {role: rows.labels(text) for role, text in labelling.items()}
    arguments |= {"x": dict(pairs[:-1]), "y": dict(pairs[-1:]), "data": rows.columns}
    arguments |= {"family": spelling.family(options.family), "corr": corr or None}
    arguments |= {"categories": dict(categories) or None}
    if by_column:
        arguments["err"] = flags.error_bars(errors, rows, options.groups)
    else:
        arguments |= flags.error_arguments(errors, y, rows, options.groups)
    if options.device_weights:
        shares = _device_weights(rows, numeric, arguments)
        own = rows.values(options.weights, "--weights") if options.weights else 1
        arguments["weights"] = shares * own

    parameters = _parameter_names(arguments, rows)

    def equalities(texts: Sequence[str], flag: str) -> list[Constraint]:
        return [
            kadomtsev(arguments["x"], variables[y], others=options.dimensionless or ())
            if text.strip().casefold() == "kadomtsev"
            else spelling.constraint(text, parameters, flag)
            for text in texts
        ]

    arguments |= {
        "fixed": spelling.by_name(options.fixed, parameters, "--fixed", spelling.number),
        "start": spelling.by_name(options.start, parameters, "--start", spelling.number),
        "bounds": spelling.by_name(options.bounds, parameters, "--bounds", spelling.value_range),
        "constraints": equalities(options.constraint, "--constraint"),
    }
    return Request(rows, arguments, equalities(options.test, "--test"))


def _parameter_names(arguments: dict[str, Any], rows: Rows) -> list[str]:
    """Return the names that the fit's parameters will have."""
    model, predictors = arguments["model"], list(arguments["x"])
    if model not in MODELS:
        return [name for name in parse(model, "--model").names if name not in predictors]
    for name, text in (arguments["categories"] or {}).items():
        predictors += Category.of(name, encode(rows.labels(text), name), None).columns
    return ["intercept" if model == "linear" else "prefactor", *predictors]


def _read_errors(
    options: Namespace, variables: dict[str, str], table: TableFile
) -> tuple[Errors, Correlations, bool]:
    """Return the errors and their correlations, and whether they are those of measured columns.

    They are so whenever every name allows it, since only then are they propagated.
    """
    columns = [name for text in variables.values() for name in columns_in(text, table)]
    spellings: dict[int | None, str] = {}
    for name in columns:
        if (other := spellings.setdefault(table.position(name), name)) != name and table.has(name):
            raise InputError(f"--x and --y call one column {other!r} and {name!r}; choose one.")
    derived = {name for name, text in variables.items() if not table.has(text)}
    names = {name: name if name in derived else text for name, text in variables.items()}
    names |= {name: name for name in columns}
    errors = flags.read_errors(options.err, names, table)
    corr = flags.read_correlations(options.corr, names)
    keys = [*errors, *(name for pair in corr for name in pair)]
    is_plain = all(name == text and name not in derived for name, text in variables.items())
    if not is_plain and errors and set(keys) <= set(columns):
        return errors, corr, True
    owners = {text: name for name, text in variables.items() if name not in derived}
    for key in keys:
        # A name such as IP in IP=abs(IP)/1e6 means either, but only a fraction suits both.
        units = {own.unit for own in flags.sizes_of({key: errors.get(key, {})})}
        if key in columns and key not in owners and (key not in derived or "absolute" in units):
            other = next(own for own in keys if own not in columns) if errors else key
            raise InputError(
                f"--err and --corr name both the column {key} and the derived variable {other}. "
                "Give all the errors on measured columns, or all on the variables."
            )
    return (
        {owners.get(key, key): own for key, own in errors.items()},
        {(owners.get(a, a), owners.get(b, b)): own for (a, b), own in corr.items()},
        False,
    )


def _device_weights(rows: Rows, numeric: Sequence[str], arguments: dict[str, Any]) -> Floats:
    """Return the ITPA weights, counting only the rows that each fit will use."""
    labels = {k: encode(arguments[k], k) for k in _LABELLING if k in arguments}
    categories = [encode(rows.labels(own), own) for own in (arguments["categories"] or {}).values()]
    complete = np.all(
        [~np.isnan(rows.values(text, text)) for text in numeric]
        + [own.codes >= 0 for own in (*labels.values(), *categories)],
        axis=0,
    )
    devices = nest(labels.get("by"), labels["groups"])[0]
    weights = np.ones(len(complete))
    weights[complete] = device_weights(devices.codes[complete])
    return weights
