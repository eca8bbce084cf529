"""Reference laws, machines and conventions of tokamak scaling studies.

Variables have the names of the ITPA confinement database, in the units of the published laws:
see `VARIABLES`. Wherever there is a `names` argument, it maps these names to yours:
``names={"IP": "Ip"}``.
"""

from gls.fusion.laws import IPB98Y2, ITER89P, ITPA20, MARTIN08, ScalingLaw, h_factor
from gls.fusion.machines import DEMO, ITER, ITER_THRESHOLD, POINTS, SPARC
from gls.fusion.similarity import DimensionlessLaw, dimensionless, kadomtsev
from gls.fusion.variables import VARIABLES, to_si
from gls.fusion.weights import device_weights

__all__ = [
    "DEMO",
    "IPB98Y2",
    "ITER",
    "ITER89P",
    "ITER_THRESHOLD",
    "ITPA20",
    "MARTIN08",
    "POINTS",
    "SPARC",
    "VARIABLES",
    "DimensionlessLaw",
    "ScalingLaw",
    "device_weights",
    "dimensionless",
    "h_factor",
    "kadomtsev",
    "to_si",
]
