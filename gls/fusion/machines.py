"""Operating points of future tokamaks. The manual's page on fusion gives each value's source."""

import math


def _point(**values: float) -> dict[str, float]:
    """Return a point with the geometry that follows from its radius, aspect and elongation."""
    minor = values["EPS"] * values["RGEO"]
    volume = 2 * math.pi**2 * values["RGEO"] * minor**2 * values["KAREA"]
    return values | {"AMIN": minor, "VOL": volume}


ITER = _point(
    IP=15.0,
    BT=5.3,
    NEL=10.3,
    PLTH=87.0,
    RGEO=6.2,
    EPS=0.32,
    KAREA=1.7,
    MEFF=2.5,
    KAPPAA=1.7,
    KAPPA=1.85,
    DELTA=0.485,
)
"""ITER's inductive operating point, for confinement laws."""

ITER_THRESHOLD = {"NE20": 0.5, "BT": 5.3, "S": 678.0}
"""ITER at the L-H transition; ``ITER_THRESHOLD | {"NE20": 1.0}`` is the other usual density."""

SPARC = _point(
    IP=8.7,
    BT=12.2,
    NEL=31.0,
    PLTH=28.7,
    RGEO=1.85,
    EPS=0.57 / 1.85,
    KAREA=1.75,
    MEFF=2.5,
    KAPPAA=1.75,
    KAPPA=1.97,
    DELTA=0.54,
)
"""SPARC's primary reference discharge. The power is inferred from its 0.77 s at H98(y,2) = 1."""

DEMO = _point(
    IP=19.44,
    BT=5.094,
    NEL=8.342,
    PLTH=321.4,
    RGEO=9.249,
    EPS=1 / 3.1,
    KAREA=1.632,
    MEFF=2.5,
    KAPPAA=1.665,
    KAPPA=1.781,
    DELTA=0.5,
)
"""A PROCESS run based on the 2017 baseline of the European DEMO1."""

POINTS = {"ITER": ITER, "ITER_THRESHOLD": ITER_THRESHOLD, "SPARC": SPARC, "DEMO": DEMO}
"""Every point, by name."""
