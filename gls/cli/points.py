"""The points of --predict and --at: A=1,B=2, or NAME:A=1,B=2, or a machine such as ITER."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gls import fusion
from gls.cli import spelling
from gls.exceptions import InputError
from gls.expressions import parse
from gls.models.model import Model
from gls.result.fit import Fit
from gls.tables.source import positions_of

Point = dict[str, float | str]


def read_points(
    texts: Sequence[str], fit: Fit, flag: str, ignored: Sequence[str] = ()
) -> list[tuple[str, Point]]:
    """Return each point's name, which may be empty, and its values, less those `ignored`."""
    return [_read_point(text, fit, flag, ignored) for text in texts]


def inputs_of(model: Model) -> dict[str, Sequence[str]]:
    """Return each predictor and category, with the measured columns that may stand for it."""
    own = list(zip(model.numeric_predictors, model.definitions, strict=False))
    definitions = dict.fromkeys(model.numeric_predictors) | dict(own)
    definitions |= {category.name: category.definition for category in model.categories}
    return {name: parse(own.text).names if own else [name] for name, own in definitions.items()}


def labels_of(model: Model) -> set[str]:
    """Return the names among `inputs_of` that hold text."""
    definitions = [*model.definitions, *(category.definition for category in model.categories)]
    found = {name for own in definitions if own for name in parse(own.text).labels}
    for name, _, own in model.categories:
        is_renamed = own is not None and parse(own.text).root.operation == "name"
        found |= {name, *(inputs_of(model)[name] if is_renamed else ())}
    return found


def _read_point(text: str, fit: Fit, flag: str, ignored: Sequence[str]) -> tuple[str, Point]:
    inputs, labels = inputs_of(fit.model), labels_of(fit.model)
    valid = list(dict.fromkeys([*inputs, *(name for own in inputs.values() for name in own)]))
    name, values, before = "", text, text.partition("=")[0].strip()
    if "=" not in text:
        name, values = spelling.resolve(text, list(fusion.POINTS), flag), ""
    elif ":" in before and not positions_of(before, valid):  # names may hold colons
        name, _, values = map(str.strip, text.partition(":"))
    names = list(dict.fromkeys([*valid, *ignored]))
    typed = spelling.by_name([values] if values else [], names, flag, lambda own, _: own)
    point: Point = {
        key: typed[key] if key in labels else spelling.number(typed[key], flag)
        for key in valid
        if key in typed
    }
    absent = [key for key, own in inputs.items() if not (key in point or point.keys() >= set(own))]
    if absent and name.upper() in fusion.POINTS:
        return name, _machine(name.upper(), absent, fit, flag) | point
    if absent:
        raise InputError(f"{flag} {text} lacks {', '.join(absent)}; give every predictor a value.")
    plain = [point[key] for key in fit.model.numeric_predictors if key in point]
    if fit.model.logs_x and not any(fit.model.definitions) and min(map(float, plain)) <= 0:
        raise InputError(f"{flag} {text}: a power law needs positive values; give magnitudes.")
    return name, point


def _machine(name: str, wanted: Sequence[str], fit: Fit, flag: str) -> Point:
    """Return some predictors at a machine's point, from the laws' units or SI as the data are."""
    model, inputs = fit.model, inputs_of(fit.model)
    definitions = dict(zip(model.numeric_predictors, model.definitions, strict=False))
    known = [fusion.POINTS[own] for own in (name, f"{name}_THRESHOLD") if own in fusion.POINTS]
    point = max(known, key=lambda own: sum(c.upper() in own for k in wanted for c in inputs[k]))

    def choices(key: str) -> list[Any]:
        in_each, definition = (point, fusion.to_si(point)), definitions.get(key)
        if definition and all(column.upper() in point for column in inputs[key]):
            evaluate = parse(definition.text).evaluate
            return [evaluate({c: own[c.upper()] for c in inputs[key]}) for own in in_each]
        return [own[key.upper()] for own in in_each if key.upper() in own]

    values = {key: np.array(choices(key), float) for key in wanted}
    if absent := [key for key, own in values.items() if not own.size]:
        raise InputError(
            f"{flag} {name} has no value for {', '.join(absent)}. Add what it lacks, as in "
            f"{name}:{','.join(f'{key}=...' for key in absent)}"
        )
    found: Point = {}
    for key, own in values.items():
        if key not in fit.ranges:  # a category
            found[key] = f"{own[0]:g}"
            continue
        # Where the two differ it is by a factor of a million or more, so the data's size decides.
        size = np.abs(fit.ranges[key]).max()
        with np.errstate(divide="ignore"):
            gaps = np.abs(np.log(own / size) if min(own) > 0 else own - np.mean(fit.ranges[key]))
        found[key] = float(f"{own[gaps.argmin()]:.12g}")
    return found
