"""Time gls.read_table beside pandas.read_csv:  python -m benchmarks.reading [ROWS]

Each figure is the least CPU time, over all threads, of interleaved runs.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gls
from benchmarks import markdown

RUNS = 3
NAMES = ["TOK", *(f"x{j}" for j in range(1, 10))]
# The format of a row, and how pandas is told to read it.
FORMS = {
    "commas": (",".join(["%s"] + ["%.6g"] * 9), {}),
    "whole numbers, aligned with spaces": ("%-6s" + "%8d" * 9, {"sep": r"\s+"}),
    "single spaces": (" ".join(["%s"] + ["%.6g"] * 9), {"sep": r"\s+"}),
    "aligned with spaces": ("%-6s" + "%13.6g" * 9, {"sep": r"\s+"}),
    "aligned, with comments among the rows": (
        "%-6s" + "%13.6g" * 9,
        {"sep": r"\s+", "comment": "#"},
    ),
}


def write(path, row, count, comments):
    values = np.random.default_rng(0).lognormal(0, 2, (1000, 9)).tolist()
    block = "".join(row % (f"DEV{i % 18}", *own) + "\n" for i, own in enumerate(values))
    header = ("," if "," in row else " ").join(NAMES)
    path.write_text(f"{header}\n" + (block + "# The next campaign\n" * comments) * (count // 1000))


def timed(read, *arguments, **options):
    start = time.process_time()
    table = read(*arguments, **options)
    return time.process_time() - start, table


def measure(path, options):
    ours, theirs = [], []
    for _ in range(RUNS):
        seconds, table = timed(gls.read_table, path)
        ours.append(seconds)
        seconds, frame = timed(pd.read_csv, path, **options)
        theirs.append(seconds)
    pd.testing.assert_frame_equal(pd.DataFrame(table), frame, check_dtype=False)
    return min(ours), min(theirs)


def main(count):
    records = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.txt")
        for form, (row, options) in FORMS.items():
            write(path, row, count, "comment" in options)
            ours, theirs = measure(path, options)
            times = {"gls (s)": ours, "pandas (s)": theirs, "ratio": ours / theirs}
            records.append({"text": form} | {key: f"{own:.2f}" for key, own in times.items()})
    print(markdown.table(records))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
