"""Each kind of work: our call, the peers' calls, and the check. Setting up is not timed."""

import compileall
import json
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from numpy.testing import assert_allclose, assert_array_equal

import gls
from benchmarks import ROOT
from benchmarks.peers import bandwidth, baseline, libraries
from benchmarks.peers.jax_engine import jax_engine
from benchmarks.peers.numba_engine import numba_engine
from benchmarks.speed import checks
from benchmarks.speed.cases import simulated, true_slopes
from benchmarks.speed.measuring import Peer, Race

ENGINES = {"NumPy": baseline.numpy_engine, "Numba": numba_engine, "JAX": jax_engine}
PUBLISHED = {"method": "gls"}  # the sum that the peers minimise
TUNING_ROWS = 20_000
LIBRARIES = {
    "log + lstsq": lambda case: libraries.lstsq(np.log(case.x), np.log(case.y)),
    "statsmodels RLM": lambda case: libraries.rlm(*case.straightened()[:2]),
    "scikit-learn Huber": lambda case: libraries.huber(*case.straightened()[:2]),
    "odrpack": lambda case: libraries.odr_linear(*case.straightened()),
}


def _our_fit(case, **options):
    return partial(gls.fit, **case.arguments(), **PUBLISHED | options)


def _their_fit(name, case):
    """A function of the case. For an engine: compiled, and under its quickest optimiser."""
    if name in LIBRARIES:
        return LIBRARIES[name]
    fit = partial(baseline.fit, engine=ENGINES[name])
    problem = baseline.prepare(case)
    ENGINES[name](problem)(baseline.start(problem)[0])
    if problem.counts.size > baseline.DENSE_LIMIT:
        return partial(fit, optimiser="L-BFGS-B")
    head = case.rows(slice(TUNING_ROWS))
    return partial(fit, optimiser=baseline.quickest(lambda name: lambda: [fit(head, name)]))


def _check_against(peers, case):
    return checks.same_minimum if set(peers) <= set(ENGINES) else checks.at_minimum(case)


def kernel(case, against="engines"):
    problem = baseline.prepare(case, centred=False)
    objective = gls.Objective(**case.arguments(), workers=1)
    theta = np.array(objective.start) + 0.01
    calls = {name: partial(engine(problem), theta) for name, engine in ENGINES.items()}
    expected, *_ = (call() for call in calls.values())  # which also compiles them
    check = checks.same_value_and_gradient
    if against == "reference":
        calls = {"gls.reference": partial(gls.reference.Objective(**case.arguments()), theta)}
    elif against in ENGINES:
        calls = {against: calls[against]}
    elif against == "bandwidth":
        calls = {"reading the data": bandwidth.probe(sum(array.nbytes for array in problem[:4]))}

        def check(ours, _):
            checks.same_value_and_gradient(ours, expected)

    return Race(partial(objective, theta), {k: Peer(call) for k, call in calls.items()}, check)


def fit(case, peers=tuple(ENGINES), check=None, **options):
    calls = {name: Peer(partial(_their_fit(name, case), case)) for name in peers}
    return Race(_our_fit(case, **options), calls, check or _check_against(peers, case))


def frame(case, library="pandas", peers=tuple(ENGINES), **options):
    """Both sides start from the same data frame, whose labels are text."""
    table = {"pandas": pd.DataFrame, "Polars": pl.DataFrame}[library](case.columns())

    def theirs(fit):
        labels = table["group"]
        if library == "Polars":
            labels = labels.cast(pl.Categorical).to_physical().to_numpy()
        x, y = table[case.names].to_numpy(), table["y"].to_numpy()
        return fit(case._replace(x=x, y=y, groups=labels))

    by_name = case.arguments() | {"x": case.names, "y": "y", "groups": "group", "data": table}
    calls = {name: Peer(partial(theirs, _their_fit(name, case))) for name in peers}
    return Race(
        partial(gls.fit, **by_name, **PUBLISHED | options), calls, _check_against(peers, case)
    )


def variant(case, **options):
    """A method or family that no peer offers, against method="gls"."""

    def check(fit, _):
        checks.same_slopes(0.05)(fit, np.append(0, true_slopes(case.x.shape[1])))

    default = _our_fit(case, workers=1)
    return Race(partial(default, **options), {"gls": Peer(default)}, check)


def fit_then(case, use):
    """Errors are computed on first use, so what uses them is timed with a fresh fit."""
    fresh, at_minimum = _our_fit(case, workers=1), checks.at_minimum(case)

    def ours():
        use(fit := fresh(), case)
        return fit

    return Race(ours, {"fit alone": Peer(fresh)}, at_minimum)


def predict(case, rows):
    fit, x = _our_fit(case)(), simulated(rows, case.x.shape[1]).x
    prefactor, slopes = fit.params["prefactor"], checks.slopes(fit)
    peer = Peer(lambda: prefactor * np.exp(np.log(x) @ slopes))
    return Race(partial(fit.predict, x), {"NumPy": peer}, partial(assert_allclose, rtol=1e-10))


