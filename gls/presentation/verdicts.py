"""What a reader must know before trusting a fit's numbers."""

import math

from gls.presentation.report import Verdict, listed
from gls.presentation.rounding import counted, exact, percent, significant
from gls.presentation.views import (
    FitView,
    OpinionView,
)

SIGNIFICANCE = 0.01
FAR_BELOW = 0.8  # of the scatter that the error bars explain
MOST_NOISE_SHARE = 0.5  # beyond it the data barely set a coefficient
LEAST_SIGNAL = 2.0  # below it, far minima at steep slopes can be the lowest
EXACT = 1e-6  # a scatter ratio, or a relative difference, that is only the solver's tolerance
NOTABLE_OUTLIERS = 0.001  # of the rows
NOTABLE_SCATTER = 0.1  # of the variance
MUCH_LARGER = 2.0  # an error by group over the usual one; chance alone seldom gives it
FLOORS = {
    None: "",
    True: " They still set the standard errors.",
    False: " The rows refute them, so the standard errors follow the scatter.",
}
MOST_SHIFT = 2.0  # standard errors: rounding by more leaves the slope's 95 % interval


def verdicts(fit: FitView) -> list[Verdict]:
    """Return the verdicts on a fit, failures in capitals."""
    found = [_convergence(fit), *undetermined(fit), _scatter(fit), *_outliers(fit)]
    if reason := why_no_errors(fit):
        found.append(Verdict(f"NO STANDARD ERRORS: {reason}.", True))
    for name in fit.on_bounds:
        text = f"ON A BOUND: {name} = {exact(fit.params[name])}; its usual error does not apply."
        found.append(Verdict(text, True))
    if fit.rival:
        text = "ANOTHER LAW suits the rows about as well, with other outliers; see its column."
        found.append(Verdict(text, True))
    if dissent(fit):
        text = "GLS-ROBUST DISAGREES by more than a standard error; see the likely cause below."
        found.append(Verdict(text, True))
    if ratios := larger_between_groups(fit):
        most = significant(max(ratios.values()), 2)
        found.append(
            Verdict(
                f"THE GROUPS DISAGREE: with whole groups as the independent units, the error of "
                f"{listed(list(ratios))} is up to {most} times as large.",
                True,
            )
        )
    if fit.rounding is not None and fit.rounding.shift > MOST_SHIFT:
        moved = f"it moves a slope by {significant(fit.rounding.shift, 2)} standard errors"
        found.append(Verdict(f"ROUNDED TOO FAR: {moved}; keep more decimals.", True))
    return found + _collinearity(fit)


def undetermined(fit: FitView, where: str = "") -> list[Verdict]:
    """Return the verdict on the parameters that the data cannot determine, if there are any."""
    if not fit.undetermined:
        return []
    names = ", ".join(fit.undetermined)
    return [
        Verdict(f"NOT DETERMINED by the data{where}: {names}; fix or constrain, or add data.", True)
    ]


def larger_between_groups(fit: FitView) -> dict[str, float]:
    """Return the error by group over the usual one, for the parameters where that is large."""
    errors, between = fit.stderr, fit.stderr_between_groups
    if between is None or fit.scatter_ratio < EXACT:
        return {}
    return {
        name: between[name] / error
        for name, error in errors.items()
        if 0 < MUCH_LARGER * error < between[name] and name not in fit.on_bounds
    }


def why_no_errors(fit: FitView) -> str | None:
    """Return the reason that standard errors are missing, if some are."""
    if all(math.isfinite(own) or name in fit.undetermined for name, own in fit.stderr.items()):
        return None
    if fit.n <= fit.n_free:
        return f"they need more rows than free parameters; there are {fit.n} for {fit.n_free}"
    if fit.profile.clusters == 1:
        return "all the rows are in one cluster, and errors need two or more"
    if math.isnan(fit.dof):
        return "too few rows or clusters carry weight in the fit"
    return "the objective is flat at this point, so the data do not set the parameters"


