"""How fast and how right `gls.select` is: python -m benchmarks.selection [speed|recovery] [N]

speed     All subsets of 12 candidates on HDB5_STD5.csv, in the folder GLS_DATA, beside a loop of
          `fit` and `leave_one_out`. The loop's time is extrapolated from N random subsets, and its
          leaders are sought among those and the N that `select` ranks first. N = 4095 runs it all.
recovery  How often `best` is the true set, in N simulated databases of each kind.

Times are CPU times on one thread.
"""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import gls
from benchmarks.markdown import table

CANDIDATES = {
    "IP": "abs(IP) / 1e6",
    "BT": "abs(BT)",
    "NEL": "NEL / 1e19",
    "PLTH": "PLTH / 1e6",
    "RGEO": "RGEO",
    "EPS": "AMIN / RGEO",
    "TRI": "1 + DELTA",
    "KAPPAA": "KAPPAA",
    "KAPPA": "KAPPA",
    "KAREA": "KAREA",
    "MEFF": "MEFF",
    "Q95": "Q95",
}
ERRORS = {"WTH": "10%", "PLTH": "12%", "IP": "1%", "BT": "1.5%", "NEL": "5%", "RGEO": "1%"}
ERRORS |= {"AMIN": "2%", "DELTA": 0.025, "KAPPAA": "5%", "KAPPA": "5%", "KAREA": "5%"}
ERRORS |= {"MEFF": "8%", "Q95": "5%"}
OPTIONS = {"model": "loglinear", "groups": "TOK", "workers": 1}


def confinement():
    rows = gls.read_table(Path(os.environ["GLS_DATA"], "HDB5_STD5.csv"), list(ERRORS), ["TOK"])
    complete = np.all([np.isfinite(rows[name]) for name in ERRORS], axis=0)
    return {name: column[complete] for name, column in rows.items()}


def by_hand(rows, subset):
    x = {name: CANDIDATES[name] for name in subset}
    measured = " ".join([*x.values(), "WTH PLTH"]).replace("(", " ").replace(")", " ").split()
    err = {name: size for name, size in ERRORS.items() if name in measured}
    with warnings.catch_warnings(action="ignore", category=gls.ConvergenceWarning):
        fit = gls.fit(x, "WTH / PLTH", data=rows, err=err, **OPTIONS)
        study = fit.leave_one_out(progress=False)
    return study.score if fit.converged and study.converged.all() else np.inf


def speed(count=100):
    rows, start = confinement(), time.process_time()
    found = gls.select(CANDIDATES, "WTH / PLTH", data=rows, err=ERRORS, **OPTIONS)
    own, start = time.process_time() - start, time.process_time()
    drawn = np.random.default_rng(0).permutation(len(found.subsets))[:count]
    scores = {found.subsets[k]: by_hand(rows, found.subsets[k]) for k in drawn}
    loop = (time.process_time() - start) * len(found.subsets) / len(drawn)
    scores |= {s: by_hand(rows, s) for s in found.subsets[:count] if s not in scores}
    leaders = sorted(scores, key=scores.get)[: len(found.leaders)]
    record = {
        "select (s)": f"{own:.1f}",
        "fitted in full": int(found.confirmed.sum()),
        f"loop (s), from {len(drawn)} subsets": f"{loop:.0f}",
        "ratio": f"{loop / own:.0f}",
        f"same leaders, among {len(scores)}": len(set(leaders) & set(found.leaders)),
    }
    print(table([record]))


DATABASES = {
    "12 devices with offsets and varying slopes": {},
    "the same, with 5 % outliers": {"outliers": 0.05},
    "7 devices": {"devices": 7},
    "one device, by held-out rows": {"devices": 1, "rows": 300},
}
CONFIRM = 5  # `best` is the first of its size, and those are always fitted in full
SLOPES = [1.0, -0.7, 0.5, *[0.0] * 7]


def recovery(count=100, first_seed=1000):
    names, records = [f"x{j + 1}" for j in range(len(SLOPES))], []
    for kind, settings in DATABASES.items():
        sizes = []
        for seed in range(first_seed, first_seed + count):
            rows = gls.simulate.multi_machine(SLOPES, seed=seed, **settings)
            groups = "device" if settings.get("devices") != 1 else None
            options = OPTIONS | {"groups": groups, "x_err": "5%", "y_err": "10%"}
            found = gls.select(names, "y", data=rows, **options, confirm=CONFIRM, progress=False)
            chosen = set(found.best.model.predictors)
            sizes.append((chosen == set(names[:3]), not chosen >= set(names[:3])))
        right, lacking = 100 * np.mean(sizes, axis=0)
        records.append(
            {"database": kind, "true set (%)": f"{right:.0f}", "lacks one (%)": f"{lacking:.0f}"}
        )
    print(table(records))


if __name__ == "__main__":
    for study in sys.argv[1:2] or ["speed", "recovery"]:
        {"speed": speed, "recovery": recovery}[study](*map(int, sys.argv[2:]))
