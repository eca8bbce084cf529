"""The commands, their flags and their help."""

import argparse
from collections.abc import Callable
from typing import Any

from gls.config import __version__
from gls.options import (
    DEFAULT_METHOD,
    GROUP_EFFECTS,
    MAX_ITERATIONS,
    METHODS,
    SCALES,
    SIGMA_OBS_FORMS,
)
from gls.selection.search import CONFIRM
from gls.tables.formats import FORMATS

_EXAMPLES = {
    "gls": """
  gls demo
  gls fit shots.csv --y TAUTH --x IP BT --model loglinear --err TAUTH=12% --save fit.json
  gls predict fit.json points.csv
  gls fit --help

exit status: 0 done, 1 bad input, 2 bad usage, 3 a fit did not converge""",
    "demo": """
  gls demo
  gls demo --seed 1 --csv threshold.csv""",
    "fit": """
  gls fit line.csv --y y --x x --err y=sigma_y --err x=0.5
  gls fit stars.csv --y light --x temperature --residuals rows.csv
  gls fit line.csv --y y --x x --err y=2 --method gls
  gls fit runs.csv --y loss --x N D --model 'E + A / N**alpha + B / D**beta' --scale log
  gls fit holes.csv --y MBH --x 'S=SIG - 2.3' --err MBH=lo,hi SIG=DSIG --upper-limit FLAG
  gls fit HDB5_STD5.csv --y TAU=WTH/PLTH --x 'IP=abs(IP)/1e6' P=PLTH/1e6 RGEO EPS=AMIN/RGEO \\
      --model loglinear --err WTH=10% PLTH=12% --groups TOK --missing drop \\
      --predict ITER SPARC --round 2 --latex law.tex --plot fit.png --save fit.json""",
    "select": """
  gls select lh.csv --y PTHR --x NE20 BT S --model loglinear --groups TOK --plot-ranking size.png
  gls select shots.csv --y TAU --x IP BT NEL PLTH Q95 EPS=AMIN/RGEO --keep IP --max-terms 4""",
    "compare": """
  gls compare line.csv --y y --x x --err y=2 --err x=0.5 --plot methods.pdf
  gls compare line.csv --y y --x x --err y=2 --methods gls gls-robust ols --predict x=60""",
    "predict": """
  gls predict fit.json points.csv --keep NAME --output predictions.csv
  gls predict fit.json --at IP=15,BT=5.3,NEL=10.3,PLTH=87,RGEO=6.2
  gls predict fit.json""",
    "reproduce": """
  gls reproduce
  gls reproduce tully-fisher --galaxies gasrichdatatable.txt
  gls reproduce threshold --threshold lh.csv --columns PTHR=PLTH --err PTHR=15% --err NE20=5%""",
    "config": """
  gls config""",
}
_SEVERAL: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
_REPEATED: dict[str, Any] = {"action": "append", "default": []}
STUDIES = ("outlier", "logarithm", "tully-fisher", "threshold")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser; its result's `command` is the command's name."""
    about = "Geodesic least squares: scaling laws from data with errors on every variable."
    parser = argparse.ArgumentParser("gls", **_help("gls", about))
    parser.add_argument("--version", action="version", version=f"gls {__version__}")
    choices = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(name: str, about: str, usage: str = "") -> Any:
        return choices.add_parser(
            name, help=about, usage=f"gls {name} {usage}[options]", **_help(name, about)
        )

    table = "FILE --y COLUMN --x COLUMN [COLUMN ...] "
    _demo(command("demo", "fit a simulated threshold database, and predict ITER"))
    _analysis(command("fit", "fit a law to a table", table), "fit")
    _analysis(command("compare", "fit a table by several methods", table), "compare")
    _analysis(command("select", "choose which predictors belong in the law", table), "select")
    _predict(command("predict", "apply a saved fit", "FIT [FILE] "))
    _reproduce(command("reproduce", "redo the papers' tables", "[STUDY ...] "))
    command("config", "show the versions, the kernel and the cores in use")
    return parser


def _help(name: str, about: str) -> dict[str, Any]:
    return {
        "description": about,
        "epilog": f"examples:{_EXAMPLES[name]}",
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def _adder(parser: argparse.ArgumentParser, title: str) -> Callable[..., Any]:
    """Return a function that adds a flag under a heading; without a `value` it is a switch."""
    group = parser.add_argument_group(title)

    def add(flag: str, value: str | None, about: str, **more: Any) -> None:
        shape: dict[str, Any] = {"metavar": value} if value else {"action": "store_true"}
        if "choices" in more:
            about = f"{', '.join(more['choices'])}: {about}"
        if more.get("default") not in (None, []):
            about += f" (default: {more['default']})"
        group.add_argument(flag, help=about.replace("%", "%%"), **shape | more)

    return add


def _from(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not (text.isdecimal() and int(text) >= least):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return int(text)

    return whole_number


def _level(text: str) -> float:
    try:
        level = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        level = 0
    if not 0 < level < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a probability such as 0.68 or 68%")
    return level


def _demo(parser: argparse.ArgumentParser) -> None:
    add = _adder(parser, "the simulated data")
    add("--seed", "N", "which database is drawn", type=_from(0), default=0)
    add("--csv", "FILE", "also write it, to try gls fit on")


def _analysis(parser: argparse.ArgumentParser, command: str) -> None:
    one_method = command != "compare"
    parser.add_argument("file", metavar="FILE", help=f"a table: {FORMATS}")
    add = _adder(parser, "the law")
    add("--y", "COLUMN", "the response: a column, an expression or NAME=EXPRESSION", required=True)
    about = "the candidates" if command == "select" else "the predictors"
    add("--x", "COLUMN", f"{about}, likewise", required=True, **_SEVERAL)
    add("--categories", "COLUMN", "labels whose levels each shift the law", **_SEVERAL)
    about = (
        "linear; loglinear or power, a power law fitted on logs or on the original scale; or a law "
        "written in the predictors' names, such as 'a + b * x**c'"
    )
    add("--model", "LAW", about, default="linear")
    add("--scale", "SCALE", "on which a written law is fitted", choices=SCALES)
    add("--upper-limit", "COLUMN", "1 or true where y is an upper limit")
    add("--lower-limit", "COLUMN", "1 or true where y is a lower limit")
    if one_method:
        about = "gls is the published sum; gls-robust also allows for scatter and outliers"
        add("--method", "NAME", about, choices=METHODS, default=DEFAULT_METHOD)
    else:
        add("--methods", "NAME", "by default all that apply", choices=METHODS, nargs="+")
    add(
        "--sigma-obs",
        "FORM",
        "by default relative for power, else constant",
        choices=SIGMA_OBS_FORMS,
    )
    add("--family", "NAME", "normal, laplace, logistic or student-t:DF", default="normal")
    add("--fixed", "NAME=VALUE", "hold a parameter, such as intercept=0", **_SEVERAL)
    add("--bounds", "NAME=LOW:HIGH", "limit a parameter; leave out an open end", **_SEVERAL)
    add("--constraint", "EQUALITY", "impose '4*A - B = 5', or kadomtsev; repeatable", **_REPEATED)
    add("--start", "NAME=VALUE", "a further starting point", **_SEVERAL)

    add = _adder(parser, "errors, groups and weights")
    about = (
        "one standard deviation: 0.2, 12%, 0.1dex, COLUMN, COLUMN:relative, COLUMN:percent or "
        "COLUMN:dex; unequal as MINUS,PLUS or LOW..HIGH. NAME is a measured column, whose error "
        "goes into every expression; NAME@GROUP is for one group. What is left out is exact"
    )
    add("--err", "NAME=SIZE", about, **_SEVERAL)
    add("--corr", "NAME,NAME=VALUE", "of two errors: a number or a column", **_SEVERAL)
    add("--groups", "COLUMN", "labels, such as devices; each has a scatter of its own")
    about = "how else gls-robust lets them differ; by default in offsets and slopes"
    add("--group-effects", "KIND", about, choices=GROUP_EFFECTS)
    add("--clusters", "COLUMN", "labels of rows that are not independent, such as shots")
    add("--weights", "COLUMN", "weight 2 counts a row twice")
    add("--device-weights", None, "the ITPA weights, 1 / (2 + sqrt(rows in group) / 4)")

    add = _selection(parser)
    if command == "fit":
        add("--by", "COLUMN", "fit each label's rows on their own")
    else:
        parser.set_defaults(by=None)

    if command == "select":
        add = _adder(parser, "the search (what follows it is about the best fit)")
        add("--keep", "NAME", "candidates that every subset has", **_SEVERAL)
        add("--max-terms", "N", "the most predictors in a subset", type=_from(1))
        add("--confirm", "N", "the most subsets to fit in full", type=_from(1), default=CONFIRM)
        add("--ranking", "FILE", "every subset's score, as CSV")
        add("--plot-ranking", "FILE", "the scores against the number of predictors")

    add = _adder(parser, "further analyses")
    about = "points, each perhaps after TITLE:, or machines such as ITER"
    add("--predict", "NAME=VALUE,...", about, **_SEVERAL)
    _intervals(add)
    add("--test", "EQUALITY", "Wald test of '4*A - B = 5', or kadomtsev; repeatable", **_REPEATED)
    add("--bootstrap", "N", "refit N resampled tables", type=_from(2))
    add("--seed", "N", "of the bootstrap", type=_from(0), default=0)
    about = "what it draws; by default groups with effects, else clusters if given, else rows"
    add("--resample", "UNIT", about, choices=["rows", "clusters", "groups"])
    add("--leave-one-out", None, "refit without each group, and predict it")
    add("--diagnostics", None, "collinearity, and each group's influence")
    about = "rewrite a confinement law; list any dimensionless predictors of your own"
    add("--dimensionless", "COLUMN", about, nargs="*")

    add = _adder(parser, "output")
    add("--json", None, "print only the saved-fit document; of several fits, an object of them")
    add("--round", "N", "round the slopes to N decimals, keeping their errors", type=_from(0))
    add("--symbol", "NAME=LATEX", "for tables and plots, such as IP=I_p", **_SEVERAL)
    add("--unit", "NAME=UNIT", "likewise, such as IP=MA; nothing is converted", **_SEVERAL)
    add("--csv", "FILE", "the estimates, unrounded")
    add("--latex", "FILE", "a table for a journal, then the further analyses")
    add("--plot", "FILE", "the law and the data, as png, pdf or svg")
    if one_method:
        add("--save", "FILE", "the fit, for gls predict and gls.load")
        add("--residuals", "FILE", "each row's prediction, residual and outlier flag, as CSV")
        add("--samples", "FILE", "the bootstrap's replicates, as CSV")
        add("--plot-residuals", "FILE", "the residuals against each predictor")
        add("--plot-offsets", "FILE", "each group's offset from the law")
        add("--plot-sigma", "FILE", "sigma_obs against sigma_mod")
        add("--plot-bootstrap", "FILE", "each parameter's bootstrap distribution")
        add("--plot-leave-one-out", "FILE", "how well each group is predicted without it")

    _reading(parser)
    add = _effort(parser)
    add("--max-iter", "N", "steps from each start", type=_from(1), default=MAX_ITERATIONS)


def _predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT", help="a saved fit; alone, its summary is printed")
    points = parser.add_mutually_exclusive_group()
    points.add_argument("file", metavar="FILE", nargs="?", help="a table of points; prints CSV")
    points.add_argument(
        "--at",
        metavar="NAME=VALUE,...",
        help="points, or machines such as ITER",
        **_SEVERAL,
    )
    add = _adder(parser, "intervals")
    _intervals(add)
    add("--groups", "COLUMN", "each point's group")
    about = "the points' errors, as for gls fit; by default the fit's typical ones"
    add("--err", "NAME=SIZE", about, **_SEVERAL)
    _selection(parser)
    add = _adder(parser, "output")
    add("--keep", "COLUMN", "copy these columns to the result", **_SEVERAL)
    add("--output", "FILE", "write the CSV here")
    _reading(parser)


def _reproduce(parser: argparse.ArgumentParser) -> None:
    about = f"{', '.join(STUDIES)}; by default all for which there are data"
    parser.add_argument("studies", metavar="STUDY", nargs="*", help=about)
    add = _adder(parser, "data")
    add("--galaxies", "FILE", "McGaugh's gasrichdatatable.txt, for tully-fisher")
    add("--threshold", "FILE", "a threshold database, in place of the simulated one", dest="file")
    about = "its columns, if not TOK, NE20 (1e20 m^-3), BT (T), S (m^2) and PTHR (MW)"
    add("--columns", "NAME=COLUMN", about, **_SEVERAL)
    add("--err", "NAME=SIZE", "their errors, as for gls fit", **_SEVERAL)
    _selection(parser)
    _reading(parser)
    add = _effort(parser)
    add(
        "--runs", "N", "simulated data sets, and bootstrap replicates", type=_from(2), default=10000
    )
    add("--seed", "N", "of both", type=_from(0), default=0)


def _intervals(add: Callable[..., Any]) -> None:
    add("--level", "P", "of the intervals (default: 0.95)", type=_level)
    add("--in-group", "LABEL", "predict for this group, not for a new one")
    add("--above", "Y", "give the chance of a measurement above this", type=float)
    add("--below", "Y", "or below this; with both, between them", type=float)


def _selection(parser: argparse.ArgumentParser) -> Callable[..., Any]:
    add = _adder(parser, "rows")
    add("--abs", "COLUMN", "take magnitudes, before any selection", **_SEVERAL)
    about = "keep the rows that meet all of 'abs(IP) > 1e6'  TOK=JET,AUG  'TOK!=JET'  IP=1:3"
    add("--where", "CONDITION", about, **_SEVERAL)
    add("--missing", "RULE", "for rows with a gap", choices=["raise", "drop"], default="raise")
    return add


def _reading(parser: argparse.ArgumentParser) -> None:
    add = _adder(parser, "reading the file (seldom needed)")
    add("--missing-marks", "MARK", "cells that mean missing, such as -999", **_SEVERAL)
    about = "a name for every column; without a header they are col1, col2, ..."
    add("--names", "NAME", about, nargs="+")
    add("--delimiter", "CHARACTER", "or tab, or space for runs of white space")
    add("--decimal", "MARK", "a point or a comma")
    add("--header-line", "N", "the line that names the columns; 0 for none", type=_from(0))
    add("--comment", "MARK", "what starts a comment; '' for none", default="#")
    add("--encoding", "NAME", "of text, if not UTF-8, UTF-16 or Windows-1252")
    add("--sheet", "NAME", "which of several tables; for FITS, the extension's number")
    add("--keep-totals", None, "rows labelled Total or Mean are measurements")


def _effort(parser: argparse.ArgumentParser) -> Callable[..., Any]:
    add = _adder(parser, "effort")
    add(
        "--workers",
        "N",
        "threads; by default all cores. No result depends on it",
        type=_from(1),
    )
    return add
