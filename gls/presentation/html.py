"""A report as HTML, for notebooks. It sets no colours but a failure's, so suits any theme."""

from html import escape

from gls.expressions import substitute
from gls.presentation.report import Cell, Formula, Report, Table, Verdict

# Notebooks run MathJax over outputs, which would typeset a name that holds two dollar signs.
NO_MATH = "tex2jax_ignore mathjax_ignore"
FAILURE = "color:#d55e00;font-weight:bold"
MINUS = "\N{MINUS SIGN}"


def render(report: Report) -> str:
    """Return the report as one element."""
    parts = [
        f"<p><strong>{escape(report.title)}</strong></p>",
        f"<ul>{''.join(map(_verdict, report.verdicts))}</ul>",
    ]
    for block in report.blocks:
        if isinstance(block, Formula):
            parts.append(f'<p style="margin-left:2em">{_formula(block)}</p>')
        elif isinstance(block, Table):
            parts.append(_table(block))
        elif block:
            parts.append(f"<p>{'<br>'.join(map(escape, block))}</p>")
    return "\n".join([f'<div class="gls-report {NO_MATH}">', *parts, "</div>"])


def _verdict(verdict: Verdict) -> str:
    style = f' style="{FAILURE}"' if verdict.failed else ""
    return f"<li{style}>{escape(verdict.text)}</li>"


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return escape(cell)
    body = f"{cell.digits}&nbsp;±&nbsp;{cell.error}" if cell.error else cell.digits
    if cell.exponent:
        body = f"{f'({body})' if cell.error else body}×10<sup>{cell.exponent}</sup>"
    return body.replace("-", MINUS)


def _formula(law: Formula) -> str:
    if law.shape == "function":
        values = (
            f"{escape(name)} = {_cell(value)}"
            for name, value in zip(law.parameters, law.values, strict=True)
        )
        right = f"<i>f</i>({escape(', '.join(law.predictors))}; {', '.join(values)})"
    elif law.shape == "written":
        right = escape(substitute(law.text, law.by_parameter()))
    elif law.shape == "product":
        terms = [f" · {escape(name)}<sup>{_cell(value)}</sup>" for name, value in law.powers()]
        terms += [f" · {_cell(value)}<sup>{escape(name)}</sup>" for name, value in law.factors()]
        right = _cell(law.values[0]) + "".join(terms)
    else:
        terms = [
            f" {sign.replace('-', MINUS)} {_cell(size)} · {escape(name)}"
            for sign, size, name in law.signed_terms()
        ]
        right = _cell(law.values[0]) + "".join(terms)
    return f"{escape(law.response)} = {right}"


def _table(table: Table) -> str:
    def row(tag: str, cells: list[Cell]) -> str:
        name, *values = map(_cell, cells)
        rest = "".join(f'<{tag} style="text-align:right">{value}</{tag}>' for value in values)
        return f'<tr><th style="text-align:left">{name}</th>{rest}</tr>'

    body = "\n".join(row("td", list(cells)) for cells in table.rows)
    return f"<table><thead>{row('th', list(table.header))}</thead><tbody>\n{body}\n</tbody></table>"
