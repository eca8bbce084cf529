"""The ITPA confinement database: predicting each device from the others, and awkward subsets."""

import os
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from statsmodels.regression.mixed_linear_model import MixedLM

import gls
from benchmarks.accuracy.measures import replicates, rms
from benchmarks.markdown import table

# Plausible errors, not published ones.
ERRORS = {"IP": "1%", "BT": "1.5%", "NEL": "5%", "PLTH": "12%", "RGEO": "1%", "EPS": "2.5%"}
ERRORS |= {"MEFF": "8%", "KAREA": "5%", "KAPPAA": "5%", "TRIANGULARITY": "2%"}
ERRORS |= {"TAUTH": "12%", "WTH": "10%"}
ITER = gls.fusion.ITER | {"TRIANGULARITY": 1 + gls.fusion.ITER["DELTA"]}
METAL_WALLS = ["JETILW", "AUGW", "CMOD"]


class Database(NamedTuple):
    rows: pd.DataFrame
    predictors: list[str]
    response: str  # a column whose error is independent of the predictors'

    def where(self, keep):
        return self._replace(rows=self.rows[keep])

    def fit(self, **options):
        """Fit the confinement time. From the stored energy, it shares the power's error."""
        time = {"TAUTH": "WTH / PLTH" if self.response == "WTH" else "TAUTH"}
        err = {name: ERRORS[name] for name in [*self.predictors, self.response]}
        return gls.fit(
            self.predictors,
            time,
            data=self.rows,
            model="loglinear",
            err=err,
            groups="TOK",
            **options,
        )

    def logs(self):
        """Return the design matrix and the log of the confinement time."""
        x = np.log(self.rows[self.predictors].to_numpy())
        return np.column_stack([np.ones(len(x)), x]), np.log(self.rows["TAUTH"].to_numpy())


def databases(folder):
    extract = pd.read_csv(folder / "DB5.csv")
    extract = extract.assign(IP=extract.IP.abs(), BT=extract.BT.abs())
    extract["WTH"] = extract.TAUTH * extract.PLTH
    shared = ["IP", "BT", "NEL", "PLTH", "RGEO", "EPS", "MEFF"]
    official = _official(pd.read_csv(folder / "HDB5_STD5.csv"))
    return {
        "DB5, independent errors": Database(extract, [*shared, "KAREA"], "TAUTH"),
        "DB5, stored energy": Database(extract, [*shared, "KAREA"], "WTH"),
        "HDB5, stored energy": Database(official, [*shared, "KAPPAA", "TRIANGULARITY"], "WTH"),
    }


def _official(rows):
    """Select and correct the rows much as for ITPA20, in MA, 1e19 per cubic metre, MW and MJ."""
    rows = rows[(rows.PHASE != "H") & (rows.MEFF <= 3.4)]
    device = rows.TOK.mask((rows.TOK == "JET") & (rows.DIVMAT == "W"), "JETILW")
    device = device.mask((rows.TOK == "AUG") & (rows.WALMAT == "W"), "AUGW")
    time = rows.TAUTH * rows.TAUC93.where(rows.TOK.isin(["ASDEX", "PDX"]), 1)
    columns = {"TOK": device, "TAUTH": time, "WTH": time * rows.PLTH / 1e6}
    columns |= {"IP": rows.IP.abs() / 1e6, "BT": rows.BT.abs(), "NEL": rows.NEL / 1e19}
    columns |= {"PLTH": rows.PLTH / 1e6, "EPS": rows.AMIN / rows.RGEO}
    columns |= {"TRIANGULARITY": 1 + rows.DELTA}
    return pd.DataFrame(columns).join(rows[["RGEO", "MEFF", "KAPPAA"]]).dropna()


def iter_like(database):
    rows = database.rows
    return database.where(
        (rows.Q95 > 2.8) & (rows.KAREA > 1.3) & (rows.KAREA < 2.2) & (rows.EPS < 0.5)
    )


def metal_walls(database):
    return database.where(database.rows.TOK.isin(METAL_WALLS))


def _by_gls(**options):
    def law(database):
        fit = database.fit(**options)
        prefactor, *exponents = fit.params.values()
        with np.errstate(divide="ignore"):  # that of a runaway fit may be 0
            return np.array([np.log(prefactor), *exponents]), fit.converged

    return law


