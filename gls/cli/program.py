"""Run a command, and turn whatever stops it into one message and an exit status."""

import io
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from gls.cli.demo import demo
from gls.cli.fitting import Analysis
from gls.cli.messages import in_flags
from gls.cli.parser import build_parser
from gls.cli.predicting import predict
from gls.cli.reproducing import reproduce
from gls.config import show_config
from gls.exceptions import InputError

FAILED, NOT_CONVERGED = 1, 3  # argparse exits with 2
INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the ``gls`` command.

    Parameters
    ----------
    arguments : list of str, optional
        By default those of the process.

    Returns
    -------
    int
        The exit status.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal lacks
    try:
        status = _run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _stop("interrupted", INTERRUPTED)
    except BrokenPipeError:
        _abandon_stdout()
        return PIPE_CLOSED
    except Exception as error:
        if os.environ.get("GLS_TRACEBACK"):
            raise
        return _stop(f"error: {_describe(error)}", FAILED)
    return status


def _run(arguments: Sequence[str] | None) -> int:
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = _show_warning
            converged = _command(build_parser().parse_args(arguments))
    except SystemExit as stop:  # help, the version, or a misuse that argparse has reported
        return int(stop.code or 0)
    return 0 if converged else _stop("error: a fit did not converge.", NOT_CONVERGED)


def _command(options: Namespace) -> bool:
    """Run a command, and tell whether its fits converged."""
    match options.command:
        case "fit" | "compare" | "select":
            return Analysis(options).run()
        case "predict":
            return predict(options)
        case "demo":
            return demo(options)
        case "reproduce":
            return reproduce(options)
        case "config":
            show_config()
        case _:
            build_parser().print_help()
    return True


def _describe(error: Exception) -> str:
    match error:
        case InputError() | ImportError():
            return in_flags(str(error))
        case OSError(strerror=str(reason)):
            return f"{error.filename or 'output'}: {reason}."
        case MemoryError():
            return "out of memory. Ask for fewer rows, replicates or runs."
    return f"unexpected {type(error).__name__}: {error}. Set GLS_TRACEBACK=1 to see where."


def _stop(message: str, status: int) -> int:
    try:
        sys.stdout.flush()
    except OSError:
        _abandon_stdout()
    print(f"gls: {message}", file=sys.stderr)
    return status


def _abandon_stdout() -> None:
    """Keep Python's last flush, on exit, from failing again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"gls: warning: {in_flags(str(message))}", file=sys.stderr)
