"""The names and defaults of the options of a fit, for every interface that offers them."""

METHODS = ("gls", "gls-robust", "ols", "mle", "tls", "bisquare", "bayes", "kld")
DEFAULT_METHOD = "gls-robust"
MODELS = ("linear", "loglinear", "power")
POWER_LAWS = ("loglinear", "power")
SCALES = ("linear", "log")
SIGMA_OBS_FORMS = ("constant", "relative", "scaled")
GROUP_EFFECTS = ("slopes", "offsets", "none")
MAX_ITERATIONS = 400