def dissent(fit: FitView) -> OpinionView | None:
    """Return the robust fit, if it differs in a parameter by more than either's standard error."""
    opinion = fit.second_opinion
    if opinion is None or fit.scatter_ratio < EXACT:
        return None
    natural = list(fit.params.values())
    errors = [list(fit.stderr.values()), list(opinion.stderr)]
    if fit.model.logs_x:  # a prefactor's error is symmetric in its log
        natural[0] = math.log(natural[0]) if natural[0] else -math.inf
        for own, value in zip(errors, [fit.params["prefactor"], opinion.params[0]], strict=True):
            own[0] = own[0] / value if value else math.nan
    for ours, theirs, *pair in zip(natural, opinion.natural, *errors, strict=True):
        if any(abs(ours - theirs) > error + EXACT * abs(ours) for error in pair if error > 0):
            return opinion
    return None


def likely_causes(fit: FitView, opinion: OpinionView) -> list[str]:
    """Return sentences on why a "gls" fit and the robust one differ."""
    causes = []
    if opinion.outliers > NOTABLE_OUTLIERS * fit.n:
        causes.append(f"outliers; gls-robust rejects {counted(opinion.outliers, 'row')}")
    if opinion.scatter_share > NOTABLE_SCATTER:
        share = percent(round(opinion.scatter_share, 2))
        causes.append(f"intrinsic scatter ({share} of the variance), which steepens published GLS")
    if fit.model.name == "power" and "prefactor" not in fit.fixed:
        causes.append("on the original scale, large errors bias published GLS's prefactor low")
    if not causes:
        unequal = ', or very unequal error bars, which sigma_obs="scaled" allows for'
        causes.append(f"chance{unequal if fit.sigma_obs_form == 'constant' else ''}")
    return [f"Likely cause: {cause}." for cause in causes]


def _convergence(fit: FitView) -> Verdict:
    if fit.converged:
        return Verdict("Converged: the minimum is verified.")
    return Verdict("NOT CONVERGED: no minimum was verified; do not trust these values.", True)


def _scatter(fit: FitView) -> Verdict:
    ratio, p_value = fit.scatter_ratio, fit.scatter_p_value
    if math.isnan(ratio):
        given = any(fit.profile.relative_errors)
        reason = "there are too few rows" if given else "none were given"
        return Verdict(f"The scatter cannot be compared with the error bars: {reason}.")
    size = f"{significant(ratio)} times what they explain"
    if p_value < SIGNIFICANCE:
        chance = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
        if fit.method == "gls-robust":
            return Verdict(f"The scatter exceeds the error bars: {size} ({chance}); it is fitted.")
        return Verdict(f"SCATTER EXCEEDS THE ERROR BARS: {size} ({chance}).", True)
    if p_value <= 1 - SIGNIFICANCE:
        return Verdict(f"The scatter is consistent with the error bars: {size}.")
    floor = FLOORS[fit.is_floored]
    if ratio < FAR_BELOW:
        text = f"SCATTER FAR BELOW THE ERROR BARS: {size}; they may be too large.{floor}"
        return Verdict(text, True)
    return Verdict(f"The scatter is a little below the error bars: {size}.{floor}")


def _outliers(fit: FitView) -> list[Verdict]:
    counts, groups = fit.profile.outliers, fit.groups
    if counts is None:
        return []
    found = [Verdict(f"Rejected {counted(sum(counts), 'outlier')} of {fit.n:,} rows.")]
    by_group = zip(groups.labels or [], counts, groups.rows, strict=False)
    if lost := [label for label, count, rows in by_group if 2 * count > rows]:
        found.append(Verdict(f"MOST ROWS REJECTED in {listed(lost)}.", True))
    return found


def _collinearity(fit: FitView) -> list[Verdict]:
    found, fixed = fit.collinearity(), fit.fixed
    shares = found.noise_share
    weak = [
        f"{name} ({percent(round(min(share, 1), 2))})"
        for name, share in shares.items()
        if share > MOST_NOISE_SHARE and name not in fixed and name not in fit.undetermined
    ]
    if not weak and len(shares) > 1 and not fixed and found.signal_to_noise < LEAST_SIGNAL:
        size = f"only {found.signal_to_noise:.1f} times its error"
        return [Verdict(f"One combination of predictors varies by {size}; see collinearity().")]
    if not weak:
        return []
    what = "COLLINEARITY: the independent" if len(shares) > 1 else "NARROW RANGE: the"
    return [Verdict(f"{what} variation of {', '.join(weak)} is mostly measurement error.", True)]
