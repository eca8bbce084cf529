"""What expressions add to reading 100,000 rows: python -m benchmarks.expressions

"Added" is the time to read the measured columns with `err`, less the time to read the finished
columns and errors. It is compared with making those same columns and errors by hand in NumPy.
Times are the least CPU time of interleaved runs.
"""

import time
from functools import partial

import numpy as np

from benchmarks.markdown import table
from gls.inputs.dataset import read_dataset
from gls.threads import SERIAL

ROWS, REPEATS = 100_000, 200
NAMES = ["IP", "PLTH", "RGEO", "AMIN", "WTH", "dW", "dP"]
DATA = dict(zip(NAMES, np.random.default_rng(0).uniform(1, 2, (len(NAMES), ROWS)), strict=True))
X = {"IP": "abs(IP) / 1e6", "P": "PLTH / 1e6", "R": "RGEO", "EPS": "AMIN / RGEO"}
PERCENTAGES = {"WTH": "10%", "PLTH": "12%", "IP": "1%", "RGEO": "1%", "AMIN": "2%"}


def values(d):
    x = {"IP": np.abs(d["IP"]) / 1e6, "P": d["PLTH"] / 1e6, "R": d["RGEO"]}
    return {"x": x | {"EPS": d["AMIN"] / d["RGEO"]}, "y": d["WTH"] / d["PLTH"]}


def with_percentages(d):
    return values(d) | {
        "x_err": {"IP": "1%", "P": "12%", "R": "1%", "EPS": "2.236%"},
        "y_err": "15.62%",
        "corr": {("P", "y"): -0.768, ("R", "EPS"): -0.447},
    }


def with_errors_by_row(d):
    found = values(d)
    from_power = found["y"] * d["dP"] / d["PLTH"]
    y_err = np.sqrt((d["dW"] / d["PLTH"]) ** 2 + from_power**2)
    corr = {("P", "y"): -from_power / y_err}
    return found | {"x_err": {"P": d["dP"] / 1e6}, "y_err": y_err, "corr": corr}


CASES = {
    "no errors": (None, values),
    "percentages": (PERCENTAGES, with_percentages),
    "errors by row": ({"WTH": "dW", "PLTH": "dP"}, with_errors_by_row),
}


def least_times(*calls):
    times = np.empty((REPEATS, len(calls)))
    for repeat, k in np.ndindex(times.shape):
        start = time.process_time()
        calls[k]()
        times[repeat, k] = time.process_time() - start
    return 1e3 * times.min(axis=0)


def measure(case, err, by_hand):
    read = partial(read_dataset, positive=True, threads=SERIAL)
    written, finished, numpy = least_times(
        partial(read, X, "WTH / PLTH", data=DATA, err=err),
        partial(read, **by_hand(DATA)),
        partial(by_hand, DATA),
    )
    added = written - finished
    return {
        "errors": case,
        "added, ms": f"{added:.2f}",
        "NumPy, ms": f"{numpy:.2f}",
        "ratio": f"{added / numpy:.2f}",
    }


if __name__ == "__main__":
    print(table([measure(case, *parts) for case, parts in CASES.items()]), end="")
