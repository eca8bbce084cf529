"""The methods by which results show themselves. Each hands itself to `gls.presentation`."""

from typing import Any

from gls.presentation import frames, html, journal, reports, text
from gls.presentation.fit_report import fit_report
from gls.presentation.forecast_report import forecast_report
from gls.presentation.notation import PLAIN
from gls.presentation.plots import checks, laws, offsets, refits, spreads
from gls.presentation.report import Report, listed
from gls.presentation.rounding import counted


class Reported:
    """A result with a report."""

    def report(self: Any) -> Report:
        """Return the report in no particular format."""
        raise NotImplementedError

    def summary(self) -> str:
        """Return the report as text: verdicts first, then values rounded to their errors."""
        return text.render(self.report())

    def to_latex(self: Any) -> str:
        """Return the report's tables as a LaTeX fragment, which needs no package."""
        return journal.tables_of(self.report(), getattr(self, "notation", PLAIN))

    def _headline(self: Any) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._headline()}>"

    def _repr_html_(self) -> str:
        return html.render(self.report())


class PresentableFit(Reported):
    """The report, table and plots of a fit. Plots need Matplotlib, and most need the data."""

    def report(self: Any) -> Report:
        """Return the report in no particular format."""
        return fit_report(self)

    def to_frame(self: Any) -> Any:
        """Return a pandas data frame of the parameters, with the 95 % interval "low" to "high"."""
        return frames.fit_frame(self)

    def to_latex(self: Any, at: Any = None, *, level: float = 0.95) -> str:
        """Return the law and a table of it for a journal, as LaTeX that needs no package.

        Parameters
        ----------
        at : dict, optional
            Points, as for `predict`, whose predictions end the table.
        level : float, default 0.95
            Of the intervals.
        """
        return journal.law_table(self, at, level)

    def _headline(self: Any) -> str:
        return reports.fit_headline(self)

    def plot(self: Any, at: Any = None, *, level: float = 0.95, ax: Any = None) -> Any:
        """Draw the law over the data, with its confidence and prediction bands.

        With several predictors this is `plot_predicted`. Categories give a line for each level.

        Parameters
        ----------
        at : array_like, dict or table, optional
            New points, as for `predict`, drawn with their names and prediction intervals.
        level : float, default 0.95
            Of the bands. In a grouped fit they are those of a new group.
        ax : matplotlib.axes.Axes, optional
            By default that of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        if len(self.model.numeric_predictors) > 1:
            return checks.plot_predicted(self, at, "prediction", level, ax)
        return laws.plot_law(self, at, level, ax)

    def plot_predicted(
        self: Any,
        at: Any = None,
        *,
        label: str = "prediction",
        level: float = 0.95,
        ax: Any = None,
    ) -> Any:
        """Draw measured against predicted values, by group.

        Parameters
        ----------
        at : array_like, dict or table, optional
            New points, as for `predict`, drawn on the diagonal with their prediction intervals.
            The legend says which of a point's predictors lie beyond the data.
        label : str, default "prediction"
            Their name in the legend, if they are not named points.
        level, ax : optional
            As for `plot`.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return checks.plot_predicted(self, at, label, level, ax)

    def plot_residuals(self: Any, predictors: Any = None, *, ax: Any = None) -> Any:
        """Draw the residuals against each predictor with their trend, a panel for each.

        Parameters
        ----------
        predictors : str or list of str, optional
            By default all; or the first, if `ax` is a single axes.
        ax : matplotlib.axes.Axes or array of them, optional
            One for each panel; by default those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes, or an array of them for several panels
        """
        return checks.plot_residuals(self, predictors, ax)

    def plot_sigma(self: Any, *, ax: Any = None) -> Any:
        """Draw sigma_obs against sigma_mod by group, with the line that right error bars give.

        Where all the rows share one sigma_mod, each group gets a line of its own.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        return spreads.plot_sigma(self, ax)

    def plot_offsets(self: Any, *, ax: Any = None) -> Any:
        """Draw each group's offset from the law with its error, over the offsets' spread.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        return offsets.plot_offsets(self, ax)


