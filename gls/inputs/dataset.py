"""One call's data, read and checked. Nothing later knows of data frames or percent strings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gls.arrays import Floats, Mask
from gls.exceptions import InputError, unknown_name
from gls.inputs.categories import Category, indicators
from gls.inputs.columns import Column, as_numbers, name_rows
from gls.inputs.correlations import Correlation, refuse_impossible
from gls.inputs.derived import Definition, ExpressionReader
from gls.inputs.error_bars import ErrorBar
from gls.inputs.labels import Labels, encode
from gls.inputs.row_checks import FINITE, NOT_NEGATIVE, POSITIVE, Check, all_within, complete_rows
from gls.inputs.stated_errors import errors_by_column, errors_by_variable
from gls.threads import Threads

MAX_PREDICTORS = 200


class Dataset(NamedTuple):
    """Complete, finite rows. The arrays may be the caller's own, so are never written or kept."""

    variables: list[Column]  # the predictors, then y
    errors: list[ErrorBar | None]  # for each variable
    correlations: list[Correlation]
    weights: Floats | None
    groups: Labels | None
    clusters: Labels | None
    subsets: Labels | None
    flat: bool  # x was one flat array, and a user's function takes it so
    used: Mask | None = None  # which of the caller's rows these are, if some were dropped
    limits: Floats | None = None  # 1 where y is an upper limit, -1 a lower; None if no row is one
    categories: Sequence[tuple[Category, Labels]] = ()
    definitions: Sequence[Definition | None] = ()  # for each variable

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.variables[0].values)

    def name_rows(self, mask: Mask) -> str:
        """Name some rows by their positions in the caller's data."""
        return name_rows(
            np.flatnonzero(mask) if self.used is None else np.flatnonzero(self.used)[mask]
        )


def read_dataset(
    x: Any,
    y: Any,
    *,
    positive: bool,
    threads: Threads,
    data: Any = None,
    x_err: Any = None,
    y_err: Any = None,
    err: Any = None,
    corr: Any = None,
    weights: Any = None,
    groups: Any = None,
    clusters: Any = None,
    by: Any = None,
    categories: Any = None,
    upper_limit: Any = None,
    lower_limit: Any = None,
    missing: str = "raise",
) -> Dataset:
    """Read the data arguments of `gls.fit`. `positive` is for the models that take logs."""
    if not isinstance(missing, str) or missing not in ("raise", "drop"):
        raise unknown_name("missing", missing, ["raise", "drop"])
    reader = ExpressionReader(data)
    variables, texts, flat = _read_variables(x, y, reader)
    checks = [
        Check(
            role if variable.name == role else f"{role} ({variable.name!r})",
            variable.values,
            POSITIVE if positive else FINITE,
            reader.columns_in(text),
        )
        for role, variable, text in zip("x" * len(texts[1:]) + "y", variables, texts, strict=True)
    ]
    later: list[Check] = []  # after the errors, in the order of the arguments

    def numbers(value: Any, what: str, floor: float) -> Floats | None:
        if value is None:
            return None
        values = reader.vector(as_numbers(reader.fetch(value, what), what), what)
        later.append(Check(what, values, floor, reader.columns_of.get(what, ())))
        return values

    def labels(value: Any, what: str) -> Labels:
        found = encode(reader.fetch(value, what), what)
        reader.check_length(len(found.codes), what)
        if not found.complete:
            gaps = np.where(found.codes < 0, np.nan, 0)
            later.append(Check(what, gaps, FINITE, reader.columns_of.get(what, ())))
        return found

    def category(name: str, value: Any) -> tuple[Category, Labels]:
        found = labels(value, f"categories ({name!r})")
        definition = reader.define(Column(name, np.empty(0), None), _text_of(value))
        return Category.of(name, found, definition and definition._replace(typical=None)), found

    group_labels = None if groups is None else labels(groups, "groups")
    upper = numbers(upper_limit, "upper_limit", FINITE)
    lower = numbers(lower_limit, "lower_limit", FINITE)
    limits = _limits(upper, lower)
    if err is None:
        errors = errors_by_variable(x_err, y_err, corr, variables, reader, group_labels, limits)
    elif x_err is None and y_err is None:
        errors = errors_by_column(
            err, corr, variables, texts, reader, group_labels, limits, positive
        )
    else:
        raise InputError("err takes the place of x_err and y_err; give all the errors in one way.")
    dataset = Dataset(
        variables,
        errors.bars,
        errors.correlations,
        numbers(weights, "weights", NOT_NEGATIVE),
        group_labels,
        None if clusters is None else labels(clusters, "clusters"),
        None if by is None else labels(by, "by"),
        flat,
        None,
        limits,
        [category(name, own) for name, own in _named(categories)],
        list(map(reader.define, variables, texts, strict=True)),
    )
    checks += errors.checks + later
    if not all_within([own.values for own in checks], [own.floor for own in checks], threads):
        dataset = _take(dataset, complete_rows(checks, reader, missing == "drop"))
    if errors.stated:
        refuse_impossible(
            _take_correlations(errors.stated, dataset.used), errors.names, dataset.name_rows
        )
    return dataset if limits is None else _with_checked_limits(dataset, upper, lower)


