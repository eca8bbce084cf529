"""The tables: errors and coverage, by situation."""

import re
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from benchmarks.accuracy.measures import replicates
from benchmarks.accuracy.slopes import cells
from benchmarks.accuracy.slopes.study import METHODS, Measures, measure, rival_rmse
from benchmarks.markdown import number, table

MORE = 2  # times as many data sets for coverage as the slow rivals are given


class Outcome(NamedTuple):
    cell: cells.Cell
    rmse: dict[str, float]  # of the rivals and the oracle
    ours: dict[str, Measures]

    @property
    def every_rmse(self):
        return self.rmse | {method: self.ours[method].rmse for method in METHODS}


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


def coverage_by_situation(outcomes):
    """The mean over a situation's cells, of every size."""
    records = []
    for situation, holds in SITUATIONS.items():
        own = [outcome.ours for outcome in outcomes if holds(outcome.cell)]
        records.append({"situation": situation, "cells": len(own)})
        for method in METHODS[::-1]:
            shares = [(ours[method].confidence, ours[method].prediction) for ours in own]
            slopes, rows = np.mean(shares, axis=0) if own else (np.nan, np.nan)
            records[-1][f"{method}: slopes"] = number(slopes, ".1f")
            records[-1][f"{method}: new rows"] = number(rows, ".1f")
    return table(records)


def _outcome(cell, options):
    total = replicates(options, MORE * cells.REPLICATES[cell.n])
    paired = max(total // MORE, 1)
    first = cells.FIRST_TUNING_REPLICATE * options.tuning
    seeds = range(first, first + total)
    return Outcome(cell, rival_rmse(cell, seeds[:paired]), measure(cell, seeds, paired))


def tables(options):
    chosen = cells.TUNING_CELLS if options.tuning else cells.CELLS
    chosen = [cell for cell in chosen if re.search(options.k, str(cell))]
    outcomes = [_outcome(cell, options) for cell in tqdm(chosen, disable=None)]
    yield "slopes: situations", by_situation(outcomes)
    yield "slopes: coverage", coverage_by_situation(outcomes)
