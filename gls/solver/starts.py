"""Where an iteration can start. Each estimator chooses among these."""

import math

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Indices, Mask
from gls.models.interface import Slots
from gls.problem.table import Table

STEEP = 3.0  # a steep start adds the square of this to sigma_mod^2, in multiples of it
MOST_DRAWS = 120  # times the share of outliers: beyond that, exact fits cost more than they find
MOST_DRAWN, FEWEST_DRAWS = 40, 4  # with more parameters, hardly any draw is free of outliers


def starts_for(table: Table, problems: Indices) -> Starts:
    """Return the starts of some of a table's problems. Limits on y have no say in them."""
    return (Starts if table.guesses is None else SuppliedStarts)(table.measured(), problems)


class Starts:
    """The starts of a built-in model. Arrays and masks are in the order of `problems`.

    The `ordinary` and `orthogonal` least-squares fits are NaN for an undetermined problem.
    `weakness` nears 1 when some combination of predictors varies little more than its errors.
    `variance_shares` . (1, slopes^2) is a law's mean sigma_mod^2 over the ordinary fit's.
    """

    def __init__(self, table: Table, problems: Indices) -> None:
        self.table, self.problems = table, problems
        fits, self.weakness = _kernels.kernel.Starts(table).least_squares(problems)
        self.ordinary, self.orthogonal, self._weakest, self.variance_shares = fits

    def given(self, chosen: Mask) -> list[Floats]:
        """Return the user's start, if there is one, completed from the ordinary fit."""
        if self.table.given is None:
            return []
        given = self.table.given[self.problems[chosen]]
        return [np.where(np.isnan(given), self.ordinary[chosen], given)]

    def resistant(self, chosen: Mask, outlying: float = 0.25, risk: float = 0.01) -> list[Floats]:
        """Return the user's start, then fits that resist outliers; NaN where there is none.

        If a share `outlying` of the rows are outliers, `risk` is the chance of drawing no exact fit
        that misses them all.
        """
        if not chosen.any():
            return []
        table, draws = self.table.sample(), FEWEST_DRAWS
        if table.n_free <= MOST_DRAWN:
            needed = -math.log(risk) / (1 - outlying) ** table.n_free
            draws = math.ceil(min(needed, MOST_DRAWS * outlying))
        fits = _kernels.kernel.ResistantStarts(table).high_breakdown(self.problems[chosen], draws)
        return [*self.given(chosen), *fits.swapaxes(0, 1)]

    def flat(self, chosen: Mask) -> list[Floats]:
        """Return the ordinary fit, which errors on x flatten."""
        return [self.ordinary[chosen]]

    def least_absolute(self, chosen: Mask) -> Floats:
        """Return the fit of least absolute deviations."""
        return _kernels.kernel.Starts(self.table).least_absolute(self.problems[chosen])

    def steep(self, chosen: Mask) -> list[Floats]:
        """Return a start on either side, along the weakest combination of predictors."""
        centre, step = self.ordinary[chosen], STEEP * self._weakest[chosen]
        return [centre + step, centre - step]


def gather(*choices: tuple[Mask, list[Floats]]) -> tuple[Indices, Floats]:
    """Return the positions and the thetas of some lists of starts, each with its mask."""
    positions = [chosen.nonzero()[0] for chosen, found in choices for _ in found]
    if not positions:
        return np.empty(0, np.intp), np.empty((0, 0))
    return np.concatenate(positions), np.concatenate([own for _, found in choices for own in found])


class SuppliedStarts(Starts):
    """The starts of a supplied formula: a least-squares fit, and fits that resist outliers."""

    def __init__(self, table: Table, problems: Indices) -> None:
        assert table.guesses is not None
        self.table, self.problems, self.weakness = table, problems, np.zeros(len(problems))
        self.ordinary = self.orthogonal = table.guesses[problems]
        self.variance_shares = np.full(self.ordinary.shape, np.inf)  # it has no such form
        self.ordinary[table.rows()[problems] < table.n_free] = np.nan

    def resistant(self, chosen: Mask, outlying: float = 0.25, risk: float = 0.01) -> list[Floats]:
        """Return the user's start, then fits to the half of the rows that suits them best."""
        found = [self._resistant(k) for k in self.problems[chosen]]
        return list(np.swapaxes(found, 0, 1)) if found else []

    def flat(self, chosen: Mask) -> list[Floats]:
        """Return none: the first start was least squares."""
        return []

    def _resistant(self, problem: int) -> list[Floats]:
        table = self.table
        assert table.guesses is not None
        given = [] if table.given is None else [table.given[problem]]
        return given + table.supplied.resistant_starts(table.slots(problem), table.guesses[problem])


def against_ordinary(table: Table, owners: Indices, theta: Floats, cap: float) -> Floats:
    """Return each law's mean sigma_mod^2, and squared residual, over its least-squares fit's.

    No residual counts for more than `cap` medians.
    """
    if table.guesses is None:
        return _kernels.kernel.Starts(table).against_ordinary(owners, theta, cap)
    ratios = np.full((len(owners), 2), np.nan)
    for problem in np.unique(owners[~np.isnan(theta[:, 0])]).tolist():
        slots, own = table.slots(problem), np.flatnonzero(owners == problem)
        supplier = table.supplied.supplier(slots, False, False)
        laws = [table.guesses[problem], *theta[own]]
        sums = [_sums_of_squares(slots, supplier.moments(law), cap) for law in laws]
        ratios[own] = np.divide(sums[1:], sums[0])
    return ratios.T


def _sums_of_squares(slots: Slots, moments: Floats, cap: float) -> Floats:
    mean, from_x = moments
    from_y = slots.terms[0][2] * (slots.y**2 if slots.y_error_is_relative else 1)
    misses = np.abs(slots.y - mean)
    median = np.quantile(misses, 0.5, weights=slots.weights, method="inverted_cdf")
    return np.array([from_x + from_y, np.minimum(misses, cap * median) ** 2]) @ slots.weights
