"""The published sum with the Kullback-Leibler divergence in place of the squared distance."""

from gls.estimators.row_sum import RowSum
from gls.families import Family
from gls.solver.criterion import Criterion, Form, Kind


class Kld(RowSum):
    """KL(observed || modelled), minimised over the law and each group's sigma_obs."""

    name = "kld"

    def __init__(self, form: str, family: Family) -> None:
        super().__init__(form, family)
        self.criterion = Criterion(
            Kind.DIVERGENCE, Form[form.upper()], one_scale=False, scales_are_free=True
        )
