"""Mixed models with an offset for each group, by restricted maximum likelihood.

Each takes the design with its column of ones, and whole numbers for the labels, which both
libraries handle much faster than text. Each returns the coefficients and their standard errors.
"""

import warnings

import mixedlm_rs
from statsmodels.regression.mixed_linear_model import MixedLM

# SciPy's optimiser, which is the default, and the library's own from one start in place of five.
MIXEDLM_RS_OPTIONS = [{}, {"method": "rust", "n_starts": 1}]
STATSMODELS_OPTIONS = [{"method": "lbfgs"}, {"method": "bfgs"}]


def _fit(model, **options):
    with warnings.catch_warnings(action="ignore"):  # they warn of any small variance
        result = model.fit(**options)
    assert result.converged, "the mixed model did not converge"
    return result.fe_params, result.bse_fe


def by_mixedlm_rs(design, y, codes, **options):
    return _fit(mixedlm_rs.MixedLM(y, design, codes), **options)


def by_statsmodels(design, y, codes, **options):
    return _fit(MixedLM(y, design, codes), **options)


def warm_start(design, y, codes):
    """The options with which `by_mixedlm_rs` refits from the fit to all rows."""
    return {"start_params": mixedlm_rs.MixedLM(y, design, codes).fit().params_object}
