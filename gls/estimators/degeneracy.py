"""Telling a law from a degenerate minimum, where the errors on x explain the law away.

Along a combination of predictors that varies little more than its errors, a steeper law has larger
residuals, but a sigma_mod that is larger still, and so can have a lower sum. It has fitted the
error bars, not the rows. The sign is that both are far larger than for ordinary least squares.
A right law cannot show it unless three quarters of that combination's variance is error.
"""

import numpy as np

from gls.arrays import Floats, Indices
from gls.problem.problem import Problem
from gls.problem.table import Table
from gls.solver.starts import against_ordinary

# On the confinement database, regular minima predict the rows at most 1.12 times worse than least
# squares does, and degenerate ones at least 2.2 times.
WORSE = 2.0
SUSPECT = 1.7  # less, because the quick test may rest on a sample, or on other rows
# No residual counts for more medians than this, two standard deviations of normal noise. So
# outliers neither condemn a law that resists them, nor excuse one that does not.
CAP = 3.0
ABSURD_EXPONENT = 50.0  # with a larger one, even an x of 1000 puts the prefactor out of range


@np.errstate(all="ignore")
def may_be_degenerate(theta: Floats, variance_shares: Floats) -> Indices:
    """Return the tasks that are worth a pass over the rows, from `Starts.variance_shares`."""
    squares = theta * theta
    squares[:, 0] = 1
    return (np.vecdot(squares, variance_shares) > SUSPECT**2).nonzero()[0]


@np.errstate(all="ignore")
def degeneracy(table: Table, owners: Indices, theta: Floats) -> Floats:
    """Return how many times worse than least squares each degenerate law predicts; else 0."""
    if len(table.terms) == 1:  # there are no errors on x
        return np.zeros(len(owners))
    wider, worse = np.sqrt(against_ordinary(table, owners, theta, CAP))
    return np.where((wider > WORSE) & (worse > WORSE), worse, 0)


def explain_degeneracy(table: Table, problem: int, theta: Floats) -> str | None:
    """Return why a law is degenerate, if it is."""
    (worse,) = degeneracy(table, np.array([problem]), theta[None].copy())
    if not worse:
        return None
    return (
        "No minimum was verified: the sum has no regular minimum here. It falls as the law "
        "steepens, perhaps to an infinite slope, and the errors on x explain the law away: this "
        f"one predicts the rows {worse:.3g} times worse than least squares does. Some combination "
        "of the predictors varies little more than its stated errors, or the rows scatter beyond "
        'theirs. Use method="gls-robust".'
    )


def explain_prefactor(problem: Problem, k: int, theta: Floats, natural: Floats) -> str:
    """Return why a converged prefactor is out of range. Units are blamed only for a sound law."""
    if reason := explain_degeneracy(problem.table, k, theta):
        return reason
    size = (
        f"The prefactor is about 1e{natural[0] / np.log(10):+.0f}, beyond what floating point can "
        "carry with its variance."
    )
    if (steepest := np.abs(natural[1:]).max()) > ABSURD_EXPONENT:
        return (
            f"{size} The cause is an exponent of size {steepest:.3g}: the predictors vary too "
            'little to set it. Drop one, fix its exponent, or use method="gls-robust".'
        )
    return f"{size} Give x in units that bring its values nearer to 1."
