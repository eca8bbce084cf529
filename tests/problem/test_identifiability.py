import numpy as np
import pytest

import gls

R, A, B, Y = np.random.default_rng(0).uniform(1, 3, (4, 30))
any_method = pytest.mark.parametrize("method", ["gls", "gls-robust", "ols", "bisquare", "mle"])


@any_method
@pytest.mark.parametrize("model", ["linear", "loglinear", "power"])
@pytest.mark.parametrize("level", [1, 0.1, 3e19])
def test_a_constant_predictor_is_named(method, model, level):
    with pytest.raises(gls.InputError, match="constant in 'c',"):
        gls.fit(
            {"R": R, "c": np.full(30, level)}, Y, x_err="1%", y_err=1, method=method, model=model
        )


@any_method
@pytest.mark.parametrize(
    ("model", "third"), [("linear", R - 2 * A), ("loglinear", A / R), ("power", A / R)]
)
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("repeats", [1, 100])
def test_collinear_predictors_are_named(method, model, third, dtype, repeats):
    x = {"R": R, "B": B, "a": A, "eps": third}
    x = {name: np.tile(own, repeats).astype(dtype) for name, own in x.items()}
    with pytest.raises(gls.InputError, match="predictors 'R', 'a', 'eps' are collinear"):
        gls.fit(x, np.tile(Y, repeats), x_err="1%", y_err=1, method=method, model=model)


def test_fixing_one_of_them_is_a_remedy():
    options = {"y": Y, "y_err": 1, "model": "loglinear"}
    found = gls.fit({"R": R, "a": A, "eps": A / R}, fixed={"eps": 0}, **options, method="gls")
    assert found.params == pytest.approx(
        gls.fit({"R": R, "a": A}, **options, method="gls").params | {"eps": 0}
    )


def test_a_predictor_that_varies_in_one_row_of_many_is_enough():
    x = np.random.default_rng(0).normal(size=20_000)
    rare = np.arange(len(x)) == 12_345
    found = gls.fit(
        {"x": x, "rare": rare}, x + 5 * rare + 0.01 * np.sin(99 * x), y_err=0.01, method="gls"
    )
    assert found.params["rare"] == pytest.approx(5, abs=0.02)


@any_method
@pytest.mark.parametrize("model", ["linear", "power", lambda x, a, b, c: a + b * x[0] + c * x[1]])
@pytest.mark.parametrize("n", [1, 2])
def test_fewer_rows_than_parameters(method, model, n):
    with pytest.raises(gls.InputError, match=f"{n} rows? for 3 free parameters"):
        gls.fit({"R": R[:n], "a": A[:n]}, Y[:n], y_err=1, method=method, model=model)
