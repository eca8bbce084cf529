"""All that presentation reads of the results: their public members, which `gls.result` documents.

The results import this package, and never the reverse.
"""
# ruff: noqa: D101, D102

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from gls.arrays import Floats, Indices, Mask
from gls.families import Family
from gls.models.model import Model
from gls.presentation.notation import Notation


class GroupsView(Protocol):
    labels: list[Any] | None
    rows: list[int]
    sigma_obs: list[float]
    intrinsic_scatter: list[float] | None


class ProfileView(Protocol):
    relative_errors: list[float]
    clusters: int | None
    weighted: bool
    outliers: list[int] | None
    intrinsic_scatter_stderr: list[float] | None
    upper_limits: int
    lower_limits: int


class OpinionView(Protocol):
    params: list[float]
    stderr: list[float]
    natural: list[float]
    outliers: int
    scatter_share: float


class RmsView(Protocol):
    total: float
    within: float
    between: float


class RoundingView(Protocol):
    decimals: int
    shift: float


class MeasurementsView(Protocol):
    x: dict[str, Floats]
    x_err: dict[str, Floats]
    y: Floats
    y_err: Floats
    weights: Floats
    groups: Any
    limits: Floats


class CollinearityView(Protocol):
    noise_share: dict[str, float]
    signal_to_noise: float


class ForecastView(Protocol):
    model: Model
    notation: Notation
    names: list[Any]
    points: dict[str, Floats]
    level: float
    group: Any
    is_grouped: bool
    values: Floats
    confidence: tuple[Floats, Floats]
    prediction: tuple[Floats, Floats]
    extrapolation: Floats
    ranges: dict[str, tuple[float, float]]
    beyond: list[list[str]]


class FitView(Protocol):
    model: Model
    notation: Notation
    method: str
    family: Family
    sigma_obs_form: str
    converged: bool
    objective: float
    n: int
    n_free: int
    dropped: int
    dof: float

    params: dict[str, float]
    stderr: dict[str, float]
    stderr_between_groups: dict[str, float] | None
    fixed: dict[str, float]
    constraints: Sequence[object]
    on_bounds: list[str]
    undetermined: tuple[str, ...]
    rival: dict[str, float] | None
    is_floored: bool | None
    rounding: RoundingView | None

    groups: GroupsView
    profile: ProfileView
    second_opinion: OpinionView | None
    scatter_ratio: float
    scatter_p_value: float
    rms: RmsView | None

    group_effects: str
    offsets: dict[Any, float] | None
    offsets_stderr: dict[Any, float] | None
    offset_spread: float | None
    slope_spread: dict[str, float] | None

    measurements: MeasurementsView
    outliers: Mask | None
    residuals: Floats
    sigma_mod: Floats
    sigma_obs_by_row: Floats

    def conf_int(self, level: float = ...) -> dict[str, tuple[float, float]]: ...
    def predict(self, x: Any) -> Any: ...
    def interval(self, x: Any, level: float = ..., kind: str = ...) -> Any: ...
    def forecast(self, x: Any, level: float = ...) -> ForecastView: ...
    def collinearity(self) -> CollinearityView: ...


class BootstrapView(Protocol):
    model: Model
    notation: Notation
    names: tuple[str, ...]
    samples: Floats
    resample: str
    failed: int
    params: dict[str, float]
    mean: dict[str, float]
    stderr: dict[str, float]

    def conf_int(self, level: float = ...) -> dict[str, tuple[float, float]]: ...


class LeaveOneOutView(Protocol):
    model: Model
    notation: Notation
    labels: list[Any]
    n: Indices
    params: dict[str, Floats]
    full_params: dict[str, float]
    converged: Mask
    on_bound: Mask
    bias: Floats
    rmse: Floats
    score: float
    score_stderr: float

    def predict(self, x: Any) -> Any: ...
    def full_predict(self, x: Any) -> Any: ...


class ComparisonView(Protocol):
    held_out: Mapping[str, LeaveOneOutView] | None

    def items(self) -> Iterable[tuple[str, FitView]]: ...


class FitsView(Protocol):
    model: Model
    method: str
    labels: Any
    n: Indices
    params: dict[str, Floats]
    stderr: dict[str, Floats]
    objective: Floats
    converged: Mask
    failures: dict[Any, str]
