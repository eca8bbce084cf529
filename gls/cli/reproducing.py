"""``gls reproduce``."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from gls import reproduce as papers
from gls.cli import spelling
from gls.cli.errors import error_arguments, error_columns, error_origins, read_errors
from gls.cli.parser import STUDIES
from gls.cli.rows import Rows, open_table, read_rows
from gls.exceptions import InputError
from gls.presentation import text
from gls.presentation.report import Report
from gls.tables import read_table


def reproduce(options: Namespace) -> bool:
    """Print each study's tables as soon as they are ready."""
    converged = True
    for k, report in enumerate(_reports(options)):
        print("\n" * bool(k) + text.render(report), flush=True)
        converged &= not any(verdict.failed for verdict in report.verdicts)
    return converged


def _reports(options: Namespace) -> Iterator[Report]:
    named = [spelling.resolve(name, STUDIES, "gls reproduce") for name in options.studies]
    chosen = named or STUDIES
    if "tully-fisher" in named and not options.galaxies:
        raise InputError("tully-fisher needs --galaxies, the path of gasrichdatatable.txt.")
    for flag in ("columns", "err", "where", "abs"):
        if getattr(options, flag) and not options.file:
            raise InputError(f"--{flag} describes a file given with --threshold.")
    galaxies = options.galaxies and read_table(options.galaxies, papers.GALAXY_COLUMNS)
    database = _read_database(options) if options.file else None
    effort = {"runs": options.runs, "seed": options.seed, "workers": options.workers}
    if "outlier" in chosen:
        yield papers.outlier(**effort)
    if "logarithm" in chosen:
        yield papers.logarithm(**effort)
    if "tully-fisher" in chosen and galaxies:
        with Rows.whole(options.galaxies, galaxies).named_in_errors():
            yield from papers.tully_fisher(galaxies, **effort)
    elif "tully-fisher" in chosen:
        yield Report("Tully-Fisher paper: skipped, as it needs --galaxies.", [], [])
    if "threshold" in chosen and database:
        rows, arguments = database
        with rows.named_in_errors():
            yield from papers.threshold(rows.path, arguments | {"workers": options.workers})
    elif "threshold" in chosen:
        yield from papers.simulated_threshold(options.seed, options.workers)


def _read_database(options: Namespace) -> tuple[Rows, dict[str, Any]]:
    variables = [*papers.THRESHOLD_PREDICTORS, "PTHR"]
    names = {name: name for name in ("TOK", *variables)}
    names |= spelling.by_name(options.columns, list(names), "--columns", lambda name, _: name)
    if not any(text.upper().startswith("PTHR") for text in options.err):
        raise InputError("The paper lists no error bars, so give yours: at least --err PTHR=SIZE.")
    file = open_table(options, list(names.values()))
    errors = read_errors(options.err, {name: name for name in variables}, file)
    numeric = [*(names[name] for name in variables), *error_columns(errors)]
    rows = read_rows(options, file, numeric, [names["TOK"]])
    rows = rows._replace(origins=error_origins(errors, "PTHR"))
    table = {name: rows.values(names[name], "--columns") for name in variables}
    return rows, {
        "data": table | {"TOK": rows.labels(names["TOK"])},
        "missing": options.missing,
        **error_arguments(errors, "PTHR", rows, names["TOK"]),
    }
