"""Geodesic least squares: robust scaling laws from data with errors on every variable.

Start with `fit`. `read_table` and the submodules `simulate`, `fusion`, `reference` and `sklearn`
load on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gls import _kernels  # noqa: F401  (first, so that an unbuilt checkout says how to build)
from gls.config import __version__, show_config
from gls.exceptions import ConvergenceWarning, InputError
from gls.families import Family, distance, student_t
from gls.fitting import compare, fit, fit_many
from gls.inputs.error_bars import asymmetric, between, by_group, dex, relative
from gls.objective import Objective
from gls.problem.restrictions import Constraint
from gls.result.bootstrap import Bootstrap
from gls.result.comparison import Comparison
from gls.result.fit import Fit
from gls.result.fits import Fits
from gls.result.forecast import Forecast
from gls.result.leave_one_out import LeaveOneOut
from gls.result.storage import load
from gls.selection.result import Selection
from gls.selection.search import select
lazy from gls.tables import read_table

if TYPE_CHECKING:
    from gls import fusion as fusion
    from gls import reference as reference
    from gls import simulate as simulate
    from gls import sklearn as sklearn

__all__ = [
    "Bootstrap",
    "Comparison",
    "Constraint",
    "ConvergenceWarning",
    "Family",
    "Fit",
    "Fits",
    "Forecast",
    "InputError",
    "LeaveOneOut",
    "Objective",
    "Selection",
    "__version__",
    "asymmetric",
    "between",
    "by_group",
    "compare",
    "dex",
    "distance",
    "fit",
    "fit_many",
    "load",
    "read_table",
    "relative",
    "select",
    "show_config",
    "student_t",
]


def __getattr__(name: str) -> Any:
    if name in ("fusion", "reference", "simulate", "sklearn"):
        return importlib.import_module(f"gls.{name}")
    raise AttributeError(f"module 'gls' has no attribute {name!r}")