def with_level_columns(dataset: Dataset) -> Dataset:
    """Return the dataset with an exact predictor for each level of a category after its first."""
    if not dataset.categories:
        return dataset
    *x, y = dataset.variables
    names = [name for category, _ in dataset.categories for name in category.columns]
    if len(x) + len(names) > MAX_PREDICTORS:
        raise InputError(
            f"categories adds {len(names)} parameters, and with x there may be {MAX_PREDICTORS}. "
            "For labels that are many, such as devices or discharges, use groups=."
        )
    taken = [own.name for own in x] + [own.name for own, _ in dataset.categories] + names
    if len(set(taken)) < len(taken):
        twice = Counter(taken).most_common(1)[0][0]
        raise InputError(f"x and categories name {twice!r} twice; give it once.")
    values = [own for kind, labels in dataset.categories for own in indicators(labels.codes, kind)]
    absent = [None] * len(names)
    return dataset._replace(
        variables=[*x, *map(Column, names, values, absent, strict=True), y],
        errors=[*dataset.errors[:-1], *absent, dataset.errors[-1]],
        definitions=[*dataset.definitions[:-1], *absent, dataset.definitions[-1]],
        correlations=[
            own._replace(second=own.second + len(names)) if own.second == len(x) else own
            for own in dataset.correlations
        ],
    )


def _text_of(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _read_variables(
    x: Any, y: Any, reader: ExpressionReader
) -> tuple[list[Column], list[str | None], bool]:
    """Return the predictors and then y, the text that gave each, and whether x was flat."""
    if isinstance(y, Mapping) and len(y) == 1:
        ((name, given),) = y.items()
        response = reader.column(given, str(name), "y")._replace(name=str(name))
    else:
        response = reader.column(y, "y", "y")
    if reader.n == 0:
        raise InputError("y has no rows; check the selection that made the data.")
    predictors, flat = reader.predictors(x)
    names = [column.name for column in predictors]
    if not 0 < len(names) <= MAX_PREDICTORS:
        raise InputError(f"x has {len(names)} predictors; it takes 1 to {MAX_PREDICTORS}.")
    if len(set(names)) < len(names):
        raise InputError(f"x names {Counter(names).most_common(1)[0][0]!r} twice; give it once.")
    y_text, *x_texts = reader.texts
    return [*predictors, response], [*(x_texts or [None] * len(names)), y_text], flat


def _named(categories: Any) -> list[tuple[str, Any]]:
    """Return the name and the labels, or their text, of each category."""
    if categories is None:
        return []
    if isinstance(categories, Mapping):
        return [(str(name), own) for name, own in categories.items()]
    given = categories if isinstance(categories, list | tuple) else [categories]
    names: list[Any] = [own if isinstance(own, str) else getattr(own, "name", 0) for own in given]
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError(
            'categories is a list of different column names, such as ["WALMAT"], or a dict of '
            "columns of labels by name."
        )
    return list(zip(names, given, strict=True))


def _limits(upper: Floats | None, lower: Floats | None) -> Floats | None:
    if upper is None and lower is None:
        return None
    return np.subtract(upper == 1, lower == 1, dtype=float)


def _with_checked_limits(dataset: Dataset, upper: Floats | None, lower: Floats | None) -> Dataset:
    kept, marked = slice(None) if dataset.used is None else dataset.used, np.zeros(dataset.n)
    for what, flags in ("upper_limit", upper), ("lower_limit", lower):
        if flags is not None:
            if (bad := (flags[kept] != 0) & (flags[kept] != 1)).any():
                raise InputError(
                    f"{what} is neither 0 nor 1 in {dataset.name_rows(bad)}. It marks the rows "
                    'in which y holds a limit: give true or false, or a test such as "FLAG == 2".'
                )
            marked += flags[kept]
    if (both := marked > 1).any():
        raise InputError(
            f"y is both an upper_limit and a lower_limit in {dataset.name_rows(both)}; choose one."
        )
    return dataset if marked.any() else dataset._replace(limits=None)


def _take_correlations(correlations: list[Correlation], keep: Mask | None) -> list[Correlation]:
    if keep is None:
        return correlations
    return [c._replace(values=c.values[keep]) if c.values.ndim else c for c in correlations]


def _take(dataset: Dataset, keep: Mask) -> Dataset:
    groups, remaining = dataset.groups.take(keep) if dataset.groups else (None, None)

    def take_error(error: ErrorBar | None) -> ErrorBar | None:
        if error is None or error.values.ndim == 0:
            return error
        return error._replace(values=error.values[remaining if error.by_group else keep])

    categories = [(own, labels.take(keep)[0]) for own, labels in dataset.categories]
    subsets = dataset.subsets  # one that loses every row keeps its label, and is reported
    return Dataset(
        [variable._replace(values=variable.values[keep]) for variable in dataset.variables],
        [take_error(error) for error in dataset.errors],
        _take_correlations(dataset.correlations, keep),
        None if dataset.weights is None else dataset.weights[keep],
        groups,
        dataset.clusters.take(keep)[0] if dataset.clusters else None,
        Labels(subsets.codes[keep], subsets.names) if subsets else None,
        dataset.flat,
        keep,
        None if dataset.limits is None else dataset.limits[keep],
        [(Category.of(own.name, kept, own.definition), kept) for own, kept in categories],
        dataset.definitions,
    )
