"""`gls.fit` as a scikit-learn estimator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from gls import fitting
from gls.arrays import Floats
from gls.exceptions import InputError, import_extra
from gls.families import Family
from gls.inputs.columns import mask_of, name_rows, plain_arrow
from gls.options import DEFAULT_METHOD, MODELS, POWER_LAWS
from gls.problem.restrictions import Constraint

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, RegressorMixin  # noqa: E402
from sklearn.utils import Tags  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["GLSRegressor"]


class GLSRegressor(RegressorMixin, BaseEstimator):
    """Geodesic least squares regression.

    Errors describe X and y as this estimator receives them: a scaler earlier in a pipeline does
    not rescale them.

    Parameters
    ----------
    model : {"linear", "loglinear", "power"}, str or callable, default "linear"
        As for `gls.fit`. A function gets x as (features, samples).
    method : str, default "gls-robust"
        As for `gls.fit`. The default needs no error bars.
    group_effects : {"slopes", "offsets", "none"}, optional
        As for `gls.fit`, when `fit` is given `groups`.
    x_err, y_err : optional
        Errors that hold for any rows, such as ``"5%"`` or a dict by feature name. Errors by row
        go to `fit`, so that cross-validation splits them.
    scale, corr, sigma_obs, family, fixed, bounds, constraints, start, workers : optional
        As for `gls.fit`. Features without names are "x1", "x2", ..., and the target is "y".

    Attributes
    ----------
    result_ : gls.Fit
        The whole fit: errors, intervals, outliers, summary and bootstrap.
    coef_ : ndarray of shape (n_features_in_,)
        The slopes, or a power law's exponents. Your own law has none; see ``result_.params``.
    intercept_ : float
        The intercept, or the natural log of a power law's prefactor.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when X has column names that are all text.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [4], [5], [6], [7]], [2.1, 3.9, 6.1, 7.9, 10.1, 11.9, 50.0]
    >>> GLSRegressor().fit(X, y).coef_.round(1)
    array([2.])
    """

    # Errors and limits are passed to be used. `groups` usually belong to the splitter alone.
    __metadata_request__fit: ClassVar = {"groups": False} | dict.fromkeys(
        ("x_err", "y_err", "upper_limit", "lower_limit"), True
    )

    def __init__(
        self,
        model: str | Callable[..., Any] = "linear",
        *,
        method: str = DEFAULT_METHOD,
        group_effects: str | None = None,
        x_err: Any = None,
        y_err: Any = None,
        scale: str | None = None,
        corr: Mapping[tuple[str, str], float] | None = None,
        sigma_obs: str | None = None,
        family: str | Family = "normal",
        fixed: Mapping[str, float] | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        constraints: Sequence[Constraint] | Constraint | None = None,
        start: Mapping[str, float] | None = None,
        workers: int | None = None,
    ) -> None:
        self.model = model
        self.method = method
        self.group_effects = group_effects
        self.x_err = x_err
        self.y_err = y_err
        self.scale = scale
        self.corr = corr
        self.sigma_obs = sigma_obs
        self.family = family
        self.fixed = fixed
        self.bounds = bounds
        self.constraints = constraints
        self.start = start
        self.workers = workers

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        x_err: Any = None,
        y_err: Any = None,
        groups: Any = None,
        clusters: Any = None,
        upper_limit: Any = None,
        lower_limit: Any = None,
    ) -> Self:
        """Fit the law.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)
        y : array_like of shape (n_samples,)
        sample_weight : array_like of shape (n_samples,), optional
            The `weights` of `gls.fit`; only their ratios matter.
        x_err : array_like of shape (n_samples, n_features), optional
        y_err : array_like of shape (n_samples,), optional
            Standard deviations, when the constructor was given none.
        groups, clusters, upper_limit, lower_limit : array_like of shape (n_samples,), optional
            As for `gls.fit`.

        Returns
        -------
        self
        """
        options = self.get_params(deep=False)
        for name, errors in (("x_err", x_err), ("y_err", y_err)):
            if errors is not None:
                if options[name] is not None:
                    raise InputError(f"{name} was given to GLSRegressor and to fit; give it once.")
                options[name] = errors
        _refuse_masked(X, "X")
        _refuse_masked(y, "y")
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        if hasattr(self, "feature_names_in_"):
            X = dict(zip(self.feature_names_in_, X.T, strict=True))
        options |= {"upper_limit": upper_limit, "lower_limit": lower_limit}
        self.result_ = fitting.fit(
            X, y, weights=sample_weight, groups=groups, clusters=clusters, **options
        )
        return self

    def predict(self, X: Any) -> Floats:
        """Return the law's value; the median for "loglinear".

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self, "result_")
        _refuse_masked(X, "X")
        return self.result_.predict(validate_data(self, X, dtype=np.float64, reset=False))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination of the predictions, as any regressor does."""
        _refuse_masked(y, "y")
        _refuse_masked(sample_weight, "sample_weight")
        return super().score(X, y, sample_weight)

    @property
    def coef_(self) -> Floats:
        """The slopes, or a power law's exponents."""
        return self._built_in_parameters()[1:]

    @property
    def intercept_(self) -> float:
        """The intercept, or the natural log of a power law's prefactor."""
        first = self._built_in_parameters()[0]
        return float(np.log(first) if self.model in POWER_LAWS else first)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.model in POWER_LAWS
        tags.target_tags.positive_only = self.model in POWER_LAWS or self.scale == "log"
        return tags

    def _built_in_parameters(self) -> Floats:
        check_is_fitted(self, "result_")
        if self.model not in MODELS:
            raise AttributeError("Your own law has no coef_ or intercept_; see result_.params.")
        return np.array(list(self.result_.params.values()))


def _refuse_masked(value: Any, what: str) -> None:
    """Refuse the gaps that scikit-learn's checks would miss, and fill with what lies under them."""
    if hasattr(type(value), "itercolumns"):  # an Arrow table
        for column in value.itercolumns():
            _refuse_masked(column, what)
    if (column := plain_arrow(value)) is not None:
        rows = np.flatnonzero(column.is_null())
    elif isinstance(value, list | tuple):
        rows = np.flatnonzero([mask_of(row) is not None for row in value])
    elif (mask := mask_of(value)) is not None:
        rows = np.unique(np.atleast_1d(mask).nonzero()[0])
    else:
        return
    if rows.size:
        raise InputError(
            f"{what} is masked or null in {name_rows(rows)}. Fill the gaps or remove those rows."
        )
