"""Geodesic least squares as published: the least sum of squared Rao distances."""

from gls.estimators.row_sum import RowSum
from gls.families import Family
from gls.solver.criterion import Criterion, Form, Kind


class Gls(RowSum):
    """The sum is minimised over the law and each group's sigma_obs."""

    name = "gls"
    uses_family = True
    second_opinion = "gls-robust"
    clean_loss = 0.826  # the mean of GD^2 for normal noise, at sigma_obs = 1.204 sigma_mod

    def __init__(self, form: str, family: Family) -> None:
        super().__init__(form, family)
        self.criterion = Criterion(
            Kind.RAO,
            Form[form.upper()],
            one_scale=False,
            scales_are_free=True,
            location_metric=family.location_metric,
            scale_metric=family.scale_metric,
        )