def _by_ols(database):
    return np.linalg.lstsq(*database.logs())[0], True


def _by_mixed_model(database):
    design, y = database.logs()
    with warnings.catch_warnings(action="ignore"):
        result = MixedLM(y, design, database.rows.TOK.to_numpy()).fit()
    return result.fe_params, result.converged


LAWS = {
    "default": _by_gls(),
    "gls": _by_gls(method="gls"),
    "OLS": _by_ols,
    "MixedLM": _by_mixed_model,
}


class LeftOut(NamedTuple):
    error: float  # the mean over the devices of the RMS log error
    largest_exponent: float
    not_converged: int


def leave_out_each_device(database, method):
    """Fit afresh without each device, and predict its rows."""
    errors, exponents, failed = [], [], 0
    for device in database.rows.TOK.unique():
        law, converged = LAWS[method](database.where(database.rows["TOK"] != device))
        design, y = database.where(database.rows["TOK"] == device).logs()
        errors.append(rms(y - design @ law))
        exponents.append(np.abs(law[1:]).max())
        failed += not converged
    return LeftOut(np.mean(errors), np.max(exponents), failed)


def _left_out_table(named, methods):
    records = []
    for name, database in named.items():
        found = {method: leave_out_each_device(database, method) for method in methods}
        records += [
            {
                "data": name,
                "method": method,
                "RMS log error": f"{own.error:.3f}",
                "over OLS's": f"{own.error / found['OLS'].error:.2f}",
                "largest exponent": f"{own.largest_exponent:.1f}",
                "not converged": own.not_converged,
            }
            for method, own in found.items()
        ]
    return table(records)


def _subset_table(named):
    records = []
    for name, database in named.items():
        subsets = {"all": database, "metal walls": metal_walls(database)}
        if "Q95" in database.rows:
            subsets["ITER-like"] = iter_like(database)
        for label, subset in subsets.items():
            fit = subset.fit()
            record = {
                "data": name,
                "rows": f"{label}: {fit.n}, {subset.rows.TOK.nunique()} devices",
            }
            for predictor, (low, high) in list(fit.conf_int().items())[1:]:
                column = "elongation" if predictor in ("KAREA", "KAPPAA") else predictor
                record[column] = f"{fit.params[predictor]:z.2f} ± {(high - low) / 2:.2f}"
            record["TRIANGULARITY"] = record.pop("TRIANGULARITY", "")
            record["ITER, s"] = "{:.3g} ({:.3g} to {:.3g})".format(
                fit.predict(ITER), *fit.interval(ITER)
            )
            record["undetermined"] = ", ".join(fit.undetermined)
            records.append(record | {"converged": "yes" if fit.converged else "no"})
    return table(records)


def _bootstrap_table(named, count, seed):
    records = []
    for name, database in named.items():
        fit = database.fit()
        drawn = fit.bootstrap(count, seed=seed, resample="groups")
        low, high = drawn.interval(ITER)
        ratios = {key: drawn.stderr[key] / fit.stderr[key] for key in database.predictors}
        least, most = min(ratios, key=ratios.get), max(ratios, key=ratios.get)
        records.append(
            {
                "data": name,
                "replicates": count,
                "failed": drawn.failed,
                "their 95 % range for ITER, s": f"{low:.2f} to {high:.2f}",
                "high over low": f"{high / low:.2f}",
                "`interval`, s": "{:.2f} to {:.2f}".format(*fit.interval(ITER)),
                "their spread over `stderr`: median": f"{np.median(list(ratios.values())):.2f}",
                "least": f"{ratios[least]:.2f} ({least})",
                "most": f"{ratios[most]:.2f} ({most})",
            }
        )
    return table(records)


def tables(options):
    if not os.environ.get("GLS_DATA"):
        raise SystemExit("Set GLS_DATA to the folder that holds DB5.csv and HDB5_STD5.csv.")
    named = databases(Path(os.environ["GLS_DATA"]))
    named = {name: database for name, database in named.items() if re.search(options.k, name)}
    yield "real: left out", _left_out_table(named, ["default", "OLS"] if options.quick else LAWS)
    yield "real: subsets", _subset_table(named)
    yield "real: bootstrap", _bootstrap_table(named, replicates(options, 1000), int(options.tuning))
