import io
from xml.etree import ElementTree

import numpy as np
import pytest

import gls
from gls.presentation.notation import COMMANDS
from tests.findings import with_effects

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")
plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    plt.close("all")  # those that other tests left
    yield
    plt.close("all")


def drawn_text(ax):
    """Return each piece of text as the renderer wrote it."""
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return [node.text for node in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]


def artist(ax, label):
    handles, labels = ax.get_legend_handles_labels()
    return next(h for h, own in zip(handles, labels, strict=True) if own.startswith(label))


def points(ax):
    lines = [line for line in ax.lines if line.get_linestyle() == "None"]
    return np.vstack([line.get_xydata() for line in lines])


def test_each_plot_uses_the_given_axes_and_shows_names_as_typed(results, name):
    fit = results["fit"]
    plots = [
        (fit.plot, 2),  # the axis and the legend
        (fit.plot_predicted, 1),
        (fit.plot_residuals, 2),
        (fit.plot_sigma, 1),
        (results["comparison"].plot, 1),
        (results["bootstrap"].plot, 1),
        (lambda ax: results["leave_one_out"].plot(name, ax=ax), 1),
    ]
    for plot, times in plots:
        ax = plt.subplots()[1]
        assert plot(ax=ax) is ax
        assert drawn_text(ax).count(name) == times
    assert len(plt.get_fignums()) == len(plots)
    assert f"{name} (20)" in drawn_text(ax)


def test_the_law_its_bands_and_its_outliers(fit_line):
    fit = fit_line({"outliers": 0.1, "outlier_shift": 6}, method="gls-robust")
    ax = fit.plot(level=0.9)
    x, y = artist(ax, "gls-robust").get_data()
    np.testing.assert_allclose(y, fit.predict(x))
    for kind in ("confidence", "prediction"):
        edge = artist(ax, f"90 % {kind}").get_paths()[0].vertices[:, 1]
        ends = fit.interval(x, 0.9, kind)
        assert (edge.min(), edge.max()) == pytest.approx((np.min(ends), np.max(ends)))
    np.testing.assert_allclose(artist(ax, "outliers").get_ydata(), fit.measurements.y[fit.outliers])
    assert ax.get_xscale() == ax.get_yscale() == "linear"


def test_a_band_that_reaches_zero_leaves_the_log_axes_to_the_data():
    x = np.arange(1.0, 41)
    y = x**2 * np.random.default_rng(0).lognormal(0, 0.9, 40)
    ax = gls.fit(x, y, model="power", y_err="70%", method="gls").plot()
    assert ax.get_xscale() == ax.get_yscale() == "log"
    assert "95 % prediction, down to 0" in drawn_text(ax)
    lowest = min(0.3 * y.min(), artist(ax, "gls").get_ydata().min())  # of the bars and the law
    assert lowest / 3 < ax.get_ylim()[0] < lowest


def test_measured_against_predicted_with_a_new_point(threshold):
    fit, data = gls.fit(**threshold, method="gls"), threshold["data"]
    drawn, expected = points(fit.plot()), np.c_[fit.predict(data), data["PTHR"]]
    np.testing.assert_allclose(np.sort(drawn, axis=0), np.sort(expected, axis=0))
    point = {"NE20": 0.5, "BT": 5.3, "S": 678}
    ax = fit.plot_predicted(point, label="ITER")
    assert artist(ax, "ITER").get_ydata() == pytest.approx([fit.predict(point)])
    ends = fit.interval(point, kind="prediction")
    assert ax.collections[-1].get_segments()[0][:, 1] == pytest.approx(ends)
    assert ax.get_ylim()[1] > ends[1]


def test_eighteen_groups_look_different(fit_line):
    ax = fit_line(groups=np.arange(200) % 18).plot_predicted()
    handles = ax.get_legend_handles_labels()[0]
    assert len({(line.get_marker(), line.get_color()) for line in handles}) == 18


