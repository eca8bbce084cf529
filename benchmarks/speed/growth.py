"""How time and memory grow with the job, and what a second thread saves."""

from functools import partial

import numpy as np
from numpy.testing import assert_array_equal

from benchmarks.speed.cases import MILLION, simulated
from benchmarks.speed.measuring import Race, Runner, default
from benchmarks.speed.peers import our_bootstrap, our_leave_one_out


def tenfold(runner, size, what):
    """`runner` takes the size, and the runner's name."""
    return [runner(size, "gls"), runner(size // 10, f"a tenth of the {what}")]


def fit_of_rows(rows, name):
    return default(simulated(rows), name)


def fit_of_groups(groups, name):
    return default(simulated(20 * groups, groups=groups), name)


def fit_of_clusters(clusters, name):
    case = simulated(5 * clusters)
    labels = np.empty(len(case.y), int)
    labels[case.groups.argsort(kind="stable")] = np.arange(clusters).repeat(5)
    return default(case, name, clusters=labels)


def bootstrap_of_rows(rows, name):
    return our_bootstrap(simulated(rows), 100, name)


def leave_one_out_of_rows(rows, name):
    return our_leave_one_out(simulated(rows), name)


def memory(rows):
    case = simulated(rows)
    arrays = case.x, case.y, case.groups
    copy = Runner(
        "the input",
        lambda: [own.copy() for own in arrays],
        lambda copies: assert_array_equal(copies[1], case.y),
    )
    return [default(case), copy]


def threads(runner):
    return [runner(name="gls", workers=2), runner(name="one thread", workers=1)]


RACES = [
    Race("a fit of 10,000,000 rows", partial(tenfold, fit_of_rows, 10 * MILLION, "rows")),
    Race("its extra memory", partial(memory, 10 * MILLION), "B"),
    Race("a fit of 5,000 groups of 20", partial(tenfold, fit_of_groups, 5000, "groups")),
    Race("a fit of 100,000 clusters of 5", partial(tenfold, fit_of_clusters, 100_000, "clusters")),
    Race("100 replicates of 100,000 rows", partial(tenfold, bootstrap_of_rows, 100_000, "rows")),
    Race(
        "`leave_one_out` of 200,000 rows", partial(tenfold, leave_one_out_of_rows, 200_000, "rows")
    ),
    Race("two threads: 1,000,000 rows", lambda: threads(partial(default, simulated(MILLION)))),
    Race(
        "two threads: 1,000 replicates of 3,000 rows",
        lambda: threads(partial(our_bootstrap, simulated(3000), 1000)),
    ),
]
