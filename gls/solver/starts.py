"""Where an iteration can start. Each estimator chooses among these."""

import math

import numpy as np

from gls import _kernels
from gls.arrays import Floats, Indices, Mask
from gls.problem.rough_fit import RoughFit
from gls.problem.table import Table

STEEP = 3.0  # a steep start adds the square of this to sigma_mod^2, in multiples of it
MOST_DRAWS = 120  # times the share of outliers: beyond that, exact fits cost more than they find
MOST_DRAWN, FEWEST_DRAWS = 40, 4  # with more parameters, hardly any draw is free of outliers


def starts_for(table: Table, problems: Indices) -> "Starts":
    """Return the starts of some of a table's problems."""
    return (FunctionStarts if table.function else Starts)(table, problems)


class Starts:
    """The starts of a built-in model. Arrays and masks are in the order of `problems`.

    The `ordinary` and `orthogonal` least-squares fits are NaN for an undetermined problem.
    `weakness` nears 1 when some combination of predictors varies little more than its errors.
    """

    def __init__(self, table: Table, problems: Indices) -> None:
        self.table, self.problems = table, problems
        fits, self.weakness = _kernels.kernel.Starts(table).least_squares(problems)
        self.ordinary, self.orthogonal, self._weakest = fits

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
        table = self.table
        if table.most_rows > 2 * table.sample_size:
            table = table.thinned(np.minimum(table.rows(), 2 * table.sample_size))
        draws = FEWEST_DRAWS
        if table.n_free <= MOST_DRAWN:
            needed = -math.log(risk) / (1 - outlying) ** table.n_free
            draws = math.ceil(min(needed, MOST_DRAWS * outlying))
        fits = _kernels.kernel.ResistantStarts(table).high_breakdown(self.problems[chosen], draws)
        return [*self.given(chosen), *fits.swapaxes(0, 1)]

    def steep(self, chosen: Mask) -> list[Floats]:
        """Return a start on either side, along the weakest combination of predictors."""
        centre, step = self.ordinary[chosen], STEEP * self._weakest[chosen]
        return [centre + step, centre - step]

    def gather(self, *choices: tuple[Mask, list[Floats]]) -> tuple[Indices, Floats]:
        """Return the owners and the thetas of some lists of starts, each with its mask."""
        owners = [self.problems[chosen] for chosen, found in choices for _ in found]
        thetas = [theta for _, found in choices for theta in found]
        return (
            np.concatenate([self.problems[:0], *owners]),
            np.concatenate([self.ordinary[:0], *thetas]),
        )


class FunctionStarts(Starts):
    """The starts of a user's function: a least-squares fit, and fits that resist outliers."""

    def __init__(self, table: Table, problems: Indices) -> None:
        assert table.guesses is not None
        self.table, self.problems, self.weakness = table, problems, np.zeros(len(problems))
        self.ordinary = self.orthogonal = table.guesses[problems]
        self.ordinary[table.rows()[problems] < table.n_free] = np.nan

    def resistant(self, chosen: Mask, outlying: float = 0.25, risk: float = 0.01) -> list[Floats]:
        """Return the user's start, then fits to the half of the rows that suits them best."""
        found = [self._resistant(k) for k in self.problems[chosen]]
        return list(np.swapaxes(found, 0, 1)) if found else []

    def steep(self, chosen: Mask) -> list[Floats]:
        """Return none: a function has no weakest direction."""
        return []

    def _resistant(self, problem: int) -> Floats:
        table = self.table
        assert table.guesses is not None
        assert table.units is not None
        units, free = table.units[problem], table.free_parameters(problem)
        box = None if table.bounds is None else table.bounds[problem] * units
        given = [] if table.given is None else [table.given[problem] * units]
        found = RoughFit(table, problem, free, box).resist(table.guesses[problem] * units)
        return np.array([*given, *found]) / units
