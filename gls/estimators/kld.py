"""The published sum with the Kullback-Leibler divergence in place of the squared distance."""

from gls.estimators.gls import Gls
from gls.solver.criterion import Kind


class Kld(Gls):
    """KL(observed || modelled), minimised over the law and each group's sigma_obs."""

    name = "kld"
    kind = Kind.DIVERGENCE
    uses_family = False
    second_opinion = None
    clean_loss = None
