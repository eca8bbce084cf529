"""A written law beside a function and the built-in model: python -m benchmarks.written_laws

Each fits a power law to 100,000 rows by the default method, on one thread, with no starting values,
and computes the errors. Times are the least CPU time of interleaved runs.
"""

import time

import numpy as np

import gls
from benchmarks.markdown import table

ROWS, REPEATS = 100_000, 5
LAWS = {
    1: ("c * x1**a", lambda x, c, a: c * x[0] ** a),
    3: ("c * x1**a * x2**b * x3**d", lambda x, c, a, b, d: c * x[0] ** a * x[1] ** b * x[2] ** d),
}
SCALES = {
    "log": ("loglinear", {"scale": "log"}),
    "linear": ("power", {"sigma_obs": "relative"}),
    "chosen": ("loglinear", {}),
}


def draw(count):
    rng = np.random.default_rng(0)
    x = np.exp(rng.normal(1, 0.7, (ROWS, count)))
    y = 2 * np.prod(x ** [0.8, -0.5, 1.4][:count], axis=1) * np.exp(rng.normal(0, 0.15, ROWS))
    x *= np.exp(rng.normal(0, 0.03, x.shape))
    return {"x": x, "y": y, "x_err": "3%", "y_err": "5%", "workers": 1}


def seconds(options):
    start = time.process_time()
    fit = gls.fit(**options)
    assert fit.converged and fit.stderr
    return time.process_time() - start


def main():
    lines = []
    for count, (text, function) in LAWS.items():
        rows = draw(count)
        for scale, (built_in, options) in SCALES.items():
            cases = [{"model": built_in}, *({"model": own} | options for own in (text, function))]
            runs = [[seconds(rows | case) for case in cases] for _ in range(REPEATS)]
            compiled, written, called = 1e3 * np.min(runs, axis=0)
            times = [f"{own:.0f} ms" for own in (compiled, written, called)]
            ratios = [f"{called / written:.1f}", f"{written / compiled:.1f}"]
            lines.append([str(count), scale, *times, *ratios])
    header = ["predictors", "scale", "built-in", "written", "function"]
    header += ["function / written", "written / built-in"]
    print(table([dict(zip(header, line, strict=True)) for line in lines]))


if __name__ == "__main__":
    main()
