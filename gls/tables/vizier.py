"""VizieR's exports, separated by tabs, semicolons or bars.

Each table is a block of comments, a line of names, one of units, one of dashes, and the rows.
"""

import re

from gls.tables.source import ReadOptions, Source, by_title, choose_sheet
from gls.tables.text import open_text

_HEADING = re.compile(
    rb"\n(?P<names>[^#\n].*)\n(?P<units>.*)\n-+(?P<delimiter>[\t;|,]?)[-\t;|,]*\n"
)
_TITLE = re.compile(rb"#Table.*\n#Name: *(.*)")


def open_vizier(data: bytes, options: ReadOptions) -> Source:
    """Open the table asked for, or the only one."""
    starts = [found.start() for found in re.finditer(rb"\n#(Table\s|RESOURCE=)", data)]
    tables = []
    for start, end in zip(starts, [*starts[1:], len(data)], strict=True):
        if heading := _HEADING.search(data, start, end + 1):
            title = _TITLE.search(data, start, heading.start())
            tables.append((title[1].decode().strip() if title else None, (heading, end)))
    heading, end = choose_sheet(by_title(tables), options.sheet)
    # Blank lines stand in for all that is left out, so that messages count lines as the file does.
    above = data.count(b"\n", 0, heading.start("names"))
    table = b"\n" * above + heading["names"] + b"\n" * 3 + data[heading.end() : end]
    delimiter = heading["delimiter"].decode() or "\t"
    known = options._replace(delimiter=delimiter, decimal=".", header_line=above + 1)
    return open_text(table, (), known._replace(keep_totals=True))
