"""What a report holds, in no particular format. Every string in it is plain text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from gls.presentation.rounding import Number

Cell = str | Number

MOST_ROWS = 30  # of a table that has a row for each group or subset
MOST_NAMED = 5  # labels, in a sentence


class Verdict(NamedTuple):
    """A sentence that opens a report."""

    text: str
    failed: bool = False


class Formula(NamedTuple):
    """A law: a sum, a product of powers, a written one, or a function of named parameters."""

    shape: str  # "sum", "product", "written" or "function"
    response: str
    predictors: Sequence[str]
    parameters: Sequence[str]
    values: Sequence[Number]
    text: str = ""  # of a written law
    n_levels: int = 0  # the last predictors, which are 1 at a category's level and else 0

    def by_parameter(self) -> dict[str, Number]:
        """Return the values by name."""
        return dict(zip(self.parameters, self.values, strict=True))

    def powers(self) -> list[tuple[str, Number]]:
        """Return each numeric predictor of a product with its exponent."""
        return list(self.terms())[: len(self.predictors) - self.n_levels]

    def factors(self) -> list[tuple[str, Number]]:
        """Return each level of a product with its factor."""
        return list(self.terms())[len(self.predictors) - self.n_levels :]

    def terms(self) -> Iterator[tuple[str, Number]]:
        """Yield each predictor with its exponent or coefficient."""
        return zip(self.predictors, self.values[1:], strict=True)

    def signed_terms(self) -> Iterator[tuple[str, Number, str]]:
        """Yield the sign, the size and the predictor of each term of a sum."""
        for name, value in self.terms():
            sign = "-" if value.digits.startswith("-") else "+"
            yield sign, value._replace(digits=value.digits.removeprefix("-")), name


class Table(NamedTuple):
    """Rows of cells under a header. The first column names the rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    footer: int = 0  # the last rows, which LaTeX rules off from the rest

    def beside(self, heading: str, cells: Iterable[Cell]) -> Table:
        """Return the table with one more column."""
        rows = [[*row, cell] for row, cell in zip(self.rows, cells, strict=True)]
        return Table([*self.header, heading], rows, self.footer)

    def transposed(self) -> Table:
        """Return the table with its rows as columns."""
        header, *rows = zip(self.header, *self.rows, strict=True)
        return Table(["", *map(str, header[1:])], rows)

    def widths(self, show: Callable[[Cell], str] = str) -> list[int]:
        """Return the characters of each column's widest cell."""
        columns = zip(self.header, *self.rows, strict=True)
        return [max(len(show(cell)) for cell in column) for column in columns]

    def folded(self, room: int, show: Callable[[Cell], str] = str) -> list[Table]:
        """Return the table in parts of at most `room` characters, each with the first column."""
        first, *widths = self.widths(show)
        parts, used = [[0]], first
        for j, width in enumerate(widths, 1):
            if used + width + 2 > room and len(parts[-1]) > 1:
                parts, used = [*parts, [0]], first
            parts[-1].append(j)
            used += width + 2
        return [
            Table(
                [self.header[j] for j in part],
                [[row[j] for j in part] for row in self.rows],
                self.footer,
            )
            for part in parts
        ]


class Report(NamedTuple):
    """A title, the verdicts, and then formulas, tables and paragraphs (lists of sentences)."""

    title: str
    verdicts: Sequence[Verdict]
    blocks: Sequence[Formula | Table | list[str]]


def listed(labels: Sequence[object]) -> str:
    """Return the first few labels, for a sentence."""
    more = f" and {len(labels) - MOST_NAMED:,} more" if len(labels) > MOST_NAMED else ""
    return ", ".join(map(str, labels[:MOST_NAMED])) + more
