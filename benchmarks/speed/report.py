"""The tables and the figure of the benchmark page."""

import platform
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter

from benchmarks import ROOT
from gls.threads import usable_cores

IMAGE = ROOT / "docs" / "images" / "benchmarks.png"
LIBRARIES = "numpy", "scipy", "pandas", "mixedlm-rs", "statsmodels", "ltsfit"
OURS, THEIRS = "#0072b2", "#999999"


def size(value, unit):
    return EngFormatter(unit)(float(f"{value:.3g}"))


def ratio(value):
    return f"{float(f'{value:.2g}'):,.10g}"


def records(race, costs, against_peers):
    """Return a table's rows for one race: one for each of the other runners."""
    (ours, *others), rows = costs, []
    for other in others:
        part = " (extrapolated from {} of {:,})".format(*other.part) if other.part else ""
        row = {"work": race.name, "gls": size(ours.value, race.unit)}
        theirs = size(other.value, race.unit) + part
        if against_peers:
            row |= {"peer": other.name, "its time": theirs}
            rows.append(row | {"peer / gls": ratio(other.value / ours.value)})
        else:
            row |= {"beside": other.name, "its cost": theirs}
            rows.append(row | {"gls / that": ratio(ours.value / other.value)})
    return rows


def machine():
    processor, info = platform.processor() or platform.machine(), Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else ():
        if line.startswith("model name"):
            processor = line.partition(":")[2].strip()
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    python = f"Python {platform.python_version()}"
    return [{"processor": processor, "cores": usable_cores(), "software": f"{python}, {libraries}"}]


def draw(results):
    """Draw each race against the peers, from pairs of a race and its costs."""
    bars = [(race, cost, k) for race, costs in results for k, cost in enumerate(costs)]
    figure = Figure((8, 0.8 + 0.2 * (len(bars) + len(results))), layout="constrained")
    axes, place, ticks = figure.subplots(), 0, {}
    for race, cost, k in bars:
        place += 1 if k else 1.7
        colour = THEIRS if k else OURS
        style = {"fill": False, "hatch": "////"} if cost.part else {"facecolor": colour}
        axes.barh(place, cost.value, edgecolor=colour, **style)
        label = f" {cost.name}: {size(cost.value, 's')}{', extrapolated' if cost.part else ''}"
        axes.text(cost.value, place, label, va="center", fontsize=8)
        if not k:
            ticks[place] = race.name.replace("`", "")
    times = [cost.value for _, cost, _ in bars]
    axes.set_yticks(list(ticks), ticks.values(), fontsize=9)
    axes.set(xscale="log", xlabel="time of the whole call", ylim=(place + 1, 0.5))
    axes.set_xlim(min(times) / 3, max(times) * 3e4)  # room for the last label
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: size(value, "s")))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(IMAGE, dpi=110)
