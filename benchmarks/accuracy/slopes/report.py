"""The tables: a digest by situation, and every cell."""

import re
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from benchmarks.accuracy.measures import replicates
from benchmarks.accuracy.slopes import cells
from benchmarks.accuracy.slopes.study import METHODS, Measures, measure, rival_rmse
from benchmarks.markdown import number, table

MORE = 12  # times as many data sets for coverage as the slow rivals are given


class Outcome(NamedTuple):
    cell: cells.Cell
    paired: int  # the data sets that every method saw
    rmse: dict[str, float]  # of the rivals and the oracle
    ours: dict[str, Measures]

    @property
    def robust(self):
        return self.ours["gls-robust"]

    @property
    def every_rmse(self):
        return self.rmse | {method: self.ours[method].rmse for method in METHODS}

    @property
    def best_rival(self):
        return np.nanmin([rmse for name, rmse in self.rmse.items() if name != "oracle"])

    @property
    def time_ratio(self):
        return self.robust.seconds / self.ours["gls"].seconds


SITUATIONS = {
    "small x errors": lambda c: not (c.outlier_percent or c.scatter) and c.x_err < 0.1,
    "large x errors": lambda c: not (c.outlier_percent or c.scatter) and c.x_err > 0.1,
    "intrinsic scatter": lambda c: c.scatter and not c.outlier_percent,
    "outliers in y": lambda c: c.outliers_in == "y" and not c.scatter,
    "outliers in x": lambda c: c.outliers_in == "x" and not c.scatter,
    "scatter, and outliers in y": lambda c: c.outliers_in == "y" and c.scatter,
    "scatter, and outliers in x": lambda c: c.outliers_in == "x" and c.scatter,
}


def by_situation(outcomes):
    """Each method's RMSE over the oracle's: the median over a situation's cells."""
    records = []
    for situation, holds in SITUATIONS.items():
        own = [o.every_rmse for o in outcomes if o.cell.n >= 100 and holds(o.cell)]
        records.append({"situation": situation, "cells": len(own)})
        for name in [*METHODS[::-1], *(name for name in outcomes[0].rmse if name != "oracle")]:
            ratios = [rmse[name] / rmse["oracle"] for rmse in own if np.isfinite(rmse[name])]
            records[-1][name] = f"{np.median(ratios):.1f}" if ratios else ""
    return table(records)


def _errors(outcome):
    return {
        "cell": outcome.cell,
        "data sets": outcome.paired,
        **{name: number(value, ".3g") for name, value in outcome.every_rmse.items()},
        "over best rival": f"{outcome.robust.rmse / outcome.best_rival:.2f}",
        "over oracle": f"{outcome.robust.rmse / outcome.rmse['oracle']:.2f}",
    }


def _intervals(outcome):
    record = {"cell": outcome.cell, "data sets": outcome.robust.replicates}
    for method, measures in outcome.ours.items():
        record[f"{method}: slopes"] = f"{measures.confidence:.1f}"
        record[f"{method}: new rows"] = f"{measures.prediction:.1f}"
        record[f"{method}: not converged"] = measures.failed
    return record | {
        "scatter over truth": number(outcome.robust.scatter, ".2f"),
        "time ratio": f"{outcome.time_ratio:.1f}",
    }


def _outcome(cell, options):
    total = replicates(options, MORE * cells.REPLICATES[cell.n])
    paired = max(total // MORE, 1)
    first = cells.FIRST_TUNING_REPLICATE * options.tuning
    seeds = range(first, first + total)
    return Outcome(cell, paired, rival_rmse(cell, seeds[:paired]), measure(cell, seeds, paired))


def tables(options):
    chosen = cells.TUNING_CELLS if options.tuning else cells.CELLS
    chosen = [cell for cell in chosen if re.search(options.k, str(cell))]
    outcomes = [_outcome(cell, options) for cell in tqdm(chosen, disable=None)]
    yield "slopes: situations", by_situation(outcomes)
    yield "slopes: errors", table([_errors(outcome) for outcome in outcomes])
    yield "slopes: coverage", table([_intervals(outcome) for outcome in outcomes])
