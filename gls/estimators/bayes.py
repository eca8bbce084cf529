"""The posterior mode when the error bars are right but for one unknown factor."""

from gls.estimators.interface import Covariance
from gls.estimators.mle import Mle
from gls.estimators.sandwich import Sandwich

# The log of a factor, 1e-11, at which the residuals are only rounding. The sum would fall for ever.
EXACT_FIT = -25.0


class Bayes(Mle):
    """Flat priors on the law; marginalising the factor gives the same mode as fitting it."""

    name = "bayes"
    takes_limits = False
    criterion = Mle.criterion._replace(sigmas_are_free=True, least_log_sigma=EXACT_FIT)

    def covariance_by_row(self, sandwich: Sandwich) -> Covariance:
        """Return the scale matrix of the Student posterior that marginalising leaves."""
        factor = 2 * sandwich.table.totals[:, 0] / sandwich.dof
        return Covariance(sandwich.bread * factor[:, None, None], sandwich.dof)
