"""Loading a saved fit of any format version, and refusing one that is damaged."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
lazy import json

import numpy as np

from gls.config import __version__
from gls.exceptions import InputError
from gls.families import FAMILIES, student_t
from gls.inference.law import Law
from gls.models.function import Function
from gls.models.model import Model
from gls.models.signature import read_arguments
from gls.models.written_law import read_parameters
from gls.presentation.notation import PLAIN, read_notation
from gls.problem.restrictions import read_restrictions
from gls.result import schema
from gls.result.document import checksum, probe
from gls.result.document import to_json as to_json
from gls.result.fit import Fit
from gls.result.record import Estimate

PROBE_TOLERANCE = 1e-9  # another machine's mathematical library may round differently

document = Fit.to_dict


def load(path: str | os.PathLike[str], model: Callable[..., Any] | None = None) -> Fit:
    """Read a fit that `Fit.save` wrote. Nothing in the file is ever run.

    Parameters
    ----------
    path : str or path
    model : callable, optional
        For a fit of your own function, that function: the file holds no code. It must give the
        values that it gave when the fit was saved.

    Returns
    -------
    Fit
        With the same parameters, predictions, intervals and summary. What needs the rows, such as
        residuals and the bootstrap, raises `InputError`.

    Raises
    ------
    InputError
        If the file is damaged or from a newer version of gls, or `model` is not the one fitted.
    """
    try:
        found = json.loads(Path(path).read_bytes(), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or not a saved fit: invalid JSON ({error})."
        ) from None
    if not isinstance(found, dict) or found.get("format") != schema.FORMAT:
        raise InputError(f'{path} is not a saved fit: it lacks "format": "{schema.FORMAT}".')
    version = found.get("version")
    if type(version) is int and version > schema.VERSION:
        raise InputError(
            f"{path} has format version {version}, from a newer gls; gls {__version__} reads up "
            f"to version {schema.VERSION}. Upgrade geodesic-least-squares."
        )
    try:
        if type(version) is not int or version < 1:
            raise ValueError(f"its format version is {version!r:.40}")
        saved = schema.decode(schema.DOCUMENT, found, "fit", {}, version)
        _check_consistency(saved)
        estimate = _estimate(saved)
        body = {key: found[key] for key in schema.keys(schema.DOCUMENT, version)}
        if found.get("checksum") != checksum(body):
            raise ValueError("a value has changed since it was saved, as the checksum shows")
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged: {str(error).rstrip('.')}. Restore it, or fit and save again."
        ) from None
    law = _with_function(estimate.law, saved.function, model, path)
    findings: Any = SimpleNamespace(**{name: getattr(saved, name) for name in schema.FINDINGS})
    return Fit(dataclasses.replace(estimate, law=law), findings)


def _refuse_constant(token: str) -> None:
    raise ValueError(f"it holds {token}")


def _check_consistency(saved: Any) -> None:
    model, groups, names = Model(**vars(saved.model)), saved.groups, sorted(saved.model.parameters)
    levels = tuple(name for category in model.categories for name in category.columns)
    labels = groups.labels or [None]
    agreements = {
        "params, stderr and model.parameters": sorted(saved.params)
        == sorted(saved.stderr)
        == names,
        "model.parameters and model.predictors": len(model.predictors) > 0
        and (not model.is_built_in or model.parameters[1:] == model.predictors),
        "model.name, function and law.units": (model.name == "function")
        == (saved.function is not None)
        and model.is_built_in == (saved.law.units is None),
        "model.name, model.text and model.parameters": (model.name == "written")
        == (model.text is not None)
        and (
            model.text is None
            or read_parameters(model.text, model.predictors, model.response) == model.parameters
        ),
        "model.definitions and model.units": len(model.definitions) in (0, len(model.units)),
        "model.categories and model.predictors": all(own.levels for own in model.categories)
        and model.predictors[len(model.numeric_predictors) :] == levels,
        "groups.rows and n": sum(groups.rows) == saved.n,
        "groups.rows and groups.labels": len(groups.rows) == len(set(labels)),
        "method and groups.intrinsic_scatter": (saved.method == "gls-robust")
        == (groups.intrinsic_scatter is not None),
        "effects and groups.labels": saved.effects is None or groups.labels is not None,
        "undetermined and model.parameters": set(saved.undetermined) <= set(names),
    }
    for entries, agree in agreements.items():
        if not agree:
            raise ValueError(f"{entries} disagree")


def _estimate(saved: Any) -> Estimate:
    model = Model(**vars(saved.model))
    names = (*model.parameters, *model.predictors, model.response)
    return Estimate(
        law=Law(model, **vars(saved.law)),
        method=saved.method,
        form=saved.sigma_obs_form,
        family=FAMILIES.get(saved.family.name) or student_t(saved.family.df),
        restrictions=read_restrictions(model, **vars(saved.restrictions), start=None),
        objective=saved.objective,
        converged=saved.converged,
        n=saved.n,
        dropped=saved.dropped,
        rounding=saved.rounding,
        notation=read_notation(saved.notation.symbols, saved.notation.units, names, PLAIN),
    )


def _with_function(law: Law, saved: Any, call: Any, path: str | os.PathLike[str]) -> Law:
    if saved is None:
        if call is None or call in (law.model.name, law.model.text):
            return law
        held = f"built-in {law.model.name} model" if law.model.is_built_in else "law's text"
        raise InputError(f"{path} holds the {held}; leave model= out.")
    signature = f"{saved.name}(x, {', '.join(law.model.parameters)})"
    if not callable(call):
        raise InputError(
            f"{path} is a fit of the function {signature}, and holds no code. "
            "In Python, pass that function: gls.load(path, model=f)."
        )
    wrong = f"model is not the function {signature} that {path} was fitted with"
    arguments = read_arguments(call, law.model.parameters)
    fitted = [own for own in arguments if own.name in law.model.parameters or own.default is None]
    function = dataclasses.replace(
        Function.of(call, saved.flat, fitted),
        name=saved.name,
        in_order=saved.in_order,
        origin=saved.origin,
    )
    if function.parameters != law.model.parameters:
        raise InputError(f"{wrong}: its parameters are {', '.join(function.parameters)}.")
    law = dataclasses.replace(law, model=dataclasses.replace(law.model, function=function))
    if saved.probes is not None:
        expected = np.array([saved.probes.y, saved.probes.y_nudged])
        floor = 1e-3 * PROBE_TOLERANCE * law.scales[-1]  # for values that pass through zero
        if not np.allclose(probe(law, saved.probes.x), expected, PROBE_TOLERANCE, floor, True):
            raise InputError(f"{wrong}: it gives other values. Pass the original, or fit again.")
    return law
