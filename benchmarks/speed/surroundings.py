"""What comes before and after a fit: importing, reading a file, the summary, predictions."""

import compileall
import subprocess
import sys
from functools import cache, partial

import numpy as np
import pandas as pd
import polars as pl
from numpy.testing import assert_allclose

import gls
from benchmarks import ROOT
from benchmarks.speed import checks
from benchmarks.speed.cases import MILLION, simulated
from benchmarks.speed.measuring import Race, Runner, default

FOLDER = ROOT / "build" / "speed"
# The format of a row, and how pandas is told to read it.
FORMS = {
    "commas": (",".join(["%s"] + ["%.6g"] * 9), {}),
    "columns aligned with spaces": ("%-6s" + "%13.6g" * 9, {"sep": r"\s+"}),
}


def contains(*words):
    def check(text):
        assert all(word in text for word in words), text

    return check


def summary(rows):
    """A fit keeps its findings, so each summary is of a fresh fit."""
    alone = default(simulated(rows), "the fit alone")
    check = contains(f"{rows:,} rows", "RMS")
    return [Runner("gls", lambda: str(alone.call().summary()), check), alone]


def predict(rows):
    fit, x = gls.fit(**simulated(10_000).arguments()), simulated(rows).x
    prefactor, slopes = fit.params["prefactor"], checks.slopes(fit)
    check = partial(assert_allclose, desired=prefactor * np.prod(x**slopes, axis=1), rtol=1e-10)
    by_hand = Runner("NumPy", lambda: prefactor * np.exp(np.log(x) @ slopes), check)
    return [Runner("gls", partial(fit.predict, x), check), by_hand]


def reading(form, rows):
    """A column of labels, and nine of numbers."""
    row, options = FORMS[form]
    names, path = ["TOK", *(f"x{j}" for j in range(1, 10))], _path("table.txt")
    values = np.random.default_rng(0).lognormal(0, 2, (1000, 9))
    block = "".join(row % (f"DEV{i % 18}", *own) + "\n" for i, own in enumerate(values.tolist()))
    path.write_text(("," if "," in row else " ").join(names) + "\n" + block * (rows // 1000))

    def check(table):
        assert len(table["TOK"]) == rows
        assert_allclose(np.array([table[name][-1000:] for name in names[1:]]).T, values, rtol=1e-5)

    peer = Runner("`pandas.read_csv`", partial(pd.read_csv, path, **options), check)
    return [Runner("gls", partial(gls.read_table, path), check), peer]


def importing():
    check = contains("SciPy: False")
    script = "import sys, {}; print('SciPy:', 'scipy' in sys.modules)".format
    peer = Runner("`import numpy`", _process("-c", script("numpy")), check)
    return [Runner("gls", _process("-c", script("gls")), check), peer]


def command_line(rows):
    case, path = simulated(rows, text=True), _path("table.csv")
    pl.DataFrame(case.columns()).write_csv(path)
    sizes = zip(case.errors, [*case.x_err, case.y_err], strict=True)
    ours = _process(
        *("-m", "gls", "fit", path, "--y", "y", "--x", *case.names, "--groups", "group"),
        *("--model", "loglinear", "--err", *(f"{name}={100 * size:.15g}%" for name, size in sizes)),
    )
    fit = gls.fit(**case.arguments())
    checks.default_fit(case, case.arguments(), fit)
    printed = [line for line in str(fit.summary()).splitlines() if " ± " in line or "+/-" in line]
    assert printed
    script = "import sys, pandas; print(len(pandas.read_csv(sys.argv[1])))"
    peer = Runner("`pandas.read_csv`", _process("-c", script, path), contains(str(rows)))
    return [Runner("gls", ours, contains(*printed)), peer]


def _path(name):
    FOLDER.mkdir(parents=True, exist_ok=True)
    return FOLDER / name


@cache
def _compile():
    compileall.compile_dir(ROOT / "gls", quiet=1)  # as installing does


def _process(*arguments):
    _compile()
    command = [sys.executable, *map(str, arguments)]
    return partial(subprocess.check_output, command, cwd=ROOT, text=True)


RACES = [
    Race("a fit and its `summary`, 100,000 rows", partial(summary, 100_000)),
    Race("a fit and its `summary`, 1,000,000 rows", partial(summary, MILLION)),
    Race("`predict` at 1,000,000 points", partial(predict, MILLION)),
    *(
        Race(f"`read_table`, 1,000,000 rows, {own}", partial(reading, own, MILLION))
        for own in FORMS
    ),
    Race("a new process: `import gls`", importing),
    Race("a new process: `gls fit` of 1,000,000 rows", partial(command_line, MILLION)),
]