class PresentableComparison(Reported):
    """The report, table and plot of a comparison."""

    def report(self: Any) -> Report:
        """Return the report in no particular format."""
        return reports.comparison_report(self)

    def to_frame(self: Any) -> Any:
        """Return the unrounded values as a pandas data frame, with a row for each fit."""
        return frames.comparison_frame(self)

    def to_latex(self: Any, at: Any = None, *, level: float = 0.95) -> str:
        """Return a table for a journal, with a column for each law; see `Fit.to_latex`."""
        return journal.laws_table(self, at, level)

    def _headline(self: Any) -> str:
        return f"of {', '.join(str(name) for name, _ in self.items())}"

    def plot(self: Any, *, level: float = 0.95, ax: Any = None) -> Any:
        """Draw every method's law over the data; with several predictors, their coefficients.

        Parameters
        ----------
        level : float, default 0.95
            Of the first method's confidence band, or of the coefficients' intervals.
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        return laws.plot_comparison(self, level, ax)


class PresentableBootstrap(Reported):
    """The report and plot of a bootstrap."""

    def report(self: Any) -> Report:
        """Return the report in no particular format."""
        return reports.bootstrap_report(self)

    def to_frame(self: Any) -> Any:
        """Return the unrounded values as a pandas data frame, with a row for each parameter."""
        return frames.bootstrap_frame(self)

    def _headline(self: Any) -> str:
        return f"of {counted(len(self.samples), 'replicate')}, {self.failed:,} failed"

    def plot(self: Any, parameters: Any = None, *, level: float = 0.95, ax: Any = None) -> Any:
        """Draw each parameter's histogram, with the estimate and the percentile interval.

        Parameters
        ----------
        parameters : str or list of str, optional
            By default all that vary; or the first slope or exponent, if `ax` is a single axes.
        level : float, default 0.95
        ax : matplotlib.axes.Axes or array of them, optional
            One for each panel; by default those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes, or an array of them for several panels
        """
        return refits.plot_bootstrap(self, parameters, level, ax)


class PresentableLeaveOneOut(Reported):
    """The report and plot of a leave-one-out study."""

    def report(self: Any) -> Report:
        """Return the report in no particular format."""
        return reports.leave_one_out_report(self)

    def to_frame(self: Any) -> Any:
        """Return the unrounded values as a pandas data frame, with a row for each group."""
        return frames.leave_one_out_frame(self)

    def _headline(self: Any) -> str:
        return reports.refits_headline(self.converged)

    def plot(self: Any, parameter: str | None = None, *, at: Any = None, ax: Any = None) -> Any:
        """Draw how well each group is predicted without it, or what leaving it out changes.

        Parameters
        ----------
        parameter : str, optional
            Draw this parameter's estimate without each group instead.
        at : array_like or dict, optional
            Draw the prediction at this one point without each group instead.
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        return refits.plot_leave_one_out(self, parameter, at, ax)


class PresentableForecast(Reported):
    """The report and table of predictions."""

    def report(self: Any) -> Report:
        """Return the report in no particular format."""
        return forecast_report(self)

    def to_frame(self: Any) -> Any:
        """Return the unrounded values as a pandas data frame, with a row for each point."""
        return frames.forecast_frame(self)

    def to_latex(self: Any) -> str:
        """Return a table for a journal, as LaTeX that needs no package."""
        return journal.forecast_table(self)

    def _headline(self: Any) -> str:
        return f"of {self.model.response} at {listed(self.names)}"


class Presentable(Reported):
    """The report of many fits."""

    def report(self: Any) -> Report:
        """Return the report in no particular format."""
        return reports.fits_report(self)

    def to_frame(self: Any) -> Any:
        """Return the unrounded values as a pandas data frame, with a row for each subset."""
        return frames.fits_frame(self)

    def _headline(self: Any) -> str:
        return reports.refits_headline(self.converged)
