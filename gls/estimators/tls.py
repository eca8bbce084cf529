"""Total least squares: the least sum of residual^2 / sigma_mod^2."""

from gls.estimators.row_sum import RowSum
from gls.solver.criterion import Criterion, Form, Kind


class Tls(RowSum):
    """York's regression for a line, and orthogonal distance regression to first order."""

    name = "tls"
    criterion = Criterion(Kind.MAHALANOBIS, Form.SCALED)
    clean_loss = 1.0
