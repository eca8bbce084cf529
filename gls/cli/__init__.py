"""The command line: parser -> program -> a command -> request -> rows, then output."""

from gls.cli.program import main

__all__ = ["main"]
