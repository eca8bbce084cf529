"""A report as plain text. Its own characters are ASCII, so any terminal or log can take them."""

from gls.expressions import substitute
from gls.presentation.report import Formula, Report, Table

ROOM = 120  # characters; a wider table continues below


def render(report: Report) -> str:
    """Return the report's text."""
    parts = ["\n".join([report.title, *(f"  {verdict.text}" for verdict in report.verdicts)])]
    for block in report.blocks:
        if isinstance(block, Formula):
            parts.append(f"  {formula(block)}")
        elif isinstance(block, Table):
            parts += map(_table, block.folded(ROOM))
        elif block:
            parts.append("\n".join(block))
    return "\n\n".join(parts)


def formula(law: Formula) -> str:
    """Return a law on one line."""
    if law.shape == "function":
        values = (f"{n} = {v}" for n, v in zip(law.parameters, law.values, strict=True))
        return f"{law.response} = f({', '.join(law.predictors)}; {', '.join(values)})"
    if law.shape == "written":
        return f"{law.response} = {substitute(law.text, law.by_parameter())}"
    if law.shape == "product":
        terms = [f" * {name}^{value}" for name, value in law.powers()]
        terms += [f" * {value}^{name}" for name, value in law.factors()]
    else:
        terms = [f" {sign} {size} * {name}" for sign, size, name in law.signed_terms()]
    return f"{law.response} = {law.values[0]}{''.join(terms)}"


def _table(table: Table) -> str:
    first, *widths = table.widths()
    lines = [
        "  ".join(
            [str(name).ljust(first), *map(str.rjust, map(str, cells), widths, strict=True)]
        ).rstrip()
        for name, *cells in [table.header, *table.rows]
    ]
    lines.insert(1, "  ".join("-" * width for width in [first, *widths]))
    return "\n".join(lines)
