"""Run a study of accuracy and print its tables. docs/accuracy.md describes each."""

import argparse
import importlib
import warnings

import gls
from benchmarks.markdown import rewrite

STUDIES = {
    "real": "real",
    "devices": "devices.study",
    "honesty": "honesty.study",
    "slopes": "slopes.report",
    "calibration": "calibration",
    "limits": "limits",
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
parser.add_argument("study", choices=STUDIES)
parser.add_argument("--tuning", action="store_true", help="other seeds and designs, to develop on")
parser.add_argument("--quick", action="store_true", help="about a tenth of the work")
parser.add_argument("--count", type=int, help="problems, or replicates of each design")
parser.add_argument("-k", default="", help="only designs matching this pattern, as 'power.*dex'")
parser.add_argument("--worst", type=int, default=0, help="honesty: list this many of each failure")
parser.add_argument("--seed", type=int, help="honesty: show this one problem and its fit")
parser.add_argument("--write", action="store_true", help="put the tables in the docs")
options = parser.parse_args()
partial = options.tuning or options.quick or options.count or options.k or options.seed is not None
if options.write and partial:
    parser.error("--write needs the whole study, on the seeds that are reported")

warnings.simplefilter("ignore", gls.ConvergenceWarning)  # the studies count these themselves
study = importlib.import_module(f"benchmarks.accuracy.{STUDIES[options.study]}")
for section, text in study.tables(options):
    print(f"{section}\n\n{text}", flush=True)
    if options.write:
        rewrite(getattr(study, "PAGE", "accuracy.md"), section, text)
