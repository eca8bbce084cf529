"""Writes this folder's files. Run it with release 2d04823 on the path, never with a later one."""

import json
from pathlib import Path

import numpy as np

import gls

POINTS = {"NE20": [0.5, 1.0], "BT": [5.3, 2.0], "S": [678.0, 40.0]}


def power_law(x, a=0.05, b=1.0, c=1.0, d=1.0):
    return a * x[0] ** b * x[1] ** c * x[2] ** d


CASES = {
    "gls_loglinear_grouped": {"method": "gls", "model": "loglinear", "groups": "TOK"},
    "gls_linear_laplace": {"method": "gls", "model": "linear", "family": "laplace"},
    "gls_power_constrained": {
        "method": "gls",
        "model": "power",
        "groups": "TOK",
        "constraints": [gls.Constraint({"NE20": 1, "BT": -1}, 0.1)],
        "fixed": {"S": 1},
    },
    "gls_function": {"method": "gls", "model": power_law},
    "robust_loglinear_grouped": {
        "method": "gls-robust",
        "model": "loglinear",
        "groups": "TOK",
        "corr": {("NE20", "PTHR"): 0.3},
        "bounds": {"BT": (None, 0.7)},
    },
    "robust_linear_grouped": {"method": "gls-robust", "model": "linear", "groups": "TOK"},
    "robust_power": {"method": "gls-robust", "model": "power"},
    "robust_function_grouped": {
        "method": "gls-robust",
        "model": power_law,
        "groups": "TOK",
        "sigma_obs": "relative",
    },
}


def answers(fit):
    """Return what a fit says, as plain lists."""
    label = next(iter(fit.sigma_obs)) if isinstance(fit.sigma_obs, dict) else None
    found = {
        "params": list(fit.params.values()),
        "stderr": list(fit.stderr.values()),
        "conf_int": list(fit.conf_int(0.9).values()),
        "predict": fit.predict(POINTS),
        "confidence": fit.interval(POINTS),
        "prediction": fit.interval(POINTS, kind="prediction"),
        "confidence in a group": fit.interval(POINTS, group=label),
        "prediction in a group": fit.interval(POINTS, 0.68, "prediction", group=label, y_err="5%"),
        "test": fit.test(gls.Constraint({list(fit.params)[1]: 1}, 0.7)).p_value,
        "extrapolation": fit.extrapolation(POINTS).ratio,
    }
    return {name: np.asarray(values).tolist() for name, values in found.items()}


if __name__ == "__main__":
    folder, expected = Path(__file__).parent, {}
    for case, options in CASES.items():
        fit = gls.fit(
            list(POINTS),
            "PTHR",
            data=gls.simulate.threshold_database(),
            x_err=gls.simulate.THRESHOLD_X_ERR,
            y_err=gls.simulate.THRESHOLD_Y_ERR,
            **options,
        )
        fit.save(folder / f"{case}.json")
        assert json.loads((folder / f"{case}.json").read_text())["version"] == 1
        expected[case] = answers(fit)
    (folder / "answers.json").write_text(json.dumps(expected) + "\n")
