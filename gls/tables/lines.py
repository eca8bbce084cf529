"""Split lines of text into cells, one line at a time."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain

from gls.exceptions import InputError
from gls.tables.grid import Row, starts_comment

SPACE = " "  # as a delimiter, any run of white space
_RULE = re.compile(r"(?=.*[-=]{3})[-=+|:;,\s]*|```\w*\s*")


def numbered_lines(data: bytes) -> Iterator[tuple[int, str]]:
    """Return each line with its number, counted from 1."""
    return enumerate(map(bytes.decode, io.BytesIO(data)), start=1)


def split_lines(
    lines: Iterator[tuple[int, str]], delimiter: str, comment: str, strict: bool = True
) -> Iterator[Row]:
    """Return the lines that are not blank or rules. Unless `strict`, stop quietly at a bad one."""
    for number, line in lines:
        is_comment = starts_comment(line, comment)
        if is_comment:
            line = line.lstrip().lstrip(comment)
        if _RULE.fullmatch(line):
            continue
        if delimiter == SPACE:
            line = " ".join(line.split())
            if comment and not is_comment and '"' not in line:
                line = line.partition(f" {comment} ")[0]
        # A quoted field may run on over the following lines.
        following = () if is_comment else (text for _, text in lines)
        reader = csv.reader(
            chain([line], following),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=strict and not is_comment,
        )
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error as error:
            if not strict:
                return
            raise InputError(f"line {number} has a misplaced quotation mark: {error}.") from error
        if any(cells):
            yield Row(number, cells, is_comment)
