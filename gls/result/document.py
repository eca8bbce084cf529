"""A fit as one strict JSON document, which holds all that reports and predictions need."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any
lazy import hashlib
lazy import json

import numpy as np

from gls.arrays import Floats
from gls.config import __version__
from gls.exceptions import InputError
from gls.inference.diagnostics import Cloud
from gls.inference.law import Law
from gls.result import schema
from gls.result.record import Estimate

# json and hashlib are imported on use, to keep `import gls` quick.

PROBE_COUNT = 9


def make_document(estimate: Estimate, entries: Mapping[str, Any]) -> dict[str, Any]:
    """Return plain dicts and lists, from the entries of the schema that an estimate lacks."""
    contents = SimpleNamespace(
        **vars(estimate),
        **entries,
        sigma_obs_form=estimate.form,
        model=estimate.law.model,
        function=_describe_function(estimate.law, entries["cloud"]),
    )
    body = schema.encode(schema.DOCUMENT, contents)
    heading = {"format": schema.FORMAT, "version": schema.VERSION, "gls_version": __version__}
    return heading | body | {"checksum": checksum(body)}


def to_json(content: Any) -> str:
    """Return documents as strict JSON."""
    return json.dumps(content, indent=1, allow_nan=False) + "\n"


def checksum(body: dict[str, Any]) -> str:
    """Return a digest of the values, which survives another layout, key order, or 1 for 1.0."""
    values = json.loads(json.dumps(body), parse_int=float)
    canonical = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _describe_function(law: Law, cloud: Cloud) -> SimpleNamespace | None:
    """Return what tells a user's function from another: its values across the data's range."""
    if law.model.function is None:
        return None
    function = law.model.function.unchanged()
    # Irrational steps, another for each predictor, so that exchanging two of them shows.
    steps = np.sqrt(np.arange(len(cloud.low))[:, None] + np.pi)
    shares = np.arange(1, PROBE_COUNT + 1) * steps % 1
    normalised = cloud.low[:, None] + shares * (cloud.high - cloud.low)[:, None]
    x = law.centres[:-1, None] + law.scales[:-1, None] * normalised
    try:
        y, nudged = probe(law, x)
        probes = SimpleNamespace(x=x, y=y, y_nudged=nudged)
    except InputError:  # it is defined only at the rows that were fitted
        probes = None
    return SimpleNamespace(**vars(function), probes=probes)


def probe(law: Law, x: Floats) -> Floats:
    """Return the law's values, and those with other parameters, as one at 0 hides its term."""
    return law.predict(x, np.array([law.theta, np.where(law.theta, 1.001 * law.theta, 0.001)]))
