"""A report as a LaTeX fragment that needs no package."""

import re
import unicodedata
from collections.abc import Sequence

from gls.presentation.mathematics import typeset
from gls.presentation.notation import PLAIN, Notation
from gls.presentation.report import Cell, Formula, Report, Table
from gls.presentation.rounding import MISSING, Number

ROOM = 68  # characters that fit the text width of an article; a wider table continues below

_SPECIALS = {
    **{char: rf"\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after \\ they would be read as its arguments
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",  # the default text fonts have no straight quote
    "\n": " ",
    "\r": " ",
    "\N{SUN}": r"\ensuremath{\odot}",
    "\N{CIRCLED DOT OPERATOR}": r"\ensuremath{\odot}",
    "\N{MINUS SIGN}": r"\ensuremath{-}",
    **{
        char: rf"\ensuremath{{^{{{plain}}}}}"
        for char, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)
    },
    **{char: rf"\ensuremath{{_{digit}}}" for digit, char in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}


def _greek(letter: str) -> str:
    """Return a Greek letter's command; pdfLaTeX does not take the letter itself."""
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return rf"\ensuremath{{\{name.capitalize() if letter.isupper() else name}}}"


_ESCAPES = str.maketrans(
    _SPECIALS | {letter: _greek(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"}
)


class Typeset(str):
    """A cell's plain text, which sets its width, with the LaTeX that takes its place."""

    source: str

    @classmethod
    def of(cls, text: str, source: str) -> Typeset:
        """Return the cell."""
        cell = cls(text)
        cell.source = source
        return cell


def render(report: Report, notation: Notation = PLAIN, room: int = ROOM) -> str:
    """Return the report as paragraphs and tabulars. A formula takes the notation's symbols."""
    verdicts = [
        rf"\textbf{{{escape(verdict.text)}}}" if verdict.failed else escape(verdict.text)
        for verdict in report.verdicts
    ]
    heading = [rf"\textbf{{{escape(report.title)}}}", *verdicts] if report.title else verdicts
    parts = ["\\\\\n".join(heading)] if heading else []
    for block in report.blocks:
        if isinstance(block, Formula):
            parts.append(f"${_formula(block, notation)}$")
        elif isinstance(block, Table):
            parts += map(_table, block.folded(room, _about_as_wide))
        elif block:
            parts.append("\n".join(map(_cell, block)))
    body = "\n\n\\medskip\n".join(rf"\noindent {part}" for part in parts)
    opening = r"\begin{flushleft}\renewcommand{\arraystretch}{1.15}"
    return "\n".join([opening, body, r"\end{flushleft}", ""])


def escape(text: str) -> str:
    """Return what typesets as `text`; doubled hyphens and commas do not become ligatures."""
    escaped = re.sub(r"([-,])(?=\1)", r"\1{}", text.translate(_ESCAPES))
    return re.sub(r"(?<=\^\{[-+\d])\}\}\\ensuremath\{\^\{", "", escaped)  # one superscript


def _about_as_wide(cell: Cell) -> str:
    return str(cell).replace(" +/- ", "+-").replace("e+", " x ").replace("e-", " x -")


def math(number: Number) -> str:
    """Return a number as mathematics, without dollar signs."""
    if number == MISSING:
        return _name(number.digits)
    body = rf"{number.digits} \pm {number.error}" if number.error else number.digits
    if number.exponent:
        body = rf"{f'({body})' if number.error else body} \times 10^{{{number.exponent}}}"
    return body.replace("inf", r"\infty")


def _name(name: str) -> str:
    return rf"\mbox{{{escape(name)}}}"


def _cell(cell: Cell) -> str:
    if isinstance(cell, Typeset):
        return cell.source
    return escape(cell) if isinstance(cell, str) else f"${math(cell)}$"


def _formula(law: Formula, notation: Notation) -> str:
    def symbol(name: str) -> str:
        return notation.symbols.get(name) or _name(name)

    def factor(name: str) -> str:
        """Return a symbol that can take an exponent or a coefficient."""
        shown = re.sub(r"_\{[^{}]*\}", "", notation.symbols.get(name, name))
        return f"({symbol(name)})" if re.search(r"[-+*/^']", shown) else symbol(name)

    if law.shape == "function":
        values = (
            f"{symbol(name)} = {math(value)}"
            for name, value in zip(law.parameters, law.values, strict=True)
        )
        right = rf"f({', '.join(map(symbol, law.predictors))};\ {', '.join(values)})"
    elif law.shape == "written":
        names = {name: factor(name) for name in law.predictors}
        right = typeset(law.text, names | {k: math(v) for k, v in law.by_parameter().items()})
    elif law.shape == "product":
        terms = [rf"\;\allowbreak {factor(name)}^{{{math(value)}}}" for name, value in law.powers()]
        terms += [rf"\cdot {{{math(value)}}}^{{{symbol(name)}}}" for name, value in law.factors()]
        right = math(law.values[0]) + "".join(terms)
    else:
        terms = [
            rf" {sign} {math(size)}\,{factor(name)}" for sign, size, name in law.signed_terms()
        ]
        right = math(law.values[0]) + "".join(terms)
    return f"{symbol(law.response)} = {right}"


def written_law(text: str, response: str, names: Sequence[str], notation: Notation) -> Typeset:
    """Return a written law in symbols, as mathematics between dollar signs."""
    symbols = {name: notation.symbols.get(name) or _name(name) for name in (*names, response)}
    return Typeset.of(f"{response} = {text}", f"${symbols[response]} = {typeset(text, symbols)}$")


def _table(table: Table) -> str:
    header, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in [table.header, *table.rows])
    opening = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    if 0 < table.footer < len(rows):
        rows.insert(-table.footer, r"\hline")
    return "\n".join([opening, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"])