def function(n):
    """Neither side is given derivatives. The estimators differ, but agree on clean data."""

    def saturation(x, height, half, floor):
        return height * x / (half + x) + floor

    rng = np.random.default_rng(0)
    true_x, start = rng.uniform(0.5, 10, n), {"height": 4.0, "half": 1.0, "floor": 0.5}
    x, y = rng.normal(true_x, 0.05), rng.normal(saturation(true_x, 5, 2, 1), 0.05)
    ours = partial(gls.fit, x, y, x_err=0.05, y_err=0.05, model=saturation, start=start)
    data = x[:, None], y, 0.05, 0.05, list(start.values())
    peer = Peer(lambda: libraries.odr(lambda x, beta: saturation(x.ravel(), *beta), *data))
    return Race(ours, {"odrpack": peer}, checks.same_slopes(0.05))


def _loop(make_loop, timed, total):
    name = "NumPy loop" + f" ({timed} of {total:,}, scaled)" * (timed < total)
    return {name: Peer(make_loop(baseline.quickest(make_loop)), total / timed)}


def our_bootstrap(case, replicates, workers=None):
    return partial(_our_fit(case)().bootstrap, replicates, seed=1, workers=workers)


def bootstrap(case, replicates, timed):
    peers = _loop(partial(baseline.bootstrap, case, timed), timed, replicates)
    return Race(our_bootstrap(case, replicates), peers, checks.same_distribution)


def leave_one_out(case):
    groups = np.unique(case.groups).size
    peers = _loop(partial(baseline.leave_one_out, case), groups, groups)
    return Race(_our_fit(case)().leave_one_out, peers, checks.same_refits(case))


def _many(fits, rows):
    case = simulated(fits * rows, 1, 1, "linear")
    return case, case.arguments() | {"by": np.arange(fits).repeat(rows)}


def our_fit_many(fits, rows, workers=None):
    arguments = _many(fits, rows)[1]
    del arguments["groups"]
    return partial(gls.fit_many, **arguments, **PUBLISHED, workers=workers)


def fit_many(fits, rows, timed):
    case = _many(fits, rows)[0]
    subsets = [case.rows(slice(k * rows, (k + 1) * rows)) for k in range(timed)]
    peers = _loop(lambda name: lambda: [baseline.fit(each, name) for each in subsets], timed, fits)
    return Race(our_fit_many(fits, rows), peers, checks.same_fits)


def our_fit(workers=None, **shape):
    return _our_fit(simulated(**shape), workers=workers)


def _estimates(answer):
    return answer.samples[:, 1:] if hasattr(answer, "samples") else checks.slopes(answer)


def threads(make_call):
    def identical(ours, theirs):
        assert_array_equal(_estimates(ours), _estimates(theirs))

    return Race(make_call(workers=2), {"one thread": Peer(make_call(workers=1))}, identical)


def tenfold(make_call, size):
    def alike(*answers):
        means = [np.nanmean(np.atleast_2d(_estimates(answer)), axis=0) for answer in answers]
        assert_allclose(*means, atol=0.02)

    return Race(make_call(size), {"12 x a tenth": Peer(make_call(size // 10), 12)}, alike)


def memory(case):
    peer = Peer(lambda: [array.copy() for array in case.arrays], 2)
    return Race(_our_fit(case), {"twice the input": peer}, checks.at_minimum(case))


def _python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return partial(subprocess.check_output, command, cwd=ROOT, text=True)


def importing():
    compileall.compile_dir(ROOT / "gls", quiet=1)  # as installing does
    script = "import sys, {}; print('scipy' in sys.modules)".format
    peer = Peer(_python("-c", script("numpy")), allowance=0.05)
    return Race(_python("-c", script("gls")), {"import numpy + 50 ms": peer}, assert_array_equal)


def _csv(case):
    """The file, and a process that reads it with pandas. Imports are timed too."""
    path = ROOT / "build" / "speed" / "table.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(case.columns()).write_csv(path)
    script = "import sys, pandas; print(pandas.read_csv(sys.argv[1])['y'].sum())"
    return path, {"1.3 x pandas.read_csv": Peer(_python("-c", script, path), 1.3)}


def reading(case):
    path, peers = _csv(case)
    script = (
        "import sys; from gls.tables import read_table; "
        f"print(read_table(sys.argv[1], {[*case.names, 'y']}, ['group'])['y'].sum())"
    )

    def check(*sums):
        assert_allclose(*map(float, sums), rtol=1e-10)

    return Race(_python("-c", script, path), peers, check)


def command_line(case):
    path, peers = _csv(case)
    arguments = case.arguments()
    errors = arguments["x_err"] | {"y": arguments["y_err"]}
    ours = _python(
        *("-c", "import sys, gls.cli; sys.exit(gls.cli.main())", "fit", path, "--json"),
        *("--y", "y", "--x", *case.names, "--groups", "group", "--model", case.model),
        *("--method", "gls"),
        *(f"--err={name}={error}" for name, error in errors.items()),
    )
    expected = baseline.fit(case, engine=numba_engine).slopes

    def check(document, _):
        params = json.loads(document)["params"]
        assert_allclose([params[name] for name in case.names], expected, atol=1e-5)

    return Race(ours, peers, check)
