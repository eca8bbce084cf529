"""Time gls beside its peers. A full run rewrites the tables and figure of docs/benchmarks.md."""

import argparse
import re
import sys
import traceback

from benchmarks.markdown import rewrite, table
from benchmarks.speed import measuring, report
from benchmarks.speed.cases import NoDataError
from benchmarks.speed.sections import SECTIONS

parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
parser.add_argument("-k", default="", help="only work that matches this pattern, as 'DB5|summary'")
options = parser.parse_args()

records, against_peers, missing = {section: [] for section in SECTIONS}, [], []
for section, races in SECTIONS.items():
    for race in (own for own in races if re.search(options.k, f"{section}: {own.name}")):
        try:
            costs = measuring.run(race)
        except NoDataError as reason:
            missing.append(f"{race.name}: {reason}")
            continue
        except Exception:  # one wrong answer must not cost the other races
            missing.append(f"{race.name}: {traceback.format_exc(limit=-3)}")
            continue
        against_peers += [(race, costs)] * (section == "peers")
        for record in report.records(race, costs, section == "peers"):
            records[section].append(record)
            print(*record.values(), sep=" | ", flush=True)

if missing:
    sys.exit("\n".join(["", *missing, "The page is left as it was."]))
if not options.k:
    for section, rows in (records | {"machine": report.machine()}).items():
        rewrite("benchmarks.md", section, table(rows))
    report.draw(against_peers)
