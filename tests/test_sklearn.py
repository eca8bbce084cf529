import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import gls
from gls.sklearn import GLSRegressor

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "It fits 30 features to 15 samples. Such a law is not determined, and gls refuses it."
    )
}


@parametrize_with_checks(
    [GLSRegressor(), GLSRegressor(method="gls", y_err=1.0)],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
)
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    true = rng.uniform(5, 15, (120, 2))
    x_err, y_err = rng.uniform(0.2, 0.8, true.shape), rng.uniform(0.2, 0.6, 120)
    X = pd.DataFrame(rng.normal(true, x_err), columns=["IP", "BT"])
    return X, rng.normal(20 + true @ [2.0, -1.0], y_err), x_err, y_err


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def test_the_default_is_the_robust_fit(data):
    X, y, _, _ = data
    y[:10] += 100
    estimator = GLSRegressor().fit(X, y)
    direct = gls.fit(X, y, method="gls-robust")
    assert [estimator.intercept_, *estimator.coef_] == list(direct.params.values())
    assert estimator.result_.outliers[:10].all()
    assert_allclose(estimator.predict(X), X @ estimator.coef_ + estimator.intercept_)


def test_a_whole_weight_repeats_a_row(data):
    # What the expected failure would check, on a law that is determined.
    X, y, _, _ = data
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    estimator = GLSRegressor(method="gls", x_err=0.5, y_err=0.4)
    weighted = estimator.fit(X.to_numpy(), y, sample_weight=weights).coef_
    repeated = estimator.fit(X.to_numpy().repeat(weights, 0), y.repeat(weights)).coef_
    assert_allclose(weighted, repeated, rtol=1e-7)


def test_feature_names_name_the_parameters_and_options(data):
    X, y, _, _ = data
    estimator = GLSRegressor(x_err={"IP": "5%"}, fixed={"BT": -1}).fit(X, y)
    assert list(estimator.result_.params) == ["intercept", "IP", "BT"]
    assert estimator.coef_[1] == -1
    assert list(estimator.set_params(x_err=None, fixed=None).fit(X.values, y).result_.params) == [
        "intercept",
        "x1",
        "x2",
    ]
    check_dataframe_column_names_consistency("GLSRegressor", GLSRegressor())


@pytest.mark.parametrize("model", ["loglinear", "power"])
def test_a_power_law_is_linear_in_logs(data, model):
    X, y, _, _ = data
    estimator = GLSRegressor(model).fit(X, y)
    logs = np.log(X) @ estimator.coef_ + estimator.intercept_
    assert_allclose(np.log(estimator.predict(X)), logs)


def test_a_model_function_has_parameters_but_no_coefficients(data):
    X, y, _, _ = data
    estimator = GLSRegressor(lambda x, a, b, c: a + b * x[0] + c * x[1], method="ols").fit(X, y)
    assert_allclose(estimator.predict(X), GLSRegressor(method="ols").fit(X, y).predict(X), 1e-6)
    assert not hasattr(estimator, "coef_")


@pytest.mark.parametrize("scale_by_group", [False, True])
def test_grouped_cross_validation_splits_the_errors(data, routing, scale_by_group):
    X, y, x_err, y_err = data
    groups, estimator = np.arange(len(y)) % 6, GLSRegressor()
    if scale_by_group:
        estimator.set_fit_request(groups=True)
    found = cross_validate(
        make_pipeline(FunctionTransformer(), estimator),
        X,
        y,
        cv=GroupKFold(3),
        params={"groups": groups, "x_err": x_err, "y_err": y_err},
        return_estimator=True,
        return_indices=True,
    )
    for pipeline, rows in zip(found["estimator"], found["indices"]["train"], strict=True):
        direct = gls.fit(
            X.iloc[rows],
            y[rows],
            x_err=x_err[rows],
            y_err=y_err[rows],
            groups=groups[rows] if scale_by_group else None,
            method="gls-robust",
        )
        assert pipeline[-1].result_.params == direct.params


def test_a_grid_search_routes_the_errors(data, routing):
    X, y, x_err, y_err = data
    search = GridSearchCV(GLSRegressor(), {"method": ["gls", "tls"]}, error_score="raise")
    search.fit(X, y, x_err=x_err, y_err=y_err)
    direct = gls.fit(X, y, x_err=x_err, y_err=y_err, **search.best_params_)
    assert_array_equal(search.predict(X), direct.predict(X))


def test_errors_after_a_scaler_are_in_its_units(data, routing):
    X, y, x_err, y_err = data
    expected = GLSRegressor(method="gls").fit(X, y, x_err=x_err, y_err=y_err).predict(X)
    pipeline = make_pipeline(StandardScaler(), GLSRegressor(method="gls"))
    pipeline.fit(X, y, x_err=x_err / X.to_numpy().std(axis=0), y_err=y_err)
    assert_allclose(pipeline.predict(X), expected, rtol=1e-7)
    pipeline.fit(X, y, x_err=x_err, y_err=y_err)
    assert not np.allclose(pipeline.predict(X), expected, rtol=1e-3)


def test_errors_given_twice_are_refused(data):
    X, y, _, y_err = data
    with pytest.raises(gls.InputError, match="y_err was given to GLSRegressor and to fit"):
        GLSRegressor(y_err="5%").fit(X, y, y_err=y_err)


def test_a_missing_scikit_learn_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None; import gls.sklearn"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "geodesic-least-squares[sklearn]" in run.stderr.splitlines()[-1]


def test_masked_entries_are_refused():
    X = np.random.default_rng(0).normal(size=(20, 2))
    y, gap = X @ [1.0, 2.0], np.arange(20) == 3
    regressor = GLSRegressor(method="ols").fit(np.ma.array(X, mask=False), y)
    masked_X, masked_y = np.ma.array(X, mask=np.outer(gap, [0, 1])), np.ma.array(y, mask=gap)
    for call, arguments in [
        (regressor.predict, [masked_X]),
        (regressor.score, [X, masked_y]),
        (regressor.fit, [masked_X, y]),
        (regressor.fit, [list(masked_X), y]),
        (regressor.fit, [X, masked_y]),
        (regressor.fit, [X, y, np.ma.array(np.ones(20), mask=gap)]),
    ]:
        with pytest.raises(gls.InputError, match=r"masked.* row 3 "):
            call(*arguments)


@pytest.mark.parametrize("effects", ["offsets", "none"])
def test_group_effects_reach_the_fit(effects):
    rows = gls.simulate.multi_machine([1.0], devices=5, rows=20)
    X, options = rows["x1"][:, None], {"model": "loglinear", "group_effects": effects}
    found = GLSRegressor(**options).fit(X, rows["y"], groups=rows["device"]).result_
    assert found.group_effects == effects
    assert found.params == gls.fit(X, rows["y"], groups=rows["device"], **options).params