def test_a_large_table_is_sampled_but_keeps_a_small_group(fit_line):
    ax = fit_line({"n": 100_000}, groups=np.arange(100_000) < 7).plot_predicted()
    assert len(points(ax)) < 11_000
    assert 7 in [len(line.get_xdata()) for line in ax.lines]
    assert f"{len(points(ax)):,} of 100,000 rows" in drawn_text(ax)


def test_residuals_against_each_predictor(threshold):
    fit = gls.fit(**threshold, method="gls")
    axes = fit.plot_residuals()
    assert [ax.get_xlabel() for ax in axes] == threshold["x"]
    np.testing.assert_allclose(np.sort(points(axes[1])[:, 1]), np.sort(fit.residuals))
    assert fit.plot_residuals("S").get_xlabel() == "S"


def test_spreads(fit_line, threshold):
    fit = gls.fit(**threshold, method="gls")
    assert points(fit.plot_sigma())[:, 0] == pytest.approx(list(fit.sigma_obs.values()))
    fit = fit_line({"y_err": np.linspace(0.1, 1, 200)})
    modelled, observed = points(fit.plot_sigma()).T
    assert modelled == pytest.approx(fit.sigma_mod)
    assert observed == pytest.approx(np.full(200, fit.sigma_obs))


def test_a_comparison_draws_each_method_and_keeps_the_users_legend(threshold):
    data, ax = gls.simulate.errors_in_variables(), plt.subplots()[1]
    ax.plot([0, 1], [0, 1.5], label="truth")
    comparison = gls.compare(data["x"], data["y"], ["tls", "ols"], x_err=0.2, y_err=0.1)
    comparison.plot(ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["truth", "tls", "ols"]
    x, y = artist(ax, "ols").get_data()
    np.testing.assert_allclose(y, comparison["ols"].predict(x))
    comparison = gls.compare(**threshold, methods=["tls", "ols"])
    exponents = list(comparison["ols"].params.values())[1:]
    assert artist(comparison.plot(), "ols").get_xdata() == pytest.approx(exponents)


def test_refits(threshold):
    fit = gls.fit(**threshold, fixed={"S": 1})
    boot, study = fit.bootstrap(100, seed=0), fit.leave_one_out()
    axes = boot.plot()
    assert [ax.get_xlabel() for ax in axes] == ["prefactor", "NE20", "BT"]
    assert axes[1].patches[0].get_data().values.sum() == 100
    assert boot.plot("S").patches[0].get_data().values.max() == 100
    point = [0.5, 5.3, 678]
    assert points(study.plot())[:, 0] == pytest.approx(study.bias)
    assert points(study.plot("BT"))[:, 0] == pytest.approx(study.params["BT"])
    assert points(study.plot(at=point))[:, 0] == pytest.approx(study.predict(point))


@pytest.mark.parametrize("method", ["gls", "gls-robust", "ols"])
def test_a_fit_without_standard_errors_still_plots(method):
    fit = gls.fit([1, 2], [1, 3], y_err=0.1, method=method)
    for plot in (fit.plot, fit.plot_predicted, fit.plot_residuals, fit.plot_sigma):
        assert drawn_text(plot())


def test_bad_arguments_are_refused_before_a_figure_is_made(threshold):
    fit = gls.fit(**threshold)
    study = fit.leave_one_out()
    for call, message in [
        (lambda: fit.plot_residuals("bt"), "Did you mean 'BT'"),
        (lambda: fit.plot(ax="left"), "Matplotlib axes"),
        (lambda: fit.plot(level=95), "level"),
        (lambda: study.plot("BT", at=[1, 1, 1]), "not both"),
        (lambda: study.plot(at=np.ones((2, 3))), "one point"),
    ]:
        with pytest.raises(gls.InputError, match=message):
            call()
    assert not plt.get_fignums()


def test_named_points_are_labelled_with_what_lies_beyond_the_data(threshold, fit_line, name):
    fit = gls.fit(**threshold, method="ols")
    at = {name: {"NE20": 0.5, "BT": 2, "S": 678}, "near": {"NE20": 0.5, "BT": 2, "S": 50}}
    ax = fit.plot(at)
    assert {name, "near", "beyond the data in S"} <= set(drawn_text(ax))
    assert artist(ax, "near").get_ydata() == pytest.approx([fit.predict(at)["near"]])
    assert "beyond" not in artist(ax, "near").get_label()
    line = fit_line()
    ax = line.plot({"far": {"x": 12}})
    assert artist(ax, "far").get_xydata()[0] == pytest.approx([12, line.predict(12)])
    assert artist(ax, "gls").get_xdata().max() == 12
    assert "at near" in fit.leave_one_out().plot(at={"near": at["near"]}).get_xlabel()


def test_symbols_and_units_reach_every_axis(threshold):
    fit = gls.fit(**threshold, method="ols").labelled(
        {"PTHR": r"P_\mathrm{LH}", "BT": "$B_t$"}, {"PTHR": "$ or MW", "NE20": "10^20 m^-3"}
    )
    axes = fit.plot_residuals()
    assert [ax.get_xlabel() for ax in axes] == ["NE20 (10²⁰ m⁻³)", "$B_t$", "S"]
    response = r"predicted $P_\mathrm{LH}$ (\$ or MW)"
    assert fit.rounded(2).plot().get_xlabel() == response
    assert fit.leave_one_out().plot(at=[1, 1, 1]).get_xlabel() == response
    assert fit.bootstrap(20, seed=0).plot("BT").get_xlabel() == "exponent of $B_t$"
    ticks = gls.Comparison({"a": fit}).plot().get_yticklabels()
    assert [own.get_parse_math() for own in ticks] == [False, True, False]
    every = " ".join(rf"\{command}{{a}}{{b}}" for command in COMMANDS)
    assert drawn_text(fit.labelled({"PTHR": every}).plot())


def test_the_trend_follows_a_bend_in_the_residuals():
    x = np.linspace(-1, 1, 400)
    y = x**2 + np.random.default_rng(0).normal(0, 0.05, 400)
    grid, trend = artist(gls.fit(x, y, method="ols").plot_residuals(), "trend").get_data()
    assert trend == pytest.approx(grid**2 - 1 / 3, abs=0.08)
    two_values = gls.fit(x > 0.8, y, method="ols").plot_residuals()
    assert np.isfinite(artist(two_values, "trend").get_ydata()).all()


@pytest.mark.parametrize("count", [5, 50])
def test_offsets_are_drawn_in_order_with_their_errors(fit_line, count):
    plain = fit_line(groups=np.arange(200) % count, method="ols")
    fit = with_effects(plain)
    ax, order = fit.plot_offsets(), sorted(fit.offsets, key=fit.offsets.get, reverse=True)
    assert points(ax)[:, 0] == pytest.approx([fit.offsets[label] for label in order])
    lengths = [np.ptp(bar[:, 0]) for bar in ax.collections[0].get_segments()]
    assert lengths == pytest.approx([2 * fit.offsets_stderr[label] for label in order])
    assert (f"{order[0]} (40)" in drawn_text(ax)) == (count == 5)
    with pytest.raises(gls.InputError, match="no offsets"):
        plain.plot_offsets()


def test_limits_are_arrows_that_point_to_where_y_lies():
    x = np.arange(30.0)
    upper, lower = x < 4, x > 27
    fit = gls.fit(x, x + np.sin(5 * x) + upper - lower, upper_limit=upper, lower_limit=lower)
    for ax in fit.plot(), fit.plot_residuals():
        arrows = [
            own for own in ax.lines if isinstance(own.get_marker(), list) and len(own.get_xdata())
        ]
        assert [own.get_xdata().round().tolist() for own in arrows] == [[0, 1, 2, 3], [28, 29]]
        assert [np.sign(np.sum(own.get_marker(), 0)[1]) for own in arrows] == [-1, 1]
        assert {"upper limits", "lower limits"} <= {own.get_text() for own in ax.get_legend().texts}
